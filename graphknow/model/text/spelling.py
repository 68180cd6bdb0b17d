"""Whether two names are spellings of one, and the keys under which such names meet."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from graphknow.model.context import ENTITY
from graphknow.model.iri import decode_key

_LEGAL_TEXT = """ab ag aktiengesellschaft and ao aps as asa berhad bhd bv cia cie co companies company corp
    corporation cv de ev gbr gmbh group holding holdings inc incorporated jsc kft kg kgaa kk limited llc llp
    lp ltd ltda mbh nv oao ohg ojsc ooo oy oyj pao pjsc plc pte pty pvt sa sab sae sarl sas sdn se sl sp spa
    sro srl tbk ug zao zoo"""
_LEGAL_AT_END = frozenset(_LEGAL_TEXT.split())
_LEGAL_AT_START = frozenset({"ab", "ao", "jsc", "oao", "ooo", "oy", "pao", "pjsc", "pt", "the", "tov", "zao"})
# These are written without a space.
_LEGAL_UNSPACED = re.compile(
    r"(?:股份|控股)?有限(?:责任|責任)?公司|公司|集团|集團|(?:株式|有限|合同)会社|주식회사|\([株有주]\)|شركة"
)
_SMALL = frozenset({"and", "de", "der", "des", "du", "et", "for", "fur", "la", "of", "the", "und"})
_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\u2e80-\ud7ff]")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
# C, C++ and C# are three names.
_WORD = re.compile(r"[a-z]+(?:\+\+|#(?!\w))?|[0-9]+")
_SOUNDS = str.maketrans("cqwz", "kkvs", "aeiouyjh")
_LONGEST = 200
# Starts the keys under which long names wait for a short form, and do not meet each other.
ONLY_SOUGHT = "^"


class Spelling(NamedTuple):
    """A name in small Latin letters. `words` are without legal form and numbers, and `whole` is all."""

    text: str
    whole: tuple[str, ...]
    words: tuple[str, ...]
    numbers: tuple[str, ...]
    letters: str
    is_latin: bool


class Likeness(NamedTuple):
    score: float
    reason: str


@lru_cache(maxsize=8192)
def name_in(iri: str) -> str:
    """The part of an IRI that people chose as a name."""
    tail = iri[len(ENTITY) :] if iri.startswith(ENTITY) else re.split("[/#:]", iri.rstrip("/#"))[-1]
    return decode_key(tail) if "%" in tail else tail


@lru_cache(maxsize=8192)
def spelling_of(text: str) -> Spelling:
    latin, is_latin = text[:_LONGEST], True
    if not latin.isascii():
        from anyascii import anyascii

        latin = unicodedata.normalize("NFKC", latin)
        is_latin = not _OTHER_SCRIPT.search(latin)
        latin = anyascii(_LEGAL_UNSPACED.sub(" ", latin)) + " co" * bool(_LEGAL_UNSPACED.search(latin))
    found = _WORD.findall(_HUMP.sub(" ", latin).lower().replace("&", " and ").replace("'", ""))
    whole = tuple([word.lstrip("0") or "0" for word in found])
    numbers = tuple([word for word in whole if word.isdigit()])
    words = _without_legal_form([word for word in whole if not word.isdigit()])
    return Spelling(text, whole, words, numbers, "".join(words), is_latin)


def _without_legal_form(words: list[str]) -> tuple[str, ...]:
    if len(words) > 1 and words[0] in _LEGAL_AT_START:
        del words[0]
    # S.p.A. and Sp. z o.o. come as several words.
    while length := next((n for n in range(min(4, len(words) - 1), 0, -1) if _is_legal_form(words[-n:])), 0):
        del words[-length:]
    return tuple(words)


def _is_legal_form(words: list[str]) -> bool:
    return "".join(words) in _LEGAL_AT_END and (len(words) == 1 or max(map(len, words)) == 1)


def _consonants(letters: str) -> str:
    return letters.replace("ph", "f").replace("x", "ks").translate(_SOUNDS)


def _sound(letters: str) -> str:
    """The same for any order and spacing of the words, and for most vowels and transliterations."""
    consonants = _consonants(letters)
    return "".join(sorted(consonants if len(consonants) > 2 else letters))


def _initials(name: Spelling) -> set[str]:
    """With and without small words, and with the first word of a legal form, as in BBC."""
    if len(name.whole) < 2:
        return set()
    rest = name.whole[name.whole.index(name.words[0]) :][: len(name.words) + 1]
    lists = [each for words in (name.words, rest) for each in (words, [w for w in words if w not in _SMALL])]
    return {"".join([word[0] for word in words]) for words in lists if len(words) > 1}


def _may_be_acronym(name: Spelling) -> bool:
    is_one_word = len(name.words) == 1 or len(name.words) == len(name.letters)
    return is_one_word and (3 if name.text.islower() else 2) <= len(name.letters) <= 7


@lru_cache(maxsize=8192)
def keys_of(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The keys to keep a name under, and those under which to look for its other spellings.

    Names that merely share their initials do not meet: only a short form looks for the long ones.
    """
    name = spelling_of(text)
    words = name.words
    if not words:
        return (), ()
    own = " ".join((_sound(name.letters), *name.numbers))
    if name.numbers:
        return (own,), (own,)
    kept, sought = [own], [own]
    if _may_be_acronym(name):
        sought.append(f"{ONLY_SOUGHT}{name.letters}")
    for initials in sorted(_initials(name)):
        if len(initials) > 2:
            kept.append(f"{ONLY_SOUGHT}{initials}")
            sought.append(_sound(initials))
    if len(words) > 1:
        # Smith, J. is J. Smith.
        first, last = (words[1], words[0]) if len(words[1]) == 1 == len(words[-1]) else (words[0], words[-1])
        full, abbreviated = f"{ONLY_SOUGHT}{first[0]} {last}", f"{first[0]}.{last}"
        is_abbreviated = min(map(len, words)) == 1
        kept.append(abbreviated if is_abbreviated else full)
        sought += [abbreviated, full] if is_abbreviated else [abbreviated]
    return tuple(kept), tuple(sought)


def likeness(one: Spelling, other: Spelling) -> Likeness | None:
    """None for names that are not alike. Those with different numbers never are."""
    if one.numbers != other.numbers or not (one.words and other.words):
        return None
    if one.letters == other.letters:
        return _of_equal_letters(one, other)
    if len(one.words) > 1 and sorted(one.words) == sorted(other.words):
        return Likeness(0.8, "the same words in another order")
    short, long = sorted((one, other), key=lambda name: len(name.letters))
    if _may_be_acronym(short) and not short.numbers and short.letters in _initials(long):
        return Likeness(0.65, "one is the initials of the other")
    if _abbreviates(short.words, long.words) or (
        "," in short.text and _abbreviates((*short.words[1:], short.words[0]), long.words)
    ):
        return Likeness(0.6, "one has initials where the other has a word or none")
    return _of_near_letters(short, long)


def _of_equal_letters(one: Spelling, other: Spelling) -> Likeness:
    if one.is_latin != other.is_latin:
        return Likeness(0.8, "the same name in another script")
    if not one.is_latin and _ideographs(one) != _ideographs(other):
        return Likeness(0.55, "other characters with the same reading")
    if "".join(one.whole) == "".join(other.whole):
        return Likeness(0.95, "the same but for case, accents or punctuation")
    if sorted(one.whole) == sorted(other.whole):
        return Likeness(0.8, "the same words in another order")
    # Acme Inc and Acme GmbH are often two companies of one group.
    both = all(len(name.whole) > len(name.words) + len(name.numbers) for name in (one, other))
    return Likeness(0.8 if both else 0.9, "the same but for the legal form")


def _ideographs(name: Spelling) -> list[str]:
    return _IDEOGRAPH.findall(_LEGAL_UNSPACED.sub("", unicodedata.normalize("NFKC", name.text)))


def _abbreviates(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """As J. Smith, John Smith and John F. Smith do."""
    if min(len(one), len(other)) < 2 or one[-1] != other[-1] or len(one[-1]) < 2:
        return False
    few, many = sorted((one[:-1], other[:-1]), key=len)
    return all(len(word) == 1 for word in many[len(few) :]) and all(
        a == b or (a[0] == b[0] and 1 in (len(a), len(b))) for a, b in zip(few, many, strict=False)
    )


def _of_near_letters(short: Spelling, long: Spelling) -> Likeness | None:
    length = len(long.letters)
    if length < 5 or length - len(short.letters) > 4:
        return None
    from rapidfuzz.distance import OSA

    edits = OSA.distance(short.letters, long.letters)
    if short.is_latin != long.is_latin:
        is_near = edits <= length * 0.4 and _consonants(short.letters) == _consonants(long.letters)
        if is_near or edits == 1:
            return Likeness(0.65, "nearly the same name in another script")
    # One letter tells Plant A from Plant B, and one Chinese character from another.
    differing = set(short.words) ^ set(long.words)
    if edits > (2 if length > 11 else 1) or (_ideographs(short) and _ideographs(long)):
        return None
    if max(map(len, differing), default=0) < 3 + 2 * edits:
        return None
    return Likeness(0.6 if edits == 1 else 0.5, "one letter differs" if edits == 1 else "two letters differ")
