from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import with_store
from graphknow.cli.output import display, echo, note, print_json
from graphknow.cli.tables import print_table

if TYPE_CHECKING:
    from graphknow.model.results.bearer import Token


@click.group()
def command() -> None:
    """Make, list and revoke the tokens that `graphknow serve` asks for.

    \b
    Example:
      TOKEN=$(graphknow tokens create planner --ttl 7d)
    """


def _holder(token: Token) -> str:
    return display(token.agent) or "the operator"


def _print(tokens: list[Token]) -> None:
    if tokens:
        rows = [(t.id, _holder(t), t.created_at, t.expires_at, t.state) for t in tokens]
        print_table(("id", "for", "created", "expires", "state"), rows)
    else:
        echo("No tokens.")


@command.command()
@click.argument("name", metavar="[AGENT]", required=False)
@click.option("--ttl", metavar="DURATION", default="30d", help="How long it lasts: 90m or 7d. Default: 30d.")
@click.option("--operator", is_flag=True, help="Make it for the operator, who may do everything.")
@with_store(create=True)
def create(kg: KnowledgeGraph, name: str | None, ttl: str, operator: bool, as_json: bool) -> None:
    """Print a token that acts as this agent. The store keeps only its hash.

    \b
    Example:
      TOKEN=$(graphknow tokens create planner --ttl 7d)
    """
    token = kg.tokens.create(name, ttl, operator=operator)
    if as_json:
        print_json(token)
    else:
        echo(token.secret or "")
        note(f"Token {token.id} is for {_holder(token)}, until {display(token.expires_at)}.")


@command.command("list")
@click.argument("name", metavar="[AGENT]", required=False)
@click.option("--history", is_flag=True, help="Include those that have expired or were revoked.")
@with_store(as_of=True)
def list_tokens(kg: KnowledgeGraph, name: str | None, history: bool, as_json: bool) -> None:
    """List the active tokens, or those of one agent. An agent sees only its own.

    \b
    Example:
      graphknow tokens list planner
    """
    (print_json if as_json else _print)(kg.tokens.list(name, history=history))


@command.command()
@click.argument("id")
@with_store()
def revoke(kg: KnowledgeGraph, id: str, as_json: bool) -> None:
    """End a token at once, with its streams. ID is its id, or the token itself.

    \b
    Example:
      graphknow tokens revoke 5c1d0e7a9b3f2468
    """
    token = kg.tokens.revoke(id)
    print_json(token) if as_json else _print([token])
