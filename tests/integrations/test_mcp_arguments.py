"""What the MCP tools tell a model, and how they take what models really send."""

import asyncio
import json
import re
from pathlib import Path

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import Client
from mcp_calls import Model, parsed

import graphknow
from graphknow.cli.demo.story import act_out
from graphknow.integrations.mcp.calls import TOOLS, call
from graphknow.integrations.mcp.tool import Session
from graphknow.integrations.mcp.transport import server_for


@pytest.fixture
def ann(kg):
    return Model(kg, "ann")


def test_the_listing_is_exact_annotated_and_small(ann):
    async def listed():
        async with Client(server_for(ann.session)) as client:
            return (await client.list_tools()).tools

    tools = asyncio.run(listed())
    reading = {"recall", "about", "similar", "get", "find", "describe", "query", "lineage"}
    assert {tool.name for tool in tools if tool.annotations.read_only_hint} == reading
    assert [tool.name for tool in tools if tool.annotations.destructive_hint] == ["retract"]
    for tool in tools:
        # Some clients cut a longer description off.
        assert len(tool.description) <= 1024
        assert all(each["description"] for each in tool.input_schema["properties"].values())
        for example in tool.description.partition("\nExample: ")[2].split(" or {"):
            jsonschema_rs.validate(tool.input_schema, json.loads("{" + example.removeprefix("{")))
    assert len(json.dumps([[tool.description, tool.input_schema] for tool in tools])) < 16_000


@pytest.mark.slow
def test_every_example_works_on_the_demo_store(kg):
    list(act_out(kg))
    for tool in TOOLS.values():
        model = Model(kg, {"retract": "scout", "share": "buyer"}.get(tool.name, "planner"))
        for example in tool.examples:
            reply = getattr(model, tool.name)(**example)
            assert isinstance(reply, str) or [] not in reply.values(), reply


def test_the_operator_gets_no_session(kg):
    with pytest.raises(graphknow.Denied, match="never runs as the operator"):
        Session(kg)


@pytest.mark.parametrize("nothing", [None, "", " ", [], {}, "null"])
def test_an_empty_optional_argument_is_one_left_out(ann, kg, nothing):
    def unused(tool):
        return dict.fromkeys(TOOLS[tool].parameters, nothing)

    assert "expires_at" not in ann.add(text="lasting", ttl="never", timestamp="now")["stored"]
    fact = kg.get(ann.add(**{**unused("add"), "text": "hello"})["stored"]["id"])
    assert fact.document == {"semantic_type": "note", "payload": {"text": "hello"}}
    assert fact.graph == "graph:facts"
    assert ann.find(**unused("find")) == ann.find()
    assert ann.describe(**unused("describe")) == ann.describe()
    assert ann.recall(**{**unused("recall"), "text": "hello"}) == ann.recall(text="hello")


def test_json_in_strings_and_names_as_replies_show_them(ann, kg):
    source = ann.add(text="None")["stored"]["id"]
    stored = ann.add(
        type=" stock ",
        payload='{"units": 12, "code": "007", "big": 1000000000000000000000000000000}',
        text=42,
        subject={"@id": "entity:osaka"},
        confidence="0.75",
        sources=json.dumps([f"<{source}>", None, ""]),
        tags="risk, planning",
        ttl=3600,
        context='{"scenario": "cold"}',
    )["stored"]
    fact = kg.get(stored["id"])
    assert fact.payload == {"text": "42", "units": 12, "code": "007", "big": 10**30}
    assert (fact.sources, fact.tags, fact.confidence) == ([source], ["risk", "planning"], 0.75)
    assert (stored["type"], stored["subject"], stored["expires_at"]) == (
        "stock",
        "osaka",
        "2027-01-04T13:00:00Z",
    )
    assert ann.get(id=source.removeprefix("urn:uuid:"))["payload"] == {"text": "None"}
    assert (
        len(ann.find(where='{"units": 12}', history="False", limit=5.0, state="OPEN", tag=["risk"])["found"])
        == 1
    )
    for opening in ("sparql\n", "SPARQL\r\n", "\n", "sparql ", ""):
        assert ann.query(sparql=f"```{opening}ASK {{ ?f a type:stock }}\n```") == {"answer": True}
    both = ann.add(text="both", sources=f"{source},{stored['id']}, https://example.org/a,b")["stored"]
    assert kg.get(both["id"]).sources == [source, stored["id"], "https://example.org/a,b"]


def test_zero_and_false_are_values(ann, kg):
    kg.put({"@id": "iri://doc/1", "@type": "Plan", "status": "open"})
    assert ann.add(text="doubtful", confidence=0)["stored"]["confidence"] == 0
    assert len(ann.find(min_confidence=0)["found"]) == 2
    for predicate, object, literal in [
        ("a", 0, None),
        ("b", False, None),
        ("c", "<i>", True),
        ("d", "<urn:x:y>", None),
    ]:
        ann.relate(subject="s", predicate=predicate, object=object, literal=literal)
    rows = ann.query(sparql="SELECT ?o { entity:s ?p ?o } ORDER BY ?p")["rows"]
    assert json.dumps(rows) == '[[0], [false], ["<i>"], ["<urn:x:y>"]]'


def test_text_that_looks_like_an_iri_is_told_apart(ann):
    values = 'entity:a "entity:a" <urn:x:y> "<urn:x:y>" "to:do"'
    rows = ann.query(sparql=f"SELECT ?v {{ VALUES ?v {{ {values} }} }}")["rows"]
    assert rows == [
        ["entity:a"],
        [{"@value": "entity:a"}],
        ["<urn:x:y>"],
        [{"@value": "<urn:x:y>"}],
        ["to:do"],
    ]


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("add", {"content": "x"}, "no argument 'content'. Use text."),
        ("add", {"text": "x", "confidnce": 1}, "Use confidence."),
        ("add", {"text": "x", "private": True}, "Use graph."),
        ("add", {"semantic_type": "x", "payload": {"a": 1}}, "Use type."),
        ("add", {"type": "stock", "units": 3}, "go inside payload"),
        ("add", {}, "Give text, or type and payload"),
        ("add", {"payload": {"a": 1}}, "type is missing"),
        ("add", {"text": "a", "type": "t", "payload": {"text": "b"}}, "differ"),
        ("add", {"type": "t", "payload": "{'a': 1}"}, "payload: broken JSON"),
        ("add", {"type": "t", "payload": [1]}, "payload: expected a JSON object"),
        ("add", {"text": {"a": 1}, "confidence": 90}, "not {'a': 1}. confidence: 90 is not from 0 to 1"),
        ("add", {"text": "x", "graph": "shared"}, "Leave it out so that every agent can read"),
        ("add", {"text": "x", "sources": ["my notes"]}, "sources: 'my notes' is neither"),
        ("add", {"text": "x", "context": {"valid_until": "2027-03-01"}}, "It takes valid_from, valid_to"),
        ("add", {"text": "x", "ttl": "soon"}, '"90m"'),
        ("add", {"text": "\ud800"}, "surrogate"),
        ("relate", {"subject": "a", "predicate": "b"}, "object is missing"),
        (
            "relate",
            {"subject": "a", "predicate": "b", "object": ["c", "d"]},
            "object: expected text or a number",
        ),
        ("recall", {"query": "x"}, "Use text."),
        ("find", {"year": 1999}, "go inside where"),
        ("find", {"limit": 5000}, "from 1 to 100"),
        ("get", {"id": "acme"}, "call describe with name"),
        ("feedback", {"id": "iri://x/1", "kind": "wrong"}, "verified, applied, challenged, failed"),
        ("share", {"id": "iri://x/1", "to": "bob", "fields": []}, "give null to lend the whole"),
        ("share", {"id": "iri://x/1", "to": "bob", "fields": "[]"}, "give null to lend the whole"),
        ("share", {"id": "iri://x/1", "to": "bob", "fields": ""}, "give null to lend the whole"),
        ("share", {"id": "iri://x/1", "to": "*"}, "add it again without a graph"),
        ("query", {"sparql": "INSERT DATA { <a:b> <a:b> <a:b> }"}, "Write with add, relate or retract"),
        ("query", {"sparql": "SELECT ?a { ?a ?b ?c } ORDER BY"}, "line 1"),
        ("recal", {}, "Did you mean recall?"),
    ],
)
def test_an_error_gives_the_right_form_and_stores_nothing(ann, kg, tool, arguments, words):
    assert words in ann.refused(tool, **arguments)
    assert kg.find(history=True) == []


def test_errors_name_only_what_a_model_can_use(ann, kg):
    bob = kg.as_agent("bob")
    theirs = bob.add({"fact_id": "iri://fact/1", "semantic_type": "t", "payload": {}}).id
    assert ann.refused("retract", id=theirs).startswith("iri://fact/1: only its producer")
    theirs = ann.add(id="iri://fact/2", text="mine", graph="private")["stored"]["id"]
    bob.add({"fact_id": theirs, "semantic_type": "t", "payload": {}})
    assert ann.refused("get", id=theirs).endswith("Choose one with the argument graph.")
    assert len(ann.find()["found"]) == 3
    bob.intend("acme", "checking")
    assert ann.refused("add", text="x", subject="acme").endswith("Try again then.")


def test_a_failure_of_the_store_goes_to_the_log(ann, monkeypatch, caplog):
    for failure in (graphknow.StoreError("/secret/path"), RuntimeError("/secret/path")):

        def fail(*arguments, failure=failure):
            raise failure

        caplog.clear()
        monkeypatch.setattr(graphknow.KnowledgeGraph, "get", fail)
        reply = call(ann.session, "get", {"id": "iri://x/1"})
        assert reply.is_error and "secret" not in reply.text and "/secret/path" in caplog.text


_WORDS = st.sampled_from(
    ["iri://fact/1", "note", "private", "verified", "1h", "[", "{}", "ASK {}", "x:\ud800"]
)
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | _WORDS
_JSON = _SCALARS | st.lists(_SCALARS, max_size=2) | st.dictionaries(st.text(max_size=3), _SCALARS, max_size=2)


@pytest.mark.slow
@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_any_json_gets_a_reply_or_a_plain_error(ann, tool):
    ann.add(id="iri://fact/1", text="hello", graph="private")
    start = {**tool.examples[0], **({"id": "iri://fact/1"} if "id" in tool.examples[0] else {})}

    @settings(max_examples=80)
    @given(st.dictionaries(st.sampled_from(list(tool.parameters)), _JSON, max_size=2))
    def check(changes):
        reply = call(ann.session, tool.name, start | changes)
        assert reply.text.encode() and "InternalError" not in str(parsed(reply.text))

    check()


def test_the_manual_has_every_tool_and_argument():
    manual = (Path(__file__).parents[2] / "docs/guides/mcp.md").read_text("utf-8")
    for tool in TOOLS.values():
        names = (f"**{name}**" if each.required else name for name, each in tool.parameters.items())
        assert re.search(rf"^\| `{tool.name}` \|.*\| {re.escape(', '.join(names))} \|$", manual, re.MULTILINE)
