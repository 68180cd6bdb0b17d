"""Long content, cut down to the parts that bear on a question."""

from __future__ import annotations

import re
from typing import Any

from graphknow.model.context import TYPE
from graphknow.model.iri import compact
from graphknow.model.text.words import spelt, terms_of, tokens_of

ELLIPSIS = "…"
# So much of a word's start tells it well enough from others, whatever its ending.
_STEM = 5
_SHORTEST_TEXT = 40
_ITEM = 16
_MOST_TERMS = 64

NOTE = TYPE + "Note"
# What a vault's note has in its id or its body already.
NOTE_BOOKKEEPING = frozenset({"vault", "file", "folder", "links", "embeds"})


def gist(document: dict[str, Any], type: str) -> dict[str, Any]:
    """A document without what its id and type say."""
    repeated = NOTE_BOOKKEEPING if type == NOTE and "vault" in document else frozenset()
    return {
        key: value
        for key, value in document.items()
        if key not in ("@context", "@id", "@type") and key not in repeated
    }


class Excerpts:
    def __init__(self, question: str) -> None:
        terms = terms_of(tokens_of(question))
        self._needles = {"".join(term.tokens)[:_STEM] for term in terms[:_MOST_TERMS]}

    def of(self, value: Any, width: int) -> Any:
        """JSON of about `width` characters. An ellipsis stands wherever something was left out."""
        if isinstance(value, str):
            return self._text(value, max(width, _SHORTEST_TEXT))
        if isinstance(value, list):
            kept = self._share(dict(enumerate(value)), width)
            return [*kept.values(), *([ELLIPSIS] if len(kept) < len(value) else [])]
        if not isinstance(value, dict):
            return value
        if len(value) == 1 and isinstance(value.get("@id"), str):
            return self.of(compact(value["@id"]), width)
        kept = self._share(value, width)
        return kept if len(kept) == len(value) else {**kept, ELLIPSIS: ELLIPSIS}

    def matches(self, text: str) -> int:
        """How many of the question's words a text has."""
        folded = spelt(text).lower().replace(" ", "")
        return sum(needle in folded for needle in self._needles)

    def _share(self, items: dict[Any, Any], width: int) -> dict[Any, Any]:
        """The items that fit, those that match first. Short ones stay whole, and long ones share the rest."""
        texts = {
            key: f"{key} {value}" if isinstance(key, str) else str(value) for key, value in items.items()
        }
        if sum(map(len, texts.values())) <= width:
            return {key: self.of(value, width) for key, value in items.items()}
        chosen: list[Any] = []
        room = width
        for key in sorted(items, key=lambda key: -self.matches(texts[key])):
            room -= min(max(len(texts[key]), _ITEM), 2 * _SHORTEST_TEXT)
            if chosen and room < 0:
                break
            chosen.append(key)
        shares = {}
        for done, key in enumerate(sorted(chosen, key=lambda key: len(texts[key]))):
            shares[key] = min(len(texts[key]), width // (len(chosen) - done))
            width -= shares[key]
        return {key: self.of(value, shares[key]) for key, value in items.items() if key in shares}

    def _text(self, text: str, width: int) -> str:
        if len(text) <= width:
            return text
        step = width // 2
        starts = range(0, len(text) - width + step, step)
        # Among equals, the window whose first half matches shows what follows the match.
        start = max(starts, key=lambda at: sum(self.matches(text[at : at + size]) for size in (width, step)))
        part = text[start : start + width]
        if start:
            part = ELLIPSIS + text[start - len(_word_start(text[max(start - 20, 0) : start])) : start] + part
        return part + ELLIPSIS if start + width < len(text) else part


def _word_start(before: str) -> str:
    """The part of a word that a cut would leave behind."""
    return re.split(r"\s", before)[-1]
