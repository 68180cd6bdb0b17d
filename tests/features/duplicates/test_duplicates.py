"""Exact duplicates, and merging."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traced import depths, fact, iri, names

from graphknow import Conflict, Denied, Invalid, NotFound
from graphknow.features.duplicates.exact import Item, exact_duplicates
from graphknow.model.scope import Scope

SAME = {"sku": "A-1", "size": {"w": 2, "h": 3}, "maker": {"@id": "acme"}}


def twin(name, *sources, **fields):
    return fact(name, *sources, **{"payload": SAME, **fields})


def window(start, end):
    return {"valid_from": f"2027-{start:02}-01T00:00", "valid_to": f"2027-{end:02}-01T00:00"}


def groups(handle, **options):
    return [names(group.ids) for group in handle.duplicates(**options)]


def live(kg):
    return sorted(names(each.id for each in kg.find()))


def test_key_order_and_spelling_do_not_matter(kg):
    respelled = {"maker": {"@id": "iri://entity/acme"}, "size": {"h": 3.0, "w": 2}, "sku": "A-1"}
    kg.add(twin("a"))
    kg.as_agent("x").add(twin("b", "source", payload=respelled, confidence=0.9, tags=["t"]))
    (group,) = kg.duplicates()
    assert group.to_json() == {
        "ids": [iri("a"), iri("b")],
        "type": "urn:graphknow:type:note",
        "score": 1,
        "exact": True,
    }
    assert groups(kg, type="other") == groups(kg, producer="x") == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"semantic_type": "other"}),
        ({}, {"subject": "acme"}),
        ({"payload": {"n": 1}}, {"payload": {"n": True}}),
        ({"payload": {"n": [1, 2]}}, {"payload": {"n": [2, 1]}}),
        ({}, {"context": {"scenario": "worst"}}),
        ({"context": window(1, 3)}, {"context": window(3, 5)}),
        ({"context": {"geo_scope": ["China"]}}, {"context": {"geo_scope": ["Japan"]}}),
    ],
)
def test_otherwise_they_are_two_facts(kg, one, other):
    kg.add_many([twin("a", **one), twin("b", **other)])
    assert groups(kg) == []


def test_only_live_published_readable_facts_count(kg, clock):
    ann = kg.as_agent("ann")
    ann.add_many([twin("a"), twin("retracted"), twin("expired", ttl=1)])
    ann.add(twin("draft"), draft=True)
    ann.add_many([twin("private"), twin("a")], graph="private")
    ann.retract(iri("retracted"))
    clock.advance(seconds=2)
    assert groups(ann) == [["a", "private"]]
    assert groups(kg.as_agent("bob")) == groups(kg.as_agent("bob"), near=True) == []


scopes = st.builds(
    lambda start, length, places: Scope(None, start, start + length, frozenset(places)),
    st.integers(0, 6),
    st.integers(1, 4),
    st.sets(st.sampled_from("abc"), max_size=2),
)


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(scopes, max_size=8))
def test_groups_hold_only_duplicates_and_miss_none(drawn):
    items = [Item(seq, "t", "p", None, {}, scope) for seq, scope in enumerate(drawn)]
    matches = exact_duplicates(items)
    assert all(a.scope.shared_with(b.scope) for match in matches for a, b in combinations(match.items, 2))
    twins = {each.seq for a, b in combinations(items, 2) if a.scope.shared_with(b.scope) for each in (a, b)}
    assert {item.seq for match in matches for item in match.items} == twins


def test_a_merge_keeps_all_provenance_and_taints_nothing(kg):
    kg.add_many([fact("survey"), fact("sensor")])
    kg.as_agent("ann").add(twin("a", "survey", confidence=0.6))
    kg.as_agent("bob").add(twin("b", "sensor", confidence=0.9))
    kg.add(fact("decision", "a"))
    assert kg.merge_duplicates(dry_run=True).kept == {iri("b"): [iri("a")]}
    assert kg.get(iri("a")).state == "open"

    assert kg.merge_duplicates().superseded == [iri("a")]
    merged = kg.get(iri("a"))
    assert (merged.reason, merged.replaced_by, merged.producer) == ("superseded", iri("b"), "iri://agent/ann")
    assert not kg.get(iri("decision")).tainted
    assert depths(kg.lineage(iri("b"))) == {"sensor": 1, "a": 1, "survey": 2}
    assert kg.merge_duplicates().kept == kg.merge_duplicates([iri("a"), iri("b")]).kept == {}

    kg.retract(iri("sensor"))
    assert kg.get(iri("decision")).tainted_by == [iri("sensor")]
    assert "b" in depths(kg.lineage(iri("decision")))
    assert "decision" in depths(kg.impact(iri("b")))


@pytest.mark.local_only
def test_merging_what_is_only_worded_alike_taints(kg):
    text = "The Hamburg warehouse is closed for repairs to its roof"
    kg.add_many(
        [fact("a", payload={"text": text}), fact("b", payload={"text": text + "s"}), fact("use", "b")]
    )
    assert kg.merge_duplicates().kept == {}
    (group,) = kg.duplicates(near=True)
    with pytest.raises(Invalid, match="once for each"):
        kg.merge_duplicates([group])
    assert kg.merge_duplicates(group).kept == {iri("a"): [iri("b")]}
    assert kg.get(iri("use")).tainted_by == [iri("b")]
    assert depths(kg.lineage(iri("a"))) == {"b": 1}


@pytest.mark.parametrize(
    ("wider", "narrower"),
    [
        ({"context": window(1, 9)}, {"context": window(2, 3)}),
        ({}, {"context": {"geo_scope": ["China"]}}),
        ({}, {"ttl": "1d"}),
    ],
)
def test_the_fact_that_says_most_is_kept(kg, wider, narrower):
    kg.add_many([twin("narrower", confidence=0.9, **narrower), twin("wider", confidence=0.1, **wider)])
    kg.merge_duplicates()
    assert live(kg) == ["wider"]


def test_a_tainted_fact_is_not_the_one_kept(kg):
    kg.add_many([fact("bad"), twin("tainted", "bad", confidence=0.9), twin("clean")])
    kg.retract(iri("bad"))
    kg.merge_duplicates()
    assert [(each.id, each.tainted) for each in kg.find()] == [(iri("clean"), False)]


def test_nothing_is_lost_unless_the_caller_insists(kg):
    kg.add_many([twin("a", context=window(1, 6)), twin("b", context=window(4, 8))])
    outcome = kg.merge_duplicates()
    assert "holds at times" in outcome.left[iri("b")]
    with pytest.raises(Invalid, match="keep="):
        kg.merge_duplicates([iri("a"), iri("b")])
    assert live(kg) == ["a", "b"]
    kg.merge_duplicates([iri("a")], keep=iri("b"))
    assert live(kg) == ["b"]


def test_a_fact_in_two_groups_absorbs_both(kg):
    windows = {"year": window(1, 12), "march": window(3, 4), "may": window(5, 6)}
    kg.add_many(twin(name, context=context) for name, context in windows.items())
    assert groups(kg) == [["year", "march"], ["year", "may"]]
    kg.merge_duplicates()
    assert live(kg) == ["year"]


def test_an_agent_supersedes_only_its_own(kg):
    for name in ("ann", "bob", "cy"):
        kg.as_agent(name).add(twin(name))
    ann = kg.as_agent("ann")
    with pytest.raises(Denied):
        ann.merge_duplicates([iri("ann"), iri("bob"), iri("cy")])
    assert live(kg) == ["ann", "bob", "cy"]
    outcome = ann.merge_duplicates()
    assert (outcome.kept, list(outcome.left)) == ({iri("bob"): [iri("ann")]}, [iri("cy")])
    ann.add(fact("unrelated"))
    with pytest.raises(Denied):
        ann.merge_duplicates([iri("unrelated")], keep=iri("bob"))


def test_a_private_fact_never_takes_the_place_of_a_common_one(kg):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    ann.add(twin("private", "secret", confidence=1), graph="private")
    bob.add(twin("other"), graph="private")
    assert kg.merge_duplicates().kept == {}
    ann.add(twin("common"))
    with pytest.raises(Denied):
        ann.merge_duplicates([iri("common")], keep=iri("private"))
    with pytest.raises(NotFound):
        bob.merge_duplicates([iri("private"), iri("other")])
    assert ann.merge_duplicates().kept == {iri("common"): [iri("private")]}
    assert bob.lineage(iri("common")).nodes == list(bob.run("lineage", id=iri("common"))) == []


def test_a_merge_respects_intents(kg):
    kg.add_many([twin("a"), twin("b")])
    with kg.as_agent("ann").intend(iri("b"), "checking it"), pytest.raises(Conflict, match="checking it"):
        kg.merge_duplicates()
    assert kg.merge_duplicates().superseded == [iri("b")]


def test_what_cannot_be_merged_is_refused(kg):
    limits = [fact(n, payload={"rule": f"the limit is {n}"}, subject="api") for n in (50, 100)]
    kg.add_many([*limits, twin("a"), twin("gone"), twin("typed", semantic_type="other")])
    kg.retract(iri("gone"))
    for ids, error, message in [
        ([50, 100], Invalid, "disagree"),
        (["a", "typed"], Invalid, "types differ"),
        (["a", "gone"], Conflict, "retracted"),
        (["a", "a"], Invalid, "two facts or more"),
    ]:
        with pytest.raises(error, match=message):
            kg.merge_duplicates([iri(id) for id in ids])
    for arguments in ({"ids": 3}, {"ids": []}, {"threshold": 2}, {"near": 0.9}, {"tpye": "x"}):
        with pytest.raises(Invalid, match=next(iter(arguments))):
            kg.merge_duplicates(**arguments)


@pytest.mark.parametrize(
    ("one", "other"),
    [(1.0, 1), ([1e16], [10**16]), (1e30, int(1e30)), (-0.0, 0), ({"@id": "a"}, {"@id": "entity:a"})],
)
def test_the_whole_store_and_a_filter_give_the_same_groups(kg, one, other):
    kg.add_many([fact("a", payload={"v": one, "w": 1}), fact("b", payload={"w": 1, "v": other})])
    assert groups(kg) == groups(kg, graph="facts") == [["a", "b"]]
