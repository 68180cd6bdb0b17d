"""Shapes as ontologies publish them: with rules, SPARQL targets, prefixes, and parts that cannot run."""

import pytest
import rdflib
from cli_runner import invoke

from graphknow import Invalid

EX = "@prefix ex: <http://example.org/> .\n"
TITLED = "ex:S sh:targetClass ex:C ; sh:property [ sh:path ex:title ; sh:minCount 1 ] .\n"
NEGATIVE = 'sh:select "SELECT $this { $this q:n ?n FILTER(?n < 0) }"'


def declare(prefix, namespace):
    return f'sh:declare [ sh:prefix "{prefix}" ; sh:namespace "{namespace}"^^xsd:anyURI ]'


def constraints(kg):
    return sorted(each.constraint for each in kg.validate().results)


@pytest.fixture
def kg(kg):
    kg.load(text=EX + "ex:a a ex:C ; ex:n -1 .")
    return kg


@pytest.mark.parametrize(
    ("part", "named"),
    [
        ("sh:property ex:Gone", "example.org/Gone is used, but not defined"),
        ("sh:not ex:Gone", "example.org/Gone is used, but not defined"),
        ("sh:js [ ex:code 1 ]", "sh:js is not supported"),
        ("sh:property [ sh:path ex:m ; sh:values ex:x ; sh:minCount 1 ]", "sh:values is not supported"),
        ("sh:property [ sh:name 'no path' ]", "has no sh:path"),
        ("sh:property [ sh:path ex:n ; sh:maxCount 'none' ]", "sh:maxCount"),
        ("sh:property [ sh:path ex:n ; sh:pattern '(' ]", "pattern"),
        ("sh:target [ a ex:AllThings ]", "sh:target has no sh:select"),
        ("sh:sparql [ sh:select 'SELEC' ]", "cannot be run"),
        ("sh:sparql [ sh:select 'SELECT $this { $this q:n 1 }' ]", "Unknown namespace prefix"),
        ("sh:sparql [ sh:select 'SELECT $this { FILTER(<urn:f>($this)) }' ]", "function <urn:f>"),
        ("sh:not [ sh:expression false ]", "sh:expression is not supported"),
        ("sh:qualifiedValueShape [ sh:js [] ] ; sh:qualifiedMaxCount 0 ; sh:path ex:n", "sh:js"),
    ],
)
def test_a_part_that_cannot_run_is_refused_or_on_request_skipped_and_named(kg, part, named):
    text = EX + TITLED + f"ex:T sh:targetClass ex:C ; {part} ."
    with pytest.raises(Invalid, match=f"{named}.*lenient=True"):
        kg.shapes.add(name="s", text=text)
    added = kg.shapes.add(name="s", text=text, lenient=True)
    assert named in added.skipped[0]
    (listed,) = kg.shapes.list()
    assert (listed.text, listed.skipped) == (text, added.skipped)
    assert kg.shapes.add(name="s", text=text, lenient=True).outcome == "unchanged"
    assert constraints(kg) == ["MinCount"]
    assert kg.load(text=EX + "ex:b a ex:C ; ex:title 'b' ; ex:n 1 .").added == 3
    with pytest.raises(Invalid, match="minCount"):
        kg.load(text=EX + "ex:c a ex:C .")


def test_validate_only_shapes_skip_a_shape_that_is_not_defined(kg, tmp_path):
    file = tmp_path / "profile.ttl"
    file.write_text(EX + TITLED + "ex:S sh:property ex:Gone .")
    told = invoke("shapes", "add", file, "--validate-only", store=kg.path).out
    assert "Skipped: the shape http://example.org/Gone is used, but not defined.\n" in told
    assert constraints(kg) == ["MinCount"]


@pytest.mark.parametrize(
    "prefixes",
    [
        f"ex:p {declare('q', 'http://example.org/')} ; {declare('sh', rdflib.SH)} ; owl:imports sh: .",
        f"ex:p owl:imports ex:o . ex:o owl:imports ex:p, ex:n . ex:n {declare('q', 'http://example.org/')} .",
        f"ex:o a owl:Ontology ; {declare('q', 'http://example.org/')} .",
        f"ex:o a owl:Ontology ; {declare('q', 'urn:other:')} . ex:p {declare('q', 'http://example.org/')} .",
    ],
)
def test_prefixes_are_found(kg, prefixes):
    text = f"{EX}{prefixes} ex:S sh:targetClass ex:C ; sh:sparql [ sh:prefixes ex:p ; {NEGATIVE} ] ."
    kg.shapes.add(text=text, validate_only=True)
    assert constraints(kg) == ["SPARQL"]


def test_shapes_with_sparql_may_have_a_pattern_that_looks_around(kg):
    text = """ex:S sh:targetClass ex:C ; sh:pattern "^(?!http)" .
        ex:T sh:targetClass ex:C ; sh:sparql [ sh:select "SELECT $this { }" ] ."""
    kg.shapes.add(text=EX + text, validate_only=True)
    assert constraints(kg) == ["Pattern", "SPARQL"]


def test_rules_are_accepted_and_change_no_verdict(kg):
    rule = "[ a sh:TripleRule ; sh:subject sh:this ; sh:predicate ex:title ; sh:object 'made up' ]"
    assert kg.shapes.add(text=f"{EX}{TITLED} ex:S sh:rule {rule} .").broken == 1
    assert constraints(kg) == ["MinCount"]


def test_a_query_picks_targets_from_the_data_alone(kg):
    text = """ex:Sub rdfs:subClassOf ex:C .
        ex:S sh:class ex:Other ;
            sh:target [ a sh:SPARQLTarget ; sh:select "SELECT ?this { ?this ?p ?o }" ] ."""
    with pytest.raises(Invalid, match="runs SPARQL"):
        kg.shapes.add(text=EX + text)
    kg.shapes.add(text=EX + text, validate_only=True)
    assert [each.id for each in kg.validate().results] == ["http://example.org/a"]


def test_the_report_has_the_whole_name_of_a_component(kg):
    text = """ex:NeverConstraintComponent a sh:ConstraintComponent ; sh:parameter [ sh:path ex:never ] ;
            sh:validator [ a sh:SPARQLAskValidator ; sh:ask "ASK { FILTER(isLiteral($value)) }" ] .
        ex:S sh:targetClass ex:C ; ex:never true ."""
    kg.shapes.add(text=EX + text, validate_only=True)
    report = rdflib.Graph().parse(data=kg.validate().to_turtle())
    (component,) = report.objects(None, rdflib.SH.sourceConstraintComponent)
    assert str(component) == "http://example.org/NeverConstraintComponent"


@pytest.mark.slow
def test_brick_checks_a_building(kg, shared):
    assert kg.shapes.add(shared / "data/brick/Brick.ttl", validate_only=True).skipped == ()
    kg.load(shared / "data/brick/soda_hall.ttl")
    assert constraints(kg) == ["Class"] * 42 + ["MaxCount"] * 15 + ["Or"] * 2
