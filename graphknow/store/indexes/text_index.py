"""Writes the indexes of search, inside the caller's transaction: words, names, and places in a sequence.

An entry is a record, numbered by its sequence number, or a node of loaded RDF, numbered from FIRST_NODE.
A rowid holds the entry's graph, its number and the length of its text, so permissions and ranking need no
second look-up.
"""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from math import log2
from typing import Any

from graphknow.errors import GraphknowError
from graphknow.model.ids import UUIDS, digest
from graphknow.model.iri import entity_iri, is_derived
from graphknow.model.record import Record
from graphknow.model.sequences import position_of
from graphknow.model.text.names import keys_of, labels_in, wordings_in
from graphknow.model.text.spelling import name_in
from graphknow.model.text.words import label_text, searchable, words_of
from graphknow.store.indexes.edges import edges_of

FIRST_NODE = 1 << 32
LENGTH_BITS = 8
GRAPH_SHIFT = 33 + LENGTH_BITS
STEPS_PER_DOUBLING = 8

_QUESTION_MARKS = frozenset("?？؟")
_COUNT_NAME = "INSERT INTO text_names VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET uses = uses + ?4"


def enter(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    rows = _Rows(db, records, 1)
    db.executemany("INSERT INTO text_words (rowid, words) VALUES (?, ?)", rows.words)
    db.executemany("INSERT INTO text_places VALUES (?, ?, ?, ?, ?)", rows.places)
    db.executemany(_COUNT_NAME, rows.names)


def remove(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    """Takes out every word and name of records that were entered, while they still have their bodies.

    The pages that held them are freed, so the caller needs `secure_delete` and must empty the WAL.
    """
    rows = _Rows(db, records, -1)
    db.executemany("INSERT INTO text_words (text_words, rowid, words) VALUES ('delete', ?, ?)", rows.words)
    db.executemany("DELETE FROM text_places WHERE key = ?", [row[:1] for row in rows.places])
    db.executemany(_COUNT_NAME, rows.names)
    unused = "DELETE FROM text_names WHERE (words, iri, record) = (?, ?, ?) AND uses <= 0"
    db.executemany(unused, [row[:3] for row in rows.names])


def last_node(db: sqlite3.Connection, seq: int) -> int:
    """The number of the last node that had come by the event `seq`."""
    sql = "SELECT number FROM text_nodes WHERE seq <= ? ORDER BY seq DESC, number DESC LIMIT 1"
    (number,) = db.execute(sql, (seq,)).fetchone() or (0,)
    return int(number)


@lru_cache(maxsize=1024)
def key_of(name: str | tuple[str, ...]) -> int:
    """A speaker or a sequence as `text_places` has it. A float holds it exactly."""
    return digest(b"", name) % 2**52


class _Rows:
    """The rows of some records, rising, which SQLite takes fastest.

    `sign` is 1 if they come and -1 if they go. Their nodes and their graphs' counts follow at once.
    """

    def __init__(self, db: sqlite3.Connection, records: Iterable[Record], sign: int) -> None:
        self._db, self._sign = db, sign
        self.words: list[tuple[int, str]] = []
        self.places: list[tuple[Any, ...]] = []
        self._uses = Counter[tuple[str, str, int]]()
        for graph, held in groupby(records, lambda record: record.graph_key):
            self._add_graph(graph, [record for record in held if record.body])
        self.words.sort()
        self.names = sorted(
            (words, iri, seq, sign * uses)
            for (name, iri, seq), uses in self._uses.items()
            for words in keys_of(name or name_in(iri))
        )

    def _add_graph(self, graph: str, records: list[Record]) -> None:
        db, before = self._db, len(self.words)
        db.execute("INSERT OR IGNORE INTO text_graphs (graph, entries) VALUES (?, 0)", (graph,))
        (number,) = db.execute("SELECT number FROM text_graphs WHERE graph = ?", (graph,)).fetchone()
        for record in records:
            is_piece = record.header["kind"] == "rdf"
            for entry, text in self._nodes(record) if is_piece else [(record.seq, words_of(record))]:
                size = int(log2(len(text) + 1) * STEPS_PER_DOUBLING)
                self.words.append((number << GRAPH_SHIFT | entry << LENGTH_BITS | size, text))
            if not is_piece:
                self._add_record(record, self.words[-1][0])
            for iri in _entities(record):
                self._uses["", iri, 0] += 1
        more = self._sign * (len(self.words) - before)
        db.execute("UPDATE text_graphs SET entries = entries + ? WHERE number = ?", (more, number))

    def _add_record(self, record: Record, key: int) -> None:
        for iri, label in labels_in(record):
            self._uses[label, iri, record.seq] += 1
        if (position := position_of(record)) is not None:
            header, content, speaker = record.header, record.content, 0
            with suppress(GraphknowError):
                iri = entity_iri(content.get("speaker"))
                self._uses["", iri, 0] += 1
                speaker = key_of(str(iri))
            sequence = key_of((header["graph"], header["owner"], record.detail.get("subject", "")))
            asks = not _QUESTION_MARKS.isdisjoint(str(content.get("text")))
            self.places.append((key, sequence, float(position), speaker, asks))

    def _nodes(self, piece: Record) -> Iterator[tuple[int, str]]:
        db, seq, worded = self._db, piece.seq, wordings_in(piece)
        if self._sign > 0:
            # Numbers rise with the pieces. A redacted piece gains no node, so it fits its old place.
            rows = [(number, seq, iri) for number, iri in enumerate(worded, last_node(db, seq) + 1)]
            db.executemany("INSERT INTO text_nodes VALUES (?, ?, ?)", rows)
        numbered = db.execute("SELECT number, subject FROM text_nodes WHERE seq = ?", (seq,)).fetchall()
        if self._sign < 0:
            db.execute("DELETE FROM text_nodes WHERE seq = ?", (seq,))
        for number, iri in numbered:
            labels, descriptions = worded[iri]
            self._uses.update((label, iri, seq) for label in labels)
            names = map(label_text, labels or [name_in(iri)])
            yield FIRST_NODE + number, " ".join([*names, *map(searchable, descriptions)])


def _entities(record: Record) -> list[str]:
    """The nodes that a record is about or links to, but those that people did not name."""
    detail = record.detail
    nodes = [detail.get("subject"), *detail.get("subjects", ()), *(edge[0] for edge in edges_of(record))]
    return [
        node
        for node in dict.fromkeys(nodes)
        if node and not node.startswith((UUIDS, "_:")) and not is_derived(node)
    ]
