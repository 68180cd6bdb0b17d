"""What a released version stored opens whole. tests/stores/make.py tells what the kept store holds."""

import pkgutil
import shutil
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest
from facts import count, fact, iri, names

import graphknow
from graphknow import Conflict, Invalid, NotFound
from graphknow.ledger import directory, events


def unpacked(format, folder):
    shutil.unpack_archive(Path(__file__).with_name("stores") / f"format-{format}.zip", folder)
    return folder


@pytest.fixture
def kept(tmp_path, clock):
    clock.advance(minutes=10)
    with graphknow.open(unpacked(1, tmp_path), clock=clock, create=False) as kg:
        yield kg


def test_the_newest_kept_store_has_todays_tables_and_every_kind_of_event(tmp_path):
    graphknow.open(tmp_path / "new").close()
    unpacked(directory.FORMAT, tmp_path / "kept")

    def rows(store, sql):
        with closing(sqlite3.connect(tmp_path / store / "ledger.sqlite")) as db:
            return {value for (value,) in db.execute(sql)}

    assert rows("kept", "SELECT sql FROM sqlite_schema") == rows("new", "SELECT sql FROM sqlite_schema")
    areas = [module.name for module in pkgutil.iter_modules(events.__path__)]
    kinds = {f"{area}.{name}" for area in areas for name in import_module(f"{events.__name__}.{area}").APPLY}
    assert rows("kept", "SELECT kind FROM events") == kinds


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
