"""Rewrites a query so that its patterns also match what follows from the axioms.

A pattern becomes the union of the stored patterns that imply it, and a transitive property becomes a path.
It stands in a SELECT DISTINCT, so that what follows in several ways counts once.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import pyoxigraph as ox

from graphknow.sparql import algebra as a
from graphknow.sparql.inference.axioms import SAME_AS, SUBCLASS, TYPE, Axioms, Link
from graphknow.sparql.rewrite import Fresh, opened, steps_of, totalled, union_of

# The predicate and the object of some triples. None stands for any.
Kind = tuple[ox.NamedNode | None, Any]
# The patterns of each way in which a triple can follow.
Ways = list[list[a.Part]]

# A longer table makes a query slow to read, so the stored axioms are walked instead.
# For a pattern that matches much, the walks take longer still.
_LONGEST_TABLE, _FOR_A_SCAN = 500, 100
_BY_CLASS = 3
ACCEPTED = ox.NamedNode("urn:graphknow:rules:sameAs")
# Oxigraph reads a table once for each row that it is joined with, unless it stands in a subquery.
_SHORT_TABLE = 200


def _either(ways: Ways) -> list[a.Part]:
    return ways[0] if len(ways) == 1 else [union_of([a.Group(tuple(way)) for way in ways])]


def _subquery(parts: Iterable[a.Part], variables: Iterable[ox.Variable]) -> a.Part:
    group, selected = a.Group(tuple(parts)), tuple(sorted(variables, key=str))
    if not selected:
        return a.Group((a.Filter(a.Exists(group)),))
    return a.Group((a.Select(group, selected, "DISTINCT"),))


def _has_blank(nodes: Iterable[Any]) -> bool:
    return any(isinstance(each, ox.BlankNode) for each in nodes)


def _among(variable: ox.Variable, nodes: Iterable[Any]) -> a.Values:
    return a.Values((variable,), tuple((each,) for each in nodes if isinstance(each, ox.NamedNode)))


def _table(one: ox.Variable, other: ox.Variable, pairs: Iterable[tuple[Any, Any]]) -> a.Part:
    table = a.Values((one, other), tuple(pair for pair in pairs if not _has_blank(pair)))
    return table if len(table.rows) <= _SHORT_TABLE else _subquery([table], table.variables)


def _unless(test: str, node: a.Node) -> list[a.Part]:
    return [a.Filter(a.Call("!", (a.Call(test, (node,)),)))] if isinstance(node, ox.Variable) else []


def _alternatives(paths: Sequence[a.Path | ox.NamedNode]) -> a.Path | ox.NamedNode:
    return paths[0] if len(paths) == 1 else a.Path("|", tuple(paths))


def _step(link: Link) -> a.Path | ox.NamedNode:
    step: ox.NamedNode = link.predicate
    return a.Path("^", (step,)) if link.backwards else step


def _is_triple(part: a.Part) -> bool:
    return isinstance(part, a.Triple)


def _breadth(known: Collection[ox.Variable], triple: a.Triple) -> int:
    """A guess at how much it matches, once these variables have values."""
    subject, value = (not isinstance(n, ox.Variable) or n in known for n in (triple.subject, triple.object))
    if subject:
        return 0 if value else 1
    return _BY_CLASS + 1 if not value else _BY_CLASS if triple.predicate == TYPE else 2


def simplified(triple: a.Triple, fresh: Fresh) -> Iterator[a.Part]:
    """A pattern as parts with no path but one that ends in *, + or ?."""
    subject, path, value = triple.subject, triple.predicate, triple.object
    if not isinstance(path, a.Path) or path.operator in "*+?":
        yield triple
    elif path.operator == "!":
        predicate, ways = fresh(), Ways()
        forward = [each for each in path.parts if not isinstance(each, a.Path)]
        backward = [each.parts[0] for each in path.parts if isinstance(each, a.Path)]
        for (start, end), barred in (((subject, value), forward), ((value, subject), backward)):
            if barred or not (ways or path.parts):
                test = a.Filter(a.Call("NOT IN", (predicate, *barred)))
                ways.append([a.Triple(start, predicate, end), test])
        yield a.Union(tuple(a.Group(tuple(way)) for way in ways))
    else:
        for step in steps_of(triple, fresh):
            yield from simplified(step, fresh) if isinstance(step, a.Triple) else [step]


class Expansion:
    """Rewrites one query. Afterwards `reads` has the kinds of triples that it can match outside GRAPH.

    With `sees_axioms`, the query's graphs hold the axioms too, so that it can walk them where they stand.
    `aliases` are the merged names, which the stored owl:sameAs would bring back. If it `has_proposals`,
    some of those triples do not count, so paths follow ACCEPTED instead.
    """

    def __init__(
        self,
        axioms: Axioms,
        sees_axioms: bool = False,
        aliases: Collection[str] = (),
        has_proposals: bool = False,
    ) -> None:
        self._has_proposals = has_proposals
        self._axioms = axioms
        self._sees_axioms = sees_axioms
        self._aliases = aliases
        # Of the pattern at hand: whether it matches little, and the variables that nothing else has bound.
        self._is_narrow, self._free = False, set[ox.Variable]()
        self._from_object = self._is_joined = False
        self.reads: set[Kind] = set()
        # Those that a path reads, but for which no path can stand. They must be there in full.
        self.unwritten: set[Kind] = set()

    def query(self, query: a.Query) -> a.Query:
        query = opened(query)
        self._fresh = Fresh(query)
        self._totalled = totalled(query)[1]
        return replace(query, select=self._inside(query.select, counted=True))

    def _inside(self, tree: Any, counted: bool) -> Any:
        """Unless the solutions are `counted`, it does not matter how often one is found."""

        def change(node: Any) -> Any:
            if isinstance(node, a.Exists):
                return replace(node, pattern=self._group(node.pattern, counted=False))
            return self._group(node, counted) if isinstance(node, a.Group) else node

        return a.transform(tree, change, skip=(a.Group, a.Exists, a.Graph, a.Values))

    def _group(self, group: a.Group, counted: bool) -> a.Group:
        simple = [
            new
            for part in group.parts
            for new in (simplified(part, self._fresh) if isinstance(part, a.Triple) else [part])
        ]
        # A filter holds for its whole group, and need not part the patterns around it.
        simple.sort(key=lambda part: isinstance(part, a.Filter))
        parts: list[a.Part] = []
        for is_run, run in groupby(simple, _is_triple):
            if is_run:
                parts += self._joined([each for each in run if isinstance(each, a.Triple)], parts, counted)
            else:
                parts += [self._inside(part, counted or isinstance(part, a.Select)) for part in run]
        return a.Group(tuple(parts))

    def _joined(self, triples: list[a.Triple], before: list[a.Part], counted: bool) -> list[a.Part]:
        """Each pattern joins the distinct solutions of those before it, so that repeats do not multiply."""
        # A subquery is not narrowed by what stands before it, so it gets a copy of the constants there.
        given = [each for each in before if isinstance(each, a.Values) and None not in a.walk(each.rows)]
        within: list[a.Part] = []
        beside: list[a.Part] = []
        bound, has_changed = set[ox.Variable](), False
        waiting = list(triples)
        while waiting:
            known = bound.union(*(each.variables for each in given))
            waiting.remove(triple := min(waiting, key=partial(_breadth, known)))
            self._is_narrow = _breadth(known, triple) < _BY_CLASS or not counted
            self._free = a.in_scope(triple) - known if counted else set()
            self._from_object = triple.subject in self._free and triple.object not in self._free
            self._is_joined = not known.isdisjoint(a.in_scope(triple))
            ways = self._ways(triple)
            is_stored = ways == [[triple]]
            has_changed |= not is_stored
            # An item that stands twice in an array is summed twice, which DISTINCT would undo.
            if triple.object in self._totalled and not isinstance(triple.predicate, a.Path):
                if is_stored:
                    beside.append(triple)
                elif triple.predicate != TYPE:
                    is_new = a.Filter(a.Exists(a.Group((triple,)), negated=True))
                    new = _subquery([a.Group(tuple(_either(ways))), is_new], a.in_scope(triple))
                    beside += _either([[triple], [new]])
                if is_stored or triple.predicate != TYPE:
                    continue
            bound |= a.in_scope(triple)
            within.append(triple if is_stored else a.Group(tuple(_either(ways))))
            if counted and not is_stored:
                constants = [each for each in given if bound.issuperset(each.variables)]
                within = [_subquery([*constants, *within], bound)]
        return [*within, *beside] if has_changed else list(triples)

    def _ways(self, triple: a.Triple) -> Ways:
        subject, predicate, value = triple.subject, triple.predicate, triple.object
        if isinstance(predicate, a.Path):
            walk = a.Triple(subject, self._path(predicate), value)
            return [[walk, *self._no_aliases(subject, value) * (walk != triple)]]
        if isinstance(predicate, ox.Variable):
            return self._by_any_name(triple, lambda s, o: self._any_property(s, predicate, o))
        return self._by_any_name(triple, lambda s, o: self._related(s, predicate, o))

    def _by_any_name(self, triple: a.Triple, ways: Callable[[Any, Any], Ways]) -> Ways:
        """The ways under each name that owl:sameAs gives the two ends."""
        places = [triple.subject, triple.predicate, triple.object]
        self._free = {each for each in self._free if places.count(each) == 1}
        return self._named(triple.subject, lambda start: self._named(triple.object, partial(ways, start)))

    def _named(self, node: a.Node, ways: Callable[[Any], Ways]) -> Ways:
        axioms, is_variable = self._axioms, isinstance(node, ox.Variable)
        if not (axioms.same and (is_variable or node in axioms.same)):
            return ways(node)
        stored = self._fresh()
        found = a.Group(tuple(_either(ways(stored))))
        if self._walks(axioms.same if is_variable else axioms.names(node), is_variable and axioms.same_pairs):
            walk = a.Triple(node, a.Path("+", (self._same_step(),)), stored)
            return [*ways(node), [walk, found, *self._no_aliases(node)]]
        if not isinstance(node, ox.Variable):
            return [[_among(stored, axioms.names(node)), found]]
        if node not in self._free or self._is_joined:
            return [*ways(node), [_table(node, stored, axioms.same_pairs), found]]
        # No other pattern narrows this one, so one copy of it will do.
        name, pairs = self._fresh(), (*axioms.same_pairs, *((each, each) for each in axioms.same))
        names = a.Optional(a.Group((_table(stored, name, pairs),)))
        return [[a.Group((found, names, a.Bind(a.Call("COALESCE", (name, stored)), node)))]]

    def _walks(self, nodes: Iterable[Any], table: Any) -> bool:
        """Whether to walk the stored axioms from these nodes. No table can name a blank one."""
        longest = _LONGEST_TABLE * (1 if self._is_narrow else _FOR_A_SCAN)
        return self._sees_axioms and (len(table or ()) > longest or _has_blank(nodes))

    def _no_aliases(self, *nodes: a.Node) -> list[a.Part]:
        # As text, since a merged name in a query stands for the canonical one.
        aliases = list(map(ox.Literal, self._aliases)) if self._axioms.same else []

        def test(node: ox.Variable) -> a.Part:
            is_other = a.Call("NOT IN", (a.Call("STR", (node,)), *aliases))
            return a.Filter(a.Call("||", (a.Call("!", (a.Call("ISIRI", (node,)),)), is_other)))

        return [test(node) for node in nodes if aliases and isinstance(node, ox.Variable)]

    def _any_property(self, subject: a.Node, predicate: ox.Variable, value: a.Node) -> Ways:
        self.reads.add((None, None))
        is_real = [a.Filter(a.Call("!=", (predicate, ACCEPTED)))] * self._has_proposals
        ways: Ways = [[a.Triple(subject, predicate, value), *is_real]]
        axioms, implied = self._axioms, list[tuple[Any, Link]]()
        for each in axioms.properties:
            links, chains = self._implying(each)
            if chains or any(link.predicate == TYPE for link in links):
                found = a.Group(tuple(_either(self._related(subject, each, value))))
                ways.append([_among(predicate, [each]), found])
            else:
                implied += [(each, link) for link in links[1:]]
        implied += [(one, Link(other)) for one, other in axioms.same_pairs]
        for backwards, (start, end) in ((False, (subject, value)), (True, (value, subject))):
            pairs = [(each, link.predicate) for each, link in implied if link.backwards == backwards]
            if pairs and not isinstance(subject, ox.Literal):
                stored, tests = self._fresh(), _unless("ISLITERAL", subject) * backwards
                ways.append([_table(predicate, stored, pairs), a.Triple(start, stored, end), *tests])
        return ways

    def _related(self, subject: a.Node, property: ox.NamedNode, value: a.Node) -> Ways:
        return self._members(subject, value) if property == TYPE else self._linked(subject, property, value)

    def _linked(self, subject: a.Node, property: ox.NamedNode, value: a.Node) -> Ways:
        """For rdf:type, these are the classes that are given outright."""
        links, chains = self._implying(property)
        ways = []
        for link in links:
            start, end = (value, subject) if link.backwards else (subject, value)
            is_class = link.predicate == TYPE != property
            found = self._members(start, end) if is_class else [[self._stored(start, link.predicate, end)]]
            if not (link.backwards and isinstance(subject, ox.Literal)):
                ways += [[*way, *_unless("ISLITERAL", subject) * link.backwards] for way in found]
        for chain in chains * (not isinstance(subject, ox.Literal)):
            tests = _unless("ISLITERAL", subject) * ("^" in a.walk(chain))
            tests += self._no_aliases(subject, value) * (property != SAME_AS)
            ways.append([a.Triple(subject, chain, value), *tests])
        return ways

    def _stored(self, subject: a.Node, property: ox.NamedNode, value: a.Node) -> a.Triple:
        # A literal has several spellings.
        self.reads.add((property, value if isinstance(value, ox.NamedNode) else None))
        return a.Triple(subject, property, value)

    def _implying(self, property: ox.NamedNode) -> tuple[list[Link], list[a.Path]]:
        """The single links that imply the property, and the chains of links that do."""
        axioms, chains, covered = self._axioms, [], set[Link]()
        links = axioms.implying([Link(property)])
        for link in links:
            if link.predicate in axioms.transitive and link not in covered:
                covered.update(steps := axioms.implying([link]))
                self.reads.update((each.predicate, None) for each in steps)
                step = _alternatives(list(map(_step, steps)))
                if axioms.same and link.predicate != SAME_AS:
                    onward = a.Path("*", (a.Path("|", (step, self._same_step())),))
                    # Oxigraph takes the single step first, so that stands at the end which is known.
                    chains.append(a.Path("/", (onward, step) if self._from_object else (step, onward)))
                else:
                    chains.append(a.Path("+", (step,)))
        return [link for link in links if link not in covered], chains

    def _same_links(self) -> list[Link]:
        return [Link(ACCEPTED)] if self._has_proposals else self._axioms.implying([Link(SAME_AS)])

    def _same_step(self) -> a.Path | ox.NamedNode:
        links = self._same_links()
        self.reads.update((link.predicate, None) for link in links)
        return _alternatives(list(map(_step, links)))

    def _members(self, subject: a.Node, class_: a.Node) -> Ways:
        axioms = self._axioms
        if isinstance(class_, ox.Variable):
            ways = self._linked(subject, TYPE, class_)
            if axioms.superclasses:
                ways.append([*self._typed(subject, given := self._fresh()), *self._above(given, class_)])
            for link, classes in axioms.classes_by_link.items():
                ways += [[*way, _among(class_, classes)] for way in self._starting(subject, link)]
            return ways
        below = axioms.below(class_)
        if len(below) == 1:
            ways = self._linked(subject, TYPE, class_)
        elif self._walks(below, ()):
            given = self._fresh()
            ways = [[_among(given, below), *self._typed(subject, given)]]
            ways.append([*self._walk_up(given, class_), *self._typed(subject, given)])
        else:
            ways = [[_among(given := self._fresh(), below), *self._typed(subject, given, below)]]
        for link in axioms.implying(link for each in below for link in axioms.typing.get(each, ())):
            ways += self._starting(subject, link)
        return ways

    def _typed(self, subject: a.Node, class_: ox.Variable, among: Iterable[Any] = (None,)) -> list[a.Part]:
        """The node has the class outright, which the caller knows to be `among` these."""
        before, self.reads = self.reads, set()
        found = a.Group(tuple(_either(self._linked(subject, TYPE, class_))))
        self.reads = before | (self.reads - {(TYPE, None)}) | {(TYPE, each) for each in among}
        return [found]

    def _above(self, given: ox.Variable, class_: ox.Variable) -> list[a.Part]:
        axioms = self._axioms
        if self._walks(axioms.superclasses, axioms.class_pairs):
            return [*self._walk_up(given, class_), *_unless("ISBLANK", class_), *self._no_aliases(class_)]
        return [_table(given, class_, axioms.class_pairs)]

    def _walk_up(self, given: ox.Variable, class_: a.Node) -> list[a.Part]:
        links = [*self._axioms.implying([Link(SUBCLASS)]), *self._same_links() * bool(self._axioms.same)]
        self.reads.update((link.predicate, None) for link in links)
        return [a.Triple(given, a.Path("+", (_alternatives(list(map(_step, links))),)), class_)]

    def _starting(self, node: a.Node, link: Link) -> Ways:
        if not link.backwards:
            return [[self._stored(node, link.predicate, self._fresh())]]
        if isinstance(node, ox.Literal):
            return []
        return [[self._stored(self._fresh(), link.predicate, node), *_unless("ISLITERAL", node)]]

    def _path(self, path: a.Path | ox.NamedNode) -> a.Path | ox.NamedNode:
        """A part of a path that repeats. It has to stay a path."""
        axioms = self._axioms
        if isinstance(path, a.Path) and path.operator != "!":
            return replace(path, parts=tuple(map(self._path, path.parts)))
        if isinstance(path, a.Path) or (path == TYPE and axioms.changes(TYPE)):
            self.unwritten.add(kind := (None if isinstance(path, a.Path) else TYPE, None))
            self.reads.add(kind)
            return path
        links, chains = self._implying(path)
        self.reads.update((link.predicate, None) for link in links)
        step = _alternatives([*map(_step, links), *chains])
        if not axioms.same:
            return step
        return a.Path("/", (same := a.Path("*", (self._same_step(),)), step, same))
