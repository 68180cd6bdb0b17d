"""Facts that contradict one another."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal, overload

from graphknow.declaration import LOCAL, Arg, HoldingGraph, Id, Limit, Note, Part, reads, writes

if TYPE_CHECKING:
    from graphknow.features.conflicts.conflicts import Contradiction
    from graphknow.model.iri import IRI


ConflictId = Annotated[str, Arg("The id of a conflict.")]


class Conflicts(Part):
    """Facts that contradict one another. Nobody learns of rivals that they may not read."""

    @reads
    def list(
        self,
        type: Annotated[str | None, Arg("With a fact of this type.")] = None,
        subject: Annotated[str | None, Arg("With a fact about this.", "NAME")] = None,
        *,
        fact: Annotated[str | None, Arg("With this fact.", "ID")] = None,
        status: Annotated[Literal["open", "resolved", "all"], Arg("Which conflicts.")] = "open",
        possible: Annotated[bool, Arg("Include the possible ones, which no schema declares.")] = True,
        limit: Limit = None,
    ) -> builtins.list[Contradiction]:
        """The conflicts that are "open", "resolved" or "all", each with its sides and their scores.

        `fact` picks those that one fact is in. `possible=False` leaves out those that no schema declares.
        """
        from graphknow.features.conflicts.conflicts import listed

        return listed(self._caller, type, subject, fact, status, possible, limit)

    @reads
    def get(self, id: ConflictId) -> Contradiction:
        """One conflict, open or resolved."""
        from graphknow.features.conflicts.conflicts import get

        return get(self._caller, id)

    @reads
    def rivals(
        self, id: Id, *, graph: HoldingGraph = None, limit: Annotated[int, Arg("At most this many.")] = 10
    ) -> builtins.list[IRI]:
        """The ids of the live facts that contradict or refute this one, or that it refutes."""
        from graphknow.features.conflicts.rivals import listed

        return listed(self._caller, id, graph, limit)

    @overload
    def resolve(self, id: str, winner: str | None = None, note: str | None = None) -> Contradiction: ...

    @overload
    def resolve(
        self, id: None = None, *, note: str | None = None, progress: Callable[[float], object] | None = None
    ) -> builtins.list[Contradiction]: ...

    @writes
    def resolve(
        self,
        id: Annotated[str | None, Arg("The id of a conflict.")] = None,
        winner: Annotated[str | None, Arg("Let this fact win, whatever the scores.", "FACT")] = None,
        note: Note = None,
        *,
        progress: Annotated[Callable[[float], object] | None, LOCAL] = None,
    ) -> Contradiction | builtins.list[Contradiction]:
        """Outvotes the rivals of the best side, or of the fact `winner`. For the operator and arbiters.

        A lead that is too small leaves the conflict open. Without an id, it tries all but the possible ones,
        a few in each commit, and `progress` is told what fraction is done.
        """
        from graphknow.features.conflicts.resolve import resolve, resolve_all

        if id is None:
            return resolve_all(self._caller, winner, note, progress)
        return resolve(self._caller, id, winner, note)

    @writes
    def reopen(self, id: ConflictId, note: Note = None) -> Contradiction:
        """Undoes a decision: the outvoted facts are live again. For the operator and arbiters."""
        from graphknow.features.conflicts.resolve import reopen

        return reopen(self._caller, id, note)


class ConflictsApi(Part):
    @property
    def conflicts(self) -> Conflicts:
        return Conflicts(self._caller)
