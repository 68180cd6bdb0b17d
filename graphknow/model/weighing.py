"""Weighs the claims about one question into a most probable value, its rivals and the evidence."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import log
from typing import Any

from graphknow.model.fusion import Fused, bayes, dempster_shafer, log_odds, normalised
from graphknow.model.iri import IRI
from graphknow.model.policy import Policy
from graphknow.model.result import Result
from graphknow.model.trust import Answers, Trust
from graphknow.model.voices import Claim, Origins, uncounted

BAYES = "bayes"
DEMPSTER_SHAFER = "dempster-shafer"
# Where the current confidence of a fact that states none starts.
_NEUTRAL = 0.5


@dataclass(frozen=True, slots=True)
class Candidate(Result):
    """A value that may be true. Dempster-Shafer also gives the most that it could be believed."""

    value: Any
    probability: float
    voices: int
    plausibility: float | None = None


@dataclass(frozen=True, slots=True)
class Evidence(Result):
    """One fact's part in a belief. If it is no voice of its own, `counted_as` is the fact that is."""

    id: IRI
    producer: IRI
    value: Any
    confidence: float
    reliability: float
    counted_as: IRI | None


def _start(claim: Claim) -> float:
    return _NEUTRAL if claim.stated is None else claim.stated


@dataclass(frozen=True)
class Scales:
    """All that weighs the claims about one field."""

    policy: Policy
    origins: Origins
    method: str = BAYES
    trust: Mapping[str, Trust] = field(default_factory=dict)
    answers: Answers = field(default_factory=lambda: Answers(2))
    # The JSON value of each key in `answers`.
    spelling: Mapping[Hashable, Any] = field(default_factory=dict)

    def reliability(self, claim: Claim) -> float:
        """The chance that the claim is right, taken alone."""
        trust = self.trust.get(claim.agent)
        if claim.stated is not None:
            chance = trust.reliability(claim.stated) if trust else claim.stated
        elif (precision := self.answers.precision.get((claim.agent, claim.key))) is not None:
            chance = precision
        elif trust:
            chance = trust.accuracy
        else:
            chance = self.policy.authority.get((claim.source_kind or "").casefold(), self.policy.unstated)
        return min(max(round(chance + claim.confidence - _start(claim), 12), 0), 1)

    def evidence(self, claims: Sequence[Claim]) -> tuple[Evidence, ...]:
        left = {id: IRI(voice) for id, voice in uncounted(claims, self.origins).items()}
        return tuple(
            Evidence(
                IRI(one.id),
                IRI(one.agent),
                one.value,
                one.confidence,
                self.reliability(one),
                left.get(one.id),
            )
            for one in claims
        )

    def weigh(self, claims: Sequence[Claim]) -> tuple[list[Candidate], float | None]:
        """The values that the claims, oldest first, leave possible, best first; and the conflict mass."""
        left = uncounted(claims, self.origins)
        voices = [claim for claim in claims if claim.id not in left] if left else claims
        if self.method == BAYES and (ranked := self._by_confusion(voices)):
            return ranked, None
        support: dict[Hashable, list[float]] = {claim.key: [] for claim in reversed(voices)}
        for claim in voices:
            support[claim.key].append(self.reliability(claim))
        fused: Fused = (
            bayes(support, self.answers.choices) if self.method == BAYES else dempster_shafer(support)
        )
        values = {claim.key: claim.value for claim in voices}
        # Equal chances go to the value with more behind it, then to the newer.
        order = sorted(support, key=lambda key: (fused.probability[key], sum(support[key])), reverse=True)
        most = fused.plausibility or {}
        return [
            Candidate(values[key], fused.probability[key], len(support[key]), most.get(key)) for key in order
        ], fused.conflict

    @cached_property
    def _log_priors(self) -> list[float]:
        return [log(prior) for prior in self.answers.priors]

    def _by_confusion(self, voices: Sequence[Claim]) -> list[Candidate] | None:
        """Bayes with each agent's confusion matrix, unless a claim lies outside the calibrated values."""
        keys = self.answers.values
        named = [claim.key for claim in voices]
        if not keys or not self.spelling.keys() >= set(named):
            return None
        known = self.answers.log_likelihoods
        rows = [known.get((claim.agent, claim.key)) or self._newcomer(claim) for claim in voices]
        if len({claim[4:6] for claim in voices}) > 1 or voices[0].stated is not None:
            rows = self._adjusted(voices, rows)
        shares = normalised(list(map(sum, zip(self._log_priors, *rows, strict=True))))
        return [
            Candidate(self.spelling[key], share, named.count(key))
            for share, key in sorted(zip(shares, keys, strict=True), key=lambda pair: -pair[0])
        ]

    def _newcomer(self, claim: Claim) -> list[float]:
        keys = self.answers.values
        chance = self.reliability(claim._replace(confidence=_start(claim)))
        weight = max(log_odds(chance) + log(len(keys) - 1), 0)
        return [weight if key == claim.key else 0 for key in keys]

    def _adjusted(self, voices: Sequence[Claim], rows: list[list[float]]) -> list[list[float]]:
        """Lets stated confidence tilt a voice, and weakens it as far as its confidence has fallen behind."""
        kept = [claim.confidence / _start(claim) if _start(claim) else 1 for claim in voices]
        best = max(kept)
        adjusted = []
        for claim, row, share in zip(voices, rows, kept, strict=True):
            trust = self.trust.get(claim.agent)
            tilt = 0.0
            if trust and claim.stated is not None and (claim.agent, claim.key) in self.answers.precision:
                tilt = log_odds(trust.reliability(claim.stated)) - log_odds(trust.usual)
            weight = share / best if best else 1
            pairs = zip(self.answers.values, row, strict=True)
            adjusted.append([weight * (value + tilt * (key == claim.key)) for key, value in pairs])
        return adjusted
