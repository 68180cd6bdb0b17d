"""Runs an operation as a `graphknow` command, in a new process each time."""

import subprocess
import sysconfig
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from graphknow.cli import main
from suite.data import WORKER

PROGRAM = Path(sysconfig.get_path("scripts"), "graphknow")

# Where the command is not named as the method is. None: there is no such command.
_COMMANDS = {
    **dict.fromkeys(("open", "open and query", "at", "why_empty", "to_rdflib", "whoami", "conflicts.rivals")),
    "subscribe": "watch",
    "registry.is_valid_namespace": None,
    "add_many": "add",
    "add_table": "add",
    "put_many": "put",
    "templates.run": None,
    "duplicates": "duplicates list",
    "merge_duplicates": "duplicates merge",
    "intend": "intents add",
    "intents": "intents list",
}
# The names that a command may have for an argument of the method.
_PARAMETERS = {
    **dict.fromkeys(("fact", "facts", "document", "documents"), ("files",)),
    "messages": ("file",),
    "path": ("file", "files", "context"),
    "text": ("path",),
    "id": ("ids",),
    "params": ("words",),
}


def _parameter(command, key):
    if key == "source":
        key = "facts"
    known = {
        name: parameter
        for parameter in command.params
        for name in (parameter.name, parameter.opts[0].lstrip("-").replace("-", "_"))
        if parameter.name != "acting_agent"
    }
    return next(known[name] for name in (key, *_PARAMETERS.get(key, ())) if name in known)


def _values(world, parameter, value):
    if parameter.name in ("file", "files", "path", "schema", "context") and not isinstance(value, Path):
        return [world.file(value, ".txt" if isinstance(value, str) else ".json")]
    if isinstance(value, dict):
        return [f"{key}={item}" for key, item in value.items()]
    return value if isinstance(value, list) else [value]


def _words(world, command, arguments):
    given = {_parameter(command, key): value for key, value in arguments.items()}
    for parameter in filter(given.__contains__, command.params):
        for value in _values(world, parameter, given[parameter]):
            yield from parameter.opts[:1] if isinstance(parameter, click.Option) else ()
            yield from () if value is True else [str(value)]


def _run(words):
    done = subprocess.run(words, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError((done.stderr or done.stdout).decode())


def _call(world, case, arguments):
    name = _COMMANDS.get(case.method, case.method.replace(".", " ").replace("_", "-"))
    if name is None:
        return None
    if arguments.get("possible") is False:
        arguments = {"declared": True}
    elif case.method == "forget":
        arguments = {**arguments, "yes": True}
    command = main
    for word in name.split():
        command = command.get_command(None, word)
    words = [PROGRAM, *name.split(), *_words(world, command, arguments), "--store", world.kg.path, "--json"]
    return partial(_run, words if case.operator else [*words, "--agent", WORKER])


@contextmanager
def connect(world):
    yield partial(_call, world)
