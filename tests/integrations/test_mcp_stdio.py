"""`graphknow mcp`, driven by the official client, with a server process for each."""

import asyncio
import json
import signal
import subprocess
import sys
import time

import pytest
from cli_runner import COMMAND, environment, run
from mcp_calls import started, use

import graphknow
from graphknow.integrations.mcp.calls import TOOLS

pytestmark = pytest.mark.slow

ROUNDS = 12
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}


async def work(client, other, name, other_name, number, used):
    """Every tool once. Each write is read at once through the other process."""

    async def ask(through, tool, **arguments):
        used.add(tool)
        return await use(through, tool, **arguments)

    word = f"{name}{number}x"
    note = (await ask(client, "add", text=f"限频 {word}"))["stored"]["id"]
    link = await ask(client, "relate", subject=word, predicate="follows", object="root", sources=[note])
    link = link["stored"]["id"]
    assert (await ask(other, "get", id=note))["payload"] == {"text": f"限频 {word}"}
    assert f"[{note.removeprefix('urn:uuid:')[:8]}" in await ask(other, "recall", text=word)
    assert [each["id"] for each in (await ask(other, "find", subject=word))["found"]] == [link]
    assert await ask(other, "query", sparql=f"ASK {{ entity:{word} :follows entity:root }}") == {
        "answer": True
    }
    assert (await ask(other, "describe", name=word))["links"][0]["to"] == ["entity:root"]
    assert [each["id"] for each in (await ask(other, "lineage", id=link))["sources"]] == [note]
    assert "follows" in await ask(other, "about", name=word)
    assert "similar" in await ask(other, "similar", name=word)
    assert (await ask(other, "feedback", id=link, kind="verified"))["counted"]
    assert (await ask(client, "retract", id=note))["now_tainted"] == [link]
    kept = await ask(client, "add", type="quote", payload={"price": 9, "days": number}, graph="private")
    kept = kept["stored"]["id"]
    assert (await other.call_tool("get", {"id": kept})).is_error
    await ask(client, "share", id=kept, to=other_name, fields=["days"])
    assert (await ask(other, "get", id=kept))["payload"] == {"days": number}
    assert (await ask(client, "merge_entities", names=[f"{word}-inc"], into=word))["proposed"]
    chat = [{"role": "user", "content": "Hello."}]
    assert await ask(client, "add_messages", messages=chat, conversation=word, graph="private") == {
        "added": 1
    }
    assert await ask(client, "add_text", text="One.\n# B\nTwo.", name=word, graph="private") == {"added": 2}
    return name, note, link, kept


def test_two_servers_take_parallel_calls_of_every_tool_and_lose_nothing(tmp_path):
    store, used = tmp_path / "new", set()

    async def main():
        # One client opens with the handshake of earlier protocol versions.
        async with started(store, "ann") as ann, started(store, "bob", mode="legacy") as bob:
            assert "recall" in ann.instructions and ann.protocol_version != bob.protocol_version
            listed = {tool.name for client in (ann, bob) for tool in (await client.list_tools()).tools}
            pairs = ((ann, bob, "ann", "bob"), (bob, ann, "bob", "ann"))
            return listed, await asyncio.gather(*(work(*p, n, used) for n in range(ROUNDS) for p in pairs))

    listed, written = asyncio.run(main())
    assert used == listed == set(TOOLS)
    with graphknow.open(store) as kg:
        assert len(kg.find(history=True)) == 7 * len(written) == 14 * ROUNDS
        for name, note, link, kept in written:
            assert {kg.get(id).producer for id in (note, link, kept)} == {f"iri://agent/{name}"}
            assert (kg.get(note).reason, kg.get(link).confidence) == ("retracted", 0.6)
        assert len(kg.shares.list()) == len(kg.query("SELECT * { ?a :follows ?b }")) == len(written)
    assert run("check", store=store).code == 0


def test_runaway_queries_hold_up_no_other_call_and_are_stopped(kg):
    kg.add_many([{"n": n} for n in range(100)], type="row")
    endless = {"sparql": "SELECT (COUNT(*) AS ?n) { ?a ?b ?c. ?d ?e ?f. ?g ?h ?i. ?j ?k ?l }"}

    async def main():
        async with started(kg.path, "ann", "--timeout", "4s") as ann:
            # The first calls of a process are slow.
            await use(ann, "add", text="before")
            await use(ann, "recall", text="before")
            slow = asyncio.create_task(ann.call_tool("query", endless))
            await asyncio.sleep(0.2)
            await use(ann, "add", text="meanwhile")
            assert "meanwhile" in await use(ann, "recall", text="meanwhile")
            assert not slow.done()
            result = await slow
            assert result.is_error and "stopped after 4 s" in result.content[0].text
            assert await use(ann, "query", sparql="ASK { ?f a type:note }") == {"answer": True}

    asyncio.run(main())


class Wire:
    """A server process, spoken to line by line."""

    def __init__(self, process):
        self.process = process
        self.ask("initialize", HELLO)
        self.send(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}))

    def send(self, line):
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, params):
        self.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
        while (reply := json.loads(self.process.stdout.readline()))["id"] != 1:
            assert reply["jsonrpc"] == "2.0"
        return reply["result"]

    def call(self, tool, **arguments):
        return self.ask("tools/call", {"name": tool, "arguments": arguments})["content"][0]["text"]


def server(store, command=COMMAND):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    settings = environment(GRAPHKNOW_STORE=str(store), GRAPHKNOW_AGENT="ann", LC_ALL="C")
    return subprocess.Popen([*command, "mcp"], env=settings, **pipes)


def test_only_the_protocol_reaches_stdout_and_the_server_leaves_with_its_client(kg):
    noisy = (
        "import os, graphknow, graphknow.cli as cli; plain = graphknow.KnowledgeGraph.recall\n"
        "def recall(*a, **k): print('noise'); os.write(1, b'raw noise'); return plain(*a, **k)\n"
        "graphknow.KnowledgeGraph.recall = recall; cli.main()"
    )
    with server(kg.path, [sys.executable, "-c", noisy]) as process:
        wire = Wire(process)
        wire.send("not JSON")
        wire.call("add", type="big", payload={"text": "库存", "n": 10**30})
        assert str(10**30) in wire.call("recall", text="库存")
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (0, b"") and b"raw noise" in err


def test_an_idle_server_lets_go_of_what_was_erased_and_ends_at_ctrl_c(kg):
    def is_on_disk(folder):
        try:
            return any(b"zebrafish" in file.read_bytes() for file in folder.rglob("*") if file.is_file())
        except FileNotFoundError:
            return True

    fact = kg.add({"semantic_type": "note", "payload": {"text": "zebrafish swim in the office tank"}})
    with server(kg.path) as process:
        assert "zebrafish" in Wire(process).call("query", sparql="SELECT ?t { ?p :text ?t }")
        assert is_on_disk(kg.path / "projection")
        kg.erase(fact.id)
        deadline = time.monotonic() + 60
        while is_on_disk(kg.path):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT


@pytest.mark.parametrize(
    "agent", [[], ["--agent", ""], ["--agent", "operator"], ["--agent", "agent:operator"]]
)
def test_it_never_runs_as_the_operator(tmp_path, agent):
    result = run("mcp", *agent, store=tmp_path / "kg")
    assert result.code and "agent" in result.err and not result.out
    assert not (tmp_path / "kg").exists()


def test_a_missing_extra_is_one_sentence(tmp_path):
    without = "import sys; sys.modules['mcp'] = None; from graphknow.cli import main; main()"
    with server(tmp_path / "kg", [sys.executable, "-c", without]) as process:
        out, err = process.communicate()
    assert (process.returncode, out) == (1, b"") and not (tmp_path / "kg").exists()
    assert err.count(b"\n") == 1 and b'mcp needs the extra "mcp"' in err and b"graphknow[mcp]" in err
