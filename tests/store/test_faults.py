"""Kills, a full disk, a read-only folder, Ctrl-C. GRAPHKNOW_KILLS=200 gives the long run of kills."""

import json
import math
import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest
from cli_runner import COMMAND, environment, ok, run
from facts import count, fact, files_holding, in_graph, iri, names
from test_format import unpacked

import graphknow
from graphknow.sparql.router import forced

BATCH, PLANNED = 5000, 7
VICTIM = f"""
import itertools, sys, graphknow
from graphknow.sparql.router import forced
path, job, tag = sys.argv[1:]

def note(text):
    return {{"semantic_type": job, "payload": {{"text": text}}}}

kg = graphknow.open(path)
print("ready", kg.add(note("first")).id, flush=True)
for number in itertools.count():
    if job == "writer":
        print("added", kg.add(note("plain")).id, flush=True)
    elif job == "bulk":
        kg.add_many([{{**note("many"), "tags": [tag]}}] * {BATCH})
    elif job == "columns":
        kg.add_many([note("rows")] * 1100)
        with forced("columns"):
            kg.query("SELECT (COUNT(*) AS ?n) {{ ?f gk:state ?state }}")
    elif job == "branch":
        plan = kg.branch(f"{{tag}}-{{number}}")
        for _ in range({PLANNED}):
            plan.add({{**note("planned"), "tags": ["planned"]}})
        kg.branches.merge(f"{{tag}}-{{number}}")
    elif job == "entities":
        print("added", kg.add({{**note("named"), "subject": f"{{tag}}-{{number}}"}}).id, flush=True)
        kg.entities.merge(f"{{tag}}-{{number}}", into="acme")
        kg.query("ASK {{ ?f gk:subject entity:acme }}")
        if number % 2:
            kg.entities.split(f"{{tag}}-{{number}}")
    elif job in ("erase", "forget", "prune"):
        name = f"doomed{{tag}}x{{number}}x"
        doomed = kg.add({{**note(name), "subject": name}})
        kg.query("ASK {{ ?s ?p ?o }}")
        print("doomed", doomed.id, name, flush=True)
        if job == "prune":
            kg.retract(doomed.id)
            kg.prune(older_than="0.000001s")
        else:
            kg.erase(doomed.id) if job == "erase" else kg.forget(name)
    else:
        # A megabyte of change makes the reader write a checkpoint.
        passing = kg.add(note("words " * (400_000 if job == "checkpoint" else 1)))
        kg.query("ASK {{ ?s ?p ?o }}")
        kg.retract(passing.id)
        kg.query("ASK {{ ?s ?p ?o }}")
        if job == "reader":
            kg.close()
            kg = graphknow.open(path)
"""
LONGEST_LIFE = {"writer": 0.2, "reader": 0.4, "checkpoint": 0.5, "bulk": 1.5, "columns": 1.5, "branch": 0.3}
LONGEST_LIFE |= {"entities": 0.4, "erase": 0.4, "forget": 0.5, "prune": 0.5}
# One more job is the migration.
KILLS_A_JOB = math.ceil(int(os.environ.get("GRAPHKNOW_KILLS", "22")) / (len(LONGEST_LIFE) + 1))


def said_until_killed(path, job, tag, seconds):
    with subprocess.Popen(
        [sys.executable, "-c", VICTIM, path, job, tag], stdout=-1, stderr=-1, text=True
    ) as victim:
        first = victim.stdout.readline()
        time.sleep(seconds)
        victim.kill()
        lines = [first, *victim.stdout]
        assert victim.stderr.read() == ""
    return [line.split() for line in lines if line.endswith("\n")]


@pytest.mark.slow
@pytest.mark.parametrize("job", LONGEST_LIFE)
def test_a_kill_at_any_point_loses_nothing_and_shows_nothing_half_done(tmp_path, job):
    chance = random.Random(job)
    for kill in range(KILLS_A_JOB):
        # Four kills share a store, so that each meets what the last one left.
        path, tag = tmp_path / str(kill // 4), f"kill{kill}"
        said = said_until_killed(path, job, tag, chance.uniform(0, LONGEST_LIFE[job]))
        with graphknow.open(path, create=False) as kg:
            stored = {each.id for each in kg.find(history=True)}
            for word, id, *text in said:
                if word != "doomed":
                    assert id in stored
                elif id not in stored:
                    assert files_holding(path, *text) == []
            assert len(kg.find(tag=tag)) % BATCH == 0
            assert len(kg.find(tag="planned")) % PLANNED == 0
            for engine in ("oxigraph", "columns"):
                with forced(engine):
                    assert count(kg, history=True) == len(stored)
            assert kg.check().problems == []


@pytest.mark.slow
def test_a_migration_that_is_killed_at_any_point_is_finished_by_the_next_open(tmp_path, clock):
    chance = random.Random(1)
    opening = "import sys, graphknow.store.migration; print(flush=True); graphknow.open(sys.argv[1]); input()"
    for kill in range(KILLS_A_JOB):
        path = unpacked(1, tmp_path / str(kill))
        with subprocess.Popen([sys.executable, "-c", opening, path], stdin=-1, stdout=-1) as victim:
            victim.stdout.readline()
            time.sleep(chance.uniform(0, 0.2))
            victim.kill()
        with graphknow.open(path, clock=clock, create=False) as kg:
            assert (kg.check().problems, count(kg)) == ([], 156)


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**17, 2**17))


@pytest.mark.slow
def test_a_limit_on_file_size_is_one_message_and_the_store_is_as_it_was(tmp_path):
    store = tmp_path / "kg"
    ok("add", "-", input=json.dumps(fact("before")), store=store)
    many = "\n".join(json.dumps(fact(number)) for number in range(4000))
    refused = run("add", "-", input=many, store=store, preexec_fn=small_disk)
    assert refused.code == 1
    assert "ulimit -f" in refused.err and "disk" not in refused.err.replace(str(store), "")
    with graphknow.open(store) as kg:
        assert names(kg.find()) == ["before"]
        kg.add_many(fact(number) for number in range(4000))
    assert not (store / "projection").exists()
    starved = run("query", "ASK { ?f a gk:Fact }", store=store, preexec_fn=small_disk)
    assert starved.code == 1
    assert "ulimit -f" in starved.err
    with graphknow.open(store) as kg:
        assert count(kg) == 4001
        assert kg.check().problems == []


@pytest.mark.slow
def test_a_read_only_store_can_be_read(tmp_path):
    with graphknow.open(tmp_path / "kg") as kg:
        kg.add(fact("a"))
        count(kg)
    everything = [kg.path, *kg.path.rglob("*")]
    for path in everything:
        path.chmod(0o500 if path.is_dir() else 0o400)
    # Permissions bind root only once it gives up its exemption.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def call(*words):
        command = [*unprivileged, *COMMAND, *words, "--store", kg.path]
        return subprocess.run(
            command, input=json.dumps(fact()), capture_output=True, text=True, env=environment()
        )

    try:
        assert iri("a") in call("get", iri("a")).stdout
        assert iri("a") in call("query", "SELECT ?f { ?f a gk:Fact }").stdout
        assert call("check").returncode == 0
        refused = call("add", "-")
        assert refused.returncode == 1
        assert "read-only" in refused.stderr
    finally:
        for path in everything:
            path.chmod(0o700)


@pytest.mark.slow
def test_ctrl_c_in_a_long_add_stores_nothing(kg):
    command = [*COMMAND, "add", "-", "--store", kg.path]
    with subprocess.Popen(command, stdin=-1, stderr=-1, text=True, env=environment()) as adding:
        # More than a pipe holds, so the command is at work when this returns.
        adding.stdin.write("".join(json.dumps(fact(number)) + "\n" for number in range(5000)))
        adding.send_signal(signal.SIGINT)
        _, errors = adding.communicate()
    assert adding.returncode in (130, -signal.SIGINT)
    assert "Traceback" not in errors
    assert kg.find() == []


def test_a_clock_that_steps_back_destroys_nothing(kg, clock):
    kg.add(fact("early", ttl="1d"))
    start = clock.now
    clock.advance(days=400)
    assert in_graph(kg) == []
    kg.add(fact("late"))
    clock.advance(days=-400, hours=1)
    kg.add(fact("again"))
    assert in_graph(kg, "?f gk:confidence 0.5e0") == sorted(names(kg.find())) == ["again", "early", "late"]
    assert names(kg.at(start).find()) == ["early"]
    assert kg.check().problems == []
