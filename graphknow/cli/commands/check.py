from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import with_store
from graphknow.cli.output import counted, echo, one_line, print_json


@click.command()
@with_store()
def command(kg: KnowledgeGraph, as_json: bool) -> None:
    """Verify the ledger's hashes, and compare the graph with it.

    The exit status is 1 if anything is wrong.

    \b
    Example:
      graphknow check
    """
    checked = kg.check()
    if as_json:
        print_json(checked)
    elif checked.ok:
        echo(f"OK: {counted(checked.events, 'event')}, and the graph agrees with them. The chain ends in")
        echo(checked.hash)
    else:
        for problem in checked.problems:
            echo(one_line(problem))
    if not checked.ok:
        raise click.exceptions.Exit(1)
