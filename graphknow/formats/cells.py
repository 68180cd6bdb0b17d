"""What a table's cells mean: numbers and dates as people write them, and the type of a column of them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, NamedTuple

from graphknow.errors import Invalid, shown
from graphknow.model.times import iso_text
from graphknow.model.values import decimal_as_json

TYPES = ("text", "integer", "number", "decimal", "boolean", "date", "date-time")

# These stand for no value among numbers or dates. Among text they are text: NA is also Namibia.
_MISSING = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nat", "null", "none", "\\n", "-", "–", "—", ".", "..", "?"}
)
_ABSENT = ("", "NaN", "nan")
_BOOLEANS = {"true": True, "false": False}
_ASKED_BOOLEANS = _BOOLEANS | {"yes": True, "no": False, "y": True, "n": False}
_ASKED_BOOLEANS |= {"t": True, "f": False, "1": True, "0": False}
_PLAIN = str.maketrans("０１２３４５６７８９．，＋－−\xa0\u202f\u2009’", "0123456789.,+--   '")
_EXPONENT = "(?:[eE][+-]?[0-9]{1,3})?"
_WHOLE = "(?:0|[1-9][0-9]*)"
# The first that fits is the cell's form. An "either" has a point or a comma before just three digits.
_FORMS = {
    "code": r"0[0-9]+|\+[0-9][0-9 ]{6,}|[0-9]+[eE][0-9]+|[0-9]{40,}",
    "integer": rf"[+-]?(?:{_WHOLE}|[1-9][0-9]{{0,2}}(?:'[0-9]{{3}})+)",
    "either_point": r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}",
    "either_comma": r"[+-]?[1-9][0-9]{0,2},[0-9]{3}",
    "whole_point": rf"[+-]?{_WHOLE}\.0*",
    "whole_comma": rf"[+-]?{_WHOLE},0+",
    "commas": r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{2,3})+,[0-9]{3}",
    # Addresses and telephone numbers look like these two, which are numbers only among others.
    "points": r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3}){2,}",
    "spaces": r"[+-]?[1-9][0-9]{0,2}(?: [0-9]{3})+",
    "exponent": rf"[+-]?{_WHOLE}[eE][+-][0-9]{{1,3}}",
    "point": rf"[+-]?(?:{_WHOLE}|[1-9][0-9]{{0,2}}(?:,[0-9]{{2}})*(?:[, '][0-9]{{3}})+)?\.[0-9]+{_EXPONENT}",
    "comma": rf"[+-]?(?:{_WHOLE}|[1-9][0-9]{{0,2}}(?:[. '][0-9]{{3}})+),[0-9]+{_EXPONENT}",
    "negative": r"\([0-9][0-9., ]*\)|[0-9][0-9., ]*-",
    "date": r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
    "error": r"#[A-Z/0]{3,12}[!?]|[+-]?(?i:inf|infinity|∞)",
    "boolean": "(?i:true|false)",
}
_FORM = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _FORMS.items())).fullmatch
_NUMBERS = {*_FORMS, "float"} - {"code", "date", "error", "boolean"}
_DOUBTFUL = {"points", "spaces", "negative"}
_DATES = {"date", "date-time", "day-first", "month-first", "either_date"}
_BY_MARK = {".": {"point", "whole_point", "commas"}, ",": {"comma", "whole_comma"}}
# By decimal mark: the forms that do not go with it, and the translation to a number as Python writes it.
_MISFITS = {".": {*_BY_MARK[","], "points", "negative"}, ",": {*_BY_MARK["."], "negative"}}
_BARE = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_UNIT = re.compile(r"([+-]?)([$€£¥₹]?) ?(-?[0-9][0-9., ]*?)( ?[%$€£¥₹]| [^\s0-9]{1,12})?").fullmatch
_DAY_AND_MONTH = re.compile(
    r"([0-9]{1,2})([/.-])([0-9]{1,2})\2([0-9]{4}|(?<=/)[0-9]{2})(,? [0-9].*)?"
).fullmatch
_TWELVE_HOURS = re.compile(r"\b(1[0-2]|0?[1-9])(:[0-9:.]+) ?([AP])M$")
_DAY_NUMBER = re.compile(r"[2-6][0-9]{4}(\.[0-9]+)?").fullmatch
_DAY_ZERO = datetime(1899, 12, 30)
_DATE_NAME = re.compile(r"(?i:(^|[_ ])(date|datum|timestamp)($|[_ ])|^day$|[_ ](on|at)$)|[a-z]Date$").search
_IS_PLAIN = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?").fullmatch
_SHORT_YEAR = re.compile(r"([0-9]{1,2}-[A-Za-z]{3}-)([0-9]{2})( .*)?").fullmatch
_HAS_YEAR = re.compile(r"^[0-9]{4}[-/.年][0-9]{1,2}[-/.月]|[0-9A-Za-z.,][ -][0-9]{4}\b").search
# With more cells than this that do not fit, a column is one of text.
_STRAYS = 0.05


def text_of(cell: Any) -> str:
    if type(cell) is str:
        text = cell.strip()
        return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\xa0", " "))
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(int(cell)) if cell.is_integer() else str(cell)
    return "" if cell is None else str(cell)


def _plain(cell: str) -> str:
    return cell.strip() if cell.isascii() else cell.strip().translate(_PLAIN)


def form_of(cell: str | float) -> str:
    if not isinstance(cell, str):
        return "integer" if cell % 1 == 0 and abs(cell) < 2**53 else "float"
    text = _plain(cell)
    if found := _FORM(text):
        return str(found.lastgroup)
    if text in _ABSENT:
        return "absent"
    if text.lower() in _MISSING:
        return "missing"
    if len(text) > 40:
        return "text"
    if found := _DAY_AND_MONTH(text):
        first, second = int(found[1]), int(found[3])
        if 0 < min(first, second) <= 12 and max(first, second) <= 31:
            if len(found[4]) == 2 or (max(first, second) <= 12 and found[2] != "."):
                return "either_date"
            return "day-first" if second <= 12 else "month-first"
    elif (_HAS_YEAR(text) or _SHORT_YEAR(text)) and (moment := _moment(text, None)):
        return "date-time" if isinstance(moment, datetime) else "date"
    if (found := _UNIT(text)) and (found[2] or found[4]):
        return f"unit {found[2]}{(found[4] or '').strip()}"
    return "text"


def is_text(cell: str | float) -> bool:
    form = form_of(cell)
    return form not in _NUMBERS and form not in _DATES and form != "boolean"


def _full_year(year: str) -> str:
    """Two digits are a year from 1969 to 2068, as in POSIX."""
    return year if len(year) == 4 else ("19" if year > "68" else "20") + year


def _moment(text: str, order: str | None) -> date | None:
    if found := _DAY_AND_MONTH(text):
        day, month = (found[1], found[3]) if order == "day-first" else (found[3], found[1])
        text = f"{_full_year(found[4])}/{month}/{day}{found[5] or ''}"
    elif found := _SHORT_YEAR(text):
        text = found[1] + _full_year(found[2]) + (found[3] or "")
    elif len(text) == 8 and text.isdigit():
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    text = _TWELVE_HOURS.sub(lambda at: f"{int(at[1]) % 12 + 12 * (at[3] == 'P')}{at[2]}", text.upper())
    text = text if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}($|[T ][0-9]{2}:\S+$)", text) else iso_text(text)
    try:
        if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}($|[T ][0-9]{2}:)", text):
            return datetime.fromisoformat(text) if len(text) > 10 else date.fromisoformat(text)
    except ValueError:
        pass
    return None


class Forms:
    """How often a column has each form, with a cell of each."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, Any] = {}
        self.has_times = False
        self.has_negative_fractions = False
        # Whether a number has more digits than a double keeps.
        self.is_long = False

    def count(self, cells: Iterable[Any]) -> None:
        counts = self.counts
        for cell, times in Counter(cells).items():
            form = form_of(cell)
            if form not in counts:
                # Words after house numbers are no units, and may be many.
                form = "text" if len(counts) > 100 else form
                self.examples.setdefault(form, cell)
            counts[form] += times
            if form in _DATES and ":" in cell:
                self.has_times = True
            elif form == "negative":
                self.has_negative_fractions |= not _plain(cell).strip("()-").isdigit()
            elif form in ("point", "comma") and len(cell) > 18 and "e" not in cell.lower():
                self.is_long |= len(re.sub(r"\D", "", cell).strip("0")) > 17

    @property
    def marks(self) -> set[str]:
        """The decimal marks that its numbers show beyond doubt."""
        return {mark for mark, forms in _BY_MARK.items() if not forms.isdisjoint(self.counts)}

    @property
    def orders(self) -> set[str]:
        return self.counts.keys() & {"day-first", "month-first"}

    @property
    def is_mostly_typed(self) -> bool:
        """Whether most cells are numbers or dates, though some are words."""
        typed = sum(self.counts[form] for form in (_NUMBERS - _DOUBTFUL) | _DATES)
        return 0 < self.counts["text"] <= typed and not self.counts["code"]

    def natural_type(self) -> str:
        """The type that all cells have, but for a few that will be refused."""
        counts = self.counts
        total = counts.total() - counts["absent"] - counts["missing"] - counts["error"]
        numbers = _NUMBERS if counts.keys() & (_NUMBERS - _DOUBTFUL) else set()
        for type, forms in (("number", numbers), ("date", _DATES), ("boolean", {"boolean"})):
            fitting = sum(counts[form] for form in forms)
            is_most = total - fitting <= max(1, _STRAYS * total) and 2 * fitting > total
            if is_most and not (type == "number" and counts["code"]):
                return "date-time" if type == "date" and self.has_times else type
        units = [form for form in counts if form.startswith("unit ")]
        in_numbers = sum(counts[form] for form in (*units, *_NUMBERS))
        return "unit" if len(units) == 1 and in_numbers == total else "text"


class Style(NamedTuple):
    """How a table writes numbers and dates: what the caller says, and else what its other columns show."""

    decimal: str | None
    dates: str | None
    marks: set[str]
    orders: set[str]
    separator: str | None


def reader_for(name: str, forms: Forms, asked: str | None, style: Style) -> tuple[str, Callable[[Any], Any]]:
    """A column's type, and a function that gives a cell's JSON, or None, or raises ValueError."""
    type = asked or forms.natural_type()
    as_text = f"keep it as text with {types_option(name, 'text')}"
    if type == "unit":
        example = next(cell for form, cell in forms.examples.items() if form.startswith("unit "))
        raise Invalid(
            f"{shown(example)} is a number with a unit. Drop the unit with {types_option(name, 'number')}, "
            f"or {as_text}."
        )
    if (
        type == "number"
        and not asked
        and _DATE_NAME(name)
        and all(map(_is_day_number, forms.examples.values()))
    ):
        raise Invalid(
            f"{text_of(next(iter(forms.examples.values())))} may be a date as spreadsheets count days. "
            f"Say so with {types_option(name, 'date')}, or else with {types_option(name, 'number')}."
        )
    read: Callable[[Any], Any]
    if type == "text":
        return type, _read_text
    if type == "boolean":
        read = partial(_read_boolean, _ASKED_BOOLEANS if asked else _BOOLEANS)
    elif type in ("date", "date-time"):
        read = lru_cache(4096)(partial(_read_date, _order(forms, style, as_text), type == "date-time"))
    else:
        mark, counts = _mark(forms, style, as_text), forms.counts
        fractions = {"float", "point", "comma", "exponent", "either_point" if mark == "." else "either_comma"}
        is_whole = fractions.isdisjoint(counts) and not forms.has_negative_fractions
        type = asked or ("integer" if is_whole else "decimal" if forms.is_long else "number")
        units = [form for form in counts if form.startswith("unit ")]
        read = partial(_read_number, type, mark, bool(asked) and len(units) == 1)
    return type, read


def types_option(column: str, type: str) -> str:
    import shlex

    return f"types={{{column!r}: {type!r}}} (--as {shlex.quote(f'{column}={type}')})"


def _order(forms: Forms, style: Style, as_text: str) -> str | None:
    orders = {style.dates} if style.dates else forms.orders or style.orders
    if len(orders) == 1:
        return next(iter(orders))
    if examples := [
        shown(cell) for form, cell in forms.examples.items() if form in _DATES - {"date", "date-time"}
    ]:
        raise Invalid(
            f"{' and '.join(examples)} may be read day first or month first. Say which with "
            f'dates="day-first" or "month-first" (--dates), or {as_text}.'
        )
    return None


def _mark(forms: Forms, style: Style, as_text: str) -> str:
    if style.decimal:
        return style.decimal
    marks = forms.marks or style.marks
    # Among decimal points, 1,2 may as well be a list.
    if marks == {"."} or marks == style.marks | forms.marks == {","}:
        return next(iter(marks))
    doubts = {"either_comma", "comma", "whole_comma"}
    doubts |= {"either_point"} if style.separator == ";" or "," in marks else set()
    if example := next((cell for form, cell in forms.examples.items() if form in doubts), None):
        raise Invalid(
            f"{shown(example)} is one number with a decimal point and another with a decimal comma. "
            f'Say which with decimal="." or "," (--decimal), or {as_text}.'
        )
    return "."


def _read_text(cell: Any) -> str | None:
    text = text_of(cell)
    return None if text in _ABSENT else text


def _refuse_unless_missing(cell: Any, expected: str) -> None:
    if form_of(cell) not in ("absent", "missing"):
        raise ValueError(f"{shown(text_of(cell))} is not {expected}")


def _read_boolean(words: dict[str, bool], cell: Any) -> bool | None:
    value = words.get(text_of(cell).lower())
    if value is None:
        _refuse_unless_missing(cell, "true or false")
    return value


def _is_day_number(cell: Any) -> bool:
    return form_of(cell) in ("absent", "missing") or _DAY_NUMBER(text_of(cell)) is not None


def _read_date(order: str | None, has_time: bool, cell: Any) -> str | None:
    text = _plain(text_of(cell))
    moment = (
        _DAY_ZERO + timedelta(seconds=round(float(text) * 86_400))
        if _DAY_NUMBER(text)
        else _moment(text, order)
    )
    if isinstance(moment, datetime) and not has_time:
        moment = moment.date() if moment.time() == datetime.min.time() else None
    if moment is None:
        expected = "a date or time" if has_time else "a date"
        _refuse_unless_missing(cell, f"{expected} with the {order.replace('-', ' ')}" if order else expected)
        return None
    return moment.isoformat() + "T00:00:00" * (has_time and not isinstance(moment, datetime))


def _read_number(type: str, mark: str, drops_unit: bool, cell: Any) -> float | str | None:
    if isinstance(cell, str) and (plain := _IS_PLAIN(cell)):
        if type == "number" and (mark == "." or not plain[1]):
            return float(cell)
        if type == "integer" and not plain[1]:
            return int(cell)
    if not isinstance(cell, str):
        text, form = text_of(cell), "float"
        if text.endswith(("inf", "Infinity")):
            raise ValueError(f"{text} is not a number")
    else:
        text = _plain(cell)
        if drops_unit and (found := _UNIT(text)):
            text = found[1] + found[3]
        if text[-1:] in ("-", ")") and form_of(text) == "negative":
            text = "-" + text.strip("()-")
        form = str(found.lastgroup) if (found := _FORM(text)) else ""
        # A code is a number if the caller says so. A hash such as 12e4567890 would have millions of digits.
        if form == "code" and len(text) < 40 and re.fullmatch(rf"\+?[0-9]+{_EXPONENT}", text):
            form = "exponent"
        if form not in _NUMBERS or form in _MISFITS[mark]:
            _refuse_unless_missing(
                cell, "a number" + f" with {shown(mark)} before its decimals" * (form in _NUMBERS)
            )
            return None
        if form != "integer" or "'" in text:
            text = text.translate(_BARE[mark])
    if type == "number":
        if math.isinf(value := float(text)):
            raise ValueError(f"{shown(text_of(cell))} is too large a number")
        return value
    if form == "integer" and type == "integer":
        return int(text)
    number = Decimal(text)
    if type == "integer" and number != number.to_integral_value():
        raise ValueError(f"{shown(text_of(cell))} is not a whole number")
    return int(number) if type == "integer" else decimal_as_json(number)
