"""The commands for lineage, duplicates, the log and the registry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from graphknow.cli.command import Call, Group, ListsByDefault, format_option
from graphknow.cli.output import counted, display, echo, note, one_line, print_json, summary
from graphknow.cli.print_table import cut, print_heading, print_table, screen_width, wrap
from graphknow.errors import NotFound, did_you_mean, shown
from graphknow.model.iri import COMMON_GRAPH, IRI

if TYPE_CHECKING:
    from graphknow.api import results
    from graphknow.model.results.entry import Entry
    from graphknow.model.results.location import Location
    from graphknow.model.results.trace import Node, Trace


section = Group("Trace")


# Deeper nodes are not indented further, and say their depth instead.
_INDENTED_LEVELS = 10
_SHOWN_FACTS = 10
_SHOWN_ENTRIES = 20
_trace_format = format_option("tree", "json", "mermaid", "dot")


@section.runs("lineage")
@_trace_format
def lineage(call: Call, format: str | None) -> None:
    """Show everything that a fact derives from.

    ID is a fact, a document or an entity of loaded W3C PROV. Deprecated sources are followed too. One that
    is not in the store, or that you may not read, is marked unavailable.

    \b
    Examples:
      graphknow lineage iri://decision/42
      graphknow lineage iri://decision/42 --follow supports --format mermaid
    """
    _trace(call, format)


@section.runs("impact")
@_trace_format
def impact(call: Call, format: str | None) -> None:
    """Show everything that derives from a fact or source.

    ID may also be an outside IRI, such as a web page that facts name as their source.

    \b
    Examples:
      graphknow impact iri://reading/7
      graphknow impact https://example.org/report --depth 1 --json
    """
    _trace(call, format)


def _trace(call: Call, format: str | None) -> None:
    format = call.format(format)
    trace = call.run(follow=",".join(call.arguments.get("follow", ())) or None)
    print_trace(trace, format, _total(trace))


def print_trace(trace: Trace, format: str | None, total: str) -> None:
    if format == "json":
        print_json(trace)
    elif format in ("mermaid", "dot"):
        echo((trace.to_mermaid() if format == "mermaid" else trace.to_dot()).rstrip())
    else:
        _print_tree(trace)
        note(total)


def _print_tree(trace: Trace) -> None:
    from graphknow.model.results.trace import ACTIONS

    room = screen_width()
    print_heading(_title(trace.start))
    _print_details(trace.start, "", room)
    # The bars that lead down to the later siblings of each open node.
    bars = [""]
    for node, edge, level, last, repeated in trace.branches():
        lead = bars[min(level, _INDENTED_LEVELS) - 1]
        below = lead + ("   " if last else "│  ")
        if level < _INDENTED_LEVELS:
            bars[level:] = [below]
        how = edge.relation.replace("_", " ") if trace.direction == "lineage" else ACTIONS.get(edge.relation)
        label = f"{how} " if edge.relation in ACTIONS else ""
        remarks = [f"depth {level}"] * (level > _INDENTED_LEVELS) + ["repeated"] * repeated
        ending = f" ({', '.join(remarks)})" if remarks else ""
        echo(f"{lead}{'└─ ' if last else '├─ '}{label}{_title(node)}{ending}")
        if not repeated:
            _print_details(node, below, room)


def _title(node: Node) -> str:
    """A triple of a proof goes by its words."""
    if node.name != node.line:
        return display(node.id)
    line = node.line
    for term in sorted(getattr(node, "triple", ()), key=len, reverse=True):
        line = line.replace(term[1:-1], display(IRI(term[1:-1]))) if term[0] == "<" else line
    return one_line(line)


def _print_details(node: Node, lead: str, room: int) -> None:
    width = max(room - len(lead), 20)
    about = f"{display(node.subject)}: " if node.subject else ""
    remarks = wrap(one_line(", ".join(node.remarks())), width)
    content = "" if node.name == node.line else cut(about + one_line(node.line), width)
    for text in filter(None, (*remarks, content)):
        echo(lead + text)


def _total(trace: Trace) -> str:
    nodes = trace.nodes
    counts = {
        "deprecated": sum(node.reason is not None for node in nodes),
        "tainted": sum(node.tainted for node in nodes),
        "unavailable": sum(not node.available for node in nodes),
    }
    total = counted(len(nodes), "source" if trace.direction == "lineage" else "dependent")
    return ", ".join([total, *(f"{count:,} {name}" for name, count in counts.items() if count)]) + "."


@section.group(cls=ListsByDefault, no_args_is_help=False)
def duplicates() -> None:
    """Find facts that say the same, and merge them.

    Without a subcommand it lists them: see `duplicates list --help`.

    \b
    Examples:
      graphknow duplicates
      graphknow duplicates --type paper --near
      graphknow duplicates merge --type paper --dry-run
    """


@duplicates.runs("duplicates", "list", omit="history state")
@click.option("--limit", metavar="N", type=click.IntRange(0), help="Show only the first N groups.")
def list_duplicates(call: Call, near: bool | None, threshold: float | None, limit: int | None) -> None:
    """List the groups of duplicates, the most alike first.

    \b
    Examples:
      graphknow duplicates list --type paper --near --limit 10
    """
    groups = call.run()
    if call.as_json:
        print_json(groups[:limit])
        return
    room = screen_width() - 4
    for group in groups[:limit]:
        likeness = "exact" if group.exact else f"similarity {group.score:.2f}"
        print_heading(f"{counted(len(group.ids), 'fact')} of {display(group.type)}, {likeness}")
        for fact in group.facts[:_SHOWN_FACTS]:
            echo(f"  {display(fact.id)}  by {display(fact.producer)}")
            if not group.exact or fact is group.facts[0]:
                about = f"{display(fact.subject)}: " if fact.subject else ""
                echo("    " + cut((about + summary(fact.payload))[: 2 * room], room))
        if len(group.facts) > _SHOWN_FACTS:
            echo(f"  and {len(group.facts) - _SHOWN_FACTS:,} more, which --json lists")
    hint = "" if groups or near or threshold else " --near also finds facts that are only worded alike."
    note(f"{counted(len(groups), 'group')}.{hint}")


@duplicates.shows("merge_duplicates", "merge", omit="history state", ids="[ID]...")
def merge(merged: results.Merged) -> None:
    """Keep one fact and supersede its duplicates.

    It merges the facts that you name. Without ids it merges those that say the same, in each group that
    `duplicates` lists with the same options. A fact that is only similar stays until you name it. The lineage
    of the kept fact includes that of the others.

    \b
    Examples:
      graphknow duplicates merge --type paper
      graphknow duplicates merge iri://paper/acm/7 --keep iri://paper/dblp/3
    """
    for kept, superseded in merged.kept.items():
        print_heading(display(kept))
        for id in superseded:
            echo(f"  supersedes {display(id)}")
    for id, cause in merged.left.items():
        note("\n  ".join([f"Left {display(id)}:", *wrap(one_line(cause), screen_width() - 2)]))
    verb = "Would merge" if merged.dry_run else "Merged"
    note(f"{verb} {counted(len(merged.superseded), 'fact')} into {len(merged.kept):,}.")


@section.shows("history")
def history(entries: list[Entry]) -> None:
    """Show who changed one thing, and when.

    IRI is a fact, a document or a graph, or an entity that facts or loaded RDF are about. The oldest entry
    comes first.

    \b
    Examples:
      graphknow history iri://task/42
      graphknow history warehouse-7 --limit 20
    """
    _print_entries(entries)


@section.runs("log")
def log(call: Call, limit: int | None) -> None:
    """Show who changed what, newest first.

    An agent sees only the events about what it may read. Without --limit or --json, the latest 20 are shown.

    \b
    Examples:
      graphknow log --since 2h
      graphknow log --kind access --json
    """
    if call.as_json or limit is not None:
        (print_json if call.as_json else _print_entries)(call.run())
        return
    entries = call.run(limit=_SHOWN_ENTRIES + 1)
    _print_entries(entries[:_SHOWN_ENTRIES])
    if len(entries) > _SHOWN_ENTRIES:
        note(f"These are the latest {_SHOWN_ENTRIES}. --limit shows more.")
    elif not entries:
        note("No events.")


def _print_entries(entries: Sequence[Entry]) -> None:
    room = screen_width() - 2
    for entry in entries:
        print_heading(f"{display(entry.time)}  {display(entry.actor)}")
        lines = [f"{one_line(entry.action)} {display(entry.id)}".strip()]
        elsewhere = {} if entry.graph in (None, COMMON_GRAPH, entry.id) else {"in": entry.graph}
        if details := {**elsewhere, **entry.details}:
            words = (f"{key.replace('_', ' ')} {display(value)}" for key, value in details.items())
            lines += wrap(", ".join(words), room)
        if entry.text:
            text = one_line(entry.text)
            lines += [cut(text, room)] if entry.kind == "records.added" else wrap(text, room)
        for line in lines:
            echo("  " + line)


@section.group()
def registry() -> None:
    """Find where any IRI lives: its graph, storage layer and type.

    \b
    Example:
      graphknow registry resolve iri://task/1
    """


def _print_locations(locations: Sequence[Location], if_none: str = "") -> None:
    if locations:
        print_table(
            ("iri", "graph", "layer", "type", "created"),
            [(at.iri, at.named_graph, at.storage_layer, at.entity_type, at.created_at) for at in locations],
        )
    else:
        note(if_none)


@registry.runs("registry.resolve")
def resolve(call: Call, iri: str) -> None:
    """Show each graph and layer that holds an IRI.

    \b
    Example:
      graphknow registry resolve iri://task/1
    """
    if not (locations := call.run()):
        has_history = call.run(history=True)
        cure = "It is deprecated or has ended: pass --history." if has_history else "Check the IRI."
        raise NotFound(f"the registry has no {shown(iri, 200)}. {cure}")
    print_json(locations) if call.as_json else _print_locations(locations)


@registry.shows("registry.register", store="first write", storage_layer="--layer")
def register(location: Location, storage_layer: str) -> None:
    """Record that something is kept outside the store.

    \b
    Example:
      graphknow registry register iri://checkpoint/7 --layer s3 --type Checkpoint
    """
    echo(f"Registered {display(location.iri)} as kept in {storage_layer}.")
    for other in location.others:
        note(f"It is also in {display(other.named_graph)} ({other.storage_layer}).")


@registry.shows("registry.unregister", storage_layer="--layer")
def unregister(location: Location, storage_layer: str) -> None:
    """Remove an entry that `register` made.

    \b
    Example:
      graphknow registry unregister iri://checkpoint/7 --layer s3
    """
    echo(f"{display(location.iri)} is no longer registered as kept in {storage_layer}.")


@registry.runs("registry.by_namespace")
def by_namespace(call: Call, namespace: str) -> None:
    """List the IRIs iri://NAMESPACE/..., or those that begin with a prefix.

    \b
    Examples:
      graphknow registry by-namespace task
      graphknow registry by-namespace https://schema.org/ --limit 20
    """
    locations, known = call.run(), call.kg.registry
    if call.as_json:
        print_json(locations)
        return
    is_known = locations or known.is_valid_namespace(namespace)
    hint = "" if is_known else did_you_mean(namespace, known.namespaces())
    _print_locations(locations, f"Nothing is registered in {shown(namespace)}.{hint}")


@registry.shows("registry.by_type")
def by_type(locations: list[Location], type: str) -> None:
    """List the IRIs of a type.

    \b
    Example:
      graphknow registry by-type Task
    """
    _print_locations(locations, f"Nothing has the type {shown(type)}.")


@registry.shows("registry.duplicates")
def registry_duplicates(locations: list[Location]) -> None:
    """List the IRIs that are in several graphs.

    \b
    Example:
      graphknow registry duplicates
    """
    _print_locations(locations, "No IRI stands in several graphs.")


@registry.shows("registry.namespaces")
def namespaces(names: list[str]) -> None:
    """List the built-in namespaces and those in use.

    \b
    Example:
      graphknow registry namespaces
    """
    echo("\n".join(names))
