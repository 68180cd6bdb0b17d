"""Tells which rows of a named source were stored by its previous load.

Equal rows are all kept, so the two loads are compared as multisets: a third equal row is new if the
previous load had two.
"""

from __future__ import annotations

import os
from array import array
from bisect import bisect_left
from collections.abc import Hashable
from pathlib import Path

from graphknow.formats.files import STDIN, path_of
from graphknow.model import jsontext
from graphknow.model.record import Record
from graphknow.model.source import Upload, source_name
from graphknow.store import records
from graphknow.store.events import sources
from graphknow.store.events.sources import SourceReloaded
from graphknow.store.transaction import Transaction
from graphknow.write import ownership, retirement


def row_digest(content_id: str) -> int:
    """The end of the id that follows from a row's content."""
    return int(content_id[-17:].replace("-", "")[1:], 16)


class PreviousLoad:
    """Each of its rows answers for one row of this load."""

    def __init__(self, tx: Transaction, key: Hashable, adopted: set[int]) -> None:
        """`adopted` is shared by the sources of one write."""
        self._tx = tx
        self.source = tx.digest(key)
        self._rows, self._records = array("q"), array("q")
        for row, record in sources.rows_of(tx, self.source):
            self._rows.append(row)
            self._records.append(record)
        # At the first of several equal rows: how many of them are matched.
        self._matched = array("q", bytes(8 * len(self._rows)))
        self._replaced: list[int] = []
        self._adopted: list[list[int]] = []
        self._adopted_by_any = adopted
        (first,) = tx.db.execute("SELECT header FROM events WHERE seq = 1").fetchone()
        self._began_in_format_1 = jsontext.loads(first)["format"] == 1

    def match(self, content_id: str) -> Record | None:
        """The record that stands for this row already."""
        row = row_digest(content_id)
        first = bisect_left(self._rows, row)
        if first < len(self._rows):
            at = first + self._matched[first]
            if at < len(self._rows) and self._rows[at] == row:
                self._matched[first] += 1
                return records.shown(self._tx, self._records[at])
        return self._adopt(content_id, row) if self._began_in_format_1 else None

    def _adopt(self, content_id: str, row: int) -> Record | None:
        """Format 1 stored equal rows once, under the id of their content. That counts for one row."""
        for record in records.by_id(self._tx, content_id):
            taken = self._tx.db.execute("SELECT 1 FROM adopted WHERE record = ?", (record.seq,)).fetchone()
            if not taken and record.seq not in self._adopted_by_any:
                self._adopted_by_any.add(record.seq)
                self._adopted.append([record.seq, row])
                return record
        return None

    def forget(self, record: int) -> None:
        """Another record takes this one's row."""
        self._replaced.append(record)

    def unmatched(self) -> list[int]:
        """The records whose rows this load has not had."""
        left, first = [], 0
        for at, row in enumerate(self._rows):
            first = first if row == self._rows[first] else at
            if at - first >= self._matched[first]:
                left.append(self._records[at])
        return left

    def finish(self, forgets: bool = True) -> None:
        """If it `forgets` the rows that this load did not have, one that returns later is new."""
        left = self._replaced + (self.unmatched() if forgets else [])
        if left or self._adopted:
            self._tx.append([SourceReloaded(source=self.source, left=left, adopted=self._adopted)])


def current_version(tx: Transaction, record: Record) -> Record | None:
    """The fact that stands for a row now: its own, or its producer's correction of that."""
    owner = record.header["owner"]
    while True:
        status = tx.status(record)
        if (
            "superseded" not in (status.reason, record.standing.pruned)
            or not status.replaced_by
            or status.merged
        ):
            return record if record.body and status.reason in (None, "outvoted") else None
        later = [each for each in records.by_id(tx, status.replaced_by) if each.seq > record.seq]
        if not later or (later[0].header["owner"], later[0].header["graph"]) != (
            owner,
            record.header["graph"],
        ):
            return None
        record = later[0]


def retract_rows(tx: Transaction, seqs: list[int], why: str) -> int:
    gone = [each for record in records.by_seqs(tx, seqs) if (each := current_version(tx, record))]
    for record in gone:
        ownership.require_producer(tx.access, record, "retract")
        ownership.guard_record(tx, record)
    retirement.retract(tx, gone, why.encode())
    return len(gone)


def real_path(source: object) -> str | None:
    """The name of a source that is a file."""
    if isinstance(source, Upload):
        return source.source
    is_file = isinstance(source, str | os.PathLike) and source != STDIN and Path.is_file(path_of(source))
    return source_name(path_of(source)) if is_file else None
