"""Which of Oxigraph's graphs holds a record's triples, and how they are written there.

A list of graphs is Oxigraph's only filter. So each graph of the store is split into partitions by who gets
the triples, and a query reads those that are open to it. Live data stands under the graph's own name. The
common graph's stands in Oxigraph's default graph, which has three indexes where a named one has six.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

import pyoxigraph as ox

from graphknow.model import jsontext
from graphknow.model.iri import COMMON_GRAPH, COMPANION_GRAPHS, SYSTEM_GRAPHS
from graphknow.model.record import Record
from graphknow.model.standing import Status
from graphknow.store.view import shows_draft

GraphName = ox.NamedNode | ox.DefaultGraph

_PARTITION = COMPANION_GRAPHS + "partition?"
_FORMAT = ox.RdfFormat.N_QUADS


class Partition(NamedTuple):
    graph: str
    history: bool = False
    draft_of: str | None = None
    # It has the further items of arrays with equal ones: see `literals`.
    repeats: bool = False
    # Another partition has these triples too: see `overlaps`.
    overlapping: bool = False

    def is_open_to(self, actor: str, history: bool) -> bool:
        """For a reader of its graph."""
        return (history or not self.history) and (not self.draft_of or shows_draft(self.draft_of, actor))


def partition_of(record: Record, status: Status, history: bool) -> Partition | None:
    """Erased records and dropped RDF have none, and deprecated records have one only in `history`."""
    header = record.header
    if record.body is None or (status.reason and (not history or header["kind"] == "rdf")):
        return None
    return Partition(header["graph"], status.reason is not None, header["owner"] if record.is_draft else None)


@lru_cache(maxsize=8192)
def name_of(partition: Partition) -> GraphName:
    if partition != Partition(partition.graph):
        return ox.NamedNode(_PARTITION + quote(jsontext.dumps(list(partition))))
    return ox.DefaultGraph() if partition.graph == COMMON_GRAPH else ox.NamedNode(partition.graph)


@lru_cache(maxsize=8192)
def named(name: GraphName | ox.BlankNode) -> Partition | None:
    """None for the system graphs, and for the graphs in which the projection keeps its own notes."""
    if isinstance(name, ox.DefaultGraph):
        return Partition(COMMON_GRAPH)
    if name.value.startswith(_PARTITION):
        return Partition(*jsontext.loads(unquote(name.value.removeprefix(_PARTITION)).encode()))
    is_own = name.value.startswith(COMPANION_GRAPHS) or name.value in SYSTEM_GRAPHS
    return None if is_own else Partition(name.value)


def has_any(store: ox.Store, graph: GraphName, predicate: str | None = None) -> bool:
    try:
        node = ox.NamedNode(predicate) if predicate else None
    except ValueError:
        return False
    return next(store.quads_for_pattern(None, node, None, graph), None) is not None


def node_text(node: str) -> str:
    """An IRI or a `_:label` as N-Triples has it."""
    return node if node[0] == "_" else f"<{node}>"


def lines_of(triples: str) -> list[str]:
    """`splitlines` would also split at characters that an IRI or a literal may hold."""
    return [line + "\n" for line in triples.split("\n") if line]


def as_quads(graph: GraphName, triples: str) -> str:
    # Only the end of a triple has a raw line break.
    return triples if isinstance(graph, ox.DefaultGraph) else triples.replace(" .\n", f" {graph} .\n")


def parsed(text: str, format: ox.RdfFormat = _FORMAT) -> Iterator[ox.Quad]:
    # Every IRI was checked when its record was written.
    return ox.parse(text, format, rename_blank_nodes=False, lenient=True)


def insert(store: ox.Store, quads: str) -> None:
    """All or nothing."""
    # `load` is faster and lets other threads run, but renames blank nodes.
    if "_:" in quads:
        store.extend(parsed(quads))
    else:
        store.load(quads, _FORMAT, lenient=True)


def insert_in_bulk(store: ox.Store, quads: str) -> None:
    if "_:" in quads:
        store.bulk_extend(parsed(quads))
    else:
        store.bulk_load(quads, _FORMAT, lenient=True)


def delete(store: ox.Store, quads: str) -> None:
    for quad in parsed(quads):
        store.remove(quad)
