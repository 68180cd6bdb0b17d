"""What the store remembers of named sources: files, folders and `source=`. Names stand here as digests."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import merge
from typing import TYPE_CHECKING

from graphknow.store.events import Event, Logged, event, of_branch
from graphknow.store.records import AMONG, as_json

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction
    from graphknow.store.view import View


@event("sources.placed")
class SourcePlaced(Event):
    """The source was last loaded into this place."""

    IN_BRANCHES = True
    SQL = ("INSERT OR REPLACE INTO source_places VALUES (:source, :place)",)
    source: str
    place: str


@event("sources.reloaded")
class SourceReloaded(Event):
    """The rows of the records `left` are gone from the source. It has `adopted` rows that format 1 stored."""

    IN_BRANCHES = True
    source: str
    left: list[int]
    # Each is a record and the digest of its row.
    adopted: list[list[int]]

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        if self.branch:
            return
        db = tx.db
        db.execute(
            f"DELETE FROM source_rows WHERE source = ? AND record {AMONG}", (self.source, as_json(self.left))
        )
        db.executemany(
            "INSERT INTO source_rows VALUES (?, ?, ?)", [(self.source, *each) for each in self.adopted]
        )
        db.executemany("INSERT INTO adopted VALUES (?)", [(record,) for record, _ in self.adopted])


def rows_of(view: View, source: str) -> Iterator[tuple[int, int]]:
    """The digests of the rows of its last load, in order, each with its record."""
    rows = view.db.execute(
        "SELECT row, record FROM source_rows CROSS JOIN records r ON r.seq = record "
        f"WHERE source = ? AND {view.branch_sql} ORDER BY row, record",
        (source,),
    )
    reloads = [each for each in of_branch(view, SourceReloaded) if each.source == source]
    adopted = sorted((row, record) for each in reloads for record, row in each.adopted)
    left = {record for each in reloads for record in each.left}
    return (pair for pair in merge(rows, adopted) if pair[1] not in left)
