import asyncio
from itertools import pairwise

import pytest
import rdflib

from graphknow import IRI, Denied, Invalid, NotFound, QueryError

CHAIN = "CONSTRUCT { ?a :supplies ?c } WHERE { ?a :supplies ?b . ?b :supplies ?c }"
REACH = "CONSTRUCT { ?a :reaches ?c } WHERE { { ?a :supplies ?c } UNION { ?a :supplies/:reaches ?c } }"
AT_RISK = """CONSTRUCT { ?buyer a type:AtRisk } WHERE {
    ?seller :supplies ?buyer FILTER NOT EXISTS { ?seller a type:Audited } }"""
PREFIXES = """@prefix : <urn:graphknow:field:> . @prefix e: <iri://entity/> .
@prefix t: <urn:graphknow:type:> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix sh: <http://www.w3.org/ns/shacl#> . """
SENSORS = """t:Thermometer rdfs:subClassOf t:Sensor . :measures rdfs:domain t:Sensor .
e:t1 a t:Thermometer ; rdfs:label "Hall" ; :floor 2 . e:t2 a t:Thermometer ; :floor 3 .
e:m :measures e:air ."""


def load(kg, turtle, graph=None, **options):
    kg.load(text=PREFIXES + turtle, graph=graph, format="turtle", **options)


def names(rows):
    return sorted("".join(str(each).rpartition("/")[2] for each in row.values()) for row in rows)


def pairs(kg, predicate="reaches", **options):
    return names(kg.query(f"SELECT ?a ?b {{ ?a :{predicate} ?b }}", **options))


def chain(kg, letters="abc", **fields):
    return [kg.relate(one, "supplies", other, **fields) for one, other in pairwise(letters)]


@pytest.fixture(params=["path", "fixpoint"])
def predicate(request, kg):
    """The same closure, by a rule that becomes a path and by one that has to run."""
    kg.rules.add("chain", CHAIN if request.param == "path" else REACH)
    return "supplies" if request.param == "path" else "reaches"


def test_inference_is_off_until_a_rule_or_a_declaration_needs_it(kg):
    load(kg, SENSORS)
    ask = "ASK { entity:t1 a type:Sensor }"
    assert not kg.query(ask) and kg.query(ask, infer=True)
    assert kg.predicates.add("ceo", exclusive=True).note is None and not kg.policy.get().infer
    assert "now on" in kg.predicates.add("knows", symmetric=True).note
    assert kg.query(ask) and not kg.query(ask, infer=False)
    assert kg.rules.add("chain", CHAIN).note is None
    kg.policy.set(infer=False)
    assert not kg.query(ask)
    assert "now on" in kg.rules.add("chain", CHAIN).note
    with pytest.raises(Invalid, match="infer"):
        kg.query(ask, infer="perhaps")


def test_conclusions_come_and_go_with_their_premises(kg, clock, predicate):
    first, _ = chain(kg)
    kg.relate("a", "supplies", "c")
    assert pairs(kg, predicate) == ["ab", "ac", "bc"]
    kg.relate("c", "supplies", "d", ttl=60)
    assert pairs(kg, predicate) == ["ab", "ac", "ad", "bc", "bd", "cd"]
    before = clock.advance(seconds=1)
    clock.advance(seconds=60)
    assert pairs(kg, predicate) == ["ab", "ac", "bc"]
    kg.retract(first.id)
    assert pairs(kg, predicate) == ["ac", "bc"]
    assert len(pairs(kg.at(before), predicate)) == len(pairs(kg, predicate, history=True)) == 6
    kg.rules.remove("chain")
    assert pairs(kg) == [] and kg.rules.list() == []


def test_conclusions_hold_when_their_premises_do(kg, clock, predicate):
    kg.predicates.add("supplies", exclusive=True)
    kg.relate("a", "supplies", "b", valid_from="2020-01-01")
    kg.relate("b", "supplies", "c", valid_from="2022-01-01", valid_to="2027-02-01")
    assert pairs(kg, predicate) == ["ab", "ac", "bc"]
    assert pairs(kg, predicate, valid_at="2021-01-01") == ["ab"]
    kg.relate("a", "supplies", "x", valid_from="2025-01-01")
    assert pairs(kg, predicate) == ["ax", "bc"]
    assert kg.why("a", predicate, "c", valid_at="2023-01-01").rules
    clock.advance(days=40)
    assert pairs(kg, predicate) == ["ax"]


def test_an_agent_infers_from_what_it_may_read(kg, predicate):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    ann.relate("a", "supplies", "b")
    bob.relate("b", "supplies", "c", graph="team")
    draft = bob.relate("z", "supplies", "a", draft=True)
    load(bob, ":supplies owl:inverseOf :buys .", "team")
    assert (pairs(ann, predicate), pairs(ann, "buys")) == (["ab"], [])
    bob.graphs.grant("team", "ann", "read")
    assert pairs(ann, predicate) == ["ab", "ac", "bc"] and "ba" in pairs(ann, "buys")
    bob.publish(draft.id)
    assert "zc" in pairs(ann, predicate)
    bob.graphs.revoke("team", "ann")
    assert (pairs(ann, predicate), pairs(ann, "buys")) == (["ab", "za", "zb"], [])
    with pytest.raises(NotFound):
        ann.why("a", predicate, "c")
    with pytest.raises(Denied):
        ann.rules.add("mine", CHAIN)


def test_a_branch_has_its_own_conclusions(kg, predicate):
    _, last = chain(kg)
    branch = kg.branch("trial")
    assert pairs(branch, predicate) == pairs(kg, predicate) == ["ab", "ac", "bc"]
    branch.retract(last.id)
    branch.relate("b", "supplies", "d")
    assert (pairs(branch, predicate), pairs(kg, predicate)) == (["ab", "ad", "bd"], ["ab", "ac", "bc"])
    kg.branches.merge("trial")
    assert pairs(kg, predicate) == ["ab", "ad", "bd"]


def test_merged_names_count_once_and_erased_facts_not_at_all(kg, predicate):
    kg.relate("a", "supplies", "b")
    secret = kg.relate("b2", "supplies", "c")
    assert pairs(kg, predicate) == ["ab", "b2c"]
    kg.entities.merge("b2", into="b")
    assert pairs(kg, predicate) == ["ab", "ac", "bc"]
    load(kg, "e:b2 owl:sameAs e:x .")
    assert pairs(kg, predicate) == ["ab", "ac", "ax", "bc", "xc"]
    assert "same as" in kg.why("x", predicate, "c").rules
    kg.erase(secret.id)
    assert pairs(kg, predicate) == ["ab", "ax"]


def test_a_proposed_merge_is_no_axiom(kg, predicate):
    chain(kg)
    kg.relate("x", "supplies", "y")
    kg.as_agent("ann").entities.merge("x", into="c")
    assert pairs(kg, predicate) == ["ab", "ac", "bc", "xy"]
    load(kg, "e:y owl:sameAs e:z .")
    assert pairs(kg, predicate) == ["ab", "ac", "bc", "xy", "xz"]
    assert not kg.query('ASK { ?s ?p ?o FILTER(CONTAINS(STR(?p), "rules")) }')
    (proposal,) = kg.query("SELECT * { entity:x owl:sameAs ?o }", infer=False)
    load(kg, f"e:x owl:sameAs <{proposal['o']}> .")
    assert "az" in pairs(kg, predicate)


def test_negation_sees_all_that_follows(kg):
    kg.rules.add("risk", AT_RISK)
    kg.rules.add("audit", "CONSTRUCT { ?a a type:Audited } WHERE { ?f gk:subject ?a ; a type:audit }")
    chain(kg)
    at_risk = "SELECT * { ?a a type:AtRisk }"
    assert names(kg.query(at_risk)) == ["b", "c"]
    audit = kg.add({"semantic_type": "audit", "subject": "a", "payload": {"grade": 1}})
    assert names(kg.query(at_risk)) == ["c"]
    kg.retract(audit.id)
    assert names(kg.query(at_risk, timeout=60)) == ["b", "c"]


def test_a_rule_may_total_and_reads_only_the_graphs_of_from(kg):
    total = "SELECT ?a (SUM(?n) AS ?b) { ?f gk:subject ?a ; gk:payload/:units ?n } GROUP BY ?a"
    kg.rules.add("total", f"CONSTRUCT {{ ?a :total ?b }} WHERE {{ {total} }}")
    kg.add({"semantic_type": "stock", "subject": "a", "payload": {"units": [5, 5]}})
    assert pairs(kg, "total") == ["a10"]
    kg.add({"semantic_type": "stock", "subject": "a", "payload": {"units": 1}}, graph="other")
    assert pairs(kg, "total") == ["a11"] and len(kg.why("a", "total", 11).nodes) == 2
    assert names(kg.query("SELECT * FROM <graph:other> { ?a :total ?b }")) == ["a1"]
    load(kg, ":units rdfs:subPropertyOf :amount ; rdfs:domain t:Counted . :count rdfs:subPropertyOf :units .")
    assert names(kg.query(total)) == ["a11"]
    assert len(kg.query("SELECT * FROM <graph:other> { ?p a type:Counted }")) == 1


@pytest.mark.parametrize(
    ("construct", "reason"),
    [
        ("CONSTRUCT { ?a :p ?b } { ?a :q ?b FILTER NOT EXISTS { ?a :p ?b } }", "negates its own"),
        ("CONSTRUCT { ?a :p ?b } { ?a :q ?b OPTIONAL { ?b :p ?c } FILTER(!BOUND(?c)) }", "negates its own"),
        ("CONSTRUCT { ?a :p ?b } { ?a :q ?b MINUS { ?b :inverse ?a } }", "negates its own"),
        ("CONSTRUCT { ?a :p ?n } { SELECT ?a (COUNT(*) AS ?n) { ?a :p ?b } GROUP BY ?a }", "negates its own"),
        ("CONSTRUCT { ?a owl:sameAs ?b } { ?a :q ?b MINUS { ?a :r ?b } }", "negates its own"),
        ("CONSTRUCT { ?a a type:Audited } { ?a a type:AtRisk }", "'risk' could not run"),
        ("CONSTRUCT { ?a :p ?m } { ?a :p ?n BIND(?n + 1 AS ?m) }", "might not end"),
        ("CONSTRUCT { ?a :p [] } { ?a :q ?b }", "might not end"),
        ("CONSTRUCT { ?a :p ?t } { ?a :q ?b BIND(NOW() AS ?t) }", "another value each time"),
        ("CONSTRUCT { ?a :p ?typo } { ?a :q ?b }", "typo"),
        ("CONSTRUCT { ?a :p ?b } FROM <graph:facts> { ?a :q ?b }", "FROM"),
        ("SELECT * { ?a :q ?b }", "CONSTRUCT"),
    ],
)
def test_a_rule_is_refused_with_the_reason(kg, construct, reason):
    kg.predicates.add("p", inverse="inverse")
    kg.rules.add("risk", AT_RISK)
    with pytest.raises(Invalid, match=reason):
        kg.rules.add("bad", construct)
    assert [each.name for each in kg.rules.list()] == ["risk"]


def test_an_axiom_that_closes_a_circle_stops_only_the_queries_that_need_the_rule(kg):
    kg.rules.add("risk", AT_RISK)
    load(kg, "t:AtRisk rdfs:subClassOf t:Audited . e:a :supplies e:b .")
    assert pairs(kg, "supplies") == ["ab"] and "negates" in kg.rules.list()[0].refused
    with pytest.raises(QueryError, match="'risk' cannot run"):
        kg.query("ASK { ?a a type:AtRisk }")


def test_the_rules_of_shapes_run(kg):
    shapes = """e:Shape a sh:NodeShape ; sh:targetClass t:Sensor ;
    sh:rule [ a sh:TripleRule ; sh:subject sh:this ; sh:predicate :tag ; sh:object e:sensing ],
        [ a sh:TripleRule ; sh:subject sh:this ; sh:predicate :level ; sh:object [ sh:path :floor ] ;
          sh:condition [ sh:property [ sh:path :floor ; sh:minCount 1 ; sh:minInclusive 3 ] ] ],
        [ a sh:SPARQLRule ;
          sh:construct "CONSTRUCT { $this :above ?b } { $this :floor ?n . ?b :floor ?m FILTER(?n > ?m) }" ],
        [ a sh:SPARQLRule ; sh:construct "CONSTRUCT { $this :part [] } { }" ] ."""
    kg.shapes.add(text=PREFIXES + shapes, name="sensors")
    load(kg, SENSORS)
    assert pairs(kg, "tag", infer=True) == ["msensing", "t1sensing", "t2sensing"]
    assert (pairs(kg, "level", infer=True), pairs(kg, "above", infer=True)) == (["t23"], ["t2t1"])
    assert [bool(each.refused) for each in kg.rules.list()] == [False, False, False, True]
    assert kg.why("t1", "tag", "sensing").rules == ["sensors: entity:Shape", "subclass"]


def test_why_gives_the_most_confident_proof_and_its_weakest_premise(kg, predicate):
    chain(kg, "axd", confidence=0.3)
    links = ("a", "b", 0.9), ("b", "c", 0.6), ("c", "d", 0.8)
    sure = [kg.relate(a, "supplies", b, confidence=confidence) for a, b, confidence in links]
    proof = kg.why("a", predicate, "d")
    assert (proof.confidence, proof.rules) == (0.6, ["chain"])
    assert {each.id for each in proof.nodes if each.kind == "fact"} == {each.id for each in sure}
    assert proof.to_json()["confidence"] == 0.6 and "by chain" in proof.to_mermaid()
    assert len(list(proof.branches())) == len(proof.edges)
    stored = kg.why("a", "supplies", "b")
    assert (stored.start.kind, [each.id for each in stored.nodes]) == ("stored", [sure[0].id])
    with pytest.raises(NotFound, match="no triple"):
        kg.why("d", predicate, "a")


@pytest.mark.local_only
def test_why_asks_about_a_rule_once_for_all_the_names_of_a_node(kg, monkeypatch):
    from graphknow.caller import Caller

    kg.rules.add("owns", "CONSTRUCT { ?a :owns ?c } WHERE { ?a :supplies ?b . ?b :owns ?c }")
    same = "".join(f"e:n{n} owl:sameAs e:n{n + 1} . " for n in range(7))
    load(kg, same + ":supplies a owl:TransitiveProperty . e:n1 :supplies e:n2 . e:n3 :owns e:n4 .")
    link = kg.relate("a", "supplies", "n0", confidence=0.7)
    answer, asked = Caller.answer, []
    monkeypatch.setattr(Caller, "answer", lambda *given, **more: asked.append(1) or answer(*given, **more))
    proof = kg.why("a", "owns", "n7")
    assert proof.confidence == 0.7 and {"owns", "same as"} <= set(proof.rules)
    assert link.id in [each.id for each in proof.nodes]
    # Fewer than one for each pair of names.
    assert len(asked) < 8 * 8


def test_a_rule_that_looks_at_a_name_gives_its_proof_under_that_name(kg):
    kg.rules.add("z", 'CONSTRUCT { ?a :owns ?b } WHERE { ?a :supplies ?b FILTER(STRENDS(STR(?a), "z")) }')
    load(kg, "e:a owl:sameAs e:z ; :supplies e:b .")
    assert kg.why("z", "owns", "b").rules[:2] == ["z", "same as"]
    assert kg.why("a", "owns", "b").rules[:2] == ["same as", "z"]


def test_a_path_through_any_predicate_sees_conclusions(kg):
    kg.rules.add("risk", AT_RISK)
    load(kg, "t:Sound rdfs:subClassOf t:Audited . e:a a t:Sound ; :supplies e:b . e:b :supplies e:c .")
    assert names(kg.query("SELECT * { ?a a type:AtRisk }")) == ["c"]
    for _ in range(2):
        assert names(kg.query("SELECT * { ?s (!rdfs:subClassOf)+ type:Audited }")) == ["a"]
        assert names(kg.query("SELECT * { ?s (:supplies|a)+ type:AtRisk }")) == ["a", "b", "c"]
    assert kg.query("ASK FROM <graph:registry> { ?s ?p ?o }")


def test_about_infers_from_what_holds_at_the_time_that_it_describes(kg, clock):
    total = "SELECT ?a (SUM(?n) AS ?b) { ?f gk:subject ?a ; gk:payload/:price ?n } GROUP BY ?a"
    kg.rules.add("cost", f"CONSTRUCT {{ ?a :cost ?b }} WHERE {{ {total} }}")
    for price, context in (
        (1, {"valid_to": "2026-01-01"}),
        (2, {"valid_from": "2026-01-02", "valid_to": "2027-02-01"}),
        (4, {"valid_from": "2027-02-02"}),
        (8, {"scenario": "drought"}),
    ):
        kg.add({"semantic_type": "price", "subject": "rice", "payload": {"price": price}, "context": context})
    assert "rice -cost-> 2" in kg.about("rice") and kg.rules.inferred("rice")[0][2] == 2
    assert "rice -cost-> 1" in kg.about("rice", valid_at="2025-01-01")
    assert (len(kg.why("rice", "cost", 2).nodes), len(kg.why("rice", "cost", 15).nodes)) == (1, 4)
    clock.advance(days=40)
    assert "rice -cost-> 4" in kg.about("rice")


def test_why_takes_a_number_of_any_datatype(kg):
    kg.rules.add("copy", "CONSTRUCT { ?a :mass ?n } WHERE { ?a :weight ?n }")
    load(kg, 'e:a :weight 1.50, "7"^^<http://www.w3.org/2001/XMLSchema#int> .')
    assert kg.why("a", "mass", 7).rules == ["copy"]
    assert kg.why("a", "mass", 1.5) == kg.why("a", "mass", "1.5")
    with pytest.raises(NotFound):
        kg.why("a", "mass", 2)


def test_why_names_declarations_and_loaded_axioms(kg):
    kg.predicates.add("measures", inverse="measured_by")
    load(kg, SENSORS)
    assert [each.kind for each in kg.why("air", "measured_by", "m").nodes] == ["rdf", "declared"]
    proof = kg.why("m", "a", "Sensor")
    assert (proof.rules, proof.confidence) == (["domain"], None)


@pytest.mark.local_only
def test_a_query_after_an_add_goes_on_from_what_was_concluded(kg, monkeypatch):
    from graphknow.sparql.inference.conclusions import Conclusions
    from graphknow.sparql.inference.reasoner import Reasoner

    kg.rules.add("reach", REACH)
    chain(kg, "abcdefgh")
    assert len(pairs(kg)) == 28
    answer, sizes = Conclusions.answer, []
    monkeypatch.setattr(
        Conclusions, "answer", lambda *given: sizes.append(len(found := answer(*given))) or found
    )
    monkeypatch.setattr(Reasoner, "_read", lambda *_: pytest.fail("the axioms were read again"))
    kg.feedback(kg.relate("x", "supplies", "y").id, "verified")
    assert len(pairs(kg)) == 29 and sum(sizes) == 29 + 1


def test_the_policy_takes_effect_at_once_and_the_projection_stays(kg):
    chain(kg)
    assert pairs(kg, "supplies") == ["ab", "bc"]
    projection = kg._caller.engine.router.inspect(lambda projection, _: projection)
    kg.rules.add("chain", CHAIN)
    assert pairs(kg, "supplies") == pairs(kg, "supplies") == ["ab", "ac", "bc"]
    assert kg._caller.engine.router.inspect(lambda projection, _: projection) is projection


def test_find_lists_loaded_and_inferred_instances(kg, clock):
    load(kg, SENSORS)
    clock.advance(seconds=1)
    fact = kg.add({"semantic_type": "Thermometer", "payload": {"floor": 2}})
    found = kg.find(type="Thermometer")
    assert [each.id for each in found] == [fact.id, "iri://entity/t1", "iri://entity/t2"]
    assert found[1].payload == {"@id": found[1].id, "@type": [fact.type], "rdfs:label": "Hall", "floor": 2}
    assert kg.count(type="Thermometer") == 3 and kg.count(type="Thermometer", where={"floor": 2}) == 2
    assert kg.find(type="Sensor") == [] and "infer=True" in kg.why_empty(type="Sensor")[0]
    everything, pages = kg.find(type="Sensor", infer=True), kg.find(type="Sensor", infer=True, limit=1)
    while page := kg.find(type="Sensor", infer=True, limit=1, after=pages[-1].cursor):
        pages += page
    assert [each.id for each in pages] == [each.id for each in everything] and len(pages) == 4
    load(kg.as_agent("ann"), "e:t3 a t:Thermometer .", "private")
    assert kg.as_agent("bob").count(type="Thermometer") == 3


def test_find_by_subject_honours_same_as(kg):
    fact = kg.add({"semantic_type": "stock", "subject": "a", "payload": {"units": 1}})
    load(kg, "e:b owl:sameAs e:a .")
    assert (kg.find(subject="b"), kg.find(subject="b", infer=True)) == ([], [fact])


def test_about_and_export_add_what_is_not_stored(kg, tmp_path, predicate):
    chain(kg)
    assert f"[inferred] a -{predicate}-> c" in kg.about("c")
    assert "inferred" not in kg.about("c", infer=False)
    assert (
        IRI("iri://entity/a"),
        IRI(f"urn:graphknow:field:{predicate}"),
        "iri://entity/c",
    ) in kg.rules.inferred("a")
    sizes = [kg.export(tmp_path / "all.nt", infer=each).triples for each in (False, True)]
    assert sizes[1] - sizes[0] == (1 if predicate == "supplies" else 3)
    assert len(rdflib.Graph().parse(tmp_path / "all.nt")) == sizes[1]
    assert kg.export(tmp_path / "all.trig").triples == sizes[1]


@pytest.mark.slow
def test_an_empty_result_says_when_inference_would_fill_it(kg):
    load(kg, SENSORS)
    assert "infer=True" in kg.why_empty("SELECT (COUNT(*) AS ?n) { ?s a type:Sensor }")[0]
    assert kg.why_empty("SELECT * { ?s a type:Sensor ; :floor 9 }") == []


def test_search_in_sparql(kg):
    load(kg, SENSORS + 'e:t2 rdfs:comment "In the boiler room" . e:pump rdfs:label "Boiler pump" .')
    load(kg.as_agent("ann"), 'e:t9 a t:Sensor ; rdfs:label "Boiler" .', "private")
    bob, query = kg.as_agent("bob"), "SELECT ?s { ?s gk:search ?words ; a type:Sensor }"
    assert names(bob.query(query, {"words": "boilers"}, infer=True)) == ["t2"]
    assert names(bob.query('SELECT * { ?s gk:search "boiler" }')) == ["pump", "t2"]
    assert bob.query('ASK { entity:t1 gk:search "hall" }') and not bob.query('ASK { ?s gk:search "zebra" }')
    with pytest.raises(QueryError, match="in quotes"):
        bob.query(query)


@pytest.mark.local_only
def test_a_dataset_narrows_a_search_in_place_of_from(kg):
    load(kg, 'e:a rdfs:label "Boiler" .', "one")
    load(kg, 'e:b rdfs:label "Boiler" .', "two")
    for clause in ("", "FROM <graph:one>"):
        query = f'SELECT ?s {clause} {{ ?s gk:search "boiler" }}'
        answer = kg.sparql.serialize(query, timeout=60, formats=("csv", None), dataset=(["two"], []))
        assert asyncio.run(answer).body.split() == [b"s", b"iri://entity/b"]


def test_a_template_takes_a_time_of_validity(kg):
    kg.templates.add(text="# Links.\nSELECT * { ?a :supplies ?b }", name="links")
    kg.relate("a", "supplies", "b", valid_to="2021-01-01")
    assert (len(kg.templates.run("links")), len(kg.templates.run("links", valid_at="2020-01-01"))) == (0, 1)


def test_a_search_in_a_query_keeps_to_its_time_and_scenario(kg):
    contexts = {"old": {"valid_to": "2020-01-01"}, "dry": {"scenario": "dry"}, "plain": {}}
    for name, context in contexts.items():
        kg.add(
            {"fact_id": f"urn:{name}", "semantic_type": "n", "payload": {"t": "boiler"}, "context": context}
        )

    def found(**outlook):
        return sorted(row["s"][4:] for row in kg.query('SELECT ?s { ?s gk:search "boiler" }', **outlook))

    assert (found(), found(scenario="dry")) == (["dry", "old", "plain"],) * 2
    assert (found(valid_at="2026-01-01"), found(scenario="")) == (["dry", "plain"], ["old", "plain"])
