"""Query text to algebra, above all where rdflib's grammar had to be mended."""

import re
from concurrent.futures import ThreadPoolExecutor

import pyoxigraph as ox
import pytest

from graphknow.model.context import FIELD, XSD
from graphknow.sparql import algebra as a
from graphknow.sparql import parser
from graphknow.sparql.parser import Unparsed, parse

X, Y = ox.Variable("x"), ox.Variable("y")
P, Q = ox.NamedNode(FIELD + "p"), ox.NamedNode(FIELD + "q")


def typed(text, datatype):
    return ox.Literal(text, datatype=ox.NamedNode(XSD + datatype))


def parts(pattern):
    return parse(f"ASK {{ {pattern} }}").select.where.parts


@pytest.mark.parametrize(
    ("written", "term"),
    [
        ("01", typed("01", "integer")),
        ("-1.50", typed("-1.50", "decimal")),
        ("+1e400", typed("+1e400", "double")),
        ("true", typed("true", "boolean")),
        ("'01'^^xsd:int", typed("01", "int")),
        ("'a\tb # c' # d\n", ox.Literal("a\tb # c")),
        (r"'\"\u0022\\u0041\U0001F600'", ox.Literal('""\\u0041\U0001f600')),
        ("''", ox.Literal("")),
        ('"""a"\n"b"""@EN', ox.Literal('a"\n"b', language="en")),
        (r":a\#b", ox.NamedNode(FIELD + "a#b")),
        ("<urn:a#b>", ox.NamedNode("urn:a#b")),
    ],
)
def test_a_term_keeps_its_spelling(written, term):
    assert parts(f"?x :p {written}") == (a.Triple(X, P, term),)


def test_paths():
    negated = a.Path("!", (P, a.Path("^", (Q,))))
    assert parts("?x !(:p|^:q)/:p* ?y") == (a.Triple(X, a.Path("/", (negated, a.Path("*", (P,)))), Y),)


def test_operators_group_from_the_left():
    difference = a.Call("-", (a.Call("-", (X, Y)), typed("1", "integer")))
    assert parts("FILTER(?x - ?y -1 NOT IN ())") == (a.Filter(a.Call("NOT IN", (difference,))),)


def test_values():
    assert parts("VALUES (?x ?y) { (:p UNDEF) }") == (a.Values((X, Y), ((P, None),)),)
    assert parts("VALUES (?x) { (:p) (UNDEF) }") == parts("VALUES ?x { :p UNDEF }")
    assert parts("VALUES () { () () }") == (a.Values((), ((), ())),)


def test_a_base_resolves_iris_and_prefixes():
    query = parse("BASE <b/> PREFIX n: <../n#> DESCRIBE <c> n:d", "http://a.example/")
    assert [iri.value for iri in query.described] == ["http://a.example/b/c", "http://a.example/n#d"]


def test_a_long_pattern_does_not_recurse():
    assert len(parts("?x :p ?y . " * 400)) == 400


@pytest.mark.parametrize("pattern", ["?x", "?x nope:p ?y", "?x :p '\\q'", "{" * 500 + "}" * 500])
def test_what_cannot_be_parsed(pattern):
    with pytest.raises(Unparsed):
        parts(pattern)


def test_threads_parse_at_once():
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda n: parts(f"?x :p {n}")[0].object.value, range(64)))
    assert found == list(map(str, range(64)))


def test_transform_and_walk():
    query = parse("SELECT (SUM(?x) AS ?n) { ?x :p [] FILTER EXISTS { ?x :p 1 } }")
    changed = a.transform(query, lambda each: Q if each == P else each)
    assert [each.predicate for each in a.walk(changed) if isinstance(each, a.Triple)] == [Q, Q]


def test_queries_that_differ_only_in_constants_are_parsed_once():
    def query(number):
        pattern = f'<iri://fact/{number}> :p "v{number}", entity:e{number} FILTER(?x = <urn:x:{number}>)'
        return f"PREFIX ex: <urn:ex:> SELECT * {{ {pattern} }} # <urn:comment>"

    parse(query(0))
    before = parser._cached.cache_info().misses
    assert all(parse(query(number)) == parser._parse(query(number), None) for number in range(1, 4))
    assert parser._cached.cache_info().misses == before


@pytest.mark.slow
def test_sharing_a_parse_changes_no_query(shared):
    def text_of(tree):
        return re.sub(r"<BlankNode[^>]*>", "", repr(tree))

    odd = (
        'SELECT (GROUP_CONCAT(?x; SEPARATOR="|") AS ?all) { ?x :p "1"^^<urn:t>, "a"@en, "a" @en, """b""" }',
        "ASK { ?a :p entity:a.b, entity:c. FILTER(?a<x:y&&?a>1) }",
        'PREFIX entity: <urn:e:> ASK { entity:a :p "graphknow-constant-0", "x" }',
        "PREFIX entity: <urn:e:> ASK FROM <urn:g> { entity:a <urn:p>+ [] FILTER(<urn:f>(1)) }",
    )
    files = (shared / "suites").glob("sparql1?/*/*.rq")
    texts = [*odd, *(file.read_text(encoding="utf-8") for file in files)]
    shared_parses = [(text, tree) for text in texts if (tree := parser._like_before(text, "urn:base"))]
    assert len(shared_parses) > 300
    for text, tree in shared_parses:
        assert text_of(tree) == text_of(parser._parse(text, "urn:base")), text
