"""The commands that store or retire facts, documents and RDF."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphknow import Document, Fact, KnowledgeGraph
from graphknow.cli import sparql as answers
from graphknow.cli.command import Call, Group
from graphknow.cli.inputs import Inputs
from graphknow.cli.output import counted, display, echo, note, one_line, print_json, stoppable
from graphknow.cli.progress import status_line
from graphknow.cli.records import note_resemblance, print_outcome
from graphknow.errors import GraphknowError, StoreError
from graphknow.formats.files import STDIN, table_format
from graphknow.model.conditions import parse_value

if TYPE_CHECKING:
    from graphknow.model.results.rdf_change import Changed


section = Group("Write")


@section.runs("add_many add_table", "add", omit="facts on_error name", links="--link", types="--as")
@click.argument("files", nargs=-1)
@click.option("--skip-invalid", is_flag=True, help="Store the valid records and report the others.")
def add(call: Call, files: tuple[str, ...], skip_invalid: bool) -> None:
    """Validate facts, or the rows of a table, and store them.

    Each of FILES holds one JSON object, an array, or JSON Lines. With "-" or no file, stdin is read. You can
    also give JSON text instead of a file. All of them go in one commit: if a record is refused, nothing is
    stored and no store is created. A fact with its own fact_id or timestamp is stored once however often it
    is added. With --type, equal records are all kept, and a file that is added again adds only its new
    records.

    A CSV, TSV, Excel or Parquet file gives a fact for each row, in a commit of its own. Their type is --type,
    or else the file's name. --subject and the options after it apply to tables.

    \b
    Examples:
      graphknow add facts.jsonl more.json
      graphknow add sales.csv --key order --link customer --dry-run
      graphknow add --type stock --skip-invalid rows.jsonl
      graphknow add '{"semantic_type": "stock", "payload": {"units": 12}}'
    """
    if not files and sys.stdin.isatty():
        raise click.UsageError("Name a file of facts, or pipe them in.")
    for_tables = call.arguments_for("add_table").keys() - call.arguments.keys()
    if "format" in for_tables or any(map(table_format, files)):
        from graphknow.cli.commands.tables import add_tables

        if "format" not in for_tables and not all(map(table_format, files)):
            raise click.UsageError("Some of the files are tables and some are not. Add each kind by itself.")
        add_tables(call, files or (STDIN,), skip_invalid)
        return
    if for_tables:
        raise click.UsageError(
            f"{min(for_tables).replace('_', '-')} is an option for tables. If this is one, name its --format."
        )
    names_files = "type" in call.arguments and "source" not in call.arguments
    with Inputs(files or [STDIN], as_sources=names_files) as inputs:
        counts, fact = call.first_write(
            lambda kg: _add(kg, inputs, skip_invalid, call.arguments), inputs.keep_streams
        )
    skipped = [(inputs.place(each["position"]), each) for each in counts["rejected"]]
    if call.as_json:
        rejected = [{**each, "file": at.file, "line": at.line, "record": at.number} for at, each in skipped]
        print_json({**counts, "rejected": rejected, **({"id": fact.id, "fact": fact} if fact else {})})
        return
    for place, each in skipped:
        note(f"Skipped {place}: {each['cause']}")
    parts = [f"Added {counted(counts['added'], 'fact')}"]
    parts += [f"{counts['unchanged']:,} unchanged"] if counts["unchanged"] else []
    parts += [f"{counts['deprecated']:,} stored already but deprecated"] if counts["deprecated"] else []
    parts += [f"{len(skipped):,} skipped"] if skipped else []
    echo(", ".join(parts) + ".")
    if fact:
        print_outcome(fact)
    elif counts["conflicting"]:
        note(f"{counted(counts['conflicting'], 'fact')} in conflict. See `graphknow conflicts list`.")
    for each in () if fact else counts.get("similar", ()):
        note_resemblance(*each["names"])


def _add(
    kg: KnowledgeGraph, inputs: Inputs, skip_invalid: bool, how: dict[str, Any]
) -> tuple[dict[str, Any], Fact | None]:
    """The counts, and the fact if there was just one."""
    records: Iterator[Any] = iter(inputs)
    first = list(islice(records, 2))
    if len(first) == 1 and how.keys().isdisjoint(("type", "source")) and not skip_invalid:
        return _add_one(kg, first[0], inputs, how)
    try:
        counting = status_line.counting(chain(first, records), "Checking", then="Storing")
        return kg.add_many(counting, on_error="skip" if skip_invalid else "raise", **how).to_json(), None
    except GraphknowError as error:
        raise error if error.position is None else inputs.place(error.position).blame(error) from None


def _add_one(
    kg: KnowledgeGraph, given: Any, inputs: Inputs, how: dict[str, Any]
) -> tuple[dict[str, Any], Fact]:
    began = kg.now()
    try:
        if isinstance(given, GraphknowError):
            raise given
        fact = kg.add(given, **how)
    except StoreError:
        raise
    except GraphknowError as error:
        raise inputs.place(0).blame(error) from None
    outcome = (
        "added" if began <= fact.received_at <= kg.now() else "deprecated" if fact.reason else "unchanged"
    )
    counts = {name: int(name == outcome) for name in ("added", "unchanged", "deprecated")}
    similar = {"similar": [each.to_json() for each in fact.similar]} if fact.similar else {}
    return {**counts, "conflicting": counts["added"] * bool(fact.conflicts), "rejected": [], **similar}, fact


@section.runs(
    "relate",
    store="first write",
    omit="timestamp producer scenario geo_scope supports refutes refines",
    fact_id="--id",
    sources="--source",
    tags="--tag",
)
def relate(call: Call, object: str, literal: bool | None) -> None:
    """State a link between two entities, as a fact.

    The triple SUBJECT PREDICATE OBJECT is in the graph for as long as a live fact asserts it. Each is a short
    name or an IRI. With --literal, OBJECT is read as JSON if it is JSON, and else as text.

    \b
    Examples:
      graphknow relate acme supplies warehouse-7 --confidence 0.9
      graphknow relate acme employees 1200 --literal
      graphknow relate --literal -- freezer degrees -18
    """
    value = parse_value(object)
    if not literal and isinstance(value, int | float):
        raise click.UsageError(f"{object} may be a value or a name. Add --literal, or write entity:{object}.")
    (print_json if call.as_json else print_outcome)(call.run(object=value if literal else object))


@section.runs("put_many", "put", omit="documents retract")
@click.argument("files", nargs=-1)
def put(call: Call, files: tuple[str, ...]) -> None:
    """Store JSON-LD documents, replacing those with the same @id.

    Each of FILES holds one document, an array of them, or JSON Lines. With "-" or no file, stdin is read. You
    can also give JSON text instead of a file. All of them go in one commit. A document without an @context
    uses the built-in context. An earlier version stays in history, and the same content changes nothing.

    \b
    Examples:
      graphknow put plan.jsonld tasks.jsonl
      graphknow put '{"@id": "iri://task/1", "@type": "Task", "status": "open"}'
    """
    if not files and sys.stdin.isatty():
        raise click.UsageError("Name a file of documents, or pipe them in.")
    with Inputs(files or [STDIN]) as inputs:
        counts, document = call.first_write(lambda kg: _put(kg, inputs, call.arguments), inputs.keep_streams)
    if call.as_json:
        print_json({**counts, **({"id": document.id, "document": document} if document else {})})
        return
    for each in counts["dropped"]:
        note(f"Left out of the graph, in {inputs.place(each['position'])}: {each['cause']}")
    added, replaced, unchanged = counts["added"], counts["replaced"], counts["unchanged"]
    parts = [f"Added {counted(added, 'document')}"] if added or not replaced else []
    if replaced:
        parts.append(f"{replaced:,} replaced" if parts else f"Replaced {counted(replaced, 'document')}")
    parts += [f"{unchanged:,} unchanged"] if unchanged else []
    echo(", ".join(parts) + ".")
    if document:
        print_outcome(document)


def _put(kg: KnowledgeGraph, inputs: Inputs, how: dict[str, Any]) -> tuple[dict[str, Any], Document | None]:
    """The counts, and the document if there was just one."""
    records = iter(inputs)
    first = list(islice(records, 2))
    is_one = len(first) == 1 and not isinstance(first[0], GraphknowError)
    try:
        if is_one:
            document = kg.put(first[0], **how)
            counts = {
                name: int(document.outcome == name)
                for name in ("added", "replaced", "unchanged", "retracted")
            }
            return {
                **counts,
                "dropped": [{"position": 0, "cause": cause} for cause in document.dropped],
            }, document
        counting = status_line.counting(chain(first, records), "Checking", then="Storing")
        return kg.put_many(counting, **how).to_json(), None
    except GraphknowError as error:
        position = 0 if is_one else error.position
        raise error if position is None else inputs.place(position).blame(error) from None


@section.runs("load", omit="processing_mode")
@click.argument("files", nargs=-1, required=True)
def load(call: Call, files: tuple[str, ...]) -> None:
    """Store the triples of RDF files, all or nothing.

    FILES are Turtle, TriG, N-Triples, N-Quads, RDF/XML or JSON-LD, and may be gzipped. "-" is stdin. A quad
    file keeps its graph names. Loading a file again changes nothing.

    \b
    Examples:
      graphknow load vocabulary.ttl --graph vocabulary --public
      graphknow load catalog.nt.gz --graph catalog --replace
    """

    def work(kg: KnowledgeGraph) -> Changed:
        return kg.load(files, progress=status_line.bar("Reading", then="Storing"), **call.arguments)

    # A first write may have to be done twice, and a pipe can be read only once.
    has_pipe = any(file == STDIN or Path(file).is_fifo() for file in files)
    changed = call.first_write(work, lambda: not has_pipe)
    if call.as_json:
        print_json(changed)
        return
    if not changed.graphs:
        echo("No triples to load.")
    _print_changed(changed)


@section.runs("update", store="first write", omit="base")
@answers.text_options("update")
def update(call: Call, sparql: str | None, file: str | None) -> None:
    """Change loaded RDF with SPARQL Update.

    SPARQL is the update, or the file that holds it. With "-" or nothing, stdin is read. Facts and documents
    can be read but not changed, and LOAD is refused.

    \b
    Examples:
      graphknow update 'INSERT DATA { entity:acme rdfs:label "Acme" }'
      graphknow update 'DELETE WHERE { ?s rdfs:comment ?o }' --graph catalog
    """
    text = answers.sparql_from(sparql, file)
    with stoppable():
        changed = call.run(sparql=text)
    if call.as_json:
        print_json(changed)
    elif changed.graphs:
        _print_changed(changed)
    else:
        echo("Nothing changed.")
        if "graph" not in call.arguments:
            note("Patterns outside GRAPH read only graph:facts. Name another graph with --graph.")


def _print_changed(changed: Changed) -> None:
    for graph, added, removed, unchanged in changed.graphs:
        parts = [
            f"{counted(added, 'triple')} added",
            *([f"{removed:,} removed"] if removed else []),
            *([f"{unchanged:,} already there"] if unchanged else []),
        ]
        echo(f"{display(graph)}: {', '.join(parts)}.")
    if changed.also_in:
        note(f"Some of the subjects are also in {display(changed.also_in)}.")
    for sentence in changed.dropped:
        note(f"Left out: {one_line(sentence)}")


@section.shows("publish")
def publish(record: Fact | Document) -> None:
    """Show a draft to the other readers of its graph.

    This deprecates the facts that it supersedes.

    \b
    Example:
      graphknow publish iri://fact/42 --agent planner
    """
    print_outcome(record)


@section.shows("retract")
def retract(record: Fact | Document) -> None:
    """Deprecate a fact or document, and taint what derives from it.

    Only its producer or the operator can do this. The record is kept, so get, lineage and --history still
    show it.

    \b
    Example:
      graphknow retract iri://fact/42 --reason 'The sensor was faulty'
    """
    print_outcome(record)


@section.shows("reaffirm")
def reaffirm(record: Fact | Document) -> None:
    """Confirm that a tainted fact is still right.

    The facts that were tainted only through it are cleared too.

    \b
    Example:
      graphknow reaffirm iri://fact/43 --note 'Checked against the invoice'
    """
    print_outcome(record)
