"""`put` and `put_many`: each document takes the place of its earlier version."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Conflict, Denied, Invalid, shown
from graphknow.features.conflicts.rivals import rivals_of
from graphknow.features.documents.prepare import preparer_for, same_version
from graphknow.features.entities.new_names import resembling
from graphknow.features.facts.given_ids import given_id
from graphknow.jsonld.options import DEFAULTS, Options
from graphknow.model.fact import Document
from graphknow.model.iri import COMMON_GRAPH, compact
from graphknow.model.record import Record
from graphknow.model.result import Result
from graphknow.model.times import Duration
from graphknow.store import records
from graphknow.store.transaction import Transaction
from graphknow.store.unfiltered import unfiltered
from graphknow.store.view import View
from graphknow.write import ownership, retirement
from graphknow.write.validation import Pending, Rules
from graphknow.write.writer import Admission, Batch, Outcome

PutOutcome = Literal["added", "replaced", "unchanged"]


class PutDocument(Document):
    """A document, and what `put` did: its `outcome`, and a sentence for each thing that was `dropped`."""

    __slots__ = ("dropped", "outcome")
    outcome: PutOutcome
    dropped: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "outcome": self.outcome, "dropped": list(self.dropped)}


class Dropped(NamedTuple):
    """`position` counts from 0."""

    position: int
    cause: str


@dataclass(frozen=True, slots=True)
class Put(Result):
    added: int
    replaced: int
    unchanged: int
    retracted: int
    dropped: list[Dropped]


class DocumentAdmission(Admission):
    def __init__(self, graph_was_named: bool) -> None:
        self.graph_was_named = graph_was_named
        self._replacing: set[int] = set()

    def outcome(self, outcome: Outcome) -> PutOutcome:
        if not outcome.is_stored:
            return "unchanged"
        return "replaced" if outcome.pending.position in self._replacing else "added"

    def prepare_again(self, rules: Rules, pending: Pending) -> Pending:
        pending.text = pending.as_record().stored_triples
        return pending

    def stored_already(self, tx: Transaction, pending: Pending, namesakes: list[Record]) -> Record | None:
        old = _earlier_version(pending, namesakes)
        if old is None or old.header["kind"] != "document" or old.standing.retired == "retracted":
            return None
        parts = _parts_of(tx, old)
        is_whole = old.standing.retired or not any(part.standing.retired for part in parts)
        return old if is_whole and same_version(pending, [*parts, old]) else None

    def authorise(self, tx: Transaction, pending: Pending, namesakes: list[Record] | None) -> list[Record]:
        header, old = pending.header, _earlier_version(pending, namesakes or [])
        for record in namesakes or ():
            if record is old or (record.body and tx.sees(record)):
                _require_editable(tx, record, record is old)
        for each in (*pending.parts, pending):
            tx.claim(each.header["graph"])
            if subjects := [subject for subject in each.detail["subjects"] if subject != header["id"]]:
                ownership.check_subjects(tx, header, subjects, each.as_record().stored_triples)
        _guard(tx, [*pending.parts, *([old, *_parts_of(tx, old)] if old else ())])

        # An earlier attempt at this write may have set them.
        header.pop("replaces", None)
        header.pop("corrects", None)
        header["owner"], header["time"] = tx.access.actor, tx.now
        ownership.check_id(tx.agent, header["id"])
        if old is None:
            return []
        header["replaces"] = [old.seq]
        if old.standing.fell is not None and not pending.has_content_of(old):
            header["corrects"] = True
        if header["graph"] == COMMON_GRAPH:
            # The operator's correction does not take a document from its owner.
            header["owner"] = old.header["owner"]
        if old.standing.retired != "retracted" and not old.standing.pruned:
            self._replacing.add(pending.position)
        return [old]


def _earlier_version(pending: Pending, namesakes: list[Record]) -> Record | None:
    return next((record for record in namesakes if record.header["graph"] == pending.header["graph"]), None)


def _parts_of(view: View, document: Record) -> list[Record]:
    """The pieces of RDF that its nested @graphs put in other graphs, which the caller may no longer read."""
    numbers = document.header.get("parts")
    return list(records.by_seqs(unfiltered(view), numbers)) if numbers else []


def _guard(tx: Transaction, touched: Iterable[Pending | Record]) -> None:
    for each in touched:
        ownership.guard(tx, each.header["graph"], ownership.touched_by(each.header, each.detail))


def _require_editable(tx: Transaction, record: Record, replaced: bool) -> None:
    header = record.header
    id = header["id"]
    if record.body is None and not record.standing.pruned:
        raise Conflict(f"@id: {id} was erased, and its id stays taken. Give the document another.")
    if header["kind"] == "fact":
        raise Conflict(
            f"@id: {id} is a fact's id, and facts never change. Give the document another, "
            "and link to the fact."
        )
    if not ownership.may_edit(tx.access, record):
        raise Denied(
            f"@id: {id} is a document of {compact(header['owner'])} in {header['graph']}, and only its owner "
            "changes it. Choose another id, or keep shared documents in a team graph."
        )
    for part in _parts_of(tx, record) if replaced else ():
        if not part.standing.retired and part.header["graph"] not in tx.access.writable:
            raise Denied(
                f"@id: {id} has triples in {part.header['graph']}, where {compact(tx.access.actor)} may not "
                "write. Ask its creator for `graphs grant`."
            )


def retract_documents(tx: Transaction, graph: str, ids: Iterable[str]) -> int:
    """Retracts the documents of `graph` with these ids, and tells how many there were."""
    found = [
        record
        for namesakes in records.by_ids(tx, set(ids)).values()
        for record in namesakes
        if record.header["graph"] == graph and record.body and record.standing.retired != "retracted"
    ]
    for record in found:
        _require_editable(tx, record, True)
        _guard(tx, [record, *_parts_of(tx, record)])
    retirement.retract(tx, found)
    return len(found)


def put(
    caller: Caller, given: object, graph: str | None, options: Options, wait: Duration | None
) -> PutDocument:
    preparer = preparer_for(caller, graph, options)
    pending, dropped = preparer.prepare(given)

    def decide(tx: Transaction) -> PutDocument:
        admission = DocumentAdmission(graph is not None)
        [[outcome]] = batch.outcomes(tx, admission)
        record = records.by_seq(tx, outcome.record.seq) if tx.has_restated else outcome.record
        document = PutDocument(record, tx.status(record))
        document.outcome, document.dropped = admission.outcome(outcome), dropped
        document.conflicts = rivals_of(tx, record)
        document.similar = resembling(tx, [record] * outcome.is_stored)
        if len(tx.access.readable) > 1:
            document.also_in = ownership.other_graphs(tx, record.header)
        return document

    with closing(Batch(preparer.rules, caller.engine.ledger.path, of_one=True)) as batch:
        batch.stage([given], lambda *_: pending)
        return caller.write(decide, wait)


def put_many(
    caller: Caller,
    documents: Iterable[object],
    graph: str | None = None,
    options: Options = DEFAULTS,
    *,
    retract: Iterable[str] = (),
    wait: Duration | None = None,
    then: Callable[[Transaction], None] | None = None,
) -> Put:
    """One commit, all or nothing, which `then` may add to.

    An id in `retract` that the graph lacks, or that is put, is passed over.
    """
    for name, items in (("documents", documents), ("retract", retract)):
        if isinstance(items, Mapping | str | bytes) or not isinstance(items, Iterable):
            raise Invalid(f"{name}: expected a list, not {shown(items)}. For one document, use put.")
    preparer = preparer_for(caller, graph, options)
    firsts: dict[str, Record] = {}
    dropped: list[Dropped] = []

    def prepare(given: object, position: int) -> Pending:
        pending, causes = preparer.prepare(given, position)
        id = pending.header["id"]
        if id not in firsts:
            firsts[id] = pending.as_record()
            dropped.extend(Dropped(position, cause) for cause in causes)
        elif not pending.has_content_of(firsts[id]):
            raise Conflict(f"@id: {id} stands twice, with other content. Keep one.")
        return pending

    def decide(tx: Transaction) -> Put:
        if preparer.graph in tx.access.readable:
            tx.claim(preparer.graph)
        retracted = retract_documents(tx, preparer.graph, leaving)
        admission = DocumentAdmission(graph is not None)
        count = Counter(admission.outcome(each) for chunk in batch.outcomes(tx, admission) for each in chunk)
        if then:
            then(tx)
        return Put(count["added"], count["replaced"], count["unchanged"], retracted, dropped)

    with closing(Batch(preparer.rules, caller.engine.ledger.path)) as batch:
        batch.stage(documents, prepare)
        leaving = {given_id(caller, id, "retract") for id in retract} - firsts.keys()
        return caller.write(decide, wait)
