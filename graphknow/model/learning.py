"""Calibration: grades each claim by a known answer, by feedback or by agreement, and sums up by agent."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphknow.model.agreement import Beliefs, Floats, Integers, Votes, dawid_skene, one_coin, sums
from graphknow.model.trust import Answers, Trust, levels_of, smoothed
from graphknow.model.voices import Claim

# Dawid-Skene needs a small set of values, and enough questions to fill a confusion matrix.
SMALL_SET = 12
FEWEST_QUESTIONS = 20
QUESTIONS_A_VALUE = 5
# With this many benchmark answers, an agent's record rests on them and on feedback alone.
ENOUGH_BENCHMARKS = 5
# Agreement that is this many standard errors from an agent's benchmarks comes from shared mistakes.
_IMPLAUSIBLE = 2.5


class Question(NamedTuple):
    voices: Sequence[Claim]
    # The key of the known answer.
    truth: Hashable = None


class Grade(NamedTuple):
    """How right a claim was, from 0 to 1."""

    agent: str
    stated: float | None
    right: float


@dataclass
class _Record:
    """One agent's graded claims."""

    benchmarks: list[Grade] = field(default_factory=list)
    feedback: list[Grade] = field(default_factory=list)
    agreed: float = 0
    compared: int = 0
    agreed_levels: list[tuple[float, float]] = field(default_factory=list)

    def trust(self, unstated: float) -> Trust:
        known = self.benchmarks + self.feedback
        right = sum(grade.right for grade in known)
        pairs = [(grade.stated, grade.right) for grade in known if grade.stated is not None]
        compared = self.compared if len(self.benchmarks) < ENOUGH_BENCHMARKS else 0
        if compared:
            right += self.agreed
            pairs += self.agreed_levels
        accuracy = smoothed(right, len(known) + compared, unstated)
        return Trust(accuracy, len(self.benchmarks), len(self.feedback), compared, levels_of(pairs))


def learn(
    fields: Sequence[Sequence[Question]],
    judged: Mapping[str, Grade],
    verdicts: Mapping[str, int],
    unstated: float,
) -> tuple[dict[str, Trust], list[Answers | None]]:
    """Each agent's record, and how each field is answered.

    `judged` grades the facts that had feedback, and `verdicts` has its balance for each of them.
    `unstated` is what is assumed of an agent that has no record.
    """
    records: dict[str, _Record] = {}
    marked = set()
    for questions in fields:
        for voices, truth in questions:
            for claim in voices if truth is not None else ():
                marked.add(claim.id)
                grade = Grade(claim.agent, claim.stated, float(claim.key == truth))
                records.setdefault(claim.agent, _Record()).benchmarks.append(grade)
    for fact, grade in judged.items():
        if fact not in marked:
            records.setdefault(grade.agent, _Record()).feedback.append(grade)
    answers = [_Field(questions, verdicts).learn(records, unstated) for questions in fields]
    trusts = {agent: record.trust(unstated) for agent, record in sorted(records.items())}
    return {agent: t for agent, t in trusts.items() if t.benchmarks or t.feedback or t.agreement}, answers


def _numbered(items: Sequence[Hashable], numbers: dict[Hashable, int]) -> Integers:
    for item in dict.fromkeys(items):
        numbers[item] = len(numbers)
    return np.fromiter(map(numbers.__getitem__, items), np.intp, len(items))


class _Field:
    """The questions about one field in which voices can be compared, with each other or with the truth."""

    def __init__(self, questions: Sequence[Question], verdicts: Mapping[str, int]) -> None:
        questions = [one for one in questions if len(one.voices) > (one.truth is None)]
        self.claims = claims = [claim for voices, _ in questions for claim in voices]
        self.values: dict[Hashable, int] = {}
        agents: dict[Hashable, int] = {}
        agent = _numbered([claim.agent for claim in claims], agents)
        value = _numbered([claim.key for claim in claims], self.values)
        self.agents = list(map(str, agents))
        # A known answer that nobody gave leaves no row in a confusion matrix to learn.
        self.truth = np.array([self.values.get(truth, -1) for _, truth in questions], np.intp)
        question = np.repeat(np.arange(len(questions)), [len(voices) for voices, _ in questions])
        known = np.array([truth is not None for _, truth in questions], bool)[question]
        right = np.where(known, value == self.truth[question], np.nan)
        verdict, self.judged = np.zeros(len(claims)), np.zeros(len(claims), bool)
        if verdicts:
            verdict[:] = [verdicts.get(claim.id, 0) for claim in claims]
            self.judged[:] = [claim.id in verdicts for claim in claims]
        self.votes = Votes(question, agent, value, right, verdict)

    def learn(self, records: dict[str, _Record], unstated: float) -> Answers | None:
        votes = self.votes
        sides = len(np.unique(votes.question * len(self.values) + votes.value))
        # Where all agree (a copied label) or none do (free text), agreement tells nobody apart.
        if not len(self.truth) < sides < len(self.claims):
            return None
        mine = [records.setdefault(agent, _Record()) for agent in self.agents]
        marks = np.array([len(record.benchmarks) for record in mine], float)
        hits = np.array([sum(grade.right for grade in record.benchmarks) for record in mine], float)
        unknown = np.isnan(votes.right)
        elsewhere = marks - np.bincount(votes.agent, ~unknown, len(mine))
        accuracy = np.array([smoothed(hit, count, unstated) for hit, count in zip(hits, marks, strict=True)])
        before = Beliefs(accuracy, np.maximum(elsewhere, np.minimum(marks, 1)), np.ones(len(mine)))
        while True:
            right, answers = self._fit(before)
            agreed, compared = self._by_agent(right, unknown)
            seeming = (agreed + 1) / (compared + 2)
            spread = np.sqrt(seeming * (1 - seeming) * (1 / np.maximum(marks, 1) + 1 / (compared + 2)))
            off = np.abs(hits / np.maximum(marks, 1) - seeming) > _IMPLAUSIBLE * spread
            off &= (marks >= ENOUGH_BENCHMARKS) & (before.learns > 0)
            if not off.any():
                break
            before.learns[off] = 0
        self._credit(mine, right, unknown & ~self.judged)
        return answers

    def _fit(self, before: Beliefs) -> tuple[Floats, Answers]:
        size = len(self.values)
        if size > SMALL_SET or len(self.truth) < max(FEWEST_QUESTIONS, QUESTIONS_A_VALUE * size):
            choices = self._choices(min(size, SMALL_SET))
            return one_coin(self.votes, choices, before), Answers(choices)
        right, priors, confusion = dawid_skene(self.votes, self.truth, size, before)
        matrices = dict(zip(self.agents, confusion.tolist(), strict=True))
        return right, Answers(size, list(self.values), priors.tolist(), matrices)

    def _choices(self, most: int) -> int:
        """Voices that give the same wrong answer to benchmarks act as if there were few values."""
        wrong = self.votes.right == 0
        question = self.votes.question[wrong]
        erring = np.bincount(question)
        alike = np.unique(question * len(self.values) + self.votes.value[wrong], return_counts=True)[1]
        chance = smoothed(int(alike @ (alike - 1)), int(erring @ (erring - 1)), 1 / (most - 1))
        return min(most, 1 + round(1 / chance))

    def _by_agent(self, right: Floats, chosen: np.typing.NDArray[np.bool_]) -> tuple[Floats, Floats]:
        agent, size = self.votes.agent[chosen], len(self.agents)
        return sums(agent, right[chosen], size), sums(agent, np.ones(len(agent)), size)

    def _credit(self, records: list[_Record], right: Floats, chosen: np.typing.NDArray[np.bool_]) -> None:
        for record, agreed, compared in zip(records, *self._by_agent(right, chosen), strict=True):
            record.agreed += float(agreed)
            record.compared += int(compared)
        stated = [(at, claim.stated) for at, claim in enumerate(self.claims) if claim.stated is not None]
        for at, confidence in stated:
            if chosen[at]:
                records[self.votes.agent[at]].agreed_levels.append((confidence, float(right[at])))
