"""A worker's side of a burst: it answers a client's next queries on the client's own socket.

Passing a small query to a worker and back costs more than answering it. So the server lends a busy
connection to a worker for some milliseconds. The worker takes only requests that repeat, but for the
query's text, one that the server has checked and answered. All else goes back, errors too.
"""

from __future__ import annotations

import select
import socket
import time
from contextlib import suppress
from multiprocessing.reduction import recv_handle
from typing import NamedTuple

import httptools

from graphknow.errors import GraphknowError
from graphknow.graph.desk import Desk
from graphknow.graph.request import Request
from graphknow.ledger import tokens
from graphknow.server.forms import CONTENT_TYPES, Fields, sparql_fields

# In seconds: the longest pause within a burst, and how long a worker stays while others may be waiting.
PAUSE = 0.002
TURN = 0.025
REQUEST_BYTES = 2**16

Headers = list[tuple[bytes, bytes]]


def but_length(headers: Headers) -> Headers:
    return [header for header in headers if header[0] != b"content-length"]


class Pattern(NamedTuple):
    """A request that was answered. `headers` lack its length, and `fields` its query."""

    method: bytes
    headers: Headers
    media_type: str | None
    fields: Fields
    token: str | None
    request: Request
    timeout: float | None


class Left(NamedTuple):
    """What the server must still read and write for the connection. `answered` counts the queries."""

    unread: bytes = b""
    unsent: bytes = b""
    answered: int = 0


class _Message:
    """The callbacks of a parser."""

    def __init__(self) -> None:
        self.url = self.body = b""
        self.headers: Headers = []
        self.begun = self.ended = 0

    def on_message_begin(self) -> None:
        self.url, self.body, self.headers = b"", b"", []
        self.begun += 1

    def on_url(self, part: bytes) -> None:
        self.url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value))

    def on_body(self, part: bytes) -> None:
        self.body += part

    def on_message_complete(self) -> None:
        self.ended += 1


class _Admission:
    """Whether a token held for the latest query. Only a new event can have revoked it."""

    def __init__(self, desk: Desk, token: str | None) -> None:
        self._desk = desk
        self._token = token
        self._read_at = self._until = 0

    def holds(self) -> bool:
        if self._token is None:
            return True
        if self._desk.reader.head != self._read_at:
            with self._desk.ledger.read() as view:
                self._read_at, self._until = view.head, tokens.good_until(view, self._token)
        return self._desk.now < self._until


class Burst(NamedTuple):
    """A job that the client's socket follows. `head` is the lines that every response starts with."""

    pattern: Pattern
    received: bytes
    head: bytes
    pause: float = PAUSE
    turn: float = TURN

    def answer(self, desk: Desk) -> Left:
        with socket.socket(fileno=recv_handle(desk.connection)) as client:
            return self._converse(desk, client)

    def _converse(self, desk: Desk, client: socket.socket) -> Left:
        arrivals, message = select.poll(), _Message()
        arrivals.register(client, select.POLLIN)
        parser, admission = httptools.HttpRequestParser(message), _Admission(desk, self.pattern.token)
        began, first_now = time.monotonic(), desk.now
        unread, data, answered = b"", self.received, 0
        while data:
            unread += data
            try:
                parser.feed_data(data)
            except (httptools.HttpParserError, httptools.HttpParserUpgrade):
                break
            if message.begun > 1 or len(unread) > REQUEST_BYTES:
                break
            if message.ended:
                desk.now = first_now + int((time.monotonic() - began) * 1e6)
                is_like = parser.get_method() == self.pattern.method and parser.get_http_version() == "1.1"
                if not (response := is_like and self._response(desk, message)) or not admission.holds():
                    break
                if unsent := _send(client, response):
                    return Left(unsent=unsent)
                unread, message.begun, message.ended = b"", 0, 0
                answered += 1
            if time.monotonic() - began > self.turn:
                break
            data = _receive(client) if arrivals.poll(self.pause * 1000) else b""
        return Left(unread, answered=answered)

    def _response(self, desk: Desk, message: _Message) -> bytes | None:
        pattern, (path, _, query_string) = self.pattern, message.url.partition(b"?")
        if path != b"/sparql" or b"#" in query_string or but_length(message.headers) != pattern.headers:
            return None
        with suppress(GraphknowError):
            fields = sparql_fields(query_string, pattern.media_type, message.body)
            queries = fields.pop("query", ())
            if len(queries) != 1 or fields != pattern.fields:
                return None
            format, body = pattern.request._replace(sparql=queries[0]).answer(desk)
            if format:
                kind = CONTENT_TYPES[format].encode()
                return b"%bcontent-type: %b\r\ncontent-length: %d\r\n\r\n%b" % (
                    self.head,
                    kind,
                    len(body),
                    body,
                )
        return None


# The socket does not block. If it is broken, the server finds that out as it goes on.
def _send(client: socket.socket, response: bytes) -> bytes:
    try:
        return response[client.send(response) :]
    except OSError:
        return response


def _receive(client: socket.socket) -> bytes:
    try:
        return client.recv(REQUEST_BYTES)
    except OSError:
        return b""
