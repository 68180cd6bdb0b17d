"""What may have changed after a position, a page at a time. The filters only narrow it here."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from heapq import merge
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

from graphknow.model.filters import Criteria
from graphknow.model.results.change import ALL, Position
from graphknow.store import records, taint
from graphknow.store.find import matching, widened
from graphknow.store.records import indexed
from graphknow.store.timeline import seq_at, time_of
from graphknow.store.view import View

# A page looks no further ahead than this, so that a read stays short however few records pass.
_MOST_EVENTS = 20_000
# An erased record has lost the rest, and is still announced.
_IN_A_HEADER = ("type", "producer")
# Events that may change which other records pass, each with the record that it is about.
_EVENTS = "SELECT {0}, {1} FROM {2} AND {0} BETWEEN :first AND :end"
_DATED = (
    "CROSS JOIN records r ON r.seq = w.record WHERE w.start <= :time AND r.valid_from IS NOT NULL AND @seen"
)
_MERGES = [_EVENTS.format(event, "NULL", "aliases WHERE 1") for event in ("since", "until")]
_DECLARATIONS = [
    _EVENTS.format(event, "NULL", "rules WHERE kind IN ('schema', 'predicate')")
    for event in ("since", "until")
]
_SUCCESSORS = [
    _EVENTS.format("w.record", "w.record", f"windows w {_DATED}"),
    _EVENTS.format("until", "w.record", f"past CROSS JOIN windows w USING (record) {_DATED}"),
]


class Touch(NamedTuple):
    """Event `seq`, written at `time`, stored the record or may have changed its status."""

    seq: int
    record: int
    time: int


def erased_by(view: View, record: int) -> int | None:
    """The event that erased it. A replica that is catching up may not have reached that yet."""
    row = view.db.execute("SELECT by FROM erased WHERE seq = ?", (record,)).fetchone()
    return row[0] if row else None


def _last_downstream(view: View) -> dict[int, list[int]]:
    return {}


class Pages:
    def __init__(self, view: View, criteria: Criteria, size: int) -> None:
        self._view = view
        self._size = size
        self._graphs = [criteria.graph] if criteria.graph else None
        self._criteria = criteria
        self._values = {name: criteria.get(name) for name in _IN_A_HEADER}
        narrowing = Criteria(**{name: criteria.get(name) for name in _IN_A_HEADER}).conditions()
        if isinstance(subject := criteria.subject, str):
            self._values["names"] = records.as_json(view.aliases.ever(subject) if view.aliases else [subject])
            narrowing.append("(r.subject IN (SELECT value FROM json_each(:names)) OR r.subject IS NULL)")
        self._wanted = " AND ".join(["r.kind != 'rdf' AND @seen", *narrowing])

    def _rows(self, selects: list[str], after: Position, end: int) -> list[Any]:
        """The first rows of all the selects. Each is in the order of an index, so none is read further."""
        sql = " UNION ALL ".join(selects) + " ORDER BY 1, 2 LIMIT :size"
        values = {**self._values, **after._asdict(), "after": after.seq, "end": end, "size": self._size}
        del values["seq"]
        return self._view.execute(sql, self._graphs, **values).fetchall()

    def touches(self, after: Position) -> list[Touch]:
        """Unless the page is full, it ends with a touch of ALL that tells how far it has looked."""
        view = self._view
        end = min(view.seq, after.seq + _MOST_EVENTS)
        added = (
            "SELECT r.seq, r.seq, e.time FROM records r NOT INDEXED CROSS JOIN events e ON e.seq = r.seq "
            f"WHERE r.seq > :after - (:record < :after) AND r.seq <= :end AND {self._wanted}"
        )
        restated = (
            "SELECT p.until, p.record, e.time FROM past p INDEXED BY past_by_until "
            "CROSS JOIN records r NOT INDEXED ON r.seq = p.record CROSS JOIN events e ON e.seq = p.until "
            f"WHERE (p.until, p.record) > (:after, :record) AND p.until <= :end AND {self._wanted}"
        )
        stored = map(Touch._make, self._rows([added, restated], after, end))
        touches = (
            touch
            for touch, _ in groupby(merge(stored, self._tainted(after, end), self._rematched(after, end)))
        )
        page = list(islice(touches, self._size))
        if len(page) == self._size:
            return page
        return [*page, Touch(end, ALL, view.now if end == view.seq else time_of(view, end))]

    def _tainted(self, after: Position, end: int) -> Iterator[Touch]:
        """Taint is not stored, so the records that an event may taint or clear are found by their links."""
        view, last = self._view, self._view.from_rules(_last_downstream)
        for seq in taint.changes_between(view, after.seq + (after.record == ALL), end):
            # One event can fill many pages.
            heirs = last.get(seq) or taint.downstream_of(view, [seq], seq)
            last.clear()
            last[seq], time = heirs, time_of(view, seq)
            start = bisect_right(heirs, after.record) if seq == after.seq else 0
            yield from (Touch(seq, heirs[at], time) for at in range(start, len(heirs)))

    def _rematched(self, after: Position, end: int) -> Iterator[Touch]:
        """The records that a merge, a declaration or a successor takes into the filters or out of them."""
        view, criteria, selects = self._view, self._criteria, []
        if view.aliases and (criteria.subject or criteria.where or criteria.valid_at is not None):
            selects += _MERGES
        if criteria.valid_at is not None:
            selects += _DECLARATIONS + _SUCCESSORS
        values = {"first": after.seq + (after.record == ALL), "end": end, "time": criteria.valid_at}
        rows = view.execute(" UNION ".join(selects) + " ORDER BY 1", **values).fetchall() if selects else []
        for seq, causes in groupby(rows, itemgetter(0)):
            time = time_of(view, seq)
            views = view.at(seq - 1, time), view.at(seq, time)
            moved = set[int]().union(*(self._moved(*views, cause) for _, cause in causes))
            yield from (Touch(seq, each, time) for each in sorted(moved) if (seq, each) > after[:2])

    def _moved(self, before: View, after: View, cause: int | None) -> set[int]:
        """`cause` is the record that came or changed in between, or None if names or rules did."""
        criteria, moved = self._criteria, set[int]()
        around = records.by_seq(after, cause) if cause else None
        if criteria.valid_at is not None:
            old, new = (each.succession.ended_by(criteria.valid_at, around) for each in (before, after))
            moved = old ^ new
        names = Criteria(subject=criteria.subject, where=criteria.where, history=True)
        if cause is None and widened(before, names) != widened(after, names):
            old, new = ({record.seq for record, _ in matching(each, names)} for each in (before, after))
            moved |= old ^ new
        return moved

    def expiries(self, after: Position) -> list[tuple[int, int]]:
        """When, and which record, up to now."""
        stretches = "r.expires = :time AND r.seq > :expired", "r.expires > :time AND r.expires <= :end"
        selects = [
            indexed("r.expires, r.seq", "records_by_expiry", f"{each} AND {self._wanted}")
            for each in stretches
        ]
        found = self._rows(selects, after, self._view.now)
        if self._criteria.valid_at is None:
            return found
        return sorted({*found, *self._reopened(after)})[: self._size]

    def _reopened(self, after: Position) -> Iterator[tuple[int, int]]:
        """When a successor expired, with each record that it had ended."""
        view = self._view
        expired = "r.expires BETWEEN :after AND :now AND r.valid_from <= :time AND @seen"
        sql = indexed("r.expires, r.seq", "records_by_expiry", expired)
        for time, cause in view.execute(sql, after=after.time, time=self._criteria.valid_at).fetchall():
            seq = max(seq_at(view, time - 1), cause)
            moved = self._moved(view.at(seq, time - 1), view.at(seq, time), cause)
            yield from ((time, each) for each in moved if (time, each) > (after.time, after.expired))
