"""`entities.similar`: the names that may be one entity, by spelling, labels and values.

Only names that share a key or a rare value are compared, so the work grows with the number of names.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations
from math import prod
from typing import Any

import pyoxigraph as ox

from graphknow.caller import Caller
from graphknow.features.duplicates.exact import Item
from graphknow.model.context import RDF
from graphknow.model.fields import link_target
from graphknow.model.filters import read_limit
from graphknow.model.iri import IRI, entity_iri, is_derived
from graphknow.model.record import Record
from graphknow.model.results.candidate import Candidate
from graphknow.model.text.spelling import (
    ONLY_SOUGHT,
    Likeness,
    Spelling,
    keys_of,
    likeness,
    name_in,
    spelling_of,
)
from graphknow.store import records
from graphknow.store.indexes.spellings import names_of
from graphknow.store.view import View

_LEAST_SCORE = 0.5
_LABEL = re.compile(
    r"(?i)(?:(?:pref|alt|alternate|display|full|legal|official|short|company|trade)[_ ]?)?(?:label|name)s?"
    r"|alias(?:es)?|aka|also_known_as"
)
# The fields whose values tell one entity from all others, and the values that do so in any field.
_IDENTIFYING = re.compile(
    r"(?i)(?:^|\.)(?:id|identifier|(?:tax|vat|company|employee|customer|registration)_?(?:id|no|number)|vat"
    r"|ticker|isin|lei|duns|cik|orcid|doi|isbn|iban|e?mail|mbox|(?:tele)?phone|homepage|website|domain|sameas)$"
)
_IDENTIFIER = re.compile(r"[^\s@]+@[^\s@]+|[a-z]{1,6}-?[0-9]{6,}")
_NAME = re.compile(r"(?<=[/#:])[^/#:]*$")
_LONGEST_VALUE = 200
# A value that more entities have says nothing of any two.
_MOST_HOLDERS = 4
# Under a key that very many names share, each is compared with those next to it in the alphabet.
_WINDOW = 20
_MOST_VALUES_NAMED = 3
_MOST_IN_FIELD = 8

Pair = tuple[str, str]


class _Entities:
    """What the live records that the caller may read say of each entity."""

    def __init__(self, view: View) -> None:
        # Each text that an entity goes by, and whether that is a label.
        self.texts: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        self.holders: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        # The values of each entity by field, and the agent that first gave it one.
        self.profiles: dict[str, tuple[str, defaultdict[str, list[object]]]] = {}
        self._aliases = view.aliases.mapping
        self._names: set[str] = set()
        facts = set()
        for record in records.all_live(view):
            self._names.update(names_of(record))
            if record.header["kind"] == "fact":
                facts.add(record.header["id"])
                self._read_fact(record)
            else:
                self._read_triples(record)
        self._names.update(alias for alias, entity in self._aliases.items() if entity in self._names)
        for name in self._names - facts:
            if not name.startswith("urn:uuid:"):
                self.texts[self.entity_of(name)][name_in(name)] = False

    def entity_of(self, name: str) -> str:
        return self._aliases.get(name, name)

    def _read_fact(self, fact: Record) -> None:
        if not (subject := fact.detail.get("subject")):
            return
        if "link" in fact.detail:
            value = link_target(fact.content["object"]) or fact.content["object"]
            if isinstance(value, IRI):
                self._names.add(value)
            self._note(fact, subject, _field(entity_iri(fact.content["predicate"]["@id"])), value)
        else:
            for path, value in _values(fact.content):
                self._note(fact, subject, path, value)

    def _read_triples(self, record: Record) -> None:
        triples = ox.parse(record.stored_triples, ox.RdfFormat.N_TRIPLES, lenient=True)
        for subject, predicate, value, _ in triples:
            if isinstance(subject, ox.NamedNode) and not is_derived(subject.value):
                self._names.add(subject.value)
                if isinstance(value, ox.Literal):
                    self._note(record, subject.value, _field(predicate.value), value.value)
                elif isinstance(value, ox.NamedNode) and predicate.value != RDF + "type":
                    self._note(record, subject.value, _field(predicate.value), IRI(value.value))

    def _note(self, record: Record, subject: str, field: str, value: Any) -> None:
        if value is not None and not isinstance(value, IRI):
            if (entity := self.entity_of(subject)) not in self.profiles:
                self.profiles[entity] = record.header["owner"], defaultdict(list)
            if len(known := self.profiles[entity][1][field]) < _MOST_IN_FIELD and value not in known:
                known.append(value)
        if isinstance(value, IRI):
            value = IRI(self.entity_of(value))
        elif type(value) is int and _IDENTIFYING.search(field):
            value = str(value)
        if not isinstance(value, str) or not 0 < len(value) <= _LONGEST_VALUE:
            return
        if _LABEL.fullmatch(field) and not isinstance(value, IRI):
            self.texts[self.entity_of(subject)].setdefault(value, True)
        elif len(holders := self.holders[field.casefold(), value.strip().casefold()]) <= _MOST_HOLDERS:
            holders.add(self.entity_of(subject))


def _values(value: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    """The values in a payload, each with its path. A link is an IRI."""
    if type(value) is list:
        for item in value:
            yield from _values(item, field)
    elif type(value) is dict and not link_target(value):
        for key, item in value.items():
            yield from _values(item, f"{field}.{key}" if field else key)
    else:
        yield field, link_target(value) or value


@lru_cache(maxsize=1024)
def _field(predicate: str) -> str:
    return name_in(predicate)


def _typo_keys(name: Spelling) -> set[str]:
    """Two names that differ in one letter, or in the order of two, have one of these in common."""
    letters = name.letters
    if len(letters) < 4 or name.numbers:
        return set()
    return {f"~{letters}", *(f"~{letters[:at]}{letters[at + 1 :]}" for at in range(len(letters)))}


def _meeting(spelt: dict[str, Spelling]) -> Iterator[Pair]:
    """The texts that share a key. A pair may come more than once."""
    kept: defaultdict[str, list[str]] = defaultdict(list)
    sought: defaultdict[str, list[str]] = defaultdict(list)
    # Nearly every typo key is one name's alone, and needs no list.
    firsts: dict[str, str] = {}
    for text, spelling in spelt.items():
        keeps, seeks = keys_of(text)
        for key in keeps:
            kept[key].append(text)
        for key in _typo_keys(spelling):
            if (first := firsts.setdefault(key, text)) != text:
                kept.setdefault(key, [first]).append(text)
        for key in set(seeks).difference(keeps):
            sought[key].append(text)
    for key, texts in kept.items():
        if len(texts) > 1 and not key.startswith(ONLY_SOUGHT):
            texts.sort(key=lambda text: (sorted(spelt[text].words), text))
            for at, text in enumerate(texts):
                yield from ((text, other) for other in texts[at + 1 : at + 1 + _WINDOW])
        for text in sought.get(key, ()):
            yield from ((text, other) for other in sorted(texts)[:_WINDOW])


def _by_spelling(entities: _Entities, wanted: str | None) -> dict[Pair, Likeness]:
    bearers: defaultdict[str, list[str]] = defaultdict(list)
    for entity, texts in sorted(entities.texts.items()):
        for text in texts:
            bearers[text].append(entity)
    spelt = {text: spelling_of(text) for text in bearers}
    pairs: Iterable[Pair]
    if wanted is None:
        pairs = {*_meeting(spelt), *((text, text) for text, some in bearers.items() if len(some) > 1)}
    else:
        pairs = ((own, text) for own in entities.texts[wanted] for text in spelt)
    best: dict[Pair, Likeness] = {}
    for one, other in pairs:
        like = Likeness(0.95, "the same name") if one == other else likeness(spelt[one], spelt[other])
        if like is None:
            continue
        for first in [wanted] if wanted else bearers[one][:_WINDOW]:
            for second in bearers[other] if wanted or one == other else bearers[other][:_WINDOW]:
                if first != second:
                    found = like
                    if entities.texts[first][one] or entities.texts[second][other]:
                        both = " and ".join(f'"{text}"' for text in sorted({one, other}))
                        found = Likeness(like.score - 0.05, f"by label, {both}: {like.reason}")
                    pair = _ordered(first, second, wanted)
                    best[pair] = max(found, best.get(pair, found))
    return best


def _by_values(entities: _Entities, wanted: str | None) -> dict[Pair, list[Likeness]]:
    found: defaultdict[Pair, list[Likeness]] = defaultdict(list)
    for (field, value), holders in entities.holders.items():
        if 1 < len(holders) <= _MOST_HOLDERS and (wanted is None or wanted in holders):
            is_identifier = _IDENTIFYING.search(field) or _IDENTIFIER.fullmatch(value)
            like = Likeness(
                (0.6 if is_identifier else 0.18) / (len(holders) - 1), f'both have {field} "{value}"'
            )
            for first, second in combinations(holders, 2):
                if wanted in (None, first, second):
                    found[_ordered(first, second, wanted)].append(like)
    return found


def _by_records(entities: _Entities, wanted: str | None) -> dict[Pair, Likeness]:
    """Two sources' entities whose values are near duplicates, as one product is in two catalogues."""
    items: list[tuple[str, Item]] = []
    for entity, (owner, values) in sorted(entities.profiles.items()):
        is_code = any(map(str.isdigit, name_in(entity)))
        # A title names a product or a paper, but Ann and Bob may have one title too.
        if any(_LABEL.fullmatch(field) or (is_code and field.casefold() == "title") for field in values):
            source = f"{owner} {_NAME.sub('', entity)}"
            items.append((entity, Item(len(items), "", source, None, dict(values))))
    if len({item.producer for _, item in items}) < 2:
        return {}
    from graphknow.features.duplicates.near import near_duplicates

    found = {}
    for match in near_duplicates([item for _, item in items]):
        for one, other in combinations(match.items if len(match.items) <= _MOST_HOLDERS else (), 2):
            first, second = items[one.seq][0], items[other.seq][0]
            if one.producer != other.producer and wanted in (None, first, second):
                reason = f"their values are {match.score:.0%} alike"
                found[_ordered(first, second, wanted)] = Likeness(_LEAST_SCORE + match.score / 4, reason)
    return found


def _ordered(one: str, other: str, first: str | None) -> Pair:
    return (one, other) if one == first or (other != first and one < other) else (other, one)


def similar(caller: Caller, name: object, limit: int | None) -> list[Candidate]:
    limit, wanted = read_limit(limit), None if name is None else str(entity_iri(name, "name"))
    with caller.read() as view:
        entities = _Entities(view)
    if wanted:
        text, wanted = name_in(wanted), entities.entity_of(wanted)
        entities.texts[wanted][text] = False
    spelt, shared = _by_spelling(entities, wanted), _by_values(entities, wanted)
    # The labels are among the values, and count once.
    spelt = _by_records(entities, wanted) | spelt
    found = []
    for pair in spelt.keys() | shared.keys():
        by_name, by_value = [spelt[pair]] if pair in spelt else [], sorted(shared.get(pair, ()), reverse=True)
        score = round(1 - prod(1 - each.score for each in by_name + by_value), 2)
        if score >= _LEAST_SCORE:
            reasons = tuple(each.reason for each in by_name + by_value[:_MOST_VALUES_NAMED])
            found.append(Candidate((IRI(pair[0]), IRI(pair[1])), score, reasons))
    return sorted(found, key=lambda each: (-each.score, each.names))[:limit]
