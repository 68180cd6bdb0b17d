"""The triples under check, and just as much of the store as their shapes read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Mapping

from graphknow.model.iri import owner_of
from graphknow.validation.reach import Plan, Route
from graphknow.validation.shape_graph import ShapeGraph
from graphknow.validation.triples import SUBCLASS, TYPE, Triples, split

ANY = "*"
# Takes the predicates that are wanted of each node, and gives at least those lines of N-Triples,
# from the records that the writer may read. A node is an IRI or `_:label`; a predicate is `<iri>` or ANY.
Neighbours = Callable[[Mapping[str, Collection[str]]], Iterable[str]]


class Surroundings(Triples):
    """`whole` holds the ids of the records under check that no other record adds to."""

    def __init__(self, graph: ShapeGraph, neighbours: Neighbours | None, whole: Container[str] = ()) -> None:
        super().__init__()
        self._graph = graph
        self._neighbours = neighbours
        self._whole = whole
        self._asked: set[tuple[str, str]] = set()

    def fetch(self, fields: Iterable[tuple[str, str]]) -> None:
        """Makes sure of the values of each (node, predicate)."""
        fresh = set(fields) - self._asked
        if self._neighbours is None or not fresh:
            return
        self._asked |= fresh
        wanted: dict[str, set[str]] = {}
        for node, predicate in fresh:
            if node[0] != '"' and not node.startswith("<<"):
                wanted.setdefault(node.strip("<>"), set()).add(predicate)
        if wanted := {node: some for node, some in wanted.items() if owner_of(node) not in self._whole}:
            for row in split("".join(self._neighbours(wanted))):
                some = wanted[row[0].strip("<>")]
                if row[1] in some or ANY in some:
                    self.extend([row])

    def fetch_superclasses(self, classes: Iterable[str]) -> set[str]:
        """`classes` and all above them, as the store and the shapes files tell."""
        seen: set[str] = set()
        level = set(classes)
        while level:
            seen |= level
            self.fetch([(each, SUBCLASS) for each in level])
            self.extend(
                [(a, SUBCLASS, b) for a in level for b in self._graph.objects(a, SUBCLASS) if b[0] == "<"]
            )
            level = {above for each in level for above in self.objects(each, SUBCLASS)} - seen
        return seen

    def walk(self, plans: Mapping[str, Plan], start: Iterable[tuple[str, str]]) -> None:
        """Fetches, one level at a time, all that checking each (node, shape) of `start` will read."""
        seen: set[tuple[str, Route, str]] = set()
        level: set[tuple[str, Route, str]] = set()
        entering, typed = list(start), set()
        while entering or level:
            fields = [(node, other) for node, shape in entering for other in plans[shape].compared]
            level.update([(node, way, shape) for node, shape in entering for way in plans[shape].routes])
            level -= seen
            seen |= level
            entering = []
            for node, route, shape in level:
                if route:
                    fields.append((node, route[0]))
                    continue
                plan = plans[shape]
                entering += [(node, part) for part in plan.parts]
                if plan.is_closed:
                    fields.append((node, ANY))
                if plan.reads_class:
                    fields.append((node, TYPE))
                    typed.add(node)
            self.fetch(fields)
            level = {
                (value, route[1:], shape)
                for node, route, shape in level
                if route
                for value in self.objects(node, route[0])
            }
        self.fetch_superclasses({kind for node in typed for kind in self.objects(node, TYPE)})
