"""What `validate` found, for Python and as the W3C's report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from math import isfinite
from typing import Any

import pyoxigraph as ox

from graphknow.model.context import FIELD, PREFIXES
from graphknow.model.expand import FALSE, TRUE, quoted
from graphknow.model.iri import IRI, owner_of
from graphknow.model.iteration import closure
from graphknow.model.jsonout import iso
from graphknow.model.terms import to_python
from graphknow.validation.findings import VIOLATION, Finding
from graphknow.validation.shape_graph import PATH, ShapeGraph
from graphknow.validation.triples import TYPE, line, sh


@dataclass(frozen=True, slots=True)
class Result:
    """One node that breaks one constraint. `id` is the node, or the fact or document that it is a part of.

    `severity` is "Violation", "Warning" or "Info", and `constraint` a name such as "MinCount". `path` is
    set if it is a single property, and `shape` is the nearest shape that has a name.
    """

    id: Any
    focus: Any
    path: IRI | None
    value: Any
    severity: str
    constraint: str
    shape: IRI | None
    message: str
    # Its part of the W3C report, as N-Triples about _:result.
    _triples: str = field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        names = ("id", "focus", "path", "value", "severity", "constraint", "shape", "message")
        values = {name: getattr(self, name) for name in names}
        return {name: _json_value(value) for name, value in values.items()}


@dataclass(frozen=True, slots=True)
class Report:
    """`checked` counts the records that were read. Violations come first in `results`."""

    results: list[Result]
    checked: int

    @property
    def conforms(self) -> bool:
        """Whether nothing has the severity Violation, as for a write."""
        return all(result.severity != VIOLATION for result in self.results)

    def __bool__(self) -> bool:
        return self.conforms

    def to_json(self) -> dict[str, Any]:
        results = [result.to_json() for result in self.results]
        return {"conforms": self.conforms, "checked": self.checked, "results": results}

    def to_turtle(self) -> str:
        """The W3C validation report. As the standard has it, sh:conforms is false for a warning too."""
        lines = [line("_:report", TYPE, sh("ValidationReport"))]
        lines.append(line("_:report", sh("conforms"), FALSE if self.results else TRUE))
        lines += [line("_:report", sh("result"), f"_:result{number}") for number in range(len(self.results))]
        for number, result in enumerate(self.results):
            lines.append(f"\n{result._triples}".replace("\n_:result ", f"\n_:result{number} "))
        quads = dict.fromkeys(ox.parse("".join(lines), ox.RdfFormat.N_TRIPLES))
        text = ox.serialize(quads, format=ox.RdfFormat.TURTLE, prefixes={"": FIELD, **PREFIXES})
        return (text or b"").decode()


def result_of(graph: ShapeGraph, finding: Finding, message: str) -> Result:
    focus, shape = _python(finding.focus), graph.named(finding.shape)
    return Result(
        IRI(owner_of(focus)) if isinstance(focus, IRI) else focus,
        focus,
        _python(finding.path),
        _python(finding.value),
        finding.severity,
        finding.component,
        _python(shape),
        message,
        "".join(_described(graph, finding, message)),
    )


def _described(graph: ShapeGraph, finding: Finding, message: str) -> Iterator[str]:
    path = finding.path or graph.value(finding.shape, PATH)
    said = {
        "focusNode": finding.focus,
        "resultPath": path,
        "value": finding.value,
        "resultSeverity": _term(finding.severity, ""),
        "sourceConstraintComponent": _term(finding.component, "ConstraintComponent"),
        "sourceShape": finding.shape,
        "sourceConstraint": finding.constraint,
    }
    yield line("_:result", TYPE, sh("ValidationResult"))
    yield from (line("_:result", sh(name), term) for name, term in said.items() if term)
    for text in graph.objects(finding.shape, sh("message")) or [quoted(message)]:
        yield line("_:result", sh("resultMessage"), text)

    for node in closure([path] if path and path[0] == "_" else [], graph.unnamed_under):
        yield from (
            line(node, key, value) for key, values in graph.subjects[node].items() for value in values
        )


def _term(name: str, suffix: str) -> str:
    return f"<{name}>" if ":" in name else sh(name + suffix)


def _python(term: str | None) -> Any:
    return term and to_python(next(ox.parse(line(TYPE, TYPE, term), ox.RdfFormat.N_TRIPLES)).object)


def _json_value(value: object) -> object:
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and isfinite(value)):
        return value
    return iso(value) if isinstance(value, date) else str(value)
