"""BM25 over what the caller may read. FTS5's own would count every row, and so tell of hidden ones."""

from __future__ import annotations

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknow.ledger.text_search import Corpus, Found, Numbers, entries_of, lengths_of, passing
from graphknow.ledger.view import View
from graphknow.model.filters import Criteria
from graphknow.model.words import terms_of, tokens_of

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
# An entry that has the whole question, word for word, scores so many times as much.
_VERBATIM = 1.5
_LONGEST_VERBATIM = 64

Scored = Iterator[tuple[Found, float]]


class Ranking(NamedTuple):
    """Best first. Among equals, labels and then the latest records come first."""

    entries: Numbers
    scores: NDArray[np.float64]

    @staticmethod
    def of(rising_entries: Numbers, scores: NDArray[np.float64]) -> Ranking:
        order = np.argsort(scores, kind="stable")[::-1]
        return Ranking(rising_entries[order], scores[order])

    def passing(self, view: View, criteria: Criteria) -> Scored:
        for place, found in passing(view, criteria, self.entries):
            yield found, float(self.scores[place])


def rank(corpus: Corpus, text: str) -> Ranking:
    """An entry of average length that has each word once scores 1."""
    tokens = tokens_of(text)
    terms = terms_of(tokens)
    occurrences = corpus.occurrences([term.tokens for term in terms])
    matches = [np.unique(keys, return_counts=True) for keys in occurrences]
    if not any(len(keys) for keys, _ in matches):
        return Ranking(np.empty(0, np.int64), np.empty(0))

    found, terms_held = np.unique(np.concatenate([keys for keys, _ in matches]), return_counts=True)
    lengths = lengths_of(found)
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / lengths.mean())
    size = corpus.size()
    scores, asked = np.zeros(len(found)), 0.0
    for term, (keys, times) in zip(terms, matches, strict=True):
        worth = term.weight * log(1 + (size - len(keys) + 0.5) / (len(keys) + 0.5))
        at = np.searchsorted(found, keys)
        scores[at] += worth * times * (_SATURATION + 1) / (times + damping[at])
        asked += worth
    if 1 < len(tokens) <= _LONGEST_VERBATIM and terms_held.max() == len(terms):
        (verbatim,) = corpus.occurrences([tuple(tokens)])
        scores[np.isin(found, verbatim)] *= _VERBATIM
    return Ranking.of(entries_of(found), scores / asked)
