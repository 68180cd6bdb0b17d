"""The values in a record, by dotted path: what `where` compares and `stats` lists."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from graphknow.errors import Invalid
from graphknow.model.context import ENTITY
from graphknow.model.iri import entity_iri

Leaf = tuple[str, Any]


def leaves(data: dict[str, Any], prefix: str = "") -> list[Leaf]:
    """Each plain value with its path. An array repeats its path; a link gives its IRI and its short name."""
    found: list[Leaf] = []
    for key, value in data.items():
        if type(value) is dict or type(value) is list:
            _descend(found, prefix + key, value)
        elif value is not None:
            found.append((prefix + key, value))
    return found


def _descend(found: list[Leaf], path: str, value: Any) -> None:
    if type(value) is list:
        for item in value:
            _descend(found, path, item)
    elif type(value) is not dict:
        if value is not None:
            found.append((path, value))
    elif target := link_target(value):
        found.append((path, target))
        if target.startswith(ENTITY):
            found.append((path, target.removeprefix(ENTITY)))
    else:
        if "@value" in value:
            _descend(found, path, value["@value"])
        found += leaves(value, path + ".")


def link_target(value: Any) -> str | None:
    if type(value) is dict and len(value) == 1 and "@id" in value:
        try:
            return entity_iri(value["@id"])
        except Invalid:
            pass  # A document's own context may allow ids that ours does not.
    return None


def link_targets(value: Any) -> Iterator[str]:
    """What the links at any depth lead to."""
    if target := link_target(value):
        yield target
    elif type(value) is dict or type(value) is list:
        for item in value.values() if type(value) is dict else value:
            yield from link_targets(item)


def has_value(data: dict[str, Any], path: str, wanted: Any) -> bool:
    """Whether the field is `wanted`, or is an array that holds it. None matches a null or missing field."""
    values = _values_at(data, path)
    if wanted is None:
        return all(value is None for value in values)
    return any(_matches(value, wanted) for value in values)


def _values_at(data: Any, path: str) -> Iterator[Any]:
    if type(data) is list:
        for item in data:
            yield from _values_at(item, path)
    elif type(data) is dict:
        if path in data:
            yield data[path]
        dot = path.find(".")
        while dot >= 0:
            if path[:dot] in data:
                yield from _values_at(data[path[:dot]], path[dot + 1 :])
            dot = path.find(".", dot + 1)


def _matches(value: Any, wanted: Any) -> bool:
    if target := link_target(value):
        return bool(wanted in (target, target.removeprefix(ENTITY)))
    if value == wanted:
        return isinstance(value, bool) == isinstance(wanted, bool)
    if type(value) is dict and "@value" in value:
        return _matches(value["@value"], wanted)
    return type(value) is list and any(_matches(item, wanted) for item in value)
