"""SQLite connections and the writers' lock, safe across threads and forks."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from pathlib import Path

from graphknow.errors import StoreError
from graphknow.store.write_lock import WriteLock

_WAIT_SECONDS = 600
_FORK_WAIT_SECONDS = 10
# Each connection takes two descriptors. Past this many in the process, a handle keeps only one when idle.
_MOST_KEPT = 32
_SETTINGS = (
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
    "PRAGMA cache_size = -65536; PRAGMA journal_size_limit = 33554432; PRAGMA trusted_schema = OFF;"
    # A commit that lengthens the WAL takes longer to sync than one that reuses it.
    "PRAGMA wal_autocheckpoint = 256"
)

_pools: weakref.WeakSet[Connections] = weakref.WeakSet()
_in_process: set[sqlite3.Connection] = set()
_forking = threading.RLock()


class Connections:
    """Lends each call a connection, most recently used first, so that one thread always gets the same."""

    def __init__(self, file: Path, lock_file: Path) -> None:
        self._file = file
        self._lock_file = lock_file
        self._idle: list[sqlite3.Connection] = []
        self._open: set[sqlite3.Connection] = set()
        self._refusal: str | None = None
        self._paused = False
        self._lock = WriteLock(lock_file)
        with _forking:
            _pools.add(self)

    def take(self) -> sqlite3.Connection:
        if not self._paused:
            try:
                return self._idle.pop()
            except IndexError:
                pass
        with _forking:
            if self._refusal:
                raise StoreError(self._refusal)
            db = self._connect()
            self._open.add(db)
            _in_process.add(db)
            return db

    def give_back(self, db: sqlite3.Connection) -> None:
        try:
            db.rollback()
        finally:
            if self._idle and len(_in_process) > _MOST_KEPT:
                self._discard(db)
            else:
                self._idle.append(db)
            if self._refusal:
                self._close_idle()

    def lock(self) -> WriteLock:
        """`with connections.lock()` waits for the turn to write."""
        return self._lock

    def close(self) -> None:
        self._refusal = "the store is closed. Open it again."
        self._close_idle()
        self._lock.close()

    def _connect(self) -> sqlite3.Connection:
        return self._connect_with("mode=rw")

    def _connect_with(self, options: str) -> sqlite3.Connection:
        uri = f"{self._file.as_uri()}?{options}"
        db = sqlite3.connect(
            uri, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            db.executescript(_SETTINGS)
        except BaseException:
            db.close()
            raise
        return db

    def _discard(self, db: sqlite3.Connection) -> None:
        db.close()
        self._open.discard(db)
        _in_process.discard(db)

    def _close_idle(self) -> None:
        while True:
            try:
                db = self._idle.pop()
            except IndexError:
                return
            self._discard(db)

    def _drain(self) -> None:
        self._paused = True
        deadline = time.monotonic() + _FORK_WAIT_SECONDS
        self._close_idle()
        while self._open and time.monotonic() < deadline:
            time.sleep(0.001)
            self._close_idle()

    def _restart_in_child(self) -> None:
        self._lock.abandon()
        self._lock = WriteLock(self._lock_file)
        if self._open:
            # SQLite would trust locks that stayed with the parent. Never touch or close these again.
            _inherited.extend(self._open)
            self._idle = []
            self._refusal = (
                "this process was forked in the middle of a call on the store, which SQLite cannot survive. "
                'Start it with multiprocessing.get_context("spawn").'
            )


_inherited: list[sqlite3.Connection] = []


def _before_fork() -> None:
    """A connection must not cross a fork, so both sides open new ones afterwards."""
    _forking.acquire()
    for pool in _pools:
        pool._drain()


def _after_fork() -> None:
    for pool in _pools:
        pool._paused = False
    _forking.release()


def _after_fork_in_child() -> None:
    global _forking
    _forking = threading.RLock()
    for pool in _pools:
        pool._paused = False
        pool._restart_in_child()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
