"""Loads facts in bulk for comparison, as far as the caller may read them. Drafts are left out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from types import MappingProxyType
from typing import Any

from graphknow.ledger import records
from graphknow.ledger.listing import TAIL
from graphknow.ledger.records import AMONG, EVENT, as_json
from graphknow.ledger.view import View
from graphknow.model.jsontext import loads
from graphknow.model.record import Record
from graphknow.model.statement import Statement, statement_of
from graphknow.model.voices import Origins

# Most facts have had nothing happen to them, and need neither their header nor their status worked out.
_UNTOUCHED = "r.standing IS NULL AND NOT r.draft AND coalesce(r.expires > :now, 1) AND r.anchor > :fresh"
_COLUMNS = f"""r.seq, r.id, r.graph, r.owner, r.type, r.time, r.confidence,
CASE WHEN {_UNTOUCHED} THEN e.body END,
CASE WHEN instr(e.header, CAST('"links":' AS BLOB)) THEN e.header END"""
_NO_LINKS: Any = MappingProxyType({})
_DERIVATIONS = ("source", "refines")


def facts(
    view: View,
    type: str | None = None,
    subject: str | None = None,
    *,
    graphs: Collection[str] | None = None,
    also: Collection[str] = (),
) -> list[Statement]:
    """The live facts, oldest first, and those that are deprecated for a reason in `also`."""
    readable = view.access.readable
    values = {"type": type, "subject": subject, "seq": view.seq, "now": view.now}
    values["graphs"] = as_json(readable if graphs is None else readable.intersection(graphs))
    values["fresh"] = view.now - view.policy.decay_period
    wanted = ["r.kind = 'fact' AND r.seq <= :seq AND r.graph IN (SELECT value FROM json_each(:graphs))"]
    wanted += [f"r.{name} = :{name}" for name in ("type", "subject") if values[name]]
    sources = [("NOT INDEXED", "1")]
    if type or subject:
        index = "records_by_subject" if subject else "records_by_type"
        sources = [(f"INDEXED BY {index}", "r.layout IS NOT NULL"), ("NOT INDEXED", TAIL)]
    found, touched = [], []
    for source, part in sources:
        sql = f"SELECT {_COLUMNS} FROM records r {source} {EVENT} WHERE {' AND '.join((part, *wanted))}"
        for seq, id, graph, agent, of, time, confidence, body, header in view.db.execute(sql, values):
            if body is None:
                touched.append(seq)
                continue
            detail, document, _ = body.split(b"\n", 2)
            given = loads(document)
            stated = None if given.get("confidence") in (None, "") else confidence
            links = loads(header)["links"] if header else _NO_LINKS
            row = seq, id, graph, agent, of, time, confidence, stated, loads(detail), given["payload"], links
            found.append(tuple.__new__(Statement, row))
    found += standing(view, records.by_seqs(view, touched), also)
    return sorted(found)


def standing(view: View, stored: Iterable[Record], also: Collection[str] = ()) -> Iterator[Statement]:
    """Those of the facts and documents that the caller may read, and that are live or in `also`."""
    sees = view.access.sees
    for record in stored:
        if record.body and sees(record) and not record.standing.draft:
            status = view.status(record)
            if status.reason is None or status.reason in also:
                yield statement_of(record, status.confidence)


def named(view: View, ids: Iterable[str]) -> Iterator[Statement]:
    return standing(view, records.select(view, f"r.id {AMONG}", (as_json(ids),)))


def linking(view: View, relation: str, ids: Iterable[str] | None = None) -> Iterator[Statement]:
    """The live facts that have this relation to any of `ids`, or to anything."""
    links, values = "SELECT record FROM links WHERE relation = ?", [relation]
    if ids is not None:
        links, values = f"{links} AND target {AMONG}", [relation, as_json(ids)]
    return standing(view, records.select(view, f"r.seq IN ({links})", values))


def origins(view: View, statements: Iterable[Statement], graphs: Collection[str]) -> Origins:
    """Follows the facts to their roots, through the records in `graphs`. Any other id is a root."""
    sources: dict[str, list[str]] = {}
    step = [(each.id, each.links) for each in statements if each.links]
    seen = {id for id, _ in step}
    while step:
        ahead = set()
        for id, links in step:
            if parents := [parent for relation in _DERIVATIONS for parent in links.get(relation, ())]:
                sources.setdefault(id, []).extend(parents)
                ahead.update(parents)
        ahead -= seen
        seen |= ahead
        step = [
            (id, record.header["links"])
            for id, same in records.by_ids(view, ahead).items()
            for record in same
            if "links" in record.header and record.header["graph"] in graphs and not record.standing.draft
        ]
    return Origins(sources)


def arrivals(view: View, since: int) -> set[int]:
    """The records that the store received after `since`, whoever may read them."""
    sql = f"SELECT r.seq FROM records r {EVENT} WHERE e.time > ? AND r.seq <= ?"
    return {seq for (seq,) in view.db.execute(sql, (since, view.seq))}


def graphs_with_facts(view: View, graphs: Iterable[str]) -> list[str]:
    """Those of the graphs that hold a fact that has not been retired."""
    held = "r.kind = 'fact' AND NOT r.draft AND r.retired IS NULL"
    listed = f"SELECT 1 FROM records r WHERE r.graph = value AND r.layout IS NOT NULL AND {held}"
    recent = f"SELECT r.graph FROM records r NOT INDEXED WHERE {TAIL} AND {held}"
    sql = f"SELECT value FROM json_each(?) WHERE EXISTS ({listed}) OR value IN ({recent}) ORDER BY 1"
    return [graph for (graph,) in view.db.execute(sql, (as_json(graphs),))]


def linkers(view: View) -> Iterator[Record]:
    """The records that link to anything, whoever may read them."""
    found = records.select(view, "r.seq IN (SELECT record FROM links)")
    return (record for record in found if "links" in record.header)


def last_heard(view: View, type: str) -> dict[str, int]:
    """Each producer's latest timestamp for a type, deprecated facts too. None lies past its arrival."""
    rows = view.db.execute(
        f"SELECT r.owner, max(min(r.time, e.time)) FROM records r {EVENT} "
        f"WHERE r.type = ? AND r.seq <= ? AND NOT r.draft AND r.graph {AMONG} GROUP BY r.owner",
        (type, view.seq, view.access.readable_json),
    )
    return dict(rows.fetchall())
