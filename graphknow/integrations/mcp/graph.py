"""The tools that walk the graph: query and lineage."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Literal

from graphknow.declaration import Arg
from graphknow.errors import Invalid
from graphknow.integrations.mcp import hints, replies
from graphknow.integrations.mcp.replies import ITEM, PAGE, filled, short
from graphknow.integrations.mcp.tool import (
    MOST_OFFSET,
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
from graphknow.model.context import AGENT, ENTITY, TYPE
from graphknow.model.results.proof import Claim
from graphknow.model.results.trace import DERIVED_FROM, MERGED, MERGED_INTO, Node, Trace
from graphknow.sparql.results import Answer, Rows

_MOST_ROWS = 500
# One more than any page can reach, so a model's `SELECT * { ?s ?p ?o }` does not read a whole store.
_ROWS_READ = MOST_OFFSET + _MOST_ROWS + 1
_NARROWEST_CELL = 200
_NO_MATCH = (
    "Values match exactly, and an entity is entity:NAME, not text. describe shows a type's latest fact."
)
_REVERSED = {DERIVED_FROM: "source_of", MERGED: MERGED_INTO, MERGED_INTO: MERGED}


@tool(
    "Run SPARQL",
    "reads",
    {"sparql": "SELECT ?site ?n { ?f a type:stock; gk:subject ?site; gk:payload/:units ?n } ORDER BY ?n"},
)
def query(
    session: Session,
    sparql: Annotated[
        str,
        Arg("The query. Write an id as <urn:uuid:...>."),
        Hint("query q text", prose=True),
    ],
    history: History = None,
    valid_at: Annotated[str | None, Arg("What holds then: ISO 8601, or any.")] = None,
    scenario: Annotated[str | None, Arg("It, and facts with none. -: only those.")] = None,
    infer: Infer = None,
    limit: Annotated[int, Arg("The most rows.", bounds=(1, _MOST_ROWS))] = 50,
    offset: Offset = 0,
) -> Json:
    """Run a read-only SPARQL 1.1 query, to count, join, sort or compare.
    A fact is `?f a type:NAME; gk:subject entity:NAME; gk:confidence ?c; prov:wasAttributedTo agent:NAME;
    prov:generatedAtTime ?t; gk:payload [ :FIELD ?value ]`. A relation is `entity:a :PREDICATE entity:b`.
    These prefixes are declared. describe lists the types and fields.
    """
    if fenced := re.fullmatch(r"```(?:sparql|\w*\r?\n)?(.*)```", sparql.strip(), re.DOTALL):
        sparql = fenced[1]
    # Models fill in "" for what they mean to leave out.
    asked: Json = {"valid_at": valid_at or None, "scenario": "" if scenario == "-" else scenario or None}
    asked |= {"history": bool(history), "infer": infer, "timeout": session.timeout}
    answer, is_whole = session.kg.sparql.head(sparql, _ROWS_READ, memory=session.memory, **asked)
    reply: Json = {"answer": answer} if isinstance(answer, bool) else _table(answer, is_whole, limit, offset)
    # A count of nothing is one row of zeros.
    if not answer or (reply.get("total") == 1 and not any(cell for row in reply["rows"] for cell in row)):
        notes = hints.of_query(session.kg, sparql, bool(history))
        reply |= filled({"notes": notes or (reply.get("total") == 0 and [_NO_MATCH])})
    elif mixed := session.kg.sparql.mixed_scenarios(sparql, **asked):
        names = ", ".join(replies.some(mixed))
        note = f'This aggregate mixes scenarios ({names}). Pass scenario, or "-" for none.'
        reply["notes"] = [*reply.get("notes", ()), note]
    return reply


def _table(answer: Answer, is_whole: bool, limit: int, offset: int) -> Json:
    assert not isinstance(answer, bool)
    columns, part = ["subject", "predicate", "object"], answer[offset : offset + limit]
    values: Iterable[Iterable[object]] = part
    if isinstance(answer, Rows):
        columns, values = answer.variables, (row.values() for row in answer[offset : offset + limit])
    room = max(PAGE // max(len(columns) * min(len(part), PAGE // ITEM), 1), _NARROWEST_CELL)
    whole = [[replies.term(value) for value in row] for row in values]
    rows = replies.fitting([replies.abridged(cell, room) for cell in row] for row in whole)
    reply = {"columns": columns, "rows": rows, "total": len(answer) if is_whole else f"over {_ROWS_READ - 1}"}
    if any(
        kept is not cell for pair in zip(rows, whole, strict=False) for kept, cell in zip(*pair, strict=True)
    ):
        reply["notes"] = ["Long values are cut at …. Ask for fewer rows, use SUBSTR, or get the fact."]
    return reply | replies.more(offset + len(rows), len(answer), "narrow the query")


@tool(
    "Trace sources or dependents",
    "reads",
    {"id": "iri://demo/order"},
    {"id": "iri://demo/sales", "direction": "dependents"},
)
def lineage(
    session: Session,
    id: Id,
    direction: Annotated[
        Literal["sources", "dependents"], Arg("Which way to go."), Hint("impact")
    ] = "sources",
    depth: Annotated[int | None, Arg("The most steps.", bounds=(1, 10_000)), Hint("max_depth")] = None,
    offset: Offset = 0,
    graph: HoldingGraph = None,
    predicate: Annotated[str | None, Arg("Why `id predicate object`.")] = None,
    object: Annotated[str | None, Arg("With predicate.")] = None,
) -> Json:
    """Trace a fact's sources or dependents, nearest first, retired ones too."""
    is_upward = direction == "sources" or bool(predicate)
    if predicate and object:
        trace: Trace = session.kg.why(id, predicate, object)
    elif predicate or object:
        raise Invalid("give predicate and object together, to ask why a triple holds.")
    else:
        trace = (session.kg.lineage if is_upward else session.kg.impact)(id, depth, graph=graph)
    links: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for dependent, relation, source in trace.edges:
        if is_upward:
            links[source][_REVERSED[relation]].append(dependent)
        else:
            links[dependent][relation].append(source)
    nodes = replies.fitting(
        {**_node(node), **{relation: replies.some(ids) for relation, ids in links[node.id].items()}}
        for node in trace.nodes[offset:]
    )
    rest = replies.more(offset + len(nodes), len(trace.nodes), "lower depth")
    return {"start": _node(trace.start), direction: nodes, "total": len(trace.nodes), **rest}


def _node(node: Node) -> Json:
    return filled(
        {
            "id": node.id,
            "depth": node.depth or None,
            "unavailable": not node.available,
            "type": short(node.type, TYPE) or None,
            "subject": short(node.subject, ENTITY),
            "producer": short(node.producer, AGENT),
            "confidence": node.confidence and round(node.confidence, 4),
            "state": node.state,
            "reason": node.reason,
            "tainted": node.tainted,
            "rule": isinstance(node, Claim) and node.rule,
            "summary": replies.abridged(node.line, ITEM) or None,
        }
    )
