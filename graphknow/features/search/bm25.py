"""BM25 over what the caller may read. FTS5's own would count every row, and so tell of hidden ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknow.model.filters import Criteria
from graphknow.model.text.words import MARKS, Term, terms_of, tokens_of
from graphknow.store.indexes.inflections import inflected
from graphknow.store.indexes.text_search import LENGTHS, Corpus, Found, Numbers, entries_of, passing, sizes_of
from graphknow.store.view import View

SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_LONGEST_VERBATIM = 64
# What another form of a word counts for, where the word itself counts for 1.
_OTHER_FORM = 0.6
_BEST_FEW = 256

Scores = NDArray[np.float64]
Scored = Iterator[tuple[Found, float]]


class Ranking(NamedTuple):
    """Entries in rising order, and their scores."""

    entries: Numbers
    scores: Scores

    def of(self, entries: Numbers) -> Scores:
        """The scores of any entries, with 0 for those that it lacks."""
        if not len(self.entries):
            return np.zeros(len(entries))
        at = np.searchsorted(self.entries, entries).clip(max=len(self.entries) - 1)
        scores: Scores = self.scores[at] * (self.entries[at] == entries)
        return scores

    def updated(self, entries: Numbers, scores: Scores) -> Ranking:
        """With these scores for these entries. One with a score of 0 is left out."""
        every, first = np.unique(np.concatenate([entries, self.entries]), return_index=True)
        scores = np.concatenate([scores, self.scores])[first]
        return Ranking(every[scores > 0], scores[scores > 0])

    def passing(self, view: View, criteria: Criteria) -> Iterator[tuple[int, Found, float]]:
        """Best first. Among equals, nodes and then the latest records come first."""
        # Most searches end among the best few, so the rest are sorted only if they are reached.
        many = len(self.scores) > _BEST_FEW
        best = self.scores >= (np.partition(self.scores, -_BEST_FEW)[-_BEST_FEW] if many else -np.inf)
        for part in map(np.flatnonzero, (best, ~best)):
            order = part[np.argsort(self.scores[part], kind="stable")[::-1]]
            for place, found in passing(view, criteria, self.entries[order]):
                yield int(self.entries[order[place]]), found, float(self.scores[order[place]])


NOTHING = Ranking(np.empty(0, np.int64), np.empty(0))


class Match(NamedTuple):
    """A term, the keys of the entries that hold it and how often each does, and its share of the question."""

    term: Term
    keys: Numbers
    times: Scores
    share: float


def _runs(keys: Numbers) -> tuple[Numbers, Numbers]:
    """Where each run of equal keys starts, and how long it is."""
    edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [len(keys) > 0]]))
    return edges[:-1], edges[1:] - edges[:-1]


def _with_other_forms(keys: Numbers, times: Scores, others: Numbers) -> tuple[Numbers, Any]:
    """They count in the entries that lack the word itself."""
    if not len(others):
        return keys, times
    others = others[~np.isin(others, keys)]
    every, at = np.unique(np.concatenate([keys, others]), return_inverse=True)
    return every, np.bincount(at, np.concatenate([times, np.full(len(others), _OTHER_FORM)]))


def gains(times: Scores, sizes: Numbers, average: float) -> Scores:
    """What a term gives to entries that hold it so many times. Once, at the average length, gives 1."""
    damping = SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * LENGTHS / average)
    found: Scores = (SATURATION + 1) * times / (times + damping[sizes])
    return found


class Words:
    """The words of a question, and the entries that hold them. A rarer word has a larger share."""

    def __init__(self, corpus: Corpus, text: str) -> None:
        self._corpus = corpus
        self.tokens = tokens_of(text)
        self.matches = self._matched(terms_of(self.tokens), 1, text)
        self._own = {match.term.tokens: match for match in self.matches}

    def _matched(self, terms: list[Term], share: float, text: str) -> list[Match]:
        held = []
        foreign, *found = self._corpus.occurrences([(MARKS["foreign"],), *(term.tokens for term in terms)])
        for keys in found:
            starts, times = _runs(keys)
            held.append((keys[starts], times.astype(float)))
        words = {term.tokens[0]: at for at, term in enumerate(terms) if len(term.tokens) == 1}
        counts = {word: len(held[at][0]) for word, at in words.items()}
        for word, others in inflected(self._corpus, text, counts, len(foreign)).items():
            held[words[word]] = _with_other_forms(*held[words[word]], others)
        holders = np.array([len(keys) for keys, _ in held], np.int64)
        worth = np.log1p((self._corpus.size - holders + 0.5) / (holders + 0.5))
        worth *= [term.weight for term in terms]
        shares = (worth * share / worth.sum()).tolist() if terms else []
        return [Match(term, *each, share) for term, each, share in zip(terms, held, shares, strict=True)]

    def among(self, tokens: Iterable[str]) -> list[Match]:
        """The matches of some of the question's words."""
        return [self._own[term.tokens] for term in terms_of(list(tokens)) if term.tokens in self._own]

    def add(self, name: str, share: float) -> list[Match]:
        """Looks for another name of something that the question names."""
        asked = {match.term.tokens for match in self.matches}
        terms = terms_of(tokens_of(name))
        new = [term for term in terms if term.tokens not in asked]
        added = self._matched(new, share * len(new) / len(terms), name) if new else []
        self.matches += added
        return added

    def rank(self) -> tuple[Ranking, Numbers]:
        """The ranking, and the entries that have the whole question word for word.

        An entry of average length that has each word once scores 1.
        """
        matches = [match for match in self.matches if len(match.keys)]
        if not matches:
            return NOTHING, NOTHING.entries
        keys = np.concatenate([match.keys for match in matches])
        times = np.concatenate([match.times for match in matches])
        sizes = sizes_of(keys)
        average = float(np.average(LENGTHS, weights=np.bincount(sizes, minlength=len(LENGTHS))))
        shares = np.repeat([match.share for match in matches], [len(match.keys) for match in matches])
        # Each term's keys are in order already, which a stable sort makes use of.
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts, terms_held = _runs(keys)
        scores = np.add.reduceat((shares * gains(times, sizes, average))[order], starts)
        verbatim = NOTHING.entries
        if 1 < len(self.tokens) <= _LONGEST_VERBATIM and terms_held.max() >= len(self._own):
            verbatim = entries_of(*self._corpus.occurrences([tuple(self.tokens)]))
        return Ranking(entries_of(keys[starts]), scores), verbatim
