from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Literal

import click

from graphknow.cli.options import timeout_option, with_store
from graphknow.cli.output import counted, display, echo, note, one_line, print_json
from graphknow.cli.tables import print_heading, screen_width, wrap

if TYPE_CHECKING:
    from graphknow.api import KnowledgeGraph
    from graphknow.features.checking.report import Report


@click.command()
@click.option("--graph", metavar="NAME", help='Report on this graph only: a name, an IRI or "private".')
@click.option(
    "--inference", type=click.Choice(["none", "rdfs"]), default="none", help="First add what RDFS entails."
)
@click.option("--report", "as_turtle", is_flag=True, help="Print the W3C validation report, in Turtle.")
@click.option("--limit", type=click.IntRange(0), default=20, metavar="N", help="List N results. Default: 20.")
@timeout_option
@with_store(as_of=True)
def command(
    kg: KnowledgeGraph,
    graph: str | None,
    inference: Literal["none", "rdfs"],
    as_turtle: bool,
    limit: int,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Check the stored data against every shape.

    The exit status is 1 if there is a violation. --json and --report hold all results.

    \b
    Examples:
      graphknow validate
      graphknow validate --graph team --inference rdfs --report > report.ttl
    """
    if as_json and as_turtle:
        raise click.UsageError("--json and --report are two forms of the result. Choose one.")
    report = kg.validate(graph, inference=inference, timeout=timeout)
    if as_json:
        print_json(report)
    elif as_turtle:
        echo(report.to_turtle().rstrip())
    else:
        _print(report, limit)
    if not report.conforms:
        click.get_current_context().exit(1)


def _print(report: Report, limit: int) -> None:
    for result in report.results[:limit]:
        print_heading(f"{result.severity}: {display(result.id)}")
        echo("  " + "\n  ".join(wrap(one_line(result.message), screen_width() - 2)))
    if len(report.results) > limit:
        note(f"... and {len(report.results) - limit:,} more. Raise --limit, or use --json.")
    verdict = "Conforms" if report.conforms else "Does not conform"
    found = Counter(result.severity.lower() for result in report.results)
    summary = ", ".join(counted(number, severity) for severity, number in found.items()) or "no violations"
    echo(f"{verdict}: {summary} in {counted(report.checked, 'record')}.")
