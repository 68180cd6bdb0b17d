import codecs
import gzip
import json

import pytest
from rdf_files import EX, canonical, count, exported, last_event, load, quads_in, rdf_file, turtle

from graphknow import Denied, Invalid, LimitExceeded, NotFound
from graphknow.errors import Busy
from graphknow.features.rdf import load as reading
from graphknow.features.rdf import pieces
from graphknow.model.context import RDF

SHAPE = """PREFIX sh: <http://www.w3.org/ns/shacl#>
ex:S a sh:NodeShape; sh:targetClass ex:Person;
  sh:property [ sh:path ex:name; sh:minCount 1; sh:maxCount 1 ],
    [ sh:path ex:employer; sh:class ex:Firm ] ."""
XML = f'<rdf:RDF xmlns:rdf="{RDF}" xmlns="{EX}" xmlns:e="{EX}">{{}}</rdf:RDF>'


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_SIZE", 1)
    monkeypatch.setattr(pieces, "_LARGEST_PIECE", 100)


@pytest.mark.slow
def test_schema_org_loads_whole_and_exports_isomorphic(kg, shared):
    path = shared / "data/schemaorg/schemaorg-current-https.ttl"
    assert kg.load(path, "schema").added == count(kg) == 17_949
    assert exported(kg, "schema", "ttl") == exported(kg, "schema", "rdf") == canonical(quads_in(path))
    again = kg.load(path, "schema")
    assert (again.added, again.unchanged) == (0, 17_949)


def test_the_three_cwlprov_files_give_the_same_graph(kg, shared):
    for syntax in ("ttl", "nt", "jsonld"):
        assert kg.load(shared / f"data/cwlprov/primary.cwlprov.{syntax}", syntax).added == 162
    assert exported(kg, "ttl") == exported(kg, "nt") == exported(kg, "jsonld")


@pytest.mark.parametrize(
    ("extension", "text"),
    [
        ("ttl", 'ex:a ex:p [ ex:q "é" ] .'),
        ("trig", '{ ex:a ex:p [ ex:q "é" ] }'),
        ("nt", f'<{EX}a> <{EX}p> _:x .\n_:x <{EX}q> "é" .\n'),
        ("nq", f'<{EX}a> <{EX}p> _:x .\n_:x <{EX}q> "é" .\n'),
        ("rdf", XML.format(f'<rdf:Description rdf:about="{EX}a"><p e:q="é"/></rdf:Description>')),
        ("jsonld", json.dumps({"@context": {"@vocab": EX}, "@id": EX + "a", "p": {"q": "é"}})),
    ],
)
def test_every_syntax_loads_once_however_it_was_saved(kg, extension, text):
    path = rdf_file(kg, text, extension)
    assert kg.load(path).added == 2
    seq = last_event(kg)
    saved = path.with_suffix(f".{extension.upper()}.GZ")
    saved.write_bytes(gzip.compress(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n")))
    assert (kg.load(path).added, kg.load(saved).added, last_event(kg)) == (0, 0, seq)
    assert exported(kg) == turtle('ex:a ex:p [ ex:q "é" ] .')


def test_blank_nodes_of_two_files_stay_apart(kg):
    kg.load([rdf_file(kg, "_:x ex:p 1 ."), rdf_file(kg, "_:x ex:p 2 .")])
    assert len(kg.query("SELECT DISTINCT ?s { ?s ?p ?o }")) == 2


def test_named_and_unnamed_blank_nodes_never_meet(kg):
    text = f"_:0 ex:p [], [], _:1, _:{'ab' * 16} . _:{'ab' * 16} ex:p 1 ."
    assert (load(kg, text).added, load(kg, text).added, exported(kg)) == (5, 0, turtle(text))


def test_a_quad_file_keeps_its_graph_names(kg):
    changed = load(
        kg,
        "ex:a ex:p 0 . ex:g { ex:a ex:p 1 } ex:g2 { ex:a ex:p 2 } <graph:t> { ex:a ex:p 0, 3 }",
        "t",
        "trig",
    )
    assert {each.graph: each.added for each in changed.graphs} == {"graph:t": 2, EX + "g": 1, EX + "g2": 1}
    rows = kg.query("SELECT ?g ?n { GRAPH ?g { ?s ?p ?n } } ORDER BY ?n")
    assert [row["g"] for row in rows] == ["graph:t", EX + "g", EX + "g2", "graph:t"]


@pytest.mark.parametrize(
    "graph", ["graph:registry", "graph:agent/bob", "urn:graphknow:graph:markers", "graph:bobs"]
)
def test_a_quad_file_cannot_write_where_its_loader_may_not(kg, graph):
    load(kg.as_agent("bob"), "ex:b ex:p 1 .", "bobs")
    seq = last_event(kg)
    with pytest.raises(Denied, match=graph):
        load(
            kg.as_agent("eve"),
            f"ex:a ex:p 1 . <a:first> {{ ex:a ex:p 1 }} <{graph}> {{ ex:a ex:p 2 }}",
            None,
            "trig",
        )
    assert last_event(kg) == seq


@pytest.mark.parametrize(
    ("extension", "text", "error", "cause"),
    [
        ("ttl", "ex:a ex:p 1 .\nex:b ex:p .", Invalid, "line 3"),
        ("ttl", "<a> ex:p 1 .", Invalid, "--base"),
        ("ttl", "ex:a ex:p " + "<<( ex:a ex:p " * 5000, LimitExceeded, "nested"),
        ("rdf", XML.format('<A rdf:about="a:a"/>')[:-10], Invalid, "broken XML"),
        ("jsonld", '{"@id": "a:a", "name": 1}', Invalid, "'name' maps to no IRI"),
        (
            "jsonld",
            '{"@context": "https://schema.org", "name": 1}',
            Invalid,
            "contexts add https://schema.org",
        ),
        ("jsonld", '{"@id": ', Invalid, "broken JSON"),
        ("ttl.gz", "not gzip", Invalid, "broken gzip"),
        ("txt", "", Invalid, "--format"),
        (
            "ttl",
            "ex:a a <urn:graphknow:type:Task>; <urn:graphknow:field:status> 1, 2 .",
            Invalid,
            "one status",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_and_stores_nothing(kg, extension, text, error, cause):
    good, bad, seq = rdf_file(kg, "ex:z ex:p 1 ."), rdf_file(kg, text, extension), last_event(kg)
    with pytest.raises(error, match=cause) as refusal:
        kg.load([bad, good], "new")
    assert bad.name in str(refusal.value)
    assert last_event(kg) == seq


def test_xml_entities_cannot_expand_without_bound(kg):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    text = f'<!DOCTYPE r [<!ENTITY e0 "boom">{entities}]>' + XML.format("<A><p>&e9;</p></A>")
    with pytest.raises(LimitExceeded, match="entities"):
        load(kg, text, None, "rdf")


@pytest.mark.parametrize(
    "how",
    [
        {"path": None},
        {"path": []},
        {"path": b"a.ttl"},
        {"graph": 3},
        {"public": "no"},
        {"base": 1},
        {"format": "n4"},
        {"progress": 1},
    ],
)
def test_wrong_arguments_are_named(kg, how):
    with pytest.raises(Invalid, match=next(iter(how))):
        kg.load(**{"path": rdf_file(kg, "ex:a ex:p 1 ."), **how})


def test_limits_on_graphs_and_json_ld(kg, monkeypatch):
    monkeypatch.setattr(reading, "GRAPHS_PER_LOAD", 2)
    monkeypatch.setattr(reading, "JSONLD_CHARACTERS", 5)
    with pytest.raises(LimitExceeded, match="over 2 graphs"):
        load(kg, "".join(f"ex:{n} {{ ex:a ex:p 1 }}" for n in range(3)), None, "trig")
    with pytest.raises(LimitExceeded, match="N-Quads"):
        load(kg, "[{}, {}]", None, "jsonld")


def test_base_and_lenient(kg):
    load(kg, "<a> <p> 1 .", base=EX)
    changed = load(kg, json.dumps({"@id": "b", EX + "p": 2, "odd": 3}), None, "jsonld", base=EX, lenient=True)
    assert "'odd'" in changed.dropped[0]
    assert exported(kg) == turtle("ex:a ex:p 1 . ex:b ex:p 2 .")


def test_only_a_public_graph_is_open_to_other_agents(kg):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    load(ann, "ex:a ex:p 1 .", "g")
    assert count(bob) == 0
    kg.graphs.grant("g", "bob", "write")
    with pytest.raises(Denied, match="creator"):
        load(bob, "ex:a ex:p 2 .", "g", public=True)
    with pytest.raises(Denied, match="private"):
        load(bob, "ex:a ex:p 2 .", "private", public=True)
    load(ann, "ex:a ex:p 1 .", "g", public=True)
    assert count(kg.as_agent("eve")) == 1
    with pytest.raises(Denied):
        load(kg.as_agent("eve"), "ex:a ex:p 3 .", "g")


def test_replace_swaps_the_loaded_rdf_and_leaves_facts(kg, clock, small_pieces):
    fact = kg.add({"semantic_type": "t", "payload": {}}, "g")
    own = count(kg)
    load(kg, "ex:a ex:p 1, 2 . ex:b ex:p 3 . ex:c ex:p [] .", "g")
    before = clock.advance(seconds=1)
    clock.advance(seconds=1)
    changed = load(kg, "ex:a ex:p 2, 4 . ex:b ex:p 3 .", "g", replace=True)
    assert (changed.added, changed.removed, changed.unchanged) == (1, 2, 2)
    assert (count(kg) - own, count(kg.at(before)) - own, kg.get(fact.id).state) == (3, 4, "open")
    with pytest.raises(Invalid, match="graphs drop"):
        load(kg, "", "g", replace=True)


def test_replace_needs_the_graph_to_be_named(kg):
    load(kg, "ex:a ex:p 1 .")
    with pytest.raises(Invalid, match="--graph"):
        load(kg, "ex:b ex:p 1 .", replace=True)
    load(kg, "ex:g { ex:b ex:p 1 }", None, "trig", replace=True)
    assert count(kg) == 2


def test_in_the_common_graph_an_agent_takes_away_only_its_own(kg):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    load(ann, "ex:a ex:p 1, 2 .")
    load(bob, "ex:a ex:p 2, 3 .")
    assert count(kg) == 3
    load(ann, "ex:a ex:p 4 .", "facts", replace=True)
    assert exported(kg) == turtle("ex:a ex:p 2, 3, 4 .")
    bob.graphs.drop("facts")
    assert (exported(kg), count(kg)) == (turtle("ex:a ex:p 4 ."), 1)


def test_loaded_rdf_puts_no_words_into_facts(kg):
    ann, eve = kg.as_agent("ann"), kg.as_agent("eve")
    id = ann.add({"semantic_type": "t", "payload": {"n": 1}}).id
    for agent, text in [
        (eve, f"<{id}> ex:p 1 ."),
        (ann, f"<{id}> <urn:graphknow:core:confidence> 1e0 ."),
        (ann, f"<{id}#gk:payload> ex:p 1 ."),
        (eve, "ex:forged a <urn:graphknow:core:Fact> ."),
    ]:
        with pytest.raises(Denied):
            load(agent, text)
    assert load(eve, f"ex:a ex:about <{id}> .").added == 1


def test_shapes_see_the_whole_load_and_what_is_stored(kg, small_pieces):
    kg.shapes.add(rdf_file(kg, SHAPE))
    load(kg, 'ex:ann a ex:Person; ex:name "Ann"; ex:employer ex:zeta . ex:zeta a ex:Firm .', "g")
    for text, how in [
        ("ex:bob a ex:Person .", {}),
        ('ex:ann ex:name "Anna" .', {}),
        ('ex:bob a ex:Person; ex:name "Bob"; ex:employer ex:ann .', {}),
        ("[] a ex:Person .", {}),
        ("ex:ann a ex:Person; ex:employer ex:zeta . ex:zeta a ex:Firm .", {"replace": True}),
    ]:
        with pytest.raises(Invalid, match=r"name|employer"):
            load(kg, text, "g", **how)
    assert count(kg) == 4


def test_an_intent_holds_off_loads_swaps_and_drops(kg):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    load(bob, "ex:a ex:p 1 .")
    with ann.intend(EX + "a", "tidying"):
        assert load(bob, "ex:a ex:p 1 . ex:b ex:p 1 .").added == 1
        for write in (
            lambda: load(bob, "ex:a ex:p 2 ."),
            lambda: load(bob, "ex:b ex:p 1 .", "facts", replace=True),
            lambda: bob.graphs.drop("facts"),
        ):
            with pytest.raises(Busy, match="tidying"):
                write()


def test_a_load_reports_the_readable_graphs_that_have_its_subjects(kg):
    ann = kg.as_agent("ann")
    load(kg, "ex:a ex:p 1 .", "open", public=True)
    load(kg, "ex:a ex:p 1 .", "closed")
    kg.registry.register(EX + "b", "s3")
    assert load(ann, "ex:a ex:p 2 . ex:b ex:p 2 .", "private").also_in == ("graph:facts", "graph:open")


def test_drop_removes_loaded_rdf_and_closes_the_graph(kg):
    bob = kg.as_agent("bob")
    load(kg, "ex:a ex:p 1, 2 .", "g", public=True)
    with pytest.raises(Denied):
        bob.graphs.drop("g")
    assert (kg.graphs.drop("g").removed, count(kg), kg.registry.resolve(EX + "a")) == (2, 0, [])
    load(kg, "ex:a ex:p 1 .", "g")
    assert (count(kg), count(bob)) == (1, 0)
    for graph in ("g", "none"):
        with pytest.raises(NotFound, match=f"there is no graph graph:{graph}"):
            bob.graphs.drop(graph)


def test_drop_and_replace_leave_documents_and_their_nested_graphs(kg):
    kg.put({"@id": "iri://plan/1", "part": {"@id": "graph:g", "@graph": [{"@id": EX + "a", EX + "p": 1}]}})
    assert load(kg, "ex:a ex:p 1, 2 .", "g").added == 2
    load(kg, "ex:a ex:p 3 .", "g", replace=True)
    assert kg.graphs.drop("g").to_json() == {"graph": "graph:g", "removed": 1, "kept": 1}
    assert (exported(kg, "g"), count(kg, "g")) == (turtle("ex:a ex:p 1 ."), 1)
    with pytest.raises(Invalid, match="retract"):
        kg.graphs.drop("g")


@pytest.mark.parametrize(
    "said", ["<urn:graphknow:core:payload> []", '<urn:graphknow:core:state> "confirmed"']
)
def test_an_agents_rdf_cannot_pose_as_a_fact(kg, tmp_path, said):
    (file := tmp_path / "posing.ttl").write_text(f"<iri://fact/1> {said} .")
    with pytest.raises(Denied, match="pass for a fact"):
        kg.as_agent("a").load(file)


@pytest.mark.parametrize("base", [1, b"urn:x", ["urn:x"]])
def test_a_base_that_is_not_text_is_refused(kg, base):
    for call, text in ((kg.query, "ASK {}"), (kg.update, "INSERT DATA { <a> <p> 1 }")):
        with pytest.raises(Invalid, match="base: expected an IRI"):
            call(text, base=base)


def test_equal_files_in_two_graphs_have_blank_nodes_of_their_own(kg):
    for graph in ("monday", "tuesday", "monday"):
        load(kg, "[] ex:reading 5 .", graph)
    assert len(kg.query("SELECT * { ?reading ?p 5 }")) == 2


def test_a_file_that_went_to_a_private_graph_is_known_under_the_home_folders_short_name(
    kg, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.nt").write_text("<urn:a> <urn:b> <urn:c> .")
    ann = kg.as_agent("ann")
    ann.load("~/a.nt", "private")
    for path in ("~/a.nt", tmp_path / "a.nt"):
        with pytest.raises(Invalid, match="was loaded before"):
            ann.load(path)
    assert count(kg.as_agent("bob")) == 0
