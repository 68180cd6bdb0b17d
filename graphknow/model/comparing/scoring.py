"""Scores the sides of a conflict."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphknow.model.believing.trust import Trust
from graphknow.model.believing.voices import Claim, Origins, echoes
from graphknow.model.policy import Policy
from graphknow.model.result import Result
from graphknow.model.times import DAY

# Scores are rounded, so that a lead of exactly the least one is not lost to floating point.
_DIGITS = 9


class Case(NamedTuple):
    """One side's facts, oldest first, and the facts that support them."""

    claims: Sequence[Claim]
    supporters: Sequence[Claim] = ()


@dataclass(frozen=True, slots=True)
class Score(Result):
    """Each part lies between 0 and 1; `total` is their weighted sum."""

    authority: float
    recency: float
    corroboration: float
    confidence: float
    voices: int
    total: float


def scores(
    cases: Sequence[Case],
    times: Mapping[str, int],
    origins: Origins,
    trust: Mapping[str, Trust],
    policy: Policy,
) -> list[Score]:
    """A score for each case. `times` has each claim's timestamp."""

    def authority(claim: Claim) -> float:
        kind = policy.authority.get((claim.source_kind or "").casefold(), policy.default_authority)
        record = trust.get(claim.agent)
        return kind + policy.record_weight * (record.accuracy - kind) if record else kind

    def voices(claims: Sequence[Claim]) -> list[Claim]:
        repeated = echoes(claims, origins)
        return [claim for claim in claims if claim.id not in repeated]

    # An echo makes a side neither newer nor surer.
    own = [voices(case.claims) for case in cases]
    heard = [voices([*case.supporters, *case.claims]) for case in cases]
    latest = [max(times[claim.id] for claim in side) for side in own]
    backing = [sum(map(authority, side)) for side in heard]
    newest, all_backing = max(latest), sum(backing)
    result = []
    for index, case in enumerate(cases):
        parts = {
            "authority": max(map(authority, [*case.claims, *case.supporters])),
            "recency": 0.5 ** ((newest - latest[index]) / (policy.half_life_days * DAY)),
            "corroboration": backing[index] / all_backing if all_backing else 0,
            "confidence": max(claim.confidence for claim in own[index]),
        }
        total = sum(policy.weights[name] * part for name, part in parts.items())
        rounded = {name: round(part, _DIGITS) for name, part in parts.items()}
        result.append(Score(**rounded, voices=len(heard[index]), total=round(total, _DIGITS)))
    return result


def lead(ranked: Sequence[Score]) -> float:
    """How far the first is ahead of the second."""
    return round(ranked[0].total - ranked[1].total, _DIGITS)
