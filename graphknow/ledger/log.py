"""Reads events for the log, whoever may see them. Their bodies are fetched apart, when they are needed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from orjson import loads

from graphknow.ledger import events, log_blocks, timeline
from graphknow.ledger.events import Logged
from graphknow.ledger.listing import TAIL
from graphknow.ledger.records import AMONG, as_json
from graphknow.ledger.view import View

_SELECT = "SELECT seq, time, actor, kind, header FROM events"
_ERASED = "erasure.erased"
_ABOUT_SUBJECT = f"""
WITH about AS (
    SELECT seq FROM records INDEXED BY records_by_subject
    WHERE layout IS NOT NULL AND subject = ?1 AND graph IN (SELECT value FROM json_each(?2))
    UNION ALL SELECT seq FROM records r NOT INDEXED WHERE {TAIL} AND subject = ?1
)
SELECT * FROM (
    SELECT seq AS event, seq FROM about
    UNION ALL SELECT event, seq FROM about CROSS JOIN mentions ON name = CAST(seq AS TEXT)
) WHERE event <= ?3 ORDER BY event DESC"""


def kinds() -> list[str]:
    """Every kind of event that this version knows."""
    areas = [module.name for module in iter_modules(events.__path__)]
    return [f"{area}.{name}" for area in areas for name in import_module(f"{events.__name__}.{area}").APPLY]


def _logged(rows: Iterable[Sequence[Any]]) -> Iterator[Logged]:
    return (Logged(seq, time, actor, kind, loads(header), None) for seq, time, actor, kind, header in rows)


def newest_first(
    view: View,
    since: int | None,
    until: int | None,
    actor: str | None,
    among: list[str] | None,
    graph: str | None,
) -> Iterator[Logged]:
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
        f"({log_blocks.GRAPH} = ? OR kind = '{_ERASED}')": graph,
    }
    given = {condition: value for condition, value in wanted.items() if value is not None}
    where = " AND ".join(["seq BETWEEN ? AND ?", *given])
    needs = [names for names in (actor and [actor], among, graph and [graph, _ERASED]) if names]
    for span in log_blocks.spans(view.db, first, last, needs):
        sql = f"{_SELECT} WHERE {where} ORDER BY seq DESC"
        yield from _logged(view.db.execute(sql, (*span, *given.values())))


def numbered(view: View, seqs: Iterable[int]) -> Iterator[Logged]:
    """These events, the newest first."""
    sql = f"{_SELECT} WHERE seq {AMONG} AND seq <= ? ORDER BY seq DESC"
    return _logged(view.db.execute(sql, (as_json(seqs), view.seq)))


def mentioning(view: View, names: Iterable[str | int]) -> set[int]:
    """The events whose headers name one of these IRIs or record numbers: see mentions.py."""
    rows = view.db.execute(f"SELECT event FROM mentions WHERE name {AMONG}", (as_json(map(str, names)),))
    return {seq for (seq,) in rows}


def about_subject(view: View, subject: str) -> Iterator[tuple[int, int]]:
    """The events that added or name a record with this subject, newest first, each with that record."""
    return view.db.execute(_ABOUT_SUBJECT, (subject, view.access.readable_json, view.seq))


def body_of(view: View, event: Logged) -> bytes | None:
    body: bytes | None = view.db.execute("SELECT body FROM events WHERE seq = ?", (event.seq,)).fetchone()[0]
    return body
