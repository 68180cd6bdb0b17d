"""What each event says once a name is taken out of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyoxigraph as ox

from graphknow.features.rdf.pieces import lines_in, subject_of
from graphknow.model import jsontext
from graphknow.model.record import Record, pack
from graphknow.model.record_rdf import fixed_text, links_in, relation_line
from graphknow.model.text.redactor import Redactor
from graphknow.store.events import Event, read_event
from graphknow.store.events.entities import Merged
from graphknow.store.events.records import Added
from graphknow.store.events.registry import RegistryEvent
from graphknow.store.events.rules import RuleSet
from graphknow.store.intents import IntentEvent
from graphknow.store.redaction import Rewrite
from graphknow.store.transaction import Sealed
from graphknow.store.view import View

# The fields of headers whose values are the store's own words. Any other text in a header may hold a name.
_OWN_FIELDS = frozenset(
    {"by", "effect", "feedback", "form", "kind", "level", "reason", "role", "spot", "token"}
)
# The rules that hold settings: numbers, and the place of a model on disk.
_SETTINGS = ("policy", "semantic")


def piece_body(piece: Record, lines: list[str]) -> bytes:
    """The body of a piece of loaded RDF that has just these lines."""
    lines = sorted(set(lines))
    detail = piece.detail | {"subjects": list(dict.fromkeys(map(subject_of, lines)))}
    return pack(detail, jsontext.dumps(piece.document), "".join(line + "\n" for line in lines))


def without_body(view: View, event: Event) -> Event:
    """Format 1 had the IRI of an intent or entry in the header. Its digest takes its place."""
    if isinstance(event, RegistryEvent) and event.iri:
        return replace(event, node=view.digest(event.iri), iri=None, layer=None, type=None)
    if isinstance(event, IntentEvent) and event.iri:
        return replace(event, node=view.digest(event.iri), iri=None)
    return event


def may_name(redactor: Redactor, event: Sealed) -> bool:
    """A quick test that is never wrongly false. The first event holds only the store's secret."""
    text = b"\n".join((event.actor.encode(), event.header, event.body or b""))
    return event.seq > 1 and redactor.may_be_in(text.decode(errors="replace"))


class Redaction:
    """`renamed` gathers the ids, graphs, agents and other names in headers that it has replaced."""

    def __init__(self, view: View, redactor: Redactor) -> None:
        self._view = view
        self._redactor = redactor
        self.renamed: dict[str, str] = {}

    def of(self, sealed: Sealed) -> Rewrite | None:
        """None if the event does not have the name."""
        if not may_name(self._redactor, sealed):
            return None
        seq, time, _, _, actor, kind, _, _, _, body = sealed
        old = sealed.opened().event
        if not isinstance(old, Added) and vars(old).get("kind") in _SETTINGS:
            return None
        actor = self._rename(actor)
        renamed = jsontext.dumps(self._header(old.header()))
        new = self._with_body(seq, read_event(seq, time, actor, kind, renamed, body).event)
        is_same = jsontext.dumps(new.header()) == jsontext.dumps(old.header())
        if is_same and (actor, new.body) == (sealed.actor, body):
            return None
        if isinstance(new, Added) and new.record["id"]:
            new.record["redacted"] = True
        return Rewrite(seq, actor, jsontext.dumps(new.header()), None if new.body == body else new.body)

    def _rename(self, name: str) -> str:
        if (new := self._redactor.text(name)) != name:
            self.renamed[name] = new
        return new

    def _header(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key in _OWN_FIELDS else self._header(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._header, value))
        return self._rename(value) if isinstance(value, str) else value

    def _with_body(self, seq: int, event: Event) -> Event:
        if event.body is None:
            return event
        if isinstance(event, Added):
            return replace(event, body=self._record(Record(seq, 0, event.record, event.body)))
        text = event.body.decode(errors="surrogateescape")
        new = replace(event, body=self._reader(event)(text).encode(errors="surrogateescape"))
        # These are found by the digest of an IRI that stands in the body.
        if isinstance(new, IntentEvent) and new.node:
            return replace(new, node=self._view.digest(new.subject))
        if isinstance(new, RegistryEvent) and new.node:
            return replace(new, node=self._view.digest(new.entry["iri"]))
        if isinstance(new, Merged):
            return replace(new, nodes=list(map(self._view.digest, jsontext.loads(new.body or b"[]")[:2])))
        return new

    def _reader(self, event: Event) -> Callable[[str], str]:
        redactor = self._redactor
        if isinstance(event, IntentEvent):
            # Line by line, so that no name is found across the end of the IRI.
            return lambda text: "\n".join(map(redactor.text, text.split("\n", bool(event.node))))
        try:
            is_json = isinstance(jsontext.loads(event.body or b""), dict | list)
        except ValueError:
            is_json = False
        is_code = isinstance(event, RuleSet) and event.kind in ("shape", "template")
        return redactor.json if is_json else redactor.code if is_code else redactor.text

    def _record(self, record: Record) -> bytes:
        redactor, header, body = self._redactor, record.header, record.body or b""
        detail, document, triples = body.decode().split("\n", 2)
        parts = redactor.json(detail), redactor.json(document), redactor.triples(triples)
        if parts == (detail, document, triples):
            return body
        new = Record(record.seq, 0, header, "\n".join(parts).encode())
        # Raises before anything is written, if the graph could not take the result.
        list(ox.parse(fixed_text(new), ox.RdfFormat.N_TRIPLES, lenient=True))
        if header["kind"] == "rdf" and not header.get("is_part"):
            return piece_body(new, lines_in(new.stored_triples))
        if "link" in new.detail:
            ((_, new.detail["link"]),) = links_in(relation_line(new.detail, new.content))
        return pack(new.detail, parts[1].encode(), parts[2])
