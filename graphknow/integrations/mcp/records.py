"""The tools that read facts: recall, find and get."""

from __future__ import annotations

from bisect import bisect_right
from typing import Annotated, Any, Literal

from graphknow.api import KnowledgeGraph
from graphknow.api.operations import parameters_in
from graphknow.declaration import Arg
from graphknow.errors import Invalid, NotFound
from graphknow.integrations.mcp import hints, replies
from graphknow.integrations.mcp.replies import ITEM, PAGE, abridged, filled, heading, some
from graphknow.integrations.mcp.tool import (
    GO_ON,
    NEXT_PAGE,
    Hint,
    History,
    HoldingGraph,
    Id,
    Infer,
    Json,
    Offset,
    Session,
    tool,
)
from graphknow.model.context import AGENT
from graphknow.model.envelope import LINKS
from graphknow.model.fact import Document, Fact
from graphknow.model.jsonout import render
from graphknow.model.results.hit import MORE
from graphknow.model.standing import STATES

_REMARKS = 5
_RIVALS = 10
_EXACT = (
    "Filters match whole values, case included. For words use recall, and to compare use $gt or $lt in where."
)
# Words for a model. Any other filter comes with the words of the table of filters.
_FILTERS = parameters_in(
    {
        "type": Annotated[str, Arg('Only of this type, as "stock".'), Hint("semantic_type kind")],
        "subject": Annotated[str, Arg('Only about this entity, as "acme".'), Hint("about entity")],
        "producer": Annotated[str, Arg("Only by this agent."), Hint("agent by")],
        "since": Annotated[str, Arg('Only stamped since: "2027-01-04", or "2h" (ago).')],
        "min_confidence": Annotated[float, Arg("At least this sure.", bounds=(0, 1)), Hint("confidence")],
        "graph": Annotated[str, Arg('Only in this graph, as "private".')],
        "history": History,
        "where": Annotated[
            Json,
            Arg(
                'Payload fields and values, as {"address.city": "Oslo"}, or a '
                'comparison, as {"units": {"$gt": 5}}. There are $gte, $lt, $lte, $ne and $in too.'
            ),
            Hint("filter filters payload fields"),
        ],
        "state": Annotated[Literal[STATES], Arg("Only in this state.")],
        "valid_at": Annotated[str, Arg("Only what holds then: now, or ISO 8601.")],
    }
)
# recall does without them, to keep the listing short.
_FOR_FIND_ONLY = dict.fromkeys(("where", "until", "state", "scenario", "geo"))


def _chosen(filters: Json) -> Json:
    # Models fill in 0 for "no minimum", which would leave out the documents that state no confidence.
    return filled({**filters, "min_confidence": filters.get("min_confidence") or None})


@tool(
    "Search in words",
    "reads",
    {"text": "how many heat pumps are in Hamburg?"},
    filters=_FILTERS | _FOR_FIND_ONLY,
)
def recall(
    session: Session,
    text: Annotated[
        str,
        Arg("A question or keywords. Not every word has to match."),
        Hint("query q question search keywords", prose=True),
    ],
    budget: Annotated[
        int,
        Arg("The most tokens for the entries. One takes about 50.", bounds=(100, 10_000)),
        Hint("limit max_tokens top_k k max_results"),
    ] = 1000,
    **filters: Any,
) -> Json | str:
    """Search what the agents know, in plain words, best first. Start here. Each line is [id], what
    was said (in JSON, or as links: a -p-> b), then its date and marks. TAINTED: it derives
    from a retired fact. DISPUTED: another fact contradicts it. Long content is cut at …
    """
    kg, filters = session.kg, _chosen(filters)
    entries = kg.recall(text, budget, **filters)
    if entries.rpartition("\n")[2] == MORE:
        return entries.removesuffix(MORE) + "(More matches did not fit: raise budget, or add filters.)"
    if entries:
        return entries
    if kg.search(text, 1, **filters):
        return {"found": [], "notes": ["The best match does not fit. Raise budget."]}
    notes = [] if kg.find(limit=1, **filters) else hints.of_filters(kg, filters)
    if not notes and not filters.get("history") and kg.search(text, 1, **{**filters, "history": True}):
        notes = ["Only deprecated facts match. Pass history=true to see them."]
    fewer = " or fewer filters" if filters else ""
    return {"found": [], "notes": notes or [f"Nothing matches. Try other words{fewer}, or call describe."]}


@tool(
    "List facts by filter",
    "reads",
    {"type": "stock", "subject": "osaka", "where": {"product": "heat pump"}},
    filters=_FILTERS,
)
def find(
    session: Session,
    limit: Annotated[int, Arg("The most.", bounds=(1, 100)), Hint("max_results")] = 10,
    offset: Offset = 0,
    infer: Infer = None,
    **filters: Any,
) -> Json:
    """List the live facts and documents that pass every filter, newest first.
    Filters match whole values: for words use recall, to count or sort query.
    """
    kg, filters = session.kg, _chosen(filters)
    records = kg.find(limit=offset + limit + 1, infer=infer, **filters)
    found = replies.fitting(entry(kg, record) for record in records[offset : offset + limit])
    notes = [] if records else hints.of_filters(kg, filters) or [_EXACT]
    if records and not found:
        notes.append(f"The offset is past the last of {len(records)} matches.")
    if any("cut" in each for each in found):
        notes.append('Those marked "cut" are shortened. Read one whole with get.')
    rest = replies.more(offset + len(found), len(records), "add filters")
    return {"found": found, **rest, **filled({"notes": notes})}


def entry(kg: KnowledgeGraph, record: Fact | Document) -> Json:
    """A record as one of a list."""
    content = _content(record)
    kept = {key: abridged(value, ITEM) for key, value in content.items()}
    return {**heading(record), **filled({"disputed_by": _rivals(kg, record), "cut": kept != content}), **kept}


def _content(record: Fact | Document) -> Json:
    if isinstance(record, Document):
        return {"document": record.payload}
    return {"payload": record.payload, **filled({"context": record.document.get("context")})}


def _rivals(kg: KnowledgeGraph, record: Fact | Document) -> list[str]:
    if not isinstance(record, Fact) or record.reason:
        return []
    try:
        rivals = kg.conflicts.rivals(record.id, graph=record.graph, limit=_RIVALS + 1)
    except NotFound:
        # A fact that is only lent has no rivals that its borrower may know of.
        return []
    return [*rivals[:_RIVALS], *["… and others"] * (len(rivals) > _RIVALS)]


def _remarks(kg: KnowledgeGraph, record: Fact | Document) -> list[Json]:
    """The latest feedback, and why it was retired."""
    try:
        steps = kg.explain(record.id, graph=record.graph).steps
    except NotFound:
        return []
    told = (step for step in reversed(steps) if step.agent and step.event not in ("stated", "cited"))
    remarks = (
        {
            "event": step.event,
            "by": replies.short(step.agent, AGENT),
            **filled({"note": abridged(step.note, ITEM), "evidence": some(step.evidence)}),
        }
        for step in told
    )
    return some(remarks, _REMARKS)


@tool("Read one fact", "reads", {"id": "iri://demo/forecast"})
def get(
    session: Session,
    id: Id,
    offset: Annotated[int, Arg(GO_ON, bounds=(0, 2**26)), NEXT_PAGE] = 0,
    graph: HoldingGraph = None,
) -> Json:
    """Read one fact or document in full, deprecated or not, or one that was shared with you: its content,
    sources, disputes and latest feedback. A long one comes in parts.
    """
    kg = session.kg
    try:
        record = kg.get(id, graph)
    except (Invalid, NotFound) as error:
        cure = "For an entity, or a node of loaded RDF, call describe with name."
        raise type(error)(f"{str(error).partition(' Write one such as')[0]} {cure}") from None
    given = record.document if isinstance(record, Fact) else {}
    known = {
        "disputed_by": _rivals(kg, record),
        "sources": record.sources,
        **{link: given.get(link) for link in LINKS},
        "source_kind": isinstance(record, Fact) and record.source_kind,
        "tags": record.tags,
        "remarks": _remarks(kg, record),
    }
    content = {**filled(known), **_content(record)}
    text = render(content)
    if not offset and len(text) <= PAGE and replies.size(content) <= PAGE:
        return {**heading(record), **content}
    if offset >= len(text):
        raise Invalid(f"offset: it has only {len(text)} characters. Leave offset out to start again.")
    length = bisect_right(range(1, PAGE), PAGE, key=lambda n: replies.size(text[offset : offset + n]))
    end = min(offset + length, len(text))
    rest = f"This is its JSON up to character {end} of {len(text)}. Call again with offset={end}."
    return {**heading(record), "part": text[offset:end], **filled({"more": end < len(text) and rest})}
