"""given: record, feedback (its kind) and effect. The body has the note and the evidence."""

from __future__ import annotations

from graphknow.ledger import records
from graphknow.ledger.events import Apply, Logged
from graphknow.ledger.events.records import each_record
from graphknow.ledger.feedback import COUNTED, OWN, PRAISE
from graphknow.ledger.transaction import Transaction
from graphknow.model.record import Record
from graphknow.model.standing import decayed, moved


def _given(tx: Transaction, record: Record, event: Logged) -> None:
    kind, effect = event.header["feedback"], event.header["effect"]
    tx.db.execute(
        "INSERT INTO feedback VALUES (?, ?, ?, ?, ?)", (record.seq, event.actor, kind, event.seq, effect)
    )
    if effect == OWN or (effect != COUNTED and kind not in PRAISE):
        return
    standing = decayed(record, tx.policy, event.time)
    if effect == COUNTED:
        standing = standing._replace(confidence=moved(standing.confidence or 0.0, getattr(tx.policy, kind)))
    if kind in PRAISE:
        standing = standing._replace(tested=True, anchor=max(standing.anchor, event.time))
    records.restate(tx, record, standing, event.seq)


APPLY: dict[str, Apply] = {"given": each_record(_given)}
