from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.records import print_outcome


@click.command()
@click.argument("id")
@click.option("--reason", metavar="TEXT", help="Why. It is kept in the history.")
@options.holding_graph_option
@options.wait_option
@options.with_store()
def command(kg: KnowledgeGraph, id: str, as_json: bool, **how: str | None) -> None:
    """Deprecate a fact or document, and taint what derives from it.

    Only its producer or the operator may. It is kept: get, lineage and --history still show it.

    \b
    Example:
      graphknow retract iri://fact/42 --reason 'The sensor was faulty'
    """
    print_outcome(kg.retract(id, **how), as_json)
