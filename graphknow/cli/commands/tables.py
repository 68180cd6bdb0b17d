"""Tables: the part of `add` that takes them, and `table`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import graphknow
from graphknow.cli.command import Call, Group, format_option
from graphknow.cli.output import counted, echo, note, one_line, other_counts, print_json
from graphknow.cli.print_table import print_csv, print_table
from graphknow.cli.records import note_resemblance
from graphknow.formats.files import STDIN, legible

if TYPE_CHECKING:
    from graphknow.features.tables.add import TableAdded

section = Group("Tables")


def add_tables(call: Call, files: tuple[str, ...], skip_invalid: bool) -> None:
    """Each file goes in a commit of its own."""
    how = call.arguments_for("add_table") | {"on_error": "skip" if skip_invalid else "raise"}
    if name := how.pop("source", None):
        how["name"] = name
    if len(files) > 1 and (name or "retract_missing" in how):
        raise click.UsageError("--source and --retract-missing are for one table. Name one file.")
    if STDIN in files and "type" not in how:
        raise click.UsageError("Say what the rows are, with --type.")
    for file in files:
        added = _add(call, file, {"type": legible(Path(file).name).partition(".")[0]} | how)
        if call.as_json:
            print_json(added)
        else:
            _print_added(added, "dry_run" in how)


def _add(call: Call, file: str, how: dict[str, Any]) -> TableAdded:
    if "dry_run" not in how:
        return call.first_write(lambda kg: kg.add_table(file, **how), Path(file).is_file)
    if call.has_store:
        return call.kg.add_table(file, **how)
    with graphknow.open(agent=call.agent) as trial:
        return trial.add_table(file, **how)


def _print_added(added: TableAdded, is_dry_run: bool) -> None:
    for sentence in added.notes:
        note(one_line(sentence))
    for each in added.rejected:
        note(f"Skipped {one_line(each.cause)}")
    if is_dry_run:
        print_table(("column", "type", "first value"), added.columns)
        echo()
        for fact in added.facts:
            echo(json.dumps(fact, ensure_ascii=False))
        echo()
    echo(f"{'Would add' if is_dry_run else 'Added'} {counted(added.added, 'fact')}{other_counts(added)}.")
    if not is_dry_run:
        note("Columns: " + one_line(", ".join(f"{each.name} ({each.type})" for each in added.columns)))
    for candidate in added.similar:
        note_resemblance(*candidate.names)
    if added.conflicting:
        note(f"{counted(added.conflicting, 'fact')} in conflict. See `graphknow conflicts list`.")


@section.runs("table")
@format_option("table", "csv", "tsv", "json")
def table(call: Call, format: str | None) -> None:
    """Show the facts of a type as a table, with a column for each field.

    It takes the filters of find. To store a table, use add.

    \b
    Examples:
      graphknow table sales --where region=north
      graphknow table sales --format csv > sales.csv
    """
    format, frame = call.format(format), call.run()
    if format == "json":
        print_json(frame)
    elif format in ("csv", "tsv"):
        print_csv(list(frame.columns), [list(row.values()) for row in frame], tabs=format == "tsv")
    elif frame:
        fields = list(frame.columns)[:-5]
        print_table(fields, [[row[name] for name in fields] for row in frame])
    else:
        echo("No facts match.")
