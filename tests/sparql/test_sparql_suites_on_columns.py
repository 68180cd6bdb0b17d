"""The W3C SPARQL 1.0 and 1.1 suites on the columns. What the compiler takes, it must answer rightly."""

from contextlib import suppress

import pyoxigraph as ox
import pytest
import sparql_suite as suite
from sparql_generator import graphs_of

import graphknow
from graphknow.sparql.columns import Columns, Declined
from graphknow.sparql.parser import Unparsed, parse
from graphknow.sparql.results import serialize
from graphknow.sparql.router import forced

_BY_VALUE = "both engines take 01 and 1 for one term"
KNOWN_FAILURES = {
    "sparql10": {
        "expr-builtin/dawg-str-1": _BY_VALUE,
        "expr-builtin/dawg-str-2": _BY_VALUE,
        "expr-builtin/sameTerm-eq": _BY_VALUE,
        "expr-builtin/sameTerm-not-eq": _BY_VALUE,
        "expr-builtin/sameTerm-simple": _BY_VALUE,
        "expr-equals/eq-graph-1": _BY_VALUE,
        "expr-equals/eq-graph-2": _BY_VALUE,
        "open-world/open-eq-01": _BY_VALUE,
        "syntax-sparql3/syn-bad-26": "both parsers read ?x<?a&&?b>?y as two comparisons",
    },
    "sparql11": {},
}


def _passes(root, case, ask):
    text = suite.query_text(root, case)
    if "Syntax" in case.kind:
        ask(text)
        return case.kind.startswith("Positive")
    results = ox.parse_query_results(
        serialize(ask(suite.with_dataset(text, case)), "json"), ox.QueryResultsFormat.JSON
    )
    ordered = suite.is_ordered(text)
    return suite.comparable(results, ordered) == suite.comparable(suite.expected(root, case), ordered)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "taken", "evaluated"), [("sparql10", 198, 283), ("sparql11", 138, 219)])
def test_the_suite(shared, tmp_path, name, taken, evaluated):
    root = shared / "suites" / name
    cases = list(suite.cases(root))
    files = {file for case in cases for file in (*case.data, *case.graphs)}
    with graphknow.open(tmp_path / "kg") as kg:
        for file in sorted(files | {f"dataset/{path.name}" for path in root.glob("dataset/data-*.ttl")}):
            kg.load(root / file, suite.ORIGIN + file, base=suite.ORIGIN + file)
        columns, outcomes = Columns(kg._caller.engine.ledger), {}

        def on_columns(text):
            query = parse(text)
            return columns.answer(kg._caller.read, query, False, *graphs_of(query))

        for case in cases:
            with suppress(Declined, Unparsed):
                outcomes[case.name] = _passes(root, case, on_columns)
        failed = [case for case in cases if outcomes.get(case.name) is False]
        assert {case.name for case in failed} == KNOWN_FAILURES[name].keys()
        with forced("oxigraph"):
            assert not any(_passes(root, case, kg.query) for case in failed), "Oxigraph must fail them too"
    with_results = [case for case in cases if case.result]
    counts = sum(case.name in outcomes for case in with_results), len(with_results)
    assert counts == (taken, evaluated), "docs/reference/guarantees.md gives these counts"
