from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.traces import print_trace, with_trace_options


@click.command()
@with_trace_options
def command(kg: KnowledgeGraph, format: str | None, as_json: bool, **walk: Any) -> None:
    """Show everything that a fact derives from.

    ID is a fact, a document or an entity of loaded W3C PROV. Deprecated sources are followed too. One that
    is not in the store, or that you may not read, is marked unavailable.

    \b
    Examples:
      graphknow lineage iri://decision/42
      graphknow lineage iri://decision/42 --follow supports --format mermaid
    """
    format = options.chosen_format(format, as_json)
    print_trace(kg.lineage(**walk), format)
