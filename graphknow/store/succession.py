"""Succession: a fact with an open end is ended by the next later one that gives another exclusive value.

Nothing of this is stored, since a successor counts only while it is live, and only for those who may read it.
It must also hold in every place in which the earlier fact does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from graphknow.model.declarations import declaration_for
from graphknow.model.record import Record
from graphknow.model.standing import Ending, status_of
from graphknow.store import records
from graphknow.store.indexes import claims
from graphknow.store.indexes.claims import Question

if TYPE_CHECKING:
    from graphknow.store.view import View

_FROM = "FROM successions s CROSS JOIN records r ON r.seq = s.record"
_COLUMNS = "s.start, s.record, s.value, s.places, s.is_open, r.id, @published AND @live"
_ONE = "s.type = :type AND s.question = :question"
_NEXT = f"""SELECT {_COLUMNS} {_FROM} WHERE {_ONE} AND s.start > :start AND @published AND @live
ORDER BY s.start, s.record LIMIT 1"""
_FOLLOWED = """SELECT record FROM successions WHERE is_open AND (type, question) IN (
SELECT type, question FROM successions GROUP BY type, question HAVING min(start) < max(start))"""
_ALL = f"SELECT s.type, s.question, {_COLUMNS} {_FROM} WHERE @seen ORDER BY s.type, s.question"


class Step(NamedTuple):
    """What one fact says on one question. Only one that `stands` can end others."""

    start: int
    record: int
    value: int
    places: str
    is_open: bool
    id: str
    stands: bool


def _covers(places: str, others: str) -> bool:
    return not places or (bool(others) and set(places.split()).issuperset(others.split()))


def _endings(rows: Iterable[Any]) -> Iterator[tuple[int, Step]]:
    """Each fact of one question that is ended, with its successor."""
    # By places: the nearest later step, and the nearest one with another value than that.
    later: dict[str, list[Step]] = {}
    for _, group in groupby(sorted(map(Step._make, rows), reverse=True), lambda step: step.start):
        together = list(group)
        for step in together if later else ():
            rivals = [
                other
                for places, nearest in later.items()
                if step.is_open and _covers(places, step.places)
                for other in nearest
                if other.value != step.value
            ]
            if rivals:
                yield step.record, min(rivals)
        for step in together:
            if step.stands:
                others = (each for each in later.get(step.places, ()) if each.value != step.value)
                later[step.places] = [step, *others][:2]


class Succession:
    """The endings that one view has."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._declared = view.declarations
        # The index has today's names and declarations.
        self.is_indexed = not view.is_past or (
            view.seq >= view.settings.aliases_changed
            and self._declared == view.at(view.head, view.now).declarations
        )
        self._known: dict[Question, dict[int, Step]] = {}
        self._followed: set[int] | None = None

    def expect_many(self) -> None:
        """For a read of the whole store: one query tells which facts have a later one, not one each."""
        if self.is_indexed and self._followed is None:
            self._followed = {seq for (seq,) in self._view.db.execute(_FOLLOWED)}

    def ending(self, record: Record) -> Ending | None:
        if (self._followed is not None and record.seq not in self._followed) or "valid_to" in record.detail:
            return None
        said = claims.claims_of(self._view, record, self._declared)
        found = min(filter(None, (self._successor(record, claim) for claim in said)), default=None)
        return Ending(found.start, found.id) if found else None

    def _successor(self, record: Record, claim: claims.Claim) -> Step | None:
        question = claim.question
        if question not in self._known and self.is_indexed:
            row = self._view.execute(_NEXT, **question._asdict(), start=claim.start).fetchone()
            step = Step._make(row) if row else None
            if step is None or (step.value != claim.value and _covers(step.places, claim.places)):
                return step
        return self._endings_around(record, question).get(record.seq)

    def _endings_around(self, record: Record, question: Question) -> dict[int, Step]:
        if question not in self._known and self.is_indexed:
            self._known[question] = self.endings_in(question)
        elif question not in self._known:
            key = declaration_for(record.header["type"], self._declared).key
            self._work_out(record.header["type"], None if key else record.detail.get("subject"))
        return self._known.setdefault(question, {})

    def ended_by(self, time: int, around: Record | None = None) -> set[int]:
        """The records that have been ended by `time`: all of them, or those on one fact's questions."""
        if around is None:
            found = list(self.all_endings().values())
        else:
            said = claims.claims_of(self._view, around, self._declared)
            found = [self._endings_around(around, claim.question) for claim in said]
        return {seq for endings in found for seq, step in endings.items() if step.start <= time}

    def endings_in(self, question: Question) -> dict[int, Step]:
        """From the index."""
        sql = f"SELECT {_COLUMNS} {_FROM} WHERE {_ONE} AND @seen"
        return dict(_endings(self._view.execute(sql, **question._asdict())))

    def all_endings(self) -> dict[Question, dict[int, Step]]:
        """By question: the successor of each fact that has one."""
        if not self.is_indexed:
            for type in self._declared:
                self._work_out(type, None)
            return dict(self._known)
        grouped = groupby(self._view.execute(_ALL), lambda row: row[:2])
        found = ((question, dict(_endings(row[2:] for row in rows))) for question, rows in grouped)
        return {Question._make(question): ended for question, ended in found if ended}

    def _work_out(self, type: str, subject: str | None) -> None:
        view, steps = self._view, defaultdict[Question, list[Step]](list)
        if subject is None:
            found = records.select(view, "r.type = ?", (type,))
        else:
            found = records.about(view, view.aliases.names(subject))
        for record in found:
            stands = not (record.is_draft or status_of(record, view.policy, view.now).reason)
            for claim in claims.claims_of(view, record, self._declared):
                said = claim.start, record.seq, claim.value, claim.places, claim.is_open
                steps[claim.question].append(Step(*said, record.header["id"], stands))
        self._known |= {question: dict(_endings(rows)) for question, rows in steps.items()}
