"""Turns a caller's document into records, without a lock."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Denied, Invalid, shown
from graphknow.features.documents.contexts import contexts_of
from graphknow.jsonld.convert import convert_document
from graphknow.jsonld.options import Options
from graphknow.jsonld.triples import RDF_TYPE, Graphs
from graphknow.model import jsontext
from graphknow.model.context import FACT_TERMS, GK, TYPE, XSD
from graphknow.model.envelope import read_confidence
from graphknow.model.ids import keyed_id
from graphknow.model.iri import compact, field_iri, graph_iri, is_derived, owner_of
from graphknow.model.languages import Spellings, note_spellings, spellings_of, tags_in
from graphknow.model.prefixed import Speller
from graphknow.model.record import Detail, Header, Kind, Record, pack
from graphknow.write.validation import Pending, Rules, rules_of

_TERMS = {name: f"<{iri}>" for name, iri in FACT_TERMS.items()}
_SUBJECT, _CONFIDENCE, _SOURCE = _TERMS["subject"], _TERMS["confidence"], _TERMS["source_fact_ids"]
_TAGS = (_TERMS["tags"], f"<{field_iri('tags')}>")
_OF_THE_RECORD = frozenset({RDF_TYPE, _SUBJECT, _CONFIDENCE, _SOURCE, *_TAGS})
_STATUS_TERMS = ("state", "reason", "replaced_by", "merged_into", "tainted", "tainted_by", "expires_at")
_SET_BY_THE_STORE = frozenset(_TERMS[name] for name in ("payload", "supersedes", *_STATUS_TERMS))
_NUMBERS = tuple(f"^^<{XSD}{name}>" for name in ("double", "float", "decimal", "integer"))
_ENGINE = f"<{GK}"
UNTYPED = TYPE + "Document"

_BLANK_LABEL = re.compile(r"_:b[0-9a-f]+n[0-9]+")


def subjects_of(id: str, lines: Iterable[str], *, is_part: bool = False) -> list[str]:
    """The IRIs that lines of the document `id` describe. Raises Denied for what only the store may say."""
    nodes: dict[str, None] = {}
    for line in lines:
        node, predicate, value = line.split(" ", 2)
        nodes[node] = None
        if predicate == RDF_TYPE and value.startswith(_ENGINE):
            raise Denied(
                f"@type: only the store makes a {compact(value[1:-4])}. Write a fact with add, "
                "or choose another type."
            )
        if predicate in _SET_BY_THE_STORE or (
            predicate == _CONFIDENCE and node[0] == "<" and (is_part or node[1:-1] != id)
        ):
            raise Denied(
                f"{node.strip('<>')}: only the store sets its {compact(predicate[1:-1])}. Leave it out."
            )
    subjects = []
    for iri in (node[1:-1] for node in nodes if node[0] == "<"):
        if not is_derived(iri):
            subjects.append(iri)
        elif owner_of(iri) != id:
            raise Denied(f"@id: {iri} is a node inside another record. Link to it, and say nothing of it.")
    return subjects


def read_statements(header: Header, detail: Detail, lines: list[str]) -> list[str]:
    """Notes types, subject, confidence, sources and tags. Gives the lines without the confidence."""
    root = f"<{header['id']}> "
    said: dict[str, list[str]] = {}
    own = [line[len(root) : -3].partition(" ") for line in lines if line.startswith(root)]
    for predicate, _, value in own:
        if predicate in _OF_THE_RECORD:
            said.setdefault(predicate, []).append(value)
    if not own:
        # A bare @graph is found by the types of its members.
        triples = (line[:-3].split(" ", 2) for line in lines)
        said[RDF_TYPE] = list({value: 0 for _, predicate, value in triples if predicate == RDF_TYPE})
    detail["types"] = _iris(said.get(RDF_TYPE, ()))
    if detail["types"]:
        header["type"] = detail["types"][0]
    if sources := [source for source in _iris(said.get(_SOURCE, ())) if source != header["id"]]:
        header["links"] = {"source": sources}
    if tags := [json.loads(tag) for key in _TAGS for tag in said.get(key, ()) if tag[-1] == '"']:
        detail["tags"] = list(dict.fromkeys(tags))
    if _SUBJECT in said:
        if len(said[_SUBJECT]) > 1 or not (subjects := _iris(said[_SUBJECT])):
            raise Invalid("subject: expected one name or IRI, of what the document is about.")
        detail["subject"] = subjects[0]
    if _CONFIDENCE not in said:
        return lines
    header["confidence"] = _confidence(said[_CONFIDENCE])
    return [line for line in lines if not line.startswith(root + _CONFIDENCE)]


def _iris(terms: Iterable[str]) -> list[str]:
    return [term[1:-1] for term in terms if term[0] == "<"]


def _confidence(terms: list[str]) -> float:
    text = terms[0][1:].rpartition('"')[0]
    try:
        if len(terms) == 1 and terms[0].endswith(_NUMBERS):
            return read_confidence(float(text))
    except ValueError:
        pass
    given = shown(text) if text and len(terms) == 1 else "several, or an object"
    raise Invalid(f"confidence: expected one number from 0 to 1, not {given}.")


class Preparer(NamedTuple):
    rules: Rules
    contexts: Mapping[str, bytes]
    actor: str
    now: int
    graph: str
    options: Options
    speller: Speller

    def prepare(self, given: object, position: int = 0) -> tuple[Pending, tuple[str, ...]]:
        """With a sentence for each thing that was dropped."""
        if not isinstance(given, Mapping):
            raise Invalid(
                f"a document is a JSON object, not {shown(given)}. "
                "For a list of them use put_many, and for a file of RDF, load."
            )
        document, original = jsontext.capture(given)

        provenance = document.get("provenance")
        if "source_fact_ids" in document or (type(provenance) is dict and "source_fact_ids" in provenance):
            raise Invalid(
                "source_fact_ids: only a fact has this, and add stores those. For lineage and taint to reach "
                'a document, write "prov:wasDerivedFrom": [{"@id": ID}].'
            )

        def new_id() -> str:
            return self._keyed(self.actor.encode(), jsontext.dumps(document, sort=True))

        # Each version has blank nodes of its own, so that history never merges two.
        scope = os.urandom(12).hex()
        id, (graphs, dropped) = convert_document(
            self.speller.document(document), scope, new_id, lambda: self.contexts, self.options
        )
        if is_derived(id):
            raise Invalid(f"@id: {id} has the form of a node inside a record (gk: after #). Choose another.")
        lines = graphs.pop(None, [])
        if graphs:
            graphs = self._named(id, {**graphs, None: lines})
            lines = list(dict.fromkeys(graphs.pop(None) + graphs.pop(self.graph, [])))
        header = self._header("document", id, self.graph, UNTYPED)
        detail: Detail = {"subjects": list(dict.fromkeys([id, *subjects_of(id, lines)]))}
        if self.options.base:
            detail["context"] = {"@base": self.options.base}
        text = "".join(read_statements(header, detail, lines))
        spellings = spellings_of(tags_in(original, is_json=True))
        note_spellings(detail, text, spellings)
        pending = Pending(header, detail, pack(detail, original, text), text, position)
        pending.parts = [
            self._part(id, str(graph), graphs[graph], position, spellings)
            for graph in sorted(map(str, graphs))
        ]
        return pending, dropped

    def _keyed(self, *parts: bytes) -> str:
        return keyed_id(self.rules.secret, b"document", self.graph.encode(), *parts)

    def _header(self, kind: Kind, id: str, graph: str, type: str) -> Header:
        return {
            "kind": kind,
            "id": id,
            "graph": graph,
            "type": type,
            "owner": self.actor,
            "time": self.now,
            "confidence": None,
        }

    def _named(self, id: str, graphs: Graphs) -> Graphs:
        """Only a graph with an IRI can have readers, so one that a blank node names is given an IRI."""
        blanks = [graph for graph in graphs if graph and graph.startswith("_:")]
        names = {label: self._keyed(id.encode(), b"%d" % index) for index, label in enumerate(blanks)}

        def term(label: re.Match[str]) -> str:
            return f"<{names[label[0]]}>" if label[0] in names else label[0]

        return {
            graph and names.get(graph, graph): [_BLANK_LABEL.sub(term, line) for line in lines]
            for graph, lines in graphs.items()
        }

    def _part(self, id: str, graph: str, lines: list[str], position: int, spellings: Spellings) -> Pending:
        header = self._header("rdf", "", graph, "")
        header["is_part"] = True
        detail: Detail = {"subjects": subjects_of(id, lines, is_part=True)}
        text = "".join(lines)
        note_spellings(detail, text, spellings)
        return Pending(header, detail, pack(detail, b"null", text), text, position)


def preparer_for(caller: Caller, graph: str | None, options: Options) -> Preparer:
    caller.require_present()
    with caller.read() as view:
        target = graph_iri(graph, caller.agent)
        actor, speller = view.access.actor, caller.speller()
        return Preparer(rules_of(view), contexts_of(view), actor, view.now, target, options, speller)


def same_version(pending: Pending, stored: list[Record]) -> bool:
    """Whether a stored document, after its parts, has the same original and the same triples.

    The triples can differ by themselves: under another base, or a newer copy of a context.
    """
    new = [each.as_record() for each in (*pending.parts, pending)]
    return pending.has_content_of(stored[-1]) and list(map(_outline, new)) == list(map(_outline, stored))


def _outline(record: Record) -> tuple[object, ...]:
    lines = sorted(_BLANK_LABEL.sub("_:", record.stored_triples).split("\n"))
    return record.header["graph"], record.header["confidence"], lines
