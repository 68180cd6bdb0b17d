"""An open conflict shows the scores on which `resolve` will decide it."""

import random

import pytest
from claims import EXCLUSIVE, limit, remark


@pytest.fixture
def kg(kg):
    kg.schemas.add("rate", EXCLUSIVE)
    return kg


def totals(conflict):
    return [(side.value, side.score.total) for side in conflict.sides]


def test_a_private_supporter_does_not_put_a_common_side_ahead(kg):
    kg.add(limit(100, "ann", kind="official"))
    bobs = kg.add(limit(50, "bob"))
    for name in ("bob", "cy"):
        kg.as_agent(name).add(remark(name, kind="official", supports=[bobs.id]), "private")
    (shown,) = kg.conflicts.list()
    assert (shown.sides[0].value, shown.decisive, shown.graph) == (100, True, "graph:facts")
    assert totals(kg.as_agent("bob").conflicts.get(shown.id)) == totals(shown)
    assert totals(kg.conflicts.resolve(shown.id)) == totals(shown)


def test_a_decision_keeps_the_weights_and_the_lead_of_its_time(kg):
    kg.add_many([limit(100, "ann", kind="official"), limit(50, "bob")])
    (decided,) = kg.conflicts.resolve()
    kg.policy.set(min_lead=0.9)
    assert kg.conflicts.get(decided.id).min_lead == 0.05
    again = kg.conflicts.reopen(decided.id)
    assert (again.min_lead, again.decisive) == (0.9, False)
    best = again.sides[0].score
    assert sum(weight * getattr(best, part) for part, weight in again.weights.items()) == pytest.approx(
        best.total
    )


@pytest.mark.local_only
@pytest.mark.slow
def test_what_is_shown_is_what_resolve_does_in_any_mix_of_graphs(kg):
    pick, outcomes = random.Random(1).choice, set()
    for number in range(60):
        for name in ("ann", "bob", "cy", "dee"):
            agent, graphs, kinds = kg.as_agent(name), [None, None, "private"], ["official", "hearsay", None]
            fact = agent.add(
                limit(pick([1, 2, 3]), name, subject=f"s{number}", kind=pick(kinds)), pick(graphs)
            )
            agent.add(remark(name, kind=pick(kinds), supports=[fact.id]), pick(graphs))
    for shown in kg.conflicts.list(possible=False):
        done = kg.conflicts.resolve(shown.id)
        outcomes.add((shown.decisive, shown.graph == "graph:facts"))
        assert shown.decisive == (done.status == "resolved")
        assert totals(shown)[: len(done.sides)] == totals(done)
        assert (shown.graph, shown.lead) == (done.graph, done.lead)
        assert done.winner in (None, *shown.sides[0].facts)
    assert len(outcomes) == 4
