"""Counts the records that a caller may read. Most are counted from their index rows, without their bodies."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from graphknow.ledger import records
from graphknow.ledger.listing import TAIL, fields_of
from graphknow.ledger.view import View
from graphknow.model import jsontext
from graphknow.model.context import RELATION
from graphknow.model.fields import leaves
from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.record import Record

_DETAIL = "CAST(substr(body, 1, instr(body, x'0a') - 1) AS TEXT)"
_TYPES = f"(SELECT json_extract({_DETAIL}, '$.types') FROM events e WHERE e.seq = r.seq)"
# A row holds no layout until it is listed, only today's standing, and not the predicate of a relation.
_UNSURE = f"({TAIL} OR (? AND r.standing IS NOT NULL) OR r.type = '{RELATION}')"
_COUNTED = "(NOT draft OR owner = ?) AND coalesce(retired, '') NOT IN ('replaced', 'erased')"
_LIVE = "retired IS NULL AND (expires IS NULL OR expires > ?)"
_OF_GRAPH = "records INDEXED BY records_by_layout WHERE layout IS NOT NULL AND graph = ?"
_NEXT_LAYOUT = f"SELECT type, layout FROM {_OF_GRAPH} AND (type, layout) >= (?, ?) ORDER BY 1, 2 LIMIT 1"
_NEWEST = f"""SELECT seq FROM {_OF_GRAPH} AND type = ? AND layout = ? AND {_COUNTED} AND (? OR {_LIVE})
ORDER BY seq DESC LIMIT ?"""
_IN_TAIL = f"SELECT seq FROM records r NOT INDEXED WHERE {TAIL}"
_SAMPLED = 50
_GROUPS = f"""
SELECT graph, kind, type, types, owner, live, fields, count FROM (
    SELECT graph, kind, type, owner, layout, count(*) AS count,
        iif(kind = 'document', {_TYPES}, NULL) AS types,
        {_LIVE} AS live
    FROM records r WHERE {{chosen}} AND NOT {_UNSURE} AND r.seq <= ? AND {_COUNTED}
    GROUP BY graph, kind, type, types, owner, live, layout
) JOIN layouts ON number = layout"""


class Group(NamedTuple):
    """Facts or documents that are alike. `predicate` is that of a relation."""

    graph: str
    kind: str
    types: list[str]
    producer: str
    live: bool
    fields: list[str]
    size: int
    predicate: str | None = None


def sample(view: View, graphs: Collection[str], history: bool, every_relation: bool) -> list[int]:
    """The newest records of each type and set of fields, however many there are. Not for the past."""
    db = view.db
    found: list[tuple[int]] = []
    for graph in graphs:
        key = "", 0
        while row := db.execute(_NEXT_LAYOUT, (graph, *key)).fetchone():
            most = -1 if every_relation and row[0] == RELATION else _SAMPLED
            found += db.execute(_NEWEST, (graph, *row, view.access.actor, history, view.now, most))
            key = row[0], row[1] + 1
    return [seq for (seq,) in found]


def groups(view: View, graphs: Collection[str], among: list[int] | None = None) -> Iterator[Group]:
    """What `find(history=True)` gives, but for the old versions of documents.

    With `among`, the listed records that are not among those are left out.
    """
    access, names = view.access, records.as_json(view.access.readable.intersection(graphs))
    where, chosen = f"r.kind != 'rdf' AND +r.graph {records.AMONG}", [names]
    if among is not None:
        where += f" AND r.seq IN (SELECT value FROM json_each(?) UNION ALL {_IN_TAIL})"
        chosen.append(records.as_json(among))
    elif COMMON_GRAPH not in graphs:
        listed = f"SELECT seq FROM records WHERE layout IS NOT NULL AND graph {records.AMONG}"
        where += f" AND r.seq IN ({listed} UNION ALL {_IN_TAIL})"
        chosen.append(names)
    for graph, kind, type, types, owner, live, fields, count in view.db.execute(
        _GROUPS.format(chosen=where), (view.now, *chosen, view.is_past, view.seq, access.actor)
    ):
        every_type = jsontext.loads(types.encode()) if types else None
        yield Group(graph, kind, every_type or [type], owner, bool(live), _paths(fields), count)
    for record in records.select(view, f"{where} AND {_UNSURE}", (*chosen, view.is_past)):
        standing = record.standing
        is_hidden = standing.draft and record.header["owner"] != access.actor
        if record.body and not is_hidden and standing.retired != "replaced":
            yield _alone(record, live=view.status(record).reason is None)


def _alone(record: Record, live: bool) -> Group:
    header = record.header
    types = record.detail.get("types") or [header["type"]]
    fields = _paths(fields_of(leaves(record.content)))
    predicate = record.content["predicate"]["@id"] if "link" in record.detail else None
    return Group(header["graph"], header["kind"], types, header["owner"], live, fields, 1, predicate)


def _paths(layout: str) -> list[str]:
    return layout.split("\n") if layout else []
