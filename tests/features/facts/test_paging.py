"""`find` by cursor, `count`, and times that are typed as they are shown."""

import pytest

import graphknow


def note(n, **more):
    return {"fact_id": f"urn:n:{n}", "semantic_type": "note", "payload": {"odd": n % 2, "n": n}, **more}


@pytest.mark.parametrize("filters", [{}, {"type": "note"}, {"where": {"odd": 1}}, {"subject": "s"}])
def test_pages_neither_repeat_nor_skip_while_others_write(kg, clock, filters):
    kg.add_many(note(n, subject="s") for n in range(20))
    clock.advance(seconds=1)
    kg.add_many(note(n, subject="s") for n in range(20, 30))
    expected, seen, after = [each.id for each in kg.find(**filters)], [], None
    while page := kg.find(limit=4, after=after, **filters):
        seen += [each.id for each in page]
        after = page[-1].cursor
        kg.add(note(101 + 2 * len(seen), subject="s"))
        (kg.erase if len(seen) == 8 else kg.retract)(page[-1].id)
    assert seen == expected


def test_a_document_keeps_its_place_when_it_is_replaced(kg, clock):
    kg.add(note(1))
    kg.put({"@id": "urn:plan", "@type": "Plan", "v": 1})
    kg.add(note(2))
    last = kg.find(limit=2)[-1]
    assert [each.id for each in kg.find(after=last.id)] == ["urn:n:1"]
    clock.advance(seconds=1)
    kg.put({"@id": "urn:plan", "@type": "Plan", "v": 2})
    assert [each.id for each in kg.find(after=last.cursor)] == ["urn:n:1"]
    with pytest.raises(graphknow.Invalid, match="first page"):
        kg.find(after="urn:plan graph:facts never")


@pytest.mark.parametrize("size", [6, pytest.param(1200, marks=pytest.mark.slow)])
def test_counts_agree_with_lists(kg, clock, size):
    ann = kg.as_agent("ann")
    for version in range(3):
        ann.put({"@id": "urn:plan", "@type": ["Plan", "Goal"], "v": version})
    kg.add_many(map(note, range(size)))
    ann.add(note(-1, ttl="1h"), "private")
    ann.add(note(-2), draft=True)
    kg.retract("urn:n:1")
    kg.erase("urn:n:2")
    past = clock.advance(hours=2)
    clock.advance(hours=1)
    ann.put({"@id": "urn:plan", "@type": "Plan", "v": 3})
    asked = [{}, {"type": "Goal"}, {"producer": "ann"}, {"graph": "facts"}, {"where": {"odd": 1}}]
    asked += [{"state": "deprecated"}, {"state": "draft"}]
    for handle in (kg, ann, kg.as_agent("bob"), kg.at(past)):
        for filters in (*asked, *(each | {"history": True} for each in asked)):
            assert handle.count(**filters) == len(handle.find(**filters)), filters
    assert kg.count(limit=2) == kg.count(limit=2, where={"odd": 0}) == 2


def test_a_second_as_it_is_shown_takes_in_all_of_that_second(kg, clock):
    start = clock.now
    kg.add(note(1))
    clock.advance(milliseconds=400)
    kg.add(note(2))
    clock.advance(milliseconds=600)
    kg.add(note(3))
    shown = "2027-01-04 12:00:00"
    assert kg.at(shown).count() == kg.count(until=shown) == len(kg.log(until=shown, kind="records")) == 2
    assert kg.at(start).count() == kg.count(until=start) == kg.at(f"{shown}.0").count() == 1


def test_in_the_past_a_relative_time_counts_back_from_then(kg, clock):
    kg.as_agent("ann").add(note(1))
    then = clock.advance(minutes=30)
    clock.advance(days=1)
    assert len(kg.at(then).run("facts_by_agent", agent="ann", since="1h")) == 1
    assert len(kg.at(then).log(since="1h", kind="records")) == 1
