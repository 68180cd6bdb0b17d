"""Reads the fields around a fact's payload, and resolves their short names and defaults."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from graphknow.errors import Denied, Invalid, LimitExceeded, nearest, shown
from graphknow.model import limits
from graphknow.model.context import GK, RELATION
from graphknow.model.expand import VALUE_TYPES
from graphknow.model.iri import (
    OPERATOR,
    agent_iri,
    compact,
    entity_iri,
    is_derived,
    record_id,
    type_iri,
)
from graphknow.model.record import Detail, Header
from graphknow.model.times import LATEST, parse_duration, parse_time

DEFAULT_CONFIDENCE = 0.5
LINKS = ("supersedes", "supports", "refutes", "refines")

_TOP = frozenset(
    {"fact_id", "semantic_type", "payload_schema", "subject", "payload", "provenance", "timestamp"}
    | {"confidence", "ttl", "context", "tags", "payload_types", *LINKS}
)
_PROVENANCE = frozenset({"producer_agent_id", "source_fact_ids", "source_kind"})
_CONTEXT = frozenset({"valid_from", "valid_to", "geo_scope", "scenario", "assumptions"})
ENVELOPE_KEYS = _TOP | _PROVENANCE | _CONTEXT
_RIGHT_FORM = {
    **{key: key for key in _TOP},
    **{key: f"provenance.{key}" for key in _PROVENANCE},
    **{key: f"context.{key}" for key in _CONTEXT},
    "id": "fact_id",
    "@id": "fact_id",
    "type": "semantic_type",
    "@type": "semantic_type",
    "producer": "provenance.producer_agent_id",
    "source_ids": "provenance.source_fact_ids",
    "sources": "provenance.source_fact_ids",
}
_STORES_OWN = {
    "state": "Use draft=True, feedback or retract to change it",
    "tainted": "Use reaffirm to clear it",
    "tainted_by": "Use reaffirm to clear it",
    "replaced_by": "Give the newer fact a supersedes",
    "expires_at": "Give a ttl",
    "graph": "Pass graph= (--graph) to the call",
    "draft": "Pass draft=True (--draft) to the call",
}
_EXAMPLE = '{"semantic_type": "note", "payload": {"text": "..."}}'
_ABSENT = (None, "")
# Looking for misspellings is slow, so among more unknown keys than this only exact matches count.
_MOST_CHECKED = 1000
# In `provenance` these describe the source, not the fact.
_ALLOWED_IN_PROVENANCE = frozenset({"id", "type", "timestamp"})


def read_envelope(fact: Any, graph: str, agent: str | None, now: int) -> tuple[Header, Detail]:
    """What the store keeps beside a fact. The id is empty if the fact gives none."""
    if type(fact) is not dict:
        raise Invalid(f"a fact is a JSON object such as {_EXAMPLE}, not {shown(fact)}.")
    if "semantic_type" not in fact and "payload" not in fact:
        raise Invalid(
            f"semantic_type and payload are missing. Write a fact as {_EXAMPLE}, give plain records a "
            "type (--type), or store JSON-LD with put."
        )
    detail: Detail = {}
    if not fact.keys() <= _TOP:
        detail["extra"] = _unknown(fact, _TOP, "")
    if type(fact.get("payload")) is not dict:
        raise Invalid(f"payload: expected a JSON object, not {shown(fact.get('payload'))}. Wrap it in one.")
    get = fact.get
    time = now if get("timestamp") in _ABSENT else parse_time(fact["timestamp"], "timestamp")
    header: Header = {
        "kind": "fact",
        "id": "" if get("fact_id") in _ABSENT else _own_id(fact["fact_id"]),
        "graph": graph,
        "type": _type(get("semantic_type")),
        "owner": agent or OPERATOR,
        "time": time,
        "confidence": read_confidence(get("confidence")),
    }
    if get("ttl") not in _ABSENT:
        header["expires"] = min(time + parse_duration(fact["ttl"], "ttl"), LATEST)
    if get("subject") not in _ABSENT:
        detail["subject"] = entity_iri(fact["subject"])
    if get("tags") not in _ABSENT and (tags := _words(fact["tags"], "tags")):
        detail["tags"] = tags
    for relation in LINKS:
        if relation in fact:
            _link(header, relation, fact[relation], relation)
    if get("provenance") not in _ABSENT:
        _read_provenance(_section(fact, "provenance"), header, detail, agent)
    if get("context") not in _ABSENT:
        _read_context(_section(fact, "context"), detail)
    return header, detail


def named_schema(fact: dict[str, Any]) -> str | dict[str, Any] | None:
    """The IRI or the inline schema in `payload_schema`."""
    named = fact.get("payload_schema")
    if named in _ABSENT:
        return None
    if isinstance(named, str) and ":" in named:
        return record_id(named.removesuffix("#"), "payload_schema")
    if not isinstance(named, dict):
        raise Invalid(f"payload_schema: expected a schema's IRI or a JSON Schema object, not {shown(named)}.")
    return named


def stated_types(fact: dict[str, Any]) -> dict[str, str]:
    """The types in `payload_types`, by JSON pointer into the payload."""
    types: dict[str, str] = fact.get("payload_types") or {}
    if type(types) is dict and all(kind in VALUE_TYPES and at[:1] == "/" for at, kind in types.items()):
        return types
    raise Invalid(
        f'payload_types: expected types by JSON pointer, as {{"/due": "date"}}, not {shown(types)}. '
        f"They are {', '.join(VALUE_TYPES)}."
    )


def read_confidence(value: Any, field: str = "confidence") -> float:
    if value is None or value == "":
        return DEFAULT_CONFIDENCE
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise Invalid(f"{field}: {shown(value)} is not a number from 0 to 1. Write one such as 0.8.")
    return abs(float(value))


def _type(value: object) -> str:
    iri = type_iri(value, "semantic_type")
    if iri.startswith(GK) and iri != RELATION:
        raise Invalid(f"semantic_type: {compact(iri)} is the store's own. Choose another name.")
    return iri


def _own_id(value: object) -> str:
    iri = record_id(value, "fact_id")
    if is_derived(iri):
        raise Invalid(f"fact_id: {shown(iri)} has the form of a node inside a record (#gk:). Choose another.")
    return iri


def _section(fact: dict[str, Any], name: str) -> dict[str, Any]:
    section = fact[name]
    if type(section) is not dict:
        raise Invalid(f"{name}: expected a JSON object, not {shown(section)}.")
    return section


def _read_provenance(given: dict[str, Any], header: Header, detail: Detail, agent: str | None) -> None:
    if (name := given.get("producer_agent_id")) not in _ABSENT:
        header["owner"] = agent_iri(name, "provenance.producer_agent_id")
        if agent is not None and header["owner"] != agent:
            raise Denied(
                f"provenance.producer_agent_id: {compact(agent)} cannot write as {shown(name)}. "
                "Leave it out, and name the other agent's facts in source_fact_ids."
            )
    _link(header, "source", given.get("source_fact_ids"), "provenance.source_fact_ids")
    if (kind := given.get("source_kind")) not in _ABSENT:
        detail["source_kind"] = _word(kind, "provenance.source_kind")
    if not given.keys() <= _PROVENANCE:
        detail.setdefault("extra", {})["provenance"] = _unknown(given, _PROVENANCE, "provenance.")


def _read_context(given: dict[str, Any], detail: Detail) -> None:
    get = given.get
    if get("valid_from") not in _ABSENT:
        detail["valid_from"] = parse_time(given["valid_from"], "context.valid_from")
    if get("valid_to") not in _ABSENT:
        end = detail["valid_to"] = parse_time(given["valid_to"], "context.valid_to", end_of_day=True)
        if end < detail.get("valid_from", end):
            raise Invalid(
                f"context.valid_to: {shown(given['valid_to'])} is before valid_from "
                f"{shown(given['valid_from'])}. Swap or correct them."
            )
    if get("scenario") not in _ABSENT:
        detail["scenario"] = _word(given["scenario"], "context.scenario")
    if get("geo_scope") not in _ABSENT:
        detail["geo_scope"] = _words(given["geo_scope"], "context.geo_scope")
    if get("assumptions") not in _ABSENT:
        detail["assumptions"] = _words(given["assumptions"], "context.assumptions")
    if not given.keys() <= _CONTEXT:
        detail["context"] = {key: value for key, value in given.items() if key not in _CONTEXT}


def _link(header: Header, relation: str, targets: Any, field: str) -> None:
    if targets in _ABSENT or targets == []:
        return
    listed = _listed(targets, field)
    header.setdefault("links", {})[relation] = list(dict.fromkeys([record_id(id, field) for id in listed]))


def _listed(value: Any, field: str) -> list[Any]:
    if type(value) is not list:
        return [value]
    if len(value) > limits.RECORD_VALUES:
        raise LimitExceeded(f"{field}: past the limit of {limits.RECORD_VALUES:,} values. Split the fact.")
    return value


def _word(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise Invalid(f"{field}: expected text, not {shown(value)}. Put it in quotes.")
    return value


def _words(value: object, field: str) -> list[str]:
    return [_word(item, field) for item in _listed(value, field)]


def _unknown(given: dict[str, Any], known: frozenset[str], place: str) -> dict[str, Any]:
    """The keys that newer producers may have added. One that was surely meant otherwise is refused."""
    others = {key: value for key, value in given.items() if key not in known}
    for key in others:
        if not place and key in _STORES_OWN:
            raise Invalid(f"{key}: only the store sets this. {_STORES_OWN[key]}.")
        if len(others) <= _MOST_CHECKED or key in _RIGHT_FORM:
            meant = _meant(key[:64])
            if meant and not (place and key in _ALLOWED_IN_PROVENANCE):
                raise Invalid(f"{place}{shown(key)[1:-1]}: a fact has no such field. Write it as {meant}.")
    return others


@lru_cache(maxsize=4096)
def _meant(key: str) -> str | None:
    match = nearest(key.strip(), _RIGHT_FORM, cutoff=0.85)
    return _RIGHT_FORM[match] if match else None
