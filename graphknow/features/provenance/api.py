"""Lineage, impact, history and the log."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from graphknow.declaration import Arg, Limit, Node, OneGraph, Part, Since, Until, reads

if TYPE_CHECKING:
    from graphknow.model.results.entry import Entry
    from graphknow.model.results.trace import Trace


Depth = Annotated[int | None, Arg("Stop after this many steps.")]
Follow = Annotated[Iterable[str], Arg("Also follow supports, refutes, refines, supersedes, or all.", "LINK")]
StartGraph = Annotated[str | None, Arg("The graph of the start, if several hold its id.", "NAME")]


class ProvenanceApi(Part):
    @reads
    def lineage(
        self, id: Node, depth: Depth = None, *, follow: Follow = (), graph: StartGraph = None
    ) -> Trace:
        """Everything that a fact, document or PROV entity derives from, deprecated or not.

        `follow` adds any of "supports", "refutes", "refines" and "supersedes", or "all". `graph` chooses
        the start if several graphs hold its id.
        """
        from graphknow.features.provenance.lineage import trace

        return trace(self._caller, "lineage", id, depth, follow, graph)

    @reads
    def impact(
        self, id: Node, depth: Depth = None, *, follow: Follow = (), graph: StartGraph = None
    ) -> Trace:
        """Everything that was derived from a record. The id can also be a source outside the store."""
        from graphknow.features.provenance.lineage import trace

        return trace(self._caller, "impact", id, depth, follow, graph)

    @reads
    def history(
        self, iri: Node, *, limit: Annotated[int | None, Arg("Only the latest N entries.")] = None
    ) -> list[Entry]:
        """What has happened to a fact, document, graph or entity, oldest first. `limit` keeps the latest.

        For an entity, it covers the facts, documents and loaded triples about that entity.
        """
        from graphknow.features.provenance.history import history

        return history(self._caller, iri, limit)

    @reads
    def log(
        self,
        *,
        since: Since = None,
        until: Until = None,
        actor: Annotated[str | None, Arg("Done by this agent, or by the operator.", "AGENT")] = None,
        kind: Annotated[str | None, Arg("Of this kind (records.retired) or group of kinds (access).")] = None,
        graph: OneGraph = None,
        limit: Limit = None,
    ) -> list[Entry]:
        """Lists the events that the caller may read, newest first.

        `kind` is a full kind, such as "records.retired", or its first part, such as "access".
        """
        from graphknow.features.provenance.history import read_log

        return read_log(self._caller, since, until, actor, kind, graph, limit)
