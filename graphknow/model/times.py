"""Times and durations. Inside the store both are whole microseconds; times count from 1970 in UTC."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from graphknow.errors import Invalid, shown

Moment = datetime | date | timedelta | str | float
Duration = timedelta | str | float

SECOND = 1_000_000
DAY = 86_400 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _TICK
LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _TICK

_UNITS = {
    name: size
    for names, size in (
        ("ms", SECOND // 1000),
        ("s sec secs second seconds", SECOND),
        ("m min mins minute minutes", 60 * SECOND),
        ("h hr hrs hour hours", 3600 * SECOND),
        ("d day days", DAY),
        ("w week weeks", 7 * DAY),
    )
    for name in names.split()
}
_NUMBER = r"[0-9]{1,18}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER}) ?([a-z]+) ?")
_PARTS = re.compile(rf"(?:{_PART.pattern}){{1,6}}")
_ISO_DURATION = re.compile(rf"p((?:{_NUMBER}[wd]){{0,2}})(?:t((?:{_NUMBER}[hms]){{1,3}}))?")
_WHOLE_SECOND = re.compile(r"[t ,][0-9]{1,2}:[0-9]{2}:[0-9]{2}(?![.,0-9])")
_ZONED_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(Z|[+-](?:0[0-9]|1[0-4]):[0-9]{2})")
_MONTH_NAMES = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_MONTHS = _MONTH_NAMES.split()
_YEAR, _MONTH, _DAY = "(?P<year>[0-9]{4})", r"(?P<month>[A-Z]{3,9})\.?", "(?P<day>[0-9]{1,2})"
_WEEKDAY = "(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]{0,6},? )?"
_DATE_FORMS = (
    f"{_YEAR}[/.年-](?P<month>[0-9]{{1,2}})[/.月-]{_DAY}日?",
    f"{_WEEKDAY}{_DAY}[ -]{_MONTH}[ -]{_YEAR}",
    f"{_WEEKDAY}{_MONTH} {_DAY},? {_YEAR}",
)


def to_datetime(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time)


def from_datetime(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _TICK


@lru_cache(maxsize=4096)
def _format_second(second: int) -> str:
    return to_datetime(second * SECOND).isoformat()[:19]


def format_time(time: int) -> str:
    """ISO 8601 in UTC, which is also an xsd:dateTime."""
    second, fraction = divmod(time, SECOND)
    return f"{_format_second(second)}.{fraction:06}Z" if fraction else f"{_format_second(second)}Z"


def exact_time(time: int) -> str:
    """As `format_time`, but never read back as the whole of a second."""
    return f"{_format_second(time // SECOND)}.{time % SECOND:06}Z"


def is_relative(text: str) -> bool:
    """Whether it names a time by how long ago it was, as "2h" and "now" do."""
    text = text.strip().lower().removesuffix(" ago")
    return text == "now" or _length_of(text) is not None


def parse_time(value: object, field: str, *, end_of_day: bool = False) -> int:
    """ISO 8601, or a date that reads one way only, such as 2027/1/4 or 4 Jan 2027.

    No zone means UTC. A date alone is its first or, on request, its last instant.
    """
    text = str(value).strip().upper() if isinstance(value, str | date) else ""
    # An xsd:date may have a zone, which Python would read as the time of day.
    if zoned := _ZONED_DATE.fullmatch(text):
        text = f"{zoned[1]}T00:00{zoned[2]}"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        try:
            moment = datetime.fromisoformat(text := iso_text(text))
        except ValueError:
            either = re.match(r"[0-9]{1,2}[/.-][0-9]{1,2}[/.-][0-9]", text)
            cause = "is in a form read day first or month first" if either else "is not an ISO 8601 time"
            raise Invalid(
                f"{field}: {shown(value)} {cause}. Write 2027-01-04T10:00:00Z or 2027-01-04."
            ) from None
    is_whole_day = end_of_day and (zoned or len(text) <= len("2027-01-04"))
    return _in_range(from_datetime(moment) + (DAY - 1 if is_whole_day else 0), field)


def iso_text(text: str) -> str:
    """A date in capitals that reads one way only, in ISO 8601. Any other text stays as it is."""
    # strptime would read the names of months by the locale.
    text = re.sub(r" ?(UTC|GMT)$", "Z", text)
    for form in _DATE_FORMS:
        if found := re.fullmatch(rf"{form}(?:[T, ] ?(?P<time>[0-9]{{1,2}}:.*))?", text):
            name = found["month"]
            month = next((at for at, full in enumerate(_MONTHS, 1) if full.startswith(name)), name)
            day = f"{found['year']}-{month:0>2}-{found['day']:0>2}"
            hour, _, rest = (found["time"] or "").partition(":")
            return f"{day}T{hour:0>2}:{rest}" if hour else day
    return text


def _in_range(time: int, field: str) -> int:
    if not EARLIEST <= time <= LATEST:
        raise Invalid(f"{field}: the time falls outside the years 1 to 9999.")
    return time


def parse_moment(value: object, field: str, now: int, *, end_of_day: bool = False) -> int:
    """A time in a call: as `parse_time`, or seconds since 1970, "now", or a duration ago such as "2h".

    With `end_of_day`, text that names a whole second means its last instant too, since times are shown so.
    """
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < LATEST:
        return _in_range(round(value * SECOND), field)
    if isinstance(value, timedelta):
        return _in_range(now - value // _TICK, field)
    if isinstance(value, str):
        text = value.strip().lower().removesuffix(" ago")
        if text == "now":
            return now
        if (ago := _length_of(text)) is not None:
            return _in_range(now - ago, field)
        if end_of_day and _WHOLE_SECOND.search(text):
            return parse_time(value, field) + SECOND - 1
    return parse_time(value, field, end_of_day=end_of_day)


def parse_duration(value: object, field: str) -> int:
    """A positive length of time: seconds, a timedelta, "90m", "7d" or "PT1H"."""
    length = None
    if isinstance(value, timedelta):
        length = value // _TICK
    elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < LATEST:
        length = round(value * SECOND)
    elif isinstance(value, str):
        text = value.strip().lower()
        length = _length_of(text + "s" if re.fullmatch(_NUMBER, text) else text)
    if length is None or not 0 < length <= LATEST:
        raise Invalid(
            f'{field}: {shown(value)} is not a positive duration. Write seconds, or "90m", "7d" or "PT1H" '
            "(months and years have no fixed length: use days)."
        )
    return length


def length_text(time: int) -> str:
    """A length of time in the largest unit that it fills."""
    units = (("d", DAY), ("h", 3600 * SECOND), ("min", 60 * SECOND))
    name, size = next((unit for unit in units if time >= unit[1]), ("s", SECOND))
    return f"{round(time / size, 1):,g} {name}"


def _length_of(text: str) -> int | None:
    if iso := _ISO_DURATION.fullmatch(text):
        text = iso[1] + (iso[2] or "")
    if not _PARTS.fullmatch(text):
        return None
    parts = _PART.findall(text)
    if any(unit not in _UNITS for _, unit in parts):
        return None
    return sum(round(float(number) * _UNITS[unit]) for number, unit in parts)
