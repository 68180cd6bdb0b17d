from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import ListsByDefault, wait_option, with_store
from graphknow.cli.output import echo, print_json
from graphknow.cli.tables import print_table
from graphknow.features.intents import Intent, held

_graph_option = click.option("--graph", metavar="NAME", help='Its graph: a name, an IRI or "private".')


@click.group(cls=ListsByDefault)
def command() -> None:
    """Show who is working on what, or say that you are. Alone, it lists.

    \b
    Examples:
      graphknow intents
      graphknow intents add iri://plan/q1 "rewriting the budget" --agent alice
    """


def _print(intents: list[Intent]) -> None:
    if intents:
        rows = [(each.iri, each.graph, each.agent, each.until, each.purpose) for each in intents]
        print_table(("on", "graph", "agent", "until", "purpose"), rows)
    else:
        echo("No intents.")


@command.command("list")
@_graph_option
@with_store(as_of=True)
def list_intents(kg: KnowledgeGraph, graph: str | None, as_json: bool) -> None:
    """List the intents that hold in the graphs that you may read.

    \b
    Example:
      graphknow intents list --graph finance
    """
    (print_json if as_json else _print)(kg.intents(graph=graph))


@command.command()
@click.argument("iri")
@click.argument("purpose")
@click.option("--ttl", metavar="DURATION", default="5m", help="How long it lasts. Default: 5m.")
@_graph_option
@wait_option
@with_store(create=True)
def add(kg: KnowledgeGraph, iri: str, purpose: str, as_json: bool, **options: Any) -> None:
    """Keep others from writing to a document or subject until you release it, or it lapses.

    The graph is by default the document's own, and for a subject the common one.

    \b
    Example:
      graphknow intents add acme "checking its address" --ttl 10m --agent alice
    """
    intent = kg.intend(iri, purpose, **options)
    print_json(intent) if as_json else _print([intent])


@command.command()
@click.argument("iri")
@click.option("--ttl", metavar="DURATION", help="How long it lasts from now. Default: as long as before.")
@_graph_option
@with_store()
def renew(kg: KnowledgeGraph, iri: str, ttl: str | None, graph: str | None, as_json: bool) -> None:
    """Make your intent last longer.

    \b
    Example:
      graphknow intents renew acme --agent alice
    """
    intent = held(kg._caller, iri, graph).renew(ttl)
    print_json(intent) if as_json else _print([intent])


@command.command()
@click.argument("iri")
@_graph_option
@with_store()
def release(kg: KnowledgeGraph, iri: str, graph: str | None, as_json: bool) -> None:
    """End your intent. The operator may end anyone's.

    \b
    Example:
      graphknow intents release acme --agent alice
    """
    intent = held(kg._caller, iri, graph)
    intent.release()
    print_json(intent) if as_json else echo(f"Released {intent.iri}.")
