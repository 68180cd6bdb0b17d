"""Checks payloads against the registered and inline JSON Schemas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, time
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from graphknow.errors import Invalid, LimitExceeded
from graphknow.model import jsontext, limits
from graphknow.model.iri import compact

if TYPE_CHECKING:
    from graphknow.validation.json_schema import CompiledSchema

Schema = dict[str, Any]

# Where a schema stands that has no $id, or a relative one.
SCHEMAS = "iri://schema/"
_INLINE = SCHEMAS + "~inline"


class PayloadCheck(NamedTuple):
    """The registered schema that was enforced, or the unknown one that was named, and its typing hints."""

    schema: str | None
    unchecked: bool
    hints: dict[str, str]


_NO_SCHEMA = PayloadCheck(None, False, {})


class SchemaSet:
    """The registered schemas, each compiled on first use. Safe to share between threads."""

    def __init__(self, registered: Sequence[tuple[str, str, Schema]]) -> None:
        """`registered` holds (type IRI, schema IRI, schema), oldest first."""
        self._schemas = {iri: schema for _, iri, schema in registered}
        self._versions: dict[str, list[str]] = {}
        for type_, iri, _ in registered:
            self._versions.setdefault(type_, []).append(iri)
        self.registered = lru_cache(maxsize=None)(self._compile_registered)
        self._inline = lru_cache(maxsize=64)(self._compile_inline)

    def check(
        self,
        type: str,
        named: str | Schema | None,
        payload: dict[str, Any],
        types: Mapping[str, str] | None = None,
    ) -> PayloadCheck:
        """Enforces the version that the fact names, else the type's newest, and an inline schema on top.

        `types` are the fact's `payload_types`.
        """
        versions = self._versions.get(type)
        if versions is None and named is None:
            return _NO_SCHEMA
        if types and not {"date-time", "time"}.isdisjoint(types.values()):
            payload = _with_zones(payload, types)
        enforced = named if isinstance(named, str) else None
        if versions and enforced not in versions:
            enforced = versions[-1]
        if enforced is not None and enforced not in self._schemas:
            return PayloadCheck(enforced, True, {})
        hints = self.registered(enforced).check(payload) if enforced else {}
        if isinstance(named, dict):
            hints = self._inline(jsontext.dumps(named)).check(payload) | hints
        return PayloadCheck(enforced, False, hints)

    def newest(self, type: str) -> CompiledSchema | None:
        return self.registered(self._versions[type][-1]) if type in self._versions else None

    def by_type(self) -> list[tuple[str, Any]]:
        """Each version of each type's schema."""
        return [(type, self._schemas[iri]) for type, versions in self._versions.items() for iri in versions]

    def admit(self, iri: str, schema: Schema, previous: str | None) -> list[str]:
        """What a new version breaks for readers of the `previous` one. Raises Invalid if it is no schema."""
        from graphknow.validation.json_schema import check_keywords
        from graphknow.validation.schema_changes import breaking_changes

        outline = self.compile(iri, schema, "").outline
        check_keywords(outline)
        return breaking_changes(self.registered(previous).outline, outline) if previous else []

    def compile(self, iri: str, schema: Schema, title: str) -> CompiledSchema:
        """`schema`, whose references may lead to the registered ones. Raises Invalid if it is no schema."""
        from graphknow.validation.json_schema import CompiledSchema

        return CompiledSchema(iri, schema, self._schemas, title)

    def _compile_registered(self, iri: str) -> CompiledSchema:
        return self.compile(iri, self._schemas[iri], f"schema {compact(iri)}")

    def _compile_inline(self, text: bytes) -> CompiledSchema:
        try:
            if len(text) > limits.RULE_BYTES:
                raise LimitExceeded(f"over the limit of {limits.RULE_BYTES // 2**20} MiB. Shorten it.")
            return self.compile(_INLINE, jsontext.loads(text), "the inline schema")
        except (Invalid, LimitExceeded) as error:
            raise type(error)(f"payload_schema: {error}") from None


def _with_zones(value: Any, types: Mapping[str, str], pointer: str = "") -> Any:
    """A copy with UTC on the times that have no zone, since JSON Schema demands one."""
    if type(value) is dict:
        step = jsontext.pointer_step
        return {key: _with_zones(item, types, pointer + step(key)) for key, item in value.items()}
    if type(value) is list:
        return [_with_zones(item, types, f"{pointer}/{index}") for index, item in enumerate(value)]
    if pointer not in types:
        return value
    from graphknow.model.values import restored

    moment = restored(value, types.get(pointer))
    if isinstance(moment, datetime | time) and not moment.tzinfo:
        return moment.replace(tzinfo=UTC).isoformat()
    return value
