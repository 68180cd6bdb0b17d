"""Reads an operation's arguments from a query string and a JSON body."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from graphknow.errors import Invalid, did_you_mean, shown
from graphknow.model import jsontext
from graphknow.model.iri import IRI
from graphknow.model.terms import Literal
from graphknow.server.forms import form_of, text_of
from graphknow.server.kinds import Kind
from graphknow.server.operation import Operation


def from_texts(name: str, kind: Kind, texts: list[str]) -> Any:
    """A value in a query string is text if it may be, and else JSON. A list may repeat its name."""
    if len(texts) > 1:
        if list not in kind.types:
            raise Invalid(f"{name}: it is given twice. Keep one.")
        return texts
    if str in kind.types and list not in kind.types:
        return texts[0]
    if dict in kind.types and texts[0].startswith("{"):
        try:
            return jsontext.parse(texts[0])
        except Invalid as error:
            raise Invalid(f"{name}: {error.cause}") from None
    with suppress(Invalid):
        if type(value := jsontext.parse(texts[0])) in kind.types:
            return value
    return texts if list in kind.types else texts[0]


def checked(name: str, kind: Kind, value: Any) -> Any:
    if type(value) is float and value.is_integer() and kind.types == (int,):
        return int(value)
    if type(value) not in kind.types:
        raise Invalid(f"{name}: expected {kind.in_words}, not {shown(value)}.")
    return jsontext.capture({name: value})[0][name] if type(value) is str and not value.isascii() else value


def read(operation: Operation, query: bytes, body: bytes) -> dict[str, Any]:
    """null is the same as leaving an argument out, unless its kind says otherwise."""
    given = jsontext.parse(text_of(body)) if body.strip() else {}
    if not isinstance(given, dict):
        raise Invalid(f"the body must be a JSON object with the arguments of {operation.usage}.")
    form, kinds = form_of(query), operation.kinds
    for name in (*given, *form):
        if name not in kinds:
            cure = did_you_mean(name, kinds) or f" Give those of {operation.usage}."
            raise Invalid(f"{operation.name} has no argument {shown(name)}.{cure}")
    for name, texts in form.items():
        if name in given:
            raise Invalid(f"{name}: it is given in both the URL and the body. Keep one.")
        given[name] = from_texts(name, kinds[name], texts)
    arguments = {
        name: checked(name, kinds[name], value)
        for name, value in given.items()
        if value is not None or type(None) in kinds[name].types
    }
    for name in operation.required:
        if name not in arguments:
            raise Invalid(f"{name}: it is missing. Give the arguments of {operation.usage}.")
    if "params" in arguments:
        arguments["params"] = {name: _term(name, value) for name, value in arguments["params"].items()}
    return arguments


def _term(name: str, value: Any, depth: int = 0) -> object:
    """A parameter of a query. A list may hold the rows of VALUES."""
    if isinstance(value, list) and depth < 2:
        return [_term(name, each, depth + 1) for each in value]
    if not isinstance(value, Mapping | list):
        return value
    if isinstance(value, Mapping) and all(isinstance(part, str) for part in value.values()):
        if value.keys() == {"@id"}:
            return IRI(value["@id"])
        if value.keys() in ({"@value"}, {"@value", "@type"}, {"@value", "@language"}):
            return Literal(value["@value"], value.get("@language"), value.get("@type"))
    raise Invalid(
        f'parameter {shown(name)}: {shown(value)} is not a term. Write an IRI as {{"@id": "..."}}, and a '
        'literal as a plain value, or as {"@value": "..."} with "@type" or "@language".'
    )
