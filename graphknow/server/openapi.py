"""The OpenAPI document, made from the table of routes."""

from __future__ import annotations

from functools import cache
from importlib.metadata import version
from typing import Any

from starlette.responses import Response

from graphknow.model.formats.rdf_formats import FORMATS
from graphknow.model.jsonout import render
from graphknow.server import protocol
from graphknow.server.exchange import Exchange
from graphknow.server.failures import JSON
from graphknow.server.forms import DIRECT, FORM, MEDIA_TYPES
from graphknow.server.kinds import KINDS, Kind
from graphknow.server.operation import Operation
from graphknow.server.operations import SECTIONS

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
_RDF: Json = {syntax.media_type: {"schema": {"type": "string"}} for syntax in FORMATS.values()}
_CONTENTS: dict[str, Json] = {"query": _ANSWERS, "download": _RDF, "events": {"text/event-stream": {}}}


async def answer(exchange: Exchange) -> Response:
    return Response(_text(), media_type=JSON)


@cache
def _text() -> str:
    return render(document())


def document() -> Json:
    paths = {each.path: _path(each, section) for section, listed in SECTIONS.items() for each in listed}
    failure = {"content": {JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "graphknow",
            "version": version("graphknow"),
            "description": "Each route calls the library's method of the same name, as the token's agent.",
        },
        "security": [{"bearer": []}, {"basic": []}],
        "paths": {"/sparql": _sparql(), **paths},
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


def _schema(kind: Kind, default: object = None) -> Json:
    return kind.schema | ({"default": default} if isinstance(default, str | int | float) else {})


def _in_query(name: str, kind: Kind, *, required: bool = False, default: object = None) -> Json:
    schema: Json = {"schema": _schema(kind, default)}
    form = {"content": {JSON: schema}} if dict in kind.types else schema
    return {"name": name, "in": "query", "required": required, **form}


def _path(operation: Operation, section: str) -> Json:
    kinds, defaults = operation.kinds, operation.defaults
    in_query = {
        "parameters": [
            _in_query(name, kind, required=name in operation.required, default=defaults.get(name))
            for name, kind in kinds.items()
        ]
    }
    schema = {
        "type": "object",
        "properties": {name: _schema(kind, defaults.get(name)) for name, kind in kinds.items()},
        "required": operation.required,
        "additionalProperties": False,
    }
    posted: Json = {
        "requestBody": {"required": bool(operation.required), "content": {JSON: {"schema": schema}}}
    }
    if operation.form == "upload":
        posted = {**in_query, "requestBody": {"required": True, "content": _RDF}}
    return {
        method.lower(): {
            "operationId": operation.name.replace(".", "_") + "_by_url" * (method == "GET"),
            "tags": [section],
            "description": operation.description,
            **(in_query if method == "GET" else posted),
            "responses": _responses(_CONTENTS.get(operation.form, {JSON: {}})),
        }
        for method in operation.methods
    }


def _sparql() -> Json:
    graphs, text = Kind((list,), "Graphs, in place of the query's own FROM clauses."), KINDS["sparql"]
    options = [
        *(_in_query(name, graphs) for name in protocol.DATASET),
        *(_in_query(name, KINDS[name]) for name in protocol.OPTIONS),
    ]
    form = {"type": "object", "properties": dict.fromkeys(DIRECT.values(), text.schema)}
    bodies = {FORM: {"schema": form}, **{name: {"schema": text.schema} for name in DIRECT}}
    return {
        "get": {
            "operationId": "sparql_by_url",
            "tags": ["SPARQL"],
            "description": "A query by the SPARQL 1.1 Protocol. Without parameters, the service description.",
            "parameters": [_in_query("query", text), *options],
            "responses": _responses(_ANSWERS),
        },
        "post": {
            "operationId": "sparql",
            "tags": ["SPARQL"],
            "description": "A query, or for the operator an update, by the SPARQL 1.1 Protocol.",
            "parameters": options,
            "requestBody": {"required": True, "content": bodies},
            "responses": _responses({**_ANSWERS, JSON: {}}),
        },
    }
