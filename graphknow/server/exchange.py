"""One request of a known caller, and what the server has for answering it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.types import Receive, Scope

from graphknow.api import KnowledgeGraph
from graphknow.errors import Invalid
from graphknow.server import settings
from graphknow.server.auth import Auth, Bearer
from graphknow.server.errors import Abandoned, Refusal, overloaded
from graphknow.server.forms import form_of
from graphknow.server.limiter import Limiter

if TYPE_CHECKING:
    from graphknow.api.results import Subscription, Written

T = TypeVar("T")


def takes_branch(operation: str) -> bool:
    """Those that manage branches stand outside them all, and must work when the server's own is gone."""
    return not operation.startswith("branches.")


class Service:
    """What all requests share."""

    def __init__(self, operator: KnowledgeGraph, chosen: settings.Settings) -> None:
        self.settings = chosen
        self.auth = Auth(operator, chosen)
        self.queries = Limiter(chosen.workers, "queries")
        self.threads = ThreadPoolExecutor(settings.THREADS, "graphknow-call")
        self.running: set[Future[Any]] = set()
        self.calls = Limiter(settings.THREADS, "requests")
        self.large = Limiter(2, "large requests")
        self.streams = Limiter(settings.STREAMS, "streams", waiting=0)
        self.requests: set[asyncio.Task[Any]] = set()
        # Those of remote handles, by token and key, and the threads that wait for their next changes.
        self.subscriptions: dict[tuple[str, str], Subscription] = {}
        self.polled: set[tuple[str, str]] = set()
        self.poll_threads = ThreadPoolExecutor(settings.STREAMS, "graphknow-poll")
        self.body_bytes = 0
        self.is_draining = False


class Exchange:
    __slots__ = ("_held_bytes", "_is_large", "bearer", "has_called", "headers", "receive", "scope", "service")

    def __init__(
        self, service: Service, bearer: Bearer, scope: Scope, headers: dict[str, str], receive: Receive
    ) -> None:
        self.service = service
        self.bearer = bearer
        self.scope = scope
        self.headers = headers
        self.receive = receive
        self.has_called = False
        self._held_bytes = 0
        self._is_large = False

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    def handle(
        self,
        as_of: str | None = None,
        branch: str | None = None,
        *,
        writes: bool = False,
        agent: str | None = None,
        operation: str = "",
    ) -> KnowledgeGraph:
        """In `branch`, else in the URL's or the server's. Only a request that `writes` makes one."""
        kg = self.bearer.kg if agent is None else self.bearer.kg.as_agent(agent)
        branch = self._usual_branch() if branch is None else branch
        if branch is not None and takes_branch(operation):
            kg = kg.branch(branch, create=writes)
        return kg if as_of is None else kg.at(as_of)

    def _usual_branch(self) -> str | None:
        query = self.scope["query_string"]
        named = form_of(query).get("branch", []) if b"branch" in query else []
        if len(named) > 1:
            raise Invalid("branch: it is given twice. Keep one.")
        return named[0] if named else self.service.settings.branch

    async def body(self) -> bytes:
        if self.scope["method"] not in ("POST", "PUT"):
            return b""
        if self.headers.get("content-encoding", "identity").lower() != "identity":
            raise Refusal(415, "the body is compressed. Send it as it is.", {"Accept-Encoding": "identity"})
        service, chunks = self.service, []
        self._check_size(int(self.headers.get("content-length", 0)))
        while True:
            try:
                async with asyncio.timeout(settings.SILENCE):
                    message = await self.receive()
            except TimeoutError:
                raise Refusal(
                    408, "the body stopped coming. Send it again.", {"Connection": "close"}
                ) from None
            if message["type"] == "http.disconnect":
                raise Abandoned
            chunks.append(message.get("body", b""))
            self._held_bytes += len(chunks[-1])
            service.body_bytes += len(chunks[-1])
            self._check_size(self._held_bytes)
            if not message.get("more_body"):
                if self._held_bytes > settings.LARGE_BODY:
                    await service.large.take(self.bearer.kg.agent)
                    self._is_large = True
                return b"".join(chunks)
            if service.body_bytes > settings.BODIES * service.settings.max_body:
                raise overloaded("large requests")

    def _check_size(self, size: int) -> None:
        if size > (most := self.service.settings.max_body):
            raise Refusal(413, f"the body is over the limit of {most:,} bytes. Send it in parts.")

    async def gone(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass

    async def in_thread(self, call: Callable[[], T]) -> T:
        async with self.service.calls.of(self.bearer.kg.agent):
            self.has_called = True
            running = self.service.threads.submit(call)
            self.service.running.add(running)
            running.add_done_callback(self.service.running.discard)
            return await asyncio.wrap_future(running)

    async def with_worker(self, call: Callable[[], T]) -> T:
        """For a call that passes its work to a worker process, and so needs a query's turn."""
        async with self.service.queries.of(self.bearer.kg.agent):
            return await self.in_thread(call)

    async def query(self, kg: KnowledgeGraph, *, timeout: float | None = None, **query: Any) -> Written:
        """Within the server's limits. It is stopped if the client leaves."""
        limits = self.service.settings
        seconds = limits.seconds(timeout)
        async with self.service.queries.of(kg.agent):
            return await kg.sparql.serialize(
                **query,
                timeout=seconds,
                memory=limits.memory,
                max_bytes=limits.max_result,
                abandoned=self.gone,
            )

    def end(self) -> None:
        self.service.body_bytes -= self._held_bytes
        if self._is_large:
            self.service.large.give_back(self.bearer.kg.agent)
