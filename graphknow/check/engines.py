"""The seam in front of the SHACL engines: the Rust one for speed, pySHACL for the rest."""

from __future__ import annotations

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import pyoxigraph

from graphknow.check.triples import line, sh
from graphknow.errors import Invalid
from graphknow.model.context import SH, XSD

if TYPE_CHECKING:
    import rdflib

VIOLATION = "Violation"


class Finding(NamedTuple):
    """One validation result. Terms are in N-Triples form; `path` is set when it is a plain predicate."""

    focus: str
    shape: str
    component: str
    severity: str
    value: str | None
    path: str | None
    message: str | None


class Engine(Protocol):
    """A compiled shapes graph. Safe to share between threads."""

    def findings(self, data: str) -> list[Finding]:
        """Every result for some N-Triples, whose blank nodes keep their labels."""


def compile_shapes(shapes: str) -> Engine:
    """The fastest engine that this platform has for `shapes`, which is N-Triples."""
    needs_sparql = any(f" {sh(key)} " in shapes for key in ("select", "ask"))
    return PyShacl(shapes) if needs_sparql or find_spec("shacl") is None else RustShacl(shapes)


def _local(iri: str) -> str:
    return iri.removeprefix(SH).removesuffix("ConstraintComponent")


def _refusal(error: Exception) -> Invalid:
    return Invalid(f"the shapes cannot be run: {ascii(str(error).strip())[1:-1][:300]}. Mend that shape.")


class RustShacl:
    # The engine renames blank nodes. This shape fails once for each, and so tells its new name.
    _LABEL = "<urn:graphknow:label>"
    _TELL_LABELS = (
        line(_LABEL, sh("targetSubjectsOf"), _LABEL)
        + line(_LABEL, sh("path"), _LABEL)
        + line(_LABEL, sh("nodeKind"), sh("IRI"))
    )
    _BLANK = re.compile(r"^(_:\S+)|^\S+ \S+ (_:\S+)", re.MULTILINE)

    def __init__(self, shapes: str) -> None:
        import shacl

        try:
            self._shapes = shacl.Shapes.from_text(shapes + self._TELL_LABELS, "ntriples")
        except ValueError as error:
            raise _refusal(error) from None

    def findings(self, data: str) -> list[Finding]:
        found = self._run(data)
        if not any(each.focus[0] == "_" or (each.value or "").startswith("_") for each in found):
            return found
        labels = {subject or value for subject, value in self._BLANK.findall(data)}
        asked = {f"{self._LABEL[:-1]}:{number}>": label for number, label in enumerate(labels)}
        found = self._run(data + "".join(line(key, self._LABEL, label) for key, label in asked.items()))
        old = {each.value: asked[each.focus] for each in found if each.focus in asked}
        return [
            each._replace(focus=old.get(each.focus, each.focus), value=old.get(each.value, each.value))
            for each in found
            if each.focus not in asked
        ]

    def _run(self, data: str) -> list[Finding]:
        try:
            results = self._shapes.validate_text(data, "ntriples").results
        except ValueError as error:
            raise _refusal(error) from None
        return [
            Finding(
                result.focus_node,
                result.source_shape or "",
                _local(result.component_iri),
                _local(result.severity_iri),
                result.value,
                result.path if result.path and re.fullmatch("<[^>]*>", result.path) else None,
                result.message,
            )
            for result in results
        ]


class PyShacl:
    def __init__(self, shapes: str) -> None:
        self._shapes = shapes

    def findings(self, data: str) -> list[Finding]:
        import pyshacl
        from pyshacl.errors import ReportableRuntimeError
        from rdflib import SH as terms
        from rdflib import URIRef

        try:
            # pySHACL writes into the shapes graph, so each run gets its own.
            _, report, _ = pyshacl.validate(
                _rdflib_graph(data),
                shacl_graph=_rdflib_graph(self._shapes),
                inplace=True,
                do_owl_imports=False,
            )
        except (ReportableRuntimeError, re.error) as error:
            raise _refusal(error) from None
        if isinstance(report, Exception):
            raise _refusal(report)
        found = []
        for result in report.objects(None, terms.result):
            value, path = report.value(result, terms.value), report.value(result, terms.resultPath)
            message = report.value(result, terms.resultMessage)
            source = report.value(result, terms.sourceConstraintComponent)
            found.append(
                Finding(
                    _term_text(report.value(result, terms.focusNode)),
                    _term_text(report.value(result, terms.sourceShape)),
                    _local(str(source)),
                    _local(str(report.value(result, terms.resultSeverity))),
                    None if value is None else _term_text(value),
                    _term_text(path) if isinstance(path, URIRef) else None,
                    None if message is None else str(message),
                )
            )
        return sorted(found, key=str)


def _rdflib_graph(text: str) -> rdflib.Graph:
    """rdflib's own parser would rename blank nodes and rewrite literals."""
    from rdflib import BNode, Graph, Literal, URIRef

    def term(node: Any) -> rdflib.term.Identifier:
        if isinstance(node, pyoxigraph.Literal):
            plain = node.language or node.datatype.value == f"{XSD}string"
            return Literal(node.value, node.language, None if plain else node.datatype.value, normalize=False)
        return BNode(node.value) if isinstance(node, pyoxigraph.BlankNode) else URIRef(node.value)

    graph = Graph()
    for quad in pyoxigraph.parse(text, pyoxigraph.RdfFormat.N_TRIPLES):
        graph.add((term(quad.subject), term(quad.predicate), term(quad.object)))
    return graph


def _term_text(node: rdflib.term.Node) -> str:
    from rdflib import Literal

    if isinstance(node, Literal):
        datatype = pyoxigraph.NamedNode(node.datatype) if node.datatype else None
        return str(pyoxigraph.Literal(str(node), language=node.language, datatype=datatype))
    return node.n3()
