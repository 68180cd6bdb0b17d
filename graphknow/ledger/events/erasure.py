"""Removes content for good. The header names the `records`, and other `events` whose bodies go too."""

from __future__ import annotations

from collections.abc import Sequence

from graphknow.ledger import claims, derivations, listing, records
from graphknow.ledger.events import Apply, Logged
from graphknow.ledger.records import AMONG, as_json
from graphknow.ledger.transaction import Transaction

RECONFIGURES = True


def _erased(tx: Transaction, events: Sequence[Logged]) -> None:
    db = tx.db
    for event in events:
        numbers = event.header["records"]
        bodies = [*numbers, *event.header["events"]]
        doomed = list(records.by_seqs(tx, numbers))
        listing.forget(db, doomed)
        claims.forget(tx, doomed)
        derivations.forget(db, doomed)
        db.execute(f"DELETE FROM names WHERE record {AMONG}", (as_json(numbers),))
        db.execute(
            f"UPDATE records SET subject = NULL, valid_from = NULL, valid_to = NULL WHERE seq {AMONG}",
            (as_json(numbers),),
        )
        db.execute(f"UPDATE events SET body = NULL, salt = NULL WHERE seq {AMONG}", (as_json(bodies),))
        db.executemany("INSERT OR IGNORE INTO erased VALUES (?, ?)", [(seq, event.seq) for seq in bodies])
        for record in doomed:
            if record.standing.retired != "replaced":
                records.restate(tx, record, record.standing._replace(retired="erased"), event.seq)
        db.execute("INSERT INTO epochs VALUES (?)", (event.seq,))


APPLY: dict[str, Apply] = {"erased": _erased}
