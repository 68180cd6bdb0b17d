"""A payload as words and figures, and the rules that tell rivals from rewordings."""

from __future__ import annotations

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from decimal import Decimal
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from graphknow.model.expand import is_link

# Scripts that are written without spaces: Thai and Lao, Myanmar, Khmer, kana and Han.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# The vowel signs of Indic scripts are part of a word, though `\w` does not match them.
_LETTER = rf"(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])"
_NUMBER = r"(?:(?<![\w.)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}|{_LETTER}+|[{UNSPACED}]|[\u2600-\u27bf\U0001f300-\U0001faff]")
_AMOUNT = re.compile(rf"\W{{0,2}}({_NUMBER})\W{{0,2}}")
_ACCENTS = re.compile(r"[\u0300-\u036f]")

_SPELLED_OUT = """
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million
billion 两 january february march april may june july august september october november december
jan feb mar apr jun jul aug sep oct nov dec monday tuesday wednesday thursday friday saturday sunday
true false yes
"""
_SPELLED = frozenset(_SPELLED_OUT.split())
_NEGATIONS = frozenset({"no", "not", "never", "cannot", "不", "没", "未", "无"})
# Words as they are written, with their signs: 10, MB, C++, $, nordwind-energy.
_WRITTEN = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:[-'’.,:/][^\W{UNSPACED}]+)*|[^\w\s.,;!。，]")
_FILLERS = frozenset({"the", "a", "an", "of", "for", "per", "each", "is", "are", "its", "that", "which"})
_DENIALS = _NEGATIONS | {"non", "none", "nor", "neither", "without", "except", "hardly", "formerly"}
_SAME_AMOUNT = 0.75
_FEWEST_WORDS = 3
_LONGEST_NAME = 24


class Tokenized(NamedTuple):
    """What a payload says, whatever its case, accents, punctuation and key order."""

    tokens: tuple[str, ...]
    figures: tuple[str, ...]  # the tokens that are numbers, parts of dates, or truth values
    amounts: tuple[str, ...]  # the figures that fill a field alone
    keys: tuple[str, ...]
    links: tuple[str, ...]
    frame: int  # a hash of the words that are neither figures nor negations
    negations: int
    fields: tuple[tuple[str, tuple[str, ...]], ...]  # the tokens under each path that has any


def tokenized(payload: dict[str, Any]) -> Tokenized:
    tokens: list[str] = []
    amounts: list[str] = []
    links: list[str] = []
    keys: list[str] = []
    fields: dict[str, list[str]] = {}
    for path, text in _values(payload, "", keys, links):
        if found := tokenize(text):
            fields.setdefault(path, []).extend(found)
        tokens += found
        if len(found) == 1 and _AMOUNT.fullmatch(text):
            amounts += found
    figures = tuple(filter(is_figure, tokens))
    frame = hash(frozenset(tokens).difference(figures, _NEGATIONS))
    negations = sum(map(_NEGATIONS.__contains__, tokens))
    return Tokenized(
        tuple(tokens),
        figures,
        tuple(amounts),
        tuple(keys),
        tuple(links),
        frame,
        negations,
        tuple((path, tuple(found)) for path, found in fields.items()),
    )


def _values(value: Any, path: str, keys: list[str], links: list[str]) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _values(item, path, keys, links)
    elif not isinstance(value, dict):
        if value is not None:
            yield path, str(value)
    elif is_link(value):
        links.append(local_name(str(value["@id"])))
        yield path, links[-1]
    else:
        for key in sorted(value):
            keys.append(key)
            yield from _values(value[key], f"{path}.{key}" if path else key, keys, links)


def local_name(iri: str) -> str:
    return unquote(re.split("[:/#]", iri.rstrip("/#"))[-1])


def tokenize(text: str) -> list[str]:
    """Words, numbers, and single characters of the scripts that have no spaces."""
    if "&" in text:
        text = html.unescape(text)
    if not text.isascii():
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", plain).replace("\u2212", "-")
    return list(map(_canonical, _TOKEN.findall(text.casefold().replace("n't", " not"))))


@lru_cache(maxsize=2**16)
def _canonical(token: str) -> str:
    """One spelling of each number: 1,000.50 is 1000.5."""
    if not token[-1].isdecimal():
        return token
    text = f"{Decimal(token.replace(',', '')):f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


@lru_cache(maxsize=2**16)
def is_figure(token: str) -> bool:
    return token[-1].isnumeric() or token in _SPELLED


def clash(mine: Collection[str], theirs: Collection[str]) -> bool:
    """Whether each holds something that the other lacks. Leaving something out is no clash."""
    return mine != theirs and len({*mine, *theirs}) > max(len(set(mine)), len(set(theirs)))


def speak_of_other_things(one: Tokenized, other: Tokenized) -> bool:
    """Whether their links differ, or their keys do where keys carry the meaning: cost 5, price 5."""
    terse = min(len(words.tokens) - len(words.figures) for words in (one, other)) < _FEWEST_WORDS
    return clash(one.links, other.links) or (terse and clash(one.keys, other.keys))


def are_rivals(one: Tokenized, other: Tokenized) -> bool:
    """Whether the two say the same but for a figure, or one is the other negated."""
    if one.frame != other.frame or one.tokens == other.tokens:
        return False
    if one.negations != other.negations or clash(one.figures, other.figures):
        return True
    # The same figures in other places: from 5 to 10, from 10 to 5.
    return _blanked(one) == _blanked(other)


def are_rewordings(one: object, other: object) -> bool:
    """Whether two values are texts that differ only in filler words, plurals, or plain words that one adds.

    A word in the place of another may be its opposite, or another unit or name.
    """
    if not (isinstance(one, str) and isinstance(other, str)):
        return False
    mine, theirs = (_WRITTEN.findall(unicodedata.normalize("NFC", text)) for text in (one, other))
    edits = SequenceMatcher(None, list(map(_stem, mine)), list(map(_stem, theirs))).get_opcodes()
    added = []
    for edit, start, end, other_start, other_end in edits:
        if edit != "equal":
            for side, words in enumerate((mine[start:end], theirs[other_start:other_end])):
                added += [(side, edit, word) for word in words if _stem(word) not in _FILLERS]
    return len({side for side, _, _ in added}) < 2 and all(
        edit != "replace" and _is_plain(word) for _, edit, word in added
    )


def _stem(word: str) -> str:
    """Short words and capitals may be units or codes, and stay as they are."""
    if len(word) < 3 or not word.isalpha() or not word[1:].islower():
        return word
    return word.lower().removesuffix("s") if len(word) > 4 else word.lower()


def _is_plain(word: str) -> bool:
    return word.isalpha() and word == word.lower() and word not in _DENIALS and not is_figure(word)


def share_no_figure(one: Tokenized, other: Tokenized) -> bool:
    """Whether both have figures in their text, and none in common: model 14, model 15."""
    mine, theirs = (Counter(_naming_figures(words)) - Counter(words.amounts) for words in (one, other))
    return (
        bool(mine and theirs) and set(other.figures).isdisjoint(mine) and set(one.figures).isdisjoint(theirs)
    )


def _naming_figures(words: Tokenized) -> list[str]:
    """Those of a long description beside a name do not tell one thing from another."""
    sizes = sorted(len(tokens) for _, tokens in words.fields if len(tokens) >= _FEWEST_WORDS)
    longest = max([_LONGEST_NAME, *sizes[:1]])
    return [
        token for _, tokens in words.fields if len(tokens) <= longest for token in tokens if is_figure(token)
    ]


def amounts_are_close(one: Tokenized, other: Tokenized) -> bool:
    """Whether the two differ only in fields that hold nearly the same number, as two shops' prices do."""
    if len(one.amounts) != len(other.amounts) or one.amounts == other.amounts or _prose(one) != _prose(other):
        return False
    pairs = (sorted((float(a), float(b))) for a, b in zip(one.amounts, other.amounts, strict=True))
    return all(low == high or low >= high * _SAME_AMOUNT for low, high in pairs)


def whole_figures(words: Tokenized) -> list[str]:
    """Years, counts and model numbers tell things apart; a price or a measurement may just vary."""
    return [figure for figure in _naming_figures(words) if "." not in figure]


def _blanked(words: Tokenized) -> list[str]:
    return ["" if is_figure(token) else token for token in words.tokens]


def _prose(words: Tokenized) -> Counter[str]:
    return Counter(words.tokens) - Counter(words.amounts)
