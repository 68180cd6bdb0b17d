"""Finds the records that pass the filters, through the index that narrows them most."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from graphknow.model.fields import AnyOf, Leaf
from graphknow.model.filters import FILTERS, Criteria
from graphknow.model.record import Record
from graphknow.model.standing import Status
from graphknow.store import records
from graphknow.store.indexes.indexing import checksums, tail_checksums
from graphknow.store.records import indexed, unindexed
from graphknow.store.view import View

_STILL_CONFIDENT = """(
max(r.confidence - :decay * max((:now - r.anchor) / :period, 0), 0) >= :min_confidence - 1e-9
OR r.type IN (SELECT value FROM json_each(:no_decay)))"""
_COLUMNS = "r.time, r.seq, r.standing"
_MATCHED = f"SELECT {_COLUMNS} FROM field_values(:{{}}) f CROSS JOIN records r ON r.seq = f.rowid WHERE {{}}"
_IN_TAIL = f"SELECT {_COLUMNS} FROM records r NOT INDEXED WHERE r.seq IN (SELECT value FROM json_each(:tail))"
# As records_by_confidence has them. Below its lowest, too many records pass for it to beat the index by time.
_BANDS, _LOWEST = 20, 0.6
_IN_BANDS = f"r.confidence >= {_LOWEST} AND CAST(r.confidence * {_BANDS} AS INTEGER) IN ({{}})"
_PROLIFIC = indexed("1", "records_by_owner", "r.owner = :producer AND @seen") + " LIMIT 1 OFFSET 200"
# For each result that is wanted: the matches that make a value common, and the newest records to try.
_COMMON, _TRIED = 100, 30


def passes(view: View, criteria: Criteria, record: Record, status: Status) -> bool:
    """Whether `find` gives a record of the view. The operator gets others' drafts on asking for drafts."""
    return _passes(view, widened(view, criteria), record, status)


def _passes(view: View, criteria: Criteria, record: Record, status: Status) -> bool:
    return (view.lists(record) or criteria.get("state") == "draft") and criteria.admits(record, status)


def widened(view: View, criteria: Criteria) -> Criteria:
    """The filters, for every name of the entities in them."""
    return criteria.with_aliases(view.aliases.names) if view.settings.aliases_changed else criteria


def matching(
    view: View, criteria: Criteria, limit: int | None = None, after: Record | None = None
) -> Iterator[tuple[Record, Status]]:
    """The facts and documents that pass, newest first: all, or those that stand `after` one in that order."""
    if limit == 0 or (criteria.graph and criteria.graph not in view.access.readable):
        return
    criteria, found = widened(view, criteria), 0
    for record in records.loaded(view, _candidates(view, criteria, limit, after)):
        status = view.status(record)
        if _passes(view, criteria, record, status):
            yield record, status
            found += 1
            if found == limit:
                return


def narrowed(view: View, criteria: Criteria, seqs: Iterable[int]) -> set[int]:
    """Those of the records that the indexes do not rule out. `passes` has the last word."""
    criteria = widened(view, criteria)
    where, values = _conditions(view, criteria)
    source = "json_each(:seqs) j CROSS JOIN records r NOT INDEXED ON r.seq = j.value"
    sql = f"SELECT r.seq FROM {source} WHERE {where}"
    if leaves := criteria.leaves():
        values["leaves"] = _any_graph(view, criteria, leaves)
        sql += f" AND +r.seq IN (SELECT rowid FROM field_values(:leaves) UNION ALL {unindexed('r.seq', '1')})"
    return {seq for (seq,) in view.execute(sql, _graphs(criteria), **values, seqs=records.as_json(seqs))}


def _candidates(view: View, criteria: Criteria, limit: int | None, after: Record | None) -> Iterator[Any]:
    """All that have a value must be sorted, so for a common one the newest records are tried first."""
    tried = set()
    if limit and not criteria.subject and _is_common(view, criteria, min(limit, 2**30) * _COMMON):
        any_value = criteria.but(**{name: None for name in criteria if FILTERS[name].leaves})
        for row in islice(_pages(view, any_value, limit, after), limit * _TRIED):
            tried.add(row[0])
            yield row
    yield from (row for row in _pages(view, criteria, limit, after) if row[0] not in tried)


def _is_common(view: View, criteria: Criteria, matches: int) -> bool:
    leaves, beyond = criteria.leaves(), "SELECT 1 FROM field_values(?) LIMIT 1 OFFSET ?"
    return bool(leaves and view.db.execute(beyond, (_any_graph(view, criteria, leaves), matches)).fetchone())


def _pages(view: View, criteria: Criteria, limit: int | None, after: Record | None) -> Iterator[Any]:
    """Candidates can still fail, so each page is followed by a larger one."""
    where, values = _conditions(view, criteria)
    if after:
        where += " AND r.time <= :after_time AND (r.time < :after_time OR +r.seq < :after_seq)"
        values.update(after_time=after.header["time"], after_seq=after.seq)
    page = f"{_search(view, criteria, where, values)} ORDER BY 1 DESC, 2 DESC LIMIT :size OFFSET :skipped"
    sql = f"SELECT {records.COLUMNS} FROM ({page}) r {records.EVENT} ORDER BY r.time DESC, r.seq DESC"
    size, skipped = limit or -1, 0
    while True:
        rows = view.execute(sql, _graphs(criteria), **values, size=size, skipped=skipped).fetchall()
        yield from rows
        if len(rows) != size:
            return
        skipped += size
        size = min(size * 4, 2**40)


def _graphs(criteria: Criteria) -> list[str] | None:
    return [criteria.graph] if criteria.graph else None


def _choices(leaves: list[Leaf]) -> list[list[Leaf]]:
    """A record must have one leaf of each list."""
    return [
        [(path, each) for each in value] if type(value) is AnyOf else [(path, value)]
        for path, value in leaves
    ]


def _in_tail(view: View, leaves: list[Leaf]) -> str:
    """The records that are not listed yet and may have all the leaves, as JSON."""
    choices = [set(checksums("", choice)) for choice in _choices(leaves)]
    found = tail_checksums(view).items()
    return records.as_json(seq for seq, sums in found if not any(map(sums.isdisjoint, choices)))


def _any_graph(view: View, criteria: Criteria, leaves: list[Leaf]) -> str:
    """The FTS5 query for the records that may have all the leaves."""
    graphs = _graphs(criteria) or view.access.readable
    choices = _choices(leaves)

    def in_graph(graph: str) -> str:
        return " AND ".join(f"({' OR '.join(checksums(graph, choice))})" for choice in choices)

    return " OR ".join(f"({in_graph(graph)})" for graph in graphs)


def _conditions(view: View, criteria: Criteria) -> tuple[str, dict[str, Any]]:
    conditions = ["r.kind != 'rdf' AND @seen", *criteria.conditions(), *["@live"] * (not criteria.history)]
    values = criteria.parameters()
    # The other columns tell only today's standing.
    if view.is_indexed:
        if "min_confidence" in criteria:
            policy = view.policy
            values.update(decay=policy.decay, period=policy.decay_period)
            values["no_decay"] = records.as_json(policy.no_decay)
            # Decay only lowers what is stored, so the first of these can use an index.
            conditions += ["r.confidence >= :min_confidence", _STILL_CONFIDENT]
        if criteria.state == "draft":
            conditions.append("r.draft")
        elif criteria.state in ("tested", "confirmed"):
            conditions.append("r.standing IS NOT NULL")
        elif criteria.state == "deprecated":
            conditions.append("NOT @live")
    return " AND ".join(conditions), values


def _search(view: View, criteria: Criteria, where: str, values: dict[str, Any]) -> str:
    """Chooses the index, and adds to `values` what it needs."""
    if criteria.subject:
        return indexed(_COLUMNS, "records_by_subject", where)
    if criteria.state == "draft" and view.is_indexed:
        return indexed(_COLUMNS, "records_of_drafts", where)
    if leaves := criteria.leaves():
        values["leaves"], values["tail"] = _any_graph(view, criteria, leaves), _in_tail(view, leaves)
        return f"{_MATCHED.format('leaves', where)} UNION ALL {_IN_TAIL} AND {where}"
    if criteria.producer and not (criteria.type and view.execute(_PROLIFIC, **criteria).fetchone()):
        return indexed(_COLUMNS, "records_by_owner", where)
    if criteria.type:
        # A document is indexed under its first type, and found under the others by their checksums.
        values["types"], other = _any_graph(view, criteria, [("@types", criteria.type)]), "r.type != :type"
        by_type = indexed(_COLUMNS, "records_by_type", f"r.type = :type AND {where}")
        by_checksum = _MATCHED.format("types", f"{other} AND {where}")
        return f"{by_type} UNION ALL {by_checksum} UNION ALL {unindexed(_COLUMNS, f'{other} AND {where}')}"
    if (least := criteria.min_confidence or 0) >= _LOWEST and view.is_indexed:
        bands = ", ".join(map(str, range(int(least * _BANDS), _BANDS + 1)))
        return indexed(_COLUMNS, "records_by_confidence", f"{_IN_BANDS.format(bands)} AND {where}")
    return indexed(_COLUMNS, "records_by_time", where)
