"""`kg.branches`. The handle's own `branch` gives a handle in one."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Annotated, Literal

from graphknow.declaration import Arg, Note, Part, Wait, reads, writes

if TYPE_CHECKING:
    from graphknow.model.results.branch import Branch, Diff

Name = Annotated[str, Arg('The name of a branch. Another agent\'s may be given as "ann/plan".')]
Agent = Annotated[str, Arg('An agent, or "*" for every agent.')]


class Branches(Part):
    """A branch is its creator's. The operator finds them all."""

    @writes
    def create(self, name: Name) -> Branch:
        """Makes an empty branch, unless the caller can already use one of this name. It copies nothing."""
        from graphknow.features.branches.branches import create

        return create(self._caller, name)

    @reads
    def get(self, name: Name) -> Branch:
        """One open branch."""
        from graphknow.features.branches.branches import get

        return get(self._caller, name)

    @reads
    def list(self) -> builtins.list[Branch]:
        """The open branches that the caller may read, oldest first."""
        from graphknow.features.branches.branches import listed

        return listed(self._caller)

    @reads
    def diff(self, name: Name) -> Diff:
        """What a branch adds, what it retires, what that would taint, and what would clash in a merge."""
        from graphknow.features.branches.diff import diff

        return diff(self._caller, name)

    @writes
    def merge(self, name: Name, note: Note = None, *, wait: Wait = None) -> Diff:
        """Makes a branch's changes real in one commit, or none of them, and closes the branch.

        Schemas, shapes, intents and the caller's real permissions are checked afresh. A record that has
        really changed since the branch changed it is a clash, which raises Conflict.
        """
        from graphknow.features.branches.merge import merge

        return merge(self._caller, name, note, wait)

    @writes
    def drop(self, name: Name) -> Branch:
        """Discards a branch with its changes. For its creator and the operator."""
        from graphknow.features.branches.branches import drop

        return drop(self._caller, name)

    @writes
    def grant(
        self, name: Name, agent: Agent, level: Annotated[Literal["read", "write"], Arg("The right.")] = "read"
    ) -> Branch:
        """Lets an agent read a branch, or write in it too. It still reads only the graphs that it may."""
        from graphknow.features.branches.branches import grant

        return grant(self._caller, name, agent, level)

    @writes
    def revoke(self, name: Name, agent: Agent) -> Branch:
        """Takes an agent's grant on a branch away. It binds open handles at once."""
        from graphknow.features.branches.branches import revoke

        return revoke(self._caller, name, agent)


class BranchesApi(Part):
    @property
    def branches(self) -> Branches:
        """Lists, compares, merges and drops branches."""
        return Branches(self._caller.outside())
