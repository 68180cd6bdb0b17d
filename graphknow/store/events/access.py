"""Graphs, grants and the agent registry."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graphknow.store.events import Description, Event, InGraph, Logged, event
from graphknow.store.permissions import EVERYONE, creator_of

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction
    from graphknow.store.view import View


@event("access.graph_created")
class GraphCreated(InGraph):
    RECONFIGURES = IN_BRANCHES = True
    SQL = (
        "INSERT INTO graphs SELECT :graph, :creator, :seq WHERE NOT :branch",
        "INSERT INTO branch_graphs SELECT :branch, :graph, :creator WHERE :branch",
    )
    creator: str

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        self._run(tx, at)

    def names(self, view: View) -> Iterable[str | None]:
        return self.graph, self.creator

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("created", self.graph, self.graph)


@dataclass(frozen=True, kw_only=True)
class _GrantEvent(InGraph):
    """For the graph's creator and the grantee."""

    RECONFIGURES = True
    agent: str

    def names(self, view: View) -> Iterable[str | None]:
        return self.graph, self.agent

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        is_party = self.agent in (view.agent, EVERYONE) or creator_of(view.db, self.graph) == view.agent
        return is_party and super().is_shown(view, at)


@event("access.granted")
class Granted(_GrantEvent):
    SQL = ("INSERT OR REPLACE INTO grants VALUES (:agent, :graph, :level)",)
    level: str

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description(
            "granted access to", self.graph, self.graph, {"agent": self.agent, "level": self.level}
        )


@event("access.revoked")
class Revoked(_GrantEvent):
    SQL = ("DELETE FROM grants WHERE agent = :agent AND graph = :graph",)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("revoked access to", self.graph, self.graph, {"agent": self.agent})


@event("access.agent_added")
class AgentAdded(Event):
    """The body is the description."""

    RECONFIGURES = True
    SQL = ("INSERT INTO agents VALUES (:agent, :role, :seq)",)
    agent: str
    role: str | None

    def names(self, view: View) -> Iterable[str | None]:
        return (self.agent,)

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return True

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("registered", self.agent, None, {"role": self.role}, self.note)
