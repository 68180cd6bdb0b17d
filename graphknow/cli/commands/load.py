from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli import first_write, options
from graphknow.cli.output import echo, print_json, progress
from graphknow.cli.rdf import print_changed, syntax_option
from graphknow.jsonld.options import RDF_DIRECTIONS
from graphknow.model.formats.files import STDIN
from graphknow.model.results.rdf_change import Changed

_STEPS = 100


@click.command()
@click.argument("files", nargs=-1, required=True)
@options.graph_option
@click.option("--public", is_flag=True, help="Let every agent read the graph.")
@click.option("--replace", is_flag=True, help="Swap the graph's loaded RDF for this, in one step.")
@syntax_option
@click.option("--base", metavar="IRI", help="Resolve relative IRIs against this one.")
@click.option("--lenient", is_flag=True, help="Report what JSON-LD would drop, and store the rest.")
@click.option("--rdf-direction", type=click.Choice(RDF_DIRECTIONS), help="How to keep JSON-LD's @direction.")
@options.wait_option
@options.store_options
def command(files: tuple[str, ...], store: str, agent: str | None, as_json: bool, **how: Any) -> None:
    """Store the triples of RDF files, all or nothing.

    FILES are Turtle, TriG, N-Triples, N-Quads, RDF/XML or JSON-LD, and may be gzipped. "-" is stdin. A quad
    file keeps its graph names. Loading a file again changes nothing.

    \b
    Examples:
      graphknow load vocabulary.ttl --graph vocabulary --public
      graphknow load catalog.nt.gz --graph catalog --replace
    """

    def load(kg: KnowledgeGraph) -> Changed:
        with progress(range(_STEPS), "Reading", _STEPS, then="Storing") as steps:
            ahead, reached = iter(steps), 0

            def advance(fraction: float) -> None:
                nonlocal reached
                reached += len(list(islice(ahead, max(0, int(fraction * (_STEPS + 1)) - reached))))

            return kg.load(files, progress=advance, **how)

    # A first write may have to be done twice, and a pipe can be read only once.
    has_pipe = any(file == STDIN or Path(file).is_fifo() for file in files)
    changed = first_write.write(store, agent, load, lambda: not has_pipe)
    if as_json:
        print_json(changed)
        return
    if not changed.graphs:
        echo("No triples to load.")
    print_changed(changed)
