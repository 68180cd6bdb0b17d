"""Loads facts in bulk for comparison, as far as the caller may read them. Drafts are left out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.record import Record
from graphknow.model.standing import Status
from graphknow.model.statement import Statement, statement_of
from graphknow.model.times import LATEST
from graphknow.model.voices import Origins
from graphknow.store import records
from graphknow.store.records import AMONG, EVENT, as_json, indexed
from graphknow.store.view import View

_DERIVATIONS = ("source", "refines")
_MERGED = f"""
SELECT l.record, kept.seq FROM json_each(?) j CROSS JOIN records kept ON kept.seq = j.value
CROSS JOIN links l ON l.target = kept.id AND l.relation = 'merged_into' AND l.record <= ?
CROSS JOIN records r ON r.seq = l.record WHERE kept.graph IN (r.graph, '{COMMON_GRAPH}')
"""


def rows(
    view: View,
    columns: str,
    type: str | None,
    subject: str | None,
    graphs: Collection[str],
    also: Collection[str] = (),
) -> Iterator[Any]:
    """Columns of the facts that may be live, or retired for a reason in `also`, in no particular order."""
    wanted = ["r.kind = 'fact' AND @published"]
    wanted += ["r.type = :type"] * bool(type) + ["r.subject IN (SELECT value FROM json_each(:names))"] * bool(
        subject
    )
    wanted.append("(@unretired OR @retired IN (SELECT value FROM json_each(:also)))")
    where, index = " AND ".join(wanted), "records_by_subject" if subject else "records_by_type"
    sql = f"SELECT {columns} FROM records r NOT INDEXED {EVENT} WHERE {where}"
    return view.execute(
        indexed(columns, index, where, EVENT) if type or subject else sql,
        graphs,
        type=type,
        names=as_json(view.aliases.names(subject) if subject else ()),
        also=as_json(also),
        fresh=view.now - view.policy.decay_period,
    )


def facts(view: View, type: str | None = None, subject: str | None = None) -> list[Statement]:
    """The live facts, oldest first."""
    found = rows(view, records.COLUMNS, type, subject, view.access.readable)
    return sorted(standing(view, records.loaded(view, found)))


def counting(view: View, stored: Iterable[Record], also: Collection[str]) -> Iterator[tuple[Record, Status]]:
    """The records that the caller may read and that are live or in `also`, with their status."""
    for record in stored:
        if record.body and not record.is_draft:
            status = view.status(record)
            if status.reason is None or status.reason in also:
                yield record, status


def standing(view: View, stored: Iterable[Record], also: Collection[str] = ()) -> Iterator[Statement]:
    return (_statement(view, *each) for each in counting(view, stored, also))


def _statement(view: View, record: Record, status: Status) -> Statement:
    return statement_of(view.aliases.resolved(record), status.confidence, status.ended)


def merged_into(view: View, kept: Iterable[int], graphs: Collection[str]) -> Iterator[tuple[int, Statement]]:
    """The exact duplicates that these facts stand in for, each with the number of its fact.

    They still count as their producers' word, or tidying up would change what is believed.
    """
    root_of = {seq: seq for seq in kept} if records.any_merge(view) else {}
    while root_of:
        into = dict(view.db.execute(_MERGED, (as_json(root_of), view.seq)).fetchall())
        roots, root_of = root_of, {}
        for record, status in counting(view, records.by_seqs(view, into), ["superseded"]):
            if status.merged and record.standing.fell is None:
                root = root_of[record.seq] = roots[into[record.seq]]
                if record.header["graph"] in graphs and record.header.get("expires", LATEST) > view.now:
                    yield root, _statement(view, record, status)


def weighed_documents(view: View) -> list[Statement]:
    """The live documents that state a confidence."""
    return list(standing(view, records.select(view, "r.kind = 'document' AND r.confidence IS NOT NULL")))


def types_in(view: View, graphs: Iterable[str]) -> list[str]:
    """The types that records in these graphs have had."""
    later = indexed("min(type)", "records_by_type", "@seen AND type > :type")
    found: set[str] = set()
    for graph in graphs:
        type = ""
        while type := min(
            filter(None, (each for (each,) in view.execute(later, [graph], type=type))), default=""
        ):
            found.add(type)
    return sorted(found)


def named(view: View, ids: Iterable[str]) -> Iterator[Statement]:
    return standing(view, records.select(view, f"r.id {AMONG}", (as_json(ids),)))


def linking(view: View, relation: str, ids: Iterable[str] | None = None) -> Iterator[Statement]:
    """The live facts that have this relation to any of `ids`, or to anything."""
    links, values = "SELECT record FROM links WHERE relation = ?", [relation]
    if ids is not None:
        links, values = f"{links} AND target {AMONG}", [relation, as_json(ids)]
    return standing(view, records.select(view, f"r.seq IN ({links})", values))


def origins(
    view: View,
    linked: Iterable[tuple[str, Mapping[str, Sequence[str]]]],
    graphs: Collection[str],
    known: Origins | None = None,
) -> Origins:
    """Follows ids and their links to their roots, through the records in `graphs`. It adds to `known`."""
    found = known or Origins({})
    sources = found.sources
    step = [(id, links) for id, links in linked if links and id not in sources]
    seen = {id for id, _ in step}
    while step:
        ahead = set()
        for id, links in step:
            if parents := [parent for relation in _DERIVATIONS for parent in links.get(relation, ())]:
                sources.setdefault(id, []).extend(parents)
                ahead.update(parents)
        ahead = {id for id in ahead - seen if id not in sources}
        seen |= ahead
        step = [
            (id, record.header["links"])
            for id, same in records.by_ids(view, ahead).items()
            for record in same
            if "links" in record.header and record.header["graph"] in graphs and not record.is_draft
        ]
    return found


def arrivals(view: View, since: int) -> set[int]:
    """The records that the store received after `since`."""
    sql = f"SELECT r.seq FROM records r NOT INDEXED {EVENT} WHERE @seen AND e.time > :since"
    return {seq for (seq,) in view.execute(sql, since=since)}


def graphs_with_facts(view: View, graphs: Iterable[str]) -> list[str]:
    """Those of the graphs that hold a fact that has not been retired."""
    sql = indexed("1", "records_by_time", "r.kind = 'fact' AND @published AND @unretired") + " LIMIT 1"
    return [graph for graph in sorted(graphs) if view.execute(sql, [graph]).fetchone()]


def linkers(view: View) -> Iterator[Record]:
    """The records that link to anything."""
    found = records.select(view, "r.seq IN (SELECT record FROM links)")
    return (record for record in found if "links" in record.header)


def last_heard(view: View, type: str) -> dict[str, int]:
    """Each producer's latest timestamp for a type, deprecated facts too. None lies past its arrival."""
    sql = f"SELECT owner, max(min(r.time, e.time)) FROM records r {EVENT} WHERE type = :type AND @published"
    return dict(view.execute(f"{sql} GROUP BY owner", type=type).fetchall())
