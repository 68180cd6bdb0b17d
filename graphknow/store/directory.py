"""The files of a store, and its format version."""

from __future__ import annotations

import errno
import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from graphknow.errors import StoreError
from graphknow.store.failures import store_error

FORMAT = 2

FORMAT_FILE = "FORMAT"
LEDGER_FILE = "ledger.sqlite"
LOCK_FILE = "write.lock"
# Only in a replica: the address of its stream.
LOG_FILE = "LOG"
PROJECTION = "projection"
# Stands in a folder while it is being made into a store, so that a crash there can be told from damage.
_UNFINISHED = "FORMAT.new"
# Takes its place in a backup, since only a backup may start again there.
_UNFINISHED_BACKUP = "FORMAT.backup"
# A whole store that has been moved here, and whose files are still one level too deep.
_ARRIVED = "arrived.graphknow"
_HEADING = "graphknow store, format "
# Follows the heading until a migration has ended. Earlier releases refuse such a store.
_MIGRATING = ", migrating"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps out other threads and processes that lock the same folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        # Closing alone would leave the lock with a child that was forked meanwhile.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_format(path: Path) -> bool:
    """Whether the store has today's format. Raises StoreError, touching nothing, if it cannot be opened."""
    if not (path / FORMAT_FILE).is_file():
        _refuse_unfinished_backup(path)
        raise StoreError(
            f"{path}: there is no store here. Check the path (--store), or start one with `graphknow add`."
        )
    stated = (path / FORMAT_FILE).read_text("ascii", "replace").strip().removeprefix(_HEADING)
    version = stated.removesuffix(_MIGRATING)
    if not version.isdigit():
        raise StoreError(
            f"{path}: {FORMAT_FILE} is not a graphknow store's. Check the path, or use a backup."
        )
    if int(version) > FORMAT:
        raise StoreError(
            f"{path}: the store has format {version}, and this version reads up to {FORMAT}. "
            "Upgrade graphknow."
        )
    if not (path / LEDGER_FILE).is_file():
        raise StoreError(f"{path}: {LEDGER_FILE} is missing. Restore the store from a backup.")
    return stated == str(FORMAT)


def write_format(path: Path, *, migrating: bool = False) -> None:
    """Replaces the store's format file in one step."""
    new = path / f"{FORMAT_FILE}.next"
    new.write_text(f"{_HEADING}{FORMAT}{_MIGRATING * migrating}\n")
    sync(new)
    new.rename(path / FORMAT_FILE)
    sync(path)


def create(path: Path, fill: Callable[[sqlite3.Connection], None], *, is_backup: bool = False) -> bool:
    """Makes `path` a store, unless it is one. It exists only once `fill` has written the new ledger."""
    with _vacant(path, is_backup) as is_vacant:
        if not is_vacant:
            return False
        unfinished = path / (_UNFINISHED_BACKUP if is_backup else _UNFINISHED)
        unfinished.write_text(f"{_HEADING}{FORMAT}\n")
        sync(path)
        (path / LOCK_FILE).touch(0o600)
        (path / LEDGER_FILE).touch(0o600)
        try:
            with closing(sqlite3.connect(path / LEDGER_FILE, isolation_level=None)) as db:
                fill(db)
                db.execute("PRAGMA journal_mode = WAL")
        except BaseException:
            _remove_ledger(path)
            raise
        sync(unfinished)
        unfinished.rename(path / FORMAT_FILE)
        sync(path)
        sync(path.parent)
    return True


def _move(source: Path, path: Path) -> bool:
    """Moves a closed store to `path`, unless that is a store. A kill leaves all of it there, or nothing."""
    with _vacant(path) as is_vacant:
        if is_vacant:
            # Renaming it to `path` itself would not keep out a process that is creating a store there.
            source.rename(path / _ARRIVED)
            _unpack(path)
    return is_vacant


def finish_move(path: Path) -> None:
    if (path / _ARRIVED).exists() and os.access(path, os.W_OK):
        with locked(path):
            _unpack(path)


def _unpack(path: Path) -> None:
    arrived = path / _ARRIVED
    if arrived.exists():
        for entry in sorted(arrived.iterdir(), key=lambda entry: entry.name == FORMAT_FILE):
            entry.rename(path / entry.name)
            sync(path)
        arrived.rmdir()
        sync(path.parent)


@contextmanager
def _vacant(path: Path, is_backup: bool = False) -> Iterator[bool]:
    """Whether a store may be made at `path`, which is locked meanwhile. Raises if other files are there."""
    if (path / FORMAT_FILE).exists():
        yield False
        return
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(path):
        _unpack(path)
        found = {entry.name for entry in path.iterdir()} - {"lost+found"}
        if FORMAT_FILE not in found:
            if not is_backup:
                _refuse_unfinished_backup(path)
            if found and found.isdisjoint((_UNFINISHED, _UNFINISHED_BACKUP)):
                raise StoreError(
                    f"{path}: the folder holds other files and is not a store. Name a new folder."
                )
            path.chmod(0o700)
            _remove_ledger(path)
        yield FORMAT_FILE not in found


def _refuse_unfinished_backup(path: Path) -> None:
    if (path / _UNFINISHED_BACKUP).exists():
        raise StoreError(f"{path}: this is a backup that did not finish. Take it again, or use another.")


def _remove_ledger(path: Path) -> None:
    for file in path.glob(LEDGER_FILE + "*"):
        file.unlink()


def make_tables(db: sqlite3.Connection) -> None:
    """Makes them in the connection's transaction, which it begins if need be and the caller commits."""
    if not db.in_transaction:
        db.execute("BEGIN")
    for script in sorted(Path(__file__).parent.rglob("*.sql")):
        # `executescript` would commit first.
        for statement in script.read_text("utf-8").split(";\n"):
            db.execute(statement)


def move_store(source: Path, path: Path) -> bool:
    """False, with nothing done, if `path` is a store already. No process may have `source` open."""
    try:
        try:
            return _move(source, path)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
        # Another disk can only be given a copy.
        with closing(sqlite3.connect(source / LEDGER_FILE)) as ledger:
            return create(path, ledger.backup, is_backup=True)
    except (sqlite3.Error, OSError) as error:
        raise store_error(path, error) from None
