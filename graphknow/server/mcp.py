"""MCP over streamable HTTP, at /mcp, for the token's agent."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from importlib import import_module
from typing import TypeVar

from starlette.types import ASGIApp

from graphknow.errors import LimitExceeded
from graphknow.server.errors import Refusal
from graphknow.server.exchange import Exchange
from graphknow.server.forms import check_values

T = TypeVar("T")


async def answer(exchange: Exchange) -> ASGIApp:
    # The SDK takes a second to import, for which no other request should wait.
    await asyncio.to_thread(import_module, "graphknow.integrations.mcp.transport")
    from graphknow.integrations.mcp.tool import QUERY_SECONDS, Session
    from graphknow.integrations.mcp.transport import http_response

    service = exchange.service
    kg = await exchange.in_thread(lambda: exchange.handle(writes=True))
    session = Session(kg, service.settings.seconds(QUERY_SECONDS), service.settings.memory)

    async def run(tool: str, call: Callable[[], T]) -> T:
        try:
            return await (exchange.with_worker if tool == "query" else exchange.in_thread)(call)
        except Refusal as error:
            # As the tool's error, the model gets to read it.
            raise LimitExceeded(str(error)) from None

    return http_response(session, check_values(await exchange.body()), run)
