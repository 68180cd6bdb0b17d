"""Grades each claim by a known answer, by feedback or by agreement, and sums up by agent.

Who is right is learnt from who agrees with whom, by expectation-maximisation over arrays of votes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknow.features.belief.questions import Ballots, Floats, Integers
from graphknow.features.belief.trust import PRIOR_CLAIMS, SUREST, Answers, Trust, levels_of, smoothed

_ROUNDS = 100
_SETTLED = 1e-4
# A verdict from feedback is taken to be right four times in five.
_VERDICT = np.log(4)
# Each row of a confusion matrix starts with one claim, so that a single answer never rules a value out.
_SMOOTHING = 1

# Dawid-Skene needs a small set of values, and enough questions to fill a confusion matrix.
SMALL_SET = 12
# A larger one will do if each agent gives each value often enough.
LARGEST_SET = 32
FEWEST_QUESTIONS = 20
QUESTIONS_A_VALUE = 5
# With this many benchmark answers, an agent's record rests on them and on feedback alone.
ENOUGH_BENCHMARKS = 5
# Agreement that is this many standard errors from an agent's benchmarks comes from shared mistakes.
_IMPLAUSIBLE = 2.5


class Votes(NamedTuple):
    """One entry a voice. Questions, agents and values are numbered from 0."""

    question: Integers
    agent: Integers
    value: Integers
    # 1 or 0 where the question's answer is known; else NaN.
    right: Floats
    # Feedback for the claim, less feedback against it.
    verdict: Floats


class Prior(NamedTuple):
    """What is assumed of each agent before the votes are counted."""

    accuracy: Floats
    # How many claims that rests on.
    weight: Floats
    # 0 for an agent whose agreement with others says nothing of its accuracy; else 1.
    learns: Floats


def sums(index: Integers, weights: Floats, length: int) -> Floats:
    return np.bincount(index, weights, length).astype(np.float64, copy=False)


def dawid_skene(votes: Votes, truth: Integers, size: int, before: Prior) -> tuple[Floats, Floats, Floats]:
    """Each vote's chance of being right, the priors, and confusion[agent, said, true].

    `truth` has each question's known value, or -1; `size` counts the values.
    """
    questions, agents = len(truth), len(before.accuracy)
    cell = votes.agent * size + votes.value
    known = np.flatnonzero(truth >= 0)
    counted = np.where(truth[votes.question] >= 0, 1, before.learns[votes.agent])
    accuracy = before.accuracy[:, None]
    assumed = np.where(np.eye(size, dtype=bool)[:, None, :], accuracy, (1 - accuracy) / (size - 1))
    assumed = assumed * (_SMOOTHING + before.weight[:, None] / size)

    def tally(weights: Floats) -> Floats:
        return sums(votes.value * questions + votes.question, weights, size * questions).reshape(size, -1)

    def anchored(weights: Floats) -> Floats:
        weights[:, known] = 0
        weights[truth[known], known] = 1
        shares: Floats = weights / weights.sum(axis=0)
        return shares

    verdicts = tally(votes.verdict) * _VERDICT
    # The start is a vote, in which an agent with a record counts by it.
    say = np.where(before.weight > 0, before.accuracy / (1 - before.accuracy) / 2, 1)
    chances = anchored(tally(say[votes.agent]))
    for _ in range(_ROUNDS):
        counts = [sums(cell, row[votes.question] * counted, agents * size) for row in chances]
        confusion = np.reshape(counts, (size, agents, size)) + assumed
        confusion /= confusion.sum(axis=2, keepdims=True)
        priors = (chances.sum(axis=1) + _SMOOTHING) / (questions + size * _SMOOTHING)
        rows = np.log(confusion).reshape(size, -1)
        logs = np.array([sums(votes.question, row[cell], questions) for row in rows])
        logs += np.log(priors)[:, None] + verdicts
        previous, chances = chances, anchored(np.exp(logs - logs.max(axis=0)))
        if np.abs(chances - previous).mean() < _SETTLED:
            break
    return chances[votes.value, votes.question], priors, confusion.transpose(1, 2, 0)


def one_coin(votes: Votes, choices: int, before: Prior) -> Floats:
    """Each vote's chance of being right, where values are too many for more than one accuracy an agent."""
    size, agents = votes.value.max() + 1, len(before.accuracy)
    options, option = np.unique(votes.question * size + votes.value, return_inverse=True)
    question = options // size
    first = np.flatnonzero(np.diff(question, prepend=-1))
    unnamed = np.maximum(choices - np.bincount(question), 0)
    known = ~np.isnan(votes.right)
    counted = np.where(known, 1, before.learns[votes.agent])
    weight = before.weight + PRIOR_CLAIMS
    claims = sums(votes.agent, counted, agents) + weight
    accuracy = before.accuracy
    for _ in range(_ROUNDS):
        sure = np.clip(accuracy, 1 / choices, SUREST)
        say = np.log(sure / (1 - sure) * (choices - 1))[votes.agent] + votes.verdict * _VERDICT
        logs = sums(option, say, len(options))
        top = np.maximum(np.maximum.reduceat(logs, first), 0)
        odds = np.exp(logs - top[question])
        total = sums(question, odds, len(first)) + unnamed * np.exp(-top)
        right: Floats = np.where(known, votes.right, (odds / total[question])[option])
        previous = accuracy
        accuracy = (sums(votes.agent, right * counted, agents) + weight * before.accuracy) / claims
        if np.abs(accuracy - previous).max() < _SETTLED:
            break
    return right


class Grade(NamedTuple):
    """How right a claim was, from 0 to 1."""

    agent: str
    stated: float | None
    right: float


@dataclass
class _Grades:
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
    fields: Sequence[tuple[Ballots, Mapping[int, Hashable]]],
    judged: Mapping[int, Grade],
    verdicts: Mapping[int, int],
    unstated: float,
) -> tuple[dict[str, Trust], list[Answers | None]]:
    """Each agent's record, and how each field is answered.

    With each field's ballots come the keys of the known answers, by question. `judged` grades the facts that
    had feedback, and `verdicts` has its balance. `unstated` is what is assumed of an agent without a record.
    """
    records: dict[str, _Grades] = {}
    compared = [_Field(ballots, truth, verdicts) for ballots, truth in fields]
    marked = set()
    for seq, grade in (pair for each in compared for pair in each.benchmarks()):
        marked.add(seq)
        records.setdefault(grade.agent, _Grades()).benchmarks.append(grade)
    for seq, grade in judged.items():
        if seq not in marked:
            records.setdefault(grade.agent, _Grades()).feedback.append(grade)
    answers = [each.learn(records, unstated) for each in compared]
    trusts = {agent: record.trust(unstated) for agent, record in sorted(records.items())}
    return {agent: t for agent, t in trusts.items() if t.benchmarks or t.feedback or t.agreement}, answers


class _Field:
    """The questions about one field in which voices can be compared, with each other or with the truth."""

    def __init__(self, ballots: Ballots, truth: Mapping[int, Hashable], verdicts: Mapping[int, int]) -> None:
        question, row, agent, value = ballots.voices
        known = np.isin(question, list(truth))
        kept = known | (np.bincount(question)[question] > 1)
        (asked, question), (agents, agent), (values, value) = (
            np.unique(each[kept], return_inverse=True) for each in (question, agent, value)
        )
        self.table, self.rows = ballots.table, row[kept]
        self.agents = [ballots.agents[number] for number in agents.tolist()]
        self.values = {ballots.keys[number]: at for at, number in enumerate(values.tolist())}
        # A known answer that nobody gave leaves no row in a confusion matrix to learn.
        self.truth = np.array([self.values.get(truth.get(number), -1) for number in asked.tolist()], np.intp)
        right = np.where(known[kept], value == self.truth[question], np.nan)
        verdict = np.full(len(value), np.nan)
        if verdicts:
            verdict[:] = [verdicts.get(self.table.seqs[at], np.nan) for at in self.rows.tolist()]
        self.judged = ~np.isnan(verdict)
        self.votes = Votes(question, agent, value, right, np.nan_to_num(verdict))

    def benchmarks(self) -> Iterator[tuple[int, Grade]]:
        table, known = self.table, ~np.isnan(self.votes.right)
        for row, right in zip(self.rows[known].tolist(), self.votes.right[known].tolist(), strict=True):
            yield table.seqs[row], Grade(table.agents[row], table.stated[row], right)

    def learn(self, records: dict[str, _Grades], unstated: float) -> Answers | None:
        votes = self.votes
        sides = len(np.unique(votes.question * len(self.values) + votes.value))
        # Where all agree (a copied label) or none do (free text), agreement tells nobody apart.
        if not len(self.truth) < sides < len(self.rows):
            return None
        mine = [records.setdefault(agent, _Grades()) for agent in self.agents]
        marks = np.array([len(record.benchmarks) for record in mine], float)
        hits = np.array([sum(grade.right for grade in record.benchmarks) for record in mine], float)
        unknown = np.isnan(votes.right)
        elsewhere = marks - np.bincount(votes.agent, ~unknown, len(mine))
        accuracy = np.array([smoothed(hit, count, unstated) for hit, count in zip(hits, marks, strict=True)])
        before = Prior(accuracy, np.maximum(elsewhere, np.minimum(marks, 1)), np.ones(len(mine)))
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

    def _fit(self, before: Prior) -> tuple[Floats, Answers]:
        size = len(self.values)
        is_dense = size <= LARGEST_SET and len(self.rows) >= QUESTIONS_A_VALUE * size * len(self.agents)
        has_enough = len(self.truth) >= max(FEWEST_QUESTIONS, QUESTIONS_A_VALUE * size)
        if not (has_enough and (size <= SMALL_SET or is_dense)):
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

    def _by_agent(self, right: Floats, chosen: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        agent, size = self.votes.agent[chosen], len(self.agents)
        return sums(agent, right[chosen], size), sums(agent, np.ones(len(agent)), size)

    def _credit(self, records: list[_Grades], right: Floats, chosen: NDArray[np.bool_]) -> None:
        for record, agreed, compared in zip(records, *self._by_agent(right, chosen), strict=True):
            record.agreed += float(agreed)
            record.compared += int(compared)
        if any(self.table.stated):
            graded = (each[chosen].tolist() for each in (self.votes.agent, self.rows, right))
            for agent, row, grade in zip(*graded, strict=True):
                if (stated := self.table.stated[row]) is not None:
                    records[agent].agreed_levels.append((stated, grade))
