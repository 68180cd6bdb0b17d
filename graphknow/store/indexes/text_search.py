"""Reads the full-text index. What leaves here, counts included, is of entries that the caller may read."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknow.model.filters import Criteria
from graphknow.model.record import Record
from graphknow.model.results.hit import Label
from graphknow.model.standing import Status
from graphknow.store import records
from graphknow.store.find import narrowed, passes
from graphknow.store.indexes import text_index
from graphknow.store.indexes.indexing import listed_until
from graphknow.store.indexes.text_index import FIRST_LABEL, GRAPH_SHIFT, LENGTH_BITS, STEPS_PER_DOUBLING
from graphknow.store.unfiltered import everything
from graphknow.store.view import View

_TABLES = Path(__file__).with_name("text.sql")
_STEMMER = """
CREATE VIRTUAL TABLE asked USING fts5(word, content='', columnsize=0, tokenize='porter ascii');
CREATE VIRTUAL TABLE stems USING fts5vocab(asked, instance);
"""
Numbers = NDArray[np.int64]

# In characters, to within a tenth.
LENGTHS = np.exp2(np.arange(1 << LENGTH_BITS) / STEPS_PER_DOUBLING)

_WORD = "SELECT group_concat(doc) FROM text_occurrences WHERE term = CAST(? AS TEXT)"
_PHRASE = "SELECT group_concat(rowid) FROM text_words(?)"
_READABLE = f"graph {records.AMONG}"
_BETWEEN = f"""
SELECT group_concat(entry) FROM (
    SELECT r.seq AS entry, {records.GRAPH_KEY} AS graph FROM records r NOT INDEXED {records.EVENT}
    WHERE r.seq > ?1 AND r.seq <= ?2 AND r.kind != 'rdf' AND typeof(body) != 'null'
    UNION ALL
    SELECT {FIRST_LABEL} + number, {records.GRAPH_KEY} FROM text_labels l CROSS JOIN records r USING (seq)
    WHERE l.seq > ?1 AND l.seq <= ?2
) WHERE {_READABLE}"""
COMMON = 1000
_MOST_KEPT = 4_000_000
_FIRST_PAGE = 32
_LARGEST_PAGE = 32_768


class _Tail:
    def __init__(self, view: View) -> None:
        self.lock = threading.Lock()
        self.start: tuple[int, int] | None = None
        self.end = 0
        self.db: sqlite3.Connection

    def follow(self, view: View) -> None:
        listed = listed_until(view.db)
        start = view.settings.epoch, listed
        fresh, self.start = start != self.start, None
        if fresh:
            self.db = sqlite3.connect(":memory:", check_same_thread=False, factory=_Scratch)
            self.db.executescript(_TABLES.read_text("utf-8") + _STEMMER)
            self.end = listed
        if view.seq > self.end:
            with self.db:
                text_index.enter(self.db, records.after(everything(view), self.end))
            self.end = view.seq
        # Set last, so that an interrupted catch-up is begun afresh.
        self.start = start


class _Scratch(sqlite3.Connection):
    def __del__(self) -> None:
        self.close()


@contextmanager
def tail_of(view: View) -> Iterator[sqlite3.Connection]:
    """The index, kept between searches. It may also hold records that came after the view."""
    tail = view.from_rules(_Tail)
    with tail.lock:
        tail.follow(view)
        yield tail.db


def stems(tail: sqlite3.Connection, tokens: Sequence[str]) -> dict[str, bytes]:
    """Each token as the index spells it: as bytes, since the stemmer may cut a character in two."""
    try:
        tail.executemany("INSERT INTO asked (rowid, word) VALUES (?, ?)", enumerate(tokens))
        return {tokens[at]: stem for at, stem in tail.execute("SELECT doc, CAST(term AS BLOB) FROM stems")}
    finally:
        tail.rollback()


class Found(NamedTuple):
    """An entry that passed the filters: a record with its status, or a label."""

    entry: int
    held: tuple[Record, Status] | Label


def entries_of(keys: Numbers) -> Numbers:
    return keys >> LENGTH_BITS


def sizes_of(keys: Numbers) -> Numbers:
    """Places in LENGTHS."""
    return keys & (1 << LENGTH_BITS) - 1


def _numbers(db: sqlite3.Connection, sql: str, *values: object) -> Numbers:
    """One string for all rows is several times faster to fetch than the rows."""
    (text,) = db.execute(sql, values).fetchone()
    return np.fromstring(text or "", np.int64, sep=",")


_Fetch = Callable[[sqlite3.Connection, str, object], Numbers]


class _CommonWords:
    """Keeps the rowids of the words that take longest to read, until the index changes."""

    def __init__(self, view: View) -> None:
        self._kept: tuple[object, dict[tuple[str, object], Numbers]] = None, {}

    def reader(self, view: View) -> _Fetch:
        version, kept = self._kept
        if version != (current := (view.settings.epoch, listed_until(view.db))):
            kept = {}
            self._kept = current, kept

        def fetch(db: sqlite3.Connection, sql: str, word: object) -> Numbers:
            rowids = kept.get((sql, word))
            if rowids is None:
                rowids = _numbers(db, sql, word)
                if COMMON <= len(rowids) <= _MOST_KEPT:
                    if sum(map(len, list(kept.values()))) + len(rowids) > _MOST_KEPT:
                        kept.clear()
                    kept[sql, word] = rowids
            return rowids

        return fetch


class Corpus:
    """The entries that one view may read, deprecated ones included."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._graphs = view.access.graph_keys_json

    @cached_property
    def _drafts_of_others(self) -> Numbers:
        sql = (
            f"SELECT group_concat(r.seq) FROM records r INDEXED BY records_of_drafts {records.EVENT} "
            "WHERE draft AND graph IN (SELECT value FROM json_each(:graphs)) AND r.seq <= :seq "
            f"AND {self.view.branch_sql} AND NOT @seen AND body IS NOT NULL"
        )
        return np.fromstring(self.view.execute(sql).fetchone()[0] or "", np.int64, sep=",")

    @cached_property
    def _last_label(self) -> int:
        sql = "SELECT number FROM text_labels WHERE seq <= ? ORDER BY seq DESC, number DESC LIMIT 1"
        (number,) = self.view.db.execute(sql, (self.view.seq,)).fetchone() or (0,)
        return FIRST_LABEL + int(number)

    def holds(self, entries: Numbers) -> NDArray[np.bool_]:
        """Which of these entries of readable graphs exist for the caller."""
        known = (entries <= self.view.seq) | ((entries >= FIRST_LABEL) & (entries <= self._last_label))
        hidden = self._drafts_of_others
        return known & ~np.isin(entries, hidden) if len(hidden) else known

    def size(self) -> int:
        db, seq = self.view.db, self.view.seq
        listed = listed_until(db)
        counted = f"SELECT total(entries) FROM text_graphs WHERE {_READABLE}"
        size = int(db.execute(counted, (self._graphs,)).fetchone()[0]) - len(self._drafts_of_others)
        return size + len(self.between(listed, seq)) - len(self.between(seq, listed))

    def between(self, after: int, until: int) -> Numbers:
        """The entries that these events gave to readable graphs, whoever's drafts they are."""
        return _numbers(self.view.db, _BETWEEN, after, until, self._graphs)

    def occurrences(self, phrases: Sequence[tuple[str, ...]]) -> Iterator[Numbers]:
        """For each phrase, the keys of the entries that hold it. A single word gives one for each time."""
        words = [phrase[0] for phrase in phrases if len(phrase) == 1]
        with tail_of(self.view) as tail:
            stem = stems(tail, words)
            questions = [
                (_WORD, stem[phrase[0]]) if len(phrase) == 1 else (_PHRASE, f'"{" ".join(phrase)}"')
                for phrase in phrases
            ]
            unlisted = list(self._ask(tail, _numbers, questions))
        common = self.view.from_rules(_CommonWords).reader(self.view)
        for parts in zip(self._ask(self.view.db, common, questions), unlisted, strict=True):
            keys = np.concatenate(parts)
            yield keys[self.holds(entries_of(keys))]

    def _ask(
        self, db: sqlite3.Connection, fetch: _Fetch, questions: Sequence[tuple[str, object]]
    ) -> Iterator[Numbers]:
        graphs = _numbers(db, f"SELECT group_concat(number) FROM text_graphs WHERE {_READABLE}", self._graphs)
        # The last place stands for every higher number.
        readable = np.zeros(graphs.max(initial=0) + 2, bool)
        readable[graphs] = True
        for question in questions:
            rowids = fetch(db, *question)
            yield rowids[readable.take(rowids >> GRAPH_SHIFT, mode="clip")] & (1 << GRAPH_SHIFT) - 1


def passing(view: View, criteria: Criteria, entries: Numbers) -> Iterator[tuple[int, Found]]:
    """Those of the entries that the caller may read and that pass, in order, each after its place."""
    start, size = 0, _FIRST_PAGE
    while page := entries[start : start + size].tolist():
        possible = narrowed(view, criteria, [entry for entry in page if entry < FIRST_LABEL])
        labels = _labels(view, criteria, [entry for entry in page if entry >= FIRST_LABEL])
        for place, entry in enumerate(page, start):
            if entry in labels:
                yield place, Found(entry, labels[entry])
            elif entry in possible:
                record = records.by_seq(view, entry)
                status = view.status(record)
                if passes(view, criteria, record, status):
                    yield place, Found(entry, (record, status))
        start += size
        size = min(size * 4, _LARGEST_PAGE)


def _labels(view: View, criteria: Criteria, entries: list[int]) -> dict[int, Label]:
    """A label has a graph and a subject, and passes no other filter."""
    if not entries or criteria.but(graph=None, subject=None, history=None):
        return {}
    rows = view.execute(
        "SELECT number, l.subject, label, graph, owner, time, @live FROM text_labels l "
        "CROSS JOIN records r NOT INDEXED USING (seq) "
        "WHERE number IN (SELECT value FROM json_each(:numbers)) AND @seen",
        numbers=records.as_json(entry - FIRST_LABEL for entry in entries),
    )
    labels = {FIRST_LABEL + number: Label(*row) for number, *row in rows}
    return {
        entry: label
        for entry, label in labels.items()
        if (label.live or criteria.history)
        and criteria.graph in (None, label.graph)
        and (criteria.subject is None or label.subject in view.aliases.names(criteria.subject))
    }
