"""The HTTP under a remote handle: connections that are kept, and the retries that are safe."""

from __future__ import annotations

import json
import os
import select
import socket
import time
import weakref
from collections.abc import Callable, Iterable
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any, TypeVar
from urllib.parse import urlsplit

from graphknow.api.codec import MEDIA_TYPE, error_class
from graphknow.errors import (
    Conflict,
    Denied,
    GraphknowError,
    Invalid,
    LimitExceeded,
    NotFound,
    StoreError,
    Unreachable,
    shown,
)

T = TypeVar("T")

# In seconds. A connection is given up well before the server would close it under a request.
_IDLE = 30
_CONNECT = 10
_PAUSES = (0.1, 0.5, 2)
_BY_STATUS = {
    400: Invalid,
    401: Denied,
    403: Denied,
    404: NotFound,
    409: Conflict,
    413: LimitExceeded,
    422: LimitExceeded,
}


class _NotDone(Exception):
    """The server has not acted on the request, so any request may be sent again."""


class Transport:
    """Safe to share between threads: each request has a connection to itself."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        try:
            parts = urlsplit(url)
            self._address = parts.hostname or "", parts.port
        except (AttributeError, TypeError, ValueError):
            parts = urlsplit("")
        if (
            parts.scheme not in ("http", "https")
            or not parts.hostname
            or "@" in parts.netloc
            or parts.fragment
        ):
            raise Invalid(
                "url: expected a server's address, as http://127.0.0.1:7575. Pass the token as token=."
            )
        if not isinstance(token, str) or not token.isascii() or not token.isprintable():
            raise Invalid("token: expected the text that `graphknow tokens create` prints.")
        self.url = url.rstrip("/")
        self.timeout = timeout
        self._kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._path = parts.path.rstrip("/") + "/client"
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": MEDIA_TYPE}
        self._idle: list[tuple[HTTPConnection, float, int]] = []
        self._is_closed = False
        # The subscriptions that end when it is closed.
        self.dependents: weakref.WeakSet[Any] = weakref.WeakSet()
        weakref.finalize(self, _close_all, self._idle)

    def send(
        self,
        body: Callable[[], bytes | Iterable[bytes]],
        read: Callable[[HTTPResponse], T],
        *,
        may_repeat: bool,
        timeout: float | None,
    ) -> T:
        """Without `may_repeat`, it is sent again only if the server cannot have acted on it.

        `read` may leave the response unread. It then owns the connection, and closes the response.
        """
        for pause in (*_PAUSES, None):
            try:
                return self._once(body(), read, timeout)
            except _NotDone as error:
                cause = f"{error} Nothing was done."
            except (OSError, HTTPException) as error:
                cause = f"{self.url} gave no answer: {error}."
                if not may_repeat:
                    raise Unreachable(
                        f"{cause} The call may or may not have been done: look before you repeat it."
                    ) from None
                if isinstance(error, TimeoutError):
                    break
            if pause is not None:
                time.sleep(pause)
        raise Unreachable(cause)

    def _once(
        self, body: bytes | Iterable[bytes], read: Callable[[HTTPResponse], T], timeout: float | None
    ) -> T:
        connection = self._connection()
        try:
            connection.sock.settimeout(timeout)
            connection.request("POST", self._path, body, self._headers)
            response = connection.getresponse()
            if response.status != 200:
                failure = self._failure(response.status, response.read())
            else:
                failure, outcome = None, read(response)
        except BaseException:
            connection.close()
            raise
        if not response.isclosed():
            # The response holds the socket open for as long as it is itself.
            connection.sock.close()
        elif connection.sock and not self._is_closed:
            self._idle.append((connection, time.monotonic(), os.getpid()))
        else:
            connection.close()
        if failure:
            raise failure
        return outcome

    def _connection(self) -> HTTPConnection:
        if self._is_closed:
            raise StoreError("the handle is closed. Call graphknow.connect again.")
        while True:
            try:
                connection, since, process = self._idle.pop()
            except IndexError:
                break
            # An idle connection has something to read only if the server has closed it.
            arrivals = select.poll()
            arrivals.register(connection.sock, select.POLLIN)
            if process == os.getpid() and time.monotonic() - since < _IDLE and not arrivals.poll(0):
                return connection
            connection.close()
        connection = self._kind(*self._address, timeout=min(_CONNECT, self.timeout))
        try:
            connection.connect()
        except OSError as error:
            raise _NotDone(
                f"cannot reach {self.url}: {error.strerror or error}. Is `graphknow serve` running?"
            ) from None
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection

    def _failure(self, status: int, body: bytes) -> Exception:
        try:
            told = json.loads(body)
            name, message, position = told["error"], told["message"], told.get("position")
        except (KeyError, TypeError, ValueError):
            # A proxy's 503 does not say that nothing was done.
            return StoreError(f"{self.url} did not answer as graphknow does: {status} {shown(body)}.")
        if status == 503:
            return _NotDone(message)
        kind: type[GraphknowError] = error_class(name, _BY_STATUS.get(status, StoreError))
        return kind(message if position is None else message.partition(": ")[2], position)

    def close(self) -> None:
        for each in list(self.dependents):
            each.close()
        self._is_closed = True
        _close_all(self._idle)


def _close_all(idle: list[tuple[HTTPConnection, float, int]]) -> None:
    while idle:
        idle.pop()[0].close()
