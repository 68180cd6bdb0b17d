"""A connection to NATS for blocking callers, which finds another server when its own is gone."""

from __future__ import annotations

import asyncio
import ipaddress
import os
import re
import selectors
import ssl
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from graphknow.cluster.address import AUTH_VARIABLE, Address, connect_options, is_host
from graphknow.errors import StoreError, Unreachable, needs_extra
from graphknow.model import jsontext

try:
    from nats import errors
    from nats.aio.client import Client, __version__
    from nats.aio.msg import Msg
except ImportError:
    raise StoreError(needs_extra("a store on NATS", "nats")) from None

# Pip checks the version only of those who ask for the extra.
if [int(number) for number in re.findall(r"\d+", __version__)] < [2, 17]:
    raise StoreError(
        f"nats-py {__version__} can send a password in clear to a tls:// address. Install 2.17 or later."
    )

T = TypeVar("T")
Reply = dict[str, Any]

_CANCEL_SECONDS = 0.05
_FIRST_WAIT_SECONDS = 1.0
_PAUSE_SECONDS = 0.05
_TRANSIENT = (errors.Error, OSError, TimeoutError)
_UNAVAILABLE = 503
# Newer servers also say that the same message id is still on its way, and that their queue is full.
_NOT_YET = (10158, 10167)
# These come with the status of an outage, or of a bad request, but waiting does not cure them.
_FULL = {
    10002: "the account's JetStream limits",
    10023: "max_file_store",
    10027: "the account's max_streams",
    10047: "max_file_store",
    10077: "the stream's max_bytes or max_msgs",
}
_STORE_FAILED = 10077
_DEFAULT_PORT = 4222


async def gather(calls: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `asyncio.gather`, but a failure stops the others."""
    first, *rest = calls
    if not rest:
        return [await first]
    tasks = [asyncio.ensure_future(call) for call in (first, *rest)]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


class LoopThread:
    """An event loop on its own thread. It does not survive a fork. `cleanup` runs when it closes."""

    def __init__(self, name: str, cleanup: Callable[[], Awaitable[None]]) -> None:
        self._pid = os.getpid()
        # The collector may close a dropped store on any thread, at any moment.
        self._closing = threading.RLock()
        self._closed = False
        # A forked child would share an epoll set with its parent, and could take sockets out of it.
        self._loop = asyncio.SelectorEventLoop(selectors.PollSelector())
        self._thread = threading.Thread(target=self._serve, args=(cleanup,), name=name, daemon=True)
        self._thread.start()

    def _serve(self, cleanup: Callable[[], Awaitable[None]]) -> None:
        self._loop.run_forever()
        self._loop.run_until_complete(cleanup())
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


class BrokerFull(StoreError):
    """The broker answers, but has no room."""


class _Server(NamedTuple):
    """`tls_name` is the name that its certificate must bear, if that is not its own."""

    host: str
    tls_name: str | None = None


def error_code(reply: Reply) -> int | None:
    return reply["error"].get("err_code", 0) if "error" in reply else None


class Broker(LoopThread):
    """Its coroutines run on a thread of its own: hand them to `run` or `start`."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.on_connect: list[Callable[[], object]] = []
        self.on_loss: list[Callable[[], object]] = []
        self._options = connect_options(address)
        self._servers = [_Server(host) for host in address.hosts]
        self._current = self._servers[0]
        self._failures = 0
        # Why the broker last refused a message, if it has stored none since.
        self._full: str | None = None
        self._tls_error: Exception | None = None
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self._subscriptions: dict[str, Callable[[Msg], Awaitable[None]]] = {}
        self._last_error: Exception | None = None
        super().__init__("graphknow-nats", self._disconnect)

    async def _disconnect(self) -> None:
        self.on_loss.clear()
        await self._drop(self._client)

    async def subscribe(self, subject: str, receive: Callable[[Msg], Awaitable[None]]) -> None:
        """For every connection from now on. What is published between two of them is missed."""
        async with self._connecting:
            self._subscriptions[subject] = receive
            if self._client:
                with suppress(*_TRANSIENT):
                    await self._client.subscribe(subject, cb=receive)

    async def publish(self, subject: str, data: bytes) -> None:
        """Publishes if there is a connection, and does not care whether it arrives."""
        if self._client:
            with suppress(*_TRANSIENT):
                await self._client.publish(subject, data)

    async def retry(self, attempt: Callable[[Client, float], Awaitable[T]]) -> T:
        """Repeats `attempt(client, seconds)` until it succeeds or the address's timeout is over."""
        deadline, wait = time.monotonic() + self.address.timeout, _FIRST_WAIT_SECONDS
        cause = "no answer"
        while (left := deadline - time.monotonic()) > 0:
            client = self._client
            try:
                if client is None or not client.is_connected:
                    client = None
                    async with asyncio.timeout(left):
                        client = await self._connect(wait)
                return await attempt(client, min(wait, deadline - time.monotonic()))
            except TimeoutError:
                await self._drop_if_silent(client, min(wait, deadline - time.monotonic()))
                wait = min(2 * wait, 4 * _FIRST_WAIT_SECONDS + self.address.timeout / 10)
            except _TRANSIENT as error:
                cause = _described(error)
            self._check_permitted()
            await asyncio.sleep(_PAUSE_SECONDS)
        if self._full and self._client and self._client.is_connected:
            # The full servers of a cluster elect no leader, and then do not say why.
            raise BrokerFull(f"{self._full} Since then it has not answered ({cause}).")
        raise Unreachable(
            f"{self.address} has not answered in {self.address.timeout:g} s ({cause}). "
            "Check that most of its servers are running, with JetStream on and room to store."
        )

    async def request(self, subject: str, data: bytes, headers: dict[str, str] | None = None) -> Reply:
        """JetStream's reply, which may be a refusal. The request may have arrived more than once."""

        async def attempt(client: Client, seconds: float) -> Reply:
            reply: Reply = jsontext.loads(
                (await client.request(subject, data, seconds, headers=headers)).data
            )
            self._check_room(reply)
            if reply.get("error", {}).get("code") == _UNAVAILABLE or error_code(reply) in _NOT_YET:
                raise errors.Error(reply["error"].get("description"))
            return reply

        return await self.retry(attempt)

    def _check_room(self, reply: Reply) -> None:
        code = error_code(reply)
        if "seq" in reply and code is None:
            self._full = None
        elif code in _FULL:
            cause = reply["error"].get("description", "")
            # This code also covers a store that is closing or failing.
            if code != _STORE_FAILED or re.search("maximum|no space|quota", cause):
                cure = f"Raise {_FULL[code]}, or free some space."
                self._full = f"{self.address}: the broker is full ({cause}). {cure}"
                raise BrokerFull(self._full)

    async def api(self, call: str, request: object, *expected: int) -> Reply:
        """A call of JetStream's API. A refusal raises, unless its code is `expected`."""
        return self.checked(await self.request(f"$JS.API.{call}", jsontext.dumps(request)), *expected)

    def checked(self, reply: Reply, *expected: int) -> Reply:
        if error_code(reply) not in (None, *expected):
            raise StoreError(f"{self.address}: the broker refuses: {reply['error'].get('description')}.")
        return reply

    async def message_limit(self) -> int:
        async def read(client: Client, seconds: float) -> int:
            return client.max_payload

        return await self.retry(read)

    async def _connect(self, seconds: float) -> Client:
        async with self._connecting:
            if self._client and self._client.is_connected:
                return self._client
            if self._client:
                self._add_discovered(self._client)
            await self._drop(self._client)
            # The next attempt starts with the next server.
            server, client = self._servers.pop(0), Client()
            self._servers.append(server)
            self._last_error = None
            try:
                async with asyncio.timeout(2 * seconds):
                    await client.connect(
                        f"{self.address.scheme}://{server.host}",
                        tls_hostname=server.tls_name,
                        error_cb=self._note,
                        closed_cb=self._lost,
                        allow_reconnect=False,
                        max_reconnect_attempts=1,
                        reconnect_time_wait=0,
                        name="graphknow",
                        no_echo=True,
                        # Replies hold private facts, and brokers often let anyone listen to _INBOX.
                        inbox_prefix=self.address.subject("reply"),
                        **self._options,
                    )
                for subject, receive in self._subscriptions.items():
                    await client.subscribe(subject, cb=receive)
            except BaseException as error:
                await self._drop(client)
                if isinstance(error, _TRANSIENT):
                    self._refuse_if_lasting(server, error)
                    raise self._last_error or error from None
                raise
            self._client, self._current = client, server
            self._failures, self._tls_error = 0, None
            self._add_discovered(client)
            # nats-py has no public way to the server's description of itself.
            if "tls" in self._options and "cluster" in client._server_info and not client.discovered_servers:
                with suppress(*_TRANSIENT, ValueError):
                    await asyncio.wait_for(self._add_from_greeting(), seconds)
        for call in self.on_connect:
            call()
        return client

    def _add(self, servers: Iterable[_Server]) -> None:
        self._servers[:0] = [server for server in servers if server not in self._servers]

    @property
    def _tls_name(self) -> str:
        return self._current.tls_name or _split(self._current.host)[0]

    def _add_discovered(self, client: Client) -> None:
        """Servers advertise IP addresses, while certificates mostly bear the name that led to the cluster."""
        name = None if _is_ip(self._tls_name) else self._tls_name
        self._add(
            _Server(url.netloc, name if _is_ip(url.hostname or "") else None)
            for url in client.discovered_servers
        )

    async def _add_from_greeting(self) -> None:
        """With TLS, nats-server 2.9 lists its peers only in the clear greeting, which nats-py discards.

        Anyone on the way could forge that list. So these servers get credentials only after they have shown
        a certificate for the name that is trusted already.
        """
        reader, writer = await asyncio.open_connection(*_split(self._current.host))
        try:
            greeting = jsontext.loads((await reader.readline()).removeprefix(b"INFO "))
        finally:
            writer.close()
        listed = greeting.get("connect_urls") if isinstance(greeting, dict) else None
        hosts = listed if isinstance(listed, list) else []
        self._add(_Server(host, self._tls_name) for host in map(str, hosts) if is_host(host))

    async def _note(self, error: Exception) -> None:
        self._last_error = error

    async def _lost(self) -> None:
        if self._client and self._client.is_closed:
            for call in self.on_loss:
                call()

    def _refuse_if_lasting(self, server: _Server, error: Exception) -> None:
        if "authorization violation" in str(error).lower():
            raise StoreError(
                f"{self.address}: the broker refuses the credentials, or needs some. "
                f"Give user:password or a token in the address, or in {AUTH_VARIABLE}."
            ) from None
        is_named = server.host in self.address.hosts and server.tls_name is None
        if is_named and (isinstance(error, ssl.SSLError) or "secure connection" in str(error)):
            self._tls_error = error
        self._failures += 1
        # One server's bad certificate is no reason to give up on the others.
        if self._tls_error and self._failures >= len(self._servers):
            cause, self._failures, self._tls_error = _described(self._tls_error), 0, None
            raise StoreError(
                f"{self.address}: TLS fails ({cause}). Check the options ca, cert and key."
            ) from None

    def _check_permitted(self) -> None:
        if "permissions violation" in str(self._last_error).lower():
            error, self._last_error = self._last_error, None
            raise StoreError(f"{self.address}: {_described(error)}. Allow it in the broker's settings.")

    async def _drop_if_silent(self, client: Client | None, seconds: float) -> None:
        """A machine that has lost power or its network closes no socket."""
        if client and seconds > 0:
            try:
                await client.flush(seconds)  # type: ignore[arg-type]
            except _TRANSIENT:
                await self._drop(client)

    async def _drop(self, client: Client | None) -> None:
        if client and not client.is_closed:
            with suppress(*_TRANSIENT):
                await asyncio.wait_for(client.close(), _FIRST_WAIT_SECONDS)


def _split(host: str) -> tuple[str, int]:
    url = urlsplit(f"//{host}")
    return url.hostname or "", url.port or _DEFAULT_PORT


def _is_ip(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _described(error: Exception | None) -> str:
    if isinstance(error, errors.NoRespondersError):
        return "the stream has no leader"
    if isinstance(error, ConnectionError):
        return "no connection"
    return str(error).removeprefix("nats: ") or type(error).__name__
