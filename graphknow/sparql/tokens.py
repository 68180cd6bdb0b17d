"""Splits SPARQL into tokens and measures it against the limits, before any parser can crash or hang on it."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

import pyoxigraph as ox

from graphknow.errors import LimitExceeded, QueryError, did_you_mean, shown
from graphknow.model import limits
from graphknow.model.context import FIELD, PREFIXES

PREDECLARED = {**PREFIXES, "": FIELD, "graph": "graph:"}
NO_SERVICE = "SERVICE is not allowed: a query never reaches the network. Load the data into a graph instead."

_TOKEN = re.compile(
    r"(?:[ \t\r\n]++|#[^\r\n]*+)*+(?:"
    r"(?P<variable>[?$][^\x00-/:-@\[-^`{-\xb6]++)"
    r"|(?P<iri><(?:[^<>\"{}|^`\\\x00-\x20]|\\[uU])*+>)"
    r'|(?P<string>"""(?:[^"\\]++|\\.|"(?!""))*+"""|' + r"'''(?:[^'\\]++|\\.|'(?!''))*+'''"
    r'|"(?:[^"\\\r\n]++|\\.)*+"|' + r"'(?:[^'\\\r\n]++|\\.)*+')"
    r"|(?P<private>graph:agent/[\w%/-]++(?:\.++[\w%/-]++)*+)"
    r"|(?P<name>(?:[^\x00-@\[-^`{-\xbf][^\x00-,/:-@\[-^`{-\xb6]{0,255}+(?<!\.))?:"
    r"(?:(?!-)(?:\.*+(?:[^\x00-$&-,./;-@\[-^`{-\xb6]|\\.))++)?)"
    r"|(?P<number>[0-9]*+\.?[0-9]++(?:[eE][+-]?[0-9]++)?|[0-9]++)"
    r"|(?P<word>[A-Za-z][A-Za-z0-9_]*+)"
    r"|(?P<language>@[A-Za-z0-9-]++)"
    r"|(?P<mark><<|>>|!=|&&|\|\||\^\^|.)|\Z)",
    re.DOTALL,
)
_COMPARISONS = re.compile(r".*&&|(?!<[A-Za-z][A-Za-z0-9+.-]*:).*[?$=()]")
_ABSOLUTE = re.compile(r"<[A-Za-z][A-Za-z0-9+.-]*:[^\\]*")
_CLOSER = {"(": ")", "{": "}", "[": "]", "<<": ">>"}
_OPERANDS = frozenset({"variable", "iri", "string", "name", "number", "language"})
# Each of these deepens the tree that Oxigraph walks by recursion.
_OPERATORS = frozenset([*"+-*/|^!.;,({[", "||", "&&", "<<"])
# Oxigraph's parser reads what stands inside these twice, so that nesting them takes exponential time.
_REREAD = frozenset({"SUBSTR", "REGEX", "REPLACE", "GROUP_CONCAT", "!"})
_SAFE_REREADS = 8
SAFE_NESTING = 5
# Planning a join takes cubic time, and a thread may have a small stack.
SAFE_OPERATORS = 200


class Token(NamedTuple):
    kind: str
    text: str  # A word is in upper case.
    start: int
    end: int
    inside: str  # The innermost open bracket, or nothing.
    depth: int
    is_data: bool  # Within the braces of VALUES, INSERT DATA or DELETE DATA.


class Scan(NamedTuple):
    tokens: list[Token]
    risky: bool


def place(text: str, offset: int) -> str:
    """An offset as messages name it."""
    return f"line {text.count(chr(10), 0, offset) + 1}, column {offset - text.rfind(chr(10), 0, offset)}"


def scan(text: str, *, limited: bool = True) -> Scan:
    """The tokens of `text`, and whether it might crash or hang the parser although within the limits.

    The limits are for a caller's text. Inference may then make that longer.
    """
    tokens: list[Token] = []
    brackets = [""]
    position = operators = most_operators = deepest = data_depth = 0
    data_follows = doubtful = False
    while (match := _TOKEN.match(text, position)) and (kind := match.lastgroup):
        start, position = match.span(kind)
        word = match[kind]
        if kind == "word":
            word = word.upper()
            data_follows = data_follows or word in ("VALUES", "DATA")
        elif kind == "iri" and brackets[-1] == "(" and not data_depth and _ends_operand(tokens[-1]):
            # In an expression this "<" is less-than; in a collection it opens an IRI.
            doubtful = True
            if _COMPARISONS.match(word):
                kind, word, position = "mark", "<", start + 1
        elif kind == "mark" and word == _CLOSER.get(brackets[-1]):
            brackets.pop()
            data_depth = 0 if len(brackets) <= data_depth else data_depth
        elif word in ('"', "'"):
            raise QueryError(f"{place(text, start)}: the text in quotes never ends. Close it with {word}.")
        tokens.append(Token(kind, word, start, position, brackets[-1], len(brackets) - 1, data_depth > 0))
        if word == ";" and len(brackets) == 1:
            # Each operation of an update runs by itself.
            most_operators, operators = max(most_operators, operators), 0
        elif kind == "mark":
            operators += word in _OPERATORS and not data_depth
            if word in _CLOSER:
                if data_follows and word == "{":
                    data_follows, data_depth = False, data_depth or len(brackets)
                brackets.append(word)
                deepest = max(deepest, len(brackets) - 1)
                _check_nesting(deepest * limited)
        elif not data_depth and brackets[-1] == "(" and len(tokens) > 1 and _ends_operand(tokens[-2]):
            operators += 1  # A member of a collection stands for two triple patterns.
    operators = max(most_operators, operators)
    if limited and operators > limits.QUERY_OPERATORS:
        raise LimitExceeded(
            f"the query has over {limits.QUERY_OPERATORS:,} patterns and operators. "
            "Put long lists in VALUES, or split the query."
        )
    if doubtful:
        # The parser may see brackets and operators where we saw an IRI, a string or a comment.
        might_nest = sum(map(text.count, _CLOSER)) > SAFE_NESTING
        return Scan(tokens, might_nest or sum(map(text.count, _OPERATORS)) > SAFE_OPERATORS)
    if len(brackets) > 1:
        _refuse_unclosed(text, tokens, brackets)
    return Scan(tokens, operators > SAFE_OPERATORS or (deepest > 3 and _might_multiply(tokens)))


def _might_multiply(tokens: list[Token]) -> bool:
    rereads = sum(token.text in _REREAD for token in tokens)
    # What stands left of IN is copied for each member of the list.
    copies = sum(left.text == ")" and right.text in ("IN", "NOT") for left, right in pairwise(tokens))
    return rereads > _SAFE_REREADS or copies > 2


def _ends_operand(token: Token) -> bool:
    return token.kind in _OPERANDS or token.text in (")", "}", "]", ">>", "TRUE", "FALSE")


def _check_nesting(depth: int) -> None:
    if depth > limits.QUERY_NESTING:
        raise LimitExceeded(f"the query is nested deeper than {limits.QUERY_NESTING} levels. Flatten it.")


def _refuse_unclosed(text: str, tokens: list[Token], brackets: list[str]) -> None:
    opener = next(t for t in reversed(tokens) if t.text == brackets[-1] and t.depth == len(brackets) - 2)
    raise QueryError(
        f"{place(text, opener.start)}: this {shown(opener.text)} is never closed. Add {_CLOSER[opener.text]}"
    )


class Names:
    """Resolves IRIs and prefixed names as the text declares them."""

    def __init__(self, text: str, base: str | None) -> None:
        self._text = text
        self.base = base
        self.prefixes = dict(PREDECLARED)

    def read(self, tokens: list[Token], index: int) -> str | None:
        """The IRI that a token names; a declaration is noted and names none. Call it in order."""
        token = tokens[index]
        before = tokens[index - 1].text if index else ""
        if token.kind == "private":
            return token.text
        if token.kind == "name":
            return None if before == "PREFIX" or token.text.startswith("_:") else self._expand(token)
        if token.kind != "iri":
            return None
        iri = self._resolve(token)
        if before == "BASE":
            self.base = iri
        elif index > 1 and tokens[index - 2].text == "PREFIX":
            self.prefixes[before[:-1]] = iri
        else:
            return iri
        return None

    def _expand(self, token: Token) -> str:
        prefix, _, local = token.text.partition(":")
        if prefix not in self.prefixes:
            if prefix.upper().startswith("SERVICE"):
                raise QueryError(NO_SERVICE)
            cure = f"Declare it: PREFIX {prefix}: <...>.{did_you_mean(prefix, self.prefixes)}"
            if self._text.startswith("//", token.end):
                cure = "Write a whole IRI in angle brackets: <...>."
            raise QueryError(f"{place(self._text, token.start)}: unknown prefix {shown(prefix)}. {cure}")
        return self.prefixes[prefix] + local.replace("\\", "")

    def _resolve(self, token: Token) -> str:
        if _ABSOLUTE.fullmatch(token.text):
            return token.text[1:-1]
        try:
            (quad,) = ox.parse(f"{token.text} a 0 .", ox.RdfFormat.TURTLE, base_iri=self.base)
        except (SyntaxError, ValueError):
            if token.inside == "(":
                return token.text[1:-1]  # It may be two comparisons; the parser decides.
            raise QueryError(
                f"{place(self._text, token.start)}: {shown(token.text)} is not an absolute IRI. "
                "Write it in full, or declare a BASE."
            ) from None
        return str(quad.subject)[1:-1]
