"""SPARQL's functions on text, and the text of other terms, as SQL."""

from __future__ import annotations

import re
from collections.abc import Callable

import pyoxigraph as ox

from graphknow.sparql import algebra as a
from graphknow.sparql.columns.kinds import (
    DECIMAL,
    DOUBLE,
    INSTANT,
    INTEGER,
    KINDS,
    NODE,
    PLACES,
    STRING,
    TAGGED,
    TEXTS,
    TIMES,
    TYPED,
    classify,
)
from graphknow.sparql.columns.numbers import ONE
from graphknow.sparql.columns.sql import (
    Declined,
    Statement,
    Term,
    all_of,
    boolean,
    declining,
    first_of,
    merged,
)

_SEARCHES = {"CONTAINS": "contains", "STRSTARTS": "starts_with", "STRENDS": "ends_with"}
# The letters whose other case is several letters, or depends on their place in a word.
_CASES = {
    "UCASE": ("upper", r"[ßŉǰΐΰև\x{1E96}-\x{1E9A}\x{1F50}-\x{1FFF}\x{FB00}-\x{FB17}]"),
    "LCASE": ("lower", "[İΣ]"),
}
# The patterns that mean the same to RE2 and to Oxigraph. Classes such as \w do so on ASCII text.
_ESCAPE = r"\\[dDwWsSnrt.\\?*+{}()|^$/\[\]-]"
_MEMBER = rf"(?:[^\\\[\]&~-](?:-[^\\\[\]&~-])?|{_ESCAPE})"
_REPEAT = r"(?:(?:[?*+]|\{[0-9]{1,2}(?:,[0-9]{0,2})?\})\??)?"
_PORTABLE = re.compile(
    rf"(?:\((?:\?:)?|[|^$]|\\b|(?:[^\\\[\]{{}}()|^$?*+]|{_ESCAPE}|\[\^?{_MEMBER}+-?\]|\)){_REPEAT})*+"
)
_ASCII_CLASS = re.compile(r"\\[dwsb]", re.IGNORECASE)


def _is_ascii(text: str) -> str:
    return f"strlen({text}) = length({text})"


def tag_of(sql: str) -> str:
    return f"substr({sql}, 1, strpos({sql}, ' ') - 1)"


def untagged(sql: str) -> str:
    return f"substr({sql}, strpos({sql}, ' ') + 1)"


def text_of(term: Term) -> str:
    """The text of a string, with or without a language."""
    texts = term.only(TEXTS).values
    return first_of(
        (sql if kind == STRING else untagged(sql) for kind, sql in texts.items()), "NULL::VARCHAR"
    )


def _retexted(term: Term, change: Callable[[str], str]) -> Term:
    """A string with its text changed, and its language kept."""
    return Term(
        {
            kind: change(sql) if kind == STRING else f"({tag_of(sql)} || ' ' || {change(untagged(sql))})"
            for kind, sql in term.only(TEXTS).values.items()
        }
    )


def _sought(text: Term, part: Term) -> str:
    """The text of `part`, if it is an argument that is compatible with `text`."""
    found = [part.values[STRING]] if STRING in part.values else []
    if TAGGED in text.values and TAGGED in part.values:
        one, other = text.values[TAGGED], part.values[TAGGED]
        found.append(f"CASE WHEN {tag_of(one)} = {tag_of(other)} THEN {untagged(other)} END")
    return first_of(found, "NULL::VARCHAR")


def lexical(kind: str, x: str) -> str:
    if kind == NODE:
        return f"CASE WHEN NOT starts_with({x}, '_') THEN {x} END"
    if kind in (TAGGED, TYPED):
        return untagged(x)
    if kind == DOUBLE:
        exponent = declining("it spells a very large or very small double")
        plain = rf"regexp_replace(({x})::VARCHAR, '\.0$', '')"
        return f"CASE WHEN regexp_matches(({x})::VARCHAR, '[ei]') THEN {exponent} ELSE {plain} END"
    if kind == DECIMAL:
        fraction = f"lpad((abs({x}) % {ONE})::VARCHAR, {PLACES}, '0')"
        whole = f"CASE WHEN {x} < 0 THEN '-' ELSE '' END || (abs({x}) // {ONE})::VARCHAR"
        return f"({whole} || rtrim(rtrim('.' || {fraction}, '0'), '.'))"
    if kind in TIMES:
        zone = "Z" if kind == INSTANT else ""
        return f"(rtrim(rtrim(strftime({x}, '%Y-%m-%dT%H:%M:%S.%f'), '0'), '.') || '{zone}')"
    return x if kind == STRING else f"({x})::VARCHAR"


def value_of(kind: str, text: str) -> str:
    """The value of a text. Oxigraph also reads some that have none here, such as `INF` or a time's offset."""
    value = (
        f"CASE WHEN regexp_full_match({text}, '{KINDS[kind].form}') THEN {KINDS[kind].cast.format(text)} END"
    )
    unusual = f"regexp_full_match({text}, '(?i)[+-]?([0-9.][0-9.:etz+-]*|inf|infinity|nan)')"
    other = declining("it casts an unusual text")
    return f"CASE WHEN {value} IS NULL AND {unusual} THEN {other} ELSE {value} END"


def text_function(function: str, terms: list[Term]) -> Term:
    match function, terms:
        case "STRLEN", [term]:
            return Term({INTEGER: f"length({text_of(term)})"})
        case "UCASE" | "LCASE", [term]:
            name, special = _CASES[function]
            other = declining("it changes the case of a letter that has no simple other case")
            return _retexted(
                term,
                lambda x: (
                    f"CASE WHEN {_is_ascii(x)} THEN {name}({x}) WHEN regexp_matches({x}, '{special}') "
                    f"THEN {other} ELSE {name}({x}) END"
                ),
            )
        case _, [text, part] if function in _SEARCHES:
            return boolean(f"{_SEARCHES[function]}({text_of(text)}, {_sought(text, part)})")
        case "STRBEFORE" | "STRAFTER", [text, part]:
            sought = _sought(text, part)

            def cut(x: str) -> str:
                at = f"strpos({x}, {sought})"
                rest = (
                    f"left({x}, {at} - 1)"
                    if function == "STRBEFORE"
                    else f"substr({x}, {at} + length({sought}))"
                )
                return f"CASE WHEN {at} > 0 THEN {rest} END"

            missing = f"CASE WHEN NOT contains({text_of(text)}, {sought}) THEN '' END"
            return merged([*_retexted(text, cut).values.items(), (STRING, missing)])
        case "SUBSTR", [text, start, *length]:
            first = start.get(INTEGER)
            begin = f"CASE WHEN {first} < 1 THEN 1 ELSE {first} END"
            size = "".join(f", {first} + {each.get(INTEGER)} - {begin}" for each in length)
            size = size and f", CASE WHEN {size[2:]} < 0 THEN 0 ELSE {size[2:]} END"
            return _retexted(text, lambda x: f"substr({x}, {begin}{size})")
        case "CONCAT", _:
            joined = f"({' || '.join([repr(''), *map(text_of, terms)])})"
            if not terms or not all(TAGGED in term.values for term in terms):
                return Term({STRING: joined})
            tags = [tag_of(term.values[TAGGED]) for term in terms]
            alike = f"coalesce({all_of(f'{tags[0]} = {tag}' for tag in tags)}, false)"
            return Term(
                {
                    STRING: f"CASE WHEN NOT {alike} THEN {joined} END",
                    TAGGED: f"CASE WHEN {alike} THEN {tags[0]} || ' ' || {joined} END",
                }
            )
        case "LANGMATCHES", [language, wanted]:
            tag, range_ = f"lower({language.get(STRING)})", f"lower({wanted.get(STRING)})"
            return boolean(
                f"CASE WHEN {range_} = '*' THEN {tag} != '' "
                f"ELSE starts_with({tag} || '-', {range_} || '-') END"
            )
        case "MD5" | "SHA1" | "SHA256", [term]:
            return Term({STRING: f"{function}({term.get(STRING)})"})
    raise Declined(f"it calls {function}")


def regex(statement: Statement, call: a.Call, subject: Term) -> Term:
    rest = call.arguments[1:]
    texts = [each.value for each in rest if isinstance(each, ox.Literal) and classify(each)[0] == STRING]
    if len(texts) < len(rest):
        raise Declined("a regular expression is not a constant")
    pattern, flags = texts[0], "".join(texts[1 if call.function == "REGEX" else 2 :])
    if len(pattern) > 1000 or not _PORTABLE.fullmatch(pattern) or set(flags) - set("ism"):
        raise Declined("a regular expression is beyond the common syntax")
    sql = statement.parameter(f"(?{flags}){pattern}" if flags else pattern)

    def guarded(text: str) -> str:
        if not _ASCII_CLASS.search(pattern):
            return text
        other = declining("it matches a class such as \\w against a text that is not ASCII")
        return f"CASE WHEN NOT {_is_ascii(text)} OR contains({text}, chr(11)) THEN {other} ELSE {text} END"

    if call.function == "REGEX":
        return boolean(f"regexp_matches({guarded(text_of(subject))}, {sql})")
    if re.search(r"[*?|]|\{0|\\b|^\W*$|\(\W*\)", pattern) or re.search(r"[$\\]", texts[1]):
        raise Declined("REPLACE refers to a group, or may match an empty text")
    new = statement.parameter(texts[1])
    return _retexted(subject, lambda x: f"regexp_replace({guarded(x)}, {sql}, {new}, 'g')")
