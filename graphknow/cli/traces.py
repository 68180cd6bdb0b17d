"""What `lineage` and `impact` share: their options, and the tree."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow.cli import options
from graphknow.cli.output import counted, display, echo, note, one_line, print_json
from graphknow.cli.tables import cut, print_heading, screen_width, wrap

if TYPE_CHECKING:
    from graphknow.model.results.trace import Node, Trace

# Deeper nodes are not indented further, and say their depth instead.
_INDENTED_LEVELS = 10


def with_trace_options(callback: options.Callback) -> options.Callback:
    for decorator in (
        options.with_store(as_of=True),
        options.format_option("tree", "json", "mermaid", "dot", default="tree"),
        click.option("--graph", metavar="NAME", help="The graph of the start, if several hold its id."),
        click.option(
            "--follow",
            metavar="LINK",
            multiple=True,
            callback=lambda ctx, param, words: ",".join(words) or None,
            help="Also follow supports, refutes, refines, supersedes, or all. Repeatable.",
        ),
        click.option("--depth", metavar="N", type=click.IntRange(0), help="Stop after N steps."),
        click.argument("id"),
    ):
        callback = decorator(callback)
    return callback


def print_trace(trace: Trace, format: str | None) -> None:
    if format == "json":
        print_json(trace)
    elif format in ("mermaid", "dot"):
        echo((trace.to_mermaid() if format == "mermaid" else trace.to_dot()).rstrip())
    else:
        _print_tree(trace)
        note(_total(trace))


def _print_tree(trace: Trace) -> None:
    from graphknow.model.results.diagrams import ACTIONS

    room = screen_width()
    print_heading(display(trace.start.id))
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
        echo(f"{lead}{'└─ ' if last else '├─ '}{label}{display(node.id)}{ending}")
        if not repeated:
            _print_details(node, below, room)


def _print_details(node: Node, lead: str, room: int) -> None:
    width = max(room - len(lead), 20)
    about = f"{display(node.subject)}: " if node.subject else ""
    remarks = wrap(one_line(", ".join(node.remarks())), width)
    for text in filter(None, (*remarks, cut(about + one_line(node.line), width))):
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
