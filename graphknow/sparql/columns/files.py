"""The Parquet files that all processes share. They never change; a manifest lists those that count.

A row is a triple with its graph `g` and its record `r` (see `source.numbered`). The files of `triples` have
what never changes, sorted by predicate. Those of `statuses` have the rest. There a row without a predicate
gives a record's place, and voids the record's rows of earlier `layer`s.
"""

from __future__ import annotations

import glob
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import AbstractContextManager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import orjson

from graphknow.model.record import Record
from graphknow.model.record_rdf import fixed_text
from graphknow.sparql.columns import source
from graphknow.sparql.columns.kinds import classified
from graphknow.sparql.columns.source import Entry, Place, Stamp
from graphknow.sparql.columns.sql import Statement
from graphknow.store.directory import PROJECTION, locked, sync
from graphknow.store.view import View

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Raise this whenever the same ledger would give other files.
VERSION = 3

_MANIFEST = "manifest.json"
# Writing or merging takes some ten times this much memory.
_FILE_BYTES = 48 * 2**20
_MERGED_ROWS = 400_000
_LINES = r"""SELECT r, g, line FROM (
    SELECT r, g, unnest(string_split(text, e' .\n')) AS line FROM (
        SELECT unnest($records::INTEGER[]) AS r, unnest($graphs::VARCHAR[]) AS g,
            unnest($texts::VARCHAR[]) AS text)
) WHERE line != ''"""
_NO_ROWS = "(SELECT '' AS p, '' AS kind, 0 AS r, '' AS g, '' AS s, '' AS o, 0 AS layer WHERE false)"


class File(NamedTuple):
    path: str
    rows: int


class Manifest(NamedTuple):
    """The files show the ledger at `stamp`, where the hash chain was `chain`."""

    stamp: Stamp = Stamp(0, 0)
    chain: str = ""
    layer: int = 0
    triples: tuple[File, ...] = ()
    statuses: tuple[File, ...] = ()

    def fits(self, view: View) -> bool:
        return self.stamp.seq == 0 or source.chain_at(view, self.stamp.seq) == self.chain


def rows_of(statement: Statement, files: Iterable[File]) -> str:
    # DuckDB takes a path for a pattern, and `key=value` in it for a column.
    paths = [glob.escape(file.path) for file in files]
    if not paths:
        return _NO_ROWS
    return f"read_parquet({statement.parameter(paths, 'VARCHAR[]')}, hive_partitioning = false)"


def latest_of(statement: Statement, statuses: tuple[File, ...]) -> str:
    """The rows of these files that no later layer has voided."""
    rows = rows_of(statement, statuses)
    if len(statuses) < 2:
        return rows
    places = f"(SELECT r, layer FROM {rows_of(statement, statuses[1:])} WHERE p = '')"
    return f"(SELECT x.* FROM {rows} x ANTI JOIN {places} later ON later.r = x.r AND later.layer > x.layer)"


def shared_folder(store: Path, epoch: int) -> Path:
    return store.resolve() / PROJECTION / f"columns-{epoch}-{VERSION}"


def read_manifest(folder: Path) -> Manifest | None:
    with suppress(OSError, ValueError, TypeError):
        stamp, chain, layer, *lists = orjson.loads((folder / _MANIFEST).read_bytes())
        files = (tuple(File(str(folder / name), rows) for name, rows in each) for each in lists)
        return Manifest(Stamp(*stamp), chain, layer, *files)
    return None


class Files:
    """The files of one epoch. Where the store is read-only, new ones go to a temporary folder."""

    def __init__(self, store: Path, epoch: int) -> None:
        self.epoch = epoch
        self.shared = self.folder = shared_folder(store, epoch)
        if not os.access(store, os.W_OK):
            self.folder = Path(tempfile.mkdtemp(prefix="graphknow-")).resolve()
            weakref.finalize(self, _remove_own, self.folder, os.getpid())

    def manifest(self) -> Manifest:
        """The latest, which may be of another history. Without a sound one, there are no files."""
        own = read_manifest(self.folder)
        return own or (read_manifest(self.shared) if self.folder != self.shared else None) or Manifest()

    def building(self) -> AbstractContextManager[None]:
        """One process builds, and the others wait for its files. `erase` also respects this lock."""
        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        return locked(self.folder)

    def discard(self) -> None:
        with self.building():
            self._publish(Manifest())

    def extend(
        self, db: DuckDBPyConnection, view: View, old: Manifest, offers: MutableMapping[int, str]
    ) -> Manifest:
        """Writes what has happened since `old`. `offers` has the fixed triples of some of the new records."""
        changed = source.changed(view, old.stamp, decay=True) if old.stamp.seq else set()
        layer = old.layer + 1
        triples, statuses = list(old.triples), list(old.statuses)
        for batch in _batches(
            view, chain(source.restated(view, changed), source.added(view, old.stamp.seq)), old, offers
        ):
            fixed = [
                (entry, *part)
                for entry, text in batch
                if text
                for part in source.numbered(entry.record, text)
            ]
            status = [
                (entry, entry.record.seq, text)
                for entry, _ in batch
                if (text := _status(entry, old.stamp.seq))
            ]
            triples += self._write_texts(db, fixed, layer)
            statuses += self._write_texts(db, status, layer)
        new = Manifest(
            source.stamp_of(view),
            source.chain_at(view, view.seq),
            layer,
            self._compacted(db, triples, are_statuses=False),
            self._compacted(db, statuses, are_statuses=True),
        )
        self._publish(new)
        return new

    def _write_texts(
        self, db: DuckDBPyConnection, texts: list[tuple[Entry, int, str]], layer: int
    ) -> list[File]:
        if not texts:
            return []
        values: dict[str, object] = {
            "records": [number for _, number, _ in texts],
            "graphs": [entry.record.header["graph"] for entry, _, _ in texts],
            "texts": [text for _, _, text in texts],
            "layer": layer,
        }
        select = (
            f"SELECT p, kind, r, g, s, o, $layer::INTEGER AS layer FROM ({classified(_LINES)}) ORDER BY p, r"
        )
        return [self._write(db, select, values)]

    def _compacted(
        self, db: DuckDBPyConnection, files: list[File], *, are_statuses: bool
    ) -> tuple[File, ...]:
        """Merges the last files if they are as large as the one before, so each row is merged seldom."""
        start = len(files) - 1
        while start > 0 and files[start - 1].rows <= (rows := sum(file.rows for file in files[start:])):
            if not are_statuses and rows + files[start - 1].rows > _MERGED_ROWS:
                break
            start -= 1
        last = tuple(files[start:])
        if len(last) < 2:
            return tuple(files)
        statement = Statement()
        if are_statuses:
            select = f"SELECT * FROM {latest_of(statement, last)}"
        else:
            select = f"SELECT * FROM {rows_of(statement, last)} ORDER BY p, r"
        return *files[:start], self._write(db, select, statement.parameters(select))

    def _write(self, db: DuckDBPyConnection, select: str, values: dict[str, object]) -> File:
        path = self.folder / f"{os.urandom(8).hex()}.parquet"
        copy = f"COPY ({select}) TO $path (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 16384)"
        ((rows,),) = db.execute(copy, {**values, "path": str(path)}).fetchall()
        sync(path)
        return File(str(path), rows)

    def _publish(self, manifest: Manifest) -> None:
        """Also deletes merged files, and those of a killed builder. Whoever misses one reads this anew."""
        named = [
            [(file.path.removeprefix(f"{self.folder}/"), file.rows) for file in files]
            for files in (manifest.triples, manifest.statuses)
        ]
        draft = self.folder / "manifest.new"
        draft.write_bytes(orjson.dumps([tuple(manifest.stamp), manifest.chain, manifest.layer, *named]))
        draft.replace(self.folder / _MANIFEST)
        kept = {name for files in named for name, _ in files}
        for path in self.folder.glob("*.parquet"):
            if path.name not in kept:
                path.unlink()


def _remove_own(folder: Path, creator: int) -> None:
    if os.getpid() == creator:
        shutil.rmtree(folder, ignore_errors=True)


def _batches(
    view: View, records: Iterable[Record], old: Manifest, offers: MutableMapping[int, str]
) -> Iterator[list[tuple[Entry, str]]]:
    """Entries with their fixed triples, unless the files have those."""
    batch, size = [], 0
    for record in records:
        is_new = record.seq > old.stamp.seq and record.body is not None
        text = (offers.pop(record.seq, "") or fixed_text(record)) if is_new else ""
        batch.append((source.entry(view, record), text))
        size += len(text) + 1000
        if size > _FILE_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _status(entry: Entry, known: int) -> str:
    """A new record that is live and no draft needs no row for its place."""
    if entry.record.seq > known and entry.place == Place():
        return entry.status
    state, draft_of, branch = entry.place
    return f'<{draft_of}> <> "{state}{branch or ""}" .\n{entry.status}'
