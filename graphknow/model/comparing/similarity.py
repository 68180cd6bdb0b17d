"""Finds each text's most similar texts: the cosine of TF-IDF vectors of character n-grams.

A text is compared only with those that share its rarest words or word pairs, and it spends a fixed
budget on them, so the cost is linear in the number of texts.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

from graphknow.model.comparing.wording import UNSPACED

Tokens = Sequence[str]
Pair = tuple[float, int, int]  # similarity, position, later position

_BUDGET = 600  # how many other texts the search for one text's neighbours may touch
_NEIGHBOURS = 10
_CHUNK_VALUES = 2_000_000
_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match


def similar_pairs(texts: Sequence[Tokens], topics: Sequence[Tokens], least: float) -> list[Pair]:
    """Neighbours at least `least` alike, the most alike first.

    Each text has a topic, whose words help to find its neighbours but do not count in the similarity.
    """
    if len(texts) < 2 or not any(texts):
        return []
    vectors = _vectors(texts)
    keys = TfidfTransformer().fit_transform(_counts(zip(texts, topics, strict=True), _keys).sign())
    first, second = _candidates(sparse.hstack([keys, vectors], format="csr"))
    cost = np.diff(vectors.indptr)
    scores = np.zeros(len(first))
    for part in _chunks(cost[first] + cost[second]):
        scores[part] = vectors[first[part]].multiply(vectors[second[part]]).sum(axis=1).A1
    scores = scores.round(4)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= least)]
    return list(zip(scores[order].tolist(), first[order].tolist(), second[order].tolist(), strict=True))


def _counts(texts: Iterable[Any], analyzer: Any) -> sparse.csr_matrix:
    return CountVectorizer(analyzer=analyzer, dtype=np.float32).fit_transform(texts)


def _vectors(texts: Sequence[Tokens]) -> sparse.csr_matrix:
    # Words repeat, so each is cut into n-grams once and a product gives the n-grams of the texts.
    words = CountVectorizer(analyzer=_words, dtype=np.float32)
    grams = words.fit_transform(texts) @ _counts(sorted(words.vocabulary_), _grams)
    grams.sort_indices()
    return normalize(TfidfTransformer(sublinear_tf=True, norm=None).fit_transform(grams), copy=False)


def _words(tokens: Tokens) -> list[str]:
    """Where a script has no spaces, each two characters in a row count as a word too."""
    return [*tokens, *(a + b for a, b in pairwise(tokens) if a >= "\u0e00" and _IS_UNSPACED(b))]


def _keys(text: tuple[Tokens, Tokens]) -> list[str]:
    tokens, topic = text
    about = ["@" + word for word in (" ".join(topic), *topic)] if topic else []
    return [*tokens, *map(" ".join, pairwise(tokens)), *about]


def _grams(word: str) -> list[str]:
    padded = f" {word} "
    return [word] if _IS_UNSPACED(word) else [padded[at : at + 3] for at in range(len(word))]


def _chunks(costs: Any) -> Iterator[slice]:
    """Runs of items that each cost a bounded amount of memory."""
    starts = np.flatnonzero(np.diff(np.cumsum(costs) // _CHUNK_VALUES)) + 1
    return (slice(start, end) for start, end in pairwise([0, *starts.tolist(), len(costs)]))


def _candidates(features: sparse.csr_matrix) -> tuple[Any, Any]:
    count = features.shape[0]
    holders = np.bincount(features.indices, minlength=features.shape[1])
    shared = np.flatnonzero(holders > 1)
    rarest_first = shared[np.argsort(holders[shared], kind="stable")]
    features, holders = features[:, rarest_first], holders[rarest_first]
    features.sort_indices()
    index = features.T.tocsr()
    pairs = []
    for part in _chunks(np.diff(features.indptr) + _BUDGET):
        probes = features[part]
        probes.data[_running_totals(holders[probes.indices], probes.indptr) > _BUDGET] = 0
        probes.eliminate_zeros()
        rows, columns = _top(probes @ index, _NEIGHBOURS + 1)
        rows += part.start
        pairs.append((np.minimum(rows, columns) * count + np.maximum(rows, columns))[rows != columns])
    return np.divmod(np.unique(np.concatenate(pairs)), count)


def _running_totals(values: Any, starts: Any) -> Any:
    """The cumulative sum of a sparse matrix's values, begun anew in each row."""
    totals = np.concatenate([[0], np.cumsum(values)])
    return totals[1:] - np.repeat(totals[starts[:-1]], np.diff(starts))


def _top(matrix: sparse.csr_matrix, most: int) -> tuple[Any, Any]:
    """The rows and columns of each row's largest values."""
    best = [
        matrix.indices[start:end][np.argsort(-matrix.data[start:end], kind="stable")[:most]]
        for start, end in pairwise(matrix.indptr.tolist())
    ]
    return np.repeat(np.arange(len(best), dtype=np.int64), list(map(len, best))), np.concatenate(best)
