"""`erase` and `forget` do their long work while others write, and lose none of that."""

import random
import threading
import time

import pytest
from facts import fact, files_holding, iri, names

import graphknow
from graphknow import sweep
from graphknow.features.maintenance import forget
from graphknow.store import migration

pytestmark = pytest.mark.local_only


def once_after(monkeypatch, owner, name, action):
    original = getattr(owner, name)

    def followed(*arguments):
        monkeypatch.setattr(owner, name, original)
        result = original(*arguments)
        # On this thread, it would wait for ever if the lock were held.
        (thread := threading.Thread(target=action, daemon=True)).start()
        thread.join(60)
        assert not thread.is_alive()
        return result

    monkeypatch.setattr(owner, name, followed)


def test_what_is_written_while_the_ledger_is_copied_stays(kg, monkeypatch):
    def write():
        with graphknow.open(kg.path) as other:
            other.add_many(fact(f"late{n}", payload={"text": "latecomer"}) for n in range(200))
            other.retract(iri("kept"))

    kg.add_many([fact("secret", payload={"text": "zqsecret"}), fact("kept")])
    once_after(monkeypatch, sweep, "_catch_up", write)
    assert kg.erase(iri("secret")).copies_held == 0
    assert (kg.count(), len(kg.search("latecomer", limit=500))) == (200, 200)
    assert files_holding(kg.path, "zqsecret") == [] and kg.check().problems == []


def test_a_replica_that_meets_another_erasure_meanwhile_clears_both(nats_server, tmp_path, monkeypatch):
    url = nats_server.url()
    with graphknow.open(tmp_path / "a", log=url) as one, graphknow.open(tmp_path / "b", log=url) as other:
        one.add_many([fact("a", payload={"text": "zqsecret"}), fact("b", payload={"text": "by Yorick"})])
        once_after(monkeypatch, sweep, "_catch_up", lambda: (other.forget("Yorick"), one.find()))
        one.erase(iri("a"))
        assert files_holding(one.path, "zqsecret") == files_holding(one.path, "Yorick") == []
        assert names(one.find()) == ["b"] and one.check().problems == []


def test_a_long_read_holds_up_no_writer(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "_READER_WAIT_SECONDS", 60)
    with graphknow.open(tmp_path / "kg") as kg:
        kg.add(fact("secret", payload={"text": "zqsecret"}))
        with kg._caller.engine.ledger.read():
            (eraser := threading.Thread(target=kg.erase, args=[iri("secret")])).start()
            while kg.count():
                time.sleep(0.01)
            for number in range(5):
                time.sleep(0.1)
                kg.add(fact(number), wait="20s")
            assert eraser.is_alive()
        eraser.join()
        assert kg.count() == 5 and files_holding(kg.path, "zqsecret") == []


@pytest.mark.parametrize("merges", [False, True])
def test_forget_takes_what_came_while_it_searched(kg, monkeypatch, merges):
    def write():
        kg.add_many([fact("late", subject="Yorick"), fact("note", payload={"text": "ask Yorick"})])
        if merges:
            kg.entities.merge("zqnick", into="Yorick")

    kg.add(fact("early", subject="zqnick"))
    once_after(monkeypatch, forget._Search, "run", write)
    done = kg.forget("Yorick")
    assert (done.erased, done.redacted) == ([iri("early")] * merges + [iri("late")], [iri("note")])
    assert files_holding(kg.path, "Yorick") == [] and kg.check().problems == []


def busy_store(kg, chance):
    """Names Yorick in the content of every kind of record, and in no id."""
    kg.schemas.add("price", {"x-exclusive": ["by"]})
    kg.add_many(fact(f"filler{n}") for n in range(chance.choice([0, 140])))
    for number in range(14):
        agent = kg.as_agent(name := chance.choice(["ann", "bo"]))
        graph, who = chance.choice(["facts", "private"]), chance.choice(["Yorick", "Yorick", "Horatio"])
        said, thing = f"word{number} {who}", f"{chance.choice([who, 'big'])} shop {number % 3}"
        window = {"context": {"valid_from": f"202{number % 7}-01-01T00:00:00Z"}}
        node = {"@id": f"urn:n:{number}", "rdfs:label": said, "prov:wasDerivedFrom": {"@id": f"urn:{who}:x"}}
        labelled = f'<urn:{who}:{number}> <http://www.w3.org/2000/01/rdf-schema#label> "{said}" .'
        match chance.randrange(5):
            case 0:
                made = agent.add(
                    {"semantic_type": "price", "subject": thing, "payload": {"by": who, who: said}, **window},
                    graph,
                    draft=chance.random() < 0.2,
                )
            case 1:
                made = agent.relate(thing, "rival", f"{who} inn", graph=graph, tags=[said])
            case 2:
                made = agent.put({"@id": f"urn:d:{graph}{number % 2}{name}", "of": node}, graph)
            case 3:
                made = agent.put({"@id": f"urn:set:{number}", "@graph": [node]}, graph)
            case _:
                kg.load(
                    text=f"{labelled} <urn:n:{number}> <urn:knows> <iri://entity/{who}> .",
                    graph=f"g{number % 2}",
                )
                continue
        if chance.random() < 0.3:
            agent.retract(made.id, f"{who} objects", graph=graph)
    kg.add(fact("shop", subject="big shop 2"))
    kg.entities.merge("big shop 1", into="big shop 2")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_redacting_content_needs_no_replay_and_gives_what_one_gives(tmp_path, clock, monkeypatch, seed):
    def answers(kg):
        found = [kg.search(f"word{number} shop redacted", history=True) for number in range(14)]
        found += [kg.find(history=True), kg.conflicts.list(), kg.find(subject="big shop 2"), [kg.stats()]]
        return [[each.to_json() for each in some] for some in found], kg.about("big shop 2")

    with graphknow.open(tmp_path / "kg", clock=clock) as kg:
        busy_store(kg, random.Random(seed))
        with monkeypatch.context() as patched:
            patched.setattr(migration, "replay", None)
            assert kg.forget("Yorick").redacted
        assert files_holding(kg.path, "Yorick") == files_holding(kg.path, "yorick") == []
        assert kg.check().problems == []
        in_place = answers(kg)
        kg._caller.write(lambda tx: migration.replay(tx.db))
    with graphknow.open(tmp_path / "kg", clock=clock) as kg:
        assert answers(kg) == in_place
