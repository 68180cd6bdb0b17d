from __future__ import annotations

import logging
import signal
import sys

import click

import graphknow
from graphknow.cli import options
from graphknow.cli.output import note
from graphknow.errors import GraphknowError, needs_extra


@click.command()
@options.store_option
@click.option(
    "--agent",
    metavar="NAME",
    envvar="GRAPHKNOW_AGENT",
    required=True,
    help="The agent that the model acts as. Default: $GRAPHKNOW_AGENT.",
)
@click.option("--timeout", metavar="DURATION", help="Stop a query after this long. Default: 20s.")
@click.option("--json", is_flag=True, expose_value=False, help="Changes nothing: the protocol is JSON.")
def command(store: str, agent: str, timeout: str | None) -> None:
    """Serve the store to an MCP client, on stdin and stdout.

    The client starts this command. It acts as one agent, never as the operator.

    \b
    Example:
      graphknow mcp --agent planner --store ~/kg
    """
    try:
        from graphknow.integrations.mcp.serving import serve_stdio
    except ImportError as error:
        if (error.name or "").partition(".")[0] == "graphknow":
            raise
        raise GraphknowError(needs_extra("mcp", "mcp")) from None
    from graphknow.integrations.mcp.tool import QUERY_SECONDS, Session

    seconds = min(options.seconds(timeout, "--timeout") or QUERY_SECONDS, 2**29)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with graphknow.open(store, agent=agent) as kg:
        waiting = " It waits for an MCP client on stdin. Ctrl-C stops it." if sys.stdin.isatty() else ""
        note(f"Serving {kg.path} as {kg.agent}.{waiting}")
        # A KeyboardInterrupt would wait for the thread that reads stdin. Every answered write is on disk.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        serve_stdio(Session(kg, seconds))
