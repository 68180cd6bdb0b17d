from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.output import note, print_json_line
from graphknow.cli.records import print_records, print_sheet

_SCREENFUL = 20


@click.command()
@options.with_filters()
@click.option(
    "--limit",
    type=click.IntRange(0, 2**60),
    metavar="N",
    help=f"At most this many. Default: {_SCREENFUL} in a list, all in the other formats.",
)
@click.option("--all", "everything", is_flag=True, help="List them all.")
@options.format_option("list", "json", "jsonl", "csv", "tsv")
@options.with_store(as_of=True)
def command(
    kg: KnowledgeGraph,
    filters: dict[str, Any],
    limit: int | None,
    everything: bool,
    format: str | None,
    as_json: bool,
) -> None:
    """List the facts and documents that pass every filter, newest first.

    A nested field is named with dots (address.city), and an array matches by any of its items.

    \b
    Examples:
      graphknow find --type paper --where venue=VLDB --where year=1999
      graphknow find --producer planner --since 2h --format csv
    """
    format = options.chosen_format(format, as_json) or "list"
    if everything and limit is not None:
        raise click.UsageError("Give --all or --limit, not both.")
    screenful = format == "list" and limit is None and not everything
    found = kg.find(limit=_SCREENFUL + 1 if screenful else limit, **filters)
    if format == "jsonl":
        for record in found:
            print_json_line(record)
    elif format in ("csv", "tsv"):
        print_sheet(found, tabs=format == "tsv")
    else:
        print_records(found[:_SCREENFUL] if screenful else found, format == "json")
    if screenful and len(found) > _SCREENFUL:
        note(f"These are the newest {_SCREENFUL}. For more, pass --limit N or --all.")
    if not found and limit != 0:
        note("\n".join(["Nothing found.", *kg.why_empty(**filters)]))
