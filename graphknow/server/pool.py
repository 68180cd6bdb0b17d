"""Runs queries in the store's worker processes, without a thread in between."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from graphknow.errors import Invalid, shown
from graphknow.features.engine import Caller
from graphknow.graph.request import Request, Written
from graphknow.server.settings import Settings
from graphknow.server.turns import Turns

# Only a query that has run for this long is worth watching for a client that has left.
_WATCHED_AFTER = 0.5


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
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = Turns(settings.workers, "queries")

    async def answer(self, caller: Caller, query: Query, gone: Callable[[], Awaitable[object]]) -> Written:
        """`gone()` ends when the client has left."""
        settings, engine = self._settings, caller.engine
        if query.timeout is not None and query.timeout <= 0:
            raise Invalid(f"timeout: expected a positive number of seconds, not {shown(query.timeout)}.")
        seconds = min(query.timeout or settings.timeout, settings.timeout)
        request = Request(
            query.sparql,
            query.params,
            query.base,
            query.dataset,
            caller.agent,
            caller.as_of,
            query.history,
            query.formats,
            settings.max_result,
        )
        await self._turns.take(caller.agent)
        try:
            with engine.workers.asked(request, engine.ledger.clock(), seconds, settings.memory) as worker:
                await _readable(worker.connection.fileno(), gone)
                written: Written = worker.reply()
            return written
        finally:
            self._turns.give_back(caller.agent)


async def _readable(descriptor: int, gone: Callable[[], Awaitable[object]]) -> None:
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
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()
