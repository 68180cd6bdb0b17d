"""How far shapes look from a focus node, and the walk that fetches just that much."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from itertools import product
from typing import NamedTuple

from graphknow.check.shapegraph import PATH, PROPERTY, QUALIFIED, TRUE, ShapeGraph
from graphknow.check.triples import FIRST, SUBCLASS, TYPE, Triples, sh, split

# The N-Triples lines whose subject is one of some IRIs, from the records that the writer may read.
Neighbours = Callable[[Collection[str]], Iterable[str]]
Route = tuple[str, ...]

_MOST_ROUTES = 256
_UNINDEXED = {
    "inversePath": "follows links backwards (sh:inversePath)",
    "zeroOrMorePath": "has a path of any length (sh:zeroOrMorePath)",
    "oneOrMorePath": "has a path of any length (sh:oneOrMorePath)",
}


class OutOfReach(Exception):
    """The path cannot be followed through an index of subjects. The argument says why."""


def routes(graph: ShapeGraph, shape: str) -> list[Route]:
    """The sequences of predicates that lead from a shape's focus node to its values."""
    path = graph.value(shape, PATH)
    return [()] if path is None else _routes(graph, path)


def _routes(graph: ShapeGraph, path: str) -> list[Route]:
    if path[0] == "<":
        return [(path,)]
    found: list[Route] = [()]
    if graph.value(path, FIRST):
        for step in graph.members(path):
            found = _few([a + b for a, b in product(found, _routes(graph, step))])
        return found
    if choices := graph.value(path, sh("alternativePath")):
        return _few([route for choice in graph.members(choices) for route in _routes(graph, choice)])
    if optional := graph.value(path, sh("zeroOrOnePath")):
        return found + _routes(graph, optional)
    raise OutOfReach(next(why for key, why in _UNINDEXED.items() if graph.value(path, sh(key))))


def _few(found: list[Route]) -> list[Route]:
    if len(found) > _MOST_ROUTES:
        raise OutOfReach(f"has a path with over {_MOST_ROUTES} branches")
    return found


class Plan(NamedTuple):
    """What a shape reads: where its values lie, and what it then asks of each."""

    routes: list[Route]
    parts: list[str]
    reads_class: bool
    reads_fields: bool


def plans(graph: ShapeGraph) -> dict[str, Plan]:
    return {shape: _plan(graph, shape) for shape in graph.shapes}


def _plan(graph: ShapeGraph, shape: str) -> Plan:
    if not graph.is_active(shape):
        return Plan([], [], False, False)
    described = graph.subjects.get(shape, {})
    parts = graph.parts(shape)
    if TRUE in described.get(sh("qualifiedValueShapesDisjoint"), ()):
        for parent in graph.shapes:
            if shape in graph.objects(parent, PROPERTY):
                parts += graph.along(parent, (PROPERTY, QUALIFIED))
    compares = PATH not in described and (sh("equals") in described or sh("disjoint") in described)
    return Plan(routes(graph, shape), parts, sh("class") in described, compares or sh("closed") in described)


def link_predicates(planned: dict[str, Plan]) -> set[str]:
    """The predicates whose objects some shape looks into."""
    links: set[str] = set()
    for plan in planned.values():
        looks_in = plan.parts or plan.reads_class or plan.reads_fields
        for route in plan.routes:
            links.update(route if looks_in else route[:-1])
    return links


class Surroundings(Triples):
    """The triples under check, and as much of the store as has been asked for."""

    def __init__(self, graph: ShapeGraph, neighbours: Neighbours | None) -> None:
        super().__init__()
        self._graph = graph
        self._neighbours = neighbours
        # Nodes of which all is known.
        self.complete: set[str] = set()

    def fetch(self, nodes: Iterable[str]) -> None:
        wanted = {node for node in nodes if node[0] == "<"} - self.complete
        if wanted and self._neighbours:
            self.complete |= wanted
            for row in self._neighbours([node[1:-1] for node in wanted]):
                self.extend(split(row))

    def fetch_superclasses(self, classes: Iterable[str]) -> None:
        seen: set[str] = set()
        level = set(classes)
        while level:
            seen |= level
            self.fetch(level)
            self.extend(
                (a, SUBCLASS, b) for a in level for b in self._graph.objects(a, SUBCLASS) if b[0] == "<"
            )
            level = {above for each in level for above in self.objects(each, SUBCLASS)} - seen

    def walk(self, planned: dict[str, Plan], start: Iterable[tuple[str, str]]) -> None:
        """Fetches, one level at a time, all that checking each (node, shape) of `start` will read."""
        level = {(node, route, shape) for node, shape in start for route in planned[shape].routes}
        seen = set(level)
        classes: set[str] = set()
        while level:
            self.fetch(
                node
                for node, route, shape in level
                if route or planned[shape].reads_class or planned[shape].reads_fields
            )
            onward: set[tuple[str, Route, str]] = set()
            for node, route, shape in level:
                if route:
                    onward.update((value, route[1:], shape) for value in self.objects(node, route[0]))
                    continue
                plan = planned[shape]
                onward.update((node, way, part) for part in plan.parts for way in planned[part].routes)
                if plan.reads_class:
                    classes.update(self.objects(node, TYPE))
            level = onward - seen
            seen |= level
        self.fetch_superclasses(classes)
