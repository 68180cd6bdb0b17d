"""Reads the decisions on conflicts and the calibrations that the caller may know of."""

from __future__ import annotations

from collections.abc import Iterable

from graphknow.ledger.events import Logged
from graphknow.ledger.records import AMONG, as_json
from graphknow.ledger.view import View
from graphknow.model import jsontext

_EVENT = "SELECT seq, time, actor, kind, header, body FROM events WHERE seq IN"


def _events(view: View, numbers: str, *values: object) -> list[Logged]:
    rows = view.db.execute(f"{_EVENT} ({numbers}) ORDER BY seq", values)
    return [
        Logged(seq, time, actor, kind, jsontext.loads(head), body)
        for seq, time, actor, kind, head, body in rows
    ]


def in_force(view: View, conflict: str | None = None) -> list[Logged]:
    """The decisions that have not been reopened, oldest first."""
    numbers = f"SELECT seq FROM decisions WHERE seq <= ? AND coalesce(reopened > ?, 1) AND graph {AMONG}"
    values = view.seq, view.seq, view.access.readable_json
    if conflict is None:
        return _events(view, numbers, *values)
    return _events(view, f"{numbers} AND conflict = ?", *values, conflict)


def reopened(view: View) -> set[int]:
    """The records that a reopening brought back."""
    numbers = f"SELECT seq FROM decisions WHERE reopened <= ? AND graph {AMONG}"
    events = _events(view, numbers, view.seq, view.access.readable_json)
    return {seq for event in events for seq in event.header["outvoted"]}


def latest_calibration(view: View, graphs: Iterable[str]) -> Logged | None:
    numbers = f"SELECT max(seq) FROM calibrations WHERE seq <= ? AND graph {AMONG}"
    return next(iter(_events(view, numbers, view.seq, as_json(graphs))), None)
