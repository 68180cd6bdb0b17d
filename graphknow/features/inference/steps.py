"""The ways in which one triple follows in one step from others."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple, cast

import pyoxigraph as ox

from graphknow.caller import Caller
from graphknow.sparql import algebra as a
from graphknow.sparql.inference import axioms as x
from graphknow.sparql.inference.axioms import TYPE, Link, Statement
from graphknow.sparql.inference.rules import is_plain
from graphknow.sparql.inference.theory import Theory
from graphknow.sparql.literals import masked_datatype
from graphknow.sparql.results import Rows
from graphknow.sparql.rewrite import Fresh
from graphknow.sparql.unparser import prepared

Binding = dict[ox.Variable, Any]

_S, _P, _O = map(ox.Variable, "spo")
_TRUE = ox.Literal(True)
_OWN_SCOPE = a.Filter, a.Minus, a.Bind, a.Select
# Any one link puts a node in a domain or a range. So many are compared for the most confident.
_LINKS_COMPARED = 20
_NAMES = {
    x.SUBCLASS: "subclass",
    x.SUBPROPERTY: "subproperty",
    x.DOMAIN: "domain",
    x.RANGE: "range",
    x.EQUIVALENT_CLASS: "equivalent class",
    x.EQUIVALENT_PROPERTY: "equivalent property",
    x.INVERSE: "inverse",
    x.SAME_AS: "same as",
    TYPE: "symmetric",
}


class Step(NamedTuple):
    """A premise's predicate may be a path, which has steps of its own. Those have no `rule`."""

    rule: str
    premises: tuple[Statement, ...]


class Steps:
    """It asks the caller's own queries, and so finds nothing that the caller may not read."""

    def __init__(self, caller: Caller, theory: Theory) -> None:
        self._caller, self._theory, self._axioms = caller, theory, theory.axioms
        self._matches: dict[tuple[Statement, bool], list[Statement]] = {}
        self._rows: dict[Hashable, list[Binding]] = {}

    def matching(self, subject: Any, predicate: Any, value: Any, infer: bool = True) -> list[Statement]:
        """The triples that hold. None matches any term."""
        if (key := ((subject, predicate, value), infer)) not in self._matches:
            ends = {name: term for name, term in ((_S, subject), (_O, value)) if term is not None}
            named = {name: term for name, term in ends.items() if not isinstance(term, ox.BlankNode)}
            pattern = a.Triple(named.get(_S, _S), predicate or _P, named.get(_O, _O))
            blanks = {name: term for name, term in ends.items() if name not in named}
            rows = self._solutions(a.Group((pattern,)), blanks, infer)
            self._matches[key] = [(r.get(_S, subject), r.get(_P, predicate), r.get(_O, value)) for r in rows]
        return self._matches[key]

    def _solutions(self, group: a.Group, binding: Binding, infer: bool = True) -> list[Binding]:
        """Those that agree with the binding, in one order. No query can name a blank node."""
        named = {name: term for name, term in binding.items() if not isinstance(term, ox.BlankNode)}
        iris = {name: term for name, term in named.items() if isinstance(term, ox.NamedNode)}
        tests = [a.Filter(a.Call("SAMETERM", pair)) for pair in named.items()]

        def narrowed(node: Any) -> Any:
            if not isinstance(node, a.Group):
                return node
            first = tuple(takewhile(lambda part: isinstance(part, a.Triple), node.parts))
            given = [a.Values((name,), ((named[name],),)) for name in named if name in a.variables(first)]
            # With owl:sameAs, a constant narrows a pattern much sooner than VALUES does.
            constant = a.transform(first, lambda each: iris.get(each, each))
            return a.Group((*given, *constant, *node.parts[len(first) :]))

        where = a.Group((a.transform(group, narrowed, skip=_OWN_SCOPE), *tests))
        query = prepared(a.Query("SELECT", a.Select(where, None, "DISTINCT")))
        rows = cast("Rows", self._caller.inferring(infer).answer(query))
        variables = list(map(ox.Variable, rows.variables))
        found = [
            {name: term for name, term in zip(variables, row, strict=True) if term is not None}
            for row in rows.solutions
        ]
        blanks = binding.items() - named.items()
        return sorted(
            (row for row in found if blanks <= row.items()), key=lambda r: list(map(str, r.values()))
        )

    def _ends(self, subject: Any, predicate: Any) -> list[Any]:
        return [value for _, _, value in self.matching(subject, predicate, None)]

    def _between(self, subject: Any, first: Any, second: Any, value: Any) -> list[Any]:
        starts = {start for start, _, _ in self.matching(None, second, value)}
        return [each for each in self._ends(subject, first) if each in starts]

    def to(self, triple: Statement) -> Iterator[Step]:
        """A premise need not hold. Then nothing proves it, and its step is of no use."""
        if isinstance(triple[1], a.Path):
            yield from (Step("", tuple(premises)) for premises in self._along(*triple))
        else:
            yield from self._by_axioms(*triple)
            yield from self._by_rules(triple)

    def _by_axioms(self, subject: Any, predicate: Any, value: Any) -> Iterator[Step]:
        axioms = self._axioms

        def step(premise: Statement, axiom: Statement) -> Step:
            return Step(_NAMES[axiom[1]], (premise, axiom))

        for link, axiom in axioms.subproperties.get(Link(predicate), {}).items():
            start, end = (value, subject) if link.backwards else (subject, value)
            yield step((start, link.predicate, end), axiom)
        if predicate == TYPE:
            for below, axiom in axioms.subclasses.get(value, {}).items():
                if isinstance(below, ox.BlankNode) or below in self._ends(subject, TYPE):
                    yield step((subject, TYPE, below), axiom)
            for link, axiom in axioms.typing.get(value, {}).items():
                if isinstance(link.predicate, ox.NamedNode):
                    start, end = (None, subject) if link.backwards else (subject, None)
                    found = self.matching(start, link.predicate, end)
                    yield from (step(each, axiom) for each in found[:_LINKS_COMPARED])
        if predicate in axioms.transitive and not isinstance(subject, ox.Literal):
            axiom = predicate, TYPE, x.TRANSITIVE
            for middle in self._next(subject, predicate, value):
                yield Step("transitive", ((subject, predicate, middle), (middle, predicate, value), axiom))
        if predicate != x.SAME_AS:
            for name in axioms.same.get(subject, ()):
                yield step((name, predicate, value), (subject, x.SAME_AS, name))
            for name in axioms.same.get(value, ()):
                yield step((subject, predicate, name), (value, x.SAME_AS, name))

    def _next(self, subject: Any, predicate: Any, value: Any) -> list[Any]:
        """The first stops of the chains between the two. Trying every stop would take quadratic time."""
        links = self._axioms.implying([Link(predicate)])
        if self._theory.concluding([(link.predicate, None) for link in links]):
            return self._between(subject, predicate, predicate, value)
        found = []
        for each, backwards in links:
            start, end = (None, subject) if backwards else (subject, None)
            found += [
                triple[0 if backwards else 2] for triple in self.matching(start, each, end, infer=False)
            ]
        starts = {start for start, _, _ in self.matching(None, predicate, value)}
        return [each for each in found if each in starts]

    def _along(self, subject: Any, path: a.Path, value: Any) -> Iterator[list[Statement]]:
        first, *rest = path.parts or [TYPE]
        if path.operator == "^":
            yield [(value, first, subject)]
        elif path.operator == "!":
            for start, end, turned in ((subject, value, False), (value, subject, True)):
                barred = [each for each in path.parts if isinstance(each, a.Path) == turned]
                names = set(a.walk(tuple(barred)))
                if barred or not (turned or path.parts):
                    yield from ([each] for each in self.matching(start, None, end) if each[1] not in names)
        elif path.operator != "/":
            yield from [[]] * (path.operator in "*?" and subject == value)
            yield from ([(subject, each, value)] for each in path.parts)
        if path.operator in "/*+":
            onward = (
                a.Path("+", path.parts) if not rest else a.Path("/", tuple(rest)) if rest[1:] else rest[0]
            )
            for middle in self._between(subject, first, onward, value):
                yield [(subject, first, middle), (middle, onward, value)]

    def _by_rules(self, triple: Statement) -> Iterator[Step]:
        for rule in self._theory.concluding([(triple[1], triple[2])]):
            for head in rule.query.template:
                if (binding := _unified(head, triple)) is not None:
                    for premises in self._premises(rule.query.select.where, binding):
                        yield Step(rule.name, tuple(dict.fromkeys(premises)))

    def _premises(self, group: a.Group, binding: Binding) -> Iterator[list[Statement]]:
        """The triples that each solution has matched."""
        fresh, marks = Fresh((group, *binding)), {}

        def mark(node: Any) -> Any:
            """A variable tells whether the group is part of the solution."""
            if not isinstance(node, a.Group):
                return node
            marks[variable := fresh()] = node.parts
            parts = (node,) if any(isinstance(part, a.Select) for part in node.parts) else node.parts
            return a.Group((*parts, a.Bind(_TRUE, variable)))

        marked = a.transform(group, mark, skip=_OWN_SCOPE)
        given = {name: binding[name] for name in binding.keys() & a.in_scope(group)}
        # A simple pattern holds for all the names of a node or for none, so one query answers for them all.
        exact = a.variables(tuple(part for part in group.parts if not _is_simple(part)))
        asked = {
            name: term if name in exact else min(self._axioms.names(term), key=str)
            for name, term in given.items()
        }
        if (key := (marked, frozenset(asked.items()))) not in self._rows:
            self._rows[key] = self._solutions(marked, asked)
        for row in self._rows[key]:
            parts = [part for variable, parts in marks.items() if variable in row for part in parts]
            yield [each for part in parts for each in self._matched(part, row | given)]

    def _matched(self, part: a.Part, row: Binding) -> Iterable[Statement]:
        match part:
            case a.Triple(subject, predicate, value):
                return [(row.get(subject, subject), row.get(predicate, predicate), row.get(value, value))]  # type: ignore[arg-type]
            case a.Filter(a.Exists(pattern, False)):
                outer = [a.Values((name,), ((row[name],),)) for name in a.variables(pattern) & row.keys()]
                given = [each for each in outer if not isinstance(each.rows[0][0], ox.BlankNode)]
                return next(self._premises(replace(pattern, parts=(*given, *pattern.parts)), row), [])
            case a.Select():
                found = self._premises(part.where, {v: row[v] for v in a.projected(part) if v in row})
                return next(found, []) if is_plain(part) else [each for some in found for each in some]
        return []


def _is_simple(part: a.Part) -> bool:
    return isinstance(part, a.Triple) and not isinstance(part.predicate, a.Path)


def _unified(head: a.Triple, triple: Statement) -> Binding | None:
    binding: Binding = {}
    for node, term in zip((head.subject, head.predicate, head.object), triple, strict=True):
        if as_stored(binding.setdefault(node, term) if isinstance(node, ox.Variable) else node) != term:
            return None
    return binding


def as_stored(term: Any) -> Any:
    """Queries give one spelling for each value, so that 01 and 1 are the same."""
    if not isinstance(term, ox.Literal) or masked_datatype(term.datatype.value) != term.datatype.value:
        return term
    (store := ox.Store()).add(ox.Quad(TYPE, TYPE, term))
    return next(iter(store)).object
