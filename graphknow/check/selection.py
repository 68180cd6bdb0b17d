"""Some targets of a shapes graph, compiled on their own: the engine's cost grows with the shapes it holds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from graphknow.check.engines import Engine, compile_shapes
from graphknow.check.shapegraph import TARGET_NODE, TARGET_OBJECTS, ShapeGraph, Target
from graphknow.check.triples import only
from graphknow.model.iri import owner_of

# The shapes that aim at each (kind of target, term).
Aimed = dict[tuple[str, str], list[str]]


class Selection:
    def __init__(self, graph: ShapeGraph, targets: Sequence[Target]) -> None:
        self._targets = targets
        self.aimed: Aimed = {}
        for shape, kind, term in targets:
            self.aimed.setdefault((kind, term), []).append(shape)
        self._graph = graph.part_for([target.shape for target in targets])
        self.reads = self._graph.reads(self._graph.shapes)

    @cached_property
    def _engine(self) -> Engine:
        # A named node would be checked, and found wanting, in every write that does not describe it.
        return compile_shapes(self._graph.text(each for each in self._targets if each.kind != TARGET_NODE))

    @cached_property
    def _links(self) -> re.Pattern[str] | None:
        from graphknow.check.reach import link_predicates, plan

        links = link_predicates(plan(self._graph, shape) for shape in self._graph.shapes)
        links.update(target.term for target in self._targets if target.kind == TARGET_OBJECTS)
        return re.compile(f"(?:{'|'.join(map(re.escape, links))}) <([^> ]*)>") if links else None

    def passes(self, text: str) -> bool:
        """Parsing is most of the engine's work, so it is given only the triples that a shape can see."""
        return self._engine.passes(only(text, self.reads))

    def links_out(self, text: str) -> list[str]:
        """The other records and nodes that a shape may look into from the record `text`."""
        if self._links is None:
            return []
        record = owner_of(text[1 : text.find(">")])
        return [owner for node in self._links.findall(text) if (owner := owner_of(node)) != record]
