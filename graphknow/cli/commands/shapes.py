from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow.cli.options import with_store
from graphknow.cli.output import counted, display, echo, note, one_line, print_json
from graphknow.cli.tables import print_table, screen_width, wrap

if TYPE_CHECKING:
    from graphknow.api import KnowledgeGraph


@click.group()
def command() -> None:
    """Manage the SHACL shapes that gate writes.

    \b
    Examples:
      graphknow shapes add orders.ttl
      graphknow shapes list
    """


@command.command("add")
@click.argument("file")
@click.option(
    "--name", metavar="NAME", help="What to call them. Default: the file's name without its extension."
)
@click.option("--validate-only", is_flag=True, help="Refuse no write: only validate checks them.")
@with_store(create=True)
def add(kg: KnowledgeGraph, file: str, name: str | None, validate_only: bool, as_json: bool) -> None:
    """Add the shapes in a Turtle FILE, and tell how much stored data breaks them.

    Adding a name again replaces its shapes.

    \b
    Example:
      graphknow shapes add orders.ttl
    """
    added = kg.shapes.add(file, name=name, validate_only=validate_only)
    if as_json:
        print_json(added)
        return
    verb = {"added": "Added", "replaced": "Replaced"}.get(added.outcome or "", "Already had")
    aim = f"for {display(added.targets)}" if added.targets else "which have no target of their own"
    echo(f"{verb} the {'validate-only ' * added.validate_only}shapes {one_line(added.name)}, {aim}.")
    if not added.broken:
        echo("No stored data breaks them.")
        return
    echo(f"Already broken by {counted(added.broken, 'stored node')}. For all, run graphknow validate.")
    for example in added.examples:
        echo("- " + "\n  ".join(wrap(one_line(example), screen_width() - 2)))


@command.command("list")
@with_store(as_of=True)
def list_(kg: KnowledgeGraph, as_json: bool) -> None:
    """List the shapes that were added. With --json, in full.

    \b
    Example:
      graphknow shapes list
    """
    files = kg.shapes.list()
    if as_json:
        print_json(files)
    elif files:
        rows = [
            (each.name, "validate" if each.validate_only else "every write", each.targets) for each in files
        ]
        print_table(("name", "checked by", "targets"), rows)
    else:
        note("No shapes but the built-in ones. Add some with: graphknow shapes add FILE")


@command.command("remove")
@click.argument("name")
@with_store()
def remove(kg: KnowledgeGraph, name: str, as_json: bool) -> None:
    """Remove the shapes that were added as NAME.

    \b
    Example:
      graphknow shapes remove orders
    """
    removed = kg.shapes.remove(name)
    if as_json:
        print_json(removed)
    else:
        echo(f"Removed the shapes {one_line(removed.name)}.")
