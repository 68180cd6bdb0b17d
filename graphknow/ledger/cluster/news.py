"""Tells subscribers that the log has moved, without their having to ask."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from graphknow.errors import StoreError
from graphknow.ledger.cluster.log import Log

# The broker's notices are not stored, so one can be lost with the server that should have sent it.
_LOOK_SECONDS = 5


class News:
    """It asks nothing of the broker until somebody listens."""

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
            await self._log.broker.subscribe(self._log.news_subject, self._wake)

    def _wake(self, notice: bytes = b"") -> None:
        for wake in list(self._listeners.values()):
            wake()

    async def _watch(self) -> None:
        seen = None
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS):
                    await self._lost.wait()
            self._lost.clear()
            # An outage wakes nobody: an idle subscriber sleeps through it.
            with suppress(StoreError):
                if self._listeners and (position := (await self._log.last()).position) != seen:
                    seen = position
                    self._wake()
