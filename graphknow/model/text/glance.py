"""The start of a record's content, as one short line."""

from __future__ import annotations

import re
from typing import Any

from graphknow.model import jsontext
from graphknow.model.expand import is_link
from graphknow.model.iri import compact
from graphknow.model.record import Detail, Record, pack

WIDTH = 160
_SMALL_BODY = 4096
_LOOKALIKE = re.compile(r"|true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def as_text(text: str) -> str:
    """In quotes, if it could be taken for another value, as "100" for 100."""
    return f'"{text}"' if _LOOKALIKE.fullmatch(text) else text


def _text(value: Any) -> str:
    if isinstance(value, dict) and is_link(value):
        return compact(str(value["@id"]))
    return as_text(value) if isinstance(value, str) else jsontext.dumps(value).decode().lstrip()


def _first_fields(record: Record) -> dict[str, Any]:
    is_fact, room = record.header["kind"] == "fact", WIDTH
    fields = {}
    for key, value in record.content.items():
        if is_fact or not key.startswith("@"):
            text = _text(value)[: WIDTH + 1]
            fields[key] = text if isinstance(value, str | list | dict) else value
            room -= len(key) + len(text) + 1
            if room < 0:
                break
    return fields


def clipped(text: str) -> str:
    return text if len(text) <= WIDTH else text[: WIDTH - 1] + "…"


def glance(record: Record) -> str:
    """`sku: A-1; units: 12`. Line breaks and control characters are left for whoever prints it."""
    return clipped("; ".join(f"{key}: {_text(value)}" for key, value in _first_fields(record).items()))


def abridged(record: Record) -> Record:
    """The record with no more of a large body than its subject and `glance`, so that many fit in memory."""
    if record.body is None or len(record.body) <= _SMALL_BODY:
        return record
    fields = _first_fields(record)
    detail: Detail = {"subject": record.detail["subject"]} if "subject" in record.detail else {}
    document = jsontext.dumps({"payload": fields} if record.header["kind"] == "fact" else fields)
    return Record(record.seq, record.received, record.header, pack(detail, document), record.changed)
