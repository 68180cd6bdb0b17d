from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.output import echo, print_json
from graphknow.cli.templates import print_templates


@click.group()
def command() -> None:
    """Keep your own SPARQL templates in the store, for `run`.

    \b
    Examples:
      graphknow templates add low_stock.rq
      graphknow run low_stock below=10
    """


@command.command()
@click.argument("file")
@click.option("--name", metavar="NAME", help="What to call it. Default: the name of the file.")
@options.with_store(create=True)
def add(kg: KnowledgeGraph, file: str, name: str | None, as_json: bool) -> None:
    """Add the query in FILE, or replace the template of its name.

    A comment above the query gives its purpose, and a line `# @param NAME KIND description` declares each
    parameter. Only the operator may do this.

    \b
    Examples:
      graphknow templates add low_stock.rq
    """
    template = kg.templates.add(file, name=name)
    print_json(template) if as_json else echo(f"Added. Call it as: graphknow run {template.usage}")


@command.command("list")
@options.with_store()
def list_(kg: KnowledgeGraph, as_json: bool) -> None:
    """Explain every template, as `run --list` does.

    \b
    Examples:
      graphknow templates list --json
    """
    print_templates(kg.templates.list(), as_json)


@command.command()
@click.argument("name")
@options.with_store()
def get(kg: KnowledgeGraph, name: str, as_json: bool) -> None:
    """Print the SPARQL of a template.

    \b
    Examples:
      graphknow templates get lineage > my_lineage.rq
    """
    template = kg.templates.get(name)
    print_json(template) if as_json else echo(template.sparql.rstrip())


@command.command()
@click.argument("name")
@options.with_store()
def remove(kg: KnowledgeGraph, name: str, as_json: bool) -> None:
    """Remove a template that was added to the store.

    \b
    Examples:
      graphknow templates remove low_stock
    """
    template = kg.templates.remove(name)
    print_json(template) if as_json else echo(f"Removed {template.name}.")
