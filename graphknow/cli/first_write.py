"""A write that may have to create the store, and that leaves none behind if it is refused."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import graphknow
from graphknow.ledger.moving import move_store

T = TypeVar("T")


def _folder(store: str) -> Path:
    return Path(os.path.realpath(Path(store).expanduser()))


def is_new(store: str) -> bool:
    return not _folder(store).exists()


def write(store: str, agent: str | None, work: Callable[[graphknow.KnowledgeGraph], T], new: bool) -> T:
    """Gives `work(kg)`. If the store is `new`, the work is done beside it and then moved into place.

    Deleting a new store after a refusal could lose another process's write. Should another process
    create the store first, `work` is called a second time.
    """
    if new:
        path = _folder(store)
        beside = next(folder for folder in path.parents if folder.exists())
        if beside.is_dir() and os.access(beside, os.W_OK):
            with TemporaryDirectory(prefix=".graphknow-new-", dir=beside) as trial:
                with graphknow.open(trial, agent=agent) as kg:
                    outcome = work(kg)
                if move_store(Path(trial), path):
                    return outcome
    with graphknow.open(store, agent=agent) as kg:
        return work(kg)
