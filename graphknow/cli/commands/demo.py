from __future__ import annotations

import os
import shlex
import shutil
import sys
from pathlib import Path

import click

import graphknow
from graphknow.cli import first_write, options
from graphknow.cli.demo import story
from graphknow.cli.output import echo, print_json
from graphknow.cli.tables import print_fields, print_heading
from graphknow.errors import Conflict

_DEFAULT_STORE = "graphknow-demo"


@click.command()
@options.store_option_with(_DEFAULT_STORE)
@options.agent_option
@options.json_option
def command(store: str, agent: str | None, as_json: bool) -> None:
    """Build a small store in which a few agents work together.

    It tells what they did, and ends with commands to try, which --agent makes that agent's. The store goes
    in ./graphknow-demo unless --store or $GRAPHKNOW_STORE names a new folder. No store that exists is
    changed.

    \b
    Example:
      graphknow demo
    """
    steps, is_new = first_write.start(store, lambda kg: list(story.act_out(kg)))
    if not is_new:
        _require_demo(store)
    commands = [_command(words, store, agent) for words in story.TO_TRY]
    if as_json:
        told = [{"agent": name, "did": did} for name, did in steps]
        print_json({"store": store, "created": is_new, "story": told, "commands": commands})
        return
    print_heading("Five agents plan a winter's supply of heat pumps.")
    echo()
    print_fields(steps)
    echo()
    print_heading(f"The store is in {store}. Try:" if is_new else f"{store} is left as it was. Try:")
    echo()
    for line in commands:
        echo(f"  {line}")


def _require_demo(store: str) -> None:
    with graphknow.open(store, create=False) as kg:
        if not story.is_acted_out(kg):
            raise Conflict(f"{store} is a store of your own. Give the demo a new folder: --store DIR.")


def _command(words: tuple[str, ...], store: str, agent: str | None) -> str:
    acting = ("--agent", agent) if agent and "--agent" not in words else ()
    return shlex.join([*_program(), *words, *acting, "--store", store])


def _program() -> list[str]:
    """The words that start this very program from the user's shell."""
    script = os.environ.get("GRAPHKNOW_LAUNCHER") or sys.argv[0]
    if Path(script).name != "graphknow":
        return [sys.executable, "-m", "graphknow"]
    on_path = shutil.which("graphknow")
    return ["graphknow" if on_path and Path(on_path).samefile(script) else script]
