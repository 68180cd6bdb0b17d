"""What a released version stored opens whole. tests/stores/make.py tells what the kept store holds."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from facts import count, fact, iri, names

import graphknow
from graphknow import Conflict, Invalid, NotFound, StoreError
from graphknow.store.events import kinds

RELEASED = "graphknow store, format 1\n"


def unpacked(format, folder):
    shutil.unpack_archive(Path(__file__).parents[1].joinpath("stores") / f"format-{format}.zip", folder)
    return folder


@pytest.fixture
def kept(tmp_path, clock):
    clock.advance(minutes=10)
    with graphknow.open(unpacked(1, tmp_path), clock=clock, create=False) as kg:
        yield kg


def tables(store):
    with closing(sqlite3.connect(store / "ledger.sqlite")) as db:
        # SQLite does not let a migration drop this table of its own.
        return {sql for (sql,) in db.execute("SELECT sql FROM sqlite_schema WHERE name != 'sqlite_sequence'")}


def test_a_migrated_store_has_todays_tables_and_format(kept, tmp_path_factory):
    new = tmp_path_factory.mktemp("new")
    graphknow.open(new).close()
    assert tables(kept.path) == tables(new)
    assert (kept.path / "FORMAT").read_text() == (new / "FORMAT").read_text() != RELEASED


KILLED = """
import os, sqlite3, sys
from graphknow.store import directory, migration
from graphknow.store.transaction import Transaction

def dying(work, calls=[int(sys.argv[2])]):
    def run(*args, **more):
        work(*args, **more)
        calls[0] -= 1
        if not calls[0]:
            os._exit(9)
    return run

directory.sync, Transaction.apply = dying(directory.sync), dying(Transaction.apply)
import graphknow
graphknow.open(sys.argv[1]).close()
"""


@pytest.mark.slow
@pytest.mark.parametrize("step", range(1, 6))
def test_a_killed_migration_is_finished_by_the_next_open(tmp_path, clock, step):
    store = unpacked(1, tmp_path)
    assert subprocess.run([sys.executable, "-c", KILLED, store, str(step)]).returncode == 9
    with graphknow.open(store, clock=clock, create=False) as kg:
        assert (kg.check().problems, count(kg)) == ([], 156)


@pytest.mark.slow
def test_a_store_that_an_earlier_release_has_open_is_left_alone(tmp_path):
    store = unpacked(1, tmp_path)
    with closing(sqlite3.connect(store / "ledger.sqlite")) as earlier:
        earlier.execute("SELECT count(*) FROM events").fetchall()
        with pytest.raises(StoreError, match="Stop that process"):
            graphknow.open(store)
        assert (store / "FORMAT").read_text() == RELEASED
    graphknow.open(store).close()


def test_threads_that_open_an_old_store_together_migrate_it_once(tmp_path, clock):
    store = unpacked(1, tmp_path)

    def facts(_):
        with graphknow.open(store, clock=clock) as kg:
            return len(kg.find(tag="bulk"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(facts, range(4))) == [150] * 4


def test_an_old_store_on_a_read_only_disk_is_read_from_a_copy(tmp_path, clock, monkeypatch):
    store, access = unpacked(1, tmp_path), os.access
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK and access(path, mode))
    with graphknow.open(store, clock=clock, create=False) as kg:
        assert (count(kg), kg.get(iri("tainted")).tainted) == (156, True)
    assert (store / "FORMAT").read_text() == RELEASED


def test_its_records_are_whole(kept):
    assert kept.check().problems == []
    odd = kept.get(iri("odd"))
    assert odd.payload == {"限频": "每分钟100次", "big": 10**30, "": None, "list": [1, {"a": 0.1}]}
    assert (odd.confidence, odd.state) == (0.7, "tested")
    assert (count(kept), count(kept, history=True), len(kept.find(tag="bulk"))) == (156, 158, 150)
    assert names(kept.find(where={"n": 7})) == ["row-7"]
    assert names(kept.search("限频")) == ["odd"]
    assert names(kept.find(state="draft")) == ["draft"]
    assert [kept.get(iri(name)).tainted for name in ("tainted", "reaffirmed")] == [True, False]
    assert [kept.get(iri(name)).reason for name in ("root", 50)] == ["retracted", "outvoted"]
    assert kept.get("iri://task/1").document["status"] == "done"
    assert kept.query("ASK { entity:alice :works_for/<https://example.org/name> 'Acme' }")
    assert kept.as_agent("eve").query("ASK { <urn:berlin> <urn:mayor>/<urn:name> 'K' }")
    assert [each.storage_layer for each in kept.registry.resolve("iri://session/1")] == ["redis"]
    assert kept.believe("quota", "limit")[0].value == 100
    with pytest.raises(NotFound, match="erased"):
        kept.get(iri("erased"))


def test_its_rules_and_rights_hold(kept):
    bob, eve = kept.as_agent("bob"), kept.as_agent("eve")
    assert bob.get(iri("secret")).payload == {"hint": "door"}
    assert [entry.event_type for entry in eve.shares.audit()] == ["Created", "Revoked", "Denied"]
    assert bob.add(fact("new"), graph="team").graph == "graph:team"
    assert [token.agent for token in kept.tokens.list()] == ["iri://agent/bob"]
    assert {each.name for each in bob.subscriptions.list()} == {"kept"}
    assert len(kept.run("all")) == 157
    for bad in (
        fact(semantic_type="quota", subject="api"),
        fact(semantic_type="quota", payload={"limit": 1}),
    ):
        with pytest.raises(Invalid):
            eve.add(bad)
    with pytest.raises(Conflict, match="renaming"):
        eve.add(fact(subject="acme"))
    assert eve.add(fact(semantic_type="quota", subject="api", payload={"limit": 1})).conflicts == (iri(100),)
    assert kept.erase(iri("row-7"), iri("odd")).records == 2
    assert kept.search("限频") == []
    assert kept.check().problems == []


def test_a_store_of_format_2_has_every_kind_of_event_and_opens_whole(tmp_path, clock):
    clock.advance(minutes=10)
    with graphknow.open(unpacked(2, tmp_path), clock=clock, create=False) as kg:
        with closing(sqlite3.connect(kg.path / "ledger.sqlite")) as db:
            assert sorted({kind for (kind,) in db.execute("SELECT kind FROM events")}) == kinds()
        assert kg.check().problems == []
        assert (len(kg.find(tag="bulk")), names(kg.search("限频"))) == (150, ["odd"])
        assert kg.query("ASK { entity:acme-inc :employs [ a type:Staff ] ; ex:name 'Acme' }")
        assert sorted(row["units"] for row in kg.table("stock")) == [2, 3]
        assert "invoice" in (said := kg.recall("invoice")) and "Hopper" not in said
        plan = kg.as_agent("bob").branch("open", create=False)
        assert (plan.get(iri("row-1")).reason, kg.get(iri("row-1")).reason) == ("retracted", None)
        assert [names(each.find(where={"plan": "open"})) for each in (plan, kg)] == [["open"], []]
        assert kg.get(iri("merged")).payload == {"plan": "merged"}
        with pytest.raises(NotFound):
            kg.get(iri("pruned"))
        assert kg.add(fact("new")) and kg.check().problems == []
