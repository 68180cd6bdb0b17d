"""Branches, in which a plan is tried without changing what others read."""
