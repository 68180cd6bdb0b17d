"""Rules: what one may say, which depend on which, and in what order they run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyoxigraph as ox

from graphknow.errors import Invalid
from graphknow.model.context import SEARCH
from graphknow.sparql import algebra as a
from graphknow.sparql.guard import check_syntax, prepare
from graphknow.sparql.inference.axioms import SUBCLASS, TYPE
from graphknow.sparql.inference.expansion import Kind
from graphknow.sparql.oxigraph import algebra_of
from graphknow.sparql.rewrite import opened

_TYPE_OR_ABOVE = a.Path("/", (TYPE, a.Path("*", (SUBCLASS,))))
_UNSTEADY = frozenset({"NOW", "RAND", "UUID", "STRUUID", "BNODE", "SAMPLE"})
# Their value is one of their arguments, or true or false.
_CHOOSING = frozenset({"IF", "COALESCE"})
_TESTS = frozenset({"=", "!=", "<", ">", "<=", ">=", "&&", "||", "!", "IN", "NOT IN", "BOUND"})


@dataclass(frozen=True, eq=False)
class Rule:
    """A CONSTRUCT query whose triples count as if they were stored."""

    name: str
    query: a.Query

    @cached_property
    def concludes(self) -> set[Kind]:
        return {(_named(each.predicate), _named(each.object)) for each in self.query.template}

    @cached_property
    def negated(self) -> a.Group:
        """The patterns for which a further match can take a conclusion away."""
        return a.Group(tuple(_negated(self.query.select)))

    @cached_property
    def makes_values(self) -> bool:
        """Whether it can conclude something about a term that no triple has yet."""
        binds = [each for each in a.walk(self.query.select) if isinstance(each, a.Bind)]
        made = set[ox.Variable]()
        while more := {each.variable for each in binds if _is_new(each.expression, made)} - made:
            made |= more
        return not made.isdisjoint(a.variables(self.query.template))

    @cached_property
    def transitive(self) -> ox.NamedNode | None:
        """The property, if the rule says only that it is transitive. A path is much quicker at that."""
        select = self.query.select
        match self.query.template, select.where.parts:
            case (a.Triple(start, ox.NamedNode() as p, end) as head,), (a.Triple(), a.Triple()) as body:
                middle = a.variables(body) - a.variables(head)
                if len(a.variables(body)) == 3 and len(middle) == 1 and select == a.Select(select.where):
                    (via,) = middle
                    return p if set(body) == {a.Triple(start, p, via), a.Triple(via, p, end)} else None
        return None


def _named(node: object) -> ox.NamedNode | None:
    return node if isinstance(node, ox.NamedNode) else None


def _is_new(expression: a.Expression, made: set[ox.Variable]) -> bool:
    match expression:
        case a.Call(function, arguments) if function in _CHOOSING:
            return any(_is_new(each, made) for each in arguments[function == "IF" :])
        case a.Call(function):
            return function not in _TESTS
    return isinstance(expression, a.Aggregate) or expression in made


def is_plain(select: a.Select) -> bool:
    """Whether it neither groups nor cuts its solutions."""
    modifiers = select.projection, select.having, select.order_by
    has_aggregate = any(isinstance(each, a.Aggregate) for each in a.walk(modifiers))
    return not (has_aggregate or select.group_by or select.offset) and select.limit is None


def _negated(tree: object) -> Iterator[a.Part]:
    for node in a.walk(tree, skip=(a.Optional, a.Minus, a.Exists, a.Filter, a.Select)):
        match node:
            case a.Filter(a.Exists(pattern, False)):
                yield from _negated(pattern)
            case a.Filter(condition):
                yield from _negated(condition)
            case a.Optional(pattern) | a.Minus(pattern) | a.Exists(pattern):
                yield pattern
            case a.Select() if is_plain(node):
                yield from _negated((node.where, node.projection, node.having))
            case a.Select():
                yield a.Group((node,))


def parse(text: str, form: str = "CONSTRUCT") -> a.Query:
    prepared = prepare(text)
    if prepared.risky:
        raise Invalid("it is too long, or nested too deeply. Split it into several rules.")
    check_syntax(prepared)
    query = algebra_of(prepared)
    if isinstance(query, str):
        raise Invalid(f"{query}. Write it in plain SPARQL 1.1.")
    if query.form != form:
        raise Invalid(f"it is a {query.form} query. Write it as {form} ... WHERE ...")
    if query.default_graphs or query.named_graphs or prepared.system_graphs:
        raise Invalid("a rule reads the graphs of whoever asks, so it takes no FROM and no system graph.")
    return query


def checked(name: str, query: a.Query) -> Rule:
    """Raises Invalid for what no other rule can make right."""
    if any(isinstance(each, ox.BlankNode) for each in a.walk(query.template)):
        raise Invalid(
            "it concludes a new blank node each time, so it might not end. "
            'Give the node a name, as with BIND(IRI(CONCAT(STR(?x), "/part")) AS ?part).'
        )
    for each in a.walk(query.select):
        if isinstance(each, a.Call | a.Aggregate) and each.function in _UNSTEADY:
            raise Invalid(
                f"{each.function} can give another value each time, so its conclusions would not follow "
                "from the facts. Use it in the query instead."
            )
    if ox.NamedNode(SEARCH) in a.walk(query):
        raise Invalid("what gk:search finds does not follow from triples. Use it in the query instead.")
    if not query.template:
        raise Invalid("it concludes nothing. Put a triple between the braces of CONSTRUCT.")
    bound = a.in_scope(a.Group((query.select.where, *filter(None, [query.select.values]))))
    if unbound := a.variables(query.template) - bound:
        raise Invalid(f"nothing in its WHERE gives {min(map(str, unbound))} a value. Check the spelling.")
    return Rule(name, opened(query if _totals(query) else a.transform(query, _without_walk)))


def _totals(query: a.Query) -> bool:
    return not all(is_plain(each) for each in a.walk(query) if isinstance(each, a.Select))


def _without_walk(node: Any) -> Any:
    """Rules are often written for stores that infer nothing. Here rdf:type has the superclasses already."""
    return TYPE if isinstance(node, a.Path) and node == _TYPE_OR_ABOVE else node


def renamed(rule: Rule, canonical: dict[str, str]) -> Rule:
    """With the canonical names for merged ones, as the triples have them."""

    def node(term: Any) -> Any:
        is_alias = isinstance(term, ox.NamedNode) and term.value in canonical
        return ox.NamedNode(canonical[term.value]) if is_alias else term

    def change(part: Any) -> Any:
        return (
            replace(part, subject=node(part.subject), object=node(part.object))
            if type(part) is a.Triple
            else node(part)
        )

    return Rule(rule.name, a.transform(rule.query, change, skip=(a.Triple, a.Path))) if canonical else rule


class Index:
    """Finds the rules that have one of some kinds of triples, among their conclusions or their patterns."""

    def __init__(self, kinds: Iterable[tuple[Rule, Iterable[Kind]]]) -> None:
        self._rules: dict[Any, dict[Any, list[Rule]]] = defaultdict(lambda: defaultdict(list))
        for rule, its in kinds:
            for predicate, value in its:
                self._rules[predicate][value].append(rule)

    def meeting(self, kinds: Collection[Kind]) -> list[Rule]:
        found: dict[Rule, None] = {}
        for predicate, value in kinds:
            for by_value in _matching(self._rules, predicate):
                for rules in _matching(by_value, value):
                    found.update(dict.fromkeys(rules))
        return list(found)


def _matching(table: dict[Any, Any], key: object) -> Iterable[Any]:
    return table.values() if key is None else [table[each] for each in (key, None) if each in table]
