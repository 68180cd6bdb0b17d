"""`believe`: the most probable value of a field, for each thing that facts give it for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from graphknow.errors import Invalid, did_you_mean, shown
from graphknow.features.engine import Caller
from graphknow.features.evolution.calibration import Calibrated
from graphknow.ledger import claims, statements
from graphknow.model.declarations import declaration_for, field_names
from graphknow.model.iri import IRI, compact, entity_iri, type_iri
from graphknow.model.jsonout import iso
from graphknow.model.questions import by_matter, by_place
from graphknow.model.result import Result
from graphknow.model.statement import Statement, claims_about, distinct, fields_in, key_values, value_at
from graphknow.model.times import SECOND, parse_moment, to_datetime
from graphknow.model.voices import Claim
from graphknow.model.weighing import BAYES, DEMPSTER_SHAFER, Candidate, Evidence, Scales

METHODS = (BAYES, DEMPSTER_SHAFER)
ANY_TIME = "any"


@dataclass(frozen=True)
class Belief(Result):
    """The most probable value, for one subject or key, scenario and set of places.

    `conflict` is Dempster-Shafer's conflict mass. `left_out` counts its facts that hold at another time.
    """

    subject: IRI | None
    key: dict[str, Any] | None
    scenario: str | None
    places: tuple[str, ...]
    conflict: float | None
    left_out: int
    calibrated_at: datetime | None
    _ranked: Sequence[Candidate]
    _claims: Sequence[Claim]
    _scales: Scales

    _derived = ("value", "probability", "plausibility", "voices", "rivals", "evidence")

    @property
    def value(self) -> Any:
        return self._ranked[0].value

    @property
    def probability(self) -> float:
        return self._ranked[0].probability

    @property
    def plausibility(self) -> float | None:
        """With Dempster-Shafer, the most that the value could be believed."""
        return self._ranked[0].plausibility

    @property
    def voices(self) -> int:
        """How many independent voices give the value."""
        return self._ranked[0].voices

    @property
    def rivals(self) -> tuple[Candidate, ...]:
        """The other values, best first."""
        return tuple(self._ranked[1:])

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        """Every fact that was weighed, oldest first."""
        return self._scales.evidence(self._claims)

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
        declared = declaration_for(of, claims.declarations(view))
        names = declared.key if key is None else field_names(key, "key")
        at = view.now if valid_at is None else None
        if valid_at is not None and valid_at != ANY_TIME:
            at = parse_moment(valid_at, "valid_at", view.now)
        graphs = view.access.readable
        facts = statements.facts(view, of, about)
        calibrated = Calibrated(view, graphs)
        origins = statements.origins(view, facts, graphs)
        scales = Scales(view.policy, origins, method, calibrated.trust, *calibrated.answers((of, field)))
    beliefs = Beliefs()
    if calibrated.time is not None:
        beliefs.calibrated_at = to_datetime(calibrated.time)
        beliefs.calibration_age_seconds = (view.now - calibrated.time) / SECOND
    giving = [each for each in facts if value_at(each.payload, field) is not None]
    _fill(beliefs, distinct(giving) if len(graphs) > 1 else giving, field, names, at, scales)
    if facts and not giving and about is None:
        known = {name for each in facts for name, value in fields_in(each.payload) if value is not None}
        raise Invalid(f"field: no fact of {compact(of)} gives {shown(field)}.{did_you_mean(field, known)}")
    if beliefs.ungrouped and not beliefs and not beliefs.left_out:
        raise Invalid(
            f"these facts of {compact(of)} have neither a subject nor a key, so they may be about different "
            'things. Give them a subject, declare "x-key" in the schema, or pass key= (--key).'
        )
    return beliefs


def _fill(
    beliefs: Beliefs, facts: list[Statement], field: str, key: Sequence[str], at: int | None, scales: Scales
) -> None:
    current, other_times = [], dict[tuple[object, object], int]()
    for (topic, scenario, window), members in by_matter(facts, key, at):
        if topic is None:
            beliefs.ungrouped += len(members)
        elif window:
            other_times[topic, scenario] = other_times.get((topic, scenario), 0) + len(members)
        else:
            current.append((topic, scenario, members))
    beliefs.left_out = sum(other_times.values())
    for topic, scenario, members in current:
        first, left_out = members[0], other_times.get((topic, scenario), 0)
        subject, values = first.detail.get("subject"), None
        if subject != topic:
            values = key_values(first.detail, first.payload, key)
            subject = subject if all(each.detail.get("subject") == subject for each in members) else None
        for places, here in by_place(members):
            said = claims_about(here, field)
            ranked, conflict = scales.weigh(said)
            about = IRI(subject) if subject else None, values, scenario, places
            beliefs.append(Belief(*about, conflict, left_out, beliefs.calibrated_at, ranked, said, scales))
