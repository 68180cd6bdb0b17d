"""Finds the token at which a query stops being SPARQL, and says what may have been meant."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise

from graphknow.errors import shown
from graphknow.sparql.tokens import Token, scan

# Oxigraph reports where its longest attempt at a keyword ended, which is up to this far past the mistake.
_REACH = 40
_WORDS = {"AND": "Write && for AND.", "OR": "Write || for OR.", "LIKE": "Use CONTAINS or REGEX."}
_MARKS = {"<>": "Write != for <>.", "&": "Write && for AND.", "|": "Write || for OR."}
# Oxigraph reports a rule that a whole group or query breaks at its end, and does not name it.
_MARKS["}"] = "A pattern before it is incomplete, or a BIND or a subquery misuses a variable."
_GROUPING = {"GROUP", "COUNT", "SUM", "AVG", "MIN", "MAX", "SAMPLE", "GROUP_CONCAT"}
_UNGROUPED = ", or selects a variable that is neither in GROUP BY nor inside an aggregate"


def offset_in(text: str, error: Exception) -> int | None:
    """Where Oxigraph says that its error is."""
    if not (found := re.match(r"error at (\d+):(\d+): ", str(error))):
        return None
    lines = text.split("\n")[: int(found[1]) - 1]
    return sum(map(len, lines)) + len(lines) + int(found[2]) - 1


def mistake(text: str, offset: int, parse: Callable[[str], object]) -> tuple[int, str]:
    """The true place of an error that was reported at `offset`, and its cause.

    The text is parsed again with spaces after each nearby token, so that no attempt reaches the next one.
    """
    tokens = scan(text).tokens
    spaced, starts, done = "", [], 0
    for index, (token, following) in enumerate(pairwise([*tokens, None])):
        if token and offset - _REACH <= token.end and token.start <= offset:
            starts.append((len(spaced) + token.start - done, index))
            spaced += text[done : token.end] + " " * _REACH * _may_part(token, following)
            done = token.end
    spaced += text[done:]
    try:
        parse(spaced)
    except SyntaxError as error:
        reported = offset_in(spaced, error) or 0
        if reported >= len(spaced):
            is_grouped = any(token.text in _GROUPING for token in tokens)
            return len(text), f"The query ends too early{_UNGROUPED * is_grouped}."
        if reached := [index for start, index in starts if start <= reported]:
            return tokens[reached[-1]].start, _cause(text, tokens, reached[-1])
    return offset, ""


def _may_part(token: Token, following: Token | None) -> bool:
    """Some of SPARQL's tokens, such as <= and -1, are two of ours."""
    is_apart = following is None or following.start > token.end
    return is_apart or token.kind == "variable" or token.text in ("(", ",", "=", "{")


def _cause(text: str, tokens: list[Token], index: int) -> str:
    token, before = tokens[index], tokens[index - 1]
    cure = _WORDS.get(token.text) or _MARKS.get(token.text, "")
    if token.text == before.text == "=":
        cure = "Write = for ==."
    elif token.inside == "{" and token.kind == "variable" and before.kind not in ("word", "mark"):
        cure = "Put a dot between two triples."
    return f"{shown(text[token.start : token.end])} cannot stand here. {cure}".strip()
