"""Writes the full-text index, inside the caller's transaction.

An entry is a record, numbered by its sequence number, or a label, numbered from FIRST_LABEL. Its rowid
also holds the length of its text, so that ranking needs no second look-up.
"""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterable
from math import log2
from typing import Any

from pyoxigraph import Literal, NamedNode, RdfFormat, parse

from graphknow.model.context import RDFS
from graphknow.model.words import TOKEN, label_text, searchable

FIRST_LABEL = 1 << 48
LENGTH_BITS = 8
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
_LABEL_PREDICATE = re.compile(f'> <(?:{"|".join(map(re.escape, _LABELS))})> "')
_INSERT = "INSERT INTO text_words (rowid, words) VALUES (?, ?)"


def _row(entry: int, text: str) -> tuple[int, str]:
    return entry << LENGTH_BITS | int(log2(len(text) + 1) * STEPS_PER_DOUBLING), text


def add(db: sqlite3.Connection, rows: Iterable[tuple[int, Any]]) -> None:
    """Indexes the keys and values of each (sequence number, JSON). Rising numbers are fastest."""
    db.executemany(_INSERT, [_row(seq, searchable(value)) for seq, value in rows])


def add_labels(db: sqlite3.Connection, seq: int, ntriples_text: str) -> None:
    """Indexes the labels, names and titles that the triples give to IRIs."""
    lines = [
        ntriples_text[ntriples_text.rfind("\n", 0, match.start()) + 1 : _line_end(ntriples_text, match.end())]
        for match in _LABEL_PREDICATE.finditer(ntriples_text)
    ]
    rows = []
    for quad in parse("\n".join(lines), RdfFormat.N_QUADS, lenient=True):
        if isinstance(quad.subject, NamedNode) and isinstance(quad.object, Literal):
            label = quad.object.value
            number = db.execute(
                "INSERT INTO text_labels (seq, subject, label) VALUES (?, ?, ?)",
                (seq, quad.subject.value, label),
            ).lastrowid
            assert number is not None
            rows.append(_row(FIRST_LABEL + number, label_text(label)))
    db.executemany(_INSERT, rows)


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def forget(db: sqlite3.Connection, rows: Iterable[tuple[int, Any]]) -> None:
    """Removes every word and label kept under these sequence numbers, whether indexed yet or not.

    The pages that held them are freed, so the caller needs `secure_delete` and must empty the WAL.
    """
    for seq, value in rows:
        _delete(db, *_row(seq, searchable(value)))
        forget_labels(db, seq)
    # A deletion is only a marker, which itself holds the words, until the segments are merged.
    db.execute("INSERT INTO text_words (text_words) VALUES ('optimize')")


def forget_labels(db: sqlite3.Connection, seq: int) -> None:
    """Takes the labels kept under `seq` out of search."""
    for number, label in db.execute("SELECT number, label FROM text_labels WHERE seq = ?", (seq,)).fetchall():
        _delete(db, *_row(FIRST_LABEL + number, label_text(label)))
    db.execute("DELETE FROM text_labels WHERE seq = ?", (seq,))


def _delete(db: sqlite3.Connection, rowid: int, text: str) -> None:
    # FTS5 counts wrongly after deleting what it never held.
    word = TOKEN.search(text.lower())
    if word and db.execute("SELECT 1 FROM text_words(?) WHERE rowid = ?", (f'"{word[0]}"', rowid)).fetchone():
        db.execute("INSERT INTO text_words (text_words, rowid, words) VALUES ('delete', ?, ?)", (rowid, text))
