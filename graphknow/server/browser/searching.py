"""Search by words, by filters, or by both."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from graphknow.errors import Invalid
from graphknow.model import jsontext
from graphknow.model.filters import Filters
from graphknow.model.results.hit import Hit
from graphknow.model.standing import STATES
from graphknow.server.browser.drawing import EXPECTED, Context, beside_form
from graphknow.server.browser.visit import Visit


def search(visit: Visit) -> Context:
    states = [("", "Any live one"), *((state, state.capitalize()) for state in STATES)]
    return {"states": states, **beside_form(lambda: _results(visit))}


def _results(visit: Visit) -> Context:
    kg, words, filters = visit.kg, visit["q"].strip(), _filters(visit)
    if words:
        hits = kg.search(words, visit.limit(), **filters)
    else:
        hits = [Hit(each.id, 0, each.graph, each) for each in kg.find(limit=visit.limit(), **filters)]
    hints = kg.why_empty(**filters) if not hits and not (words and kg.find(limit=1, **filters)) else []
    return {"page": visit.page(hits), "hints": hints, "filters": filters, "named": _named(visit, words)}


def _named(visit: Visit, words: str) -> str | None:
    """What was typed, if it is the IRI of something."""
    with suppress(*EXPECTED):
        if words and " " not in words:
            kg = visit.kg
            subjects = (each.subject for each in kg.find(subject=words, history=True, limit=1))
            return next(subjects, None) or next(
                (at.iri for at in kg.registry.resolve(words, history=True)), None
            )
    return None


def _filters(visit: Visit) -> dict[str, Any]:
    filters: dict[str, Any] = {name: visit[name].strip() for name in Filters.__annotations__ if visit[name]}
    if "min_confidence" in filters:
        filters["min_confidence"] = _json_or_text(filters["min_confidence"])
    if "where" in filters:
        field, equals, value = filters["where"].partition("=")
        if not equals:
            raise Invalid("field: expected a name, = and a value, such as year=1999.")
        filters["where"] = {field.strip(): _json_or_text(value.strip())}
    return filters


def _json_or_text(text: str) -> Any:
    with suppress(Invalid):
        return jsontext.parse(text)
    return text
