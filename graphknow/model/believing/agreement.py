"""Learns who is right from who agrees with whom, by expectation-maximisation over arrays of votes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphknow.model.believing.fusion import SUREST
from graphknow.model.believing.trust import PRIOR_CLAIMS

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

_ROUNDS = 100
_SETTLED = 1e-4
# A verdict from feedback is taken to be right four times in five.
_VERDICT = np.log(4)
# Each row of a confusion matrix starts with one claim, so that a single answer never rules a value out.
_SMOOTHING = 1


class Votes(NamedTuple):
    """One entry a voice. Questions, agents and values are numbered from 0."""

    question: Integers
    agent: Integers
    value: Integers
    # 1 or 0 where the question's answer is known; else NaN.
    right: Floats
    # Feedback for the claim, less feedback against it.
    verdict: Floats


class Beliefs(NamedTuple):
    """What is taken of each agent beforehand."""

    accuracy: Floats
    # How many claims that rests on.
    weight: Floats
    # 0 for an agent whose agreement with others says nothing of its accuracy; else 1.
    learns: Floats


def sums(index: Integers, weights: Floats, length: int) -> Floats:
    return np.bincount(index, weights, length).astype(np.float64, copy=False)


def dawid_skene(votes: Votes, truth: Integers, size: int, before: Beliefs) -> tuple[Floats, Floats, Floats]:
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


def one_coin(votes: Votes, choices: int, before: Beliefs) -> Floats:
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
