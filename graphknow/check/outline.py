"""A JSON Schema as a graph of subschemas, with its references followed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from jsonschema_rs import Resolver

from graphknow.check.triples import closure
from graphknow.errors import Invalid, LimitExceeded
from graphknow.model import limits

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_SAME_VALUE = (*REFERENCES, "allOf", "anyOf", "oneOf", "not", "if", "then", "else", *_BY_NAME[2:])
_ANY_FIELD = ("patternProperties", "unevaluatedProperties", "propertyNames")
_ANY_ITEM = ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains")
_HOLDERS = frozenset({"properties", "additionalProperties", *_SAME_VALUE, *_ANY_FIELD, *_ANY_ITEM})


class Subschema:
    """`parts` holds the subschemas under each keyword, by name or position; a lone one under None."""

    def __init__(self, schema: object) -> None:
        self.keywords: dict[str, Any] = schema if isinstance(schema, dict) else {}
        self.allows_nothing = schema is False
        self.parts: dict[str, dict[str | int | None, Subschema]] = {}

    def under(self, *keywords: str) -> list[Subschema]:
        return [part for key in keywords if key in self.parts for part in self.parts[key].values()]

    def all(self) -> list[Subschema]:
        return closure([self], lambda each: each.under(*each.parts))

    @cached_property
    def _same_value(self) -> list[Subschema]:
        return self.under(*_SAME_VALUE)

    def check_references(self) -> None:
        """Refuses references that go round, or on and on, without going into the value."""
        heights: dict[Subschema, int] = {}

        def height(subschema: Subschema, way: tuple[Subschema, ...]) -> int:
            if subschema in way:
                raise Invalid("a $ref leads back to itself without going into a field or item. Take it out.")
            if len(way) + heights.get(subschema, 0) > limits.NESTING:
                raise LimitExceeded(
                    f"over {limits.NESTING} references lead one to another. Shorten the chain."
                )
            if subschema not in heights:
                below = [height(part, (*way, subschema)) for part in subschema._same_value]
                heights[subschema] = 1 + max(below, default=0)
            return heights[subschema]

        for each in self.all():
            height(each, ())

    def repeats_over(self, limit: int, value: object) -> bool:
        """Whether following every branch applies subschemas again to the same values over `limit` times."""
        seen: set[tuple[Subschema, object]] = set()
        pending: list[tuple[Subschema, object, Any]] = [(self, None, value)]
        while pending and limit >= 0:
            subschema, place, value = pending.pop()
            if (subschema, place) in seen:
                limit -= 1
            seen.add((subschema, place))
            if subschema.parts:
                pending += [(part, place, value) for part in subschema._same_value]
                pending += [(part, (id(value), key), value[key]) for part, key in subschema._inside(value)]
        return limit < 0

    def _inside(self, value: object) -> Iterator[tuple[Subschema, Any]]:
        """The subschemas that may apply to each field or item."""
        if isinstance(value, dict):
            named, always = self.parts.get("properties", {}), self.under(*_ANY_FIELD)
            others = always + self.under("additionalProperties")
            for key in value:
                yield from [(part, key) for part in ([named[key], *always] if key in named else others)]
        elif isinstance(value, list):
            for keyword in self.parts.keys() & _ANY_ITEM:
                for position, part in self.parts[keyword].items():
                    indexes = range(len(value))
                    chosen = indexes[position : position + 1] if isinstance(position, int) else indexes
                    yield from [(part, index) for index in chosen]


def outline(resolver: Resolver) -> Subschema:
    """The outline of the schema at the resolver's base."""
    targets: dict[tuple[str, str], Subschema] = {}
    pending: list[tuple[Subschema, Resolver]] = []

    def follow(resolver: Resolver, reference: str) -> Subschema:
        key = resolver.base_uri, reference
        if key not in targets:
            found = resolver.lookup(reference)
            targets[key] = Subschema(found.contents)
            pending.append((targets[key], found.resolver))
        return targets[key]

    root = follow(resolver, "#")
    while pending:
        subschema, resolver = pending.pop()
        for keyword, held in subschema.keywords.items():
            if keyword in REFERENCES and isinstance(held, str):
                subschema.parts[keyword] = {None: follow(resolver, held)}
            elif keyword in _HOLDERS:
                parts = subschema.parts[keyword] = {
                    key: Subschema(each) for key, each in _held(keyword, held)
                }
                pending += [(part, _resolver_in(part, resolver)) for part in parts.values()]
    return root


def _held(keyword: str, held: object) -> list[tuple[str | int | None, object]]:
    if isinstance(held, list):
        return list(enumerate(held))
    return list(held.items()) if keyword in _BY_NAME and isinstance(held, dict) else [(None, held)]


def _resolver_in(subschema: Subschema, resolver: Resolver) -> Resolver:
    own = subschema.keywords.get("$id")
    return resolver.lookup(own).resolver if isinstance(own, str) and not own.startswith("#") else resolver
