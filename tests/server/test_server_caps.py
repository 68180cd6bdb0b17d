"""The server's default limits, all tried on one process with a cap on its CPU time and resident memory.

orjson reserves many times the size of a text, and touches little of that, so address space is no measure.
"""

import re
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from limit_cases import CPU_SECONDS
from serving import client_for, ok, refused, serve_command

import graphknow
from graphknow.server import settings

pytestmark = pytest.mark.slow

MEMORY_BYTES = 2**30
BODY = settings.Settings().max_body
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with graphknow.open(tmp_path_factory.mktemp("capped")) as kg, serve_command(kg.path) as (process, client):
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        yield client
        ok(client.post("/api/add", json={"fact": {"semantic_type": "note", "payload": {}}}))
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
        assert int(peak[1]) * 1024 < MEMORY_BYTES


def filled(start, item, end):
    return start + item * ((BODY - len(start) - len(end)) // len(item)) + end


FACT = b'{"fact": {"semantic_type": "note", "payload": {"v": '
BODIES = {
    "one long text": lambda: filled(FACT + b'"', b"a", b'"}}}'),
    "many numbers": lambda: filled(FACT + b"[", b"1,", b"1]}}}"),
    "many objects": lambda: filled(FACT + b"[", b"{},", b"{}]}}}"),
    "the most objects": lambda: FACT + b"[" + b"{}," * (settings.JSON_VALUES // 2 - 9) + b"{}]}}}",
    "deep nesting": lambda: filled(FACT, b"[", b"}}}"),
}


@pytest.mark.parametrize("kind", BODIES)
def test_more_of_the_largest_bodies_than_it_holds_at_once(client, kind):
    body, secret = BODIES[kind](), client.headers["authorization"].split()[1]

    def send(_):
        with client_for(client.base_url, secret) as own:
            return own.post("/api/add", content=body).status_code

    with ThreadPoolExecutor(settings.BODIES + 2) as pool:
        statuses = set(pool.map(send, range(settings.BODIES + 2)))
    assert statuses - {503} <= {413, 422} and statuses != {503}
    refused(client.post("/api/add", content=body.ljust(BODY + 1)), 413)


def test_the_largest_query_and_the_most_parameters(client):
    refused(client.post("/sparql", content=filled(b"query=ASK{", b"(", b"}"), headers=FORM), 422)
    refused(client.post("/sparql", content=filled(b"query=ASK{", b"%28", b"}"), headers=FORM), 413, "escapes")
    refused(
        client.post("/sparql", content=filled(b"query=ASK{}", b"&a", b""), headers=FORM), 400, "parameters"
    )


def test_one_stream_more_than_the_limit(client):
    url = httpx.URL(client.base_url)
    head = (
        f"GET /api/subscribe HTTP/1.1\r\nHost: localhost\r\nAuthorization: {client.headers['authorization']}"
    )
    statuses = []
    with ExitStack() as stack:
        while not statuses or statuses[-1] == 200:
            stream = stack.enter_context(socket.create_connection((url.host, url.port)))
            stream.sendall(head.encode() + b"\r\n\r\n")
            statuses.append(int(stream.recv(1000).split()[1]))
            assert len(statuses) <= settings.STREAMS + 1
        assert statuses[-1] == 503 and len(statuses) > settings.STREAMS // 2
        ok(client.get("/api/whoami"))
