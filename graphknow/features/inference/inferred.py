"""The triples that follow and are not stored: all of them, or those of one node."""

from __future__ import annotations

from typing import Any, cast

import pyoxigraph as ox

from graphknow.caller import Caller
from graphknow.features.facts.given_ids import given_node
from graphknow.features.inference.rules import theory_of
from graphknow.model.filters import read_limit
from graphknow.model.terms import to_python
from graphknow.sparql import algebra as a
from graphknow.sparql.inference.axioms import SAME_AS, Statement
from graphknow.sparql.inference.theory import Theory
from graphknow.sparql.results import Rows
from graphknow.sparql.rewrite import union_of
from graphknow.sparql.unparser import prepared
from graphknow.store.indexes import windows

_S, _P, _O = map(ox.Variable, "spo")


def solutions(caller: Caller, select: a.Select, graph: str | None, history: bool) -> list[tuple[Any, ...]]:
    query = prepared(a.Query("SELECT", select))
    if graph:
        query = query._replace(default_graphs=(graph,), named_graphs=())
    return list(map(tuple, cast("Rows", caller.answer(query, history=history)).solutions))


def inferred(
    caller: Caller, node: str | None = None, graph: str | None = None, history: bool = False
) -> list[Statement]:
    """With `graph`, what follows from its triples by all the axioms that the caller may read."""
    theory = theory_of(caller, history)
    if theory.is_empty:
        return []
    entity = ox.NamedNode(theory.canonical.get(node, node)) if node else None
    ways = []
    ends: list[tuple[Any, Any]] = [(entity, _O), (_S, entity)] if entity else [(_S, _O)]
    for predicate in _predicates(theory, entity):
        for subject, value in ends:
            pairs = zip((_S, _P, _O), (subject, predicate, value), strict=True)
            binds = [a.Bind(term, name) for name, term in pairs if term != name]
            ways.append(a.Group((a.Triple(subject, predicate, value), *binds)))
    select = a.Select(union_of(ways), (_S, _P, _O))
    found, stored = (solutions(caller.inferring(each), select, graph, history) for each in (True, False))
    # That a node is itself, or has names that were merged into it or proposed for it, is no news.
    return sorted(
        (each for each in set(found).difference(stored) if not _is_trivial(theory, *each)),
        key=lambda each: tuple(map(str, each)),
    )


def as_it_stands(caller: Caller) -> Caller:
    """Asks about now and about no scenario, unless told otherwise. A query would count every live fact."""
    outlook = caller.outlook
    with caller.read() as view:
        if not windows.has_facts(view):
            return caller
        # Unlike the clock, this stays the same from call to call, and so do the conclusions that are kept.
        is_open = outlook.valid_at is None and not outlook.any_time
        time = windows.last_boundary(view) if is_open else outlook.valid_at
    return caller._replace(outlook=outlook._replace(valid_at=time, scenario=outlook.scenario or ""))


def of_entity(caller: Caller, name: object, limit: object) -> list[tuple[Any, Any, Any]]:
    found = inferred(as_it_stands(caller), given_node(caller, name, "name"))[: read_limit(limit)]
    return [
        (to_python(subject), to_python(predicate), to_python(value)) for subject, predicate, value in found
    ]


def _predicates(theory: Theory, entity: ox.NamedNode | None) -> list[Any]:
    """Naming them spares reading the triples of all the others."""
    concluded = {predicate for rule in theory.concluding([(None, None)]) for predicate, _ in rule.concludes}
    if None in concluded or (entity in theory.axioms.same if entity else theory.axioms.same):
        return [_P]
    return sorted({*theory.axioms.properties, *filter(None, concluded)}, key=str)


def _is_trivial(theory: Theory, subject: Any, predicate: ox.NamedNode, value: Any) -> bool:
    return predicate == SAME_AS and value not in theory.axioms.names(subject)[1:]
