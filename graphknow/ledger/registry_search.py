"""The IRIs that may answer a question to the registry. `registry.locations` has the last word on each."""

from __future__ import annotations

from collections.abc import Iterator

from graphknow.ledger import records, shares, timeline
from graphknow.ledger.classes import checksum, classes_in
from graphknow.ledger.registry import SHARE
from graphknow.ledger.view import View
from graphknow.model.iri import AUDIT_GRAPH

# After every character that an IRI can hold.
LAST = "\U0010ffff"

_READABLE = "(:audits OR +graph IN (SELECT value FROM json_each(:readable)))"
_PARTY = "(:audits OR :agent IN (+source, +target))"
_TAIL = "seq > (SELECT seq FROM listed)"
_BETWEEN = f"""
SELECT id, graph FROM records INDEXED BY records_by_id
WHERE id >= :low AND id < :high AND kind = 'fact' AND {_READABLE}
UNION ALL SELECT iri, graph FROM names CROSS JOIN records ON seq = record
WHERE iri >= :low AND iri < :high AND link = 0 AND {_READABLE}
UNION ALL SELECT iri, graph FROM elsewhere WHERE iri >= :low AND iri < :high AND {_READABLE}
UNION ALL SELECT id, '{AUDIT_GRAPH}' FROM shares WHERE id >= :low AND id < :high AND {_PARTY}
ORDER BY 1"""
_FIRST_IDS = "SELECT id, type FROM records INDEXED BY records_by_id WHERE id > '' ORDER BY id LIMIT 256"
_RECORDS_OF_TYPE = f"""
SELECT id FROM records INDEXED BY records_by_type WHERE layout IS NOT NULL AND type = :type AND graph IN (
    SELECT iri FROM graphs WHERE :audits UNION SELECT value FROM json_each(:readable))
UNION ALL SELECT id FROM records NOT INDEXED WHERE {_TAIL} AND type = :type"""
_OTHERS_OF_TYPE = f"""
SELECT iri FROM elsewhere WHERE type = :type
UNION ALL SELECT id FROM shares WHERE :type = '{SHARE}' AND {_PARTY}"""
_GIVING_CLASS = (
    "r.seq IN (SELECT record FROM listed_classes WHERE class = ? "
    f"UNION ALL SELECT seq FROM records NOT INDEXED WHERE {_TAIL} AND kind != 'fact')"
)


def _caller(view: View) -> dict[str, object]:
    return {"audits": view.access.audits, "readable": view.access.readable_json, "agent": view.agent}


def between(view: View, low: str, high: str) -> Iterator[tuple[str, str]]:
    """IRIs from `low` and below `high`, in order, each with every graph that has held it."""
    return view.db.execute(_BETWEEN, {**_caller(view), "low": low, "high": high})


def of_type(view: View, type: str) -> Iterator[str]:
    """In order. The first few of a common type come without sorting them all."""
    values = {**_caller(view), "type": type}
    found = {iri for (iri,) in view.db.execute(_OTHERS_OF_TYPE, values)}
    for record in records.select(view, _GIVING_CLASS, (checksum(type),)):
        found.update(node for node, classes in classes_in(record).items() if type in classes)
    first = view.db.execute(_FIRST_IDS).fetchall()
    edge = first[-1][0] if first else ""
    found.update(id for id, its_type in first if its_type == type)
    yield from sorted(iri for iri in found if iri < edge)
    found.update(id for (id,) in view.db.execute(_RECORDS_OF_TYPE, values))
    yield from sorted(iri for iri in found if iri >= edge)


def changed(before: View, view: View) -> set[str]:
    """The IRIs whose locations may differ in the two views."""
    early, late = sorted((before.now, view.now))
    numbers = timeline.restated(view, before.seq) | timeline.expiring(view, early, late)
    found = {loan.id for loan in shares.loans(view, shares.changed_between(before, view))}
    for some in (records.by_seqs(view, numbers), records.after(view, before.seq)):
        for record in some:
            is_fact = record.header["kind"] == "fact"
            found.update([record.header["id"]] if is_fact else record.detail.get("subjects", ()))
    rows = view.db.execute(
        "SELECT iri FROM elsewhere WHERE since > ?1 UNION ALL SELECT iri FROM elsewhere WHERE until > ?1",
        (before.seq,),
    )
    return found.union(iri for (iri,) in rows)
