"""Telling others what one is working on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from graphknow.declaration import Arg, Node, OneGraph, Part, Wait, reads, writes
from graphknow.model.times import Duration

if TYPE_CHECKING:
    from graphknow.features.intents.intents import Intent


IntentGraph = Annotated[str | None, Arg('Its graph: a name, an IRI or "private".', "NAME")]


class Intents(Part):
    @reads
    def __call__(
        self,
        iri: Annotated[str | None, Arg("Only on this document or subject.")] = None,
        *,
        graph: OneGraph = None,
    ) -> list[Intent]:
        """The active intents in the graphs that the caller may read, oldest first."""
        from graphknow.features.intents.intents import list_intents

        return list_intents(self._caller, iri, graph)

    @writes
    def renew(
        self,
        iri: Node,
        ttl: Annotated[
            Duration | None, Arg("How long it lasts from now. Default: as long as before.")
        ] = None,
        *,
        graph: IntentGraph = None,
    ) -> Intent:
        """Makes the caller's intent last longer, for a process that no longer has the `Intent`."""
        from graphknow.features.intents.intents import held

        return held(self._caller, iri, graph).renew(ttl)

    @writes
    def release(self, iri: Node, *, graph: IntentGraph = None) -> Intent:
        """Ends the caller's intent. The operator may end anyone's."""
        from graphknow.features.intents.intents import held

        intent = held(self._caller, iri, graph)
        intent.release()
        return intent


class IntentsApi(Part):
    @writes
    def intend(
        self,
        iri: Node,
        purpose: Annotated[str, Arg("What the caller is doing, for the other agents to read.")],
        ttl: Annotated[Duration, Arg("How long it lasts: seconds, 90m or 7d.")] = 300,
        *,
        graph: IntentGraph = None,
        wait: Wait = None,
    ) -> Intent:
        """Keeps others from writing to a document or subject until it is released, or `ttl` has passed.

        The default graph is the document's own graph, or the common graph for a subject.
        """
        from graphknow.features.intents.intents import intend

        return intend(self._caller, iri, purpose, ttl, graph, wait)

    @property
    def intents(self) -> Intents:
        return Intents(self._caller)
