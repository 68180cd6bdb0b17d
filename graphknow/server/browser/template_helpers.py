"""The templates' filters and tests. All give plain text, which the template then escapes."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import islice
from numbers import Number
from typing import Any
from unicodedata import east_asian_width

from graphknow.model.context import AGENT, ENTITY, FIELD, GK, RELATION, TYPE
from graphknow.model.fact import Stored
from graphknow.model.fields import link_target
from graphknow.model.iri import IRI, compact, decode_key, encode_key
from graphknow.model.jsonout import iso, render
from graphknow.model.results.trace import Node
from graphknow.model.terms import Literal, term_text
from graphknow.model.text.glance import as_text
from graphknow.model.times import EARLIEST, exact_time, from_datetime

_TITLE_FIELDS = ("title", "name", "label", "headline", "summary", "text")
_LINE, _LINE_ITEMS = 240, 12
_SCRIPTS = ("javascript:", "vbscript:", "data:")
# The library's cures name its arguments and commands.
_OWN_WORDS = {
    r"[Pp]ass history=True \(--history\)": 'Tick "Deprecated too"',
    r"with graph= \(--graph\)": "on its own page",
    r"`conflicts list`": "the list of conflicts",
    r"`shares list`": "the Sharing page",
    r"`(graphknow )?graphs list`|(?<=\(see )stats": "the overview",
    r"`graphknow query`": "a query",
    r" (Call it as: |A parameter that stands for a property must be a graphknow).*": "",
}


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def fit(text: str, columns: int) -> str:
    """For a box in a drawing, where a Chinese character takes two columns."""
    used = 0
    for index, character in enumerate(text):
        used += 2 if east_asian_width(character) in "WF" else 1
        if used > columns:
            return clip(text, index)
    return text


def short(iri: str, namespaces: tuple[str, ...] = (ENTITY, AGENT, TYPE, FIELD)) -> str:
    """The bare name, for where it is plain what kind of thing is meant."""
    for namespace in namespaces:
        name = decode_key(iri.removeprefix(namespace))
        written = "/".join(part and encode_key(part) for part in name.split("/"))
        if name and name == name.strip() and ":" not in name and iri == namespace + written:
            return name
    return compact(iri)


def agent_name(iri: str) -> str:
    """No other IRI can pass for an agent's name."""
    return short(iri, (AGENT,))


def type_name(iri: str) -> str:
    name = short(iri, (TYPE,))
    return (re.split("[/#]", name)[-1] or name) if name == iri and _is_web(iri) else name


def term_name(iri: str) -> str:
    """As `short`, but only the end of a web address."""
    return type_name(iri) if (name := short(iri)) == iri else name


def _is_web(iri: str) -> bool:
    return iri.lower().startswith(("http://", "https://"))


def heading_of(node: Stored | Node) -> str:
    if node.type is None:
        return compact(node.id)
    return f"{type_name(node.type)} · {short(node.subject)}" if node.subject else type_name(node.type)


def _title_field(payload: dict[str, Any]) -> str | None:
    return next(
        (key for key in _TITLE_FIELDS if isinstance(payload.get(key), str) and payload[key].strip()), None
    )


def title_of(record: Stored) -> str:
    payload = record.payload
    if record.type == RELATION and record.subject and payload.keys() >= {"predicate", "object"}:
        ends = (link_target(payload[key]) for key in ("predicate", "object"))
        words = [short(end) if end else _in_line(payload["object"]) for end in ends]
        return clip(" → ".join([short(record.subject), *words]), 160)
    field = _title_field(payload)
    return clip(payload[field] if field else heading_of(record), 160)


def rest_of(record: Stored) -> str:
    """The start of what its title does not say."""
    payload = record.payload
    titled = _title_field(payload)
    keys = (key for key in payload if key != titled and key not in ("@context", "@id", "@type"))
    return clip(" · ".join(f"{key}: {_in_line(payload[key])}" for key in islice(keys, _LINE_ITEMS)), _LINE)


def gist_of(record: Stored) -> str:
    """What a fact says of its subject."""
    payload = record.payload
    if record.type == RELATION and "object" in payload:
        return short(target) if (target := link_target(payload["object"])) else _in_line(payload["object"])
    field = _title_field(payload)
    return clip(payload[field], 160) if field else rest_of(record) or "{}"


def _in_line(value: Any) -> str:
    if isinstance(value, list) and value:
        return ", ".join(map(_in_line, value[:_LINE_ITEMS])) + ", …" * (len(value) > _LINE_ITEMS)
    if target := link_target(value):
        return compact(target)
    return clip(as_text(value) if isinstance(value, str) else render(value), _LINE)


def remarks(node: Node) -> str:
    if node.producer is None:
        return "loaded RDF" if node.available else "unavailable"
    confidence = "" if node.confidence is None else f"{node.confidence:.2f}"
    state = node.reason or ("tainted" if node.tainted else node.state)
    return " · ".join(filter(None, [state, confidence, agent_name(node.producer)]))


def sentence(problem: object) -> str:
    """A message of the library in the browser's words. It gets a capital, unless a field's name leads."""
    text = str(problem)
    for pattern, words in _OWN_WORDS.items():
        text = re.sub(pattern, words, text)
    return text[0].upper() + text[1:] if text.partition(" ")[0].isalpha() else text


def instant(time: datetime, microseconds: int = 0) -> str:
    """To the microsecond, for an address."""
    return exact_time(max(from_datetime(time) + microseconds, EARLIEST))


def is_number(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def _moment(time: datetime) -> str:
    return time.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "seconds")


FILTERS: dict[str, Callable[..., Any]] = {
    "agent_name": agent_name,
    "as_text": as_text,
    "clip": clip,
    "compact": compact,
    "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    "fit": fit,
    "gist_of": gist_of,
    "heading_of": heading_of,
    "instant": instant,
    "iso": iso,
    "json": render,
    "link_name": lambda link: ".".join(map(term_name, filter(None, [link.within, link.predicate]))),
    "link_target": link_target,
    "moment": _moment,
    "pairs": lambda values: [(each, each) for each in values],
    "points": lambda number: f"{number:.3f}",
    "n_triples": lambda value: term_text(value, "object"),
    "remarks": remarks,
    "rest_of": rest_of,
    "score": lambda number: f"{number:.2f}",
    "sentence": sentence,
    "plural": lambda count, noun: noun + "s" * (count != 1),
    "short": short,
    "term_name": term_name,
    "thousands": lambda count: f"{count:,}",
    "title_of": title_of,
    "type_name": type_name,
}
TESTS: dict[str, Callable[..., Any]] = {
    "entity_name": lambda iri: iri.startswith(ENTITY),
    "iri": lambda value: isinstance(value, IRI),
    "list": lambda value: isinstance(value, list | tuple),
    "literal": lambda value: isinstance(value, Literal),
    "numeric": is_number,
    "script": lambda iri: iri.lower().startswith(_SCRIPTS),
    "time": lambda value: hasattr(value, "isoformat"),
    "vocabulary": lambda iri: iri.startswith((AGENT, TYPE, FIELD, GK, "graph:")),
    "web": _is_web,
}
