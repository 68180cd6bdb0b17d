"""Walks every public read, of the library and the command line, as agents that may not read the secrets."""

import json
import re
from collections.abc import Iterator
from contextlib import nullcontext
from functools import reduce
from itertools import count

import click
import pytest
import rdflib
from cli_runner import invoke
from leak_questions import (
    ALIASES,
    ARBITERS_REFUSALS,
    COMMANDS,
    GRAPHS,
    HIDDEN,
    LOOKUPS,
    OUT,
    QUERIES,
    READS,
    REFUSALS,
    SETTING_COMMANDS,
    SETTINGS,
    TEMPLATES,
    UNASKED,
    WRITES,
    call,
)
from leaks import ACME, CONTENT, OUTSIDERS, RDF_FILE, RIVAL, SECRET, SPY, TABLE_FILE, plant
from sparql_generator import graphs_of

import graphknow
from graphknow import Denied, Invalid, NotFound
from graphknow.cli import main
from graphknow.declaration import Part
from graphknow.model.jsonout import render
from graphknow.sparql.columns import Columns, Declined, source
from graphknow.sparql.parser import parse
from graphknow.sparql.router import forced
from graphknow.sparql.workers import Workers

# What shows an auditor the system graphs, or the events of shares.
AUDITS = ("registry", "shares", "graph:sharing-audit", "who_read", "shared_between", "('log", "('history")
_NOT_FOUND = re.compile("there is no|nothing has happened|the registry has no|holds no facts")
_outputs = count()


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    with plant(tmp_path_factory.mktemp("twins")) as planted:
        yield planted


def methods_of(part, prefix=""):
    yield from [prefix.removesuffix(".")] * callable(part)
    for name in (name for name in dir(part) if not name.startswith("_")):
        value = getattr(part, name)
        yield from methods_of(value, f"{prefix}{name}.") if isinstance(value, Part) else [prefix + name]


def commands_of(group, prefix=""):
    for name in group.list_commands(None):
        found = group.get_command(None, name)
        yield from (
            commands_of(found, f"{prefix}{name} ") if isinstance(found, click.Group) else [prefix + name]
        )


def with_output(kg, arguments, run):
    """The text of `run(arguments)`, and of the files that it wrote to OUT."""
    out = kg.path.parent / f"out-{next(_outputs)}"
    paths = {OUT: out, **{name: kg.path.parent / name for name in (RDF_FILE, TABLE_FILE)}}
    text = run([paths.get(str(argument), argument) for argument in arguments]).replace(str(out), OUT)
    files = [file for file in sorted([out, *out.rglob("*")]) if file.is_file()]
    return text + "".join(f"\n{file.relative_to(out)}\n{in_order(file.read_text())}" for file in files)


def in_order(text):
    return "\n".join(sorted(text.splitlines()))


def rows_in_order(text):
    """SPARQL promises no order of rows, and its JSON has them all on one line."""
    if text.startswith('{"head"') and "results" in (answer := json.loads(text)):
        text = "\n".join(map(json.dumps, [answer["head"], *answer["results"]["bindings"]]))
    return in_order(text)


def shown(value, is_sparql):
    if isinstance(value, Iterator):
        value = list(value)
    if isinstance(value, rdflib.Graph):
        return in_order(value.serialize(format="nquads" if value.context_aware else "nt"))
    if is_sparql and not isinstance(value, bool):
        return in_order("\n".join(map(repr, value)))
    return render(value, indent=True) + str(value)


def outcomes_of(method, question, time=None):
    """How an outsider's read may end: with an answer (None), or with one of these errors."""
    if method == "subscribe" and time:
        return {Denied}
    if method == "stats" and question[0] in zip(GRAPHS[2:]):
        return {Invalid}
    if method == "find" and any(name in question[1].get("after", "") for name in HIDDEN):
        return {NotFound, Invalid}
    # No record has an entity's IRI, so it has no lineage.
    unknown = (*HIDDEN, ACME) if method in ("impact", "lineage") else HIDDEN
    is_hidden = method in LOOKUPS and any(name in str(question) for name in unknown)
    return {None, NotFound} if is_hidden else {None}


def ask(kg, method, question, outcomes):
    def run(arguments):
        try:
            value = reduce(getattr, method.split("."), kg)(*arguments, **question[1])
        except graphknow.GraphknowError as error:
            assert outcomes is None or type(error) in outcomes, f"{method}{question} failed: {error!r}"
            return repr(error)
        assert outcomes is None or None in outcomes, f"{method}{question} was not refused"
        if method == "sparql.head":
            return shown(value[0], is_sparql=True)
        return shown(value, method in ("query", "run", "templates.run"))

    return with_output(kg, question[0], run)


def answers(twins, agent, method, question, time=None, outcomes=None):
    if agent and not outcomes:
        outcomes = outcomes_of(method, question, time)
    handles = [kg.as_agent(agent) if agent else kg for kg in (twins.full, twins.bare)]
    return [ask(kg.at(time) if time else kg, method, question, outcomes) for kg in handles]


def check(twins, agent, asked, full, bare):
    print(agent, asked)
    twins.assert_alike(full, bare, audits=agent == "auditor" and any(word in str(asked) for word in AUDITS))


@pytest.mark.slow
def test_every_method_command_and_template_is_covered(twins):
    tables = [*READS, *SETTINGS, *WRITES, *UNASKED]
    assert sorted(methods_of(twins.full)) == sorted(tables)
    others = {
        name
        for name in commands_of(main)
        if ALIASES.get(name, name.replace(" ", ".").replace("-", "_")) in {*WRITES, *UNASKED}
    }
    assert sorted(commands_of(main)) == sorted([*COMMANDS, *SETTING_COMMANDS, *others])
    assert {template.name for template in twins.full.templates.list()} == TEMPLATES.keys()


def conflict_ids(twins):
    return [conflict.id for kg in (twins.full, twins.bare) for conflict in kg.conflicts.list(status="all")]


def questions_for(twins, method):
    if method == "conflicts.get":
        return [call(id) for id in conflict_ids(twins)]
    return (READS | SETTINGS)[method]


@pytest.mark.slow
@pytest.mark.parametrize("method", READS | SETTINGS)
def test_no_read_tells_the_stores_apart(twins, method):
    questions = questions_for(twins, method)
    for agent in OUTSIDERS:
        for question in questions:
            check(twins, agent, (method, question), *answers(twins, agent, method, question))
    # The comparison has teeth: one who may read the secrets does get other answers.
    insiders = (map(twins.comparable, answers(twins, None, method, question)) for question in questions)
    assert any(full != bare for full, bare in insiders) == (method in READS)


@pytest.mark.slow
def test_nor_does_a_read_of_the_time_before_a_revocation(twins):
    for method in READS:
        for question in questions_for(twins, method):
            check(
                twins,
                "revoked",
                (method, question),
                *answers(twins, "revoked", method, question, twins.midway),
            )


def test_nor_does_a_query_in_a_worker_process(twins):
    for question in (call(query, timeout=60) for query in QUERIES):
        check(twins, "revoked", question, *answers(twins, "revoked", "query", question))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["columns", "oxigraph"])
@pytest.mark.parametrize("method", ["query", "run"])
def test_nor_does_either_engine_when_it_is_forced(twins, method, engine):
    with forced(engine):
        test_no_read_tells_the_stores_apart(twins, method)
        for question in READS[method]:
            check(twins, "revoked", question, *answers(twins, "revoked", method, question, twins.midway))


@pytest.mark.slow
@pytest.mark.parametrize("tail", [2, 1000])
@pytest.mark.parametrize("history", [False, True])
def test_nor_do_the_columns_by_their_rows_their_order_or_what_they_decline(twins, history, tail, monkeypatch):
    monkeypatch.setattr(source, "TAIL_RECORDS", tail)
    columns = {kg.path: Columns(kg._caller.engine.ledger) for kg in (twins.full, twins.bare)}

    def answer(kg, query):
        try:
            rows = columns[kg.path].answer(kg._caller.read, query, history, *graphs_of(query))
        except Declined as reason:
            return f"declined: {reason}"
        return repr(rows if isinstance(rows, bool) else list(rows))

    queries = list(map(parse, QUERIES))
    for agent, time in [*((agent, None) for agent in OUTSIDERS), ("revoked", twins.midway)]:
        handles = [
            kg.as_agent(agent).at(time) if time else kg.as_agent(agent) for kg in (twins.full, twins.bare)
        ]
        for query in queries:
            check(twins, agent, query, *(answer(kg, query) for kg in handles))
    assert sum(answer(twins.full, query) != answer(twins.bare, query) for query in queries) >= 8


def test_two_equal_errors_do_not_pass_for_two_equal_answers(twins, monkeypatch):
    def fail(*arguments, **options):
        raise graphknow.StoreError("the worker died")

    monkeypatch.setattr(Workers, "answer", fail)
    with pytest.raises(AssertionError, match="the worker died"):
        test_nor_does_a_query_in_a_worker_process(twins)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS | SETTING_COMMANDS)
def test_no_command_tells_the_stores_apart(twins, command, monkeypatch):
    stores = {str(kg.path): kg for kg in (twins.full, twins.bare)}

    def stay_open(path, agent, **options):
        """Saves time, and keeps the stores' clock."""
        return nullcontext(stores[path].as_agent(agent) if agent else stores[path])

    monkeypatch.setattr(graphknow, "open", stay_open)

    def may_miss(words):
        if command == "registry resolve":
            return any(name in words[0] for name in (*HIDDEN, ACME))
        return outcomes_of(command.replace(" ", ".").replace("-", "_"), call(*words)) != {None}

    def outputs(words):
        def run(kg):
            def text(arguments):
                code, out, err = invoke(*command.split(), *arguments, store=kg.path)
                if code and "--agent" in words:
                    assert code == 1 and may_miss(words) and _NOT_FOUND.search(err), err
                return (
                    f"{code}\n{rows_in_order(out) if command in ('query', 'run', 'export') else out}\n{err}"
                )

            return with_output(kg, words, text)

        return [run(kg) for kg in stores.values()]

    lines = (COMMANDS | SETTING_COMMANDS)[command] or [[id] for id in conflict_ids(twins)]
    for words in lines:
        for agent, *form in [*zip(OUTSIDERS), ("stranger", "--json")]:
            check(twins, agent, (command, words, form), *outputs([*words, "--agent", agent, *form]))
    assert any(full != bare for full, bare in (map(twins.comparable, outputs(words)) for words in lines)) == (
        command in COMMANDS
    )


@pytest.mark.slow
def test_a_share_opens_nothing_but_itself(tmp_path):
    with plant(tmp_path) as twins:
        twins.full.as_agent(SPY).shares.create(SECRET, to="stranger", fields=["limit"])
        assert twins.full.as_agent("stranger").get(SECRET).payload == {"limit": 7}
        for method in READS:
            for question in questions_for(twins, method):
                full, bare = answers(twins, "stranger", method, question)
                shows_share = method.startswith(("get", "shares", "log", "history", "registry"))
                print(method, question)
                twins.assert_alike(full, bare, audits=shows_share)
                assert full.count(CONTENT) == bare.count(CONTENT)


@pytest.mark.slow
def test_what_the_operator_settles_in_public_owes_nothing_to_the_secrets(tmp_path):
    with plant(tmp_path) as twins:
        for kg in (twins.full, twins.bare):
            for intent in kg.intents():
                intent.release()
            kg.conflicts.resolve()
            kg.merge_duplicates()
        for method in READS:
            for question in questions_for(twins, method):
                is_outvoted = method in ("describe", "frame") and RIVAL in question[0]
                outcomes = {None, NotFound} if is_outvoted else None
                both = answers(twins, "nobody", method, question, outcomes=outcomes)
                check(twins, "nobody", (method, question), *both)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["revoked", "arbiter"])
def test_no_write_tells_the_stores_apart(tmp_path, agent):
    with plant(tmp_path) as twins:
        for kg in (twins.full, twins.bare):
            kg.agents.add("arbiter", role="arbiter")
        afterwards = {
            method: READS[method][:1] for method in ("find", "query", "log", "believe", "conflicts.list")
        }
        for method, questions in (WRITES | afterwards).items():
            errors = (ARBITERS_REFUSALS if agent == "arbiter" else REFUSALS).get(
                method, [None] * len(questions)
            )
            for question, error in zip(questions, errors, strict=True):
                both = answers(twins, agent, method, question, outcomes={error})
                check(twins, agent, (method, question), *both)
