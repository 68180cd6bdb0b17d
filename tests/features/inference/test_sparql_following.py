"""What the reasoner keeps between queries must give the answers of one that starts afresh."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from graphknow import GraphknowError

RULES = (
    "CONSTRUCT { ?a :reaches ?c } WHERE { { ?a :p ?c } UNION { ?a :q/:reaches ?c } }",
    "CONSTRUCT { ?a a type:End } WHERE { [] :reaches ?a FILTER NOT EXISTS { ?a :boss [] } }",
    "CONSTRUCT { ?a :doubted ?f } WHERE { ?f gk:subject ?a ; gk:tainted true }",
    "CONSTRUCT { ?a :sure ?f } WHERE { ?f gk:subject ?a ; gk:confidence ?c FILTER(?c > 0.7) }",
)
PATTERNS = ("?a :reaches ?b", "?a a type:End", "?a :doubted ?b", "?a :sure ?b", "?a :q ?b")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_kept_conclusions_follow_every_kind_of_change(kg, clock, seed):
    pick, ids = random.Random(seed), []
    kg.predicates.add("boss", exclusive=True)
    for number, rule in enumerate(RULES):
        kg.rules.add(f"rule{number}", rule)
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")

    def relate():
        options = pick.choice(
            ({}, {}, {"ttl": "2d"}, {"draft": True}, {"graph": "private"}, {"sources": ids[-1:]},
             {"valid_from": clock.now.replace(day=pick.randint(1, 28))})
        )  # fmt: skip
        one, other = pick.sample("abcde", 2)
        triple = pick.choice([(one, each, other) for each in ("p", "q", "boss")] * 3 + [axiom])
        ids.append(pick.choice((ann, ann, bob)).relate(*triple, confidence=0.7, **options).id)

    axiom = ":q", "rdfs:subPropertyOf", ":p"
    changes = (
        *[relate] * 5,
        lambda: ann.retract(pick.choice(ids)),
        lambda: ann.publish(pick.choice(ids)),
        lambda: bob.feedback(pick.choice(ids), "verified"),
        lambda: clock.advance(days=pick.choice((1, 20))),
    )
    router = kg._caller.engine.router

    def answers():
        return [Counter(map(repr, ann.query(f"SELECT * {{ {each} }}"))) for each in PATTERNS]

    while not ids:
        relate()
    for _ in range(40):
        with suppress(GraphknowError):
            pick.choice(changes)()
        kept, reasoner = answers(), router.reasoner
        router._reasoner = None
        assert kept == answers()
        router._reasoner = reasoner
    assert any(kept)
