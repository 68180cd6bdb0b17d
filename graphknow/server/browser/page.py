"""A page: what it is asked, how its template is filled, and how an expected failure is shown."""

from __future__ import annotations

import shlex
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlencode

from starlette.responses import HTMLResponse, Response

from graphknow import errors
from graphknow.api import KnowledgeGraph
from graphknow.errors import Invalid, shown
from graphknow.model.assets import QUERIES
from graphknow.model.iri import COMMON_GRAPH, IRI, entity_iri
from graphknow.model.prefixed import spelt
from graphknow.model.scope import ANY_TIME
from graphknow.model.times import SECOND, format_time, from_datetime, is_relative, parse_moment, to_datetime
from graphknow.server.browser import template_helpers
from graphknow.server.errors import STATUSES
from graphknow.server.exchange import Exchange
from graphknow.server.forms import Fields, form_of

if TYPE_CHECKING:
    from jinja2 import Environment


T = TypeVar("T")
Context = dict[str, Any]
# A StoreError is not one of them: its message may name the store's files.
EXPECTED = tuple(STATUSES)

# What the menu sets. Every link and form carries it.
MENU = ("as_of", "valid_at", "branch")
_TICKS = ("history", "declared", "duplicates", "follow", "edit", "brief", "near")
_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


class Visit:
    """What a page is asked. `kg` is the store as the menu has it, and `present` the same without `as_of`.

    `fields` has none that is blank, and no tick that is off. A value that cannot be read is left out, and
    the page is drawn without it: `refused` has the reason, and `typed` keeps the value for its form.
    """

    def __init__(self, handle: KnowledgeGraph, path: str, form: Fields, branch: str | None) -> None:
        self.server_branch = self.branch = branch
        self.kg = self.present = handle
        self.path = path
        given = {name: [each for each in values if each.strip()] for name, values in form.items()}
        self.conditions = [each.strip() for each in given.pop("where", ())]
        self._given = {name: values for name, values in given.items() if values}
        # A query's own line breaks count, since an error names its line.
        self.typed = {
            name: all[-1] if name == "sparql" else all[-1].strip() for name, all in self._given.items()
        }
        self.fields = dict(self.typed)
        self.refused: dict[str, Exception] = {}
        self.pinned: dict[str, str] = {}

    def enter(self, *, strictly: bool = True) -> None:
        """Reads the fields that mean the same on every page. `strictly` is for a part, which has no form."""
        for name, values in self._given.items():
            if len(set(values)) > 1:
                self.refuse(name, Invalid(f"{name}: it is given {len(values)} times. Keep one."))
        for name in _TICKS:
            if self.read(name, partial(_is_on, name)) is False:
                del self.fields[name], self.typed[name]
        if chosen := self.read("branch", self.kg.branches.get):
            self.branch = self.fields["branch"] = chosen.full_name
        if self.branch:
            self.kg = self.present = self.kg.branch(self.branch, create=False)
        if self.pin("as_of"):
            self.kg = self.kg.at(self["as_of"])
        if self["valid_at"] != ANY_TIME:
            self.pin("valid_at")
        self.pin("since")
        self.pin("until")
        if strictly and self.refused:
            raise self.refused.popitem()[1]

    def refuse(self, name: str, error: Exception) -> None:
        self.fields.pop(name, None)
        self.refused[name] = error

    def read(self, name: str, parse: Callable[[str], T]) -> T | None:
        """None if the field is blank, or is refused."""
        try:
            return parse(self[name]) if self[name] else None
        except EXPECTED as error:
            self.refuse(name, error)
            return None

    def pin(self, name: str) -> datetime | None:
        """Reads a time. One such as "2h" is written out, so that it does not move with each click."""
        time = self.read(name, lambda text: parse_moment(text, name, from_datetime(self.now)))
        if time is not None and is_relative(self[name]):
            written = format_time(time - time % SECOND)
            self.fields[name] = self.typed[name] = self.pinned[name] = written
        return None if time is None else to_datetime(time)

    @property
    def now(self) -> datetime:
        return self.kg.now()

    @property
    def valid_at(self) -> str | None:
        return self.get("valid_at")

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def get(self, name: str) -> str | None:
        return self.fields.get(name)

    def flag(self, name: str) -> bool:
        return bool(self.read(name, partial(_is_on, name)))

    def required(self, name: str) -> str:
        if name not in self.fields:
            missing = Invalid(f"{name}: it is missing from the address. Follow a link, or search.")
            raise self.refused.pop(name, missing)
        return self.fields[name]

    def iri(self, name: str) -> IRI:
        return entity_iri(spelt(self.required(name), self.kg.prefixes.list), name)

    def number(self, name: str, most: int) -> int | None:
        def parse(text: str) -> int:
            if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most):
                raise Invalid(f"{name}: expected a whole number from 1 to {most:,}, not {shown(text)}.")
            return int(text)

        return self.read(name, parse)

    def choice(self, name: str, options: Sequence[str]) -> Any:
        if self.get(name) not in (None, *options):
            self.refuse(name, Invalid(f"{name}: {shown(self[name])} is not one of {', '.join(options)}."))
        return self.get(name)

    def url(self, path: str, /, **fields: object) -> str:
        chosen = {name: self.get(name) for name in MENU} | fields
        given = {name: value for name, value in chosen.items() if value not in (None, "", [])}
        return f"{path}?{urlencode(given, doseq=True, safe=':/')}" if given else path

    def again(self, path: str | None = None, /, **changes: object) -> str:
        """The URL with these same fields, but for `changes`."""
        return self.url(path or self.path, **{**self.fields, "where": self.conditions, **changes})

    def command(self, words: str) -> str:
        """As the viewer would type it. Only the operator is told where the store is."""
        agent = self.kg.agent and template_helpers.agent_name(self.kg.agent)
        options = (
            ["--store", "STORE", "--agent", agent] if agent else ["--store", str(self.kg.path.absolute())]
        )
        options += ["--branch", self.branch] if self.branch and not words.startswith("branches ") else []
        return f"graphknow {words} {shlex.join(options)}"


def _is_on(name: str, text: str) -> bool:
    if text.lower() not in (*_ON, *_OFF):
        raise Invalid(f"{name}: expected 1 or 0, not {shown(text)}.")
    return text.lower() in _ON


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
    environment.filters.update(template_helpers.FILTERS)
    environment.tests.update(template_helpers.TESTS)
    environment.globals.update(COMMON_GRAPH=COMMON_GRAPH, MENU=MENU)
    return environment


def visit_of(exchange: Exchange) -> Visit:
    form, path = form_of(exchange.scope["query_string"]), exchange.scope["path"].removeprefix("/view")
    return Visit(exchange.bearer.kg, path, form, exchange.service.settings.branch)


def draw(template: str, visit: Visit, context: Mapping[str, Any], status: int = 200) -> Response:
    html = _templates().get_template(f"{template}.html").render(context, visit=visit, url=visit.url)
    return HTMLResponse(html, status)


def drawn(
    template: str, gather: Callable[[Visit], Context] = lambda visit: {}
) -> Callable[[Exchange], Awaitable[Response]]:
    def page(visit: Visit) -> Response:
        try:
            visit.enter(strictly=template.startswith("part_"))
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


@cache
def stored_query(name: str) -> str:
    return (QUERIES / "browser" / f"{name}.rq").read_text(encoding="utf-8").rstrip()
