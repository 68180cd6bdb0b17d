"""Graphs, grants and the agent registry.

graph_created  graph, creator
granted        graph, agent, level
revoked        graph, agent
agent_added    agent, role; the body is the description
"""

from __future__ import annotations

from collections.abc import Sequence

from graphknow.ledger.events import Apply, Logged
from graphknow.ledger.transaction import Transaction

RECONFIGURES = True


def running(*statements: str) -> Apply:
    """An `apply` that runs SQL for each event, with its header, `seq` and `actor` as parameters."""

    def apply(tx: Transaction, events: Sequence[Logged]) -> None:
        for event in events:
            values = {**event.header, "seq": event.seq, "actor": event.actor}
            for statement in statements:
                tx.db.execute(statement, values)

    return apply


APPLY: dict[str, Apply] = {
    "graph_created": running("INSERT INTO graphs VALUES (:graph, :creator, :seq)"),
    "granted": running("INSERT OR REPLACE INTO grants VALUES (:agent, :graph, :level)"),
    "revoked": running("DELETE FROM grants WHERE agent = :agent AND graph = :graph"),
    "agent_added": running("INSERT INTO agents VALUES (:agent, :role, :seq)"),
}
