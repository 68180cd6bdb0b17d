import pytest

from graphknow.model.text.periods import periods_in
from graphknow.model.times import format_time, parse_time


@pytest.mark.parametrize(
    ("date", "first", "last"),
    [
        ("2027-01-04+02:00", "2027-01-03T22:00:00Z", "2027-01-04T21:59:59.999999Z"),
        ("2027-01-04-05:00", "2027-01-04T05:00:00Z", "2027-01-05T04:59:59.999999Z"),
        ("2027-01-04Z", "2027-01-04T00:00:00Z", "2027-01-04T23:59:59.999999Z"),
    ],
)
def test_a_date_with_a_zone_is_that_day_in_that_zone(date, first, last):
    assert format_time(parse_time(date, "t")) == first
    assert format_time(parse_time(date, "t", end_of_day=True)) == last


@pytest.mark.parametrize(
    ("question", "days"),
    [
        ("what happened on 29 February", ["2024-02-29", "2020-02-29"]),
        ("since February 29", ["2024-02-29"]),
        ("since 29 February 2027", []),
        ("on 30 February", []),
    ],
)
def test_a_leap_day_is_looked_for_in_leap_years(question, days):
    periods = periods_in(question, parse_time("2027-06-01", "now"))
    assert [format_time(period.start)[:10] for period in periods[:2]] == days
