"""The classes that documents and loaded RDF give to their nodes, and an index of them."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING
from zlib import crc32

from graphknow.model.context import RDF
from graphknow.model.record import Record
from graphknow.store.records import by_seq, unindexed

if TYPE_CHECKING:
    from graphknow.store.view import View

_TYPED = f"> <{RDF}type> <".encode()
_CLASS = re.compile(re.escape(_TYPED) + rb"([^<>]*)> \.\n")
_LOADED = "r.kind = 'rdf' AND @listed AND @live"
_SOUGHT_ONE_BY_ONE = 4


def classes_in(record: Record, nodes: Collection[str] | None = None) -> dict[str, list[str]]:
    """The classes of each named node that has any. With `nodes`, others may be left out."""
    body = record.body or b""
    found: dict[str, list[str]] = {}
    if nodes is not None and len(nodes) <= _SOUGHT_ONE_BY_ONE:
        for node in nodes:
            opening, end = b"\n<" + node.encode() + _TYPED, 0
            while (start := body.find(opening, end)) >= 0:
                end = body.index(b">", start + len(opening))
                if body[start + len(opening)] != ord("<"):  # Or else its class is a triple term.
                    found.setdefault(node, []).append(body[start + len(opening) : end].decode())
        return found
    for match in _CLASS.finditer(body):
        subject = body[body.rfind(b"\n", 0, match.start()) + 1 : match.start()]
        found.setdefault(subject[1:].decode(), []).append(match[1].decode())
    return found


def loaded_instances(view: View, class_: str, graphs: list[str] | None) -> Iterator[tuple[Record, list[str]]]:
    """The pieces of loaded RDF that give nodes the class, newest first, each with those nodes."""
    sql = (
        "SELECT r.time, r.seq FROM listed_classes INDEXED BY listed_classes_of_rdf "
        "CROSS JOIN records r NOT INDEXED ON r.seq = record WHERE class = :class_ AND is_rdf "
        f"AND {_LOADED} UNION {unindexed('r.time, r.seq', _LOADED)} ORDER BY 1 DESC, 2 DESC"
    )
    marker = _TYPED + f"{class_}> .".encode()
    for _, seq in view.execute(sql, graphs, class_=checksum(class_)).fetchall():
        piece = by_seq(view, seq)
        if marker in (piece.body or b""):
            yield piece, [node for node, classes in classes_in(piece).items() if class_ in classes]


def checksum(name: str) -> int:
    return crc32(name.encode())


def _first(record: Record) -> str:
    return min([node for node in record.detail.get("subjects", ()) if node[0] != "_"], default="")


def _rows(records: Iterable[Record]) -> Iterator[tuple[int, str, int, bool]]:
    for record in records:
        if record.header["kind"] != "fact" and (names := set(_CLASS.findall(record.body or b""))):
            first, is_rdf = _first(record), record.header["kind"] == "rdf"
            yield from ((each, first, record.seq, is_rdf) for each in set(map(crc32, names)))


def enter(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    db.executemany("INSERT INTO listed_classes VALUES (?, ?, ?, ?)", _rows(records))


def forget(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    db.executemany(
        "DELETE FROM listed_classes WHERE (class, first, record, is_rdf) = (?, ?, ?, ?)", _rows(records)
    )
