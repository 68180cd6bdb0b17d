from __future__ import annotations

import signal
import sys

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import with_store
from graphknow.cli.output import echo, note, one_line, print_json_line


@click.command()
@click.argument("address", required=False)
@with_store(create=True)
def command(kg: KnowledgeGraph, address: str | None, as_json: bool) -> None:
    """Take facts from NATS, and announce there what changes in the common graph.

    With the ADDRESS nats://host/NAME, an agent publishes each fact as JSON on graphknow.NAME.in.AGENT.
    What is stored is announced on graphknow.NAME.facts.TYPE, and what is refused goes to
    graphknow.NAME.dead.AGENT with the reason. A replica needs no ADDRESS.

    \b
    Example:
      graphknow bus nats://localhost:4222/team
    """
    from graphknow.integrations.gateway import Gateway

    with Gateway(kg, address, lambda line: note(one_line(line))) as gateway:
        subject = gateway.address.subject
        subjects = {"in": subject("in", "AGENT"), "facts": subject("facts", "TYPE")}
        before = signal.signal(signal.SIGTERM, lambda *_: gateway.stop())
        try:
            if as_json:
                print_json_line({"bus": str(gateway.address), **subjects, "dead": subject("dead", "AGENT")})
            else:
                echo(f"Taking facts from {subjects['in']} on {gateway.address}. Ctrl-C stops.")
            sys.stdout.flush()
            gateway.run()
        finally:
            signal.signal(signal.SIGTERM, before)
