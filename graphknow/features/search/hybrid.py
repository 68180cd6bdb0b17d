"""Fuses the ranking by words with the nearness of vectors."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphknow.caller import Caller
from graphknow.features.search import embedding, vectors
from graphknow.features.search.bm25 import Ranking
from graphknow.features.search.ranking import Lifts
from graphknow.features.search.vectors import Embedder
from graphknow.model.filters import Criteria
from graphknow.store.indexes.text_search import Corpus

# What shares no word with the question must be at least this near, or everything would match.
LEAST_COSINE = 0.3
# What a cosine has beyond that counts so much by itself.
_BY_MEANING_ALONE = 0.6
_LEAST_DEPTH = 50
_SHORTLIST_PER_HIT = 10


class Meaning(NamedTuple):
    vector: vectors.Floats
    file: Path


def prepare(caller: Caller, model: embedding.Model, text: str) -> Meaning:
    vector = model([text.encode(errors="replace").decode()])[0]
    embedder = Embedder(caller, model)
    embedder.embed_latest()
    return Meaning(vector, embedder.file)


def _ranking(scores: dict[int, float]) -> Ranking:
    entries = sorted(scores)
    return Ranking(np.array(entries, np.int64), np.array([scores[entry] for entry in entries]))


def nearest(corpus: Corpus, criteria: Criteria, question: Meaning, depth: int) -> dict[int, float]:
    """The cosines of the nearest entries that pass. The shortlist grows while the filters leave too few."""
    view = corpus.view
    index = view.from_rules(vectors.Vectors)
    count = depth * _SHORTLIST_PER_HIT
    while True:
        entries, whole = index.shortlist(corpus, question.file, question.vector, count)
        cosines = vectors.similarities(question.file, question.vector, entries.tolist())
        near = {entry: cosine for entry, cosine in cosines.items() if cosine >= LEAST_COSINE}
        best = {entry: score for entry, _, score in islice(_ranking(near).passing(view, criteria), depth)}
        # When few of a shortlist are near enough, a longer one has no more.
        if whole or len(best) == depth or len(near) * _SHORTLIST_PER_HIT < len(cosines):
            return best
        count *= 8


def fuse(
    corpus: Corpus, criteria: Criteria, question: Meaning, wanted: int | None, by_words: Ranking, lifts: Lifts
) -> Ranking:
    """Scores the best of each ranking by both. Ranks alone would hide an exact match's lead."""
    depth = max(corpus.size if wanted is None else min(wanted, corpus.size), _LEAST_DEPTH)
    cosines = nearest(corpus, criteria, question, depth)
    lifted = Ranking(by_words.entries, by_words.scores * lifts(by_words.entries))
    best = [entry for entry, _, _ in islice(lifted.passing(corpus.view, criteria), depth)]
    cosines |= vectors.similarities(question.file, question.vector, list(set(best) - cosines.keys()))
    entries = np.array(sorted({*best, *cosines}), np.int64)
    words = by_words.of(entries)
    # What is not embedded yet is judged by its words alone.
    near = [cosines.get(entry, min(score, 1)) for entry, score in zip(entries.tolist(), words, strict=True)]
    alone = _BY_MEANING_ALONE * np.maximum(np.array(near) - LEAST_COSINE, 0)
    return Ranking(entries, words * (1 + np.maximum(near, 0)) + alone)
