"""What is said of one entity, in groups that are counted before any record is read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import pyoxigraph as ox

from graphknow.model.context import RELATION
from graphknow.model.record import Record
from graphknow.model.scope import Scope, scope_of
from graphknow.model.standing import status_of
from graphknow.model.times import EARLIEST
from graphknow.store import records
from graphknow.store.indexes.edges import doubt_of
from graphknow.store.neighbours import Neighbours
from graphknow.store.records import indexed
from graphknow.store.view import View


class Phase(IntEnum):
    CURRENT, SCENARIO, FUTURE, FORMER = range(4)


def phase_of(scope: Scope, time: int) -> Phase:
    if not scope.holds_at(time):
        return Phase.FUTURE if time < scope.start else Phase.FORMER
    return Phase.CURRENT if scope.scenario is None else Phase.SCENARIO


# As `phase_of`, but by the window as it was stated. The view has the last word on each record that is read.
_PHASE = f"""coalesce((SELECT CASE WHEN start > :time THEN {Phase.FUTURE}
WHEN stop <= :time THEN {Phase.FORMER} ELSE scenario != 0 END
FROM windows w WHERE w.record = r.seq), {Phase.CURRENT})"""
_SURE = "(sure_from IS NULL OR sure_from <= :time) AND (sure_until IS NULL OR sure_until > :time)"
_LIVE_EDGES = "listed_edges CROSS JOIN records r ON r.seq = record WHERE node = :node AND @listed AND @live"
# Jumps from one of a node's predicates to the next.
_PREDICATES = """WITH RECURSIVE own (number) AS (
    SELECT min(predicate) FROM listed_edges WHERE node = :node UNION ALL
    SELECT (SELECT min(predicate) FROM listed_edges WHERE node = :node AND predicate > number)
    FROM own WHERE number IS NOT NULL
) SELECT number, predicate, incoming FROM own CROSS JOIN listed_predicates USING (number)
WHERE graph IN (SELECT value FROM json_each(:graph_keys))"""
# One pass sums the links that surely hold and, in the high bits, counts the other rows.
_UNSURE = 2**32
_ONE = "FROM listed_edges WHERE node = :node AND predicate = :number {0}"
_SUM = f"""SELECT coalesce(sum(iif({_SURE}, size, {_UNSURE})), 0),
(SELECT doubt {_ONE} AND {_SURE} ORDER BY doubt LIMIT 1) {_ONE}"""
_BY_PHASE = f"""SELECT {_PHASE}, sum(size), min(doubt)
FROM {_LIVE_EDGES} AND predicate = :number AND NOT ({_SURE}) GROUP BY 1"""
_SOME_EDGES = f"SELECT record FROM {_LIVE_EDGES} AND predicate = :number AND {_PHASE} = :phase"
_FACTS = indexed(
    f"r.seq, r.type, r.confidence, r.valid_from, r.time, {_PHASE} AS phase",
    "records_by_subject",
    f"r.subject = :node AND r.type != '{RELATION}' AND @listed AND @live",
)
_TYPES = f"""SELECT type, phase, count(*), 100 - 100 * max(coalesce(confidence, 0.5))
FROM ({_FACTS}) GROUP BY 1, 2"""
_SOME_FACTS = f"SELECT seq FROM ({_FACTS}) WHERE type = :type AND phase = :phase"
_DESCRIBERS = """SELECT record FROM names CROSS JOIN records r ON r.seq = record
WHERE iri = :node AND link = 0 AND {} AND @listed AND @live
ORDER BY r.id = :node DESC, record DESC LIMIT :most"""
# By `Group.start_order`.
_BY_START = {1: "valid_from,", -1: "valid_from DESC,", 0: ""}


class Said(NamedTuple):
    """A whole fact or document, or one triple of a document or of loaded RDF."""

    record: Record
    triple: Any = None


Source = Callable[["Group", int], Iterable[Said]]


@dataclass(slots=True)
class Group:
    """The facts of one type, or the links with one predicate in one direction ("in" or "out").

    If `is_exclusive`, `size` includes facts that a later one has ended.
    """

    way: str
    name: str
    phase: Phase
    is_exclusive: bool
    size: int = 0
    doubt: float = 100
    sources: list[Source] = field(default_factory=list)

    @property
    def start_order(self) -> int:
        """1 if the earliest start is best, -1 if the latest is, and 0 if only confidence counts."""
        if self.phase == Phase.FUTURE:
            return 1
        return -1 if self.phase == Phase.FORMER or (self.is_exclusive and self.way != "in") else 0

    def best(self, most: int) -> list[Said]:
        """The same whichever records are listed yet, since hidden writes decide that."""
        found = [said for source in self.sources for said in source(self, most)]
        if self.way == "facts":
            return found

        def order(said: Said) -> tuple[int, int, int]:
            record = said.record
            return self.start_order * record.detail.get("valid_from", EARLIEST), doubt_of(record), record.seq

        return sorted(found, key=order)[:most]


def triples_with(record: Record, text: str, most: int | None = None) -> list[Any]:
    """The triples whose lines have the text, which may include their line feeds. A search beats a split."""
    body, sought, lines, end = record.body or b"", text.encode(), list[bytes](), 0
    while len(lines) != most and (at := body.find(sought, end)) >= 0:
        end = body.index(b"\n", at + 1)
        lines.append(body[body.rindex(b"\n", 0, at + 1) : end])
    return list(ox.parse(b"".join(lines), ox.RdfFormat.N_TRIPLES, lenient=True))


class Groups:
    """Gathers the groups of one entity after another, as they stand at `time`."""

    def __init__(self, view: View, time: int, most: int) -> None:
        self._view = view
        self._time = time
        self._most = most
        self._neighbours = Neighbours(view)
        self._declared = view.declarations
        self._found: dict[tuple[str, str, int], Group] = {}
        # Whether some documents that describe an entity were not read.
        self.are_partial = False

    def of(self, names: Iterable[str]) -> list[Group]:
        self._found = {}
        for node in names:
            self._add_facts(node)
            self._add_links(node)
            self._add_triples(node)
        return list(self._found.values())

    def _add(
        self,
        way: str,
        name: str,
        phase: int,
        size: int,
        doubt: float,
        source: Source,
    ) -> None:
        if (group := self._found.get((way, name, phase))) is None:
            group = self._found[way, name, phase] = Group(
                way, name, Phase(phase), self._is_exclusive(way, name)
            )
        group.size, group.doubt = group.size + size, min(group.doubt, doubt)
        group.sources.append(source)

    def _is_exclusive(self, way: str, name: str) -> bool:
        declared = self._declared.get(name if way == "facts" else RELATION)
        return bool(declared and (declared.exclusive or name in declared.predicates))

    def _load(self, sql: str, then_by: str, group: Group, most: int, **values: object) -> list[Record]:
        sql = f"{sql} ORDER BY {_BY_START[group.start_order]} {then_by} LIMIT :most"
        rows = self._view.execute(sql, most=most, time=self._time, phase=group.phase, **values)
        places = {seq: place for place, (seq,) in enumerate(rows)}
        return sorted(records.by_seqs(self._view, places), key=lambda record: places[record.seq])

    def _add_facts(self, node: str) -> None:
        def some(group: Group, most: int) -> Iterator[Said]:
            order = "coalesce(confidence, 0.5) DESC, time DESC, seq DESC"
            return map(Said, self._load(_SOME_FACTS, order, group, most, node=node, type=group.name))

        for type, phase, size, doubt in self._view.execute(_TYPES, node=node, time=self._time).fetchall():
            self._add("facts", type, phase, size, doubt, some)

    def _add_links(self, node: str) -> None:
        def said(found: Iterable[Record], group: Group, most: int) -> Iterator[Said]:
            for record in found:
                if record.header["kind"] == "fact":
                    triples = [None]
                else:
                    triples = triples_with(record, f" <{group.name}> <{node}> .\n", most)
                yield from (Said(record, triple) for triple in triples)
                if (most := most - len(triples)) <= 0:
                    return

        def some(number: int, group: Group, most: int) -> Iterator[Said]:
            return said(
                self._load(_SOME_EDGES, "doubt, record", group, most, node=node, number=number), group, most
            )

        view = self._view
        for number, predicate, incoming in view.execute(_PREDICATES, node=node).fetchall():
            for phase, (size, doubt) in self._count(node, number).items():
                self._add("in" if incoming else "out", predicate, phase, size, doubt, partial(some, number))
        for record, predicate, incoming, size in self._neighbours.in_tail(node):
            if not status_of(record, view.policy, view.now).reason:
                way, phase = "in" if incoming else "out", phase_of(scope_of(record.detail), self._time)
                self._add(way, predicate, phase, size, doubt_of(record), partial(said, [record]))

    def _count(self, node: str, number: int) -> dict[int, tuple[int, int]]:
        """For each phase, the number of a node's listed links with one predicate, and their least doubt."""
        view, values = self._view, {"node": node, "number": number, "time": self._time}
        sql = _SUM.format("AND record <= :seq" * view.is_past)
        total, least = view.execute(sql, None, **values).fetchone()
        unsure, sure = divmod(total, _UNSURE)
        counts: dict[int, tuple[int, int]] = {Phase.CURRENT: (sure, least)} if sure else {}
        for phase, size, doubt in view.execute(_BY_PHASE, None, **values) if unsure else ():
            more, other = counts.get(phase, (0, doubt))
            counts[phase] = size + more, min(doubt, other)
        return counts

    def _add_triples(self, node: str) -> None:
        def some(record: Record, group: Group, most: int) -> Iterator[Said]:
            return (Said(record, each) for each in triples_with(record, f"\n<{node}> <{group.name}> ", most))

        view = self._view
        sql = _DESCRIBERS.format(records.unretired_names(view))
        seqs = [seq for (seq,) in view.execute(sql, node=node, most=self._most + 1)]
        self.are_partial |= len(seqs) > self._most
        for record in records.by_seqs(view, seqs) if seqs else ():
            predicates = Counter(_predicates(record.body or b"", f"\n<{node}> <".encode()))
            for predicate, size in predicates.items():
                name = predicate.decode()
                self._add("out", name, Phase.CURRENT, size, doubt_of(record), partial(some, record))


def _predicates(body: bytes, opening: bytes) -> Iterator[bytes]:
    return (rest[: rest.index(b">")] for rest in body.split(opening)[1:])
