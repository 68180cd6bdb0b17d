from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli import first_write, options
from graphknow.cli.output import counted, echo, note, print_json
from graphknow.cli.tables import print_table


@click.group()
def command() -> None:
    """Keep copies of the remote JSON-LD contexts that documents name.

    A document never causes a download: it can name only a context that the operator has added.

    \b
    Example:
      graphknow contexts add https://schema.org schemaorgcontext.jsonld
    """


@command.command("add")
@click.argument("url")
@click.argument("file", required=False)
@options.store_options
def add(url: str, file: str | None, store: str, agent: str | None, as_json: bool) -> None:
    """Keep a copy of the context at URL.

    The copy is read from FILE. Only without one is URL downloaded. Adding it again replaces the copy.

    \b
    Examples:
      graphknow contexts add https://schema.org schemaorgcontext.jsonld
      graphknow contexts add https://www.w3.org/ns/activitystreams
    """
    context = first_write.write(store, agent, lambda kg: kg.contexts.add(url, file))
    if as_json:
        print_json(context)
    else:
        echo(f"Added the context {context.url}, with {counted(context.terms, 'term')}.")


@command.command("list")
@options.with_store(as_of=True)
def list_(kg: KnowledgeGraph, as_json: bool) -> None:
    """List the contexts that documents may name.

    \b
    Example:
      graphknow contexts list
    """
    contexts = kg.contexts.list()
    if as_json:
        print_json(contexts)
    elif contexts:
        print_table(["url", "terms", "added"], [(each.url, each.terms, each.added_at) for each in contexts])
    else:
        note("No context is registered. Add one with: graphknow contexts add URL [FILE]")


@command.command("remove")
@click.argument("url")
@options.with_store()
def remove(kg: KnowledgeGraph, url: str, as_json: bool) -> None:
    """Forget a context. Stored documents keep their triples.

    \b
    Example:
      graphknow contexts remove https://schema.org
    """
    context = kg.contexts.remove(url)
    if as_json:
        print_json(context)
    else:
        echo(f"Removed the context {context.url}.")
