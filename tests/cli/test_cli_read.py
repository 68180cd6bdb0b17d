import csv
import io
import json
import signal
import subprocess
import time

import pytest
from cli_runner import COMMAND, environment, invoke, ok, run
from pyoxigraph import RdfFormat, parse
from rich.cells import cell_len

import graphknow

UNITS = "SELECT ?n { ?f gk:payload [ :sku ?sku; :units ?n ] } ORDER BY ?n"
ENDLESS = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l . ?m ?o ?p }"
HOSTILE = "=cmd|'x'\x1b[2J\x9b\u202e"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A store that an agent holds open while the commands read it."""
    path = tmp_path_factory.mktemp("read") / "kg"
    with graphknow.open(path, agent="planner") as kg:
        rows = [{"sku": f"A-{n}", "units": n, "note": "华东仓库第一季度需求预测" * 12} for n in range(25)]
        kg.add_many({"semantic_type": "stock", "subject": "depot", "payload": row} for row in rows)
        kg.add(
            {
                "fact_id": "entity:odd",
                "semantic_type": "odd",
                "payload": {HOSTILE: HOSTILE},
                "tags": [HOSTILE],
            }
        )
        kg.retract(kg.add({"semantic_type": "stock", "payload": {"sku": "old", "units": 99}}).id)
        kg.query("ASK {}")
        yield path


@pytest.mark.parametrize(
    "call",
    [
        ["find"],
        ["stats"],
        ["get", "entity:odd"],
        ["describe", "depot"],
        ["describe", "odd"],
        ["query", "SELECT ?f ?p ?o { ?f gk:payload [ ?p ?o ] FILTER(!CONTAINS(STR(?p), '%')) }"],
    ],
)
def test_output_fits_80_columns_and_holds_no_escape_code(store, call):
    result = invoke(*call, store=store)
    assert result.code == 0
    assert max(map(cell_len, result.out.splitlines())) <= 80
    assert not set("\x1b\x9b\u202e") & set(result.out)
    assert json.loads(invoke(*call, "--json", store=store).out)


@pytest.mark.parametrize(
    "call", [["find"], ["stats"], ["get", "urn:a"], ["describe", "a"], ["query", "ASK {}"]]
)
def test_reading_creates_no_store(tmp_path, call):
    assert "no store here" in invoke(*call, store=tmp_path / "kg").err
    assert list(tmp_path.iterdir()) == []


def test_every_listed_id_can_be_passed_to_get(store):
    listed = invoke("find", "--all", store=store).out.splitlines()
    ids = [line.split()[0] for line in listed if not line.startswith(" ")]
    assert len(ids) == 26
    assert all(invoke("get", id, store=store).code == 0 for id in ids)


def test_only_the_list_is_cut_short_and_it_says_so(store):
    assert "newest 20" in invoke("find", store=store).err
    assert len(invoke("find", "--json", store=store).json) == 26
    assert len(invoke("find", "--format", "jsonl", "--history", store=store).out.splitlines()) == 27
    (found,) = invoke("find", "--where", "units=7", "--json", store=store).json
    assert found["payload"]["sku"] == "A-7"


@pytest.mark.parametrize(
    "call",
    [["find", "--type", "odd"], ["query", "SELECT ?o { entity:odd gk:tag ?o }"]],
    ids=["find", "query"],
)
@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_a_spreadsheet_gets_no_formula(store, call, format, delimiter):
    out = invoke(*call, "--format", format, store=store).out
    header, row = csv.reader(io.StringIO(out), delimiter=delimiter)
    assert row[-1].startswith("'=cmd") and not header[-1].startswith("=")


@pytest.mark.slow
def test_a_query_comes_from_text_a_file_or_stdin(store, tmp_path):
    file = tmp_path / "units.RQ"
    file.write_bytes(b"\xef\xbb\xbf# Units\r\n" + UNITS.encode())
    expected = "n\n" + "".join(f"{n}\n" for n in range(25))
    for words in ([UNITS], [file], ["--file", file]):
        assert invoke("query", *words, "--format", "csv", store=store).out == expected
    assert ok("query", "--format", "csv", store=store, input=UNITS).out == expected
    assert "missing.rq: no such file" in invoke("query", "missing.rq", store=store).err


def test_select_all_keeps_the_order_of_the_variables(store):
    answer = invoke("query", "SELECT * { ?s gk:tag ?o; ?p gk:Fact }", "--format", "csv", store=store)
    header, row = csv.reader(io.StringIO(answer.out))
    assert (header, row[0]) == (["s", "o", "p"], "iri://entity/odd")


def test_json_and_turtle_give_the_stored_terms(store):
    answer = invoke("query", "SELECT ?o { entity:odd gk:tag ?o }", "--json", store=store).json
    assert answer == {
        "head": {"vars": ["o"]},
        "results": {"bindings": [{"o": {"type": "literal", "value": HOSTILE}}]},
    }
    turtle = invoke("query", "CONSTRUCT WHERE { entity:odd gk:tag ?o }", store=store).out
    assert [quad.object.value for quad in parse(turtle, RdfFormat.TURTLE)] == [HOSTILE]
    assert invoke("query", "ASK {}", "--json", store=store).json["boolean"] is True


@pytest.mark.parametrize(
    ("pattern", "value", "holds"),
    [
        ("?f gk:payload/:units ?x", "7", True),
        ("?f gk:payload/:units ?x", '"7"', False),
        ("?f gk:payload/:sku ?x", "A-7", True),
        ("?f gk:subject ?x", "<entity:depot>", True),
        ("?f ?x 7", "<:units>", True),
        ("?f gk:payload/:units ?n FILTER(?n IN (?x))", "[7, 800]", True),
    ],
)
def test_parameters_are_typed(store, pattern, value, holds):
    answer = invoke("query", f"ASK {{ {pattern} }}", "-p", f"x={value}", store=store)
    assert json.loads(answer.out) is holds


def test_history_and_the_past_are_read_on_request(store):
    assert invoke("query", UNITS, "--history", store=store).out.split()[-1] == "99"
    assert invoke("find", "--as-of", "2001-01-01", "--json", store=store).json == []
    assert invoke("stats", "--as-of", "2001-01-01", "--json", store=store).json["facts"] == 0
    assert "No rows" in invoke("query", UNITS, "--as-of", "2001-01-01", store=store).err


def test_an_empty_result_names_the_nearest_field(store):
    found = invoke("find", "--where", "unit=7", "--json", store=store)
    assert (found.code, found.json) == (0, [])
    assert "Did you mean units?" in found.err
    counted = invoke("query", "SELECT (COUNT(*) AS ?n) { ?f a type:stok }", store=store)
    assert "Did you mean type:stock?" in counted.err


@pytest.mark.slow
def test_a_timeout_stops_the_query(store):
    result = run("query", ENDLESS, "--timeout", "0.3", store=store)
    assert result.code == 1 and "stopped after 0.3 s" in result.err


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--timeout", "10m"]])
def test_ctrl_c_stops_a_long_query(tmp_path, options):
    with graphknow.open(tmp_path / "kg") as kg:
        kg.add_many([{"n": n} for n in range(50)], type="row")
    with subprocess.Popen(
        [*COMMAND, "query", ENDLESS, "--store", tmp_path / "kg", *options],
        env=environment(),
        stderr=subprocess.PIPE,
    ) as query:
        try:
            while query.poll() is None and not list(tmp_path.glob("kg/projection/slot-*/graph/CURRENT")):
                time.sleep(0.02)
            time.sleep(0.5)
            query.send_signal(signal.SIGINT)
            assert query.wait(30) in (-signal.SIGINT, 128 + signal.SIGINT)
        finally:
            query.kill()
        assert query.stderr.read() == b""
    assert (
        invoke("query", "SELECT (COUNT(*) AS ?n) { ?f a type:row }", store=tmp_path / "kg").out.split()[-1]
        == "50"
    )
