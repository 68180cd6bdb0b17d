"""A record as prose for an embedding model, which reads a few sentences at a time."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import wrap
from typing import Any

from graphknow.model.record import Record
from graphknow.model.sequences import position_of
from graphknow.model.text.excerpt import gist
from graphknow.model.text.names import Wording
from graphknow.model.text.words import last_part, spaced_out

PASSAGE_LENGTH = 400
MOST_PASSAGES = 16


def passages(record: Record) -> list[str]:
    subject, content = record.detail.get("subject"), record.content
    if position_of(record) is not None:
        parts = [": ".join(str(content[key]) for key in ("speaker", "heading", "text") if key in content)]
    else:
        content = content if record.header["kind"] == "fact" else gist(content, record.header["type"])
        parts = [
            *([_name(subject)] if subject else []),
            *_values("", content),
            *record.detail.get("tags", ()),
        ]
    return _wrapped(parts) or [_name(record.header["type"])]


def node_passages(iri: str, wording: Wording) -> list[str]:
    return _wrapped([*map(spaced_out, wording.labels or [_name(iri)]), *wording.descriptions]) or [iri]


def _wrapped(parts: list[str]) -> list[str]:
    text = ". ".join(dict.fromkeys(parts))[: PASSAGE_LENGTH * MOST_PASSAGES]
    return wrap(text, PASSAGE_LENGTH)[:MOST_PASSAGES]


def _name(iri: str) -> str:
    return spaced_out(last_part(iri))


def _values(key: str, value: Any) -> Iterator[str]:
    """Text speaks for itself; a number needs its key."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _values(inner, item)
    elif isinstance(value, list):
        for item in value:
            yield from _values(key, item)
    elif isinstance(value, str):
        yield _name(value) if key in ("@id", "@type") else value
    elif value is not None:
        yield f"{spaced_out(key)} {value}"
