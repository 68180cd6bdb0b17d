"""Runs queries in the store's worker processes, without a thread in between."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from multiprocessing.reduction import send_handle
from typing import NamedTuple

from graphknow.errors import Invalid, shown
from graphknow.features.engine import Caller, Engine
from graphknow.graph.desk import Job
from graphknow.graph.request import Request, Written
from graphknow.graph.workers import Worker
from graphknow.server.burst import Burst, Left
from graphknow.server.settings import Settings
from graphknow.server.turns import Turns

# Only a query that has run for this long is worth watching for a client that has left.
_WATCHED_AFTER = 0.5

# What it gives ends when the client has left.
Gone = Callable[[], Awaitable[object]]


class Query(NamedTuple):
    """`formats` and `dataset` are those of a worker's `Request`."""

    sparql: str
    formats: tuple[str | None, str | None]
    params: Mapping[str, object] | None = None
    base: str | None = None
    history: bool = False
    timeout: float | None = None
    dataset: tuple[tuple[str, ...], tuple[str, ...]] | None = None


class Abandoned(Exception):
    """The client has gone, so nothing is sent."""


class Pool:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine = engine
        self._settings = settings
        self.turns = Turns(settings.workers, "queries")

    def request(self, caller: Caller, query: Query) -> Request:
        return Request(
            query.sparql,
            query.params,
            query.base,
            query.dataset,
            caller.agent,
            caller.as_of,
            query.history,
            query.formats,
            self._settings.max_result,
        )

    async def answer(self, caller: Caller, query: Query, gone: Gone) -> Written:
        async with self._asked(self.request(caller, query), caller.agent, query.timeout) as worker:
            await _readable(worker.connection.fileno(), gone)
            written: Written = worker.reply()
        return written

    async def lend(self, burst: Burst, client: int) -> Left:
        """`client` is the descriptor of a socket."""
        async with self._asked(burst, burst.pattern.request.agent, burst.pattern.timeout) as worker:
            send_handle(worker.connection, client, worker.process.pid)
            await _readable(worker.connection.fileno(), asyncio.Future)
            left: Left = worker.reply()
        return left

    @asynccontextmanager
    async def _asked(self, job: Job, agent: str | None, timeout: float | None) -> AsyncIterator[Worker]:
        settings, engine = self._settings, self._engine
        if timeout is not None and timeout <= 0:
            raise Invalid(f"timeout: expected a positive number of seconds, not {shown(timeout)}.")
        seconds = min(timeout or settings.timeout, settings.timeout)
        async with self.turns.of(agent):
            with engine.workers.asked(job, engine.ledger.clock(), seconds, settings.memory) as worker:
                yield worker


async def _readable(descriptor: int, gone: Gone) -> None:
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[bool] = loop.create_future()
    watchers = []

    def settle(is_ready: bool) -> None:
        if not outcome.done():
            outcome.set_result(is_ready)

    async def watch() -> None:
        await gone()
        settle(False)

    loop.add_reader(descriptor, settle, True)
    timer = loop.call_later(_WATCHED_AFTER, lambda: watchers.append(loop.create_task(watch())))
    try:
        if not await outcome:
            raise Abandoned
    finally:
        loop.remove_reader(descriptor)
        # uvloop has turned that off, and a large reply comes in parts.
        os.set_blocking(descriptor, True)
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()
