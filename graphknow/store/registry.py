"""Where IRIs live: in the indexes that each write fills, and in the entries of outside things."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from heapq import heappop, heappush, merge
from itertools import chain, groupby
from typing import NamedTuple

from graphknow.model.context import PREFIXES
from graphknow.model.iri import AUDIT_GRAPH, IRI, is_derived
from graphknow.model.record import Record
from graphknow.model.results.location import Location, namespace_of
from graphknow.model.standing import status_of
from graphknow.store import records, shares, timeline
from graphknow.store.indexes.classes import checksum, classes_in
from graphknow.store.records import as_json
from graphknow.store.unfiltered import unfiltered
from graphknow.store.view import View

SHARE = IRI(PREFIXES["share"] + "Share")

# A new version of a document, or a piece of RDF that is written again, keeps the time of the first.
_FIRST = (
    "SELECT * FROM (SELECT m.record FROM names m CROSS JOIN records f ON f.seq = m.record "
    "WHERE m.iri = n.iri AND m.link = 0 AND m.unretired = {} AND f.graph = r.graph AND f.kind = r.kind "
    "AND f.branch IN (0, r.branch) "
    "ORDER BY m.record LIMIT 1)"
)
_FIRST_TIME = f"SELECT time FROM events WHERE seq IN ({_FIRST.format(0)} UNION {_FIRST.format(1)}) LIMIT 1"
# Loaded RDF has no history here, and a piece is retired whenever one of its triples changes.
MAY_SHOW = "@seen AND (@unretired OR (:history AND r.kind != 'rdf'))"
_HOLDERS = (
    "SELECT r.id, r.seq, NULL FROM json_each(:iris) j CROSS JOIN records r ON r.id = j.value "
    "WHERE r.kind = 'fact' AND (r.retired IS 'replaced') = 0 UNION ALL "
    f"SELECT n.iri, r.seq, ({_FIRST_TIME}) FROM json_each(:iris) j CROSS JOIN names n ON n.iri = j.value "
    "AND n.link = 0 AND n.unretired >= :only_unretired "
    f"CROSS JOIN records r NOT INDEXED ON r.seq = n.record WHERE {MAY_SHOW}"
)
_REGISTERED = (
    "SELECT iri, graph, layer, x.type, owner, created FROM json_each(?1) j "
    "CROSS JOIN elsewhere x ON iri = j.value WHERE since <= ?2 AND (until IS NULL OR until > ?2)"
)
# After every character that an IRI can hold.
LAST = "\U0010ffff"

_READABLE = "(:audits OR +graph IN (SELECT value FROM json_each(:readable)))"
_PARTY = "(:audits OR :agent IN (+source, +target))"
_BETWEEN = f"""
SELECT id, graph FROM records INDEXED BY records_by_id
WHERE id >= max(:low, ' ') AND id < :high AND {_READABLE}
UNION ALL SELECT iri, graph FROM names CROSS JOIN records ON seq = record
WHERE iri >= :low AND iri < :high AND link = 0 AND {_READABLE}
UNION ALL SELECT iri, graph FROM elsewhere WHERE iri >= :low AND iri < :high AND {_READABLE}
UNION ALL SELECT id, '{AUDIT_GRAPH}' FROM shares WHERE id >= :low AND id < :high AND {_PARTY}
ORDER BY 1"""
_NEXT_IDS = "SELECT id, type FROM records INDEXED BY records_by_id WHERE id > ? ORDER BY id LIMIT ?"
_FIRST_STRETCH = 256
_FACTS_OF_TYPE = """records INDEXED BY records_by_layout WHERE layout IN (
    SELECT number FROM layouts WHERE kind = 'fact' AND type = :type
    AND (:audits OR graph IN (SELECT value FROM json_each(:keys))))"""
_OTHERS_OF_TYPE = f"""
{records.unindexed("id", "type = :type")}
UNION ALL SELECT id FROM shares WHERE :type = '{SHARE}' AND {_PARTY}
UNION ALL SELECT iri FROM elsewhere WHERE type = :type ORDER BY 1"""
_UNINDEXED = records.unindexed("seq", "kind != 'fact'")
_GIVING_CLASS = f"""SELECT first, {records.COLUMNS} FROM listed_classes
CROSS JOIN records r NOT INDEXED ON r.seq = record {records.EVENT} WHERE class = :class
AND {MAY_SHOW} ORDER BY first"""


class Registered(NamedTuple):
    """Something that is kept outside the store."""

    iri: str
    graph: str
    layer: str
    type: str | None
    owner: str
    created: int

    def location(self) -> Location:
        types = (IRI(self.type),) if self.type else ()
        return Location(IRI(self.iri), IRI(self.graph), self.layer, types, self.created)


def is_registrable(node: str) -> bool:
    """Blank nodes, and the nodes inside a payload or document, have no name of their own."""
    return bool(node) and not node.startswith("_:") and not is_derived(node)


def registered(view: View, iris: Collection[str]) -> list[Registered]:
    """Whoever may read them."""
    return list(map(Registered._make, view.db.execute(_REGISTERED, (as_json(iris), view.seq))))


def registered_in(view: View, iri: str) -> set[str]:
    """The readable graphs in which `register` has been told of the IRI."""
    return {each.graph for each in registered(view, [iri])} & view.access.readable


def locations(view: View, iris: Collection[str], history: bool = False) -> list[Location]:
    """The locations that the caller may know of, in order. Deprecated ones need `history`."""
    access = view.access
    iris = list(filter(is_registrable, iris))
    found = _stored(audited(view), iris, history)
    found += [
        each.location() for each in registered(view, iris) if access.audits or each.graph in access.readable
    ]
    found += [each for iri in iris if namespace_of(iri) == "share" for each in _shared(view, iri, history)]
    return sorted(found, key=lambda each: (each.iri, each.named_graph, each.storage_layer))


def audited(view: View) -> View:
    """An auditor learns where every IRI lives."""
    return unfiltered(view) if view.access.audits else view


def _stored(view: View, iris: Collection[str], history: bool) -> list[Location]:
    holders: dict[int, dict[str, int | None]] = {}
    values = {"iris": as_json(iris), "history": history, "only_unretired": view.is_indexed and not history}
    for iri, seq, first in view.execute(_HOLDERS, **values):
        holders.setdefault(seq, {})[iri] = first
    found: dict[tuple[str, str, str], tuple[dict[str, bool], int]] = {}
    for record in records.by_seqs(view, holders) if holders else ():
        if not _shows(view, record, history):
            continue
        header, nodes = record.header, holders[record.seq]
        layer = "document" if "is_part" in header else header["kind"]
        classes = {header["id"]: [header["type"]]} if layer == "fact" else classes_in(record, nodes)
        for iri, first in nodes.items():
            types, _ = found.setdefault((iri, header["graph"], layer), ({}, first or record.received))
            # A document's own `type` comes first.
            types |= {name: (iri, name) != (header["id"], header["type"]) for name in classes.get(iri, ())}
    return [
        Location(
            IRI(iri),
            IRI(graph),
            layer,
            tuple(map(IRI, sorted(sorted(types), key=types.__getitem__))),
            created,
        )
        for (iri, graph, layer), (types, created) in found.items()
    ]


def _shows(view: View, record: Record, history: bool) -> bool:
    if record.body is None:
        return False
    return (history and record.header["kind"] != "rdf") or not status_of(record, view.policy, view.now).reason


def _shared(view: View, iri: str, history: bool) -> Iterator[Location]:
    for loan in shares.loans(view, shares.known(view, iri)):
        if loan.id == iri and (history or loan.state(view.now) == "active"):
            # Not the graph of what is lent: its borrower may not know of that one.
            yield Location(IRI(iri), AUDIT_GRAPH, "share", (SHARE,), loan.created)


def _caller(view: View) -> dict[str, object]:
    return {"audits": view.access.audits, "readable": view.access.readable_json, "agent": view.agent}


def between(view: View, low: str, high: str) -> Iterator[tuple[str, str]]:
    """IRIs from `low` and below `high`, in order, each with every graph that has held it."""
    return view.db.execute(_BETWEEN, {**_caller(view), "low": low, "high": high})


def of_type(view: View, type: str, history: bool) -> Iterator[str]:
    """In order. The first few of a common type come without sorting them all."""
    values = {**_caller(view), "type": type, "class": checksum(type)}
    values |= {"history": history, "keys": view.access.graph_keys_json}
    others = (iri for (iri,) in view.db.execute(_OTHERS_OF_TYPE, values))
    found = merge(others, _facts(view, type, values), _nodes(audited(view), type, values))
    return (iri for iri, _ in groupby(found))


def _facts(view: View, type: str, values: dict[str, object]) -> Iterator[str]:
    """Looks through all ids in order, for as long as that is less work than to sort those of the type."""
    db, after, size = view.db, "", _FIRST_STRETCH
    while db.execute(f"SELECT 1 FROM {_FACTS_OF_TYPE} LIMIT 1 OFFSET {size}", values).fetchone():
        rows = db.execute(_NEXT_IDS, (after, size)).fetchall()
        yield from (id for id, its_type in rows if its_type == type)
        if not rows:
            return
        # The last id may have more records, in other graphs.
        after, size = rows[-1][0], size * 2
        yield after
    rest = f"SELECT id FROM {_FACTS_OF_TYPE} AND id > :after ORDER BY id"
    yield from (id for (id,) in db.execute(rest, {**values, "after": after}))


def _nodes(view: View, type: str, values: dict[str, object]) -> Iterator[str]:
    """What documents and loaded RDF give the class. A record is read only when its first node may be next."""
    tail = (("", record) for record in records.select(view, f"r.seq IN ({_UNINDEXED})"))
    rows = view.execute(_GIVING_CLASS, **values)
    listed = ((first, next(records.loaded(view, [row]))) for first, *row in rows)
    waiting: list[str] = []
    for first, record in chain(tail, listed):
        while waiting and waiting[0] < first:
            yield heappop(waiting)
        for node, classes in classes_in(record).items():
            if type in classes and node >= first:
                heappush(waiting, node)
    yield from sorted(waiting)


def changed(before: View, view: View) -> set[str]:
    """The IRIs whose locations may differ in the two views."""
    view = audited(view)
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
