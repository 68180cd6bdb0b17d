from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.traces import print_trace, with_trace_options


@click.command()
@with_trace_options
def command(kg: KnowledgeGraph, format: str | None, as_json: bool, **walk: Any) -> None:
    """Show everything that derives from a fact or source.

    ID may also be an outside IRI, such as a web page that facts name as their source.

    \b
    Examples:
      graphknow impact iri://reading/7
      graphknow impact https://example.org/report --depth 1 --json
    """
    format = options.chosen_format(format, as_json)
    print_trace(kg.impact(**walk), format)
