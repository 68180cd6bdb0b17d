"""The most probable value, and how far to trust each agent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from graphknow.declaration import Arg, Part, reads, writes
from graphknow.model.times import Moment

if TYPE_CHECKING:
    from graphknow.features.belief.believe import Beliefs
    from graphknow.features.belief.calibrate import Calibration


class BeliefApi(Part):
    @reads
    def believe(
        self,
        type: Annotated[str, Arg("The type of the facts.")],
        field: Annotated[str, Arg("A field of their payload.")],
        subject: Annotated[str | None, Arg("Only about this.", "NAME")] = None,
        *,
        key: Annotated[str | Sequence[str] | None, Arg("The fields to group by.", "FIELD")] = None,
        method: Annotated[Literal["bayes", "dempster-shafer"], Arg("How to combine the claims.")] = "bayes",
        valid_at: Annotated[
            Moment | None, Arg('Use what is valid then, or at "any" time. Default: now.')
        ] = None,
    ) -> Beliefs:
        """A list with the most probable value for each subject, its rivals and the evidence. Changes nothing.

        `key` names the fields to group by, in place of the schema's `x-key`. `method` may be
        "dempster-shafer". It uses the facts that are valid now, or at `valid_at`. Pass "any" to use all of
        them.
        """
        from graphknow.features.belief.believe import believe

        return believe(self._caller, type, field, subject, key, method, valid_at)

    @writes
    def calibrate(
        self,
        truth: Annotated[
            Iterable[Mapping[str, Any]] | Mapping[str, Any] | None,
            Arg("Facts that are known to be right, or answers by subject."),
        ] = None,
        *,
        type: Annotated[str | None, Arg("The type that the known answers are for.")] = None,
        field: Annotated[str | None, Arg("The field that the known answers are for.")] = None,
        graph: Annotated[str | None, Arg("Learn from this graph too, for its readers.", "NAME")] = None,
    ) -> Calibration:
        """Measures each agent's accuracy from known answers, feedback and agreement, and stores the result.

        `truth` is a list of facts that are known to be right, or {subject: answer} for `field` (of `type`).
        It learns from the common graph, and from `graph` too. For the operator and arbiters.
        """
        from graphknow.features.belief.calibrate import calibrate

        return calibrate(self._caller, truth, type, field, graph)
