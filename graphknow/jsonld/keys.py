"""Keys to IRIs and back by table look-up: one level, no processor, no remote context."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from graphknow.errors import Invalid, shown
from graphknow.jsonld.terms import CLASSES, CONTEXT_IRI, ENVELOPE, is_unified, predicate_of
from graphknow.model.context import CONTEXT, FIELD
from graphknow.model.iri import compact, decode_key

_UNIFIED_TERMS = ENVELOPE | CLASSES
_UNIFIED_NAMES = {iri: name for name, iri in _UNIFIED_TERMS.items()}


def context_value() -> dict[str, Any]:
    """A copy of the unified context, as the value of "@context"."""
    return deepcopy(CONTEXT)


def map_field_to_iri(field: str) -> str:
    """The IRI of a name at the top of a document in the unified context.

    >>> map_field_to_iri("status")
    'urn:graphknow:field:status'
    """
    return field if field.startswith("@") else _UNIFIED_TERMS.get(field) or predicate_of(field)


class KeyTable:
    """The terms, prefixes and @vocab of a context that is given inline. None is the unified one."""

    def __init__(self, context: object = None) -> None:
        self._unified = context is None or is_unified({"@context": context})
        self._terms: dict[str, Any] = {}
        for part in () if self._unified else context if isinstance(context, list) else [context]:
            if part is None:
                self._terms = {}
            elif part == CONTEXT_IRI:
                self._terms |= CONTEXT
            elif isinstance(part, Mapping):
                self._terms |= inner if isinstance(inner := part.get("@context"), Mapping) else part
            else:
                raise Invalid(f"@context: {shown(part)} is not a table of terms. Pass the context itself.")
        self._vocab = vocab if isinstance(vocab := self._terms.get("@vocab"), str) else ""
        base = self._terms.get("@base")
        self.base = base if isinstance(base, str) and ":" in base else None
        self._names: dict[str, str] | None = None

    def expand(self, key: str) -> str:
        if self._unified or key.startswith("@"):
            return map_field_to_iri(key)
        target = self._target(key)
        if target is None:
            return key
        prefix, colon, rest = target.partition(":")
        if not colon:
            return target if target.startswith("@") else self._vocab + target
        namespace = self._target(prefix) if prefix in self._terms and not rest.startswith("//") else None
        return namespace + rest if namespace else target

    def compact(self, iri: str) -> str:
        if self._unified:
            name = _UNIFIED_NAMES.get(iri) or (
                decode_key(iri.removeprefix(FIELD)) if iri.startswith(FIELD) else compact(iri)
            )
            return name if self.expand(name) == iri else iri
        if self._names is None:
            longest_first = sorted((term for term in self._terms if term[:1] != "@"), key=len, reverse=True)
            self._names = {self.expand(term): term for term in longest_first}
        cut = max(map(iri.rfind, "/#:")) + 1
        prefixed = f"{self._names[iri[:cut]]}:{iri[cut:]}" if iri[:cut] in self._names else iri
        candidates = (self._names.get(iri), iri.removeprefix(self._vocab) if self._vocab else None, prefixed)
        return next((name for name in candidates if name and name != iri and self.expand(name) == iri), iri)

    def _target(self, term: str) -> str | None:
        definition = self._terms.get(term, term)
        if isinstance(definition, Mapping):
            definition = None if "@reverse" in definition else definition.get("@id", term)
        return definition if isinstance(definition, str) else None


def table_for(data: Mapping[str, Any], context: object) -> KeyTable:
    """The context that was passed, else the object's own, else the unified one."""
    if not isinstance(data, Mapping):
        raise Invalid(f"expected a JSON object, not {shown(data)}.")
    return KeyTable(data.get("@context") if context is None else context)


def expand_key(key: str, context: object = None) -> str:
    """The IRI of a key. A keyword, and a key that the context does not cover, stay as they are."""
    return KeyTable(context).expand(key)


def expand_object_keys(data: Mapping[str, Any], context: object = None) -> dict[str, Any]:
    """The object with IRIs for its top-level keys. Values are untouched."""
    return _renamed(data, table_for(data, context).expand)


def compact_object_keys(data: Mapping[str, Any], context: object = None) -> dict[str, Any]:
    """The object with the context's names for its top-level keys. Values are untouched."""
    return _renamed(data, table_for(data, context).compact)


def expand_frame_properties(frame: Mapping[str, Any], context: object = None) -> dict[str, Any]:
    """The frame with IRIs for its top-level keys. Nested frames are untouched."""
    return expand_object_keys(frame, context)


def _renamed(data: Mapping[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    keys: dict[str, str] = {}
    for key in data:
        first = keys.setdefault(rename(key), key)
        if first != key:
            raise Invalid(f"the keys {shown(first)} and {shown(key)} mean the same IRI. Keep one.")
    return {name: data[key] for name, key in keys.items()}
