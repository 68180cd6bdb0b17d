from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import parse_pairs, with_store
from graphknow.cli.output import print_json
from graphknow.cli.tables import print_fields
from graphknow.model.fields import leaves
from graphknow.model.policy import Policy


def _show(policy: Policy, as_json: bool) -> None:
    if as_json:
        print_json(policy)
    else:
        settings = policy.to_json()
        print_fields(leaves(settings | {"no_decay": ", ".join(settings["no_decay"]) or "(no type)"}))


@click.group()
def command() -> None:
    """Show or change the numbers behind confidence and health.

    \b
    Example:
      graphknow policy set decay_days=90
    """


@command.command("get")
@with_store(as_of=True)
def get(kg: KnowledgeGraph, as_json: bool) -> None:
    """Show the policy.

    \b
    Example:
      graphknow policy get
    """
    _show(kg.policy.get(), as_json)


@command.command("set")
@click.argument("changes", metavar="NAME=VALUE...", nargs=-1, required=True, callback=parse_pairs)
@with_store(create=True)
def change(kg: KnowledgeGraph, changes: dict[str, Any], as_json: bool) -> None:
    """Change settings, and keep the others.

    \b
    Example:
      graphknow policy set authority.vendor=0.6 'no_decay=["paper", "law"]'
    """
    _show(kg.policy.set(changes), as_json)
