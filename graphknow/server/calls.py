"""Answers a route of the table: reads the arguments, calls the library, and writes what it gives."""

from __future__ import annotations

import os
from collections.abc import Iterator
from io import BytesIO
from typing import IO, Any

from pyoxigraph import RdfFormat
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp

from graphknow.api import KnowledgeGraph
from graphknow.errors import LimitExceeded
from graphknow.graph.request import too_large
from graphknow.model.jsonout import render
from graphknow.model.rdf_formats import FORMATS
from graphknow.model.times import SECOND, parse_duration
from graphknow.server import arguments, settings
from graphknow.server.adapters import Download
from graphknow.server.exchange import Exchange
from graphknow.server.failures import JSON, Refusal
from graphknow.server.media import response_with
from graphknow.server.operation import Operation

UPLOADS = {syntax.media_type: name for name, syntax in FORMATS.items()}


async def answer(operation: Operation, exchange: Exchange) -> ASGIApp:
    body, limits = await exchange.body(), exchange.service.settings
    is_upload = operation.form == "upload"

    def call() -> Any:
        given = arguments.read(operation, exchange.scope["query_string"], b"" if is_upload else body)
        kg = exchange.handle(given.pop("as_of", None))
        if given.get("wait"):
            given["wait"] = min(parse_duration(given["wait"], "wait") / SECOND, limits.timeout)
        if operation.form == "json":
            return _json(operation, kg, given, limits.max_result)
        if is_upload:
            given["format"] = given.get("format") or _syntax(exchange.media_type)
            return Response(render(operation.call(kg, given, BytesIO(body))), media_type=JSON)
        result = operation.call(kg, given)
        return _download(result) if operation.form == "download" else (kg, result)

    if operation.form != "query":
        response: Response = await exchange.in_thread(call)
        return response
    is_quick = operation.name == "query" and len(body) < 2**16
    kg, query = call() if is_quick else await exchange.in_thread(call)
    return response_with(await exchange.service.pool.answer(kg._caller, query, exchange.gone))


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
