"""The W3C SPARQL 1.1 suite, through `load` and `query`."""

import os
from pathlib import Path

import pyoxigraph as ox
import pytest
import sparql_suite as suite

import graphknow
from graphknow.sparql.results import Triples, serialize

_DATA = os.environ.get("GRAPHKNOW_TEST_DATA")
CASES = list(suite.cases(Path(_DATA) / "suites/sparql11")) if _DATA else []
_LANGUAGE = "Oxigraph's GROUP_CONCAT keeps a language tag that all the values share"
_ZERO_LENGTH = "Oxigraph matches a path of length zero only from a node that is in the graph"
KNOWN_FAILURES = {
    "aggregates/agg-groupconcat-04": _LANGUAGE,
    "aggregates/agg-groupconcat-06": _LANGUAGE,
    "functions/bnode01": "Oxigraph's BNODE(text) gives the same node in every solution",
    "property-path/zero_or_more_set_end": _ZERO_LENGTH,
    "property-path/zero_or_more_set_start": _ZERO_LENGTH,
    "property-path/zero_or_one_set_end": _ZERO_LENGTH,
    "property-path/zero_or_one_set_start": _ZERO_LENGTH,
    "syntax-query/test_4": "Oxigraph refuses an unknown function before it runs a query",
}


def _marked(case):
    reason = KNOWN_FAILURES.get(case.name)
    return pytest.param(case, id=case.name, marks=[pytest.mark.xfail(reason=reason)] if reason else [])


@pytest.fixture(scope="module")
def root(shared):
    return shared / "suites/sparql11"


@pytest.fixture(scope="module")
def store(root, tmp_path_factory):
    """Each data file of the suite in a graph of its own."""
    with graphknow.open(tmp_path_factory.mktemp("suite") / "kg") as kg:
        for file in sorted({file for case in CASES for file in (*case.data, *case.graphs)}):
            kg.load(root / file, suite.ORIGIN + file, base=suite.ORIGIN + file)
        yield kg


def _is_expected(root, case, answer):
    ordered = suite.is_ordered(suite.query_text(root, case))
    return suite.comparable(answer, ordered) == suite.comparable(suite.expected(root, case), ordered)


@pytest.mark.slow
@pytest.mark.parametrize("case", list(map(_marked, CASES)))
def test_the_suite(store, root, case):
    text = suite.query_text(root, case)
    if case.kind.startswith("Negative"):
        with pytest.raises(graphknow.QueryError):
            store.query(text)
    elif case.kind.startswith("Positive"):
        assert store.as_agent("without-data").query(text) is not None
    else:
        answer = store.query(suite.with_dataset(text, case))
        if isinstance(answer, Triples):
            assert _is_expected(root, case, answer.terms)
        else:
            results = ox.parse_query_results(serialize(answer, "json"), ox.QueryResultsFormat.JSON)
            assert _is_expected(root, case, results)


def test_bare_oxigraph_fails_every_known_failure_too(root):
    assert (len(CASES), len(KNOWN_FAILURES)) == (322, 8), "docs/reference/guarantees.md gives these counts"
    for case in CASES:
        if case.name in KNOWN_FAILURES and case.result:
            assert not _is_expected(root, case, suite.bare_answer(root, case))
        elif case.name in KNOWN_FAILURES:
            with pytest.raises(RuntimeError):
                suite.bare_answer(root, case)
