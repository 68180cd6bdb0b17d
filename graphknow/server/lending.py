"""The server's side of a burst: a connection that it lends to a worker while small queries keep coming."""

from __future__ import annotations

import asyncio
import socket
import time
from functools import partial
from typing import Any

from graphknow.errors import GraphknowError
from graphknow.server import burst
from graphknow.server.connection import Connection
from graphknow.server.failures import Refusal
from graphknow.server.pool import WATCHED_AFTER, Pool

# The key under which a route leaves a `Pattern` in its request's scope.
PATTERN = "graphknow.pattern"
_BENEFIT = 0.1


class LendingConnection(Connection):
    def __init__(self, pool: Pool, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self._pool = pool
        self._lends_until = 0.0
        self._is_lent = self._closes_next = False

    def data_received(self, data: bytes) -> None:
        if pattern := self._pattern_for(data):
            self._is_lent = True
            self._unset_keepalive_if_required()
            self.flow.pause_reading()
            task = self.loop.create_task(self._lend(pattern, data))
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)
        else:
            super().data_received(data)

    def on_response_complete(self) -> None:
        self._lends_until = time.monotonic() + burst.PAUSE
        super().on_response_complete()

    def _pattern_for(self, data: bytes) -> burst.Pattern | None:
        """That of the last request, if all of its answer has only just left, and this may be another."""
        if time.monotonic() > self._lends_until or self._head_bytes != 0:
            return None
        pattern: burst.Pattern | None = dict.get(self.scope, PATTERN)  # type: ignore[call-overload]
        is_idle = self.cycle.response_complete and not self.transport.get_write_buffer_size()
        return pattern if pattern and is_idle and data.startswith(pattern.method + b" /sparql") else None

    async def _lend(self, pattern: burst.Pattern, data: bytes) -> None:
        # Its own copy: the transport's number may be another client's by the time a worker is free.
        with self.transport.get_extra_info("socket").dup() as client:
            try:
                job = burst.Burst(pattern, data, self._head(200, []))
                left = await self._pool.lend(job, client.fileno(), partial(_gone, client))
            except (GraphknowError, Refusal) as error:
                # No worker was free, or the last query took its worker down.
                return self._end_with(error)
            except BaseException:
                self.transport.abort()
                raise
        self._is_lent = False
        if not self.transport.is_closing():
            self.transport.write(left.unsent)
            self.on_response_complete()
            # A client that kept up gets another chance after a hiccup.
            self._lends_until += _BENEFIT if left.answered > 1 else 0
            super().data_received(left.unread)
            if self._closes_next:
                self.shutdown()
        return None

    def shutdown(self) -> None:
        if self._is_lent:
            self._closes_next = True
        else:
            super().shutdown()


async def _gone(client: socket.socket) -> None:
    """It only peeks, since what the client sends is the worker's to read."""
    while True:
        try:
            if not client.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                return
        except BlockingIOError:
            pass
        except OSError:
            return
        await asyncio.sleep(WATCHED_AFTER)
