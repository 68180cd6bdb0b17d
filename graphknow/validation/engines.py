"""The seam in front of the SHACL engines: the Rust one for speed, pySHACL for the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, Protocol

from graphknow.errors import Invalid
from graphknow.model.context import XSD
from graphknow.model.iteration import closure
from graphknow.validation.findings import BOUNDS, PAIRS, VIOLATION, Finding, cannot_run, local_name
from graphknow.validation.shape_graph import ShapeGraph, Target
from graphknow.validation.triples import line, literal, sh, split

# The end of a literal that the Rust engine may misjudge: it has 18 decimal places, and knows few datatypes.
_TYPED = re.escape(f'"^^<{XSD}')
_UNUSUAL = re.compile(
    rf"{_TYPED}(?:(?<=[0-9.]{{20}}{_TYPED})(?!double|float)|(?<=[0-9]{{19}}Z{_TYPED})"
    rf"|(?<=[0-9]{{19}}[+-]..:..{_TYPED})|g[YMD]|\w*[Dd]uration|dateTimeStamp"
    r"|\w+Binary|language|normalizedString|token|[A-Z])"
)
_USUAL_FAMILIES = ("number", "dateTime", "time", "string")


class Engine(Protocol):
    """A compiled shapes graph. Safe to share between threads."""

    def findings(self, data: str) -> list[Finding]:
        """Every result for some N-Triples, whose blank nodes keep their labels."""

    def passes(self, data: str) -> bool:
        """Whether no result has the severity Violation."""


def compile_shapes(graph: ShapeGraph, targets: Iterable[Target], *, rdfs: bool = False) -> Engine:
    """Each target on the fastest engine that can run it here. With `rdfs` they first infer."""
    core: list[Target] = []
    rest: list[Target] = []
    for target in targets:
        (rest if any(map(graph.runs_sparql, closure([target.shape], graph.parts))) else core).append(target)
    try:
        engine = RustShacl(graph.text(core, sparql=False), rdfs=rdfs)
    except (ModuleNotFoundError, Invalid) as error:
        # pySHACL also runs patterns that may take any time, which only shapes with SPARQL may do anyway.
        if isinstance(error, Invalid) and not any(map(graph.runs_sparql, graph.shapes)):
            raise
        return _pyshacl(graph.text(core + rest), rdfs)
    if not rest:
        return engine
    used = graph.with_shapes(closure([target.shape for target in rest], graph.parts))
    return _Both(engine, _pyshacl(used.text(rest), rdfs))


def _pyshacl(shapes: str, rdfs: bool) -> Engine:
    from graphknow.validation.pyshacl_engine import PyShacl

    return PyShacl(shapes, rdfs=rdfs)


class _Both:
    def __init__(self, *engines: Engine) -> None:
        self._engines = engines

    def findings(self, data: str) -> list[Finding]:
        return [finding for engine in self._engines for finding in engine.findings(data)]

    def passes(self, data: str) -> bool:
        return all(engine.passes(data) for engine in self._engines)


class RustShacl:
    """SHACL Core. Data with a literal that it would misjudge goes to pySHACL."""

    # The engine renames blank nodes. This shape fails once for each, and so tells its new name.
    _LABEL = "<urn:graphknow:label>"
    _TELL_LABELS = (
        line(_LABEL, sh("targetSubjectsOf"), _LABEL)
        + line(_LABEL, sh("path"), _LABEL)
        + line(_LABEL, sh("nodeKind"), sh("IRI"))
    )
    _BLANK = r"(?m)^(_:\S+)|(?<=> )(_:[^\s\"]+) \.$"

    def __init__(self, shapes: str, *, rdfs: bool = False) -> None:
        import shacl

        self._inference = "rdfs" if rdfs else "none"
        try:
            self._shapes = shacl.Shapes.from_text(shapes + self._TELL_LABELS, "ntriples")
        except ValueError as error:
            raise cannot_run(error) from None
        self._text, self._rdfs = shapes, rdfs
        rows = list(split(shapes))
        self._datatypes = {value[1:-1] for _, key, value in rows if key == sh("datatype")}
        bounds = set(map(sh, BOUNDS))
        self._bounds = "".join(value for _, key, value in rows if key in bounds)
        self._has_pairs = any(sh(name) in shapes for name in PAIRS)
        self._has_unusual_bound = bool(_UNUSUAL.search(self._bounds))

    def _would_misjudge(self, data: str) -> bool:
        if self._has_unusual_bound or not _UNUSUAL.search(data):
            return self._has_unusual_bound
        from graphknow.validation.xsd import value_of

        for term in {row[2] for row in split(data) if _UNUSUAL.search(row[2])}:
            if given := literal(term):
                value = value_of(given.value, given.datatype.value)
                is_in_doubt = value is None or re.search("[0-9]{19}", given.value)
                if is_in_doubt and given.datatype.value in self._datatypes:
                    return True
                is_bounded = self._bounds and value and value.family.removeprefix("local ") in _USUAL_FAMILIES
                if self._has_pairs or is_bounded:
                    return True
        return False

    def findings(self, data: str) -> list[Finding]:
        if self._would_misjudge(data):
            return _pyshacl(self._text, self._rdfs).findings(data)
        found = self._run(data)
        if not any(each.focus[0] == "_" or (each.value or "").startswith("_") for each in found):
            return found
        labels = {subject or value for subject, value in re.findall(self._BLANK, data)}
        asked = {f"{self._LABEL[:-1]}:{number}>": label for number, label in enumerate(labels)}
        found = self._run(data + "".join(line(key, self._LABEL, label) for key, label in asked.items()))
        old = {each.value: asked[each.focus] for each in found if each.focus in asked}
        return [
            each._replace(focus=old.get(each.focus, each.focus), value=old.get(each.value, each.value))
            for each in found
            if each.focus not in asked
        ]

    def passes(self, data: str) -> bool:
        if self._would_misjudge(data):
            return _pyshacl(self._text, self._rdfs).passes(data)
        results = self._results(data)
        return not results or all(local_name(each.severity_iri) != VIOLATION for each in results)

    def _results(self, data: str) -> list[Any]:
        try:
            return self._shapes.validate_text(data, "ntriples", inference=self._inference).results
        except ValueError as error:
            raise cannot_run(error) from None

    def _run(self, data: str) -> list[Finding]:
        return [
            Finding(
                result.focus_node,
                result.source_shape or "",
                local_name(result.component_iri),
                local_name(result.severity_iri),
                result.value,
                result.path if result.path and re.fullmatch("<[^>]*>", result.path) else None,
                result.message,
            )
            for result in self._results(data)
        ]
