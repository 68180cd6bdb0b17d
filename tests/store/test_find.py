import random
from datetime import UTC, datetime, timedelta

import pytest
from facts import fact, names
from hypothesis import given, settings
from hypothesis import strategies as st

import graphknow
from graphknow import Invalid

START = datetime(2027, 1, 1, tzinfo=UTC)


def hour(number):
    return START + timedelta(hours=number)


CHOICES = {
    "type": ["note", "stock"],
    "producer": ["a", "b", "c"],
    "subject": ["acme", "globex"],
    "tag": ["x", "y"],
    "geo": ["China", "Japan"],
    "scenario": ["low", "high"],
    "graph": ["facts", "team"],
}


@pytest.fixture(scope="module")
def filled():
    """Some of its facts are in the indexes, and some not yet."""
    chance = random.Random(1)
    rows = []
    with graphknow.open() as kg:
        for number in range(400):
            row = {name: chance.choice(values) for name, values in CHOICES.items()}
            row |= {"n": number, "time": hour(chance.randrange(50)), "confidence": chance.randrange(11) / 10}
            row |= {"size": chance.randrange(3), "from": hour(chance.randrange(50)), "gone": number % 7 == 0}
            made = fact(
                number,
                payload={"box": {"size": row["size"]}},
                semantic_type=row["type"],
                subject=row["subject"],
                timestamp=row["time"],
                confidence=row["confidence"],
                tags=[row["tag"], "all"],
                provenance={"producer_agent_id": row["producer"]},
                context={"geo_scope": row["geo"], "scenario": row["scenario"], "valid_from": row["from"]},
            )
            added = kg.add(made, graph=row["graph"])
            if row["gone"]:
                kg.retract(added.id)
            rows.append(row)
        yield kg, rows


TIMES = st.integers(0, 50).map(hour)
FILTERS = {name: st.sampled_from(values) for name, values in CHOICES.items()} | {
    "since": TIMES,
    "until": TIMES,
    "valid_at": TIMES,
    "min_confidence": st.sampled_from([0, 0.3, 0.6, 0.7, 0.85, 0.9, 1]),
    "where": st.fixed_dictionaries({"box.size": st.integers(0, 3)}),
    "history": st.booleans(),
    "state": st.sampled_from(["open", "deprecated"]),
    "limit": st.integers(0, 30),
}


@pytest.mark.slow
@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(list(FILTERS)), max_size=4).flatmap(
        lambda some: st.fixed_dictionaries({name: FILTERS[name] for name in some})
    )
)
def test_find_agrees_with_a_plain_scan(filled, filters):
    kg, rows = filled
    wanted = filters.get
    expected = [
        row
        for row in rows
        if all(wanted(name, row[name]) == row[name] for name in CHOICES)
        and wanted("since", START) <= row["time"] <= wanted("until", hour(99))
        and row["from"] <= wanted("valid_at", hour(99))
        and row["confidence"] >= wanted("min_confidence", 0)
        and wanted("where", {"box.size": row["size"]}) == {"box.size": row["size"]}
        and row["gone"]
        in {"open": [False], "deprecated": [True], None: [False, wanted("history")]}[wanted("state")]
    ]
    expected.sort(key=lambda row: (row["time"], row["n"]), reverse=True)
    assert names(kg.find(**filters)) == [str(row["n"]) for row in expected[: wanted("limit")]]


@pytest.mark.parametrize("padding", [0, 200])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1, ["array", "float", "int"]),
        (1.0, ["array", "float", "int"]),
        (True, ["bool"]),
        ("1", ["text"]),
        (None, ["null"]),
        ("acme", ["link"]),
        ({"@id": "acme"}, ["link"]),
        ([1, 2], ["array"]),
        (10**30, ["huge"]),
    ],
)
def test_where_compares_as_json_does(kg, value, expected, padding):
    values = {"int": 1, "float": 1.0, "bool": True, "text": "1", "null": None, "array": [1, 2]}
    values |= {"link": {"@id": "acme"}, "huge": 10**30}
    batch = [fact(name, payload={"v": each}) for name, each in values.items()]
    kg.add_many(batch + [fact(payload={"v": "padding"})] * padding)
    assert sorted(names(kg.find(where={"v": value}))) == expected


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ({"prodcuer": "a"}, "Did you mean producer"),
        ({"year": 1999}, "where="),
        ({"state": "live"}, "state"),
        ({"limit": -1}, "limit"),
        ({"since": "yesterday-ish"}, "since"),
        ({"where": "a=1"}, "where"),
        ({"where": {"units": {">": 3}}}, "Compare with"),
    ],
)
def test_a_wrong_filter_is_an_error_not_an_empty_result(kg, filters, words):
    with pytest.raises(Invalid, match=words):
        kg.find(**filters)


def test_a_duration_is_a_time_ago(kg, clock):
    kg.add(fact("old"))
    clock.advance(hours=2)
    kg.add(fact("new"))
    assert names(kg.find(since=timedelta(hours=1))) == names(kg.find(since="1h")) == ["new"]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"$gt": 5}, "seven list"),
        ({"$gte": 5, "$lt": 7}, "five"),
        ({"$lte": 1}, "list"),
        ({"$gt": 1, "$lt": 5}, ""),
        ({"$in": [5, "6", None]}, "five text none"),
        ({"$ne": 5}, "seven list text yes none day hour"),
        ({"$gt": "5"}, "text"),
        ({"$gt": "2027-01-04"}, ""),
        ({"$lte": "2027-01-04"}, "day hour"),
        ({"$gte": "2027-01-04T11:30:00Z"}, "hour"),
    ],
)
def test_where_compares_like_with_like(kg, condition, expected):
    values = {"five": 5, "seven": 7.0, "list": [1, 9], "text": "6", "yes": True, "none": None}
    values |= {"day": "2027-01-04", "hour": "2027-01-04T07:00:00-05:00"}
    kg.add_many(fact(name, payload={"n": value}) for name, value in values.items())
    assert names(kg.find(where={"n": condition}))[::-1] == expected.split()


def test_a_window_ends_before_its_end_and_a_place_has_no_case(kg):
    for hour, place in ((10, "China"), (11, "china")):
        window = {"valid_from": f"2026-01-01T{hour}:00Z", "valid_to": f"2026-01-01T{hour + 1}:00Z"}
        kg.add(fact(hour, context={**window, "geo_scope": [place]}))
    for _ in ("in the tail", "indexed"):
        assert names(kg.find(type="note", valid_at="2026-01-01T11:00Z")) == ["11"]
        assert names(kg.find(geo="CHINA")) == ["11", "10"]
        kg.add_many([{}] * 200, type="padding")


def test_a_no_break_space_stays_a_part_of_an_id_and_a_type(kg):
    ids = [f"urn:a\u00a0{number}" for number in range(2)]
    kg.put_many({"@id": id, "@type": ["urn:A", "urn:B\u00a0C"], "n": 1} for id in ids)
    (first,) = kg.find(limit=1)
    assert [first.id, *(each.id for each in kg.find(after=first.cursor))] == ids[::-1]
    assert kg.count(type="urn:B\u00a0C") == 2
