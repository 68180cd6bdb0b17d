"""`find(type=)` beyond the records that state the type: nodes of loaded RDF, and inferred members."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import dropwhile
from typing import Any, NamedTuple

import pyoxigraph as ox

from graphknow.caller import Caller
from graphknow.errors import Invalid, shown
from graphknow.model import jsontext
from graphknow.model.context import FIELD, RDF
from graphknow.model.fields import AnyOf
from graphknow.model.filters import FILTERS, Criteria
from graphknow.model.iri import COMMON_GRAPH, OPERATOR, compact, decode_key, split_iris
from graphknow.model.iteration import batched
from graphknow.model.record import Header, Record, pack
from graphknow.model.standing import Status
from graphknow.model.terms import json_value
from graphknow.model.times import format_time
from graphknow.store import records
from graphknow.store.find import passes
from graphknow.store.indexes.classes import loaded_instances
from graphknow.store.registry import is_registrable
from graphknow.store.view import View

_AT_ONCE = 200


class Place(NamedTuple):
    """Where an instance stands in the list. A node stands with the newest record that describes it."""

    time: int
    seq: int
    id: str
    graph: str
    is_record: bool


def inferred_members(caller: Caller, criteria: Criteria) -> list[str] | None:
    """All that is of the type, if inference can add anything to it."""
    from graphknow.features.inference.inferred import solutions
    from graphknow.features.inference.rules import theory_of
    from graphknow.sparql import algebra as a
    from graphknow.sparql.inference.axioms import TYPE

    caller = caller._replace(outlook=caller.outlook._replace(valid_at=criteria.valid_at))
    class_, history = ox.NamedNode(criteria.type), bool(criteria.history)
    if not theory_of(caller, history).can_infer(TYPE, class_):
        return None
    select = a.Select(a.Group((a.Triple(ox.Variable("s"), TYPE, class_),)))
    found = solutions(caller.inferring(True), select, criteria.graph, history)
    return [each.value for (each,) in found if isinstance(each, ox.NamedNode)]


def with_same_subjects(caller: Caller, criteria: Criteria) -> Criteria:
    """The filters, for every name that owl:sameAs gives the subject."""
    from graphknow.features.inference.rules import theory_of

    theory = theory_of(caller)
    same = theory.axioms.names(ox.NamedNode(theory.canonical.get(criteria.subject, criteria.subject)))
    with caller.read() as view:
        names = [
            name for each in same if type(each) is ox.NamedNode for name in view.aliases.names(each.value)
        ]
    return criteria.but(subject=AnyOf(names)) if len(same) > 1 else criteria


def places(view: View, criteria: Criteria, members: Collection[str] | None) -> Iterable[Place]:
    """Of the `members`, or else of the loaded instances. The newest come first."""
    graphs = [criteria.graph] if criteria.graph else None
    if members is None:
        return _loaded_places(view, criteria.type, graphs) if criteria.type else ()
    nodes = set(filter(is_registrable, members))
    own = [Place._make((*row, True)) for row in records.places_with_ids(view, nodes, graphs)]
    nodes -= {each.id for each in own}
    # One that only stands as an object has no record to take a time from.
    found = {node: Place(0, 0, node, criteria.graph or COMMON_GRAPH, False) for node in nodes}
    naming = sorted(Place._make((*row, False)) for row in records.places_describing(view, nodes, graphs))
    return sorted([*own, *(found | {each.id: each for each in naming}).values()], key=order)


def _loaded_places(view: View, class_: str, graphs: list[str] | None) -> Iterator[Place]:
    seen: set[str] = set()
    for piece, nodes in loaded_instances(view, class_, graphs):
        for node in sorted(set(map(view.aliases.canonical, filter(is_registrable, nodes))) - seen):
            seen.add(node)
            yield Place(piece.header["time"], piece.seq, node, piece.header["graph"], False)


def order(place: Place) -> tuple[int, int, str]:
    return -place.time, -place.seq, place.id


def place_of(record: Record) -> Place:
    return Place(record.header["time"], record.seq, record.header["id"], record.header["graph"], True)


def cursor_place(among: Iterable[Place], cursor: object) -> Place | None:
    """That of an instance which is no record."""
    id, *rest = split_iris(str(cursor)) or [""]
    place = next((each for each in among if each.id == id and not each.is_record), None)
    if place and rest not in ([], [place.graph, format_time(place.time)]):
        raise Invalid(f"after: {shown(cursor)} has been described again. Start again from the first page.")
    return place


def matching(
    view: View, criteria: Criteria, among: Iterable[Place], after: Place | None
) -> Iterator[tuple[Record, Status]]:
    """Those that pass the other filters."""
    others = criteria.but(type=None)
    waiting = dropwhile(lambda each: bool(after and order(each) <= order(after)), among)
    for some in batched(waiting, _AT_ONCE):
        stored = {each.seq: each for each in records.by_seqs(view, {each.seq for each in some})}
        described = _described(view, [each.id for each in some if not each.is_record])
        for place in some:
            if place.is_record:
                if passes(view, others, record := stored[place.seq], status := view.status(record)):
                    yield record, status
                continue
            record = _as_document(place, stored.get(place.seq), criteria.type, described[place.id])
            status = Status("open", None)
            if all(FILTERS[name].passes(record, status, value) for name, value in others.items()):
                yield record, status


def _described(view: View, nodes: list[str]) -> dict[str, dict[str, None]]:
    """The N-Triples about each."""
    from graphknow.sparql import subsets

    lines: dict[str, dict[str, None]] = {node: {} for node in nodes}
    among = subsets.about(view, {(node, None) for node in nodes}, False)
    for record, text in subsets.texts_in(view, view.access.readable, False, among):
        for line in view.triples(record, text).split("\n"):
            if (subject := line[1 : line.find("> ")]) in lines:
                lines[subject][line + "\n"] = None
    return lines


def _as_document(place: Place, source: Record | None, type: str, lines: Collection[str]) -> Record:
    """A node as flat JSON-LD. It is made for this answer, and stored nowhere."""
    values: dict[str, list[Any]] = defaultdict(list)
    types, triples = [], "".join(lines)
    for _, predicate, value, _ in ox.parse(triples, ox.RdfFormat.N_TRIPLES, lenient=True):
        if predicate.value == RDF + "type" and isinstance(value, ox.NamedNode):
            types.append(value.value)
        elif isinstance(value, ox.NamedNode | ox.Literal):
            name = predicate.value
            values[decode_key(name[len(FIELD) :]) if name.startswith(FIELD) else compact(name)].append(
                json_value(value)
            )
    document = {"@id": place.id, **({"@type": types} if types else {})}
    document |= {key: each if len(each) > 1 else each[0] for key, each in values.items()}
    header: Header = {
        "kind": "rdf",
        "id": place.id,
        "graph": place.graph,
        "type": type if type in types or not types else types[0],
        "owner": source.header["owner"] if source else OPERATOR,
        "time": place.time,
        "confidence": None,
    }
    body = pack({"subject": place.id, "types": types}, jsontext.dumps(document), triples)
    return Record(place.seq, source.received if source else 0, header, body)
