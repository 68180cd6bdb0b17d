"""A JSON-LD value object as an N-Triples literal, with every digit kept."""

from __future__ import annotations

from decimal import Decimal
from json.encoder import encode_basestring as quoted
from typing import Any

from pyoxigraph import Literal

from graphknow.errors import Invalid, shown
from graphknow.model.context import RDF, XSD
from graphknow.model.iri import checked

_DOUBLE = XSD + "double"
_DECIMAL = XSD + "decimal"
_NEED_A_LANGUAGE = (RDF + "langString", RDF + "dirLangString")
# From here on JSON-LD reads a whole number as a double.
_LARGEST_WHOLE = 1e21


def literal(item: dict[str, Any], field: str) -> str:
    """Raises Invalid for a value that RDF cannot hold."""
    value, datatype = item["@value"], item.get("@type")
    try:
        if datatype == "@json":
            from c14n.Canonicalize import canonicalize  # type: ignore[import-untyped]

            value, datatype = canonicalize(value).decode(), RDF + "JSON"
        elif isinstance(value, bool):
            value, datatype = str(value).lower(), datatype or XSD + "boolean"
        elif not isinstance(value, str):
            value, datatype = _number(value, datatype)
        language = Literal(value, language=item.get("@language")).language
    except (ValueError, OverflowError) as error:
        raise Invalid(f"{field}: {shown(item)} is not an RDF literal ({shown(str(error))}).") from None
    if language:
        return f"{quoted(value)}@{language}"
    if datatype in _NEED_A_LANGUAGE:
        raise Invalid(f"{field}: {shown(value)} lacks its language. Give @language in place of @type.")
    if datatype in (None, XSD + "string"):
        return quoted(value)
    return f"{quoted(value)}^^<{checked(datatype, field)}>"


def _number(value: float, datatype: str | None) -> tuple[str, str]:
    whole = isinstance(value, int) or (value.is_integer() and abs(value) < _LARGEST_WHOLE)
    if whole and datatype != _DOUBLE:
        return str(int(value)), datatype or XSD + "integer"
    digits = Decimal(repr(value))
    if datatype == _DECIMAL:
        return f"{digits:f}", datatype
    mantissa, _, exponent = f"{digits:E}".partition("E")
    first, _, rest = mantissa.partition(".")
    return f"{first}.{rest.rstrip('0') or 0}E{int(exponent) if value else 0}", datatype or _DOUBLE
