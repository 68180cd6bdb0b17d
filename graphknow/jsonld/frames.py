"""Frames as allow-lists: what a frame does not list never comes out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from graphknow.errors import Invalid, shown
from graphknow.jsonld.keys import KeyTable, table_for
from graphknow.jsonld.nesting import check_nesting

Frame = Mapping[str, Any] | Iterable[str]
# For each listed key: True for its whole value, or the rules for the keys inside it.
Rules = dict[str, Any]

_LITERAL_KEYS = frozenset({"@value", "@type", "@language", "@direction"})
# A W3C frame gives these a value to match or a setting; here that just lists them.
_FLAGS = ("@id", "@type", "@embed")
_NEVER = ("@never", "@link", False)
_NOTHING = object()


def rules_of(frame: Frame) -> Rules:
    """A frame in one form. A name with dots lists both the key so spelled and the path."""
    check_nesting(frame, "the frame")
    if isinstance(frame, Mapping):
        return {
            key: _rule(key, rule) for key, rule in frame.items() if key != "@context" and rule is not False
        }
    if isinstance(frame, str | bytes) or not isinstance(frame, Iterable):
        raise Invalid(
            f'frame: expected an object or a list of fields such as ["status"], not {shown(frame)}.'
        )
    rules: Rules = {}
    for name in frame:
        if not isinstance(name, str):
            raise Invalid(f"frame: the field {shown(name)} is not text.")
        *steps, last = name.split(".")
        inner = rules
        for step in steps:
            inner = {} if inner.get(step) is True else inner.setdefault(step, {})
        inner[last] = rules[name] = True
    check_nesting(rules, "the frame")
    return rules


def _rule(key: object, rule: Any) -> Any:
    if not isinstance(key, str):
        raise Invalid(f"frame: the key {shown(key)} is not text.")
    if rule is True or (key in _FLAGS and isinstance(rule, str | list)):
        return True
    if isinstance(rule, list) and len(rule) == 1 and isinstance(rule[0], Mapping):
        rule = rule[0]
    if isinstance(rule, Mapping) and rule.get("@embed") in _NEVER:
        return {"@id": True}
    if rule is None or isinstance(rule, Mapping | list):
        return rules_of(rule or {})
    raise Invalid(f"frame: {shown(key)} takes true, {{}} or a nested frame, not {shown(rule)}.")


def is_plain(value: Any) -> bool:
    """Whether a value has no fields of its own: a scalar, a link or a typed literal."""
    if not isinstance(value, Mapping):
        return not isinstance(value, list | tuple)
    form = value.keys() == {"@id"} or ("@value" in value and value.keys() <= _LITERAL_KEYS)
    return form and not any(isinstance(part, Mapping | list | tuple) for part in value.values())


def apply_frame(data: Mapping[str, Any], frame: Frame) -> dict[str, Any]:
    """A copy of `data` with only the keys that `frame` lists, compared as they are spelled.

    Under a key, True keeps the whole value, `{}` keeps plain values and links, and a nested frame
    is applied to the objects there. A list of names, such as ["title", "owner.name"], keeps each whole.

    >>> apply_frame({"a": 1, "b": {"c": 2, "d": 3}, "e": 4}, {"a": {}, "b": {"c": {}}})
    {'a': 1, 'b': {'c': 2}}
    """
    return _framed(data, rules_of(frame), None)


def apply_frame_cross_context(
    data: Mapping[str, Any], frame: Frame, data_context: object = None, frame_context: object = None
) -> dict[str, Any]:
    """As `apply_frame`, but keys match when they mean the same IRI, and come out as the frame spells them.

    A context that is not passed is the object's own "@context", or else the unified one.
    """
    frame_table = table_for(frame if isinstance(frame, Mapping) else {}, frame_context)
    return _framed(data, rules_of(frame), (table_for(data, data_context), frame_table))


def _framed(
    data: Mapping[str, Any], rules: Rules, tables: tuple[KeyTable, KeyTable] | None
) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        raise Invalid(f"a frame applies to a JSON object, not to {shown(data)}.")
    check_nesting(data, "the object")
    result: dict[str, Any] = _cut(data, rules, tables) if rules else {}
    return result


def _cut(value: Any, rule: Any, tables: tuple[KeyTable, KeyTable] | None) -> Any:
    if rule is True or (not rule and is_plain(value)):
        return deepcopy(value)
    if isinstance(value, list | tuple):
        return [kept for item in value if (kept := _cut(item, rule, tables)) is not _NOTHING]
    if not isinstance(value, Mapping):
        return _NOTHING
    if tables:
        names = {tables[1].expand(name): name for name in rule}
        listed = ((names.get(tables[0].expand(key)), item) for key, item in value.items())
    else:
        listed = ((key, item) for key, item in value.items())
    result: dict[str, Any] = {}
    for name, item in listed:
        if name in rule and (kept := _cut(item, rule[name], tables)) is not _NOTHING:
            result[str(name)] = [*as_list(result[name]), *as_list(kept)] if name in result else kept
    return result


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
