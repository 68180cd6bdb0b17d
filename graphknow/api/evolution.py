"""Feedback, conflicts, belief and health."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from graphknow.api.base import Part

if TYPE_CHECKING:
    from graphknow.features.evolution.explaining import Explanation
    from graphknow.features.evolution.feedback import Feedback
    from graphknow.model.policy import Policy


class PolicySettings(Part):
    """The numbers that govern confidence, conflicts and health."""

    def get(self) -> Policy:
        """The policy that holds."""
        from graphknow.features.evolution import policy

        return policy.get(self._caller)

    def set(self, changes: Mapping[str, Any] | None = None, /, **settings: Any) -> Policy:
        """Changes the settings that are named, and keeps the others. For the operator."""
        from graphknow.features.evolution import policy

        return policy.change(self._caller, {} if changes is None else changes, settings)


class Evolution(Part):
    @property
    def policy(self) -> PolicySettings:
        return PolicySettings(self._caller)

    def feedback(
        self,
        id: str,
        kind: str,
        note: str | None = None,
        evidence: str | Sequence[str] | None = None,
        *,
        graph: str | None = None,
    ) -> Feedback:
        """Tells that a fact or document was verified, applied, challenged or failed. Its confidence moves.

        An agent's feedback of one kind counts once, and a producer cannot raise its own. `evidence` is ids
        of facts, or any IRIs.
        """
        from graphknow.features.evolution.feedback import give

        return give(self._caller, id, kind, note, evidence, graph)

    def explain(self, id: str, *, graph: str | None = None) -> Explanation:
        """Each step from the confidence that the producer stated to the one that holds now."""
        from graphknow.features.evolution.explaining import explain

        return explain(self._caller, id, graph)
