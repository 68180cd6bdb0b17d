"""A query that a worker process takes from its text to the bytes of its answer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from graphknow.errors import LimitExceeded
from graphknow.graph.desk import Desk
from graphknow.graph.reader import Question
from graphknow.graph.results import Triples, serialize
from graphknow.graph.sparql import Prepared, prepare
from graphknow.model.iri import SYSTEM_GRAPHS


class Written(NamedTuple):
    """`format` is None, and the body empty, if the request has no format for this kind of answer."""

    format: str | None
    body: bytes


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

    def answer(self, desk: Desk) -> Written:
        answer = desk.answer(Question(self._prepared(), self.agent, self.as_of, self.history))
        format = self.formats[isinstance(answer, Triples)]
        body = serialize(answer, format) if format else b""
        if len(body) > self.max_bytes:
            raise too_large(self.max_bytes)
        return Written(format, body)

    def _prepared(self) -> Prepared:
        query = prepare(self.sparql, self.params, self.base)
        if self.dataset is None:
            return query
        default, named = self.dataset
        system = frozenset(SYSTEM_GRAPHS).intersection(default + named)
        return query._replace(default_graphs=default, named_graphs=named, system_graphs=system)


def too_large(max_bytes: int) -> LimitExceeded:
    return LimitExceeded(
        f"the answer is over the limit of {max_bytes:,} bytes, so none of it is sent. "
        "Ask for less, or use export."
    )
