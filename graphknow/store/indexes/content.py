"""All that the state tables take from the bodies of records, entered and removed as one."""

from __future__ import annotations

from collections.abc import Sequence

from graphknow.model.record import Record
from graphknow.store.indexes import claims, derivations, indexing, spellings
from graphknow.store.records import AMONG, as_json
from graphknow.store.view import View

_DETAILS = ("subject", "valid_from", "valid_to")
_UPDATE = f"UPDATE records SET ({', '.join(_DETAILS)}) = (?, ?, ?) WHERE seq = ?"


def enter(view: View, records: Sequence[Record]) -> None:
    """Fills the indexes that do not wait for the records to be listed."""
    db, names = view.db, []
    for record in records:
        if "subjects" in record.detail:
            link, unretired = record.detail.get("link", 0), not record.standing.retired
            names += [(iri, link, unretired, record.seq) for iri in record.detail["subjects"]]
            derivations.enter(db, record)
    if names:
        db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?, ?, ?)", names)
    claims.enter(view, records)
    spellings.enter(db, records)


def remove(view: View, records: Sequence[Record]) -> None:
    """Call it while the records still have their bodies."""
    db = view.db
    indexing.forget(db, records)
    derivations.forget(db, records)
    claims.erase(view, records)
    db.execute(f"DELETE FROM names WHERE record {AMONG}", (as_json(record.seq for record in records),))
    db.executemany(_UPDATE, [(None, None, None, record.seq) for record in records])


def enter_again(view: View, records: Sequence[Record]) -> None:
    """For records that were removed, and have new bodies now."""
    db, last = view.db, indexing.listed_until(view.db)
    db.executemany(_UPDATE, [(*map(record.detail.get, _DETAILS), record.seq) for record in records])
    indexing.enter_stored(db, [record for record in records if record.seq <= last])
    enter(view, records)
