"""A syntax error names the token at fault, though Oxigraph reports a place beyond it."""

import pytest

import graphknow


@pytest.mark.parametrize(
    ("line", "culprit", "words"),
    [
        ("FILTER (?n == 5)", "= 5", "Write = for =="),
        ("FILTER(?n<=-5&&'é热'==?n)", "=?n", "Write = for =="),
        ("FILTER (?n = 5 AND ?n > 2)", "AND", "Write && for AND"),
        ("FILTER (?n <> 5)", "<>", "Write != for <>"),
        ("FILTER (?n > )", ")", "')' cannot stand here"),
        ("?a :b 1 ?c :d 2", "?c", "Put a dot between two triples"),
        ("?a :b .", ".", "'.' cannot stand here"),
    ],
)
@pytest.mark.parametrize("params", [None, {"name": "a text that is longer than its variable"}])
def test_the_place_and_the_cause(kg, line, culprit, words, params):
    with pytest.raises(graphknow.QueryError) as error:
        kg.query(f"SELECT * {{\n?s :name ?name ; :units ?n .\n{line}\n?s :x ?y .\n}}\nLIMIT 5", params)
    assert f"line 3, column {line.index(culprit) + 1}," in str(error.value) and words in str(error.value)


@pytest.mark.parametrize(
    ("sparql", "words"),
    [("SELECT ?s", "ends too early"), ("SELECT ?s (COUNT(?o) AS ?n) { ?s ?p ?o }", "neither in GROUP BY")],
)
def test_a_mistake_that_shows_only_at_the_end(kg, sparql, words):
    with pytest.raises(graphknow.QueryError, match=words):
        kg.query(sparql)
