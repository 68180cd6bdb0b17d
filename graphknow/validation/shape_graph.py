"""Shapes files read into one graph in which every shape has a name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache
from hashlib import blake2b
from sys import intern
from typing import NamedTuple

from pyoxigraph import BlankNode, Literal, RdfFormat, Triple, parse

from graphknow.errors import Invalid
from graphknow.model.assets import SHAPES
from graphknow.model.context import FIELD, PREFIXES, RDFS, XSD
from graphknow.model.iteration import closure
from graphknow.validation.triples import FIRST, SUBCLASS, TYPE, Triples, line, literal, sh

# Where the shapes that a file leaves unnamed get their names.
UNNAMED = "<urn:graphknow:shape:"
TRUE = f'"true"^^<{XSD}boolean>'

PATH = sh("path")
PROPERTY = sh("property")
NODE = sh("node")
TARGET_CLASS = sh("targetClass")
TARGET_NODE = sh("targetNode")
TARGET_SUBJECTS = sh("targetSubjectsOf")
TARGET_OBJECTS = sh("targetObjectsOf")
TARGET_QUERY = sh("target")
TARGETS = (TARGET_CLASS, TARGET_NODE, TARGET_SUBJECTS, TARGET_OBJECTS, TARGET_QUERY)
QUERIES = (sh("select"), sh("ask"))
QUALIFIED = sh("qualifiedValueShape")
TAKES_SHAPE = (PROPERTY, NODE, sh("not"), QUALIFIED)
TAKES_SHAPES = (sh("and"), sh("or"), sh("xone"))
COMPARISONS = (sh("equals"), sh("disjoint"), sh("lessThan"), sh("lessThanOrEquals"))
PATH_FORMS = tuple(
    sh(f"{form}Path") for form in ("alternative", "inverse", "zeroOrMore", "oneOrMore", "zeroOrOne")
)

# Lines that follow a stored file, one for each triple that does not count: its position, and why not.
SKIP = "\n# graphknow skips triple "
_SKIPPED = re.compile(rf"{SKIP}([0-9]+): (.*)")
# Rules are for inference. An engine that saw them would run them.
_OF_RULES = {sh(name) for name in ("rule", "subject", "predicate", "object", "construct", "condition")}
_RULE_TYPES = (sh("TripleRule"), sh("SPARQLRule"))
_OF_SPARQL = {*QUERIES, *map(sh, ("sparql", "parameter", "validator", "nodeValidator", "propertyValidator"))}
_ONTOLOGY, _IMPORTS = (f"<{PREFIXES['owl']}{name}>" for name in ("Ontology", "imports"))
_CLASSES = {f"<{RDFS}Class>", f"<{PREFIXES['owl']}Class>"}
_SHAPE_TYPES = {sh("NodeShape"), sh("PropertyShape")}
# On one line, so that the parser's line numbers are the file's.
_PREAMBLE = "".join(f"@prefix {name}: <{iri}> . " for name, iri in {"": FIELD, **PREFIXES}.items())


class Target(NamedTuple):
    shape: str
    kind: str
    term: str


@cache
def built_in(*names: str) -> tuple[str, ...]:
    """Shapes files that ship with the package. By default, those that every record must fit."""
    files = [SHAPES / f"{name}.ttl" for name in names or ("fact", "document")]
    return tuple(file.read_text(encoding="utf-8") for file in files)


def as_given(text: str) -> tuple[str, dict[int, str]]:
    """A stored file as it was added, and why each of its skipped triples is skipped, by position."""
    return _SKIPPED.sub("", text), {int(position): why for position, why in _SKIPPED.findall(text)}


# Each check of a new file builds a graph of its own from the same text.
@lru_cache(maxsize=4)
def read_turtle(text: str) -> tuple[tuple[str, str, str], ...]:
    """The triples of a shapes file that count. Blank nodes and relative IRIs are named after its text."""
    text, skipped = as_given(text)
    key = blake2b(text.encode(), digest_size=6).hexdigest()
    labels: dict[object, str] = {}

    def term(node: object) -> str:
        if type(node) is Triple:
            raise Invalid("shapes cannot hold triple terms (<< >>). Take them out.")
        if type(node) is BlankNode:
            return labels.setdefault(node, f"_:s{key}n{len(labels)}")
        return intern(str(node))

    try:
        quads = parse(_PREAMBLE + text, RdfFormat.TURTLE, base_iri=f"iri://shapes/{key}/")
        triples = ((term(quad.subject), term(quad.predicate), term(quad.object)) for quad in quads)
        return tuple(triple for position, triple in enumerate(triples) if position not in skipped)
    except SyntaxError as error:
        cause = ascii(error.msg.partition(": ")[2] or error.msg)[1:-1]
        raise Invalid(f"broken Turtle at line {error.lineno}: {cause}. Mend that line.") from None


def shape_name(blank: str) -> str:
    return f"{UNNAMED}{blank[2:]}>"


class ShapeGraph(Triples):
    """The union of some shapes files. A shape in one may use a named shape of another."""

    def __init__(self, texts: Iterable[str]) -> None:
        super().__init__()
        for text in texts:
            self.extend(read_turtle(text))
        found = self._find_shapes()
        names = {shape: shape_name(shape) for shape in found if shape[0] == "_"}
        triples = list(self)
        self.subjects.clear()
        self.extend((names.get(s, s), p, names.get(o, o)) for s, p, o in triples)
        self.shapes = [names.get(shape, shape) for shape in found]
        for shape in self.shapes:
            if any(map(self._is_class, self.objects(shape, TYPE))):
                self.extend([(shape, TARGET_CLASS, shape)])

    def _find_shapes(self) -> list[str]:
        declared = (
            subject
            for subject, described in self.subjects.items()
            if _SHAPE_TYPES.intersection(described.get(TYPE, ()))
            or any(key in described for key in (*TARGETS, *TAKES_SHAPE))
        )
        return closure(declared, self.parts)

    def part_for(self, shapes: Sequence[str]) -> ShapeGraph:
        """The graph less the shapes that these make no use of."""
        # Such a shape depends on its siblings, which it does not name.
        if any(sh("qualifiedValueShapesDisjoint") in described for described in self.subjects.values()):
            return self
        part = ShapeGraph(())
        part.shapes = closure(shapes, self.parts)
        for node in closure(part.shapes, self.unnamed_under):
            if node in self.subjects:
                part.subjects[node] = self.subjects[node]
        part.extend(triple for triple in self.hierarchy if triple[0] not in part.subjects)
        return part

    def with_shapes(self, shapes: Sequence[str]) -> ShapeGraph:
        """The graph less its other shapes. Unlike `part_for`, it keeps the queries and the components."""
        if any(self.value(shape, sh("qualifiedValueShapesDisjoint")) for shape in shapes):
            return self
        components = [node for node in self.subjects if self.value(node, sh("parameter"))]
        declared = closure(components, lambda node: self.objects(node, sh("parameter")))
        part, others = ShapeGraph(()), set(self.shapes).difference(shapes, declared)
        part.shapes = list(shapes)
        part.subjects = {node: described for node, described in self.subjects.items() if node not in others}
        return part

    def alone(self, shape: str, keys: Iterable[str]) -> ShapeGraph:
        """The graph with just one shape, which keeps only its path and these parameters."""
        part = self.with_shapes([])
        part.shapes = [shape]
        part.extend((shape, key, value) for key in (PATH, *keys) for value in self.objects(shape, key))
        return part

    def unnamed_under(self, node: str) -> list[str]:
        """The blank nodes and cells of lists that hold the parameters of a shape, one level down."""
        values = (value for values in self.subjects.get(node, {}).values() for value in values)
        return [value for value in values if value[0] == "_" or self.value(value, FIRST)]

    def parts(self, shape: str) -> list[str]:
        """The shapes that `shape` applies to its values."""
        lists = (head for key in TAKES_SHAPES for head in self.objects(shape, key))
        return [
            *(part for key in TAKES_SHAPE for part in self.objects(shape, key)),
            *(part for head in lists for part in self.members(head)),
        ]

    def steps(self, path: str) -> list[str]:
        """The nodes that a path is made of, one level down. A predicate has none."""
        if self.value(path, FIRST):
            return self.members(path)
        return [step for form in PATH_FORMS for step in self.objects(path, form)] if path[0] == "_" else []

    def reads(self, shapes: Iterable[str]) -> frozenset[str] | None:
        """The predicates whose triples can change what these shapes say. None if any can."""
        found = {TYPE, SUBCLASS}
        for shape in closure(shapes, self.parts):
            if TRUE in self.objects(shape, sh("closed")) or self.runs_sparql(shape):
                return None
            found.update(closure(self.objects(shape, PATH), self.steps))
            for key in (*COMPARISONS, TARGET_SUBJECTS, TARGET_OBJECTS):
                found.update(self.objects(shape, key))
        return frozenset(found)

    def runs_sparql(self, shape: str) -> bool:
        return not self.sparql_keys.isdisjoint(self.subjects.get(shape, ()))

    @cached_property
    def sparql_keys(self) -> set[str]:
        """sh:sparql, sh:target, and the parameters of the files' own constraint components."""
        parameters = (self.along(subject, (sh("parameter"), PATH)) for subject in self.subjects)
        return {sh("sparql"), TARGET_QUERY}.union(*parameters)

    def query(self, node: str, term: str) -> str:
        """The SPARQL in `term`, a value of `node`, after the prefixes that are declared for it."""
        text = value.value if (value := literal(term)) else ""
        holders = closure(self.objects(node, sh("prefixes")), lambda each: self.objects(each, _IMPORTS))
        declared = {}
        # Many files count on the declarations of their ontology, whatever sh:prefixes names.
        for holder in (*self._ontologies, *reversed(holders)):
            for each in self.objects(holder, sh("declare")):
                prefix, iri = (self.value(each, sh(key)) or "_" for key in ("prefix", "namespace"))
                if (name := literal(prefix)) and f"{name.value}:" in text:
                    declared[name.value] = namespace.value if (namespace := literal(iri)) else iri[1:-1]
        return "".join(f"PREFIX {name}: <{iri}>\n" for name, iri in declared.items()) + text

    @cached_property
    def _ontologies(self) -> list[str]:
        return [node for node, described in self.subjects.items() if _ONTOLOGY in described.get(TYPE, ())]

    def is_active(self, shape: str) -> bool:
        return TRUE not in self.objects(shape, sh("deactivated"))

    @cached_property
    def targets(self) -> list[Target]:
        return [
            Target(shape, kind, term)
            for shape in self.shapes
            if self.is_active(shape)
            for kind in TARGETS
            for term in self.objects(shape, kind)
        ]

    @cached_property
    def hierarchy(self) -> list[tuple[str, str, str]]:
        """The files' rdfs:subClassOf triples, which count as if they stood in the data."""
        return [triple for triple in self if triple[1] == SUBCLASS and triple[2][0] == "<"]

    @cached_property
    def _holders(self) -> dict[str, str]:
        return {part: shape for shape in self.shapes for part in self.parts(shape)}

    def named(self, shape: str) -> str | None:
        """The nearest shape around `shape` that its author named."""
        around = closure([shape], lambda part: [self._holders[part]] if part in self._holders else [])
        return next((each for each in around if each[0] == "<" and not each.startswith(UNNAMED)), None)

    def text(self, targets: Sequence[Target], *, sparql: bool = True) -> str:
        """The graph as an engine gets it, with these targets in place of its own."""
        shapes = set(self.shapes)
        left_out = {*TARGETS, *_OF_RULES, sh("prefixes"), *(() if sparql else _OF_SPARQL)}

        def is_kept(subject: str, predicate: str, value: str) -> bool:
            if predicate != TYPE:
                return predicate not in left_out
            if value == sh("ConstraintComponent"):
                return sparql
            # Implicit class targets have been made explicit, so that leaving targets out leaves none.
            return value not in _RULE_TYPES and not (subject in shapes and self._is_class(value))

        kept = (
            line(s, p, str(Literal(self.query(s, o))) if p in QUERIES else o)
            for s, p, o in self
            if is_kept(s, p, o)
        )
        aimed = [line(*target) for target in targets]
        # pySHACL does not know a shape by its sh:target alone.
        for shape in [shape for shape, kind, _ in targets if kind == TARGET_QUERY]:
            aimed.append(line(shape, TYPE, sh("PropertyShape" if self.value(shape, PATH) else "NodeShape")))
        return "".join((*kept, *aimed))

    def _is_class(self, kind: str) -> bool:
        return bool(_CLASSES.intersection(self.superclasses([kind])))
