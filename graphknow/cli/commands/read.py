"""The commands that read records by id or filter."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphknow import Document, Fact
from graphknow.cli.command import Call, Group, fields_option, format_option
from graphknow.cli.output import (
    counted,
    display,
    echo,
    note,
    one_line,
    print_json,
    print_json_line,
    stoppable,
)
from graphknow.cli.print_table import print_fields, print_heading
from graphknow.cli.progress import is_piped, status_line
from graphknow.cli.records import print_entry, print_record, print_sheet
from graphknow.errors import Invalid
from graphknow.formats.files import STDIN, name_of, read_text
from graphknow.model import jsontext, limits

if TYPE_CHECKING:
    from graphknow.api import results


section = Group("Read")

_SCREENFUL = 20


@section.shows("get")
def get(record: Fact | Document) -> None:
    """Show one fact or document, deprecated or not.

    ID is an IRI, a prefixed name or a bare UUID. With --json, "document" is the record as it was given.

    \b
    Example:
      graphknow get iri://paper/dblp/1
    """
    print_record(record)


@section.shows("count")
def count(total: int) -> None:
    """Count the facts and documents that pass every filter.

    \b
    Example:
      graphknow count --type paper --where 'year>=1999'
    """
    echo(str(total))


@section.runs("find")
@click.option("--all", "everything", is_flag=True, help="List them all.")
@format_option("list", "json", "jsonl", "csv", "tsv")
def find(call: Call, limit: int | None, everything: bool, format: str | None) -> None:
    """List the facts and documents that pass every filter, newest first.

    A nested field is named with dots (address.city), and an array matches by any of its items. --where takes
    = and also >, >=, <, <= and !=, or the filter as JSON. Without --limit or --all, the list format shows the
    newest 20, and the other formats show everything.

    \b
    Examples:
      graphknow find --type paper --where venue=VLDB --where 'year>=1999'
      graphknow find --where '{"sku": {"$in": ["A-1", "B-2"]}}'
      graphknow find --producer planner --since 2h --format csv
    """
    format = call.format(format) or "list"
    if everything and limit is not None:
        raise click.UsageError("Give --all or --limit, not both.")
    screenful = format == "list" and limit is None and not everything
    found = call.run(limit=_SCREENFUL + 1 if screenful else limit)
    if format == "json":
        print_json(found)
    elif format == "jsonl":
        for record in found:
            print_json_line(record)
    elif format in ("csv", "tsv"):
        print_sheet(found, tabs=format == "tsv")
    else:
        for record in found[:_SCREENFUL] if screenful else found:
            print_entry(record)
    if screenful and len(found) > _SCREENFUL:
        note(f"These are the newest {_SCREENFUL}. For more, pass --limit N or --all.")
    if not found and limit != 0:
        note("\n".join(["Nothing found.", *call.kg.why_empty(**call.arguments_for("why_empty"))]))


@section.runs("describe")
def describe(call: Call) -> None:
    """Show a node with its links in and out.

    IRI names any node: an entity, an agent, a type, a fact, or a node of loaded RDF. A short name is tried
    as an entity, an agent and a type, in that order. Links are shown as SPARQL paths.

    \b
    Examples:
      graphknow describe warehouse-7
      graphknow describe iri://paper/dblp/1
    """
    with stoppable():
        description = call.run()
    if call.as_json:
        print_json(description)
        return
    print_heading(display(description.iri))
    for title, links in (("Links out", description.outgoing), ("Links in", description.incoming)):
        if links:
            echo()
            print_heading(title)
            print_fields(_lines(links))


def _lines(all_links: Sequence[results.Links]) -> Iterator[tuple[str, object]]:
    for links in all_links:
        left_out = links.count - len(links.values)
        values = [*links.values, *([f"... {left_out:,} more (--limit)"] if left_out else [])]
        for index, value in enumerate(values):
            yield "" if index else "/".join(map(display, links.path)), value


@section.runs("frame")
@click.argument("frame", required=False)
@fields_option("In place of FRAME: only these fields. May be repeated.")
def frame(call: Call, frame: str | None, fields: list[str] | None, budget: int | None) -> None:
    """Show a document, fact or entity as JSON, cut to a frame.

    FRAME is JSON, a file of it, or "-" for stdin. Only the fields that it lists come out, and a nested
    frame embeds the node that a link leads to. Without a frame, every field comes out.

    \b
    Examples:
      graphknow frame iri://task/1 '{"status": {}, "assignee": {"summary": {}}}'
      graphknow frame iri://task/1 --fields status,parent_task.summary
      graphknow frame entity:alice --depth 2 --budget 200
    """
    if frame is not None and fields:
        raise click.UsageError("Give FRAME or --fields, not both.")
    result = call.run(frame=fields if frame is None else _read_frame(frame))
    if budget is None:
        print_json(result)
    else:
        # Indentation would cost tokens too.
        echo(json.dumps(result, ensure_ascii=False))


def _read_frame(word: str) -> Any:
    from graphknow.cli.inputs import is_json

    name, text = ("frame", word) if is_json(word) else (name_of(word), read_text(word, limits.RULE_BYTES))
    try:
        frame = jsontext.parse(text)
    except Invalid as error:
        raise Invalid(f"{name}: {error.cause}") from None
    if frame is None:
        raise Invalid(f"{name}: a frame is an object or a list of fields, not null.")
    return frame


@section.runs("export")
@click.argument("file", default=STDIN)
def export(call: Call, file: str, format: str | None) -> None:
    """Write facts, documents and loaded RDF as an RDF file.

    FILE appears whole or not at all, and is gzipped if its name ends in .gz. With "-" or nothing, Turtle
    goes to stdout, or with --json JSON-LD. TriG, N-Quads and JSON-LD keep the graph names.

    \b
    Examples:
      graphknow export everything.nq.gz
      graphknow export --graph catalog --format ntriples
    """
    if file != STDIN:
        exported = call.run(path=file)
        if call.as_json:
            print_json(exported)
        else:
            echo(f"Wrote {counted(exported.triples, 'triple')} to {one_line(file)}, as {exported.syntax}.")
        return
    format = format or ("jsonld" if call.as_json else "turtle")
    if is_piped():
        status_line.stop()
    if not sys.stdout.isatty():
        call.run(path=STDIN, format=format)
        return
    from tempfile import TemporaryDirectory

    # A terminal must not get stored control characters as they are.
    with TemporaryDirectory() as folder:
        copy = Path(folder, "export")
        call.run(path=copy, format=format)
        with copy.open(encoding="utf-8", newline="\n") as lines:
            for line in lines:
                echo(line.removesuffix("\n"))
