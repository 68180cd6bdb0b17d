import json
import random
from datetime import UTC, datetime

import pytest

from graphknow import Conflict, Invalid


def chat(*texts, first="user"):
    roles = ("user", "assistant") if first == "user" else ("assistant", "user")
    return [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]


def turns(kg, conversation="c"):
    found = kg.find(type="message", subject=f"iri://conversation/{conversation}")
    return sorted(found, key=lambda each: each.payload["position"])


def said(kg, conversation="c"):
    return [each.payload["text"] for each in turns(kg, conversation)]


def counts(added):
    return added.added, added.updated, added.unchanged


SYSTEM = {"role": "system", "content": "You book trains. Today is 4 January."}
TRIP = chat("I need a train to Kyoto.", "On Friday?", "yes", "First class?", "yes", "It is booked.")
TEXTS = [each["content"] for each in TRIP]


def test_a_turn_has_its_speaker_time_conversation_and_order(kg):
    own = {"fact_id": "iri://chat/2", "timestamp": "2023-05-08T13:56:00", "conversation": "other"}
    kg.add_messages(
        [{"role": "user", "name": "Ann", "content": "Hi"}, {"name": "Bo", "content": "Hello", **own}], "c"
    )
    assert turns(kg)[0].payload == {"speaker": "Ann", "role": "user", "text": "Hi", "position": 1}
    fact = kg.get("iri://chat/2")
    assert fact.payload == {"speaker": "Bo", "text": "Hello", "position": 1}
    assert (fact.subject, fact.timestamp) == (
        "iri://conversation/other",
        datetime(2023, 5, 8, 13, 56, tzinfo=UTC),
    )


@pytest.mark.parametrize("conversation", ["c", None])
def test_a_longer_transcript_adds_only_its_new_turns(kg, conversation):
    for size in range(1, len(TRIP) + 1):
        assert counts(kg.add_messages(TRIP[:size], conversation)) == (1, 0, size - 1)
    assert counts(kg.add_messages(TRIP, conversation)) == (0, 0, 6)
    assert counts(kg.add_messages(TRIP[:2], conversation)) == (0, 0, 2)
    assert counts(kg.add_messages(TRIP[1:4], conversation)) == (0, 0, 3)
    assert said(kg, conversation or "default") == TEXTS


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_second_yes_is_kept_when_only_new_turns_are_sent(kg, size):
    for at in range(0, len(TRIP), size):
        kg.add_messages([SYSTEM, *TRIP[at : at + size]], "c")
    assert said(kg) == [SYSTEM["content"], *TEXTS]


def test_an_exchange_that_begins_or_ends_as_an_earlier_one_is_new(kg):
    exchanges = [
        ("continue", "Step 1 is done."),
        ("continue", "Step 2 is done."),
        ("Save.", "ok"),
        ("Send.", "ok"),
    ]
    for each in exchanges:
        assert counts(kg.add_messages(chat(*each), "c")) == (2, 0, 0)
    assert said(kg) == [text for each in exchanges for text in each]


def test_ids_and_times_tell_equal_turns_apart(kg):
    for key, values in (
        ("id", "ab"),
        ("timestamp", ("2027-01-01", "2027-01-02")),
        ("fact_id", ("iri://chat/1", "iri://chat/2")),
    ):
        for value in (*values, *values):
            kg.add_messages([{"role": "user", "content": "yes", key: value}], key)
        assert said(kg, key) == ["yes", "yes"]


def test_a_window_with_a_prompt_and_a_summary(kg):
    kg.add_messages([SYSTEM, *TRIP[:4]], "c")
    summary = {"role": "user", "content": "Summary: a trip is being planned."}
    assert counts(kg.add_messages([SYSTEM, summary, *TRIP[1:]], "c")) == (3, 0, 4)
    assert said(kg) == [SYSTEM["content"], TEXTS[0], summary["content"], *TEXTS[1:]]
    today = {"role": "system", "content": "You book trains. Today is 5 January."}
    assert counts(kg.add_messages([today, *TRIP[4:], *chat("Thanks.")], "c")) == (1, 1, 2)
    assert said(kg)[0] == today["content"]


def test_any_run_of_windows_gives_the_transcript(kg):
    chance = random.Random(1)
    texts = [chance.choice(["yes", "ok", f"thing {at}"]) if at % 3 else f"topic {at}" for at in range(60)]
    whole, end = chat(*texts), 0
    while end < len(whole):
        start, end = max(0, end - chance.randint(3, 8)), end + chance.randint(0, 4)
        kg.add_messages(whole[start:end], "c")
    assert said(kg) == texts


@pytest.mark.parametrize(
    ("at", "text"), [(0, "I need a train to Osaka."), (2, "no, on Monday"), (5, "It is booked for you.")]
)
def test_an_edited_turn_supersedes_its_earlier_version(kg, clock, at, text):
    kg.add_messages(TRIP, "c")
    before, edited = turns(kg)[at], [*TEXTS[:at], text, *TEXTS[at + 1 :]]
    clock.advance(hours=1)
    assert counts(kg.add_messages(chat(*edited), "c")) == (0, 1, 5)
    assert said(kg) == edited
    assert kg.get(before.id).replaced_by == turns(kg)[at].id
    assert counts(kg.add_messages(chat(*edited), "c")) == (0, 0, 6)


def test_a_transcript_that_takes_another_way_loses_nothing(kg):
    kg.add_messages(TRIP, "c")
    assert counts(kg.add_messages(chat(*TEXTS[:2], "Make that Monday", "Which hour?"), "c")) == (2, 0, 2)
    assert said(kg) == [*TEXTS, "Make that Monday", "Which hour?"]


def test_earlier_turns_that_come_later_go_first(kg):
    kg.add_messages(TRIP[3:], "c")
    assert counts(kg.add_messages(TRIP, "c")) == (3, 0, 3)
    assert said(kg) == TEXTS


def test_an_id_finds_its_turn_and_a_fact_id_never_changes(kg):
    kg.add_messages(
        [
            {"role": "user", "content": "one", "id": "a"},
            {"role": "user", "content": "two", "fact_id": "iri://chat/b"},
        ],
        "c",
    )
    assert counts(kg.add_messages([{"role": "user", "content": "first", "id": "a"}], "c")) == (0, 1, 0)
    with pytest.raises(Conflict, match="chat/b is taken"):
        kg.add_messages([{"role": "user", "content": "second", "fact_id": "iri://chat/b"}], "c")
    assert said(kg) == ["first", "two"]


def test_what_was_retracted_erased_or_forgotten_does_not_come_back(kg):
    kg.add_messages([SYSTEM, *TRIP], "c")
    first = turns(kg)
    kg.erase(first[0].id)
    kg.erase(first[2].id)
    kg.retract(first[4].id)
    kg.forget("Kyoto")
    added = kg.add_messages([SYSTEM, *TRIP, *chat("Thanks.")], "c")
    assert (added.added, added.updated) == (1, 0)
    assert not {SYSTEM["content"], TEXTS[0], TEXTS[1], TEXTS[3]} & set(said(kg))
    assert kg.check().ok


def test_a_private_conversation_is_not_made_public_by_default(kg):
    ann, bo = kg.as_agent("ann"), kg.as_agent("bo")
    ann.add_messages(TRIP[:2], "c", graph="private")
    with pytest.raises(Invalid, match="graph="):
        ann.add_messages(TRIP, "c")
    assert counts(bo.add_messages(TRIP, "c")) == (6, 0, 0)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("hello", "a message is a JSON object"),
        ({"role": "user", "text": "hi"}, "content is missing"),
        ({"content": "hi"}, "role and name are missing"),
        ({"role": 3, "content": "hi"}, "role: expected text"),
        ({"role": "user", "content": "hi", "timestamp": "soon"}, "timestamp"),
        ({"role": "user", "content": "hi", "fact_id": "gk-1"}, "fact_id"),
        ({"role": "user", "content": "hi", "conversation": []}, "conversation"),
    ],
)
def test_a_bad_message_is_named_and_nothing_is_stored(kg, bad, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        kg.add_messages([*TRIP, bad], "c")
    assert refusal.value.position == 6
    assert not kg.find()


@pytest.mark.slow
def test_locomo_loads_once(kg, shared):
    messages = [
        json.loads(line) for line in (shared / "data/locomo/26.messages.jsonl").read_text().splitlines()
    ]
    assert counts(kg.add_messages(messages[:100])) == (100, 0, 0)
    assert counts(kg.add_messages(messages)) == (len(messages) - 100, 0, 100)
    assert kg.get("iri://chat/26/D1-3").payload["position"] == 3


def test_turns_are_no_rivals_and_a_conversation_is_no_entity(kg):
    kg.relate("trip", "to", "kyoto")
    for agent, turns in (("ann", TRIP[:3]), ("bo", TRIP[3:])):
        assert kg.as_agent(agent).add_messages(turns, "Trip").similar == ()
    assert kg.conflicts.list() == kg.entities.similar() == []


def test_forgetting_a_speaker_erases_their_turns(kg):
    transcript = [{"name": "Ann Lee", "content": "I have an allergy."}, {"name": "Bo", "content": "Noted."}]
    kg.add_messages(transcript, "c")
    assert len(kg.forget("ann lee").erased) == kg.add_messages(transcript, "c").deprecated == 1
    assert said(kg) == ["Noted."]


def test_a_conversation_goes_on_in_a_branch(kg):
    kg.add_messages(TRIP[:4], "c")
    branch, edited = kg.branch("try"), [*TEXTS[:2], "no", *TEXTS[3:]]
    assert counts(branch.add_messages(chat(*edited), "c")) == (2, 1, 3)
    assert (said(branch), said(kg)) == (edited, TEXTS[:4])
    kg.branches.merge("try")
    assert counts(kg.add_messages(chat(*edited), "c")) == (0, 0, 6)
