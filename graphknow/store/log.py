"""Reads events for the log, whoever may see them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from operator import attrgetter
from typing import Any

from graphknow.store import timeline
from graphknow.store.events import Event, Logged, read_event
from graphknow.store.indexes import mentions
from graphknow.store.records import AMONG, as_json, indexed
from graphknow.store.view import View

# A record's body is large, and is read through the view if it is needed.
_SELECT = """SELECT seq, time, actor, kind, header, CASE WHEN kind != 'records.added' THEN body END
FROM events"""
_ERASURES = """seq IN (SELECT by FROM erased) AND EXISTS (SELECT 1 FROM records WHERE graph = ? AND seq IN (
SELECT value FROM json_each(CAST(header AS TEXT), '$.records')
UNION ALL SELECT value FROM json_each(CAST(header AS TEXT), '$.redacted')))"""
_ABOUT = indexed("seq", "records_by_subject", "r.subject IN (SELECT value FROM json_each(:names)) AND @seen")
_ABOUT_SUBJECT = f"""
WITH about AS ({_ABOUT})
SELECT * FROM (
    SELECT seq AS event, seq FROM about
    UNION ALL SELECT event, seq FROM about CROSS JOIN mentions ON name = CAST(seq AS TEXT)
) WHERE event <= :last ORDER BY event DESC"""
_BUSY = f"{_ABOUT} LIMIT 1 OFFSET :few"
_FIRST_STRETCH = 128
# To read an event of the log costs as much as to sort this many records.
_READING = 4


def _logged(rows: Iterable[Sequence[Any]]) -> Iterator[Logged[Event]]:
    return (read_event(*row) for row in rows)


def newest_first(
    view: View,
    since: int | None,
    until: int | None,
    actor: str | None,
    among: list[str] | None,
    graph: str | None,
) -> Iterator[Logged[Event]]:
    """With `graph`: the events that name it, and erasures, which name only records."""
    first, last = 1, view.seq
    if since is not None and not view.db.execute("SELECT 1 FROM clock_steps").fetchone():
        first = timeline.seq_at(view, since - 1) + 1
    if until is not None:
        last = min(last, timeline.seq_at(view, until))
    wanted = {
        "time >= ?": since,
        "time <= ?": until,
        "actor = ?": actor,
        f"kind {AMONG}": among and as_json(among),
    }
    given = {condition: value for condition, value in wanted.items() if value is not None}

    def between(span: tuple[int, int], by_graph: str) -> Iterator[Logged[Event]]:
        conditions = given | {by_graph: graph} if graph else given
        sql = f"{_SELECT} WHERE {' AND '.join(['seq BETWEEN ? AND ?', *conditions])} ORDER BY seq DESC"
        return _logged(view.db.execute(sql, (*span, *conditions.values())))

    needs = [names for names in (actor and [actor], among, graph and [graph]) if names]
    spans = mentions.spans(view.db, first, last, needs)
    found = (event for span in spans for event in between(span, f"{mentions.GRAPH} = ?"))
    erasures = between((first, last), _ERASURES) if graph else ()
    return merge(found, erasures, key=attrgetter("seq"), reverse=True)


def read(view: View, seqs: Iterable[int]) -> Iterator[Logged[Event]]:
    """These events, the newest first, without the bodies of records."""
    sql = f"{_SELECT} WHERE seq {AMONG} AND seq <= ? ORDER BY seq DESC"
    return _logged(view.db.execute(sql, (as_json(seqs), view.seq)))


def mentioning(view: View, names: Iterable[str | int]) -> set[int]:
    """The events that are about one of these IRIs or record numbers."""
    keys = [
        key for name in names for key in (str(name), isinstance(name, str) and view.digest(str(name))) if key
    ]
    rows = view.db.execute(f"SELECT event FROM mentions WHERE name {AMONG}", (as_json(keys),))
    return {seq for (seq,) in rows}


def about_subject(view: View, subject: str) -> Iterator[tuple[int, int]]:
    """The events that added or name a record with this subject, newest first, each with that record.

    Those of all its records would have to be sorted, so for a busy subject the end of the log is read first.
    """
    last, size, names = view.seq, _FIRST_STRETCH, as_json(view.aliases.names(subject))
    while last > 0 and view.execute(_BUSY, names=names, few=size * _READING).fetchone():
        yield from _about_between(view, names, last - size, last)
        last, size = last - size, size * 2
    yield from view.execute(_ABOUT_SUBJECT, names=names, last=last)


def _about_between(view: View, names: str, after: int, last: int) -> list[tuple[int, int]]:
    others = f"{_SELECT} WHERE seq > ? AND seq <= ? AND kind != 'records.added'"
    pairs = {(seq, seq) for seq in range(after + 1, last + 1)}
    for seq, _, _, event in _logged(view.db.execute(others, (after, last))):
        pairs.update((seq, number) for number in event.concerns())
    having = f"SELECT seq FROM records NOT INDEXED WHERE seq {AMONG} AND subject {AMONG}"
    kept = {seq for (seq,) in view.db.execute(having, (as_json(number for _, number in pairs), names))}
    return sorted((pair for pair in pairs if pair[1] in kept), reverse=True)


def with_body(view: View, seqs: Iterable[int]) -> set[int]:
    sql = f"SELECT seq FROM events WHERE seq {AMONG} AND body IS NOT NULL"
    return {seq for (seq,) in view.db.execute(sql, (as_json(seqs),))}


def erased_among(view: View, seqs: Iterable[int]) -> set[int]:
    return {seq for (seq,) in view.db.execute(f"SELECT seq FROM erased WHERE seq {AMONG}", (as_json(seqs),))}
