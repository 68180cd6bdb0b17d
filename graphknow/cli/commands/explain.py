from __future__ import annotations

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import holding_graph_option, with_store
from graphknow.cli.output import display, echo, print_json
from graphknow.cli.tables import print_fields, print_table
from graphknow.features.evolution.explaining import Step


def _told(step: Step) -> str:
    what = f"{step.event} ({display(step.agent)})" if step.agent else step.event
    return "; ".join(filter(None, (what, step.why, step.note)))


@click.command()
@click.argument("id")
@holding_graph_option
@with_store(as_of=True)
def command(kg: KnowledgeGraph, id: str, graph: str | None, as_json: bool) -> None:
    """Show each step that led to a fact's confidence and state.

    \b
    Example:
      graphknow explain iri://fact/42
    """
    told = kg.explain(id, graph=graph)
    if as_json:
        print_json(told)
        return
    state = f"{told.state} ({told.reason})" if told.reason else told.state
    now = ("confidence", told.confidence), ("state", state), ("next decay", told.next_decay)
    print_fields([("id", told.id), *now])
    echo()
    print_table(
        ("time", "change", "to", "what happened"),
        (
            (step.time, f"{step.change:+g}" if step.change else "", step.confidence, _told(step))
            for step in told.steps
        ),
    )
    if links := [(step.event, link) for step in told.steps for link in step.evidence]:
        echo()
        print_table(("step", "evidence"), links)
