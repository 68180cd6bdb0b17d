"""`believe`: the most probable value of a field, for each thing that facts give it for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from graphknow.caller import Caller
from graphknow.errors import Invalid, shown
from graphknow.features.belief.fusion import BAYES, DEMPSTER_SHAFER, Candidate, Evidence, Fusion
from graphknow.features.belief.questions import Ballots, Questions, questions_of
from graphknow.features.belief.trust import LatestCalibration
from graphknow.model.declarations import declaration_for, field_names
from graphknow.model.fact_table import column
from graphknow.model.iri import IRI, compact, entity_iri, type_iri
from graphknow.model.jsonout import iso
from graphknow.model.result import Result
from graphknow.model.scope import ANY_TIME
from graphknow.model.statement import key_values
from graphknow.model.times import SECOND, parse_moment, to_datetime
from graphknow.store import fact_tables, statements

METHODS = (BAYES, DEMPSTER_SHAFER)


class Tally:
    """What the beliefs of one call share. Every probability is worked out here; the rest, when it is read."""

    def __init__(
        self,
        questions: Questions,
        ballots: Ballots,
        fusion: Fusion,
        spelling: dict[Hashable, Any],
        calibrated_at: datetime | None,
    ) -> None:
        self.questions, self.ballots, self.fusion = questions, ballots, fusion
        self.calibrated_at = calibrated_at
        self._keys, self._values = list(spelling), list(spelling.values())
        self.current: list[int] = []
        self.other_times = Counter[tuple[Hashable, str | None]]()
        elsewhen: list[int] = []
        for number in np.flatnonzero(np.bincount(ballots.question)).tolist():
            (elsewhen if questions.scopes[number].window else self.current).append(number)
        seen: set[int] = set()
        for number in elsewhen:
            rows = set(ballots.rows(number)) - seen
            self.other_times[questions.topics[number], questions.scopes[number].scenario] += len(rows)
            seen |= rows
        asked, self._shares = fusion.by_confusion(ballots)
        self._place = {number: place for place, number in enumerate(asked)}
        self.weighed = {n: fusion.weigh(ballots.claims(n)) for n in self.current if n not in self._place}
        self.value = dict(
            zip(asked, (self._values[at] for at in self._shares.argmax(axis=1).tolist()), strict=True)
        )
        self.probability: dict[int, float] = dict(zip(asked, self._shares.max(axis=1).tolist(), strict=True))
        for number, (ranked, _) in self.weighed.items():
            self.value[number], self.probability[number] = ranked[0].value, ranked[0].probability

    def ranked(self, number: int) -> list[Candidate]:
        if number in self.weighed:
            return self.weighed[number][0]
        named = self.ballots.named(number)
        candidates = map(
            Candidate, self._values, self._shares[self._place[number]].tolist(), map(named.count, self._keys)
        )
        return sorted(candidates, key=lambda candidate: -candidate.probability)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Belief(Result):
    """The most probable value, for one subject or key, scenario and set of places."""

    _tally: Tally
    _number: int

    _derived = (
        *("subject", "key", "scenario", "places", "value", "probability", "plausibility", "conflict"),
        *("voices", "rivals", "evidence", "left_out", "calibrated_at"),
    )

    @property
    def subject(self) -> IRI | None:
        """For a key, the subject that all of its facts have, if there is one."""
        topic, ballots = self._tally.questions.topics[self._number], self._tally.ballots
        if isinstance(topic, str):
            return IRI(topic)
        subject, *others = {ballots.table.subjects[row] for row in ballots.rows(self._number)}
        return IRI(subject) if subject and not others else None

    @property
    def key(self) -> dict[str, Any] | None:
        table, row = self._tally.ballots.table, self._tally.ballots.rows(self._number)[0]
        return key_values(table.detail(row), table.payloads[row], self._tally.questions.key)

    @property
    def scenario(self) -> str | None:
        return self._tally.questions.scopes[self._number].scenario

    @property
    def places(self) -> tuple[str, ...]:
        """Empty for wherever no fact is more particular."""
        return self._tally.questions.scopes[self._number].places

    @property
    def value(self) -> Any:
        return self._tally.value[self._number]

    @property
    def _best(self) -> Candidate:
        return self._tally.ranked(self._number)[0]

    @property
    def probability(self) -> float:
        return self._tally.probability[self._number]

    @property
    def plausibility(self) -> float | None:
        """With Dempster-Shafer, the most that the value could be believed."""
        return self._best.plausibility

    @property
    def conflict(self) -> float | None:
        """With Dempster-Shafer, the conflict mass."""
        return self._tally.weighed.get(self._number, (None, None))[1]

    @property
    def voices(self) -> int:
        """How many independent voices give the value."""
        return self._best.voices

    @property
    def rivals(self) -> tuple[Candidate, ...]:
        """The other values, best first."""
        return tuple(self._tally.ranked(self._number)[1:])

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        """Every fact that was weighed, oldest first."""
        return self._tally.fusion.evidence(self._tally.ballots.claims(self._number))

    @property
    def left_out(self) -> int:
        """How many facts about the same thing hold at another time."""
        return self._tally.other_times[self._tally.questions.topics[self._number], self.scenario]

    @property
    def calibrated_at(self) -> datetime | None:
        return self._tally.calibrated_at

    def __eq__(self, other: object) -> bool:
        return self.to_json() == other.to_json() if isinstance(other, Belief) else NotImplemented

    def __repr__(self) -> str:
        return f"<Belief {self.key or self.subject}: {self.value!r} at {self.probability:.3f}>"


class Beliefs(list[Belief]):
    """A list that also tells what was not used, and how old the calibration is.

    `left_out` facts hold at another time, and `ungrouped` ones have neither a subject nor the key.
    """

    left_out = 0
    ungrouped = 0
    calibrated_at: datetime | None = None
    calibration_age_seconds: float | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "beliefs": [belief.to_json() for belief in self],
            "left_out": self.left_out,
            "ungrouped": self.ungrouped,
            "calibrated_at": self.calibrated_at and iso(self.calibrated_at),
            "calibration_age_seconds": self.calibration_age_seconds,
        }


def believe(
    caller: Caller, type: object, field: object, subject: object, key: object, method: str, valid_at: object
) -> Beliefs:
    of, about = type_iri(type), None if subject is None else entity_iri(subject)
    if not isinstance(field, str) or not field:
        raise Invalid(f'field: expected the name of a payload field, such as "limit", not {shown(field)}.')
    if method not in METHODS:
        raise Invalid(f"method: {shown(method)} is not one of {', '.join(METHODS)}.")
    with caller.read() as view:
        declared = declaration_for(of, view.declarations)
        names = declared.key if key is None else field_names(key, "key")
        at = view.now if valid_at is None else None
        if valid_at is not None and valid_at != ANY_TIME:
            at = parse_moment(valid_at, "valid_at", view.now)
        graphs = view.access.readable
        table = fact_tables.load(view, of, about, graphs)
        calibrated = LatestCalibration(view, graphs)
        answers, spelling = calibrated.answers((of, field))
        origins = statements.origins(view, table.links(), graphs)
        fusion = Fusion(view.policy, origins, method, calibrated.trust, answers)
    beliefs, values = Beliefs(), column(table.payloads, field)
    if calibrated.time is not None:
        beliefs.calibrated_at = to_datetime(calibrated.time)
        beliefs.calibration_age_seconds = (view.now - calibrated.time) / SECOND
    questions = questions_of(table, names, at)
    said = [values[row] for row in questions.row.tolist()]
    ballots = Ballots(table, field, questions.number, questions.row, said, origins)
    tally = Tally(questions, ballots, fusion, spelling, beliefs.calibrated_at)
    beliefs += [Belief(tally, number) for number in tally.current]
    beliefs.left_out = tally.other_times.total()
    beliefs.ungrouped = sum(values[row] is not None for row in questions.ungrouped)
    if beliefs.ungrouped and not beliefs and not beliefs.left_out:
        raise Invalid(
            f"these facts of {compact(of)} have neither a subject nor a key, so they may be about different "
            'things. Give them a subject, declare "x-key" in the schema, or pass key= (--key).'
        )
    return beliefs
