"""Combines independent voices into a probability for each value. Sums of logarithms keep crowds exact."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from math import exp, expm1, log, log1p
from typing import NamedTuple

# Nobody is taken for infallible, or two voices that are sure of different values would have no answer.
SUREST = 0.999

# For each value, the chance that each of its voices is right.
Support = Mapping[Hashable, Sequence[float]]


class Fused(NamedTuple):
    probability: dict[Hashable, float]
    plausibility: dict[Hashable, float] | None = None
    conflict: float | None = None


def within_reason(chance: float) -> float:
    return min(max(chance, 1 - SUREST), SUREST)


def log_odds(chance: float) -> float:
    chance = within_reason(chance)
    return log(chance / (1 - chance))


def normalised(logs: Sequence[float]) -> list[float]:
    top = max(logs)
    weights = [exp(value - top) for value in logs]
    total = sum(weights)
    return [weight / total for weight in weights]


def bayes(support: Support, choices: int = 2) -> Fused:
    """The values are equally likely at first, and a voice that errs names any other one.

    There are at least `choices` values; those that nobody named take the rest of the probability.
    """
    choices = max(choices, len(support))
    spread = log(choices - 1)
    # A voice no better than chance says nothing; it is not evidence against its own value.
    logs = [sum(max(log_odds(chance) + spread, 0) for chance in chances) for chances in support.values()]
    shares = normalised(logs + [0] * (choices - len(support)))
    return Fused(
        {
            key: share if weight > 0 else min(share, max(chances, default=1))
            for (key, chances), weight, share in zip(support.items(), logs, shares, strict=False)
        }
    )


def dempster_shafer(support: Support) -> Fused:
    """Dempster's rule, where a voice gives its reliability to its value and the rest to "any value"."""
    doubts = [sum(log1p(-min(chance, SUREST)) for chance in chances) for chances in support.values()]
    # Each mass is divided by the product of all doubts, which leaves 1 for "any value".
    logs = [log(-expm1(doubt)) - doubt if doubt else float("-inf") for doubt in doubts]
    *masses, undecided = shares = normalised([*logs, 0])
    agreed = exp(sum(doubts) + max(*logs, 0)) / max(shares)
    return Fused(
        dict(zip(support, masses, strict=True)),
        {key: mass + undecided for key, mass in zip(support, masses, strict=True)},
        max(1 - agreed, 0),
    )
