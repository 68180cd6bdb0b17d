"""Sparse TF-IDF vectors, and the search for the rows that are likely to be near each other.

A row is compared only with those that share its most telling features, and it spends a fixed budget on
them, so the cost is linear in the number of rows.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknow.features.duplicates.tokens import UNSPACED

Text = Sequence[str]
Array = NDArray[Any]

_BUDGET = 600  # how many other rows the search for one row's neighbours may touch
_NEIGHBOURS = 10
_CHUNK_VALUES = 100_000
_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match


class Matrix(NamedTuple):
    """Compressed sparse rows: row `r` has the entries from `starts[r]` up to `starts[r + 1]`."""

    starts: Array
    columns: Array
    values: Array

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    def take(self, rows: Array) -> tuple[Array, Array]:
        """For each entry of these rows: the position of its row in `rows`, and its own in the matrix."""
        lengths = self.starts[rows + 1] - self.starts[rows]
        owners = np.repeat(np.arange(len(rows)), lengths)
        return owners, np.arange(len(owners)) + (self.starts[rows] - offsets(lengths)[:-1])[owners]

    def part(self, rows: slice) -> tuple[Array, slice]:
        """The same for a run of rows."""
        starts = self.starts[rows.start : rows.stop + 1]
        return np.repeat(np.arange(len(starts) - 1), np.diff(starts)), slice(starts[0], starts[-1])


def _words(tokens: Text) -> list[str]:
    """Where a script has no spaces, each two characters in a row count as a word too."""
    return [*tokens, *(a + b for a, b in pairwise(tokens) if a >= "\u0e00" and _IS_UNSPACED(b))]


def _grams(word: str) -> list[str]:
    padded = f" {word} "
    return [word] if _IS_UNSPACED(word) else [padded[at : at + 3] for at in range(len(word))]


def offsets(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)])


def chunks(costs: Array) -> Iterator[slice]:
    """Runs of items that each cost a bounded amount of memory."""
    starts = np.flatnonzero(np.diff(np.cumsum(costs) // _CHUNK_VALUES)) + 1
    return (slice(start, end) for start, end in pairwise([0, *starts.tolist(), len(costs)]))


def stacked(parts: Iterable[tuple[slice, Array, Array, Array]]) -> Matrix:
    """From runs of rows, each with the row within the run, the column and the value of its entries."""
    pieces = [
        (
            np.bincount(rows, minlength=run.stop - run.start),
            columns.astype(np.int32),
            values.astype(np.float32),
        )
        for run, rows, columns, values in parts
    ]
    lengths, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    return Matrix(offsets(lengths), columns, values)


def numbered(rows: Iterable[Iterable[str]]) -> tuple[Matrix, list[str]]:
    """An entry of 1 for each term of each row, and the term that each column stands for."""
    numbers: dict[str, int] = {}
    starts, columns = [0], array("i")
    for terms in rows:
        columns.extend([numbers.setdefault(term, len(numbers)) for term in terms])
        starts.append(len(columns))
    return Matrix(np.array(starts), np.asarray(columns), np.ones(len(columns), np.float32)), list(numbers)


def gram_counts(texts: Sequence[Text]) -> Matrix:
    # Words repeat, so each is cut into n-grams once.
    words, vocabulary = numbered(map(_words, texts))
    grams, names = numbered(map(_grams, vocabulary))

    def count(run: slice) -> tuple[slice, Array, Array, Array]:
        rows, span = words.part(run)
        word, entries = grams.take(words.columns[span])
        cells, counts = np.unique(rows[word] * len(names) + grams.columns[entries], return_counts=True)
        return run, *np.divmod(cells, len(names)), counts

    sizes = offsets(np.diff(grams.starts)[words.columns])[words.starts]
    return stacked(map(count, chunks(np.diff(sizes))))


def tf_idf(counts: Matrix) -> Matrix:
    """Turns counts into rows of length 1, in place."""
    rarity = 1 + np.log((1 + counts.height) / (1 + np.bincount(counts.columns)))
    for run in chunks(np.diff(counts.starts)):
        rows, span = counts.part(run)
        weights = (1 + np.log(counts.values[span])) * rarity[counts.columns[span]]
        counts.values[span] = weights / np.sqrt(np.bincount(rows, weights**2))[rows]
    return counts


def _probes(features: Matrix) -> tuple[Matrix, Matrix]:
    """The features that tell most for their cost, as far as each row's budget goes; and each one's rows."""
    holders = np.bincount(features.columns)
    usable = (holders > 1) & (holders <= _BUDGET)

    def affordable(run: slice) -> tuple[slice, Array, Array, Array]:
        rows, span = features.part(run)
        kept = np.flatnonzero(usable[features.columns[span]])
        rows, columns, values = rows[kept], features.columns[span][kept], features.values[span][kept]
        order = np.lexsort((holders[columns] / values, rows))
        spent = offsets(holders[columns[order]])
        kept = order[spent[1:] - spent[offsets(np.bincount(rows))[rows]] <= _BUDGET]
        return run, rows[kept], columns[kept], values[kept]

    listed = np.flatnonzero(usable[features.columns])
    order = listed[np.argsort(features.columns[listed], kind="stable")]
    rows = np.repeat(np.arange(features.height, dtype=np.int32), np.diff(features.starts))
    index = Matrix(offsets(holders * usable), rows[order], features.values[order])
    return stacked(map(affordable, chunks(np.diff(features.starts)))), index


def candidates(features: Matrix) -> tuple[Array, Array]:
    """Pairs of a row and one of those that its probes meet most, in order of the earlier row."""
    probes, index = _probes(features)
    count, pairs = probes.height, []
    for run in chunks(np.full(count, _BUDGET)):
        rows, span = probes.part(run)
        probe, entries = index.take(probes.columns[span])
        cells, cell = np.unique(rows[probe] * count + index.columns[entries], return_inverse=True)
        scores = np.bincount(cell, probes.values[span][probe] * index.values[entries])
        rows, others = np.divmod(cells, count)
        others = others[np.argsort(rows - scores / (scores.max(initial=0) + 1), kind="stable")]
        rank = np.arange(len(rows)) - offsets(np.bincount(rows))[rows]
        rows += run.start
        best = (rank <= _NEIGHBOURS) & (rows != others)
        pairs.append((np.minimum(rows, others) * count + np.maximum(rows, others))[best])
    return np.divmod(np.unique(np.concatenate(pairs)), count)
