"""The tools that act on a stored fact: feedback, retract and share."""

from __future__ import annotations

from contextlib import suppress

from graphknow.errors import GraphknowError, NotFound
from graphknow.integrations.mcp import hints
from graphknow.integrations.mcp.replies import filled, heading, short, some
from graphknow.integrations.mcp.tool import HOLDING_GRAPH, ID, Json, Parameter, Session, Tool
from graphknow.ledger.feedback import KINDS
from graphknow.model.context import AGENT
from graphknow.model.jsonout import iso
from graphknow.model.results.sharing import Share


def _feedback(
    session: Session, id: str, kind: str, note: str | None, evidence: list[str] | None, graph: str | None
) -> Json:
    given = session.kg.feedback(id, kind, note, evidence, graph=graph).to_json()
    return {key: value for key, value in given.items() if value is not None}


def _retract(session: Session, id: str, reason: str | None, graph: str | None) -> Json:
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


def _share(session: Session, id: str, to: str, ttl: str, fields: list[str] | None, graph: str | None) -> Json:
    share, notes = session.kg.shares.create(id, to, ttl, fields, graph=graph), []
    with suppress(GraphknowError):
        notes = hints.of_agent(session.kg, share.target_agent)
    return {"shared": loan(share), **filled({"notes": notes})}


def loan(share: Share) -> Json:
    return {
        "id": share.iri,
        "from": short(share.source_agent, AGENT),
        "to": short(share.target_agent, AGENT),
        "fields": "all" if share.fields is None else some(share.fields),
        "expires_at": iso(share.expires_at.replace(microsecond=0)),
        "share_id": share.id,
    }


FEEDBACK = Tool(
    "feedback",
    "Say how a fact held up",
    "adds",
    "Report how a fact held up, which moves its confidence for everyone. Use it after checking or relying on "
    "another agent's fact, or to dispute one. Each kind counts once per agent, and never raises your own.",
    ({"id": "iri://demo/sales", "kind": "verified", "note": "It matches the invoices."},),
    {
        "id": ID,
        "kind": Parameter(
            "name",
            "verified: you checked it and it is right. applied: you used it and it worked. "
            "challenged: you have reason to doubt it. failed: you used it and it did not work.",
            required=True,
            choices=tuple(KINDS),
            mistaken="type feedback verdict outcome status",
        ),
        "note": Parameter("text", "Why. Whoever can read the fact sees it.", mistaken="reason comment text"),
        "evidence": Parameter("names", "Ids of facts, or URLs, that back you up.", mistaken="sources"),
        "graph": HOLDING_GRAPH,
    },
    _feedback,
)

RETRACT = Tool(
    "retract",
    "Withdraw a fact",
    "retires",
    "Withdraw a fact of your own that is wrong. It leaves recall, find and query, and whatever derives from "
    "it is marked tainted. This cannot be undone, though get still shows it. For another agent's fact, use "
    "feedback. Given a share_id, it ends that share.",
    ({"id": "iri://demo/delay", "reason": "The strike was called off."},),
    {
        "id": ID,
        "reason": Parameter("text", "Why, for the record.", mistaken="note comment"),
        "graph": HOLDING_GRAPH,
    },
    _retract,
    idempotent=True,
)

SHARE = Tool(
    "share",
    "Lend a private fact",
    "adds",
    'Lend a fact of your "private" or team graph to one other agent for a time. They see it in describe '
    "and read it with get, and each read is audited. Facts that were added without a graph need no share. "
    "To end it early, retract the share_id.",
    ({"id": "iri://demo/quote", "to": "analyst", "ttl": "2d", "fields": ["lead_days"]},),
    {
        "id": ID,
        "to": Parameter(
            "name", "The other agent's name.", required=True, mistaken="agent with recipient target"
        ),
        "ttl": Parameter("name", 'For how long, as "90m" or "7d".', default="1h", mistaken="duration"),
        "fields": Parameter(
            "names",
            "The only payload fields to lend. Left out: the whole fact.",
            if_empty="it is empty. Name the fields to lend, or give null to lend the whole fact.",
        ),
        "graph": HOLDING_GRAPH,
    },
    _share,
)
