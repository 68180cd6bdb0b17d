"""Sorts any number of lines and drops their repeats, in flat memory."""

from __future__ import annotations

import sqlite3
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, filterfalse, groupby
from operator import itemgetter

from graphknow.model.iteration import batched

IN_MEMORY = 16 * 2**20
_BLOCK_LINES = 512


def sorted_blocks(batches: Iterable[list[str]], in_memory: int = IN_MEMORY) -> Iterator[list[str]]:
    """The distinct lines in rising order, some at a time. All of `batches` is read before the first.

    Past `in_memory` characters SQLite sorts them, in nameless files in the system's temporary folder.
    """
    batches, size = iter(batches), 0
    lines: list[str] = []
    for batch in batches:
        lines += batch
        size += sum(map(len, batch))
        if size >= in_memory:
            break
    else:
        lines.sort()
        yield from _distinct_blocks(lines)
        return
    # The empty name asks for a private database, which is on disk only where it outgrows its cache.
    with closing(sqlite3.connect("", check_same_thread=False)) as db:
        db.executescript(
            "PRAGMA temp_store = FILE; PRAGMA cache_size = -16384; CREATE TABLE lines (line TEXT)"
        )
        unsorted = chain(iter(lines), chain.from_iterable(batches))
        del lines
        for block in batched(unsorted, _BLOCK_LINES):
            db.execute("INSERT INTO lines VALUES " + ",".join(["(?)"] * len(block)), block)
        # The order of UTF-8 bytes is that of Python's strings.
        yield from _distinct_blocks(map(itemgetter(0), db.execute("SELECT line FROM lines ORDER BY line")))


def _distinct_blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    return batched(map(itemgetter(0), groupby(lines)), _BLOCK_LINES)


def without(blocks: Iterable[list[str]], others: Iterable[list[str]]) -> Iterator[list[str]]:
    """The lines of `blocks` that `others` lacks. Both are in rising order, and no block is empty."""
    remaining = iter(others)
    held: list[str] = []
    for block in blocks:
        while block and (held := held or next(remaining, [])):
            bound = min(block[-1], held[-1])
            mine, theirs = bisect_right(block, bound), bisect_right(held, bound)
            if rest := list(filterfalse(set(held[:theirs]).__contains__, block[:mine])):
                yield rest
            block, held = block[mine:], held[theirs:]
        if block:
            yield block
