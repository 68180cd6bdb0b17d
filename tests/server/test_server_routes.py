"""The JSON routes, and the document that describes them."""

import json

import http_reference
import pytest
import rdflib
from serving import ok, refused, served

from graphknow.model.jsonout import render
from graphknow.server import settings
from graphknow.server.routes import API_ROUTES

TURTLE = {"Content-Type": "text/turtle; charset=utf-8"}


def stock(units, **more):
    return {"fact_id": f"iri://fact/{units}", "semantic_type": "stock", "payload": {"units": units}, **more}


@pytest.fixture
def server(kg):
    with served(kg) as running:
        yield running


@pytest.fixture
def ann(server):
    return server.client("ann")


@pytest.fixture
def operator(server):
    return server.client()


def test_the_manual_lists_every_route():
    assert http_reference.PAGE.read_text("utf-8") == http_reference.page(), http_reference.__doc__


def test_a_route_answers_as_the_library_does(ann, kg):
    big = stock(10**30, subject="acme", tags=["1"])
    assert ok(ann.post("/api/add", json={"fact": big}))["document"] == big
    ok(
        ann.post(
            "/api/add",
            json={"fact": stock(2, provenance={"source_fact_ids": [big["fact_id"]]}), "graph": None},
        )
    )
    ok(ann.post("/api/add?wait=0", json={"fact": big}))
    handle = kg.as_agent("ann")
    for target, expected in {
        '/api/find?where={"units":2}&limit=1': handle.find(where={"units": 2}),
        "/api/find?tag=1&min_confidence=0.1&history=false": [handle.get(big["fact_id"])],
        "/api/lineage?id=iri://fact/2&follow=supports&follow=refines": handle.lineage("iri://fact/2"),
        "/api/frame?id=iri://fact/2&frame=units": handle.frame("iri://fact/2", ["units"]),
        "/api/recall?text=stock": handle.recall("stock"),
        "/api/find?as_of=2001-01-01": [],
    }.items():
        assert ok(ann.get(target)) == json.loads(render(expected)), target


def test_failures_have_their_status(ann, operator, kg):
    ok(ann.post("/api/add", json={"fact": stock(1, subject="acme")}))
    batch = {"facts": [stock(2), stock(3, confidnce=1)]}
    assert refused(ann.post("/api/add_many", json=batch), 400, "confidence")["position"] == 1
    assert refused(ann.get("/api/get?id=iri://fact/2"), 404)["error"] == "NotFound"
    assert refused(ann.post("/api/check"), 403)["error"] == "Denied"
    assert refused(ann.post("/api/add", json={"fact": stock(1)}), 409)["error"] == "Conflict"
    deep = '{"fact": ' + "[" * 100_000
    assert refused(ann.post("/api/add", content=deep), 422, "nested")["error"] == "LimitExceeded"
    refused(ann.get("/api/add"), 405, "POST")
    refused(ann.get("/api/fnd"), 404, "/api/find")


@pytest.mark.parametrize(
    ("target", "body", "words"),
    [
        ("find?limt=1", "", "Did you mean limit"),
        ("find?limit=many", "", "limit: expected a whole number"),
        ("find?history=False", "", "history: expected true or false"),
        ("find?type=a&type=b", "", "twice"),
        ("find?type=a", '{"type": "b"}', "both"),
        ("find?where={a}", "", "where: broken JSON"),
        ("find", '{"limit": true}', "whole number"),
        ("find", '{"limit": 1, "limit": 2}', "twice"),
        ("find", "[]", "JSON object"),
        ("find", b"\xff", "UTF-8"),
        ("get", "", "id: it is missing"),
        ("get", '{"id": "\\ud800"}', "surrogate"),
        ("add", '{"semantic_type": "stock", "payload": {}}', "add(fact, "),
        ("add", '{"fact": {"semantic_type": "a", "payload": {"x": NaN}}}', "NaN"),
        ("query", '{"sparql": "ASK { ?s ?p ?o }", "params": {"s": {"id": 1}}}', "@id"),
        ("query", '{"sparql": "ASK {}", "format": "jsn"}', "Did you mean json"),
    ],
)
def test_bad_arguments_are_named(ann, target, body, words):
    refused(ann.post("/api/" + target, content=body), 400, words)


@pytest.mark.slow
def test_parameters_are_terms(ann):
    ok(ann.post("/api/relate", json={"subject": "acme", "predicate": "located_in", "object": "berlin"}))

    def first(sparql, **params):
        return ok(ann.post("/api/query", json={"sparql": sparql, "params": params}))["results"]["bindings"]

    where = "SELECT ?o { ?s :located_in ?o }"
    assert first(where, s={"@id": "entity:acme"}) == [{"o": {"type": "uri", "value": "iri://entity/berlin"}}]
    assert first(where, s="iri://entity/acme") == []
    german = [{"@value": "Haus", "@language": "de"}]
    assert first("SELECT ?x { VALUES ?x { ?all } }", all=german)[0]["x"]["xml:lang"] == "de"
    run = ann.post(
        "/api/run", json={"template": "facts_by_agent", "params": {"agent": "ann"}, "format": "tsv"}
    )
    assert len(run.text.splitlines()) == 2


def test_rdf_goes_in_and_out_as_the_body(ann):
    turtle = '\ufeff<iri://entity/berlin> <urn:name> "Berlin"@de .\r\n'
    assert ok(ann.post("/api/load?graph=places", content=turtle, headers=TURTLE))["added"] == 1
    assert ok(ann.post("/api/load?graph=places&format=ttl", content=turtle))["unchanged"] == 1
    refused(ann.post("/api/load", content=turtle), 415, "text/turtle")
    assert refused(ann.post("/api/load", content="<a", headers=TURTLE), 400)["message"].startswith("the body")
    exported = ann.get("/api/export?graph=places&format=turtle")
    assert exported.headers["content-disposition"] == 'attachment; filename="graphknow.ttl"'
    assert [str(name) for name in rdflib.Graph().parse(data=exported.text).objects()] == ["Berlin"]
    refused(ann.get("/api/export?graph=nowhere"), 404)
    refused(ann.get("/api/export?format=csv"), 400, "not one of turtle")


def test_a_table_goes_in_as_the_body(ann):
    url, rows = "/api/add_table?type=stock", "sku,units\nA-1,12\n"
    assert ok(ann.post(url, content=rows, headers={"Content-Type": "text/csv"}))["added"] == 1
    refused(ann.post(url, content=rows), 415, "text/csv")
    described = ok(ann.get("/openapi.json"))["paths"]["/api/add_table"]["post"]["requestBody"]["content"]
    assert "text/csv" in described and "text/turtle" not in described


def test_no_route_opens_a_path_or_a_url(operator, server, tmp_path):
    assert not {"path", "dir", "file", "model"} & {
        name for each in API_ROUTES.values() for name in each.parameters
    }
    file = tmp_path / "rule.json"
    file.write_text('{"@context": {"a": "urn:a"}, "type": "object"}')
    url = server.url + "/context"
    for route, arguments, words in [
        ("schemas/add", {"type": "stock", "schema": str(file)}, "expected a JSON object"),
        ("contexts/add", {"url": url, "context": str(file)}, "expected a JSON object"),
        ("contexts/add", {"url": url}, "missing"),
        ("contexts/add", {"url": url, "context": None}, "missing"),
        ("shapes/add", {"path": str(file)}, "no argument"),
        ("templates/add", {"path": str(file)}, "no argument"),
        ("calibrate", {"truth": str(file)}, "expected a JSON"),
        ("put", {"document": {"@context": file.as_uri(), "@id": "urn:x", "a": 1}}, "context"),
        ("update", {"sparql": f"LOAD <{file.as_uri()}>"}, "LOAD"),
    ]:
        refused(operator.post("/api/" + route, json=arguments), 400, words)
    assert (
        ok(operator.post("/api/contexts/add", json={"url": url, "context": {"@context": {"a": "urn:a"}}}))[
            "terms"
        ]
        == 1
    )


def test_the_operators_routes(operator, kg):
    shape = "@prefix sh: <http://www.w3.org/ns/shacl#> . <urn:s> a sh:NodeShape ; sh:targetClass <urn:c> ."
    ok(operator.post("/api/shapes/add", json={"text": shape, "name": "mine"}))
    ok(operator.post("/api/templates/add", json={"text": "# All.\nSELECT * { ?s ?p ?o }", "name": "all"}))
    ok(operator.post("/api/agents/add", json={"name": "ann", "role": "auditor", "description": "Reads."}))
    cleared = ok(operator.post("/api/agents/add", json={"name": "ann", "role": None}))
    assert (cleared["role"], cleared["description"]) == (None, "Reads.")
    assert ok(operator.post("/api/policy/set", json={"changes": {}})) == kg.policy.get().to_json()
    assert [each.name for each in kg.shapes.list()] == ["mine"] and kg.templates.get("all").purpose == "All."


def test_an_intent_is_held_across_requests(ann, server):
    bob, write = server.client("bob"), {"fact": stock(1, subject="acme")}
    taken = ok(ann.post("/api/intend", json={"iri": "acme", "purpose": "counting"}))
    assert refused(bob.post("/api/add", json=write), 409, "counting")["error"] == "Busy"
    refused(bob.post("/api/intents/release", json={"iri": "acme"}), 403)
    assert ok(ann.post("/api/intents/renew", json={"iri": "acme", "ttl": "1h"}))["until"] > taken["until"]
    ok(ann.post("/api/intents/release", json={"iri": "acme"}))
    ok(bob.post("/api/add", json=write))


def test_a_long_list_is_refused_and_not_cut(ann, kg, monkeypatch):
    monkeypatch.setattr(settings, "LIST_ITEMS", 3)
    kg.add_many(map(stock, range(4)))
    refused(ann.get("/api/find"), 422, "over 3 items")
    refused(ann.get("/api/find?limit=9"), 422, "over 3 items")
    assert len(ok(ann.get("/api/find?limit=3"))) == 3
    assert len(ok(ann.get('/api/find?where={"units":1}'))) == 1


def test_plain_records_are_new_unless_their_source_is_named(ann):
    rows = {"facts": [{"units": 1}] * 2, "type": "stock"}
    bodies = [rows, rows, rows | {"source": "till"}, rows | {"source": "till"}]
    assert [ok(ann.post("/api/add_many", json=body))["added"] for body in bodies] == [2, 2, 2, 0]


def test_branches_are_managed_from_outside_the_servers_own(kg):
    kg.branch("plan").add(stock(1))
    with served(kg, branch="plan") as server:
        ann, operator = server.client("ann"), server.client()
        assert ok(ann.get("/api/branches/list")) == []
        ok(operator.post("/api/branches/merge", json={"name": "plan"}))
        assert ok(operator.get("/api/branches/list")) == []
        refused(operator.post("/api/branches/drop", json={"name": "plan"}), 404, "no open branch")
