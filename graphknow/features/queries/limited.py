"""Queries for a server's clients. They run in worker processes, within limits on time, memory and size."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress

from graphknow.caller import Caller
from graphknow.errors import QueryError
from graphknow.features.queries.searching import as_text, prepared
from graphknow.model.iri import graph_iri
from graphknow.sparql.guard import prepare
from graphknow.sparql.request import Request, Written
from graphknow.sparql.results import Answer, Rows
from graphknow.sparql.tokens import scan
from graphknow.sparql.workers import Worker

# Only a query that has run for this many seconds is worth watching for a client that has left.
_WATCHED_AFTER = 0.5

# What it gives ends when the client has left.
Abandoned = Callable[[], Awaitable[object]]


def head(
    caller: Caller, sparql: str, rows: int, history: bool, timeout: float, memory: int
) -> tuple[Answer, bool]:
    # It refuses what is too long to scan.
    prepare(sparql)
    whole = prepared(caller, sparql, None, None, history)
    outermost = {token.text for token in scan(sparql).tokens if not token.inside}
    if "SELECT" in outermost and outermost.isdisjoint(("LIMIT", "VALUES")):
        # An error should point into the text that the caller wrote.
        with suppress(QueryError):
            limited = prepared(caller, f"{sparql}\nLIMIT {rows:d}", None, None, history)
            answer = caller.answer(limited, history=history, timeout=timeout, memory=memory)
            return answer, not isinstance(answer, Rows) or len(answer) < rows
    return caller.answer(whole, history=history, timeout=timeout, memory=memory), True


def request_for(
    caller: Caller,
    sparql: str,
    params: Mapping[str, object] | None,
    base: str | None,
    dataset: tuple[Sequence[str], Sequence[str]] | None,
    history: bool,
    formats: tuple[str | None, str | None],
    max_bytes: int,
) -> Request:
    graphs = None
    if dataset:
        default, named = (tuple(str(graph_iri(name, caller.agent)) for name in names) for names in dataset)
        graphs = default, named
    asked = caller.agent, caller.as_of, history
    return Request(sparql, params, base, graphs, *asked, formats, max_bytes, caller.outlook, caller.branch)


async def serialize(
    caller: Caller, request: Request, timeout: float, memory: int, abandoned: Abandoned | None
) -> Written:
    """The event loop waits on the worker's pipe, so no thread stands in between."""
    if "search" in str(request.sparql):
        graphs = request.dataset[0] if request.dataset else None
        asked = request.sparql, request.params, request.base, request.history, graphs
        sparql, params = await asyncio.to_thread(as_text, caller, *asked)
        request = request._replace(sparql=sparql, params=params)
    engine = caller.engine
    with engine.workers.asked(request, engine.ledger.clock(), timeout, memory) as worker:
        watcher = abandoned and asyncio.create_task(_stop_when(abandoned, worker))
        try:
            await _readable(worker.connection.fileno())
        finally:
            if watcher:
                watcher.cancel()
        written: Written = worker.reply()
    return written


async def _readable(descriptor: int) -> None:
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(descriptor)
        # uvloop has turned that off, and a large reply comes in parts.
        os.set_blocking(descriptor, True)


async def _stop_when(abandoned: Abandoned, worker: Worker) -> None:
    """Ends the query's time. A worker ignores that while it builds its graph, which the next query needs."""
    await asyncio.sleep(_WATCHED_AFTER)
    await abandoned()
    while True:
        worker.process.send_signal(signal.SIGALRM)
        await asyncio.sleep(_WATCHED_AFTER)
