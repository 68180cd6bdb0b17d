"""Every view of the fact browser, as agents that may not read the secrets."""

import re
from contextlib import ExitStack

import pytest
from browsing import address
from leak_questions import QUERIES, TEMPLATES, WORDS
from leaks import (
    ACME,
    CONTENT,
    ERASED,
    OUTSIDERS,
    PLAN,
    QUOTED,
    QUOTING,
    RIVAL,
    ROOT,
    SECRET,
    SECRET_BRANCH,
    SECRET_DOCUMENT,
    SECRET_DRAFT,
    SECRET_ENTITY,
    SECRET_GRAPH,
    SECRET_TYPE,
    SPY,
    plant,
)
from serving import served

from graphknow import NotFound
from graphknow.api.results import HEALTH_CHECKS
from graphknow.server.browser import views
from graphknow.sparql.workers import Workers

pytestmark = pytest.mark.slow

IRIS = [
    *(ROOT, RIVAL, QUOTING, QUOTED, PLAN, ACME, "entity:berlin", "iri://fact/old", ":text", f":{CONTENT}"),
    *(SECRET, SECRET_DRAFT, SECRET_DOCUMENT, SECRET_ENTITY, ERASED),
    *(f"agent:{SPY}", f"type:{SECRET_TYPE}", "type:quota", SECRET_GRAPH),
]
NODES = [*({"id": iri} for iri in IRIS), {"id": SECRET, "graph": SECRET_GRAPH}]
ENTITIES = [*({"id": iri} for iri in (ACME, "berlin", SECRET_ENTITY)), {"id": ACME, "valid_at": "2023-01-01"}]
# What follows for everyone, and what holds or follows only by a secret.
TRIPLES = [
    (ACME, "ceo", "iri://entity/ada"),
    (ACME, "within", "iri://entity/berlin"),
    (ACME, "within", SECRET_ENTITY),
    ("berlin", "located_in", SECRET_ENTITY),
]
# Those of the outsiders and of ann, from which secrets derive.
OWN = ("iri://fact/stranger", ROOT, QUOTING, PLAN)
RUNS = [
    *({"sparql": sparql} for sparql in QUERIES),
    {"sparql": "SELECT * { ?s a type:covert_typo }"},
    *(
        {"template": name, **{f"p.{key}": value for key, value in given.items()}}
        for name, (given, *_) in TEMPLATES.items()
    ),
]
ASKED = {
    "/": [{}],
    "/counts": [{}],
    "/feed": [{}],
    "/suggestions": [{}],
    "/checks": [{}, {"brief": 1}],
    "/offenders": [{"check": name} for name in HEALTH_CHECKS],
    "/found": [{"id": ROOT, "follow": 1, "words": words} for words in (CONTENT, "covert", "fact")],
    "/log": [{}, {"actor": SPY}, {"graph": SECRET_GRAPH}, {"after": "9~0"}],
    "/search": [
        *({"q": words} for words in (*WORDS, SECRET, SECRET_ENTITY)),
        *({}, {"history": 1}, {"state": "draft"}, {"type": "covert_typo"}, {"graph": SECRET_GRAPH}),
        *(
            {"producer": SPY},
            {"where": "topsecre=1"},
            {"tag": CONTENT},
            {"after": ROOT},
            {"valid_at": "2023-01-01"},
        ),
    ],
    "/node": NODES,
    "/links": [*NODES, {"id": QUOTED, "history": 1}],
    "/lineage": [fields | {"follow": 1} for fields in NODES],
    "/disputes": [{}, {"status": "all"}, {"subject": "acme", "declared": 1}, {"type": SECRET_TYPE}],
    "/sharing": [{}, {"agent": SPY}, {"iri": SECRET}],
    "/registry": [{}, {"namespace": "covert"}, {"type": SECRET_TYPE}, {"duplicates": 1, "history": 1}],
    "/values": ENTITIES,
    "/neighbourhood": [fields | {"expand": f"iri://entity/berlin {SECRET_ENTITY}"} for fields in ENTITIES],
    "/why": [
        {"subject": subject, "predicate": predicate, "object": f"<{object}>"}
        for subject, predicate, object in TRIPLES
    ],
    "/copies": [{}, {"near": 1}, {"type": SECRET_TYPE}],
    "/namesakes": [{}],
    "/branches": [{}, {"name": f"{SPY}/covert-plan"}],
    "/act": [
        *({"do": do, "id": id} for do in ("retract", "reaffirm") for id in (*OWN, SECRET, SECRET_DRAFT)),
        *({"do": "feedback", "id": id, "kind": "failed"} for id in (ROOT, QUOTING, QUOTED)),
        {"do": "entities.merge", "names": SECRET_ENTITY, "into": ACME},
        {"do": "entities.split", "name": "acme-inc"},
        {"do": "merge_duplicates", "keep": ROOT, "ids": "iri://fact/copy"},
        {"do": "merge_duplicates", "keep": ROOT, "ids": "iri://covert/copy-0"},
        *({"do": do, "name": f"{SPY}/covert-plan"} for do in ("branches.merge", "branches.drop")),
    ],
    "/query": [{}, {"template": "lineage", "p.id": SECRET}],
    "/answer": RUNS,
    "/download": [{**RUNS[0], "format": "csv"}, {"template": "everything", "format": "csv"}],
}
# They hold a form or a heading, and fetch the rest.
FRAMES = {"/health": [{}], "/conflicts": [{}], "/duplicates": [{}]}
# These may show an auditor the names in the registry and in the events of shares.
AUDITS = {"/", "/feed", "/log", "/node", "/sharing", "/registry", "/answer"}
# An agent's own token is in its log, under a random id.
_TOKEN_ID = re.compile(r"(?<=>)[0-9a-f]{16}(?=<)")


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    with plant(tmp_path_factory.mktemp("twins")) as planted:
        yield planted


@pytest.fixture(scope="module")
def clients(twins):
    """By agent, for the full store and the bare one."""
    with ExitStack() as stack:
        servers = [stack.enter_context(served(kg)) for kg in (twins.full, twins.bare)]
        yield {agent: [server.client(agent) for server in servers] for agent in (None, *OUTSIDERS)}


def answers(pair, path, fields):
    for client in pair:
        response = client.get(address(f"/view{path}", **fields))
        # Two equal errors prove nothing. Only what is hidden, or is no record, has no lineage.
        may_miss = (path == "/lineage" and fields["id"] not in (ROOT, RIVAL, QUOTING, PLAN)) or (
            path == "/disputes" and "id" in fields
        )
        may_miss = (
            may_miss
            or (path == "/branches" and fields)
            or (path == "/why" and "berlin" not in fields["object"])
        )
        if path == "/act":
            assert response.status_code == 200, response.text
        elif not (may_miss and "there is no" in response.text.lower()):
            assert response.status_code == 200 and 'role="alert"' not in response.text, response.text
        lines = _TOKEN_ID.sub("TOKEN", response.text).splitlines()
        # SPARQL promises no order of rows.
        yield "\n".join(
            [str(response.status_code), *(sorted(lines) if path in ("/answer", "/download") else lines)]
        )


def test_every_view_is_covered():
    assert sorted(f"/view{path}" for path in [*ASKED, *FRAMES]) == sorted(views())


@pytest.mark.parametrize("path", ASKED | FRAMES)
def test_no_view_tells_the_stores_apart(twins, clients, path):
    questions = (ASKED | FRAMES)[path]
    if path == "/disputes":
        questions = [*questions, *({"id": each.id} for each in twins.full.conflicts.list(status="all"))]
    past = {"as_of": twins.midway.isoformat()}
    for agent, time in [*((agent, {}) for agent in OUTSIDERS), ("revoked", past)]:
        for fields in questions:
            print(agent, fields, time)
            # Search tells whether the registry has what was typed.
            audits = agent == "auditor" and (path in AUDITS or fields.get("q") in (SECRET, SECRET_ENTITY))
            twins.assert_alike(*answers(clients[agent], path, fields | time), audits=audits)
    # The comparison has teeth: the operator does get other pages.
    insiders = (map(twins.comparable, answers(clients[None], path, fields)) for fields in questions)
    # The menu differs on every page, by the branches that it offers.
    below_menu = ([text.rpartition("</header>")[2] for text in pair] for pair in insiders)
    assert any(full != bare for full, bare in below_menu) == (path in ASKED)


@pytest.mark.parametrize("path", ["/", "/search", "/log", "/checks"])
def test_another_agents_branch_is_like_none(twins, clients, path):
    asked = address(f"/view{path}", branch=f"{SPY}/{SECRET_BRANCH}")
    full, bare = (_TOKEN_ID.sub("TOKEN", client.get(asked).text) for client in clients["stranger"])
    assert "no open branch" in full
    twins.assert_alike(full, bare)


def test_a_preview_and_its_stamp_show_nothing_of_what_it_would_secretly_taint(twins):
    """ann may retract the facts from which the secrets derive, and an arbiter may outvote them."""
    (conflict,) = (
        each.id for each in twins.bare.as_agent("ann").conflicts.list(subject="acme", possible=False)
    )
    asked = [{"do": "retract", "id": id} for id in (ROOT, PLAN)]
    asked += [{"do": "conflicts.resolve", "id": conflict, "winner": id} for id in (ROOT, RIVAL)]
    with ExitStack() as stack:
        pair = [stack.enter_context(served(kg)).client("ann") for kg in (twins.full, twins.bare)]
        for kg in (twins.full, twins.bare):
            kg.agents.add("ann", role="arbiter")
            stack.callback(kg.agents.add, "ann", role=None)
        for fields in asked:
            full, bare = answers(pair, "/act", fields)
            assert 'name="stamp"' in full
            twins.assert_alike(full, bare)


def test_two_equal_errors_do_not_pass_for_two_equal_answers(twins, clients, monkeypatch):
    def fail(*arguments, **options):
        raise NotFound("the worker is gone")

    monkeypatch.setattr(Workers, "asked", fail)
    with pytest.raises(AssertionError, match="worker is gone"):
        test_no_view_tells_the_stores_apart(twins, clients, "/answer")
