from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow.cli.options import with_store
from graphknow.cli.output import display, echo, note, one_line, print_json
from graphknow.cli.tables import print_table

if TYPE_CHECKING:
    from graphknow.api import KnowledgeGraph


@click.group()
def command() -> None:
    """Manage the JSON Schemas that payloads must fit.

    \b
    Examples:
      graphknow schemas add stock stock.schema.json
      graphknow schemas list
    """


@command.command("add")
@click.argument("type")
@click.argument("file")
@with_store(create=True)
def add(kg: KnowledgeGraph, type: str, file: str, as_json: bool) -> None:
    """Register FILE as the newest version of TYPE's schema.

    Older versions stay, for facts that name one in payload_schema. What their readers will not expect
    of the new one is listed.

    \b
    Example:
      graphknow schemas add stock stock.schema.json
    """
    schema = kg.schemas.add(type, file)
    if as_json:
        print_json(schema)
        return
    verb = "Added" if schema.added else "Already had"
    older = "" if schema.newest else " It is not the newest."
    echo(f"{verb} {display(schema.id)} for {display(schema.type)}.{older}")
    if schema.breaks:
        echo("For readers of the version before it, this breaks:")
        for change in schema.breaks:
            echo(f"  {one_line(change)}")


@command.command("list")
@click.argument("type", required=False)
@with_store(as_of=True)
def list_(kg: KnowledgeGraph, type: str | None, as_json: bool) -> None:
    """List the versions of TYPE, or of every type. With --json, in full.

    \b
    Example:
      graphknow schemas list stock --json
    """
    schemas = kg.schemas.list(type)
    if as_json:
        print_json(schemas)
    elif schemas:
        rows = [(each.type, each.id, "by default" if each.newest else "when named") for each in schemas]
        print_table(("type", "schema", "enforced"), rows)
    else:
        note("No schemas. Register one with: graphknow schemas add TYPE FILE")


@command.command("remove")
@click.argument("name")
@with_store()
def remove(kg: KnowledgeGraph, name: str, as_json: bool) -> None:
    """Remove the version with the IRI NAME, or all versions of the type NAME.

    \b
    Example:
      graphknow schemas remove iri://schema/stock-v1
    """
    removed = kg.schemas.remove(name)
    if as_json:
        print_json(removed)
    else:
        echo("\n".join(f"Removed {display(each.id)} from {display(each.type)}." for each in removed))
