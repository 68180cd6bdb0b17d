"""What holds of an entity, and what held when."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from graphknow.model.context import RELATION
from graphknow.model.fact import Fact
from graphknow.model.iri import IRI
from graphknow.model.scope import ANY_TIME
from graphknow.model.times import Moment
from graphknow.server.browser.neighbourhood import Link, triples_of
from graphknow.server.browser.page import Context, Visit, stored_query

_TOPICS = 50
_VALUES = 5
_PERIODS = 12
# The part of the timeline's width, on each side, into which only open ends reach.
_MARGIN = 8


class Topic(NamedTuple):
    """A type of fact or a predicate, with the filters that find its facts."""

    name: IRI
    filters: dict[str, Any]


class Period(NamedTuple):
    """`left` and `right` are in percent of the timeline's width."""

    fact: Fact
    left: float
    right: float
    holds: bool


def _facts(visit: Visit, limit: int, **filters: Any) -> list[Fact]:
    return [each for each in visit.kg.find(limit=limit, **filters) if isinstance(each, Fact)]


def _topics(visit: Visit, iri: IRI) -> Iterator[Topic]:
    for row in visit.kg.query(stored_query("topics"), {"node": iri}, infer=False):
        where = {"predicate": {"@id": row["predicate"]}} if row["predicate"] else None
        yield Topic(row["predicate"] or row["type"], {"subject": iri, "type": row["type"], "where": where})


def _stating(visit: Visit, link: Link, then: Moment) -> list[Fact]:
    """A triple of a document or of loaded RDF has no such fact."""
    value = {"@id": link.object} if isinstance(link.object, IRI) else link.object
    if link.is_inferred or not isinstance(value, dict | str | int | float):
        return []
    where = {"predicate": {"@id": link.predicate}, "object": value}
    return _facts(visit, 1, subject=link.subject, type=RELATION, where=where, valid_at=then, scenario="")


def _timeline(rows: list[tuple[Topic, list[Fact]]], then: datetime) -> Context:
    ends = [end for _, facts in rows for fact in facts for end in (fact.valid_from, fact.holds_until) if end]
    first, last = min([then, *ends]), max([then, *ends])

    def place(time: datetime) -> float:
        share = (time - first) / (last - first) if last > first else 0.5
        return round(_MARGIN + share * (100 - 2 * _MARGIN), 2)

    def period(fact: Fact) -> Period:
        start, stop = fact.valid_from, fact.holds_until
        holds = (start is None or start <= then) and (stop is None or then < stop) and not fact.scenario
        return Period(fact, place(start) if start else 0, place(stop) if stop else 100, holds)

    timeline = [(topic, sorted(map(period, facts), key=lambda each: each[1:])) for topic, facts in rows]
    return {"timeline": timeline, "mark": place(then), "marked": then, "most_periods": _PERIODS}


def values(visit: Visit) -> Context:
    iri = visit.kg.entities.get(visit.required("id")).iri
    then, topics = visit.valid_at or visit.now, list(_topics(visit, iri))
    triples: dict[IRI, list[Link]] = {}
    for link in triples_of(visit, iri):
        if link.subject == iri:
            triples.setdefault(link.predicate, []).append(link)
    properties = [
        (predicate, [(link, _stating(visit, link, then)) for link in links[:_VALUES]], len(links))
        for predicate, links in list(triples.items())[:_TOPICS]
    ]
    types = [topic for topic in topics if topic.filters["type"] != RELATION][:_TOPICS]
    holding = [
        (each, _facts(visit, _VALUES + 1, valid_at=then, scenario="", **each.filters)) for each in types
    ]
    incoming = Topic(iri, {"type": RELATION, "where": {"object": {"@id": iri}}})
    dated = [(topic, _facts(visit, _PERIODS, **topic.filters)) for topic in [*topics[:_TOPICS], incoming]]
    marked = (visit.valid_at != ANY_TIME and visit.pin("valid_at")) or visit.now
    return {
        "iri": iri,
        "properties": properties,
        "types": [(topic, facts[:_VALUES], len(facts) > _VALUES) for topic, facts in holding if facts],
        "is_cut": max(len(topics), len(triples)) > _TOPICS,
        **_timeline(
            [row for row in dated if any(each.valid_from or each.holds_until for each in row[1])], marked
        ),
    }
