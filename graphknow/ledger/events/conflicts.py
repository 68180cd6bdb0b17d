"""Decisions on conflicts. The losers fall and return by events of their own.

resolved  conflict, graph, kind, records, sides (records, supporters, score), winner, outvoted, picked;
          the body has the field and a note
reopened  conflict, graph, records, decision (its event); the body is a note
"""

from __future__ import annotations

from collections.abc import Sequence

from graphknow.ledger.events import Apply, Logged
from graphknow.ledger.transaction import Transaction


def _resolved(tx: Transaction, events: Sequence[Logged]) -> None:
    rows = [(event.seq, event.header["conflict"], event.header["graph"]) for event in events]
    tx.db.executemany("INSERT INTO decisions VALUES (?, ?, ?, NULL)", rows)


def _reopened(tx: Transaction, events: Sequence[Logged]) -> None:
    rows = [(event.seq, event.header["decision"]) for event in events]
    tx.db.executemany("UPDATE decisions SET reopened = ? WHERE seq = ?", rows)


APPLY: dict[str, Apply] = {"resolved": _resolved, "reopened": _reopened}
