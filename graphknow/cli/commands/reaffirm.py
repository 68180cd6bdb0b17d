from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.records import print_outcome


@click.command()
@click.argument("id")
@click.option("--note", metavar="TEXT", help="Why it still holds. It is kept in the history.")
@options.holding_graph_option
@options.with_store()
def command(kg: KnowledgeGraph, id: str, as_json: bool, **how: str | None) -> None:
    """Say that a tainted fact still holds.

    What was tainted only through it is cleared too.

    \b
    Example:
      graphknow reaffirm iri://fact/43 --note 'Checked against the invoice'
    """
    print_outcome(kg.reaffirm(id, **how), as_json)
