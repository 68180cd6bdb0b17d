"""calibrated: the `graph` that was learnt from, along with the common one. The body is what was learnt."""

from __future__ import annotations

from collections.abc import Sequence

from graphknow.ledger.events import Apply, Logged
from graphknow.ledger.transaction import Transaction


def _calibrated(tx: Transaction, events: Sequence[Logged]) -> None:
    tx.db.executemany("INSERT INTO calibrations VALUES (?, ?)", [(e.seq, e.header["graph"]) for e in events])


APPLY: dict[str, Apply] = {"calibrated": _calibrated}
