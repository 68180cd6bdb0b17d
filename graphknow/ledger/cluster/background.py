"""An event loop on a thread of its own, for callers that block."""

from __future__ import annotations

import asyncio
import os
import selectors
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from graphknow.errors import StoreError

T = TypeVar("T")

_CANCEL_SECONDS = 0.05


async def together(calls: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `gather`, but a failure stops the others."""
    first, *rest = calls
    if not rest:
        return [await first]
    tasks = [asyncio.ensure_future(call) for call in (first, *rest)]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


class Background:
    """It does not cross a fork. `wind_up` is the last that runs on it, before its tasks are cancelled."""

    def __init__(self, name: str, wind_up: Callable[[], Awaitable[None]]) -> None:
        self._pid = os.getpid()
        # The collector may close a dropped store on any thread, at any moment.
        self._closing = threading.RLock()
        self._closed = False
        # A forked child would share an epoll set with its parent, and could take sockets out of it.
        self._loop = asyncio.SelectorEventLoop(selectors.PollSelector())
        self._thread = threading.Thread(target=self._serve, args=(wind_up,), name=name, daemon=True)
        self._thread.start()

    def _serve(self, wind_up: Callable[[], Awaitable[None]]) -> None:
        self._loop.run_forever()
        self._loop.run_until_complete(wind_up())
        while tasks := asyncio.all_tasks(self._loop):
            for task in tasks:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(tasks, timeout=_CANCEL_SECONDS))
        self._loop.close()

    def close(self) -> None:
        if self._pid != os.getpid():
            return
        with self._closing:
            if self._closed:
                return
            self._closed = True
            self._loop.call_soon_threadsafe(self._loop.stop)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def run(self, call: Coroutine[Any, Any, T]) -> T:
        with self._closing:
            future = None if self._closed else asyncio.run_coroutine_threadsafe(call, self._loop)
        if future is None:
            call.close()
        else:
            try:
                with suppress(CancelledError):
                    return future.result()
            finally:
                future.cancel()
        raise StoreError("the store is closed. Open it again.")

    def start(self, call: Coroutine[Any, Any, object]) -> None:
        with self._closing:
            if self._closed:
                call.close()
            else:
                asyncio.run_coroutine_threadsafe(call, self._loop)
