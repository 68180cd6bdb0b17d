"""The changes after a position, as the caller is told of them: events in order, and expiries by time."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from graphknow.features.subscriptions import positions
from graphknow.model.fact import present
from graphknow.model.filters import Criteria
from graphknow.model.record import Record
from graphknow.model.results.change import ALL, Change, Position, Spot
from graphknow.model.standing import Status, status_of
from graphknow.model.times import to_datetime
from graphknow.store import feed, records, timeline
from graphknow.store.feed import Pages
from graphknow.store.find import passes
from graphknow.store.view import View

PAGE = 256


def _record_at(view: View, number: int, seq: int) -> Record | None:
    return records.shown(view.at(seq, view.now), number)


def _status_at(view: View, record: Record, seq: int, time: int) -> Status:
    then = view.at(seq, time)
    return status_of(record, view.policy, time)._replace(
        taints=then.taints(record), ended=then.ending(record)
    )


class ChangeDetector:
    """It compares what `find` would have shown just before and just after, under today's permissions."""

    def __init__(self, view: View, criteria: Criteria) -> None:
        self._view = view
        self._criteria = criteria

    def _shown(self, record: Record, seq: int, time: int) -> tuple[Status, bool]:
        view, criteria = self._view, self._criteria
        status = judged = _status_at(view, record, seq, time)
        if criteria.state or criteria.min_confidence is not None:
            # Decay is not announced, so it must not take a record out of the filters unseen.
            fresh = _status_at(view, record, seq, min(time, record.standing.anchor))
            judged = status._replace(confidence=fresh.confidence) if status.reason else fresh
        return status, passes(view.at(seq, time), criteria, record, judged._replace(ended=status.ended))

    def expiry(self, number: int, seq: int, time: int) -> Spot | None:
        record = _record_at(self._view, number, seq)
        if record is None or record.standing.retired:
            return None
        was_shown, is_shown = (self._shown(record, seq, each)[1] for each in (time - 1, time))
        if record.header.get("expires") != time:
            # It was its successor that expired.
            return Spot("matched", number, seq, time) if is_shown and not was_shown else None
        return Spot("expired", number, seq, time) if was_shown or is_shown else None

    def event(self, number: int, seq: int, time: int) -> Spot | None:
        record = _record_at(self._view, number, seq)
        kind = record and self._kind(record, seq, time)
        return Spot(kind, number, seq, time) if kind else None

    def _kind(self, new: Record, seq: int, time: int) -> str | None:
        if new.body is None:
            return "erased" if feed.erased_by(self._view, new.seq) == seq and self._had(new) else None
        after, is_shown = self._shown(new, seq, time)
        old = None if new.seq == seq else _record_at(self._view, new.seq, seq - 1)
        if old is None:
            return "added" if is_shown else None
        before, was_shown = self._shown(old, seq - 1, time)
        if not (is_shown or was_shown):
            return None
        if old.is_draft and not new.is_draft:
            return "added" if not was_shown else "published" if is_shown else "unmatched"
        if before.reason != after.reason:
            # An outvoted fact may be restored after its TTL has ended. It stays out.
            return None if after.reason == "expired" else after.reason or "restored"
        if is_shown != was_shown:
            return "matched" if is_shown else "unmatched"
        if not after.reason and {t.fell for t in after.taints} - {t.fell for t in before.taints}:
            return "tainted"
        return "cleared" if before.taints and not (after.taints or after.reason) else None

    def _had(self, erased: Record) -> bool:
        """Whether the caller may have been given it. Only its header is left to judge by."""
        header, criteria = erased.header, self._criteria
        return (
            erased.standing.retired == "erased"
            and (criteria.since is None or criteria.since <= header["time"])
            and (criteria.until is None or header["time"] <= criteria.until)
        )


def change_at(view: View, spot: Spot, position: str = "") -> Change | None:
    """None if the caller may no longer read the record, or it has been erased since."""
    record = _record_at(view, spot.record, spot.seq)
    if record is None or (record.body is None and spot.kind != "erased"):
        return None
    fact = present(record, _status_at(view, record, spot.seq, spot.time))
    time = spot.time if spot.kind in ("expired", "matched") else timeline.time_of(view, spot.seq)
    return Change(spot.kind, fact, to_datetime(time), positions.key_of(view, spot), position)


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
    pages, detector = Pages(view, criteria, PAGE), ChangeDetector(view, criteria)
    expiries = deque(pages.expiries(at))
    more_expire = len(expiries) == PAGE
    found: list[Found] = []
    for touch in pages.touches(at):
        time = max(at.time, min(touch.time, view.now))
        while expiries and expiries[0][0] <= time:
            expires, record = expiries.popleft()
            at = at._replace(time=expires, expired=record)
            if spot := detector.expiry(record, at.seq - (record > at.record), expires):
                found.append(Found(spot, at))
        if more_expire and not expiries:
            return Page(found, at, False)
        at = Position(touch.seq, touch.record, time, ALL)
        if touch.record != ALL and (spot := detector.event(touch.record, touch.seq, time)):
            found.append(Found(spot, at))
    return Page(found, at, (at.seq, at.record) == (view.seq, ALL))


def count_after(view: View, criteria: Criteria, position: Position, most: int) -> int:
    count, page = 0, Page([], position, False)
    while count < most and not page.is_last:
        page = scan(view, criteria, page.end)
        count += len(page.found)
    return min(count, most)
