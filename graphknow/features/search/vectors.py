"""The vectors of a store. No write embeds anything: searches and `semantic.update` do."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphknow.caller import Caller
from graphknow.features.search import embedding
from graphknow.sparql.folders import CACHE
from graphknow.store import timeline
from graphknow.store.directory import PROJECTION
from graphknow.store.indexes import vector_cache
from graphknow.store.indexes.text_search import Corpus, Numbers
from graphknow.store.indexes.vector_cache import Passage
from graphknow.store.view import View

Floats = NDArray[np.float32]

_REMEMBERED_CALLERS = 64
_ENTRIES = 2**34
BATCH = 256


def codes_of(vectors: Floats) -> NDArray[np.uint8]:
    """The sign of each number, in whole words of 64 bits."""
    padding = [(0, 0)] * (vectors.ndim - 1) + [(0, -vectors.shape[-1] % 64)]
    return np.packbits(np.pad(vectors > 0, padding), axis=-1)


def keep(file: Path, seq: int, chain: bytes, passages: Sequence[Passage], vectors: Floats) -> None:
    rows = zip(passages, map(bytes, codes_of(vectors)), map(bytes, vectors.astype("<f2")), strict=True)
    with vector_cache.opened(file) as cache:
        cache.add(seq, chain, rows)


class Vectors:
    """Use it inside an open view, from `view.from_rules(Vectors)`."""

    def __init__(self, view: View) -> None:
        self._lock = threading.Lock()
        self._forget(b"")

    def _forget(self, token: bytes) -> None:
        self._token, self._last = token, 0
        self._entries: Numbers = np.empty(0, np.int64)
        self._graphs: Numbers = np.empty(0, np.int64)
        self._codes: NDArray[np.uint8] = np.empty((0, 0), np.uint8)
        self._graph_numbers: dict[str, int] = {}
        # By readable graphs: the last event and row that were looked at, and what then lacked a vector.
        self._waiting: dict[str, tuple[int, int, Numbers]] = {}

    def _follow(self, file: Path) -> None:
        with vector_cache.opened(file) as cache:
            if (token := cache.mark().token) != self._token:
                self._forget(token)
            rows = cache.codes_after(self._last)
        if rows:
            numbers, entries, graphs, codes = zip(*rows, strict=True)
            known = self._graph_numbers
            new = np.frombuffer(b"".join(codes), np.uint8).reshape(len(rows), -1)
            self._entries, self._graphs, self._codes, self._last = (
                np.concatenate([self._entries, entries]),
                np.concatenate([self._graphs, [known.setdefault(graph, len(known)) for graph in graphs]]),
                np.concatenate([self._codes, new]) if self._last else new,
                numbers[-1],
            )

    def waiting(self, corpus: Corpus, file: Path) -> Numbers:
        """The caller's entries that have no vector, rising."""
        view = corpus.view
        with self._lock:
            self._follow(file)
            seq, rows, waiting = self._waiting.pop(view.access.graph_keys_json, (0, 0, np.empty(0, np.int64)))
            if len(waiting):
                waiting = np.setdiff1d(waiting, self._entries[rows:])
            if len(new := corpus.between(seq, view.seq)):
                waiting = np.sort(np.concatenate([waiting, new[~np.isin(new, self._entries)]]))
            if len(self._waiting) >= _REMEMBERED_CALLERS:
                del self._waiting[next(iter(self._waiting))]
            self._waiting[view.access.graph_keys_json] = max(seq, view.seq), len(self._entries), waiting
        return waiting[corpus.holds(waiting)]

    def shortlist(self, corpus: Corpus, file: Path, question: Floats, count: int) -> tuple[Numbers, bool]:
        """The caller's entries with the `count` passages whose bits are nearest, and whether that is all."""
        with self._lock:
            self._follow(file)
            entries, codes, graphs = self._entries, self._codes, self._graphs
            readable = np.isin(list(self._graph_numbers), corpus.view.access.graph_keys())
        visible = readable[graphs] & corpus.holds(entries)
        if not visible.all():
            entries, codes = entries[visible], codes.compress(visible, axis=0)
        if len(entries) <= count:
            return entries, True
        differing = np.bitwise_count(codes.view(np.uint64) ^ codes_of(question).view(np.uint64))
        # The entry breaks a tie, since the order of the rows depends on who else has searched.
        distances = np.einsum("ij->i", differing, dtype=np.int64) * _ENTRIES - entries
        return entries[np.argpartition(distances, count)[:count]], False


def similarities(file: Path, question: Floats, entries: Sequence[int]) -> dict[int, float]:
    """The cosine of each entry's nearest passage. Entries without a vector are left out."""
    with vector_cache.opened(file) as cache:
        rows = cache.vectors_of(entries)
    vectors = np.frombuffer(b"".join(vector for _, vector in rows), "<f2").reshape(len(rows), len(question))
    cosines = np.einsum("ij,j->i", vectors.astype(np.float32), question)
    # In rising order, so that each entry keeps its highest.
    return {rows[at][0]: float(cosines[at]) for at in np.argsort(cosines).tolist()}


def cache_folder(caller: Caller) -> Path:
    return caller.engine.ledger.path / PROJECTION / CACHE


class Embedder:
    def __init__(self, caller: Caller, model: embedding.Model) -> None:
        self._caller = caller._replace(as_of=None)
        self._model, self._name = model, model.name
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
            return cache_folder(self._caller) / vector_cache.file_name(view, self._name)

    def counts(self) -> tuple[int, int]:
        """How many of the caller's entries are embedded, and how many are waiting."""
        with self._caller.read() as view:
            corpus = Corpus(view)
            waiting = len(view.from_rules(Vectors).waiting(corpus, self.file))
            return corpus.size - waiting, waiting

    def embed_latest(self) -> None:
        """One batch."""
        with self._caller.read() as view:
            waiting = view.from_rules(Vectors).waiting(Corpus(view), self.file)
            passages = vector_cache.passages_of(view, waiting[-BATCH:].tolist())
            seq, chain = view.seq, view.chain
        if not passages:
            return
        embedded = self._model([passage.text for passage in passages])
        try:
            keep(self.file, seq, chain, passages, embedded)
        finally:
            # An erase that ran meanwhile could not delete what was written after it.
            if (current := self._current_file()) != self.file:
                vector_cache.remove(self.file.parent, self.file.name)
                self.file = current
