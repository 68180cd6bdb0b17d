"""Servers, writers and messages that get lost; and erasing, which must reach all that is left."""

import json
import shutil
import signal
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from broker import impatient, most_in_flight, note, texts, until
from cli_runner import invoke
from nats.aio.client import Client
from nats.aio.msg import Msg

import graphknow
from graphknow import LimitExceeded, StoreError
from graphknow.cluster import replica
from graphknow.cluster.broker import BrokerFull
from graphknow.cluster.log import Log
from graphknow.errors import Unreachable

# Its facts get random ids, so one that was stored twice would show.
WRITER = """
import itertools, os, sys, graphknow
from graphknow.sparql.router import forced
name, log = sys.argv[1:]
with graphknow.open(name, log=log) as kg, open(name + ".acknowledged", "a", buffering=1) as acknowledged:
    for number in itertools.count():
        if os.path.exists("stop"):
            break
        size = 3 if number % 4 == 0 else 1
        notes = [{"semantic_type": "note", "payload": {"text": f"{name} {number}"}}] * size
        if number % 8 == 4:
            kg.branch(f"{name}{number}").add_many(notes)
            kg.branches.merge(f"{name}{number}")
        else:
            kg.add_many(notes)
        print(name, number, file=acknowledged)
        if number % 20 == 10:
            person = f"person{name}{number}"
            kg.relate(person, "knows", "acme", graph="people")
            kg.entities.merge(person + "x", into=person)
            with forced("columns"):
                kg.query("SELECT (COUNT(*) AS ?n) { ?f a gk:Fact }")
            kg.forget(person)
            kg.retract(kg.relate("acme", "owes", name, graph="people").id)
            kg.prune(older_than="0.000001s")
"""


@pytest.mark.slow
def test_killing_the_leader_and_a_writer_loses_and_doubles_nothing(servers, tmp_path):
    cluster = servers(3)
    url, names = cluster.url("team") + "?timeout=60", ["a", "b", "c"]

    def acknowledged(name):
        file = tmp_path / f"{name}.acknowledged"
        return file.read_text().splitlines() if file.exists() else []

    def go_on(names):
        goals = {name: len(acknowledged(name)) + 25 for name in names}
        until(lambda: all(len(acknowledged(name)) >= goal for name, goal in goals.items()), 120)

    with ExitStack() as stack:
        writers = [
            subprocess.Popen([sys.executable, "-c", WRITER, name, url], cwd=tmp_path) for name in names
        ]
        for writer in writers:
            stack.enter_context(writer)
            stack.callback(writer.kill)
        go_on(names)
        leader = cluster.leader("graphknow_team_commits")
        cluster.kill(leader)
        writers[2].kill()
        go_on(names[:2])
        cluster.start(leader)
        go_on(names[:2])
        (tmp_path / "stop").touch()
        assert [writer.wait(120) for writer in writers] == [0, 0, -signal.SIGKILL]

    def facts_of(writes):
        return sorted(text for text in writes for _ in range(3 if int(text.split()[1]) % 4 == 0 else 1))

    writes = [line for name in names for line in acknowledged(name)]
    cut_off = f"c {len(acknowledged('c'))}"
    hashes = set()
    for name in [*names, "new"]:
        with graphknow.open(tmp_path / name, log=url) as kg:
            assert texts(kg) in (facts_of(writes), facts_of([*writes, cut_off]))
            checked = kg.check()
            assert checked.problems == []
            hashes.add(checked.hash)
    assert len(hashes) == 1

    def has_a_leader_of_three():
        listed = invoke("cluster", "status", "--json", store=kg.path).json["servers"]
        return (len(listed), listed[0]["state"]) == (3, "leader")

    # An election may be under way at the first look.
    until(has_a_leader_of_three)


@pytest.mark.slow
def test_without_a_quorum_writes_fail_and_afterwards_go_on(servers, tmp_path):
    cluster = servers(3)
    with graphknow.open(tmp_path / "kg", log=cluster.url("team") + "?timeout=60") as kg:
        kg.add(note("before"))
        followers = {0, 1, 2} - {cluster.leader("graphknow_team_commits")}
        for index in followers:
            cluster.kill(index)
        with impatient(kg._caller.engine.ledger.address, 3), ThreadPoolExecutor(3) as pool:
            for failure in [pool.submit(kg.add, note("during")) for _ in range(3)]:
                with pytest.raises(StoreError, match=r"not answered in 3 s.*most of its servers"):
                    failure.result()
        with graphknow.open(kg.path, log=cluster.url("team") + "?stale=any") as offline:
            assert texts(offline) == ["before"]
        for index in followers:
            cluster.start(index)
        kg.add(note("after"))
        assert texts(kg) == ["after", "before"]


@pytest.mark.slow
def test_a_server_that_hangs_is_left_for_another(servers, tmp_path):
    cluster = servers(3)
    with graphknow.open(tmp_path / "kg", log=cluster.url("team") + "?timeout=60") as kg:
        kg.add(note("before"))
        port = kg._caller.engine.ledger.link.log.broker._client.connected_url.port
        cluster.processes[cluster.ports.index(port)].send_signal(signal.SIGSTOP)
        kg.add(note("after"))
        assert texts(kg) == ["after", "before"]


@pytest.mark.parametrize("subject", [".part.", ".commit"])
def test_a_retry_after_a_lost_acknowledgement_adds_nothing_twice(nodes, monkeypatch, nats_server, subject):
    kg, request, lost = nodes("one"), Client.request, []

    async def lossy(self, to, *arguments, **options):
        reply = await request(self, to, *arguments, **options)
        if subject in to and not to.startswith("$JS") and not lost:
            lost.append(reply)
            raise TimeoutError
        return reply

    monkeypatch.setattr(Client, "request", lossy)
    fact = kg.add(note(f"sent twice to {subject}"))
    assert lost and texts(kg) == texts(nodes("other")) == [f"sent twice to {subject}"]
    kg.erase(fact.id)
    assert nats_server.holding(f"sent twice to {subject}") == []


@pytest.mark.parametrize(("code", "error"), [(409, 10158), (429, 10167)])
def test_what_newer_servers_answer_under_load_is_tried_again(nodes, monkeypatch, code, error):
    kg, request, refusals = nodes("one"), Client.request, [{"error": {"code": code, "err_code": error}}]

    async def busy(self, to, *arguments, **options):
        if refusals and not to.startswith("$JS"):
            return Msg(self, data=json.dumps(refusals.pop()).encode())
        return await request(self, to, *arguments, **options)

    monkeypatch.setattr(Client, "request", busy)
    kg.add(note("once"))
    assert not refusals and texts(nodes("other")) == ["once"]


def cut_off(*arguments):
    raise Unreachable("no answer")


@pytest.mark.slow
def test_a_write_past_the_message_limit_is_all_or_nothing(servers, tmp_path, monkeypatch):
    server = servers(settings="max_payload: 8192")
    batch = [note(f"small {number}") for number in range(100)] + [note("large " * 10_000)]
    with (
        graphknow.open(tmp_path / "one", log=server.url("team")) as one,
        graphknow.open(tmp_path / "other", log=server.url("team")) as other,
    ):
        with monkeypatch.context() as patch, pytest.raises(StoreError):
            patch.setattr(Log, "_append_commit", cut_off)
            one.add_many(batch)
        with pytest.raises(LimitExceeded, match="max_payload is 8,192 bytes"):
            one.add_many([note("x" * 4000)] * 400)
        assert texts(one) == texts(other) == []
        one.add_many(batch)
        assert texts(other) == sorted(fact["payload"]["text"] for fact in batch)

        other.erase(*(fact.id for fact in other.find() if fact.payload["text"] != "small 50"))
        assert server.holding("large large") == server.holding("small 49") == []
    with graphknow.open(tmp_path / "new", log=server.url("team")) as new:
        assert texts(new) == ["small 50"] and new.check().ok


def in_files(folder, text):
    return any(text.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.slow
def test_erase_reaches_the_broker_and_every_replica(nodes, nats_server):
    one, current, behind = nodes("one"), nodes("current"), nodes("behind")
    one.add_many([note("kept"), note("PIN 4821", fact_id="iri://fact/pin")])
    one.retract("iri://fact/pin", "it gave away 4821 too")
    current.query("ASK { ?s ?p ?o }")
    assert nats_server.holding("PIN 4821") and in_files(current.path, "PIN 4821")
    one.erase("iri://fact/pin")
    for kg in one, current, behind, nodes("new"):
        assert texts(kg) == ["kept"]
        assert not in_files(kg.path, "PIN 4821") and not in_files(kg.path, "away 4821")
        assert kg.check().ok
    assert nats_server.holding("PIN 4821") == nats_server.holding("away 4821") == []


@pytest.mark.parametrize("finisher", ["one", "other"])
def test_an_erase_that_was_cut_off_is_finished_by_any_node(nodes, nats_server, monkeypatch, finisher):
    one, secret = nodes("one"), f"a secret for {finisher}"
    fact = one.add(note(secret))
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(replica, "erase_parts", cut_off)
        one.erase(fact.id)
    assert nats_server.holding(secret)
    assert texts(nodes(finisher)) == []
    assert nats_server.holding(secret) == []


@pytest.mark.slow
def test_erasures_in_one_batch_do_not_undo_each_other(nodes, nats_server):
    replicas = [nodes(name) for name in "abc"]
    replicas[0].add_many([note(f"neighbour {number}", fact_id=f"iri://fact/{number}") for number in range(3)])
    assert nats_server.holding("neighbour ")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda number: replicas[number].erase(f"iri://fact/{number}"), range(3)))
    assert nats_server.holding("neighbour ") == []
    assert nodes("new").check().ok


def test_a_body_that_is_erased_while_a_node_catches_up_is_no_gap(nodes, monkeypatch):
    one, late, events = nodes("one"), nodes("late"), Log.events
    fact = one.add(note("soon gone"))

    def overtaken(*arguments):
        monkeypatch.setattr(Log, "events", events)
        one.erase(fact.id)
        return events(*arguments)

    monkeypatch.setattr(Log, "events", overtaken)
    assert texts(late) == [] and late.check().hash == one.check().hash


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (None, "gap: events 3 to 3 are gone"),
        ((b"second", b"forged"), "content of event 3 is gone or changed"),
        ((b"type:note", b"type:nope"), "event 3 does not continue the hash chain"),
    ],
)
def test_a_gap_or_a_change_in_the_log_is_refused(nodes, nats_server, change, cause):
    one, late = nodes("one"), nodes("late")
    for text in "first", "second", "third":
        one.add(note(text))
    stream = one._caller.engine.ledger.link.log.parts.name
    message = nats_server.request(f"$JS.API.STREAM.MSG.GET.{stream}", {"seq": 3})["message"]
    if change:
        nats_server.request(message["subject"], b64decode(message["data"]).replace(*change))
    else:
        nats_server.request(f"$JS.API.STREAM.MSG.DELETE.{stream}", {"seq": 3})
    with pytest.raises(StoreError, match=cause):
        late.find()
    assert texts(nodes("late", "?stale=any")) == []


@pytest.mark.slow
def test_a_broker_that_has_lost_writes_is_refused_and_replaced(servers, tmp_path):
    server, store = servers(), tmp_path / "kg"
    with graphknow.open(store, log=server.url("team")) as kg:
        server.kill()
        shutil.copytree(server.folder / "0", tmp_path / "earlier")
        server.start()
        kg.add(note("acknowledged"))
    server.kill()
    shutil.rmtree(server.folder / "0")
    server.start()
    assert "has no stream" in invoke("find", store=store).err
    server.kill()
    shutil.copytree(tmp_path / "earlier", server.folder / "0", dirs_exist_ok=True)
    server.start()
    (store / "LOG").write_text(server.url("team") + "?timeout=2")
    assert "the log ends at event 1, and this store has 2" in invoke("find", store=store).err
    assert invoke("cluster", "leave", store=store).code == 0
    assert invoke("cluster", "join", server.url("anew"), store=store).code == 0
    with graphknow.open(tmp_path / "new", log=server.url("anew")) as new:
        assert texts(new) == ["acknowledged"]


@pytest.mark.parametrize(
    ("stream", "limit", "cause"),
    [
        ("parts", {"max_bytes": 700_000}, "maximum bytes exceeded"),
        ("parts", {"max_msgs": 3}, "maximum messages exceeded"),
        ("commits", {"max_msgs": 2}, "maximum messages exceeded"),
    ],
)
def test_a_stream_that_is_full_is_named_and_takes_writes_once_it_has_room(
    nodes, nats_server, stream, limit, cause
):
    kg = nodes("one")
    kg.add(note("fits"))
    log = kg._caller.engine.ledger.link.log
    name = getattr(log, stream).name
    config = nats_server.info(name)["config"]
    nats_server.request(f"$JS.API.STREAM.UPDATE.{name}", config | limit)
    outcome = "Nothing was written" if stream == "parts" else "may yet take effect"
    with pytest.raises(BrokerFull, match=rf"full \({cause}\).*max_bytes or max_msgs.*{outcome}"):
        kg.add(note("x" * 2**20))
    assert texts(kg) == ["fits"]
    assert nats_server.info(name)["state"]["messages"] == 2
    nats_server.request(f"$JS.API.STREAM.UPDATE.{name}", config)
    kg.add(note("fits again"))
    assert texts(nodes("other")) == ["fits", "fits again"]


ACCOUNT = "accounts { A { jetstream { max_file: 1MB }, users: [{ user: a, password: a }] } }\nno_auth_user: a"


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(
    ("limit", "cure"),
    [({"jetstream": "max_file_store: 1MB"}, "max_file_store"), ({"settings": ACCOUNT}, "account's")],
    ids=["server", "account"],
)
def test_a_broker_whose_storage_is_full_is_not_called_an_outage(servers, tmp_path, size, limit, cure):
    cluster = servers(size, **limit)
    with graphknow.open(tmp_path / "kg", log=cluster.url() + "?timeout=60") as kg:
        sent = []
        with pytest.raises(BrokerFull, match=f"is full.*{cure}"):
            for number in range(100):
                sent.append(f"{number:02}" * 50_000)
                kg.add(note(sent[-1]))
        with impatient(kg._caller.engine.ledger.address, 3), pytest.raises(BrokerFull, match=cure):
            kg.add(note("y" * 2**20))
        for index in range(size):
            cluster.kill(index)
        for index in range(size):
            file = cluster.folder / f"{index}.conf"
            file.write_text(file.read_text().replace("1MB", "100MB"))
            cluster.start(index)
        kg.add(note("room again"))
        assert texts(kg)[:-1] in (sent, sent[:-1]) and len(sent) > 1


@pytest.mark.slow
def test_a_large_event_is_fetched_a_window_at_a_time(servers, tmp_path):
    server = servers(settings="max_pending: 8MB")
    with graphknow.open(tmp_path / "one", log=server.url("team")) as one:
        one.add(note("x" * 15 * 2**20))
    with most_in_flight() as most, graphknow.open(tmp_path / "new", log=server.url("team")) as new:
        assert [len(text) for text in texts(new)] == [15 * 2**20]
    assert most() == 8
