"""The column engine by itself: its answers, its files, and what it declines."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import pytest
import sparql_generator

import graphknow
from graphknow.sparql import results
from graphknow.sparql.columns import Columns, Declined, files, source, tables
from graphknow.sparql.parser import parse
from graphknow.sparql.router import forced

TOTAL = "SELECT (SUM(?n) AS ?total) { ?f gk:payload/:n ?n }"
ENDLESS = (
    "SELECT (MAX(?a * ?b + ?c * ?d - ?e) AS ?most) { [] :n ?a . [] :n ?b . [] :n ?c . [] :n ?d . [] :n ?e }"
)
ASK_ELSEWHERE = f"""
import os, sys, graphknow
from graphknow.sparql.columns import Columns, files
from graphknow.sparql.parser import parse
extend = files.Files.extend
files.Files.extend = lambda *arguments: print("built") or extend(*arguments)
if sys.argv[2:]:
    files.Files._publish = lambda *_: os.kill(os.getpid(), 9)
caller = graphknow.open(sys.argv[1])._caller
print(Columns(caller.engine.ledger).answer(caller.read, parse({TOTAL!r}))[0]["total"])
"""


class Asker:
    """The columns of one process."""

    def __init__(self, kg):
        self.kg = kg
        self.columns = Columns(kg._caller.engine.ledger)

    def __call__(self, text, handle=None, **options):
        return self.columns.answer((handle or self.kg)._caller.read, parse(text), **options)

    def total(self, handle=None, **options):
        return self(TOTAL, handle, **options)[0]["total"]


@pytest.fixture
def ask(kg):
    return Asker(kg)


@pytest.fixture
def short_tail(monkeypatch):
    monkeypatch.setattr(source, "TAIL_RECORDS", 4)


def add(kg, numbers, **options):
    facts = [{"fact_id": f"iri://fact/{n}", "semantic_type": "count", "payload": {"n": n}} for n in numbers]
    return kg.add_many(facts, **options)


def parquet_files(kg):
    return sorted(kg.path.glob("projection/columns-*/*.parquet"))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "tail"), [(0, 1000), (1, 2), (2, 10)])
def test_generated_queries_get_the_answers_of_bare_oxigraph(seed, tail, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "TAIL_RECORDS", tail)
    outcomes = sparql_generator.compare(seed, tmp_path)
    assert outcomes["same"] > outcomes.total() / 3


@pytest.mark.parametrize(
    ("select", "value"),
    [
        ("SUM(?n / 1.19)", Decimal(100)),
        ("MAX(?n / 3 * 0.5)", None),
        ("AVG(?n)", Decimal("59.5")),
        ("SUM(?n * 0.5e0)", 59.5),
        ("COUNT(IF(?n > 0, ?n, ?unbound))", 1),
        ("GROUP_CONCAT(STR(?n); separator='|')", "0|119"),
        ("SAMPLE(?n)", 0),
        ("MAX(?n * 9223372036854775807)", None),
    ],
)
def test_a_number_is_right_or_declined(kg, ask, select, value):
    add(kg, [119, 0])
    query = f"SELECT ({select} AS ?value) {{ [] :n ?n }}"
    if value is None:
        with pytest.raises(Declined):
            ask(query)
    else:
        found = ask(query)[0]["value"]
        assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize("value", [10**19, [5, 5, 5]])
def test_only_what_the_caller_sees_decides_whether_a_query_is_declined(kg, ask, value):
    add(kg, [1, 2])
    ann, fact = kg.as_agent("ann"), {"semantic_type": "count", "payload": {"n": value}}
    ann.add(fact, graph="private")
    ann.add(fact, draft=True)
    kg.retract(kg.add(fact).id)
    assert ask.total(kg.as_agent("bob")) == 3
    with pytest.raises(Declined):
        ask.total(ann)


@pytest.mark.usefixtures("short_tail")
def test_graph_sees_drafts_history_and_taint_as_from_does(kg, ask):
    ann = kg.as_agent("ann")
    add(ann, range(1, 7))
    add(ann, [100], draft=True)
    heir = ann.add(
        {"semantic_type": "note", "payload": {}, "provenance": {"source_fact_ids": ["iri://fact/6"]}}
    )
    ann.retract("iri://fact/6")
    for graph in ("?g", "<graph:facts>"):
        total = f"SELECT (SUM(?n) AS ?total) {{ GRAPH {graph} {{ [] :n ?n }} }}"
        totals = [
            ask(total, who, history=history)[0]["total"] for who in (ann, kg) for history in (False, True)
        ]
        assert totals == [115, 121, 15, 21]
        tainted = ask(f"SELECT ?f ?cause {{ GRAPH {graph} {{ ?f gk:tainted true ; gk:taintedBy ?cause }} }}")
        assert tainted == [{"f": heir.id, "cause": "iri://fact/6"}]
    causes = [ask(f"SELECT ?cause {{ <{id}> gk:taintedBy ?cause }}") for id in (heir.id, "iri://fact/1")]
    assert causes == [[{"cause": "iri://fact/6"}], []]


@pytest.mark.slow
@pytest.mark.usefixtures("short_tail")
def test_files_follow_time_and_serve_the_past(kg, ask, clock):
    facts = [
        {"semantic_type": "count", "payload": {"n": n}, "confidence": 0.9, "ttl": f"{n}d"} for n in (9, 99)
    ]
    kg.add_many(facts + [{**facts[1], "payload": {"n": 0, "copy": n}} for n in range(5)])
    query, start = (
        "SELECT (MIN(?c) AS ?c) (SUM(?n) AS ?n) { ?f gk:confidence ?c ; gk:payload/:n ?n }",
        clock.now,
    )
    assert ask(query) == [{"c": 0.9, "n": 108}]
    clock.advance(days=31)
    add(kg, [1000], graph="other")
    kg.retract("iri://fact/1000")
    for asker in (ask, Asker(kg)):
        assert asker(query) == [{"c": 0.85, "n": 99}]
        assert asker(query, kg.at(start)) == [{"c": 0.9, "n": 108}]
    assert ask.columns.first_difference(kg.path.parent) is None


@pytest.mark.slow
@pytest.mark.usefixtures("short_tail")
def test_a_few_adds_write_no_file_and_many_leave_few(kg, ask):
    add(kg, range(10))
    assert not parquet_files(kg)
    assert ask.total() == 45
    before = parquet_files(kg)
    add(kg, [10, 11])
    assert (ask.total(), parquet_files(kg)) == (66, before)
    for start in range(12, 112, 5):
        add(kg, range(start, start + 5))
        assert ask.total() == sum(range(start + 5))
    assert 2 <= len(parquet_files(kg)) <= 8


@pytest.mark.usefixtures("short_tail")
def test_a_reader_survives_the_merging_of_its_files(kg, ask):
    add(kg, range(10))
    assert ask("ASK { ?f a type:count }")
    for path in parquet_files(kg):
        path.rename(path.with_name("merged-" + path.name))
    manifest = path.with_name("manifest.json")
    text = manifest.read_text()
    for path in parquet_files(kg):
        text = text.replace(path.name.removeprefix("merged-"), path.name)
    manifest.write_text(text)
    assert ask.total() == 45
    assert all(path.name.startswith("merged-") for path in parquet_files(kg))


@pytest.mark.usefixtures("short_tail")
@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:4] + b"\xff" * 600 + data[604:], None]
)
@pytest.mark.parametrize("pattern", ["*.parquet", "manifest.json"])
def test_damaged_files_are_built_again(kg, ask, damage, pattern):
    add(kg, range(10))
    ask.total()
    for path in kg.path.glob(f"projection/columns-*/{pattern}"):
        path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert Asker(kg).total() == 45


@pytest.mark.usefixtures("short_tail")
def test_files_of_another_history_are_not_used(kg, ask, tmp_path):
    add(kg, range(10))
    ask.total()
    with graphknow.open(tmp_path / "other") as other:
        add(other, range(100, 110))
        (kg.path / "projection").rename(other.path / "projection")
        assert Asker(other).total() == 1045


@pytest.mark.usefixtures("short_tail")
def test_erase_reaches_the_files_and_the_cache(kg, ask):
    add(kg, range(10))
    assert ask.total() == 45
    kg.erase("iri://fact/9")
    assert not parquet_files(kg)
    assert ask.total(history=True) == 36


@pytest.mark.slow
@pytest.mark.usefixtures("short_tail")
def test_check_finds_a_wrong_value_in_a_sound_file(kg, ask):
    add(kg, range(10))
    ask.total()
    assert kg.check().ok
    for path in parquet_files(kg):
        rows = duckdb.read_parquet(str(path)).to_arrow_table()
        duckdb.from_arrow(rows).select("* REPLACE (if(o = '7', '8', o) AS o)").write_parquet(str(path))
    (problem,) = kg.check().problems
    assert "columns" in problem and "field:n" in problem
    assert kg.check().ok and Asker(kg).total() == 45


@pytest.mark.usefixtures("short_tail")
def test_a_read_only_store_is_not_written_to(kg, ask, monkeypatch):
    add(kg, range(10))
    ask.total()
    add(kg, range(10, 20))
    before = parquet_files(kg)
    monkeypatch.setattr(files.os, "access", lambda *_: False)
    assert Asker(kg).total() == 190
    assert parquet_files(kg) == before


@pytest.mark.usefixtures("short_tail")
def test_a_path_is_no_pattern(tmp_path):
    with graphknow.open(tmp_path / "g=x" / "it's [a]* ?") as kg:
        add(kg, range(10))
        assert Asker(kg).total() == 45


@pytest.mark.slow
def test_one_process_builds_and_a_killed_one_leaves_nothing(tmp_path):
    with graphknow.open(tmp_path / "kg") as kg:
        add(kg, range(1100))
        command = [sys.executable, "-c", ASK_ELSEWHERE, str(kg.path)]
        assert subprocess.run([*command, "killed"], capture_output=True).returncode == -signal.SIGKILL
        left = parquet_files(kg)
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
        printed = sorted(word for process in processes for word in process.communicate()[0].split())
        assert printed == [str(sum(range(1100)))] * 3 + ["built"]
        assert left and not set(left) & set(parquet_files(kg))


@pytest.mark.usefixtures("short_tail")
def test_a_forked_child_asks_too(kg, ask):
    add(kg, range(10))
    ask.total()
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(ask.total()))
    child.start()
    child.join(60)
    assert (child.exitcode, ask.total()) == (45, 45)


@pytest.mark.slow
@pytest.mark.usefixtures("short_tail")
def test_threads_see_whole_writes(kg, ask, monkeypatch):
    monkeypatch.setattr(tables, "_CACHED_ROWS", 150)
    monkeypatch.setattr(tables, "_UNCOMPRESSED_ROWS", 20)
    pairs = "SELECT (COUNT(*) AS ?n) (COALESCE(SUM(?v), 1) AS ?sum) { ?f gk:state 'open' ; gk:payload/:n ?v }"

    def work(number):
        add(kg, [number, -number])
        ask("ASK { ?f a ?type }")
        return ask(pairs)[0]

    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(work, range(1, 41)))
    assert all(row["n"] % 2 == 0 and row["sum"] == 0 for row in rows)
    assert ask(pairs)[0]["n"] == 80


def test_duckdb_opens_no_other_file_and_loads_no_extension(kg, ask, tmp_path):
    ask.total()
    (tmp_path / "other.csv").write_text("1")
    db = ask.columns._tables.db
    for sql in (
        f"FROM read_csv('{tmp_path}/other.csv')",
        f"COPY (SELECT 1) TO '{tmp_path}/new.csv'",
        "LOAD excel",
    ):
        with pytest.raises(duckdb.PermissionException):
            db.execute(sql)


def test_text_stays_text(kg, ask):
    text = "'); DROP TABLE nodes; -- $p1 ? {0} \\"
    kg.add({"semantic_type": "note", "payload": {"text": text}})
    literal = '"' + text.replace("\\", "\\\\") + '"'
    assert ask(f"SELECT ?t {{ [] :text ?t, {literal} FILTER(CONTAINS(?t, {literal})) }}") == [{"t": text}]


def test_limits(kg, ask, monkeypatch):
    add(kg, range(200))
    with pytest.raises(Declined, match="memory"):
        ask("SELECT DISTINCT * { ?a :n [] . ?b :n [] . ?c :n [] }", memory=2**25)
    monkeypatch.setattr(results, "ANSWER_ROWS", 1000)
    with pytest.raises(graphknow.LimitExceeded, match="1,000 rows"):
        ask("SELECT * { [] :n ?a . [] :n ?b . [] :n ?c . [] :n ?d . [] :n ?e }")
    assert ask.total() == sum(range(200))


@pytest.mark.slow
def test_a_timeout_stops_a_query_on_the_columns(kg):
    add(kg, range(200))
    with forced("columns"):
        assert kg.plan(ENDLESS).engine == "columns"
        with pytest.raises(graphknow.LimitExceeded, match=r"stopped after 1 s"):
            kg.query(ENDLESS, timeout=1)


def test_pages_are_stable_without_an_order(kg, ask):
    add(kg, range(30))
    pages = [ask(f"SELECT ?n {{ ?f gk:payload/:n ?n }} LIMIT 10 OFFSET {start}") for start in (0, 10, 20)]
    assert [row["n"] for page in pages for row in page] == list(range(30))


def test_triples_of_some_predicates(kg, ask):
    add(kg.as_agent("ann"), [1], graph="private")
    add(kg, [2])
    found = ask.columns.triples(kg.as_agent("bob")._caller.read, False, [(None, "urn:graphknow:field:n")])
    integer = "<http://www.w3.org/2001/XMLSchema#integer>"
    assert found == [("graph:facts", f'<iri://fact/2#gk:payload> <urn:graphknow:field:n> "2"^^{integer} .\n')]
