import csv
import json
import random
from itertools import combinations

import listings
import pytest
from traced import fact, names

from graphknow.features.duplicates.exact import Item
from graphknow.features.duplicates.near import near_duplicates


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("papers", 0.98), ("products", 0.62)])
def test_public_data_from_two_sources(kg, shared, name, least):
    folder = shared / "data" / name
    for source in sorted(folder.glob("*.jsonl")):
        kg.add_many(map(json.loads, source.read_bytes().splitlines()))
    groups = kg.duplicates(near=True)
    pairs = (pair for group in groups for pair in combinations(group.facts, 2))
    found = {frozenset((a.id, b.id)) for a, b in pairs if a.producer != b.producer}
    true = set(map(frozenset, list(csv.reader((folder / "same.csv").read_text().splitlines()))[1:]))
    assert f1(found, true) >= least
    scores = [group.score for group in groups]
    assert scores == sorted(scores, reverse=True)


def pairs_in(rows):
    items = [Item(seq, "t", producer, None, payload) for seq, (_, producer, payload) in enumerate(rows)]
    groups = (sorted(item.seq for item in match.items) for match in near_duplicates(items))
    true = {(a, b) for a, b in combinations(range(len(rows)), 2) if rows[a][0] == rows[b][0]}
    return {pair for group in groups for pair in combinations(group, 2)}, true


DATA = {
    "two shops": lambda: listings.shops(600),
    "four shops": lambda: listings.shops(300, names=("a", "b", "c", "d")),
    "little overlap": lambda: listings.shops(1500, stocked=0.25),
    "one producer": lambda: [(key, "me", item) for key, _, item in listings.shops(600)],
    "long descriptions": lambda: listings.wordy(listings.shops(400)),
    "chinese": lambda: listings.chinese(600, 3),
    "chinese, one producer": lambda: listings.chinese(600, 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DATA)
def test_the_same_defaults_suit_other_data(name):
    found, true = pairs_in(DATA[name]())
    assert f1(found, true) >= 0.95


@pytest.mark.parametrize("producers", [1, 2, 20])
def test_unrelated_listings_are_left_alone(producers):
    found, _ = pairs_in(listings.unrelated(800, producers))
    assert len(found) <= 8


def near(kg, *texts, subject=None, **options):
    for number, text in enumerate(texts):
        payload = text if isinstance(text, dict) else {"text": text}
        kg.as_agent(f"agent{number}").add(fact(number, payload=payload, subject=subject))
    return [names(group.ids) for group in kg.duplicates(near=True, **options)]


@pytest.mark.parametrize(
    "texts",
    [
        ("The user prefers dark mode in the editor", "User prefers dark mode in the editor."),
        ("Müller GmbH liefert Schrauben nach Köln", "MULLER GMBH liefert Schrauben nach Koln!"),
        ("Склад в Москве закрыт на ремонт", "Склад в Москве закрыт для ремонта"),
        ("上海仓库因屋顶维修暂时关闭", "上海的仓库因为屋顶维修暂时关闭"),
        ("東京の倉庫は屋根の修理のため閉鎖されています", "東京の倉庫は屋根修理のため閉鎖されている"),
        ("서울 창고는 지붕 수리로 문을 닫았습니다", "서울 창고는 지붕 수리로 문을 닫았다"),
        ("المستودع في القاهرة مغلق للصيانة", "المستودع بالقاهرة مغلق للصيانة"),
        ("दिल्ली का गोदाम मरम्मत के लिए बंद है", "दिल्ली का गोदाम मरम्मत के लिए बंद"),
        ("The limit is 1,000 calls", "the limit is 1000 calls"),
    ],
)
def test_any_script(kg, texts):
    assert near(kg, *texts, "Something else entirely", subject="s") == [["0", "1"]]


@pytest.mark.parametrize("threshold", [None, 0.3])
@pytest.mark.parametrize(
    "texts",
    [
        ("The rate limit of the public API is 100", "The rate limit of the public API is 50"),
        ({"limit": 100, "unit": "requests a minute"}, {"limit": 99, "unit": "requests a minute"}),
        ("The launch is planned for 2027-03-01", "The launch is planned for 2027-01-03"),
        ("The review takes place on Monday morning", "The review takes place on Friday morning"),
        ("The service is open to the public", "The service is not open to the public"),
        ("接口每分钟的调用上限是100次", "接口每分钟的调用上限是50次"),
        ("接口每分钟的调用上限是五十次", "接口每分钟的调用上限是三十次"),
    ],
)
def test_rivals_are_not_duplicates(kg, texts, threshold):
    assert near(kg, *texts, subject="api", threshold=threshold) == []


def test_a_threshold_takes_the_place_of_the_measured_one(kg):
    texts = "The Hamburg warehouse is closed for repairs", "Hamburg warehouse closed, repairs under way"
    assert near(kg, *texts, threshold=0.95) == []
    assert [names(group.ids) for group in kg.duplicates(threshold=0.3)] == [["0", "1"]]


def test_payloads_without_words(kg):
    assert near(kg, {}, {"a": None}, {"a": "!!"}, {}, {"a": 10**400}, {"a": "½ ² 〇"}) == [["0", "3"]]


@pytest.mark.parametrize("title", ["title", "name"])
def test_a_description_and_a_price_do_not_hide_a_matching_title(kg, title):
    sales = "Brew like a barista at home with 15 bars of pressure, a steam wand and a heated tray. " * 3
    facts = "Stainless housing, 1450 watts, removable tank of 2 litres, two filter baskets included. " * 3
    listed = [
        {"title": "Brava Duetto compact espresso machine, silver", "description": sales, "price": 199.99},
        {title: "Brava Duetto Espresso Machine compact silver", "description": facts, "price": 149.5},
        {"title": "Kestrel Aero steam iron with travel bag", "description": sales, "price": 199.99},
    ]
    assert near(kg, *listed) == [["0", "1"]]


def test_a_field_that_tells_nothing_loses_its_weight():
    chance = random.Random(5)
    slogans = [" ".join(chance.sample(listings.TRAITS + listings.KINDS, 6)) for _ in range(150)]
    rows = [(key, shop, item | {"ad": chance.choice(slogans)}) for key, shop, item in listings.shops(300)]
    assert f1(*pairs_in(rows)) >= 0.95
