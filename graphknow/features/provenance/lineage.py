"""`lineage` and `impact`: a breadth-first walk over the ledger's links and its index of W3C PROV."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from graphknow.caller import Caller
from graphknow.errors import Invalid, NotFound, did_you_mean, shown
from graphknow.features.facts.given_ids import given_node
from graphknow.model.iri import COMMON_GRAPH, IRI, graph_iri
from graphknow.model.iteration import batched
from graphknow.model.record import Record
from graphknow.model.results.trace import DERIVED_FROM, MERGED, MERGED_INTO, Direction, Edge, Node, Trace
from graphknow.model.text.glance import abridged, clipped
from graphknow.store import records
from graphknow.store.indexes import derivations
from graphknow.store.view import View

# A stored link, and the edge that it makes: from the fact that holds it, or towards that fact.
_FROM_HOLDER = {
    "source": DERIVED_FROM,
    MERGED_INTO: MERGED_INTO,
    "refines": "refines",
    "supersedes": "supersedes",
}
_TO_HOLDER = {MERGED_INTO: MERGED, "supports": "supported_by", "refutes": "refuted_by"}
OPTIONAL = ("supports", "refutes", "refines", "supersedes")
# The sources of a level with more nodes than this are read in batches.
_WIDE = 4
_AT_ONCE = 64

# The relation of an edge, the id at its far end, and the records that are meant by that id.
_Step = tuple[str, str, list[Record]]
# Edge._make, without the call into Python for each of many edges.
_as_edge = partial(tuple.__new__, Edge)


def trace(
    caller: Caller, direction: Direction, id: object, depth: object, follow: object, graph: str | None
) -> Trace:
    start = given_node(caller, id)
    if depth is not None and (type(depth) is not int or depth < 0):
        raise Invalid(
            f"depth: expected a whole number from 0, not {shown(depth)}. Leave it out for any depth."
        )
    relations = {"source", MERGED_INTO, *_read_follow(follow)}
    within = None if graph is None else graph_iri(graph, caller.agent)
    with caller.read() as view:
        return _Walk(view, direction, relations).run(start, depth, within)


def _read_follow(follow: object) -> Iterator[str]:
    names = follow.split(",") if isinstance(follow, str) else () if follow is None else follow
    for name in names if isinstance(names, Iterable) else [names]:
        name = name.strip() if isinstance(name, str) else name
        if name != "all" and name not in OPTIONAL:
            cure = did_you_mean(str(name), OPTIONAL)
            raise Invalid(f"follow: {shown(name)} is not one of {', '.join(OPTIONAL)} or all.{cure}")
        yield from OPTIONAL if name == "all" else [name]


def _keeper(record: Record) -> str | None:
    standing = record.changed
    return standing.replaced_by if standing and standing.merged else None


def _meant(found: list[Record], graph: str) -> list[Record]:
    """As for taint, a fact means the record in its own graph, else the common one, else any."""
    if len(found) > 1:
        for nearest in (graph, COMMON_GRAPH):
            if there := [record for record in found if record.header["graph"] == nearest]:
                return there
    return found


class _Walk:
    def __init__(self, view: View, direction: Direction, relations: set[str]) -> None:
        self._view = view
        self._direction = direction
        held, named = (_FROM_HOLDER, _TO_HOLDER) if direction == "lineage" else (_TO_HOLDER, _FROM_HOLDER)
        self._held = {link: edge for link, edge in held.items() if link in relations}
        self._named = {link: edge for link, edge in named.items() if link in relations}
        if not records.any_merge(view):
            self._named.pop(MERGED_INTO, None)
        self._prov = derivations.Derivations(view, backwards=direction == "impact")
        self._found: dict[str, list[Record]] = {}

    def run(self, start: str, most: int | None, graph: str | None) -> Trace:
        first = [each for each in self._records(start) if graph in (None, each.header["graph"])]
        if graph and not first:
            raise NotFound(f"there is no fact or document {start} in {graph}. Check the id.")
        reached = {start: (IRI(start), 0, first)}
        opened: set[int] = set()
        edges: dict[Edge, None] = {}
        upwards, depth, frontier = self._direction == "lineage", 0, [(start, first)]
        while frontier and depth != most:
            depth += 1
            level, frontier = frontier, []
            if upwards and len(level) > _WIDE:
                self._fetch_sources(level)
            for id, here in level:
                near = reached[id][0]
                for relation, other, there in self._steps(id, here):
                    known = reached.get(other)
                    if known is None:
                        known = reached[other] = IRI(other), depth, there
                        frontier.append((other, there))
                    elif known[2] is not there:
                        # The same id may stand for another record this time, with other links.
                        opened.update(record.seq for record in known[2])
                        if fresh := [record for record in there if record.seq not in opened]:
                            opened.update(record.seq for record in fresh)
                            frontier.append((other, fresh))
                    edge = (near, relation, known[0]) if upwards else (known[0], relation, near)
                    edges[_as_edge(edge)] = None
        origin, *nodes = self._nodes(reached)
        if origin.kind is None and not edges and not any(self._steps(start, first)):
            raise NotFound(f"there is no fact, document or PROV entity {start}. Check the id.")
        return Trace(self._direction, origin, nodes, list(edges))

    def _records(self, id: str) -> list[Record]:
        found = self._found.get(id)
        if found is None:
            found = self._found[id] = list(map(abridged, records.by_id(self._view, id)))
        return found

    def _fetch_sources(self, level: list[tuple[str, list[Record]]]) -> None:
        """Many ids in one query are faster than one by one, as `_records` would get them."""
        found = self._found
        cited = {id for _, here in level for record in here for id in record.links("source")}
        for some in batched(sorted(id for id in cited if id not in found), _AT_ONCE):
            for id, same in records.by_ids(self._view, some).items():
                found[id] = list(map(abridged, same))

    def _steps(self, id: str, here: list[Record]) -> Iterator[_Step]:
        found, held = self._found, self._held
        for record in here:
            stored = record.header.get("links", {})
            if record.changed and (keeper := _keeper(record)):
                stored = {**stored, MERGED_INTO: [keeper]}
            for link, others in stored.items():
                relation = held.get(link, "")
                for other in others if relation else ():
                    if other != id:
                        there = found.get(other) or self._records(other)
                        meant = there if len(there) < 2 else _meant(there, record.header["graph"])
                        yield relation, other, meant
        incoming = ((link, each) for link in self._named for each in records.linking_to(self._view, id, link))
        for link, holder in incoming:
            if self._means(holder, link, id, here):
                other = holder.header["id"]
                # A document's old version leads to its current one.
                current = holder.changed is None or holder.changed.retired != "replaced"
                there = (
                    [abridged(holder)] if current else _meant(self._records(other), holder.header["graph"])
                )
                yield self._named[link], other, there
        if self._prov.exist:
            for other in self._prov.neighbours(id):
                yield DERIVED_FROM, other, self._records(other)

    def _means(self, holder: Record, link: str, id: str, here: list[Record]) -> bool:
        if holder.header["id"] == id or (link == MERGED_INTO and id != _keeper(holder)):
            return False
        # Where the caller reads one graph, an id can stand for only one record.
        if not here or len(self._view.access.readable) == 1:
            return True
        meant = _meant(self._records(id), holder.header["graph"])
        return any(record.seq == each.seq for record in here for each in meant)

    def _nodes(self, reached: dict[str, tuple[IRI, int, list[Record]]]) -> Iterator[Node]:
        outside = [id for id, _, found in reached.values() if not found]
        labels = derivations.labels(self._view, outside) if outside else {}
        status = self._view.status
        for id, depth, found in reached.values():
            if found:
                record = found[0] if len(found) == 1 else _meant(found, COMMON_GRAPH)[0]
                yield Node(id, depth, record, status(record))
            elif id in labels or id.startswith("_:"):
                yield Node(id, depth, label=clipped(labels.get(id, "")))
            else:
                yield Node(id, depth)
