"""A write that may have to create the store, and that leaves none behind if it is refused."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import graphknow
from graphknow.ledger.moving import move_store
from graphknow.model.formats.files import folder_of

T = TypeVar("T")
Work = Callable[[graphknow.KnowledgeGraph], T]


def _is_new(store: str) -> bool:
    path = folder_of(store)
    # Beside a mount point is another disk, which may be too small for the work.
    return not path.exists() or (path.is_dir() and not path.is_mount() and not any(path.iterdir()))


def start(store: str, work: Work[T], agent: str | None = None) -> tuple[T, bool]:
    """`work(kg)` on a store of its own, and whether that became `store`, which it does unless one is there.

    Working in place and deleting the store after a refusal could lose another process's write.
    """
    path = folder_of(store)
    beside = next((folder for folder in path.parents if folder.is_dir()), path)
    with TemporaryDirectory(
        prefix=".graphknow-new-", dir=beside if os.access(beside, os.W_OK) else None
    ) as trial:
        with graphknow.open(trial, agent=agent) as kg:
            outcome = work(kg)
        return outcome, move_store(Path(trial), path)


def write(store: str, agent: str | None, work: Work[T], may_repeat: Callable[[], bool] = lambda: True) -> T:
    """`work(kg)`. It is called twice if another process creates the store first.

    `may_repeat` is asked beforehand, if the store is new. If it says no, the work is done in place.
    """
    if _is_new(store) and may_repeat():
        outcome, is_stored = start(store, work, agent)
        if is_stored:
            return outcome
    with graphknow.open(store, agent=agent) as kg:
        return work(kg)
