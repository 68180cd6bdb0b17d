"""The bus, as a program that speaks only NATS sees it."""

import asyncio
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from broker import impatient, most_in_flight, note, texts, until
from cli_runner import COMMAND, environment, invoke

import graphknow
from graphknow import Conflict, Denied, StoreError
from graphknow.cluster.stream import Message, Stream
from graphknow.integrations.gateway import Gateway


@contextmanager
def running(kg, url=None, **options):
    with Gateway(kg, url, **options) as gateway, ThreadPoolExecutor(1) as pool:
        ended = pool.submit(gateway.run)
        try:
            yield gateway
        finally:
            gateway.stop()
            ended.result()


def hear(server, subject, count, sent=(), then=None):
    """The subjects and contents of the first messages on `subject`, after publishing `sent`."""

    async def listen():
        client = await server.connect()
        try:
            heard = await client.subscribe(subject)
            await client.flush()
            for to, content in sent:
                await client.request(
                    to, content if isinstance(content, bytes) else json.dumps(content).encode(), 30
                )
            if then:
                await asyncio.to_thread(then)
            messages = [await heard.next_msg(60) for _ in range(count)]
            return [(message.subject, json.loads(message.data)) for message in messages]
        finally:
            await client.close()

    return asyncio.run(listen())


def is_drained(server, name):
    return server.info(f"graphknow_{name}_inbox")["state"]["messages"] == 0


@pytest.fixture
def store(tmp_path):
    with graphknow.open(tmp_path / "store") as kg:
        yield kg


def test_the_subject_decides_the_producer_and_the_type_the_announcement(store, nats_server):
    sent = [
        ("graphknow.plain.in.ann", note("first")),
        ("graphknow.plain.in.bob.2", {**note("second"), "semantic_type": "https://example.org/a*b"}),
        ("graphknow.plain.in.ann", b"\xef\xbb\xbf" + json.dumps(note("first")).encode()),
    ]
    with running(store, nats_server.url("plain")):
        heard = hear(nats_server, "graphknow.plain.facts.*", 3, sent)
    assert [subject.removeprefix("graphknow.plain.facts.") for subject, _ in heard] == [
        "note",
        "https://example%2Eorg/a%2Ab",
        "note",
    ]
    facts = [store.get(change["id"]) for _, change in heard]
    assert [fact.producer for fact in facts] == ["iri://agent/ann", "iri://agent/bob.2", "iri://agent/ann"]
    assert [change["fact"] for _, change in heard] == [
        json.loads(json.dumps(fact.to_json())) for fact in facts
    ]


def test_invalid_facts_go_to_dead_letters_and_stop_nothing(store, nats_server):
    store.schemas.add("stock", {"type": "object", "required": ["units"]})
    refused = [
        ("ann", {"semantic_type": "stock", "payload": {}}, "units"),
        ("ann", note("forged", provenance={"producer_agent_id": "bob"}), "cannot write as"),
        ("ann", note("meant to be private", graph="private"), "graph"),
        ("ann", note("claimed", fact_id="iri://fact/claimed"), "drafting"),
        ("ann", b'{"semantic_type": ', "broken JSON"),
        ("ann", b"\xff\xfe{}", "not UTF-8"),
        ("ann", b"", "broken JSON"),
        ("ann", b"[1]", "object"),
        ("ann", b"\x01" * 900_000, "broken JSON"),
        ("operator", note("from above"), "reserved"),
    ]
    sent = [(f"graphknow.dead.in.{agent}", content) for agent, content, _ in refused]
    sent.insert(3, ("graphknow.dead.in.ann", note("valid")))
    lines = []
    intent = store.as_agent("bob").intend("iri://fact/claimed", "drafting")
    with intent, running(store, nats_server.url("dead"), report=lines.append):
        letters = hear(nats_server, "graphknow.dead.dead.>", len(refused), sent)
        until(lambda: is_drained(nats_server, "dead"))
    for (subject, letter), (agent, _, cause) in zip(letters, refused, strict=True):
        assert subject == f"graphknow.dead.dead.{agent}" and cause in letter["reason"]
    assert json.loads(letters[0][1]["message"]) == refused[0][1]
    assert [index for index, (_, letter) in enumerate(letters) if letter.get("truncated")] == [8]
    assert nats_server.info("graphknow_dead_dead")["state"]["messages"] == len(lines) == len(refused)
    assert texts(store) == ["valid"]


def test_only_the_common_graph_is_announced(store, nats_server):
    ann = store.as_agent("ann")

    def write():
        secret = ann.add(note("private"), graph="private")
        ann.add(note("team"), graph="team")
        ann.add(note("draft"), draft=True)
        common = ann.add(note("common", provenance={"source_fact_ids": [secret.id]}))
        ann.retract(secret.id)
        ann.retract(common.id)
        ann.add(note("x" * 2**20))
        ann.put({"@id": "iri://doc/1", "text": "a document"})

    with running(store, nats_server.url("common")):
        heard = hear(nats_server, "graphknow.common.facts.*", 4, then=write)
    assert [change["kind"] for _, change in heard] == ["added", "retracted", "added", "added"]
    assert heard[0][1]["fact"]["payload"] == {"text": "common"}
    assert heard[2][1]["fact"] is None and len(store.get(heard[2][1]["id"]).payload["text"]) == 2**20


def test_facts_wait_for_a_gateway_and_a_crash_doubles_none(store, nats_server, monkeypatch):
    url = nats_server.url("crash")

    async def crash(self, position):
        raise StoreError("killed")

    with Gateway(store, url) as gateway:
        for content in note("waits its turn"), note("waits its turn"), b"{":
            nats_server.request("graphknow.crash.in.ann", content)
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="killed"):
            patch.setattr(Stream, "delete", crash)
            gateway.run()
    with running(store, url):
        until(lambda: is_drained(nats_server, "crash"))
    assert texts(store) == ["waits its turn"] * 2
    assert nats_server.info("graphknow_crash_dead")["state"]["messages"] == 1
    assert nats_server.holding("waits its turn") == []


def send(server, *messages):
    """Publishes each (subject, content, message id) without a pause, and gives the broker's replies."""

    async def publish():
        client = await server.connect()
        try:
            replies = await asyncio.gather(
                *(
                    client.request(to, json.dumps(content).encode(), 30, headers={"Nats-Msg-Id": id})
                    for to, content, id in messages
                )
            )
            return [json.loads(reply.data) for reply in replies]
        finally:
            await client.close()

    return asyncio.run(publish())


def test_agents_that_use_the_same_message_ids_lose_nothing_and_retries_add_nothing(store, nats_server):
    agents = "ann", "bob", "cy"
    sent = [(f"graphknow.ids.in.{agent}", note(id), id) for id in "123" for agent in agents]
    sent += [(f"graphknow.ids.in.{agent}", {"payload": 1}, "4") for agent in agents]
    sent += [("graphknow.ids.in.ann", note("other text"), "1"), ("graphknow.ids.in.ann", note("1"), "5")]
    with running(store, nats_server.url("ids")):
        for round in "first", "second":
            replies = send(nats_server, *sent, ("graphknow.ids.in.end", note(round), "1"))
            assert any(reply.get("duplicate") for reply in replies)
            until(lambda: round in texts(store) and is_drained(nats_server, "ids"))  # noqa: B023
    stored = [(fact.producer.removeprefix("iri://agent/"), fact.payload["text"]) for fact in store.find()]
    more = [("ann", "other text"), ("ann", "1"), ("end", "first"), ("end", "second")]
    assert sorted(stored) == sorted([(agent, id) for id in "123" for agent in agents] + more)
    assert nats_server.info("graphknow_ids_dead")["state"]["messages"] == len(agents)


def test_message_ids_are_kept_apart_while_no_gateway_runs_on_an_inbox_of_an_earlier_version(
    store, nats_server
):
    url, inbox = nats_server.url("down"), "graphknow_down_inbox"
    with Gateway(store, url):
        earlier = nats_server.info(inbox)["config"] | {"duplicate_window": 120 * 10**9, "max_msg_size": -1}
        assert "error" not in nats_server.request(f"$JS.API.STREAM.UPDATE.{inbox}", earlier)
    with Gateway(store, url):
        pass
    for agent in "ann", "bob", "ann":
        message = (f"graphknow.down.in.{agent}", note(agent), "1")
        until(lambda: not send(nats_server, message)[0].get("duplicate"), 30)  # noqa: B023
    with running(store, url):
        until(lambda: is_drained(nats_server, "down"))
    assert texts(store) == ["ann", "bob"]


def test_a_message_id_marks_a_retry_for_some_minutes_and_is_then_free_again(store, nats_server):
    start, data = datetime(2026, 1, 4, 12, 1, 59, tzinfo=UTC), json.dumps(note("12 units")).encode()
    counts = []
    with Gateway(store, nats_server.url()) as gateway:
        for seconds in 0, 2, 120, 600:
            received = (start + timedelta(seconds=seconds)).isoformat()
            message = Message(1, data, "in.ann", received, b"NATS/1.0\r\nNats-Msg-Id: 1\r\n\r\n")
            assert list(gateway.inbox._store("ann", [message])) == []
            counts.append(len(store.find()))
    assert counts == [1, 1, 1, 2]
    assert store.find()[-1].timestamp == start


@pytest.mark.slow
def test_a_backlog_of_large_facts_is_taken_a_few_megabytes_at_a_time(store, servers):
    server = servers(settings="max_pending: 8MB")
    with Gateway(store, server.url("large")) as gateway:
        for number in range(24):
            server.request("graphknow.large.in.ann", note(f"{number:02}" * 450_000))
        counts = []
        with most_in_flight() as most:
            while not is_drained(server, "large"):
                gateway.inbox.step()
                counts.append(len(store.find()))
    assert (most(), counts) == (4, [8, 16, 24])


def test_a_full_broker_is_reported_and_loses_no_fact(store, nats_server, monkeypatch):
    monkeypatch.setattr("graphknow.integrations.gateway._POLL_SECONDS", 0.05)
    lines, dead = [], "graphknow_full_dead"
    with running(store, nats_server.url("full"), report=lines.append):
        config = nats_server.info(dead)["config"]
        nats_server.request(f"$JS.API.STREAM.UPDATE.{dead}", config | {"max_bytes": 10})
        for content in b"{", note("behind the refused one"):
            nats_server.request("graphknow.full.in.ann", content)
        until(lambda: lines and texts(store) == ["behind the refused one"])
        nats_server.request(f"$JS.API.STREAM.UPDATE.{dead}", config)
        until(lambda: is_drained(nats_server, "full"))
    assert "the broker is full" in lines[0] and "Refused a fact from ann" in lines[-1]


def test_erasing_a_fact_deletes_the_dead_letters_with_its_id(store, nats_server):
    attempts = [
        note("PIN 7310", fact_id="iri://fact/pin", confidence=7),
        note("another's mistake", fact_id="iri://fact/other", confidence=7),
        note("PIN 7310", fact_id="iri://fact/pin"),
    ]
    with running(store, nats_server.url("erase")):
        hear(
            nats_server, "graphknow.erase.facts.*", 1, [("graphknow.erase.in.ann", each) for each in attempts]
        )
        until(lambda: is_drained(nats_server, "erase"))
        assert nats_server.holding("PIN 7310")
        hear(nats_server, "graphknow.erase.facts.*", 1, then=lambda: store.erase("iri://fact/pin"))
    assert nats_server.holding("PIN 7310") == [] and nats_server.holding("another's mistake")


@pytest.mark.slow
def test_it_outlasts_an_outage_and_announces_what_was_missed(store, servers):
    server, lines = servers(), []
    with running(store, server.url("team"), report=lines.append) as gateway:
        with impatient(gateway.address, 1):
            server.kill()
            until(lambda: lines)
        server.start()
        ((_, change),) = hear(server, "graphknow.team.facts.*", 1, [("graphknow.team.in.ann", note("back"))])
    assert change["fact"]["payload"] == {"text": "back"} and "Trying again" in lines[0]
    missed = store.add(note("while it was down"))
    with Gateway(store, server.url("team")) as gateway, ThreadPoolExecutor(1) as pool:
        try:
            ((_, change),) = hear(server, "graphknow.team.facts.*", 1, then=lambda: pool.submit(gateway.run))
        finally:
            gateway.stop()
    assert change["id"] == missed.id


def test_a_bus_belongs_to_one_store_and_to_its_operator(store, nodes, nats_server, tmp_path):
    with pytest.raises(Denied):
        Gateway(store.as_agent("ann"), nats_server.url())
    assert "name the bus" in invoke("bus", store=store.path).err
    with pytest.raises(Conflict, match="stream of another store"):
        Gateway(store, (nodes("one").path / "LOG").read_text())
    url = nats_server.url()
    with (
        Gateway(store, url),
        graphknow.open(tmp_path / "other") as other,
        pytest.raises(Conflict, match="bus of another store"),
    ):
        Gateway(other, url)


@pytest.mark.slow
def test_the_command_serves_a_replica_and_announces_other_nodes_writes(nodes, nats_server):
    one, other = nodes("one"), nodes("other")
    command = [*COMMAND, "bus", "--json", "--store", one.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as bus:
        try:
            subjects = json.loads(bus.stdout.readline())
            sent = [(subjects["in"].replace("AGENT", "ann"), note("by bus"))]
            heard = hear(
                nats_server,
                subjects["facts"].replace("TYPE", "note"),
                2,
                sent,
                lambda: other.add(note("by API")),
            )
        finally:
            bus.terminate()
    assert bus.returncode == 0
    assert sorted(change["fact"]["payload"]["text"] for _, change in heard) == ["by API", "by bus"]
    assert texts(other) == ["by API", "by bus"]


def test_the_permissions_in_the_manual_are_enough(servers, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/reference/gateway.md").read_text("utf-8")
    monkeypatch.setenv("NODE_PASSWORD", "first")
    monkeypatch.setenv("COUNTER_PASSWORD", "second")
    settings = re.search(r"^authorization .*?^}", manual, re.DOTALL | re.MULTILINE)[0]
    server = servers(settings=settings, user="counter", password="second")
    url = server.url("team").replace("//", "//node:first@")
    with graphknow.open(tmp_path / "node", log=url) as kg, running(kg):
        sent = [("graphknow.team.in.counter", note("allowed"))]
        ((_, change),) = hear(server, "graphknow.team.facts.>", 1, sent)
    assert change["fact"]["payload"] == {"text": "allowed"}
