"""The commands for schemas, shapes, contexts and validation."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import click

from graphknow.cli.command import Call, Group
from graphknow.cli.output import counted, display, echo, note, one_line, print_json
from graphknow.cli.print_table import print_heading, print_indented, print_table, screen_width, wrap

if TYPE_CHECKING:
    from graphknow.api import results


section = Group("Check")


@section.group()
def schemas() -> None:
    """Manage the JSON Schemas that payloads must fit.

    \b
    Examples:
      graphknow schemas add stock stock.schema.json
      graphknow schemas list
    """


@schemas.shows("schemas.add", store="created")
@click.argument("schema", metavar="FILE")
def add_schema(added: results.Schema) -> None:
    """Register FILE as the newest version of TYPE's schema.

    Older versions stay, for facts that name one in payload_schema. The command lists the changes that could
    break readers of the older versions.

    \b
    Example:
      graphknow schemas add stock stock.schema.json
    """
    verb = "Added" if added.added else "Already had"
    older = "" if added.newest else " It is not the newest."
    echo(f"{verb} {display(added.id)} for {display(added.type)}.{older}")
    if added.breaks:
        echo("For readers of the version before it, this breaks:")
        for change in added.breaks:
            echo(f"  {one_line(change)}")


@schemas.shows("schemas.list", type="[TYPE]")
def list_schemas(listed: list[results.Schema]) -> None:
    """List the versions of TYPE, or of every type. With --json, in full.

    \b
    Example:
      graphknow schemas list stock --json
    """
    if listed:
        rows = [(each.type, each.id, "by default" if each.newest else "when named") for each in listed]
        print_table(("type", "schema", "enforced"), rows)
    else:
        note("No schemas. Register one with: graphknow schemas add TYPE FILE")


@schemas.shows("schemas.remove")
def remove_schema(removed: list[results.Schema]) -> None:
    """Remove the version with the IRI NAME, or all versions of the type NAME.

    \b
    Example:
      graphknow schemas remove iri://schema/stock-v1
    """
    echo("\n".join(f"Removed {display(each.id)} from {display(each.type)}." for each in removed))


@section.group()
def shapes() -> None:
    """Manage the SHACL shapes that gate writes.

    \b
    Examples:
      graphknow shapes add orders.ttl
      graphknow shapes list
    """


@shapes.shows("shapes.add", store="created", omit="text", name="--name")
@click.argument("path", metavar="FILE")
def add_shapes(added: results.ShapeFile) -> None:
    """Add the shapes in a Turtle FILE, and tell how much stored data breaks them.

    Adding a name again replaces its shapes.

    \b
    Example:
      graphknow shapes add orders.ttl
    """
    verb = {"added": "Added", "replaced": "Replaced"}.get(added.outcome or "", "Already had")
    more = f" and {len(added.targets) - 10:,} more" if added.targets[10:] else ""
    aim = f"for {display(added.targets[:10])}{more}" if added.targets else "which have no target of their own"
    echo(f"{verb} the {'validate-only ' * added.validate_only}shapes {one_line(added.name)}, {aim}.")
    for part in added.skipped:
        echo(f"Skipped: {one_line(part)}.")
    if not added.broken:
        echo("No stored data breaks them.")
        return
    echo(f"Already broken by {counted(added.broken, 'stored node')}. For all, run graphknow validate.")
    for example in added.examples:
        echo("- " + "\n  ".join(wrap(one_line(example), screen_width() - 2)))


@shapes.shows("shapes.list")
def list_shapes(files: list[results.ShapeFile]) -> None:
    """List the shapes that were added. With --json, in full.

    \b
    Example:
      graphknow shapes list
    """
    if files:
        rows = [
            (each.name, "validate" if each.validate_only else "every write", each.targets) for each in files
        ]
        print_table(("name", "checked by", "targets"), rows)
    else:
        note("No shapes but the built-in ones. Add some with: graphknow shapes add FILE")


@shapes.shows("shapes.remove")
def remove_shapes(removed: results.ShapeFile) -> None:
    """Remove the shapes that were added as NAME.

    \b
    Example:
      graphknow shapes remove orders
    """
    echo(f"Removed the shapes {one_line(removed.name)}.")


@section.group()
def contexts() -> None:
    """Keep copies of the remote JSON-LD contexts that documents name.

    A document never causes a download: it can name only a context that the operator has added.

    \b
    Example:
      graphknow contexts add https://schema.org schemaorgcontext.jsonld
    """


@contexts.shows("contexts.add", store="first write")
@click.argument("context", metavar="[FILE]", required=False)
def add_context(added: results.Context) -> None:
    """Keep a copy of the context at URL.

    The copy is read from FILE. If you give no FILE, URL is downloaded. Adding it again replaces the copy.

    \b
    Examples:
      graphknow contexts add https://schema.org schemaorgcontext.jsonld
      graphknow contexts add https://www.w3.org/ns/activitystreams
    """
    echo(f"Added the context {added.url}, with {counted(added.terms, 'term')}.")


@contexts.shows("contexts.list")
def list_contexts(listed: list[results.Context]) -> None:
    """List the contexts that documents may name.

    \b
    Example:
      graphknow contexts list
    """
    if listed:
        print_table(["url", "terms", "added"], [(each.url, each.terms, each.added_at) for each in listed])
    else:
        note("No context is registered. Add one with: graphknow contexts add URL [FILE]")


@contexts.shows("contexts.remove")
def remove_context(removed: results.Context) -> None:
    """Forget a context. Stored documents keep their triples.

    \b
    Example:
      graphknow contexts remove https://schema.org
    """
    echo(f"Removed the context {removed.url}.")


@section.runs("validate")
@click.option("--report", "as_turtle", is_flag=True, help="Print the W3C validation report, in Turtle.")
@click.option("--limit", type=click.IntRange(0), default=20, metavar="N", help="List N results. Default: 20.")
def validate(call: Call, as_turtle: bool, limit: int) -> None:
    """Check the stored data against every shape.

    The exit status is 1 if there is a violation. --json and --report hold all results.

    \b
    Examples:
      graphknow validate
      graphknow validate --graph team --inference rdfs --report > report.ttl
    """
    if call.as_json and as_turtle:
        raise click.UsageError("--json and --report are two forms of the result. Choose one.")
    report = call.run()
    if call.as_json:
        print_json(report)
    elif as_turtle:
        echo(report.to_turtle().rstrip())
    else:
        _print_report(report, limit)
    if not report.conforms:
        raise click.exceptions.Exit(1)


def _print_report(report: results.Report, limit: int) -> None:
    for result in report.results[:limit]:
        print_heading(f"{result.severity}: {display(result.id)}")
        print_indented(result.message)
    if len(report.results) > limit:
        note(f"... and {len(report.results) - limit:,} more. Raise --limit, or use --json.")
    verdict = "Conforms" if report.conforms else "Does not conform"
    found = Counter(result.severity.lower() for result in report.results)
    counts = ", ".join(counted(number, severity) for severity, number in found.items()) or "no violations"
    echo(f"{verdict}: {counts} in {counted(report.checked, 'record')}.")
