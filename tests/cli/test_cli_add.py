import json
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli_runner import invoke, ok, run

import graphknow
from graphknow.api import folders

GOOD = {"semantic_type": "stock", "payload": {"units": 12}}
BAD = {**GOOD, "confidence": 1.5}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "new" / "kg"


def lines(*records):
    return "".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in records)


def saved(path, *records):
    path.write_text(lines(*records))
    return path


def count(store):
    with graphknow.open(store, create=False) as kg:
        return len(kg.find())


@pytest.mark.slow
def test_relate_asks_whether_a_number_is_a_value(tmp_path):
    unclear = run("relate", "alice", "age", "30", store=tmp_path / "kg")
    assert (unclear.code, "--literal" in unclear.err) == (2, True)


@pytest.mark.slow
def test_the_papers_go_in_once_and_another_process_counts_them(shared, store):
    files = [shared / "data/papers" / name for name in ("dblp.jsonl", "acm.jsonl")]
    assert ok("add", *files, store=store).out == "Added 4,910 facts.\n"
    assert ok("add", *files, store=store).out == "Added 0 facts, 4,910 unchanged.\n"
    answer = ok("query", 'SELECT (COUNT(*) AS ?n) { ?f gk:payload/:venue "VLDB" }', store=store)
    assert answer.out.split()[-1] == "877"


def test_the_designed_fact_is_found_with_a_closed_window_and_an_unknown_schema(store):
    fact = {
        "fact_id": "urn:uuid:0b6f1c1e-52d7-4c55-9d0e-3f1a7c9b2e41",
        "semantic_type": "https://schema.example.org/demand_forecast",
        "payload_schema": "https://schema.example.org/schemas/demand_forecast_v1.json",
        "subject": "iri://entity/warehouse-7",
        "payload": {"units": 48000, "growth": 0.15, "big": 10**30 + 1, "": None, "城": 0.1 + 0.2},
        "provenance": {"producer_agent_id": "forecaster", "source_kind": "measurement"},
        "context": {"valid_from": "2019-01-01T00:00:00Z", "valid_to": "2019-03-31T23:59:59Z"},
    }
    added = invoke("add", json.dumps(fact), "--json", store=store).json
    assert (added["added"], added["id"]) == (1, fact["fact_id"])
    assert invoke("add", json.dumps(fact), "--json", store=store).json["unchanged"] == 1
    (found,) = invoke("find", "--type", fact["semantic_type"], "--json", store=store).json
    assert found["document"] == fact
    assert "48000" in invoke("query", "SELECT ?n { ?f gk:payload/:units ?n }", store=store).out
    assert "did not have this schema" in invoke("get", fact["fact_id"], store=store).out


@pytest.mark.slow
@pytest.mark.parametrize("text", [lines(GOOD, GOOD), json.dumps([GOOD, GOOD], indent=2)])
def test_stdin_is_read_into_a_new_store_and_an_old_one(store, text):
    ok("add", store=store, input=text)
    ok("add", "-", store=store, input=text)
    assert count(store) == 4
    assert store.stat().st_mode & 0o077 == 0


def test_plain_records_are_added_once(store, tmp_path):
    rows = saved(tmp_path / "rows.jsonl", {"sku": "A"}, {"sku": "B"})
    assert "--type" in invoke("add", rows, store=store).err
    assert invoke("add", rows, "--type", "stock", store=store).out == "Added 2 facts.\n"
    assert invoke("add", rows, "--type", "stock", store=store).out == "Added 0 facts, 2 unchanged.\n"


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (BAD, "confidence: 1.5"),
        ('{"semantic_type": "a", "payload": {}, "confidence": NaN}', "confidence"),
        ('{"semantic_type": "a",', "broken JSON"),
        ({**GOOD, "context": {"valid_from": "2027-02-01", "valid_to": "2027-01-01"}}, "valid_to"),
        ({**GOOD, "fact_id": "iri://a b"}, "fact_id"),
        ({**GOOD, "fact_id": "iri://fact/1", "payload": {}}, "taken"),
    ],
)
def test_one_bad_record_is_named_and_stops_all_the_files(store, tmp_path, bad, named):
    invoke("add", json.dumps({**GOOD, "fact_id": "iri://fact/1"}), store=store)
    files = saved(tmp_path / "a.jsonl", GOOD), saved(tmp_path / "b.jsonl", GOOD, "", bad)
    result = invoke("add", *files, store=store)
    assert (result.code, result.out, count(store)) == (1, "", 1)
    assert f"{files[1]}, line 3 (record 2): " in result.err
    assert named in result.err


def test_skipped_records_are_each_reported(store, tmp_path):
    files = saved(tmp_path / "a.jsonl", BAD, GOOD), saved(tmp_path / "b.jsonl", GOOD, "{oops", GOOD)
    result = invoke("add", *files, "--skip-invalid", store=store)
    assert (result.code, result.out) == (0, "Added 3 facts, 2 skipped.\n")
    assert "a.jsonl, line 1 " in result.err and "b.jsonl, line 2 " in result.err
    rejected = invoke("add", *files, "--skip-invalid", "--json", store=store).json["rejected"]
    assert [(each["position"], each["record"]) for each in rejected] == [(0, 1), (3, 2)]


@pytest.mark.parametrize(
    "call",
    [
        ["add", json.dumps(BAD)],
        ["add", json.dumps([GOOD, BAD])],
        ["add", "missing.json"],
        ["add", json.dumps(GOOD), "--graph", "registry"],
        ["relate", "a", "b", "c", "--confidence", "2"],
    ],
)
def test_a_refused_write_leaves_no_store_behind(store, tmp_path, call):
    assert invoke(*call, store=store).code == 1
    assert list(tmp_path.iterdir()) == []


def test_a_refused_write_leaves_an_empty_folder_empty(tmp_path):
    assert invoke("add", json.dumps(BAD), store=tmp_path).code == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_disk_that_takes_no_more_is_named_and_the_store_is_as_it_was(store, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, 2**19))

    invoke("add", json.dumps(GOOD), store=store)
    result = run("add", saved(tmp_path / "many.jsonl", *[GOOD] * 3000), store=store, preexec_fn=limit)
    assert result.code == 1 and "ulimit -f" in result.err
    assert count(store) == 1


def test_a_store_that_appears_meanwhile_gets_the_write(store):
    def work(kg):
        if not store.exists():
            with graphknow.open(store) as rival:
                rival.add(GOOD)
        return kg.add(GOOD)

    fact = folders.write(str(store), None, work)
    assert count(store) == 2
    assert invoke("get", fact.id, store=store).code == 0


@pytest.mark.slow
def test_processes_that_start_one_store_together_lose_nothing(store):
    def add(record):
        return run("add", store=store, input=lines(GOOD, record)).code

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(add, [GOOD, BAD, GOOD] * 2)) == [0, 1, 0] * 2
    assert count(store) == 8


def test_the_writer_is_told_of_conflicts(kg):
    kg.schemas.add("stock", {"type": "object", "properties": {"units": {}}, "x-exclusive": ["units"]})
    counts = [{**GOOD, "subject": "depot", "payload": {"units": units}} for units in range(4)]
    first = kg.add(counts[0])
    assert f"contradicts {first.id}" in invoke("add", json.dumps(counts[1]), store=kg.path).err
    assert "2 facts in conflict" in invoke("add", json.dumps(counts[2:]), store=kg.path).err


@pytest.mark.slow
def test_a_relation_goes_from_draft_to_retracted_by_the_ids_that_are_printed(store):
    def as_agent(name, *call):
        return invoke(*call, "--agent", name, store=store)

    def holds(pattern):
        return as_agent("reader", "query", f"ASK {{ {pattern} }}").out == "true\n"

    first, state = as_agent("a", "relate", "acme", "staff", "1200", "--literal", "--draft").out.split()
    assert state == "draft" and not holds("entity:acme :staff 1200")
    assert as_agent("a", "publish", first).out == f"{first}  open\n"
    assert holds("entity:acme :staff 1200")
    second = as_agent("b", "relate", "acme", "owns", "depot", "--source", first, "--tag", "x").out.split()[0]
    assert holds("entity:acme :owns entity:depot")
    assert as_agent("b", "retract", first).code == 1
    assert "deprecated (retracted)" in as_agent("a", "retract", first, "--reason", "Old").out
    assert f"tainted by  {first}" in as_agent("b", "get", second).out
    assert as_agent("b", "reaffirm", second, "--json").json["tainted"] is False
