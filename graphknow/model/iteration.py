"""Two ways through items that the standard library lacks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """As `itertools.batched` of Python 3.12, but in lists."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def closure(start: Iterable[T], following: Callable[[T], Iterable[T]]) -> list[T]:
    """`start` and all that can be reached from it, nearest first."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for item in found:
        for other in following(item):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
