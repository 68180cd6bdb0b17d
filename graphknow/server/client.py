"""/client, where a remote handle's calls arrive with their Python values whole. See api/client.py.

The library checks the values, as it does for a local caller. Here they are only kept from naming a file.
"""

from __future__ import annotations

import asyncio
import inspect
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from io import BytesIO
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from graphknow.api import KnowledgeGraph, codec
from graphknow.api.operations import Operation
from graphknow.errors import Conflict, GraphknowError, Invalid, NotFound, shown
from graphknow.formats.tables import Cells
from graphknow.model.source import Upload
from graphknow.server import settings
from graphknow.server.errors import Refusal
from graphknow.server.exchange import Exchange
from graphknow.server.forms import check_values
from graphknow.server.routes import API_ROUTES, Route

if TYPE_CHECKING:
    from graphknow.api.results import Subscription

_ROUTES = {route.operation.attribute: route for route in API_ROUTES.values()}
_ENDED = "the server has ended this subscription. Subscribe again."
_MALFORMED = "the request is not one of graphknow.connect. Other clients use the routes under /api/."


class _Request(ExitStack):
    """A call's message, and its files in a folder that goes when the block ends."""

    def __init__(self, exchange: Exchange, body: bytes) -> None:
        super().__init__()
        self._exchange, self._names = exchange, dict[str, str]()
        self._line, _, rest = body.partition(b"\n")
        self._rest = memoryview(rest)

    def read(self) -> None:
        message = codec.loads(check_values(self._line), {"file": self._upload, "cells": _cells})
        kinds = {
            "call": str,
            "arguments": dict,
            "with": list,
            "intent": list,
            "subscription": str,
            "download": str,
        }
        if not isinstance(message, dict) or "call" not in message:
            raise Invalid(_MALFORMED)
        if any(not isinstance(message[key], kind) for key, kind in kinds.items() if key in message):
            raise Invalid(_MALFORMED)
        self.message, self.call = message, message["call"]
        # A remote handle has made its branch already.
        self.kg = self._exchange.handle(
            message.get("as_of"), message.get("branch"), agent=message.get("agent"), operation=self.call
        )

    def scratch(self, known_as: str) -> Path:
        """A new path with the file's own name, which may tell its syntax. Errors give the client's name."""
        name = Path(known_as).name
        if name in ("", "..") or "\0" in name or len(os.fsencode(name)) > 255:
            raise Invalid(f"{shown(known_as)} is not the path of a file.")
        path = Path(self.enter_context(TemporaryDirectory(prefix="graphknow-")), name)
        self._names[str(path)] = known_as
        return path

    def _upload(self, parts: list[Any]) -> Upload | BytesIO:
        known_as, source, size = parts
        if (
            len(self._names) >= settings.FILES
            or not 0 <= size <= len(self._rest)
            or not isinstance(source, str | None)
        ):
            raise Invalid(f"send at most {settings.FILES:,} files at once, each of them whole.")
        content, self._rest = self._rest[:size], self._rest[size:]
        if known_as is None:
            return BytesIO(content)
        path = self.scratch(known_as)
        path.write_bytes(content)
        return Upload(path, source)

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        super().__exit__(kind, error, traceback)
        if isinstance(error, GraphknowError):
            for path, name in self._names.items():
                error.cause = error.cause.replace(path, name)


def _cells(parts: list[Any]) -> Cells:
    columns, rows = parts
    return Cells(list(columns), partial(iter, [list(row) for row in rows]))


async def answer(exchange: Exchange) -> ASGIApp:
    body = await exchange.body()
    with _Request(exchange, body) as request:
        request.read() if len(body) < 2**16 else await exchange.in_thread(request.read)
        if "subscription" in request.message:
            return await _follow(exchange, request)
        if "intent" in request.message:
            return await exchange.in_thread(lambda: _reply(_intent(request)))
        if request.call == "now":
            kg = request.kg.at(request.message["at"]) if "at" in request.message else request.kg
            return await exchange.in_thread(lambda: _reply(kg.now()))
        if (route := _ROUTES.get(request.call)) is None:
            raise Invalid(f"the server has no operation {shown(request.call)}. Upgrade it.")
        given = _checked(route.operation, request.message.get("arguments", {}))
        if route.form == "events":
            return _subscribe(exchange, lambda: _run(route.operation, request.kg, given))
        route.limit_times(given, exchange.service.settings)
        if route.form == "query":
            return await _query(exchange, request.kg, given)
        run = exchange.with_worker if "timeout" in route.parameters else exchange.in_thread
        return await run(lambda: _call(route, request, given, exchange.service.settings))


def _checked(operation: Operation, given: dict[str, Any]) -> dict[str, Any]:
    parameters = operation.signature.parameters
    for name, value in given.items():
        if name not in parameters or name == "self":
            raise Invalid(f"{operation.attribute} has no argument {shown(name)} on this server. Upgrade it.")
        kind = parameters[name].kind
        if kind is inspect.Parameter.VAR_KEYWORD and (
            not isinstance(value, dict) or value.keys() & parameters.keys() - {name}
        ):
            raise Invalid(_MALFORMED)
        if kind is inspect.Parameter.VAR_POSITIONAL and not isinstance(value, tuple):
            raise Invalid(_MALFORMED)
    for name in operation.paths:
        required = {each.name for each in operation.parameters.values() if each.required}
        values = given[name] if isinstance(given.get(name), list) else [given.get(name)]
        # Given nothing, `contexts.add` would fetch its URL.
        allowed = (Upload, BytesIO, Cells, dict, bytes, *([] if name in required else [type(None)]))
        if not all(isinstance(each, allowed) for each in values):
            raise Invalid(
                f"{name}: give a file or a JSON object. A server opens no file or URL that a client names."
            )
    return given


def _run(operation: Operation, kg: KnowledgeGraph, given: dict[str, Any]) -> Any:
    method = attrgetter(operation.attribute)(kg)
    bound = inspect.BoundArguments(operation.signature, {"self": None, **given})
    arguments, keywords = bound.args, bound.kwargs
    try:
        operation.signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise Invalid(f"{operation.attribute}: {error}.") from None
    return method(*arguments[1:], **keywords)


def _reply(value: object, rest: bytes = b"") -> Response:
    return Response(codec.dumps(codec.result(value)) + rest, media_type=codec.MEDIA_TYPE)


def _call(route: Route, request: _Request, given: dict[str, Any], limits: settings.Settings) -> Response:
    if route.form != "download":
        result = route.bounded(lambda: _run(route.operation, request.kg, given), given)
        return route.within_size(_reply(result), limits)
    path = request.scratch(request.message.get("download", ""))
    line = codec.dumps(codec.result(_run(route.operation, request.kg, given | {"path": path})))
    file, size = path.open("rb"), path.stat().st_size

    def chunks() -> Iterator[bytes]:
        with file:
            yield line
            yield from iter(lambda: file.read(settings.MIB), b"")

    return StreamingResponse(
        chunks(), headers={"Content-Length": str(len(line) + size)}, media_type=codec.MEDIA_TYPE
    )


async def _query(exchange: Exchange, kg: KnowledgeGraph, given: dict[str, Any]) -> Response:
    if "name" in given:
        given |= await exchange.in_thread(lambda: kg.templates.bind(given.pop("name"), given.get("params")))
    if "sparql" not in given:
        raise Invalid(_MALFORMED)
    written = await exchange.query(kg, formats=("json", "ntriples"), **given)
    return _reply(written.format, written.body)


def _intent(request: _Request) -> object:
    if request.call not in ("renew", "release") or len(request.message["intent"]) != 4:
        raise Invalid(_MALFORMED)
    iri, graph, *holder = request.message["intent"]
    held = (each for each in request.kg.intents(iri, graph=graph) if [each.agent, each.since] == holder)
    if intent := next(held, None):
        if request.call == "renew":
            return intent.renew(*request.message.get("with", ())[:1])
        intent.release()
    elif request.call == "renew":
        raise Conflict(
            f"the intent on {iri} has ended, and others may have written since. "
            "Call intend again, and read afresh."
        )
    return None


def _subscribe(exchange: Exchange, subscribe: Callable[[], Subscription]) -> ASGIApp:
    """The subscription lasts as long as this response, so one whose client has died frees its name."""
    service, key = exchange.service, (exchange.bearer.secret, secrets.token_hex(16))

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": True})

        async with service.streams.of(exchange.bearer.kg.agent):
            subscription = service.subscriptions[key] = await exchange.in_thread(subscribe)
            gone, sent_at = asyncio.ensure_future(exchange.gone()), time.monotonic()
            try:
                position = await exchange.in_thread(lambda: subscription.position)
                await send(
                    {"type": "http.response.start", "status": 200, "headers": [(b"x-accel-buffering", b"no")]}
                )
                await write(codec.dumps([key[1], position]))
                with suppress(Refusal):
                    while not (gone.done() or service.is_draining):
                        await service.auth.bearer_of(exchange.bearer.secret)
                        if time.monotonic() - sent_at > settings.HEARTBEAT:
                            sent_at = time.monotonic()
                            await write(b"\n")
                        await asyncio.wait([gone], timeout=settings.TOKEN_CHECK)
                await send({"type": "http.response.body"})
            finally:
                gone.cancel()
                del service.subscriptions[key]
                await asyncio.to_thread(subscription.close)

    return respond


async def _follow(exchange: Exchange, request: _Request) -> Response:
    service, key = exchange.service, (exchange.bearer.secret, request.message["subscription"])
    if (subscription := service.subscriptions.get(key)) is None:
        raise NotFound(_ENDED)
    argument = next(iter(request.message.get("with", ())), None)
    actions: dict[str, Callable[[], object]] = {
        "poll": lambda: subscription.poll(argument or 0),
        "position": lambda: subscription.position,
        "done": subscription.done,
        "fail": lambda: subscription.fail(argument) if subscription.name else None,
        "put_back": lambda: subscription.__exit__(None, None, None),
        "stop": subscription.stop,
        "close": subscription.close,
    }
    if request.call not in actions:
        raise Invalid(_MALFORMED)
    if request.call != "poll":
        return _reply(await exchange.in_thread(actions[request.call]))
    if key in service.polled:
        raise Conflict("another thread or task is reading this subscription. Let only one read it.")
    service.polled.add(key)
    try:
        # A wait must not take one of the few threads for calls.
        change = await asyncio.wrap_future(service.poll_threads.submit(actions["poll"]))
    finally:
        service.polled.discard(key)
    # After the change was read, so nothing that was written after a revocation is sent.
    await service.auth.bearer_of(exchange.bearer.secret)
    if key not in service.subscriptions:
        raise NotFound(_ENDED)
    return _reply(change)
