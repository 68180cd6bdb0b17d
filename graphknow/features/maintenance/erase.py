"""`erase`: content goes for good, and a tombstone keeps lineage and the hash chain whole."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Denied, Invalid, NotFound
from graphknow.features.facts.given_ids import spelt_out
from graphknow.features.maintenance.redact import piece_body, without_body
from graphknow.features.rdf.pieces import lines_in
from graphknow.features.subscriptions import stored
from graphknow.features.subscriptions.stored import FiltersRedacted
from graphknow.model import jsontext
from graphknow.model.context import ENTITY
from graphknow.model.filters import Criteria
from graphknow.model.iri import IRI, graph_iri, record_id
from graphknow.model.record import Record
from graphknow.model.result import Result
from graphknow.store import log, records, redaction, taint, timeline
from graphknow.store.events import erasure
from graphknow.store.events.registry import RegistryEvent
from graphknow.store.failures import store_error
from graphknow.store.find import matching
from graphknow.store.intents import IntentEvent
from graphknow.store.redaction import Rewrite
from graphknow.store.transaction import Sealed, Transaction
from graphknow.store.unfiltered import everything
from graphknow.store.view import View
from graphknow.sweep import sweep, sweeper
from graphknow.write import retirement


@dataclass(frozen=True, slots=True)
class Erased(Result):
    """`records` counts versions and copies. Live processes drop the `copies_held` at their next call.

    `entries` counts the notes, intents, registered entries and filters that went.
    `left` has the facts and documents that were not named, and whose subject is an erased IRI.
    """

    ids: list[IRI]
    records: int
    copies_held: int
    entries: int = 0
    left: tuple[IRI, ...] = ()


class Changes(NamedTuple):
    """What a plan comes to. `bodies` are the other events whose bodies go, and `entries` counts them too."""

    erased: list[Record]
    redacted: list[Record]
    bodies: set[int]
    rewrites: list[Rewrite]
    filters: list[FiltersRedacted]
    triples: int
    entries: int


# What an event is to say instead, if anything.
Redact = Callable[[Sealed], Rewrite | None]


class Plan:
    """What one call of `erase` or `forget` removes. It only reads, until it is carried out."""

    def __init__(self, view: View, graph: str | None = None) -> None:
        if view.branch:
            raise Denied("erasure is real, and reaches into every branch. Do it outside the branch.")
        self._view = everything(view)
        self._graph = graph
        self._ids: list[str] = []
        self._records: dict[int, Record] = {}
        self._events: set[int] = set()
        # Nodes of loaded RDF, as N-Triples spells them, and the pieces that lose just their triples.
        self._terms: set[str] = set()
        self._pieces: dict[int, Record] = {}
        # The IRIs that were given, and are no graphs.
        self._nodes: set[str] = set()

    def add(self, iri: str) -> None:
        """A fact, a document, a graph or a node."""
        view = self._view
        versions = _versions(view, iri, self._graph)
        whole = versions or list(records.ever_loaded(view, graph=iri))
        self._ids += [iri] * bool(whole)
        self.add_records(whole)
        if versions:
            self._nodes |= {iri, iri.removeprefix(ENTITY)}
        if whole:
            self._events.update(self._intents_and_entries(iri))
        elif not (self.add_node(iri) or stored.any_ever_named(view, iri)):
            raise NotFound(
                f"there is no fact, document or graph {iri}, and no loaded triple, intent, registered entry "
                "or subscription names it. Check the id."
            )

    def add_records(self, found: Iterable[Record]) -> None:
        for record in found:
            parts = records.by_seqs(self._view, record.header.get("parts", ()))
            self._records |= {each.seq: each for each in (record, *parts)}
            self._events.update(self._producers_intents(record))

    def add_events(self, seqs: Iterable[int]) -> None:
        self._events.update(seqs)

    def add_node(self, iri: str) -> bool:
        """Takes its intents, its entries and its loaded triples. False if it has none."""
        self._nodes |= {iri, iri.removeprefix(ENTITY)}
        events = set(self._intents_and_entries(iri))
        self._events |= events
        return self._add_triples(iri) or bool(events)

    def _intents_and_entries(self, iri: str) -> Iterator[int]:
        for seq, _, _, event in log.read(self._view, log.mentioning(self._view, [iri])):
            if isinstance(event, IntentEvent | RegistryEvent) and self._graph in (None, event.graph):
                yield seq

    def _producers_intents(self, record: Record) -> Iterator[int]:
        """An intent's purpose may tell what its holder then wrote."""
        subject, header = record.detail.get("subject"), record.header
        for seq, _, actor, event in log.read(
            self._view, log.mentioning(self._view, [subject] if subject else [])
        ):
            if isinstance(event, IntentEvent) and (actor, event.graph) == (header["owner"], header["graph"]):
                yield seq

    def _add_triples(self, iri: str) -> bool:
        """Takes the loaded triples that name it, and those of the blank nodes that it leads to."""
        waiting, found = [f"<{iri}>"], False
        while waiting:
            term = waiting.pop()
            self._terms.add(term)
            for piece in records.ever_loaded(self._view, graph=self._graph, containing=term + " "):
                self._pieces[piece.seq], found = piece, True
                values = (
                    line.split(" ")[2]
                    for line in lines_in(piece.stored_triples)
                    if line.startswith(term + " ")
                )
                waiting += {value for value in values if value.startswith("_:")} - self._terms
        return found

    def work_out(self, redact: Redact | None = None, naming: Iterable[Sealed] = ()) -> Changes:
        """With `redact`, what stays of the events in `naming` goes through that."""
        view = self._view
        doomed = {seq: record for seq, record in self._records.items() if record.body}
        rewrites: dict[int, Rewrite] = {}
        for seq, piece in self._pieces.items():
            kept = [
                line for line in lines_in(piece.stored_triples) if self._terms.isdisjoint(line.split(" "))
            ]
            if not kept:
                doomed[seq] = piece
            elif seq not in doomed:
                rewrites[seq] = _unchanged(view, seq)._replace(body=piece_body(piece, kept))
        filters = [
            (each, body) for each in stored.visible(view) if (body := each.without(view, self._is_erased))
        ]
        bodies = self._events | log.with_body(view, log.mentioning(view, doomed))
        if doomed or not redact:
            # The filters of a removed subscription may have what is erased.
            bodies |= stored.removed(view)
        for seq, _, actor, event in log.read(view, self._events):
            if (bare := without_body(view, event)) is not event:
                rewrites[seq] = Rewrite(seq, actor, jsontext.dumps(bare.header()))
        bodies = (bodies | {named.filters_at for named, _ in filters}) - log.erased_among(view, bodies)
        if redact:
            rewrites |= _redacted(naming, redact, rewrites, bodies | doomed.keys())
        redacted = [record for record in records.by_seqs(view, rewrites) if record.seq not in doomed]
        triples = sum(
            len(set(lines_in(piece.stored_triples)).difference(_lines_left(piece, rewrites, doomed)))
            for piece in (*doomed.values(), *redacted)
            if not piece.header["id"]
        )
        return Changes(
            [doomed[seq] for seq in sorted(doomed)],
            redacted,
            bodies,
            list(rewrites.values()),
            [named.event(FiltersRedacted, body=body) for named, body in filters],
            triples,
            len(bodies | rewrites.keys() - doomed.keys() - {record.seq for record in redacted}),
        )

    def carry_out(self, tx: Transaction, changes: Changes, redact: Redact | None = None) -> None:
        doomed, rewrites, base = [record.seq for record in changes.erased], changes.rewrites, tx.head
        if not (doomed or changes.bodies or rewrites):
            return
        retirement.restore_dependants(tx, doomed)
        tx.append(changes.filters)
        if redact:
            rewrites = [*rewrites, *_redacted(timeline.sealed(tx, base), redact, {}, ()).values()]
        bodies = changes.bodies | redaction.outdated(tx, rewrites, [*doomed, *changes.bodies])
        redacted = tuple(record.seq for record in changes.redacted)
        event = erasure.Erased(ids=self._ids, records=doomed, events=sorted(bodies), redacted=redacted)
        redaction.carry_out(tx, rewrites, event)

    def _is_erased(self, value: str, alone: Criteria) -> bool:
        """Whether a filter's value was named, or stands in erased records and in no other."""
        found = [
            record.seq for record, _ in matching(self._view, alone.but(history=True), len(self._records) + 1)
        ]
        return value in self._nodes or (bool(found) and all(seq in self._records for seq in found))


def _unchanged(view: View, seq: int) -> Rewrite:
    sealed = timeline.sealed_at(view, seq)
    return Rewrite(seq, sealed.actor, sealed.header)


def _redacted(
    events: Iterable[Sealed], redact: Redact, planned: dict[int, Rewrite], erased: Container[int]
) -> dict[int, Rewrite]:
    """What `redact` makes of the events, as the plan leaves them."""
    found = {}
    for event in events:
        # A replacement is a copy of the event that it is for, and goes when that changes again.
        if event.kind in erasure.REPLACEMENTS:
            continue
        before = planned.get(event.seq) or Rewrite(event.seq, event.actor, event.header)
        body = None if event.seq in erased else before.body or event.body
        if rewrite := redact(event._replace(header=before.header, body=body)):
            found[event.seq] = rewrite._replace(body=rewrite.body or before.body)
    return found


def _lines_left(piece: Record, rewrites: dict[int, Rewrite], erased: Container[int]) -> list[str]:
    body = None if piece.seq in erased else rewrites[piece.seq].body or piece.body
    return lines_in(Record(piece.seq, piece.received, piece.header, body).stored_triples)


def _versions(view: View, id: str, graph: str | None) -> list[Record]:
    """With its producer's exact duplicates that were merged into it, and a note under its earlier names."""
    found: dict[int, Record] = {}
    waiting = [(id, view.seq, graph)]
    while waiting:
        name, until, within = waiting.pop()
        fresh = {
            record.seq: record
            for record in records.versions(view, name)
            if record.seq <= until and record.seq not in found and within in (None, record.header["graph"])
        }
        found |= fresh
        owners = {record.header["owner"] for record in fresh.values()}
        for copy in records.linking_to(view, name, taint.MERGED) if fresh else ():
            header, is_near = copy.header, graph in (None, copy.header["graph"])
            is_own = header["kind"] == "document" or header["owner"] in owners
            if is_near and is_own and copy.standing.replaced_by == name:
                waiting.append((header["id"], copy.seq, header["graph"]))
    return list(found.values())


def _name(given: object) -> IRI:
    """Only a graph has a short name."""
    try:
        return record_id(given)
    except Invalid:
        if isinstance(given, str):
            return graph_iri(given, None)
        raise


def _still_about(view: View, iris: Collection[str]) -> tuple[IRI, ...]:
    found = (record for iri in iris for record, _ in matching(view, Criteria(subject=iri, history=True)))
    return tuple({IRI(record.header["id"]): None for record in found})


@contextmanager
def clearing(caller: Caller) -> Iterator[None]:
    """Around a write that erases, and the sweep that follows it."""
    ledger = caller.engine.ledger
    try:
        with sweeper(ledger, wait=True):
            yield
    except OSError as error:
        raise store_error(ledger.path, error) from None


def erase(caller: Caller, given: Sequence[str], graph: str | None) -> Erased:
    with caller.read() as view:
        view.access.require_operator("erase")
    ids = list(dict.fromkeys(_name(spelt_out(caller, each)) for each in given))
    within = None if graph is None else graph_iri(graph, None)

    def decide(tx: Transaction) -> tuple[int, int]:
        plan = Plan(tx, within)
        for id in ids:
            plan.add(id)
        plan.carry_out(tx, changes := plan.work_out())
        return len(changes.erased) + len(changes.redacted), changes.entries

    with clearing(caller):
        count, entries = caller.write(decide)
        # A read is also what makes this process drop its own copies.
        with caller.read() as view:
            left = _still_about(view, ids)
        return Erased(ids, count, sweep(caller.engine.ledger), entries, left)
