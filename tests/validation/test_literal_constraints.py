"""sh:datatype and the comparisons give XML Schema's answer on either engine."""

import pytest

from graphknow.validation.engines import RustShacl
from graphknow.validation.pyshacl_engine import PyShacl
from graphknow.validation.shape_graph import ShapeGraph, read_turtle
from graphknow.validation.triples import line

LONG = "1" * 30
FORMS = {
    "decimal": (["1.", ".5", LONG, f"0.{LONG}", "." + "1" * 19], ["1e3", "", "NaN"]),
    "integer": ([LONG, "+1"], ["1.0", "1_0", "١"]),
    "unsignedLong": (["18446744073709551615"], ["18446744073709551616", "-1"]),
    "double": (["INF", "NaN", "1e400", f"0.{LONG}"], ["inf", "1_0"]),
    "duration": (["-P1D", f"P{LONG}Y", f"PT0.{LONG}S"], ["P", "PT", "P1W", "P1DT"]),
    "dayTimeDuration": (["PT1H"], ["P1Y"]),
    "yearMonthDuration": (["P1Y2M"], ["P1D"]),
    "gYear": (["2025", "-0044", "12025", "2025Z"], ["25", "x"]),
    "gYearMonth": (["2025-01"], ["2025-13"]),
    "gMonthDay": (["--02-29"], ["--02-30"]),
    "date": (["-0044-03-15", "2024-02-29Z"], ["2025-02-29", "2025-01-01T00:00:00"]),
    "dateTime": (["2025-01-01T24:00:00", f"2025-01-01T00:00:00.{LONG}+01:00"], ["2025-01-01"]),
    "dateTimeStamp": (["2025-01-01T00:00:00Z"], ["2025-01-01T00:00:00"]),
    "hexBinary": (["0F"], ["F", "xx"]),
    "language": (["en-GB"], ["a b"]),
}
ASCENDING = [
    (f"0.{LONG}1", f"0.{LONG}2"),
    ("0", "0.000000000000000000001"),
    ("0.5", LONG),
    ('"PT90M"^^xsd:dayTimeDuration', '"PT2H"^^xsd:duration'),
    ('"P11M"^^xsd:yearMonthDuration', '"P1Y"^^xsd:yearMonthDuration'),
    ('"P27D"^^xsd:duration', '"P1M"^^xsd:duration'),
    ('"-0044"^^xsd:gYear', '"2030"^^xsd:gYear'),
    ('"2025-09"^^xsd:gYearMonth', '"2025-10"^^xsd:gYearMonth'),
    ('"--01-31"^^xsd:gMonthDay', '"--02-01"^^xsd:gMonthDay'),
    ('"2025-01-01T01:00:00+02:00"^^xsd:dateTimeStamp', '"2025-01-01T00:00:00Z"^^xsd:dateTime'),
    ('"2025-01-01T00:00:00"^^xsd:dateTime', '"2025-01-02T00:00:00Z"^^xsd:dateTime'),
]
UNORDERED = [
    ('"P30D"^^xsd:duration', '"P1M"^^xsd:duration'),
    ('"2025"^^xsd:gYear', "2030"),
    ("true", "2"),
    ('"NaN"^^xsd:double', "0"),
]


@pytest.fixture(params=[RustShacl, PyShacl])
def passes(request):
    def passes(constraint, values):
        graph = ShapeGraph([f":S sh:targetSubjectsOf :v ; sh:property [ sh:path :v ; {constraint} ] ."])
        engine = request.param(graph.text(graph.targets))
        data = "".join(line(*triple) for triple in read_turtle(f":a :v {values} ."))
        assert engine.passes(data) == (not engine.findings(data))
        return engine.passes(data)

    return passes


@pytest.mark.parametrize("datatype", FORMS)
def test_lexical_forms(passes, datatype):
    valid, invalid = FORMS[datatype]
    kept = [
        text for text in valid + invalid if passes(f"sh:datatype xsd:{datatype}", f'"{text}"^^xsd:{datatype}')
    ]
    assert kept == valid


@pytest.mark.parametrize(("low", "high"), ASCENDING)
def test_order(passes, low, high):
    assert passes(f"sh:maxExclusive {high} ; sh:minInclusive {low}", low)
    assert not passes(f"sh:maxInclusive {low}", high)
    assert not passes(f"sh:not [ sh:minExclusive {low} ]", high)
    assert passes("sh:lessThan :w", f"{low} ; :w {high}")
    assert not passes("sh:lessThanOrEquals :w", f"{high} ; :w {low}")


@pytest.mark.parametrize(("value", "bound"), UNORDERED)
def test_a_value_that_cannot_be_compared_meets_no_bound(passes, value, bound):
    assert not passes(f"sh:maxInclusive {bound}", value)
    assert not passes(f"sh:minInclusive {bound}", value)


def test_the_engines_agree_on_doubles_and_line_ends(passes):
    assert passes("sh:maxInclusive 0.1 ; sh:minInclusive 0.1", "0.1e0")
    assert passes("sh:pattern '^a$'", "'a'")
    assert not passes("sh:pattern '^a$'", r"'a\n'")
    assert passes("sh:pattern '^a$' ; sh:flags 'm'", r"'a\nb'")
