"""Runs a query on Oxigraph, rewritten if Oxigraph alone would not give the exact answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import pyoxigraph as ox

from graphknow.errors import LimitExceeded, QueryError, StoreError
from graphknow.sparql import results
from graphknow.sparql.caches import CACHED_LENGTH
from graphknow.sparql.guard import Prepared, check_syntax, refuse_service, syntax_error
from graphknow.sparql.literals import NO_COLUMN, Mends, Trait, Traits, is_large, is_long, unmasked
from graphknow.sparql.partitions import GraphName
from graphknow.sparql.results import Answer, Rows, Triples
from graphknow.sparql.survey import Survey, similar, survey
from graphknow.sparql.tokens import PREDECLARED

if TYPE_CHECKING:
    from graphknow.sparql.algebra import Query

Results = ox.QuerySolutions | ox.QueryBoolean | ox.QueryTriples
Take = Callable[[Results | Answer], Any]

_NONE: frozenset[str] = frozenset()


class Dataset(NamedTuple):
    """The graphs of a store that a query may read."""

    store: ox.Store
    default: Sequence[GraphName]
    named: Sequence[ox.NamedNode]
    traits: Traits
    # The predicates whose repeats are among the triples.
    repeated: frozenset[str] = _NONE
    is_large: bool = False
    # The default graph stands in for the common one, which GRAPH cannot reach by its name.
    common_is_default: bool = False


def materialised(found: Results | Answer) -> Answer:
    answer: Rows | Triples
    most = results.ANSWER_ROWS
    if isinstance(found, ox.QuerySolutions):
        names, rows = [variable.value for variable in found.variables], list(islice(found, most))
        answer = Rows([], [()] * len(rows)) if names == [NO_COLUMN] else Rows(names, rows)
    elif isinstance(found, ox.QueryTriples):
        answer = Triples(list(dict.fromkeys(islice(found, most))))
    else:
        return found if isinstance(found, Rows | Triples) else bool(found)
    if next(found, None) is not None:
        raise results.too_many_rows()
    return answer


def algebra_of(query: Prepared) -> Query | str:
    """Its algebra with the parameters bound, or why it has none. This imports rdflib."""
    return query.tree or (_cached_algebra if len(query.text) <= CACHED_LENGTH else _algebra)(query)


def _algebra(query: Prepared) -> Query | str:
    from graphknow.sparql import parser, rewrite

    template, parameters = query.template()
    try:
        return rewrite.bound(parser.parse(template, query.base), parameters)
    except parser.Unparsed as error:
        return str(error)
    except RecursionError:
        return "it is nested too deeply"


_cached_algebra = lru_cache(maxsize=512)(_algebra)


def _met(query: Prepared, found: Survey, traits: Traits) -> Traits:
    """The traits of the predicates that the query can match."""
    if found.any_predicate:
        return traits
    return {iri: traits[iri] for iri in survey(query.text, query.base).iris if iri in traits}


def repeats_for(query: Prepared, found: Survey, traits: Traits) -> frozenset[str]:
    """The predicates whose repeats the query needs. To COUNT, a variable predicate stands for triples."""
    if not (found.totals and traits):
        return _NONE
    sums = not found.words.isdisjoint(("SUM", "AVG"))
    met = _met(query, found._replace(any_predicate=found.any_predicate and sums), traits)
    return frozenset(iri for iri, its in met.items() if its & Trait.REPEATED)


def mends_for(query: Prepared, found: Survey, dataset: Dataset) -> tuple[Mends | None, bool]:
    """What the query must be rewritten for, if anything, and whether its answer can have masks."""
    met = 0
    if dataset.traits and (found.computes or any(its & Trait.MASKED for its in dataset.traits.values())):
        for its in _met(query, found, dataset.traits).values():
            met |= its
    has_masks = bool(met) and bool(met & Trait.MASKED)
    numbers = (
        found.multiplies
        or (found.computes and (is_long(query.text) or bool(met & (Trait.LONG | Trait.MASKED))))
        or (found.adds_many and (is_large(query.text) or bool(met & Trait.LARGE)))
    )
    by_graph = dataset.common_is_default or None in found.graphs
    shares = "MINUS" in found.words and any(gap.parameter for gap in query.gaps)
    is_wrong = (
        numbers
        or shares
        or found.has_fraction
        or found.counts_expression
        or dataset.repeated
        or dataset.common_is_default
    )
    if not (is_wrong or by_graph or found.nests_exists or (found.joins_union and dataset.is_large)):
        return None, has_masks
    graphs = tuple(graph.value for graph in dataset.named) if by_graph else None
    masks = has_masks and found.computes
    mends = Mends(numbers, masks, dataset.repeated, graphs, dataset.common_is_default, bool(is_wrong))
    return mends, has_masks


def _rewritten(query: Prepared, mends: Mends) -> str:
    from graphknow.sparql import rewrite, unparser

    # The rewriting could hide a mistake, and Oxigraph has the better words for one.
    check_syntax(query)
    tree = algebra_of(query)
    try:
        if not isinstance(tree, str):
            return unparser.write(rewrite.for_oxigraph(tree, mends))
    except RecursionError:
        tree = "it is nested too deeply"
    if mends.is_needed:
        raise inexact("query", tree)
    return query.text


_cached_rewritten = lru_cache(maxsize=512)(_rewritten)


def inexact(what: str, cause: str) -> QueryError:
    return QueryError(
        f"the {what} needs rewriting to give an exact answer, but {cause}. Write it in plain SPARQL 1.1 with "
        "fewer nested brackets, or move its arithmetic and its fractions into your program."
    )


def evaluate(
    dataset: Dataset, query: Prepared, take: Take = materialised, found: Survey | None = None
) -> Any:
    """What `take` makes of the answer. No iterator outlives the call or its thread."""
    if query.risky:
        refuse_service(query)
    found = found or similar(query.text, query.base)
    mends, has_masks = mends_for(query, found, dataset)
    try:
        if mends is None and not has_masks:
            return take(run(dataset, query.text, query.base, found.prefixes))
        return take(_mended(dataset, query, mends, has_masks))
    except (SyntaxError, UnicodeError) as error:
        failure: Exception = syntax_error(query, error)
    except RuntimeError as error:
        kind = StoreError if "corruption" in str(error).lower() else QueryError
        failure = kind(f"the query cannot be run: {error}.")
    except OSError as error:
        failure = StoreError(f"the graph cannot be read: {error}.")
    except LimitExceeded as error:
        failure = LimitExceeded(error.cause)
    # Raised afresh: the first traceback holds Oxigraph's iterator, which must end in this thread.
    raise failure


def run(
    dataset: Dataset,
    text: str,
    base: str | None = None,
    prefixes: dict[str, str] | None = None,
    **functions: Any,
) -> Results:
    return dataset.store.query(
        text,
        base_iri=base,
        prefixes=prefixes,
        default_graph=dataset.default,  # type: ignore[arg-type]
        named_graphs=dataset.named,  # type: ignore[arg-type]
        **functions,
    )


def _mended(dataset: Dataset, query: Prepared, mends: Mends | None, has_masks: bool) -> Answer:
    from graphknow.sparql import exact

    text, functions = query.text, exact.Functions()
    if mends:
        text = (_cached_rewritten if len(text) <= CACHED_LENGTH else _rewritten)(query, mends)
    answer = materialised(run(dataset, text, query.base, PREDECLARED, **functions.arguments))
    functions.check()
    if isinstance(answer, Triples) and has_masks:
        return Triples(list(map(unmasked, answer.terms)))
    if isinstance(answer, Rows) and has_masks:
        return Rows(answer.variables, [tuple(map(unmasked, solution)) for solution in answer.solutions])
    return answer
