"""Events by number and by time, and the records that change as time passes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from math import ceil

from graphknow.ledger.transaction import Sealed
from graphknow.ledger.view import View
from graphknow.model.times import LATEST

_UNLISTED = "FROM records NOT INDEXED WHERE seq > (SELECT seq FROM listed)"


def sealed(view: View, after: int = 0, until: int | None = None) -> Iterator[Sealed]:
    """The events after `after`, whoever may read them."""
    rows = view.db.execute(
        "SELECT * FROM events WHERE seq > ? AND seq <= ? ORDER BY seq", (after, until or view.seq)
    )
    return map(Sealed._make, rows)


def in_runs(events: Iterable[Sealed], most_bytes: int = 4 * 2**20) -> Iterator[list[Sealed]]:
    """The events in lists that are small enough to replay at once."""
    run, size = [], 0
    for event in events:
        run.append(event)
        size += len(event.header) + len(event.body or b"")
        if size > most_bytes:
            yield run
            run, size = [], 0
    if run:
        yield run


def chain_at(view: View, seq: int) -> bytes | None:
    if seq == view.head:
        return view.chain
    row = view.db.execute("SELECT chain FROM events WHERE seq = ?", (seq,)).fetchone()
    return row[0] if row else None


def weight_between(view: View, after: int, until: int, most: int) -> int:
    """Roughly the bytes of the events in between, counting no more than `most` of them."""
    sizes = "SELECT 500 + coalesce(length(body), 0) AS size FROM events WHERE seq > ? AND seq <= ? LIMIT ?"
    return int(view.db.execute(f"SELECT total(size) FROM ({sizes})", (after, until, most)).fetchone()[0])


def seq_at(view: View, time: int) -> int:
    """The last event that was written by `time`, or 0."""

    def time_of(seq: int) -> int:
        return int(view.db.execute("SELECT time FROM events WHERE seq = ?", (seq,)).fetchone()[0])

    end = view.head + 1
    for (start,) in view.db.execute("SELECT seq FROM clock_steps UNION SELECT 1 ORDER BY 1 DESC").fetchall():
        if time_of(start) <= time:
            return int(start - 1 + bisect_right(range(start, end), time, key=time_of))
        end = start
    return 0


def restated(view: View, after: int) -> set[int]:
    """The records whose standing an event after `after` changed."""
    rows = view.db.execute("SELECT record FROM past WHERE until > ? AND until <= ?", (after, view.seq))
    return {seq for (seq,) in rows}


def expiring(view: View, start: int, end: int) -> set[int]:
    """The records whose TTL ends after the time `start`, and by `end`."""
    return _between(view, "expires", start, end)


def decaying(view: View, start: int, end: int) -> set[int]:
    """The records that may lose confidence after the time `start`, and by `end`."""
    period, ages = view.policy.decay_period, _ages(view, end)
    if ages and end - start >= period:
        return _between(view, "anchor", start - ages[-1], end - period)
    return {seq for age in ages for seq in _between(view, "anchor", start - age, end - age)}


def next_expiry(view: View) -> int:
    return _first_after(view, "expires", view.now)


def next_change(view: View) -> int:
    """No record changes by itself between now and this time."""
    ages = _ages(view, view.now + view.policy.decay_period)
    return min([next_expiry(view), *(_first_after(view, "anchor", view.now - age) + age for age in ages)])


def _ages(view: View, time: int) -> range:
    """The ages at which a record loses confidence, as far as any record has reached them by `time`."""
    policy = view.policy
    if not policy.decay:
        return range(0)
    period = policy.decay_period
    steps = min(ceil(1 / policy.decay) + 1, (time - _first_after(view, "anchor", -LATEST)) // period)
    return range(period, steps * period + 1, period)


def _between(view: View, column: str, start: int, end: int) -> set[int]:
    within = f"{column} > ?1 AND {column} <= ?2 AND confidence IS NOT NULL"
    rows = view.db.execute(
        f"SELECT seq FROM records WHERE layout IS NOT NULL AND {within} "
        f"UNION ALL SELECT seq {_UNLISTED} AND {within}",
        (start, end),
    )
    return {seq for (seq,) in rows}


def _first_after(view: View, column: str, time: int) -> int:
    rows = view.db.execute(
        f"SELECT min({column}) FROM records WHERE layout IS NOT NULL AND {column} > ?1 "
        f"UNION ALL SELECT min({column}) {_UNLISTED} AND {column} > ?1",
        (time,),
    )
    return min((first for (first,) in rows if first is not None), default=LATEST)
