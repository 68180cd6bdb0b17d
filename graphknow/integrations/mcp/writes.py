"""The tools that write: add, relate, feedback, retract and share."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Annotated

from graphknow.api import KnowledgeGraph
from graphknow.declaration import Arg, FeedbackKind
from graphknow.errors import GraphknowError, Invalid, NotFound, shown
from graphknow.integrations.mcp import hints
from graphknow.integrations.mcp.replies import filled, heading, short, some
from graphknow.integrations.mcp.tool import BadCall, Hint, HoldingGraph, Id, Json, Session, read_name, tool
from graphknow.model.context import AGENT, ENTITY
from graphknow.model.fact import Fact
from graphknow.model.iri import COMMON_GRAPH, graph_iri
from graphknow.model.jsonout import iso
from graphknow.model.results.sharing import Share

_CONTEXT = ("valid_from", "valid_to", "geo_scope", "scenario", "assumptions")
_QUOTED_NUMBER = "object was a string, so it names an entity. For a value, supersede this without the quotes."
_SUBJECT = Arg('What it is about: a name, as "acme", or an IRI. Case counts: reuse known names.')

_Confidence = Annotated[float | None, Arg("How sure you are. Left out: 0.5.", bounds=(0, 1))]
_Sources = Annotated[
    list[str] | None,
    Arg("Fact ids or URLs that it derives from. A retired one taints it."),
    Hint("source source_fact_ids provenance derived_from evidence"),
]
_Supersedes = Annotated[
    list[str] | None,
    Arg("Ids of your facts that it replaces. It goes to their graph."),
    Hint("replaces"),
]
_Refutes = Annotated[list[str] | None, Arg("Ids of facts that it contradicts.")]
_Ttl = Annotated[str | None, Arg('When it expires, as "90m" or "7d". Left out: never.'), Hint(unset="never")]
_Tags = Annotated[list[str] | None, Arg("Words to find it by.")]
TargetGraph = Annotated[
    str | None,
    Arg('"private", or a team graph. Left out: all can read it.'),
    Hint("private visibility scope namespace"),
]


@tool(
    "Remember a fact",
    "adds",
    {"text": "The payments API allows 100 calls a minute."},
    {"type": "stock", "subject": "osaka", "payload": {"product": "fan", "units": 12}, "confidence": 0.9},
)
def add(
    session: Session,
    text: Annotated[
        str | None,
        Arg("What to remember, in words that stand alone."),
        Hint("content fact memory sentence note message statement observation", prose=True),
    ] = None,
    type: Annotated[
        str | None,
        Arg('The kind of fact, as "stock" or "decision". Needed with payload. Left out: "note".'),
        Hint("semantic_type kind category"),
    ] = None,
    payload: Annotated[
        Json | None,
        Arg('The data, which the type\'s schema checks. A value {"@id": "acme"} is a link.'),
        Hint("data fields properties metadata"),
    ] = None,
    subject: Annotated[str | None, _SUBJECT, Hint("about entity")] = None,
    confidence: _Confidence = None,
    sources: _Sources = None,
    supersedes: _Supersedes = None,
    refutes: _Refutes = None,
    ttl: _Ttl = None,
    tags: _Tags = None,
    graph: TargetGraph = None,
    source_kind: Annotated[
        str | None, Arg("How you know: official, measurement, experience, inference or hearsay.")
    ] = None,
    timestamp: Annotated[
        str | None, Arg("When it was observed, in ISO 8601. Left out: now."), Hint("time", unset="now")
    ] = None,
    context: Annotated[
        Json | None,
        Arg("When it holds: valid_from, valid_to (ISO 8601), geo_scope and assumptions (lists), scenario."),
        Hint(" ".join(_CONTEXT)),
    ] = None,
    id: Annotated[
        str | None,
        Arg("Your own IRI or UUID, so that a repeated call adds nothing."),
        Hint("fact_id"),
    ] = None,
) -> Json:
    """Store a fact for yourself and the other agents, and get its id. To remember a sentence, give just text.
    For structured data, give type and payload; describe shows the types in use. Facts never change: to
    correct your own, add a new one with supersedes.
    """
    if text is None and payload is None:
        raise BadCall(
            "there is nothing to store. Give text, or type and payload, which may be JSON in a string."
        )
    if payload and type is None:
        raise BadCall('type is missing. Say what kind of fact the payload is, as "stock" or "decision".')
    if text is not None:
        if payload and payload.get("text", text) != text:
            raise BadCall("text and payload.text differ. Give one of them.")
        payload = {"text": text, **(payload or {})}
    # The library would keep a guess such as valid_until, to no effect.
    if guess := next((key for key in context or () if key not in _CONTEXT), None):
        raise Invalid(f"context has no field {shown(guess)}. It takes {', '.join(_CONTEXT)}.")
    fact = {
        "fact_id": id,
        "semantic_type": type or "note",
        "payload": payload,
        "provenance": filled({"source_fact_ids": sources, "source_kind": source_kind}),
        "subject": subject,
        "confidence": confidence,
        "supersedes": supersedes,
        "refutes": refutes,
        "ttl": ttl,
        "tags": tags,
        "timestamp": timestamp,
        "context": context,
    }
    return _stored(session.kg, session.kg.add(filled(fact), target_graph(session.kg, graph)), [subject])


@tool("Link two things", "adds", {"subject": "acme", "predicate": "supplies", "object": "osaka"})
def relate(
    session: Session,
    subject: Annotated[str, _SUBJECT, Hint("from entity")],
    predicate: Annotated[
        str,
        Arg('The relation, as "supplies" or "works_at". describe lists those in use.'),
        Hint("relation relationship relation_type type verb"),
    ],
    object: Annotated[
        str | float | bool, Arg("An entity's name or IRI, or a number or boolean."), Hint("to target value")
    ],
    literal: Annotated[bool | None, Arg("true if object is plain text, and not an entity's name.")] = None,
    valid_from: Annotated[str | None, Arg("Its start, ISO 8601."), Hint("since start")] = None,
    valid_to: Annotated[str | None, Arg("Its end."), Hint("until end")] = None,
    confidence: _Confidence = None,
    sources: _Sources = None,
    supersedes: _Supersedes = None,
    refutes: _Refutes = None,
    ttl: _Ttl = None,
    tags: _Tags = None,
    graph: TargetGraph = None,
) -> Json:
    """Store one subject-predicate-object statement as a fact, and get its id. It is also a plain triple for
    query (entity:acme :supplies entity:osaka) while it is live and holds. Entities may be new.
    """
    entity = read_name(object) if isinstance(object, str) and not literal else None
    fact = session.kg.relate(
        subject,
        predicate,
        object if entity is None else entity,
        literal=bool(literal),
        valid_from=valid_from,
        valid_to=valid_to,
        graph=target_graph(session.kg, graph),
        confidence=confidence,
        sources=sources,
        supersedes=supersedes,
        refutes=refutes,
        ttl=ttl,
        tags=tags,
    )
    reply = _stored(session.kg, fact, [subject, entity])
    if entity and re.fullmatch(r"-?[0-9.]+|true|false", entity):
        reply["notes"] = [*reply.get("notes", ()), _QUOTED_NUMBER]
    return reply


def target_graph(kg: KnowledgeGraph, graph: str | None) -> str | None:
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


def _stored(kg: KnowledgeGraph, fact: Fact, names: list[str | None]) -> Json:
    notes, unknown = [], []
    # The fact is on disk by now, and must not look refused.
    with suppress(GraphknowError):
        unknown = _unknown_sources(kg, fact)
        notes = [note for name in names for note in hints.of_name(kg, name)]
    for each in () if notes else fact.similar:
        new, known = (short(name, ENTITY) for name in each.names)
        notes.append(f"The new name {new!r} resembles {known!r}. If they are one thing, use the known name.")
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


@tool(
    "Say how a fact held up",
    "adds",
    {"id": "iri://demo/sales", "kind": "verified", "note": "It matches the invoices."},
)
def feedback(
    session: Session,
    id: Id,
    kind: Annotated[
        FeedbackKind,
        Arg(
            "verified: you checked it and it is right. applied: you used it and it worked. "
            "challenged: you have reason to doubt it. failed: you used it and it did not work."
        ),
        Hint("type feedback verdict outcome status"),
    ],
    note: Annotated[
        str | None, Arg("Why. Whoever can read the fact sees it."), Hint("reason comment text", prose=True)
    ] = None,
    evidence: Annotated[
        list[str] | None, Arg("Ids of facts, or URLs, that back you up."), Hint("sources")
    ] = None,
    graph: HoldingGraph = None,
) -> Json:
    """Report how another agent's fact held up, or dispute it. That moves its confidence for everyone.
    Each kind counts once per agent, and never raises your own.
    """
    given = session.kg.feedback(id, kind, note, evidence, graph=graph).to_json()
    return {key: value for key, value in given.items() if value is not None}


@tool(
    "Withdraw a fact",
    "retires",
    {"id": "iri://demo/delay", "reason": "The strike was called off."},
    idempotent=True,
)
def retract(
    session: Session,
    id: Id,
    reason: Annotated[str | None, Arg("Why, for the record."), Hint("note comment", prose=True)] = None,
    graph: HoldingGraph = None,
) -> Json:
    """Withdraw a fact of your own that is wrong. It leaves recall, find and query, and whatever derives from
    it is marked tainted. This cannot be undone, though get still shows it. For another agent's fact, use
    feedback. Given a share_id, it ends that share.
    """
    kg = session.kg
    if id.startswith("iri://share/"):
        with suppress(NotFound):
            return {"revoked": loan(kg.shares.revoke(id))}
    record = kg.retract(id, reason, graph=graph)
    tainted = []
    # It is retracted by now, and must not look refused.
    with suppress(GraphknowError):
        tainted = [node.id for node in kg.impact(record.id, graph=record.graph).nodes if node.tainted]
    return {"retracted": heading(record), **filled({"now_tainted": some(tainted)})}


@tool(
    "Lend a private fact",
    "adds",
    {"id": "iri://demo/quote", "to": "analyst", "ttl": "2d", "fields": ["lead_days"]},
)
def share(
    session: Session,
    id: Id,
    to: Annotated[str, Arg("The other agent's name."), Hint("agent with recipient target")],
    ttl: Annotated[str, Arg('For how long, as "90m" or "7d".'), Hint("duration")] = "1h",
    fields: Annotated[
        list[str] | None,
        Arg("The only payload fields to lend. Left out: the whole fact."),
        Hint(if_empty="it is empty. Name the fields to lend, or give null to lend the whole fact."),
    ] = None,
    graph: HoldingGraph = None,
) -> Json:
    """Lend a fact of your "private" or team graph to one other agent for a time. They see it in describe and
    read it with get, and each read is audited. To end it early, retract the share_id.
    """
    lent, notes = session.kg.shares.create(id, to, ttl, fields, graph=graph), []
    with suppress(GraphknowError):
        notes = hints.of_agent(session.kg, lent.target_agent)
    return {"shared": loan(lent), **filled({"notes": notes})}


def loan(share: Share) -> Json:
    return {
        "id": share.iri,
        "from": short(share.source_agent, AGENT),
        "to": short(share.target_agent, AGENT),
        "fields": "all" if share.fields is None else some(share.fields),
        "expires_at": iso(share.expires_at.replace(microsecond=0)),
        "share_id": share.id,
    }
