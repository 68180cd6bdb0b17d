"""Named subscriptions. Every header has `agent` and `name`; `subscription` is the event that created it.

created    position; the body holds the filters
moved      subscription, position
set_aside  subscription, record, spot, attempts; the body is the handler's error
retried    subscription, entries (the events that set them aside)
settled    subscription, entries: they were handled, dismissed, or set aside anew
removed    subscription
"""

from __future__ import annotations

from collections.abc import Sequence

from graphknow.ledger.events import Apply, Logged
from graphknow.ledger.events.access import running
from graphknow.ledger.records import AMONG, as_json
from graphknow.ledger.transaction import Transaction


def _moved(tx: Transaction, events: Sequence[Logged]) -> None:
    rows = [(e.header.get("subscription", e.seq), e.seq, as_json(e.header["position"])) for e in events]
    tx.db.executemany("INSERT INTO subscription_places VALUES (?, ?, ?)", rows)


def _created(tx: Transaction, events: Sequence[Logged]) -> None:
    running("INSERT INTO subscriptions VALUES (:seq, NULL, :agent, :name)")(tx, events)
    _moved(tx, events)


def _marking(column: str) -> Apply:
    def apply(tx: Transaction, events: Sequence[Logged]) -> None:
        tx.db.executemany(
            f"UPDATE set_aside SET {column} = ? WHERE since {AMONG} AND {column} IS NULL",
            [(event.seq, as_json(event.header["entries"])) for event in events],
        )

    return apply


APPLY: dict[str, Apply] = {
    "created": _created,
    "moved": _moved,
    "set_aside": running("INSERT INTO set_aside VALUES (:seq, NULL, :subscription, NULL)"),
    "retried": _marking("retried"),
    "settled": _marking("until"),
    "removed": running("UPDATE subscriptions SET until = :seq WHERE since = :subscription"),
}
