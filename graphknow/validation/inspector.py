"""Checks a whole graph at once, where the gate checks a write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from graphknow.model.context import RDFS
from graphknow.validation.engines import compile_shapes
from graphknow.validation.findings import Finding
from graphknow.validation.messages import message
from graphknow.validation.probe import Probe, Traced
from graphknow.validation.shape_graph import TARGET_QUERY, ShapeGraph, Target
from graphknow.validation.triples import SUBCLASS, Triples, line, split

_AXIOMS = (SUBCLASS, *(f"<{RDFS}{name}>" for name in ("subPropertyOf", "domain", "range")))


class Inspector:
    """Some targets of a shapes graph, compiled. What the files say of classes and properties counts as data.

    `reads` holds the predicates that bear on the outcome, or is None if all do.
    """

    def __init__(self, graph: ShapeGraph, targets: Sequence[Target], *, rdfs: bool = False) -> None:
        self.graph = graph
        self.probe = Probe(graph, rdfs=rdfs)
        self.reads = None if rdfs else graph.reads(target.shape for target in targets)
        axioms = (
            [each for each in graph if each[1] in _AXIOMS and each[2][0] == "<"] if rdfs else graph.hierarchy
        )
        self._axioms = "".join(line(*axiom) for axiom in axioms)
        self._engine = compile_shapes(graph, targets, rdfs=rdfs)
        self._has_queries = any(target.kind == TARGET_QUERY for target in targets)

    def inspect(self, text: str) -> Inspection:
        whole = text + self._axioms
        findings = self._engine.findings(whole)
        if self._has_queries:
            # A query can pick a class that only the shapes tell of. That is not the data's to describe.
            ours = {row[0] for row in split(self._axioms)} - {row[0] for row in split(text)}
            findings = [each for each in findings if each.focus not in ours]
        return Inspection(self, whole, findings)


class Inspection:
    """The findings on some N-Triples."""

    def __init__(self, inspector: Inspector, text: str, findings: list[Finding]) -> None:
        self._inspector = inspector
        self._text = text
        self._data: Callable[[], Triples] = cache(lambda: Triples(text))
        self.findings = findings

    def messages(self, findings: Sequence[Finding]) -> list[str]:
        causes = self._inspector.probe.causes([Traced(each) for each in findings], self._text, self._data)
        return [message(self._inspector.graph, cause, "", self._data) for cause in causes]
