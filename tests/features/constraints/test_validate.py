import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import rdflib
from cli_runner import invoke
from rdflib import SH
from rdflib.collection import Collection

from graphknow import Invalid, NotFound
from graphknow.validation.pyshacl_engine import PyShacl
from graphknow.validation.shape_graph import ShapeGraph

UNITS = (
    "<urn:x:Stock> sh:targetClass type:stock ; "
    "sh:property [ sh:path (gk:payload :units) ; sh:maxCount 1 ; sh:minInclusive 0 ] ."
)


def stock(units, **more):
    return {"semantic_type": "stock", "payload": {"units": units}, **more}


def load(kg, folder, turtle, **options):
    prefixes = (
        "@prefix : <urn:graphknow:field:> . "
        "@prefix xsd: <http://www.w3.org/2001/XMLSchema#> . "
        "@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> ."
    )
    (folder / "data.ttl").write_text(prefixes + turtle)
    kg.load(folder / "data.ttl", **options)


def test_results_and_the_w3c_report(kg):
    bad, _ = kg.add(stock(-1)), kg.add(stock(1))
    assert kg.validate().conforms
    kg.shapes.add(text=UNITS)
    report = kg.validate()
    (result,) = report.results
    assert (report.conforms, report.checked) == (False, 2)
    assert (result.id, result.value, result.constraint, result.shape) == (
        bad.id,
        -1,
        "MinInclusive",
        "urn:x:Stock",
    )
    graph = rdflib.Graph().parse(data=report.to_turtle(), format="turtle")
    (node,) = graph.objects(None, SH.result)
    assert next(graph.objects(None, SH.conforms)).value is False
    assert graph.value(node, SH.focusNode) == rdflib.URIRef(bad.id)
    assert graph.value(node, SH.sourceConstraintComponent) == SH.MinInclusiveConstraintComponent
    path = Collection(graph, graph.value(node, SH.resultPath))
    assert list(map(str, path)) == ["urn:graphknow:core:payload", "urn:graphknow:field:units"]


def test_it_covers_only_the_live_data_that_the_caller_may_read(kg):
    owner, other = kg.as_agent("owner"), kg.as_agent("other")
    secret = owner.add(stock(-1), graph="private")
    owner.add(stock(-2), draft=True)
    kg.retract(kg.add(stock(-3)).id)
    kg.shapes.add(text=UNITS)
    assert other.validate().to_json() == {"conforms": True, "checked": 0, "results": []}
    assert other.validate("private").conforms and kg.validate("graph:facts").conforms
    assert [each.id for each in owner.validate("private").results] == [secret.id]
    for graph in (secret.graph, "graph:none", "graph:registry"):
        with pytest.raises(NotFound, match=f"^there is no graph {graph}. See"):
            other.validate(graph)


def test_records_with_one_id_in_two_graphs_do_not_merge(kg, clock):
    for name, units in (("a", 1), ("b", -2)):
        clock.advance(seconds=1)
        kg.as_agent(name).add(stock(units, fact_id="urn:x:1"), graph="private")
        kg.as_agent(name).put({"@id": "urn:x:task", "@type": "Task", "status": name}, graph="private")
    assert kg.shapes.add(text=UNITS).broken == 1
    (result,) = kg.validate().results
    assert (result.focus, result.value) == ("urn:x:1", -2)
    assert result.message.startswith("payload.units of urn:x:1: -2")
    assert kg.validate("graph:agent/a").conforms and not kg.validate("graph:agent/b").conforms


def test_literals_are_checked_as_they_were_written(kg, tmp_path):
    load(kg, tmp_path, ':a :n "01"^^xsd:int . [] :n 5 .')
    kg.shapes.add(text="[] sh:targetSubjectsOf :n ; sh:property [ sh:path :n ; sh:datatype xsd:int ] .")
    (result,) = kg.validate().results
    assert result.value == 5 and result.focus.startswith("_:")


def test_a_graph_is_checked_with_its_links_into_others(kg, tmp_path):
    load(kg, tmp_path, ":a :owner :known, :stranger .", graph="one")
    load(kg, tmp_path, ":known a :Person . :b :owner :nobody .", graph="two")
    kg.shapes.add(text="[] sh:targetObjectsOf :owner ; sh:class :Person .")
    assert [each.focus for each in kg.validate("one").results] == ["urn:graphknow:field:stranger"]


@pytest.mark.parametrize(
    "sparql", ["", "[] sh:targetClass :None ; sh:sparql [ sh:select 'SELECT $this {}' ] ."]
)
def test_rdfs_inference_uses_the_data_and_the_shapes_files(kg, tmp_path, sparql):
    load(kg, tmp_path, ":a :manages :b . :manages rdfs:subPropertyOf :knows .")
    named = "[] sh:targetClass :Person ; sh:node [ sh:property [ sh:path :name ; sh:minCount 1 ] ] ."
    kg.shapes.add(text=":knows rdfs:range :Person ." + named + sparql, validate_only=True)
    assert kg.validate().conforms
    (result,) = kg.validate(inference="rdfs").results
    assert result.message.startswith("name of :b: needs at least 1")
    with pytest.raises(Invalid, match="inference"):
        kg.validate(inference="owl")


def test_recursion_through_deep_data_is_a_refusal(kg, tmp_path):
    load(kg, tmp_path, "".join(f":n{n} :next :n{n + 1} . " for n in range(2000)))
    with pytest.raises(Invalid, match="cannot be run"):
        kg.shapes.add(
            text=":s sh:targetNode :n0 ; sh:property [ sh:path :next ; sh:node :s ] .", validate_only=True
        )
    assert kg.shapes.list() == []


def test_the_system_graphs_fit_their_shapes(kg):
    owner = kg.as_agent("owner")
    owner.shares.create(owner.add(stock(1), graph="private").id, to="other")
    for graph in ("graph:registry", "graph:sharing-audit"):
        report = kg.validate(graph)
        assert report.conforms and report.checked


@pytest.fixture
def server():
    """A local server that counts its visitors."""
    visits = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append(self.path)
            self.send_error(404)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}/x"
        running.shutdown()
    assert visits == []


def test_a_schema_fetches_and_reads_nothing(kg, server, tmp_path):
    (tmp_path / "any.json").write_text("{}")
    for place in (server, (tmp_path / "any.json").as_uri()):
        for schema in ({"$ref": place}, {"$schema": place}, {"$id": place + "/", "items": {"$ref": "y"}}):
            with pytest.raises(Invalid):
                kg.schemas.add("stock", schema)
            with pytest.raises(Invalid, match="payload_schema"):
                kg.add(stock(1, payload_schema=schema))
        assert kg.add(stock(1, payload_schema=place)).unchecked


def test_a_shape_fetches_nothing(kg, server):
    kg.add(stock(1))
    kg.shapes.add(text=f"<urn:x:o> a owl:Ontology ; owl:imports <{server}> . {UNITS}")
    for body in (
        f"{{ SERVICE <{server}> {{ $this ?p ?o }} }}",
        "{ SERVICE:{ $this ?p ?o } }",
        f"FROM <{server}> {{ }}",
    ):
        query = f"PREFIX : <{server}> SELECT $this {body}"
        text = f'[] sh:targetClass type:stock ; sh:sparql [ sh:select "{query}" ] .'
        with pytest.raises(Invalid, match="sees only the store"):
            kg.shapes.add(text=text, validate_only=True)
        graph = ShapeGraph([text.replace("targetClass", "targetNode")])
        with pytest.raises(Invalid):
            PyShacl(graph.text(graph.targets)).findings("")
    assert kg.validate().conforms


def test_the_command(kg):
    kg.add_many([stock(-n, fact_id=f"urn:x:{n}") for n in range(4)])
    assert invoke("validate", store=kg.path)[:2] == (0, "Conforms: no violations in 4 records.\n")
    kg.shapes.add(text=UNITS)
    code, out, err = invoke("validate", "--limit", "2", store=kg.path)
    assert code == 1 and out.startswith("Violation: urn:x:1\n") and "1 more" in err
    assert out.endswith("Does not conform: 3 violations in 4 records.\n")
    assert max(map(len, out.splitlines())) <= 80
    assert len(invoke("validate", "--json", store=kg.path).json["results"]) == 3
    assert "sh:ValidationReport" in invoke("validate", "--report", store=kg.path).out
