"""Numbers in SQL, with the promotions and the rounding of XPath. Decimals are exact."""

from __future__ import annotations

from graphknow.sparql.columns.kinds import DECIMAL, DOUBLE, INTEGER, KINDS, NUMBERS, PLACES, SCALE
from graphknow.sparql.columns.sql import Term, declining

ONE = f"{SCALE}::HUGEINT"
ROOT = f"{10 ** (PLACES // 2)}::HUGEINT"


def _decimal_to_double(units: str) -> str:
    """As Oxigraph does it: the digits without their last zeros, over a power of ten."""
    digits = f"({units})::VARCHAR"
    zeros = f"least({PLACES}, length({digits}) - length(rtrim({digits}, '0')))"
    short = f"left({digits}, length({digits}) - {zeros})::DOUBLE"
    return f"CASE WHEN {units} = 0 THEN 0::DOUBLE ELSE {short} / pow(10, {PLACES} - {zeros}) END"


def promoted(sql: str, kind: str, to: str) -> str:
    if kind == to:
        return sql
    if kind == INTEGER:
        return f"({sql})::DOUBLE" if to == DOUBLE else f"(({sql})::HUGEINT * {ONE})"
    return _decimal_to_double(sql)


def wider(one: str, other: str) -> str:
    return max(one, other, key=NUMBERS.index)


def shortened(units: str) -> str:
    """A decimal in units of 10^-9, so that a product fits 128 bits."""
    long = declining("it multiplies or divides by a decimal of over nine places")
    return f"(CASE WHEN {units} % {ROOT} != 0 THEN {long} ELSE {units} // {ROOT} END)"


def checked_number(term: Term) -> Term:
    """SQL orders NaN, and SPARQL does not."""
    if DOUBLE not in term.values:
        return term
    x = term.values[DOUBLE]
    checked = f"CASE WHEN isnan({x}) THEN {declining('a result is not a number')} ELSE {x} END"
    return Term({**term.values, DOUBLE: checked})


def rounded(function: str, kind: str, x: str) -> str:
    if function == "ABS":
        return f"abs({x})"
    if kind == INTEGER:
        return x
    if kind == DOUBLE:
        # A half goes up, also below zero.
        half = f"CASE WHEN {x} - floor({x}) = 0.5 THEN ceil({x}) ELSE round({x}) END"
        return half if function == "ROUND" else f"{function}({x})"
    x = f"({x} + {({'FLOOR': 0, 'ROUND': SCALE // 2, 'CEIL': SCALE - 1})[function]}::HUGEINT)"
    return f"({x} - ({x} % {ONE} + {ONE}) % {ONE})"


def floored(dividend: Term, divisor: Term) -> Term | None:
    """FLOOR of an integer over a constant, as histograms have it, without the slow division of 128 bits."""
    if not (dividend.values.keys() == divisor.values.keys() == {INTEGER} and 0 < divisor.constant < SCALE):
        return None
    x, y = dividend.values[INTEGER], divisor.values[INTEGER]
    return Term({DECIMAL: promoted(f"{x} // {y} - ({x} % {y} < 0)::BIGINT", INTEGER, DECIMAL)})


def lost_as_double(kind: str, x: str) -> str:
    """What an exact number loses as a double."""
    double = promoted(x, kind, DOUBLE)
    if kind == INTEGER:
        return f"({x} - {double}::HUGEINT) * {ONE}"
    return f"{x} - {KINDS[DECIMAL].cast.format(f'({double})::VARCHAR')}"
