"""A connection that is lent to a worker behaves as any other."""

import http.client
import json
import socket
import time
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from serving import eventually, served
from test_server_limits import DIGITS, ENDLESS

from graphknow import GraphknowError
from graphknow.graph import sparql
from graphknow.server import burst
from graphknow.server.pool import Pool

COUNT = "SELECT (COUNT(*) AS ?n) { ?f a gk:Fact }"
NOTE = {"semantic_type": "note", "payload": {}}


class Client:
    def __init__(self, server, secret):
        self.connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=120)
        self.headers = {"Authorization": f"Bearer {secret}"}

    def call(self, target, body=None, **headers):
        self.connection.request("POST" if body else "GET", target, body, self.headers | headers)
        response = self.connection.getresponse()
        return (
            response.status,
            response.read(),
            {k.lower(): v for k, v in response.getheaders() if k != "date"},
        )

    def ask(self, query, more="", **headers):
        return self.call("/sparql?" + urlencode({"query": query}) + more, **headers)

    def count(self, more="", **headers):
        return int(json.loads(self.ask(COUNT, more, **headers)[1])["results"]["bindings"][0]["n"]["value"])

    def raw(self, query):
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        host = f"Host: {self.connection.host}:{self.connection.port}\r\nAccept-Encoding: identity\r\n"
        return f"GET /sparql?{urlencode({'query': query})} HTTP/1.1\r\n{host}{head}\r\n".encode()


@pytest.fixture
def lendings(monkeypatch):
    """What each burst left for the server. Bursts begin and last however slow the machine is."""
    left, lend = [], Pool.lend

    async def noted(pool, job, *client):
        left.append(None)
        left[-1] = await lend(pool, job._replace(pause=60, turn=60), *client)
        return left[-1]

    monkeypatch.setattr(burst, "PAUSE", 60)
    monkeypatch.setattr(Pool, "lend", noted)
    return left


@pytest.fixture
def server(kg, lendings):
    kg.add(NOTE)
    kg.as_agent("bob").add(NOTE, "private")
    with served(kg, timeout=1) as running:
        yield running


@pytest.fixture
def connect(server):
    """Gives clients, whose bursts last until the test's end."""
    with ExitStack() as stack:

        def connected(secret):
            client = Client(server, secret)
            stack.callback(client.connection.close)
            return client

        yield connected


@pytest.fixture
def token(kg):
    return kg.tokens.create("ann", "1h")


@pytest.fixture
def ann(connect, token, lendings):
    """A client in the middle of a burst."""
    client = connect(token.secret)
    assert [client.count(), client.count()] == [1, 1] and lendings
    return client


@pytest.mark.parametrize("accept", ["*/*", "text/csv, application/n-triples"])
@pytest.mark.parametrize(
    "content_type", [None, "application/sparql-query", "application/x-www-form-urlencoded"]
)
def test_the_answers_are_the_same(connect, token, lendings, accept, content_type):
    def ask(client, query):
        if content_type is None:
            return client.ask(query, Accept=accept)
        body = urlencode({"query": query}) if "form" in content_type else query
        return client.call("/sparql", body.encode(), Accept=accept, **{"Content-Type": content_type})

    queries = [COUNT, "ASK {}", "CONSTRUCT { :a :b 'ü%' } {}", "SELECT * FROM graph:agent/bob { ?s ?p ?o }"]
    queries += [
        "SELECT {",
        "ASK { SERVICE <urn:x> {} }",
        "ASK {}",
        f"SELECT * {{ {DIGITS} }} LIMIT 9000",
        COUNT,
    ]
    busy = connect(token.secret)
    lent = [ask(busy, query) for query in queries]
    # Only an error, or an answer too large to send at once, came back to the server.
    assert any(left and b"SELECT" in left.unread for left in lendings) and len(lendings) < 5
    assert lent == [ask(connect(token.secret), query) for query in queries]


def test_it_sees_writes_and_revocations_at_once(ann, kg, token):
    kg.add(NOTE)
    assert ann.count() == 2
    kg.graphs.grant("graph:agent/bob", "ann")
    assert ann.count() == 3
    kg.graphs.revoke("graph:agent/bob", "ann")
    assert ann.count() == 2
    kg.tokens.revoke(token)
    assert ann.ask(COUNT)[0] == 401


def test_a_token_expires_during_a_burst(connect, kg, lendings):
    client = connect(kg.tokens.create("ann", 0.3).secret)
    # The store's clock stands still, so the server answers what the worker hands back.
    assert any(
        (client.count() and any(left and left.unread for left in lendings)) or time.sleep(0.01)
        for _ in range(1000)
    )


def test_time_goes_on_during_a_burst(connect, kg, token):
    client = connect(token.secret)
    # The store's clock stands still, so only the worker's can end the fact.
    kg.add(NOTE | {"ttl": 0.3})
    counts = []
    while counts[-1:] != [1] and len(counts) < 1000:
        counts.append(client.count())
        time.sleep(0.01)
    assert (counts[0], counts[-1]) == (2, 1)


def test_any_other_request_is_checked_afresh(ann, server):
    others = [
        (lambda: ann.count(Authorization=f"Bearer {server.secret('bob')}"), 2),
        (lambda: ann.count("&default-graph-uri=graph:none"), 0),
        (lambda: ann.ask(COUNT, Authorization="Bearer no")[0], 401),
        (lambda: ann.ask(COUNT, Origin="https://other.example")[0], 403),
        (lambda: ann.ask(COUNT, "&query=ASK{}")[0], 400),
        (lambda: ann.call("/sparqlx?query=ASK{}")[0], 404),
        (lambda: ann.call("/api/add", json.dumps({"fact": NOTE, "graph": "private", "draft": 1}))[0], 400),
    ]
    for other, expected in others:
        assert (ann.count(), ann.count(), other()) == (1, 1, expected)


def test_requests_in_pieces_or_sent_ahead_keep_their_order(ann):
    connection, requests = (
        ann.connection.sock,
        b"".join(ann.raw(f"SELECT ({n} AS ?n) {{}}") for n in range(4)),
    )
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for piece in (
        requests[:20],
        requests[20 : len(requests) // 4],
        requests[len(requests) // 4 : -9],
        requests[-9:],
    ):
        connection.sendall(piece)
        time.sleep(0.02)
    received = b""
    while received.count(b'"value"') < 4:
        received += connection.recv(2**16)
    assert [part[:1] for part in received.split(b'"value":"')[1:]] == [b"0", b"1", b"2", b"3"]


def test_a_runaway_gets_its_error(ann):
    status, body, _ = ann.ask(ENDLESS)
    assert status == 422 and b"stopped after 1 s" in body
    assert ann.count() == 1


def test_a_runaway_is_stopped_when_its_client_leaves(kg, token, lendings):
    with served(kg, timeout=1000) as server:
        client, turns = Client(server, token.secret), server.server.app.service.pool.turns
        client.count()
        client.connection.sock.sendall(client.raw(ENDLESS))
        eventually(lambda: lendings and turns._held.total())
        client.connection.close()
        eventually(lambda: not turns._held.total())
        assert lendings == [None]


PIECES = [
    "SELECT * ",
    "ASK ",
    "{",
    "}",
    "(",
    ")",
    "?s ",
    "<urn:a> ",
    ":b ",
    '"',
    "#",
    "\n",
    "GRAPH ",
    "graph:",
    "fRoM ",
]
PIECES += [
    "registry ",
    "agent/x ",
    "SERVICE",
    "sErViCe ",
    "\\u0046ROM ",
    "PREFIX g: <graph:> ",
    "NAMED ",
    "{" * 64,
    ". ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_a_plain_query_is_one_that_the_guard_would_leave_as_it_is(middle):
    for text in (middle, f"ASK {middle} {{}}", f"ASK {{ {middle} }}"):
        if quick := sparql.plain(text):
            try:
                assert sparql.prepare(text)._replace(risky=quick.risky) == quick
            except GraphknowError:
                with pytest.raises(SyntaxError):
                    sparql.ox.Store().query(text, prefixes=sparql.PREDECLARED)
