"""Reads the rules in a file of SHACL shapes: sh:TripleRule and sh:SPARQLRule."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from graphknow.errors import GraphknowError, Invalid
from graphknow.model.iri import compact
from graphknow.sparql import algebra as a
from graphknow.sparql.inference import rules
from graphknow.sparql.inference.axioms import TYPE
from graphknow.sparql.rewrite import union_of
from graphknow.validation import shape_graph as s
from graphknow.validation.triples import FIRST, literal, sh

if TYPE_CHECKING:
    from graphknow.sparql.inference.theory import Declared

_THIS = ox.Variable("this")
_RULE, _CONSTRUCT = sh("rule"), sh("construct")
_PLACES = sh("subject"), sh("predicate"), sh("object")
_OPERATORS: dict[str, Any] = dict(zip(s.PATH_FORMS, "|^*+?", strict=True))
_DEEPEST = 20
# They constrain nothing.
_REMARKS = {s.PATH, *s.TARGETS, _RULE, *map(sh, ("name", "description", "message", "order", "severity"))}


def read_into(declared: Declared, file: str, text: str) -> None:
    """Each rule is named for its file and its shape."""
    graph = s.ShapeGraph([text])
    shapes = [each for each, said in graph.subjects.items() if _RULE in said and graph.is_active(each)]
    for position, shape in enumerate(shapes, 1):
        reader, constant = _Reader(graph, shape), list[a.Triple]()
        is_named = shape[0] == "<" and not shape.startswith(s.UNNAMED)
        name = f"{file}: {compact(shape[1:-1]) if is_named else f'shape {position}'}"
        for number, node in enumerate(filter(graph.is_active, graph.objects(shape, _RULE)), 1):
            try:
                query = reader.rule(node)
                # Large vocabularies give each class several rules that need only the target.
                if query.select.where.parts == reader.targets():
                    constant += rules.checked(name, query).query.template
                else:
                    declared.shape_rules.append(rules.checked(f"{name} ({number})", query))
            except GraphknowError as error:
                declared.unread[f"{name} ({number})"] = error.cause
        if constant:
            query = a.Query("CONSTRUCT", a.Select(a.Group(reader.targets())), template=tuple(constant))
            declared.shape_rules.append(rules.checked(name, query))
    named = [each for each in graph.hierarchy if shapes and not each[0].startswith(("_", s.UNNAMED))]
    declared.axioms.update({(_term(one), _term(p), _term(other)): file for one, p, other in named})


def _term(text: str) -> Any:
    if text[0] == "_" or text.startswith(s.UNNAMED):
        raise Invalid("it has a blank node where a name or a value must stand.")
    return ox.NamedNode(text[1:-1]) if text[0] == "<" else literal(text)


class _Reader:
    def __init__(self, graph: s.ShapeGraph, shape: str) -> None:
        self._graph, self._shape = graph, shape
        self._variables = (ox.Variable(f"_shacl{number}") for number in count())
        self._targets: tuple[a.Part, ...] = ()

    def targets(self) -> tuple[a.Part, ...]:
        if not self._targets:
            ways = [a.Group((each,)) for each in self._each_target()]
            self._targets = ways[0].parts if len(ways) == 1 else (union_of(ways),)
        return self._targets

    def _each_target(self) -> Iterator[a.Part]:
        def given(kind: str) -> Iterator[Any]:
            return map(_term, self._graph.objects(self._shape, kind))

        yield from (a.Triple(_THIS, TYPE, each) for each in given(s.TARGET_CLASS))
        yield from (a.Values((_THIS,), ((each,),)) for each in given(s.TARGET_NODE))
        yield from (a.Triple(_THIS, each, next(self._variables)) for each in given(s.TARGET_SUBJECTS))
        yield from (a.Triple(next(self._variables), each, _THIS) for each in given(s.TARGET_OBJECTS))
        for target in self._graph.objects(self._shape, s.TARGET_QUERY):
            yield a.Group((self._sparql(target, sh("select"), "SELECT").select,))

    def rule(self, node: str) -> a.Query:
        graph, parts = self._graph, list(self.targets())
        if _THIS not in a.in_scope(a.Group(tuple(parts))):
            raise Invalid("its shape has no target. Give it one, such as sh:targetClass.")
        for condition in graph.objects(node, sh("condition")):
            for each in graph.members(condition) if graph.value(condition, FIRST) else [condition]:
                parts += self._conforming(_THIS, each, _DEEPEST)
        if graph.value(node, _CONSTRUCT):
            query = self._sparql(node, _CONSTRUCT, "CONSTRUCT")
            if any(isinstance(each.predicate, ox.Variable) for each in query.template):
                # Vocabularies have these to do what the axioms do here, and each query would wait for them.
                raise Invalid("it does not name the predicate that it concludes. Add it with `rules add`.")
            # It is usual to pass over what is there already, which changes nothing.
            is_new = a.Filter(a.Exists(a.Group(query.template[:1]), negated=True))
            parts += [each for each in query.select.where.parts if each != is_new or query.template[1:]]
            parts = [a.Group((each,)) if isinstance(each, a.Select) else each for each in parts]
            return replace(query, select=replace(query.select, where=a.Group(tuple(parts))))
        if any(len(graph.objects(node, place)) != 1 for place in _PLACES):
            raise Invalid("it needs an sh:construct, or one each of sh:subject, sh:predicate and sh:object.")
        head = a.Triple(*(self._value(graph.objects(node, place)[0], parts, _DEEPEST) for place in _PLACES))
        if isinstance(head.predicate, ox.Literal):
            raise Invalid("its sh:predicate is a literal. Make it an IRI.")
        return a.Query("CONSTRUCT", a.Select(a.Group(tuple(parts))), template=(head,))

    def _sparql(self, node: str, key: str, form: str) -> a.Query:
        return rules.parse(self._graph.query(node, self._graph.value(node, key) or "_"), form)

    def _value(self, node: str, parts: list[a.Part], depth: int) -> Any:
        """A node expression. The patterns that it needs are added to `parts`."""
        graph = self._graph
        if node[0] != "_" and not node.startswith(s.UNNAMED):
            return _THIS if node == sh("this") else _term(node)
        if not (depth and (path := graph.value(node, s.PATH))):
            raise Invalid(
                "of node expressions, only constants, sh:this and sh:path can run. Use sh:construct."
            )
        start = self._value(graph.value(node, sh("nodes")) or sh("this"), parts, depth - 1)
        parts.append(a.Triple(start, self._path(path, depth), value := next(self._variables)))
        return value

    def _path(self, node: str, depth: int) -> Any:
        graph = self._graph
        if node[0] == "<":
            return _term(node)
        form = next((each for each in _OPERATORS if graph.value(node, each)), None)
        steps = graph.steps(node)
        steps = graph.members(steps[0]) if form and _OPERATORS[form] == "|" else steps
        if not (steps and depth):
            raise Invalid("it has a path that is malformed, or that holds itself.")
        return a.Path(_OPERATORS[form] if form else "/", tuple(self._path(each, depth - 1) for each in steps))

    def _conforming(self, node: ox.Variable, shape: str, depth: int) -> list[a.Part]:
        """Filters that pass the nodes which conform to the shape of an sh:condition."""
        graph = self._graph
        if not depth:
            raise Invalid("its sh:condition holds itself. Write the condition in an sh:construct.")
        path = graph.value(shape, s.PATH)
        value = next(self._variables) if path else node

        def reach(end: Any) -> a.Part:
            is_node = a.Filter(a.Call("SAMETERM", (node, end)))
            return a.Triple(node, self._path(path, depth), end) if path else is_node

        def exists(*parts: a.Part, negated: bool = False) -> a.Filter:
            return a.Filter(a.Exists(a.Group(parts), negated))

        def for_each(tests: list[a.Part]) -> list[a.Part]:
            return [exists(reach(value), exists(*tests, negated=True), negated=True)] if path else tests

        found: list[a.Part] = []
        for key, given in graph.subjects.get(shape, {}).items():
            for each in given if key.startswith(sh("")[:-1]) and key not in _REMARKS else ():
                count_ = (literal(each) or ox.Literal("")).value if path else ""
                if key in (s.PROPERTY, s.NODE):
                    found += for_each(self._conforming(value, each, depth - 1))
                elif key == sh("not"):
                    found += for_each([exists(*self._conforming(value, each, depth - 1), negated=True)])
                elif key == sh("class"):
                    found += for_each([exists(a.Triple(value, TYPE, _term(each)))])
                elif key == sh("hasValue"):
                    found.append(exists(reach(_term(each))))
                elif (key, count_) in ((sh("minCount"), "1"), (sh("maxCount"), "0")):
                    found.append(exists(reach(value), negated=count_ == "0"))
                elif key in _COMPARISONS:
                    found += for_each([a.Filter(a.Call(_COMPARISONS[key], (value, _term(each))))])
                else:
                    raise Invalid(f"{compact(key[1:-1])} cannot run in an sh:condition. Use sh:construct.")
        return found


_COMPARISONS = {
    sh("minInclusive"): ">=",
    sh("minExclusive"): ">",
    sh("maxInclusive"): "<=",
    sh("maxExclusive"): "<",
}
