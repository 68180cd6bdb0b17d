from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import with_store
from graphknow.cli.output import counted, display, echo, one_line, print_json, summary
from graphknow.cli.tables import print_fields, print_table

if TYPE_CHECKING:
    from graphknow.model.results.change import NamedSubscription


@click.group()
def command() -> None:
    """List and remove named subscriptions, and retry what they have set aside.

    \b
    Example:
      graphknow subscriptions retry forecasts --agent analyst
    """


def _row(each: NamedSubscription) -> tuple[object, ...]:
    from graphknow.features.following.managing import MOST_COUNTED

    waiting = f"{each.waiting:,}" + "+" * (each.waiting >= MOST_COUNTED)
    return each.name, each.agent or "the operator", waiting, each.set_aside, summary(each.filters)


@command.command("list")
@with_store(as_of=True)
def list_subscriptions(kg: KnowledgeGraph, as_json: bool) -> None:
    """List the named subscriptions, and how many changes wait for each. An agent sees only its own.

    \b
    Example:
      graphknow subscriptions list
    """
    found = kg.subscriptions.list()
    if as_json:
        print_json(found)
    elif found:
        print_table(("name", "of", "waiting", "set aside", "filters"), map(_row, found))
    else:
        echo("No named subscriptions.")


@command.command("set-aside")
@click.argument("name", required=False)
@with_store(as_of=True)
def set_aside(kg: KnowledgeGraph, name: str | None, as_json: bool) -> None:
    """List the changes whose handler kept failing: of one subscription, or of all.

    \b
    Example:
      graphknow subscriptions set-aside forecasts --agent analyst
    """
    found = kg.subscriptions.set_aside(name)
    if as_json:
        print_json(found)
        return
    if not found:
        echo("Nothing is set aside.")
    for each in found:
        retry = ", waiting for a retry" * each.retrying
        fields = {
            "key": each.key,
            "in": f"{each.subscription}, of {display(each.agent) or 'the operator'}",
            each.kind: each.fact.id,
            "set aside": f"{display(each.set_aside_at)}, after {counted(each.attempts, 'attempt')}{retry}",
            "error": one_line(each.error or "none was reported: the handler died, or left its loop"),
        }
        print_fields(fields.items())
        echo()


@command.command()
@click.argument("name")
@click.argument("key", required=False)
@with_store()
def retry(kg: KnowledgeGraph, name: str, key: str | None, as_json: bool) -> None:
    """Deliver again what was set aside: all of it, or the change with this KEY or fact id.

    \b
    Example:
      graphknow subscriptions retry forecasts --agent analyst
    """
    count = kg.subscriptions.retry(name, key)
    print_json(count) if as_json else echo(f"{counted(count, 'change')} will be delivered again.")


@command.command()
@click.argument("name")
@click.argument("key", required=False)
@with_store()
def dismiss(kg: KnowledgeGraph, name: str, key: str | None, as_json: bool) -> None:
    """Give up on what was set aside: all of it, or the change with this KEY or fact id.

    \b
    Example:
      graphknow subscriptions dismiss forecasts iri://stock/7 --agent analyst
    """
    count = kg.subscriptions.dismiss(name, key)
    print_json(count) if as_json else echo(f"Dismissed {counted(count, 'change')}.")


@command.command()
@click.argument("name")
@with_store()
def remove(kg: KnowledgeGraph, name: str, as_json: bool) -> None:
    """Forget a subscription, its place and what it has set aside.

    \b
    Example:
      graphknow subscriptions remove forecasts --agent analyst
    """
    kg.subscriptions.remove(name)
    print_json({"removed": name}) if as_json else echo(f"Removed {name}.")
