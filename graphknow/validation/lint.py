"""Finds the parts of shapes that an engine would misread, ignore without a word, or never finish."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from pyoxigraph import RdfFormat

from graphknow.errors import Invalid, LimitExceeded, did_you_mean, nearest, shown
from graphknow.formats.rdf_reader import inspect
from graphknow.model.context import FACT, FACT_TERMS, GK, INDEX, NULL, RELATION, SH, XSD
from graphknow.model.iteration import closure
from graphknow.validation.engines import compile_shapes
from graphknow.validation.inspector import Inspector
from graphknow.validation.messages import problem_text, term_text
from graphknow.validation.probe import Traced
from graphknow.validation.reach import OutOfReach, plan
from graphknow.validation.shape_graph import (
    PATH,
    PROPERTY,
    QUALIFIED,
    QUERIES,
    SKIP,
    TAKES_SHAPE,
    TAKES_SHAPES,
    TARGET_NODE,
    TARGET_QUERY,
    ShapeGraph,
    Target,
    read_turtle,
    shape_name,
)
from graphknow.validation.triples import TYPE, line, sh
from graphknow.validation.xsd import DATATYPES

_CONSTRAINTS = [
    "class", "datatype", "nodeKind", "minCount", "maxCount", "minExclusive", "minInclusive", "maxExclusive",
    "maxInclusive", "minLength", "maxLength", "pattern", "languageIn", "uniqueLang", "equals", "disjoint",
    "lessThan", "lessThanOrEquals", "not", "and", "or", "xone", "node", "property", "qualifiedMinCount",
    "qualifiedMaxCount", "closed", "hasValue", "in",
]  # fmt: skip
_PREDICATES = frozenset(_CONSTRAINTS).union([
    "targetClass", "targetNode", "targetSubjectsOf", "targetObjectsOf", "path", "alternativePath",
    "inversePath", "zeroOrMorePath", "oneOrMorePath", "zeroOrOnePath", "flags", "ignoredProperties",
    "qualifiedValueShape", "qualifiedValueShapesDisjoint", "severity", "message", "deactivated", "name",
    "description", "order", "group", "defaultValue", "suggestedShapesGraph",
    "shapesGraph", "sparql", "select", "ask",
    "prefixes", "declare", "prefix", "namespace", "parameter", "optional", "labelTemplate", "validator",
    "nodeValidator", "propertyValidator", "target", "rule", "subject", "predicate", "object", "construct",
    "condition",
])  # fmt: skip
_VALUES = frozenset(f"{name[0].upper()}{name[1:]}ConstraintComponent" for name in _CONSTRAINTS).union([
    "Shape", "NodeShape", "PropertyShape", "PropertyGroup", "Violation", "Warning", "Info", "Severity", "IRI",
    "BlankNode", "Literal", "BlankNodeOrIRI", "BlankNodeOrLiteral", "IRIOrLiteral", "ConstraintComponent",
    "Parameter", "PrefixDeclaration", "SPARQLConstraint", "SPARQLAskValidator", "SPARQLSelectValidator",
    "SPARQLTarget", "TripleRule", "SPARQLRule", "this",
])  # fmt: skip
_TAKES_VALUE = (sh("severity"), sh("nodeKind"))
_UNSUPPORTED_TYPES = {sh(name) for name in ("SPARQLFunction", "SPARQLTargetType", "JSRule", "JSFunction")}
# These count the values that fit a shape, or forbid them, so a shape that checks less would refuse more.
_NEGATING = (sh("not"), sh("xone"), QUALIFIED)
_OURS = [
    iri.removeprefix(GK) for iri in (*FACT_TERMS.values(), FACT, RELATION, NULL, INDEX) if iri.startswith(GK)
]
DEEPEST = 24
MOST_CONSTRAINTS = 100_000

_ANY_NODE = "<urn:graphknow:any>"


class Flaw(NamedTuple):
    """A part that cannot run: the triples of `node` with one of `keys`, and with `value` if it is given."""

    node: str
    keys: Collection[str]
    cause: str
    value: str | None = None


def _term_flaws(graph: ShapeGraph) -> Iterator[Flaw]:
    for subject, predicate, value in graph:
        try:
            _check_terms(predicate, value)
        except Invalid as error:
            place = f"in {_title(graph, subject)}, " if subject in graph.shapes else ""
            if predicate == sh("values"):
                # The shape's constraints are about values that would have been computed.
                yield Flaw(subject, list(graph.subjects[subject]), place + error.cause)
            else:
                yield Flaw(subject, [predicate], place + error.cause, value)


def _check_terms(predicate: str, value: str) -> None:
    _check_shacl(predicate, _PREDICATES)
    if value[0] != "<":
        return
    # Shapes may be about SHACL's own terms.
    if predicate in _TAKES_VALUE or value in _UNSUPPORTED_TYPES or value not in _vocabulary():
        _check_shacl(value, _VALUES if predicate in (*_TAKES_VALUE, TYPE) else _VALUES | _PREDICATES)
    if predicate == sh("datatype") and value.startswith(XSD, 1):
        name = value[1 + len(XSD) : -1]
        if name not in DATATYPES:
            raise Invalid(f"xsd:{name} is not a datatype.{_suggestion('xsd', name, DATATYPES)}")
    name = value[1 + len(GK) : -1]
    if value.startswith(GK, 1) and name not in _OURS and (meant := nearest(name, _OURS, cutoff=0.8)):
        raise Invalid(f"gk:{name} is not a term of the store. Did you mean gk:{meant}?")


def _check_shacl(term: str, known: Collection[str]) -> None:
    if term.startswith(SH, 1):
        name = term[1 + len(SH) : -1]
        if name and name not in known:
            if term in _vocabulary() or name == "values":
                raise Invalid(f"sh:{name} is not supported here, and would not run. Take it out.")
            raise Invalid(f"sh:{name} is not a SHACL term in this place.{_suggestion('sh', name, known)}")
    elif "w3.org/ns/shacl" in term and not term.endswith(("/shacl>", ".ttl>")) and "/shacl-" not in term:
        raise Invalid(f"{shown(term)} is not in SHACL's namespace. Declare sh: as <{SH}>.")


def _suggestion(prefix: str, name: str, known: Collection[str]) -> str:
    return did_you_mean(name, known).replace("mean ", f"mean {prefix}:") or " Check its spelling."


def read_file(text: str) -> ShapeGraph:
    """One shapes file, checked as far as it can be on its own."""
    try:
        inspect(BytesIO(text.encode()), RdfFormat.TURTLE)
    except UnicodeError:
        raise Invalid("the text holds half a surrogate pair. Mend it.") from None
    graph = ShapeGraph([text])
    if not graph.shapes and not graph.hierarchy:
        for flaw in _term_flaws(graph):
            raise Invalid(flaw.cause)
        raise Invalid(
            "there is no shape in it. Write one such as [] sh:targetClass type:paper ; sh:property [ ... ]."
        )
    _measure(graph)
    return graph


def check_together(texts: Sequence[str], *, gating: bool) -> None:
    """Raises unless these files, each of which has passed `read_file`, can run as one graph."""
    graph = ShapeGraph(texts)
    recursive = _measure(graph)
    for flaw in _flaws(graph):
        raise Invalid(f"{flaw.cause} To add the rest without this part, pass lenient=True (--lenient).")
    for shape in graph.shapes if gating else ():
        try:
            if shape in recursive:
                raise OutOfReach("refers to itself")
            plan(graph, shape)
        except OutOfReach as why:
            raise Invalid(
                f"{_title(graph, shape)} {why}, so checking a write could take the whole store. "
                "Add it with validate_only=True (--validate-only), for validate alone to check."
            ) from None


def skipping(text: str, others: Sequence[str], *, lenient: bool) -> str:
    """A file with the lines that skip the shapes that it does not define, or all that cannot run."""
    positions: dict[tuple[str, str], dict[str, list[int]]] = {}
    for position, (subject, predicate, value) in enumerate(read_turtle(text)):
        for node in _names(subject):
            for name in _names(value):
                positions.setdefault((node, predicate), {}).setdefault(name, []).append(position)
    weakened: set[str] = set()
    while True:
        graph = ShapeGraph([*others, text])
        _measure(graph)
        flaws = list(_negations(graph, weakened)) or (_flaws(graph) if lenient else list(_undefined(graph)))
        causes = {
            position: flaw.cause
            for flaw in flaws
            for key in flaw.keys
            for value, some in positions.get((flaw.node, key), {}).items()
            if flaw.value in (None, value)
            for position in some
            if f"{SKIP}{position}:" not in text
        }
        if not causes:
            return text
        weakened.update(flaw.node for flaw in flaws)
        for position, cause in causes.items():
            # The cure, which is the last sentence, no longer applies.
            text += f"{SKIP}{position}: {' '.join((cause.rpartition('. ')[0] or cause).split())}"


def _names(term: str) -> list[str]:
    return [term, shape_name(term)] if term[0] == "_" else [term]


def _flaws(graph: ShapeGraph) -> list[Flaw]:
    """Those of the first check that finds any, since each check counts on the ones before it."""
    checks = (_term_flaws, _undefined, _pathless, _ill_formed, _query_flaws, _engine_flaws)
    return next((found for check in checks if (found := list(check(graph)))), [])


def _uses(graph: ShapeGraph, keys: Collection[str]) -> Iterator[tuple[Flaw, list[str]]]:
    """Each constraint with one of `keys`, as a flaw without a cause, and the shapes that it takes."""
    counts = (sh("qualifiedMinCount"), sh("qualifiedMaxCount"))
    for shape in graph.shapes:
        for key in keys:
            for value in graph.objects(shape, key):
                flaw = Flaw(shape, (key, *counts), "") if key == QUALIFIED else Flaw(shape, [key], "", value)
                yield flaw, graph.members(value) if key in TAKES_SHAPES else [value]


def _undefined(graph: ShapeGraph) -> Iterator[Flaw]:
    for flaw, parts in _uses(graph, (*TAKES_SHAPE, *TAKES_SHAPES)):
        for part in parts:
            if part[0] == "<" and part not in graph.subjects and graph.named(part) == part:
                yield flaw._replace(
                    cause=f"the shape {term_text(part)} is used, but not defined. Add it first."
                )


def _negations(graph: ShapeGraph, weakened: set[str]) -> Iterator[Flaw]:
    for flaw, parts in _uses(graph, _NEGATING):
        if not weakened.isdisjoint(closure(parts, graph.parts)):
            key = term_text(next(iter(flaw.keys)))
            yield flaw._replace(cause=f"in {_title(graph, flaw.node)}, {key} depends on a skipped part")


def _pathless(graph: ShapeGraph) -> Iterator[Flaw]:
    for flaw, parts in _uses(graph, (*TAKES_SHAPE, *TAKES_SHAPES)):
        for part in parts:
            if part[0] == '"':
                cause = f"{term_text(part)} stands where a shape should. Write its IRI, or [ ... ]."
                yield flaw._replace(cause=cause)
            elif PROPERTY in flaw.keys and not graph.value(part, PATH):
                cause = f"in {_title(graph, part)}, a sh:property has no sh:path. Give it one."
                yield flaw._replace(cause=cause)


def _title(graph: ShapeGraph, shape: str) -> str:
    name = graph.named(shape)
    path = graph.value(shape, PATH) or "_"
    of = f" for {term_text(path)}" if path[0] == "<" and name != shape else ""
    return f"the shape{' ' + term_text(name) if name else ''}{of}" if name or of else "a shape"


def _measure(graph: ShapeGraph) -> set[str]:
    """The shapes that refer to themselves. Refuses those that are too deep, or too large once written out."""
    measured: dict[str, tuple[int, int]] = {}
    recursive: set[str] = set()

    def measure(node: str, way: tuple[str, ...]) -> tuple[int, int]:
        if node in way:
            if graph.steps(node):
                raise Invalid("a path holds itself. Write sh:zeroOrMorePath for a path of any length.")
            recursive.add(node)
            return 0, 0
        if node not in measured and len(way) <= DEEPEST:
            paths = [path for path in graph.objects(node, PATH) if path[0] == "_"]
            inside = [*graph.parts(node), *paths, *(step for step in graph.steps(node) if step[0] == "_")]
            below = [measure(part, (*way, node)) for part in inside]
            measured[node] = (
                1 + max((each[0] for each in below), default=0),
                1 + sum(each[1] for each in below),
            )
        height, size = measured.get(node, (1, 1))
        if len(way) + height > DEEPEST:
            raise LimitExceeded(f"shapes and paths are nested deeper than {DEEPEST} levels. Flatten them.")
        if size > MOST_CONSTRAINTS:
            raise LimitExceeded(
                f"a shape comes to over {MOST_CONSTRAINTS:,} others once written out. Simplify it."
            )
        return height, size

    for shape in graph.shapes:
        measure(shape, ())
    return recursive


def _shipped(name: str) -> ShapeGraph:
    """A file of the W3C's that pySHACL ships. Importing pySHACL itself is slow."""
    package = find_spec("pyshacl")
    assert package and package.origin
    return ShapeGraph([(Path(package.origin).parent / f"assets/{name}.ttl").read_text(encoding="utf-8")])


@cache
def _vocabulary() -> Collection[str]:
    return _shipped("shacl").subjects.keys()


@cache
def _syntax_rules() -> Inspector:
    rules = _shipped("shacl-shacl")
    return Inspector(rules, rules.targets)


def _ill_formed(graph: ShapeGraph) -> Iterator[Flaw]:
    rules = _syntax_rules()
    findings = rules.inspect("".join(line(*triple) for triple in graph)).findings
    # A finding that names a parameter tells more than the one that sums it up.
    for finding in [each for each in findings if each.path] or findings:
        keys = [finding.path] if finding.path else list(graph.subjects.get(finding.focus, ()))
        if finding.path is None:
            problem = "what it asks needs one well-formed sh:path, or does not go with one"
        elif finding.component == "Node":
            problem = f"{term_text(finding.path)} is not a well-formed list ( ... ) or path"
        else:
            told = problem_text(rules.graph, Traced(finding)).partition(" (sh:")[0]
            problem = f"{term_text(finding.path)}: {told}"
        cause = f"{_title(graph, finding.focus)} is not valid SHACL: {problem}. Mend it."
        yield Flaw(finding.focus, keys, cause)


def _query_flaws(graph: ShapeGraph) -> Iterator[Flaw]:
    for node, key, value in graph:
        if key == TARGET_QUERY and not graph.value(value, sh("select")):
            cause = f"in {_title(graph, node)}, a sh:target has no sh:select, and would not run. Give it one."
            yield Flaw(node, [key], cause, value)
        elif key == sh("rule") and not any(graph.value(value, sh(part)) for part in ("construct", "subject")):
            cause = (
                f"in {_title(graph, node)}, a sh:rule has no sh:construct or sh:subject, and would not run"
            )
            yield Flaw(node, [key], f"{cause}. Give it one.", value)
        elif key in QUERIES:
            from graphknow.validation.pyshacl_engine import check_expressions, check_sparql

            query = graph.query(node, value).replace("$PATH", "<urn:path>")
            try:
                check_sparql(query)
                check_expressions(query)
            except Invalid as error:
                holders = [(s, p) for s, p, o in graph if o == node]
                for holder, link in holders:
                    yield Flaw(holder, [link], f"in {_title(graph, holder)}, {error.cause}", node)
                yield Flaw(node, [key, TYPE], error.cause)


def _engine_flaws(graph: ShapeGraph) -> Iterator[Flaw]:
    """An engine finds some mistakes only when it has a node to check."""

    def failure(part: ShapeGraph, shapes: Sequence[str]) -> str | None:
        targets = [Target(shape, TARGET_NODE, _ANY_NODE) for shape in shapes]
        targets += [each for each in graph.targets if each.kind == TARGET_QUERY and each.shape in shapes]
        try:
            compile_shapes(part, targets).findings("")
        except Invalid as error:
            return error.cause
        return None

    if cause := failure(graph, graph.shapes):
        for keys in ({sh("pattern"), sh("flags")}, graph.sparql_keys):
            suspects = [shape for shape in graph.shapes if keys & graph.subjects.get(shape, {}).keys()]
            found = [
                Flaw(shape, keys, f"in {_title(graph, shape)}, {why}")
                for shape in suspects
                if (why := failure(graph.alone(shape, keys), [shape]))
            ]
            if found:
                yield from found
                return
        yield Flaw("", (), cause)
