"""The vectors of entries, in a file of their own. It can be deleted at any time, and `erase` does so."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from graphknow.errors import StoreError
from graphknow.model.text.names import wordings_in
from graphknow.model.text.passages import node_passages, passages
from graphknow.store import records
from graphknow.store.indexes.text_index import FIRST_NODE
from graphknow.store.indexes.text_search import nodes_of
from graphknow.store.unfiltered import everything
from graphknow.store.view import View

_PREFIX = "vectors-"
_WAIT_SECONDS = 60
_TABLES = """
BEGIN IMMEDIATE;
-- `code` holds the sign of each number in `vector`.
CREATE TABLE IF NOT EXISTS vectors (
    number INTEGER PRIMARY KEY, entry INTEGER, passage INTEGER, graph TEXT, code BLOB, vector BLOB,
    UNIQUE (entry, passage)
);
CREATE TABLE IF NOT EXISTS mark (token BLOB, seq INTEGER, chain BLOB);
INSERT INTO mark SELECT randomblob(8), 0, NULL WHERE NOT EXISTS (SELECT 1 FROM mark);
PRAGMA user_version = 1;
COMMIT;
"""


class Mark(NamedTuple):
    """`token` tells this file from an earlier one of its name. The rest names the last event it knows."""

    token: bytes
    seq: int
    chain: bytes | None


class Passage(NamedTuple):
    entry: int
    place: int
    graph: str
    text: str


def file_name(view: View, model: str) -> str:
    """Another after each erase. The epoch would not do: a new policy moves it, and changes no text."""
    (erased,) = view.db.execute("SELECT coalesce(max(by), 0) FROM erased").fetchone()
    return f"{_PREFIX}{erased}-{sha256(view.secret + model.encode()).hexdigest()[:16]}.sqlite"


def passages_of(view: View, entries: Sequence[int]) -> list[Passage]:
    nodes = nodes_of(view, entries)
    seqs = {seq for seq, _ in nodes.values()} | {entry for entry in entries if entry < FIRST_NODE}
    held = {record.seq: record for record in records.by_seqs(everything(view), seqs)}
    worded = {seq: wordings_in(held[seq]) for seq in {seq for seq, _ in nodes.values()}}
    found = []
    for entry in entries:
        seq, node = nodes.get(entry, (entry, None))
        texts = node_passages(node, worded[seq][node]) if node else passages(held[seq])
        found += [Passage(entry, place, held[seq].graph_key, text) for place, text in enumerate(texts)]
    return found


def remove(folder: Path, name: str = _PREFIX, *, but: str | None = None) -> None:
    for file in folder.glob(name + "*"):
        if but is None or not file.name.startswith(but):
            file.unlink(missing_ok=True)


class VectorCache:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def mark(self) -> Mark:
        return Mark._make(self._db.execute("SELECT * FROM mark").fetchone())

    def codes_after(self, number: int) -> list[tuple[int, int, str, bytes]]:
        sql = "SELECT number, entry, graph, code FROM vectors WHERE number > ? ORDER BY number"
        return self._db.execute(sql, (number,)).fetchall()

    def vectors_of(self, entries: Iterable[int]) -> list[tuple[int, bytes]]:
        sql = f"SELECT entry, vector FROM vectors WHERE entry {records.AMONG}"
        return self._db.execute(sql, (records.as_json(entries),)).fetchall()

    def add(self, seq: int, chain: bytes, rows: Iterable[tuple[Passage, bytes, bytes]]) -> None:
        """Passages with their codes and vectors, as read after the event `seq`."""
        with self._db:
            self._db.execute("UPDATE mark SET seq = ?1, chain = ?2 WHERE seq < ?1", (seq, chain))
            self._db.executemany(
                "INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?, ?, ?)",
                [(*passage[:3], code, vector) for passage, code, vector in rows],
            )


class Damaged(StoreError):
    """The file was unusable and is gone, so the call may be tried again."""


@contextmanager
def opened(file: Path) -> Iterator[VectorCache]:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file, timeout=_WAIT_SECONDS)) as db:
            if not db.execute("PRAGMA user_version").fetchone()[0]:
                db.executescript(_TABLES)
            yield VectorCache(db)
    except (sqlite3.DatabaseError, OSError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            remove(file.parent, file.name)
            raise Damaged("the vectors were damaged, and will be made again. Repeat the call.") from None
        raise StoreError(
            f"{file.parent}: cannot keep vectors here ({error}). Search with semantic=False (--no-semantic)."
        ) from None
