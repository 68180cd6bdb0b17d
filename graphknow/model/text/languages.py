"""Tells whether two words are forms of one, in any language that Snowball has a stemmer for.

The language of a text is not known. So two words go together if any stemmer for their script gives them
one stem, and a text's small words tell whether to try those of the Latin script on it.
"""

from __future__ import annotations

import threading
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Literal

# English is left to the index, which has a stemmer of its own.
_LATIN = """basque catalan czech danish dutch esperanto estonian finnish french german hungarian indonesian
    irish italian lithuanian norwegian polish portuguese romanian serbian sesotho spanish swedish turkish"""
_LANGUAGES = {
    "LATIN": _LATIN,
    "ARABIC": "arabic persian",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian serbian",
    "DEVANAGARI": "hindi nepali",
    "GREEK": "greek",
    "HEBREW": "yiddish",
    "TAMIL": "tamil",
}
# Articles, conjunctions and prepositions that are written as the start of the next word.
_ATTACHED = {
    "ARABIC": "ال وال بال كال فال لل ولل وبال و ب ل",
    "HEBREW": "ה ו ב ל מ ש וה וב ול מה שה שב",
}
# Beginnings that a stemmer takes off.
_PREFIXES = {"indonesian": "di me mem men meng ber ter ke pe pem pen peng per", "irish": "b bh d g m n t"}
SHORTEST_STEM = 3
# English forms that no stemmer joins. "Left" and "saw" are too often other words.
_IRREGULAR_TEXT = """become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought
    catch/caught child/children choose/chose/chosen come/came draw/drew/drawn drink/drank drive/drove/driven
    eat/ate/eaten feel/felt fight/fought find/found fly/flew/flown foot/feet forget/forgot/forgotten
    give/gave/given go/went/gone grow/grew/grown hear/heard hold/held keep/kept know/knew/known lose/lost
    make/made man/men meet/met mouse/mice pay/paid person/people ride/rode/ridden run/ran say/said sell/sold
    send/sent sing/sang/sung sleep/slept speak/spoke/spoken spend/spent steal/stole/stolen swim/swam
    take/took/taken teach/taught tell/told think/thought throw/threw/thrown tooth/teeth wear/wore/worn win/won
    woman/women write/wrote/written"""
IRREGULAR = {word: forms.split("/") for forms in _IRREGULAR_TEXT.split() for word in forms.split("/")}

_ENGLISH_TEXT = """the and with that this you it my your we they he she have has had from of is are was
    were will would not but what when where which who how does did"""
# No English words, and no parts of names such as "van" and "da".
_FOREIGN_TEXT = """die das und ist ein eine einen einem nicht mit sind wir ich den dem des im zu auf wird
    werden het een zijn niet voor naar wij ik op og det ikke jeg er til som och att jag inte ett le les et est
    une dans pour nous je sont du au aux avec sur ils qui el los las una que por con en y del son il gli che
    sono della nel nella non uma os em na com els amb este sunt cu pe din ja ei olen ovat oli az egy nem bir
    ve bu je jsou se jest nie w z u su ir yra eta dira dago agus bhí tá sa yang dan di itu ini saya dengan
    untuk kaj estas ke ba ka"""
_ARTICLES = "Der Die Das Ein Eine Het Een Le Les Une El Los Las Una Il Gli Os Els"
_ENGLISH = frozenset(f"{_ENGLISH_TEXT} {_ENGLISH_TEXT.title()}".split())
_FOREIGN = frozenset(f"{_FOREIGN_TEXT} {_ARTICLES}".split())
_lock = threading.Lock()


def tongue_of(text: str) -> Literal["english", "foreign"] | None:
    """What its small words and accents suggest. Terse text, such as a row of a table, shows neither."""
    words = text.replace('"', " ").split()
    foreign = 0 if _FOREIGN.isdisjoint(words) else len(_FOREIGN.intersection(words))
    if not text.isascii():
        # A name may have accents in any language.
        foreign += sum(word.islower() and not word.isascii() and _has_accent(word) for word in set(words))
    if not foreign:
        return None if _ENGLISH.isdisjoint(words) else "english"
    return "foreign" if foreign >= len(_ENGLISH.intersection(words)) else "english"


def _has_accent(word: str) -> bool:
    return any("\xdf" <= letter < "\u0250" for letter in word)


def script_of(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0]


def languages_of(script: str) -> list[str]:
    return [each for each in _LANGUAGES.get(script, "").split() if _stemmer(each)]


def attached(script: str) -> list[str]:
    return _ATTACHED.get(script, "").split()


def beginnings(start: str, language: str) -> list[str]:
    """How the words may begin whose stem begins with `start`."""
    lenited = [f"{start[0]}h{start[1:]}"] if language == "irish" else []
    prefixes = ["", *attached(script_of(start)), *_PREFIXES.get(language, "").split()]
    return [prefix + start for prefix in prefixes] + lenited


@cache
def _stemmer(language: str) -> Callable[[Any], Any] | None:
    import Stemmer

    return Stemmer.Stemmer(language, 0).stemWords if language in Stemmer.algorithms() else None


def stems_in(language: str, words: Iterable[str]) -> list[str]:
    # A stemmer keeps its state while it works.
    with _lock:
        stem = _stemmer(language)
        return list(stem(list(words)) if stem else words)
