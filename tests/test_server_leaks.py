"""Asks every route of two servers, whose stores differ only in what the asking agent may not read."""

import inspect
import json
import re
from contextlib import ExitStack, contextmanager
from operator import attrgetter

import pytest
from leak_questions import GRAPHS, OUT, QUERIES, READS, SETTINGS, WRITES
from leaks import (
    ACME,
    CONTENT,
    OUTSIDERS,
    RDF_FILE,
    ROOT,
    SECRET,
    SECRET_DOCUMENT,
    SECRET_GRAPH,
    SPY,
    plant,
    quota,
)
from serving import events_in, served
from test_leaks import AUDITS, conflict_ids, in_order
from test_mcp_leaks import CALLS

from graphknow.server import browser
from graphknow.server.app import ROUTES
from graphknow.server.operations import OPERATIONS

BY_NAME = {operation.name: operation for operation in OPERATIONS}

# The library's questions serve for the routes of its names. These are for the others.
OWN_READS = {
    "/sparql": [
        *({"query": query} for query in QUERIES),
        *({"query": QUERIES[0], "default-graph-uri": graph, "history": "true"} for graph in GRAPHS),
        *({"query": QUERIES[1], "named-graph-uri": graph} for graph in GRAPHS),
    ],
    "/mcp": [{"name": tool, "arguments": each} for tool in ("get", "find", "query") for each in CALLS[tool]],
}
OWN_SETTINGS = {
    "/openapi.json": [{}],
    "whoami": [{}],
    "prefixes": [{}],
}
OWN_WRITES = {
    "agents.add": [{"name": SPY, "description": "mine"}],
    "contexts.add": [{"url": "urn:context", "context": {"@context": {}}}],
    "contexts.remove": [{"url": "urn:context"}],
    "graphs.grant": [{"graph": f"graph:agent/{SPY}", "agent": "stranger"}],
    "intents.renew": [{"iri": SECRET_DOCUMENT}, {"iri": ACME, "graph": SECRET_GRAPH}],
    "intents.release": [{"iri": SECRET_DOCUMENT}, {"iri": ACME, "graph": SECRET_GRAPH}],
    "policy.set": [{"changes": {}}],
    "semantic.disable": [{}],
    "shapes.add": [{"text": "", "name": "mine"}],
    "templates.add": [{"text": "ASK {}", "name": "mine"}],
    "templates.remove": [{"name": "everything"}],
    "tokens.revoke": [{"id": "SPYS_TOKEN"}],
}
OWN = OWN_READS | OWN_SETTINGS | OWN_WRITES
READING, SETTING, WRITING = (
    [*(name for name in shared if name in BY_NAME and name not in OWN), *own]
    for shared, own in ((READS, OWN_READS), (SETTINGS, OWN_SETTINGS), (WRITES, OWN_WRITES))
)
_SEALED = re.compile(r'(id: |"position":"|"key":")[0-9a-f]+')


class Pair:
    """A server on each twin. The operator's client stands under None."""

    def __init__(self, twins, stack):
        self.twins = twins
        self.servers = [stack.enter_context(served(kg)) for kg in (twins.full, twins.bare)]
        agents = (None, SPY, *OUTSIDERS)
        self.clients = [{agent: server.client(agent) for agent in agents} for server in self.servers]
        self.spys_token = twins.full.tokens.list(SPY)[-1].id
        self.token_ids = re.compile(
            "|".join(token.id for each in self.servers for token in each.kg.tokens.list())
        )

    def questions(self, name):
        if own := OWN.get(name):
            return json.loads(json.dumps(own).replace("SPYS_TOKEN", self.spys_token))
        if name == "conflicts.get":
            return [{"id": id} for id in conflict_ids(self.twins)]
        return [self._by_name(name, *question) for question in (READS | SETTINGS | WRITES)[name]]

    def _by_name(self, name, arguments, options):
        if name == "run":
            return {"template": arguments[0], "params": options}
        if name == "erase":
            return {"ids": arguments}
        names = inspect.signature(attrgetter(name)(self.twins.full)).parameters
        return {key: value for key, value in zip(names, arguments, strict=False) if value != OUT} | options

    def _send(self, client, name, given):
        if name == "/mcp":
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": given}
            return client.post(name, json=call, headers={"Accept": "application/json, text/event-stream"})
        if name.startswith("/"):
            return client.get(name, params=given, headers={"Accept": "text/csv, application/n-triples"})
        path = BY_NAME[name].path
        if name == "subscribe":
            return client.get(
                path, params={k: json.dumps(v) if k == "where" else v for k, v in given.items()}
            )
        if name == "load":
            rdf = (self.twins.full.path.parent / RDF_FILE).read_bytes()
            return client.post(path, params={"graph": given["graph"], "format": "ttl"}, content=rdf)
        return client.post(path, json=given | ({"format": "tsv"} if BY_NAME[name].form == "query" else {}))

    def answers(self, agent, name, given):
        for clients in self.clients:
            response = self._send(clients[agent], name, given)
            # A question that the route does not understand would pass without testing anything.
            assert response.status_code in (200, 400, 403, 404, 409), response.text
            assert response.status_code != 400 or not re.search("no argument|expected|missing", response.text)
            text = self.token_ids.sub("TOKEN", _SEALED.sub(r"\1", response.text))
            headers = {key: value for key, value in sorted(response.headers.items()) if key != "date"}
            is_json = headers["content-type"] in ("application/json", "text/event-stream")
            yield f"{response.status_code} {headers}\n{text if is_json else in_order(text)}"

    def check(self, agent, name, given):
        print(agent, name, given)
        audits = agent == "auditor" and any(word in str((name, given)) for word in AUDITS)
        self.twins.assert_alike(*self.answers(agent, name, given), audits=audits)


@contextmanager
def two_servers(folder):
    with plant(folder) as twins, ExitStack() as stack:
        yield Pair(twins, stack)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with two_servers(tmp_path_factory.mktemp("twins")) as both:
        yield both


def test_every_route_is_covered():
    """The browser's views have a test of their own."""
    asked = [BY_NAME[name].path if name in BY_NAME else name for name in READING + SETTING + WRITING]
    assert sorted(ROUTES) == sorted([*asked, *browser.views()])


@pytest.mark.parametrize("name", READING + SETTING)
def test_no_read_tells_the_stores_apart(pair, name):
    questions = pair.questions(name)
    for agent in OUTSIDERS:
        for given in questions:
            pair.check(agent, name, given)
    if name in BY_NAME and "as_of" in BY_NAME[name].kinds:
        pair.check("revoked", name, questions[0] | {"as_of": pair.twins.midway.isoformat()})
    # The comparison has teeth: one who may read the secrets does get other answers.
    insider = SPY if name == "/mcp" else None
    answers = (map(pair.twins.comparable, pair.answers(insider, name, given)) for given in questions)
    assert name in SETTING or any(full != bare for full, bare in answers)


def test_no_write_tells_the_stores_apart(tmp_path):
    with two_servers(tmp_path) as pair:
        for name in [*WRITING, "find", "log", "subscribe"]:
            for given in pair.questions(name):
                pair.check("revoked", name, given)


def test_an_open_stream_shows_nothing_of_private_writes(tmp_path):
    with plant(tmp_path) as twins, served(twins.full) as server:
        spy = twins.full.as_agent(SPY)
        with server.client("revoked").stream("GET", "/api/subscribe?history=true") as response:
            events = events_in(response.iter_bytes())
            assert list(next(events)) == ["id"]
            spy.add(quota("iri://covert/new", 1, CONTENT, [ROOT], refutes=[ROOT]), SECRET_GRAPH)
            spy.add(quota("iri://covert/newer", 1, CONTENT), draft=True)
            spy.retract(SECRET, CONTENT)
            twins.full.erase(SECRET)
            twins.full.add(quota("iri://fact/last", 1))
            assert json.loads(next(events)["data"])["id"] == "iri://fact/last"
