"""A SPARQL 1.1 query as a tree of frozen values. `parser.parse` makes one.

Names are resolved to full IRIs, and literals keep their spelling. A `Group` keeps its parts in the
order written, so a tree can be written back as text with the same meaning.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import pyoxigraph as ox

Constant = ox.NamedNode | ox.Literal
Node = ox.Variable | ox.BlankNode | Constant


@dataclass(frozen=True, slots=True)
class Path:
    """`/` and `|` have several parts, and `^ * + ?` one. The parts of `!` are IRIs or their `^`."""

    operator: Literal["/", "|", "^", "*", "+", "?", "!"]
    parts: tuple[Path | ox.NamedNode, ...]


@dataclass(frozen=True, slots=True)
class Triple:
    subject: Node
    predicate: ox.Variable | ox.NamedNode | Path
    object: Node


@dataclass(frozen=True, slots=True)
class Call:
    """An operator, a built-in function in capitals, or the IRI of a cast or of another function.

    `||` and `&&` take two or more arguments, `+` and `-` one or two, `!` one, and `* / = != < > <= >=` two.
    `IN` and `NOT IN` take the value and then the list. `URI` and `ISURI` are spelt `IRI` and `ISIRI`.
    """

    function: str | ox.NamedNode
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Aggregate:
    """The argument of `COUNT(*)` is None."""

    function: str
    argument: Expression | None
    distinct: bool = False
    separator: str | None = None


@dataclass(frozen=True, slots=True)
class Exists:
    pattern: Group
    negated: bool = False


Expression = ox.Variable | Constant | Call | Aggregate | Exists


@dataclass(frozen=True, slots=True)
class Group:
    """What stands between braces. A subquery is the only part of its group."""

    parts: tuple[Part, ...]


@dataclass(frozen=True, slots=True)
class Optional:
    pattern: Group


@dataclass(frozen=True, slots=True)
class Minus:
    pattern: Group


@dataclass(frozen=True, slots=True)
class Union:
    branches: tuple[Group, ...]


@dataclass(frozen=True, slots=True)
class Graph:
    name: ox.Variable | ox.NamedNode
    pattern: Group


@dataclass(frozen=True, slots=True)
class Service:
    name: ox.Variable | ox.NamedNode
    pattern: Group
    silent: bool = False


@dataclass(frozen=True, slots=True)
class Filter:
    condition: Expression


@dataclass(frozen=True, slots=True)
class Bind:
    """`expression AS ?variable`, in BIND, SELECT or GROUP BY."""

    expression: Expression
    variable: ox.Variable


@dataclass(frozen=True, slots=True)
class Values:
    """None stands for UNDEF."""

    variables: tuple[ox.Variable, ...]
    rows: tuple[tuple[Constant | None, ...], ...]


@dataclass(frozen=True, slots=True)
class Order:
    expression: Expression
    descending: bool = False


@dataclass(frozen=True, slots=True)
class Select:
    """A pattern with its solution modifiers. The projection is None for `*`, and outside SELECT."""

    where: Group
    projection: tuple[ox.Variable | Bind, ...] | None = None
    modifier: Literal["DISTINCT", "REDUCED"] | None = None
    group_by: tuple[Expression | Bind, ...] = ()
    having: tuple[Expression, ...] = ()
    order_by: tuple[Order, ...] = ()
    limit: int | None = None
    offset: int = 0
    values: Values | None = None


Part = Triple | Group | Optional | Minus | Union | Graph | Service | Filter | Bind | Values | Select


@dataclass(frozen=True, slots=True)
class Query:
    form: Literal["SELECT", "ASK", "CONSTRUCT", "DESCRIBE"]
    select: Select
    # FROM and FROM NAMED.
    default_graphs: tuple[ox.NamedNode, ...] = ()
    named_graphs: tuple[ox.NamedNode, ...] = ()
    template: tuple[Triple, ...] = ()
    # Empty for DESCRIBE *.
    described: tuple[ox.Variable | ox.NamedNode, ...] = ()
    # What the function IRI resolves against.
    base: str | None = None


Tree = TypeVar("Tree")


def _fields(tree: object) -> tuple[Any, ...] | None:
    if isinstance(tree, tuple):
        return tree
    names = getattr(tree, "__dataclass_fields__", None)
    return names and tuple(getattr(tree, name) for name in names)


def walk(tree: object, skip: tuple[type, ...] = ()) -> Iterator[Any]:
    """The tree and all that is in it, parents first. It does not look inside the types in `skip`."""
    waiting = [tree]
    while waiting:
        yield (each := waiting.pop())
        if not isinstance(each, skip):
            waiting.extend(reversed(_fields(each) or ()))


def transform(tree: Tree, change: Callable[[Any], Any], skip: tuple[type, ...] = ()) -> Tree:
    """The tree with `change` applied to all that is in it, children first. `skip` is as for `walk`."""
    rebuilt: Any = tree
    if not isinstance(tree, skip) and (fields := _fields(tree)):
        changed = tuple(transform(field, change, skip) for field in fields)
        rebuilt = changed if isinstance(tree, tuple) else type(tree)(*changed)
    result: Tree = change(rebuilt)
    return result


def variables(tree: object) -> set[ox.Variable]:
    return {each for each in walk(tree) if isinstance(each, ox.Variable)}


def in_scope(part: Part) -> set[ox.Variable]:
    """The variables that a pattern can bind, as seen from outside it."""
    match part:
        case Triple():
            return {node for node in _fields(part) or () if isinstance(node, ox.Variable)}
        case Group(parts) | Union(parts):
            return set().union(*map(in_scope, parts))
        case Optional(pattern) | Service(_, pattern):
            return in_scope(pattern)
        case Graph(name, pattern):
            return in_scope(pattern) | ({name} if isinstance(name, ox.Variable) else set())
        case Bind(_, variable):
            return {variable}
        case Values(names):
            return set(names)
        case Select():
            return set(projected(part))
    return set()


def projected(select: Select) -> list[ox.Variable]:
    """The columns of the answer. Those of `*` are sorted by name, as Oxigraph has them."""
    if select.projection is not None:
        return [each.variable if isinstance(each, Bind) else each for each in select.projection]
    names = in_scope(select.where) | (in_scope(select.values) if select.values else set())
    return sorted(names, key=lambda variable: variable.value)
