"""One client's connection: uvicorn's, with a limit on the head of a request, and lent out for bursts."""

from __future__ import annotations

import time
from http import HTTPStatus
from typing import Any

from starlette.responses import Response
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from graphknow.errors import GraphknowError
from graphknow.server import burst
from graphknow.server.failures import Refusal, response_to
from graphknow.server.media import DATA_HEADERS
from graphknow.server.pool import Pool
from graphknow.server.settings import HEAD_BYTES

# The key under which a route leaves a `Pattern` in its request's scope.
PATTERN = "graphknow.pattern"
_BENEFIT = 0.1


class Connection(HttpToolsProtocol):
    def __init__(self, pool: Pool, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self._pool = pool
        self._lends_until = 0.0
        self._is_lent = self._closes_next = False
        # None while a body is being read.
        self._head_bytes: int | None = 0

    def data_received(self, data: bytes) -> None:
        if pattern := self._pattern_for(data):
            self._is_lent = True
            self._unset_keepalive_if_required()
            self.flow.pause_reading()
            task = self.loop.create_task(self._lend(pattern, data))
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)
        else:
            self._parse(data)

    def _parse(self, data: bytes) -> None:
        for start in range(0, len(data), HEAD_BYTES):
            part = data[start : start + HEAD_BYTES]
            if self._head_bytes is not None:
                room = HEAD_BYTES - self._head_bytes
                self._head_bytes += len(part)
                if len(part) > room:
                    super().data_received(part[:room])
                    part = part[room:]
            if (self._head_bytes or 0) > HEAD_BYTES:
                message = f"the URL and headers are over {HEAD_BYTES:,} bytes. Send a long query with POST."
                self._end_with(response_to(Refusal(431, message)))
            if self.transport.is_closing():
                return
            super().data_received(part)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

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
                left = await self._pool.lend(job, client.fileno())
            except (GraphknowError, Refusal) as error:
                # No worker was free, or the last query took its worker down.
                return self._end_with(response_to(error))
            except BaseException:
                self.transport.abort()
                raise
        self._is_lent = False
        if not self.transport.is_closing():
            self.transport.write(left.unsent)
            self.on_response_complete()
            # A client that kept up gets another chance after a hiccup.
            self._lends_until += _BENEFIT if left.answered > 1 else 0
            self._parse(left.unread)
            if self._closes_next:
                self.shutdown()
        return None

    def shutdown(self) -> None:
        if self._is_lent:
            self._closes_next = True
        else:
            super().shutdown()

    def _head(self, status: int, headers: list[tuple[bytes, bytes]]) -> bytes:
        lines = (
            b"%b: %b\r\n" % each for each in (*self.server_state.default_headers, *DATA_HEADERS, *headers)
        )
        return f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n".encode() + b"".join(lines)

    def _end_with(self, response: Response) -> None:
        if not self.transport.is_closing():
            head = self._head(response.status_code, [*response.raw_headers, (b"connection", b"close")])
            self.transport.write(head + b"\r\n" + response.body)
            self.transport.close()
