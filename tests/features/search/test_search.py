import csv
import json
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli_runner import invoke, ok
from hypothesis import example, given
from hypothesis import strategies as st

import graphknow
from graphknow import Invalid, LimitExceeded
from graphknow.store.indexes.indexing import LONGEST_TAIL
from graphknow.store.indexes.text_search import COMMON


def say(text, id=None, **fields):
    named = {} if id is None else {"fact_id": f"iri://f/{id}"}
    return {"semantic_type": "memo", "payload": {"text": text}, **named, **fields}


def list_the_tail(kg):
    kg.add_many({"semantic_type": "filler", "payload": {"n": n}} for n in range(LONGEST_TAIL + 1))


def found(kg, text, **options):
    return [hit.id.removeprefix("iri://f/") for hit in kg.search(text, **options)]


def scored(kg, text, **options):
    return [(hit.id, hit.score) for hit in kg.search(text, **options)]


@pytest.fixture(scope="module", params=["unlisted", "listed"])
def texts(request):
    with graphknow.open() as kg:
        kg.add_many(
            [
                say("飞书接口限频每分钟100次", "feishu"),
                say("频道没有上限", "channel"),
                say("東京タワーの高さは333メートルです", "tower"),
                say("Crème brûlée in der Straße, Łódź", "accents"),
                say("The payments API allows 100 calls a minute", "api"),
                say("What is the plan, and who is to do it?", "chatter"),
                say("first\nsecond\tthird", "lines"),
                say("Москва слезам не верит", "moscow"),
                say("서울특별시의 인구", "seoul"),
                {"fact_id": "iri://f/typed", "semantic_type": "DemandForecast", "payload": {"price": 4711}},
                say("x", "tagged", subject="Acme Corp", tags=["urgent"]),
            ]
        )
        if request.param == "listed":
            list_the_tail(kg)
        yield kg


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("限频", ["feishu"]),
        ("书", ["feishu"]),
        ("タワー", ["tower"]),
        ("ﾀﾜｰ", ["tower"]),
        ("高", ["tower"]),
        ("서울", ["seoul"]),
        ("CREME BRULEE", ["accents"]),
        ("cre\u0300me", ["accents"]),
        ("strasse", ["accents"]),
        ("lodz", ["accents"]),
        ("МОСКВА", ["moscow"]),
        ("ＡＰＩ", ["api"]),
        ("How many calls does the payment API allow?", ["api"]),
        ("who is", ["chatter"]),
        ("second", ["lines"]),
        ("demand", ["typed"]),
        ("price", ["typed"]),
        ("4711", ["typed"]),
        ("corp", ["tagged"]),
        ("urgent", ["tagged"]),
        ("entity", []),
        ("", []),
        ("?!", []),
    ],
)
def test_words_find_their_facts(texts, text, expected):
    assert found(texts, text) == expected


def test_a_chinese_question_finds_its_answer_first(texts):
    assert found(texts, "飞书的接口限频是多少？")[0] == "feishu"


@given(st.text(st.characters(), max_size=30))
@example('" OR * NEAR(a b) AND NOT words:^ -x {')
@example("\0\ud800")
@example("a\u1000\u2000ed \u1820\u1820ed a\u0820ed")
@example("x" * 19_000)
def test_no_text_is_a_syntax_error(texts, text):
    assert "api" in found(texts, f"{text} payments", limit=None)


def test_a_record_ranks_the_same_before_and_after_it_is_listed():
    facts = [say(f"alpha {'beta ' * (n % 4)} 限频 gamma{n % 7} {'pad ' * (n % 9)}", n) for n in range(200)]
    with graphknow.open() as listed, graphknow.open() as mixed:
        listed.add_many(facts)
        mixed.add_many(facts[:140])
        for fact in facts[140:]:
            mixed.add(fact)
            mixed.search("beta")
        for text in ("alpha beta", "beta gamma3 限频", "pad"):
            assert scored(mixed, text, limit=None) == scored(listed, text, limit=None) != []


@pytest.mark.parametrize("secrets", [3, 200])
def test_what_an_agent_may_not_read_moves_no_score(kg, secrets):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    ann.add_many([say("merger talks", 1), say("merger with acme agreed", 2), say("acme lunch", 3)])
    before = scored(ann, "acme merger"), ann.recall("acme merger")
    bob.add_many([say(f"acme {'long ' * n}") for n in range(secrets)], graph="private")
    bob.add_many([say(f"merger {n}") for n in range(secrets)], draft=True)
    bob.put({"@id": "iri://doc/1", "summary": "acme merger"}, graph="team")
    kg.erase(bob.add(say("acme"), draft=True).id)
    assert (scored(ann, "acme merger"), ann.recall("acme merger")) == before
    assert ann.search("acme", graph="team") == ann.search("merger", state="draft") == []
    assert len(bob.search("acme merger", limit=None)) == 2 * secrets + 4


def test_a_grant_and_a_publish_take_effect_at_once(kg):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    bob.add(say("acme", "team"), graph="team")
    bob.add(say("acme", "draft"), draft=True)
    assert found(ann, "acme") == []
    bob.publish("iri://f/draft")
    bob.graphs.grant("team", "ann", "read")
    assert found(ann, "acme") == ["draft", "team"]
    bob.graphs.revoke("team", "ann")
    assert found(ann, "acme") == ["draft"]


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"history": True},
        {"state": "deprecated"},
        {"type": "even"},
        {"type": "Task"},
        {"producer": "p1"},
        {"subject": "s2"},
        {"where": {"n": 5}},
        {"tag": "t1", "min_confidence": 0.6},
        {"since": "2026-01-20", "until": "2026-01-22"},
        {"geo": "Japan", "scenario": "low"},
        {"valid_at": "2031-01-01"},
        {"graph": "team"},
    ],
)
def test_the_filters_are_those_of_find(kg, clock, filters):
    facts = [
        {
            "fact_id": f"iri://f/{n}",
            "semantic_type": "odd" if n % 2 else "even",
            "subject": f"s{n % 5}",
            "payload": {"text": "common", "n": n % 50},
            "provenance": {"producer_agent_id": f"p{n % 3}"},
            "timestamp": f"2026-01-{n % 28 + 1:02}",
            "confidence": n % 10 / 10,
            "tags": [f"t{n % 4}"],
            "context": {
                "geo_scope": [["Japan", "Peru"][n % 2]],
                "scenario": "low",
                "valid_to": f"203{n % 3}-06-01",
            },
            **({"ttl": 1} if n % 11 == 0 else {}),
        }
        for n in range(180)
    ]
    kg.add_many(facts[:140])
    kg.add_many(facts[140:], graph="team")
    kg.put({"@id": "iri://task/1", "@type": ["Plan", "Task"], "summary": "common"})
    kg.retract("iri://f/7")
    expected = set(kg.find(**filters))
    assert {hit.record for hit in kg.search("common", limit=None, **filters)} == expected != set()


def test_a_limit_gives_the_start_of_the_whole_ranking(kg):
    kg.add_many(say("word " + "pad " * (n % 17), n) for n in range(150))
    whole = scored(kg, "word", limit=None)
    assert [score for _, score in whole] == sorted((score for _, score in whole), reverse=True)
    assert [scored(kg, "word", limit=limit) for limit in (0, 1, 40)] == [[], whole[:1], whole[:40]]
    assert scored(kg, "word") == whole[:10]


def test_a_common_word_is_found_in_what_is_listed_or_erased_after_it_was_asked_for(kg):
    kg.add_many(say(f"word {'pad ' * (n % 9)}", n) for n in range(COMMON))
    assert len(kg.as_agent("ann").search("word", limit=None)) == COMMON
    kg.add_many((say("word", f"more{n}") for n in range(200)), graph="team")
    scores = [score for _, score in scored(kg, "word", limit=None)]
    assert (len(scores), scores) == (COMMON + 200, sorted(scores, reverse=True))
    kg.erase("iri://f/0")
    with graphknow.open(kg.path, agent="ann") as fresh:
        assert scored(kg.as_agent("ann"), "word pad", limit=None) == scored(fresh, "word pad", limit=None)


def test_the_past_answers_as_it_did(kg, clock):
    kg.add_many([say("red fox", 1), say("red hen", 2), say("blue fox den", 3)])
    then, before = clock.now, scored(kg, "red fox")
    clock.advance(hours=1)
    kg.retract("iri://f/1")
    kg.add(say("red red fox", 4))
    assert found(kg, "red fox")[0] == "4"
    assert scored(kg.at(then), "red fox") == before
    list_the_tail(kg)
    assert scored(kg.at(then), "red fox") == before


def test_a_document_is_found_by_its_current_version_and_not_by_its_context(kg):
    context = {"@vocab": "https://zebra.example/"}
    kg.put({"@context": context, "@id": "iri://f/doc", "summary": "old words"})
    kg.put({"@context": context, "@id": "iri://f/doc", "summary": "new words"})
    assert [found(kg, text) for text in ("old", "words", "zebra")] == [[], ["doc"], []]
    assert found(kg, "old", history=True) == ["doc"]


def test_labels_of_loaded_rdf_are_found_by_those_who_may_read_them(kg, clock, tmp_path):
    file = tmp_path / "terms.ttl"
    file.write_text(
        '<iri://f/pa> <http://www.w3.org/2000/01/rdf-schema#label> "PostalAddress",'
        ' "postal \\"address\\""@en ;'
        ' <urn:x:other> "unlabelled" .'
    )
    kg.load(file, graph="terms")
    (hit,) = kg.search("postal address")
    assert (hit.id, hit.graph, hit.record, hit.to_json()["kind"]) == (
        "iri://f/pa",
        "graph:terms",
        None,
        "label",
    )
    assert kg.recall("postal").startswith('[loaded] iri://f/pa: {"label": ["PostalAddress", ')
    assert (
        kg.search("unlabelled")
        == kg.search("postal", type="memo")
        == kg.as_agent("ann").search("postal")
        == []
    )
    then = clock.now
    clock.advance(hours=1)
    kg.update("DELETE WHERE { GRAPH <graph:terms> { ?s ?p ?o } }")
    assert found(kg, "postal") == []
    assert found(kg.at(then), "postal") == found(kg, "postal", history=True) == ["pa"]


@pytest.mark.parametrize("listed", [False, True])
def test_an_erased_fact_leaves_no_word_and_no_count(kg, listed):
    with graphknow.open() as never:
        for store in (kg, never):
            store.add_many([say("kept words", 1), say("other things", 2)])
        kg.add(say("words xylophonist", 3))
        for store in (kg, never) if listed else ():
            list_the_tail(store)
        assert found(kg, "xylophonist") == ["3"]
        kg.erase("iri://f/3")
        assert found(kg, "xylophonist", history=True) == []
        assert scored(kg, "kept words xylophonist") == scored(never, "kept words xylophonist")
    assert not any(b"xylophon" in file.read_bytes() for file in kg.path.rglob("*") if file.is_file())


@pytest.mark.slow
def test_threads_find_what_they_have_just_written(kg):
    def write_and_find(n):
        kg.add(say(f"word{n}", n))
        return found(kg, f"word{n}")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_and_find, range(300))) == [[str(n)] for n in range(300)]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"text": None}, Invalid, "text: expected"),
        ({"text": "x" * 20_001}, LimitExceeded, "20,000"),
        ({"text": "x", "limit": -1}, Invalid, "limit"),
        ({"text": "x", "prodcer": "a"}, Invalid, "Did you mean producer"),
    ],
)
def test_a_wrong_call_is_named(kg, arguments, error, message):
    with pytest.raises(error, match=message):
        kg.search(**arguments)


@pytest.mark.slow
def test_a_title_finds_its_paper_or_its_twin(kg, shared):
    folder = shared / "data/papers"
    lines = [
        line for name in ("dblp", "acm") for line in (folder / f"{name}.jsonl").read_bytes().splitlines()
    ]
    papers = list(map(json.loads, lines))
    kg.add_many(papers)
    same = {paper["fact_id"]: {paper["fact_id"]} for paper in papers}
    with (folder / "same.csv").open() as file:
        for pair in list(csv.reader(file))[1:]:
            same.update(dict.fromkeys(pair, frozenset(pair)))
    holders = defaultdict(set)
    for paper in papers:
        holders[re.sub(r"\W+", "", paper["payload"]["title"].lower())].add(paper["fact_id"])
    distinct = [ids for ids in holders.values() if ids <= same[min(ids)]]
    asked = [(kg.get(id).payload["title"], same[id]) for ids in distinct for id in ids]
    missed = [title for title, right in asked if kg.search(title, 1)[0].id not in right]
    assert len(asked) > 4500
    assert len(missed) <= len(asked) / 100, missed


@pytest.mark.slow
def test_the_command_sees_another_process_and_keeps_stored_text_as_text(kg):
    kg.add(say("pad " * 200 + "rate limit \x1b[2J\nforged row " + "pad " * 200, 1))
    out = ok("search", "rate", "limits", store=kg.path).out
    assert out.startswith("iri://f/1  ")
    assert "rate limit" in " ".join(out.split())
    assert "\x1b" not in out
    assert all(line.startswith("  ") and len(line) <= 80 for line in out.splitlines()[1:])
    (hit,) = invoke("search", "rate", "--type", "memo", "--json", store=kg.path).json
    assert (hit["id"], hit["kind"], hit["score"] > 0) == ("iri://f/1", "fact", True)
    assert invoke("search", "absent", store=kg.path) == (0, "", "Nothing matches.\n")
