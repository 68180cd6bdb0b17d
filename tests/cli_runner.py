"""Runs the command line for tests: in a process of its own, or in this one."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

from click.testing import CliRunner

from graphknow.cli import main

COMMAND = [sys.executable, "-m", "graphknow"]
_SETTINGS = {"GRAPHKNOW_STORE": None, "GRAPHKNOW_AGENT": None, "COLUMNS": "80"}


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def _words(arguments, store):
    return [*map(str, arguments), *(["--store", str(store)] if store else [])]


def environment(**changes):
    return {
        name: value for name, value in {**os.environ, **_SETTINGS, **changes}.items() if value is not None
    }


def run(*arguments, store=None, input="", env=None, **options):
    done = subprocess.run(
        [*COMMAND, *_words(arguments, store)],
        input=input.encode(),
        capture_output=True,
        env=environment(**env or {}),
        **options,
    )
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert "Traceback" not in result.err, result.err
    return result


def ok(*arguments, **options):
    result = run(*arguments, **options)
    assert result.code == 0, result.err
    return result


def invoke(*arguments, store=None):
    done = CliRunner().invoke(main, _words(arguments, store), env=_SETTINGS, catch_exceptions=False)
    return Result(done.exit_code, done.stdout, done.stderr)


def suggested(output):
    """The commands that the demo ends with."""
    return [line.strip() for line in output.partition("Try:")[2].splitlines() if line]


def shell(line, cwd, **settings):
    done = subprocess.run(
        line, shell=True, cwd=cwd, capture_output=True, text=True, env=environment(**settings)
    )
    assert done.returncode == 0, f"{line}: {done.stderr}"
    return done.stdout
