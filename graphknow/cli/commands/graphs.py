from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow import KnowledgeGraph
from graphknow.api.sharing import Level
from graphknow.cli.options import wait_option, with_store
from graphknow.cli.output import counted, display, echo, note, print_json
from graphknow.cli.tables import print_table

if TYPE_CHECKING:
    from graphknow.model.results.sharing import Graph

_level_argument = click.argument(
    "level", type=click.Choice(["read", "write"], case_sensitive=False), default="read"
)


@click.group()
def command() -> None:
    """List graphs, and say who may read and write them.

    \b
    Example:
      graphknow graphs grant finance analyst read
    """


def _print(graphs: list[Graph]) -> None:
    def grants(graph: Graph) -> list[str]:
        return [f"{display(agent)} ({level})" for agent, level in (graph.grants or {}).items()]

    rows = [(graph.iri, graph.access, graph.creator, grants(graph)) for graph in graphs]
    print_table(("graph", "you may", "creator", "grants"), rows)


@command.command("list")
@with_store(as_of=True)
def list_graphs(kg: KnowledgeGraph, as_json: bool) -> None:
    """List the graphs that you may read. `graphknow stats` counts what is in them.

    \b
    Example:
      graphknow graphs list --agent analyst
    """
    (print_json if as_json else _print)(kg.graphs.list())


@command.command()
@click.argument("graph")
@click.argument("grantee", metavar="AGENT")
@_level_argument
@with_store(create=True)
def grant(kg: KnowledgeGraph, graph: str, grantee: str, level: Level, as_json: bool) -> None:
    """Let an agent, or with '*' every agent, read a graph or write to it.

    For the graph's creator and the operator. The level, read by default, replaces the agent's earlier one.
    A graph that does not exist yet becomes yours.

    \b
    Example:
      graphknow graphs grant finance analyst write
    """
    changed = kg.graphs.grant(graph, grantee, level)
    print_json(changed) if as_json else _print([changed])


@command.command()
@click.argument("graph")
@click.argument("grantee", metavar="AGENT")
@_level_argument
@with_store()
def revoke(kg: KnowledgeGraph, graph: str, grantee: str, level: Level, as_json: bool) -> None:
    """Take a grant away, or with write only the right to write.

    The shares and intents of an agent that can no longer write to the graph end with it.

    \b
    Example:
      graphknow graphs revoke finance analyst
    """
    changed = kg.graphs.revoke(graph, grantee, level)
    print_json(changed) if as_json else _print([changed])


@command.command()
@click.argument("graph")
@wait_option
@with_store()
def drop(kg: KnowledgeGraph, graph: str, wait: str | None, as_json: bool) -> None:
    """Remove the RDF that was loaded into a graph. Its facts and documents stay.

    \b
    Example:
      graphknow graphs drop schemaorg
    """
    dropped = kg.graphs.drop(graph, wait=wait)
    if as_json:
        print_json(dropped)
        return
    echo(f"Dropped {counted(dropped.removed, 'triple')} from {dropped.graph}.")
    if dropped.kept:
        kept = counted(dropped.kept, "fact or document stays", "facts and documents stay")
        note(f"{kept}: retire them with `graphknow retract`.")
