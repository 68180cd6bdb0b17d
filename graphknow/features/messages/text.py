"""`add_text`: stores a document's passages, and compares them with its previous version."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from rapidfuzz.fuzz import ratio

from graphknow.caller import Caller
from graphknow.errors import Invalid, LimitExceeded, NotFound, shown
from graphknow.features.facts.add import Added
from graphknow.features.facts.previous_load import real_path
from graphknow.features.messages.sequence import Entry, Item, Plan, common_entries, update
from graphknow.formats.files import PathLike, read_text
from graphknow.formats.passages import passages_in
from graphknow.model import jsontext, limits
from graphknow.model.ids import digits_of, keyed_id
from graphknow.model.iri import resolve
from graphknow.model.sequences import DOCUMENTS, PASSAGE
from graphknow.model.times import Duration

# How many of the replaced passages a new one is compared with.
_NEAREST = 20
# The share of its text, in percent, by which a passage is known under another heading.
_EDIT_KEEPS = 70


def add_text(
    caller: Caller,
    path: PathLike | None,
    text: str | None,
    name: str | None,
    envelope: Mapping[str, Any],
    graph: str | None,
    wait: Duration | None,
) -> Added:
    if (path is None) == (text is None):
        raise Invalid("add_text takes the path of a file, or text=. Give one of the two.")
    if isinstance(path, str) and len(path.split()) > 1 and not os.path.lexists(os.path.expanduser(path)):  # noqa: PTH111
        raise NotFound(
            f"path: there is no file {shown(path)}. If that is the text itself, pass it as text= (--text)."
        )
    if path is not None:
        text = read_text(path, limits.RECORD_BYTES)
    if not isinstance(text, str):
        raise Invalid(f"text: expected Markdown or plain text, not {shown(text)}.")
    if len(text) > limits.RECORD_BYTES:
        raise LimitExceeded(f"text: longer than the limit of {limits.RECORD_BYTES:,} characters. Split it.")
    text = jsontext.capture({"text": text})[0]["text"]
    document = _document(caller, path, text, name)
    shared = {key: value for key, value in envelope.items() if value is not None}
    shared |= {"semantic_type": PASSAGE, "provenance": {"source_fact_ids": [document]}}
    items = []
    for at, (heading, body) in enumerate(passages_in(text)):
        payload = {"heading": heading, "text": body} if heading else {"text": body}
        items.append(Item(shared | {"payload": payload}, (heading, body), at))
    return update(caller, {document: items}, compare, graph, wait)


def _document(caller: Caller, path: PathLike | None, text: str, name: str | None) -> str:
    if name is not None:
        return resolve(name, DOCUMENTS, "name")
    if file := real_path(path):
        return Path(file).as_uri()
    with caller.read() as view:
        return DOCUMENTS + digits_of(keyed_id(view.secret, view.access.actor.encode(), text.encode()))[:16]


def compare(stored: list[Entry], given: list[Entry]) -> Plan:
    """A new passage replaces one in its place that has its heading or most of its text."""
    pairs = common_entries(stored, given)
    bounds = [(-1, -1), *sorted(pairs.items()), (len(given), len(stored))]
    for (at, index), (next_at, next_index) in pairwise(bounds):
        for new in range(at + 1, next_at):
            nearest = range(index + 1, min(next_index, index + 1 + _NEAREST))
            score, old = max(((_likeness(stored[old], given[new]), -old) for old in nearest), default=(0, 0))
            if score >= _EDIT_KEEPS:
                pairs[new] = index = -old
    return Plan(pairs, tuple(sorted(set(range(len(stored))) - set(pairs.values()))))


def _likeness(old: Entry, new: Entry) -> float:
    if not old.payload:
        return 0
    same_heading = old.payload.get("heading") == new.payload.get("heading")
    return ratio(old.payload["text"], new.payload["text"]) + _EDIT_KEEPS * same_heading
