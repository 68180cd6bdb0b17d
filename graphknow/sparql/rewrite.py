"""Changes to a query's algebra, so that an engine gives the answer that was meant.

`bound` comes before either engine. `for_oxigraph` mends what Oxigraph alone gets wrong or does slowly.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice, takewhile
from typing import Any

import pyoxigraph as ox

from graphknow.model.context import XSD
from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.iteration import batched
from graphknow.sparql import algebra as a
from graphknow.sparql import exact
from graphknow.sparql.literals import INTEGER_TYPES, MASK, REPEAT, Mends, masked_datatype
from graphknow.sparql.parser import Unparsed

_TRUE, _FALSE = ox.Literal(True), ox.Literal(False)
_NUMERIC = {exact.INTEGER, exact.DECIMAL, exact.DOUBLE, exact.FLOAT}
# An expression is written twice, for Oxigraph's function and for ours, only up to this size.
_LARGEST_REPEATED = 200
# Oxigraph walks a UNION by recursion.
_MOST_BRANCHES = 50
# The arguments, from this position on, that a function takes as terms rather than as values.
_TAKES_TERMS = {"BOUND": 0, "SAMETERM": 0, "DATATYPE": 0, "COALESCE": 0, "TRIPLE": 0, "STR": 0, "IF": 1}


class Fresh:
    """Variables that the query does not have."""

    def __init__(self, tree: object) -> None:
        taken = a.variables(tree)
        self._names = (name for number in count() if (name := ox.Variable(f"_{number}")) not in taken)

    def __call__(self) -> ox.Variable:
        return next(self._names)


def _each(tree: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    return a.transform(tree, lambda node: change(node) if isinstance(node, kind) else node)


def _each_part(query: a.Query, change: Callable[[a.Part], list[a.Part]]) -> a.Query:
    def group(node: a.Group) -> a.Group:
        return a.Group(tuple(new for part in node.parts for new in change(part)))

    return replace(query, select=_each(query.select, a.Group, group))


def opened(query: a.Query) -> a.Query:
    """The same query with no * and no blank node in a pattern, so that patterns can be added and moved."""
    select = _each(
        query.select,
        a.Select,
        lambda each: each if each.projection else replace(each, projection=tuple(a.projected(each))),
    )
    if query.form != "SELECT":
        described = query.described or (select.projection if query.form == "DESCRIBE" else ())
        query, select = replace(query, described=described), replace(select, projection=None)
    fresh, variables = Fresh(query), {}
    for node in a.walk(select):
        if isinstance(node, ox.BlankNode) and node not in variables:
            variables[node] = fresh()
    return replace(query, select=_each(select, ox.BlankNode, variables.__getitem__))


def bound(query: a.Query, parameters: Mapping[ox.NamedNode, a.Constant]) -> a.Query:
    """A template with its parameters bound, in which the fraction 0.15 also matches JSON's, a double."""
    if parameters:
        if any(isinstance(each, a.Minus) for each in a.walk(query)):
            query = _sharing_with_minus(opened(query), parameters)
        query = _each(query, ox.NamedNode, lambda iri: parameters.get(iri, iri))
    patterns = [each for each in a.walk(query) if isinstance(each, a.Triple | a.Path)]
    for each in patterns:
        steps = each.parts if isinstance(each, a.Path) else (each.predicate,)
        if any(isinstance(step, ox.Literal) for step in steps):
            raise Unparsed("a literal stands for a property")
    if any(isinstance(each, a.Triple) and _as_fraction(each.object) for each in patterns):
        return _matching(opened(query), _as_fraction)
    return query


def _sharing_with_minus(query: a.Query, parameters: Collection[ox.NamedNode]) -> a.Query:
    """MINUS compares only rows that share a variable, so a parameter in it counts as one on both sides."""
    fresh, shared = Fresh(query), set()

    def variable() -> ox.Variable:
        shared.add(name := fresh())
        return name

    def mark(node: Any) -> Any:
        if isinstance(node, a.Group) and any(
            isinstance(part, a.Triple) and any(each in parameters for each in a.walk(part))
            for part in node.parts
        ):
            return a.Group((a.Values((variable(),), ((_TRUE,),)), *node.parts))
        if isinstance(node, a.Select) and any(
            isinstance(each, a.Bind) and each.expression in parameters for each in node.projection or ()
        ):
            return replace(node, projection=(*(node.projection or ()), a.Bind(_TRUE, variable())))
        return node

    def share(part: a.Part) -> list[a.Part]:
        if not isinstance(part, a.Minus):
            return [part]
        pattern = a.transform(part.pattern, mark)
        names = tuple(sorted(a.in_scope(pattern) & shared, key=str))
        return [a.Values(names, ((_TRUE,) * len(names),)), a.Minus(pattern)] if names else [part]

    return _each_part(query, share)


def _as_fraction(node: a.Node) -> list[ox.Literal]:
    if isinstance(node, ox.Literal) and node.datatype == exact.DECIMAL:
        with suppress(ValueError):
            return [node, ox.Literal(float(node.value))]
    return []


def _matching(query: a.Query, spellings: Callable[[a.Node], list[ox.Literal]]) -> a.Query:
    """A pattern's object matches each of its spellings, if it has any."""
    fresh = Fresh(query)

    def change(part: a.Part) -> list[a.Part]:
        if isinstance(part, a.Triple) and (terms := spellings(part.object)):
            variable = fresh()
            return [a.Values((variable,), tuple((term,) for term in terms)), replace(part, object=variable)]
        return [part]

    return _each_part(query, change)


def for_oxigraph(query: a.Query, mends: Mends) -> a.Query:
    query = opened(query)
    query = replace(query, select=_scoping_exists(query.select, Fresh(query), set()))
    query = replace(query, select=_each(query.select, a.Group, _into_unions))
    if mends.repeated:
        query = _with_repeats(query, mends.repeated)
    query = _counting_variables(query)
    if mends.graphs is not None:
        query = _by_graph(query, mends.graphs, mends.common_is_default)
    if mends.masks:
        query = _each(_matching(query, _under_masks), ox.Literal, _masked)
        query = a.transform(query, _unmasking)
    if mends.numbers:
        query = a.transform(query, _exact)
    return query


def _scoping_exists(tree: Any, fresh: Fresh, outer: set[ox.Variable]) -> Any:
    """Oxigraph lets EXISTS see variables from outside its group, so those that it must not see are renamed.

    `outer` are the variables that an EXISTS around the tree has given values.
    """

    def expression(tree: Any, visible: set[ox.Variable]) -> Any:
        def change(node: Any) -> Any:
            if not isinstance(node, a.Exists):
                return node
            names = {each: fresh() for each in sorted(a.variables(node) - visible, key=str)}
            pattern = _each(node.pattern, ox.Variable, lambda each: names.get(each, each))
            return replace(node, pattern=_scoping_exists(pattern, fresh, visible))

        return a.transform(tree, change, skip=(a.Exists,))

    def group(node: a.Group, left: set[ox.Variable]) -> a.Group:
        """The filters of an OPTIONAL also see what stands to its `left`."""
        parts: list[a.Part] = []
        for part in node.parts:
            before = a.in_scope(a.Group(tuple(parts)))
            if isinstance(part, a.Filter):
                parts.append(expression(part, outer | left | a.in_scope(node)))
            elif isinstance(part, a.Bind):
                parts.append(expression(part, outer | before))
            elif isinstance(part, a.Optional):
                parts.append(a.Optional(group(part.pattern, before)))
            else:
                parts.append(_scoping_exists(part, fresh, outer))
        return a.Group(tuple(parts))

    if not any(isinstance(each, a.Exists) for each in a.walk(tree, skip=(a.Values, a.Triple))):
        return tree
    return a.transform(
        tree, lambda node: group(node, set()) if isinstance(node, a.Group) else node, skip=(a.Group, a.Exists)
    )


def _into_unions(group: a.Group) -> a.Group:
    """Oxigraph orders the patterns in a UNION without a look at those before it, so they are moved in."""
    before = tuple(takewhile(lambda part: isinstance(part, a.Triple), group.parts))
    union, *after = group.parts[len(before) :] or [None]
    if (
        isinstance(union, a.Union)
        and 0 < len(before) * len(union.branches) <= _MOST_BRANCHES
        and all(isinstance(part, a.Triple) for branch in union.branches for part in branch.parts)
    ):
        branches = tuple(a.Group(before + branch.parts) for branch in union.branches)
        return a.Group((a.Union(branches), *filter(None, after)))
    return group


def _counting_variables(query: a.Query) -> a.Query:
    """Oxigraph's COUNT of an expression has no value if the expression fails once, so that is bound first."""
    fresh = Fresh(query)

    def change(select: a.Select) -> a.Select:
        binds = []

        def bind(count: a.Aggregate) -> a.Aggregate:
            if count.function != "COUNT" or not isinstance(count.argument, a.Call):
                return count
            binds.append(a.Bind(count.argument, fresh()))
            return replace(count, argument=binds[-1].variable)

        outer: a.Select = _each(replace(select, where=a.Group(())), a.Aggregate, bind)
        return replace(outer, where=a.Group((select.where, *binds))) if binds else select

    return replace(query, select=_each(query.select, a.Select, change))


def totalled(query: a.Query) -> tuple[set[ox.Variable], set[ox.Variable]]:
    """The variables whose values reach a SUM or an AVG, and those whose values reach a COUNT as well."""
    nodes = list(a.walk(query))
    binds = [each for each in nodes if isinstance(each, a.Bind)]

    def reaching(*functions: str) -> set[ox.Variable]:
        aggregates = (e for e in nodes if isinstance(e, a.Aggregate) and e.function in functions)
        found = a.variables(tuple(each.argument for each in aggregates if not each.distinct))
        while more := a.variables(tuple(_own(b.expression) for b in binds if b.variable in found)) - found:
            found |= more
        return found

    return reaching("SUM", "AVG"), reaching("SUM", "AVG", "COUNT")


def _own(expression: a.Expression) -> a.Expression:
    """Without its aggregates, whose arguments are not totalled a second time."""
    without: a.Expression = _each(expression, a.Aggregate, lambda _: _TRUE)
    return without


def _with_repeats(query: a.Query, repeated: frozenset[str]) -> a.Query:
    """A pattern whose object is summed or counted matches once for each item of an array."""
    fresh, (summed, counted) = Fresh(query), totalled(query)

    def has_repeats(path: object) -> bool:
        return any(isinstance(each, ox.NamedNode) and each.value in repeated for each in a.walk(path))

    def expand(part: a.Part) -> list[a.Part]:
        if not isinstance(part, a.Triple):
            return [part]
        subject, path, value = part.subject, part.predicate, part.object
        parts: list[a.Part] = [part]
        if isinstance(path, a.Path):
            if has_repeats(path) and not counted.isdisjoint({subject, value}):
                return [new for step in steps_of(part, fresh) for new in again(step, part)]
            return parts
        if isinstance(path, ox.Variable):
            parts = [a.Group((part, a.Filter(a.Call("!=", (path, REPEAT)))))]
        if not (value in summed if isinstance(path, ox.Variable) else value in counted and has_repeats(path)):
            return parts
        assert isinstance(value, ox.Variable)
        repeat = fresh()
        predicate = a.Call("PREDICATE", (repeat,))
        branch: list[a.Part] = [a.Triple(subject, REPEAT, repeat)]
        for node, call in ((path, predicate), (value, a.Call("OBJECT", (repeat,)))):
            is_new = isinstance(node, ox.Variable) and node not in a.in_scope(a.Group(tuple(branch)))
            branch.append(a.Bind(call, node) if is_new else a.Filter(a.Call("SAMETERM", (call, node))))  # type: ignore[arg-type]
        return [a.Union((a.Group(tuple(parts)), a.Group(tuple(branch))))]

    def again(step: a.Part, whole: a.Triple) -> list[a.Part]:
        if isinstance(step, a.Union):
            return [a.Union(tuple(a.Group(tuple(expand(each.parts[0]))) for each in step.branches))]
        return [step] if step is whole else expand(step)

    def hide(path: a.Path) -> a.Path:
        is_forward = not path.parts or any(isinstance(part, ox.NamedNode) for part in path.parts)
        is_backward = any(isinstance(part, a.Path) for part in path.parts)
        hidden = (REPEAT,) * is_forward + (a.Path("^", (REPEAT,)),) * is_backward
        return replace(path, parts=path.parts + hidden) if path.operator == "!" else path

    return _each_part(_each(query, a.Path, hide), expand)


def steps_of(triple: a.Triple, fresh: Fresh) -> Iterator[a.Part]:
    """A path as shorter ones. One that gives each node once stays whole."""
    path = triple.predicate
    assert isinstance(path, a.Path)
    if path.operator == "^":
        yield a.Triple(triple.object, path.parts[0], triple.subject)
    elif path.operator == "/":
        nodes = [triple.subject, *(fresh() for _ in path.parts[1:]), triple.object]
        yield from map(a.Triple, nodes, path.parts, nodes[1:])
    elif path.operator == "|":
        yield a.Union(tuple(a.Group((replace(triple, predicate=part),)) for part in path.parts))
    else:
        yield triple


def _by_graph(query: a.Query, graphs: tuple[str, ...], common_is_default: bool) -> a.Query:
    """Oxigraph has no name for its default graph, and takes the variable of GRAPH for bound inside it."""

    def within(graph: str, pattern: a.Group) -> a.Part:
        is_default = common_is_default and graph == COMMON_GRAPH
        return pattern if is_default else a.Graph(ox.NamedNode(graph), pattern)

    def change(node: a.Graph) -> a.Part:
        name, pattern = node.name, node.pattern
        if isinstance(name, ox.NamedNode):
            return within(name.value, pattern)
        is_plain = name not in a.variables(pattern) and not any(
            isinstance(each, a.Minus | a.Select | a.Values) for each in a.walk(pattern)
        )
        # Without a triple, it would also match the empty graph that has the common graph's name.
        is_plain = is_plain and any(isinstance(part, a.Triple) for part in pattern.parts)
        spelled_out = [COMMON_GRAPH] * common_is_default if is_plain else graphs
        branches = [
            a.Group((within(graph, pattern), a.Values((name,), ((ox.NamedNode(graph),),))))
            for graph in spelled_out
        ]
        return union_of([*branches, a.Group((node,))] if is_plain else branches)

    return replace(query, select=_each(query.select, a.Graph, change))


def union_of(branches: list[a.Group]) -> a.Group:
    if len(branches) > _MOST_BRANCHES:
        return union_of(list(map(union_of, batched(branches, _MOST_BRANCHES))))
    return a.Group((a.Union(tuple(branches)),) if branches else (a.Filter(_FALSE),))


def _masked(literal: ox.Literal) -> ox.Literal:
    datatype = masked_datatype(literal.datatype.value)
    return (
        ox.Literal(literal.value, datatype=ox.NamedNode(datatype)) if datatype.startswith(MASK) else literal
    )


def _under_masks(node: a.Node) -> list[ox.Literal]:
    """The number 7 in a pattern also matches "7"^^xsd:int."""
    name = node.datatype.value.removeprefix(XSD) if isinstance(node, ox.Literal) else ""
    for family in (("integer", *INTEGER_TYPES), ("dateTime", "dateTimeStamp")):
        if name in family:
            return [ox.Literal(node.value, datatype=ox.NamedNode(XSD + each)) for each in family]
    return []


def _value_of(expression: a.Expression) -> a.Expression:
    """Only a term that comes through unchanged can have a mask."""
    match expression:
        case ox.Variable() | a.Call("COALESCE" | "IF" | "OBJECT") | a.Aggregate("SAMPLE"):
            return a.Call(exact.UNMASKED, (expression,))
        case ox.Literal() if expression.datatype.value.startswith(MASK):
            return a.Call(exact.UNMASKED, (expression,))
    return expression


def _unmasking(node: Any) -> Any:
    match node:
        case a.Call(function, arguments):
            values = (
                _TAKES_TERMS.get(function, len(arguments)) if isinstance(function, str) else len(arguments)
            )
            call = a.Call(function, (*map(_value_of, arguments[:values]), *arguments[values:]))
            return a.Call(exact.DATATYPE, (call,)) if function == "DATATYPE" else call
        case a.Aggregate("SUM" | "AVG" | "MIN" | "MAX", argument) if argument is not None:
            return replace(node, argument=_value_of(argument))
        case a.Filter(condition):
            return a.Filter(_value_of(condition))
        case a.Order(expression):
            return replace(node, expression=_value_of(expression))
    return node


def _is_small(tree: object) -> bool:
    return next(islice(a.walk(tree), _LARGEST_REPEATED, None), ...) is ...


def _may_be_number(expression: a.Expression) -> bool:
    if isinstance(expression, ox.Literal):
        return expression.datatype in _NUMERIC or expression.datatype.value.startswith(MASK)
    return not isinstance(expression, ox.NamedNode | a.Exists)


def _operation(function: str | ox.NamedNode, *arguments: a.Expression) -> a.Expression:
    """Oxigraph's own function where that has a value, since it is quicker, and else the exact one."""
    own, ours = a.Call(function, arguments), a.Call(exact.NAMES[function, len(arguments)], arguments)
    if isinstance(function, str) and not all(map(_may_be_number, arguments)):
        return own
    if not _is_small(arguments):
        return ours
    return a.Call("||" if function == "ISNUMERIC" else "COALESCE", (own, ours))


def _truth(expression: a.Expression) -> a.Expression:
    """An expression as a condition, in which a long number is true."""
    match expression:
        case (
            ox.Variable()
            | a.Call(exact.UNMASKED)
            | a.Call("COALESCE", (a.Call("+" | "-" | "*" | "/" | "ABS"), _))
        ):
            own = a.Call("IF", (expression, _TRUE, _FALSE))
            ours = a.Call(exact.NAMES["TRUTH", 1], (expression,))
            return a.Call("COALESCE", (own, ours)) if _is_small(expression) else ours
    return expression


def _exact(node: Any) -> Any:
    match node:
        case a.Call(function, arguments) if (function, len(arguments)) in exact.OPERATIONS:
            return _operation(function, *arguments)
        case a.Call("IN" | "NOT IN" as function, (value, *members)) if any(map(_may_be_number, members)):
            found = a.Call(exact.IN, (value, *members))
            among = found if function == "IN" else a.Call("!", (found,))
            return a.Call("COALESCE", (node, among)) if _is_small(value) else among
        case a.Call("!" | "&&" | "||" as function, arguments):
            return a.Call(function, tuple(map(_truth, arguments)))
        case a.Call("IF", (condition, *branches)):
            return a.Call("IF", (_truth(condition), *branches))
        case a.Filter(condition):
            return a.Filter(_truth(condition))
        case a.Aggregate("SUM" | "AVG" | "MIN" | "MAX" as function, argument, distinct) if argument:
            value = a.Call("COALESCE", (argument, exact.ERROR))
            is_total = function in ("SUM", "AVG")
            ours = a.Aggregate(f"<{exact.NAMESPACE}{function}{'-DISTINCT' * (distinct and is_total)}>", value)
            return a.Call("COALESCE", (node, ours) if is_total else (ours, node))
        case a.Select(order_by=order_by) if order_by:
            return replace(node, order_by=tuple(key for each in order_by for key in _sort_keys(each)))
    return node


def _sort_keys(order: a.Order) -> Iterator[a.Order]:
    value = order.expression
    is_long = a.Call(
        "&&",
        (
            a.Call("IN", (a.Call("DATATYPE", (value,)), exact.INTEGER, exact.DECIMAL)),
            a.Call("!", (a.Call("ISNUMERIC", (value,)),)),
        ),
    )
    for function, otherwise in ((exact.SORT_KEY, value), (exact.SORT_REMAINDER, ox.Literal(""))):
        key = a.Call("IF", (a.Call("COALESCE", (is_long, _FALSE)), a.Call(function, (value,)), otherwise))
        yield replace(order, expression=key)
