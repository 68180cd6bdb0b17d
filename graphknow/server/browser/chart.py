"""Confidence over time, as the points of a step chart."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from graphknow.features.evolution.explaining import Step

_LEFT, _WIDTH = 12, 88
_LEAST_GAP = 18


class Point(NamedTuple):
    """`x` is in percent of the chart's width."""

    x: float
    step: Step


def of(steps: Sequence[Step], now: datetime) -> list[Point]:
    """Each step gets a little room of its own, so that those of one instant can be told apart."""
    known = [step for step in steps if step.confidence is not None]
    if not known:
        return []
    start, span = known[0].time, max(now, known[-1].time) - known[0].time
    gap = min(_LEAST_GAP, _WIDTH * 0.6 / len(known))
    room = _WIDTH - gap * len(known)
    shares = ((step.time - start) / span if span else index / len(known) for index, step in enumerate(known))
    return [
        Point(round(_LEFT + gap * index + room * share, 2), step)
        for index, (step, share) in enumerate(zip(known, shares, strict=True))
    ]
