"""Sorts any number of lines and drops their repeats, in flat memory."""

from __future__ import annotations

import marshal
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import IO

RUN_SIZE = 16 * 2**20
_BLOCK_LINES = 512


def sorted_blocks(batches: Iterable[list[str]], run_size: int = RUN_SIZE) -> Iterator[list[str]]:
    """The distinct lines in rising order, some at a time. All of `batches` is read before the first."""
    lines: list[str] = []
    size = 0
    with TemporaryFile() as spill:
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
        elif lines:
            yield _distinct(lines)


def _distinct(lines: list[str]) -> list[str]:
    lines.sort()
    return list(dict.fromkeys(lines))


def _write_run(spill: IO[bytes], lines: list[str]) -> list[tuple[int, int]]:
    """Returns the offset and length of each block."""
    return [
        (spill.tell(), spill.write(marshal.dumps(lines[start : start + _BLOCK_LINES])))
        for start in range(0, len(lines), _BLOCK_LINES)
    ]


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
