"""Decisions on conflicts, and calibrations: their events, and those that the caller may know of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from graphknow.model import jsontext
from graphknow.model.record import Record
from graphknow.store import events
from graphknow.store.events import Description, Event, InGraph, Logged, event
from graphknow.store.records import AMONG, as_json
from graphknow.store.view import View


@dataclass(frozen=True, kw_only=True)
class _DecisionEvent(InGraph):
    conflict: str
    records: list[int]

    def concerns(self) -> Sequence[int]:
        return self.records

    def names(self, view: View) -> Iterable[str | None]:
        return (self.conflict,)


@event("conflicts.resolved")
class Resolved(_DecisionEvent):
    """Each side has its `records`, `supporters` and `score`. The body has the field and a note."""

    SQL = ("INSERT INTO decisions VALUES (:seq, :conflict, :graph, NULL, 0)",)
    kind: str
    sides: list[dict[str, Any]]
    winner: int
    outvoted: list[int]
    picked: bool

    @property
    def field(self) -> str | None:
        return jsontext.loads(self.body)["field"] if self.body else None

    @property
    def note(self) -> str | None:
        return jsontext.loads(self.body)["note"] if self.body else None

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description(
            "resolved the conflict", self.conflict, self.graph, {"picked": self.picked}, self.note
        )


@event("conflicts.reopened")
class Reopened(_DecisionEvent):
    """Undoes the event `decision`. It has `lapsed` if its winner fell. The body is a note."""

    IN_BRANCHES = True
    SQL = ("UPDATE decisions SET reopened = :seq, lapsed = :lapsed WHERE seq = :decision",)
    decision: int
    lapsed: bool = False

    @property
    def fits_branch(self) -> bool:
        return self.lapsed

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("reopened the conflict", self.conflict, self.graph, {}, self.note)


@event("belief.calibrated")
class Calibrated(InGraph):
    """The body is what was learnt from the graph, along with the common one."""

    SQL = ("INSERT INTO calibrations VALUES (:seq, :graph)",)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("calibrated the agents in", self.graph, self.graph)


def in_force(view: View, conflict: str | None = None) -> list[Logged[Resolved]]:
    """The decisions that have not been reopened, oldest first."""
    numbers = f"SELECT seq FROM decisions WHERE seq <= ? AND coalesce(reopened > ?, 1) AND graph {AMONG}"
    values = view.seq, view.seq, view.access.readable_json
    if conflict is None:
        return _standing(view, events.select(view, numbers, values))
    return _standing(view, events.select(view, f"{numbers} AND conflict = ?", (*values, conflict)))


def _standing(view: View, found: list[Logged[Resolved]]) -> list[Logged[Resolved]]:
    """Those that the view's branch has not reopened."""
    undone = {each.decision for each in events.of_branch(view, Reopened)} if found else ()
    return [each for each in found if each.seq not in undone]


def outvoting(view: View, loser: Record) -> Logged[Resolved] | None:
    """The decision that keeps a record out."""
    numbers = (
        "SELECT seq FROM mentions CROSS JOIN decisions ON seq = event WHERE name = ? AND reopened IS NULL"
    )
    found = _standing(view, events.select(view, numbers, [str(loser.seq)]))
    return next((each for each in reversed(found) if loser.seq in each.event.outvoted), None)


def reopened(view: View) -> set[int]:
    """The records that an arbiter brought back by reopening a conflict."""
    numbers = f"SELECT seq FROM decisions WHERE reopened <= ? AND NOT lapsed AND graph {AMONG}"
    found = events.select(view, numbers, (view.seq, view.access.readable_json))
    return {seq for logged in found for seq in logged.event.outvoted}


def latest_calibration(view: View, graphs: Iterable[str]) -> Logged[Event] | None:
    numbers = f"SELECT max(seq) FROM calibrations WHERE seq <= ? AND graph {AMONG}"
    return next(iter(events.select(view, numbers, (view.seq, as_json(graphs)))), None)
