"""pySHACL, for shapes that hold SPARQL and for platforms without the Rust engine."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pyoxigraph as ox
import pyshacl
from pyshacl.constraints import ALL_CONSTRAINT_PARAMETERS, CONSTRAINT_PARAMETERS_MAP
from pyshacl.constraints.constraint_component import ConstraintComponent
from rdflib import SH, Graph, Literal, URIRef
from rdflib.plugins.sparql import prepareQuery
from rdflib.plugins.sparql.parser import parseQuery
from rdflib.plugins.sparql.parserutils import CompValue
from rdflib.plugins.sparql.sparql import Query
from rdflib.plugins.stores.memory import Memory
from rdflib.term import Node

from graphknow.errors import Invalid
from graphknow.formats.rdflib_graph import rdflib_graph
from graphknow.model.context import FIELD, PREFIXES, RDF, XSD
from graphknow.validation.findings import BOUNDS, PAIRS, VIOLATION, Finding, cannot_run, local_name
from graphknow.validation.triples import line, sh, split
from graphknow.validation.xsd import Value, compare, value_of

# pySHACL counts a level for a shape and another for its constraint.
_DEEPEST = 100
_REACHES_OUT = {"ServiceGraphPattern": "SERVICE", "DatasetClause": "FROM"}
# To Python, $ also matches before a final line feed.
_FINAL_DOLLAR = re.compile(r'(?<!\\)\$(?="(?:$|\^))')
_GRAPH = URIRef("urn:graphknow:graph")
_OURS = "urn:graphknow:constraint:"
# The orders of a value to its limit that meet each constraint.
_ORDERS = dict(zip((*BOUNDS, *PAIRS), ((0, 1), (1,), (-1, 0), (-1,), (-1,), (-1, 0)), strict=True))
_RENAMED = {sh(name): f"<{_OURS}{name}>" for name in ("datatype", *_ORDERS)}


def _parts(query: str) -> Iterator[CompValue]:
    try:
        pending: list[Any] = [parseQuery(query).as_list()]
    except Exception as error:
        raise cannot_run(error) from None
    while pending:
        part = pending.pop()
        if isinstance(part, CompValue):
            yield part
            pending.extend(part.values())
        elif not isinstance(part, str) and hasattr(part, "__iter__"):
            pending.extend(part)


@lru_cache(maxsize=256)
def check_sparql(query: str) -> None:
    """Raises Invalid unless the parser that will run the query finds nothing in it that fetches."""
    for part in _parts(query):
        if part.name in _REACHES_OUT:
            raise Invalid(f"a shape's SPARQL sees only the store. Take {_REACHES_OUT[part.name]} out.")


def check_expressions(query: str) -> None:
    """Raises Invalid for what would fail without a word, or only once there is a value to check."""
    parts = list(_parts(query))
    is_ask = any(part.name == "AskQuery" for part in parts)
    if is_ask and any(part.name == "Bind" and str(part.var) == "value" for part in parts):
        raise Invalid("an ASK validator is given ?value, and may not bind it. Name the variable otherwise.")
    prefixes = PREFIXES | {part.prefix: str(part.iri) for part in parts if part.name == "PrefixDecl"}
    for name in (part.iri for part in parts if part.name == "Function"):
        iri = name if isinstance(name, str) else prefixes.get(name.prefix, f"{name.prefix}:") + name.localname
        if not str(iri).startswith(XSD):
            raise Invalid(f"the function <{iri}> is not one of SPARQL's own. Write it out.")


class _Offline(Memory):
    """rdflib offers a store each query before it runs it, with its prefixes and paths filled in."""

    def __init__(self) -> None:
        super().__init__()
        # A query runs once for each focus node, and parsing it takes far longer than running it.
        self._parsed: dict[str, Query] = {}

    def query(self, query: Any, *arguments: Any, **options: Any) -> Any:
        namespaces, bindings, _ = arguments
        if query not in self._parsed:
            check_sparql(query)
            self._parsed[query] = prepareQuery(query, namespaces)
        return Graph(self, _GRAPH).query(self._parsed[query], initBindings=bindings, use_store_provided=False)


class _Values(ConstraintComponent):
    """sh:datatype and the comparisons. pySHACL's own follow Python's types, where XML Schema's differ."""

    @classmethod
    def constraint_parameters(cls) -> list[URIRef]:
        return [URIRef(name[1:-1]) for name in _RENAMED.values()]

    @classmethod
    def constraint_name(cls) -> str:
        return "Values"

    def evaluate(self, executor: Any, data: Any, values: Any, _evaluation_path: Any) -> tuple[bool, Any]:
        results = []
        for name in ("datatype", *_ORDERS):
            component = URIRef(f"{SH}{name[0].upper()}{name[1:]}ConstraintComponent")
            for given in self.shape.sg.graph.objects(self.shape.node, URIRef(_OURS + name)):
                results += [
                    self.make_v_result(data, focus, value, constraint_component=component)
                    for focus, some in values.items()
                    for value in some
                    for limit in (data.objects(focus, given) if name in PAIRS else [given])
                    if not _meets(value, name, limit)
                ]
        return not results, results


# Under names of our own, so that pySHACL stays as it is for the rest of the program.
ALL_CONSTRAINT_PARAMETERS.extend(_Values.constraint_parameters())
CONSTRAINT_PARAMETERS_MAP.update(dict.fromkeys(_Values.constraint_parameters(), _Values))


def _meets(node: Node, constraint: str, limit: Node) -> bool:
    if constraint == "datatype":
        return _value(node) is not None and _datatype(node) == str(limit)
    return compare(_value(node), _value(limit)) in _ORDERS[constraint]


def _datatype(node: Any) -> str:
    return str(node.datatype or (RDF + "langString" if node.language else XSD + "string"))


def _value(node: Node) -> Value | None:
    return value_of(str(node), _datatype(node)) if isinstance(node, Literal) else None


class PyShacl:
    def __init__(self, shapes: str, *, rdfs: bool = False) -> None:
        rows = list(split(shapes))
        by_line = {s for s, p, o in rows if p == sh("flags") and "m" in o.partition("^")[0]}
        for row in rows:
            if row[1] == sh("pattern") and row[0] not in by_line:
                row[2] = _FINAL_DOLLAR.sub(r"\\\\Z", row[2])
        self._shapes = "".join(line(s, _RENAMED.get(p, p), o) for s, p, o in rows)
        self._inference = "rdfs" if rdfs else "none"

    def passes(self, data: str) -> bool:
        return all(finding.severity != VIOLATION for finding in self.findings(data))

    def findings(self, data: str) -> list[Finding]:
        report = self._report(data)
        return sorted((_finding(report, result) for result in report.objects(None, SH.result)), key=str)

    def _report(self, data: str) -> Graph:
        try:
            # pySHACL writes into the shapes graph, so each run gets its own.
            _, report, _ = pyshacl.validate(
                _offline(data),
                shacl_graph=_offline(self._shapes),
                inference=self._inference,
                inplace=True,
                advanced=f" {sh('target')} " in self._shapes,
                do_owl_imports=False,
                max_validation_depth=_DEEPEST,
            )
        except Invalid:
            raise
        # A shape's mistakes come up as the errors of whichever library met them.
        except Exception as error:
            raise cannot_run(error) from None
        if isinstance(report, Exception):
            raise cannot_run(report)
        assert isinstance(report, Graph)
        return report


def _finding(report: Graph, result: Node) -> Finding:
    value, path = report.value(result, SH.value), report.value(result, SH.resultPath)
    message, constraint = report.value(result, SH.resultMessage), report.value(result, SH.sourceConstraint)
    return Finding(
        _term_text(report.value(result, SH.focusNode)),
        _term_text(report.value(result, SH.sourceShape)),
        local_name(str(report.value(result, SH.sourceConstraintComponent))),
        local_name(str(report.value(result, SH.resultSeverity))),
        None if value is None else _term_text(value),
        _term_text(path) if isinstance(path, URIRef) else None,
        None if message is None else str(message),
        None if constraint is None else _term_text(constraint),
    )


def _offline(text: str) -> Graph:
    graph = Graph(_Offline(), _GRAPH)
    for prefix, namespace in {"": FIELD, **PREFIXES}.items():
        graph.bind(prefix, namespace, replace=True)
    graph += rdflib_graph([text])
    return graph


def _term_text(node: Node | None) -> str:
    if isinstance(node, Literal):
        datatype = ox.NamedNode(node.datatype) if node.datatype else None
        return str(ox.Literal(str(node), language=node.language, datatype=datatype))
    return f"<{node}>" if isinstance(node, URIRef) else f"_:{node}"
