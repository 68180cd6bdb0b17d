"""Enters records in the indexes that `find`, `search`, `about` and `stats` use.

Each index would cost every `add` another page on disk, so records are listed many at a time. Until then
a record is in the tail, which is short, and which every search reads through.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any
from zlib import crc32

from graphknow.model.fields import Leaf, leaves
from graphknow.model.ids import SHORTEST, digits_of, is_uuid
from graphknow.model.record import Record
from graphknow.model.scope import place_key
from graphknow.model.tags import loose_tags
from graphknow.store.indexes import classes, edges, layouts, spellings, text_index
from graphknow.store.records import after
from graphknow.store.unfiltered import everything
from graphknow.store.view import View

LONGEST_TAIL = 128
_HEAVIEST_IN_TAIL = 2**14


def listed_until(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT seq FROM listed").fetchone()[0])


def is_urgent(record: Record) -> bool:
    """Whether it would cost too much to read it in the tail."""
    return record.header["kind"] == "rdf" or len(record.body or b"") > _HEAVIEST_IN_TAIL


def checksums(graph: str, values: Iterable[Leaf]) -> list[str]:
    """Different values may share a checksum, so a match is only a candidate."""
    seed = crc32(graph.encode())
    return [
        # 12.0 must be found by 12.
        str(
            crc32(
                f"{path}={int(value) if type(value) is float and value.is_integer() else value}".encode(),
                seed,
            )
        )
        for path, value in values
    ]


def labels(record: Record) -> list[Leaf]:
    """The words outside its content that a record is found by."""
    detail: Any = record.detail
    found = [(f"@{key}", word) for key in ("tags", "types") if key in detail for word in detail[key]]
    found += [("@tags", tag) for tag in loose_tags(record)]
    found += [("@geo_scope", place_key(place)) for place in detail.get("geo_scope", ())]
    return [*found, ("@scenario", detail["scenario"])] if "scenario" in detail else found


def id_token(digits: str) -> str:
    """Finds a record by its short id. A UUID needs none, being its own digits."""
    return "i" + digits[:SHORTEST]


def _tokens(record: Record, values: list[Leaf]) -> str:
    header = record.header
    tokens = checksums(header["graph"], values + labels(record))
    if not is_uuid(header["id"]):
        tokens.append(id_token(digits_of(header["id"])))
    return " ".join(tokens)


def _kept_tail(view: View) -> list[tuple[int, int, dict[int, set[str]]]]:
    return [(0, 0, {})]


def tail_checksums(view: View) -> dict[int, set[str]]:
    """Those of each record in the tail, whatever its graph. A process works them out once."""
    kept, listed = view.from_rules(_kept_tail), listed_until(view.db)
    first, last, known = kept[0]
    if first != listed:
        last, known = listed, {}
    if view.seq > last:
        new = after(everything(view), last)
        known = known | {each.seq: set(checksums("", leaves(each.content) + labels(each))) for each in new}
        # A write may yet be rolled back.
        if view.seq <= view.committed:
            kept[0] = listed, view.seq, known
    return known


def enter(db: sqlite3.Connection, records: Sequence[Record]) -> list[int]:
    """Lists records, oldest first, and gives the layout that each one's row needs."""
    found, sums = [], []
    for record in records:
        values = []
        if record.body and record.header["kind"] != "rdf":
            values = leaves(record.content)
            sums.append((record.seq, _tokens(record, values)))
        found.append(layouts.layout_of(record, values))
    db.executemany("INSERT INTO field_values (rowid, sums) VALUES (?, ?)", sums)
    text_index.enter(db, records)
    classes.enter(db, records)
    edges.enter(db, records)
    db.execute("UPDATE listed SET seq = max(seq, ?)", (records[-1].seq,))
    return layouts.enter(db, records, found)


def enter_stored(db: sqlite3.Connection, records: Sequence[Record]) -> None:
    """Lists records that have their rows already."""
    if records:
        rows = zip(enter(db, records), (record.seq for record in records), strict=True)
        db.executemany("UPDATE records SET layout = ? WHERE seq = ?", rows)


def forget(db: sqlite3.Connection, records: Sequence[Record]) -> None:
    """Takes every trace of the records' content out of the indexes, before their bodies go."""
    last = listed_until(db)
    listed = [record for record in records if record.body and record.seq <= last]
    for record in listed:
        if record.header["kind"] != "rdf":
            db.execute(
                "INSERT INTO field_values (field_values, rowid, sums) VALUES ('delete', ?, ?)",
                (record.seq, _tokens(record, leaves(record.content))),
            )
    layouts.forget(db, listed)
    text_index.remove(db, listed)
    classes.forget(db, listed)
    edges.forget(db, listed)
    spellings.forget(db, records)


def compact(db: sqlite3.Connection) -> None:
    """In FTS5 a deletion is only a marker, which itself holds the words, until the segments are merged."""
    for table in ("field_values", "text_words"):
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
