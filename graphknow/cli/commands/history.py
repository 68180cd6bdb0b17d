from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.entries import print_entries


@click.command()
@click.argument("iri")
@click.option("--limit", metavar="N", type=click.IntRange(0), help="Show only the latest N entries.")
@options.with_store(as_of=True)
def command(kg: KnowledgeGraph, iri: str, limit: int | None, as_json: bool) -> None:
    """Show who changed one thing, and when.

    IRI is a fact, a document or a graph, or an entity that facts or loaded RDF are about. The oldest entry
    comes first.

    \b
    Examples:
      graphknow history iri://task/42
      graphknow history warehouse-7 --limit 20
    """
    print_entries(kg.history(iri, limit=limit), as_json)
