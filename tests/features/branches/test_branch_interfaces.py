"""`--branch` on the command line, over HTTP and for MCP."""

import asyncio

import pytest
from cli_runner import invoke
from leaks import quota
from mcp_calls import started
from serving import ok, refused, serve_command, served

import graphknow

pytestmark = pytest.mark.slow

REAL, TRIED = "iri://fact/real", "iri://fact/tried"
COUNT = "SELECT (COUNT(*) AS ?n) { ?f a gk:Fact }"


@pytest.fixture
def store(tmp_path):
    with graphknow.open(tmp_path / "kg") as kg:
        kg.as_agent("ann").add(quota(REAL, 1))
        yield kg


def test_commands_work_in_a_branch_and_only_a_write_makes_one(store, tmp_path):
    def command(*words):
        return invoke(*words, "--agent", "ann", store=store.path)

    assert "no open branch" in command("find", "--branch", "plan").err
    (tmp_path / "rows.csv").write_text("id,units\na,1\n")
    (tmp_path / "doc.json").write_text('{"@id": "iri://doc/1", "status": "open"}')
    writes = (
        ("retract", REAL),
        ("relate", "acme", "supplies", "bolts"),
        ("add", tmp_path / "rows.csv", "--type", "stock"),
        ("put", tmp_path / "doc.json"),
    )
    for words in writes:
        done = command(*words, "--branch", "plan")
        assert done.code == 0, done.err
    assert [each.id for each in store.find()] == [REAL]
    assert len(command("find", "--branch", "plan", "--json").out.strip()) > 2
    assert "plan" in command("branches").out
    shown = command("branches", "diff", "plan").out
    assert "It adds 3 records" in shown and "It retires 1 record" in shown
    assert command("branches", "merge", "plan").out == "Merged plan: 3 added, 1 retired, 0 tainted.\n"
    assert len(store.find()) == 3


def test_requests_work_in_a_branch(store):
    def count(answer):
        return ok(answer)["results"]["bindings"][0]["n"]["value"]

    with served(store) as server:
        client, inside = server.client("ann"), {"branch": "plan"}
        refused(client.get("/api/find", params=inside), 404, "no open branch")
        ok(client.post("/api/add", json={"fact": quota(TRIED, 2), **inside}))
        ok(client.post("/sparql", data={"update": "INSERT DATA { entity:a :near entity:b }", **inside}))
        turtle = {"content": "<urn:a> <urn:b> <urn:c> .", "headers": {"Content-Type": "text/turtle"}}
        assert client.post("/graphs?default&branch=plan", **turtle).status_code == 204

        assert len(ok(client.get("/api/find", params=inside))) == 2
        assert count(client.get("/sparql", params={"query": COUNT, **inside})) == "2"
        assert count(client.post("/api/query", json={"sparql": COUNT, **inside})) == "2"
        assert count(client.get("/sparql", params={"query": COUNT})) == "1"
        assert ok(client.get("/api/branches/diff", params={"name": "plan"}))["triples"] == 2
        refused(server.client("bob").get("/api/find", params=inside), 404)


def test_a_server_can_stand_in_a_branch(store):
    with serve_command(store.path, "--branch", "plan") as (_, client):
        ok(client.post("/api/add", json={"fact": quota(TRIED, 2)}))
        assert len(ok(client.get("/api/find"))) == 2
    assert len(store.find()) == 1 and store.branch("plan").get(TRIED)


def test_a_model_works_in_a_branch(store):
    async def main():
        async with started(store.path, "ann", "--branch", "plan") as client:
            assert not (await client.call_tool("retract", {"id": REAL, "reason": "What if?"})).is_error

    asyncio.run(main())
    assert store.get(REAL).state == "open" and store.branch("ann/plan").get(REAL).reason == "retracted"
