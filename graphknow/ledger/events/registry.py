"""Things that are kept outside the store.

registered    iri, graph, layer, type and created; it takes the place of an earlier one for the same three
unregistered  iri, graph, layer
"""

from __future__ import annotations

from collections.abc import Sequence

from graphknow.ledger.events import Apply, Logged
from graphknow.ledger.transaction import Transaction

_END = (
    "UPDATE elsewhere SET until = :seq "
    "WHERE iri = :iri AND graph = :graph AND layer = :layer AND +until IS NULL"
)
_BEGIN = "INSERT INTO elsewhere VALUES (:seq, NULL, :iri, :graph, :layer, :type, :actor, :created)"


def _running(*statements: str) -> Apply:
    def apply(tx: Transaction, events: Sequence[Logged]) -> None:
        for event in events:
            for statement in statements:
                tx.db.execute(statement, {**event.header, "seq": event.seq, "actor": event.actor})

    return apply


APPLY: dict[str, Apply] = {"registered": _running(_END, _BEGIN), "unregistered": _running(_END)}
