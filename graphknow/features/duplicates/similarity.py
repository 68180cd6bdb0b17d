"""Finds each record's most similar records, field by field.

Two values are compared by their TF-IDF vectors of character trigrams, and a pair's similarity is the
weighted mean over the fields of both. A field weighs more the better it identifies: at first by the length
and variety of its values, and then by how well it tells the clearest matches from their runners-up.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphknow.features.duplicates.vectors import (
    Array,
    Matrix,
    Text,
    candidates,
    chunks,
    gram_counts,
    numbered,
    offsets,
    stacked,
    tf_idf,
)

Profile = Sequence[tuple[str, Text]]  # the tokens of each field
Pair = tuple[float, int, int]  # similarity, position, later position
# A name of this many words says most. Far longer values are prose, which two sources word differently.
_NAME, _PROSE = 8, 14
_SEEDS = 20  # clear matches, to trust what they show as much as the first guess
_RUNNERS_UP = 5
_ROUNDS = 2
# No field is worth nothing, and none is certain.
_LEAST_GAP, _LEAST_SPREAD = 0.02, 0.05


class _Values(NamedTuple):
    """A row for each field of each record. Record `r` has the rows from `starts[r]` up to the next."""

    starts: Array
    fields: Array
    weights: Array
    grams: Matrix


class _Agreement(NamedTuple):
    """A row for each value of either record in each pair: how far the other record agrees with it.

    `kinds` has two numbers for each field, the odd one for where the other record has that field too.
    """

    pairs: Array
    kinds: Array
    weights: Array
    shares: Array

    def scores(self, factors: Array) -> Array:
        weights = self.weights * factors[self.kinds]
        scores: Array = np.bincount(self.pairs, weights * self.shares) / np.bincount(self.pairs, weights)
        return scores


def similar_pairs(profiles: Sequence[Profile], topics: Sequence[Text], least: float) -> list[Pair]:
    """Neighbours at least `least` alike, the most alike first.

    Each record has a topic, whose words help to find its neighbours but do not count in the similarity.
    """
    profiles = [each or [("", ("",))] for each in profiles] if any(profiles) else []
    if len(profiles) < 2:
        return []
    values = _values(profiles)
    first, second = candidates(_features(profiles, topics, values))
    if not len(first):
        return []
    agreement = _agreement(values, first, second)
    factors = np.ones(2 * values.fields.max() + 2)
    for _ in range(_ROUNDS):
        factors = _factors(agreement, agreement.scores(factors), first, second, len(factors))
    scores = agreement.scores(factors).round(4)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= least)]
    return list(zip(scores[order].tolist(), first[order].tolist(), second[order].tolist(), strict=True))


def _values(profiles: Sequence[Profile]) -> _Values:
    texts = [tokens for profile in profiles for _, tokens in profile]
    fields, _ = numbered([field for field, _ in profile] for profile in profiles)
    distinct = np.bincount([field for field, _ in set(zip(fields.columns.tolist(), texts, strict=True))])
    variety = np.log(1 + distinct) / np.log(1 + np.bincount(fields.columns))
    lengths = np.array(list(map(len, texts)))
    weights = (np.minimum(lengths, _NAME) * np.minimum(1, _PROSE / lengths)) ** 0.75 * variety[fields.columns]
    return _Values(fields.starts, fields.columns, weights, tf_idf(gram_counts(texts)))


def _features(profiles: Sequence[Profile], topics: Sequence[Text], values: _Values) -> Matrix:
    """Each record's trigrams, words, pairs of words and topic, as one vector."""
    keys = (
        dict.fromkeys([*tokens, *map(" ".join, pairwise(tokens)), *(_about(topic) if at == 0 else ())])
        for profile, topic in zip(profiles, topics, strict=True)
        for at, (_, tokens) in enumerate(profile)
    )
    words, grams = tf_idf(numbered(keys)[0]), values.grams
    owners = np.repeat(np.arange(len(profiles)), np.diff(values.starts))
    shares = np.sqrt(values.weights / np.bincount(owners, values.weights)[owners])
    first_gram = int(words.columns.max()) + 1
    width = first_gram + int(grams.columns.max()) + 1

    def joined(run: slice) -> tuple[slice, Array, Array, Array]:
        rows = slice(values.starts[run.start], values.starts[run.stop])
        cells, amounts = [], []
        for matrix, shift in ((words, 0), (grams, first_gram)):
            own, span = matrix.part(rows)
            cells.append((owners[rows][own] - run.start) * width + matrix.columns[span] + shift)
            amounts.append(matrix.values[span] * shares[rows][own])
        unique, cell = np.unique(np.concatenate(cells), return_inverse=True)
        return run, *np.divmod(unique, width), np.sqrt(np.bincount(cell, np.concatenate(amounts) ** 2))

    return stacked(map(joined, chunks(np.diff((words.starts + grams.starts)[values.starts]))))


def _about(topic: Text) -> list[str]:
    return ["@" + word for word in (" ".join(topic), *topic)] if topic else []


def _agreement(values: _Values, first: Array, second: Array) -> _Agreement:
    width = int(values.fields.max()) + 1
    others = np.concatenate([second, first])
    order = np.argsort(others, kind="stable")
    records = Matrix(values.starts, values.fields, values.weights)
    turn, rows = records.take(np.concatenate([first, second])[order])
    others = others[order][turn]
    # The row of the same field in the other record, if it has one.
    cells = np.repeat(np.arange(records.height), np.diff(values.starts)) * width + values.fields
    by_cell, wanted = np.argsort(cells), others * width + values.fields[rows]
    twins = by_cell[np.searchsorted(cells[by_cell], wanted).clip(max=len(cells) - 1)]
    has_twin = cells[twins] == wanted
    contained, cosines = _overlaps(values, rows, others)
    # Sources name their fields differently, and put a model number in the title or in the description.
    shares = np.where(has_twin, (contained + cosines) / 2, contained)
    return _Agreement(
        (order % len(first))[turn], 2 * values.fields[rows] + has_twin, values.weights[rows], shares
    )


def _overlaps(values: _Values, rows: Array, others: Array) -> tuple[Array, Array]:
    """For each value and a record: how much of it that has anywhere, and its cosine with the same field.

    `others` is sorted.
    """
    grams = values.grams
    fields = np.repeat(values.fields.astype(np.int64), np.diff(grams.starts))
    in_field = np.unique(fields * (grams.columns.max() + 1) + grams.columns, return_inverse=True)[1]
    anywhere, same = np.zeros(grams.columns.max() + 1, np.float32), np.zeros(in_field.max() + 1, np.float32)
    contained, cosines = np.zeros(len(rows)), np.zeros(len(rows))
    starts = grams.starts[values.starts].tolist()
    for run in chunks(np.diff(grams.starts)[rows]):
        row, entries = grams.take(rows[run])
        columns, keyed, own = grams.columns[entries], in_field[entries], grams.values[entries]
        has, theirs, whose = np.empty_like(own), np.empty_like(own), others[run][row]
        begins = np.flatnonzero(np.diff(whose, prepend=-1))
        bounds = pairwise([*begins.tolist(), len(row)])
        for other, (begin, end) in zip(whose[begins].tolist(), bounds, strict=True):
            span = slice(starts[other], starts[other + 1])
            anywhere[grams.columns[span]], same[in_field[span]] = 1, grams.values[span]
            has[begin:end], theirs[begin:end] = anywhere[columns[begin:end]], same[keyed[begin:end]]
            anywhere[grams.columns[span]] = same[in_field[span]] = 0
        contained[run], cosines[run] = (
            np.bincount(row, own * each, run.stop - run.start) for each in (own * has, theirs)
        )
    return contained, cosines


def _factors(agreement: _Agreement, scores: Array, first: Array, second: Array, count: int) -> Array:
    """How well each kind of value tells records that are each other's best match from the next best."""
    ends, pairs = np.concatenate([first, second]), np.tile(np.arange(len(first)), 2)
    order = np.lexsort((pairs, -scores[pairs], ends))
    ends, pairs = ends[order], pairs[order]
    rank = np.arange(len(ends)) - offsets(np.bincount(ends))[ends]
    is_match = np.bincount(pairs, rank) == 0
    is_match &= scores >= np.median(scores[is_match])
    is_seed = np.bincount(ends, is_match[pairs]) > 0
    is_other = np.bincount(pairs, is_seed[ends] & (rank > 0) & (rank <= _RUNNERS_UP)) > 0

    def moments(chosen: Array) -> tuple[Array, Array, Array]:
        rows = chosen[agreement.pairs]
        kinds, shares = agreement.kinds[rows], agreement.shares[rows]
        size, total, squares = (np.bincount(kinds, shares**power, count) for power in range(3))
        mean = total / size.clip(1)
        return size, mean, squares / size.clip(1) - mean**2

    (size, match, spread), (other_size, other, other_spread) = moments(is_match), moments(is_other)
    # Fisher's discriminant, for each kind alone. A pair has a row for each of its records.
    telling = (match - other).clip(_LEAST_GAP) / (spread + other_spread + _LEAST_SPREAD)
    seeds = np.minimum(size, other_size) / 2
    mass = np.bincount(agreement.kinds, agreement.weights * seeds[agreement.kinds], count)
    mass = mass / np.bincount(agreement.kinds, None, count).clip(1)
    if mass.any():
        telling /= np.average(telling, weights=mass)
    factors: Array = (telling * seeds + _SEEDS) / (seeds + _SEEDS)
    return factors
