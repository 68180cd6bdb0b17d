"""What a reader may know of one IRI, as a JSON object whose links can be followed."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple

import pyoxigraph as ox

from graphknow.errors import GraphknowError
from graphknow.features.documents.contexts import contexts_of
from graphknow.jsonld.frames import as_list
from graphknow.jsonld.keys import KeyTable
from graphknow.jsonld.terms import CONTEXT_IRI, is_unified, registered_as, unregistered
from graphknow.jsonld.unified import absolute
from graphknow.model import jsontext, limits
from graphknow.model.context import AGENT, ENTITY, FACT_TERMS, FIELD, RDF, TYPE
from graphknow.model.filters import Criteria
from graphknow.model.iri import COMMON_GRAPH, compact, owner_of
from graphknow.model.record import Record
from graphknow.model.record_rdf import fixed_text, relation_line
from graphknow.model.terms import to_python
from graphknow.store import records
from graphknow.store.find import matching
from graphknow.store.view import View

UNIFIED = KeyTable()


class Node(NamedTuple):
    """`data` is spelled by `table`. `links` holds what the record `seq` links to, by predicate."""

    data: dict[str, Any]
    table: KeyTable = UNIFIED
    links: Mapping[str, set[str]] = {}
    base: str | None = None
    seq: int | None = None
    is_fact: bool = False

    def target(self, key: str, text: object) -> str | None:
        """The IRI that text under `key` links to, in full or by a short name. None for mere text."""
        if not isinstance(text, str) or len(text) > limits.IRI_LENGTH:
            return None
        predicates = (self.table.expand(key), FACT_TERMS.get(key, ""), FIELD + key, RDF + "first")
        linked = [self.links[predicate] for predicate in predicates if predicate in self.links]
        meanings = self._meanings(text) if linked else ()
        return next((iri for iri in meanings if any(iri in targets for targets in linked)), None)

    def identity(self, key: str, text: object) -> str | None:
        """The IRI of the node under `key` that has `text` as its id."""
        if not isinstance(text, str) or text.startswith("_:"):
            return None
        return self.target(key, text) or next(iter(self._meanings(text)), None)

    def _meanings(self, text: str) -> list[str]:
        found = [self.table.expand(text)] if ":" in text and self.table is not UNIFIED else []
        for base, namespace in ((self.table.base or self.base, None), (None, ENTITY), (None, AGENT)):
            with suppress(GraphknowError):
                found.append(absolute(text, base, "@id", namespace))
        return found


class Nodes:
    """Reads live records only, unless `history`."""

    def __init__(self, view: View, history: bool) -> None:
        self._view = view
        self._history = history
        self._tables: dict[bytes, KeyTable] = {}
        self._nodes: dict[tuple[str, int | None, str | None], Node | None] = {}
        self._records: dict[int, Record] = {}
        self._triples: dict[int, dict[str, list[ox.Quad]]] = {}

    def table(self, data: Mapping[str, Any], strict: bool = False) -> KeyTable:
        """The terms of an object's own context, with those of the registered contexts that it names.

        A stored document outlives the copy of its context, so only `strict` misses one.
        """
        if is_unified(dict(data)):
            return UNIFIED
        text = jsontext.capture(data["@context"])[1]
        if text not in self._tables:
            self._tables[text] = KeyTable(self._inlined(data["@context"], (), strict))
        return self._tables[text]

    def _inlined(self, context: Any, within: tuple[str, ...], strict: bool) -> list[Any]:
        known, parts = contexts_of(self._view), []
        for part in as_list(context):
            if not isinstance(part, str) or part == CONTEXT_IRI:
                parts.append(part)
            elif (url := registered_as(part, known)) and url not in within:
                parts += self._inlined(jsontext.loads(known[url])["@context"], (*within, url), strict)
            elif strict and not url:
                raise unregistered(part)
        return parts

    def is_shown(self, record: Record) -> bool:
        view = self._view
        if not record.body or record.standing.retired == "replaced":
            return False
        return view.status(record).reason is None or (self._history and record.header["kind"] != "rdf")

    def linked(self, iri: str, near: str, without: int | None = None) -> Node | None:
        """The node that a link means: a record in the graph `near`, else the common one, else the newest."""
        if (iri, without, near) not in self._nodes:
            found = [record for record in records.by_id(self._view, iri) if self._joins(record)]
            found.sort(key=lambda each: (each.header["graph"] != near, each.header["graph"] != COMMON_GRAPH))
            node = self.node(iri, found[0], without) if found else self.entity(iri, None, without)
            self._nodes[iri, without, near] = node
        return self._nodes[iri, without, near]

    def node(
        self, iri: str, record: Record | None, without: int | None = None, graph: str | None = None
    ) -> Node | None:
        """The record's own JSON, and what other records but `without` say of the IRI. None if nothing."""
        node = self._of_record(record) if record else Node({"@id": iri})
        said: dict[str, list[Any]] = {}
        view = self._view
        names = view.aliases.names(iri)
        seqs = {
            seq for name in names for seq in records.describers(view, owner_of(name), live=not self._history)
        }
        for seq in sorted(seqs):
            other = self._records.get(seq) or self._records.setdefault(seq, records.by_seq(self._view, seq))
            is_other = seq != without and other.header["id"] != iri
            if is_other and graph in (None, other.header["graph"]) and self._joins(other):
                fields = self._fields(self._by_subject(other), names[0], node.table, set(), 0)
                for key, values in fields.items():
                    said.setdefault(key, []).extend(values)
        own_keys = {node.table.expand(key): key for key in node.data} if said else {}
        for key, values in said.items():
            _merge(node, own_keys.get(node.table.expand(key), key), values)
        return node if record or said else None

    def _facts(self, iri: str, graph: str | None, without: int | None) -> dict[str, list[Any]]:
        """By type, the payloads of the facts that hold of a subject now, newest first."""
        view, found = self._view, dict[str, list[Any]]()
        criteria = Criteria(
            subject=iri, graph=graph, valid_at=view.now, scenario="", history=self._history or None
        )
        for record, status in matching(view, criteria):
            if record.header["kind"] == "fact" and "link" not in record.detail and record.seq != without:
                marks = {"gk:state": status.reason and status.state, "gk:tainted": bool(status.taints)}
                marks = {key: mark for key, mark in marks.items() if mark}
                payload = view.aliases.in_json(record.content) | marks
                found.setdefault(_type_name(record.header["type"]), []).append(payload)
        return found

    def entity(self, iri: str, graph: str | None, without: int | None = None) -> Node | None:
        """A node that is no record, under its canonical name, with its links and its facts."""
        iri = self._view.aliases.canonical(iri)
        node, facts = self.node(iri, None, without, graph), self._facts(iri, graph, without)
        if facts:
            node = node or Node({"@id": iri})
            for type, payloads in facts.items():
                _merge(node, type, payloads)
        return node

    def _joins(self, record: Record) -> bool:
        """As in a query, the operator meets another's draft only by its id."""
        return self.is_shown(record) and self._view.lists(record)

    def _of_record(self, record: Record) -> Node:
        header, status = record.header, self._view.status(record)
        original = record.document
        is_fact = header["kind"] == "fact"
        table = UNIFIED if is_fact else self.table(original)
        hidden = ("@context", "@id", "fact_id", "semantic_type") if is_fact else ("@context", "@id")
        data: dict[str, Any] = {
            "@id": header["id"],
            **({"@type": _type_name(header["type"])} if is_fact else {}),
        }
        data |= {key: value for key, value in original.items() if key not in hidden}
        if status.confidence is not None and (is_fact or "confidence" in data):
            data["confidence"] = status.confidence
        if is_fact:
            data["provenance"] = {**(data.get("provenance") or {}), "producer_agent_id": header["owner"]}
        if is_fact or status.reason:
            data["state" if is_fact else "gk:state"] = status.state
        if status.taints:
            data["tainted" if is_fact else "gk:tainted"] = True
        links: dict[str, set[str]] = {}
        for quad in _parsed(fixed_text(record)):
            if isinstance(quad.object, ox.NamedNode):
                links.setdefault(quad.predicate.value, set()).add(quad.object.value)
        base = None if is_fact else record.detail.get("context", {}).get("@base")
        return Node(data, table, links, base, record.seq, is_fact)

    def _by_subject(self, record: Record) -> dict[str, list[ox.Quad]]:
        if record.seq not in self._triples:
            is_relation = record.header["kind"] == "fact"
            text = relation_line(record.detail, record.content) if is_relation else record.stored_triples
            grouped = self._triples[record.seq] = {}
            for quad in _parsed(self._view.triples(record, text)):
                grouped.setdefault(_name(quad.subject), []).append(quad)
        return self._triples[record.seq]

    def _fields(
        self, triples: Mapping[str, list[ox.Quad]], subject: str, table: KeyTable, seen: set[str], depth: int
    ) -> dict[str, list[Any]]:
        fields: dict[str, list[Any]] = {}
        for _, predicate, value, _ in triples.get(subject, ()):
            if predicate.value == RDF + "type":
                fields.setdefault("@type", []).append(_type_name(_name(value), table))
            else:
                item = self._value(triples, value, table, seen, depth)
                fields.setdefault(table.compact(predicate.value), []).append(item)
        return fields

    def _value(
        self, triples: Mapping[str, list[ox.Quad]], term: Any, table: KeyTable, seen: set[str], depth: int
    ) -> Any:
        if isinstance(term, ox.Literal):
            if term.language:
                return {"@value": term.value, "@language": term.language}
            value = to_python(term)
            is_json = type(value) in (bool, int) or (type(value) is float and isfinite(value))
            return value if is_json else term.value
        name = _name(term)
        # A node without a name of its own can be reached only from here. It is written out once.
        is_inner = isinstance(term, ox.BlankNode) or owner_of(name) != name
        if not is_inner or name in seen or name not in triples or depth > limits.NESTING // 8:
            return {"@id": name}
        seen.add(name)
        if members := _members(triples, name):
            return {"@list": [self._value(triples, each, table, seen, depth + 1) for each in members]}
        fields = self._fields(triples, name, table, seen, depth + 1)
        return {key: values[0] if len(values) == 1 else values for key, values in fields.items()}


def _members(triples: Mapping[str, list[ox.Quad]], cell: str) -> list[Any]:
    """The items of the rdf:List that starts at `cell`, if one does."""
    members: dict[str, Any] = {}
    while cell not in members:
        said = {quad.predicate.value: quad.object for quad in triples.get(cell, ())}
        if RDF + "first" not in said or RDF + "rest" not in said:
            break
        members[cell], cell = said[RDF + "first"], _name(said[RDF + "rest"])
    return list(members.values())


def _parsed(text: str) -> Any:
    return ox.parse(text, ox.RdfFormat.N_TRIPLES, lenient=True)


def _name(term: Any) -> str:
    return term.value if isinstance(term, ox.NamedNode) else str(term)


def _type_name(iri: str, table: KeyTable = UNIFIED) -> str:
    return compact(iri).removeprefix("type:") if iri.startswith(TYPE) else table.compact(iri)


def _merge(node: Node, key: str, values: list[Any]) -> None:
    known = as_list(node.data.get(key, []))

    def sameness(value: Any) -> bytes:
        target = node.target(key, value.get("@id") if isinstance(value, dict) else value)
        return jsontext.dumps({"@id": target} if target else value, sort=True)

    seen = set(map(sameness, known))
    distinct = {sameness(each): each for each in values}
    if new := [value for same, value in distinct.items() if same not in seen]:
        merged = [*known, *new]
        node.data[key] = merged if len(merged) > 1 or key in node.data else merged[0]
