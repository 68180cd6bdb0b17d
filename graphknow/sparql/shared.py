"""The projection that all handles of a process share, and how processes share the work of building it."""

from __future__ import annotations

import ctypes
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import pyoxigraph as ox

from graphknow.errors import GraphknowError, StoreError
from graphknow.model import limits
from graphknow.sparql import folders
from graphknow.sparql.projection import Progress, Projection
from graphknow.sparql.slots import DAMAGE, Slot
from graphknow.store import timeline
from graphknow.store.directory import LEDGER_FILE, PROJECTION
from graphknow.store.ledger import Ledger, Reading
from graphknow.store.view import View

if TYPE_CHECKING:
    from graphknow.sparql.workers import Worker

T = TypeVar("T")

# Projecting this much of the ledger takes a few tenths of a second.
LONG_BYTES = 10**6
_OFFERED_BYTES = 64 * 2**20
_BUILD_LOCK = "build.lock"
_POLL_SECONDS = 0.05
# A builder that takes longer than this may have been stopped, and is not waited for.
_PATIENCE_SECONDS, _PATIENCE_PER_EVENT = 30, 0.001
# Fewer new events than this are projected without a look at their size.
_FEW_EVENTS = 8

_open: dict[object, SharedProjection] = {}
_opening = threading.RLock()
_rocksdb_started = False
# RocksDB's threads do not cross a fork, and a child would wait for them for ever.
forked_from_reader = False


def is_long(view: View, after: int) -> bool:
    """Whether a query would notice the wait for the events after `after` to be projected."""
    return after < view.seq and timeline.weight_between(view, after, view.seq, 2000) >= LONG_BYTES


class Behind(Exception):
    """The projection has a long way to go, and the query has another engine."""


def acquire(ledger: Ledger, in_memory: bool) -> SharedProjection:
    """Each RocksDB holds many files open, so a process has one for each store. `release` it when done."""
    key: object = object()
    with suppress(OSError):
        key = ledger.path.resolve(), (ledger.path / LEDGER_FILE).stat().st_ino, in_memory
    with _opening:
        shared = _open.get(key) or _open.setdefault(key, SharedProjection(key, in_memory))
        shared.users += 1
    return shared


class SharedProjection:
    """Safe to share between threads. It takes a slot when it is first used, unless it is in memory."""

    def __init__(self, key: object, in_memory: bool) -> None:
        self._key = key
        self._in_memory = in_memory
        self.users = 0
        self.lock = threading.RLock()
        self._slot: Slot | None = None
        self._projection: Projection | None = None
        self._offers: dict[int, str] = {}
        self._offered_bytes = 0
        # Held from when this process starts a long build until others can start from its checkpoint.
        self._build_lock: int | None = None
        self._builder: Worker | None = None
        self._builder_failed = False

    def use(
        self,
        ledger: Ledger,
        agent: str | None,
        then: Callable[[Projection, View], T],
        can_do_without: Callable[[View], bool] | None = None,
    ) -> T:
        """Calls `then` once the projection shows the view. Raises Behind if the caller need not wait."""
        with self.lock:
            has_waited = False
            while True:
                if self._projection is None:
                    self._open(ledger)
                with ledger.read(agent) as view:
                    projection = self._current(view)
                    if projection is None:
                        continue
                    reached = projection.progress.seq
                    if has_waited or view.seq - reached < _FEW_EVENTS or not is_long(view, reached):
                        return self._catch_up(projection, view, then)
                    if can_do_without and not self._builder_failed and can_do_without(view):
                        raise Behind
                    patience = _PATIENCE_SECONDS + _PATIENCE_PER_EVENT * (view.seq - reached)
                self._take_build_lock(ledger, patience)
                has_waited = True

    def _open(self, ledger: Ledger) -> None:
        global _rocksdb_started
        if not self._in_memory and os.access(ledger.path, os.W_OK):
            _rocksdb_started = True
            self._slot = Slot(ledger)
            self._projection = self._slot.projection
        else:
            with ledger.read() as view:
                self._projection = Projection(ox.Store(), Progress.blank(view), on_disk=False)

    def _current(self, view: View) -> Projection | None:
        """None if it had to be given up: for an erasure, or for a checkpoint that is far ahead."""
        projection, slot = self._projection, self._slot
        assert projection
        progress = projection.progress
        if progress.epoch == view.settings.epoch and (
            view.seq - progress.seq < _FEW_EVENTS or not (slot and slot.is_far_behind(view, progress))
        ):
            return projection
        self._give_up()
        return None

    def _catch_up(self, projection: Projection, view: View, then: Callable[[Projection, View], T]) -> T:
        try:
            projection.catch_up(view, self._offers)
            self._offers.clear()
            self._offered_bytes = 0
            result = then(projection, view)
            if self._slot and not projection.is_loading:
                self._publish(self._slot, view)
        except BaseException:
            # Interrupted, perhaps half-way.
            self.drop()
            raise
        return result

    def _publish(self, slot: Slot, view: View) -> None:
        slot.keep_checkpoint(view)
        slot.projection.compact_if_due()
        self._free_build_lock()

    def _take_build_lock(self, ledger: Ledger, patience: float) -> bool:
        if self._slot and self._build_lock is None:
            file, deadline = ledger.path / PROJECTION / _BUILD_LOCK, time.monotonic() + patience
            with suppress(FileNotFoundError):
                file.touch()
                while (lock := folders.try_lock(file)) is None and time.monotonic() < deadline:
                    time.sleep(_POLL_SECONDS)
                self._build_lock = lock
        return self._build_lock is not None

    def _free_build_lock(self) -> None:
        if self._build_lock is not None:
            folders.unlock(self._build_lock)
            self._build_lock = None

    def build_elsewhere(self, ledger: Ledger, question: object) -> None:
        """Has a worker build the projection, by asking it a question, unless some process is at it."""
        from graphknow.sparql.workers import Worker

        with self.lock:
            if self._builder is None and self._take_build_lock(ledger, 0):
                self._free_build_lock()
                self._builder = builder = Worker(ledger.path)
                builder.connection.send((question, ledger.clock(), 0, limits.QUERY_MEMORY))
                threading.Thread(target=self._await_builder, args=(builder,), daemon=True).start()

    def _await_builder(self, builder: Worker) -> None:
        failed = False
        try:
            builder.reply()
        except (GraphknowError, EOFError, OSError):
            failed = True
        builder.stop()
        if self._builder is builder:
            self._builder, self._builder_failed = None, failed

    def _stop_builder(self) -> None:
        builder, self._builder = self._builder, None
        if builder:
            builder.process.kill()
            builder.process.wait()

    def offer(self, ledger: Ledger, texts: Mapping[int, str]) -> None:
        """Saves expanding records again: these are the fixed triples of some that were just written."""
        follows = len(texts) >= limits.FOLLOWED_RECORDS and not self._in_memory
        if forked_from_reader or not self.lock.acquire(timeout=1 if follows else 0):
            return
        try:
            if self._offered_bytes > _OFFERED_BYTES:
                self._offers.clear()
                self._offered_bytes = 0
            if self._projection or follows:
                self._offers.update(texts)
                self._offered_bytes += sum(map(len, texts.values()))
            if follows:
                # The write has succeeded either way.
                with suppress(StoreError, *DAMAGE):
                    self._follow(ledger, min(texts) - len(texts))
        finally:
            self.lock.release()

    def _follow(self, ledger: Ledger, at_least: int) -> None:
        """Starts loading a large batch, unless there is much older work to do first."""
        reached = folders.checkpoint(ledger.path / PROJECTION)[2]
        if max(reached, self._projection.progress.seq if self._projection else 0) < at_least:
            return
        if self._projection is None:
            self._open(ledger)
        if self._take_build_lock(ledger, 0):
            projection = self.use(ledger, None, lambda projection, view: projection)
            loading = projection.loading()
            threading.Thread(target=self._publish_when_loaded, args=(ledger, projection, loading)).start()

    def _publish_when_loaded(
        self, ledger: Ledger, projection: Projection, loading: list[Future[None]]
    ) -> None:
        wait(loading)
        with self.lock:
            # A later batch has a thread of its own.
            if (slot := self._slot) and slot.projection is projection and not projection.loading():
                with suppress(StoreError, *DAMAGE), Reading(ledger, None, None, 0, tuple) as view:
                    projection.settle()
                    slot.keep_checkpoint(view)
                self._free_build_lock()

    def drop_if_older(self, epoch: int) -> None:
        """Lets go of every copy of what has been erased."""
        with self.lock:
            self._offers.clear()
            if self._projection and self._projection.progress.epoch < epoch:
                self.drop()

    def _give_up(self) -> None:
        self._stop_builder()
        slot, self._slot, self._projection = self._slot, None, None
        if slot:
            slot.release(discard=True)

    def drop(self) -> None:
        with self.lock:
            self._free_build_lock()
            self._give_up()

    def release(self, ledger: Ledger) -> None:
        with _opening:
            self.users -= 1
            if self.users:
                return
            del _open[self._key]
        with self.lock:
            self._stop_builder()
            slot, self._slot, self._projection = self._slot, None, None
            if slot is None:
                return
            outdated = False
            slot.projection.await_compaction()
            # A plain Reading, since closing must not wait for a broker that is down.
            with suppress(StoreError, *DAMAGE), Reading(ledger, None, None, 0, tuple) as view:
                outdated = slot.projection.progress.epoch != view.settings.epoch
                if not outdated:
                    slot.projection.settle()
                    slot.keep_checkpoint(view)
            self._free_build_lock()
            slot.release(discard=outdated)
            with suppress(OSError):
                folders.discard_older(ledger.path, ledger.epoch)

    def _disown(self) -> None:
        self.lock = threading.RLock()
        if self._slot:
            # Dropping the parent's store would hang, so it is never freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._slot))
            os.close(self._slot.lock)
        if self._build_lock is not None:
            os.close(self._build_lock)
        self._slot = self._projection = self._build_lock = self._builder = None


def _after_fork_in_child() -> None:
    global forked_from_reader, _opening
    forked_from_reader, _opening = _rocksdb_started, threading.RLock()
    for shared in _open.values():
        shared._disown()


os.register_at_fork(after_in_child=_after_fork_in_child)
