"""A handle on a server. Its methods are made from the operations: each sends its arguments to /client.

A request is a line of JSON and then the bytes of its files, and so is a reply. server/client.py answers.
"""

from __future__ import annotations

import asyncio
import inspect
import io
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import cache, partial, wraps
from http.client import HTTPResponse
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, NamedTuple, Self

import pyoxigraph as ox

from graphknow.api import KnowledgeGraph, codec
from graphknow.api.operations import Operation, group_of, methods
from graphknow.api.transport import Transport
from graphknow.declaration import Part
from graphknow.errors import Denied, GraphknowError, Invalid, StoreError, shown
from graphknow.features.intents.intents import Intent
from graphknow.features.subscriptions.subscription import Subscription, read_seconds
from graphknow.formats.files import STDIN, complaints_about, name_of, path_of
from graphknow.model.results.branch import NO_NESTING
from graphknow.model.results.change import Change
from graphknow.model.source import source_name
from graphknow.model.times import SECOND, Duration, Moment, parse_duration
from graphknow.model.values import is_model, type_of_model
from graphknow.sparql.results import Rows, Triples

_CHUNK = 2**20
# A wait for a change is cut into requests of so many seconds, which proxies let pass.
_POLL_SECONDS = 20


class Remote(NamedTuple):
    """What a remote handle has in place of a `Caller`. The server checks `agent` against the token."""

    transport: Transport
    agent: str | None = None
    as_of: datetime | None = None
    branch: str | None = None

    def ask(
        self,
        message: dict[str, Any],
        files: list[IO[bytes]] | None = None,
        *,
        may_repeat: bool = False,
        is_patient: bool = False,
        read_rest: Callable[[Any, HTTPResponse], Any] | None = None,
    ) -> Any:
        """The value of the reply's first line, or what `read_rest` makes of that and the rest."""
        as_of = self.as_of and self.as_of.isoformat(timespec="microseconds")
        line = codec.dumps({"agent": self.agent, "as_of": as_of, "branch": self.branch, **message})

        def chunks() -> Iterator[bytes]:
            yield line
            for file in files or ():
                file.seek(0)
                yield from iter(partial(file.read, _CHUNK), b"")

        def read(response: HTTPResponse) -> Any:
            first = response.readline() if read_rest else response.read()
            value = codec.loads(first, codec.RESULTS | {"intent": partial(RemoteIntent, self)})
            return read_rest(value, response) if read_rest else value

        timeout = None if is_patient else self.transport.timeout
        return self.transport.send(
            chunks if files else lambda: line, read, may_repeat=may_repeat, timeout=timeout
        )


def _call(operation: Operation, remote: Remote, arguments: dict[str, Any]) -> Any:
    # The server cannot call back, and a bar that does not move does no harm.
    if (progress := arguments.pop("progress", None)) is not None and not callable(progress):
        raise Invalid(f"progress: expected a function, not {shown(progress)}.")
    if (
        operation.attribute == "add"
        and is_model(fact := arguments["fact"])
        and not arguments.get("type")
        and not hasattr(fact, "semantic_type")
    ):
        # A server gets only the values of a model's instance, so its type is chosen here.
        schemas = remote.ask({"call": "schemas.list"}, may_repeat=True)
        arguments["type"] = type_of_model(type(fact), [(each.type, each.schema) for each in schemas])
    target = arguments.pop("path") if operation.form == "download" else None
    with ExitStack() as stack:
        files: list[IO[bytes]] = []
        sent = {
            name: _uploaded(value, files, stack) if name in operation.paths else codec.argument(value)
            for name, value in arguments.items()
        }
        message: dict[str, Any] = {"call": operation.attribute, "arguments": sent}
        ask = partial(remote.ask, message, files, may_repeat=operation.reads)
        if operation.form == "query":
            return ask(read_rest=_answer)
        if operation.form == "events":
            return ask(may_repeat=False, read_rest=partial(RemoteSubscription, remote, arguments))
        if operation.form == "download":
            if not isinstance(target, str | os.PathLike):
                raise Invalid(f"path: expected the path of a file, not {shown(target)}.")
            message["download"] = os.fsdecode(target).removesuffix(".gz")
            return ask(may_repeat=target != STDIN, read_rest=partial(_saved, target))
        return ask()


def _uploaded(value: Any, files: list[IO[bytes]], stack: ExitStack) -> Any:
    """A path becomes a file of the request. The server knows it by its real path here, as a source."""
    if isinstance(value, list | tuple):
        return [_uploaded(each, files, stack) for each in value]
    library = type(value).__module__.partition(".")[0]
    if hasattr(value, "model_json_schema"):
        return codec.argument(value.model_json_schema())
    if library in ("pandas", "polars", "pyarrow"):
        from graphknow.formats.tables import cells_of

        columns, rows = cells_of(value)
        return codec.tagged("cells", codec.argument([list(columns), [list(row) for row in rows()]]))
    if library == "rdflib" and hasattr(value, "serialize"):
        syntax = "nquads" if value.context_aware else "nt"
        return _as_file(
            io.BytesIO(value.serialize(format=syntax, encoding="utf-8")),
            f"the graph.{syntax[:2]}",
            None,
            files,
        )
    if hasattr(value, "read"):
        name = getattr(value, "name", None)
        return _as_file(
            _copied(value, stack), name if isinstance(name, str) and "." in name else None, None, files
        )
    if not isinstance(value, str | os.PathLike):
        return codec.argument(value)
    with complaints_about(value):
        if value == STDIN:
            return _as_file(_copied(sys.stdin.buffer, stack), name_of(value), None, files)
        path = path_of(value)
        file = stack.enter_context(path.open("rb"))
        if path.is_file():
            return _as_file(file, name_of(value), source_name(path), files)
        return _as_file(_copied(file, stack), name_of(value), None, files)


def _copied(stream: IO[Any], stack: ExitStack) -> IO[bytes]:
    """A request tells the size of its files, and may have to be sent again."""
    copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
    while chunk := stream.read(_CHUNK):
        copy.write(chunk.encode() if isinstance(chunk, str) else chunk)
    return copy


def _as_file(file: IO[bytes], name: str | None, source: str | None, files: list[IO[bytes]]) -> Any:
    """Without a name, the server takes it as a stream."""
    files.append(file)
    return codec.tagged("file", [name, source, file.seek(0, os.SEEK_END)])


def _answer(format: str, response: HTTPResponse) -> Rows | Triples | bool:
    body = response.read()
    if format == "ntriples":
        return Triples([quad.triple for quad in ox.parse(body, ox.RdfFormat.N_TRIPLES)])
    results = ox.parse_query_results(body, ox.QueryResultsFormat.JSON)
    if isinstance(results, ox.QueryBoolean):
        return bool(results)
    return Rows([variable.value for variable in results.variables], [tuple(each) for each in results])


def _saved(target: Any, exported: Any, response: HTTPResponse) -> Any:
    from graphknow.formats.rdf_writer import destination

    with destination(target) as file:
        shutil.copyfileobj(response, file, _CHUNK)
        if response.length:
            raise ConnectionError("the file was cut short")
    return exported


def _method(operation: Operation) -> Callable[..., Any]:
    @wraps(operation.function)
    def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if not operation.mark:
            raise Invalid(f"{operation.attribute} needs the store's folder. Call it on the server's machine.")
        given = operation.signature.bind(self, *arguments, **keywords).arguments
        del given["self"]
        return _call(operation, self._caller, given)

    return method


def _remote_members(part: type[Part], prefix: str = "") -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, member in inspect.getmembers(part):
        attribute = prefix.removesuffix(".") if name == "__call__" else prefix + name
        if group := group_of(member):
            kind = type(group.__name__, (group,), _remote_members(group, attribute + "."))
            members[name] = property(lambda self, kind=kind: kind(self._caller), doc=member.__doc__)  # type: ignore[misc]
        elif inspect.isfunction(member) and attribute in methods():
            members[name] = _method(methods()[attribute])
    return members


class _OwnMethods(KnowledgeGraph):
    """Those that are no operation, and yet work from afar."""

    _caller: Any
    as_agent = KnowledgeGraph.as_agent

    @property
    def path(self) -> Path:
        raise Invalid(f"the store's folder is on the server at {self._caller.transport.url}.")

    @property
    def is_replica(self) -> bool:
        return False

    def now(self) -> datetime:
        now: datetime = self._caller.ask({"call": "now"}, may_repeat=True)
        return now

    def refresh(self) -> None:
        """It holds nothing of the store."""

    def at(self, time: Moment) -> KnowledgeGraph:
        # The server's clock says when "2h" was, and that time stays.
        then = self._caller.ask({"call": "now", "at": codec.argument(time)}, may_repeat=True)
        return type(self)(self._caller._replace(as_of=then))

    def branch(self, name: str, *, create: bool = True) -> KnowledgeGraph:
        if self._caller.branch:
            raise Invalid(NO_NESTING)
        branches = type(self)(self._caller._replace(as_of=None)).branches
        found = branches.create(name) if create and not self._caller.as_of else branches.get(name)
        return type(self)(self._caller._replace(branch=found.full_name))

    def run(self, template: str, **params: object) -> Any:
        return self.templates.run(template, params)

    def to_rdflib(self, graph: str | None = None, *, history: bool = False, infer: bool | None = None) -> Any:
        from graphknow.formats.rdflib_graph import rdflib_graph

        with TemporaryDirectory() as folder:
            self.export(file := Path(folder, "copy.nt"), graph, history=history, infer=infer)
            copy = rdflib_graph([file.read_bytes().decode()])
        for prefix, namespace in self.prefixes.list().items():
            copy.bind(prefix, namespace)
        return copy

    def close(self) -> None:
        if self._owns_store:
            self._caller.transport.close()

    def __repr__(self) -> str:
        return self._described(self._caller.transport.url)


@cache
def _handle_class() -> type[Any]:
    members = _remote_members(KnowledgeGraph)
    own = {name: member for name, member in members.items() if name not in vars(_OwnMethods)}
    return type("RemoteGraph", (_OwnMethods,), own)


def connect(url: str, token: str | None, timeout: Duration) -> KnowledgeGraph:
    token = os.environ.get("GRAPHKNOW_TOKEN", "").strip() if token is None else token
    if token == "":
        raise Denied(
            "a server wants a token. Pass token=, or set GRAPHKNOW_TOKEN. See `graphknow tokens create`."
        )
    remote = Remote(Transport(url, token, parse_duration(timeout, "timeout") / SECOND))
    try:
        agent = remote.ask({"call": "whoami"}, may_repeat=True)["agent"]
    except GraphknowError:
        remote.transport.close()
        raise
    kg: KnowledgeGraph = _handle_class()(remote._replace(agent=agent), owns_store=True)
    return kg


class RemoteIntent(Intent):
    """The server knows it by when it was taken, so a later one on the same IRI is left alone."""

    def __init__(self, remote: Remote, state: dict[str, Any]) -> None:
        self._remote, self._until = remote, state.pop("until")
        vars(self).update(state)

    @property
    def until(self) -> datetime:
        until: datetime = self._until
        return until

    def _ask(self, action: str, *arguments: object) -> Any:
        which = [self.iri, self.graph, self.agent, self.since]
        return self._remote.ask(
            {"call": action, "intent": codec.argument(which), "with": codec.argument(list(arguments))},
            may_repeat=True,
        )

    def renew(self, ttl: Duration | None = None) -> Self:
        self._until = self._ask("renew", ttl).until
        return self

    def release(self) -> None:
        self._ask("release")


class _RemoteFeed:
    """The server keeps the subscription for as long as `response` stays open."""

    def __init__(self, remote: Remote, key: str, response: HTTPResponse) -> None:
        self._remote, self._key, self._response = remote, key, response

    def ask(self, action: str, *arguments: object) -> Any:
        """It is never sent twice: asking for the next change says that the last one was handled."""
        message = {"call": action, "subscription": self._key, "with": list(arguments)}
        return self._remote.ask(message, is_patient=action == "poll")

    def done(self) -> None:
        self.ask("done")

    def fail(self, error: str | None) -> None:
        self.ask("fail", error)

    def put_back(self) -> None:
        self.ask("put_back")

    def close(self) -> None:
        with self._response, suppress(GraphknowError):
            self.ask("close")


class RemoteSubscription(Subscription):
    _feed: Any

    def __init__(
        self, remote: Remote, arguments: dict[str, Any], opened: list[Any], response: HTTPResponse
    ) -> None:
        key, self._position = opened
        self.name, self._timeout = arguments.get("name"), read_seconds(arguments.get("timeout"), "timeout")
        self._feed = _RemoteFeed(remote, key, response)
        self._pid, self._lock = os.getpid(), threading.RLock()
        self._is_stopped = self._is_closed = False
        self._coming: Future[Change | None] | None = None
        remote.transport.dependents.add(self)

    @property
    def position(self) -> str:
        self._tell(lambda: setattr(self, "_position", self._feed.ask("position")))
        return str(self._position)

    def _wait(self, deadline: float) -> Change | None:
        if os.getpid() != self._pid:
            raise StoreError("a subscription does not cross a fork. Subscribe in the process that reads it.")
        while not self._is_stopped:
            left = max(deadline - time.monotonic(), 0)
            try:
                change: Change | None = self._feed.ask("poll", round(min(left, _POLL_SECONDS), 3))
            except GraphknowError:
                if self._is_stopped:
                    return None
                # A change may have been lost on its way, and must not count as handled.
                self.close()
                raise
            if change or left <= _POLL_SECONDS:
                return change
        self.done()
        return None

    async def __anext__(self) -> Change:
        if self._coming is None:
            thread = ThreadPoolExecutor(1)
            self._coming = thread.submit(self._wait, time.monotonic() + self._timeout)
            thread.shutdown(wait=False)
        # If the task is cancelled, the next one gets the change that was on its way.
        change = await asyncio.shield(asyncio.wrap_future(self._coming))
        self._coming = None
        if change is None:
            await asyncio.to_thread(self.close)
            raise StopAsyncIteration
        return change

    def __aiter__(self) -> Self:
        # A change that is still on its way has not failed.
        return self if self._coming else self.__iter__()

    def stop(self) -> None:
        def wake() -> None:
            with suppress(GraphknowError):
                self._feed.ask("stop")

        if not self._is_stopped:
            self._is_stopped = True
            threading.Thread(target=wake, daemon=True).start()

    def close(self) -> None:
        self._is_stopped = True
        self._tell(self._release)

    def _release(self) -> None:
        with suppress(GraphknowError):
            self._position = self._feed.ask("position")
        self._is_closed = True
        self._feed.close()
