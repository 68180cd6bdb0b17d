import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from cli_runner import COMMAND, environment, invoke, run

import graphknow
from graphknow.cli import main
from graphknow.cli.reference import leaves, reference

COMMANDS = {each.command_path: each for each in leaves(main, click.Context(main, info_name="graphknow"))}


@pytest.mark.parametrize("path", COMMANDS)
def test_every_command_has_help_with_an_example_of_its_own_options(path):
    context = COMMANDS[path]
    help = invoke(*path.split()[1:], "--help").out
    examples = re.findall(rf"\b{path}(?: .*)?$", help.partition("Example")[2].partition("Options:")[0], re.M)
    assert examples
    options = {name for param in context.command.params for name in (*param.opts, *param.secondary_opts)}
    for example in examples:
        words = shlex.split(re.sub(r"\s+(\\$|[|>#] .*)", "", example))
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= {"--", *options}
    assert all(param.help for param in context.command.params if isinstance(param, click.Option))
    assert max(map(len, help.splitlines())) <= 80


def test_the_commands_that_the_browser_suggests_are_well_formed():
    templates = Path(graphknow.__file__).parent / "server/browser/templates"
    found = re.findall(
        r'command\("(.+?)"\)', "".join(file.read_text("utf-8") for file in templates.iterdir())
    )
    assert found
    for suggested in found:
        line = f"graphknow {suggested}"
        (path,) = (path for path in COMMANDS if line.startswith(path + " "))
        assert COMMANDS[path].command.make_context(path, line.removeprefix(path).split()).args == []


def test_the_reference_is_current():
    page = (Path(__file__).parents[2] / "docs/reference/cli.md").read_text("utf-8")
    assert page == reference() + "\n", "Run: python -m graphknow.cli.reference > docs/reference/cli.md"


@pytest.mark.parametrize(
    ("call", "cure"),
    [
        (["qeury"], "Did you mean query?"),
        (["--json", "stats"], "after the command's name"),
        (["find", "--agent", ""], "it is empty"),
        (["find", "--tag", "a", "--tag", "b"], "given twice"),
        (["find", "--where", "year"], "KEY=VALUE"),
        (["find", "--json", "--format", "csv"], "not both"),
    ],
)
def test_a_wrong_call_exits_with_2(kg, call, cure):
    result = invoke(*call, store=kg.path)
    assert result.code == 2 and cure in result.err


def test_a_closed_pipe_ends_a_command_quietly(kg):
    kg.add_many([{"text": "x" * 1000, "n": n} for n in range(300)], type="row")
    words = [*COMMAND, "find", "--format", "jsonl", "--store", kg.path]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()) as find:
        find.stdout.close()
        assert (find.stderr.read(), find.wait()) == (b"", 141)


@pytest.mark.slow
def test_a_closed_stdin_reads_as_empty(kg):
    assert "stdin holds no records" in run("add", store=kg.path, preexec_fn=lambda: os.close(0)).err


def test_get_imports_no_heavy_library(tmp_path):
    with graphknow.open(tmp_path / "kg") as kg:
        id = kg.add({"semantic_type": "stock", "payload": {"units": 1}}).id
    words = [sys.executable, "-X", "importtime", "-m", "graphknow", "get", id, "--store", kg.path]
    done = subprocess.run(words, capture_output=True, text=True, check=True, env=environment())
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"rich", "rdflib", "pyld", "pyshacl", "shacl", "numpy", "graphknow.sparql"}


@pytest.mark.parametrize("command", ["backup", "vault export"])
def test_copying_the_store_makes_no_branch(kg, tmp_path, command):
    result = invoke(*command.split(), tmp_path / "copy", "--branch", "misspelt", store=kg.path)
    assert "no open branch" in result.err and kg.branches.list() == []
