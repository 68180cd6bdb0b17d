"""The fact browser.

A page's own URL gives a shell that holds nothing of the store. Its script sends the token to the same URL
under /view/, where the page is drawn for the token's agent.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

from graphknow.server.browser import (
    actions,
    editor,
    entity,
    lineage,
    lists,
    neighbourhood,
    nodes,
    overview,
    proof,
)
from graphknow.server.browser.page import drawn
from graphknow.server.exchange import Exchange

View = Callable[[Exchange], Awaitable[Response]]

_STATIC = Path(__file__).parent / "static"
_SHELL = _STATIC / "shell.html"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-cache",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

PAGES: dict[str, View] = {
    "/": drawn("overview", overview.overview),
    "/health": drawn("health"),
    "/log": drawn("log", lists.log),
    "/search": drawn("search", lists.search),
    "/node": drawn("node", nodes.node),
    "/lineage": drawn("lineage", lineage.lineage),
    "/conflicts": drawn("conflicts"),
    "/sharing": drawn("sharing", lists.sharing),
    "/registry": drawn("registry", lists.registry),
    "/query": drawn("query", editor.editor),
    "/duplicates": drawn("duplicates"),
    "/branches": drawn("branches", lists.branches),
    "/why": drawn("why", proof.why),
    "/act": actions.act,
}
# What a page fetches once it is shown, because it may be slow or it changes.
_PARTS: dict[str, View] = {
    "/counts": drawn("part_counts", overview.counts),
    "/feed": drawn("part_feed", overview.feed),
    "/checks": drawn("part_checks", overview.checks),
    "/offenders": drawn("part_offenders", overview.offenders),
    "/found": drawn("part_found", lineage.found),
    "/suggestions": drawn("part_suggestions", overview.suggestions),
    "/disputes": drawn("part_disputes", lists.conflicts),
    "/links": drawn("part_links", nodes.links),
    "/values": drawn("part_values", entity.values),
    "/neighbourhood": drawn("part_neighbourhood", neighbourhood.neighbourhood),
    "/copies": drawn("part_copies", lists.copies),
    "/namesakes": drawn("part_namesakes", lists.namesakes),
    "/answer": editor.answer,
    "/download": editor.download,
}


def views() -> dict[str, View]:
    """The routes that read the store, and so want a token."""
    return {"/view" + path: view for path, view in (PAGES | _PARTS).items()}


def routes() -> list[BaseRoute]:
    """The browser's own files."""
    assets = {f"/static/{file.name}": file for file in _STATIC.iterdir() if file.suffix in _MEDIA_TYPES}
    files = dict.fromkeys(PAGES, _SHELL) | assets
    return [Route(path, partial(_send, file)) for path, file in files.items()]


async def _send(file: Path, request: Request) -> Response:
    return FileResponse(file, headers=_HEADERS, media_type=_MEDIA_TYPES[file.suffix])
