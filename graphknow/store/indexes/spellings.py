"""The index in which a write looks for other spellings of a new name.

A name is entered at once, and a known one writes nothing. The index does not say who may read a name.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable, Sequence

from graphknow.model.context import ENTITY
from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.jsontext import loads
from graphknow.model.record import Record
from graphknow.model.sequences import position_of
from graphknow.model.text.spelling import keys_of, name_in
from graphknow.store.indexes.edges import edges_of
from graphknow.store.records import AMONG, COLUMNS, EVENT, as_json, unindexed

_OTHER = "NOT IN (SELECT value FROM json_each(:gone))"
_STILL_LISTED = f"""SELECT value FROM json_each(:names) j
WHERE EXISTS (SELECT 1 FROM listed_edges WHERE node = j.value)
OR EXISTS (SELECT 1 FROM names WHERE iri = j.value AND record {_OTHER})
OR EXISTS (SELECT 1 FROM records INDEXED BY records_by_subject WHERE layout IS NOT NULL
    AND graph IN (SELECT iri FROM branch_graphs UNION SELECT iri FROM graphs
        UNION SELECT '{COMMON_GRAPH}') AND subject = j.value AND seq {_OTHER})"""
_SPELT = f"SELECT key, name FROM listed_spellings WHERE key {AMONG}"


def names_of(record: Record) -> list[str]:
    """The entities that a record names by a short name, and its subject."""
    detail, edges = record.detail, edges_of(record)
    # A conversation or a document is no entity.
    subject = detail.get("subject") if position_of(record) is None else None
    names = [subject] if subject and not subject.startswith("urn:uuid:") else []
    if edges or "subjects" in detail:
        nodes = dict.fromkeys([*detail.get("subjects", ()), *[edge[0] for edge in edges]])
        names += [node for node in nodes if node.startswith(ENTITY) and node != subject]
    return names


def enter(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    # Most loaded RDF has no short name, and need not be read for one.
    named = (
        each for each in records if each.header["kind"] == "fact" or ENTITY.encode() in (each.body or b"")
    )
    names = {name: None for record in named for name in names_of(record)}
    if rows := [(key, name) for name in names for key in keys_of(name_in(name))[0]]:
        db.executemany("INSERT OR IGNORE INTO listed_spellings VALUES (?, ?)", rows)


def under(db: sqlite3.Connection, keys: Collection[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for key, name in db.execute(_SPELT, (as_json(keys),)):
        found.setdefault(key, []).append(name)
    return found


def forget(db: sqlite3.Connection, records: Sequence[Record]) -> None:
    """A name goes with the last record that has it. The records' edges must be gone already."""
    # More than `names_of`, since any subject or link has kept a name here.
    names = {edge[0] for record in records for edge in edges_of(record)}
    for detail in (record.detail for record in records):
        names.update(detail.get("subjects", ()), [detail["subject"]] if "subject" in detail else ())
    if not names:
        return
    values = {"names": as_json(names), "gone": as_json(record.seq for record in records)}
    names.difference_update(name for (name,) in db.execute(_STILL_LISTED, values))
    for seq, time, header, body, _ in db.execute(unindexed(COLUMNS, f"r.seq {_OTHER}", EVENT), values):
        names.difference_update(names_of(Record(seq, time, loads(header), body)))
    db.execute(f"DELETE FROM listed_spellings WHERE name {AMONG}", (as_json(names),))
