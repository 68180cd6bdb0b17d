"""The times that a question speaks of. Numbers are read in any language, and words in English."""

from __future__ import annotations

import re
from calendar import isleap
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from graphknow.model.times import EARLIEST, LATEST, from_datetime, to_datetime

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = """(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?
    |sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\\b\\.?"""
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_UNIT = "(?P<unit>day|week|month|quarter|year)"
# The longer forms come first, and each takes its text away from the rest.
_FORMS = [
    re.compile(rf"(?<![a-z0-9_/#.-])(?:{form})(?![a-z0-9_]|[-/.]\d)", re.IGNORECASE | re.VERBOSE)
    for form in (
        rf"{_YEAR} [-/年] (?P<month>\d\d?) (?:[-/月] (?P<day>\d\d?) (?:T[\d:.]+Z?)?)?",
        rf"(?P<day>\d\d?) \. (?P<month>\d\d?) \. {_YEAR}",
        rf"{_DAY} \s (?:of\s)? {_MONTH} (?:,?\s*{_YEAR})?",
        rf"{_MONTH} \s {_DAY} (?:,?\s*{_YEAR})?",
        rf"{_MONTH} ,?\s (?:of\s)? {_YEAR}",
        rf"Q(?P<quarter>[1-4]) \s (?:of\s)? {_YEAR}",
        rf"{_YEAR} [-\s] Q(?P<quarter>[1-4])",
        # Alone, "may" and "march" are verbs, and April is a person.
        rf"(?:(?<=\bin\s)|(?<=\bof\s)|(?<=during\s)|(?<=since\s)|(?<=last\s)) {_MONTH}",
        _YEAR,
        r"(?P<ago>today|yesterday)",
        rf"(?P<ago>this|last|next) \s {_UNIT}",
        rf"(?P<ago>\d{{1,3}}|a|one|two|three) \s {_UNIT}s? \s ago",
        rf"(?:last|past) \s (?P<within>\d{{1,3}}) \s {_UNIT}s",
    )
]
_AGO = {"today": 0, "this": 0, "next": -1, "yesterday": 1, "last": 1, "a": 1, "one": 1, "two": 2, "three": 3}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_BOUND = re.compile(r"\b(?:(before)|(until)|(after)|(since))\s$", re.IGNORECASE)
_RANGE = re.compile(r"\b(?:between\s.*\sand|from\s.*\s(?:to|until))\s", re.IGNORECASE)
_FORMER = re.compile(
    r"\b(?:used to|former(?:ly)?|previous(?:ly)?|before|earlier|originally|no longer|in the past)\b",
    re.IGNORECASE,
)
_ANY = re.compile(r"\b(?:did|was|were|had|ever|ago|history|will|next|future|upcoming)\b", re.IGNORECASE)
_PRESENT = re.compile(r"\b(?:now|current(?:ly)?|still|latest)\b", re.IGNORECASE)
# A month without a year is that month in so many years.
_YEARS_BACK = 20
_MOST_PERIODS = 32


class Period(NamedTuple):
    """`stop` is outside it."""

    start: int
    stop: int


def tense_of(text: str) -> Literal["present", "any", "former"]:
    """A question about the "former" asks for what has ended. In the past or future tense, "any" may do."""
    if _PRESENT.search(text):
        return "present"
    return "former" if _FORMER.search(text) else "any" if _ANY.search(text) else "present"


def periods_in(text: str, now: int) -> list[Period]:
    """In UTC, as the store keeps its times."""
    found: list[Period] = []
    rest, today = text, to_datetime(now).replace(hour=0, minute=0, second=0, microsecond=0)
    for form in _FORMS:
        for match in form.finditer(rest):
            rest = rest[: match.start()] + "\0" * len(match[0]) + rest[match.end() :]
            bound = _BOUND.search(text, max(match.start() - 8, 0), match.start())
            # There is no 30 February.
            with suppress(ValueError, OverflowError):
                periods = [Period(*map(from_datetime, each)) for each in _spans(match.groupdict(), today)]
                found += [_bounded(periods[0], bound[0].lower().strip())] if bound and periods else periods
    if len(found) == 2 and _RANGE.search(text[:500]):
        edges = [time for period in found for time in period if time not in (EARLIEST, LATEST)]
        return [Period(min(edges), max(edges))]
    return found[:_MOST_PERIODS]


def _bounded(period: Period, word: str) -> Period:
    if word in ("before", "until"):
        return Period(EARLIEST, period.start if word == "before" else period.stop)
    return Period(period.start if word == "since" else period.stop, LATEST)


def _months(year: int, month: int, count: int) -> tuple[datetime, datetime]:
    start, stop = (divmod(year * 12 + month - 1 + more, 12) for more in (0, count))
    return datetime(start[0], start[1] + 1, 1, tzinfo=UTC), datetime(stop[0], stop[1] + 1, 1, tzinfo=UTC)


def _spans(said: dict[str, str | None], today: datetime) -> Iterator[tuple[datetime, datetime]]:
    """The latest first."""
    parts = {key: value.lower() for key, value in said.items() if value}
    unit = parts.get("unit", "day")
    if "within" in parts:
        yield _ago(int(parts["within"]), unit, today)[0], today + timedelta(1)
        return
    if ago := parts.get("ago"):
        yield _ago(_AGO[ago] if ago in _AGO else int(ago), unit, today)
        return
    month = _MONTHS.index(parts["name"][:3]) + 1 if "name" in parts else int(parts.get("month", 1))
    if not 1 <= month <= 12:
        raise ValueError(month)
    latest = today.year - (month > today.month)
    years = (
        [int(parts["year"])] if "year" in parts else [*range(latest, latest - _YEARS_BACK, -1), latest + 1]
    )
    for year in years:
        if "day" in parts:
            day = int(parts["day"])
            if (month, day) != (2, 29) or isleap(year):
                yield _ago(0, "day", datetime(year, month, day, tzinfo=UTC))
        elif "quarter" in parts:
            yield _months(year, int(parts["quarter"]) * 3 - 2, 3)
        else:
            yield _months(year, month, 1 if parts.keys() & {"name", "month"} else 12)


def _ago(count: int, unit: str, today: datetime) -> tuple[datetime, datetime]:
    """A whole day, week, month, quarter or year of the calendar."""
    if length := _MONTHS_IN.get(unit):
        return _months(today.year, today.month - (today.month - 1) % length - count * length, length)
    days, first = (7, today - timedelta(today.weekday())) if unit == "week" else (1, today)
    return first - timedelta(days * count), first - timedelta(days * (count - 1))
