"""What the caches of queries and of views have in common."""

from __future__ import annotations

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

# What is worked out from a query's text is cached only if that is no longer than this.
CACHED_LENGTH = 2**14


def keep_last(kept: dict[K, V], key: K, value: V, most: int) -> V:
    """Stores the value as the newest, and drops the oldest beyond `most`. It needs no lock."""
    kept.pop(key, None)
    kept[key] = value
    for stale in list(kept)[:-most]:
        kept.pop(stale, None)
    return value
