"""Reads the operations from the handle's marked methods. Every interface is built from what this gives.

It needs only the standard library, since each command reads its own operation as it starts.
"""

from __future__ import annotations

import builtins
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, cached_property
from operator import attrgetter
from types import EllipsisType, NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from graphknow.api import KnowledgeGraph
from graphknow.declaration import LOCAL, Arg, Mark, Part

_EMPTY = inspect.Parameter.empty
_JSON_TYPES: dict[object, tuple[type, ...]] = {
    str: (str,),
    int: (int,),
    float: (int, float),
    bool: (bool,),
    Literal: (str,),
    **dict.fromkeys((dict, Mapping), (dict,)),
    **dict.fromkeys((list, Iterable, Sequence), (list,)),
    # Where ... stands for leaving a value out, None is a value of its own.
    EllipsisType: (NoneType,),
}


class Parameter(NamedTuple):
    """A parameter as another process gives it. `types` are those of JSON, and `key` is its name there."""

    name: str
    key: str
    help: str
    metavar: str
    types: tuple[type, ...]
    choices: tuple[str, ...]
    bounds: tuple[float, float] | None
    lists_text: bool
    required: bool
    has_default: bool
    default: Any
    # Whatever else stands in its `Annotated`.
    extras: tuple[object, ...]


def parameter(name: str, annotation: Any, default: object = None) -> Parameter | None:
    """None if only Python can give it."""
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    arg = next((each for each in reversed(notes) if isinstance(each, Arg)), None)
    members = _members(get_args(annotation)[0] if notes else annotation)
    if os.PathLike in members:
        # Text would be taken for a path, and no client may have the server open a file.
        members = {kind: of for kind, of in members.items() if kind not in (str, list, Iterable, Sequence)}
    types = tuple(dict.fromkeys(each for member in members for each in _JSON_TYPES.get(member, ())))
    if arg is LOCAL or (not types and members.keys() & {os.PathLike, Callable}):
        return None
    if arg is None or not types:
        raise TypeError(f"{name}: annotate it with an Arg, and a type that JSON has and that is imported.")
    metavar = (
        "TIME" if datetime in members else "DURATION" if timedelta in members else "N" * (int in members)
    )
    return Parameter(
        name=name,
        key=arg.key or name,
        help=arg.help,
        metavar=arg.metavar or metavar or ("NUMBER" if float in members else name.upper()),
        types=types,
        choices=members.get(Literal, ()),
        bounds=arg.bounds,
        lists_text=any(members.get(each) == (str,) for each in (list, Iterable, Sequence)),
        required=default is _EMPTY or arg.required,
        has_default=default is not _EMPTY,
        default=None if default is _EMPTY or default is ... or default == () else default,
        extras=tuple(each for each in notes if not isinstance(each, Arg)),
    )


def _members(annotation: Any) -> dict[object, tuple[Any, ...]]:
    """The alternatives of a type, each with its arguments: {list: (str,), NoneType: ()}."""
    alternatives = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return {get_origin(each) or each: get_args(each) for each in alternatives}


class _Namespace(dict[str, Any]):
    """A name that was imported for the type checker alone is a result's class, which no request holds."""

    def __missing__(self, name: str) -> Any:
        return getattr(builtins, name, object)


def parameters_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    """By key, without the first. `**filters` stands for the table of filters, and `*names` for a list."""
    names = _Namespace(function.__globals__)
    found: list[Parameter] = []
    for each in list(inspect.signature(function).parameters.values())[1:]:
        if each.kind is each.VAR_KEYWORD and each.name == "filters":
            found += filters().values()
        elif each.kind is each.VAR_POSITIONAL and each.name == "names":
            item, *notes = get_args(eval(each.annotation, {}, names))
            found += filter(None, [parameter(each.name, Annotated[list[item], *notes], _EMPTY)])  # type: ignore[valid-type]
        elif each.kind is not each.VAR_POSITIONAL:
            annotation = eval(each.annotation, {}, names)
            if each.kind is each.VAR_KEYWORD:
                found += _fields(annotation).values()
            elif served := parameter(each.name, annotation, each.default):
                found.append(served)
    first: dict[str, Parameter] = {}
    for served in found:
        first.setdefault(served.key, served)
    return first


def _fields(annotation: Any) -> dict[str, Parameter]:
    """Those of `Unpack[a TypedDict]`. Keywords of any other kind are for Python alone."""
    return parameters_in(
        get_type_hints(get_args(annotation)[0], include_extras=True) if get_args(annotation) else {}
    )


def parameters_in(annotations: Mapping[str, Any]) -> dict[str, Parameter]:
    """An optional parameter for each name."""
    return {name: found for name, each in annotations.items() if (found := parameter(name, each))}


def filters() -> dict[str, Parameter]:
    """The filters of `find`."""
    from graphknow.model.filters import FILTERS

    return parameters_in({name: Annotated[each.annotation, Arg(each.help)] for name, each in FILTERS.items()})


class Operation:
    """`kg.shares.create` has the name "shares.create". `attribute` leads from a handle to the method."""

    def __init__(self, attribute: str, area: type[Part], function: Callable[..., Any]) -> None:
        self.attribute = attribute
        self.area = area
        self.function = inspect.unwrap(function)
        self.mark: Mark | None = getattr(function, "mark", None)
        self.name = (self.mark and self.mark.name) or attribute
        self.reads = bool(self.mark and self.mark.reads)
        self.writes = bool(self.mark and not self.mark.reads)
        self.form = self.mark.form if self.mark else None

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_of(self.function)

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def paths(self) -> frozenset[str]:
        """The parameters that may name a file. A remote handle sends the file in its place."""
        return frozenset(
            name for name, each in self.signature.parameters.items() if "PathLike" in str(each.annotation)
        )

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    def takes(self, name: str) -> bool:
        """Whether `call` takes it: as a key, or as a parameter that only Python can give."""
        code = self.function.__code__
        return (
            name in self.parameters or name in code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
        )

    def call(self, kg: KnowledgeGraph, /, *first: object, **arguments: Any) -> Any:
        """`arguments` go by key. Any that is no key goes to the method under its own name."""
        known, code = self.parameters, self.function.__code__
        named = {known[key].name if key in known else key: value for key, value in arguments.items()}
        by_position = [named.pop(name) for name in code.co_varnames[1 : code.co_posonlyargcount]]
        if code.co_flags & inspect.CO_VARARGS:
            by_position += named.pop("names", ())
        return attrgetter(self.attribute)(kg)(*first, *by_position, **named)


def _methods(part: type[Part], prefix: str = "", area: type[Part] | None = None) -> Iterator[Operation]:
    for name, member in vars(part).items():
        if name == "__call__":
            yield Operation(prefix.removesuffix("."), area or part, member)
        elif name.startswith("_"):
            continue
        elif inspect.isfunction(member):
            yield Operation(prefix + name, area or part, member)
        elif group := group_of(member):
            yield from _methods(group, f"{prefix}{name}.", area or part)


def group_of(member: object) -> type[Part] | None:
    """The class of the methods that a property such as `kg.shares` gives."""
    if not isinstance(member, property) or not member.fget:
        return None
    group = member.fget.__globals__.get(member.fget.__annotations__["return"])
    return group if isinstance(group, type) and issubclass(group, Part) else None


@cache
def methods() -> dict[str, Operation]:
    """Every public method of the handle, marked or not, by attribute."""
    areas = (area for area in KnowledgeGraph.__mro__ if issubclass(area, Part))
    return {each.attribute: each for area in areas for each in _methods(area)}


def operations() -> list[Operation]:
    """The marked methods, which another process may call."""
    return [each for each in methods().values() if each.mark]
