"""Calls an operation as a tool of `graphknow mcp`. The client is bare JSON-RPC, to add next to nothing."""

import json
import subprocess
from contextlib import contextmanager
from functools import partial
from itertools import count

from graphknow.integrations.mcp.calls import TOOLS
from suite.command_line import PROGRAM
from suite.data import WORKER

_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


def _tool(method, arguments):
    """The name and arguments of the tool that does what the method does."""
    match method:
        case "add":
            fact = dict(arguments.pop("fact"))
            sources = fact.pop("provenance", {}).get("source_fact_ids")
            return "add", {"type": fact.pop("semantic_type"), "sources": sources, **fact, **arguments}
        case "impact":
            return "lineage", {**arguments, "direction": "dependents"}
        case "describe":
            return "describe", {"name": arguments["iri"]}
        case "stats" if not arguments:
            return "describe", {}
        case "shares.create":
            return "share", {"id": arguments["iri"], "to": arguments["to"]}
        case "shares.revoke":
            return "retract", arguments
    return method, arguments


@contextmanager
def connect(world):
    words = [PROGRAM, "mcp", "--store", world.kg.path, "--agent", WORKER]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        numbers = count()

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        def ask(method, params):
            send(id=next(numbers), method=method, params=params)
            reply = json.loads(server.stdout.readline())
            if "error" in reply or reply["result"].get("isError"):
                raise RuntimeError(reply)

        def call(case, arguments):
            name, given = _tool(case.method, dict(arguments))
            if case.operator or name not in TOOLS:
                return None
            return partial(ask, "tools/call", {"name": name, "arguments": given})

        ask("initialize", _HELLO)
        send(method="notifications/initialized")
        yield call
