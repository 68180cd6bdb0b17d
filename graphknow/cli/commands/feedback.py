from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import holding_graph_option, with_store
from graphknow.cli.output import echo, print_json
from graphknow.ledger.feedback import KINDS


@click.command()
@click.argument("id")
@click.argument("kind", type=click.Choice(KINDS))
@click.option("--note", metavar="TEXT", help="What you found.")
@click.option("--evidence", metavar="ID", multiple=True, help="A fact or any IRI that shows it. Repeatable.")
@holding_graph_option
@with_store()
def command(
    kg: KnowledgeGraph,
    id: str,
    kind: str,
    note: str | None,
    evidence: tuple[str, ...],
    graph: str | None,
    as_json: bool,
) -> None:
    """Tell how a fact held up, and move its confidence.

    An agent's feedback of one kind counts once, and a producer cannot raise its own.

    \b
    Example:
      graphknow feedback iri://fact/42 verified --note "Recounted" --agent qa
    """
    given = kg.feedback(id, kind, note, evidence, graph=graph)
    if as_json:
        print_json(given)
    elif given.counted:
        echo(f"Confidence {given.before:g} → {given.confidence:g}; {given.state}.")
    else:
        echo(f"Noted, but {given.why}.\nConfidence stays {given.confidence:g}; {given.state}.")
