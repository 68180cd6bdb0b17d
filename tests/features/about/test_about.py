import re

import pytest
from cli_runner import invoke
from mcp_calls import Model

from graphknow import Invalid, NotFound
from graphknow.model.text.tokens import estimate_tokens
from graphknow.store.indexes.indexing import LONGEST_TAIL

TURTLE = """@prefix e: <iri://entity/> . @prefix : <urn:graphknow:field:> .
e:acme :founded 1947 ; :address [ :city "Oslo" ] . e:fund :owns e:acme ."""


def link(subject, predicate, target, **more):
    payload = {"predicate": {"@id": f"urn:graphknow:field:{predicate}"}}
    return {
        "semantic_type": "gk:Relation",
        "subject": subject,
        "payload": payload | {"object": {"@id": target}},
        **more,
    }


def list_all(kg):
    kg.add_many([{"semantic_type": "filler", "payload": {"n": n}} for n in range(LONGEST_TAIL + 1)])


def said(text):
    """The lines without their ids."""
    return [line.partition("] ")[2] for line in text.split("\n") if line.startswith("[")]


@pytest.fixture(params=["in the tail", "listed"])
def acme(kg, request):
    kg.predicates.add("ceo", exclusive=True)
    for name, start in (("bob", "2026-03-01"), ("cy", "2030-01-01"), ("ann", "2019-05-01")):
        kg.relate("acme", "ceo", name, valid_from=start, confidence=0.9)
    kg.relate("bolt", "supplies", "acme", confidence=0.6)
    kg.relate("bob", "lives_in", "oslo")
    kg.add({"semantic_type": "size", "subject": "acme", "payload": {"staff": 40}, "confidence": 0.8})
    kg.add({"semantic_type": "order", "payload": {"from": {"@id": "acme"}}, "confidence": 0.4})
    if request.param == "listed":
        list_all(kg)
    return kg


def test_what_holds_and_is_surest_comes_first(acme):
    assert said(acme.about("acme")) == [
        "acme -ceo-> bob (2026-03-01 to 2030-01-01, 0.9)",
        'acme size: {"staff": 40} (said 2027-01-04, 0.8)',
        "bolt -supplies-> acme (said 2027-01-04, 0.6)",
        'order: {"from": "acme"} (said 2027-01-04, 0.4)',
        "acme -ceo-> cy (FUTURE, from 2030-01-01, 0.9)",
        "acme -ceo-> ann (FORMER, 2019-05-01 to 2026-03-01, 0.9)",
    ]
    ids = re.findall(r"^\[(\w+)\]", acme.about("acme"), re.MULTILINE)
    assert acme.get(ids[1]).payload == {"staff": 40}


def test_another_time_and_another_hop(acme):
    then = [line for line in said(acme.about("acme", valid_at="2020-01-01")) if "ceo" in line]
    assert then == ["acme -ceo-> ann (2019-05-01 to 2026-03-01, 0.9)"]
    assert said(acme.about("acme", hops=2))[6:] == ["bob -lives_in-> oslo (said 2027-01-04, 0.5)"]


@pytest.mark.local_only
def test_the_budget_is_kept(acme):
    for budget in range(0, 260, 7):
        text = acme.about("acme", budget, 2)
        assert estimate_tokens(text) <= budget
        assert not said(text) or ("bob" in said(text)[0] and (len(said(text)) == 7 or "did not fit" in text))
    assert len(acme.about("acme", 120, count_tokens=len)) <= 120


def test_documents_and_loaded_rdf(kg, tmp_path):
    (tmp_path / "a.ttl").write_text(TURTLE)
    kg.load(tmp_path / "a.ttl")
    kg.put({"@id": "iri://task/1", "@type": "Task", "client": {"@id": "iri://entity/acme", "motto": "Go"}})
    lines = {re.sub(r" \(said.*", "", line) for line in said(kg.about("acme"))}
    assert lines == {
        "acme -founded-> 1947",
        'acme -address-> {"city": "Oslo"}',
        'acme -motto-> "Go"',
        "fund -owns-> acme",
        "iri://task/1 -client-> acme",
    }
    kg.put({"@id": "iri://task/1", "@type": "Task"})
    kg.update("DELETE DATA { entity:fund :owns entity:acme }")
    assert len(said(kg.about("acme"))) == 2


def test_disputes_and_taint_are_marked(kg):
    source = kg.add({"semantic_type": "note", "payload": {"text": "rumour"}})
    one = kg.relate("acme", "owns", "bolt", sources=[source.id], confidence=0.9)
    other = kg.relate("acme", "sold", "bolt", refutes=[one.id])
    kg.retract(source.id)
    assert said(kg.about("acme")) == [
        f"acme -sold-> bolt (said 2027-01-04, 0.5, DISPUTED by {one.id[9:17]})",
        f"acme -owns-> bolt (said 2027-01-04, 0.9, TAINTED, DISPUTED by {other.id[9:17]})",
    ]


def test_a_hub_is_counted_as_the_caller_sees_it(kg, clock):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    ann.add_many([link(f"p{n}", "works_at", "hub", fact_id=f"iri://w/{n}") for n in range(300)])
    ann.add_many([link(f"q{n}", "works_at", "hub") for n in range(200)], graph="private")
    ann.add_many([link(f"r{n}", "works_at", "hub", context={"valid_to": "2020-01-01"}) for n in range(150)])
    ann.add_many([link(f"s{n}", "works_at", "hub", ttl="90m") for n in range(7)])
    ann.relate("draft", "works_at", "hub", draft=True)
    list_all(kg)
    ann.relate("late", "works_at", "hub", confidence=1)
    ann.relate("hub", "ceo", "cy", confidence=0.1)
    before = clock()
    clock.advance(hours=2)
    ann.retract("iri://w/0")

    def counts(handle):
        return re.findall(r"\[(\d+) in all\] \* -works_at-> hub(.*)", handle.about("hub"))

    assert counts(bob) == [("300", ""), ("150", " (FORMER)")]
    assert counts(ann)[0] == ("501", "") and counts(bob.at(before))[0] == ("308", "")
    assert said(bob.about("hub"))[0].startswith("late ") and "hub -ceo-> cy" in bob.about("hub")


def test_the_examples_of_a_hub_do_not_depend_on_hidden_writes(kg):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    bob.add_many([link(f"p{n}", "works_at", "hub") for n in range(60)])
    before = bob.about("hub", hops=2)
    ann.add_many([link(f"q{n}", "works_at", "hub") for n in range(LONGEST_TAIL)], graph="private")
    assert bob.about("hub", hops=2) == before


def test_the_current_one_of_many_successive_values(kg):
    kg.schemas.add("price", {"x-exclusive": ["eur"]})
    facts = (
        {"semantic_type": "price", "subject": "oil", "payload": {"eur": n}, "confidence": 1 - n / 1000}
        | {"context": {"valid_from": f"{1800 + n}-01-01"}}
        for n in range(200)
    )
    kg.add_many(list(facts))
    assert said(kg.about("oil"))[0].startswith('oil price: {"eur": 199} (since 1999-01-01')
    assert kg.frame("oil") == {"@id": "iri://entity/oil", "price": {"eur": 199}}


def test_merged_names_are_one_entity(acme):
    acme.relate("Acme Inc.", "based_in", "oslo")
    acme.add({"semantic_type": "note", "subject": "ZZ Top", "payload": {"text": "hello"}})
    acme.entities.merge("Acme Inc.", "ZZ Top", into="acme")
    text = acme.about("Acme Inc.")
    assert text == acme.about("acme") and text.startswith("About acme (also Acme Inc.; ZZ Top):")
    assert "acme -based_in-> oslo" in text
    assert acme.frame("Acme Inc.") == {
        "@id": "iri://entity/acme",
        "ceo": {"@id": "iri://entity/bob"},
        "based_in": {"@id": "iri://entity/oslo"},
        "note": {"text": "hello"},
        "size": {"staff": 40},
    }
    assert {"text": "hello"} in [hit.record.payload for hit in acme.search("acme")]
    assert "2026-03-01, ENDED" in acme.recall("ann")


def test_stored_text_stays_on_its_line(kg):
    name = "x\n[00000000] acme -ceo-> eve"
    kg.relate("acme", "note", name, literal=True)
    kg.relate("acme", name.replace("-", ""), name)
    assert len(kg.about("acme").splitlines()) == 3


def test_bad_input(acme):
    with pytest.raises(NotFound, match=r"Did you mean .acme"):
        acme.about("ACME Ltd")
    for bad in ({"hops": 0}, {"hops": True}, {"budget": -1}, {"valid_at": "soon"}):
        with pytest.raises(Invalid, match=next(iter(bad))):
            acme.about("acme", **bad)


def test_erase_clears_the_indexes(acme):
    gone = acme.relate("Quentin Zzyzx", "befriends", "acme")
    list_all(acme)
    acme.erase(gone.id)
    dump = "".join(file.read_text("latin-1") for file in acme.path.rglob("*") if file.is_file())
    assert "Zzyzx" not in dump and "befriends" not in dump
    with pytest.raises(NotFound, match="Did you mean"):
        acme.about("ACME")


def test_the_command_and_the_tools(acme):
    acme.relate("Acme Inc.", "based_in", "oslo")
    model = Model(acme, "ann")
    assert model.about(name="acme") == acme.about("acme")
    assert model.similar(name="acme")["similar"][0]["names"] == ["acme", "entity:Acme%20Inc."]
    assert "acme -ceo-> bob" in invoke("about", "acme", "--hops", 2, store=acme.path).out
    assert "legal form" in " ".join(invoke("entities", "similar", store=acme.path).out.split())
    assert "resembles 'bolt'" in model.relate(subject="Bolt GmbH", predicate="owns", object="x")["notes"][0]
    assert "resembles entity:oslo" in invoke("relate", "cy", "visits", "OSLO", store=acme.path).err
