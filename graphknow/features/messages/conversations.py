"""`add_messages`: tells which turns of a transcript are stored already.

A transcript may be whole, a window on the latest turns, or only the new ones, and any turn may say what an
earlier one said. Where the turns leave that open, they count as new: a repeat costs less than a loss.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

from rapidfuzz.fuzz import ratio

from graphknow.caller import Caller
from graphknow.errors import Conflict, GraphknowError, Invalid, shown
from graphknow.features.facts.add import Added
from graphknow.features.messages.sequence import Entry, Item, Plan, common_entries, update
from graphknow.formats.messages import Turn, read_turn
from graphknow.model import jsontext
from graphknow.model.iri import record_id, resolve
from graphknow.model.sequences import CONVERSATIONS, MESSAGE
from graphknow.model.times import Duration, parse_time

DEFAULT = "default"
# Turns with this many characters between them are not repeated by chance.
_TELLING_LENGTH = 40
# The share of its text, in percent, that an edit keeps.
_EDIT_KEEPS = 60
_COMPARED_LENGTH = 5000

Pairs = dict[int, int]


def add_messages(
    caller: Caller,
    messages: object,
    conversation: str | None,
    envelope: Mapping[str, Any],
    graph: str | None,
    wait: Duration | None,
) -> Added:
    if (
        isinstance(messages, Mapping | str | bytes)
        or not isinstance(messages, Iterable)
        or hasattr(messages, "model_dump")
    ):
        raise Invalid(f"messages: expected a list of messages, not {shown(messages)}. Put one in a list.")
    speller, sequences = caller.speller(), dict[str, list[Item]]()

    def subject_of(name: object) -> str:
        name = str(name) if type(name) is int or hasattr(name, "urn") else name
        return resolve(speller.spelt(name), CONVERSATIONS, "conversation")

    usual = subject_of(DEFAULT if conversation is None else conversation)
    for number, message in enumerate(messages):
        try:
            if isinstance(message, GraphknowError):
                raise message
            if turn := read_turn(message):
                subject = usual if turn.conversation is None else subject_of(turn.conversation)
                sequences.setdefault(subject, []).append(_item(turn, envelope, number))
        except GraphknowError as error:
            raise type(error)(error.cause, number) from None
    # Unrelated chats meet in the default conversation, and one must not pass for an edit of another.
    finds_edits = CONVERSATIONS + DEFAULT not in sequences
    return update(caller, sequences, partial(compare, finds_edits=finds_edits), graph, wait)


def _item(turn: Turn, envelope: Mapping[str, Any], number: int) -> Item:
    payload: dict[str, Any] = {"speaker": turn.name or turn.role, "text": turn.text}
    if turn.name and turn.role:
        payload["role"] = turn.role
    if turn.tool_calls:
        payload["tool_calls"] = turn.tool_calls
    fact_id = None if turn.fact_id is None else record_id(turn.fact_id, "fact_id")
    own = {"semantic_type": MESSAGE, "payload": payload, "timestamp": turn.timestamp, "fact_id": fact_id}
    fact = jsontext.capture_fact(
        {key: value for key, value in {**own, **envelope}.items() if value is not None}
    )[0]
    time = parse_time(fact["timestamp"], "timestamp") if "timestamp" in fact else None
    content = jsontext.dumps(fact["payload"], sort=True), time, turn.call_ids
    return Item(fact, content, number, fact_id or turn.id)


def compare(stored: list[Entry], given: list[Entry], finds_edits: bool) -> Plan:
    pairs = _by_id(stored, given)
    taken = set(pairs.values())

    def pair(at: int, index: int) -> None:
        # Whoever gives a fact_id expects a fact that has it.
        if at not in pairs and index not in taken and "fact_id" not in given[at].fact:
            pairs[at] = index
            taken.add(index)

    # The system prompt comes with every window, so it tells nothing about the turns around it.
    prompts = {each.content for each in (*stored, *given) if _is_prompt(each)}
    old, new = (
        [at for at, each in enumerate(side) if each.content not in prompts] for side in (stored, given)
    )
    for at, index in _aligned([stored[at] for at in old], [given[at] for at in new], finds_edits).items():
        pair(new[at], old[index])
    known = defaultdict(list)
    for index in sorted(set(range(len(stored))) - set(old) - taken, reverse=True):
        known[stored[index].content].append(index)
    for at, entry in enumerate(given):
        if at not in pairs and known.get(entry.content):
            pair(at, known[entry.content].pop())
    if finds_edits and stored and _is_prompt(given[0]) and _is_edit(stored[0], given[0]):
        pair(0, 0)
    return Plan(pairs)


def _by_id(stored: list[Entry], given: list[Entry]) -> Pairs:
    known, pairs = {each.id: index for index, each in enumerate(stored) if each.id}, {}
    for at, entry in enumerate(given):
        if entry.id in known:
            pairs[at] = index = known.pop(entry.id)
            if "fact_id" in entry.fact and stored[index].content != entry.content:
                raise Conflict(
                    f"fact_id: {entry.fact['fact_id']} is taken by other content, and facts never change. "
                    "Give the message an id instead, so that an edit supersedes it."
                )
    return pairs


def _aligned(stored: list[Entry], given: list[Entry], finds_edits: bool) -> Pairs:
    old, new = [each.content for each in stored], [each.content for each in given]
    # Some frameworks give the whole history new ids on each call.
    if 1 < len(old) < len(new) and old == new[: len(old)]:
        return {at: at for at in range(len(old))}

    def but_other_ids(pairs: Pairs) -> Pairs:
        return {at: index for at, index in pairs.items() if len({given[at].id, stored[index].id} - {0}) < 2}

    size = next(
        size
        for size in range(min(len(old), len(new)), -1, -1)
        if not size or (old[-size] == new[0] and old[-size:] == new[:size])
    )
    overlap = but_other_ids({at: len(old) - size + at for at in range(size)})
    if len(overlap) == len(new):
        return overlap
    common = but_other_ids(common_entries(stored, given))
    if len(common) <= len(overlap) or not _is_no_chance(stored, given, common):
        return overlap
    return common | _edits(stored, given, common) if finds_edits else common


def _is_no_chance(stored: list[Entry], given: list[Entry], common: Pairs) -> bool:
    """Whether the turns in common show that the transcript tells of the stored ones again."""
    if any(given[at].id and given[at].id == stored[index].id for at, index in common.items()):
        return True
    said = [given[at].payload for at in common]
    is_long = sum(len(each["text"]) for each in said) >= _TELLING_LENGTH
    if 0 not in common:
        speakers = {each["speaker"] for each in said if each.get("role", each["speaker"]) != "tool"}
        return len(speakers) > 1 and (is_long or len(said) > 2)
    signs = len(said) + is_long * (len(given) > 1) + (common[0] == 0)
    return signs > 2 or "timestamp" in given[0].fact


def _edits(stored: list[Entry], given: list[Entry], common: Pairs) -> Pairs:
    """A turn in the place of a stored one, with the same turns around it or much of the same text."""
    edits = {}
    first, its_index = min(common.items())
    # Before the first turn in common, a window may hold a summary of what it leaves out.
    start = [(-1, its_index - first - 1)] if its_index >= first else []
    bounds = [*start, *sorted(common.items()), (len(given), len(stored))]
    for (at, index), (next_at, next_index) in pairwise(bounds):
        is_framed = at >= 0 and next_at < len(given) and next_at - at == next_index - index
        for new, old in zip(range(at + 1, next_at), range(index + 1, next_index), strict=False):
            same_speaker = stored[old].payload.get("speaker") == given[new].payload["speaker"]
            if _is_edit(stored[old], given[new]) or (is_framed and same_speaker):
                edits[new] = old
    return edits


def _is_prompt(entry: Entry) -> bool:
    return entry.payload.get("role", entry.payload.get("speaker")) == "system"


def _is_edit(old: Entry, new: Entry) -> bool:
    before, after = (each.payload.get("text", "")[:_COMPARED_LENGTH] for each in (old, new))
    is_another = len({old.id, new.id} - {0}) > 1 or old.fact.get("timestamp") != new.fact.get("timestamp")
    if is_another or not before or old.payload["speaker"] != new.payload["speaker"]:
        return False
    return bool(after.startswith(before) or ratio(before, after) >= _EDIT_KEEPS)
