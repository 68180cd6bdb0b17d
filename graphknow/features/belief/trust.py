"""How far to trust each agent, and the calibration in which the store keeps that."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, NamedTuple

from graphknow.model import jsontext
from graphknow.model.ids import digest
from graphknow.model.statement import value_at
from graphknow.model.voices import value_key
from graphknow.store import decisions, records
from graphknow.store.view import View

# Nobody is taken for infallible, or two voices that are sure of different values would have no answer.
SUREST = 0.999
# What is assumed of an agent weighs as much as this many of its graded claims.
PRIOR_CLAIMS = 2
# A type and a field.
Field = tuple[str, str]


def within_reason(chance: float) -> float:
    return min(max(chance, 1 - SUREST), SUREST)


class Level(NamedTuple):
    """An agent's claims at about one stated confidence."""

    stated: float
    observed: float
    claims: int


@dataclass(frozen=True)
class Trust:
    """An agent's record. The three counts say what graded its claims."""

    accuracy: float
    benchmarks: int = 0
    feedback: int = 0
    agreement: int = 0
    levels: tuple[Level, ...] = ()

    def reliability(self, stated: float | None) -> float:
        """The chance that a claim of this agent is right."""
        if stated is None or not self.levels:
            return self.accuracy
        near = min(self.levels, key=lambda level: abs(level.stated - stated))
        return within_reason(near.observed + stated - near.stated)

    @cached_property
    def usual(self) -> float:
        """The accuracy of the claims that state a confidence."""
        claims = sum(level.claims for level in self.levels)
        right = sum(level.observed * level.claims for level in self.levels)
        return right / claims if claims else self.accuracy


def smoothed(right: float, claims: float, assumed: float) -> float:
    return (right + PRIOR_CLAIMS * assumed) / (claims + PRIOR_CLAIMS)


def levels_of(graded: Iterable[tuple[float, float]]) -> tuple[Level, ...]:
    """From pairs of stated confidence and grade. A level with few claims takes on the agent's bias."""
    tenths: dict[int, list[tuple[float, float]]] = {}
    for pair in graded:
        tenths.setdefault(round(pair[0] * 10), []).append(pair)
    sums = [(*map(sum, zip(*pairs, strict=True)), len(pairs)) for _, pairs in sorted(tenths.items())]
    bias = smoothed(sum(right - stated for stated, right, _ in sums), sum(count for *_, count in sums), 0)
    return tuple(
        Level(stated / count, smoothed(right, count, within_reason(stated / count + bias)), count)
        for stated, right, count in sums
    )


@dataclass(frozen=True)
class Answers:
    """How one field is answered. Only a field with a small set of values has more than `choices`."""

    choices: int
    values: Sequence[Hashable] = ()
    priors: Sequence[float] = ()
    # For each agent and each value that it names: the chance of that answer under each true value.
    confusion: Mapping[str, Sequence[Sequence[float]]] | None = None

    @cached_property
    def precision(self) -> dict[tuple[str, Hashable], float]:
        """The chance that a value is true, given only that one agent named it."""
        found = {}
        for agent, rows in (self.confusion or {}).items():
            for index, (said, row) in enumerate(zip(self.values, rows, strict=True)):
                joint = [prior * chance for prior, chance in zip(self.priors, row, strict=True)]
                found[agent, said] = joint[index] / sum(joint)
        return found


def packed(
    view: View, trust: Mapping[str, Trust], fields: Mapping[Field, tuple[Answers, list[int]]]
) -> bytes:
    """With each field's answers come examples: for each of its values, a record that gives it."""
    agents = {agent: [*astuple(one)[:-1], list(map(list, one.levels))] for agent, one in trust.items()}
    answers = {
        str(digest(view.secret, field)): [one.choices, examples, one.priors, one.confusion]
        for field, (one, examples) in fields.items()
    }
    return jsontext.dumps({"agents": agents, "fields": answers})


class LatestCalibration:
    """The newest calibration of any of `graphs`. If there is none, it is empty and `time` is None."""

    def __init__(self, view: View, graphs: Iterable[str]) -> None:
        latest = decisions.latest_calibration(view, graphs)
        body = latest.event.body if latest else None
        kept = jsontext.loads(body) if body else {"agents": {}, "fields": {}}
        self._view = view
        self._fields = kept["fields"]
        self.time = latest.time if latest else None
        self.trust = {
            agent: Trust(accuracy, marks, feedback, agreement, tuple(map(Level._make, levels)))
            for agent, (accuracy, marks, feedback, agreement, levels) in kept["agents"].items()
        }

    def answers(self, field: Field) -> tuple[Answers, dict[Hashable, Any]]:
        """How the field is answered, and the JSON of its values if they are few."""
        kept = self._fields.get(str(digest(self._view.secret, field)))
        if kept is None:
            return Answers(2), {}
        choices, examples, priors, confusion = kept
        values = [value_at(records.by_seq(self._view, seq).content, field[1]) for seq in examples]
        if None in values:
            return Answers(choices), {}
        spelling = {value_key(value): value for value in values}
        return Answers(choices, list(spelling), priors, confusion), spelling
