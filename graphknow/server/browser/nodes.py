"""The page of an IRI: a fact or document if one has it as its id, and else whatever names it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from graphknow.api import KnowledgeGraph
from graphknow.errors import Conflict, Invalid, NotFound
from graphknow.model.fact import Fact, Stored
from graphknow.model.iri import IRI, owner_of
from graphknow.model.jsonout import render
from graphknow.model.results.entry import Entry
from graphknow.model.scope import ANY_TIME
from graphknow.server.browser import lineage
from graphknow.server.browser.page import Context, Visit, stored_query
from graphknow.server.browser.template_helpers import clip

if TYPE_CHECKING:
    from graphknow.api.results import Step


_RECORDS = 10
_ENTRIES = 30
_CONFLICTS = 3
_LINKS = 25
_CHARACTERS = 100_000
_NEAR_NODES = 40
_COMPARED = 8


def node(visit: Visit) -> Context:
    iri = visit.iri("id")
    try:
        record = visit.kg.get(iri, visit.get("graph"))
    except NotFound as absence:
        return _other(visit, iri, absence)
    except Conflict as choice:
        return _other(visit, iri, choice) | {"namesakes": list(_namesakes(visit, iri))}
    return _record(visit, record)


def _record(visit: Visit, record: Stored) -> Context:
    kg, original = visit.kg, render(record.document, indent=True)
    context = {
        "iri": record.id,
        "record": record,
        "is_fact": isinstance(record, Fact),
        "original": clip(original, _CHARACTERS),
        "is_large": len(original) > _CHARACTERS,
        "holds": _holds(record, visit.pin("valid_at") if visit.valid_at != ANY_TIME else None),
    }
    try:
        explanation = kg.explain(record.id, graph=record.graph)
    except NotFound:
        # It was lent, and a share opens nothing but the record itself.
        return context | {"explanation": None}
    conflicts = []
    with suppress(Conflict):
        conflicts = kg.conflicts.list(fact=record.id, status="all", possible=False, limit=_CONFLICTS + 1)
    return context | {
        "explanation": explanation,
        "retirement": next((step for step in explanation.steps[::-1] if step.event == record.reason), None),
        "repeated": original_of(kg, record),
        "chart": _chart(explanation.steps, visit.now),
        "conflicts": conflicts[:_CONFLICTS],
        "has_more_conflicts": len(conflicts) > _CONFLICTS,
        "drawing": lineage.drawing(kg, record.id, record.graph, most=_NEAR_NODES),
        "history": _history(visit, record.id),
    }


def _holds(record: Stored, time: datetime | None) -> bool:
    if time is None or not isinstance(record, Fact):
        return True
    start, end = record.valid_from or time, record.valid_to or record.holds_until
    return start <= time and (end is None or time < end or time == record.valid_from)


def original_of(kg: KnowledgeGraph, record: Stored) -> IRI | None:
    """The oldest live fact that this one repeats exactly."""
    if not isinstance(record, Fact) or record.reason:
        return None
    # Its plain values lead to the few facts that can say the same.
    plain = [
        each for each in record.payload.items() if each[0].isidentifier() and type(each[1]) in (str, int)
    ]
    groups = kg.duplicates(record.type, subject=record.subject, where=dict(plain[:_COMPARED]))
    return next((group.ids[0] for group in groups if record.id in group.ids[1:]), None)


def _other(visit: Visit, iri: IRI, absence: Exception) -> Context:
    kg, groups = visit.kg, {}
    for role in ("subject", "type", "producer", "graph"):
        chosen: dict[str, Any] = {role: iri, "valid_at": visit.valid_at}
        with suppress(Invalid):
            if found := kg.find(limit=_RECORDS + 1, **chosen):
                groups[role] = found[:_RECORDS], len(found) > _RECORDS
    drawing = None
    with suppress(NotFound):
        drawing = lineage.drawing(kg, iri, None, most=_NEAR_NODES)
    return {
        "iri": iri,
        "record": None,
        "absence": absence,
        "sparql": kg.sparql.bind(stored_query("around"), {"node": iri}),
        "namesakes": [],
        "groups": groups,
        "drawing": drawing,
        "agent": next((agent for agent in kg.agents.list() if agent.iri == iri), None),
        "locations": kg.registry.resolve(iri, history=True),
        "history": _history(visit, iri),
    }


def _namesakes(visit: Visit, iri: IRI) -> Iterator[Stored]:
    for graph in dict.fromkeys(each.named_graph for each in visit.kg.registry.resolve(iri, history=True)):
        with suppress(NotFound, Conflict):
            yield visit.kg.get(iri, graph)


def _history(visit: Visit, iri: IRI) -> tuple[list[Entry], bool]:
    """The latest entries, and whether there are more."""
    entries = []
    with suppress(NotFound):
        entries = visit.kg.history(iri, limit=_ENTRIES + 1)[::-1]
    return entries[:_ENTRIES], len(entries) > _ENTRIES


def links(visit: Visit) -> Context:
    """A part of its own, as the first read of the graph may have to build it."""
    iri, history, description = visit.iri("id"), visit.flag("history"), None
    with suppress(NotFound):
        description = visit.kg.describe(iri, limit=_LINKS, history=history)
    rows = visit.kg.query(stored_query("uses"), {"property": iri}, history=history)
    uses = [(_owner(row["subject"]), _owner(row["value"])) for row in rows]
    return {"description": description, "uses": uses}


def _owner(term: object) -> object:
    return IRI(owner_of(term)) if isinstance(term, IRI) else term


_LEFT, _WIDTH = 12, 88
_LEAST_GAP = 18


class Point(NamedTuple):
    """`x` is in percent of the chart's width."""

    x: float
    step: Step


def _chart(steps: Sequence[Step], now: datetime) -> list[Point]:
    """Confidence over time. Each step gets a little room, so that those of one instant can be told apart."""
    known = [step for step in steps if step.confidence is not None]
    if not known:
        return []
    start, span = known[0].time, max(now, known[-1].time) - known[0].time
    gap = min(_LEAST_GAP, _WIDTH * 0.6 / len(known))
    room = _WIDTH - gap * len(known)
    shares = ((step.time - start) / span if span else index / len(known) for index, step in enumerate(known))
    return [
        Point(round(_LEFT + gap * index + room * share, 2), step)
        for index, (step, share) in enumerate(zip(known, shares, strict=True))
    ]
