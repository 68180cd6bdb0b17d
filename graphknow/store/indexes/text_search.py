"""Reads the full-text index. What leaves here, counts included, is of entries that the caller may read."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknow.model.context import RELATION
from graphknow.model.filters import Criteria
from graphknow.model.record import Record
from graphknow.model.standing import Status
from graphknow.model.text.periods import Period
from graphknow.store import records
from graphknow.store.entity_groups import Said, triples_with
from graphknow.store.find import narrowed, passes
from graphknow.store.indexes import text_index
from graphknow.store.indexes.indexing import listed_until
from graphknow.store.indexes.text_index import FIRST_NODE, GRAPH_SHIFT, LENGTH_BITS, STEPS_PER_DOUBLING
from graphknow.store.neighbours import Neighbours
from graphknow.store.records import indexed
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
# One probe for each term, where a scan would read all its occurrences.
_NEXT_TERM = "SELECT term FROM text_occurrences WHERE term >= {} AND term <= start || char(0x10ffff) LIMIT 1"
_VOCABULARY = f"""WITH RECURSIVE terms (start, last) AS (
    SELECT start, ({_NEXT_TERM.format("start")}) FROM (SELECT value AS start FROM json_each(?))
    UNION ALL SELECT start, ({_NEXT_TERM.format("last || ' '")}) FROM terms WHERE last IS NOT NULL
) SELECT CAST(last AS BLOB) FROM terms WHERE last IS NOT NULL"""
_PHRASE = "SELECT group_concat(rowid) FROM text_words(?)"
_READABLE = f"graph {records.AMONG}"
_BETWEEN = f"""
SELECT group_concat(entry) FROM (
    SELECT r.seq AS entry, {records.GRAPH_KEY} AS graph FROM records r NOT INDEXED {records.EVENT}
    WHERE r.seq > ?1 AND r.seq <= ?2 AND r.kind != 'rdf' AND typeof(body) != 'null'
    UNION ALL
    SELECT {FIRST_NODE} + number, {records.GRAPH_KEY} FROM text_nodes l CROSS JOIN records r USING (seq)
    WHERE l.seq > ?1 AND l.seq <= ?2
) WHERE {_READABLE}"""
_LATER_PLACES = f"""SELECT p.* FROM text_graphs CROSS JOIN text_places p
WHERE key >= (number << {GRAPH_SHIFT}) + ? AND key < (number + 1) << {GRAPH_SHIFT}"""
_COLUMNS = {"key": "i8", "sequence": "i8", "position": "f8", "speaker": "i8", "asks": "?"}
_PLACE = np.dtype(list(_COLUMNS.items()), align=True)
_NOT_LIVE = f"""SELECT group_concat(seq) FROM (
    SELECT r.seq FROM (SELECT record FROM past UNION ALL SELECT value FROM json_each(:seqs))
    CROSS JOIN records r ON r.seq = record WHERE NOT @live
    UNION ALL {indexed("r.seq", "records_by_expiry", "r.expires <= :now")})"""
_STAMPED = "r.time >= :start AND r.time < :stop AND @seen"
_UNBOUNDED = "r.valid_from IS NULL AND r.valid_to IS NULL"
_OVERLAPS = f"""NOT ({_UNBOUNDED}) AND @seen
AND coalesce(r.valid_from < :stop, 1) AND (coalesce(r.valid_to > :start, 1) OR r.valid_from >= :start)"""
_AMONG_DURING = f"""SELECT group_concat(seq) FROM json_each(:seqs) CROSS JOIN records r ON seq = value
WHERE {_UNBOUNDED} AND {_STAMPED} OR {_OVERLAPS}"""
_ALL_DURING = (
    f"SELECT group_concat(seq) FROM ({indexed('r.seq', 'records_by_time', f'{_UNBOUNDED} AND {_STAMPED}')})",
    f"""SELECT group_concat(seq) FROM windows CROSS JOIN records r ON seq = record
    WHERE start < :stop AND stop > :start AND {_OVERLAPS}""",
)
_LATEST = f"""SELECT group_concat(seq) FROM (
    {indexed("r.seq, r.time", "records_by_time", f"{_STAMPED} AND r.kind != 'rdf' AND @live")}
    ORDER BY 2 DESC, 1 DESC LIMIT :most)"""
_FEW = 20_000
_NAMES = "IN (SELECT value FROM json_each(:names))"
_ABOUT = f"""{indexed("r.seq", "records_by_subject", f"r.subject {_NAMES} AND @seen")}
UNION ALL SELECT r.seq FROM records r INDEXED BY records_by_id WHERE r.id {_NAMES} AND @seen
UNION ALL SELECT {FIRST_NODE} + number FROM names CROSS JOIN records r ON r.seq = record
    CROSS JOIN text_nodes n ON n.seq = r.seq AND n.subject = iri WHERE iri {_NAMES} AND link = 0 AND @seen"""
_PLAIN = f"r.subject {_NAMES} AND r.kind = 'fact' AND r.type != '{RELATION}' AND @listed AND @live"
_FACTS = indexed("r.seq", "records_by_subject", _PLAIN)
_WITHOUT_GRAPH = (1 << GRAPH_SHIFT) - 1
COMMON = 1000
_MOST_KEPT = 4_000_000
_FIRST_PAGE = 16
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
    """A fact or document, or a `node` with a piece of loaded RDF that has it.

    `path` has the links that lead to it from an entity that the question names.
    """

    record: Record
    status: Status
    node: str | None = None
    path: tuple[Said, ...] = ()

    @property
    def key(self) -> tuple[str, str | int]:
        """The same for a node in any piece of its graph."""
        return self.record.header["graph"], self.node or self.record.seq


class Places(NamedTuple):
    """The columns of turns and passages, each sequence together and in its order."""

    entries: Numbers
    sizes: Numbers
    sequences: Numbers
    speakers: Numbers
    asks: NDArray[np.bool_]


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


class _ListedPlaces:
    """Keeps the rows of `text_places`, and reads only those that are new."""

    def __init__(self, view: View) -> None:
        self._kept: tuple[int, int, NDArray[Any]] = -1, 0, np.empty(0, _PLACE)

    def rows(self, view: View) -> NDArray[Any]:
        (epoch, until, rows), listed = self._kept, listed_until(view.db)
        if epoch != view.settings.epoch or until > listed:
            until, rows = 0, rows[:0]
        if until < listed:
            new = view.db.execute(_LATER_PLACES, (until + 1 << LENGTH_BITS,))
            rows = np.concatenate([rows, np.fromiter(new, _PLACE)])
            self._kept = view.settings.epoch, listed, rows
        return rows


class Corpus:
    """The entries that one view may read, deprecated ones included."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.neighbours = Neighbours(view)
        self._stems: dict[str, bytes] = {}
        self._graphs = view.access.graph_keys_json

    @cached_property
    def _drafts_of_others(self) -> Numbers:
        sql = (
            f"SELECT group_concat(r.seq) FROM records r INDEXED BY records_of_drafts {records.EVENT} "
            "WHERE draft AND graph IN (SELECT value FROM json_each(:graphs)) AND r.seq <= :seq "
            f"AND {self.view.branch_sql} AND NOT @seen AND body IS NOT NULL"
        )
        return self._select(sql)

    def _select(self, sql: str, **values: object) -> Numbers:
        return np.fromstring(self.view.execute(sql, None, **values).fetchone()[0] or "", np.int64, sep=",")

    @cached_property
    def _last_node(self) -> int:
        return FIRST_NODE + text_index.last_node(self.view.db, self.view.seq)

    def holds(self, entries: Numbers) -> NDArray[np.bool_]:
        """Which of these entries of readable graphs exist for the caller."""
        known = (entries <= self.view.seq) | ((entries >= FIRST_NODE) & (entries <= self._last_node))
        hidden = self._drafts_of_others
        return known & ~np.isin(entries, hidden) if len(hidden) else known

    @cached_property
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
        return self._keys(questions)

    def holding(self, terms: Iterable[bytes]) -> Numbers:
        """The keys of the entries that hold any of these terms of the index, one for each time."""
        return np.concatenate([np.empty(0, np.int64), *self._keys([(_WORD, term) for term in sorted(terms)])])

    def vocabulary(self, starts: Sequence[str]) -> set[str]:
        """The terms of the index that begin in one of these ways, whoever may read their entries."""
        given = (records.as_json(starts),)
        with tail_of(self.view) as tail:
            rows = [*tail.execute(_VOCABULARY, given), *self.view.db.execute(_VOCABULARY, given)]
        return {term.decode(errors="ignore") for (term,) in rows}

    def _keys(self, questions: Sequence[tuple[str, object]]) -> Iterator[Numbers]:
        with tail_of(self.view) as tail:
            unlisted = list(self._ask(tail, _numbers, questions))
        common = self.view.from_rules(_CommonWords).reader(self.view)
        for parts in zip(self._ask(self.view.db, common, questions), unlisted, strict=True):
            keys = np.concatenate(parts)
            yield keys[self.holds(entries_of(keys))]

    def _ask(
        self, db: sqlite3.Connection, fetch: _Fetch, questions: Sequence[tuple[str, object]]
    ) -> Iterator[Numbers]:
        readable = self._readable(db)
        for question in questions:
            rowids = fetch(db, *question)
            yield rowids[readable(rowids)] & _WITHOUT_GRAPH

    def _readable(self, db: sqlite3.Connection) -> Callable[[Numbers], NDArray[np.bool_]]:
        """Tells which rowids of an index are in readable graphs."""
        graphs = _numbers(db, f"SELECT group_concat(number) FROM text_graphs WHERE {_READABLE}", self._graphs)
        # The last place stands for every higher number.
        readable = np.zeros(graphs.max(initial=0) + 2, bool)
        readable[graphs] = True
        return lambda rowids: readable.take(rowids >> GRAPH_SHIFT, mode="clip")

    def stems(self, tokens: Sequence[str]) -> list[bytes]:
        if new := list(set(tokens) - self._stems.keys()):
            with tail_of(self.view) as tail:
                self._stems |= stems(tail, new)
        return [self._stems[token] for token in tokens]

    def places(self, history: bool) -> Places | None:
        """The turns and passages, if there are any. `history` keeps the deprecated ones."""
        listed = self.view.from_rules(_ListedPlaces).rows(self.view)
        with tail_of(self.view) as tail:
            unlisted = np.fromiter(tail.execute("SELECT * FROM text_places"), _PLACE)
            if not len(listed) + len(unlisted):
                return None
            parts = (listed, self._readable(self.view.db)), (unlisted, self._readable(tail))
        keys, sequences, positions, speakers, asks = (
            np.append(listed[name], unlisted[name]) for name in _COLUMNS
        )
        entries = entries_of(keys & _WITHOUT_GRAPH)
        kept = np.concatenate([readable(rows["key"]) for rows, readable in parts]) & self.holds(entries)
        if not history:
            # A branch may retire what has no past outside it.
            seqs = records.as_json(entries[kept].tolist() if self.view.branch else ())
            kept &= ~np.isin(entries, self._select(_NOT_LIVE, seqs=seqs))
        rows = np.flatnonzero(kept)
        rows = rows[np.lexsort((entries[rows], positions[rows], sequences[rows]))]
        if not len(rows):
            return None
        return Places(entries[rows], sizes_of(keys[rows]), sequences[rows], speakers[rows], asks[rows])

    def names(self, where: str, *values: object) -> list[tuple[str, str, int]]:
        """The rows of `text_names` that a condition picks, in order. The caller may not know all of them."""
        sql = f"SELECT words, iri, record FROM text_names WHERE {where}"
        with tail_of(self.view) as tail:
            return sorted({*tail.execute(sql, values), *self.view.db.execute(sql, values)})

    def about(self, names: Collection[str]) -> Numbers:
        """The entries that are an entity, or have it as their subject."""
        return self._select(f"SELECT group_concat(seq) FROM ({_ABOUT})", names=records.as_json(names))

    def facts_about(self, names: Collection[str]) -> Numbers:
        """The live facts of an entity, without its relations."""
        return self._select(f"SELECT group_concat(seq) FROM ({_FACTS})", names=records.as_json(names))

    def linking(self, names: Collection[str]) -> Numbers:
        """The facts and documents that link to an entity."""
        sql = f"""SELECT group_concat(record) FROM listed_edges CROSS JOIN records r ON r.seq = record
        WHERE node {_NAMES} AND r.kind != 'rdf' AND @listed"""
        unlisted = [link[0].seq for name in names for link in self.neighbours.in_tail(name)]
        return np.append(self._select(sql, names=records.as_json(names)), np.array(unlisted, np.int64))

    def during(self, periods: Sequence[Period], entries: Numbers) -> Numbers:
        """Which records hold at some time of a period or, if they state no window, are stamped in one.

        It may give others than the `entries`. Few of those are looked up, and many are found by the index.
        """
        if len(entries) * len(periods) <= _FEW:
            seqs = records.as_json(entries.tolist())
            found = [self._select(_AMONG_DURING, seqs=seqs, **period._asdict()) for period in periods]
        else:
            found = [self._select(sql, **period._asdict()) for period in periods for sql in _ALL_DURING]
        return np.concatenate(found)

    def latest(self, periods: Sequence[Period], most: int) -> Numbers:
        """So many live records with the latest stamps in each period."""
        return np.concatenate([self._select(_LATEST, most=most, **period._asdict()) for period in periods])


def passing(view: View, criteria: Criteria, entries: Numbers) -> Iterator[tuple[int, Found]]:
    """Those of the entries that the caller may read and that pass, in order, each after its place."""
    start, size = 0, _FIRST_PAGE
    while page := entries[start : start + size].tolist():
        possible = narrowed(view, criteria, [entry for entry in page if entry < FIRST_NODE])
        nodes = nodes_of(view, page) if takes_nodes(criteria) else {}
        for place, entry in enumerate(page, start):
            seq, node = nodes.get(entry, (entry, None))
            if (node or entry in possible) and (record := records.shown(view, seq)):
                found = Found(record, view.status(record), node)
                if admits(view, criteria, found):
                    yield place, found
        start += size
        size = min(size * 4, _LARGEST_PAGE)


def nodes_of(view: View, entries: Iterable[int]) -> dict[int, tuple[int, str]]:
    """The piece and the IRI of each entry that is a node."""
    numbers = [entry - FIRST_NODE for entry in entries if entry >= FIRST_NODE]
    sql = f"SELECT number, seq, subject FROM text_nodes WHERE number {records.AMONG}"
    rows = view.db.execute(sql, (records.as_json(numbers),)) if numbers else ()
    return {FIRST_NODE + number: (seq, subject) for number, seq, subject in rows}


def takes_nodes(criteria: Criteria) -> bool:
    """A node has a graph and a subject, holds at any time, and passes no other filter."""
    return not criteria.but(graph=None, subject=None, history=None, valid_at=None)


def admits(view: View, criteria: Criteria, found: Found) -> bool:
    if found.node is None:
        return passes(view, criteria, found.record, found.status)
    return (
        takes_nodes(criteria)
        and bool(criteria.history or not found.status.reason)
        and criteria.graph in (None, found.record.header["graph"])
        and (criteria.subject is None or found.node in view.aliases.names(criteria.subject))
    )


def triples_of(view: View, node: str, piece: Record) -> list[Any]:
    """What a piece says of a node, and what the live RDF of the same graph does."""
    others = records.describing(view, [node], graph=piece.header["graph"], live=True)
    live = [each for each in others if each.header["kind"] == "rdf" and not view.status(each).reason]
    pieces = {each.seq: each for each in (piece, *live)}.values()
    return list(dict.fromkeys(triple for each in pieces for triple in triples_with(each, f"\n<{node}> ")))
