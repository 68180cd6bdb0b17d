"""A route for each operation: it reads the arguments, calls the method, and writes what that gives."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import NoneType
from typing import IO, Annotated, Any, Literal

from pyoxigraph import RdfFormat
from starlette.responses import Response, StreamingResponse

from graphknow.api import KnowledgeGraph, wire
from graphknow.api.operations import Operation, Parameter, operations, parameters_in
from graphknow.declaration import Arg
from graphknow.errors import GraphknowError, Invalid, LimitExceeded, did_you_mean, shown
from graphknow.formats.rdf_formats import FORMATS, format_of
from graphknow.model import jsontext
from graphknow.model.jsonout import render
from graphknow.model.source import Upload
from graphknow.model.times import Moment
from graphknow.server import settings
from graphknow.server.errors import JSON, Refusal
from graphknow.server.exchange import Exchange, takes_branch
from graphknow.server.forms import check_values, form_of, text_of
from graphknow.server.media import response_with
from graphknow.sparql.results import ROW_FORMATS, TRIPLE_FORMATS

AS_OF = parameters_in(
    {
        "as_of": Annotated[
            Moment, Arg("Read what the store knew at this time: 2027-01-04T10:00Z, or 2h (ago).")
        ]
    }
)
BRANCH = parameters_in(
    {"branch": Annotated[str, Arg("Read and write in this branch. A write makes it if there is none.")]}
)
_FORMAT = parameters_in(
    {"format": Annotated[Literal[ROW_FORMATS + TRIPLE_FORMATS], Arg("The answer's syntax. Default: json.")]}
)
_TABLES = {"text/csv": "csv", "text/tab-separated-values": "tsv", "application/vnd.apache.parquet": "parquet"}
_RDF = {syntax.media_type: name for name, syntax in FORMATS.items()}


class Route:
    """`kg.shares.create` at /api/shares/create."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.name, self.form = operation.name, operation.form
        self.path = "/api/" + operation.name.replace(".", "/")
        self.methods = (
            ("GET",) if self.form == "events" else ("GET", "POST") if operation.reads else ("POST",)
        )

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The method's own, and those that any route of its kind takes."""
        own = self.operation.parameters | (_FORMAT if self.form == "query" else {})
        own |= BRANCH if takes_branch(self.name) else {}
        return own | (AS_OF if self.operation.reads and self.form != "events" else {})

    @property
    def uploads(self) -> dict[str, str]:
        """If its body is a file, the format for each media type."""
        return _TABLES if self.name == "add_table" else _RDF

    @property
    def usage(self) -> str:
        """`get(id, graph?, as_of?)`."""
        names = (key + "?" * (not each.required) for key, each in self.parameters.items())
        return f"{self.name}({', '.join(names)})"

    def arguments(self, query_string: bytes, body: bytes) -> dict[str, Any]:
        """null is the same as leaving an argument out, unless its type says otherwise."""
        given = jsontext.parse(text_of(check_values(body))) if body.strip() else {}
        if not isinstance(given, dict):
            raise Invalid(f"the body must be a JSON object with the arguments of {self.usage}.")
        form, known = form_of(query_string), self.parameters
        for key in (*given, *form):
            if key not in known:
                cure = did_you_mean(key, known) or f" Give those of {self.usage}."
                raise Invalid(f"{self.name} has no argument {shown(key)}.{cure}")
        for key, texts in form.items():
            if key in given:
                raise Invalid(f"{key}: it is given in both the URL and the body. Keep one.")
            given[key] = from_url(known[key], texts)
        arguments = {
            key: wire.checked(known[key], value)
            for key, value in given.items()
            if value is not None or NoneType in known[key].types
        }
        for key, parameter in known.items():
            if parameter.required and key not in arguments:
                raise Invalid(f"{key}: it is missing. Give the arguments of {self.usage}.")
        if "params" in arguments:
            arguments["params"] = {name: wire.term(name, each) for name, each in arguments["params"].items()}
        return arguments

    async def answer(self, exchange: Exchange) -> Response:
        body = await exchange.body()
        if self.form == "query":
            read = partial(self._query, exchange, body)
            is_quick = self.name == "query" and len(body) < 2**16
            kg, query = read() if is_quick else await exchange.in_thread(read)
            return response_with(await exchange.query(kg, **query))
        run = exchange.with_worker if "timeout" in self.parameters else exchange.in_thread
        return await run(partial(self._call, exchange, body))

    def _read(self, exchange: Exchange, body: bytes) -> tuple[KnowledgeGraph, dict[str, Any]]:
        """The handle and the arguments, with every time within the server's limit."""
        given = self.arguments(exchange.scope["query_string"], body)
        self.limit_times(given, exchange.service.settings)
        return self.handle(exchange, given), given

    def handle(self, exchange: Exchange, given: dict[str, Any]) -> KnowledgeGraph:
        """Takes the time and the branch out of the arguments."""
        as_of, branch = given.pop("as_of", None), given.pop("branch", None)
        return exchange.handle(as_of, branch, writes=self.operation.writes, operation=self.name)

    def limit_times(self, given: dict[str, Any], limits: settings.Settings) -> None:
        if "wait" in given:
            given["wait"] = (
                limits.seconds(given["wait"], "wait") if given["wait"] and given["wait"] != "0" else None
            )
        if "timeout" in self.parameters:
            given["timeout"] = limits.seconds(given.get("timeout"))

    def _query(self, exchange: Exchange, body: bytes) -> tuple[KnowledgeGraph, dict[str, Any]]:
        kg, given = self._read(exchange, body)
        format = given.pop("format", "json")
        if "template" in given:
            given |= kg.templates.bind(given.pop("template"), given.get("params"))
        return kg, given | {"formats": (format if format in ROW_FORMATS else None, format)}

    def _call(self, exchange: Exchange, body: bytes) -> Response:
        kg, given = self._read(exchange, b"" if self.form == "upload" else body)
        if self.form == "upload":
            given["format"] = given.get("format") or _format(exchange.media_type, self.uploads)
            with scratch_file("the body") as path:
                path.write_bytes(body)
                return Response(render(self.operation.call(kg, Upload(path, None), **given)), media_type=JSON)
        if self.form == "download":
            syntax = format_of("export", given.setdefault("format", "trig"))
            with scratch_file("the export") as path:
                self.operation.call(kg, path, **given)
                return download(path.open("rb"), syntax)
        result = self.bounded(lambda: self.operation.call(kg, **given), given)
        return self.within_size(Response(render(result), media_type=JSON), exchange.service.settings)

    def bounded(self, call: Callable[[], object], given: dict[str, Any]) -> object:
        """The result of `call`, which reads `given`. A list is refused before it has been read whole."""
        if "limit" in self.parameters:
            limit = given.get("limit", self.parameters["limit"].default)
            if limit is None or (type(limit) is int and settings.LIST_ITEMS < limit < 2**62):
                given["limit"] = settings.LIST_ITEMS + 1
        result = call()
        if "limit" in given and isinstance(result, list) and len(result) > settings.LIST_ITEMS:
            raise LimitExceeded(
                f"the answer has over {settings.LIST_ITEMS:,} items, so none is sent. "
                "Pass a limit or filters."
            )
        return result

    def within_size(self, response: Response, limits: settings.Settings) -> Response:
        # A write has been done by now, and must not look refused.
        if self.operation.reads and len(response.body) > limits.max_result:
            raise LimitExceeded(
                f"the answer is over the limit of {limits.max_result:,} bytes. Ask for less, or use export."
            )
        return response


API_ROUTES: Mapping[str, Route] = {each.name: Route(each) for each in operations()}


def from_url(parameter: Parameter, texts: list[str]) -> Any:
    """A value in a query string is text if it may be, and else JSON. A list may repeat its name."""
    types = parameter.types
    if len(texts) > 1:
        if list not in types:
            raise Invalid(f"{parameter.key}: it is given twice. Keep one.")
        return texts
    if str in types and list not in types:
        return texts[0]
    if dict in types and texts[0].startswith("{"):
        try:
            return jsontext.parse(texts[0])
        except Invalid as error:
            raise Invalid(f"{parameter.key}: {error.cause}") from None
    with suppress(Invalid):
        if type(value := jsontext.parse(texts[0])) in types:
            return value
    return texts if list in types else texts[0]


@contextmanager
def scratch_file(known_as: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix="graphknow-") as folder:
        path = Path(folder, "rdf")
        try:
            yield path
        except GraphknowError as error:
            raise type(error)(error.cause.replace(str(path), known_as), error.position) from None


def _format(media_type: str, formats: Mapping[str, str]) -> str:
    if syntax := RdfFormat.from_media_type(media_type):
        media_type = syntax.media_type
    if media_type not in formats:
        raise Refusal(415, f"send one of these as the Content-Type, or pass ?format=: {', '.join(formats)}.")
    return formats[media_type]


def download(file: IO[bytes], syntax: RdfFormat) -> Response:
    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(settings.MIB), b"")

    headers = {
        "Content-Length": str(os.fstat(file.fileno()).st_size),
        "Content-Disposition": f'attachment; filename="graphknow.{syntax.file_extension}"',
    }
    return StreamingResponse(chunks(), headers=headers, media_type=syntax.media_type)
