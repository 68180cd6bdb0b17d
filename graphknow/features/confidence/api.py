"""Feedback, and how a confidence came about."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from graphknow.declaration import Arg, FeedbackKind, HoldingGraph, Id, Part, reads, writes

if TYPE_CHECKING:
    from graphknow.features.confidence.explain import Explanation
    from graphknow.features.confidence.feedback import Feedback
    from graphknow.model.policy import Policy


class PolicySettings(Part):
    """The numbers that govern confidence, conflicts and health."""

    @reads
    def get(self) -> Policy:
        """The current policy."""
        from graphknow.features.confidence import policy

        return policy.get(self._caller)

    @writes
    def set(
        self,
        changes: Annotated[
            Mapping[str, Any] | None, Arg("The settings to change, by name.", required=True)
        ] = None,
        /,
        **settings: Any,
    ) -> Policy:
        """Changes the settings that are named, and keeps the others. For the operator."""
        from graphknow.features.confidence import policy

        return policy.change(self._caller, {} if changes is None else changes, settings)


class ConfidenceApi(Part):
    @property
    def policy(self) -> PolicySettings:
        return PolicySettings(self._caller)

    @writes
    def feedback(
        self,
        id: Id,
        kind: Annotated[FeedbackKind, Arg("How it held up.")],
        note: Annotated[str | None, Arg("What you found.", "TEXT")] = None,
        evidence: Annotated[
            str | Sequence[str] | None, Arg("Facts, or any IRIs, that show it.", "ID")
        ] = None,
        *,
        graph: HoldingGraph = None,
    ) -> Feedback:
        """Reports a record as verified, applied, challenged or failed, which changes its confidence.

        Each agent's feedback of one kind counts once. A producer cannot raise the confidence of its own
        record. `evidence` is ids of facts, or any IRIs.
        """
        from graphknow.features.confidence.feedback import give

        return give(self._caller, id, kind, note, evidence, graph)

    @reads
    def explain(self, id: Id, *, graph: HoldingGraph = None) -> Explanation:
        """Each step from the confidence that the producer stated to the one that holds now."""
        from graphknow.features.confidence.explain import explain

        return explain(self._caller, id, graph)
