"""Finds the other forms of a question's words in the index, where the index's English stemmer does not.

This is done as a search runs. So the index does not depend on a release of the stemmers, and costs a write
nothing more. The vocabulary is that of all graphs, but whether a word counts depends only on that word.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from graphknow.model.text.languages import (
    IRREGULAR,
    SHORTEST_STEM,
    attached,
    beginnings,
    languages_of,
    script_of,
    stems_in,
    tongue_of,
)
from graphknow.model.text.words import DOT, MARKS, fold, transcribed, written_forms
from graphknow.store.indexes.text_search import Corpus, Numbers

_MOST_WORDS = 32
_LONGEST_WORD = 40
# A word that nothing has may be foreign, however terse the question, if it is this long.
_SHORTEST_UNKNOWN = 4
# So many entries of an English store may look foreign by chance.
_STRAY_SHARE = 0.05
# What the English stemmer of the index may have taken off a foreign word.
_LOST_ENDINGS = ("", "s", "e", "es")


def inflected(corpus: Corpus, question: str, holders: Mapping[str, int], foreign: int) -> dict[str, Numbers]:
    """For each word, the keys of the entries with another form of it, once for each occurrence.

    `holders` tells how many entries have each word itself, and `foreign` how many have that mark. Among
    English words, 24 stemmers would take "plan" for "plane", so forms in the Latin script count only where
    something suggests another language.
    """
    tongue, written, found = tongue_of(question), dict(written_forms(question)), {}
    marked = cache(lambda mark: np.sort(corpus.holding([MARKS[mark].encode()])))
    is_mixed = foreign > corpus.size * _STRAY_SHARE

    def others(word: str, words: Iterable[str], terms: Iterable[str] = ()) -> Numbers:
        own, *spelt = corpus.stems([word, *words])
        return corpus.holding({*spelt, *map(str.encode, terms)} - {own})

    for word in filter(IRREGULAR.__contains__, holders):
        found[word] = others(word, IRREGULAR[word])
    for word in [each for each in holders if SHORTEST_STEM <= len(each) <= _LONGEST_WORD][:_MOST_WORDS]:
        script = script_of(word)
        is_unknown = not holders[word] and len(word) >= _SHORTEST_UNKNOWN and tongue is None
        is_foreign = tongue == "foreign" or word in written or is_unknown
        if word in found or not languages_of(script) or (script == "LATIN" and not (is_foreign or is_mixed)):
            continue
        spelling = written.get(word, word)
        stems, starts = _stems(spelling)
        terms = {term for term in corpus.vocabulary(starts) if _is_form(term, spelling)}
        # A stem may be a word too, which the index has shortened further.
        keys = others(word, set().union(*stems.values()), terms)
        if script == "LATIN" and len(keys):
            keys = keys[~_among(keys, marked("english")) if is_foreign else _among(keys, marked("foreign"))]
        plain = transcribed(spelling)
        found[word] = np.concatenate([keys, others(word, [plain])]) if plain else keys
    return found


def _among(keys: Numbers, rising: Numbers) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = np.searchsorted(rising, keys, "right") > np.searchsorted(rising, keys)
    return found


@lru_cache(maxsize=4096)
def _stems(word: str) -> tuple[dict[str, set[str]], list[str]]:
    """A word's folded stems in each language, and how the terms that may have one of them start."""
    script, stems, starts = script_of(word), {}, set[str]()
    readings = _readings(word)
    for language in languages_of(script):
        found = zip(readings, map(fold, stems_in(language, readings)), strict=True)
        pairs = [
            (fold(reading), stem)
            for reading, stem in found
            if len(stem) >= SHORTEST_STEM and stem.isprintable() and " " not in stem
        ]
        stems[language] = {stem for _, stem in pairs}
        for reading, stem in pairs:
            # A stem's last letter may change, as in cheval and chevaux.
            size = max(len(stem) - 2, min(len(stem), SHORTEST_STEM + 1))
            starts.update(beginnings(stem[:size], language), beginnings(reading[:size], language))
    return stems, sorted(
        each for each in starts if not any(each[:size] in starts for size in range(len(each)))
    )


def _readings(word: str) -> list[str]:
    """The word, and what is left of it without an attached article or the like."""
    word = unicodedata.normalize("NFC", word)
    bare = (word.removeprefix(prefix) for prefix in attached(script_of(word)))
    return list(dict.fromkeys([word, *(each for each in bare if len(each) >= SHORTEST_STEM)]))


@lru_cache(maxsize=2**15)
def _is_form(term: str, word: str) -> bool:
    written = term.rpartition(DOT)[2]
    readings = (
        [written + each for each in _LOST_ENDINGS] if script_of(word) == "LATIN" else _readings(written)
    )
    return any(
        not own.isdisjoint(map(fold, stems_in(language, readings)))
        for language, own in _stems(word)[0].items()
        if own
    )
