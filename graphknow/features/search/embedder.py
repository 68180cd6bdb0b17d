"""Embeds the entries that are waiting. No write ever does: searches and `semantic.update` call this."""

from __future__ import annotations

from pathlib import Path

from graphknow.features.engine import Caller
from graphknow.features.search import vectors
from graphknow.graph.folders import CACHE
from graphknow.ledger import timeline, vector_cache
from graphknow.ledger.directory import PROJECTION
from graphknow.ledger.text_search import Corpus
from graphknow.model.text import embedding

BATCH = 256


def folder_of(caller: Caller) -> Path:
    return caller.engine.ledger.path / PROJECTION / CACHE


class Embedder:
    def __init__(self, caller: Caller, model: str) -> None:
        self._caller = caller._replace(as_of=None)
        self._model = model
        self.file = self._current_file()
        try:
            with vector_cache.opened(self.file) as cache:
                mark = cache.mark()
        except vector_cache.Damaged:
            return
        with self._caller.read() as view:
            if timeline.chain_at(view, mark.seq) != mark.chain:
                # The ledger was put back from a backup, and its numbers now mean other records.
                vector_cache.remove(self.file.parent, self.file.name)

    def _current_file(self) -> Path:
        with self._caller.read() as view:
            return folder_of(self._caller) / vector_cache.file_name(view, self._model)

    def counts(self) -> tuple[int, int]:
        """How many of the caller's entries are embedded, and how many are waiting."""
        with self._caller.read() as view:
            corpus = Corpus(view)
            waiting = len(view.from_rules(vectors.Vectors).waiting(corpus, self.file))
            return corpus.size() - waiting, waiting

    def embed_latest(self) -> None:
        """One batch."""
        with self._caller.read() as view:
            waiting = view.from_rules(vectors.Vectors).waiting(Corpus(view), self.file)
            passages = vector_cache.passages_of(view, waiting[-BATCH:].tolist())
            seq, chain = view.seq, view.chain
        if not passages:
            return
        embedded = embedding.loaded(self._model)([passage.text for passage in passages])
        try:
            vectors.keep(self.file, seq, chain, passages, embedded)
        finally:
            # An erase that ran meanwhile could not delete what was written after it.
            if (current := self._current_file()) != self.file:
                vector_cache.remove(self.file.parent, self.file.name)
                self.file = current
