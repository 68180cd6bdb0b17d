from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.records import print_outcome


@click.command()
@click.argument("id")
@options.holding_graph_option
@options.wait_option
@options.with_store()
def command(kg: KnowledgeGraph, id: str, as_json: bool, **how: str | None) -> None:
    """Show a draft to the other readers of its graph.

    Only now does it retire what it supersedes.

    \b
    Example:
      graphknow publish iri://fact/42 --agent planner
    """
    print_outcome(kg.publish(id, **how), as_json)
