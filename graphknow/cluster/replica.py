"""A ledger that follows a replicated log. It keeps the promises of `Ledger` across machines."""

from __future__ import annotations

import asyncio
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from graphknow.cluster.address import Address
from graphknow.cluster.broker import Broker
from graphknow.cluster.log import NOTHING, Commit, Log, erase_parts, mark
from graphknow.cluster.writer_queue import WriterQueue
from graphknow.errors import StoreError, Unreachable
from graphknow.store import directory, redaction, timeline, verify
from graphknow.store.events.erasure import REPLACEMENTS
from graphknow.store.events.store import StoreUpgraded
from graphknow.store.ledger import Clock, Ledger, Reading
from graphknow.store.transaction import BrokenChain, Transaction
from graphknow.store.view import View

T = TypeVar("T")

# After deciding for this long, it is worth asking whether the log has moved before uploading.
_LONG_SECONDS = 0.05
# The broker's notices are not stored, so one can be lost with the server that should have sent it.
_POLL_SECONDS = 5


class Link(NamedTuple):
    """One process's connection to the stream."""

    log: Log
    queue: WriterQueue
    notifier: Notifier

    @classmethod
    def to(cls, address: Address) -> Link:
        log = Log(Broker(address))
        return cls(log, WriterQueue(log.broker), Notifier(log))


class _Retry(Exception):
    """Another node has written. The transaction is rolled back and decided again."""


class _OldFormat(Exception):
    """The stream must be upgraded before this write. The transaction is rolled back and decided again."""


def upgrade(tx: Transaction) -> None:
    tx.append([StoreUpgraded(format=directory.FORMAT)])


# A parent's links, kept so that a forked child never closes or finalises them.
_inherited: list[Link] = []


class Replica(Ledger):
    replicated = True

    def __init__(self, path: Path, clock: Clock, link: Link) -> None:
        super().__init__(path, clock, create=False)
        self.address = link.log.address
        self._links = {os.getpid(): link}
        self._last = NOTHING
        self._asked_at = -math.inf
        self._thread = threading.local()
        self._closed = False

    @property
    def link(self) -> Link:
        pid = os.getpid()
        if pid not in self._links:
            if self._closed:
                raise StoreError("the store is closed. Open it again.")
            _inherited.extend(self._links.values())
            if self._links.setdefault(pid, link := Link.to(self.address)) is not link:
                link.log.broker.close()
        return self._links[pid]

    def read_locally(self) -> Reading:
        return super().read()

    def write_locally(self, change: Callable[[Transaction], None]) -> None:
        """`change` must add no event that the log lacks."""
        super().write(None, change)

    def read(
        self,
        agent: str | None = None,
        as_of: int | None = None,
        branch: int = 0,
        afterwards: Callable[[], object] = tuple,
    ) -> Reading:
        is_due = time.monotonic() - self._asked_at >= self.address.stale and self.address.stale < math.inf
        # A read within a write could never get the lock that catching up takes.
        if is_due and not getattr(self._thread, "is_writing", False):
            self.catch_up()
        return super().read(agent, as_of, branch, afterwards)

    def write(self, agent: str | None, decide: Callable[[Transaction], T]) -> T:
        queue = self.link.queue
        with ExitStack() as stack:
            is_queued = queue.is_contended
            if is_queued:
                stack.enter_context(self._queued())
            while True:
                self.catch_up()
                try:
                    return self._attempt(agent, decide, may_yield=not is_queued)
                except _OldFormat:
                    with suppress(_Retry):
                        self._attempt(None, upgrade, may_yield=False)
                except _Retry:
                    if not is_queued:
                        is_queued = True
                        stack.enter_context(self._queued())

    @contextmanager
    def _queued(self) -> Iterator[None]:
        queue = self.link.queue
        writer = queue.join()
        try:
            # Catching up is also how everyone in the queue learns of an outage at once.
            queue.wait(writer, self.catch_up)
            yield
        finally:
            queue.leave(writer)

    def _attempt(self, agent: str | None, decide: Callable[[Transaction], T], *, may_yield: bool) -> T:
        log, arrived = self.link.log, time.monotonic()
        is_committed = False

        def decide_and_append(tx: Transaction) -> T:
            nonlocal is_committed
            began, base = time.monotonic(), mark(tx.chain)
            if may_yield and began - arrived > self.address.timeout / 2:
                # The writer ahead may have waited for a broker that is down: don't do so one by one.
                raise _Retry
            result = decide(tx)
            if tx.head > tx.base:
                last = self._last
                if last.mark != base or time.monotonic() - began > _LONG_SECONDS:
                    last = log.broker.run(log.last())
                if last.mark != base:
                    raise _Retry
                is_old = last.format < directory.FORMAT
                if is_old and decide is not upgrade:
                    raise _OldFormat
                if decide is upgrade and not is_old:
                    raise _Retry
                commit = log.append(last, timeline.sealed(tx, tx.base))
                if not commit:
                    raise _Retry
                self._last, is_committed = commit, True
            return result

        self._thread.is_writing = True
        try:
            return super().write(agent, decide_and_append)
        except StoreError as error:
            if is_committed:
                raise StoreError(f"the write is in the log, but not yet in this replica: {error}") from error
            raise
        finally:
            self._thread.is_writing = False

    def catch_up(self) -> None:
        """Afterwards the replica holds every write that had returned, on any node, when this was called."""
        asked_at = time.monotonic()
        last, head = _compare(self.link.log, self.read_locally)
        if head < last.last:
            self.write_locally(lambda tx: _adopt(self.link.log, tx, last))
        self._last, self._asked_at = last, asked_at

    def listen(self, wake: Callable[[], None]) -> Callable[[], None]:
        def outdate() -> None:
            self._asked_at = -math.inf
            wake()

        return self.link.notifier.listen(outdate)

    def erase_elsewhere(self) -> None:
        try:
            self.catch_up()
            with self.read_locally() as view:
                erase_parts(self.link.log, view, self._queued)
        except Unreachable as error:
            raise Unreachable(f"{error} The erasure is recorded but not finished: erase again.") from None

    def close(self) -> None:
        self._closed = True
        try:
            for link in self._links.values():
                link.log.broker.close()
        finally:
            super().close()


def _compare(log: Log, read: Callable[[], Reading]) -> tuple[Commit, int]:
    """The log's last commit and the ledger's last event. Raises if the log lacks what the ledger has."""
    deadline, needed = time.monotonic() + log.address.timeout, None
    while True:
        last = log.broker.run(log.last())
        with read() as view:
            head = view.head
            if 0 < last.last <= head and mark(timeline.chain_at(view, last.last)) != last.mark:
                raise diverged(log)
        if last.last >= (needed or head):
            return last, head
        # Another process has written since we asked, or a new leader has yet to apply what it holds.
        if needed:
            if time.monotonic() > deadline:
                raise log.damaged(f"the log ends at event {last.last}, and this store has {needed}")
            time.sleep(0.05)
        needed = needed or head


def diverged(log: Log) -> StoreError:
    return StoreError(
        f"{log.address} holds another history than this store. To join it, name a new folder or a backup "
        "that has not been written to. To put this store on a stream, choose a new name."
    )


def _adopt(log: Log, tx: Transaction, last: Commit) -> None:
    """Replays the log up to `last`, and further if that is where a missing or changed event is explained.

    From the first sign of a redaction on, events are only copied. Then all are verified and replayed at once.
    """
    missing: list[int] = []
    is_redacted, broken, fault = False, "", ""
    while tx.head < last.last:
        for events in log.events(tx.head, last):
            is_redacted = is_redacted or any(event.kind in REPLACEMENTS for event in events)
            if not (is_redacted or broken):
                try:
                    tx.adopt(events)
                except BrokenChain as error:
                    broken = str(error)
                except StoreError as error:
                    raise StoreError(f"{log.address}: {error}") from None
            if is_redacted or broken:
                if [event.seq for event in events] != list(range(tx.head + 1, tx.head + 1 + len(events))):
                    raise log.damaged(f"the log has a gap after event {tx.head}")
                tx.copy(events)
            missing += [event.seq for event in events if event.body is None and event.body_hash]
        if (tx.head, mark(tx.chain)) != (last.last, last.mark):
            raise log.damaged(f"the log has a gap after event {tx.head}")
        fault = broken
        if is_redacted:
            redaction.put_in_place(tx)
            missing, fault = [], next(verify.faults(tx), "")
        if fault or (missing := [seq for seq in missing if not _is_erased(tx, seq)]):
            last = log.broker.run(log.last())
    if fault:
        raise StoreError(f"{log.address}: {fault} Was this folder written to apart from it?")
    if missing:
        raise log.damaged(f"the content of event {missing[0]} is gone or changed, but was never erased")
    if is_redacted:
        redaction.rebuild(tx)


def _is_erased(view: View, seq: int) -> bool:
    return view.db.execute("SELECT 1 FROM erased WHERE seq = ?", (seq,)).fetchone() is not None


class Notifier:
    """Wakes subscribers when the log moves. It asks nothing of the broker until somebody listens."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._listeners: dict[object, Callable[[], None]] = {}
        self._watcher: asyncio.Task[None] | None = None
        self._lost = asyncio.Event()
        log.broker.on_loss.append(self._lost.set)

    def listen(self, wake: Callable[[], None]) -> Callable[[], None]:
        key = object()
        self._listeners[key] = wake
        self._log.broker.run(self._start())

        def stop() -> None:
            self._listeners.pop(key, None)

        return stop

    async def _start(self) -> None:
        if self._watcher is None:
            self._watcher = asyncio.create_task(self._watch())
            await self._log.broker.subscribe(self._log.notice_subject, self._wake)

    async def _wake(self, notice: object = None) -> None:
        for wake in list(self._listeners.values()):
            wake()

    async def _watch(self) -> None:
        seen = None
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._lost.wait()
            self._lost.clear()
            # An outage wakes nobody: an idle subscriber sleeps through it.
            with suppress(StoreError):
                if self._listeners and (position := (await self._log.last()).position) != seen:
                    seen = position
                    await self._wake()
