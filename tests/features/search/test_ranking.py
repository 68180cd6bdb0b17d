import json
from datetime import UTC, datetime
from statistics import mean

import pytest
from test_search import found, list_the_tail, say, scored

import graphknow
from graphknow import Invalid
from graphknow.model.text.periods import periods_in
from graphknow.model.times import EARLIEST, LATEST, format_time, from_datetime


@pytest.fixture(params=["unlisted", "listed"])
def settle(request):
    """Records rank the same before and after they enter the indexes."""
    return list_the_tail if request.param == "listed" else lambda kg: None


def chat(kg, conversation, *turns, **options):
    said = [turn.split(": ") for turn in turns]
    timestamp = options.pop("timestamp", "2023-01-01")
    messages = [{"name": name, "content": text, "timestamp": timestamp} for name, text in said]
    return kg.add_messages(messages, conversation, **options)


def texts(kg, question, **options):
    return [hit.record.payload["text"] for hit in kg.search(question, **options)]


def links(kg, question, **options):
    records = [hit.record for hit in kg.search(question, **options)]
    return [(each.subject.split("/")[-1], each.payload["object"]["@id"].split("/")[-1]) for each in records]


def test_a_reply_is_found_by_its_question_but_not_across_conversations(kg, settle):
    chat(kg, "one", "Bo: Hello", "Ann: Hi", "Bo: Fine", "Ann: Good", "Bo: Which instrument?", "Ann: The oboe")
    chat(kg, "two", "Ann: Unrelated")
    chat(kg.as_agent("cy"), "one", "Ann: Another's turn")
    settle(kg)
    assert texts(kg, "instrument") == ["Which instrument?", "The oboe", "Good", "Fine"]


def test_a_retracted_turn_lends_nothing(kg, settle):
    chat(kg, "one", "Bo: Which instrument?", "Ann: The oboe")
    settle(kg)
    kg.retract(kg.search("instrument")[0].id)
    assert texts(kg, "instrument") == []
    assert texts(kg, "instrument", history=True) == ["Which instrument?", "The oboe"]


@pytest.mark.parametrize("position", [10**400, -1.5, "1", None])
@pytest.mark.parametrize("speaker", [{"a": [1]}, "", "x:<", 7])
def test_a_fact_that_only_looks_like_a_turn_is_found(kg, position, speaker):
    payload = {"position": position, "speaker": speaker, "text": ["hello"]}
    kg.add({"semantic_type": "message", "subject": "c", "payload": payload})
    assert '["hello"]' in kg.recall("hello")


def test_a_conversation_lends_to_its_turns(kg):
    filler = ["Bo: Well"] * 4
    chat(kg, "one", "Ann: We left at nine", *filler, "Ann: The ferry was full")
    chat(kg, "two", "Ann: We left at five", *filler, "Ann: The train was full")
    assert next(text for text in texts(kg, "left ferry") if "left" in text) == "We left at nine"


@pytest.mark.parametrize("name", ["Melanie", "melanie's", "Mel", "Melnaie", "Lanie"])
def test_a_named_speakers_turns_come_before_those_that_greet_them(kg, settle, name):
    chat(kg, "one", "Melanie: I adopted a dog")
    chat(kg, "two", "Bo: Melanie, I adopted a cat")
    if name == "Lanie":
        kg.relate("Lanie", "is", "x")
        kg.relate("Melanie", "is", "x")
        kg.entities.merge("Melanie", into="Lanie")
    settle(kg)
    assert texts(kg, f"What did {name} adopt?", type="message")[0] == "I adopted a dog"


def test_a_speakers_name_alone_finds_their_turns(kg):
    chat(kg, "one", "Cy: Peanuts", *["Bo: Well"] * 4)
    assert texts(kg, "What did Cy say?") == ["Peanuts"]


@pytest.fixture
def firms(kg, settle):
    kg.relate("Alexandra", "works_at", "Globex")
    kg.relate("Alexandra", "likes", "Chess")
    kg.relate("Globex", "owns", "Initech")
    kg.relate("Globex", "basedIn", "Oslo")
    kg.relate("Oslo", "basedIn", "Norway")
    kg.relate("Alexandra", "rdfs:label", "The Boss", literal=True)
    for n in range(12):
        kg.relate(f"p{n}", "works_at", f"firm{n}")
        kg.relate(f"firm{n}", "basedIn", f"city{n}")
    settle(kg)
    return kg


@pytest.mark.parametrize("name", ["Alexandra", "Alex", "alexandar", "Elexandra", "Aleksandra", "the boss"])
def test_links_are_followed_for_two_hops_along_the_named_predicates(firms, name):
    best = links(firms, f"Where is the firm based that {name} works at?", limit=2)
    assert set(best) == {("Alexandra", "Globex"), ("Globex", "Oslo")}


def test_the_order_of_the_words_tells_the_direction(kg):
    kg.relate("Ann", "knows", "Bo")
    kg.relate("Cy", "knows", "Ann")
    assert links(kg, "Tell me whom Ann knows")[0] == ("Ann", "Bo")
    assert links(kg, "Tell me who knows Ann")[0] == ("Cy", "Ann")


def test_a_path_between_two_named_entities_comes_before_links_with_similar_names(kg):
    kg.relate("plant", "houses", "fan 1")
    for n in range(1, 9):
        kg.relate(f"fan {n}", "reports", f"cold water valve pressure {n}")
    best = links(kg, "How is plant connected to cold water valve pressure 1?", limit=2)
    assert {subject for subject, _ in best} == {"plant", "fan%201"}


def test_there_is_no_third_hop_and_none_through_a_retracted_link(firms):
    def objects():
        return json.dumps([hit.record.payload for hit in firms.search("Alexandra")])

    assert "Oslo" in objects()
    assert "Norway" not in objects()
    firms.retract(firms.search("Alexandra works")[0].id)
    assert "Oslo" not in objects()


def test_another_number_is_no_typo_and_a_crowded_prefix_names_nothing(kg):
    kg.add_many(say("x", n, subject=f"pump{n}000") for n in range(1, 6))
    assert found(kg, "pmup1000") == ["1"]
    assert found(kg, "pump1001") == found(kg, "pum") == []


def test_a_neighbours_fact_comes_before_a_strangers(kg, settle):
    kg.relate("checkout", "depends_on", "ledger")
    kg.add_many([say("rate limit 5", "near", subject="ledger"), say("rate limit 9", "far", subject="mail")])
    settle(kg)
    ranked = found(kg, "rate limit of what checkout depends on")
    assert ranked.index("near") < ranked.index("far")


@pytest.mark.parametrize("when", ["in May 2023", "on 8 May, 2023", "2023-05-08", "before June 2023"])
def test_a_date_lifts_the_facts_of_its_time(kg, settle, when):
    kg.add_many([say("outage", "may", timestamp="2023-05-08"), say("outage", "july", timestamp="2023-07-01")])
    kg.add(say("price", "then", context={"valid_from": "2023-01-01", "valid_to": "2023-12-31"}))
    kg.add(say("price", "now", timestamp="2023-05-08", context={"valid_from": "2024-01-01"}))
    settle(kg)
    assert found(kg, "outage") == ["july", "may"]
    assert found(kg, f"outage {when}")[0] == "may"
    assert found(kg, f"price {when}")[0] == "then"
    assert found(kg, "outage in May")[0] == "may"
    assert found(kg, "What happened in July 2023?") == ["july"]


def test_what_holds_comes_before_what_has_ended_unless_the_question_asks_for_that(kg, settle):
    kg.predicates.add("lives_in", exclusive=True)
    kg.relate("Ann", "lives_in", "Oslo", valid_from="2022-01-01")
    kg.relate("Ann", "lives_in", "Rome", valid_from="2015-01-01")
    settle(kg)
    now, then = ("Ann", "Oslo"), ("Ann", "Rome")
    assert links(kg, "Where does Ann live?") == links(kg, "Where did Ann live in 2024?") == [now, then]
    assert links(kg, "Where did Ann live before?") == links(kg, "Where did Ann live in 2018?") == [then, now]
    kg.relate("Ann", "lives_in", "Lima", valid_from="2099-01-01")
    assert links(kg, "Where does Ann live?") == [now, ("Ann", "Lima"), then]
    assert "2015-01-01 to 2022-01-01, ENDED" in kg.recall("Where does Ann live?").splitlines()[2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on October 13, 2023", ["2023-10-13", "2023-10-14"]),
        ("the 1st of Feb", ["2026-02-01", "2026-02-02"]),
        ("2023年7月的", ["2023-07-01", "2023-08-01"]),
        ("am 24.12.2021", ["2021-12-24", "2021-12-25"]),
        ("Q4 2025", ["2025-10-01", "2026-01-01"]),
        ("between March 2020 and 2021", ["2020-03-01", "2022-01-01"]),
        ("since 2020", ["2020-01-01", None]),
        ("yesterday", ["2026-03-03", "2026-03-04"]),
        ("last week", ["2026-02-23", "2026-03-02"]),
        ("3 months ago", ["2025-12-01", "2026-01-01"]),
        ("May I see INV-2023, 30 February 20231 or 2023-13-01?", []),
    ],
)
def test_periods(text, expected):
    periods = periods_in(text, from_datetime(datetime(2026, 3, 4, 5, tzinfo=UTC)))
    edges = periods[0] if periods else ()
    assert [None if time in (EARLIEST, LATEST) else format_time(time)[:10] for time in edges] == expected


@pytest.mark.parametrize("hidden", [{"graph": "private"}, {"draft": True}])
def test_hidden_names_labels_links_and_turns_move_nothing(kg, settle, hidden):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    ann.relate("Globex", "owns", "Initech")
    ann.relate("Initech", "makes", "Staplers")
    chat(bob, "one", "Bo: Globex is rich", "Cy: Really")
    questions = [
        "Glob",
        "Globez owns",
        "Globex Two",
        "Bluebird makes",
        "what Cy said of Globex in January 2023",
    ]
    before = [(scored(ann, each), ann.recall(each)) for each in questions]
    for name in ("Globez", "Globe", "Globus", "Globex Two", "Globular"):
        bob.relate(name, "owns", "Globex", timestamp="2023-01-05", **hidden)
    bob.relate("Initech", "label", "Bluebird", literal=True, **hidden)
    bob.add({"semantic_type": "message", "subject": "iri://conversation/one",
             "payload": {"speaker": "Glob", "text": "Globex?", "position": 1.5}}, **hidden)  # fmt: skip
    bob.add_many([say("x")] * 200 * (settle is list_the_tail), **hidden)
    assert [(scored(ann, each), ann.recall(each)) for each in questions] == before


def test_erasing_leaves_no_name_or_label_on_disk(kg):
    ids = [
        kg.relate("Zygmunt", "label", "Quixote", literal=True).id,
        kg.relate("Kept", "knows", "Zygmunt").id,
    ]
    chat(kg, "one", "Xanthippe: Hello")
    kg.relate("Kept", "knows", "Other")
    list_the_tail(kg)
    for id in (*ids, kg.search("hello")[0].id):
        kg.erase(id)
    assert links(kg, "Kepd") == [("Kept", "Other")]
    stored = b"".join(file.read_bytes() for file in kg.path.rglob("*") if file.is_file()).lower()
    assert [name for name in (b"zygmunt", b"quixote", b"xanthippe") if name in stored] == []


def test_loaded_rdf_is_found_by_descriptions_and_along_links(kg):
    kg.update("""PREFIX e: <http://e.org/> INSERT DATA {
        e:Dampener a rdfs:Class ; rdfs:label "Damper" ; skos:definition "Regulates the flow of air" .
        e:Valve rdfs:comment "Stops water" . e:ahu_1 e:feeds e:vav_7 . e:vav_7 e:hasPoint e:probe_3 }""")
    (hit,) = kg.search("what regulates air?")
    assert (hit.id, hit.label, hit.description) == (
        "http://e.org/Dampener",
        "Damper",
        "Regulates the flow of air",
    )
    assert kg.recall("water") == '[loaded] http://e.org/Valve: {"description": "Stops water"}'
    assert kg.recall("points of what ahu_1 feeds").replace("http://e.org/", "").splitlines()[0] == (
        "[loaded] ahu_1 -feeds-> vav_7 -hasPoint-> probe_3"
    )
    assert kg.search("ahu_1", type="memo") == []


def test_pages_neither_repeat_nor_skip_while_others_write(kg, clock):
    kg.add_many(say(f"{'alpha ' * (n % 3)} {'beta ' * (n % 4)} word", n) for n in range(40))
    kg.put({"@id": "iri://f/doc", "text": "word " + "pad " * 50})
    seen, cursor = [], None
    for turn in range(6):
        page = kg.search("alpha beta word", 7, after=cursor)
        seen += [hit.id.removeprefix("iri://f/") for hit in page]
        cursor = page[-1].cursor
        clock.advance(hours=1)
        kg.add_many([say("alpha word" if turn % 2 else "beta beta word")] * 20)
        kg.put({"@id": "iri://f/doc", "text": "alpha beta word", "turn": turn})
        kg.retract(next(hit.id for hit in page if hit.id != "iri://f/doc"))
    assert (sorted(seen), cursor) == (sorted([*map(str, range(40)), "doc"]), None)


@pytest.mark.parametrize("cursor", ["", "x", "é" * 18, "A" * 19, 5])
def test_a_wrong_cursor_is_named(kg, cursor):
    with pytest.raises(Invalid, match="after"):
        kg.search("x", after=cursor)


def by_topic(*topics):
    return lambda texts: [[sum(word in text for word in topic.split()) for topic in topics] for text in texts]


def test_an_embedder_matches_by_meaning_and_another_never_gets_its_vectors(tmp_path):
    with graphknow.open(tmp_path, embedder=by_topic("dog puppy", "car truck model")) as kg:
        kg.add_many([say("a puppy", "pet"), say("a truck", "truck")])
        assert (found(kg, "dog"), found(kg, "dog", semantic=False)) == (["pet"], [])
        assert (kg.semantic.status().embedded, kg.as_agent("ann").search("car")[0].id) == (2, "iri://f/truck")
    with graphknow.open(tmp_path, embedder=by_topic("car truck model", "dog puppy")) as kg:
        assert found(kg, "dog") == ["pet"]
    with graphknow.open(tmp_path) as kg:
        assert found(kg, "dog") == []


@pytest.mark.parametrize("embedder", ["name", lambda texts: [], lambda texts: None, lambda texts: [["a"]]])
def test_a_wrong_embedder_is_named(embedder):
    with pytest.raises(Invalid, match="embedder"), graphknow.open(embedder=embedder) as kg:
        kg.search("x")


@pytest.mark.slow
def test_most_evidence_of_a_real_conversation_is_in_the_top_ten(shared):
    messages, questions = (
        list(map(json.loads, (shared / f"data/locomo/30.{kind}.jsonl").read_bytes().splitlines()))
        for kind in ("messages", "questions")
    )
    with graphknow.open() as kg:
        kg.add_messages(messages)
        tops = [{hit.id for hit in kg.search(each["question"])} for each in questions]
    shares = [mean(id in top for id in each["evidence"]) for each, top in zip(questions, tops, strict=True)]
    assert mean(shares) >= 0.78
