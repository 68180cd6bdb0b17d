from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

import click

from graphknow import IRI, KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.output import counted, display, echo, print_json
from graphknow.cli.tables import print_heading, print_table, print_wrapped
from graphknow.features.overview.stats import Stats, TypeStats

_SHOWN = 20


@click.command()
@click.option("--graph", metavar="NAME", help='Only this graph: a name, an IRI or "private".')
@click.option("--all", "everything", is_flag=True, help=f"List every name, not the {_SHOWN} commonest.")
@options.with_store(as_of=True)
def command(kg: KnowledgeGraph, graph: str | None, everything: bool, as_json: bool) -> None:
    """Show which graphs, types and fields the store has.

    It counts the live data that you may read. A field has its count beside it where not every record of
    the type has a value for it. "triples" are those of loaded RDF.

    \b
    Example:
      graphknow stats --agent planner
    """
    stats = kg.stats(graph)
    if as_json:
        print_json(stats)
        return
    most = None if everything else _SHOWN
    _print_graphs(stats, most)
    for each in stats.types[:most]:
        _print_type(each, most)
    if most and len(stats.types) > most:
        echo(f"\n... and {counted(len(stats.types) - most, 'more type')} (--all)")
    sections = {
        "Relations": stats.relations,
        "Classes in loaded RDF": stats.classes,
        "Properties in loaded RDF": stats.properties,
        "Producers": stats.producers,
    }
    for title, counts in sections.items():
        if counts:
            echo()
            print_heading(title)
            _print_counts(counts, most)


def _print_graphs(stats: Stats, most: int | None) -> None:
    columns = ["facts", *(name for name in ("documents", "triples", "deprecated") if getattr(stats, name))]
    graphs = sorted(stats.graphs, key=lambda each: -(each.facts + each.documents + each.triples))
    rows = [[each.graph, *(getattr(each, name) for name in columns)] for each in graphs[:most]]
    print_table(["graph", *columns], rows)
    if len(graphs) > len(rows):
        echo(f"... and {counted(len(graphs) - len(rows), 'more graph')} (--all)")


def _print_type(stats: TypeStats, most: int | None) -> None:
    kinds = (
        counted(count, noun)
        for count, noun in [(stats.facts, "fact"), (stats.documents, "document")]
        if count
    )
    echo()
    print_heading(f"{display(stats.type)}  {', '.join(kinds)}")
    _print_counts(stats.fields, most, of=stats.facts + stats.documents)


def _print_counts(counts: Mapping[str, int] | Mapping[IRI, int], most: int | None, of: int = 0) -> None:
    words = [
        display(name) + ("" if count == of else f" ({count:,})")
        for name, count in islice(counts.items(), most)
    ]
    if len(counts) > len(words):
        words.append(f"and {len(counts) - len(words):,} more (--all)")
    print_wrapped(words, indent="  ")
