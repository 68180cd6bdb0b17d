from __future__ import annotations

import signal
import sys
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.output import display, echo, note, print_json_line
from graphknow.cli.records import print_entry

if TYPE_CHECKING:
    from graphknow.model.results.change import Change


def _print(change: Change) -> None:
    echo(f"{display(change.time)}  {change.kind}")
    print_entry(change.fact)
    echo()
    sys.stdout.flush()


@click.command()
@options.with_filters()
@click.option("--name", metavar="NAME", help="Keep the place under this name, and go on from it next time.")
@click.option(
    "--after", metavar="POSITION", help='Begin after a change\'s position, or at "start". Default: now.'
)
@click.option("--limit", type=click.IntRange(0, 2**60), metavar="N", help="Stop after this many changes.")
@click.option("--timeout", metavar="DURATION", help="Stop after this long without a change: 30s, or 0.")
@options.with_store()
def command(
    kg: KnowledgeGraph,
    filters: dict[str, Any],
    name: str | None,
    after: str | None,
    limit: int | None,
    timeout: str | None,
    as_json: bool,
) -> None:
    """Print facts as they arrive, expire, are retired or are tainted.

    With --json, each change is one line. With --name, a change counts as handled once it is printed.

    \b
    Examples:
      graphknow watch --type stock --where sku=A-1
      graphknow watch --name mailer --timeout 0 --json
    """
    # A closed pipe or a full disk is no fault of the change, so none is ever set aside.
    with kg.subscribe(name=name, after=after, timeout=timeout, attempts=sys.maxsize, **filters) as changes:
        if sys.stderr.isatty():
            note("Watching. Ctrl-C stops.")
        before = signal.signal(signal.SIGTERM, lambda *_: changes.stop())
        try:
            for change in islice(changes, limit):
                (print_json_line if as_json else _print)(change)
                changes.done()
        finally:
            signal.signal(signal.SIGTERM, before)
