"""Gives a store that was started elsewhere its real path."""

from __future__ import annotations

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from graphknow.ledger import directory
from graphknow.ledger.ledger import store_error


def move_store(source: Path, path: Path) -> bool:
    """False, with nothing done, if `path` is a store already. No process may have `source` open."""
    try:
        # Renaming the folder would not keep out a process that is creating `path` at this moment.
        with closing(sqlite3.connect(source / directory.LEDGER_FILE)) as ledger:
            if not directory.create(path, ledger.backup):
                return False
    except (sqlite3.Error, OSError) as error:
        raise store_error(path, error) from None
    with suppress(OSError):
        (source / directory.PROJECTION).rename(path / directory.PROJECTION)
    return True
