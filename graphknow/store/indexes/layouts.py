"""Sorts records into layouts as they are listed, and counts them, so that `stats` need not read them."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Sequence

from graphknow.model.fields import Leaf
from graphknow.model.record import Record

COLUMNS = "graph, kind, type, other_types, predicate, fields"
# The values of COLUMNS. A document's other types, and the field paths, are one a line.
Layout = tuple[str, str, str, str, str, str]

_NUMBER = f"SELECT number FROM layouts WHERE ({COLUMNS}) = (?, ?, ?, ?, ?, ?)"
_INSERT = f"INSERT INTO layouts ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)"
_COUNT = """INSERT INTO layout_sizes VALUES (?1, ?2, ?3)
ON CONFLICT (layout, owner) DO UPDATE SET size = size + ?3"""
# That of an erased record. No row has this number.
_NONE = 0


def layout_of(record: Record, values: Sequence[Leaf]) -> Layout:
    """`values` are the leaves of its content."""
    header, detail = record.header, record.detail
    type = header["type"]
    others = "\n".join([each for each in detail["types"] if each != type]) if "types" in detail else ""
    predicate = record.content["predicate"]["@id"] if "link" in detail else ""
    fields = "\n".join([path.replace("\n", r"\n") for path in dict(values)])
    return record.graph_key, header["kind"], type, others, predicate, fields


def enter(db: sqlite3.Connection, records: Sequence[Record], layouts: Sequence[Layout]) -> list[int]:
    """Counts the records, and gives the number of each one's layout."""
    known = {layout: _number(db, layout) for layout in dict.fromkeys(layouts)}
    numbers = list(map(known.__getitem__, layouts))
    sizes = Counter(zip(numbers, [record.header["owner"] for record in records], strict=True))
    db.executemany(_COUNT, [(*key, size) for key, size in sizes.items()])
    return numbers


def _number(db: sqlite3.Connection, layout: Layout) -> int:
    row = db.execute(_NUMBER, layout).fetchone()
    return int(row[0] if row else db.execute(_INSERT, layout).lastrowid or 0)


def forget(db: sqlite3.Connection, records: Sequence[Record]) -> None:
    """A layout goes with its last record, since field names are content too."""
    rows = [(record.seq,) for record in records]
    of_record = "(layout, owner) = (SELECT layout, owner FROM records WHERE seq = ?)"
    db.executemany(f"UPDATE layout_sizes SET size = size - 1 WHERE {of_record}", rows)
    db.executemany(f"UPDATE records SET layout = {_NONE} WHERE seq = ?", rows)
    db.execute("DELETE FROM layout_sizes WHERE size = 0")
    db.execute("DELETE FROM layouts WHERE number NOT IN (SELECT layout FROM layout_sizes)")
