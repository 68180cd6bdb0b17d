"""Oxigraph in memory, for a view that the projection does not hold. It gets only what the query can match."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import pyoxigraph as ox

from graphknow.model.iri import COMMON_GRAPH, owner_of
from graphknow.model.record import Record
from graphknow.model.record_rdf import record_text
from graphknow.model.standing import Status
from graphknow.sparql.caches import keep_last
from graphknow.sparql.guard import Prepared
from graphknow.sparql.literals import Traits, masked, split_repeats
from graphknow.sparql.oxigraph import Dataset, algebra_of, repeats_for
from graphknow.sparql.partitions import as_quads, insert, node_text, partition_of
from graphknow.sparql.survey import FEW_ROWS, Survey
from graphknow.sparql.taints import TAINTED_BY
from graphknow.store import records, timeline
from graphknow.store.indexes import windows
from graphknow.store.view import View

if TYPE_CHECKING:
    from graphknow.sparql import algebra

Read = Callable[[], AbstractContextManager[View]]
# A subject and a predicate. None matches any.
Pattern = tuple[str | None, str | None]
# By graph, the N-Triples of a view that match the patterns. None if it cannot give them.
Source = Callable[[frozenset[Pattern]], Iterable[tuple[str, str]] | None]

_ALL: frozenset[Pattern] = frozenset({(None, None)})
_KEPT = 4
# An IRI may hold a space that is not ASCII.
_BY_LINE = re.MULTILINE | re.ASCII
_BLANK_OBJECT = re.compile(r" (_:\S+) \.$", _BY_LINE)
_NAMED_OBJECT = re.compile(r"^\S+ \S+ <([^<>]*)> \.$", _BY_LINE)
_PRESENT = "<urn:graphknow:present>"


def texts_in(
    view: View, graphs: Collection[str], history: bool = False, among: Iterable[Record] | None = None
) -> Iterator[tuple[Record, str]]:
    """Each record that the caller's queries would see in the graphs, with its N-Triples."""
    for record, status in _listed(view, graphs, history, among):
        yield record, record_text(record, status)


def _listed(
    view: View, graphs: Collection[str], history: bool, among: Iterable[Record] | None
) -> Iterator[tuple[Record, Status]]:
    for record in records.by_seqs(view, records.in_graphs(view, graphs)) if among is None else among:
        if record.header["graph"] in graphs and view.lists(record):
            status = view.status(record)
            if partition_of(record, status, history):
                yield record, status


class Step(NamedTuple):
    """From a constant, or from the nodes that an earlier step has reached, to a variable or to nothing."""

    subject: object
    predicate: str | None
    object: object


class TooWide(Exception):
    """The query cannot be walked, or reaches more nodes than are worth reading one by one."""


class Needs(NamedTuple):
    patterns: frozenset[Pattern]
    # Oxigraph matches a path of length zero only from a node that it has, so these are put in.
    nodes: frozenset[str] = frozenset()
    # DESCRIBE follows blank nodes.
    follows_blanks: bool = False
    # In place of the patterns: see `walk_of`.
    steps: tuple[Step, ...] = ()

    @property
    def has_subjects(self) -> bool:
        return all(subject for subject, _ in self.patterns)


EVERYTHING = Needs(_ALL)


def needs_of(query: Prepared) -> Needs:
    from graphknow.sparql import algebra as a

    tree = algebra_of(query)
    if isinstance(tree, str):
        return EVERYTHING
    if tree.form == "DESCRIBE" and not (
        tree.described and all(isinstance(e, ox.NamedNode) for e in tree.described)
    ):
        return EVERYTHING
    patterns: set[Pattern] = {(each.value, None) for each in tree.described}
    nodes: set[str] = set()
    for group in a.walk(tree.select):
        if not isinstance(group, a.Group):
            continue
        triples = [part for part in group.parts if isinstance(part, a.Triple)]
        bound = {
            end
            for each in triples
            if not _may_be_empty(each.predicate)
            for end in (each.subject, each.object)
        }
        for triple in triples:
            subject, path, ends = triple.subject, triple.predicate, {triple.subject, triple.object}
            if not isinstance(path, a.Path):
                iri = subject.value if isinstance(subject, ox.NamedNode) else None
                patterns.add((iri, path.value if isinstance(path, ox.NamedNode) else None))
                continue
            steps = list(a.walk(path))
            patterns.update((None, step.value) for step in steps if isinstance(step, ox.NamedNode))
            constants = {str(end) for end in ends if isinstance(end, ox.NamedNode | ox.Literal)}
            if "!" in steps or (_may_be_empty(path) and not constants and bound.isdisjoint(ends)):
                return EVERYTHING
            nodes |= constants
    if nodes and any(predicate is None for _, predicate in patterns):
        return EVERYTHING
    return Needs(frozenset(patterns), frozenset(nodes), tree.form == "DESCRIBE")


def walk_of(query: Prepared) -> Needs | None:
    """For a query in which each pattern starts from a constant, or from an earlier pattern's object."""
    from graphknow.sparql import algebra as a

    tree, steps = algebra_of(query), list[Step]()
    if isinstance(tree, str) or tree.form == "DESCRIBE" or query.system_graphs:
        return None
    if any(isinstance(e, a.Exists) for e in a.walk(tree)):
        return None

    def follows(group: a.Group, reached: set[object]) -> bool:
        for part in group.parts:
            if isinstance(part, a.Triple):
                path, node = part.predicate, part.subject
                links = path.parts if isinstance(path, a.Path) and path.operator == "/" else (path,)
                if not (isinstance(node, ox.NamedNode) or node in reached) or any(
                    isinstance(e, a.Path) for e in links
                ):
                    return False
                ends = [*((len(steps), place) for place in range(1, len(links))), part.object]
                for start, link, end in zip([node, *ends], links, ends, strict=False):
                    steps.append(Step(start, link.value if isinstance(link, ox.NamedNode) else None, end))
                reached.add(part.object)
            elif isinstance(part, a.Optional):
                if not follows(part.pattern, set(reached)):
                    return False
            elif not isinstance(part, a.Filter | a.Bind):
                return False
        return True

    return Needs(frozenset(), steps=tuple(steps)) if follows(tree.select.where, set()) else None


def _may_be_empty(path: algebra.Path | ox.NamedNode | ox.Variable) -> bool:
    if isinstance(path, ox.NamedNode | ox.Variable) or path.operator == "!":
        return False
    combine = all if path.operator == "/" else any
    return path.operator in "*?" or combine(map(_may_be_empty, path.parts))


class Subsets:
    """Keeps the last few, each until the ledger or the time changes it."""

    def __init__(self) -> None:
        self._kept: dict[object, Dataset] = {}

    def clear(self) -> None:
        self._kept = {}

    def dataset(
        self, read: Read, query: Prepared, found: Survey, history: bool, needs: Needs, source: Source | None
    ) -> Dataset:
        """`source` is the quicker way to a whole predicate."""
        with read() as view:
            system = query.system_graphs if view.access.audits else frozenset()
            default, named = query.graphs(view.access.readable, system)
            default = default if found.reads_default else frozenset()
            named = named if found.graphs else frozenset()
            moment = view.now if view.is_past or system else timeline.next_change(view)
            if view.outlook.valid_at is None:
                moment = min(moment, view.now if view.is_past else windows.next_boundary(view))
            with_causes = found.names(TAINTED_BY)
            state = view.agent, view.branch, view.head, view.seq, moment, view.outlook
            key = state, history, default, named, needs, with_causes, found.totals
            if (kept := self._kept.get(key)) and kept.repeated == repeats_for(query, found, kept.traits):
                return kept
        graphs, traits = default | named, Traits()
        # Only the ledger has the repeats.
        is_whole = not (needs.has_subjects or needs.follows_blanks or found.totals)
        given = source(needs.patterns) if source and is_whole else None
        texts: dict[str, list[str]] = {graph: [] for graph in graphs}
        repeats: dict[str, list[str]] = {graph: [] for graph in graphs}
        with read() as view:
            for graph, text in (
                given if given is not None else from_ledger(view, graphs, history, needs, with_causes)
            ):
                if graph in graphs:
                    once, further = split_repeats(text, traits) if found.totals else (text, "")
                    texts[graph].append(once)
                    repeats[graph].append(further)
            for graph in system & graphs:
                from graphknow.sparql.system_graphs import changes

                texts[graph] += [added for _, added in changes(graph, None, view)]
        store, repeated = ox.Store(), repeats_for(query, found, traits)
        present = [f"{_PRESENT} {_PRESENT} {node} .\n" for node in needs.nodes]
        for graph, some in texts.items():
            text = masked("".join([*some, *present, *(repeats[graph] if repeated else ())]), traits)
            if graph in default:
                insert(store, text)
            if graph in named:
                insert(store, as_quads(ox.NamedNode(graph), text))
        names = [ox.NamedNode(graph) for graph in sorted(named)]
        return keep_last(self._kept, key, Dataset(store, [ox.DefaultGraph()], names, traits, repeated), _KEPT)


def from_ledger(
    view: View, graphs: Collection[str], history: bool, needs: Needs, with_causes: bool
) -> Iterator[tuple[str, str]]:
    reached: dict[object, set[str]] = {}
    starts = {step.subject for step in needs.steps}
    for subject, predicate, end in needs.steps:
        nodes = {subject.value} if isinstance(subject, ox.NamedNode) else reached.get(subject, set())
        here = Needs(frozenset((node, predicate) for node in nodes))
        for graph, text in from_ledger(view, graphs, history, here, with_causes):
            yield graph, text
            if end in starts and not isinstance(end, ox.NamedNode):
                reached.setdefault(end, set()).update(_NAMED_OBJECT.findall(text))
                if len(reached[end]) > FEW_ROWS or _BLANK_OBJECT.search(text):
                    raise TooWide
    patterns, seen = set(needs.patterns), set[str]()
    while patterns:
        subjects = {subject for subject, _ in patterns if subject}
        among = about(view, patterns, history) if all(subject for subject, _ in patterns) else None
        keep, blanks = matcher(patterns), set[str]()
        for record, status in _listed(view, graphs, history, among):
            # One cause is enough to make it tainted, and a long chain has many.
            status = status if with_causes else status._replace(taints=tuple(islice(status.taints, 1)))
            if text := keep(view.triples(record, record_text(record, status))):
                yield record.header["graph"], text
                blanks.update(_BLANK_OBJECT.findall(text) if needs.follows_blanks else ())
                # The blank nodes of a document are not among its subjects.
                if blanks and record.header["kind"] != "rdf":
                    yield record.header["graph"], view.triples(record, record_text(record, status))
        if view.aliases:
            yield COMMON_GRAPH, keep(view.aliases.same_as(None if among is None else subjects))
        patterns = {(blank, None) for blank in blanks - seen}
        seen |= blanks


def about(view: View, patterns: set[Pattern], history: bool) -> Iterable[Record]:
    """For patterns that all have a subject. A node's relations with other predicates are not read."""
    named = {(name, predicate) for iri, predicate in patterns if iri for name in view.aliases.names(iri)}
    owners = {owner_of(name) for name, _ in named}
    found = list(records.describing(view, owners.union(name for name, _ in named), (), live=not history))
    found += records.relations(view, named, live=not history)
    found += [record for same in records.by_ids(view, owners).values() for record in same]
    return {record.seq: record for record in found}.values()


def matcher(patterns: set[Pattern]) -> Callable[[str], str]:
    if (None, None) in patterns:
        return lambda text: text
    if all(subject for subject, _ in patterns):
        # Compiling an expression would take longer than the few records of a subject do.
        heads = tuple(node_text(s) + (f" <{p}> " if p else " ") for s, p in patterns if s)
        return lambda text: "".join([line + "\n" for line in text.split("\n") if line.startswith(heads)])
    starts = (
        (r"\S+" if subject is None else re.escape(node_text(subject)))
        + (" " if predicate is None else re.escape(f" <{predicate}> "))
        for subject, predicate in patterns
    )
    lines = re.compile(f"^(?:{'|'.join(starts)}).*\n", _BY_LINE)
    return lambda text: "".join(lines.findall(text))
