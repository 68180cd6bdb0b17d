"""Which facts contradict which: what the writer is told, and what `conflicts.list` finds."""

from itertools import combinations

import pytest
from claims import EXCLUSIVE, limit, remark
from hypothesis import given, settings
from hypothesis import strategies as st

import graphknow
from graphknow import Invalid

JANUARY = {"valid_from": "2027-01-01", "valid_to": "2027-02-01T00:00Z"}


def rivals(kg, id):
    return set(kg.conflicts.rivals(id, limit=None))


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        (limit(100), limit(50), True),
        (limit(100), limit(100.0, payload={"other": 1}), False),
        (limit(1), limit(True), True),
        (limit(10**30), limit(10**30 + 1), True),
        (limit({"@id": "acme"}), limit({"@id": "iri://entity/acme"}), False),
        (limit(100), limit(None), False),
        (limit(100), limit(50, subject="other"), False),
        (limit(100, subject=None), limit(50, subject=None), False),
        (limit(100), limit(50, scenario="peak"), False),
        (limit(100, **JANUARY), limit(50, valid_from="2027-02-01"), False),
        (limit(100, **JANUARY), limit(50, valid_from="2027-01-31"), True),
        (limit(100, geo_scope=["China"]), limit(50, geo_scope=["Japan"]), False),
        (limit(100, geo_scope=["China", "Japan"]), limit(50, geo_scope=["japan"]), True),
        (limit(100, geo_scope=["China"]), limit(50), True),
    ],
)
def test_what_is_a_conflict(kg, first, second, clash):
    kg.schemas.add("rate", EXCLUSIVE)
    one = kg.add(first)
    other = kg.add(second)
    assert other.conflicts == (one.id,) * clash
    assert [set(found.facts) for found in kg.conflicts.list()] == [{one.id, other.id}] * clash


def test_a_key_groups_facts_and_a_schema_may_come_late(kg):
    def forecast(region, amount):
        payload = {"region": region, "quarter": "Q1", "sales": {"amount": amount}}
        return {"semantic_type": "forecast", "payload": payload}

    east, _ = kg.add(forecast("east", 1)), kg.add(forecast("west", 2))
    kg.schemas.add("forecast", {"x-exclusive": ["sales.amount"], "x-key": ["region", "quarter"]})
    assert kg.add(forecast("east", 3)).conflicts == (east.id,)
    (found,) = kg.conflicts.list()
    assert (found.key, found.field) == ({"region": "east", "quarter": "Q1"}, "sales.amount")
    assert kg.conflicts.get(found.id) == found
    kg.schemas.remove("forecast")
    assert (kg.add(forecast("east", 4)).conflicts, kg.conflicts.list()) == ((), [])


@pytest.mark.parametrize(
    "schema",
    [
        {"x-exclusive": True},
        {"x-exclusve": ["limit"]},
        {"x-exclusive": ["limit"], "x-key": ["limit"]},
        {"properties": {"limit": {"x-exclusive": True}}},
        {"properties": {"limit": {}}, "additionalProperties": False, "x-exclusive": ["limt"]},
        {"x-interval": "often"},
    ],
)
def test_a_declaration_that_cannot_work_is_refused(kg, schema):
    with pytest.raises(Invalid):
        kg.schemas.add("rate", schema)


def test_without_a_declaration_only_different_producers_possibly_conflict(kg):
    kg.add_many([limit(1, "a"), limit(2, "a")])
    assert kg.conflicts.list() == []
    assert kg.add(limit(3, "b")).conflicts == ()
    assert [(found.kind, len(found.sides)) for found in kg.conflicts.list()] == [("possible", 3)]
    assert kg.conflicts.list(possible=False) == []
    kg.schemas.add("rate", {"x-exclusive": []})
    assert kg.conflicts.list() == []


def test_relations_possibly_conflict_only_over_one_predicate(kg):
    kg.relate("acme", "ceo", "ann", producer="a")
    kg.relate("acme", "supplies", "bolt", producer="b")
    assert kg.conflicts.list() == []
    kg.relate("acme", "ceo", "bob", producer="b")
    assert [found.field for found in kg.conflicts.list(subject="acme")] == ["object"]


def test_refutes_is_a_conflict_whichever_comes_first(kg):
    early = kg.add(remark("a", refutes=["urn:f:1"]))
    assert kg.add(remark("b", fact_id="urn:f:1")).conflicts == (early.id,)
    late = kg.add(remark("c", refutes=["urn:f:1"]))
    assert late.conflicts == ("urn:f:1",)
    (found,) = kg.conflicts.list(fact=late.id)
    assert (found.kind, [side.facts for side in found.sides]) == (
        "refutes",
        [(early.id, late.id), ("urn:f:1",)],
    )
    assert kg.conflicts.list() == [found] == [kg.conflicts.get(found.id)]


def test_no_limit_gives_every_rival(kg):
    kg.schemas.add("rate", EXCLUSIVE)
    first, *others = (kg.add(limit(value, "reader")).id for value in range(12))
    assert kg.conflicts.rivals(first, limit=None) == sorted(others)
    assert (len(kg.conflicts.rivals(first)), kg.conflicts.rivals(first, limit=0)) == (10, [])


@pytest.mark.parametrize("subjects", [(None, None), ("inbox", "archive")])
@pytest.mark.parametrize("declared", [{}, {"x-exclusive": ["urgent"]}])
def test_a_conflict_is_found_again_when_its_key_is_a_field_named_subject(kg, clock, subjects, declared):
    kg.schemas.add("mail", {"x-key": ["subject"], **declared})
    for agent, subject, urgent in zip(("ann", "bob"), subjects, (True, False), strict=True):
        payload = {"subject": "Invoice 7", "urgent": urgent}
        mail = kg.as_agent(agent).add({"semantic_type": "mail", "subject": subject, "payload": payload})
    then = clock.now
    clock.advance(seconds=1)
    kg.add(remark())
    for handle in (kg, kg.at(then)):
        (conflict,) = handle.conflicts.list()
        assert [handle.conflicts.get(conflict.id)] == handle.conflicts.list(fact=mail.id) == [conflict]


def test_only_live_facts_are_rivals(kg, clock):
    kg.schemas.add("rate", EXCLUSIVE)
    kg.add(limit(1, ttl=60))
    kg.retract(kg.add(limit(2)).id)
    kg.erase(kg.add(limit(3)).id)
    kg.add_many([limit(4, fact_id="urn:f:4"), limit(5, fact_id="urn:f:5", supersedes=["urn:f:4"])])
    draft = kg.add(limit(6), draft=True)
    then = clock.advance(seconds=60)
    new = kg.add(limit(7))
    assert new.conflicts == ("urn:f:5",)
    clock.advance(seconds=1)
    assert set(kg.publish(draft.id).conflicts) == {"urn:f:5", new.id} == rivals(kg, draft.id)
    assert rivals(kg.at(then), "urn:f:5") == {new.id}
    assert kg.add_many([limit(8), limit(8, subject="other")]).conflicting == 1


def test_nobody_learns_of_rivals_that_they_may_not_read(kg):
    kg.schemas.add("rate", EXCLUSIVE)
    a, b = kg.as_agent("a"), kg.as_agent("b")
    secret = a.add(limit(1, refutes=["urn:f:2"]), graph="private")
    a.add(limit(3), draft=True)
    assert b.add(limit(2, fact_id="urn:f:2")).conflicts == ()
    assert b.conflicts.list(status="all") == []
    assert rivals(a, secret.id) == {"urn:f:2"}
    for found in a.conflicts.list():
        with pytest.raises(graphknow.NotFound):
            b.conflicts.get(found.id)


_DAYS = st.none() | st.sampled_from([0, 1, 2, 3, 5, 9, 40, 400])
_FACTS = st.tuples(st.integers(0, 3), _DAYS, _DAYS, st.sets(st.sampled_from("xyz"), max_size=2), _DAYS)


@pytest.mark.slow
@settings(max_examples=50)
@given(st.lists(_FACTS, min_size=4, max_size=14))
def test_the_index_and_the_list_agree_with_comparing_every_pair(drawn):
    def day(number):
        return None if number is None else graphknow.model.times.format_time(number * 86_400_000_000)

    facts, live = [], {}
    for number, (value, start, length, places, ttl) in enumerate(drawn):
        end = None if length is None else (start or 0) + length
        window = {"valid_from": day(start), "valid_to": day(end), "geo_scope": sorted(places)}
        facts.append(limit(value, fact_id=f"urn:f:{number}", ttl=ttl or None, **window))
        if not ttl or ttl > 5:
            start = -1 if start is None else start
            live[f"urn:f:{number}"] = (
                value,
                start,
                max(1e9 if end is None else end, start + 0.5),
                places or set("wxyz"),
            )
    stated = dict(live)
    for id, (value, start, stop, places) in stated.items():
        later = [b[1] for b in stated.values() if b[0] != value and b[1] > start and b[3] >= places]
        live[id] = value, start, min(later) if later and stop == 1e9 else stop, places
    expected, groups = {id: set() for id in live}, {id: frozenset([id]) for id in live}
    for (one, a), (other, b) in combinations(live.items(), 2):
        if a[0] != b[0] and a[1] < b[2] and b[1] < a[2] and a[3] & b[3]:
            expected[one].add(other)
            expected[other].add(one)
            groups |= dict.fromkeys(joined := groups[one] | groups[other], joined)
    now = [1.8e9]
    with graphknow.open(clock=lambda: now[0]) as kg:
        kg.schemas.add("rate", EXCLUSIVE)
        kg.add_many(facts)
        now[0] += 5
        assert {id: rivals(kg, id) for id in live} == expected
        found = {frozenset(each.facts) for each in kg.conflicts.list()}
    assert found == {group for group in groups.values() if len(group) > 1}
