from __future__ import annotations

from typing import Any

import click

from graphknow.cli import answers, first_write, options
from graphknow.cli.output import echo, note, print_json
from graphknow.cli.rdf import print_changed
from graphknow.cli.signals import stoppable


@click.command()
@click.argument("sparql", required=False)
@click.option("--file", "-f", metavar="FILE", help="Read the update from this file.")
@answers.param_option
@click.option("--graph", metavar="NAME", help="The graph of patterns outside GRAPH. Default: graph:facts.")
@options.wait_option
@options.timeout_option
@options.store_options
def command(
    sparql: str | None, file: str | None, store: str, agent: str | None, as_json: bool, **how: Any
) -> None:
    """Change loaded RDF with SPARQL Update. Only the operator may.

    SPARQL is the update, or the file that holds it. With "-" or nothing, stdin is read. Facts and documents
    can be read but not changed, and LOAD is refused.

    \b
    Examples:
      graphknow update 'INSERT DATA { entity:acme rdfs:label "Acme" }'
      graphknow update 'DELETE WHERE { ?s rdfs:comment ?o }' --graph catalog
    """
    text = answers.sparql_from(sparql, file)
    with stoppable():
        changed = first_write.write(store, agent, lambda kg: kg.update(text, **how))
    if as_json:
        print_json(changed)
    elif changed.graphs:
        print_changed(changed)
    else:
        echo("Nothing changed.")
        if how["graph"] is None:
            note("Patterns outside GRAPH read only graph:facts. Name another graph with --graph.")
