"""Which literals are valid and how they are ordered, as XML Schema 1.1 defines it, at any precision."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, NamedTuple

from graphknow.model.context import XSD


class Value(NamedTuple):
    """Values of one `family` can be compared. One is below another if all of its `keys` are."""

    family: str
    keys: tuple[Any, ...]


_DECIMAL = r"[+-]?(?:\d+\.?\d*|\.\d+)"
_YEAR = r"(?P<year>-?(?:[1-9]\d{4,}|\d{4}))"
_MONTH, _DAY = r"(?P<month>\d\d)", r"(?P<day>\d\d)"
_TIME = (
    r"(?=24:00:00(?!\.0*[1-9])|[01]|2[0-3])(?P<hour>\d\d):(?P<minute>[0-5]\d):(?P<second>[0-5]\d(?:\.\d+)?)"
)
_ZONE = r"(?P<zone>Z|[+-](?:0\d:[0-5]\d|1[0-3]:[0-5]\d|14:00))"
_MONTHS = r"(?:(?P<year>\d+)Y)?(?:(?P<month>\d+)M)?"
_SECONDS = (
    r"(?:(?P<day>\d+)D)?(?:T(?=\d)(?:(?P<hour>\d+)H)?(?:(?P<minute>\d+)M)?(?:(?P<second>\d+(?:\.\d+)?)S)?)?"
)
_LETTER = "A-Za-z_\xc0-\U000effff"
_NAME = _LETTER + "0-9.\xb7-"
_WORD = r"[^ \t\r\n]+"
_FOURTEEN_HOURS = 14 * 3600
# A month has no fixed length, so durations are compared by where they lead from each of these months.
_STARTS = ((1696, 9), (1697, 2), (1903, 3), (1903, 7))


def _exact(digits: str | None) -> Fraction:
    # Python refuses to read an int of thousands of digits.
    return Fraction(Decimal(digits or 0))


def _seconds(year: int, month: int, day: int) -> int:
    # The calendar repeats every 400 years.
    cycles, year = divmod(year, 400)
    return (cycles * 146_097 + date(400 + year, month, day).toordinal()) * 86_400


def _clock(parts: dict[str, str | None]) -> Fraction:
    return _exact(parts.get("hour")) * 3600 + _exact(parts.get("minute")) * 60 + _exact(parts.get("second"))


def _moment(family: str, match: re.Match[str]) -> Value:
    parts = match.groupdict()
    start = _seconds(int(parts.get("year", 1972)), int(parts.get("month", 1)), int(parts.get("day", 1)))
    moment = start + (_clock(parts) % 86_400 if family == "time" else _clock(parts))
    if not (zone := parts["zone"]):
        return Value("local " + family, (moment,))
    offset = 0 if zone == "Z" else int(zone[:3]) * 3600 + int(zone[0] + zone[4:]) * 60
    return Value(family, (moment - offset,))


def _duration(match: re.Match[str]) -> Value:
    parts, sign = match.groupdict(), -1 if match[0][0] == "-" else 1
    months = sign * int(_exact(parts.get("year")) * 12 + _exact(parts.get("month")))
    seconds = sign * (_exact(parts.get("day")) * 86_400 + _clock(parts))
    ends = (divmod(year * 12 + month - 1 + months, 12) for year, month in _STARTS)
    return Value("duration", tuple(_seconds(year, month + 1, 1) + seconds for year, month in ends))


def _number(match: re.Match[str], least: int | None = None, most: int | None = None) -> Value:
    number = Decimal(match[0])
    if (least is not None and number < least) or (most is not None and number > most):
        raise ValueError
    return Value("number", (number,))


def _plain(family: str, read: Callable[[str], object] = str) -> Callable[[re.Match[str]], Value]:
    return lambda match: Value(family, (read(match[0]),))


_INTEGERS: dict[str, tuple[int | None, int | None]] = {
    "integer": (None, None),
    "positiveInteger": (1, None),
    "nonNegativeInteger": (0, None),
    "negativeInteger": (None, -1),
    "nonPositiveInteger": (None, 0),
}
for _name, _bits in (("byte", 8), ("short", 16), ("int", 32), ("long", 64)):
    _INTEGERS[_name] = (-(2 ** (_bits - 1)), 2 ** (_bits - 1) - 1)
    _INTEGERS[f"unsigned{_name.title()}"] = (0, 2**_bits - 1)
_MOMENTS = {
    "dateTime": f"{_YEAR}-{_MONTH}-{_DAY}T{_TIME}",
    "date": f"{_YEAR}-{_MONTH}-{_DAY}",
    "time": _TIME,
    "gYear": _YEAR,
    "gYearMonth": f"{_YEAR}-{_MONTH}",
    "gMonth": f"--{_MONTH}",
    "gMonthDay": f"--{_MONTH}-{_DAY}",
    "gDay": f"---{_DAY}",
}
_DURATIONS = {"duration": _MONTHS + _SECONDS, "yearMonthDuration": _MONTHS, "dayTimeDuration": _SECONDS}
_TEXTS = {
    "string": "(?s:.*)",
    "normalizedString": r"[^\t\r\n]*",
    "token": f"(?:{_WORD}(?: {_WORD})*)?",
    "language": "[A-Za-z]{1,8}(?:-[A-Za-z0-9]{1,8})*",
    "NMTOKEN": f"[:{_NAME}]+",
    "Name": f"[:{_LETTER}][:{_NAME}]*",
    **dict.fromkeys(("NCName", "ID", "IDREF", "ENTITY"), f"[{_LETTER}][{_NAME}]*"),
}
_FLOATING = rf"{_DECIMAL}(?:[eE][+-]?\d+)?|[+-]?INF|NaN"
_BASE64 = "(?:[A-Za-z0-9+/] ?)"
# Each datatype's lexical form, and how to read it. Reading raises ValueError for a value out of range.
DATATYPES: dict[str, tuple[str, Callable[[re.Match[str]], Value]]] = {
    **{name: (r"[+-]?\d+", partial(_number, least=a, most=b)) for name, (a, b) in _INTEGERS.items()},
    **{name: (f"{form}{_ZONE}?", partial(_moment, name)) for name, form in _MOMENTS.items()},
    **{name: (f"-?P(?=.){form}", _duration) for name, form in _DURATIONS.items()},
    **{name: (form, _plain("string")) for name, form in _TEXTS.items()},
    "dateTimeStamp": (_MOMENTS["dateTime"] + _ZONE, partial(_moment, "dateTime")),
    "decimal": (_DECIMAL, _number),
    "double": (_FLOATING, _plain("double", float)),
    "float": (_FLOATING, _plain("float", float)),
    "boolean": ("true|false|1|0", _plain("boolean", lambda text: text in ("true", "1"))),
    "hexBinary": ("(?:[0-9A-Fa-f]{2})*", _plain("")),
    "base64Binary": (f"(?:{_BASE64}{{4}})*(?:{_BASE64}{{3}}=|{_BASE64}{{2}}= ?=)?", _plain("")),
    **dict.fromkeys(("anyURI", "QName"), (_TEXTS["string"], _plain(""))),
}


@lru_cache(maxsize=1024)
def value_of(text: str, datatype: str) -> Value | None:
    """None if the literal is ill-typed. One with no order, as of an unknown datatype, has no family."""
    known = DATATYPES.get(datatype.removeprefix(XSD))
    if known is None:
        return Value("", ())
    try:
        return known[1](match) if (match := re.fullmatch(known[0], text, re.ASCII)) else None
    except ValueError:
        return None


def compare(one: Value | None, other: Value | None) -> int | None:
    """-1, 0 or 1, or None where neither is below the other and they are not equal."""
    if one is None or other is None or not one.family:
        return None
    families = {one.family, other.family}
    pairs = list(zip(one.keys, other.keys, strict=False))
    if families <= {"number", "float", "double"} and families != {"number"}:
        pairs = [(_promoted(one, families), _promoted(other, families))]
    elif len(families) == 2:
        if len({family.removeprefix("local ") for family in families}) == 2:
            return None
        # A time without a zone may be in any.
        pairs = [(a + shift, b) for a, b in pairs for shift in (-_FOURTEEN_HOURS, _FOURTEEN_HOURS)]
    signs = {0 if a == b else -1 if a < b else 1 if a > b else None for a, b in pairs}
    return signs.pop() if len(signs) == 1 else None


def _promoted(value: Value, families: set[str]) -> float:
    """Beside a float or a double, a number becomes one, as in SPARQL."""
    number = float(value.keys[0])
    if value.family == "float" or "double" not in families:
        return float(struct.unpack("f", struct.pack("f", number))[0] if abs(number) < 3.4e38 else number)
    return number
