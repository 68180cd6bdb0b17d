"""Sorts any number of lines and drops their repeats, in flat memory."""

from __future__ import annotations

import marshal
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

RUN_SIZE = 16 * 2**20
_BLOCK_LINES = 512


def sorted_blocks(
    batches: Iterable[list[str]], folder: Path | None = None, run_size: int = RUN_SIZE
) -> Iterator[list[str]]:
    """The distinct lines in rising order, some at a time. All of `batches` is read before the first.

    Past `run_size` characters they spill to a nameless file in `folder`.
    """
    lines: list[str] = []
    size = 0
    with SpooledTemporaryFile(1, dir=str(folder) if folder else None) as spill:
        runs = []
        for batch in batches:
            lines += batch
            size += sum(map(len, batch))
            if size >= run_size:
                runs.append(_write_run(spill, _distinct(lines)))
                lines, size = [], 0
        if runs:
            runs.append(_write_run(spill, _distinct(lines)))
            del lines
            yield from _merged([_read_run(spill, run) for run in runs])
        else:
            yield from _in_blocks(_distinct(lines))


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


def _in_blocks(lines: list[str]) -> Iterator[list[str]]:
    return (lines[start : start + _BLOCK_LINES] for start in range(0, len(lines), _BLOCK_LINES))


def _distinct(lines: list[str]) -> list[str]:
    lines.sort()
    return list(dict.fromkeys(lines))


def _write_run(spill: IO[bytes], lines: list[str]) -> list[tuple[int, int]]:
    """Returns the offset and length of each block."""
    return [(spill.tell(), spill.write(marshal.dumps(block))) for block in _in_blocks(lines)]


def _read_run(spill: IO[bytes], blocks: list[tuple[int, int]]) -> Iterator[list[str]]:
    for offset, length in blocks:
        spill.seek(offset)
        yield marshal.loads(spill.read(length))


def _merged(runs: list[Iterator[list[str]]]) -> Iterator[list[str]]:
    # Merging block by block keeps the comparisons in C, which heapq.merge does not.
    heads = {run: block for run in runs if (block := next(run, None))}
    while heads:
        bound = min(block[-1] for block in heads.values())
        parts = []
        for run, block in list(heads.items()):
            if block[0] <= bound:
                cut = bisect_right(block, bound)
                parts.append(block[:cut])
                heads[run] = block[cut:] or next(run, [])
                if not heads[run]:
                    del heads[run]
        yield _distinct(list(chain.from_iterable(parts)))
