"""Keeps Python's cycle collector from walking a large batch, and the caller's whole heap, again and again."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_collector() -> Iterator[None]:
    """For work that makes many objects and no cycles. It took a fifth of the time of a bulk write."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
