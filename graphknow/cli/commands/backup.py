from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import with_store
from graphknow.cli.output import echo, print_json


@click.command()
@click.argument("folder")
@with_store()
def command(kg: KnowledgeGraph, folder: str, as_json: bool) -> None:
    """Copy the store to a new folder, while agents go on writing.

    The copy is a store: to restore it, point --store at it or move it into place.

    \b
    Example:
      graphknow backup ../backups/monday
    """
    path = kg.backup(folder)
    if as_json:
        print_json({"path": str(path)})
    else:
        echo(f"Backed up to {path}.")
