"""The tools that write a fact: add and relate."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from graphknow.api import KnowledgeGraph
from graphknow.errors import GraphknowError, Invalid, shown
from graphknow.integrations.mcp import hints
from graphknow.integrations.mcp.arguments import BadCall, read_name
from graphknow.integrations.mcp.replies import filled, heading, some
from graphknow.integrations.mcp.tool import Json, Parameter, Session, Tool
from graphknow.model.fact import Fact
from graphknow.model.iri import COMMON_GRAPH, graph_iri

_NOTE = "note"
_CONTEXT = ("valid_from", "valid_to", "geo_scope", "scenario", "assumptions")
_QUOTED_NUMBER = "object was a string, so it names an entity. For a value, supersede this without the quotes."
_SUBJECT = Parameter(
    "name",
    'What it is about: a short name such as "acme", or an IRI. Names are case-sensitive: reuse known ones.',
    mistaken="about entity",
)
_ENVELOPE = {
    "confidence": Parameter("number", "How sure you are. Left out: 0.5.", bounds=(0, 1)),
    "sources": Parameter(
        "names",
        "Ids of the facts, or URLs, that it is derived from. If one is retired, this is marked tainted.",
        mistaken="source source_fact_ids provenance derived_from evidence",
    ),
    "supersedes": Parameter(
        "names",
        "Ids of your own facts that this one replaces. They are deprecated, and it goes to their graph.",
        mistaken="replaces",
    ),
    "refutes": Parameter("names", "Ids of facts that this one contradicts. Both are marked disputed."),
    "ttl": Parameter("name", 'How long until it expires, as "90m" or "7d". Left out: never.', unset="never"),
    "tags": Parameter("names", "Words to find it by."),
    "graph": Parameter(
        "name",
        '"private" to keep it to yourself, or a team graph from describe. Left out: all agents can read it.',
        mistaken="private visibility scope namespace",
    ),
}


def _add(
    session: Session,
    text: str | None,
    type: str | None,
    payload: Json | None,
    id: str | None,
    sources: list[str] | None,
    source_kind: str | None,
    graph: str | None,
    **envelope: Any,
) -> Json:
    if text is None and payload is None:
        raise BadCall("there is nothing to store. Give text, or type and payload.")
    if payload and type is None:
        raise BadCall('type is missing. Say what kind of fact the payload is, as "stock" or "decision".')
    if text is not None:
        if payload and payload.get("text", text) != text:
            raise BadCall("text and payload.text differ. Give one of them.")
        payload = {"text": text, **(payload or {})}
    # The library would keep a guess such as valid_until, to no effect.
    if guess := next((key for key in envelope["context"] or () if key not in _CONTEXT), None):
        raise Invalid(f"context has no field {shown(guess)}. It takes {', '.join(_CONTEXT)}.")
    provenance = filled({"source_fact_ids": sources, "source_kind": source_kind})
    fact = {"fact_id": id, "semantic_type": type or _NOTE, "payload": payload, "provenance": provenance}
    stored = session.kg.add(filled(fact | envelope), _home(session.kg, graph))
    return _stored(session.kg, stored, [envelope["subject"]])


def _relate(session: Session, literal: bool | None, graph: str | None, **fields: Any) -> Json:
    names = [fields["subject"]]
    if isinstance(fields["object"], str) and not literal:
        fields["object"] = read_name(fields["object"])
        names.append(fields["object"])
    graph = _home(session.kg, graph)
    reply = _stored(session.kg, session.kg.relate(literal=bool(literal), graph=graph, **fields), names)
    if len(names) > 1 and re.fullmatch(r"-?[0-9.]+|true|false", names[1]):
        reply["notes"] = [*reply.get("notes", ()), _QUOTED_NUMBER]
    return reply


def _home(kg: KnowledgeGraph, graph: str | None) -> str | None:
    if graph is None:
        return None
    # A guess such as "shared" would start a graph that nobody else can read, and no tool grants.
    names = (COMMON_GRAPH, graph_iri("private", kg.agent), *(each.iri for each in kg.graphs.list()))
    if graph_iri(graph, kg.agent) not in names:
        raise Invalid(
            f"graph: you have no graph {shown(graph)}. Leave it out so that every agent can read the fact, "
            'or give "private", or one that describe lists.'
        )
    return graph


def _stored(kg: KnowledgeGraph, fact: Fact, names: list[str]) -> Json:
    notes, unknown = [], []
    # The fact is on disk by now, and must not look refused.
    with suppress(GraphknowError):
        unknown = _unknown_sources(kg, fact)
        notes = [note for name in names for note in hints.of_name(kg, name)]
    if fact.conflicts:
        notes.append("It contradicts the facts in disputed_by. Read them with get, and give feedback.")
    if fact.tainted:
        notes.append("It derives from the retired facts in tainted_by, so it is marked tainted.")
    if unknown:
        notes.append("No fact that you can read has the ids in unknown_sources. Check them for a slip.")
    return {
        "stored": heading(fact),
        **filled({"disputed_by": some(fact.conflicts), "unknown_sources": some(unknown), "notes": notes}),
    }


def _unknown_sources(kg: KnowledgeGraph, fact: Fact) -> list[str]:
    ids = {source for source in fact.sources if source.startswith(("urn:uuid:", "iri://"))}
    nodes = kg.lineage(fact.id, 1, graph=fact.graph).nodes if ids else []
    return [node.id for node in nodes if node.id in ids and not node.available]


ADD = Tool(
    "add",
    "Remember a fact",
    "adds",
    "Store a fact for yourself and the other agents, and get its id. To remember a sentence, give just text. "
    "For structured data, give type and payload; describe shows the types in use. Facts never change: to "
    "correct your own, add a new one with supersedes.",
    (
        {"text": "The payments API allows 100 calls a minute."},
        {"type": "stock", "subject": "osaka", "payload": {"product": "fan", "units": 12}, "confidence": 0.9},
    ),
    {
        "text": Parameter(
            "text",
            'What to remember, in words that stand alone. It is stored as the payload field "text".',
            mistaken="content fact memory sentence note message statement observation",
        ),
        "type": Parameter(
            "name",
            f'The kind of fact, as "stock" or "decision". Needed with payload. Left out: "{_NOTE}".',
            mistaken="semantic_type kind category",
        ),
        "payload": Parameter(
            "object",
            'The data, checked against the type\'s schema if it has one. A value {"@id": "acme"} is a link.',
            mistaken="data fields properties metadata",
        ),
        "subject": _SUBJECT,
        **_ENVELOPE,
        "source_kind": Parameter(
            "name", "How you know: official, measurement, experience, inference or hearsay."
        ),
        "timestamp": Parameter(
            "name", "When it was observed, in ISO 8601. Left out: now.", mistaken="time", unset="now"
        ),
        "context": Parameter(
            "object",
            "When it holds: valid_from, valid_to (ISO 8601), geo_scope and assumptions (lists), scenario.",
            mistaken=" ".join(_CONTEXT),
        ),
        "id": Parameter(
            "name",
            "Usually left out. With an IRI or UUID of your own, repeating the call adds nothing.",
            mistaken="fact_id",
        ),
    },
    _add,
)

RELATE = Tool(
    "relate",
    "Link two things",
    "adds",
    "Store one subject-predicate-object statement as a fact, and get its id. It is also a plain triple for "
    "query (entity:acme :supplies entity:osaka) while the fact is live. Entities need not exist beforehand.",
    ({"subject": "acme", "predicate": "supplies", "object": "osaka"},),
    {
        "subject": replace(_SUBJECT, required=True, mistaken="from entity"),
        "predicate": Parameter(
            "name",
            'The relation, as "supplies" or "works_at". describe lists those in use.',
            required=True,
            mistaken="relation relationship relation_type type verb",
        ),
        "object": Parameter(
            "value",
            "An entity's name or IRI, or a number or boolean.",
            required=True,
            mistaken="to target value",
        ),
        "literal": Parameter("boolean", "true if object is plain text, and not an entity's name."),
        **_ENVELOPE,
    },
    _relate,
)
