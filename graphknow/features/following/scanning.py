"""The changes after a position: events in the ledger's order, with expiries between them by time."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from graphknow.features.following.judging import Judge
from graphknow.ledger.feed import Pages
from graphknow.ledger.view import View
from graphknow.model.filters import Criteria
from graphknow.model.results.change import ALL, Position, Spot

PAGE = 256


class Found(NamedTuple):
    """A change, and the position just after it."""

    spot: Spot
    position: Position


class Page(NamedTuple):
    """Nothing more happened up to `end`. If the page `is_last`, that is the present."""

    found: list[Found]
    end: Position
    is_last: bool


def scan(view: View, criteria: Criteria, after: Position) -> Page:
    # A clock that has stepped back must not hide the expiries that are still to come.
    at = after if after.time <= view.now else after._replace(time=view.now, expired=ALL)
    pages, judge = Pages(view, criteria, PAGE), Judge(view, criteria)
    expiries = deque(pages.expiries(at))
    more_expire = len(expiries) == PAGE
    found: list[Found] = []
    for touch in pages.touches(at):
        time = max(at.time, min(touch.time, view.now))
        while expiries and expiries[0][0] <= time:
            expires, record = expiries.popleft()
            at = at._replace(time=expires, expired=record)
            if spot := judge.expiry(record, at.seq - (record > at.record), expires):
                found.append(Found(spot, at))
        if more_expire and not expiries:
            return Page(found, at, False)
        at = Position(touch.seq, touch.record, time, ALL)
        if touch.record != ALL and (spot := judge.event(touch.record, touch.seq, time)):
            found.append(Found(spot, at))
    return Page(found, at, (at.seq, at.record) == (view.seq, ALL))


def count_after(view: View, criteria: Criteria, position: Position, most: int) -> int:
    count, page = 0, Page([], position, False)
    while count < most and not page.is_last:
        page = scan(view, criteria, page.end)
        count += len(page.found)
    return min(count, most)
