"""Who may read and write what: graphs, agents and tokens."""

from __future__ import annotations

import builtins
from types import EllipsisType
from typing import TYPE_CHECKING, Annotated, Literal

from graphknow.declaration import Arg, Part, Wait, reads, writes
from graphknow.model.times import Duration

if TYPE_CHECKING:
    from graphknow.model.results.bearer import Token
    from graphknow.model.results.rdf_change import Dropped
    from graphknow.model.results.sharing import Agent, Graph


GraphName = Annotated[str, Arg("A graph's name or IRI.")]
Grantee = Annotated[str, Arg('An agent, or "*" for every agent.')]
Level = Annotated[Literal["read", "write"], Arg("The right.")]


class Graphs(Part):
    @reads
    def list(self) -> builtins.list[Graph]:
        """The graphs that the caller may read."""
        from graphknow.features.permissions.graphs import list_graphs

        return list_graphs(self._caller)

    @writes
    def grant(self, graph: GraphName, agent: Grantee, level: Level = "read") -> Graph:
        """Lets an agent read or write a graph. The agent "*" means every agent.

        Only the graph's creator and the operator can do this. If the graph does not exist yet, the caller
        becomes its creator.
        """
        from graphknow.features.permissions.graphs import grant

        return grant(self._caller, graph, agent, level)

    @writes
    def revoke(self, graph: GraphName, agent: Grantee, level: Level = "read") -> Graph:
        """Removes a grant, also for open handles. With the level "write", the agent can still read.

        If the agent can no longer write to the graph, its shares and intents in that graph end.
        """
        from graphknow.features.permissions.graphs import revoke

        return revoke(self._caller, graph, agent, level)

    @writes
    def drop(self, graph: GraphName, *, wait: Wait = None) -> Dropped:
        """Removes the RDF that was loaded into a graph. Its facts and documents stay: retract those."""
        from graphknow.features.rdf.load import drop

        return drop(self._caller, graph, wait)


class Agents(Part):
    @writes
    def add(
        self,
        name: Annotated[str, Arg("The agent's name or IRI.")],
        role: Annotated[
            str | EllipsisType | None,
            Arg("auditor, arbiter, or a label without rights. An empty one clears it."),
        ] = ...,
        description: Annotated[
            str | EllipsisType | None, Arg("What the agent does. An empty one clears it.", "TEXT")
        ] = ...,
    ) -> Agent:
        """Registers an agent, or changes its entry. An omitted argument keeps its value, and None clears it.

        The roles "auditor" and "arbiter" give extra rights. An agent can change only its own description.
        """
        from graphknow.features.permissions.agents import add

        return add(self._caller, name, role, description)

    @reads
    def list(self) -> builtins.list[Agent]:
        """The registered agents. An agent needs no registration to work."""
        from graphknow.features.permissions.agents import list_agents

        return list_agents(self._caller)


class Tokens(Part):
    """The operator creates, lists and revokes them. An agent lists and revokes its own."""

    @writes
    def create(
        self,
        agent: Annotated[str | None, Arg("The agent that it acts as.")] = None,
        ttl: Annotated[Duration, Arg("How long it lasts: 90m or 7d.")] = "30d",
        *,
        operator: Annotated[bool, Arg("Make it for the operator, who may do everything.")] = False,
    ) -> Token:
        """A token that acts as this agent, or as the operator. You get its `.secret` only once."""
        from graphknow.features.permissions import tokens

        return tokens.create(self._caller, agent, ttl, operator)

    @reads
    def list(
        self,
        agent: Annotated[str | None, Arg("Only those of this agent.")] = None,
        *,
        history: Annotated[bool, Arg("Include those that have expired or were revoked.")] = False,
    ) -> builtins.list[Token]:
        """The active tokens, oldest first. `history` adds those that have expired or were revoked."""
        from graphknow.features.permissions import tokens

        return tokens.listed(self._caller, agent, history)

    @writes
    def revoke(self, id: Annotated[str | Token, Arg("The token's id, or its secret.")]) -> Token:
        """Ends a token, and the streams that were opened with it. `id` may be its secret."""
        from graphknow.features.permissions import tokens

        return tokens.revoke(self._caller, id)

    def identify(self, secret: str) -> Token | None:
        """The token with this secret, active or not. For the operator."""
        from graphknow.features.permissions import tokens

        return tokens.identify(self._caller, secret)


class PermissionsApi(Part):
    @property
    def graphs(self) -> Graphs:
        return Graphs(self._caller)

    @property
    def agents(self) -> Agents:
        return Agents(self._caller)

    @property
    def tokens(self) -> Tokens:
        return Tokens(self._caller)
