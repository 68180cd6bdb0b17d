"""The SPARQL 1.1 Protocol, at /sparql."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

import pyoxigraph as ox
from starlette.responses import Response

from graphknow.api import wire
from graphknow.errors import Invalid
from graphknow.model.jsonout import render
from graphknow.server.errors import JSON, Refusal
from graphknow.server.exchange import Exchange
from graphknow.server.forms import Fields, form_of, text_of
from graphknow.server.media import CONTENT_TYPES, negotiate, not_acceptable, response_with
from graphknow.server.routes import API_ROUTES, from_url
from graphknow.sparql.results import Triples, serialize

FORM = "application/x-www-form-urlencoded"
DIRECT = {"application/sparql-query": "query", "application/sparql-update": "update"}
OPTIONS = {
    name: API_ROUTES["query"].parameters[name]
    for name in ("history", "timeout", "as_of", "branch", "valid_at", "scenario", "infer")
}
USING = ("using-graph-uri", "using-named-graph-uri")
DATASET = ("default-graph-uri", "named-graph-uri")

_DESCRIPTION = """
@prefix sd: <http://www.w3.org/ns/sparql-service-description#> .
@prefix format: <http://www.w3.org/ns/formats/> .
[] a sd:Service ;
    sd:endpoint <> ;
    sd:supportedLanguage sd:SPARQL11Query, sd:SPARQL11Update ;
    sd:feature sd:UnionDefaultGraph ;
    sd:defaultEntailmentRegime <http://www.w3.org/ns/entailment/Simple> ;
    sd:resultFormat format:SPARQL_Results_JSON, format:SPARQL_Results_XML, format:SPARQL_Results_CSV,
        format:SPARQL_Results_TSV, format:Turtle, format:N-Triples, format:RDF_XML, format:JSON-LD .
"""


async def answer(exchange: Exchange) -> Response:
    scope = exchange.scope
    media_type = exchange.media_type if scope["method"] == "POST" else None
    if media_type not in (None, FORM, *DIRECT):
        raise Refusal(415, f"send the Content-Type {', '.join(DIRECT)} or {FORM}.")
    fields = _fields(scope["query_string"], media_type, await exchange.body())
    formats = negotiate(exchange.headers.get("accept", ""))
    if not fields and media_type is None:
        return _description(exchange, formats[1])
    if len(fields.get("query", [])) + len(fields.get("update", [])) != 1:
        raise Invalid("send one query: as ?query=, in a form, or as the body of application/sparql-query.")
    # Clients add parameters of their own, such as format and output, so unknown ones are let pass.
    options: dict[str, Any] = {
        name: wire.checked(parameter, from_url(parameter, fields[name]))
        for name, parameter in OPTIONS.items()
        if name in fields
    }
    if "update" in fields:
        return await _update(exchange, fields, options.get("timeout"), options.get("branch"))
    kg = exchange.handle(options.pop("as_of", None), options.pop("branch", None))
    default, named = (list(filter(None, fields.get(name, ()))) for name in DATASET)
    dataset = (default, named) if default or named else None
    return response_with(
        await exchange.query(kg, sparql=fields["query"][0], formats=formats, dataset=dataset, **options)
    )


def _fields(query_string: bytes, media_type: str | None, body: bytes) -> Fields:
    """`media_type` is FORM or one of DIRECT, or None for a GET."""
    fields = form_of(query_string) if query_string else {}
    if media_type:
        more = form_of(body) if media_type == FORM else {DIRECT[media_type]: [text_of(body)]}
        for name, values in more.items():
            fields.setdefault(name, []).extend(values)
    return fields


async def _update(exchange: Exchange, fields: Fields, timeout: float | None, branch: str | None) -> Response:
    if exchange.scope["method"] != "POST":
        raise Invalid("update: it changes the store. Send it with POST.")
    for name in (*DATASET, "history", "as_of", "valid_at", "scenario", "infer"):
        if name in fields:
            raise Invalid(
                f"{name}: an update does not take it. Name graphs with using-graph-uri, WITH, USING or GRAPH."
            )
    seconds = exchange.service.settings.seconds(timeout)
    default, named = (list(filter(None, fields.get(name, ()))) for name in USING)
    changed = await exchange.with_worker(
        lambda: exchange.handle(branch=branch, writes=True).update(
            fields["update"][0], timeout=seconds, using=default, using_named=named
        )
    )
    return Response(render(changed), media_type=JSON)


def _description(exchange: Exchange, format: str | None) -> Response:
    url = f"{exchange.scope['scheme']}://{quote(exchange.headers['host'], ':[]')}/sparql"
    try:
        quads = list(ox.parse(_DESCRIPTION, ox.RdfFormat.TURTLE, base_iri=url))
    except ValueError:
        raise Invalid("the Host header is malformed. Send a name or an address, and a port.") from None
    triples = Triples([quad.triple for quad in quads])
    if format is None:
        raise not_acceptable()
    return Response(serialize(triples, format), media_type=CONTENT_TYPES[format])
