"""Asks every route of two servers, whose stores differ only in what the asking agent may not read."""

import inspect
import json
import re
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import attrgetter

import pytest
from leak_questions import GRAPHS, OUT, QUERIES, READS, REFUSALS, SETTINGS, WRITES, call
from leaks import (
    CONTENT,
    OUTSIDERS,
    RDF_FILE,
    ROOT,
    SECRET,
    SECRET_GRAPH,
    SPY,
    TABLE_FILE,
    plant,
    quota,
)
from serving import events_in, served
from test_leaks import AUDITS, conflict_ids, in_order, outcomes_of
from test_mcp_leaks import CALLS, check_outcome

from graphknow import Denied, Invalid, NotFound
from graphknow.api import codec
from graphknow.api.operations import methods
from graphknow.server import browser
from graphknow.server.app import ROUTES
from graphknow.server.routes import API_ROUTES
from graphknow.sparql.workers import Workers

pytestmark = pytest.mark.slow

# The library's questions serve for the routes of its names. These are for the others.
OWN_READS = {
    "/sparql": [
        *({"query": query} for query in QUERIES),
        *({"query": QUERIES[0], "default-graph-uri": graph, "history": "true"} for graph in GRAPHS),
        *({"query": QUERIES[1], "named-graph-uri": graph} for graph in GRAPHS),
    ],
    "/graphs": [{"default": ""}, *({"graph": graph} for graph in GRAPHS)],
    "/mcp": [{"name": tool, "arguments": each} for tool in ("get", "find", "query") for each in CALLS[tool]],
}
OWN_SETTINGS = {
    "/openapi.json": [{}],
}
OWN_WRITES = {
    "agents.add": [{"name": SPY, "description": "mine"}],
    "contexts.add": [{"url": "urn:context", "context": {"@context": {}}}],
    "contexts.remove": [{"url": "urn:context"}],
    "graphs.grant": [{"graph": f"graph:agent/{SPY}", "agent": "stranger"}],
    "policy.set": [{"changes": {}}],
    "semantic.disable": [{}],
    "shapes.add": [{"text": "", "name": "mine"}],
    "templates.add": [{"text": "ASK {}", "name": "mine"}],
    "templates.remove": [{"name": "everything"}],
    "tokens.revoke": [{"id": "SPYS_TOKEN"}],
}
OWN_REFUSALS = {name: [Denied] for name in OWN_WRITES} | {"tokens.revoke": [NotFound]}
OWN = OWN_READS | OWN_SETTINGS | OWN_WRITES
READING, SETTING, WRITING = (
    [*(name for name in shared if name in API_ROUTES and name not in OWN), *own]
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
        if name == "entities.merge":
            return {"names": arguments} | options
        if name == "erase":
            return {"ids": arguments}
        names = inspect.signature(attrgetter(name)(self.twins.full)).parameters
        return {key: value for key, value in zip(names, arguments, strict=False) if value != OUT} | options

    def _send(self, client, name, given):
        if name == "/mcp":
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": given}
            return client.post(name, json=message, headers={"Accept": "application/json, text/event-stream"})
        if name.startswith("/"):
            return client.get(name, params=given, headers={"Accept": "text/csv, application/n-triples"})
        path = API_ROUTES[name].path
        if name == "subscribe":
            return client.get(
                path, params={k: json.dumps(v) if k == "where" else v for k, v in given.items()}
            )
        if name == "add_table":
            rows = (self.twins.full.path.parent / TABLE_FILE).read_bytes()
            options = {k: json.dumps(v) if v is True else v for k, v in given.items() if k != "source"}
            return client.post(path, params=options | {"format": "csv"}, content=rows)
        if name == "load":
            rdf = (self.twins.full.path.parent / RDF_FILE).read_bytes()
            return client.post(path, params={"graph": given["graph"], "format": "ttl"}, content=rdf)
        return client.post(path, json=given | ({"format": "tsv"} if API_ROUTES[name].form == "query" else {}))

    def answers(self, agent, name, given, outcomes=None):
        """`outcomes` are the errors that the call may end with, and None for success."""
        for clients in self.clients:
            response = self._send(clients[agent], name, given)
            # A question that the route does not understand would pass without testing anything.
            assert response.status_code in (200, 400, 403, 404, 409), response.text
            assert response.status_code != 400 or not re.search("no argument|expected|missing", response.text)
            if outcomes:
                error = response.json()["error"] if response.is_error else None
                assert error in {each and each.__name__ for each in outcomes}, response.text
            if outcomes and name == "/mcp":
                result = response.json()["result"]
                check_outcome(
                    given["name"], given["arguments"], result["content"][0]["text"], result["isError"]
                )
            if name == "subscribe":
                assert response.text.startswith("id: ") and "event: error" not in response.text
            text = self.token_ids.sub("TOKEN", _SEALED.sub(r"\1", response.text))
            headers = {key: value for key, value in sorted(response.headers.items()) if key != "date"}
            is_json = headers["content-type"] in ("application/json", "text/event-stream")
            yield f"{response.status_code} {headers}\n{text if is_json else in_order(text)}"

    def check(self, agent, name, given, outcomes=None):
        outcomes = outcomes or outcomes_of(name.replace("/graphs", "export"), call(*given.values(), **given))
        print(agent, name, given)
        audits = agent == "auditor" and any(word in str((name, given)) for word in AUDITS)
        self.twins.assert_alike(*self.answers(agent, name, given, outcomes), audits=audits)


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
    asked = [API_ROUTES[name].path if name in API_ROUTES else name for name in READING + SETTING + WRITING]
    assert sorted(ROUTES) == sorted([*asked, *browser.views(), "/client"])


@pytest.mark.parametrize("name", READING + SETTING)
def test_no_read_tells_the_stores_apart(pair, name):
    questions = pair.questions(name)
    for agent in OUTSIDERS:
        for given in questions:
            pair.check(agent, name, given)
    if name in API_ROUTES and "as_of" in API_ROUTES[name].parameters:
        pair.check("revoked", name, questions[0] | {"as_of": pair.twins.midway.isoformat()})
    # The comparison has teeth: one who may read the secrets does get other answers.
    insider = SPY if name == "/mcp" else None
    answers = (map(pair.twins.comparable, pair.answers(insider, name, given)) for given in questions)
    assert name in SETTING or any(full != bare for full, bare in answers)


@pytest.mark.parametrize(
    "name", [name for name in READS if name in methods() and methods()[name].form == "json"]
)
def test_a_remote_handle_is_sent_nothing_that_tells_the_stores_apart(pair, name, request):
    """A result travels with its private fields, so the bytes are compared and not what the handle shows."""
    operation, answered = methods()[name], 0
    questions = [call(id) for id in conflict_ids(pair.twins)] if name == "conflicts.get" else READS[name]
    if name in ("branches.diff", "branches.get"):
        # In the full store, private facts derive from what this branch retracts.
        for kg in (pair.twins.full, pair.twins.bare):
            kg.as_agent("revoked").branch("own").retract(ROOT)
            request.addfinalizer(partial(kg.branches.drop, "own"))
        questions = [*questions, call("own")]
    for arguments, options in questions:
        given = operation.signature.bind(None, *arguments, **options).arguments
        del given["self"]
        message = codec.dumps({"call": name, "arguments": codec.argument(given)})
        replies = [clients["revoked"].post("/client", content=message) for clients in pair.clients]
        assert replies[0].status_code in (200, 400, 404), replies[0].text
        answered += replies[0].is_success
        pair.twins.assert_alike(*(pair.token_ids.sub("TOKEN", each.text) for each in replies))
    assert answered


def test_no_write_tells_the_stores_apart(tmp_path):
    with two_servers(tmp_path) as pair:
        for name in [*WRITING, "find", "log", "subscribe"]:
            questions = pair.questions(name)
            errors = (REFUSALS | OWN_REFUSALS).get(name, [None] * len(questions))
            for given, error in zip(questions, errors, strict=True):
                # By now the agent has records of its own under some of the hidden ids.
                is_page = name == "find" and "after" in given
                pair.check("revoked", name, given, {None, NotFound, Invalid} if is_page else {error})


@pytest.mark.parametrize("name", ["/sparql", "/mcp", "query"])
def test_two_equal_errors_do_not_pass_for_two_equal_answers(pair, name, monkeypatch):
    def fail(*arguments, **options):
        raise NotFound("the worker is gone")

    monkeypatch.setattr(Workers, "asked", fail)
    with pytest.raises(AssertionError, match="the worker is gone"):
        pair.check("revoked", name, pair.questions(name)[-1])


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
