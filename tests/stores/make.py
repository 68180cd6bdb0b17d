"""Writes format-N.zip for the current format: a small store with every kind of event in it.

Run it once, when a format is released. A kept store is never made again.
"""

import shutil
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import graphknow
from graphknow.cluster.replica import upgrade
from graphknow.store.directory import FORMAT

SHAPE = """@prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:shape:quota> sh:targetClass <urn:graphknow:type:quota> ;
    sh:property [ sh:path <urn:graphknow:core:subject> ; sh:minCount 1 ] ."""
now = datetime(2027, 1, 4, 12, tzinfo=UTC)


def clock():
    global now
    now += timedelta(milliseconds=1)
    return now


def fact(name, payload, *sources, **fields):
    provenance = {"source_fact_ids": [f"iri://fact/{source}" for source in sources]}
    envelope = {"fact_id": f"iri://fact/{name}", "semantic_type": "note", "provenance": provenance}
    return {**envelope, "payload": payload, **fields}


def set_rules(kg):
    kg.schemas.add("quota", {"type": "object", "required": ["limit"], "x-exclusive": ["limit"]})
    kg.schemas.add("dropped", {"type": "object"})
    kg.schemas.remove("dropped")
    kg.shapes.add(text=SHAPE, name="quota")
    kg.contexts.add("https://example.org/context", {"@context": {"name": "https://example.org/name"}})
    kg.templates.add(text="# Every fact.\nSELECT ?f { ?f a gk:Fact }", name="all")
    kg.policy.set(verified=0.2)
    kg.agents.add("judge", role="arbiter", description="Settles disputes")


def write_facts(kg, ann, bob):
    ann.add_many(fact(f"row-{number}", {"n": number}, tags=["bulk"]) for number in range(150))
    ann.add(fact("odd", {"限频": "每分钟100次", "big": 10**30, "": None, "list": [1, {"a": 0.1}]}, ttl="7d"))
    ann.add(fact("secret", {"pin": "4821", "hint": "door"}), graph="private")
    ann.add(fact("draft", {"n": -1}), draft=True)
    ann.publish(ann.add(fact("root", {"n": -2}), draft=True).id)
    bob.add_many([fact("tainted", {}, "root"), fact("reaffirmed", {}, "root"), fact("erased", {"gone": 1})])
    ann.retract("iri://fact/root", "wrong")
    bob.reaffirm("iri://fact/reaffirmed")
    kg.erase("iri://fact/erased")
    ann.relate("alice", "works_for", "acme")
    for agent, limit, confidence in ((ann, 100, 0.9), (bob, 50, 0.3)):
        agent.add(fact(limit, {"limit": limit}, semantic_type="quota", subject="api", confidence=confidence))
    (conflict,) = kg.conflicts.resolve()
    kg.conflicts.reopen(conflict.id)
    kg.conflicts.resolve(conflict.id)
    bob.feedback("iri://fact/odd", "verified", note="checked")
    kg.calibrate()


def write_documents(kg, ann, folder):
    for status in ("open", "done"):
        ann.put({"@id": "iri://task/1", "@type": "Task", "status": status})
    ann.put({"@context": "https://example.org/context", "@id": "iri://entity/acme", "name": "Acme"})
    (folder / "places.ttl").write_text("<urn:berlin> <urn:size> 01 ; <urn:mayor> [ <urn:name> 'K' ] .")
    kg.load(folder / "places.ttl", "places", public=True)
    for iri in ("iri://session/1", "iri://session/2"):
        kg.registry.register(iri, "redis")
    kg.registry.unregister("iri://session/2", "redis")


def work_together(kg, ann, bob):
    for agent in ("bob", "eve"):
        ann.graphs.grant("team", agent, "write")
    ann.graphs.revoke("team", "eve")
    ended = ann.shares.create("iri://fact/secret", "eve")
    ann.shares.revoke(ended.id)
    with suppress(graphknow.NotFound):
        kg.as_agent("eve").shares.resolve(ended.id)
    bob.shares.resolve(ann.shares.create("iri://fact/secret", "bob", "1d", ["hint"]).id)
    ann.intend("iri://task/1", "closing", "1h").renew().release()
    ann.intend("acme", "renaming", "1d")
    kg.tokens.create("bob")
    kg.tokens.revoke(kg.tokens.create("eve").id)


def follow(kg, bob):
    def fail(change):
        raise RuntimeError("cannot handle it")

    for name in ("kept", "removed"):
        with bob.subscribe(name=name, type="quota", after="start", attempts=1, timeout=0.01) as changes:
            changes.run(fail)
    bob.subscriptions.retry("removed")
    bob.subscriptions.dismiss("removed")
    bob.subscriptions.remove("removed")


def change_the_world(kg, ann, folder):
    kg.prefixes.add("ex", "https://example.org/")
    kg.prefixes.add("old", "https://example.org/old/")
    kg.prefixes.remove("old")
    for alias in ("acme-inc", "acme-gmbh"):
        kg.entities.merge(alias, into="acme")
    kg.entities.split("acme-gmbh")
    kg.predicates.add("works_for", inverse="employs")
    kg.rules.add("staff", "CONSTRUCT { ?who a type:Staff } WHERE { ?who :works_for ?firm }")
    for rows in ("a,1\nb,2\n", "a,3\nb,2\n"):
        (folder / "stock.csv").write_text("id,units\n" + rows)
        ann.add_table(folder / "stock.csv", "stock", key="id", graph="team", name="stock")
    ann.add_messages(
        [{"role": "user", "content": "Grace Hopper rang about the invoice."}], conversation="chat"
    )
    ann.subscribe(name="about", subject="grace-hopper").close()
    kg.forget("grace-hopper")


def try_plans(kg, ann):
    for name in ("open", "merged", "dropped"):
        ann.branch(name).add(fact(name, {"plan": name}))
    ann.branch("open").retract("iri://fact/row-1")
    ann.branches.grant("open", "bob")
    ann.branches.merge("merged")
    ann.branches.drop("dropped")
    # Only a replica writes this by itself.
    kg._caller.write(upgrade)


with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    with graphknow.open(folder / "kg", clock=clock) as kg:
        ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
        ann.retract(ann.add(fact("pruned", {})).id)
        kg.prune(older_than=timedelta(microseconds=1))
        set_rules(kg)
        write_facts(kg, ann, bob)
        write_documents(kg, ann, folder)
        work_together(kg, ann, bob)
        follow(kg, bob)
        change_the_world(kg, ann, folder)
        try_plans(kg, ann)
        kg.backup(folder / "kept")
    shutil.make_archive(Path(__file__).with_name(f"format-{FORMAT}"), "zip", folder / "kept")
