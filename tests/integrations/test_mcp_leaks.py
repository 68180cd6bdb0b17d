"""Every MCP tool, asked of the twin stores by agents that may not read the secrets."""

import json

import pytest
from leaks import (
    CONTENT,
    ERASED,
    NAME,
    OUTSIDERS,
    PLAN,
    QUOTED,
    QUOTING,
    RIVAL,
    ROOT,
    SECRET,
    SECRET_DOCUMENT,
    SECRET_DRAFT,
    SECRET_ENTITY,
    SECRET_GRAPH,
    SECRET_TYPE,
    SPY,
    plant,
)

from graphknow.integrations.mcp.calls import TOOLS, call
from graphknow.integrations.mcp.tool import Session

HIDDEN = (SECRET, SECRET_DRAFT, SECRET_DOCUMENT, ERASED, QUOTED)
IDS = (ROOT, RIVAL, QUOTING, PLAN, "iri://fact/old", "iri://fact/stranger", *HIDDEN)
FILTERS = (
    {},
    {"history": True},
    {"type": SECRET_TYPE},
    {"type": "covert_typo"},
    {"graph": SECRET_GRAPH},
    {"graph": "covert-teem"},
    {"producer": SPY},
    {"tag": CONTENT},
    {"subject": "acme"},
    {"subject": "Covert 1"},
)
QUERIES = (
    "SELECT * { GRAPH ?g { ?s ?p ?o } } ORDER BY ?g ?s ?p ?o",
    "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }",
    f"SELECT * FROM <{SECRET_GRAPH}> {{ ?s ?p ?o }}",
    f"SELECT * {{ ?f a type:covert_typo; :{CONTENT[:-1]} ?x }}",
    f"ASK {{ ?f :{CONTENT} ?x }}",
    "SELECT * { ?f gk:subject entity:Covert_1 }",
    f"DESCRIBE <{SECRET}>",
)
QUOTA = {"type": "quota", "subject": "acme", "payload": {"limit": 7}}
# The writes come last, and are made on both stores.
CALLS = {
    "recall": [{"text": text, **each} for text in ("calls a minute", CONTENT, "berlin") for each in FILTERS],
    "find": [*FILTERS, {"where": {CONTENT[:-1]: 1}}, {"state": "draft"}, {"offset": 100}, {"limit": 2}],
    "get": [*({"id": id} for id in IDS), {"id": QUOTING, "graph": f"graph:agent/{SPY}"}],
    "describe": [
        {},
        *({"type": type} for type in ("quota", "Plan", "Company", SECRET_TYPE, "covert_typo")),
        *(
            {"name": name, "history": True}
            for name in ("acme", "berlin", "Covert 1", SPY, SECRET_ENTITY, *IDS)
        ),
    ],
    "query": [{"sparql": sparql, "history": history} for sparql in QUERIES for history in (False, True)],
    "lineage": [{"id": id, "direction": way} for id in IDS for way in ("sources", "dependents")],
    "about": [
        {"name": name, "hops": hops}
        for name in ("acme", "berlin", "Covert 1", SECRET_ENTITY)
        for hops in (1, 2)
    ],
    "similar": [{}, *({"name": name} for name in ("acme", "Covert 1", "covert 2", SECRET_ENTITY))],
    "merge_entities": [{"names": [SECRET_ENTITY, "acme-corp"], "into": "acme"}],
    "add_messages": [{"messages": [{"role": "user", "content": "Covert?"}], "conversation": SECRET_ENTITY}],
    "add_text": [{"text": "Covert.", "name": SECRET_ENTITY}],
    "add": [
        QUOTA,
        {**QUOTA, "subject": "Covert 1", "sources": list(HIDDEN), "refutes": [SECRET]},
        {**QUOTA, "supersedes": [SECRET]},
        {**QUOTA, "supersedes": [QUOTING]},
        {**QUOTA, "graph": SECRET_GRAPH},
        {**QUOTA, "id": "iri://covert/copy-1", "graph": "private"},
        {"type": "order", "payload": {"buyer": {"@id": SECRET_ENTITY}}},
    ],
    "relate": [
        {"subject": "berlin", "predicate": "located_in", "object": object, "graph": graph}
        for object in (SECRET_ENTITY, "Covert 2")
        for graph in (None, SECRET_GRAPH)
    ],
    "feedback": [{"id": id, "kind": "challenged", "evidence": [SECRET]} for id in IDS],
    "share": [{"id": id, "to": to} for id in IDS for to in (SPY, SPY[:-1], "bob")],
    "retract": [{"id": id} for id in IDS],
}


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    with plant(tmp_path_factory.mktemp("twins")) as planted:
        yield planted


def ask(kg, agent, tool, arguments):
    return call(Session(kg.as_agent(agent), 120), tool, arguments)


def check_outcome(tool, arguments, text, is_error):
    """Two equal errors prove nothing, so a call must succeed unless it is known to be refused."""
    error = json.loads(text)["error"] if is_error else None
    assert error in _outcomes(tool, arguments), f"{tool} {arguments}: {text}"


def _outcomes(tool, arguments):
    """The errors that an outsider's call may end with, and None for success."""
    if tool in ("add", "relate"):
        if supersedes := arguments.get("supersedes"):
            return {"NotFound" if SECRET in supersedes else "Denied"}
        is_refused = arguments.get("graph") == SECRET_GRAPH or arguments.get("type") == "order"
        return {"Invalid" if is_refused else None}
    if tool in ("recall", "find", "query", "similar", "add_messages", "add_text"):
        return {None}
    named = " ".join(arguments.get(key, "") for key in ("id", "type", "name", "graph")).lower()
    if "cover" in named or "company" in named:
        return {"NotFound"}
    # Only one outsider has this fact. A public fact names the other as its source.
    if "stranger" in named or QUOTED in named:
        return {None, "NotFound"} | ({"Invalid"} if tool == "share" else set())
    # The rest is public, and other agents'. The plan states no confidence.
    refusals = {"retract": "Denied", "share": "Invalid", "feedback": "Invalid" if PLAN in named else None}
    return {refusals.get(tool)}


def test_every_tool_is_covered():
    assert {tool for tool, questions in CALLS.items() if questions} == set(TOOLS)


@pytest.mark.slow
@pytest.mark.parametrize("tool", [name for name, tool in TOOLS.items() if tool.effect == "reads"])
def test_the_questions_would_show_a_leak(twins, tool):
    replies = [[ask(kg, SPY, tool, each).text for each in CALLS[tool]] for kg in (twins.full, twins.bare)]
    full, bare = ("".join(texts) for texts in replies)
    assert full.count(CONTENT) + full.count(NAME) > bare.count(CONTENT) + bare.count(NAME)


@pytest.mark.slow
@pytest.mark.parametrize("tool", CALLS)
def test_no_reply_tells_the_stores_apart(twins, tool):
    answered = 0
    for agent in OUTSIDERS:
        for arguments in CALLS[tool]:
            full, bare = (ask(kg, agent, tool, arguments) for kg in (twins.full, twins.bare))
            twins.assert_alike(*(f"{agent} {arguments} {reply}" for reply in (full, bare)))
            check_outcome(tool, arguments, *full)
            answered += not full.is_error
    assert answered
