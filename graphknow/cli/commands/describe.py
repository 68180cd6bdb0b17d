from __future__ import annotations

from collections.abc import Iterator, Sequence

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.output import display, echo, print_json
from graphknow.cli.signals import stoppable
from graphknow.cli.tables import print_fields, print_heading
from graphknow.features.overview.describing import Links


@click.command()
@click.argument("iri")
@click.option(
    "--limit",
    type=click.IntRange(0, 2**60),
    default=10,
    metavar="N",
    help="Show at most this many values for each predicate. Default: 10.",
)
@click.option("--history", is_flag=True, help="Include deprecated facts.")
@options.with_store(as_of=True)
def command(kg: KnowledgeGraph, iri: str, limit: int, history: bool, as_json: bool) -> None:
    """Show a node with its links in and out.

    IRI names any node: an entity, an agent, a type, a fact, or a node of loaded RDF. A short name is tried
    as an entity, an agent and a type, in that order. Links are shown as SPARQL paths.

    \b
    Examples:
      graphknow describe warehouse-7
      graphknow describe iri://paper/dblp/1
    """
    with stoppable():
        description = kg.describe(iri, limit=limit, history=history)
    if as_json:
        print_json(description)
        return
    print_heading(display(description.iri))
    for title, links in (("Links out", description.outgoing), ("Links in", description.incoming)):
        if links:
            echo()
            print_heading(title)
            print_fields(_lines(links))


def _lines(all_links: Sequence[Links]) -> Iterator[tuple[str, object]]:
    for links in all_links:
        left_out = links.count - len(links.values)
        values = [*links.values, *([f"... {left_out:,} more (--limit)"] if left_out else [])]
        for index, value in enumerate(values):
            yield "" if index else "/".join(map(display, links.path)), value
