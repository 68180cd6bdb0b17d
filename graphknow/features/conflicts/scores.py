"""Scores the sides of a conflict by authority, recency, corroboration and confidence."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from operator import add, lt
from typing import NamedTuple

from graphknow.features.belief.trust import LatestCalibration, Trust
from graphknow.features.conflicts.disputes import Dispute
from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.policy import Policy
from graphknow.model.result import Result
from graphknow.model.statement import Statement
from graphknow.model.times import DAY
from graphknow.model.voices import Claim, Origins, capped, echoes
from graphknow.store import fact_tables, records, statements
from graphknow.store.view import View

# Scores are rounded, so that a lead of exactly the least one is not lost to floating point.
_DIGITS = 9
# With this many times its rival's voices, a side is not behind for having older timestamps.
_OVERWHELMING = 3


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
    cases: Sequence[Case], origins: Origins, trust: Mapping[str, Trust], policy: Policy
) -> list[Score]:
    """A score for each case."""

    def authority(claim: Claim) -> float:
        kind = policy.authority.get((claim.source_kind or "").casefold(), policy.default_authority)
        record = trust.get(claim.agent)
        return kind + policy.record_weight * (record.accuracy - kind) if record else kind

    def voices(claims: Sequence[Claim]) -> list[Claim]:
        repeated = echoes(claims, origins) if len(claims) > 1 else ()
        return [claim for claim in claims if claim.id not in repeated]

    # An echo makes a side neither newer nor surer.
    own = [voices(case.claims) for case in cases]
    heard = [
        voices([*case.supporters, *case.claims]) if case.supporters else side
        for case, side in zip(cases, own, strict=True)
    ]
    latest = [max(claim.time for claim in side) for side in own]
    backing = [sum(map(authority, side)) for side in heard]
    newest, all_backing = max(latest), sum(backing)
    fresh = [
        {
            "authority": max(map(authority, [*case.claims, *case.supporters])),
            "recency": 1.0,
            "corroboration": backing[index] / all_backing if all_backing else 0,
            "confidence": max(claim.confidence + claim.decay for claim in own[index]),
        }
        for index, case in enumerate(cases)
    ]

    def total(parts: Mapping[str, float]) -> float:
        return round(sum(policy.weights[name] * part for name, part in parts.items()), _DIGITS)

    # A side that would be ahead but for its age loses no more to age than a rival with fewer voices does.
    counts = dict(enumerate(map(len, heard)))
    worst_first = sorted(counts, key=lambda at: (total(fresh[at]), counts[at]))
    decay = {at: fresh[at]["confidence"] - max(claim.confidence for claim in own[at]) for at in worst_first}
    age = {at: 1 - 0.5 ** ((newest - latest[at]) / (policy.half_life_days * DAY)) for at in worst_first}
    decay, age = capped(decay, counts, lt), capped(age, counts, lambda few, many: few * _OVERWHELMING <= many)
    result = []
    for at, parts in enumerate(fresh):
        parts["confidence"] -= decay[at]
        parts["recency"] -= age[at]
        rounded = {name: round(part, _DIGITS) for name, part in parts.items()}
        result.append(Score(**rounded, voices=counts[at], total=total(parts)))
    return result


def lead(ranked: Sequence[Scored]) -> float:
    """How far the first is ahead of the second."""
    return round(ranked[0].score.total - ranked[1].score.total, _DIGITS)


def is_enough(ahead: float, policy: Policy) -> bool:
    """Whether a lead decides a conflict."""
    return ahead > 0 and ahead >= policy.min_lead


class Scored(NamedTuple):
    facts: Sequence[Statement]
    supporters: Sequence[Statement]
    score: Score


class Scorer:
    """Nothing outside `graphs` bears on its scores."""

    def __init__(self, view: View, graphs: Collection[str]) -> None:
        self._view = view
        self._graphs = graphs
        self._trust = LatestCalibration(view, graphs).trust
        # Conflicts along one long chain would each walk all of it.
        self._origins = Origins({})
        self._claimed: dict[int, Claim] = {}

    def rank(self, dispute: Dispute) -> list[Scored]:
        """The sides, best first."""
        merged = self._merged(dispute)
        sides = [sorted([*side, *more]) for side, more in zip(dispute.sides, merged, strict=True)]
        side_of = {each.id: at for at, side in enumerate(sides) for each in side}
        backing: list[list[Statement]] = [[] for _ in dispute.sides]
        for each in statements.linking(self._view, "supports", side_of):
            if each.graph in self._graphs and each.id not in side_of:
                for at in {side_of[id] for id in each.links["supports"] if id in side_of}:
                    backing[at].append(each)
        # A fact that is alone on its side echoes nobody, whatever its sources.
        crowds = (side for side in map(add, sides, backing) if len(side) > 1)
        linked = ((each.id, each.links) for side in crowds for each in side)
        origins = statements.origins(self._view, linked, self._graphs, self._origins)
        cases = [
            Case(self._claims(side), self._claims(more)) for side, more in zip(sides, backing, strict=True)
        ]
        scored = scores(cases, origins, self._trust, self._view.policy)
        supporters = map(add, merged, backing)
        ranked = map(Scored, dispute.sides, supporters, scored)
        return sorted(ranked, key=lambda side: (-side.score.total, -side.score.voices))

    def _merged(self, dispute: Dispute) -> list[list[Statement]]:
        """For each side, the exact duplicates that were merged into its facts."""
        side_of = {each.seq: at for at, side in enumerate(dispute.sides) for each in side}
        found: list[list[Statement]] = [[] for _ in dispute.sides]
        for kept, each in statements.merged_into(self._view, side_of, self._graphs):
            found[side_of[kept]].append(each)
        return found

    def _claims(self, facts: Sequence[Statement]) -> list[Claim]:
        """A fact that stands in several graphs is one claim."""
        distinct = {each.id: each for each in facts}.values()
        return [self._claimed.get(each.seq) or self._claim(each) for each in distinct]

    def _claim(self, fact: Statement) -> Claim:
        view = self._view
        if fact.fresh is None:
            decay = fact_tables.lost_to_decay(view, records.by_seq(view, fact.seq), fact.confidence)
        else:
            decay = max(fact.fresh - fact.confidence, 0)
        said = fact.id, fact.agent, None, None, fact.stated, fact.confidence, fact.detail.get("source_kind")
        # A timestamp in the future would make every rival look old.
        claim = self._claimed[fact.seq] = Claim(*said, decay=decay, time=min(fact.time, view.now))
        return claim


class Scorers(dict[str | None, Scorer]):
    """For each graph, the scorer of the evidence that may outvote its facts. For None, of all evidence."""

    def __init__(self, view: View) -> None:
        self._view = view

    def __missing__(self, graph: str | None) -> Scorer:
        graphs = self._view.access.readable if graph is None else {COMMON_GRAPH, graph}
        return self.setdefault(graph, Scorer(self._view, graphs))
