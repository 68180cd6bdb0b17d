"""The W3C's SHACL tests: Core through both engines as graphknow drives them, and SHACL-SPARQL."""

import os
from collections import Counter
from pathlib import Path

import pyoxigraph as ox
import pytest

from graphknow.errors import Invalid
from graphknow.validation import lint
from graphknow.validation.engines import RustShacl, compile_shapes
from graphknow.validation.findings import local_name
from graphknow.validation.gate import Candidate, Gate
from graphknow.validation.pyshacl_engine import PyShacl
from graphknow.validation.shape_graph import UNNAMED, ShapeGraph
from graphknow.validation.triples import Triples, line, only, sh

MF = "<http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#"
SHT = "<http://www.w3.org/ns/shacl-test#"
CORE = Path(os.environ.get("GRAPHKNOW_TEST_DATA", "."), "suites/shacl/core")
FILES = [file for file in sorted(CORE.glob("*/*.ttl")) if "sht:Validate" in file.read_text(encoding="utf-8")]
SPARQL_FILES = [
    file
    for file in sorted(CORE.parent.glob("sparql/*/*.ttl"))
    if "sht:Validate" in file.read_text(encoding="utf-8")
]
SPARQL_FAILURES = {"pre-binding/shapesGraph-001": "pySHACL does not bind $shapesGraph"}
KNOWN_FAILURES = {(PyShacl, "property/uniqueLang-002"): 'pySHACL takes "1"^^xsd:boolean for true'}
# Shapes that an engine can run, and that `shapes.add` refuses for good cause.
REFUSED = {
    "path/path-strange-002": "one well-formed sh:path",
    "property/qualifiedValueShape-001": "sh:nodeShape is not a SHACL term",
}


def name_of(file):
    return f"{file.parent.name}/{file.stem}"


def ntriples(file):
    quads = ox.parse(path=file, format=ox.RdfFormat.TURTLE, base_iri=file.as_uri())
    return "".join(f"{quad.triple} .\n" for quad in quads)


def comparable(focus, shape, component, severity, value):
    unnamed = ("_", UNNAMED)
    return (
        *("_" if term and term.startswith(unnamed) else term for term in (focus, shape, value)),
        component,
        severity,
    )


class Case:
    def __init__(self, file):
        manifest = Triples(ntriples(file))
        (entry,) = [subject for subject, predicate, _ in manifest if predicate == f"{MF}action>"]

        def graph(kind):
            (iri,) = manifest.along(entry, (f"{MF}action>", f"{SHT}{kind}Graph>"))
            return Triples(ntriples(file.with_name(iri[:-1].rpartition("/")[2])))

        def without_report(triples):
            report = manifest_nodes(triples)
            return "".join(line(*triple) for triple in triples if triple[0] not in report)

        self.data, self.shapes = without_report(graph("data")), without_report(graph("shapes"))
        self.must_fail = manifest.value(entry, f"{MF}result>") == f"{SHT}Failure>"
        self.expected = Counter()
        for result in manifest.along(entry, (f"{MF}result>", sh("result"))):
            keys = ("focusNode", "sourceShape", "sourceConstraintComponent", "resultSeverity", "value")
            focus, shape, component, severity, value = (manifest.value(result, sh(key)) for key in keys)
            self.expected[
                comparable(focus, shape, local_name(component[1:-1]), local_name(severity[1:-1]), value)
            ] += 1


def manifest_nodes(triples):
    """The expected report stands in the same file as the shapes and the data."""
    reports = [value for _, predicate, value in triples if predicate == f"{MF}result>"]
    return {*reports, *(result for report in reports for result in triples.objects(report, sh("result")))}


def accept(shapes):
    lint.read_file(shapes)
    lint.check_together([shapes], gating=False)


def cases():
    for file in FILES:
        for engine in (RustShacl, PyShacl):
            reason = KNOWN_FAILURES.get((engine, name_of(file)))
            marks = [pytest.mark.xfail(reason=reason)] if reason else []
            yield pytest.param(engine, file, id=f"{engine.__name__}-{name_of(file)}", marks=marks)


def test_the_whole_suite_is_there(shared):
    assert (len(FILES), len(SPARQL_FILES)) == (98, 23)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Parsing weird boolean")
@pytest.mark.parametrize(("engine", "file"), list(cases()))
def test_every_expected_result_and_no_other(engine, file):
    case = Case(file)
    graph = ShapeGraph([case.shapes])
    used = graph.part_for([target.shape for target in graph.targets])
    findings = engine(used.text(graph.targets)).findings(only(case.data, used.reads(used.shapes)))
    assert Counter(comparable(*finding[:5]) for finding in findings) == case.expected


@pytest.mark.parametrize("file", FILES, ids=name_of)
def test_the_shapes_are_accepted_and_the_gate_refuses_only_what_fails(file):
    case = Case(file)
    if cause := REFUSED.get(name_of(file)):
        with pytest.raises(Invalid, match=cause):
            accept(case.shapes)
        return
    accept(case.shapes)
    try:
        lint.check_together([case.shapes], gating=True)
    except Invalid as refusal:
        assert "validate_only" in str(refusal)
        return
    described = {row.split(" ")[0] for row in case.data.split("\n")}
    violating = {focus for focus, _, _, _, severity in case.expected if severity == "Violation"}
    refused = Gate([case.shapes]).check([Candidate("", case.data)])
    assert bool(refused) <= bool(violating)
    # A write answers only for the nodes that it describes.
    assert bool(refused) >= bool(violating & described)


def sparql_cases():
    for file in SPARQL_FILES:
        reason = SPARQL_FAILURES.get(name_of(file))
        yield pytest.param(file, id=name_of(file), marks=[pytest.mark.xfail(reason=reason)] if reason else [])


@pytest.mark.slow
@pytest.mark.parametrize("file", list(sparql_cases()))
def test_shacl_sparql(file):
    case = Case(file)
    if case.must_fail:
        with pytest.raises(Invalid):
            accept(case.shapes)
        return
    accept(case.shapes)
    graph = ShapeGraph([case.shapes])
    findings = compile_shapes(graph, graph.targets).findings(case.data)
    assert Counter(comparable(*finding[:5]) for finding in findings) == case.expected
