"""Values and conditions as people type them in a shell or a form: 1999, year=1999, units>5."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from graphknow.errors import Invalid, shown
from graphknow.model import jsontext
from graphknow.model.context import FIELD, PREFIXES
from graphknow.model.iri import resolve

_OPERATORS = {">=": "$gte", "<=": "$lte", "!=": "$ne", ">": "$gt", "<": "$lt", "=": None}
_CONDITION = rf"(?s)(.+?)({'|'.join(_OPERATORS)})(.*)"


def parse_value(text: str) -> Any:
    """JSON if it is JSON (1999, true, "1999"), else the text itself."""
    try:
        return jsontext.parse(text)
    except Invalid:
        return text


def param_value(text: str) -> Any:
    """An IRI if it stands in angle brackets, else as `parse_value`."""
    if spaced := re.fullmatch(r"<(entity|agent|type):([^<>]*\s[^<>]*)>", text):
        return resolve(spaced[2], PREFIXES[spaced[1]], "parameter")
    iri = re.fullmatch(r"<([^<>\s]*:[^<>\s]*)>", text, re.ASCII)
    return resolve(iri[1], FIELD, "parameter") if iri else parse_value(text)


def parse_where(conditions: Iterable[str]) -> dict[str, Any]:
    """The filter `where`. Each condition is a field, an operator and a value, or else the filter's JSON."""
    where: dict[str, Any] = {}
    for field, wanted in (pair for text in conditions for pair in _pairs(text)):
        if field in where:
            earlier = where[field]
            if not (_compares(earlier) and _compares(wanted)) or earlier.keys() & wanted.keys():
                raise Invalid(f"{shown(field)} is given twice. Keep one.")
            wanted = earlier | wanted
        where[field] = wanted
    return where


def _pairs(text: str) -> Iterator[tuple[str, Any]]:
    if text.lstrip().startswith("{"):
        yield from jsontext.parse(text).items()
    elif (match := re.fullmatch(_CONDITION, text)) and (field := match[1].strip()):
        operator = _OPERATORS[match[2]]
        # Spaces on both sides of the operator are layout. Otherwise they belong to the value.
        value = parse_value(match[3].lstrip() if operator or match[1][-1].isspace() else match[3])
        yield field, {operator: value} if operator else value
    else:
        raise Invalid(
            f"{shown(text)} is not KEY=VALUE or a comparison. Write one such as year=1999 or units>5."
        )


def _compares(wanted: object) -> bool:
    return isinstance(wanted, dict) and bool(wanted) and all(key.startswith("$") for key in wanted)
