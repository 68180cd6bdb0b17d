"""Shares: `lending` makes and ends them, `borrowing` reads through them, and `audit` tells what happened."""

from graphknow.features.shares.borrowing import borrowed

__all__ = ["borrowed"]
