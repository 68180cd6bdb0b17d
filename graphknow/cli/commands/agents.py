from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import with_store
from graphknow.cli.output import echo, print_json
from graphknow.cli.tables import print_table

if TYPE_CHECKING:
    from graphknow.model.results.sharing import Agent


@click.group()
def command() -> None:
    """Keep each agent's description and role. An agent needs no registration to work.

    \b
    Example:
      graphknow agents add compliance --role auditor
    """


def _print(agents: list[Agent]) -> None:
    if agents:
        print_table(("agent", "role", "description"), [(a.iri, a.role, a.description) for a in agents])
    else:
        echo("No agent is registered.")


@command.command("list")
@with_store(as_of=True)
def list_agents(kg: KnowledgeGraph, as_json: bool) -> None:
    """List the registered agents.

    \b
    Example:
      graphknow agents list
    """
    (print_json if as_json else _print)(kg.agents.list())


@command.command()
@click.argument("name")
@click.option("--role", metavar="ROLE", help="auditor, arbiter, or a label without rights. '' clears it.")
@click.option("--description", metavar="TEXT", help="What the agent does. '' clears it.")
@with_store(create=True)
def add(kg: KnowledgeGraph, name: str, role: str | None, description: str | None, as_json: bool) -> None:
    """Register an agent, or change its entry. What is left out stays.

    An auditor reads the registry and the sharing audit, and an arbiter resolves conflicts. An agent may
    describe itself; all else is the operator's.

    \b
    Example:
      graphknow agents add judge --role arbiter --description "Settles disputes"
    """
    agent = kg.agents.add(name, ... if role is None else role, ... if description is None else description)
    print_json(agent) if as_json else _print([agent])
