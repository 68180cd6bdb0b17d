from __future__ import annotations

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import with_store
from graphknow.cli.output import counted, echo, one_line, print_json
from graphknow.cli.rdf import syntax_option
from graphknow.model.formats.files import STDIN


@click.command()
@click.argument("file", default=STDIN)
@click.option("--graph", metavar="NAME", help="Only this graph. Default: all that you may read.")
@syntax_option
@click.option("--history", is_flag=True, help="Include deprecated facts and old versions.")
@with_store(as_of=True)
def command(
    kg: KnowledgeGraph, file: str, graph: str | None, format: str | None, history: bool, as_json: bool
) -> None:
    """Write facts, documents and loaded RDF as an RDF file.

    FILE appears whole or not at all, and is gzipped if its name ends in .gz. With "-" or nothing, Turtle
    goes to stdout, or with --json JSON-LD. TriG, N-Quads and JSON-LD keep the graph names.

    \b
    Examples:
      graphknow export everything.nq.gz
      graphknow export --graph catalog --format ntriples
    """
    if file != STDIN:
        exported = kg.export(file, graph, format, history=history)
        if as_json:
            print_json(exported)
        else:
            echo(f"Wrote {counted(exported.triples, 'triple')} to {one_line(file)}, as {exported.syntax}.")
        return
    format = format or ("jsonld" if as_json else "turtle")
    if not sys.stdout.isatty():
        kg.export(STDIN, graph, format, history=history)
        return
    # A terminal must not get stored control characters as they are.
    with TemporaryDirectory() as folder:
        copy = Path(folder, "export")
        kg.export(copy, graph, format, history=history)
        with copy.open(encoding="utf-8", newline="\n") as lines:
            for line in lines:
                echo(line.removesuffix("\n"))
