"""Makes, finds, grants and drops branches.

Each agent has its own names, so that making a branch tells nothing of another agent's.
"""

from __future__ import annotations

import re

from graphknow.caller import Caller
from graphknow.errors import Conflict, Denied, Invalid, NotFound, did_you_mean, shown
from graphknow.model.iri import IRI, acting_agent, agent_iri, compact
from graphknow.model.results.branch import NO_NESTING, Branch, full_name
from graphknow.model.times import to_datetime
from graphknow.store import branches, timeline
from graphknow.store.branches import Opened
from graphknow.store.events.branches import BranchClosed, BranchCreated, BranchGranted
from graphknow.store.permissions import EVERYONE
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

_NAME = re.compile(r"\w[\w.-]{0,99}")


def described(view: View, branch: Opened) -> Branch:
    grants = branches.grants_on(view, branch.number) if view.agent in (None, branch.creator) else {}
    created = to_datetime(timeline.time_of(view, branch.number))
    by_iri = {IRI(agent): level for agent, level in grants.items()}
    return Branch(branch.name, IRI(branch.creator), created, branch.level, by_iri)


def _parsed(given: object) -> tuple[str | None, str]:
    creator, _, name = given.rpartition("/") if isinstance(given, str) else ("", "", "")
    if not _NAME.fullmatch(name):
        raise Invalid(
            f"name: a branch's name has up to 100 letters, digits and the signs . - _, unlike {shown(given)}."
        )
    return agent_iri(creator, "name") if creator else None, name


def _found(view: View, given: object) -> Opened | None:
    """The caller's own branch of that name, or else the only one that it may read."""
    creator, name = _parsed(given)
    named = [each for each in branches.open_to(view.db, view.agent, name=name) if each.number <= view.seq]
    meant = [each for each in named if each.creator == (creator or view.access.actor)]
    meant = meant if meant or creator else named
    if len(meant) > 1:
        choices = " or ".join(full_name(each.creator, name) for each in meant)
        raise Conflict(f"name: several agents have a branch called {name}. Give {choices}.")
    return meant[0] if meant else None


def find(view: View, given: object) -> Opened:
    if branch := _found(view, given):
        return branch
    known = [each.name for each in branches.open_to(view.db, view.agent)]
    cure = did_you_mean(str(given), known) or " See `branches list`."
    raise NotFound(f"there is no open branch {shown(given)}.{cure}")


def _made(tx: Transaction, given: object) -> Opened:
    creator, name = _parsed(given)
    if _found(tx, given) is None and creator in (None, tx.access.actor):
        tx.append([BranchCreated(branch=tx.head + 1, name=name)])
    return find(tx, given)


def number_of(caller: Caller, given: object, create: bool) -> int:
    """For a handle in the branch."""
    if caller.branch:
        raise Invalid(NO_NESTING)
    with caller._replace(as_of=None).read() as view:
        branch = _found(view, given) if create and caller.as_of is None else find(view, given)
    return (branch or caller.write(lambda tx: _made(tx, given))).number


def create(caller: Caller, name: object) -> Branch:
    return caller.write(lambda tx: described(tx, _made(tx, name)))


def get(caller: Caller, name: object) -> Branch:
    with caller.read() as view:
        return described(view, find(view, name))


def listed(caller: Caller) -> list[Branch]:
    with caller.read() as view:
        found = branches.open_to(view.db, view.agent)
        return [described(view, each) for each in found if each.number <= view.seq]


def owned(view: View, name: object, action: str) -> Opened:
    branch = find(view, name)
    if view.agent not in (None, branch.creator):
        raise Denied(
            f"only the branch's creator, {compact(branch.creator)}, or the operator may {action} it."
        )
    return branch


def drop(caller: Caller, name: object) -> Branch:
    def decide(tx: Transaction) -> Branch:
        branch = owned(tx, name, "drop")
        tx.append([BranchClosed(branch=branch.number, merged=False)])
        return described(tx, branch)

    return caller.write(decide)


def grant(caller: Caller, name: object, agent: object, level: object) -> Branch:
    if level not in ("read", "write"):
        raise Invalid(f'level: expected "read" or "write", not {shown(level)}.')
    return _set_level(caller, name, agent, level)


def revoke(caller: Caller, name: object, agent: object) -> Branch:
    return _set_level(caller, name, agent, None)


def _set_level(caller: Caller, name: object, agent: object, level: str | None) -> Branch:
    grantee = EVERYONE if agent == EVERYONE else acting_agent(agent)

    def decide(tx: Transaction) -> Branch:
        branch = owned(tx, name, "grant")
        before = branches.grants_on(tx, branch.number).get(grantee)
        if before is None and level is None:
            raise NotFound(f"agent: {compact(grantee)} has no grant of its own on the branch {branch.name}.")
        if level != before and grantee != branch.creator:
            tx.append([BranchGranted(branch=branch.number, agent=grantee, level=level)])
        return described(tx, branch)

    return caller.write(decide)
