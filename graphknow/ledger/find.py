"""Finds the records that pass the filters, through the index that narrows them most."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from graphknow.ledger import records
from graphknow.ledger.listing import TAIL, checksums
from graphknow.ledger.view import View
from graphknow.model.fields import Leaf
from graphknow.model.filters import Criteria
from graphknow.model.record import Record
from graphknow.model.standing import Status

_COMPARED = {
    "producer": "r.owner = :producer",
    "subject": "r.subject = :subject",
    "since": "r.time >= :since",
    "until": "r.time <= :until",
    "valid_at": ":valid_at BETWEEN coalesce(r.valid_from, :valid_at) AND coalesce(r.valid_to, :valid_at)",
}
_TYPED = "(r.type = :type OR r.kind = 'document')"
_STILL_CONFIDENT = """(
max(r.confidence - :decay * max((:now - r.anchor) / :period, 0), 0) >= :min_confidence - 1e-9
OR r.type IN (SELECT value FROM json_each(:no_decay)))"""
_LISTED = "r.layout IS NOT NULL"
_MATCHED = "field_values(:{}) f CROSS JOIN records r ON r.seq = f.rowid"
# As records_by_confidence has them. Below its lowest, too many records pass for it to beat the index by time.
_BANDS, _LOWEST = 20, 0.6
_IN_BANDS = f"r.confidence >= {_LOWEST} AND CAST(r.confidence * {_BANDS} AS INTEGER) IN ({{}})"
_PROLIFIC = f"""SELECT 1 FROM records r INDEXED BY records_by_owner
WHERE {_LISTED} AND owner = ? AND graph {records.AMONG} LIMIT 1 OFFSET 200"""
# For each result that is wanted: the matches that make a value common, and the newest records to try.
_COMMON, _TRIED = 100, 30


def matching(view: View, criteria: Criteria, limit: int | None = None) -> Iterator[tuple[Record, Status]]:
    """The facts and documents that the caller may read and that pass, newest first."""
    access = view.access
    if limit == 0 or (criteria.graph and criteria.graph not in access.readable):
        return
    actor, sees, status_of = access.actor, access.sees, view.status
    looks_inside = criteria.where or (criteria.tag, criteria.geo, criteria.scenario) != (None, None, None)
    found = 0
    for record in records.loaded(view, _candidates(view, criteria, limit)):
        status = status_of(record)
        if (
            criteria.admits_status(record, status, actor)
            and (not looks_inside or criteria.admits_content(record))
            and (record.header["kind"] == "fact" or criteria.admits(record, status, actor))
            and sees(record)
        ):
            yield record, status
            found += 1
            if found == limit:
                return


def _candidates(view: View, criteria: Criteria, limit: int | None) -> Iterator[Any]:
    """All that have a value must be sorted, so for a common one the newest records are tried first."""
    tried = set()
    if limit and not criteria.subject and _is_common(view, criteria, min(limit, 2**30) * _COMMON):
        any_value = criteria._replace(where=(), tag=None, geo=None, scenario=None)
        for row in islice(_pages(view, any_value, limit), limit * _TRIED):
            tried.add(row[0])
            yield row
    yield from (row for row in _pages(view, criteria, limit) if row[0] not in tried)


def _is_common(view: View, criteria: Criteria, matches: int) -> bool:
    leaves, beyond = _leaves(criteria), "SELECT 1 FROM field_values(?) LIMIT 1 OFFSET ?"
    return bool(leaves and view.db.execute(beyond, (_any_graph(view, criteria, leaves), matches)).fetchone())


def _pages(view: View, criteria: Criteria, limit: int | None) -> Iterator[Any]:
    """Candidates can still fail, so each page is followed by a larger one."""
    sql, values = _search(view, criteria)
    size, skipped = limit or -1, 0
    while True:
        rows = view.db.execute(sql, {**values, "size": size, "skipped": skipped}).fetchall()
        yield from rows
        if len(rows) != size:
            return
        skipped += size
        size = min(size * 4, 2**40)


def narrowed(view: View, criteria: Criteria, seqs: Iterable[int]) -> set[int]:
    """Those of the records that the indexes do not rule out. `Criteria.admits` has the last word."""
    conditions, values = _conditions(view, criteria)
    if criteria.type:
        conditions.append(_TYPED)
    if leaves := _leaves(criteria):
        values["leaves"] = _any_graph(view, criteria, leaves)
        conditions.append("(r.layout IS NULL OR +r.seq IN (SELECT rowid FROM field_values(:leaves)))")
    source = "json_each(:seqs) j CROSS JOIN records r NOT INDEXED ON r.seq = j.value"
    sql = f"SELECT r.seq FROM {source} WHERE {' AND '.join(conditions)}"
    return {seq for (seq,) in view.db.execute(sql, {**values, "seqs": records.as_json(seqs)})}


def _any_graph(view: View, criteria: Criteria, leaves: list[Leaf]) -> str:
    """The FTS5 query for the records that may have all the leaves."""
    graphs = [criteria.graph] if criteria.graph else view.access.readable
    return " OR ".join(f"({' '.join(checksums(graph, leaves))})" for graph in graphs)


def _conditions(view: View, criteria: Criteria) -> tuple[list[str], dict[str, Any]]:
    access = view.access
    values = {**criteria._asdict(), "seq": view.seq, "now": view.now, "graphs": access.readable_json}
    graphs = [criteria.graph] if criteria.graph else access.readable
    conditions = ["r.kind != 'rdf'", *(sql for name, sql in _COMPARED.items() if values[name] is not None)]
    if len(graphs) == 1:
        (values["graph"],) = graphs
        conditions.append("r.graph = :graph")
    else:
        conditions.append("r.graph IN (SELECT value FROM json_each(:graphs))")
    conditions += ["r.seq <= :seq"] if view.is_past else _by_standing(criteria)
    if criteria.min_confidence is not None:
        policy = view.policy
        values |= {
            "decay": policy.decay,
            "period": policy.decay_period,
            "no_decay": records.as_json(policy.no_decay),
        }
    return conditions, values


def _search(view: View, criteria: Criteria) -> tuple[str, dict[str, Any]]:
    conditions, values = _conditions(view, criteria)

    def part(source: str, *more: str) -> str:
        return f"SELECT r.time, r.seq, r.standing FROM {source} WHERE {' AND '.join((*more, *conditions))}"

    def wanting(name: str, leaves: list[Leaf]) -> str:
        values[name] = _any_graph(view, criteria, leaves)
        return _MATCHED.format(name)

    typed = [_TYPED] if criteria.type else []
    parts = [part("records r NOT INDEXED", TAIL, *typed)]
    leaves = _leaves(criteria)
    if criteria.subject:
        parts.append(part("records r INDEXED BY records_by_subject", _LISTED, *typed))
    elif criteria.state == "draft" and not view.is_past:
        parts.append(part("records r INDEXED BY records_of_drafts", _LISTED, *typed))
    elif leaves:
        parts.append(part(wanting("leaves", leaves), *typed))
    elif criteria.producer and not (criteria.type and _is_prolific(view, criteria.producer)):
        parts.append(part("records r INDEXED BY records_by_owner", _LISTED, *typed))
    elif criteria.type:
        parts.append(part("records r INDEXED BY records_by_type", _LISTED, "r.type = :type"))
        # A document is listed under its first type, and found under the others by their checksums.
        parts.append(part(wanting("types", [("@types", criteria.type)]), "r.type != :type"))
    elif (least := criteria.min_confidence or 0) >= _LOWEST and not view.is_past:
        bands = ", ".join(map(str, range(int(least * _BANDS), _BANDS + 1)))
        parts.append(part("records r INDEXED BY records_by_confidence", _LISTED, _IN_BANDS.format(bands)))
    else:
        parts.append(part("records r INDEXED BY records_by_time", _LISTED))
    page = f"{' UNION ALL '.join(parts)} ORDER BY 1 DESC, 2 DESC LIMIT :size OFFSET :skipped"
    return (
        f"SELECT {records.COLUMNS} FROM ({page}) r {records.EVENT} ORDER BY r.time DESC, r.seq DESC",
        values,
    )


def _by_standing(criteria: Criteria) -> list[str]:
    conditions = [] if criteria.history else ["r.retired IS NULL AND (r.expires IS NULL OR r.expires > :now)"]
    if criteria.min_confidence is not None:
        # Decay only lowers what is stored, so the first of these can use an index.
        conditions += ["r.confidence >= :min_confidence", _STILL_CONFIDENT]
    if criteria.state == "draft":
        conditions.append("r.draft")
    elif criteria.state in ("tested", "confirmed"):
        conditions.append("r.standing IS NOT NULL")
    elif criteria.state == "deprecated":
        conditions.append("(r.retired IS NOT NULL OR r.expires <= :now)")
    return conditions


def _leaves(criteria: Criteria) -> list[Leaf]:
    labels = ("@tags", criteria.tag), ("@geo_scope", criteria.geo), ("@scenario", criteria.scenario)
    return [leaf for leaf in (*criteria.where, *labels) if isinstance(leaf[1], str | int | float)]


def _is_prolific(view: View, producer: str) -> bool:
    return view.db.execute(_PROLIFIC, (producer, view.access.readable_json)).fetchone() is not None
