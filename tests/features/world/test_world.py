"""Succession, scenarios and merges: the cases that the model does not draw."""

import pytest
from cli_runner import run
from mcp_calls import Model
from serving import client_for, ok, served

import graphknow
from graphknow import IRI
from graphknow.sparql.router import forced

ACME, UPPER = "iri://entity/acme", "iri://entity/ACME"
WHO = "SELECT ?who { entity:acme :ceo ?who }"
TOTAL = "SELECT (SUM(?n) AS ?total) { ?f a type:sales ; gk:payload/:units ?n }"


def names(answer):
    return sorted(value.removeprefix("iri://entity/") for row in answer for value in row.values())


def sales(units, scenario=None):
    return {"semantic_type": "sales", "payload": {"units": units}, "context": {"scenario": scenario}}


@pytest.fixture(params=["oxigraph", "columns"])
def engine(request):
    with forced(request.param):
        yield


def test_a_direct_triple_starts_and_ends_as_time_passes(kg, clock, engine):
    kg.relate("acme", "ceo", "ada", valid_from="2027-01-05", valid_to="2027-01-06T00:00:00")
    seen = []
    for _ in range(3):
        seen.append(names(kg.query(WHO)))
        clock.advance(days=1)
    assert seen == [[], ["ada"], []]


def test_a_window_opens_again_when_its_successor_expires(kg, clock, engine):
    kg.predicates.add("ceo", exclusive=True)
    ada = kg.relate("acme", "ceo", "ada")
    bo = kg.relate("acme", "ceo", "bo", valid_from="2020-01-01", ttl=60)
    kg.relate("acme", "ceo", "cy", valid_from="2019-01-01", draft=True)
    assert (bo.conflicts, kg.get(ada.id).to_json()["ended_by"], names(kg.query(WHO))) == ((), bo.id, ["bo"])
    clock.advance(seconds=60)
    assert (kg.get(ada.id).holds_until, names(kg.query(WHO))) == (None, ["ada", "cy"])
    changes = kg.subscribe(after="start", timeout=0, valid_at="2021-01-01")
    kinds = {each.key: each.kind for each in changes if each.fact.id == ada.id}
    assert list(kinds.values()) == ["added", "unmatched", "matched"]


def test_a_successor_in_fewer_places_is_a_rival(kg):
    kg.predicates.add("ceo", exclusive=True)
    ada = kg.relate("acme", "ceo", "ada", valid_from="2010-01-01", geo_scope=["Japan", "China"])
    assert kg.relate("acme", "ceo", "bo", valid_from="2020-01-01", geo_scope=["Japan"]).conflicts == (ada.id,)
    cy = kg.relate("acme", "ceo", "cy", valid_from="2015-01-01")
    assert (kg.get(ada.id).ended_by, kg.conflicts.rivals(ada.id)) == (cy.id, [])


def test_a_value_that_returns_is_no_duplicate(kg):
    kg.predicates.add("ceo", exclusive=True)
    for year in (2010, 2020):
        kg.relate("acme", "ceo", "ada", valid_from=f"{year}-01-01")
    kg.merge_duplicates()
    kg.relate("acme", "ceo", "bo", valid_from="2015-01-01")
    assert (names(kg.query(WHO)), kg.duplicates()) == (["ada"], [])


def test_a_hidden_direct_triple_leaves_its_facts_own_type(kg, engine):
    kg.relate("acme", "rdf:type", "type:Startup", valid_to="2020-01-01")
    assert names(kg.query("SELECT DISTINCT ?t { ?s a ?t }")) == [
        "urn:graphknow:core:Fact",
        "urn:graphknow:core:Relation",
    ]


def test_predicates_are_the_operators_to_declare(kg):
    declared = kg.predicates.add("part_of", inverse="has_part", transitive=True)
    assert kg.as_agent("ann").predicates.list() == [declared]
    assert (declared.inverse, declared.exclusive) == ("urn:graphknow:field:has_part", False)
    with pytest.raises(graphknow.Denied):
        kg.as_agent("ann").predicates.add("ceo")
    with pytest.raises(graphknow.Invalid, match="exclusive"):
        kg.predicates.add("ceo", exclusive="yes")
    assert kg.predicates.remove("part_of") == declared
    with pytest.raises(graphknow.NotFound):
        kg.predicates.remove("part_of")


def test_an_agents_merge_is_a_proposal(kg):
    ann = kg.as_agent("ann")
    kg.agents.add("judge", role="arbiter")
    assert ann.entities.merge("ACME", into="acme") == ann.entities.merge("ACME", into="acme")
    (proposal,) = kg.entities.proposals()
    assert (proposal.name, proposal.into, len(proposal.facts)) == (UPPER, ACME, 1)
    assert (proposal.producers, kg.entities.get("acme").aliases) == (("iri://agent/ann",), ())
    with pytest.raises(graphknow.Denied):
        ann.entities.accept("ACME")
    assert kg.as_agent("judge").entities.accept("ACME").aliases == (UPPER,)
    assert kg.entities.proposals() == []
    (entry,) = ann.log(kind="entities")
    assert (entry.actor, entry.id, entry.details) == ("iri://agent/judge", UPPER, {"into": ACME})
    with pytest.raises(graphknow.Denied):
        ann.entities.split("ACME")


@pytest.mark.parametrize("as_facts", [False, True])
@pytest.mark.parametrize("firm", ["acme", "ACME"])
@pytest.mark.parametrize("boss", ["ada", "Ada"])
def test_a_known_answer_may_use_an_alias(kg, as_facts, firm, boss):
    def post(firm, boss):
        return {"semantic_type": "post", "subject": firm, "payload": {"boss": {"@id": boss}}}

    kg.as_agent("ann").add(post("ACME", "Ada"))
    kg.as_agent("bob").add(post("acme", "bo"))
    kg.entities.merge("ACME", into="acme")
    kg.entities.merge("Ada", into="ada")
    done = kg.calibrate([post(firm, boss)] if as_facts else {firm: post(firm, boss)["payload"]})
    assert (done.benchmarks, done.unmatched) == (1, 0)
    assert [trust.accuracy for trust in done.agents.values()] == pytest.approx([2.4 / 3, 1.4 / 3])


def test_only_entities_are_merged(kg):
    fact = kg.relate("acme", "ceo", "ada")
    for name in (fact.id, fact.id + "#gk:payload", "type:stock", "agent:ann", "acme", 5):
        with pytest.raises(graphknow.Invalid):
            kg.entities.merge(name, into="acme")


def test_a_merge_reaches_parameters_blank_nodes_and_arrays(kg, engine):
    kg.put({"@id": "urn:d:1", "deal": {"with": {"@id": UPPER}}, "@included": [{"rival": {"@id": UPPER}}]})
    kg.add({"semantic_type": "list", "payload": {"firm": [{"@id": "ACME"}, {"@id": "acme"}]}})
    kg.add({"semantic_type": "list", "payload": {"firm": [{"@id": "ACME"}, {"@id": "ACME"}], "text": UPPER}})
    count = "SELECT (COUNT(?s) AS ?n) { ?s :with|:rival|:firm ?firm }"

    def counts():
        return [kg.query(count, {"firm": IRI(iri)})[0]["n"] for iri in (ACME, UPPER)]

    before = counts()
    kg.entities.merge("ACME", into="acme")
    assert names(kg.query("SELECT ?o { ?s :with|:rival|:firm ?o }")) == ["acme"] * 4
    assert names(kg.query("SELECT ?o { ?s :text ?o }")) == ["ACME"]
    assert len(set(counts())) == 1
    assert len(kg.find(where={"firm": {"$in": ["acme"]}})) == 2
    assert kg.find(type="list", where={"firm": {"$ne": "acme"}}) == []
    kg.entities.split("acme")
    assert (counts(), kg.check().problems) == (before, [])


def test_a_scenario_is_named_only_for_a_live_fact_that_the_caller_may_read(kg):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    bob.add_many([sales(1, "boom"), sales(2, "secret")], "private")
    for name in ("bust", "dropped"):
        ann.retract(ann.add(sales(4, name)).id)
    ann.add_many([sales(8), sales(16, "boom"), sales(32, "bust")])
    assert ann.sparql.mixed_scenarios(TOTAL) == ["boom", "bust"]
    assert bob.sparql.mixed_scenarios(TOTAL) == ["boom", "bust", "secret"]


@pytest.mark.slow
def test_the_command_and_the_tool_say_when_an_aggregate_mixes_scenarios(tmp_path):
    with graphknow.open(store := tmp_path / "kg") as kg:
        kg.add(sales(20, "boom"))
        assert kg.sparql.mixed_scenarios(TOTAL) == []
        kg.add_many([sales(1), sales(300, "bust")])
        totals = [kg.query(TOTAL, scenario=name)[0]["total"] for name in (None, "", "boom")]
        assert totals == [321, 1, 21]
        assert kg.sparql.mixed_scenarios("SELECT (COUNT(*) AS ?n) { ?f a type:stock }") == []
        model = Model(kg, "ann")
        assert "mixes scenarios (boom, bust)" in model.query(sparql=TOTAL)["notes"][0]
        assert model.query(sparql=TOTAL, scenario="-") == {"columns": ["total"], "rows": [[1]], "total": 1}
    assert "mixes scenarios (boom, bust)" in run("query", TOTAL, store=store).err
    chosen = run("query", TOTAL, "--scenario", "bust", "--format", "csv", store=store)
    assert (chosen.out.split(), chosen.err) == (["total", "301"], "")


@pytest.mark.slow
def test_the_commands_and_the_tools_follow_time_and_names(tmp_path):
    store = tmp_path / "kg"
    run("predicates", "add", "ceo", "--exclusive", store=store)
    with graphknow.open(store) as kg:
        model = Model(kg, "ann")
        ada = model.relate(subject="acme", predicate="ceo", object="ada", valid_from="2015-01-01")["stored"][
            "id"
        ]
        bo = model.relate(subject="ACME", predicate="ceo", object="bo", valid_from="2021-01-01")["stored"][
            "id"
        ]
        assert model.merge_entities(names=["ACME"], into="acme") == {"entity": "acme", "proposed": ["ACME"]}
        assert "ACME" in run("entities", "proposals", store=store).out
        assert (
            run("entities", "merge", "ACME", "A", "--into", "acme", "--json", store=store).json["iri"] == ACME
        )
        assert model.get(id=ada)["ended_by"] == bo
        assert "ada" not in str(model.recall(text="ceo", valid_at="now"))
        assert "ada" in str(model.recall(text="ceo", valid_at="2016-01-01"))
    assert "ada" in run("query", WHO, "--valid-at", "2016-01-01", store=store).out
    assert bo in run("get", ada, store=store).out


@pytest.mark.slow
@pytest.mark.local_only
def test_http_takes_a_time_a_scenario_and_names(kg):
    kg.relate("ACME", "ceo", "ada", valid_to="2020-01-01")
    kg.add_many([sales(1), sales(20, "boom")])
    with served(kg) as server, client_for(server.url, kg.tokens.create(operator=True).secret) as client:
        assert ok(client.post("/api/entities/merge", json={"names": ["ACME"], "into": "acme"}))["iri"] == ACME
        for path, key in (("/sparql", "query"), ("/api/query", "sparql")):
            assert "ada" not in client.get(path, params={key: WHO}).text
            assert "ada" in client.get(path, params={key: WHO, "valid_at": "2019-01-01"}).text
            assert '"value":"1"' in client.get(path, params={key: TOTAL, "scenario": ""}).text
