"""The life of a branch. These events stand in the branch itself, and the log outside has only a merge."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graphknow.store import branches
from graphknow.store.events import Description, Event, Logged, event
from graphknow.store.permissions import EVERYONE

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction
    from graphknow.store.view import View


@dataclass(frozen=True, kw_only=True)
class BranchEvent(Event):
    RECONFIGURES = True

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        self._run(tx, at)

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return True


@event("branches.created")
class BranchCreated(BranchEvent):
    SQL = ("INSERT INTO branches VALUES (:branch, :name, :actor, NULL)",)
    name: str

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("created the branch", details={"name": self.name})


@event("branches.granted")
class BranchGranted(BranchEvent):
    """Without a `level`, the agent's grant ends."""

    SQL = (
        "DELETE FROM branch_grants WHERE branch = :branch AND agent = :agent",
        "INSERT INTO branch_grants SELECT :branch, :agent, :level WHERE :level IS NOT NULL",
    )
    agent: str
    level: str | None

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        """Only the creator knows of other agents' grants."""
        return self.agent in (view.agent, EVERYONE) or branches.named(view, self.branch)[0] == view.agent

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        action = "granted access to the branch" if self.level else "revoked access to the branch"
        yield Description(action, details={"agent": self.agent, "level": self.level})


@event("branches.closed")
class BranchClosed(BranchEvent):
    """If it was `merged`, the events just after this one made its changes real. The body is a note."""

    SQL = ("UPDATE branches SET closed = :seq WHERE number = :branch",)
    merged: bool

    def is_logged_in(self, branch: int) -> bool:
        return self.merged

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return branches.named(view, self.branch)[0] == view.agent

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        creator, name = branches.named(view, self.branch)
        details = {"name": name, "creator": creator if creator != at.actor else None}
        yield Description("merged the branch", details=details, text=self.note)
