"""Writes the full-text index, inside the caller's transaction.

An entry is a record, numbered by its sequence number, or a label, numbered from FIRST_LABEL. A rowid holds
the entry's graph, its number and the length of its text, so permissions and ranking need no second look-up.
"""

from __future__ import annotations

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import log2

from pyoxigraph import Literal, NamedNode, RdfFormat, parse

from graphknow.model.context import RDFS
from graphknow.model.record import Record
from graphknow.model.text.words import label_text, words_of

FIRST_LABEL = 1 << 32
LENGTH_BITS = 8
GRAPH_SHIFT = 33 + LENGTH_BITS
STEPS_PER_DOUBLING = 8

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_LABELS = (
    RDFS + "label",
    _SKOS + "prefLabel",
    _SKOS + "altLabel",
    "http://purl.org/dc/terms/title",
    "http://purl.org/dc/elements/1.1/title",
    "http://xmlns.com/foaf/0.1/name",
    "http://schema.org/name",
    "https://schema.org/name",
)
_LABEL_PREDICATE = re.compile(f'> <(?:{"|".join(map(re.escape, _LABELS))})> ".*')

Texts = defaultdict[str, list[tuple[int, str]]]


def enter(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    """Indexes facts and documents, and the labels in pieces of loaded RDF."""
    texts: Texts = defaultdict(list)
    for record in records:
        if record.header["kind"] == "rdf":
            insert = "INSERT INTO text_labels (seq, subject, label) VALUES (?, ?, ?)"
            db.executemany(insert, _labels_in(record))
        texts[record.graph_key] += _entries(db, record)
    db.executemany("INSERT INTO text_words (rowid, words) VALUES (?, ?)", _rows(db, texts, 1))


def remove(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    """Takes out every word and label of records that were entered, while they still have their bodies.

    The pages that held them are freed, so the caller needs `secure_delete` and must empty the WAL.
    """
    texts: Texts = defaultdict(list)
    for record in records:
        texts[record.graph_key] += _entries(db, record)
        db.execute("DELETE FROM text_labels WHERE seq = ?", (record.seq,))
    delete = "INSERT INTO text_words (text_words, rowid, words) VALUES ('delete', ?, ?)"
    db.executemany(delete, _rows(db, texts, -1))
    # A deletion is only a marker, which itself holds the words, until the segments are merged.
    db.execute("INSERT INTO text_words (text_words) VALUES ('optimize')")


def _entries(db: sqlite3.Connection, record: Record) -> list[tuple[int, str]]:
    if record.header["kind"] != "rdf":
        return [(record.seq, words_of(record))] if record.body else []
    labels = db.execute("SELECT number, label FROM text_labels WHERE seq = ?", (record.seq,))
    return [(FIRST_LABEL + number, label_text(label)) for number, label in labels]


def _rows(db: sqlite3.Connection, texts: Texts, sign: int) -> list[tuple[int, str]]:
    """Rowids with their texts, rising, which FTS5 takes fastest. Each graph's count moves by as many."""
    rows = []
    for graph, entries in texts.items():
        db.execute(
            "INSERT INTO text_graphs (graph, entries) VALUES (?1, ?2) "
            "ON CONFLICT (graph) DO UPDATE SET entries = entries + ?2",
            (graph, sign * len(entries)),
        )
        (number,) = db.execute("SELECT number FROM text_graphs WHERE graph = ?", (graph,)).fetchone()
        first = number << GRAPH_SHIFT
        rows += [
            (first | entry << LENGTH_BITS | int(log2(len(text) + 1) * STEPS_PER_DOUBLING), text)
            for entry, text in entries
        ]
    return sorted(rows)


def _labels_in(piece: Record) -> Iterator[tuple[int, str, str]]:
    text = piece.stored_triples
    lines = [
        text[text.rfind("\n", 0, match.start()) + 1 : match.end()]
        for match in _LABEL_PREDICATE.finditer(text)
    ]
    for quad in parse("\n".join(lines), RdfFormat.N_QUADS, lenient=True):
        if isinstance(quad.subject, NamedNode) and isinstance(quad.object, Literal):
            yield piece.seq, quad.subject.value, quad.object.value
