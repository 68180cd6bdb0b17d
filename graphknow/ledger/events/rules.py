"""Schemas, shapes, contexts, templates and the policy.

Both headers name a `kind` and a `key`. Setting a key again replaces its rule.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphknow.ledger import claims
from graphknow.ledger.events import Apply, Logged
from graphknow.ledger.transaction import Transaction

RECONFIGURES = True


def _change(tx: Transaction, events: Sequence[Logged]) -> None:
    for event in events:
        row = event.seq, event.header["kind"], event.header["key"]
        tx.db.execute("UPDATE rules SET until = ? WHERE kind = ? AND key = ? AND until IS NULL", row)
        if event.kind == "rules.set":
            tx.db.execute("INSERT INTO rules (since, kind, key) VALUES (?, ?, ?)", row)
        if event.header["kind"] == "policy" and not event.header.get("keeps_graph"):
            tx.db.execute("INSERT INTO epochs VALUES (?)", (event.seq,))
    if any(event.header["kind"] == "schema" for event in events):
        claims.redeclare(tx, events[0].seq)


APPLY: dict[str, Apply] = {"set": _change, "removed": _change}
