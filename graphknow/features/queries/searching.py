"""`?s gk:search "words"`: the hits of the text search, written into the query as VALUES."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from graphknow.caller import Caller
from graphknow.errors import QueryError
from graphknow.model.context import SEARCH

if TYPE_CHECKING:
    from graphknow.sparql.guard import Prepared


def prepared(
    caller: Caller, sparql: str, params: Mapping[str, object] | None, base: str | None, history: bool
) -> Prepared:
    query = caller.prepare(sparql, params, base, history)
    return _with_hits(caller, query, history) if "search" in query.text else query


def as_text(
    caller: Caller,
    sparql: str,
    params: Mapping[str, object] | None,
    base: str | None,
    history: bool,
    graphs: tuple[str, ...] | None = None,
) -> tuple[str, Mapping[str, object] | None]:
    """The query and its parameters for a worker process, which has no search. `graphs` replace its FROM."""
    if isinstance(sparql, str) and "search" in sparql:
        query = caller.prepare(sparql, params, base, history)
        query = _with_hits(
            caller, query if graphs is None else query._replace(default_graphs=graphs), history
        )
        if query.tree:
            return query.text, None
    return sparql, params


def _with_hits(caller: Caller, query: Prepared, history: bool) -> Prepared:
    import pyoxigraph as ox

    from graphknow.sparql import algebra as a
    from graphknow.sparql import unparser
    from graphknow.sparql.guard import check_syntax
    from graphknow.sparql.oxigraph import algebra_of
    from graphknow.sparql.survey import survey

    if SEARCH not in survey(query.text, query.base).iris:
        return query
    if query.risky:
        raise QueryError("a query with gk:search must be shorter, and less deeply nested. Split it.")
    check_syntax(query)
    if isinstance(tree := algebra_of(query), str):
        raise QueryError(f"gk:search cannot be applied, since {tree}. Write the query in plain SPARQL 1.1.")
    predicate = ox.NamedNode(SEARCH)

    def change(part: Any) -> Any:
        if not (isinstance(part, a.Triple) and predicate in a.walk(part.predicate)):
            return part
        subject, words = part.subject, part.object
        if part.predicate != predicate or not isinstance(words, ox.Literal) or type(subject) is ox.BlankNode:
            raise QueryError('write it as ?s gk:search "words", with the words in quotes or as a parameter.')
        ids = _hits(caller, words.value, history, query.default_graphs)
        if isinstance(subject, ox.Variable):
            return a.Values((subject,), tuple((id,) for id in ids))
        return a.Filter(ox.Literal(subject in ids))

    return unparser.prepared(a.transform(tree, change, skip=(a.Triple, a.Values)), query)


def _hits(caller: Caller, words: str, history: bool, graphs: tuple[str, ...] | None) -> dict[Any, None]:
    """The nodes that match, best first, of the query's graphs, time and scenario."""
    import pyoxigraph as ox

    from graphknow.features.search.search import best_first

    with best_first(caller, words, {"history": history}, None, semantic=False) as (view, _, scored):
        asked = view.asking(caller.outlook)
        return {
            ox.NamedNode(found.node or found.record.header["id"]): None
            for found, _ in scored
            if (graphs is None or found.record.header["graph"] in graphs) and asked.includes(found.record)
        }
