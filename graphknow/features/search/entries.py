"""The lines of `recall`. Stored text stands only in JSON strings, and a default is left out."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import pyoxigraph as ox

from graphknow.features.conflicts.rivals import rivals_of
from graphknow.model.context import AGENT, ENTITY, FIELD, PREFIXES, RDF, TYPE
from graphknow.model.envelope import DEFAULT_CONFIDENCE
from graphknow.model.fields import link_target
from graphknow.model.iri import OPERATOR, is_derived, owner_of
from graphknow.model.record import Record
from graphknow.model.scope import scope_of
from graphknow.model.sequences import CONVERSATIONS, DOCUMENTS, MESSAGE
from graphknow.model.standing import causes_of
from graphknow.model.terms import json_value
from graphknow.model.text.excerpt import ELLIPSIS, Excerpts, gist
from graphknow.model.text.names import DESCRIPTIONS, LABELS, wordings
from graphknow.model.text.prompt import is_plain, quoted, shown_name, shown_window
from graphknow.model.text.spelling import name_in
from graphknow.model.times import format_time, to_datetime
from graphknow.store.entity_groups import Said
from graphknow.store.indexes.text_search import triples_of
from graphknow.store.prefixes import in_force
from graphknow.store.short_ids import ShortIds
from graphknow.store.view import View

_NAMED = 3
_LOADED = "loaded"

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_BOOKKEEPING = frozenset({"speaker", "heading", "position", "message_id", "role"})
_SHOWN_AS = dict.fromkeys(DESCRIPTIONS, "description") | dict.fromkeys(LABELS, "label") | {RDF + "type": "a"}
# A node's description is worth more of the budget than its other triples.
_NODE_WIDTH = 320


def key_of(said: Said) -> Hashable:
    return said.record.seq, said.triple


def is_link(said: Said) -> bool:
    return said.triple is not None or "link" in said.record.detail


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return " and ".join(distinct[:_NAMED] + ["others"] * (len(distinct) > _NAMED))


def _noted(text: str, notes: Iterable[str]) -> str:
    joined = ", ".join(notes)
    return f"{text} ({joined})" if joined else text


class Entries:
    """`width` is about how many characters of content a line may have."""

    def __init__(self, view: View, question: str) -> None:
        self._view = view
        self._excerpts = Excerpts(question)
        self._ids = ShortIds(view)

    @cached_property
    def _prefixes(self) -> dict[str, str]:
        return {**in_force(self._view), **PREFIXES}

    def _name(self, iri: str, namespace: str = ENTITY) -> str:
        return shown_name(
            self._view.aliases.canonical(iri) if namespace == ENTITY else iri, namespace, self._prefixes
        )

    def _agent(self, iri: str) -> str:
        """A comma would start another note."""
        name = self._name(iri, AGENT)
        return quoted(name) if "," in name else name

    def _id(self, record: Record) -> str:
        return self._ids.of(record.header["id"]) if record.header["id"] else _LOADED

    def _json(self, value: Any, width: int) -> str:
        is_text = type(value) is dict and value.keys() == {"text"} and type(value["text"]) is str
        return quoted(self._excerpts.of(value["text"] if is_text else value, width))

    def record(self, record: Record, duplicates: Sequence[Record], width: int) -> str:
        """A fact or a document."""
        header, subject = record.header, record.detail.get("subject")
        if header["kind"] == "fact":
            content = self._view.aliases.in_json(record.content)
        else:
            content, subject = gist(record.content, header["type"]), subject or header["id"]
        names = [subject and self._name(subject), header["type"] and self._name(header["type"], TYPE)]
        text = f"[{self._id(record)}] {' '.join(filter(None, names))}: {self._json(content, width)}"
        return _noted(text, self._notes(record, duplicates))

    def heading(self, record: Record) -> str:
        """Stands above the turns of one conversation and day, or the passages of one document."""
        header, subject = record.header, record.detail.get("subject", "")
        day = f"{_WEEKDAYS[to_datetime(header['time']).weekday()]} {format_time(header['time'])[:10]}"
        kind = "Conversation" if header["type"] == MESSAGE else "Document"
        name = shown_name(subject, CONVERSATIONS if kind == "Conversation" else DOCUMENTS, self._prefixes)
        return _noted(f"{kind} {name}", [day, *self._by(record)]) + ":"

    def item(self, record: Record, width: int) -> str:
        """A turn or a passage."""
        content = record.content
        label = content.get("speaker") or content.get("heading")
        label = label if type(label) is str and is_plain(label) else label and self._json(label, width)
        rest = self._json({key: value for key, value in content.items() if key not in _BOOKKEEPING}, width)
        text = f"[{self._id(record)}] {label}: {rest}" if label else f"[{self._id(record)}] {rest}"
        return _noted(text, [*self._scope(record), *self._marks(record, ())])

    def chain(self, links: Sequence[Said], duplicates: Sequence[Record], width: int) -> str:
        """One link, or two that share a node: `[id id] a -p-> b <-q- c`. Each is followed by its notes."""
        ends = [self._ends(said, width) for said in links]
        notes = [list(self._notes(said.record, duplicates if said is links[-1] else ())) for said in links]
        forward = [True]
        if len(links) > 1:
            forward = [ends[0][2] in (ends[1][0], ends[1][2])]
            forward.append(ends[1][0] == ends[0][2 if forward[0] else 0])
            if not any(forward):
                links, ends, notes, forward = links[::-1], ends[::-1], notes[::-1], [True, True]
            if notes[0] and notes[0] == notes[1]:
                notes = [[], [f"both {notes[1][0]}", *notes[1][1:]]]
        ids = " ".join(dict.fromkeys(self._id(said.record) for said in links))
        text = f"[{ids}] {ends[0][0 if forward[0] else 2]}"
        for (subject, predicate, value), is_forward, own in zip(ends, forward, notes, strict=True):
            text += _noted(f" -{predicate}-> {value}" if is_forward else f" <-{predicate}- {subject}", own)
        return text

    def _ends(self, said: Said, width: int) -> tuple[str, str, str]:
        """A link's subject, predicate and object."""
        record, triple = said
        if triple is not None:
            subject, predicate, value = self._term(triple.subject), triple.predicate.value, triple.object
            end = self._json(json_value(value), width) if isinstance(value, ox.Literal) else self._term(value)
        else:
            subject, value = self._name(record.detail["subject"]), record.content["object"]
            predicate, target = link_target(record.content["predicate"]) or "", link_target(value)
            end = self._name(target) if target else quoted(self._excerpts.of(value, width))
        return subject, self._name(predicate, FIELD), end

    def _term(self, term: Any) -> str:
        return self._name(owner_of(term.value)) if isinstance(term, ox.NamedNode) else ELLIPSIS

    def describes(self, node: str, piece: Record) -> bool:
        """Whether a node's description has a word of the question."""
        worded = wordings(triples_of(self._view, node, piece))
        return node in worded and any(map(self._excerpts.matches, worded[node].descriptions))

    def node(self, node: str, piece: Record, width: int) -> str:
        """A node of loaded RDF: its classes, labels and descriptions, and the other triples that fit."""
        worded: dict[str, list[Any]] = {"a": [], "label": [], "description": []}
        others: dict[str, list[Any]] = {}
        for _, predicate, term, _ in triples_of(self._view, node, piece):
            iri, is_named = predicate.value, isinstance(term, ox.NamedNode) and not is_derived(term.value)
            if is_named or isinstance(term, ox.Literal):
                key = _SHOWN_AS.get(iri)
                values = worded[key] if key else others.setdefault(self._name(iri, FIELD), [])
                values.append(self._name(term.value) if is_named else json_value(term))
        worded["label"] = [label for label in worded["label"] if label != name_in(node)]
        fields = self._excerpts.of(_unwrapped(worded), width)
        fields |= self._excerpts.of(_unwrapped(others), min(width // 2, _NODE_WIDTH))
        return _noted(f"[{_LOADED}] {self._name(node)}: {quoted(fields)}", self._notes(piece, ()))

    def _notes(self, record: Record, duplicates: Sequence[Record]) -> Iterator[str]:
        if record.header["kind"] != "rdf" and "valid_from" not in record.detail:
            yield format_time(record.header["time"])[:10]
        yield from self._scope(record)
        yield from self._by(record)
        yield from self._marks(record, duplicates)

    def _by(self, record: Record) -> list[str]:
        owner = record.header["owner"]
        return [] if owner == OPERATOR else [f"by {self._agent(owner)}"]

    def _scope(self, record: Record) -> Iterator[str]:
        scenario, start, stop, _ = scope_of(record.detail, self._view.status(record).ended)
        if window := shown_window(start, stop, "from"):
            yield window
        if stop <= self._view.now:
            yield "ENDED"
        elif start > self._view.now:
            yield "FUTURE"
        if scenario is not None:
            yield f"SCENARIO {quoted(scenario)}"
        if places := record.detail.get("geo_scope"):
            yield f"in {self._json(places[0] if len(places) == 1 else places, _NODE_WIDTH)}"

    def _marks(self, record: Record, duplicates: Sequence[Record]) -> Iterator[str]:
        view, short = self._view, self._ids.of
        status = view.status(record)
        # The decay of the default says no more than the date does.
        if status.confidence is not None and (record.standing.confidence != DEFAULT_CONFIDENCE):
            yield f"confidence {status.confidence:.3g}"
        if status.state != "open":
            yield f"DEPRECATED as {status.reason}" if status.reason else status.state
        if status.taints:
            yield "TAINTED by " + _some(map(short, causes_of(status.taints)))
        facts = [each for each in (record, *duplicates) if each.header["kind"] != "rdf"]
        if rivals := [id for each in facts for id in rivals_of(view, each, _NAMED + 1)]:
            yield "DISPUTED by " + _some(map(short, rivals))
        if duplicates:
            owners = (self._agent(other.header["owner"]) for other in duplicates)
            yield f"{len(duplicates)} more like it by {_some(owners)}"


def _unwrapped(fields: dict[str, list[Any]]) -> dict[str, Any]:
    return {key: values[0] if len(values) == 1 else values for key, values in fields.items() if values}
