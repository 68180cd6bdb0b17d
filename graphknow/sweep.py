"""Clears a store's files of what has been erased. Any process finishes what a killed one has left."""

from __future__ import annotations

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from graphknow.errors import Busy, StoreError
from graphknow.sparql import folders
from graphknow.store import timeline
from graphknow.store.directory import LEDGER_FILE, PROJECTION
from graphknow.store.failures import store_error
from graphknow.store.ledger import Ledger
from graphknow.store.transaction import Sealed, Transaction
from graphknow.store.write_lock import give_way

# Holds the sequence number of the last erasure that has left no trace.
_SCRUBBED = "scrubbed"
_READER_WAIT_SECONDS = 10
_TRY_MILLISECONDS = 250
_LOCK_FILE = "erase.lock"


def _last_erasure(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(by), 0) FROM erased").fetchone()[0])


def is_due(ledger: Ledger) -> bool:
    with ledger.read() as view:
        last = _last_erasure(view.db)
    file = ledger.path / _SCRUBBED
    return last > 0 and not (file.exists() and file.read_bytes() == b"%d" % last)


def scrub(ledger: Ledger) -> bool:
    """Rewrites the ledger and empties its WAL. False if a long read keeps the old pages for now.

    Even with secure_delete, a page that was split keeps copies of the cells that left it.
    """
    try:
        db = ledger.connections.take()
        try:
            last = None
            while last is None:
                with folders.temporary(ledger.path, ledger.epoch) as folder:
                    last = _rewrite(ledger, db, folder / LEDGER_FILE)
            is_empty = _empty_wal(ledger, db)
        finally:
            ledger.connections.give_back(db)
        if is_empty:
            (ledger.path / _SCRUBBED).write_bytes(b"%d" % last)
        return is_empty
    except (sqlite3.DatabaseError, OSError) as error:
        raise store_error(ledger.path, error) from error


def _rewrite(ledger: Ledger, db: sqlite3.Connection, file: Path) -> int | None:
    """A VACUUM that takes the write lock only for its second half, in which the clean copy is written back.

    Gives the last erasure. None, with nothing done, if a replica has met another meanwhile.
    """
    db.execute("VACUUM INTO ?", (str(file),))
    with closing(sqlite3.connect(file, isolation_level=None)) as copy:
        copy.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
        if not _catch_up(copy, db):
            return None
        with ledger.connections.lock():
            if not _catch_up(copy, db):
                return None
            copy.backup(db)
        return _last_erasure(copy)


def _catch_up(copy: sqlite3.Connection, db: sqlite3.Connection) -> bool:
    """Replays in the copy what others have written since it was made, unless they have erased anything."""
    tx = Transaction.at_head(copy)
    copy.execute("BEGIN")
    rows = db.execute("SELECT * FROM events WHERE seq > ? ORDER BY seq", (tx.head,))
    with closing(rows):
        for events in timeline.in_runs(map(Sealed._make, rows)):
            if any(event.kind.startswith("erasure.") for event in events):
                return False
            tx.replay(events)
    copy.commit()
    return True


def _empty_wal(ledger: Ledger, db: sqlite3.Connection) -> bool:
    """It must wait for readers, and lets writers have their turn between its tries."""
    deadline = time.monotonic() + _READER_WAIT_SECONDS
    (patience,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute(f"PRAGMA busy_timeout = {_TRY_MILLISECONDS}")
    try:
        while time.monotonic() < deadline:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            with ledger.connections.lock():
                if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return True
            give_way()
        return False
    finally:
        db.execute(f"PRAGMA busy_timeout = {patience}")


@contextmanager
def sweeper(ledger: Ledger, *, wait: bool) -> Iterator[None]:
    """One sweeps at a time. Without `wait`, raises BlockingIOError if another does."""
    descriptor = os.open(ledger.path / _LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        folders.unlock(descriptor)


def sweep(ledger: Ledger) -> int:
    """For the `sweeper`. Gives the number of copies that live processes still hold."""
    held = 0
    if is_due(ledger):
        ledger.erase_elsewhere()
        folders.remove(ledger.path / PROJECTION / folders.CACHE)
        held += not scrub(ledger)
    return held + folders.discard_older(ledger.path, ledger.epoch)


def sweep_in_passing(ledger: Ledger) -> None:
    """The call that it follows has succeeded, so it gives way to anything."""
    with suppress(OSError, StoreError, Busy):
        folders.discard_older(ledger.path, ledger.epoch)
        if is_due(ledger):
            with sweeper(ledger, wait=False):
                sweep(ledger)
