"""Checks chosen nodes against chosen shapes, and traces sh:node failures to the field at fault."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from graphknow.model.iteration import closure
from graphknow.validation.engines import Engine, compile_shapes
from graphknow.validation.findings import VIOLATION, Finding
from graphknow.validation.reach import OutOfReach, routes
from graphknow.validation.shape_graph import NODE, PATH, PROPERTY, TARGET_OBJECTS, ShapeGraph, Target
from graphknow.validation.triples import Triples, canonical, line, sh

# A node and the shape to check it against.
Question = tuple[str, str]
# The (node, shape) pairs that lead from a focus node down to a finding's own.
Trail = tuple[Question, ...]

_ASKER = "<urn:graphknow:probe>"
_DEEPEST = 16


class Traced(NamedTuple):
    finding: Finding
    trail: Trail = ()

    @property
    def start(self) -> str:
        """The node that was checked."""
        return self.trail[0][0] if self.trail else self.finding.focus


class Probe:
    """The shapes without their targets: the data says which node meets which shape."""

    def __init__(self, graph: ShapeGraph, *, rdfs: bool = False) -> None:
        self._graph = graph
        self._rdfs = rdfs
        self._keys = {shape: f"{_ASKER[:-1]}:{number}>" for number, shape in enumerate(graph.shapes)}

    @cached_property
    def _engine(self) -> Engine:
        targets = [Target(shape, TARGET_OBJECTS, key) for shape, key in self._keys.items()]
        return compile_shapes(self._graph, targets, rdfs=self._rdfs)

    def ask(
        self, questions: Iterable[Question], text: str, data: Callable[[], Triples]
    ) -> dict[Question, list[Traced]]:
        """The findings for each question that has some. `data` gives the index of `text`, if it is needed."""
        asked = dict.fromkeys(questions)
        asks = "".join(line(_ASKER, self._keys[shape], node) for node, shape in asked)
        found: dict[Question, dict[Finding, None]] = {}
        for finding in self._engine.findings(text + asks) if asked else ():
            found.setdefault((finding.focus, finding.shape), {})[finding] = None
        answers = {
            question: [
                Traced(finding, trail)
                for (node, shape), trail in self._sources(question, data)
                for finding in found.get((canonical(node), shape), ())
            ]
            for question in (asked if found else ())
        }
        return {question: traced for question, traced in answers.items() if traced}

    def _sources(self, question: Question, data: Callable[[], Triples]) -> Iterator[tuple[Question, Trail]]:
        """Property shapes report in their own name, and a nested one on its own focus node."""
        graph = self._graph
        trails: dict[Question, Trail] = {question: ()}

        def nested(outer: Question) -> Iterator[Question]:
            node, shape = outer
            parts = graph.objects(shape, PROPERTY) if graph.is_active(shape) else []
            values, trail = [node], trails[outer]
            if parts and graph.value(shape, PATH):
                values, trail = [], (*trail, outer)
                with suppress(OutOfReach):
                    values = [value for way in routes(graph, shape) for value in data().along(node, way)]
            for inner in ((value, part) for value in values for part in parts):
                trails.setdefault(inner, trail)
                yield inner

        return ((source, trails[source]) for source in closure([question], nested))

    def causes(self, found: Sequence[Traced], text: str, data: Callable[[], Triples]) -> list[Traced]:
        """For each finding the one beneath it that names a field: "breaks sh:node" tells nobody anything."""
        causes = list(found)
        pending: Collection[int] = range(len(causes))
        for _ in range(_DEEPEST):
            if not pending:
                break
            inner = {index: self._inner(causes[index].finding) for index in pending}
            answers = self.ask((each for questions in inner.values() for each in questions), text, data)
            deeper = {
                index: beneath
                for index, questions in inner.items()
                if (beneath := [traced for each in questions for traced in answers.get(each, ())])
            }
            for index, beneath in deeper.items():
                outer, trail = causes[index]
                cause = min(beneath, key=lambda traced: traced.finding.severity != VIOLATION)
                causes[index] = Traced(cause.finding, (*trail, (outer.focus, outer.shape), *cause.trail))
            pending = deeper.keys()
        return causes

    def _inner(self, finding: Finding) -> list[Question]:
        graph = self._graph
        if finding.value is None or graph.value(finding.shape, sh("message")):
            return []
        if finding.component == "Node":
            return [(finding.value, part) for part in graph.objects(finding.shape, NODE)]
        lists = graph.objects(finding.shape, sh("and")) if finding.component == "And" else []
        return [(finding.value, part) for head in lists for part in graph.members(head)]
