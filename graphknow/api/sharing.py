"""Who may read and write what: graphs, agents, shares and intents."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal

from graphknow.api.base import Part
from graphknow.model.fact import Document, Fact
from graphknow.model.times import Duration, Moment

if TYPE_CHECKING:
    from graphknow.features.intents import Intent
    from graphknow.model.results.rdf_change import Dropped
    from graphknow.model.results.sharing import Agent, AuditEntry, Graph, Share

Level = Literal["read", "write"]


class Graphs(Part):
    def list(self) -> builtins.list[Graph]:
        """The graphs that the caller may read."""
        from graphknow.features.permissions import list_graphs

        return list_graphs(self._caller)

    def grant(self, graph: str, agent: str, level: Level = "read") -> Graph:
        """Sets the level of an agent, or with "*" of every agent. For the graph's creator and the operator.

        A graph that does not exist yet becomes the caller's.
        """
        from graphknow.features.permissions import grant

        return grant(self._caller, graph, agent, level)

    def revoke(self, graph: str, agent: str, level: Level = "read") -> Graph:
        """Takes a grant away, or with "write" only the right to write. It binds open handles at once.

        The shares and intents of an agent that can no longer write to the graph end with it.
        """
        from graphknow.features.permissions import revoke

        return revoke(self._caller, graph, agent, level)

    def drop(self, graph: str, *, wait: Duration | None = None) -> Dropped:
        """Removes the RDF that was loaded into a graph. Its facts and documents stay: retract those."""
        from graphknow.features.rdf.loading import drop

        return drop(self._caller, graph, wait)


class Agents(Part):
    def add(
        self, name: str, role: str | EllipsisType | None = ..., description: str | EllipsisType | None = ...
    ) -> Agent:
        """Registers an agent, or changes its entry: what is left out stays, and None clears.

        The roles "auditor" and "arbiter" carry rights. An agent may only describe itself.
        """
        from graphknow.features.agents import add

        return add(self._caller, name, role, description)

    def list(self) -> builtins.list[Agent]:
        """The registered agents. An agent needs no registration to work."""
        from graphknow.features.agents import list_agents

        return list_agents(self._caller)


class Shares(Part):
    def create(
        self,
        iri: str,
        to: str,
        ttl: Duration | None = None,
        fields: Iterable[str] | Mapping[str, Any] | None = None,
        *,
        reference: bool = False,
        graph: str | None = None,
    ) -> Share:
        """Lends one fact or document to one agent, by default whole and for an hour.

        `fields`, a list of names or a frame, cuts it down. With `reference`, only its id is lent.
        """
        from graphknow.features.shares.lending import create

        return create(self._caller, iri, to, "1h" if ttl is None else ttl, fields, reference, graph)

    def resolve(self, iri: str) -> Fact | Document:
        """Reads what was lent to the caller, by its id or the share's, and records that it did."""
        from graphknow.features.shares.borrowing import resolve

        return resolve(self._caller, iri)

    def revoke(self, id: str | Share) -> Share:
        """Ends a share at once. For its lender and the operator."""
        from graphknow.features.shares.lending import revoke

        return revoke(self._caller, id)

    def list(
        self, iri: str | None = None, agent: str | None = None, *, history: bool = False
    ) -> builtins.list[Share]:
        """The active shares that the caller gave or got, newest first. Auditors and the operator see all."""
        from graphknow.features.shares.audit import list_shares

        return list_shares(self._caller, iri, agent, history)

    def audit(
        self,
        iri: str | None = None,
        agent: str | None = None,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> builtins.list[AuditEntry]:
        """What happened to those shares, oldest first.

        `iri` is a share or what it lends, and `agent` is either party.
        """
        from graphknow.features.shares.audit import audit

        return audit(self._caller, iri, agent, since, until)


class Sharing(Part):
    @property
    def graphs(self) -> Graphs:
        return Graphs(self._caller)

    @property
    def agents(self) -> Agents:
        return Agents(self._caller)

    @property
    def shares(self) -> Shares:
        return Shares(self._caller)

    def intend(
        self,
        iri: str,
        purpose: str,
        ttl: Duration = 300,
        *,
        graph: str | None = None,
        wait: Duration | None = None,
    ) -> Intent:
        """Keeps others from writing to a document or subject until it is released, or `ttl` has passed.

        The graph is by default the document's own, and for a subject the common one.
        """
        from graphknow.features.intents import intend

        return intend(self._caller, iri, purpose, ttl, graph, wait)

    def intents(self, iri: str | None = None, *, graph: str | None = None) -> list[Intent]:
        """The intents that hold in the graphs that the caller may read, oldest first."""
        from graphknow.features.intents import list_intents

        return list_intents(self._caller, iri, graph)
