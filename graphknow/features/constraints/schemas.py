"""Adds, lists and removes the versions of a type's JSON Schema. A version never changes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Conflict, Invalid, LimitExceeded, NotFound, did_you_mean, shown
from graphknow.formats.files import read_text
from graphknow.model import jsontext, limits
from graphknow.model.context import TYPE, expand_prefix
from graphknow.model.iri import IRI, checked, compact, encode_key, type_iri
from graphknow.store.events.rules import RuleRemoved, RuleSet
from graphknow.store.transaction import Transaction
from graphknow.store.view import View
from graphknow.validation.schemas import SCHEMAS
from graphknow.write.validation import rules_of


@dataclass(frozen=True, slots=True)
class Schema:
    """One version of a type's schema. The newest is enforced on facts that name no version.

    After `add`, `added` is false if the store had it already, and `breaks` tells what it allows that a
    reader of the version before it does not expect.
    """

    type: IRI
    id: IRI
    schema: dict[str, Any]
    newest: bool = True
    added: bool | None = None
    breaks: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        outcome = {} if self.added is None else {"added": self.added, "breaks": list(self.breaks)}
        return {"type": self.type, "id": self.id, "newest": self.newest, **outcome, "schema": self.schema}


def registered(view: View, type: str | None = None) -> list[Schema]:
    """Oldest first."""
    rules = view.rules("schema")
    newest = {rule.header["type"]: rule.key for rule in rules}
    return [
        Schema(IRI(of), IRI(rule.key), jsontext.loads(rule.body), newest[of] == rule.key)
        for rule in rules
        if type in (None, of := rule.header["type"])
    ]


def listed(caller: Caller, type: str | None) -> list[Schema]:
    with caller.read() as view:
        return registered(view, None if type is None else type_iri(type))


def add(caller: Caller, type: str, given: object) -> Schema:
    with caller.read() as view:
        view.access.require_operator("change schemas")
    of = type_iri(type)
    if hasattr(given, "model_json_schema"):
        given = given.model_json_schema()
    if not isinstance(given, str | os.PathLike):
        return _add(caller, of, given)
    text = read_text(given, limits.RULE_BYTES)
    try:
        return _add(caller, of, jsontext.parse(text))
    except (Invalid, LimitExceeded, Conflict) as error:
        raise error.__class__(f"{given}: {error.cause}") from None


def _add(caller: Caller, type: IRI, given: object) -> Schema:
    if not isinstance(given, Mapping):
        raise Invalid(f"a schema is a JSON object, a Pydantic model or a file's path, not {shown(given)}.")
    schema, body = jsontext.capture(given)
    if len(body) > limits.RULE_BYTES:
        raise LimitExceeded(f"the schema is over the limit of {limits.RULE_BYTES // 2**20} MiB. Split it.")

    def decide(tx: Transaction) -> Schema:
        versions = registered(tx, type)
        id = _own_id(schema)
        if same := _same(tx, type, id, schema):
            return replace(same, added=False)
        id = id or _new_id(tx, type)
        breaks = rules_of(tx).schemas.admit(id, schema, versions[-1].id if versions else None)
        tx.append([RuleSet(kind="schema", key=id, type=type, body=body)])
        return Schema(type, id, schema, added=True, breaks=tuple(breaks))

    return caller.write(decide)


def _own_id(schema: dict[str, Any]) -> IRI | None:
    id = schema.get("$id")
    if not isinstance(id, str) or not (id := id.removesuffix("#")):
        return None
    return checked(id if ":" in id else SCHEMAS + id.lstrip("/"), "$id")


def _same(view: View, type: str, id: str | None, schema: dict[str, Any]) -> Schema | None:
    """The version that makes adding this one a no-op."""
    text = jsontext.dumps(schema, sort=True)
    for known in registered(view):
        if known.type == type and jsontext.dumps(known.schema, sort=True) == text:
            return known
        if known.id == id:
            raise Conflict(
                f"$id: {id} is already a schema of {compact(known.type)}, and a version never changes. "
                "Give this one another $id, or remove that one first."
            )
    return None


def _new_id(view: View, type: str) -> IRI:
    """One that no schema has had: stored facts go on naming a version after it is removed."""
    stem = SCHEMAS + (type.removeprefix(TYPE) if type.startswith(TYPE) else encode_key(type))
    used = view.rule_keys("schema")
    return next(checked(id, "type") for number in count(1) if (id := f"{stem}-v{number}") not in used)


def remove(caller: Caller, name: str) -> list[Schema]:
    """`name` is the IRI of one version, or a type, for all of its versions."""

    def decide(tx: Transaction) -> list[Schema]:
        tx.access.require_operator("change schemas")
        type, known = type_iri(name, "schema"), registered(tx)
        gone = [each for each in known if each.id in (expand_prefix(name), SCHEMAS + name)]
        gone = gone or [each for each in known if each.type == type]
        if not gone:
            names = [word for each in known for word in (each.id, each.type.removeprefix(TYPE))]
            raise NotFound(f"there is no schema {shown(name)}.{did_you_mean(name, names)} See schemas list.")
        ids = {each.id for each in gone}
        for kept in (each for each in known if each.id not in ids):
            if needed := ids.intersection(rules_of(tx).schemas.registered(kept.id).uses):
                raise Conflict(f"{kept.id} refers to {min(needed)}. Remove that schema first.")
        tx.append([RuleRemoved(kind="schema", key=each.id) for each in gone])
        return gone

    return caller.write(decide)
