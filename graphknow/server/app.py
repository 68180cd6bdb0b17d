"""The ASGI application: checks who asks, finds the route, and turns a failure into a response."""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Match, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphknow.api import KnowledgeGraph
from graphknow.errors import did_you_mean, shown
from graphknow.server import browser, client, events, graph_store, mcp, openapi, sparql
from graphknow.server.auth import origins_of
from graphknow.server.errors import Abandoned, Refusal, cut_off, response_to
from graphknow.server.exchange import Exchange, Service
from graphknow.server.media import DATA_HEADERS
from graphknow.server.routes import API_ROUTES
from graphknow.server.settings import HEAD_BYTES, Settings


class Endpoint(NamedTuple):
    methods: tuple[str, ...]
    answer: Callable[[Exchange], Awaitable[ASGIApp]]


ROUTES = {
    "/sparql": Endpoint(("GET", "POST"), sparql.answer),
    **{path: Endpoint(("GET",), answer) for path, answer in browser.views().items()},
    "/view/act": Endpoint(("GET", "POST"), browser.PAGES["/act"]),
    "/graphs": Endpoint(graph_store.METHODS, graph_store.answer),
    "/client": Endpoint(("POST",), client.answer),
    "/mcp": Endpoint(("POST",), mcp.answer),
    "/openapi.json": Endpoint(("GET",), openapi.answer),
    **{
        each.path: Endpoint(
            each.methods, partial(events.answer, each) if each.form == "events" else each.answer
        )
        for each in API_ROUTES.values()
    },
}


class App:
    """Everything but the browser's own files, which hold nothing of the store, wants a token."""

    def __init__(self, kg: KnowledgeGraph, settings: Settings | None = None) -> None:
        self.service = Service(kg, settings or Settings())
        self._pages = Router(browser.routes(), redirect_slashes=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        exchange, has_begun = None, False
        if task := asyncio.current_task():
            self.service.requests.add(task)
            task.add_done_callback(self.service.requests.discard)

        async def send_data(message: Message) -> None:
            nonlocal has_begun
            if not has_begun:
                has_begun, message["headers"] = True, [*message.get("headers", ()), *DATA_HEADERS]
            await send(message)

        try:
            auth, route = self.service.auth, ROUTES.get(scope["path"])
            _check_head(scope)
            auth.check_host(headers)
            if route is None and self._is_page(scope):
                has_begun = True
                return await self._pages(scope, receive, send)
            auth.check_origin(headers)
            exchange = Exchange(self.service, await auth.identify(headers), scope, headers, receive)
            response = await _checked(route, scope).answer(exchange)
            await response(scope, receive, send_data)
        except Abandoned:
            pass
        except asyncio.CancelledError:
            if not self.service.is_draining:
                raise
            if not has_begun:
                await response_to(cut_off(was_running=bool(exchange and exchange.has_called)))(
                    scope, receive, send_data
                )
        except Exception as error:
            if has_begun:
                raise
            is_operator = exchange is not None and exchange.bearer.kg.agent is None
            refusal = response_to(error, for_operator=is_operator)
            # Its frames and its future refer to each other, and would keep the body until a full collection.
            traceback.clear_frames(error.__traceback__)
            error.__traceback__ = error.__context__ = None
            await refusal(scope, receive, send_data)
        finally:
            if exchange:
                exchange.end()

    def _is_page(self, scope: Scope) -> bool:
        if scope["path"].startswith("/api/") or scope["method"] not in ("GET", "HEAD"):
            return False
        return any(route.matches(scope)[0] == Match.FULL for route in self._pages.routes)


def with_cors(app: App, settings: Settings) -> ASGIApp:
    """Lets the pages of the allowed origins send a token and read the answers. No cookie is involved."""
    if not settings.allowed_origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=origins_of(settings),
        allow_methods=("GET", "HEAD", "POST", "PUT", "DELETE"),
        allow_headers=("Authorization", "Content-Type", "Last-Event-ID"),
        allow_private_network=True,
    )


def _check_head(scope: Scope) -> None:
    headers = sum(len(name) + len(value) for name, value in scope["headers"])
    if len(scope["raw_path"]) + len(scope["query_string"]) + headers > HEAD_BYTES:
        raise Refusal(431, f"the URL and headers are over {HEAD_BYTES:,} bytes. Send a long query with POST.")


def _checked(route: Endpoint | None, scope: Scope) -> Endpoint:
    path, method = scope["path"], scope["method"]
    if route is None:
        cure = did_you_mean(path[:100], ROUTES) or " /openapi.json lists them."
        raise Refusal(404, f"there is no route {shown(path)}.{cure}")
    # A stream has no end, and so no head to give by itself.
    is_head = method == "HEAD" and "GET" in route.methods and path != API_ROUTES["subscribe"].path
    if method not in route.methods and not is_head:
        allowed = {"Allow": ", ".join(route.methods)}
        raise Refusal(405, f"{path} takes {' or '.join(route.methods)}, not {method}.", allowed)
    return route
