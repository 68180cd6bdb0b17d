"""The entities that a question names: by a name or label, by the start of one, or with a typo."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from string import ascii_lowercase
from typing import NamedTuple

from graphknow.features.search.bm25 import Match, Words
from graphknow.model.text.names import LONGEST_NAME, keys_of
from graphknow.model.text.spelling import name_in
from graphknow.model.text.words import tokens_of
from graphknow.store import records
from graphknow.store.indexes.text_index import key_of
from graphknow.store.indexes.text_search import Corpus, Places
from graphknow.store.view import View

# Names are looked for among so many words, and guessed for so many of them.
_MOST_WORDS, _MOST_GUESSES = 64, 3
_MOST_NAMED = 6
# What fits more entities than this names none.
_AMBIGUOUS = 3
_LONGEST_GUESS, _LONGEST_FIRST_TYPO = 6, 3
_SHORTEST_PREFIX, _SHORTEST_TYPO, _TWO_TYPOS = 3, 4, 9
_GUESSED = 0.8
_CAPITALISED = re.compile(r"(?<=\w )[A-Z]\w+")
_NOT_DIGITS = re.compile(r"\D+")

Span = tuple[int, int]
# The words of a name, its entity, and the record that gave it as a label.
Row = tuple[str, str, int]


class Named(NamedTuple):
    """An entity with all its `names`, the canonical one first, and the part of the question that names it."""

    names: list[str]
    spelling: str
    span: range
    matches: list[Match]
    share: float


class _AliasNames:
    """The names of merged entities, which need not stand in any record. Kept until the next merge."""

    def __init__(self, view: View) -> None:
        self._kept: tuple[int, dict[str, list[Row]]] = 0, {}

    def rows(self, view: View) -> dict[str, list[Row]]:
        version, rows = self._kept
        if version != view.aliases.version:
            rows = {}
            for iri in sorted(view.aliases.merged):
                for words in keys_of(name_in(iri)):
                    rows.setdefault(words, []).append((words, iri, 0))
            self._kept = view.aliases.version, rows
        return rows


class _Names:
    def __init__(self, corpus: Corpus, words: Words, places: Places | None) -> None:
        self._corpus, self._words, self._places = corpus, words, places
        self.tokens = words.tokens[:_MOST_WORDS]
        self._aliases = corpus.view.from_rules(_AliasNames).rows(corpus.view)
        self.found: dict[str, Named] = {}

    def text(self, span: Span) -> str:
        return " ".join(self.tokens[slice(*span)])

    def _is_known(self, iri: str, label_in: int) -> bool:
        """The index has the names of every graph, so nothing counts until this has passed it."""
        view, places = self._corpus.view, self._places
        if label_in:
            record = records.shown(view, label_in)
            return record is not None and view.lists(record) and not view.status(record).reason
        if iri in view.aliases.merged or (places is not None and key_of(iri) in places.speakers):
            return True
        return self._corpus.neighbours.is_named(iri, view.seq + 1)

    def take(self, span: Span, rows: Iterable[Row], certainty: float) -> bool:
        """Whether the span names the entities of these rows. A name within a longer one does not count."""
        view, entities = self._corpus.view, dict[str, str]()
        if any(span[0] in each.span and span[1] - 1 in each.span for each in self.found.values()):
            return False
        if not (matches := self._words.among(self.tokens[slice(*span)])):
            return False
        for spelling, iri, label_in in rows:
            if (entity := view.aliases.canonical(iri)) not in entities and self._is_known(iri, label_in):
                entities[entity] = spelling
                if len(entities) > _AMBIGUOUS:
                    return False
        share = certainty * sum(match.share for match in matches)
        for entity, spelling in entities.items():
            named = Named(view.aliases.names(entity), spelling, range(*span), matches, share)
            self.found.setdefault(entity, named)
        return bool(entities)

    def spans(self, longest: int) -> list[Span]:
        """The longest first."""
        count = len(self.tokens)
        return [(at, at + size) for size in range(longest, 0, -1) for at in range(count - size + 1)]

    def exactly(self, texts: Iterable[str]) -> list[Row]:
        texts = list(texts)
        aliases = [row for text in texts for row in self._aliases.get(text, ())]
        return self._corpus.names(f"words {records.AMONG}", records.as_json(texts)) + aliases

    def _starting(self, start: str, shortest: int = 0, longest: int = 1000) -> list[Row]:
        where = "words >= ?1 AND words < ?1 || char(0x10ffff) AND length(words) BETWEEN ?2 AND ?3"
        aliases = [row for text, rows in self._aliases.items() if text.startswith(start) for row in rows]
        return self._corpus.names(where, start, shortest, longest) + aliases

    def guesses(self, at: int, is_unknown: bool) -> Iterator[tuple[Span, list[Row]]]:
        """The names that a word may be part of: longer before shorter, and a typo before a beginning."""
        spans = [span for span in self.spans(_LONGEST_GUESS) if span[0] <= at < span[1]]
        near: dict[str, list[Row]] = {}
        longest = max(len(self.text(span)) for span in spans)
        for span in spans:
            text = self.text(span)
            if is_unknown and len(text) >= _SHORTEST_TYPO:
                if text[0] not in near:
                    near[text[0]] = self._starting(text[0], _SHORTEST_TYPO - 1, longest + 2)
                yield span, self._misspelt(text, near[text[0]] + self._begun_wrongly(text, span, at))
            if span[1] == at + 1 and len(text) >= _SHORTEST_PREFIX and not text[-1].isdigit():
                yield span, self._starting(text)

    def _begun_wrongly(self, text: str, span: Span, at: int) -> list[Row]:
        """The names that differ in the first letter, if that belongs to the doubtful word."""
        if span[0] != at or span[1] - at > _LONGEST_FIRST_TYPO:
            return []
        others = [letter + rest for letter in ascii_lowercase for rest in (text, text[1:])]
        return self.exactly([text[1:], text[1] + text[0] + text[2:], *others])

    def _misspelt(self, text: str, rows: list[Row]) -> list[Row]:
        """The nearest of the rows. Another number makes another name."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        most = 1 + (len(text) >= _TWO_TYPOS)
        near = process.extract(
            text, [row[0] for row in rows], scorer=OSA.distance, score_cutoff=most, limit=None
        )
        digits = _NOT_DIGITS.sub("", text)
        known = [
            (edits, rows[at])
            for words, edits, at in near
            if _NOT_DIGITS.sub("", words) == digits and self._is_known(*rows[at][1:])
        ]
        return sorted(row for edits, row in known if edits == min(known)[0])


def named_in(corpus: Corpus, text: str, words: Words, places: Places | None) -> list[Named]:
    """Those with the largest share of the question come first."""
    names = _Names(corpus, words, places)
    spans = names.spans(LONGEST_NAME)
    rows: dict[str, list[Row]] = {}
    for row in names.exactly(map(names.text, spans)):
        rows.setdefault(row[0], []).append(row)
    for span in spans if rows else ():
        if names.text(span) in rows:
            names.take(span, rows[names.text(span)], 1)

    # A word that the store has is taken as it stands, unless it is written as a name.
    unknown = {token for match in words.matches if not len(match.keys) for token in match.term.tokens}
    capitalised = set(tokens_of(" ".join(_CAPITALISED.findall(text))))
    taken = {at for each in names.found.values() for at in each.span}
    doubtful = [
        at for at, token in enumerate(names.tokens) if token in unknown | capitalised and at not in taken
    ]
    for at in sorted(doubtful, key=lambda at: names.tokens[at] not in capitalised)[:_MOST_GUESSES]:
        guesses = names.guesses(at, names.tokens[at] in unknown)
        any(names.take(span, found, _GUESSED) for span, found in guesses if found)

    def is_inside(named: Named) -> bool:
        return any(set(named.span) < set(other.span) for other in names.found.values())

    found = [named for named in names.found.values() if not is_inside(named)]
    return sorted(found, key=lambda named: -named.share)[:_MOST_NAMED]
