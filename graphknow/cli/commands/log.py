from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.entries import print_entries
from graphknow.cli.output import note

_SHOWN = 20


@click.command()
@click.option("--since", metavar="TIME", help="At or after this time: 2027-01-04, or 2h (ago).")
@click.option("--until", metavar="TIME", help="At or before this time.")
@click.option("--actor", metavar="AGENT", help="Done by this agent, or by the operator.")
@click.option("--kind", metavar="KIND", help="Of this kind, as records.retired, or area, as access.")
@click.option("--graph", metavar="NAME", help="In this graph.")
@click.option(
    "--limit", metavar="N", type=click.IntRange(0), help=f"At most N. Default: {_SHOWN}, or all with --json."
)
@options.with_store(as_of=True)
def command(kg: KnowledgeGraph, limit: int | None, as_json: bool, **filters: Any) -> None:
    """Show who changed what, newest first.

    An agent sees only the events about what it may read.

    \b
    Examples:
      graphknow log --since 2h
      graphknow log --kind access --json
    """
    by_default = limit is None and not as_json
    entries = kg.log(limit=_SHOWN + 1 if by_default else limit, **filters)
    print_entries(entries[:_SHOWN] if by_default else entries, as_json)
    if by_default and len(entries) > _SHOWN:
        note(f"These are the latest {_SHOWN}. --limit shows more.")
    elif by_default and not entries:
        note("No events.")
