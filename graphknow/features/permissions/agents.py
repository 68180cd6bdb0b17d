"""The agent registry."""

from __future__ import annotations

import re
from types import EllipsisType

from graphknow.caller import Caller
from graphknow.errors import Denied, Invalid, nearest, shown
from graphknow.features.facts.lifecycle import note_body
from graphknow.model.iri import acting_agent, compact
from graphknow.model.results.sharing import Agent
from graphknow.store import members
from graphknow.store.events.access import AgentAdded
from graphknow.store.permissions import ARBITER, AUDITOR
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

_ROLE = re.compile(r"\w[\w \-]{0,63}")


def require_arbiter(view: View, action: str) -> None:
    if not view.access.arbitrates:
        raise Denied(
            f"only the operator and arbiters may {action}. "
            f"Ask the operator for `agents add {compact(view.access.actor)} --role arbiter`."
        )


def _read_role(role: object) -> str | None:
    if role is None or role == "":
        return None
    if not isinstance(role, str) or not _ROLE.fullmatch(role):
        raise Invalid(
            f"role: expected one name of up to 64 letters, such as {AUDITOR} or {ARBITER}, not {shown(role)}."
        )
    # Any other role is only a label, so a slip of the pen would quietly give no rights.
    if (meant := nearest(role, (AUDITOR, ARBITER), 0.8)) not in (None, role):
        raise Invalid(f"role: {shown(role)} would give no rights. Did you mean {meant}?")
    return role


def add(caller: Caller, name: object, role: object, description: object) -> Agent:
    iri = acting_agent(name)
    new_role = role if isinstance(role, EllipsisType) else _read_role(role)
    body = None if description is ... else note_body(description, "description")

    def decide(tx: Transaction) -> Agent:
        known = members.agents(tx, iri)
        old = known[0] if known else Agent(iri, None, None)
        new = Agent(
            iri,
            old.role if isinstance(new_role, EllipsisType) else new_role,
            old.description if description is ... else body.decode() if body else None,
        )
        if tx.agent != iri:
            tx.access.require_operator("register another agent")
        if new.role != old.role:
            tx.access.require_operator("change a role")
        if [new] != known:
            text = new.description.encode() if new.description else None
            tx.append([AgentAdded(agent=iri, role=new.role, body=text)])
        return new

    return caller.write(decide)


def list_agents(caller: Caller) -> list[Agent]:
    with caller.read() as view:
        return members.agents(view)
