"""Bounds the JSON that recursive code is about to walk."""

from __future__ import annotations

from typing import Any

from graphknow.errors import LimitExceeded
from graphknow.model import limits


def check_nesting(value: object, what: str) -> int:
    """Refuses a value that is nested too deep. Returns how many values it holds."""
    level: list[Any] = [value]
    count = 0
    for _ in range(limits.NESTING + 1):
        count += len(level)
        # By identity, so that a caller's value that holds itself twice does not double at each level.
        containers = {id(item): item for item in level if isinstance(item, dict | list)}.values()
        if not containers:
            return count
        level = [
            inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)
        ]
    raise LimitExceeded(f"{what} is nested deeper than the limit of {limits.NESTING} levels. Flatten it.")
