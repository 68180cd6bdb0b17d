import pytest

from graphknow.sparql.router import forced


@pytest.mark.parametrize("engine", ["oxigraph", "columns"])
@pytest.mark.parametrize(
    ("rest", "values"),
    [
        ("{ ?x :q ?v FILTER EXISTS { ?u :r ?y } }", [3]),
        ("{ ?x :q ?v FILTER NOT EXISTS { ?u :r ?y } }", []),
        ("OPTIONAL { { ?x :q ?v FILTER EXISTS { ?u :r ?y } } }", [3]),
        ("{ ?x :q [] BIND(EXISTS { ?u :r ?y } AS ?v) }", [True]),
        # These do see it.
        ("OPTIONAL { ?x :q ?v FILTER EXISTS { ?u :r ?y } }", [None]),
        ("?x :q ?v FILTER EXISTS { ?x :q [] FILTER NOT EXISTS { ?u :r ?y } }", [3]),
    ],
)
def test_exists_sees_only_the_variables_of_its_own_group(kg, engine, rest, values):
    kg.update("INSERT DATA { :a :p 1 ; :q 3 . :c :r 2 }")
    with forced(engine):
        assert [row["v"] for row in kg.query(f"SELECT ?v {{ ?x :p ?y . {rest} }}")] == values
