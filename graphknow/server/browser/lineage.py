"""Lineage and impact as one drawing: sources to the left, and what derives from them to the right."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, zip_longest
from typing import NamedTuple

from graphknow.api import KnowledgeGraph
from graphknow.errors import NotFound
from graphknow.model.iri import IRI
from graphknow.model.jsonout import render
from graphknow.model.results.trace import MERGED, MERGED_INTO, Node, Trace
from graphknow.server.browser.page import Context, Visit
from graphknow.server.browser.sugiyama import Layout, lay_out
from graphknow.server.browser.template_helpers import short

MOST_NODES = 1000
MOST_EDGES = 5000
_DIRECTIONS = ("lineage", "impact")


class Arrow(NamedTuple):
    """From the number of a source to the number of what depends on it."""

    source: int
    dependent: int
    relation: str


@dataclass(frozen=True)
class Drawing:
    """The start is the first node. `is_cut` tells that nodes or arrows were left out.

    `counts` has for each direction how many nodes were found, and whether those are all.
    """

    nodes: list[Node]
    arrows: list[Arrow]
    counts: dict[str, tuple[int, bool]]
    is_cut: bool
    most: int

    @cached_property
    def layout(self) -> Layout:
        return lay_out(len(self.nodes), [arrow[:2] for arrow in self.arrows])


def lineage(visit: Visit) -> Context:
    return {"iri": visit.iri("id"), "drawing": _asked(visit)}


def _asked(visit: Visit) -> Drawing:
    direction, depth = visit.choice("direction", _DIRECTIONS), visit.number("depth", MOST_NODES)
    follow, most = ("all",) if visit["follow"] else (), visit.number("most", MOST_NODES) or MOST_NODES
    iri, graph = visit.iri("id"), visit.get("graph")
    return drawing(visit.kg, iri, graph, most=most, direction=direction, depth=depth, follow=follow)


def found(visit: Visit) -> Context:
    """The nodes of a drawing that have all of `words`. A node itself has only the start of its payload."""
    words = visit["words"].casefold().split()
    texts = {node.id: _text(visit.kg, node).casefold() for node in _asked(visit).nodes}
    return {"ids": [id for id, text in texts.items() if all(word in text for word in words)]}


def _text(kg: KnowledgeGraph, node: Node) -> str:
    names = filter(None, (node.id, node.type, node.subject, node.producer))
    parts = [node.id, node.line, *map(short, names)]
    if node.graph and node.available:
        with suppress(NotFound):
            parts.append(render(kg.get(node.id, node.graph).payload))
    return "\n".join(parts)


def drawing(
    kg: KnowledgeGraph,
    id: str,
    graph: str | None,
    *,
    most: int = MOST_NODES,
    direction: str | None = None,
    depth: int | None = None,
    follow: tuple[str, ...] = (),
) -> Drawing:
    """The `most` nearest nodes beside the start."""
    traces, absence = [], None
    for name in [direction] if direction else _DIRECTIONS:
        try:
            traces.append(_nearest(partial(getattr(kg, name), id, follow=follow, graph=graph), depth, most))
        except NotFound as error:
            # A source outside the store has an impact, but no lineage.
            absence = error
    if absence and not traces:
        raise absence
    # The directions take turns, so that many sources do not crowd out the dependents.
    in_turn = (node for rank in zip_longest(*(trace.nodes for trace in traces)) for node in rank if node)
    reached = {node.id: node for node in in_turn}
    nodes = [traces[0].start, *sorted(islice(reached.values(), most), key=lambda node: node.depth)]
    numbers = {node.id: number for number, node in enumerate(nodes)}
    arrows = _arrows(traces, numbers)
    kept = arrows[:MOST_EDGES]
    counts: dict[str, tuple[int, bool]] = {
        trace.direction: (len(trace.nodes), len(trace.nodes) <= most) for trace in traces
    }
    return Drawing(nodes, kept, counts, len(reached) > most or len(arrows) > MOST_EDGES, most)


def _arrows(traces: list[Trace], numbers: dict[IRI, int]) -> list[Arrow]:
    """One for each pair of nodes, the nearest first."""
    relations: dict[tuple[int, int], set[str]] = {}
    for dependent, relation, source in (edge for trace in traces for edge in trace.edges):
        if relation == MERGED_INTO:
            dependent, relation, source = source, MERGED, dependent
        if dependent in numbers and source in numbers and dependent != source:
            relations.setdefault((numbers[source], numbers[dependent]), set()).add(relation)
    return [Arrow(*pair, ", ".join(sorted(relations[pair]))) for pair in sorted(relations, key=sorted)]


def _nearest(walk: Callable[[int], Trace], deepest: int | None, most: int) -> Trace:
    """Goes deeper only while there is room, so that the root of a large store is not walked to its end."""
    depth = 1
    while True:
        trace = walk(depth)
        last_level = sum(node.depth == depth for node in trace.nodes)
        if not last_level or depth == deepest or len(trace.nodes) > most:
            return trace
        depth += max(1, min(depth, (most - len(trace.nodes)) // last_level))
        depth = min(depth, deepest or depth)
