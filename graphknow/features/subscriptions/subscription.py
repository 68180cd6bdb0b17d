"""The iterator that `subscribe` gives: it waits, stops, and tells its feed how each change fared."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from types import TracebackType
from typing import Protocol, Self
from weakref import WeakKeyDictionary, WeakSet, finalize

from graphknow.caller import Caller, Engine
from graphknow.errors import Invalid, StoreError, shown
from graphknow.features.subscriptions import positions
from graphknow.features.subscriptions.feed import Feed
from graphknow.model.results.change import Change
from graphknow.model.times import SECOND, Duration, parse_duration
from graphknow.store.notify import Listener

# A subscriber also polls, since a writer may die between its commit and its signal, and a clock may jump.
_LOOK_SECONDS = 1
# On a replica, each poll is a round trip.
_REPLICA_LOOK_SECONDS = 30


class Alarm:
    """`ring` is safe on any thread and in a signal handler, as `threading.Event.set` is not."""

    def __init__(self) -> None:
        self._rings: SimpleQueue[None] = SimpleQueue()
        self._wake_task: Callable[[], object] | None = None

    def ring(self) -> None:
        if self._rings.empty():
            self._rings.put(None)
        if wake := self._wake_task:
            # Its loop may have been closed.
            with suppress(RuntimeError):
                wake()

    def clear(self) -> None:
        self.wait(0)

    def wait(self, seconds: float) -> None:
        with suppress(Empty):
            self._rings.get(timeout=seconds)

    async def sleep(self, seconds: float) -> None:
        import asyncio

        loop, rung = asyncio.get_running_loop(), asyncio.Event()
        timer = loop.call_later(seconds, rung.set)
        self._wake_task = lambda: loop.call_soon_threadsafe(rung.set)
        try:
            if self._rings.empty():
                await rung.wait()
        finally:
            self._wake_task = None
            timer.cancel()


class _Closable(Protocol):
    def close(self) -> None: ...


class _Listeners:
    def __init__(self, engine: Engine) -> None:
        self.pid = os.getpid()
        self.listener = Listener(engine.ledger.path)
        self.open: WeakSet[_Closable] = WeakSet()
        engine.on_close(self._close)

    def _close(self) -> None:
        with ExitStack() as stack:
            for each in self.open:
                stack.callback(each.close)


_listeners: WeakKeyDictionary[Engine, _Listeners] = WeakKeyDictionary()
os.register_at_fork(after_in_child=_listeners.clear)


def listen(engine: Engine, subscription: _Closable, alarm: Alarm) -> Callable[[], object]:
    """Rings the alarm after each write, and closes the subscription with the store. Gives the way to stop."""
    shared = _listeners.get(engine) or _listeners.setdefault(engine, _Listeners(engine))
    stop_remote = engine.ledger.listen(alarm.ring)
    shared.listener.listen(alarm.ring)
    shared.open.add(subscription)

    def stop() -> None:
        if os.getpid() == shared.pid:
            shared.listener.leave(alarm.ring)
            stop_remote()

    return finalize(subscription, stop)


def read_seconds(value: Duration | None, field: str) -> float:
    """A duration that may be 0. None is for ever."""
    if value is None:
        return math.inf
    is_zero = value == "0" or (not value and not isinstance(value, bool) and hasattr(value, "__abs__"))
    return 0 if is_zero else parse_duration(value, field) / SECOND


def _error_text(error: object) -> str | None:
    if isinstance(error, BaseException):
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    return None if error is None else str(error)


class Subscription:
    """Changes in the ledger's order, for `for` and `async for`. One thread or task reads it at a time.

    With a name, a change counts as handled when the next one is asked for, or on `done()`.
    """

    def __init__(self, caller: Caller, feed: Feed, name: str | None, timeout: float) -> None:
        self.name = name
        self._caller = caller
        self._feed = feed
        self._timeout = timeout
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._is_stopped = self._is_closed = False
        self._look = _REPLICA_LOOK_SECONDS if caller.engine.ledger.replicated else _LOOK_SECONDS
        self._alarm = Alarm()
        self._stop_listening = listen(caller.engine, self, self._alarm)

    @property
    def position(self) -> str:
        """How far it has got. Pass it as `after` to go on from here."""
        with self._caller.read() as view:
            return positions.seal(view, self._feed.position)

    @property
    def stopped(self) -> bool:
        return self._is_stopped

    def _peek(self) -> Change | None:
        if os.getpid() != self._pid:
            raise StoreError("a subscription does not cross a fork. Subscribe in the process that reads it.")
        with self._lock:
            self._alarm.clear()
            if self._is_stopped:
                self.done()
                return None
            return self._feed.peek()

    def _take(self, change: Change) -> Change | None:
        with self._lock:
            return None if self._is_closed else self._feed.take(change)

    def _rest(self, deadline: float) -> float | None:
        """How long to sleep after finding nothing, or None to give up."""
        quiet, left = self._feed.quiet_for, deadline - time.monotonic()
        if self._is_stopped or (quiet and left <= 0 and not self._feed.is_pausing):
            return None
        return min(quiet, self._look, left if left > 0 else math.inf)

    def poll(self, timeout: Duration | None = 0) -> Change | None:
        """The next change, or None if there is none within `timeout` or the subscription is stopped."""
        return self._wait(time.monotonic() + read_seconds(timeout, "timeout"))

    def _wait(self, deadline: float) -> Change | None:
        while (change := self._peek()) is None:
            if (rest := self._rest(deadline)) is None:
                return None
            self._alarm.wait(rest)
        return self._take(change)

    def __iter__(self) -> Self:
        # A change is still in hand only if an earlier loop was left in the middle of it.
        self._tell(lambda: self._feed.fail(None))
        return self

    def __next__(self) -> Change:
        if change := self._wait(time.monotonic() + self._timeout):
            return change
        self.close()
        raise StopIteration

    __aiter__ = __iter__

    async def __anext__(self) -> Change:
        from asyncio import to_thread

        deadline = time.monotonic() + self._timeout
        while (change := await to_thread(self._peek)) is None and (rest := self._rest(deadline)) is not None:
            await self._alarm.sleep(rest)
        if change and (taken := self._take(change)):
            return taken
        await to_thread(self.close)
        raise StopAsyncIteration

    def run(self, handler: Callable[[Change], object]) -> None:
        """Calls `handler` with each change. With a name, a change that makes it raise is tried again."""
        if not callable(handler):
            raise Invalid(f"handler: expected a function that takes a change, not {shown(handler)}.")
        with self:
            for change in self:
                try:
                    outcome = handler(change)
                except Exception as error:
                    if self.name is None:
                        raise
                    self.fail(error)
                    continue
                if isinstance(outcome, Awaitable):
                    if isinstance(outcome, Coroutine):
                        outcome.close()
                    self._tell(self._feed.put_back)
                    raise Invalid("handler: run() cannot await it. Use `async for change in subscription`.")

    def _tell(self, outcome: Callable[[], None]) -> None:
        if os.getpid() == self._pid:
            with self._lock:
                if not self._is_closed:
                    outcome()

    def done(self) -> None:
        """Says that the change in hand is handled. Needed only before leaving a loop with `break`."""
        self._tell(self._feed.done)

    def fail(self, error: BaseException | str | None = None) -> None:
        """Says that the change in hand was not handled. It comes again after a pause, or is set aside."""
        if self.name is None:
            raise Invalid("only a named subscription tries a change again. Pass name= to subscribe.")
        self._tell(lambda: self._feed.fail(_error_text(error)))

    def stop(self) -> None:
        """Ends the loop once the change in hand is handled. Safe on any thread and in a signal handler."""
        self._is_stopped = True
        self._alarm.ring()

    def close(self) -> None:
        """Stops at once, from any thread, and frees the name. A change in hand will come again."""
        self.stop()
        self._tell(self._release)

    def _release(self) -> None:
        self._is_closed = True
        self._stop_listening()
        self._feed.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if isinstance(error, Exception):
                self._tell(lambda: self._feed.fail(_error_text(error)))
            else:
                self._tell(self._feed.put_back)
        finally:
            self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        from asyncio import to_thread

        await to_thread(self.__exit__, kind, error, traceback)
