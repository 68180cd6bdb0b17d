"""What a waiting subscriber sleeps on, and what the subscribers of one open store share."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Protocol
from weakref import WeakKeyDictionary, WeakSet, finalize

from graphknow.features.engine import Engine
from graphknow.ledger.bell import Bell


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
        self.bell = Bell(engine.ledger.path)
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
    shared.bell.listen(alarm.ring)
    shared.open.add(subscription)

    def stop() -> None:
        if os.getpid() == shared.pid:
            shared.bell.leave(alarm.ring)
            stop_remote()

    return finalize(subscription, stop)
