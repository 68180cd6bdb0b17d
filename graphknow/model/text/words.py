"""Text as the index holds it, and the terms of a question.

The index splits at ASCII punctuation, lowers ASCII letters and stems English. All else is done here,
but for the inflections of other languages, which a search looks for as it runs.
`erase` takes words out of the index by spelling them again, so a change to them needs a new store format.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

from graphknow.model.jsontext import dumps
from graphknow.model.record import Record
from graphknow.model.sequences import position_of
from graphknow.model.text.languages import tongue_of

# Han, kana, Hangul, Thai, Lao, Myanmar and Khmer: each character is a token, and a word is a phrase.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff]"
)
_IDEOGRAPH = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
# Accents, Hebrew and Arabic vowel points, variation selectors and soft breaks. Other marks spell words.
_IGNORED = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670"
    "\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
# Letters that Unicode does not decompose.
_PLAIN_LETTERS = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ħ": "h", "þ": "th"}
# Arabic and Persian letters that are typed for each other, and the final forms of Hebrew.
_PLAIN_LETTERS |= dict(zip("ةەىیکٱךםןףץ", "ههييكاכמנפצ", strict=True))
# The sign after a lone letter, as in C++, F# or A+. The index keeps it as a letter that looks like it.
_SIGN = re.compile(r"[+#♯](?<=[A-Za-z].)(?<![A-Za-z0-9]..)(?:\+|(?<!\+)|(?![0-9]))(?![A-Za-z+])")
_SIGNS = {"++": "\u01c1", "+": "\u01c0"}
_SHARP = "\u01c2"
# Tokens that no question has, since folding takes this dot out: what language an entry seems to be in, and
# a folded word with its spelling, if that has an accent which a stemmer would look at.
DOT = "·"
MARKS = {"english": DOT + "1", "foreign": DOT + "2"}
_ENDING = 5
_TRANSCRIPTIONS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_WRITTEN = re.compile(r"[^\W\d_]{3,30}")
_ESCAPE = re.compile(r"\\(?:u....|.)")
_OWN_NAMESPACE = re.compile(r'"(?:iri://(?:entity|agent|note)/|urn:graphknow:(?:type|field|core):)')
_ENCODED_IRI = re.compile(r'"(?:iri|urn|https?):[^"% ]*+%[^" ]*+')
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
TOKEN = re.compile("[a-z0-9\x80-\U0010ffff]+")

_FILLER_TEXT = """a about an and are as at be been but by can could did do does for from had has have how
    i if in into is it its me my of on or our s should so t than that the their them then there these they
    this to us was we were what when where which who whom whose why will with would you your
    的 了 是 在 吗 呢 吧 和 有 个 什 么 哪 多 少 谁 怎 我 你 们 何 什么 多少 怎么 哪里 です ます すか"""
_FILLERS = frozenset(_FILLER_TEXT.split())
_LONE_IDEOGRAPH_WEIGHT = 0.3


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        if _IGNORED.match(character):
            folded = ""
        elif kind == "So" or (kind[0] in "LMN" and _UNSPACED.match(character)):
            folded = f" {character} "
        elif kind == "Nd":
            folded = str(int(character))
        elif kind[0] in "LMN":
            bare = _IGNORED.sub("", unicodedata.normalize("NFD", character.casefold()))
            folded = _PLAIN_LETTERS.get(bare, bare)
        else:
            folded = " "
        self[code] = folded
        return folded


_FOLDING = _Folding()


def fold(text: str) -> str:
    """`text` without accents or variant forms, and with a space around each unspaced character."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_FOLDING)


def spelt(text: str) -> str:
    """`text` folded, but with the signs that belong to a word."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    signed = (
        _SIGN.sub(lambda sign: _SIGNS.get(sign[0], _SHARP) + " ", text)
        if "+" in text or "#" in text or "♯" in text
        else text
    )
    return signed if text.isascii() else signed.translate(_FOLDING)


def written_forms(text: str) -> Iterator[tuple[str, str]]:
    """The words that folding changes, each as a token and in small letters as it is written."""
    if text.isascii():
        return
    for word in dict.fromkeys(_WRITTEN.findall(unicodedata.normalize("NFKC", text))):
        if not word.isascii():
            token, written = fold(word).lower(), word.replace("İ", "i").lower()
            if token != written and " " not in token:
                yield token, written


def transcribed(word: str) -> str | None:
    """Müller as mueller. None if the word, in small letters, has no such letter."""
    return fold(plain) if (plain := word.translate(_TRANSCRIPTIONS)) != word else None


def _indexed(text: str) -> str:
    tongue = tongue_of(text)
    parts = [spelt(text), *([MARKS[tongue]] if tongue else ())]
    for token, word in written_forms(text):
        if token[-_ENDING:] != word[-_ENDING:]:
            parts.append(f"{token}{DOT}{word}")
        parts += filter(None, [transcribed(word)])
    return " ".join(parts)


def searchable(value: Any) -> str:
    """The keys and values of JSON, as text for the index."""
    text = dumps(value).decode()
    if "\\" in text:
        text = _ESCAPE.sub(" ", text)
    if "%" in text:
        text = _ENCODED_IRI.sub(lambda iri: unquote(iri[0]), text)
    return _indexed(_OWN_NAMESPACE.sub(" ", text))


def _said(record: Record) -> dict[str, Any]:
    """A record's content, without the JSON-LD context, which says nothing."""
    content = record.content
    if record.header["kind"] == "fact":
        return content
    return {key: value for key, value in content.items() if key != "@context"}


def words_of(record: Record) -> str:
    """What a fact or document is found by: its content, type, subject and tags. A turn has only its words."""
    detail, type = record.detail, record.header["type"]
    if position_of(record) is not None:
        said = [value for key, value in record.content.items() if key not in ("position", "speaker", "role")]
        return searchable([*said, *detail.get("tags", ())])
    return searchable([_said(record), _type_name(type), detail.get("subject", ""), *detail.get("tags", ())])


@lru_cache(maxsize=1024)
def _type_name(iri: str) -> str:
    name = last_part(iri)
    return name if (spaced := _HUMP.sub(" ", name)) == name else f"{name} {spaced}"


def last_part(iri: str) -> str:
    return unquote(re.split("[/#:]", iri)[-1])


def spaced_out(name: str) -> str:
    return _HUMP.sub(" ", name).replace("_", " ")


def label_text(label: str) -> str:
    """A label as text for the index. PostalAddress is found by "postal address" too."""
    spaced = _HUMP.sub(" ", label)
    return _indexed(label if spaced == label else f"{label} {spaced}")


class Term(NamedTuple):
    tokens: tuple[str, ...]
    weight: float = 1.0


def tokens_of(text: str) -> list[str]:
    return TOKEN.findall(spelt(text).lower())


def terms_of(tokens: list[str]) -> list[Term]:
    """What to look for, each once. Words such as "what" and "the" count only when there is nothing else."""
    terms: list[Term] = []
    for unspaced, group in groupby(tokens, lambda token: _UNSPACED.match(token) is not None):
        run = list(group)
        if not unspaced or len(run) == 1:
            terms += (Term((token,)) for token in run)
            continue
        terms += (Term(pair) for pair in pairwise(run))
        if len(run) > 2:
            # A longer run is a sentence, which may hold words of one character.
            terms += (Term((token,), _LONE_IDEOGRAPH_WEIGHT) for token in run if _IDEOGRAPH.match(token))
    telling = [term for term in terms if "".join(term.tokens) not in _FILLERS]
    return list(dict.fromkeys(telling or terms))
