"""The ledger of one store: any number of readers, and one writer at a time."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, TypeVar

from graphknow.errors import StoreError
from graphknow.store import directory, notify
from graphknow.store.connections import Connections
from graphknow.store.failures import store_error
from graphknow.store.view import HEAD, Settings, View

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    # A command that only reads does without the time to import the events.
    from graphknow.store.transaction import Transaction

T = TypeVar("T")
Clock = Callable[[], int]


class Ledger:
    replicated = False

    def __init__(self, path: Path, clock: Clock, *, create: bool) -> None:
        self.clock = clock
        self.path = path
        self._copy: TemporaryDirectory[str] | None = None
        self._listeners = str(path / notify.FOLDER)
        self._log_file = str(path / directory.LOG_FILE)
        # A worker opens a replica's folder as a plain ledger, and is not out of date for that.
        self._is_local = not self.replicated and not os.access(self._log_file, os.F_OK)
        self._settings: Settings | None = None
        try:
            directory.finish_move(path)
            if create:
                directory.create(path, self._begin_history)
            self.connections = self._connect(is_current=directory.check_format(path))
        except (sqlite3.Error, OSError) as error:
            raise store_error(path, error) from None

    def _connect(self, *, is_current: bool) -> Connections:
        """Migrates a store of an earlier format first: in a temporary copy, if it cannot be written to."""
        path = self.path
        if os.access(path, os.W_OK):
            if not is_current:
                from graphknow.store.migration import migrate

                migrate(path)
            return Connections(path / directory.LEDGER_FILE, path / directory.LOCK_FILE)
        from graphknow.store import read_only

        if is_current:
            return read_only.ReadOnlyConnections(path)
        from tempfile import TemporaryDirectory

        from graphknow.store.migration import migrate_copy

        self._copy = TemporaryDirectory(prefix="graphknow-")
        copy, stamp = Path(self._copy.name), read_only.stamp_of(path)
        migrate_copy(path, copy)
        return read_only.CopyConnections(copy, path, stamp)

    def _begin_history(self, db: sqlite3.Connection) -> None:
        from graphknow.store.events.store import StoreCreated
        from graphknow.store.transaction import Transaction

        directory.make_tables(db)
        tx = Transaction.at_head(db, self.clock())
        tx.append([StoreCreated(format=directory.FORMAT, body=os.urandom(32))])
        db.commit()

    @property
    def epoch(self) -> int:
        """The last event, of those seen so far, after which a projection must be built afresh."""
        return self._settings.epoch if self._settings else 0

    def last_built(self, build: Callable[[View], T]) -> T | None:
        """What `view.from_rules(build)` last gave, without a look at whether the rules have changed since."""
        return self._settings.built.get(build) if self._settings else None

    def read(
        self,
        agent: str | None = None,
        as_of: int | None = None,
        branch: int = 0,
        afterwards: Callable[[], object] = tuple,
    ) -> Reading:
        """`with ledger.read() as view` sees every write that has returned, and none that begins later."""
        if self._is_local and os.access(self._log_file, os.F_OK):
            raise self._membership_changed()
        return Reading(self, agent, as_of, branch, afterwards)

    def write(self, agent: str | None, decide: Callable[[Transaction], T]) -> T:
        """Runs `decide` as the only writer. What it appends is on disk when this returns, or not at all.

        `decide` may be run again if the log has moved, so it changes nothing but the transaction.
        """
        from graphknow.store.transaction import Transaction

        connections = self.connections
        try:
            with connections.lock():
                db = connections.take()
                try:
                    db.execute("BEGIN IMMEDIATE")
                    if os.access(self._log_file, os.F_OK) != self.replicated:
                        raise self._membership_changed()
                    seq, time, config, chain = db.execute(HEAD).fetchone()
                    tx = Transaction(db, self.settings(db, config), agent, (seq, time, chain), self.clock())
                    result = decide(tx)
                    db.execute("COMMIT")
                finally:
                    connections.give_back(db)
        except (sqlite3.DatabaseError, OSError) as error:
            raise store_error(self.path, error) from error
        if tx.head > tx.base:
            notify.notify_all(self._listeners)
        return result

    def _membership_changed(self) -> StoreError:
        return StoreError(f"{self.path}: it has joined or left a stream. Open it again.")

    def settings(self, db: sqlite3.Connection, config: int) -> Settings:
        settings = self._settings
        if settings is None or settings.config != config:
            settings = self._settings = Settings(db, config, settings)
        return settings

    def listen(self, wake: Callable[[], None]) -> Callable[[], None]:
        """Has `wake` called, on any thread, when another machine may have written. Gives the way to stop."""
        return lambda: None

    def erase_elsewhere(self) -> None:
        """Clears what has been erased from the log, if that is kept outside this folder."""

    def close(self) -> None:
        self.connections.close()
        if self._copy:
            self._copy.cleanup()


class Reading:
    """A read transaction, as a context manager. Keep it short: it holds back the WAL, and forks."""

    __slots__ = ("_afterwards", "_agent", "_as_of", "_branch", "_db", "_ledger")

    def __init__(
        self,
        ledger: Ledger,
        agent: str | None,
        as_of: int | None,
        branch: int,
        afterwards: Callable[[], object],
    ) -> None:
        self._afterwards = afterwards
        self._ledger = ledger
        self._agent = agent
        self._as_of = as_of
        self._branch = branch
        self._db: sqlite3.Connection | None = None

    def __enter__(self) -> View:
        ledger = self._ledger
        try:
            try:
                db = self._db = ledger.connections.take()
            except OSError as error:
                raise store_error(ledger.path, error) from error
            db.execute("BEGIN")
            seq, _, config, chain = db.execute(HEAD).fetchone()
            view = View(db, ledger.settings(db, config), self._agent, seq, chain, ledger.clock())
            if self._branch:
                view.enter(self._branch)
            if self._as_of is None:
                return view
            from graphknow.store.timeline import seq_at

            return view.at(seq_at(view, self._as_of), self._as_of)
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._db is not None:
            self._ledger.connections.give_back(self._db)
        if isinstance(error, sqlite3.DatabaseError):
            raise store_error(self._ledger.path, error) from error
        self._afterwards()
