"""`forget` leaves a name in no file, and everything else as it was."""

import json
import re
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from cli_runner import ok, run
from facts import fact, iri, names
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from serving import served

import graphknow
from graphknow import Denied, Invalid, NotFound
from graphknow.model.text.redactor import Redactor

NAME = "Zoë Quixby"
ENTITY = "iri://entity/Zoë%20Quixby"
PSEUDONYM = re.compile("redacted_[0-9a-f]{10}")
SPELLINGS = [
    "Zoë Quixby", "ZOË QUIXBY", "zoe quixby", "Zoe\u0308 Quixby", "zoe.quixby", "ZoeQuixby", "zoe_quixby",
    "Zoë\nQuixby", "Zo%C3%AB%20Quixby", "zo%25c3%25ab+quixby", "Zoë\u00a0Quixby",
]  # fmt: skip


def holding(folder, word="quixb"):
    found = []
    for file in Path(folder).rglob("*"):
        # Oxigraph may be compacting its files.
        with suppress(FileNotFoundError):
            found += [file] * (file.is_file() and word.encode() in file.read_bytes().lower())
    return found


def gone(kg, word="quixb"):
    assert holding(kg.path, word) == []
    assert kg.check().problems == []
    return holding(kg.path, word) == []


def masked(value):
    return json.loads(PSEUDONYM.sub("*", json.dumps(value)))


def fill(kg):
    ann = kg.as_agent("ann")
    ann.add(fact("about", subject=NAME, payload={"salary": "zqsalary"}))
    ann.relate("acme", "employs", NAME, fact_id=iri("link"))
    ann.add(fact("zoe-quixby-call", "about", payload={"text": "Zoë Quixby's call was long", "n": 10**30}))
    ann.add(fact("heir", "zoe-quixby-call"))
    ann.add(fact("other"))
    return ann


@pytest.mark.slow
def test_it_erases_what_is_about_her_and_redacts_the_rest(kg):
    ann = fill(kg)
    assert kg.query("ASK { ?s ?p ?o }") and kg.search("quixby")
    planned = kg.forget(NAME, dry_run=True)
    assert kg.get(iri("about")) and holding(kg.path)
    done = kg.forget(NAME)
    assert planned.to_json() == done.to_json() | {"dry_run": True}
    assert (done.erased, done.redacted) == (
        [iri("about"), iri("link")],
        [iri("zoe-quixby-call"), iri("heir")],
    )
    assert gone(kg) and gone(kg, "zqsalary")
    call = kg.get(done.renamed[iri("zoe-quixby-call")])
    assert masked(call.payload) == {"text": "*'s call was long", "n": 10**30}
    assert (call.redacted, call.to_json()["redacted"], kg.get(iri("other")).redacted) == (True, True, False)
    assert (call.sources, kg.get(iri("heir")).sources) == ([iri("about")], [call.id])
    assert (kg.search("quixby"), [hit.id for hit in kg.search("long")]) == ([], [call.id])
    assert [entry.action for entry in ann.history(call.id)] == ["added", "redacted"]
    with pytest.raises(NotFound, match="erased"):
        kg.get(iri("about"))
    ann.retract(call.id)
    assert kg.get(iri("heir")).tainted_by == [call.id]
    assert not kg.forget(NAME)


def test_every_spelling_goes_and_longer_words_stay(kg):
    kg.add(fact("a", payload={each: f"({each})" for each in SPELLINGS}, tags=SPELLINGS[:2]))
    kept = "Annual planning by JoAnn and Anna, in Cannes"
    kg.add(fact("b", payload={"text": f"{kept}: Ann, ANN's, ann42, ann@example.org", "planning": "张伟说"}))
    kg.add(fact("callZoeQuixbyBack", payload={}))
    assert masked(kg.forget(NAME, ["Ann", "张伟"]).renamed) == {iri("callZoeQuixbyBack"): iri("call*Back")}
    assert gone(kg) and gone(kg, "张")
    assert [masked(pair) for pair in kg.get(iri("a")).payload.items()] == [["*", "(*)"]] * 10
    assert masked(kg.get(iri("b")).payload) == {
        "text": f"{kept}: *, *'s, *42, *@example.org",
        "planning": "*说",
    }


def test_aliases_documents_and_the_past(kg, clock):
    kg.put({"@id": "iri://entity/zq", "age": "zqage"})
    kg.put({"@id": "iri://task/1", "owner": {"@id": ENTITY}})
    kg.put({"@id": "iri://task/1", "summary": "ask Zoë Quixby", "prov:wasDerivedFrom": "iri://entity/zq"})
    then = clock.advance(hours=1)
    clock.advance(hours=1)
    kg.put({"@id": "iri://task/1", "summary": "done"})
    kg.put({"@id": "iri://set/1", "@graph": [{"@id": "iri://x/1", "knows": {"@id": ENTITY}}]})
    kg.put({"@id": "iri://set/2", "@graph": [{"@id": "iri://x/2", "says": "hi, Zoë Quixby"}]})
    kg.forget(NAME, aliases=["zq"])
    assert gone(kg) and gone(kg, "zqage")
    assert masked(kg.at(then).get("iri://task/1").payload)["summary"] == "ask *"
    assert kg.get("iri://task/1").payload["summary"] == "done"
    assert [masked(row["o"]) for row in kg.query("SELECT ?o { GRAPH ?g { ?s :says|:knows ?o } }")] == [
        "hi, *"
    ]


@pytest.mark.parametrize("call", ["forget", "erase"])
def test_the_other_loaded_triples_stay_in_the_past_too(kg, clock, tmp_path, call):
    (file := tmp_path / "a.ttl").write_text(
        f"<{ENTITY}> <urn:lives> [ <urn:street> 'zqstreet' ] . <urn:bo> <urn:knows> <{ENTITY}>, <urn:cy> ."
        "<urn:bo> <urn:age> 5 ."
    )
    kg.load(file)
    then = clock.advance(hours=1)
    clock.advance(hours=1)
    kg.update("DELETE DATA { <urn:bo> <urn:age> 5 }")
    getattr(kg, call)(ENTITY)
    assert gone(kg) and gone(kg, "zqstreet")
    objects = "SELECT ?o { ?s ?p ?o } ORDER BY ?o"
    assert [row["o"] for row in kg.at(then).query(objects)] == ["urn:cy", 5]
    assert [row["o"] for row in kg.query(objects)] == ["urn:cy"]
    assert kg.log(graph="facts")[0].action == "erased triples in"


def test_loaded_text_and_foreign_iris_are_redacted(kg, tmp_path):
    (file := tmp_path / "a.ttl").write_text(
        "@prefix ex: <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> ."
        r'ex:memo rdfs:label "to:\nZoë \"Quixby\" now"@en ; ex:by ex:ZoeQuixby, ex:p12 . ex:p1 ex:age 7 .'
    )
    kg.load(file)
    assert kg.forget(NAME, ["http://example.org/p1"]).triples == 3
    assert gone(kg)
    found = sorted(masked(row["o"]) for row in kg.query("SELECT ?o { ?s ?p ?o }"))
    assert found == ["http://example.org/*", "http://example.org/p12", 'to:\n*" now']


def test_an_iri_with_a_no_break_space_goes(kg):
    spaced = "Zoë\u00a0Quixby"
    kg.load(text=f"<urn:a> <urn:by> <urn:{spaced}> . <urn:b> <urn:knows> <iri://entity/{spaced}> .")
    kg.put({"@id": "urn:c", "knows": {"@id": f"iri://entity/{spaced}"}})
    assert kg.forget(NAME).erased == ["urn:c"] and gone(kg)
    assert [masked(row["o"]) for row in kg.query("SELECT ?o { ?s ?p ?o }")] == ["urn:*"]


@pytest.mark.parametrize("link", ["42", "entity:42", "iri://entity/42"])
def test_a_link_to_a_number_goes_however_it_is_written(kg, link):
    kg.add_many([fact("a", payload={"to": {"@id": link}}), fact("b", payload={"to": {"@id": "421"}})])
    assert kg.forget("42").erased == [iri("a")]


@pytest.mark.parametrize("name", ["สมชาย ใจดี", "សុខ សាន", "Ann 🌸 Lee", "अनिल कुमार", "O'Neil-Ray", "张伟"])
def test_a_name_in_any_script_goes(kg, name):
    kg.add_many([fact("about", subject=name), fact("note", payload={"text": f"({name})"})])
    done = kg.forget(name)
    assert (done.erased, done.redacted) == ([iri("about")], [iri("note")]) and gone(kg, name.lower())


def test_an_iri_goes_whatever_sign_follows_it(kg):
    kg.add(fact("a", payload={"text": "see mailto:quixby@b.org™ or mailto:quixby@b.org\u00adx"}))
    assert kg.forget("mailto:quixby@b.org").redacted and gone(kg)


@pytest.mark.parametrize("call", ["forget", "erase"])
def test_a_subject_goes_with_the_last_record_that_links_to_it(kg, call):
    page = "http://example.org/Zoe_Quixby"
    kg.add(fact("a", subject=page))
    kg.relate(NAME, "homepage", page, fact_id=iri("b"))
    kg.add_many(fact(number) for number in range(140))
    for each in [NAME] if call == "forget" else [iri("a"), iri("b")]:
        getattr(kg, call)(each)
    assert gone(kg)


def test_typed_text_and_codes_go_and_numbers_and_uuids_stay(kg):
    uuid = "0b6f1c1e-face-4c55-9d0e-3f1a7c9b2e41"
    kg.add({**fact(payload={"code": "12345678-abcd", "n": 5550100, "see": uuid}), "fact_id": uuid})
    kg.update(f'INSERT DATA {{ <urn:a> <urn:b> "{NAME}"^^xsd:Name, 5550100 }}')
    kg.forget(NAME, ["12345678-abcd", "5550100", "Face"])
    assert gone(kg) and gone(kg, "12345678-abcd") and kg.query("ASK { <urn:a> <urn:b> 5550100 }")
    assert masked(kg.get(uuid).payload) == {"code": "*", "n": 5550100, "see": uuid}


def test_notes_intents_filters_entries_rules_and_agents(kg):
    ann, zoe = kg.as_agent("ann"), kg.as_agent("zoe-quixby")
    kg.agents.add("zoe-quixby", description=f"Works for {NAME}")
    kg.schemas.add("call", {"type": "object", "properties": {"by": {"enum": [NAME, "Bo"]}}})
    kg.templates.add(
        text=f'# By {NAME}.\nSELECT ?zoe_quixby {{ ?zoe_quixby :by "{NAME}" }}', name="zoe_quixby"
    )
    zoe.add(fact("own"), graph="private")
    zoe.graphs.grant("private", "ann", "read")
    ann.add(fact("call", semantic_type="call", payload={"by": NAME}))
    ann.relate("acme", "thanks", graphknow.Literal(f"dear {NAME}"))
    kg.feedback(iri("call"), "verified", note=f"{NAME} agrees")
    ann.retract(ann.add(fact("wrong")).id, f"{NAME} says no")
    ann.intend(NAME, "zqpurpose")
    ann.intend("iri://task/zoe-quixby-1", f"calling {NAME}").renew()
    ann.registry.register(ENTITY, "zqlayer")
    ann.registry.register("iri://session/zoe-quixby-1", "redis")
    ann.subscribe(name="zoe-quixby", where={"by": f"not {NAME}"}).close()
    share = ann.shares.create(ann.add(fact("zoe-quixby", payload={"a": 1}), graph="private").id, "bo")
    renamed = kg.forget(NAME).renamed
    assert gone(kg) and gone(kg, "zqpurpose") and gone(kg, "zqlayer")
    assert masked([each.text for each in kg.log(kind="feedback")]) == ["* agrees"]
    (intent,) = kg.intents()
    assert masked([intent.iri, intent.purpose]) == ["iri://task/*-1", "calling *"]
    with pytest.raises(graphknow.Conflict):
        kg.as_agent("bo").intend(intent.iri, "mine")
    assert masked([each.iri for each in ann.registry.by_namespace("session")]) == ["iri://session/*-1"]
    assert masked(ann.subscriptions.list()[0].filters["where"]) == {"by": "not *"}
    assert len(kg.run(renamed["zoe_quixby"])) == 1
    assert kg.as_agent("bo").shares.resolve(share.id)
    assert names(kg.as_agent(renamed["iri://agent/zoe-quixby"]).find(graph="private")) == ["own"]
    assert ann.get(iri("own")) and iri("own") not in [each.id for each in kg.as_agent("bo").find()]
    with pytest.raises(Invalid):
        ann.add(fact(semantic_type="call", payload={"by": NAME}))


def test_a_name_that_is_nowhere_changes_nothing(kg):
    kg.subscribe(name="gone", subject=NAME).close()
    kg.subscriptions.remove("gone")
    assert not kg.forget("Yorick")
    assert kg.forget(NAME).entries and gone(kg)


def test_merged_names_are_aliases(kg):
    kg.add_many(fact(subject, subject=subject) for subject in ("zqnick", "zoe-quixby-ltd", "firm"))
    kg.add_many([fact("hers", subject=NAME), fact("note", payload={"text": "for zqnick"})])
    kg.entities.merge("zqnick", into=NAME)
    kg.entities.merge("zoe-quixby-ltd", into="firm")
    assert kg.forget("zoe quixby").erased == [iri("zqnick"), iri("hers")]
    assert gone(kg) and gone(kg, "zqnick")
    assert masked(list(kg.entities.get("firm").aliases)) == ["iri://entity/*-ltd"]
    assert len(kg.find(subject="firm")) == 2


@pytest.mark.slow
@pytest.mark.local_only
def test_it_works_over_http(kg):
    fill(kg)
    with served(kg) as server:
        asked = {"name": NAME, "aliases": ["zq"]}
        assert server.client("ann").post("/api/forget", json=asked).status_code == 403
        planned = server.client().post("/api/forget", json=asked | {"dry_run": True}).json()
        assert server.client().post("/api/forget", json=asked).json() == planned | {"dry_run": False}
        assert planned["erased"] == [iri("about"), iri("link")] and gone(kg)


@pytest.mark.slow
def test_a_record_is_redacted_twice_and_then_erased(kg):
    kg.add(fact("zoe-quixby-and-yorick", payload={"text": "Zoë Quixby and Yorick, zqtext"}))
    kg.forget(NAME)
    kg.forget("Yorick")
    assert gone(kg) and gone(kg, "yorick")
    (found,) = kg.find()
    assert masked([found.id, found.payload]) == [iri("*-and-*"), {"text": "* and *, zqtext"}]
    kg.erase(found.id)
    assert gone(kg, "zqtext")


@pytest.fixture
def released(tmp_path, clock):
    zipfile.ZipFile(Path(__file__).parents[2] / "stores/format-1.zip").extractall(tmp_path / "old")
    clock.advance(seconds=10)
    with graphknow.open(tmp_path / "old", clock=clock) as kg:
        yield kg


@pytest.mark.slow
def test_a_store_of_format_1(released):
    kg = released
    kg.erase("iri://session/1", "iri://session/2")
    assert gone(kg, "session/") and gone(kg, "redis")
    assert "iri://entity/acme" in kg.forget("Acme").erased
    kg.forget("bob", ["berlin"])
    assert gone(kg, "acme") and gone(kg, "agent/bob") and gone(kg, "berlin")
    assert (kg.intents(), len(kg.run("all")), kg.get(iri("tainted")).tainted) == ([], 155, True)


@pytest.mark.slow
def test_the_stores_own_words_and_keys_survive(released):
    kg = released
    words = """fact payload subject type entity agent graph operator facts id iri urn graphknow core
    kind write read position
    retracted arbiter verified select where prefix sh path shacl object required exclusive context open uuid
    confidence predicate relation policy schema shape document rdf note field http gk source"""
    before = len(kg.run("all")), len(kg.log(limit=None))
    kg.forget("nobody", words.split())
    assert kg.check().problems == []
    assert len(kg.query("SELECT ?f { ?f a gk:Fact }")) == len(kg.run("all")) == before[0]
    assert len(kg.log(limit=None)) >= before[1]
    assert kg.as_agent("bob").add(fact("new"), graph="team").graph == "graph:team"
    assert kg.believe("quota", "limit")[0].value == 100
    for bad in (
        fact(semantic_type="quota", subject="api"),
        fact(semantic_type="quota", payload={"limit": 1}),
    ):
        with pytest.raises(Invalid):
            kg.add(bad)


def test_it_is_the_operators_and_refuses_what_is_no_name(kg):
    with pytest.raises(Denied):
        kg.as_agent("ann").forget(NAME, dry_run=True)
    for name in ("", "...", 5, "gk:Fact", "iri://agent/operator", "iri://entity/", "graph:facts"):
        with pytest.raises(Invalid, match="name"):
            kg.forget(name)
    with pytest.raises(Invalid, match="aliases"):
        kg.forget(NAME, 5)
    kg.add_many([fact("a", subject="42"), fact("b", payload={"text": "42 of them"})])
    assert (kg.forget("42").erased, kg.get(iri("b")).redacted) == ([iri("a")], False)


@pytest.mark.parametrize("change", ["header = replace(header, 'call', 'cell')", "actor = 'iri://agent/eve'"])
def test_check_notices_a_change_to_a_redacted_event(tmp_path, change):
    with graphknow.open(tmp_path / "kg") as kg:
        fill(kg)
        kg.forget(NAME)
        with closing(sqlite3.connect(tmp_path / "kg/ledger.sqlite")) as db, db:
            db.execute(
                f"UPDATE events SET {change} WHERE seq = (SELECT seq FROM records WHERE id LIKE '%-call')"
            )
        assert "breaks the hash chain" in kg.check().problems[0]


@pytest.mark.slow
def test_replicas_follow_and_a_new_node_joins(servers, tmp_path):
    server = servers()
    url = server.url()

    def node(name):
        return graphknow.open(tmp_path / name, log=url)

    with node("one") as one, node("near") as near, node("far") as far:
        fill(one)
        one.add(fact("long", payload={"text": "Yorick, Zoë Quixby. " + "words " * 200_000}))
        assert near.query("ASK { ?s ?p ?o }") and far.find()
        assert holding(tmp_path / "nats")
        one.forget(NAME)
        assert holding(tmp_path / "nats") == []
        near.add(fact("later", payload={"text": "Yorick"}))
        assert gone(near)
        near.forget("yorick")
        near.erase(iri("long"))
        with node("new") as new:
            for kg in (one, far, new):
                assert [each.to_json() for each in kg.find()] == [each.to_json() for each in near.find()]
                assert gone(kg) and gone(kg, "yorick")
            assert new.check().hash == one.check().hash
        assert holding(tmp_path / "nats", "yorick") == holding(tmp_path / "nats", "words words") == []


def test_a_store_that_has_forgotten_can_be_put_on_a_stream(nats_server, tmp_path):
    with graphknow.open(tmp_path / "kg") as kg:
        fill(kg)
        kg.forget(NAME)
    url = nats_server.url()
    with graphknow.open(tmp_path / "kg", log=url) as kg, graphknow.open(tmp_path / "new", log=url) as new:
        assert names(new.find()) == names(kg.find()) and gone(new)


KILLED = """
import os, sys, graphknow
from importlib import import_module
module = import_module("graphknow." + sys.argv[2])
setattr(module, sys.argv[3], lambda *_, **__: os.kill(os.getpid(), 9))
graphknow.open(sys.argv[1]).forget(sys.argv[4])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "is_done"),
    [("store.directory make_tables", False), ("sweep is_due", True), ("sweep scrub", True)],
)
def test_a_kill_leaves_all_or_nothing_and_the_next_call_finishes(kg, tmp_path, store_log, place, is_done):
    fill(kg).query("ASK { ?s ?p ?o }")
    kg.close()
    killed = subprocess.run([sys.executable, "-c", KILLED, kg.path, *place.split(), NAME], check=False)
    assert killed.returncode == -9
    with graphknow.open(kg.path) as again:
        assert len(again.find()) == (3 if is_done else 5)
        assert bool(holding(again.path)) != is_done and again.check().ok
    if store_log:
        with graphknow.open(tmp_path / "new", log=store_log) as new:
            assert bool(holding(new.path) if new.find() else None) != is_done


@pytest.mark.slow
def test_the_command_asks_first_and_a_running_process_follows(tmp_path):
    with graphknow.open(tmp_path / "kg") as kg:
        fill(kg)
        texts = "SELECT ?t { ?p :text ?t }"
        assert kg.query(texts)[0]["t"].startswith(NAME)
        assert f"erase   {iri('about')}" in ok("forget", NAME, "--dry-run", store=kg.path).out
        for answer in ("n\n", ""):
            refused = run("forget", NAME, store=kg.path, input=answer)
            assert refused.code and iri("about") in refused.err and "--yes" in refused.err
        assert kg.get(iri("about"))
        assert ok("forget", NAME, "--alias", "zq", "--json", store=kg.path, input="y\n").json["copies_held"]
        assert masked(kg.query(texts)[0]["t"]) == "*'s call was long"
        assert gone(kg)
        assert "Nothing" in ok("forget", NAME, "--yes", store=kg.path).out


@given(st.text(min_size=1, max_size=12), st.text(max_size=4), st.text(max_size=4), st.booleans())
@settings(max_examples=400)
def test_the_quick_test_passes_whatever_the_close_one_would_change(name, before, after, quoted):
    try:
        redactor, unguarded = (Redactor([name], [], b"key") for _ in range(2))
    except Invalid:
        reject()
    unguarded.may_be_in = lambda text: True
    text = json.dumps(before + name + after) if quoted else before + name + after
    assert redactor.text(text, quoted=quoted) == unguarded.text(text, quoted=quoted)
