"""Small replies. Stored text stands only inside JSON strings, on a line that it cannot break."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from graphknow.integrations.mcp.tool import MOST_OFFSET, Json
from graphknow.model.context import AGENT, ENTITY, PREFIXES, TYPE
from graphknow.model.fact import Document, Fact
from graphknow.model.iri import COMMON_GRAPH, IRI, compact
from graphknow.model.jsonout import iso, printable, render
from graphknow.model.terms import Literal
from graphknow.model.text.excerpt import ELLIPSIS, Excerpts

# In bytes: what the items of one reply may take, and what one of several may.
PAGE = 8000
ITEM = 800
_NAMED = 10
_NARROWEST = 100

# The library speaks to callers who have more than these tools, and other names for some arguments.
_REWORDINGS = {
    r"^semantic_type:": "type:",
    r"^(fact_id|iri): ": "id: ",
    r"^provenance\.source_fact_ids": "sources",
    r"^provenance\.": "",
    r", or pass wait= \(--wait\)": "",
    r"with graph= \(--graph\)": "with the argument graph",
    r"history=True \(--history\)": "history=true",
    r"Run it with update\.": "Write with add, relate or retract.",
    r"Narrow it, or allow it more time\.": "Narrow it: name a type or subject, and join every pattern.",
    r"\(see stats\)": "(call describe)",
    r"or search for it\.": "or look for it with recall.",
    r"Ask its creator for `graphs grant`": "Ask its creator for the right to write",
    r"To let all read, use `graphs grant.*": "To let all read it, add it again without a graph.",
}


def written(value: object) -> str:
    return printable(render(value))


def size(value: object) -> int:
    return len(written(value).encode())


def reworded(message: str) -> str:
    for pattern, words in _REWORDINGS.items():
        message = re.sub(pattern, words, message)
    return message


def filled(fields: Mapping[str, Any]) -> Json:
    """Without the fields that say nothing."""
    return {key: value for key, value in fields.items() if value is not False and value not in (None, [], {})}


def short(iri: str | None, namespace: str) -> str | None:
    """The name that arguments take for this IRI."""
    if iri and iri.startswith(namespace) and re.fullmatch(r"[A-Za-z0-9_.-]+", iri[len(namespace) :]):
        # An entity's name that looks like a UUID would be read as a fact's id.
        return compact(iri) if iri.count("-") == 4 else iri[len(namespace) :]
    return iri and compact(iri)


def in_sparql(iri: str) -> str:
    name = compact(iri)
    return name if name != iri and re.fullmatch(r"[a-z]*:\w[\w%-]*", name) else f"<{iri}>"


def _looks_like_iri(text: str) -> bool:
    found = re.fullmatch(r"<[\w.+-]+:[^<>\0- ]*>|([a-z]*):\w[\w%-]*", text)
    return found is not None and (not found[1] or found[1] in PREFIXES)


def term(value: Any) -> Any:
    """A value of a query's answer. An IRI is written as the next query can take it."""
    if isinstance(value, IRI):
        return in_sparql(value)
    if isinstance(value, Literal):
        datatype = None if value.language or not value.datatype else in_sparql(value.datatype)
        return {"@value": str(value), **filled({"@language": value.language, "@type": datatype})}
    if type(value) is str and _looks_like_iri(value):
        return {"@value": value}
    return [term(part) for part in value] if isinstance(value, tuple) else value


def some(names: Iterable[Any], most: int = _NAMED) -> list[Any]:
    listed = list(names)
    return listed if len(listed) <= most else [*listed[:most], f"{ELLIPSIS} {len(listed) - most} more"]


def abridged(value: Any, room: int) -> Any:
    """The value itself if it fits, else one with an ellipsis wherever something was left out."""
    if size(value) <= room:
        return value
    width, start = room, _start_of(value, room)
    while width >= _NARROWEST:
        if size(excerpt := Excerpts("").of(start, width)) <= room:
            return excerpt
        width = width * 2 // 3
    return (value if isinstance(value, str) else render(value))[: room // 12] + ELLIPSIS


def _start_of(value: Any, most: int) -> Any:
    """Still too large if it was, but quick to cut down."""
    if isinstance(value, dict):
        return {key: _start_of(item, most) for key, item in islice(value.items(), most)}
    if isinstance(value, list):
        return [_start_of(item, most) for item in value[:most]]
    return value[: most + 1] if isinstance(value, str) else value


def fitting(items: Iterable[Any], room: int = PAGE) -> list[Any]:
    """The first items, and at least one. Those that come too late to fit are not computed."""
    kept: list[Any] = []
    for item in items:
        room -= size(item) + 1
        if kept and room < 0:
            break
        kept.append(item)
    return kept


def more(end: int, total: int, narrowing: str) -> Json:
    """How to go on after the first `end` of `total` items, if any are left."""
    if end >= total:
        return {}
    if end > MOST_OFFSET:
        return {"more": f"There are more, past the last offset. {narrowing.capitalize()}."}
    return {"more": f"There are more. Call again with offset={end}, or {narrowing}."}


def heading(record: Fact | Document) -> Json:
    """What the store knows of a record, by the names that arguments take."""
    expires = record.expires_at
    ended = record if isinstance(record, Fact) and record.ended_by else None
    return filled(
        {
            "id": record.id,
            "type": short(record.type, TYPE) or None,
            "subject": short(record.subject, ENTITY),
            "producer": short(record.producer, AGENT),
            "timestamp": iso(record.timestamp.replace(microsecond=0)),
            "confidence": record.confidence and round(record.confidence, 4),
            "state": record.state,
            "reason": record.reason,
            "replaced_by": record.replaced_by,
            "holds_until": ended and ended.holds_until and iso(ended.holds_until),
            "ended_by": ended and ended.ended_by,
            "tainted_by": some(record.tainted_by),
            "expires_at": expires and iso(expires.replace(microsecond=0)),
            "graph": record.graph != COMMON_GRAPH and record.graph,
        }
    )
