from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.records import print_record


@click.command()
@click.argument("id")
@options.holding_graph_option
@options.with_store(as_of=True)
def command(kg: KnowledgeGraph, id: str, graph: str | None, as_json: bool) -> None:
    """Show one fact or document, deprecated or not.

    ID is an IRI, a prefixed name or a bare UUID. With --json, "document" is the record as it was given.

    \b
    Example:
      graphknow get iri://paper/dblp/1
    """
    print_record(kg.get(id, graph), as_json)
