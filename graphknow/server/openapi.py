"""The OpenAPI document, made from the operations."""

from __future__ import annotations

from functools import cache
from importlib.metadata import version
from typing import Any

from starlette.responses import Response

from graphknow.api import wire
from graphknow.api.operations import Parameter
from graphknow.formats.rdf_formats import FORMATS
from graphknow.model.jsonout import render
from graphknow.server import graph_store
from graphknow.server.errors import JSON
from graphknow.server.exchange import Exchange
from graphknow.server.media import MEDIA_TYPES
from graphknow.server.routes import API_ROUTES, Route
from graphknow.server.sparql import DATASET, DIRECT, FORM, OPTIONS, USING

Json = dict[str, Any]

FAILURES = {
    400: "The arguments or the SPARQL break a rule (`Invalid`, `QueryError`).",
    401: "The token is missing, unknown, expired or revoked.",
    403: "The caller may not do this (`Denied`), or the request comes from another origin or host name.",
    404: "It does not exist, or the caller may not read it (`NotFound`).",
    406: "The answer cannot come in a format that was asked for.",
    409: "It clashes with what the store holds (`Conflict`), or with another agent's intent (`Busy`).",
    413: "The body is too large.",
    415: "The body's Content-Type or encoding is not one that the route takes.",
    422: "A limit on size, time or memory was passed (`LimitExceeded`). No part of the answer is sent.",
    500: "The store cannot be read or written (`StoreError`). A write may have been done.",
    503: "Overload, or no broker. Nothing was done. Try again after `Retry-After` seconds.",
}
_ERROR = {
    "type": "object",
    "required": ["error", "message"],
    "properties": {
        "error": {"type": "string", "description": "The class of the failure."},
        "message": {"type": "string", "description": "What is wrong, and the cure."},
        "position": {"type": "integer", "description": "The index, from 0, of the record at fault."},
    },
}
_ANSWERS: Json = {name: {} for name in MEDIA_TYPES.values()}
_FILE = {"schema": {"type": "string"}}
_RDF: Json = {syntax.media_type: _FILE for syntax in FORMATS.values()}
_CONTENTS: dict[str, Json] = {"query": _ANSWERS, "download": _RDF, "events": {"text/event-stream": {}}}
_REMARKS = {
    "query": "The answer is W3C SPARQL JSON, in which triples are rows, unless `format` says otherwise.",
    "upload": "Here the file is the body, as its Content-Type or `format` says. Arguments go in the URL.",
    "download": "Here the file is the answer. It is TriG unless `format` names another syntax.",
    "events": "Here each change is a server-sent event. The header Last-Event-ID takes the place of `after`.",
}


async def answer(exchange: Exchange) -> Response:
    return Response(_text(), media_type=JSON)


@cache
def _text() -> str:
    return render(document())


def document() -> Json:
    paths = {route.path: _path(route) for route in API_ROUTES.values()}
    failure = {"content": {JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "graphknow",
            "version": version("graphknow"),
            "description": "Each route calls the library's method of the same name, as the token's agent.",
        },
        "security": [{"bearer": []}, {"basic": []}],
        "paths": {"/sparql": _sparql(), "/graphs": _graph_store(), **paths},
        "components": {
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "basic": {"type": "http", "scheme": "basic", "description": "The token is the password."},
            },
            "schemas": {"Error": _ERROR},
            "responses": {str(status): {"description": text, **failure} for status, text in FAILURES.items()},
        },
    }


def _responses(content: Json) -> Json:
    failures = {str(status): {"$ref": f"#/components/responses/{status}"} for status in FAILURES}
    return {"200": {"description": "The result.", "content": content}, **failures}


def _in_url(parameter: Parameter) -> Json:
    schema: Json = {"schema": wire.schema(parameter)}
    form = {"content": {JSON: schema}} if dict in parameter.types else schema
    return {"name": parameter.key, "in": "query", "required": parameter.required, **form}


def _path(route: Route) -> Json:
    parameters, operation, form = route.parameters, route.operation, route.form or "json"
    in_url = {"parameters": [_in_url(each) for each in parameters.values()]}
    schema = {
        "type": "object",
        "properties": {key: wire.schema(each) for key, each in parameters.items()},
        "required": [key for key, each in parameters.items() if each.required],
        "additionalProperties": False,
    }
    posted: Json = {
        "requestBody": {"required": bool(schema["required"]), "content": {JSON: {"schema": schema}}}
    }
    if form == "upload":
        content = dict.fromkeys(route.uploads, _FILE)
        posted = {**in_url, "requestBody": {"required": True, "content": content}}
    return {
        method.lower(): {
            "operationId": route.name.replace(".", "_") + "_by_url" * (method == "GET"),
            "tags": [operation.area.__name__.removesuffix("Api")],
            "description": f"{operation.description}\n\n{_REMARKS.get(form, '')}".strip(),
            **(in_url if method == "GET" else posted),
            "responses": _responses(_CONTENTS.get(form, {JSON: {}})),
        }
        for method in route.methods
    }


def _sparql() -> Json:
    text = {"type": "string", "description": "The SPARQL text."}
    graphs = {"type": "array", "description": "Graphs, in place of the query's own FROM clauses."}
    options = [
        *({"name": name, "in": "query", "schema": graphs} for name in DATASET),
        *map(_in_url, OPTIONS.values()),
    ]
    form = {"type": "object", "properties": dict.fromkeys(DIRECT.values(), text)}
    bodies = {FORM: {"schema": form}, **{name: {"schema": text} for name in DIRECT}}
    return {
        "get": {
            "operationId": "sparql_by_url",
            "tags": ["SPARQL"],
            "description": "A query by the SPARQL 1.1 Protocol. Without parameters, the service description.",
            "parameters": [{"name": "query", "in": "query", "schema": text}, *options],
            "responses": _responses(_ANSWERS),
        },
        "post": {
            "operationId": "sparql",
            "tags": ["SPARQL"],
            "description": "A query or an update, by the SPARQL 1.1 Protocol.",
            "parameters": [*options, *({"name": name, "in": "query", "schema": graphs} for name in USING)],
            "requestBody": {"required": True, "content": bodies},
            "responses": _responses({**_ANSWERS, JSON: {}}),
        },
    }


def _graph_store() -> Json:
    names = {"graph": "A graph's IRI or name.", "default": "In place of `graph`: the common graph."}
    parameters = [
        {"name": name, "in": "query", "schema": {"type": "string", "description": text}}
        for name, text in names.items()
    ]
    body = {"requestBody": {"required": True, "content": {name: _RDF[name] for name in graph_store.SYNTAXES}}}
    written = {"201": {"description": "The graph is new."}, "204": {"description": "Done."}}
    descriptions = {
        "get": "The graph's triples, by the Graph Store Protocol.",
        "put": "Swaps the graph's loaded RDF for the body.",
        "post": "Adds the body's triples to the graph.",
        "delete": "Removes the graph's loaded RDF.",
    }
    return {
        method: {
            "operationId": f"{method}_graph",
            "tags": ["SPARQL"],
            "description": description,
            "parameters": parameters,
            **(body if method in ("put", "post") else {}),
            "responses": _responses(_RDF) | ({} if method == "get" else written),
        }
        for method, description in descriptions.items()
    }
