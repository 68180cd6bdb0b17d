"""Finds a name however it is spelt, and puts a pseudonym in its place.

One spelling has one pseudonym, in text and in IRIs alike. So ids stay distinct, and links to them still hold.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import unquote

from graphknow.errors import Invalid, shown
from graphknow.model.context import CONTEXT, ENTITY, FACT_TERMS, PREFIXES, XSD
from graphknow.model.envelope import ENVELOPE_KEYS
from graphknow.model.filters import Filters
from graphknow.model.ids import digest
from graphknow.model.record import Detail
from graphknow.model.standing import STATES
from graphknow.model.text.words import TOKEN, fold

_KEYWORDS = """@base @container @context @direction @graph @id @import @included @index @json @language @list
@nest @none @prefix @propagate @protected @reverse @set @type @value @version @vocab @embed @explicit @default
$anchor $comment $defs $id $ref $schema $erased $gt $gte $lt $lte $ne $in
additionalProperties allOf anyOf const contains default definitions description else enum examples format if
items maximum minimum not oneOf pattern properties required then title
array boolean date date-time integer iri list null number object string
agents evidence exclusive field fields inverse layer note symmetric transitive"""
# The keys, and the values of the keys in _CLOSED, to which the store gives a meaning.
_OWN = frozenset(
    {*_KEYWORDS.split(), *CONTEXT, *FACT_TERMS, *ENVELOPE_KEYS, *STATES}
    | {*Detail.__annotations__, *Filters.__annotations__}
)
_CLOSED = frozenset({"type", "@type", "semantic_type", "format", "state", "@container"})
_SCHEMA_EXTENSION = re.compile(r"x-(?:exclusive|interval|key|list)")
_STANDARD = [name for name, iri in PREFIXES.items() if iri.startswith("http")]
_VOCABULARY = re.compile(
    "|".join(
        (
            r"https?://(?:www\.w3\.org/(?:ns|\d{4})|json-schema\.org)/[\w/.#-]*",
            r"urn:graphknow:(?:core|registry|share):\w*",
            rf"urn:graphknow:(?:field|type):(?:{'|'.join(filter(str.isidentifier, _OWN))})(?![\w%.-])",
            r"urn:graphknow:\w+:|urn:uuid:|iri://agent/operator(?![\w%.-])|iri://(?:entity|agent|fact|note)/",
            r"\bgraph:(?:(?:facts|registry|sharing-audit)(?![\w%.-])|agent/|(?=\S))",
            rf"\b(?:gk|reg|share|{'|'.join(_STANDARD)}):\w+|\b(?:type|entity|agent|urn|iri|https?):(?=\S)",
            r"\b\d{4}-\d\d-\d\dT[\d:.]+Z?",
            r"\bredacted[_-][0-9a-f]{10}",
            r"(?P<hash>\b(?=[a-f-]*\d)(?=\d*[a-f-])[0-9a-f]{8,}(?:-[0-9a-f]{4,})*\b)",
        )
    )
)

_LETTER = "a-z\x80-\U0010ffff"
_BYTE = "%(?:25)*"
_MORE = f"(?:{_BYTE}[89ab][0-9a-f])"
_PERCENT = rf"(?i:{_BYTE}(?:[0-7][0-9a-f]|[cd][0-9a-f]{_MORE}|e[0-9a-f]{_MORE}{{2}}|f[0-4]{_MORE}{{3}}))"
_ESCAPE = r"\\u[dD][89abAB]\w\w\\u[0-9a-fA-F]{4}|\\u[0-9a-fA-F]{4}|\\U000[0-9a-fA-F]{5}|\\."
# What stands for one character: in plain text, and between the quotes of JSON, Turtle and SPARQL.
_ENCODED = {False: re.compile(_PERCENT), True: re.compile(f"{_PERCENT}|{_ESCAPE}")}
_CHARACTER = {quoted: re.compile(f"{each.pattern}|.", re.DOTALL) for quoted, each in _ENCODED.items()}
_CONTROLS = dict(zip("bfnrt", "\b\f\n\r\t", strict=True))

_STRING = r'"(?:[^"\\]|\\.)*+"'
_JSON_STRING = re.compile(rf"({_STRING})(\s*:\s*)?")
_VALUE = rf'"[-+.\d][-+.:\dEeTZ]*"\^\^<{re.escape(XSD)}(?!string|anyURI|token|normalizedString)\w+>'
_TERM = re.compile(rf"({_VALUE})|{_STRING}|<[^<> \n]+>|_:[^ \n]+")
_CODE = re.compile(
    rf"""(?s:\"\"\".*?\"\"\"|'''.*?''')|{_STRING}|'(?:[^'\\]|\\.)*+'|<[^<>\0- ]*>|"""
    r"""#.*|[?$]\w+|[\w.-]*+:[\w%:.-]*"""
)
_SCHEME = re.compile(r"[a-zA-Z0-9+.-]*:[^\s\\\"]")
_FEWEST_DIGITS = 6
_ANY_GAP = f"[^{_LETTER}0-9]*+"


@lru_cache(maxsize=4096)
def _decoded(unit: str) -> str:
    if len(unit) == 1:
        return unit
    if unit[0] == "%":
        return unquote(re.sub(r"%(?:25)*(?=\w\w)", "%", unit))
    if len(unit) == 2:
        return _CONTROLS.get(unit[1], unit[1])
    return (
        unit.encode()
        .decode("unicode_escape", "replace")
        .encode("utf-16", "surrogatepass")
        .decode("utf-16", "replace")
    )


def _plain(text: str, quoted: bool) -> str:
    return _ENCODED[quoted].sub(lambda unit: _decoded(unit[0]), text) if "%" in text or "\\" in text else text


def _pattern(name: str, words: list[str]) -> str:
    """The words in order, with whatever stands between words. A short number may follow, as in ann42."""
    between = rf"\s*+[^{_LETTER}0-9\s\0{'' if '#' in name else '#'}]{{0,3}}+\s*+"
    number = "" if words[-1][-1].isdigit() else "[0-9]{0,4}"
    return f"(?<![{_LETTER}0-9]){between.join(map(re.escape, words))}(?={number}(?![{_LETTER}0-9]))"


def _words(text: str) -> list[str]:
    return TOKEN.findall(fold(text).lower())


class Redactor:
    """`names` match as whole words, in any case and with any accents. `iris` match only as they are."""

    def __init__(self, names: Iterable[str], iris: Iterable[str], key: bytes) -> None:
        self._key = key
        exact, patterns, joined = set(iris), [], []
        # However an IRI is abbreviated, it keeps its last word.
        clues = [re.escape(_words(_plain(iri, False))[-1]) for iri in exact]
        for name in sorted(names, key=len, reverse=True):
            words = _words(name)
            letters = "".join(words)
            if not words:
                raise Invalid(f"name: {shown(name)} has no letter or digit. Give the name as it is written.")
            if letters.isascii() and len(letters) < (_FEWEST_DIGITS if letters.isdigit() else 2):
                # As text, "42" or "x" would hardly ever mean the entity.
                exact.add(ENTITY + name)
                clues.append(rf"(?<![a-z0-9]){_ANY_GAP.join(words)}")
            else:
                patterns.append(_pattern(name, words))
                joined += [re.escape(letters)] * (len(words) > 1)
                clues.append(_ANY_GAP.join(map(re.escape, words)))
        self._clues = re.compile("|".join(clues))
        self._names = re.compile("|".join(patterns) or "(?!)")
        self._joined = re.compile("|".join(joined) or "(?!)")
        either = "|".join(map(re.escape, sorted(exact, key=len, reverse=True))) or "(?!)"
        self._iris = re.compile(rf"(?:{either})(?![\w%-]|\.\w)")

    def may_be_in(self, text: str) -> bool:
        """A quick test that is never wrongly false."""
        forms = (
            fold(_plain(text, quoted)).lower() for quoted in ([False, True] if "\\" in text else [False])
        )
        return any(map(self._clues.search, forms))

    def is_entity(self, iri: str) -> bool:
        """Whether the IRI was given, or is one of the names as a short name gives it."""
        name = fold(unquote(iri.removeprefix(ENTITY))).lower().strip(" .")
        return bool(self._iris.fullmatch(iri) or (iri.startswith(ENTITY) and self._names.fullmatch(name)))

    def _pseudonym(self, spelling: str, joint: str = "_") -> str:
        return f"redacted{joint}{digest(self._key, spelling) % 2**40:010x}"

    def _mask(self, own: re.Match[str]) -> str:
        """No name is looked for inside a hash or a UUID, but one may be a name as a whole."""
        return own[0] if own["hash"] and self._names.fullmatch(own[0]) else "\0" * len(own[0])

    def _spans(self, text: str, quoted: bool) -> Iterator[tuple[int, int]]:
        """Looks in the text as the index would hold it, and gives the places in the text as it is."""
        masked = _VOCABULARY.sub(self._mask, text)
        folded, starts, ends = [], [], []
        for unit in _CHARACTER[quoted].finditer(masked):
            if letters := fold(_decoded(unit[0])).lower():
                folded.append(letters)
                starts += [unit.start()] * len(letters)
                ends += [unit.end()] * len(letters)
            elif ends:
                # An accent goes with its letter.
                ends[-1] = unit.end()
        plain = "".join(folded)
        for found in self._names.finditer(plain):
            yield starts[found.start()], ends[found.end() - 1]
        # A name of several words is also found among others in camel case, as in callAnnLeeBack.
        for found in self._joined.finditer(plain):
            start, end = starts[found.start()], ends[found.end() - 1]
            starts_word = text[start].isupper() and sum(map(str.isupper, text[start:end])) > 1
            if starts_word and text[end - 1].islower() and not text[end : end + 1].islower():
                yield start, end

    def text(self, text: str, *, quoted: bool = False) -> str:
        """`quoted` text has escapes, and may have its quotes or angle brackets."""
        if not self.may_be_in(text):
            return text
        text = self._iris.sub(lambda iri: ENTITY + self._pseudonym(iri[0]), text)
        parts: list[str] = []
        done = 0
        for start, end in sorted(self._spans(text, quoted), key=lambda span: (span[0], -span[1])):
            if start < done:
                continue
            # The scheme of an IRI cannot have an underscore.
            is_scheme = start <= quoted and _SCHEME.match(text, end)
            parts += (
                text[done:start],
                self._pseudonym(_plain(text[start:end], quoted), "-" if is_scheme else "_"),
            )
            done = end
        return "".join(parts) + text[done:]

    def json(self, text: str) -> str:
        """Keys and strings. All else keeps its very bytes."""
        key, value_at = "", -1

        def string(found: re.Match[str]) -> str:
            nonlocal key, value_at
            word = found[1][1:-1]
            if found[2]:
                key, value_at = word, found.end()
                is_own = word in _OWN or bool(_SCHEMA_EXTENSION.fullmatch(word))
            else:
                is_own = found.start() == value_at and (
                    key == "@language" or (key in _CLOSED and word in _OWN)
                )
            return found[0] if is_own else self.text(found[1], quoted=True) + (found[2] or "")

        return _JSON_STRING.sub(string, text)

    def triples(self, text: str) -> str:
        """N-Triples. Numbers, dates and language tags stay."""
        return _TERM.sub(lambda term: term[0] if term[1] else self.text(term[0], quoted=True), text)

    def code(self, text: str) -> str:
        """Turtle or SPARQL. Its keywords stay."""
        return _CODE.sub(lambda token: self.text(token[0], quoted=True), text)
