"""SPARQL queries."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from graphknow.declaration import (
    Arg,
    Base,
    History,
    Infer,
    Mark,
    Params,
    Part,
    Scenario,
    Sparql,
    ValidAt,
    reads,
)
from graphknow.features.queries.searching import as_text, prepared
from graphknow.model.limits import QUERY_MEMORY
from graphknow.model.times import Moment

if TYPE_CHECKING:
    from graphknow.model.results.plan import Plan
    from graphknow.sparql.request import Written
    from graphknow.sparql.results import Answer

QueryTimeout = Annotated[float | None, Arg("Stop after this long: 10 (seconds) or 2m.", "DURATION")]


class Queries(Part):
    """SPARQL for a program that answers for others. `timeout` is in seconds, and `memory` in bytes."""

    def bind(self, sparql: str, params: Mapping[str, object] | None = None) -> str:
        """The text of a query, with its parameters written in as terms."""
        from graphknow.sparql.guard import prepare

        return prepare(sparql, params).text

    def head(
        self,
        sparql: str,
        rows: int,
        *,
        timeout: float,
        memory: int = QUERY_MEMORY,
        history: bool = False,
        valid_at: Moment | None = None,
        scenario: str | None = None,
        infer: bool | None = None,
    ) -> tuple[Answer, bool]:
        """Runs a query in a worker, and says if the answer is complete. Without LIMIT, it stops at `rows`."""
        from graphknow.features.queries.limited import head

        return head(
            self._caller.asking(valid_at, scenario).inferring(infer), sparql, rows, history, timeout, memory
        )

    @reads
    def mixed_scenarios(
        self,
        sparql: Sparql,
        params: Params = None,
        *,
        history: History = False,
        valid_at: ValidAt = None,
        scenario: Scenario = None,
        infer: Infer = None,
        timeout: QueryTimeout = None,
    ) -> list[str]:
        """Lists the store's scenarios if the query's aggregate mixes a scenario with other facts."""
        from graphknow.features.queries.scenarios import mixed_scenarios

        return mixed_scenarios(
            self._caller.asking(valid_at, scenario).inferring(infer), sparql, params, history, timeout
        )

    async def serialize(
        self,
        sparql: str,
        params: Mapping[str, object] | None = None,
        *,
        timeout: float,
        memory: int = QUERY_MEMORY,
        max_bytes: int = sys.maxsize,
        formats: tuple[str | None, str | None] = ("json", "turtle"),
        history: bool = False,
        valid_at: Moment | None = None,
        scenario: str | None = None,
        infer: bool | None = None,
        base: str | None = None,
        dataset: tuple[Sequence[str], Sequence[str]] | None = None,
        abandoned: Callable[[], Awaitable[object]] | None = None,
    ) -> Written:
        """The `format` and `body` of a query's answer, which a worker process writes.

        `formats` has one for rows and one for triples. `dataset` has the default and the named graphs, in
        place of the query's FROM clauses. The query is stopped when what `abandoned` gives has ended.
        """
        from graphknow.features.queries.limited import request_for, serialize

        caller = self._caller.asking(valid_at, scenario).inferring(infer)
        request = request_for(caller, sparql, params, base, dataset, history, formats, max_bytes)
        return await serialize(caller, request, timeout, memory, abandoned)


class QueriesApi(Part):
    @Mark(reads=True, form="query")
    def query(
        self,
        sparql: Sparql,
        params: Params = None,
        *,
        history: History = False,
        valid_at: ValidAt = None,
        scenario: Scenario = None,
        infer: Infer = None,
        timeout: QueryTimeout = None,
        base: Base = None,
    ) -> Any:
        """Rows for SELECT, a bool for ASK, triples for CONSTRUCT and DESCRIBE, from what the caller may read.

        `params` are bound as terms. With `timeout`, the query runs in a worker process that is killed
        after so many seconds. Without `valid_at` and `scenario`, every live fact counts, and a relation's
        direct triple does if it holds now and has no scenario. With `infer`, patterns outside GRAPH
        also match what follows from axioms and rules.
        """
        caller = self._caller.asking(valid_at, scenario).inferring(infer)
        return caller.answer(
            prepared(caller, sparql, params, base, history), history=history, timeout=timeout
        )

    @reads
    def plan(
        self,
        sparql: Sparql,
        params: Params = None,
        *,
        history: History = False,
        valid_at: ValidAt = None,
        scenario: Scenario = None,
        infer: Infer = None,
        base: Base = None,
    ) -> Plan:
        """Which engine would answer a query, and why. The query is not run."""
        caller = self._caller.asking(valid_at, scenario).inferring(infer)
        return caller.plan(*as_text(caller, sparql, params, base, history), history=history, base=base)

    @property
    def sparql(self) -> Queries:
        return Queries(self._caller)
