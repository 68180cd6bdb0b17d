"""Agents' feedback: its event, and what it has done to a record."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from graphknow.model import jsontext
from graphknow.model.record import Record
from graphknow.model.standing import Standing, adjusted
from graphknow.store import branches, records, timeline
from graphknow.store.events import Description, Event, Logged, event, read_event
from graphknow.store.events.records import RecordEvent
from graphknow.store.view import View

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction

PRAISE = ("verified", "applied")
KINDS = (*PRAISE, "challenged", "failed")
# What feedback does: it moves the confidence, was given before, or is a producer's praise of its own.
COUNTED, REPEAT, OWN = "counted", "repeat", "own"

_EVENTS = """SELECT seq, time, actor, kind, header, body FROM events WHERE seq <= ?2 AND seq IN
(SELECT until FROM past WHERE record = ?1 UNION SELECT seq FROM feedback WHERE record = ?1 UNION SELECT ?1)
ORDER BY seq"""


def effect_of(view: View, record: Record, kind: str) -> str:
    """What the caller's feedback would do."""
    actor = view.access.actor
    if kind in PRAISE and actor == record.header["owner"]:
        return OWN
    earlier = "SELECT 1 FROM feedback WHERE record = ? AND agent = ? AND kind = ?"
    return REPEAT if view.db.execute(earlier, (record.seq, actor, kind)).fetchone() else COUNTED


def life_of(view: View, record: Record) -> Iterator[tuple[Logged[Event], Standing]]:
    """The event that stored a record and each that touched it, with the standing that it left."""
    unchanged = Record(record.seq, record.received, record.header, None).standing
    kept = "SELECT until, standing FROM past WHERE record = ? AND until <= ? ORDER BY until DESC"
    before = view.db.execute(kept, (record.seq, view.seq)).fetchall()
    for seq, time, actor, kind, header, body in view.db.execute(_EVENTS, (record.seq, view.seq)).fetchall():
        logged = read_event(seq, time, actor, kind, header, body)
        while before and before[-1][0] <= seq:
            before.pop()
        after = record.standing
        if before:
            after = Standing.from_text(before[-1][1]) if before[-1][1] else unchanged
            after = branches.overlaid(view.at(seq, time), record.seq, after)
        if logged.event.branch in (0, view.branch):
            yield logged, after


def verdicts(view: View) -> dict[int, tuple[int, int]]:
    """For each record that had feedback, whoever may read it: how many agents spoke for it, and against."""
    rows = view.db.execute(
        "SELECT record, count(DISTINCT CASE WHEN kind IN (?1, ?2) THEN agent END), "
        "count(DISTINCT CASE WHEN kind NOT IN (?1, ?2) THEN agent END) "
        "FROM feedback WHERE effect = ?3 AND seq <= ?4 GROUP BY record",
        (*PRAISE, COUNTED, view.seq),
    )
    return {record: (praised, blamed) for record, praised, blamed in rows}


def given_since(view: View, time: int) -> set[int]:
    """The records that had feedback after `time`, whoever may read them."""
    recent = "SELECT record FROM feedback CROSS JOIN events USING (seq) WHERE time > ? AND seq <= ?"
    return {record for (record,) in view.db.execute(recent, (time, view.seq))}


@event("feedback.given")
class FeedbackGiven(RecordEvent):
    """The body has the note and the evidence."""

    SQL = ("INSERT INTO feedback VALUES (:record, :actor, :feedback, :seq, :effect)",)
    feedback: str
    effect: str

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        self._run(tx, at)
        is_praise = self.feedback in PRAISE
        if self.effect == OWN or not (self.effect == COUNTED or is_praise):
            return
        record = records.by_seq(tx, self.record)
        change = getattr(tx.policy, self.feedback) if self.effect == COUNTED else 0
        standing = adjusted(record, tx.policy, change, at.time, timeline.time_of(tx, at.seq - 1))
        if is_praise:
            standing = standing._replace(tested=True, anchor=max(standing.anchor, at.time))
        records.restate(tx, record, standing, at.seq)

    @property
    def note(self) -> str | None:
        return jsontext.loads(self.body)["note"] if self.body else None

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description(
            f"reported {self.feedback}", self.id, self.graph, {"effect": self.effect}, self.note
        )
