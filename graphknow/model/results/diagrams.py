"""A trace as Mermaid and as DOT. Stored text appears only inside labels, escaped."""

from __future__ import annotations

import re
from collections.abc import Iterator

from graphknow.model.iri import compact
from graphknow.model.results.trace import DERIVED_FROM, MERGED_INTO, Node, Trace

_LINE_WIDTH = 60
# Mermaid reads HTML, Markdown, icons and formulas in a label, and directives anywhere.
_MERMAID_SYNTAX = re.compile(r"[^\w ,.;/?=+…-]|_|(?<=www)\.")
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_COLOURS = {"deprecated": "#f4b6b6", "tainted": "#fbe3a6", "unavailable": "#e4e4e4"}
# What the source does, since the arrow starts there.
ACTIONS = {
    "supported_by": "supports",
    "refuted_by": "refutes",
    "refines": "refined by",
    "supersedes": "superseded by",
    "merged": "merged into",
    MERGED_INTO: "merged",
}


def _label(node: Node) -> Iterator[str]:
    line = node.line if len(node.line) <= _LINE_WIDTH else node.line[: _LINE_WIDTH - 1] + "…"
    for text in filter(None, (compact(node.id), ", ".join(node.remarks()), line)):
        yield "".join(character if character.isprintable() else " " for character in text)


def _look(node: Node) -> str | None:
    if not node.available:
        return "unavailable"
    return "deprecated" if node.reason else "tainted" if node.tainted else None


def _names(trace: Trace) -> dict[str, tuple[str, Node]]:
    return {node.id: (f"n{number}", node) for number, node in enumerate((trace.start, *trace.nodes))}


def _arrows(trace: Trace, names: dict[str, tuple[str, Node]]) -> Iterator[tuple[str, str, str]]:
    for dependent, relation, source in trace.edges:
        yield names[source][0], "" if relation == DERIVED_FROM else ACTIONS[relation], names[dependent][0]


def mermaid(trace: Trace) -> str:
    names = _names(trace)
    lines = ["flowchart TD"]
    for name, node in names.values():
        label = "<br>".join(_MERMAID_SYNTAX.sub(lambda m: f"#{ord(m[0])};", text) for text in _label(node))
        lines.append(f'  {name}["{label}"]' + (f":::{look}" if (look := _look(node)) else ""))
    for source, action, dependent in _arrows(trace, names):
        lines.append(f"  {source} {f'-. {action} .->' if action else '-->'} {dependent}")
    lines += [f"  classDef {look} fill:{colour},color:#000" for look, colour in _COLOURS.items()]
    return "\n".join([*lines, "  style n0 stroke-width:3px", ""])


def dot(trace: Trace) -> str:
    names = _names(trace)
    lines = [f"digraph {trace.direction} {{", "  node [shape=box];"]
    for name, node in names.values():
        label = "\\n".join(text.translate(_DOT_ESCAPES) for text in _label(node))
        fill = f', style=filled, fillcolor="{_COLOURS[look]}"' if (look := _look(node)) else ""
        lines.append(f'  {name} [label="{label}"{fill}];')
    for source, action, dependent in _arrows(trace, names):
        style = f' [label="{action}", style=dashed]' if action else ""
        lines.append(f"  {source} -> {dependent}{style};")
    return "\n".join([*lines, "  n0 [penwidth=3];", "}", ""])
