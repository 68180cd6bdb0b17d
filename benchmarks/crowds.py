"""Simulated crowds of unequal and biased agents, shaped like the public crowd-labelled sets."""

import random
from collections import Counter
from itertools import accumulate
from typing import NamedTuple


class Crowd(NamedTuple):
    questions: int
    agents: int
    voices: int
    # How common each answer is.
    shares: tuple[float, ...]
    skill: tuple[float, float] = (0.35, 0.95)
    # 0 spreads the work evenly; at 1 most agents answer only a few questions.
    skew: float = 0
    # The share of questions that mislead everyone alike, which Dawid-Skene does not model.
    hard: float = 0

    def simulate(self, seed):
        """The true answer of each question, and (question, agent, answer) for each claim."""
        rng = random.Random(seed)
        answers = range(len(self.shares))
        habits = [[self._habit(rng, true) for true in answers] for _ in range(self.agents)]
        busy = list(accumulate((rank + 1) ** -self.skew for rank in range(self.agents)))
        truth = rng.choices(answers, self.shares, k=self.questions)
        claims = []
        for question, true in enumerate(truth):
            asked = set(range(self.agents) if self.voices == self.agents else ())
            while len(asked) < self.voices:
                asked.update(rng.choices(range(self.agents), cum_weights=busy))
            decoy = rng.choice(answers) if rng.random() < self.hard else true
            for agent in sorted(asked):
                seen = rng.choice((true, decoy))
                claims.append((question, agent, rng.choices(answers, habits[agent][seen])[0]))
        return truth, claims

    def _habit(self, rng, true):
        right = rng.uniform(*self.skill)
        slips = [0 if answer == true else rng.random() ** 3 for answer in range(len(self.shares))]
        return [right if answer == true else (1 - right) * s / sum(slips) for answer, s in enumerate(slips)]


CROWDS = {
    "2 answers, 39 voices": Crowd(108, 39, 39, (0.55, 0.45), (0.3, 0.95), hard=0.4),
    "2 answers, 10 voices, sparse": Crowd(800, 164, 10, (0.5, 0.5), (0.45, 0.98), 1.2, 0.2),
    "2 answers, 3 voices, one rare": Crowd(8315, 176, 3, (0.88, 0.12), (0.55, 0.99), 1, 0.1),
    "3 answers, 5 voices": Crowd(5000, 25, 5, (0.5, 0.3, 0.2)),
    "3 answers, 4 voices, very sparse": Crowd(1000, 400, 4, (0.6, 0.3, 0.1), (0.5, 0.95), 0.8, 0.1),
    "4 answers, 10 voices": Crowd(807, 109, 10, (0.25,) * 4, (0.45, 0.95), 1, 0.4),
    "4 answers, 9 voices, hard": Crowd(584, 27, 9, (0.25,) * 4, (0.3, 0.9), 1, 0.8),
}


def majority(claims):
    votes = {}
    for question, _, answer in claims:
        votes.setdefault(question, Counter())[answer] += 1
    return {question: counts.most_common(1)[0][0] for question, counts in votes.items()}


def accuracy(answers, truth):
    """In points."""
    return 100 * sum(answers[question] == true for question, true in enumerate(truth)) / len(truth)
