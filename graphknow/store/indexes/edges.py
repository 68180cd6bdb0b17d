"""The index of a node's links by predicate: all that lead to it, and the relations that start from it.

A hub is counted from this index alone. For that, a row says between which times its record surely holds
for every reader of its graph. Outside them, and for a record that has ever been retired, the view decides.
"""

from __future__ import annotations

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from graphknow.model.context import FACT_TERMS
from graphknow.model.envelope import DEFAULT_CONFIDENCE
from graphknow.model.expand import Expansion
from graphknow.model.iri import entity_iri, is_derived
from graphknow.model.record import Record
from graphknow.model.times import EARLIEST, LATEST

# A node, a predicate, and whether the link leads to the node.
Edge = tuple[str, str, bool]

_LINK = re.compile(r" <([^<> ]*)> <([^<> ]*)> \.\n")
_ROOT = "urn:graphknow:payload#gk:payload"
_KEY = "(node, predicate, doubt, record) = (?, ?, ?, ?)"
_PREDICATE = "SELECT number FROM listed_predicates WHERE (graph, predicate, incoming) = (?, ?, ?)"


def edges_of(record: Record) -> Mapping[Edge, int]:
    """A record's links, with how many it has of each. A link from a payload counts as one from its fact."""
    body, detail = record.body, record.detail
    if not body:
        return {}
    if "link" in detail:
        predicate, value = entity_iri(record.content["predicate"]["@id"]), record.content["object"]
        edges: dict[Edge, int] = {(detail["subject"], predicate, False): 1}
        if type(value) is dict:
            edges[entity_iri(value["@id"]), predicate, True] = 1
        return edges
    if record.header["kind"] != "fact":
        links = Counter(_LINK.findall(record.stored_triples))
        # A document is found by its subject as a fact is.
        del links[FACT_TERMS["subject"], detail.get("subject")]
    elif b'"@id"' in body or ("hints" in detail and "iri" in detail["hints"].values()):
        lines: list[str] = []
        Expansion(lines, _ROOT, "payload", detail.get("hints")).describe(_ROOT, record.content)
        links = Counter(set(_LINK.findall("".join(lines))))
    else:
        return {}
    return {(node, predicate, True): n for (predicate, node), n in links.items() if not is_derived(node)}


def doubt_of(record: Record) -> int:
    """Sorts records by their stated confidence, the highest first."""
    confidence = record.header["confidence"]
    return round(100 * (1 - (DEFAULT_CONFIDENCE if confidence is None else confidence)))


def _sure(record: Record) -> tuple[int | None, int | None]:
    """None stands for an open end, since it takes no room."""
    header, detail = record.header, record.detail
    if record.changed or "draft" in header or "expires" in header or "scenario" in detail:
        return LATEST, EARLIEST
    return detail.get("valid_from"), detail.get("valid_to")


def _rows(db: sqlite3.Connection, records: Iterable[Record], *, adds: bool) -> Iterator[tuple[Any, ...]]:
    @cache
    def number(*key: object) -> int | None:
        if row := db.execute(_PREDICATE, key).fetchone():
            return int(row[0])
        return (
            db.execute("INSERT INTO listed_predicates VALUES (NULL, ?, ?, ?)", key).lastrowid if adds else 0
        )

    for record in records:
        if edges := edges_of(record):
            graph, doubt, sure = record.graph_key, doubt_of(record), _sure(record)
            for (node, predicate, incoming), size in edges.items():
                yield node, number(graph, predicate, incoming), doubt, record.seq, size, *sure


def enter(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    db.executemany(
        "INSERT INTO listed_edges VALUES (?, ?, ?, ?, ?, ?, ?)", list(_rows(db, records, adds=True))
    )


def unsettle(db: sqlite3.Connection, record: Record) -> None:
    """For a record that is retired. Even if it is restored, there is a past in which it did not hold."""
    keys = [row[:4] for row in _rows(db, [record], adds=False)]
    db.executemany(
        f"UPDATE listed_edges SET sure_from = {LATEST}, sure_until = {EARLIEST} WHERE {_KEY}", keys
    )


def forget(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    """A predicate goes with its last link, since it is content too."""
    if keys := [row[:4] for row in _rows(db, records, adds=False)]:
        db.executemany(f"DELETE FROM listed_edges WHERE {_KEY}", keys)
        db.execute("DELETE FROM listed_predicates WHERE number NOT IN (SELECT predicate FROM listed_edges)")
