"""`explain`: each step from the confidence that was stated to the one that holds now."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any

from graphknow.caller import Caller
from graphknow.features.confidence.feedback import WHY_UNCOUNTED, remarks
from graphknow.features.facts.read import locate
from graphknow.model.iri import IRI
from graphknow.model.policy import Policy
from graphknow.model.record import Record
from graphknow.model.result import Result
from graphknow.model.standing import Standing, decayed, status_of
from graphknow.model.times import to_datetime
from graphknow.store.events import Event, Logged
from graphknow.store.events.records import Retired
from graphknow.store.feedback import FeedbackGiven, life_of
from graphknow.store.view import View

# Further periods of one stretch of decay are shown as one step.
_MOST_DECAY_STEPS = 24
_confidence_fields = attrgetter("confidence", "anchor", "cited")


@dataclass(frozen=True, slots=True)
class Step(Result):
    """What happened at `time`, and the confidence and state that it left.

    `event` is stated, published, cited, decay, a kind of feedback, a reason for deprecation, or restored.
    """

    time: datetime
    event: str
    change: float
    confidence: float | None
    state: str
    agent: IRI | None = None
    why: str | None = None
    note: str | None = None
    evidence: tuple[IRI, ...] = ()


@dataclass(frozen=True, slots=True)
class Explanation(Result):
    """The steps are oldest first. `next_decay` is when the confidence falls if nothing renews it."""

    id: IRI
    stated: float | None
    confidence: float | None
    state: str
    reason: str | None
    next_decay: datetime | None
    steps: tuple[Step, ...]


class _Story:
    """Follows one record through its events."""

    def __init__(self, view: View, record: Record) -> None:
        self._view = view
        self._record = Record(record.seq, record.received, record.header, None)
        self._policy = view.policy
        self._expires = record.header.get("expires")
        self.steps: list[Step] = []

    def follow(self, life: list[tuple[Logged[Event], Standing]]) -> None:
        # An event that moves the confidence settles the decay before it, under the policy that held then.
        policies, policy = [], self._view.policy
        earlier = [self._record.standing, *(after for _, after in life[:-1])]
        for (event, after), before in zip(reversed(life), reversed(earlier), strict=True):
            if _confidence_fields(after) != _confidence_fields(before):
                policy = self._view.at(event.seq, event.time).policy
            policies.append(policy)
        self._policy = policy
        stated = self._record.standing
        self._step(self._record.received, "stated", stated, agent=IRI(self._record.header["owner"]))
        for (event, after), before, policy in zip(life, earlier, reversed(policies), strict=True):
            self._wait(event.time, policy)
            self._tell(event, before, after)
        self._wait(self._view.now, self._view.policy)

    def _step(self, time: int, event: str, standing: Standing, **more: Any) -> None:
        before, after = self._record.standing.confidence, standing.confidence
        self._record.changed = standing
        state = status_of(self._record, self._policy, time).state
        change = round((after or 0) - (before or 0), 12)
        self.steps.append(Step(to_datetime(time), event, change, after, state, **more))

    def _decay(self, until: int) -> None:
        period = self._policy.decay_period
        for step in range(1, _MOST_DECAY_STEPS + 1):
            standing = self._record.standing
            end = until if step == _MOST_DECAY_STEPS else min(until, standing.anchor + period)
            later = decayed(self._record, self._policy, end)
            if later.confidence == standing.confidence:
                return
            days = (later.anchor - standing.anchor) // period * self._policy.decay_days
            self._step(later.anchor, "decay", later, why=f"{days:g} days without verification or use")

    def _wait(self, until: int, policy: Policy) -> None:
        self._policy = policy
        if self._expires is not None and self._expires <= until:
            time, self._expires = max(self._expires, self._record.received), None
            self._decay(time)
            if not self._record.standing.retired:
                self._step(time, "expired", self._record.standing)
        self._decay(until)

    def _tell(self, logged: Logged[Event], before: Standing, after: Standing) -> None:
        time, agent, event = logged.time, IRI(logged.actor), logged.event
        # The decay that has been told may not be stored yet.
        told = self._record.standing
        if (after.confidence, after.anchor) == (before.confidence, before.anchor):
            after = after._replace(confidence=told.confidence, anchor=told.anchor)
        if before.draft and not after.draft:
            self._step(time, "published", told._replace(draft=False), agent=agent)
        if isinstance(event, FeedbackGiven):
            note, evidence = remarks(self._view, event.body)
            why = WHY_UNCOUNTED.get(event.effect)
            self._step(time, event.feedback, after, agent=agent, why=why, note=note, evidence=evidence)
        if after.cited and not before.cited:
            self._step(time, "cited", after, why=f"a source of {self._policy.cited_by} facts of other agents")
        if after.retired != before.retired:
            note = event.note if isinstance(event, Retired) else None
            by = (IRI(after.replaced_by),) if after.replaced_by else ()
            self._step(time, after.retired or "restored", after, agent=agent, note=note, evidence=by)


def explain(caller: Caller, id: object, graph: str | None) -> Explanation:
    with caller.read() as view:
        record = locate(view, id, graph)
        story, policy, status = _Story(view, record), view.policy, view.status(record)
        story.follow(list(life_of(view, record)))
    falls = status.confidence and policy.decay and record.header["type"] not in policy.no_decay
    due = decayed(record, policy, view.now).anchor + policy.decay_period
    return Explanation(
        IRI(record.header["id"]),
        record.header["confidence"],
        status.confidence,
        status.state,
        status.reason,
        to_datetime(due) if falls and not status.reason else None,
        tuple(story.steps),
    )
