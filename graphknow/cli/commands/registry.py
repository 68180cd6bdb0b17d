from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from graphknow import KnowledgeGraph, NotFound
from graphknow.cli import first_write, options
from graphknow.cli.options import with_store
from graphknow.cli.output import display, echo, note, print_json
from graphknow.cli.tables import print_table
from graphknow.errors import did_you_mean, shown
from graphknow.model.results.location import Location

_history_option = click.option("--history", is_flag=True, help="Include what is deprecated or has ended.")
_limit_option = click.option("--limit", type=click.IntRange(0), metavar="N", help="Show at most N.")
_layer_option = click.option("--layer", required=True, metavar="NAME", help="Where it is kept, such as s3.")
_graph_option = click.option(
    "--graph", metavar="NAME", help="The graph whose readers may know. Default: graph:facts."
)


@click.group()
def command() -> None:
    """Find where any IRI lives: its graph, storage layer and type.

    \b
    Example:
      graphknow registry resolve iri://task/1
    """


def _print(locations: Sequence[Location], as_json: bool, if_none: str = "") -> None:
    if as_json:
        print_json(locations)
    elif locations:
        print_table(
            ("iri", "graph", "layer", "type", "created"),
            [(at.iri, at.named_graph, at.storage_layer, at.entity_type, at.created_at) for at in locations],
        )
    else:
        note(if_none)


@command.command()
@click.argument("iri")
@_history_option
@with_store(as_of=True)
def resolve(kg: KnowledgeGraph, iri: str, history: bool, as_json: bool) -> None:
    """Show each graph and layer that holds an IRI.

    \b
    Example:
      graphknow registry resolve iri://task/1
    """
    locations = kg.registry.resolve(iri, history=history)
    if not locations:
        has_history = kg.registry.resolve(iri, history=True)
        cure = "It is deprecated or has ended: pass --history." if has_history else "Check the IRI."
        raise NotFound(f"the registry has no {shown(iri, 200)}. {cure}")
    _print(locations, as_json)


@command.command()
@click.argument("iri")
@_layer_option
@click.option("--type", metavar="TYPE", help="What it is.")
@_graph_option
@options.store_options
def register(iri: str, layer: str, store: str, agent: str | None, as_json: bool, **how: Any) -> None:
    """Record that something is kept outside the store.

    \b
    Example:
      graphknow registry register iri://checkpoint/7 --layer s3 --type Checkpoint
    """
    location = first_write.write(store, agent, lambda kg: kg.registry.register(iri, layer, **how))
    if as_json:
        print_json(location)
        return
    echo(f"Registered {display(location.iri)} as kept in {layer}.")
    for other in location.others:
        note(f"It is also in {display(other.named_graph)} ({other.storage_layer}).")


@command.command()
@click.argument("iri")
@_layer_option
@_graph_option
@with_store()
def unregister(kg: KnowledgeGraph, iri: str, layer: str, graph: str | None, as_json: bool) -> None:
    """Take back a register.

    \b
    Example:
      graphknow registry unregister iri://checkpoint/7 --layer s3
    """
    location = kg.registry.unregister(iri, layer, graph=graph)
    if as_json:
        print_json(location)
    else:
        echo(f"{display(location.iri)} is no longer registered as kept in {layer}.")


@command.command()
@click.argument("namespace")
@_limit_option
@_history_option
@with_store(as_of=True)
def by_namespace(kg: KnowledgeGraph, namespace: str, as_json: bool, **how: Any) -> None:
    """List the IRIs iri://NAMESPACE/..., or those that begin with a prefix.

    \b
    Examples:
      graphknow registry by-namespace task
      graphknow registry by-namespace https://schema.org/ --limit 20
    """
    locations = kg.registry.by_namespace(namespace, **how)
    is_known = locations or kg.registry.is_valid_namespace(namespace)
    hint = "" if is_known else did_you_mean(namespace, kg.registry.namespaces())
    _print(locations, as_json, f"Nothing is registered in {shown(namespace)}.{hint}")


@command.command()
@click.argument("type")
@_limit_option
@_history_option
@with_store(as_of=True)
def by_type(kg: KnowledgeGraph, type: str, as_json: bool, **how: Any) -> None:
    """List the IRIs of a type.

    \b
    Example:
      graphknow registry by-type Task
    """
    _print(kg.registry.by_type(type, **how), as_json, f"Nothing has the type {shown(type)}.")


@command.command()
@_limit_option
@_history_option
@with_store(as_of=True)
def duplicates(kg: KnowledgeGraph, as_json: bool, **how: Any) -> None:
    """List the IRIs that stand in several graphs.

    \b
    Example:
      graphknow registry duplicates
    """
    _print(kg.registry.duplicates(**how), as_json, "No IRI stands in several graphs.")


@command.command()
@with_store(as_of=True)
def namespaces(kg: KnowledgeGraph, as_json: bool) -> None:
    """List the built-in namespaces and those in use.

    \b
    Example:
      graphknow registry namespaces
    """
    names = kg.registry.namespaces()
    if as_json:
        print_json(names)
    else:
        echo("\n".join(names))
