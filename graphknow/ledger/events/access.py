"""Graphs, grants and the agent registry."""

from __future__ import annotations

from collections.abc import Sequence

from graphknow.ledger.events import Apply, Logged
from graphknow.ledger.transaction import Transaction

RECONFIGURES = True


def _running(sql: str) -> Apply:
    def apply(tx: Transaction, events: Sequence[Logged]) -> None:
        tx.db.executemany(sql, [{**event.header, "seq": event.seq} for event in events])

    return apply


APPLY: dict[str, Apply] = {
    "graph_created": _running("INSERT INTO graphs VALUES (:graph, :creator, :seq)"),
    "granted": _running("INSERT OR REPLACE INTO grants VALUES (:agent, :graph, :level)"),
    "revoked": _running("DELETE FROM grants WHERE agent = :agent AND graph = :graph"),
    "agent_added": _running("INSERT OR REPLACE INTO agents VALUES (:agent, :role, :seq)"),
}
