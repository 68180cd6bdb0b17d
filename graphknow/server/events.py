"""Changes as server-sent events."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Receive, Scope, Send

from graphknow.errors import GraphknowError
from graphknow.model.jsonout import render
from graphknow.server import settings
from graphknow.server.errors import Refusal, response_to
from graphknow.server.exchange import Exchange
from graphknow.server.routes import Route

if TYPE_CHECKING:
    from collections.abc import AsyncGenerator

    from graphknow.api.results import Subscription

_HEADERS = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]


async def answer(route: Route, exchange: Exchange) -> ASGIApp:
    given = route.arguments(exchange.scope["query_string"], b"")
    # A client that reconnects asks for the same URL, so the header is the later of the two.
    if last := exchange.headers.get("last-event-id"):
        given["after"] = last
    streams, agent = exchange.service.streams, exchange.bearer.kg.agent

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        async with streams.of(agent):
            subscription = await exchange.in_thread(
                lambda: route.operation.call(route.handle(exchange, given), **given)
            )
            async with subscription, aclosing(_events(subscription, exchange)) as events:
                await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
                await _send_all(events, send)

    return respond


async def _send_all(events: AsyncIterator[str], send: Send) -> None:
    # A client that has stopped reading must not keep its stream.
    with suppress(TimeoutError):
        async for text in events:
            async with asyncio.timeout(settings.SILENCE):
                await send({"type": "http.response.body", "body": text.encode(), "more_body": True})
        await send({"type": "http.response.body"})


async def _events(subscription: Subscription, exchange: Exchange) -> AsyncGenerator[str]:
    # An id without data is no event, but a client that reconnects before the first will miss nothing.
    yield f"id: {await asyncio.to_thread(lambda: subscription.position)}\n\n"
    gone, coming = asyncio.ensure_future(exchange.gone()), asyncio.ensure_future(anext(subscription, None))
    sent_at = time.monotonic()
    try:
        while True:
            await asyncio.wait(
                [gone, coming], timeout=settings.TOKEN_CHECK, return_when=asyncio.FIRST_COMPLETED
            )
            if gone.done() or exchange.service.is_draining:
                return
            # After the change was read, so nothing that was written after a revocation is sent.
            await exchange.service.auth.bearer_of(exchange.bearer.secret)
            if coming.done():
                if (change := coming.result()) is None:
                    return
                coming = asyncio.ensure_future(anext(subscription, None))
                yield f"id: {change.position}\ndata: {render(change)}\n\n"
            elif time.monotonic() - sent_at > settings.HEARTBEAT:
                sent_at = time.monotonic()
                yield ":\n\n"
    except (Refusal, GraphknowError) as error:
        yield f"event: error\ndata: {bytes(response_to(error).body).decode()}\n\n"
    finally:
        gone.cancel()
        coming.cancel()
