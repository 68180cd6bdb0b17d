"""Whole-store reads skip what the indexes rule out, and bulk changes let other writers in."""

import random

import pytest

from graphknow.features.conflicts import resolve
from graphknow.features.duplicates import merge
from graphknow.features.overview import health
from graphknow.store import records, statements
from graphknow.store.succession import Succession

pytestmark = pytest.mark.local_only


def price(kg, subject, eur, confidence=0.9):
    fact = {"semantic_type": "price", "subject": subject, "payload": {"eur": eur}, "confidence": confidence}
    return kg.as_agent(f"agent-{eur}").add(fact)


def fill(kg, clock, chance):
    kg.schemas.add("price", {"x-exclusive": ["eur"]})
    kg.schemas.add("stock", {"x-key": ["sku"]})
    kg.predicates.add("owns", exclusive=True)
    values = [1, 1.0, 2, None, [1], {"a": 1}, {"@id": "e1"}, {"@id": "iri://entity/e1"}, {"@id": "e2"}]
    for number in range(90):
        agent, subject = kg.as_agent(chance.choice(["ann", "bob"])), f"e{chance.randrange(12)}"
        if number % 5 == 0:
            agent.relate(subject, chance.choice(["owns", "likes"]), f"e{chance.randrange(3)}")
            continue
        payload = {"eur": chance.choice(values), "sku": chance.randrange(2)}
        fact = {"semantic_type": chance.choice(["price", "stock", "memo"]), "payload": payload}
        fact |= chance.choice([{"subject": subject}] * 4 + [{}]) | chance.choice([{}, {"confidence": 0.8}])
        fact |= chance.choice([{}, {"context": {"valid_from": f"202{number % 3}-01-01"}}])
        added = agent.add(fact | chance.choice([{}, {}, {"ttl": "20d"}]))
        if number % 11 == 0:
            agent.retract(added.id)
        clock.advance(hours=12)


@pytest.mark.slow
@pytest.mark.parametrize("is_merged", [False, True])
def test_the_shortcuts_change_no_answer(kg, clock, monkeypatch, is_merged):
    def answers():
        conflicts = [each.to_json() for type in (None, "price") for each in kg.conflicts.list(type)]
        return conflicts, [(each.to_json(), each.offenders) for each in kg.health().checks]

    monkeypatch.setattr(statements, "_MANY", 0)
    fill(kg, clock, random.Random(1))
    price(kg, "e1", 7), price(kg, "e1", 8), price(kg, "e2", 9)
    if is_merged:
        kg.entities.merge("e2", into="e1")
    learnt = kg.calibrate()
    quick = answers()
    monkeypatch.setattr(
        statements,
        "candidates",
        lambda view, type, **_: {r.seq for r in records.select(view, "r.type = ?", [type])},
    )
    monkeypatch.setattr(
        statements, "briefs", lambda view: list(map(statements.Brief.of, statements.facts(view)))
    )
    monkeypatch.setattr(Succession, "expect_many", lambda self: None)
    monkeypatch.setattr(health, "_outline", lambda fact: 0)
    assert quick == answers() and {each["kind"] for each in quick[0]} == {"exclusive", "possible"}
    assert kg.calibrate() == learnt and learnt.facts == len(kg.find())


def test_facts_without_a_rival_are_not_loaded(kg, monkeypatch):
    kg.schemas.add("price", {"x-exclusive": ["eur"]})
    kg.add_many(
        {"semantic_type": type, "subject": f"s{n}", "payload": {"eur": 1}}
        for n in range(100)
        for type in ("price", "memo")
    )
    price(kg, "s0", 2)
    loaded, statement_of = set(), statements.statement_of
    monkeypatch.setattr(
        statements, "statement_of", lambda r, *more: loaded.add(r.seq) or statement_of(r, *more)
    )
    assert len(kg.conflicts.list()) == 1 and kg.health().facts == kg.calibrate().facts == 201
    assert len(loaded) == 2


def test_resolve_heeds_what_others_write_between_its_commits(kg, monkeypatch):
    monkeypatch.setattr(resolve, "_FACTS_PER_COMMIT", 1)
    kg.schemas.add("price", {"x-exclusive": ["eur"]})
    strong = {name: price(kg, name, 1) for name in "abc"}
    weak = {name: price(kg, name, 2, 0.1) for name in "abc"}
    steps = []

    def meanwhile(done):
        if not steps:
            kg.retract(strong["b"].id)
            price(kg, "c", 3, 0.1)
        steps.append(done)

    outcomes = kg.conflicts.resolve(progress=meanwhile)
    assert [(each.winner, len(each.outvoted)) for each in outcomes] == [
        (strong["a"].id, 1),
        (strong["c"].id, 2),
    ]
    assert {each.id for each in kg.find()} == {strong["a"].id, weak["b"].id, strong["c"].id}
    assert len(steps) == 3 and steps[-1] == 1


def test_a_merge_in_several_commits_is_the_one_that_was_planned(kg, monkeypatch):
    pauses = []
    monkeypatch.setattr(merge, "_FACTS_PER_COMMIT", 1)
    monkeypatch.setattr(merge, "give_way", lambda: pauses.append(1))
    windows = [("01", "12"), ("03", "04"), ("05", "06")]
    for subject in "abc":
        for start, stop in windows:
            context = {"valid_from": f"2027-{start}-01", "valid_to": f"2027-{stop}-01"}
            kg.add({"semantic_type": "price", "subject": subject, "payload": {"eur": 1}, "context": context})
    planned, merged = kg.merge_duplicates(dry_run=True), kg.merge_duplicates()
    assert (merged.kept, merged.left) == (planned.kept, planned.left)
    assert len(kg.find()) == 3 and len(pauses) == 2
