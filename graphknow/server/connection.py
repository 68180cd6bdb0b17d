"""One client's connection: uvicorn's, with a limit on the head of a request, and deaf to upgrades."""

from __future__ import annotations

from http import HTTPStatus
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from graphknow.server.failures import Refusal, response_to
from graphknow.server.media import DATA_HEADERS
from graphknow.server.settings import HEAD_BYTES

_NOT_HTTP = "the request is not valid HTTP/1.1. Percent-encode its URL, and use http://, not https://."
_LONG_HEAD = f"the URL and headers are over {HEAD_BYTES:,} bytes. Send a long query with POST."


class Connection(HttpToolsProtocol):
    def __init__(self, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        # None while a body is being read.
        self._head_bytes: int | None = 0

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            room = HEAD_BYTES - (self._head_bytes or 0)
            if not room:
                return self._end_with(Refusal(431, _LONG_HEAD))
            part, data = data[:room], data[room:]
            if self._head_bytes is not None:
                self._head_bytes += len(part)
            data = self._parse(part) + data
        return None

    def _parse(self, data: bytes) -> bytes:
        """Gives what must be parsed again."""
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self._end_with(Refusal(400, _NOT_HTTP))
        except httptools.HttpParserUpgrade as offer:
            if self.parser.get_method() != b"CONNECT":
                return self._without_upgrade() + data[offer.args[0] :]
            self._end_with(Refusal(400, "this server is no proxy. Call it directly."))
        return b""

    def _without_upgrade(self) -> bytes:
        """The last head, for a new parser. Java's client offers HTTP/2, and httptools then drops the body."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        self.parser = httptools.HttpRequestParser(self)
        lines = (b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, b"".join(lines))

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        # What came in one piece with the end of the request before has not been counted.
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > HEAD_BYTES:
            self._end_with(refusal := Refusal(431, _LONG_HEAD))
            raise refusal
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _head(self, status: int, headers: list[tuple[bytes, bytes]]) -> bytes:
        lines = (
            b"%b: %b\r\n" % each for each in (*self.server_state.default_headers, *DATA_HEADERS, *headers)
        )
        return f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n".encode() + b"".join(lines)

    def _end_with(self, error: Exception) -> None:
        if not self.transport.is_closing():
            response = response_to(error)
            head = self._head(response.status_code, [*response.raw_headers, (b"connection", b"close")])
            self.transport.write(head + b"\r\n" + response.body)
            self.transport.close()
