"""When two facts say the same, and how such facts fall into groups whose scopes overlap."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from graphknow.model import jsontext
from graphknow.model.fields import link_target
from graphknow.model.record import Detail, Record
from graphknow.model.scope import Scope, scope_of
from graphknow.model.standing import Ending

_WORD = r"\w+(?:[-'’.,]\w+)*%?"
# Three plain words or more on one line. Anything else may be a code, a path or a formula.
_SENTENCE = re.compile(rf" *((?:{_WORD},? +){{2,}}\w+%?)\.? *")
# Any other first word may be a name or a symbol, whose case counts: Turkey, Mb, A.
_OPENERS = frozenset({"The", "An", "This", "That", "These", "Those", "There", "We", "Our", "They", "Their"})
# A link, or a float that may be a whole number.
_HAS_OTHER_SPELLINGS = re.compile(rb"@id|\.0[,\]}]|e\+?[0-9]+[,\]}]").search


class Item(NamedTuple):
    """What is compared of one fact. `seq` leads back to its record."""

    seq: int
    type: str
    producer: str
    subject: str | None
    payload: dict[str, Any]
    scope: Scope = Scope()
    # Its assumptions, and the fields that the store does not know. These may change what the payload means.
    qualifiers: bytes = b""


class Match(NamedTuple):
    """Facts that say the same. `score` is the similarity of the weakest link that joins them."""

    items: list[Item]
    score: float = 1.0
    exact: bool = True


def item_of(fact: Record, ended: Ending | None = None) -> Item:
    header, detail = fact.header, fact.detail
    said = detail.get("subject"), fact.content, scope_of(detail, ended), _qualifiers(detail)
    return Item(fact.seq, header["type"], header["owner"], *said)


def _qualifiers(detail: Detail) -> bytes:
    extra = {key: value for key, value in detail.get("extra", {}).items() if key != "provenance"}
    parts = [sorted(set(detail.get("assumptions", ()))), detail.get("context", {}), extra]
    return jsontext.dumps(_one_spelling(parts), sort=True) if any(parts) else b""


def content(item: Item, text: Callable[[str], str] = str) -> Hashable:
    """Equal for exact duplicates, whatever their key order; 1.0 is 1."""
    payload = jsontext.dumps(_one_spelling(item.payload, text), sort=True)
    return item.type, item.subject, payload, item.qualifiers


def payload_text(payload: dict[str, Any]) -> bytes:
    """The payload's part of `content`, without a walk through one that has only one spelling."""
    text = jsontext.dumps(payload, sort=True)
    return jsontext.dumps(_one_spelling(payload), sort=True) if _HAS_OTHER_SPELLINGS(text) else text


def normal_form(item: Item) -> Hashable:
    """Equal for facts that differ at most in how a sentence is typed. Only these are merged in bulk."""
    return content(item, _plain_sentence)


def _plain_sentence(text: str) -> str:
    sentence = _SENTENCE.fullmatch(unicodedata.normalize("NFC", text))
    if not sentence:
        return text
    first, *rest = sentence[1].split()
    return " ".join([first.lower() if first in _OPENERS else first, *rest])


def _one_spelling(value: Any, text: Callable[[str], str] = str) -> Any:
    kind = type(value)
    if kind is str:
        return text(value)
    if kind is dict:
        if "@id" in value and (target := link_target(value)):
            return {"@id": str(target)}
        # Under a JSON-LD keyword, text is an IRI or a typed value.
        return {key: _one_spelling(item, str if key[:1] == "@" else text) for key, item in value.items()}
    if kind is list:
        return [_one_spelling(item, text) for item in value]
    return int(value) if kind is float and value.is_integer() else value


def are_exact_duplicates(one: Item, other: Item) -> bool:
    return one.scope.overlaps(other.scope) and content(one) == content(other)


def exact_duplicates(items: Iterable[Item]) -> list[Match]:
    """Groups with the same content, in which every two overlap. Each fact that has a duplicate is in one.

    A fact for the whole year is a duplicate of one for March and of one for May, so it stands in two.
    """
    matches = []
    for members in _alike(items, content):
        if len(members) > 1:
            groups = [group for _, group in _by_scope(members)]
            matches += [Match(group) for group in groups if len(group) > 1]
            matches += map(Match, _pairs_for({group[0].seq for group in groups if len(group) == 1}, members))
    return matches


def coinciding(items: Iterable[Item], key: Callable[[Item], Hashable]) -> Iterator[tuple[Scope, list[Item]]]:
    """Every item once, in groups with one key and a scope in common."""
    for members in _alike(items, key):
        yield from _by_scope(members) if len(members) > 1 else [(members[0].scope, members)]


def _alike(items: Iterable[Item], key: Callable[[Item], Hashable]) -> Iterable[list[Item]]:
    alike: defaultdict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        alike[key(item), item.scope.scenario].append(item)
    return alike.values()


def _in_time(items: list[Item]) -> list[Item]:
    return sorted(items, key=lambda item: (item.scope.start, item.scope.stop, item.seq))


def _by_scope(items: list[Item]) -> Iterator[tuple[Scope, list[Item]]]:
    # In order of their start, an item need only try the latest group of each of its places.
    scopes: list[Scope] = []
    groups: list[list[Item]] = []
    latest: dict[str | None, int] = {}
    for item in _in_time(items):
        places = sorted(item.scope.places)
        tried = [latest.get(place) for place in (*places, None)] + [len(groups) - 1 if groups else None]
        for at in tried:
            if at is not None and (shared := scopes[at].shared_with(item.scope)):
                scopes[at] = shared
                groups[at].append(item)
                break
        else:
            at = len(groups)
            scopes.append(item.scope)
            groups.append([item])
        latest.update(dict.fromkeys(scopes[at].places or [None], at))
    return zip(scopes, groups, strict=True)


def _pairs_for(lonely: set[int], items: list[Item]) -> Iterator[list[Item]]:
    """A partner for each item that fitted no whole group, but overlaps a member of one."""
    anywhere, everywhere = object(), object()
    # By place: the earlier item that lasts longest, and the earlier lonely ones.
    longest: dict[object, Item] = {}
    waiting: defaultdict[object, list[Item]] = defaultdict(list)
    for item in _in_time(items) if lonely else ():
        scope = item.scope
        meets = [*sorted(scope.places), everywhere] if scope.places else [anywhere]
        for place in meets:
            for other in [*waiting.pop(place, ()), *([longest[place]] if place in longest else ())]:
                if not lonely.isdisjoint((item.seq, other.seq)) and scope.overlaps(other.scope):
                    lonely -= {item.seq, other.seq}
                    yield [other, item]
        for place in (*(scope.places or [everywhere]), anywhere):
            if place not in longest or scope.stop >= longest[place].scope.stop:
                longest[place] = item
            if item.seq in lonely:
                waiting[place].append(item)
