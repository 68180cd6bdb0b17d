"""Answers that bare Oxigraph gets wrong: long numbers, decimals, derived types, fractions and arrays."""

from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdf_files import EX, PREFIXES, exported, load, turtle

import graphknow
from graphknow import IRI, LimitExceeded, QueryError
from graphknow.sparql import shared
from graphknow.sparql.router import forced

BIG = 12345678901234567890
XSD = "http://www.w3.org/2001/XMLSchema#"


@pytest.fixture(scope="module")
def empty():
    with graphknow.open() as kg:
        yield kg


@pytest.fixture(params=["oxigraph", "columns"])
def either_engine(request):
    with forced(request.param):
        yield


def column(kg, text, params=None, **options):
    rows = kg.query(PREFIXES + text, params, **options)
    return [row[rows.variables[0]] for row in rows]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0 / 1.19", Decimal(0)),
        ("1 / 3 * 0.5", Decimal("0.1666666666666666665")),
        ("0.0000000001 * 0.0000000001", Decimal("1e-20")),
        ("9223372036854775807 + 1", 2**63),
        ("-9223372036854775808", -(2**63)),
        ("10000000000 * 10000000000 > 5", True),
        (f"{BIG} / 10", Decimal(BIG // 10)),
        (f"{BIG} * 1e0", float(BIG)),
        (f"{BIG} IN (1, {BIG}.0)", True),
        (f"{BIG} NOT IN (1, 2)", True),
        (f"ABS(-{BIG})", BIG),
        (f"ROUND({BIG}.5) - FLOOR({BIG}.5) + CEIL(-{BIG}.5)", Decimal(1 - BIG)),
        (f"isNumeric({BIG})", True),
        (f"IF({BIG} * 2, 'yes', 'no')", "yes"),
        ("xsd:integer('123456789012345678901')", 123456789012345678901),
        ("xsd:double(0.0000000000000000001)", 1e-19),
        ("1 / 0", None),
        ("'a' * 2", None),
        ("2 * 3 = 6 && '2027-01-02'^^xsd:date > '2027-01-01'^^xsd:date", True),
        (" + ".join(["2 * 1.5"] * 60), Decimal(180)),
        ("TRUE && !False", True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_expression_is_exact(empty, expression, expected):
    (found,) = column(empty, f"SELECT ({expression} AS ?x) {{}}")
    assert (found, type(found)) == (expected, type(expected))


_numbers = st.integers(-(10**25), 10**25) | st.integers(-3, 3) | st.decimals(-(10**4), 10**4, places=21)


@pytest.mark.slow
@given(st.lists(_numbers, min_size=2, max_size=5))
def test_arithmetic_order_and_aggregates_agree_with_fractions(empty, numbers):
    values, params = "VALUES ?n { ?numbers }", {"numbers": numbers}
    (row,) = empty.query(
        f"SELECT (SUM(?n * 3 - 1) AS ?s) (MIN(?n) AS ?a) (MAX(?n) AS ?z) {{ {values} }}", params
    )
    assert Fraction(row["s"]) == sum(Fraction(number) * 3 - 1 for number in numbers)
    assert (row["a"], row["z"]) == (min(numbers), max(numbers))
    assert column(empty, f"SELECT ?n {{ {values} }} ORDER BY ?n", params) == sorted(numbers)


@pytest.mark.slow
@pytest.mark.usefixtures("either_engine")
def test_stored_long_numbers_count(kg):
    kg.add_many(
        [{"n": BIG}, {"n": 5}, {"n": BIG + 1}, {"m": 9 * 10**17}] + [{"m": 9 * 10**17}] * 10, type="size"
    )
    load(kg, "ex:a ex:v 0.5, 0.000000000000000000001, 1000000000000000000000.0, -1 .")
    assert column(kg, "SELECT (MAX(?n) AS ?x) { [] :n ?n }") == [BIG + 1]
    assert column(kg, "SELECT (SUM(?n) AS ?x) { [] :n ?n }", timeout=60) == [2 * BIG + 6]
    assert column(kg, "SELECT (SUM(DISTINCT ?n) AS ?x) { [] :n ?n VALUES ?twice { 1 2 } }") == [2 * BIG + 6]
    assert column(kg, "SELECT ?n { [] :n ?n } ORDER BY DESC(?n)") == [BIG + 1, BIG, 5]
    assert column(kg, "SELECT (COUNT(*) AS ?x) { [] ex:v ?v FILTER(?v > 0) }") == [3]
    facts = len(kg.query("SELECT * { ?s :m ?m }"))
    assert column(kg, "SELECT (SUM(?m) AS ?x) { [] :m ?m }") == [facts * 9 * 10**17]


@pytest.mark.usefixtures("either_engine")
def test_numbers_that_fit_64_bits_add_up_to_one_that_does_not(kg):
    numbers = [9 * 10**17 + each for each in range(11)]
    kg.add_many([{"m": each} for each in numbers], type="size")
    assert column(kg, "SELECT (SUM(DISTINCT ?m) AS ?x) { [] :m ?m }") == [sum(numbers)]
    assert column(kg, "SELECT (SUM(?m) AS ?x) { VALUES ?m { ?all } }", {"all": numbers}) == [sum(numbers)]
    elevenfold = f"SELECT ({' + '.join(['?m'] * 11)} AS ?x) {{ [] :m ?m }} ORDER BY ?m"
    assert column(kg, elevenfold) == [11 * each for each in numbers]


@pytest.mark.usefixtures("either_engine")
def test_one_zero_does_not_empty_a_sum(kg):
    kg.add_many([{"gross": 119}, {"gross": 0}], type="sale")
    assert column(kg, "SELECT (SUM(?g / 1.19) AS ?x) { [] :gross ?g }") == [100]
    assert column(kg, "SELECT (COUNT(IF(?g > 1, 1, ?none)) AS ?x) { [] :gross ?g }") == [1]


@pytest.mark.usefixtures("either_engine")
def test_a_fraction_matches_json_and_rdf(kg):
    kg.add({"semantic_type": "t", "payload": {"growth": 0.15, "loss": -0.5}})
    load(kg, "ex:a :growth 0.150 .".replace(":growth", "<urn:graphknow:field:growth>"))
    assert kg.query("SELECT * { [] :growth 0.15 }") == [{}, {}]
    assert kg.query("SELECT * { ?s :growth ?g }", {"g": Decimal("0.15")}).variables == ["s"]
    assert kg.query("ASK { ?f gk:payload [ :growth 0.15 ; :loss -0.5 ] }")
    assert not kg.query("ASK { ?f :growth 0.16 }")


@pytest.mark.usefixtures("either_engine")
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("(SUM(?v) AS ?x) { ?f gk:payload/:v ?v }", [24]),
        ("(AVG(?v) AS ?x) { ?p :v ?v }", [Decimal("4.8")]),
        ("(COUNT(?v) AS ?x) { ?p :v ?v }", [5]),
        ("(SUM(DISTINCT ?v) AS ?x) { ?p :v ?v }", [14]),
        ("(SUM(?w) AS ?x) { { SELECT (?v * 2 AS ?w) { ?v ^(:v|:other) ?p } } }", [48]),
        ("(SUM(?v) AS ?x) { ?f gk:payload [ ?field ?v ] FILTER(isNumeric(?v)) }", [24]),
        ("(SUM(?v) AS ?x) { GRAPH ?g { ?p :v ?v } } GROUP BY ?g ORDER BY ?g", [23, 1]),
        ("(SUM(?v) AS ?x) { ?f gk:subject entity:a ; gk:payload/:v ?v }", [23]),
        ("?v { ?p :v ?v } ORDER BY ?v", [1, 5, 8]),
        ("(COUNT(?o) AS ?x) { ?f gk:payload [ ?field ?o ] }", [3]),
    ],
)
def test_each_item_of_an_array_counts(kg, clock, query, expected):
    kg.add({"semantic_type": "t", "subject": "a", "payload": {"v": [5, 5, 5, 8]}})
    kg.add({"semantic_type": "t", "payload": {"v": 1}}, "team")
    kg.retract(kg.add({"semantic_type": "t", "payload": {"v": [7, 7]}}).id)
    then = clock.advance(seconds=1)
    assert column(kg, "SELECT " + query) == column(kg.at(then), "SELECT " + query) == expected


def test_an_array_that_the_caller_may_not_read_does_not_count(kg):
    ann = kg.as_agent("ann")
    ann.add({"semantic_type": "t", "payload": {"v": [5, 5]}}, "private")
    kg.add({"semantic_type": "t", "payload": {"v": 1}})
    total = "SELECT (SUM(?v) AS ?x) { [] :v ?v }"
    assert (column(ann, total), column(kg.as_agent("bob"), total)) == ([11], [1])
    assert kg.check().ok


@pytest.mark.usefixtures("either_engine")
def test_a_derived_type_is_kept_and_is_a_number(kg):
    load(kg, 'ex:a ex:n "7"^^xsd:int . ex:b ex:n "10"^^xsd:long . ex:c ex:n 8 .')
    assert column(kg, "SELECT (DATATYPE(?n) AS ?x) { ?s ex:n ?n } ORDER BY ?n") == [
        XSD + name for name in ("int", "integer", "long")
    ]
    assert column(kg, "SELECT (SUM(?n + 1) AS ?x) { ?s ex:n ?n FILTER(?n < 10) }") == [17]
    assert (
        column(kg, "SELECT ?s { ?s ex:n 7 }")
        == column(kg, "SELECT ?s { ?s ex:n ?n }", {"n": 7})
        == [EX + "a"]
    )
    assert kg.query(PREFIXES + "SELECT ?n { ex:a ?p ?n }")[0].term("n").datatype.value == XSD + "int"
    (triple,) = kg.query(PREFIXES + "CONSTRUCT WHERE { ex:b ex:n ?n }").terms
    assert triple.object.datatype.value == XSD + "long"


def test_a_number_is_not_taken_for_the_text_of_an_earlier_query(kg):
    load(kg, 'ex:a ex:n "7"^^xsd:int .')
    assert [kg.query(f"{PREFIXES}ASK {{ ?s ex:n {value} }}") for value in ('"x"', " 7")] == [False, True]


def test_an_update_is_as_exact_as_a_query(kg):
    load(kg, 'ex:a ex:n "7"^^xsd:int ; ex:gross 0 .')
    kg.update(
        PREFIXES + "INSERT { ex:b ex:n ?n } WHERE { ex:a ex:n ?n FILTER(?n > 6) } ;"
        "INSERT { ex:b ex:net ?net } WHERE { ex:a ex:gross ?g BIND(?g / 1.19 AS ?net) } ;"
        'DELETE DATA { ex:a ex:n "7"^^xsd:int ; ex:gross 0 }'
    )
    assert exported(kg) == turtle('ex:b ex:n "7"^^xsd:int ; ex:net "0"^^xsd:decimal .')


def test_what_cannot_be_made_exact_is_refused(empty):
    with pytest.raises(QueryError, match="exact answer"):
        empty.query("SELECT (0 / 1.19 AS ?x) { BIND(<<( :a :b :c )>> AS ?t) }")
    squares = " ".join(f"BIND(?n{each} * ?n{each} AS ?n{each + 1})" for each in range(20))
    with pytest.raises(LimitExceeded, match="digits"):
        empty.query(f"SELECT ?n20 {{ BIND(99 AS ?n0) {squares} }}")


@pytest.mark.usefixtures("either_engine")
@pytest.mark.parametrize(
    "pattern",
    [
        "?s :knows ?x MINUS { ?s :blocked ?y }",
        "?s :knows ?x MINUS { ?s :blocked ?x }",
        "?a :knows ?x MINUS { ?s :blocked [] }",
        "?s :knows ?x MINUS { { ?s :none ?y } UNION { ?z :blocked ?y } }",
        "?s :knows ?x MINUS { SELECT ?s { ?s :blocked ?y } }",
        "?s :knows ?x MINUS { ?z :blocked ?y FILTER(?z != ?x) }",
    ],
)
def test_a_parameter_means_what_values_would(kg, pattern):
    for triple in (("a", "knows", "x"), ("a", "knows", "y"), ("a", "blocked", "y"), ("b", "knows", "x")):
        kg.relate(*triple)
    for name in ("entity:a", "entity:b"):
        expected = column(kg, f"SELECT ?x {{ VALUES ?s {{ {name} }} {pattern} }} ORDER BY ?x")
        assert column(kg, f"SELECT ?x {{ {pattern} }} ORDER BY ?x", {"s": IRI(name)}) == expected


@pytest.mark.usefixtures("either_engine")
@pytest.mark.parametrize(("name", "known"), [("a", "x2"), ("a2", "x"), ("a2", "x2")])
def test_a_parameter_in_minus_is_still_shared_beside_a_merged_name(kg, name, known):
    kg.update("INSERT DATA { entity:a :knows entity:x ; :blocked 1 . entity:a2 :knows entity:x2 }")
    kg.entities.merge("a2", into="a")
    kg.entities.merge("x2", into="x")
    text = f"SELECT ?s {{ ?s :knows entity:{known} MINUS {{ ?s :blocked ?n }} FILTER(BOUND(?n)) }}"
    found = [column(kg, text, {"s": IRI("entity:" + name), "n": n}) for n in (1, 2)]
    assert found == [[], ["iri://entity/a"]]


@pytest.mark.parametrize("name", ["libstdc++6", "C#", "Acme Corp", "a&b=c", "100%"])
def test_a_short_name_binds_as_it_was_written(kg, name):
    kg.relate("app", "depends on", name)
    params = {"x": IRI("entity:" + name), "p": IRI(":depends on")}
    assert kg.query("ASK { entity:app ?p ?x }", params)
    assert kg.query("ASK { VALUES ?y { ?x } entity:app ?p ?y }", {**params, "x": [params["x"]]})


def test_a_prefixed_name_that_was_stored_as_it_is_still_binds(kg):
    kg.relate("app", "uses", "entity:c++")
    assert kg.query("ASK { ?s :uses ?x }", {"x": IRI("entity:c++")})


@pytest.mark.usefixtures("either_engine")
def test_each_number_of_an_array_in_a_document_counts(kg):
    kg.put({"@id": "iri://order/1", "sizes": [5, 5, 5], "part": {"sizes": [0.5, 0.5]}})
    assert column(kg, "SELECT (SUM(?n) AS ?x) { [] :sizes ?n }") == [16]
    assert len(kg.query("SELECT * { ?s :sizes ?n }")) == 2
    assert kg.check().ok


@pytest.mark.parametrize("long_bytes", [shared.LONG_BYTES, 0], ids=["small", "large"])
def test_items_count_in_the_same_way_beside_the_conclusions_of_a_rule(kg, monkeypatch, long_bytes):
    monkeypatch.setattr(shared, "LONG_BYTES", long_bytes)
    for number, sizes in enumerate(([5, 5, 5], [])):
        kg.put({"@id": f"iri://order/{number}", "of": {"@id": "iri://box", "weight": 2, "sizes": sizes}})
    kg.rules.add("heavy", "CONSTRUCT { ?s :heavy true } WHERE { ?s :weight 2 }")
    # Both documents give the weight, which still counts once.
    for field, total in (("weight", 2), ("sizes", 15)):
        text = f"SELECT (SUM(?n) AS ?x) {{ ?s :heavy true ; :{field} ?n }}"
        assert column(kg, text, infer=True) == [total]
