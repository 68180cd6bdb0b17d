"""The SPARQL 1.1 Graph Store Protocol, at /graphs: one graph, read or written as an RDF file."""

from __future__ import annotations

from contextlib import suppress

import pyoxigraph as ox
from starlette.responses import Response

from graphknow.api import KnowledgeGraph
from graphknow.errors import Invalid, NotFound
from graphknow.formats.rdf_formats import FORMATS
from graphknow.model.iri import COMMON_GRAPH, graph_iri
from graphknow.model.source import Upload
from graphknow.server.errors import Refusal
from graphknow.server.exchange import Exchange
from graphknow.server.forms import form_of
from graphknow.server.media import negotiate, not_acceptable
from graphknow.server.routes import download, scratch_file

METHODS = ("GET", "PUT", "POST", "DELETE")
# A syntax that names graphs could write to others than the one in the URL.
SYNTAXES = {FORMATS[name].media_type: name for name in ("turtle", "ntriples", "rdfxml")}


async def answer(exchange: Exchange) -> Response:
    method, fields = exchange.scope["method"], form_of(exchange.scope["query_string"])
    kg = await exchange.in_thread(lambda: exchange.handle(writes=method not in ("GET", "HEAD")))
    named = fields.get("graph", [])
    if len(named) + len(fields.get("default", [])) != 1:
        raise Invalid("name one graph: ?graph=IRI, or ?default for the common graph.")
    graph = graph_iri(named[0], kg.agent) if named else COMMON_GRAPH
    if method == "DELETE":
        await exchange.in_thread(lambda: kg.graphs.drop(graph))
        return Response(status_code=204)
    if method in ("GET", "HEAD"):
        if (format := negotiate(exchange.headers.get("accept", ""))[1]) is None:
            raise not_acceptable()
        return await exchange.in_thread(lambda: _read(kg, graph, format))
    syntax = ox.RdfFormat.from_media_type(exchange.media_type)
    if syntax is None or syntax.media_type not in SYNTAXES:
        raise Refusal(415, f"send one of these as the Content-Type: {', '.join(SYNTAXES)}.")
    body = await exchange.body()
    return await exchange.in_thread(lambda: _write(kg, graph, body, syntax, replace=method == "PUT"))


def _read(kg: KnowledgeGraph, graph: str, format: str) -> Response:
    with scratch_file("the export") as path:
        kg.export(path, graph, format)
        return download(path.open("rb"), FORMATS[format])


def _write(kg: KnowledgeGraph, graph: str, body: bytes, syntax: ox.RdfFormat, *, replace: bool) -> Response:
    existed = any(each.iri == graph for each in kg.graphs.list())
    with scratch_file("the body") as path:
        path.write_bytes(body)
        try:
            changed = kg.load(
                Upload(path, None), graph, replace=replace, format=SYNTAXES[syntax.media_type], base=graph
            )
        except Invalid as error:
            # `load` takes an empty file for a failed download. Here it is the way to empty a graph.
            if "holds no triples" not in error.cause:
                raise
            with suppress(NotFound):
                kg.graphs.drop(graph)
            return Response(status_code=204)
    return Response(status_code=204 if existed or not changed.added else 201)
