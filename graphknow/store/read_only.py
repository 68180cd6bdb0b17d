"""Connections for a process that may not write to the store, while others may."""

from __future__ import annotations

import errno
import fcntl
import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from graphknow.errors import StoreError
from graphknow.store.connections import Connections
from graphknow.store.directory import LEDGER_FILE, LOCK_FILE
from graphknow.store.write_lock import WriteLock, try_flock

_WAL_FILE = LEDGER_FILE + "-wal"
_TRIES = 200
_RETRY_SECONDS = 0.005
# File systems keep times coarsely, so a file that changed this recently could change again unseen.
_SETTLED_SECONDS = 2

Stamp = tuple[int, int, float] | None


def _stamp(file: Path) -> Stamp:
    """What changes when a file does. None if it is missing or empty."""
    with suppress(FileNotFoundError):
        if (found := file.stat()).st_size:
            return found.st_ino, found.st_size, found.st_mtime
    return None


def stamp_of(store: Path) -> tuple[Stamp, Stamp]:
    return _stamp(store / LEDGER_FILE), _stamp(store / _WAL_FILE)


class _Unwritable(Connections):
    def lock(self) -> WriteLock:
        store = self._lock_file.parent
        code = errno.EROFS if os.statvfs(store).f_flag & os.ST_RDONLY else errno.EACCES
        raise OSError(code, os.strerror(code), str(store))


class ReadOnlyConnections(_Unwritable):
    """SQLite follows a writer through its WAL, but cannot start one here, and there is none between writers.

    Without a WAL, a connection must treat the file as immutable. So it is lent only while the file is
    unchanged, and the write lock is held shared meanwhile. One that has found a WAL keeps it in being.
    """

    def __init__(self, store: Path) -> None:
        super().__init__(store / LEDGER_FILE, store / LOCK_FILE)
        self._wal = store / _WAL_FILE
        self._immutable: dict[sqlite3.Connection, Stamp] = {}
        self._shared_locks: dict[sqlite3.Connection, int] = {}
        self._unsettled: set[sqlite3.Connection] = set()

    def take(self) -> sqlite3.Connection:
        for _ in range(_TRIES):
            db = super().take()
            try:
                if self._is_current(db):
                    return db
            except BaseException:
                self._discard(db)
                raise
            self._discard(db)
            time.sleep(_RETRY_SECONDS)
        raise StoreError(
            f"{self._file.parent}: a write cannot be followed without write access to this folder. "
            "Open the store once with write access, or read a backup of it."
        )

    def give_back(self, db: sqlite3.Connection) -> None:
        # Only a store that has lost its lock file can change under a read.
        has_changed = db in self._immutable and self._immutable[db] != _stamp(self._file)
        if has_changed:
            self._refusal = f"{self._file.parent}: the store changed under a read-only reader. Open it again."
        if has_changed or db in self._unsettled:
            self._discard(db)
        else:
            self._release(db)
            super().give_back(db)
        if has_changed:
            raise StoreError(str(self._refusal))

    def _connect(self) -> sqlite3.Connection:
        if self._wal.exists():
            # SQLite opens the WAL at the first statement. If it has gone by then, there are other tries.
            with suppress(sqlite3.OperationalError):
                return self._connect_with("mode=ro")
        stamp = _stamp(self._file)
        db = self._connect_with("immutable=1")
        self._immutable[db] = stamp
        if stamp and abs(time.time() - stamp[2]) < _SETTLED_SECONDS:
            self._unsettled.add(db)
        return db

    def _is_current(self, db: sqlite3.Connection) -> bool:
        if db not in self._immutable:
            return True
        with suppress(FileNotFoundError, PermissionError):
            lock = self._shared_locks[db] = os.open(self._lock_file, os.O_RDONLY)
            if not try_flock(lock, fcntl.LOCK_SH):
                return False
        # In this order: a writer that closes empties the WAL into the file, and then removes it.
        return not self._wal.exists() and _stamp(self._file) == self._immutable[db]

    def _release(self, db: sqlite3.Connection) -> None:
        if (lock := self._shared_locks.pop(db, None)) is not None:
            fcntl.flock(lock, fcntl.LOCK_UN)
            os.close(lock)

    def _discard(self, db: sqlite3.Connection) -> None:
        self._release(db)
        self._immutable.pop(db, None)
        self._unsettled.discard(db)
        super()._discard(db)


class CopyConnections(_Unwritable):
    """Reads the migrated copy of a store of an earlier format, while the store is as `stamp` says."""

    def __init__(self, copy: Path, store: Path, stamp: tuple[Stamp, Stamp]) -> None:
        super().__init__(copy / LEDGER_FILE, store / LOCK_FILE)
        self._stamp = stamp

    def take(self) -> sqlite3.Connection:
        store = self._lock_file.parent
        if stamp_of(store) != self._stamp:
            raise StoreError(
                f"{store}: the store has changed. It had an earlier format and is read-only here, so this "
                "handle reads a copy and cannot see later writes. Open it again."
            )
        return super().take()
