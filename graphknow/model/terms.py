"""RDF terms as Python values, and back."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from json.encoder import encode_basestring as quoted
from typing import Any, Self

import pyoxigraph as ox

from graphknow.errors import Invalid, shown
from graphknow.model.context import XSD, expand_prefix
from graphknow.model.iri import IRI, checked, id_in

Term = ox.NamedNode | ox.BlankNode | ox.Literal | ox.Triple


class BlankNode(str):
    """A node without an IRI, as `_:label`."""

    __slots__ = ()


class Literal(str):
    """Text with a language or a datatype. It compares as its text, and binds back as the same term.

    >>> Literal("Haus", language="de") == "Haus"
    True
    """

    language: str | None
    datatype: IRI | None
    direction: str | None

    def __new__(
        cls, text: str, language: str | None = None, datatype: str | None = None, direction: str | None = None
    ) -> Self:
        literal = super().__new__(cls, text)
        literal.language = language
        literal.datatype = None if datatype is None else IRI(expand_prefix(datatype))
        literal.direction = direction
        return literal


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


_INTEGER = r"[+-]?[0-9]+"
_DECIMAL = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_DOUBLE = rf"{_DECIMAL}(?:[eE]{_INTEGER})?|[+-]?INF|NaN"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_INTEGER_TYPES = (
    "integer long int short byte unsignedLong unsignedInt unsignedShort unsignedByte "
    "positiveInteger negativeInteger nonPositiveInteger nonNegativeInteger"
)
# Python reads more than XSD allows ("1_0", "infinity"), so the form is checked first.
_FORMS: tuple[tuple[str, str, Callable[[str], object]], ...] = (
    (_INTEGER_TYPES, _INTEGER, int),
    ("decimal", _DECIMAL, Decimal),
    ("double float", _DOUBLE, float),
    ("boolean", "true|false|1|0", lambda text: text in ("true", "1")),
    ("dateTime dateTimeStamp", _DATE + r"T[0-9]{2}:[0-9]{2}:[0-9]{2}[0-9.:Z+-]*", _moment),
    ("date", _DATE, date.fromisoformat),
)
_READERS = {XSD + name: (form, read) for names, form, read in _FORMS for name in names.split()}
_STRING = XSD + "string"
# Each form is compiled when it is first needed.
_matchers: dict[str, Callable[[str], object]] = {}


def to_python(term: Term | None) -> Any:
    """The natural Python value of a term. A literal that has none, or is ill-typed, is a `Literal`."""
    if type(term) is ox.NamedNode:
        return IRI(term.value)
    if type(term) is ox.Literal:
        datatype = term.datatype.value
        return term.value if datatype == _STRING else _typed_value(term, datatype)
    if type(term) is ox.BlankNode:
        return BlankNode(term)
    return None if term is None else tuple(map(to_python, term))


def json_value(term: ox.NamedNode | ox.Literal) -> Any:
    """A link, a number, a truth value, or else the literal's text."""
    if isinstance(term, ox.NamedNode):
        return {"@id": term.value}
    value = to_python(term)
    value = float(value) if isinstance(value, Decimal) else value
    return value if isinstance(value, int | float) and abs(value) < 2**63 else term.value


def _typed_value(term: ox.Literal, datatype: str) -> object:
    text = term.value
    if reader := _READERS.get(datatype):
        form, read = reader
        matches = _matchers.get(form) or _matchers.setdefault(form, re.compile(form).fullmatch)
        try:
            if matches(text):
                return read(text)
        except ValueError:
            pass  # Such as the year 0, or February 30.
    elif term.language:
        return Literal(text, term.language, direction=term.direction and term.direction.value)
    return Literal(text, datatype=datatype)


def term_text(value: object, field: str) -> str:
    """A Python value as one term in N-Triples, which is also SPARQL."""
    try:
        if type(value) is str:
            value.encode()
            return quoted(value)
        if isinstance(value := id_in(value), str):
            return _text_term(value, field)
        if isinstance(value, ox.NamedNode | ox.Literal):
            return str(value)
        text, datatype = _lexical_form(value)
    except (ValueError, TypeError) as error:
        raise Invalid(f"{field}: {shown(value)} is not an RDF term: {error}.") from None
    return f'"{text}"^^<{XSD}{datatype}>'


def _text_term(value: str, field: str) -> str:
    # rdflib's terms are str subclasses too; their names tell them apart without importing rdflib.
    kind = type(value).__name__
    if isinstance(value, IRI) or kind == "URIRef":
        return f"<{checked(expand_prefix(str(value)), field)}>"
    if kind in ("BlankNode", "BNode"):
        raise ValueError("a blank node cannot be named. Reach it through its properties")
    text = str(ox.Literal(value))
    if language := getattr(value, "language", None):
        direction = getattr(value, "direction", None)
        base_direction = ox.BaseDirection(direction) if direction else None
        return str(ox.Literal(value, language=language, direction=base_direction))
    if datatype := getattr(value, "datatype", None):
        return f"{text}^^<{checked(str(datatype), field)}>"
    return text


def _lexical_form(value: object) -> tuple[str, str]:
    if isinstance(value, bool):
        return "true" if value else "false", "boolean"
    if isinstance(value, int):
        return str(int(value)), "integer"
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else repr(float(value)).replace("inf", "INF"), "double"
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 1000:
        return f"{value:f}", "decimal"
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat(), "dateTime"
    if isinstance(value, date):
        return value.isoformat(), "date"
    if isinstance(value, timedelta):
        seconds, fraction = divmod(abs(value), timedelta(seconds=1))
        sign = "-" if value < timedelta(0) else ""
        return f"{sign}PT{seconds}.{fraction.microseconds:06}S", "dayTimeDuration"
    raise TypeError("pass text, a number, a bool, a date, a graphknow.IRI or a graphknow.Literal")
