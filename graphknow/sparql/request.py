"""A query that a worker process takes from its text to the bytes of its answer."""

from __future__ import annotations

from collections.abc import Mapping
from io import BytesIO
from typing import TYPE_CHECKING, NamedTuple

import pyoxigraph as ox

from graphknow.errors import LimitExceeded
from graphknow.model.iri import SYSTEM_GRAPHS
from graphknow.model.scope import Outlook
from graphknow.sparql.guard import naming, plain, prepare
from graphknow.sparql.oxigraph import Results, materialised
from graphknow.sparql.results import Answer, Triples, serialize, well_formed
from graphknow.sparql.router import Question
from graphknow.sparql.worker import WorkerContext

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Written(NamedTuple):
    """`format` is None, and the body empty, if the request has no format for this kind of answer."""

    format: str | None
    body: bytes


def too_large(max_bytes: int) -> LimitExceeded:
    return LimitExceeded(
        f"the answer is over the limit of {max_bytes:,} bytes, so none of it is sent. "
        "Ask for less, or use export."
    )


class _Capped(BytesIO):
    """Stops the query as soon as its answer is too large."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes

    def write(self, data: ReadableBuffer) -> int:
        written = super().write(data)
        if self.tell() > self._max_bytes:
            raise too_large(self._max_bytes)
        return written


class Request(NamedTuple):
    sparql: str
    params: Mapping[str, object] | None
    base: str | None
    # The default and named graphs, in place of the query's own FROM clauses.
    dataset: tuple[tuple[str, ...], tuple[str, ...]] | None
    agent: str | None
    as_of: int | None
    history: bool
    # For rows and truth values, and for triples.
    formats: tuple[str | None, str | None]
    max_bytes: int
    outlook: Outlook
    branch: int

    def answer(self, context: WorkerContext) -> Written:
        def is_known(iri: str) -> bool:
            question = Question(naming(iri), self.agent, self.as_of, self.history, branch=self.branch)
            return bool(context.answer(question))

        text = self.sparql, self.params, self.base
        query = plain(*text) or prepare(*text, is_known)
        if self.dataset:
            default, named = self.dataset
            system = frozenset(SYSTEM_GRAPHS).intersection(default + named)
            query = query._replace(default_graphs=default, named_graphs=named, system_graphs=system)
        written: Written = context.answer(
            Question(
                query, self.agent, self.as_of, self.history, self._written, None, self.outlook, self.branch
            )
        )
        return written

    def _written(self, results: Results | Answer) -> Written:
        format, file = self.formats[isinstance(results, ox.QueryTriples | Triples)], _Capped(self.max_bytes)
        if format is None:
            return Written(None, b"")
        if isinstance(results, ox.QuerySolutions | ox.QueryBoolean):
            results.serialize(file, ox.QueryResultsFormat.from_extension(format))
            return Written(format, well_formed(file.getvalue(), format))
        file.write(serialize(materialised(results), format))
        return Written(format, file.getvalue())
