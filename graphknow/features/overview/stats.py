"""`stats`: the graphs, types and fields of what a caller may read."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from graphknow.caller import Caller
from graphknow.errors import Invalid, NotFound, did_you_mean
from graphknow.model.context import RDF
from graphknow.model.iri import IRI, SYSTEM_GRAPHS, entity_iri, graph_iri
from graphknow.store.indexes import census
from graphknow.store.view import View

Name = TypeVar("Name", bound=str)

_PREDICATE = re.compile(r" <([^>]*)>.*\n")
_CLASS = re.compile(f" <{re.escape(RDF)}type> <([^<>]*)> \\.\n")


@dataclass(frozen=True, slots=True)
class GraphStats:
    """`triples` is loaded RDF. `deprecated` counts the facts and documents that the others leave out."""

    graph: IRI
    facts: int
    documents: int
    triples: int
    deprecated: int


@dataclass(frozen=True, slots=True)
class TypeStats:
    """`fields` gives, for each dotted path, how many records have a value there."""

    type: IRI
    facts: int
    documents: int
    fields: dict[str, int]


@dataclass(frozen=True, slots=True)
class Stats:
    """Counts of live data, the commonest name first. `classes` and `properties` are those of loaded RDF."""

    facts: int
    documents: int
    triples: int
    deprecated: int
    graphs: list[GraphStats]
    types: list[TypeStats]
    producers: dict[IRI, int]
    relations: dict[IRI, int]
    classes: dict[IRI, int]
    properties: dict[IRI, int]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class _Tally:
    def __init__(self) -> None:
        self.by_graph: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.by_type: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.fields: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.producers: Counter[str] = Counter()
        self.relations: Counter[str] = Counter()
        self.classes: Counter[str] = Counter()
        self.properties: Counter[str] = Counter()

    def add_group(self, group: census.Group) -> None:
        self.by_graph[group.graph][group.kind] += group.size
        self.producers[group.producer] += group.size
        if group.predicate:
            self.relations[entity_iri(group.predicate)] += group.size
        paths = group.fields if group.kind == "fact" else _without_keywords(group.fields)
        for type in group.types:
            self.by_type[type][group.kind] += group.size
            self.fields[type].update(dict.fromkeys(paths, group.size))

    def add_rdf(self, graph: str, text: str) -> None:
        predicates = _PREDICATE.findall(text)
        self.by_graph[graph]["triple"] += len(predicates)
        self.properties.update(predicates)
        self.classes.update(_CLASS.findall(text))


def _without_keywords(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not path.startswith(("@context", "@id", "@type")) and ".@" not in path]


def _ranked(counts: Counter[str], kind: type[Name]) -> dict[Name, int]:
    return {kind(name): count for name, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))}


def stats(
    caller: Caller,
    graph: str | None = None,
    history: bool = False,
    *,
    sampled: bool = False,
    with_triples: bool = True,
) -> Stats:
    """`sampled` finds every field of every type, but counts only the newest records that have each.

    It reads only part of a large graph of loaded RDF, and without `with_triples` none.
    """
    tally = _Tally()
    with caller.read() as view:
        graphs = _chosen(view, graph)
        for group in census.groups(view, graphs, history, sampled):
            if not group.live:
                tally.by_graph[group.graph]["deprecated"] += group.size
            if group.live or history:
                tally.add_group(group)
        for name in graphs if with_triples else ():
            for piece in census.pieces(view, name, sampled):
                tally.add_rdf(name, piece.stored_triples)
        # Permissions are today's, so a view of the past may read graphs that had not been started.
        listed = sorted(name for name in graphs if tally.by_graph[name] or not view.is_past)
    counted = ("fact", "document", "triple", "deprecated")
    facts, documents, triples, deprecated = (
        sum(tally.by_graph[name][what] for name in listed) for what in counted
    )
    types = _ranked(Counter({type: kinds.total() for type, kinds in tally.by_type.items()}), IRI)
    return Stats(
        facts,
        documents,
        triples,
        deprecated,
        [GraphStats(IRI(name), *(tally.by_graph[name][what] for what in counted)) for name in listed],
        [
            TypeStats(
                type,
                tally.by_type[type]["fact"],
                tally.by_type[type]["document"],
                _ranked(tally.fields[type], str),
            )
            for type in types
        ],
        *(_ranked(each, IRI) for each in (tally.producers, tally.relations, tally.classes, tally.properties)),
    )


def _chosen(view: View, graph: str | None) -> frozenset[str]:
    readable = view.access.readable
    if graph is None:
        return readable
    name = graph_iri(graph, view.agent)
    if name in SYSTEM_GRAPHS:
        raise Invalid(f"graph: {name} holds no facts or documents. Query it with FROM <{name}>.")
    if name not in readable and graph != "private":
        cure = did_you_mean(name.removeprefix("graph:"), (each.removeprefix("graph:") for each in readable))
        raise NotFound(f"there is no graph {name}.{cure}")
    return frozenset([name])
