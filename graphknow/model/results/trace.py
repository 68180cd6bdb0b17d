"""What `lineage` and `impact` give back, also as Mermaid and as DOT."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from graphknow.model.iri import IRI, compact
from graphknow.model.record import Record
from graphknow.model.result import Result
from graphknow.model.standing import Status
from graphknow.model.text.glance import glance

Direction = Literal["lineage", "impact"]

DERIVED_FROM = "derived_from"
# A kept fact has `merged` each of its duplicates, and each of those is `merged_into` it.
MERGED, MERGED_INTO = "merged", "merged_into"
_NO_STATUS = Status("", None)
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
    MERGED: "merged into",
    MERGED_INTO: "merged",
}


class Node:
    """A fact, a document, a node of loaded RDF, or an id that the caller finds nothing under.

    `depth` is the length of the shortest way from the start.
    """

    __slots__ = ("_depth", "_id", "_label", "_record", "_status")

    def __init__(
        self,
        id: IRI,
        depth: int,
        record: Record | None = None,
        status: Status = _NO_STATUS,
        label: str | None = None,
    ) -> None:
        self._id = id
        self._depth = depth
        self._record = record
        self._status = status
        # Not None for a node that loaded RDF or a document describes.
        self._label = label

    @property
    def id(self) -> IRI:
        return self._id

    @property
    def depth(self) -> int:
        return self._depth

    @property
    def available(self) -> bool:
        """False for what is not in the store, may not be read, or was erased."""
        return self._record.body is not None if self._record else self._label is not None

    @property
    def kind(self) -> str | None:
        """fact, document or rdf."""
        if self._record:
            return self._record.header["kind"]
        return None if self._label is None else "rdf"

    @property
    def graph(self) -> IRI | None:
        return IRI(self._record.header["graph"]) if self._record else None

    @property
    def type(self) -> IRI | None:
        return IRI(self._record.header["type"]) if self._record else None

    @property
    def producer(self) -> IRI | None:
        return IRI(self._record.header["owner"]) if self._record else None

    @property
    def subject(self) -> IRI | None:
        subject = self._record.detail.get("subject") if self._record else None
        return IRI(subject) if subject else None

    @property
    def confidence(self) -> float | None:
        return self._status.confidence

    @property
    def state(self) -> str | None:
        return self._status.state or None

    @property
    def reason(self) -> str | None:
        """Why it is deprecated: expired, superseded, retracted, outvoted or erased."""
        return self._status.reason

    @property
    def tainted(self) -> bool:
        return bool(self._status.taints)

    @property
    def line(self) -> str:
        """The start of its payload, or its rdfs:label."""
        return glance(self._record) if self._record else self._label or ""

    @property
    def name(self) -> str:
        """What a picture calls it."""
        return compact(self._id)

    def remarks(self) -> list[str]:
        """Its producer, confidence and state, in a few words."""
        if self._record is None:
            return [] if self.available else ["unavailable"]
        words = [f"by {compact(self._record.header['owner'])}"]
        if self.confidence is not None:
            words.append(f"confidence {self.confidence:g}")
        return [*words, self.reason or self._status.state, *["tainted"] * self.tainted]

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS}

    def __eq__(self, other: object) -> bool:
        return self.to_json() == other.to_json() if isinstance(other, Node) else NotImplemented

    def __hash__(self) -> int:
        return hash((self._id, self._depth))

    def __repr__(self) -> str:
        return f"<Node {self._id} at depth {self._depth}: {', '.join(self.remarks()) or self.kind}>"


_FIELDS = (
    *("id", "depth", "available", "kind", "graph", "type", "subject", "producer"),
    *("confidence", "state", "reason", "tainted", "line"),
)


class Edge(NamedTuple):
    """It reads as a sentence, in lineage and impact alike: `dependent` is derived_from `source`."""

    dependent: IRI
    relation: str
    source: IRI


class Branch(NamedTuple):
    """A line of the tree. `repeated` marks a node that is shown in full elsewhere."""

    node: Node
    edge: Edge
    level: int
    last: bool
    repeated: bool


@dataclass(frozen=True, slots=True)
class Trace(Result):
    """`nodes` are without the start, the nearest first, each once."""

    direction: Direction
    start: Node
    nodes: list[Node]
    edges: list[Edge]

    def to_mermaid(self) -> str:
        """A Mermaid flowchart, with arrows from sources to what derives from them."""
        names = _names(self)
        lines = ["flowchart TD"]
        for name, node in names.values():
            texts = (_MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", text) for text in _label(node))
            lines.append(
                f'  {name}["{"<br>".join(texts)}"]' + (f":::{look}" if (look := _look(node)) else "")
            )
        for source, action, dependent in _arrows(self, names):
            lines.append(f"  {source} {f'-. {action} .->' if action else '-->'} {dependent}")
        lines += [f"  classDef {look} fill:{colour},color:#000" for look, colour in _COLOURS.items()]
        return "\n".join([*lines, "  style n0 stroke-width:3px", ""])

    def to_dot(self) -> str:
        """The same for Graphviz."""
        names = _names(self)
        lines = [f"digraph {self.direction} {{", "  node [shape=box];"]
        for name, node in names.values():
            label = "\\n".join(text.translate(_DOT_ESCAPES) for text in _label(node))
            fill = f', style=filled, fillcolor="{_COLOURS[look]}"' if (look := _look(node)) else ""
            lines.append(f'  {name} [label="{label}"{fill}];')
        for source, action, dependent in _arrows(self, names):
            style = f' [label="{action}", style=dashed]' if action else ""
            lines.append(f"  {source} -> {dependent}{style};")
        return "\n".join([*lines, "  n0 [penwidth=3];", "}", ""])

    def branches(self) -> Iterator[Branch]:
        """The edges as a tree, depth first. A node is opened under the one that it was first reached from."""
        by_id = {node.id: node for node in (self.start, *self.nodes)}
        parents = {self.start.id: self.start.id}
        children: dict[str, list[tuple[Node, Edge, bool]]] = {}
        for edge in self.edges:
            near, _, far = edge if self.direction == "lineage" else edge[::-1]
            if not (edge.relation in (MERGED, MERGED_INTO) and parents[near] == far):
                children.setdefault(near, []).append((by_id[far], edge, far in parents))
                parents.setdefault(far, near)
        stack = [children.get(self.start.id, [])[::-1]]
        while stack:
            if not stack[-1]:
                stack.pop()
                continue
            node, edge, repeated = stack[-1].pop()
            yield Branch(node, edge, len(stack), not stack[-1], repeated)
            if not repeated:
                stack.append(children.get(node.id, [])[::-1])


def _label(node: Node) -> Iterator[str]:
    line = node.line if len(node.line) <= _LINE_WIDTH else node.line[: _LINE_WIDTH - 1] + "…"
    for text in filter(None, (node.name, ", ".join(node.remarks()), line * (node.line != node.name))):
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
