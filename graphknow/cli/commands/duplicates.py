from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.output import counted, display, echo, note, one_line, print_json, summary
from graphknow.cli.tables import cut, print_heading, screen_width, wrap

_SHOWN_FACTS = 10

_near_option = click.option("--near", is_flag=True, help="Also facts that are only worded alike.")
_threshold_option = click.option(
    "--threshold", metavar="0..1", type=float, help="The similarity that a pair needs. Implies --near."
)


@click.group(cls=options.ListsByDefault, no_args_is_help=False)
def command() -> None:
    """Find facts that say the same, and merge them.

    Without a subcommand it lists them: see `duplicates list --help`.

    \b
    Examples:
      graphknow duplicates
      graphknow duplicates --type paper --near
      graphknow duplicates merge --type paper --dry-run
    """


@command.command("list")
@_near_option
@_threshold_option
@click.option("--limit", metavar="N", type=click.IntRange(0), help="Show only the first N groups.")
@options.with_filters(without=("history", "state"))
@options.with_store(as_of=True)
def list_(
    kg: KnowledgeGraph,
    near: bool,
    threshold: float | None,
    limit: int | None,
    filters: dict[str, Any],
    as_json: bool,
) -> None:
    """List the groups of duplicates, the most alike first.

    \b
    Examples:
      graphknow duplicates list --type paper --near --limit 10
    """
    groups = kg.duplicates(near=near, threshold=threshold, **filters)
    if as_json:
        print_json(groups[:limit])
        return
    room = screen_width() - 4
    for group in groups[:limit]:
        likeness = "exact" if group.exact else f"similarity {group.score:.2f}"
        print_heading(f"{counted(len(group.ids), 'fact')} of {display(group.type)}, {likeness}")
        for fact in group.facts[:_SHOWN_FACTS]:
            echo(f"  {display(fact.id)}  by {display(fact.producer)}")
            if not group.exact or fact is group.facts[0]:
                about = f"{display(fact.subject)}: " if fact.subject else ""
                echo("    " + cut((about + summary(fact.payload))[: 2 * room], room))
        if len(group.facts) > _SHOWN_FACTS:
            echo(f"  and {len(group.facts) - _SHOWN_FACTS:,} more, which --json lists")
    hint = "" if groups or near or threshold else " --near also finds facts that are only worded alike."
    note(f"{counted(len(groups), 'group')}.{hint}")


@command.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--keep", metavar="ID", help="The fact to keep. Default: the one that loses nothing.")
@_near_option
@_threshold_option
@click.option("--dry-run", is_flag=True, help="Say what would be merged, and change nothing.")
@options.wait_option
@options.with_filters(without=("history", "state"))
@options.with_store()
def merge(
    kg: KnowledgeGraph, ids: tuple[str, ...], filters: dict[str, Any], as_json: bool, **how: Any
) -> None:
    """Keep one fact and supersede its duplicates.

    It merges the facts that you name, or else every group that `duplicates` lists with the same options.
    The lineage of the kept fact takes in that of the others.

    \b
    Examples:
      graphknow duplicates merge --type paper
      graphknow duplicates merge iri://paper/acm/7 --keep iri://paper/dblp/3
    """
    merged = kg.merge_duplicates(ids or None, **how, **filters)
    if as_json:
        print_json(merged)
        return
    for kept, superseded in merged.kept.items():
        print_heading(display(kept))
        for id in superseded:
            echo(f"  supersedes {display(id)}")
    for id, cause in merged.left.items():
        note("\n  ".join([f"Left {display(id)}:", *wrap(one_line(cause), screen_width() - 2)]))
    verb = "Would merge" if merged.dry_run else "Merged"
    note(f"{verb} {counted(len(merged.superseded), 'fact')} into {len(merged.kept):,}.")
