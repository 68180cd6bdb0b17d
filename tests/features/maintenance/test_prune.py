import pytest
from cli_runner import invoke

import graphknow
from graphknow import Conflict, Denied, Invalid, NotFound
from graphknow.features.maintenance import prune


def say(kg, name, *sources, **fields):
    fact = {
        "fact_id": f"urn:f:{name}",
        "semantic_type": "memo",
        "payload": {"text": f"about {name}"},
        **fields,
    }
    return kg.add(fact | {"provenance": {"source_fact_ids": [f"urn:f:{each}" for each in sources]}})


def test_what_has_long_been_deprecated_goes(kg, clock):
    say(kg, "expired", ttl="1d")
    for name in ("retracted", "superseded", "recent"):
        say(kg, name)
    say(kg, "lately", ttl="39d")
    say(kg, "live", supersedes=["urn:f:superseded"])
    kg.retract("urn:f:retracted", "a zebrafinch said so")
    clock.advance(days=39)
    kg.retract("urn:f:recent")
    clock.advance(days=1)

    planned = kg.prune("30d", dry_run=True)
    assert (
        planned.ids == ["urn:f:expired", "urn:f:retracted", "urn:f:superseded"]
        and len(kg.find(history=True)) == 6
    )
    done = kg.prune(older_than="30d")
    assert (done.ids, done.records, done.kept) == (planned.ids, 3, 0)
    assert {each.id for each in kg.find(history=True)} == {"urn:f:recent", "urn:f:lately", "urn:f:live"}
    assert len(kg.query("SELECT * { ?p :text ?t }", history=True)) == 3
    files = b"".join(file.read_bytes() for file in kg.path.rglob("*") if file.is_file())
    assert b"zebrafinch" not in files and b"about expired" not in files
    with pytest.raises(NotFound, match="was pruned"):
        kg.get("urn:f:expired")
    with pytest.raises(Conflict, match="was pruned"):
        say(kg, "expired")
    assert kg.prune("30d").records == 0 and kg.check().ok


def test_what_anything_live_derives_from_stays(kg, clock):
    for name in ("root", "private", "tried", "dropped", "stated", "dead"):
        say(kg, name, ttl="1d")
    say(kg, "middle", "root", ttl="39d")
    say(kg, "leaf", "middle")
    say(kg, "young", "dead", ttl="39d")
    kg.as_agent("ann").add(
        {"semantic_type": "memo", "payload": {}, "provenance": {"source_fact_ids": ["urn:f:private"]}},
        graph="private",
    )
    say(kg.branch("open"), "trial", "tried")
    say(kg.branch("closed"), "given-up", "dropped")
    kg.branches.drop("closed")
    kg.load(text="<a:report> <http://www.w3.org/ns/prov#wasDerivedFrom> <urn:f:stated> .")
    clock.advance(days=40)
    pruned = kg.prune("30d")
    assert (pruned.ids, pruned.kept) == (["urn:f:dropped", "urn:f:dead"], 4)


def test_closed_branches_go_and_what_they_made_real_stays(kg, clock):
    for name in ("dropped", "merged", "open", "recent"):
        say(kg.branch(name), name)
    kg.branch("dropped").put({"@id": "urn:f:set", "@graph": [{"@id": "urn:f:x", "says": "about dropped"}]})
    kg.branches.drop("dropped")
    kg.branches.merge("merged")
    say(kg, "heir", "merged", "dropped")
    clock.advance(days=40)
    kg.branches.drop("recent")
    before = [each.to_json() for each in (*kg.find(), *kg.branch("open").find(), *kg.log())]
    pruned = kg.prune("30d")
    assert (pruned.ids, pruned.records, pruned.kept) == ([], 3, 0)
    assert [each.to_json() for each in (*kg.find(), *kg.branch("open").find(), *kg.log())] == before
    files = b"".join(file.read_bytes() for file in kg.path.rglob("*") if file.is_file())
    assert b"about dropped" not in files and b"about recent" in files
    assert say(kg, "dropped").payload and kg.prune("30d").records == 0 and kg.check().ok


def test_live_facts_are_as_they_were(kg, clock):
    kg.schemas.add("price", {"x-exclusive": ["eur"]})

    def price(agent, eur):
        return kg.as_agent(agent).add({"semantic_type": "price", "subject": "tea", "payload": {"eur": eur}})

    winner, twin, loser = price("ann", 1), price("bob", 1), price("cyd", 2)
    kg.merge_duplicates()
    kg.conflicts.resolve(kg.conflicts.list()[0].id, winner=winner.id, note="asked the shop")
    clock.advance(days=40)
    kg.as_agent("cyd").intend("tea", "checking again")
    before = [each.to_json() for each in kg.find()]
    assert kg.prune("30d").ids == [loser.id]
    assert [each.to_json() for each in kg.find()] == before and len(kg.intents()) == 1
    assert kg.conflicts.list(status="resolved")[0].note == "asked the shop"
    clock.advance(days=1)
    kg.retract(winner.id)
    assert [each.id for each in kg.find()] == [twin.id] and kg.check().ok


def test_old_versions_and_dropped_rdf_go_and_a_document_can_return(kg, clock):
    for number in range(4):
        kg.put({"@id": "urn:f:doc", "n": number})
        if number == 1:
            say(kg, "reading", "doc")
    kg.put({"@id": "urn:f:gone", "n": 0})
    kg.retract("urn:f:gone")
    kg.load(text="<a:a> <a:p> 1 .", graph="g")
    kg.graphs.drop("g")
    clock.advance(days=40)
    pruned = kg.prune("30d")
    assert (pruned.ids, pruned.records, pruned.kept) == (["urn:f:doc", "urn:f:gone"], 4, 1)
    assert sorted(each.document["n"] for each in kg.find(type="Document", history=True)) in ([3], [1, 3])
    assert kg.put({"@id": "urn:f:gone", "n": 0}).outcome == "added"
    assert kg.get("urn:f:gone").document["n"] == 0 and kg.check().ok


def test_a_deleted_note_can_return(kg, clock, tmp_path):
    (vault := tmp_path / "Notes").mkdir()
    (vault / "B.md").write_text("b")
    (vault / "A.md").write_text("a")
    kg.vault.load(vault)
    (vault / "A.md").unlink()
    kg.vault.load(vault)
    clock.advance(days=40)
    assert kg.prune("30d").records == 1
    (vault / "A.md").write_text("a")
    assert kg.vault.load(vault).added == 1


def test_a_table_still_knows_its_rows(kg, clock, tmp_path):
    def add(*rows):
        (tmp_path / "stock.csv").write_text("\n".join(["sku,units", *rows]))
        kg.add_table(tmp_path / "stock.csv", "stock", key="sku", retract_missing=True)
        return sorted((each.payload["sku"], each.payload["units"]) for each in kg.find())

    add("a,1", "b,1", "c,1")
    add("a,2", "c,1")
    (c,) = kg.find(where={"sku": "c"})
    kg.add({"semantic_type": "stock", "payload": {"sku": "c", "units": 5}, "supersedes": [c.id]})
    clock.advance(days=40)
    assert kg.prune("30d").records == 3
    assert add("a,2", "c,1") == [("a", 2), ("c", 5)]
    assert add("a,1", "b,1", "c,7") == [("a", 1), ("b", 1), ("c", 7)]


@pytest.mark.local_only
def test_others_write_between_its_commits_and_what_they_cite_stays(kg, clock, monkeypatch):
    monkeypatch.setattr(prune, "_RECORDS_PER_COMMIT", 2)
    for number in range(6):
        say(kg, number, *[0] * (number == 2), ttl="1d")
    clock.advance(days=40)
    pruned = kg.prune("30d", progress=lambda done: done < 0.5 and say(kg, "late", 2))
    assert (pruned.ids, pruned.kept) == (["urn:f:1", "urn:f:3", "urn:f:4", "urn:f:5"], 2) and kg.check().ok


@pytest.mark.slow
def test_the_space_comes_back_on_every_replica(tmp_path, clock, nats_server):
    def size(kg):
        return sum(file.stat().st_size for file in kg.path.glob("ledger*"))

    url = nats_server.url()
    with graphknow.open(tmp_path / "a", clock=clock, log=url) as one:
        one.add_many(
            {"semantic_type": "m", "payload": {"t": f"w{n} " * 900}, "ttl": "1d"} for n in range(1200)
        )
        with graphknow.open(tmp_path / "b", clock=clock, log=url) as other:
            clock.advance(days=40)
            assert other.find(history=True, limit=1)
            before = size(one), size(other)
            assert one.prune("30d").freed > before[0] / 2
            assert other.find(history=True) == [] and other.check().ok
            assert size(other) < before[1] / 2
        with graphknow.open(tmp_path / "c", clock=clock, log=url) as late:
            assert late.find(history=True) == [] and late.check().ok


def test_it_is_the_operators_and_needs_an_age(kg):
    for handle in (kg.as_agent("ann"), kg.branch("try")):
        with pytest.raises(Denied):
            handle.prune("30d", dry_run=True)
    with pytest.raises(Invalid, match="older_than"):
        kg.prune("old")


def test_the_command(tmp_path, clock):
    clock.advance(days=-4000)
    with graphknow.open(tmp_path / "kg", clock=clock) as kg:
        say(kg, "old", ttl="1d")
    told = invoke("prune", "--older-than", "1d", "--dry-run", store=tmp_path / "kg").out
    assert told == "Dry run: 1 record would be pruned. Nothing was changed.\n"
    assert invoke("prune", "--older-than", "1d", store=tmp_path / "kg").out.startswith("Pruned 1 record, and")
    assert "pruned" in invoke("log", store=tmp_path / "kg").out
    assert invoke("prune", store=tmp_path / "kg").code == 2
