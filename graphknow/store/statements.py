"""Loads facts in bulk for comparison, as far as the caller may read them. Drafts are left out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from graphknow.model.context import RELATION
from graphknow.model.declarations import declaration_for
from graphknow.model.ids import digest
from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.jsontext import loads
from graphknow.model.record import Record
from graphknow.model.standing import Status, decay, status_of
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
_MANY = 1000
_A_FACT = "r.kind = 'fact' AND r.type = :type AND @published"
_OF_TYPE = indexed("r.seq", "records_by_type", _A_FACT)
_SHARING_A_SUBJECT = f"""WITH facts AS ({indexed("r.seq, r.subject", "records_by_type", _A_FACT)})
SELECT seq FROM facts WHERE subject IN (SELECT subject FROM facts GROUP BY subject HAVING count(*) > 1)"""
_ANSWERING = """SELECT record FROM successions WHERE type = :digest
AND question IN (SELECT question FROM successions WHERE type = :digest GROUP BY question HAVING {})"""
_LINKS = """SELECT record, relation, target FROM links CROSS JOIN records r NOT INDEXED ON r.seq = record
WHERE relation IN ('source', 'supersedes', 'supports', 'refutes', 'refines') AND @seen"""


class Brief(NamedTuple):
    """A live fact, at a fraction of the cost of a Statement."""

    seq: int
    id: str
    type: str
    subject: str | None
    confidence: float
    is_stated: bool
    payload: dict[str, Any]

    @classmethod
    def of(cls, each: Statement) -> Brief:
        said = each.detail.get("subject"), each.confidence, each.stated is not None, each.payload
        return cls(each.seq, each.id, each.type, *said)


def rows(
    view: View,
    columns: str,
    type: str | None,
    subject: str | None,
    graphs: Collection[str],
    also: Collection[str] = (),
    among: Collection[int] | None = None,
) -> Iterator[Any]:
    """Columns of the facts that may be live, or retired for a reason in `also`, in no particular order."""
    wanted = ["r.kind = 'fact' AND @published"]
    wanted += ["r.type = :type"] * bool(type)
    wanted += ["r.subject IN (SELECT value FROM json_each(:names))"] * bool(subject)
    wanted.append("(@unretired OR @retired IN (SELECT value FROM json_each(:also)))")
    wanted += ["r.seq IN (SELECT value FROM json_each(:among))"] * (among is not None)
    where, index = " AND ".join(wanted), "records_by_subject" if subject else "records_by_type"
    sql = f"SELECT {columns} FROM records r NOT INDEXED {EVENT} WHERE {where}"
    return view.execute(
        indexed(columns, index, where, EVENT) if (type or subject) and among is None else sql,
        graphs,
        type=type,
        names=as_json(view.aliases.names(subject) if subject else ()),
        also=as_json(also),
        among=as_json(among or ()),
        fresh=view.now - view.policy.decay_period,
    )


def facts(view: View, type: str | None = None, subject: str | None = None) -> list[Statement]:
    """The live facts, oldest first."""
    found = rows(view, records.COLUMNS, type, subject, view.access.readable)
    return sorted(standing(view, records.loaded(view, found)))


def briefs(view: View) -> list[Brief]:
    """The live facts, oldest first. Only those that something has happened to are loaded as records."""
    columns = "r.seq, r.id, r.type, r.subject, r.confidence, r.anchor, r.standing IS NULL, e.body"
    sql = (
        f"SELECT {columns} FROM records r NOT INDEXED {EVENT} WHERE r.kind = 'fact' AND @published AND @live"
    )
    policy, aliases, found, changed = view.policy, view.aliases.mapping, [], []
    fresh = view.now - policy.decay_period
    for seq, id, type, subject, confidence, anchor, is_untouched, body in view.execute(sql):
        if not is_untouched or (aliases and (subject in aliases or b'"@id"' in body)):
            changed.append(seq)
            continue
        if anchor <= fresh:
            confidence = decay(confidence, anchor, type, policy, view.now)
        fact = loads(body.split(b"\n", 2)[1])
        is_stated = fact.get("confidence") not in (None, "")
        found.append(Brief(seq, id, type, subject, confidence, is_stated, fact.get("payload", {})))
    return sorted([*found, *map(Brief.of, standing(view, records.by_seqs(view, changed)))])


def links(view: View) -> list[tuple[int, str, str]]:
    """Each record that links to an id, live or not, with the relation and the id."""
    return view.execute(_LINKS).fetchall()


def candidates(view: View, type: str, *, possible: bool, agreeing: bool) -> set[int]:
    """The numbers of the facts that may differ from another on one field of one thing, by the indexes alone.

    `possible` adds those with no exclusive field, and `agreeing` those whose exclusive values are the same.
    """
    declared, searches = declaration_for(type, view.declarations), []
    if declared.has_exclusive and view.is_indexed:
        searches.append(_ANSWERING.format("count(*) > 1" if agreeing else "min(value) != max(value)"))
    if (declared.has_exclusive and not view.is_indexed) or (possible and declared.exclusive is None):
        by_subject = (type == RELATION or not declared.key) and not view.aliases.mapping
        searches.append(_SHARING_A_SUBJECT if by_subject else _OF_TYPE)
    values = {"type": type, "digest": digest(view.secret, type)}
    return {seq for sql in searches for (seq,) in view.execute(sql, None, **values)}


def comparable(
    view: View, type: str | None = None, *, possible: bool, agreeing: bool = False
) -> list[Statement]:
    """The live ones among the `candidates` of one type or all, oldest first."""
    types = [type] if type else types_in(view, view.access.readable)
    found = [seq for each in types for seq in candidates(view, each, possible=possible, agreeing=agreeing)]
    if len(found) > _MANY:
        view.succession.expect_many()
    sql = f"""SELECT {records.COLUMNS} FROM records r NOT INDEXED {EVENT}
    WHERE r.seq IN (SELECT value FROM json_each(:seqs)) AND @published AND @live ORDER BY r.seq"""
    return list(standing(view, records.loaded(view, view.execute(sql, seqs=as_json(found)))))


def count(view: View, type: str, graphs: Collection[str], also: Collection[str]) -> int:
    """How many facts of a type are live, or retired for a reason in `also`."""
    where = f"{_A_FACT} AND (@live OR @retired IN (SELECT value FROM json_each(:also)))"
    found = view.execute(indexed("count(*)", "records_by_type", where), graphs, type=type, also=as_json(also))
    return sum(some for (some,) in found)


def counting(view: View, stored: Iterable[Record], also: Collection[str]) -> Iterator[tuple[Record, Status]]:
    """The records that the caller may read and that are live or in `also`, with their own status."""
    policy = view.policy
    for record in stored:
        if record.body and not record.is_draft:
            status = status_of(record, policy, view.now)
            if status.reason is None or status.reason in also:
                yield record, status


def standing(view: View, stored: Iterable[Record], also: Collection[str] = ()) -> Iterator[Statement]:
    return (_statement(view, *each) for each in counting(view, stored, also))


def _statement(view: View, record: Record, status: Status) -> Statement:
    return statement_of(view.aliases.resolved(record), status.confidence, view.ending(record))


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
    links, values = f"SELECT record FROM links WHERE {records.RELATION_IS}", [relation]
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


def last_heard(view: View, type: str) -> dict[str, int]:
    """Each producer's latest timestamp for a type, deprecated facts too. None lies past its arrival."""
    sql = f"SELECT owner, max(min(r.time, e.time)) FROM records r {EVENT} WHERE type = :type AND @published"
    return dict(view.execute(f"{sql} GROUP BY owner", type=type).fetchall())
