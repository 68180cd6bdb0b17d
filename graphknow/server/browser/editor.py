"""The SPARQL editor, its answer, and the answer as a file. Queries run in the server's worker processes."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from io import StringIO
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox
from starlette.responses import Response

from graphknow.api import KnowledgeGraph
from graphknow.errors import Invalid, shown
from graphknow.formats.spreadsheet import inert
from graphknow.model.conditions import param_value
from graphknow.model.prefixed import spelt
from graphknow.model.templates import Parameter, Template
from graphknow.model.terms import Term, to_python
from graphknow.model.times import from_datetime
from graphknow.server.browser.page import EXPECTED, MENU, Context, Visit, draw, stored_query, visit_of
from graphknow.server.browser.template_helpers import is_number
from graphknow.server.exchange import Exchange
from graphknow.server.media import response_with

if TYPE_CHECKING:
    from graphknow.api.results import Written

SHOWN_ROWS = 500
# The fields of the URL that hold a template's parameters start with it.
_PARAMETER = "p."
_DOWNLOADS = {"csv": ("json", "ntriples"), "json": ("json", "json"), "ttl": (None, "turtle")}

_Row = Sequence[Term | None]


def editor(visit: Visit) -> Context:
    known = visit.kg.templates
    context = {"templates": known.list(), "prefixes": visit.kg.prefixes.list(), "chosen": None}
    chosen = visit.read("template", known.get)
    if not chosen:
        is_ready = visit["sparql"] and not visit["edit"]
        return context | {"sparql": visit["sparql"] or stored_query("example"), "is_ready": is_ready}
    values = _values(visit, chosen)
    if visit["edit"] and not visit.refused:
        # The copy has the values that were typed in place of its parameters.
        sparql, menu = visit.kg.sparql.bind(chosen.sparql, values), {name: visit[name] for name in MENU}
        copy = menu | {"sparql": sparql, "edit": "1", "history": "1" * chosen.history}
        visit.fields = {name: value for name, value in copy.items() if value}
        return context | {"sparql": sparql, "is_ready": False}
    is_ready = not visit.refused and all(each.name in values for each in chosen.parameters if each.required)
    return context | {"chosen": chosen, "is_ready": is_ready}


def _values(visit: Visit, template: Template) -> dict[str, object]:
    """Those of its parameters that are given, as a query binds them."""
    kg, values = visit.kg, {}

    def read(parameter: Parameter, text: str) -> object:
        return parameter.read(_typed(kg, parameter, text), kg.agent, from_datetime(visit.now))

    for parameter in template.parameters:
        if parameter.kind == "time":
            visit.pin(_PARAMETER + parameter.name)
        value = visit.read(_PARAMETER + parameter.name, partial(read, parameter))
        if value is not None:
            values[parameter.name] = value
    return values


def _typed(kg: KnowledgeGraph, parameter: Parameter, text: str) -> object:
    """A `value` is read as in a shell: 250 is a number, "250" is text, and <...> is an IRI."""
    if parameter.kind == "value":
        return param_value(text)
    return text if parameter.kind in ("text", "time", "number") else spelt(text, kg.prefixes.list)


async def _ask(exchange: Exchange, visit: Visit, formats: tuple[str | None, str | None]) -> Written:
    def read() -> dict[str, Any]:
        visit.enter()
        if not visit["template"]:
            return {"sparql": visit["sparql"], "history": visit.flag("history")}
        template = visit.kg.templates.get(visit["template"])
        known = {each.name: each for each in template.parameters}
        fields = (name for name in visit.fields if name.startswith(_PARAMETER))
        given: dict[str, Any] = {name.removeprefix(_PARAMETER): visit[name] for name in fields}
        given |= {name: _typed(visit.kg, known[name], given[name]) for name in given.keys() & known}
        return visit.kg.templates.bind(template.name, given)

    query = await exchange.in_thread(read)
    return await exchange.query(visit.kg, formats=formats, valid_at=visit.valid_at, **query)


def _table(written: Written) -> tuple[list[str], Iterator[_Row]]:
    """The rows must be read in this same thread."""
    if written.format == "ntriples":
        quads = ox.parse(written.body, ox.RdfFormat.N_TRIPLES)
        return ["subject", "predicate", "object"], (tuple(quad.triple) for quad in quads)
    results = ox.parse_query_results(written.body, ox.QueryResultsFormat.JSON)
    if isinstance(results, ox.QueryBoolean):
        return ["answer"], iter([[ox.Literal(bool(results))]])
    return [variable.value for variable in results.variables], map(tuple, results)


async def answer(exchange: Exchange) -> Response:
    visit = visit_of(exchange)

    def page(written: Written) -> Response:
        columns, rows = _table(written)
        first = [list(map(to_python, row)) for row in islice(rows, SHOWN_ROWS)]
        count = len(first) + sum(1 for _ in rows)
        is_bare = not count and not visit["template"]
        hints = visit.kg.why_empty(visit["sparql"], history=visit.flag("history")) if is_bare else []
        numbers = [all(v is None or is_number(v) for v in column) for column in zip(*first, strict=True)]
        context = {"columns": columns, "numbers": numbers, "rows": first, "count": count, "hints": hints}
        return draw("part_answer", visit, context | {"is_triples": written.format == "ntriples"})

    try:
        written = await _ask(exchange, visit, _DOWNLOADS["csv"])
        return await exchange.in_thread(lambda: page(written))
    except EXPECTED as error:
        return draw("part_problem", visit, {"problem": error})


async def download(exchange: Exchange) -> Response:
    visit = visit_of(exchange)
    format = visit["format"]
    if format not in _DOWNLOADS:
        raise Invalid(f"format: {shown(format)} is not one of {', '.join(_DOWNLOADS)}.")
    written = await _ask(exchange, visit, _DOWNLOADS[format])
    if format != "csv":
        return response_with(written)
    return Response(await exchange.in_thread(lambda: _for_spreadsheets(written)), media_type="text/csv")


def _for_spreadsheets(written: Written) -> bytes:
    columns, rows = _table(written)
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(_cell, row) for row in rows)
    # Without the mark, Excel does not read it as UTF-8.
    return text.getvalue().encode("utf-8-sig")


def _cell(term: Term | None) -> str:
    if isinstance(term, ox.Literal):
        return inert(term.value) if isinstance(to_python(term), str) else term.value
    return "" if term is None else term.value if isinstance(term, ox.NamedNode) else str(term)
