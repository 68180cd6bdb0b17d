"""Counts the records that a caller may read. Most are counted from their index rows, without their bodies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from graphknow.ledger import records
from graphknow.ledger.listing import TAIL, fields_of
from graphknow.ledger.view import View
from graphknow.model import jsontext
from graphknow.model.context import RELATION
from graphknow.model.fields import leaves
from graphknow.model.record import Record

_DETAIL = "CAST(substr(body, 1, instr(body, x'0a') - 1) AS TEXT)"
_TYPES = f"(SELECT json_extract({_DETAIL}, '$.types') FROM events e WHERE e.seq = r.seq)"
# A row holds no layout until it is listed, only today's standing, and not the predicate of a relation.
_UNSURE = f"({TAIL} OR (? AND r.standing IS NOT NULL) OR r.type = '{RELATION}')"
_READABLE = f"r.kind != 'rdf' AND r.graph {records.AMONG}"
_GROUPS = f"""
SELECT graph, kind, type, types, owner, live, fields, count FROM (
    SELECT graph, kind, type, owner, layout, count(*) AS count,
        iif(kind = 'document', {_TYPES}, NULL) AS types,
        retired IS NULL AND (expires IS NULL OR expires > ?) AS live
    FROM records r
    WHERE {_READABLE} AND NOT {_UNSURE} AND r.seq <= ? AND (NOT draft OR owner = ?)
        AND coalesce(retired, '') NOT IN ('replaced', 'erased')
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


def groups(view: View) -> Iterator[Group]:
    """What `find(history=True)` gives, but for the old versions of documents."""
    access = view.access
    chosen = access.readable_json, view.is_past
    for graph, kind, type, types, owner, live, fields, count in view.db.execute(
        _GROUPS, (view.now, *chosen, view.seq, access.actor)
    ):
        every_type = jsontext.loads(types.encode()) if types else None
        yield Group(graph, kind, every_type or [type], owner, bool(live), _paths(fields), count)
    for record in records.select(view, f"{_READABLE} AND {_UNSURE}", chosen):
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
