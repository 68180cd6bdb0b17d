"""A fact as conflicts, belief and health compare it: what it is about, what it says, and where that holds."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from graphknow.model.expand import is_link
from graphknow.model.record import Detail, Record
from graphknow.model.scope import Scope, scope_of
from graphknow.model.standing import Ending
from graphknow.model.voices import value_key


class Statement(NamedTuple):
    """`confidence` is the current one, and `stated` is None if the fact gave none."""

    seq: int
    id: str
    graph: str
    agent: str
    type: str
    time: int
    confidence: float
    stated: float | None
    detail: Detail
    payload: dict[str, Any]
    links: Mapping[str, Sequence[str]]
    scope: Scope
    # The confidence before any decay, unless feedback has mixed the two.
    fresh: float | None


def statement_of(record: Record, confidence: float | None, ended: Ending | None = None) -> Statement:
    header = record.header
    states = header["kind"] != "fact" or (record.document or {}).get("confidence") not in (None, "")
    return Statement(
        *(record.seq, header["id"], header["graph"], header["owner"], header["type"], header["time"]),
        0.5 if confidence is None else confidence,
        header["confidence"] if states else None,
        *(record.detail, record.content, header.get("links", {}), scope_of(record.detail, ended)),
        header["confidence"] if record.changed is None else None,
    )


def value_at(data: Any, path: str) -> Any:
    """The value of a field, which may be nested as in `price.amount`. None if it is missing."""
    if type(data) is not dict:
        return None
    if path in data:
        return data[path]
    dot = path.find(".")
    while dot >= 0 and path[:dot] not in data:
        dot = path.find(".", dot + 1)
    return value_at(data[path[:dot]], path[dot + 1 :]) if dot >= 0 else None


def fields_in(payload: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each field by its dotted path, nulls too. An array or a link is one value."""
    for name, value in payload.items():
        if type(value) is dict and value and not is_link(value):
            yield from fields_in(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def key_values(detail: Detail, payload: dict[str, Any], key: Sequence[str]) -> dict[str, Any] | None:
    """The values of the fields in `key`, if the fact has them all. "subject" may name the fact's own."""
    values = {name: value_at(payload, name) for name in key}
    if "subject" in values and values["subject"] is None:
        values["subject"] = detail.get("subject")
    return values if values and None not in values.values() else None


def topic_of(detail: Detail, payload: dict[str, Any], key: Sequence[str]) -> Hashable:
    """Equal for facts about the same thing: the values of the key, else the subject. None without either."""
    values = key_values(detail, payload, key) if key else None
    return tuple(map(value_key, values.values())) if values else detail.get("subject")
