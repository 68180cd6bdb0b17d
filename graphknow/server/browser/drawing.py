"""Fills a template for a request, and turns an expected failure into a page that says what to do."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.responses import HTMLResponse, Response

from graphknow import errors
from graphknow.model.iri import COMMON_GRAPH
from graphknow.server.browser import wording
from graphknow.server.browser.visit import Visit
from graphknow.server.exchange import Exchange
from graphknow.server.failures import STATUSES
from graphknow.server.forms import form_of

if TYPE_CHECKING:
    from jinja2 import Environment

Context = dict[str, Any]
# A StoreError is not one of them: its message may name the store's files.
EXPECTED = tuple(STATUSES)


@cache
def _templates() -> Environment:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(wording.FILTERS)
    environment.tests.update(wording.TESTS)
    environment.globals["COMMON_GRAPH"] = COMMON_GRAPH
    return environment


def visit_of(exchange: Exchange) -> Visit:
    form = form_of(exchange.scope["query_string"])
    fields = {name: values[-1] for name, values in form.items()}
    return Visit(exchange.handle(), exchange.scope["path"].removeprefix("/view"), fields)


def draw(template: str, visit: Visit, context: Mapping[str, Any], status: int = 200) -> Response:
    html = _templates().get_template(f"{template}.html").render(context, visit=visit, url=visit.url)
    return HTMLResponse(html, status)


def drawn(
    template: str, gather: Callable[[Visit], Context] = lambda visit: {}
) -> Callable[[Exchange], Awaitable[Response]]:
    def page(visit: Visit) -> Response:
        try:
            visit.go_back_in_time()
            return draw(template, visit, gather(visit))
        except EXPECTED as error:
            status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
            context = {"problem": error, "is_missing": isinstance(error, errors.NotFound)}
            return draw("part_problem" if template.startswith("part_") else "problem", visit, context, status)

    async def view(exchange: Exchange) -> Response:
        visit = visit_of(exchange)
        return await exchange.in_thread(lambda: page(visit))

    return view


def beside_form(gather: Callable[[], Context]) -> Context:
    """For a page with a form: a value that is refused is told beside the form, where it can be put right."""
    try:
        return {"problem": None, **gather()}
    except EXPECTED as error:
        return {"problem": error}
