"""Which engine answers, what the projection holds, and that no query waits for work that it does not need."""

import resource
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from facts import count, fact, iri

import graphknow
from graphknow import IRI
from graphknow.sparql import changes, folders, partitions, shared, subsets
from graphknow.sparql.router import forced

SIZE = 2500
SCAN = "SELECT (COUNT(*) AS ?n) { ?f a gk:Fact ; gk:payload/:number ?number FILTER(?number >= 0) }"
POINT = "SELECT ?number { <iri://fact/7> gk:payload/:number ?number }"
BY_GRAPH = "SELECT ?g (COUNT(*) AS ?n) { GRAPH ?g { ?f a gk:Fact } } GROUP BY ?g ORDER BY ?g"


def note(number, **fields):
    return {"fact_id": iri(number), "semantic_type": "note", "payload": {"number": number}, **fields}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with graphknow.open(tmp_path_factory.mktemp("routing") / "kg") as kg:
        kg.add_many(note(number, subject=f"e{number}") for number in range(SIZE))
        kg.add(note(-1), "team")
    return kg.path


@pytest.fixture
def large(original, tmp_path):
    with graphknow.open(shutil.copytree(original, tmp_path / "kg")) as kg:
        yield kg


@pytest.fixture
def expanded(monkeypatch):
    """The records that this process has turned into triples for Oxigraph."""
    seen = []
    for module, name in ((changes, "fixed_text"), (subsets, "record_text")):
        work = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda record, *rest, work=work: seen.append(record) or work(record, *rest)
        )
    return seen


def engine(kg, text, **options):
    return kg._caller.plan(text, **options).engine


def held(kg):
    def look(projection, view):
        return {partitions.named(quad.graph_name) for quad in projection.store} - {None}

    return kg._caller.engine.router.inspect(look)


@pytest.mark.slow
def test_constants_go_to_oxigraph_and_scans_to_the_columns(large):
    expected = {
        POINT: "oxigraph",
        "SELECT ?n { [] gk:subject entity:e7 ; gk:payload [ :number ?n ] }": "oxigraph",
        "SELECT ?f { VALUES ?n { 1 2 } ?f gk:payload/:number ?n }": "oxigraph",
        "SELECT * { ?s ?p ?o } LIMIT 5": "oxigraph",
        "SELECT ?f { ?f a type:note }": "columns",
        "SELECT ?f { ?f gk:payload ?p OPTIONAL { ?f gk:subject entity:e7 } }": "columns",
        "SELECT ?f { VALUES ?type { type:note } ?f a ?type }": "columns",
        "SELECT ?f { { ?f gk:subject entity:e7 } UNION { ?f gk:subject entity:e8 } }": "oxigraph",
        "SELECT ?f { { ?f gk:subject entity:e7 } UNION { ?f gk:payload ?p } }": "columns",
        SCAN: "columns",
        BY_GRAPH: "columns",
        "SELECT ?x { ?f gk:payload+ ?x }": "oxigraph",
        "CONSTRUCT WHERE { ?f gk:subject ?s }": "oxigraph",
    }
    assert {text: engine(large, text) for text in expected} == expected
    for text in expected.keys() - {"SELECT * { ?s ?p ?o } LIMIT 5"}:
        with forced("oxigraph"):
            answer = sorted(map(repr, large.query(text)))
        assert (
            answer == sorted(map(repr, large.query(text))) == sorted(map(repr, large.query(text, timeout=60)))
        )
    assert "decline" in large._caller.plan("SELECT ?x { ?f gk:payload+ ?x }").reason


@pytest.mark.slow
def test_a_point_query_and_a_small_store_import_no_parser_and_no_duckdb(large):
    program = f"""
import sys, graphknow
small, large = graphknow.open(), graphknow.open(sys.argv[1])
small.add({note(1)!r})
assert small.query({SCAN!r})[0]["n"] == 1 and large.query({POINT!r})[0]["number"] == 7
assert large.query("SELECT ?f {{ ?f gk:subject ?s }}", {{"s": graphknow.IRI("entity:e7")}})
print(sorted({{"rdflib", "duckdb"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", program, large.path], text=True) == "[]\n"


@pytest.mark.slow
def test_a_scan_that_no_window_bears_on_imports_no_numpy(large):
    large.add(note(SIZE, context={"valid_from": "2020-01-01T00:00:00Z"}))
    program = f"""
import sys, graphknow
print(graphknow.open(sys.argv[1]).query({SCAN!r})[0]["n"], "duckdb" in sys.modules, "numpy" in sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", program, large.path], text=True)
    assert printed == f"{SIZE + 1} True False\n"


@pytest.mark.slow
def test_graph_and_the_past_project_nothing_again(large, expanded):
    assert large.query(POINT) == [{"number": 7}]
    expanded.clear()
    then = large.at(large.get(iri(-1)).received_at)
    large.retract(iri(7))
    assert [row["n"] for row in large.query(BY_GRAPH)] == [SIZE - 1, 1]
    assert large.query("SELECT ?g { GRAPH ?g { <iri://fact/8> a gk:Fact } }") == [{"g": "graph:facts"}]
    assert then.query(SCAN) == [{"n": SIZE}]
    assert then.query("ASK { <iri://fact/7> gk:state 'open' }")
    assert len(then.query("DESCRIBE <iri://fact/7>")) > 5
    assert len(then.query("CONSTRUCT WHERE { ?f gk:subject ?s }")) == SIZE
    assert then.query("SELECT ?x { entity:nobody gk:subject* ?x }") == [{"x": "iri://entity/nobody"}]
    assert len(expanded) < 10


@pytest.mark.slow
def test_the_columns_answer_while_another_process_builds_the_projection(large, expanded):
    assert large.query(SCAN) == [{"n": SIZE}]
    assert "being built" in large._caller.plan(POINT).reason
    deadline = time.monotonic() + 120
    while engine(large, POINT) == "columns" and time.monotonic() < deadline:
        assert large.query(POINT) == [{"number": 7}]
    assert (engine(large, POINT), large.query(POINT), expanded) == ("oxigraph", [{"number": 7}], [])


@pytest.mark.slow
def test_a_process_waits_for_the_one_that_builds_and_then_shares_its_work(large, expanded, monkeypatch):
    (root := large.path / "projection").mkdir(exist_ok=True)
    (root / "build.lock").touch()
    locks = [folders.try_lock(root / "build.lock")]

    def build_meanwhile(seconds):
        monkeypatch.setattr(shared.time, "sleep", sleep)
        folders.unlock(locks.pop())
        program = f"import sys, graphknow; graphknow.open(sys.argv[1]).query({POINT!r})"
        subprocess.run([sys.executable, "-c", program, large.path], check=True)

    sleep = time.sleep
    monkeypatch.setattr(shared.time, "sleep", build_meanwhile)
    assert (large.query(POINT), locks, expanded) == ([{"number": 7}], [], [])


@pytest.mark.slow
def test_thirty_handles_share_one_projection_within_few_open_files(large):
    program = f"""
import sys, graphknow
handles = [graphknow.open(sys.argv[1], agent=f"a{{n}}") for n in range(30)]
print(sum(len(kg.query({POINT!r})) for kg in handles))"""
    assert "30\n" == subprocess.check_output(  # noqa: SIM300
        [sys.executable, "-c", program, large.path],
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )


def test_a_handle_outlives_the_one_that_opened_the_projection(tmp_path):
    with ExitStack() as stack:
        first, second = (stack.enter_context(graphknow.open(tmp_path / "kg")) for _ in range(2))
        first.add(fact("a"))
        assert count(first) == 1
        first.close()
        second.add(fact("b"))
        assert count(second) == 2


def test_history_is_projected_only_once_it_is_asked_for(kg):
    kg.add_many([fact("a"), fact("b", ttl="1s"), fact("c")])
    kg.retract(iri("a"))
    assert count(kg) == 2 and not any(each.history for each in held(kg))
    assert count(kg, history=True) == 3 and any(each.history for each in held(kg))
    kg.retract(iri("c"))
    assert (count(kg), count(kg, history=True), kg.check().problems) == (1, 3, [])


@pytest.mark.parametrize("name", ["oxigraph", "columns"])
@pytest.mark.parametrize("history", [False, True])
def test_graph_sees_what_from_sees(kg, name, history):
    ann = kg.as_agent("ann")
    ann.add(fact("source"), "private")
    ann.add(fact("heir", provenance={"source_fact_ids": [iri("source")]}))
    ann.add(fact("draft"), draft=True)
    ann.retract(ann.add(fact("old")).id)
    ann.retract(iri("source"))
    with forced(name):
        for handle in (ann, kg.as_agent("bob")):
            rows = handle.query("SELECT * { GRAPH ?g { ?s ?p ?o } }", history=history)
            assert {row["g"] for row in rows} <= {"graph:facts", "graph:agent/ann"}
            answers = [
                sorted(repr((row["s"], row["p"], row["o"])) for row in some)
                for some in (
                    [row for row in rows if row["g"] == "graph:facts"],
                    handle.query("SELECT * FROM graph:facts { ?s ?p ?o }", history=history),
                    handle.query("SELECT * { GRAPH graph:facts { ?s ?p ?o } }", history=history),
                )
            ]
            assert answers[0] == answers[1] == answers[2]
            assert handle.query("ASK { GRAPH ?g { ?f gk:taintedBy ?cause } }") == (handle is ann)


@pytest.mark.parametrize("space", ["\u00a0", "\u2028"])
def test_an_iri_may_hold_a_space_that_is_not_ascii(kg, monkeypatch, space):
    source, heir = (f"iri://fact/{name}{space}1" for name in ("source", "heir"))
    kg.add(note(1, fact_id=source))
    kg.add(note(2, fact_id=heir, provenance={"source_fact_ids": [source]}))
    kg.retract(source)
    # So a branch gets only the triples that the query can match, as in a large store.
    monkeypatch.setattr(shared, "LONG_BYTES", 0)
    with forced("oxigraph"):
        for handle in (kg, kg.branch("plan")):
            rows = handle.query(
                "SELECT ?f ?cause (COUNT(?cause) AS ?n) { ?f gk:taintedBy ?cause } GROUP BY ?f ?cause"
            )
            assert rows == [{"f": heir, "cause": source, "n": 1}]


def test_causes_are_listed_only_for_the_queries_that_can_match_them(kg):
    kg.add_many(fact(n, provenance={"source_fact_ids": [iri(n - 1)] * bool(n)}) for n in range(20))
    for number in range(19):
        kg.retract(iri(number))

    def causes():
        def look(projection, view):
            return sum(quad.predicate.value.endswith("taintedBy") for quad in projection.store)

        return kg._caller.engine.router.inspect(look)

    assert (len(kg.query("SELECT * { ?f gk:tainted true }", history=True)), causes()) == (19, 0)
    assert (len(kg.query("SELECT * { ?f gk:taintedBy ?c }", {"f": IRI(iri(5))}, history=True)), causes()) == (
        5,
        5,
    )
    assert len(kg.query("SELECT * { ?f gk:taintedBy ?c }", history=True)) == 190


@pytest.mark.parametrize("write", ["relation", "hub", "version"])
def test_one_change_expands_no_more_records_for_there_being_many_like_it(kg, expanded, write):
    def change(number):
        if write == "relation":
            return kg.relate("svc", "status", "up").id
        if write == "hub":
            return kg.put({"@id": f"iri://doc/{number}", "on": {"@id": "iri://hub", "seen": [number, -1]}}).id
        return kg.put({"@id": "iri://doc/1", "step": number, "kind": "plan"}).id

    ids = [change(number) for number in range(30)]
    shared_triple = "SELECT ?s { { ?s :status entity:up } UNION { ?s :seen -1 } UNION { ?s :kind 'plan' } }"
    assert len(kg.query(shared_triple)) == len(kg.query(shared_triple, history=True)) == 1
    expanded.clear()
    kg.retract(ids[-1])
    assert len(kg.query(shared_triple)) == (write != "version") and len(expanded) <= 2
    for id in set(ids) - {ids[-1]}:
        kg.retract(id)
    assert (len(kg.query(shared_triple)), len(kg.query(shared_triple, history=True))) == (0, 1)
    assert kg.check().problems == []


def test_many_agents_with_overlapping_graphs_cause_no_more_writing(kg):
    kg.relate("acme", "in", "berlin")
    agents = [kg.as_agent(f"a{number}") for number in range(24)]
    for agent in agents:
        agent.relate("acme", "in", "berlin", graph="private")

    def size_after_all_asked():
        assert all(len(each.query("SELECT * { entity:acme :in ?city }")) == 1 for each in agents)
        return kg._caller.engine.router.inspect(
            lambda projection, _: (len(projection.store), projection.rewrites)
        )

    assert size_after_all_asked() == size_after_all_asked()


WALKED = (
    POINT,
    "SELECT * { <iri://fact/7> gk:payload [ ?p ?o ] ; gk:subject ?s OPTIONAL { ?s :near ?n . ?n :near ?m } }",
    "SELECT ?m { entity:e7 :near/:near ?m FILTER(?m != entity:e7) }",
    "SELECT (COUNT(*) AS ?n) { entity:e7 :near ?a . ?a :near ?b . ?b ?p entity:e7 }",
    "SELECT ?far { entity:e7 :odd ?blank . ?blank :near ?far }",
    "SELECT (COUNT(*) AS ?n) { entity:hub :near ?a . ?a :near ?b }",
    "SELECT * { OPTIONAL { entity:e7 :absent ?a } ?a :near entity:e9 }",
)


@pytest.mark.slow
def test_a_query_that_follows_links_from_a_constant_reads_just_those_in_any_view(large, expanded):
    spokes = " ".join(f"entity:hub :near entity:s{n} . entity:s{n} :near entity:e8 ." for n in range(300))
    large.update(f"INSERT DATA {{ {spokes} entity:e7 :odd [ :near entity:e1 ] }}")
    for one, other in ((7, 8), (8, 9), (8, 7), (9, 7)):
        large.relate(f"e{one}", "near", f"e{other}")
    branch = large.branch("plan")
    assert branch.query(POINT) == [{"number": 7}] and len(expanded) < 5
    for text in WALKED:
        with forced("oxigraph"):
            expected = sorted(map(repr, large.query(text)))
        assert expected and sorted(map(repr, branch.query(text))) == expected, text
