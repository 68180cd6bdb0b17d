"""Events by number and by time, and the records that change as time passes."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import takewhile
from math import ceil

from graphknow.model.standing import CLOCK_SKEW
from graphknow.model.times import LATEST
from graphknow.store.records import indexed
from graphknow.store.transaction import Sealed
from graphknow.store.view import View

_INDEXES = {"expires": "records_by_expiry", "anchor": "records_by_anchor"}


def sealed(view: View, after: int = 0, until: int | None = None) -> Iterator[Sealed]:
    """The events after `after`, whoever may read them."""
    rows = view.db.execute(
        "SELECT * FROM events WHERE seq > ? AND seq <= ? ORDER BY seq", (after, until or view.seq)
    )
    return map(Sealed._make, rows)


def sealed_at(view: View, seq: int) -> Sealed:
    return next(sealed(view, seq - 1, seq))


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


def time_of(view: View, seq: int) -> int:
    return int(view.db.execute("SELECT time FROM events WHERE seq = ?", (seq,)).fetchone()[0])


def seq_at(view: View, time: int) -> int:
    """The last event that was written by `time`, or 0.

    Where the clock stepped back across `time`, one side of the step is wrong. Its events count as written
    when their neighbours on the other side were.
    """
    steps = "SELECT seq, before, after FROM clock_steps WHERE after <= ?1 AND before > ?1 ORDER BY seq DESC"
    start, end = 1, view.head + 1
    for seq, before, after in view.db.execute(steps, (time,)).fetchall():
        if _corrected_the_clock(view, seq, before, after):
            start = seq
            break
        end = seq
    return start - 1 + bisect_right(range(start, end), time, key=partial(time_of, view))


def _corrected_the_clock(view: View, seq: int, before: int, after: int) -> bool:
    """The wrong side of a step is the one that lies in the future, or else the one with fewer writes."""
    ahead = takewhile(lambda time: time > after, write_times(view, range(seq - 1, 0, -1)))
    behind = takewhile(lambda time: time < before, write_times(view, range(seq, view.head + 1)))
    return before > view.now or all(next(behind, None) is not None for _ in ahead)


def write_times(view: View, seqs: range) -> Iterator[int]:
    """The time of each write among these events. The events of one write have the same."""
    while seqs:
        time = time_of(view, seqs[0])
        yield time
        reach = 1
        while reach < len(seqs) and time_of(view, seqs[reach]) == time:
            reach *= 2
        seqs = seqs[bisect_left(seqs[:reach], True, key=partial(_differs, view, time)) :]


def _differs(view: View, time: int, seq: int) -> bool:
    return time_of(view, seq) != time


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
    found = _between(view, "anchor", start + CLOCK_SKEW, end + CLOCK_SKEW, "standing IS NOT NULL")
    if ages and end - start >= period:
        return found | _between(view, "anchor", start - ages[-1], end - period)
    return found | {seq for age in ages for seq in _between(view, "anchor", start - age, end - age)}


def next_expiry(view: View) -> int:
    return _first_after(view, "expires", view.now)


def next_change(view: View) -> int:
    """No record changes by itself between now and this time."""
    # Just before its anchor, a record's `undecayed` confidence stops holding.
    ages = -CLOCK_SKEW, *_ages(view, view.now + view.policy.decay_period)
    return min([next_expiry(view), *(_first_after(view, "anchor", view.now - age) + age for age in ages)])


def _ages(view: View, time: int) -> range:
    """The ages at which a record loses confidence, as far as any record has reached them by `time`."""
    policy = view.policy
    if not policy.decay:
        return range(0)
    period = policy.decay_period
    steps = min(ceil(1 / policy.decay) + 1, (time - _first_after(view, "anchor", -LATEST)) // period)
    return range(period, steps * period + 1, period)


def _between(view: View, column: str, start: int, end: int, also: str = "1") -> set[int]:
    within = f"{column} > ?1 AND {column} <= ?2 AND confidence IS NOT NULL AND {also}"
    return {seq for (seq,) in view.db.execute(indexed("seq", _INDEXES[column], within), (start, end))}


def _first_after(view: View, column: str, time: int) -> int:
    rows = view.db.execute(indexed(f"min({column})", _INDEXES[column], f"{column} > ?1"), (time,))
    return min((first for (first,) in rows if first is not None), default=LATEST)
