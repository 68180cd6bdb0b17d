"""Answers a route of the table: reads the arguments, calls the library, and writes what it gives."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from pyoxigraph import RdfFormat
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp

from graphknow.api import KnowledgeGraph
from graphknow.errors import LimitExceeded
from graphknow.features.following.subscription import read_seconds
from graphknow.graph.request import too_large
from graphknow.model.formats.rdf_formats import FORMATS
from graphknow.model.jsonout import render
from graphknow.server import arguments, settings
from graphknow.server.adapters import Download
from graphknow.server.exchange import Exchange
from graphknow.server.failures import JSON, Refusal
from graphknow.server.media import response_with
from graphknow.server.operation import Operation
from graphknow.server.pool import Query

UPLOADS = {syntax.media_type: name for name, syntax in FORMATS.items()}


async def answer(operation: Operation, exchange: Exchange) -> ASGIApp:
    body = await exchange.body()
    if operation.form == "query":
        ask = partial(_query, operation, exchange, body)
        is_quick = operation.name == "query" and len(body) < 2**16
        kg, query = ask() if is_quick else await exchange.in_thread(ask)
        return response_with(await exchange.service.pool.answer(kg._caller, query, exchange.gone))
    run = exchange.with_worker if "timeout" in operation.kinds else exchange.in_thread
    return await run(partial(_call, operation, exchange, body))


def _read(operation: Operation, exchange: Exchange, body: bytes) -> tuple[KnowledgeGraph, dict[str, Any]]:
    """The handle and the arguments, with every time within the server's limit."""
    given, pool = arguments.read(operation, exchange.scope["query_string"], body), exchange.service.pool
    if "wait" in given:
        seconds = read_seconds(given["wait"], "wait")
        given["wait"] = pool.seconds(seconds) if seconds else None
    if "timeout" in operation.kinds:
        given["timeout"] = pool.seconds(given.get("timeout"))
    return exchange.handle(given.pop("as_of", None)), given


def _query(operation: Operation, exchange: Exchange, body: bytes) -> tuple[KnowledgeGraph, Query]:
    kg, given = _read(operation, exchange, body)
    return kg, operation.call(kg, given)


def _call(operation: Operation, exchange: Exchange, body: bytes) -> Response:
    if operation.form == "upload":
        kg, given = _read(operation, exchange, b"")
        given["format"] = given.get("format") or _syntax(exchange.media_type)
        return Response(render(operation.call(kg, given, body)), media_type=JSON)
    kg, given = _read(operation, exchange, body)
    if operation.form == "download":
        return _download(operation.call(kg, given))
    return _json(operation, kg, given, exchange.service.settings.max_result)


def _json(operation: Operation, kg: KnowledgeGraph, given: dict[str, Any], max_bytes: int) -> Response:
    if "limit" in operation.kinds:
        limit = given.get("limit", operation.defaults["limit"])
        if limit is None or limit > settings.LIST_ITEMS:
            given["limit"] = settings.LIST_ITEMS + 1
    result = operation.call(kg, given)
    if "limit" in given and isinstance(result, list) and len(result) > settings.LIST_ITEMS:
        raise LimitExceeded(
            f"the answer has over {settings.LIST_ITEMS:,} items, so none is sent. Pass a limit or filters."
        )
    body = render(result).encode()
    # A write has been done by now, and must not look refused.
    if operation.reads and len(body) > max_bytes:
        raise too_large(max_bytes)
    return Response(body, media_type=JSON)


def _syntax(media_type: str) -> str:
    syntax = RdfFormat.from_media_type(media_type)
    if syntax is None or syntax.media_type not in UPLOADS:
        raise Refusal(415, f"send one of these as the Content-Type, or pass ?format=: {', '.join(UPLOADS)}.")
    return UPLOADS[syntax.media_type]


def _download(download: Download) -> Response:
    headers = {
        "Content-Length": str(os.fstat(download.file.fileno()).st_size),
        "Content-Disposition": f'attachment; filename="{download.name}"',
    }
    return StreamingResponse(_chunks(download.file), headers=headers, media_type=download.media_type)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(settings.MIB), b"")
