from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import with_store
from graphknow.cli.output import echo, one_line, print_json, progress

if TYPE_CHECKING:
    from graphknow.features.search.semantic import SemanticStatus


def _with_bar(batches: Sequence[int]) -> Iterator[int]:
    with progress(batches, "Embedding", len(batches)) as counted:
        yield from counted


def _print(status: SemanticStatus, as_json: bool) -> None:
    if as_json:
        print_json(status)
    elif status.model is None:
        echo("Semantic search is off.")
    else:
        echo(f"Model: {one_line(status.model)}\n{status.embedded:,} embedded, {status.waiting:,} waiting.")


@click.group()
def command() -> None:
    """Search by meaning as well as by words, with a local model.

    \b
    Example:
      graphknow semantic enable
    """


@command.command()
@click.option("--model", metavar="NAME", help="A sentence-transformers model: its name or its folder.")
@with_store(create=True)
def enable(kg: KnowledgeGraph, model: str | None, as_json: bool) -> None:
    """Download the model, turn it on and embed the store. For the operator.

    \b
    Example:
      graphknow semantic enable
    """
    _print(kg.semantic.enable(model, progress=_with_bar), as_json)


@command.command()
@with_store()
def disable(kg: KnowledgeGraph, as_json: bool) -> None:
    """Go back to words alone, and delete the vectors. For the operator.

    \b
    Example:
      graphknow semantic disable
    """
    _print(kg.semantic.disable(), as_json)


@command.command()
@with_store()
def update(kg: KnowledgeGraph, as_json: bool) -> None:
    """Embed everything that is waiting, as after a large load.

    \b
    Example:
      graphknow semantic update
    """
    _print(kg.semantic.update(progress=_with_bar), as_json)


@command.command()
@with_store()
def status(kg: KnowledgeGraph, as_json: bool) -> None:
    """Show the model, and how much is embedded.

    \b
    Example:
      graphknow semantic status
    """
    _print(kg.semantic.status(), as_json)
