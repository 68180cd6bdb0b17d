"""`put` and `put_many`: documents are checked outside the lock, and stored by one commit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphknow.errors import Conflict, GraphknowError, Invalid, shown
from graphknow.features import ownership
from graphknow.features.admission import check_alone, check_in_place
from graphknow.features.documents.preparing import Prepared, Preparer, preparer
from graphknow.features.documents.versions import Outcome, retract_documents, store_versions
from graphknow.features.engine import Caller
from graphknow.features.evolution.rivals import rivals_of
from graphknow.features.preparing import same_content
from graphknow.features.rules import Rules, rules_of
from graphknow.jsonld.options import DEFAULTS, Options
from graphknow.ledger import records
from graphknow.ledger.transaction import Transaction
from graphknow.model.collector import paused_collector
from graphknow.model.fact import Document
from graphknow.model.iri import record_id
from graphknow.model.record import Record
from graphknow.model.result import Result
from graphknow.model.times import Duration

_CHUNK = 1000


class PutDocument(Document):
    """A document, and what `put` did: its `outcome`, and a sentence for each thing that was `dropped`."""

    __slots__ = ("dropped", "outcome")
    outcome: Outcome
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


def _refuse_first(refusals: Mapping[int, str]) -> None:
    if refusals:
        raise Invalid(refusals[min(refusals)], min(refusals))


def _check(rules: Rules, batch: Sequence[Prepared]) -> None:
    _refuse_first(check_alone(rules, [pending for each in batch for pending in each.pendings]))


def _store(
    tx: Transaction, rules: Rules, batch: Sequence[Prepared], graph_was_named: bool
) -> list[tuple[Outcome, Record]]:
    chunks = [batch[start : start + _CHUNK] for start in range(0, len(batch), _CHUNK)]
    results = []
    for chunk in chunks:
        if not rules.hold_in(tx):
            _check(rules_of(tx), chunk)
        results += store_versions(tx, chunk, graph_was_named)
    # Only now, so that a document may link to one that comes later in the batch.
    new = [each for each, (outcome, _) in zip(batch, results, strict=True) if outcome != "unchanged"]
    for start in range(0, len(new), _CHUNK):
        pendings = [pending for each in new[start : start + _CHUNK] for pending in each.pendings]
        _refuse_first(check_in_place(tx, pendings))
    return results


def put(
    caller: Caller, given: object, graph: str | None, options: Options, wait: Duration | None
) -> PutDocument:
    making = preparer(caller, graph, options)
    prepared = making.prepare(given)

    def decide(tx: Transaction) -> PutDocument:
        tx.claim(making.graph)
        ((outcome, record),) = _store(tx, making.rules, [prepared], graph is not None)
        if "links" in record.header:
            record = records.by_seq(tx, record.seq)
        document = PutDocument(record, tx.status(record))
        document.outcome, document.dropped = outcome, prepared.dropped
        document.conflicts = rivals_of(tx, record)
        if len(tx.access.readable) > 1:
            document.also_in = ownership.other_graphs(tx, record.header)
        return document

    try:
        _check(making.rules, [prepared])
        return caller.write(decide, wait)
    except GraphknowError as error:
        raise type(error)(error.cause) from None


def _staged(making: Preparer, documents: Iterable[object]) -> tuple[list[Prepared], int]:
    """The checked documents, and how many more were repeats of them."""
    by_id: dict[str, Prepared] = {}
    repeats = 0
    for position, given in enumerate(documents):
        try:
            if isinstance(given, GraphknowError):
                raise given
            prepared = making.prepare(given, position)
            document = prepared.document
            first = by_id.setdefault(document.header["id"], prepared).document
            if first is not document:
                if not same_content(document, Record(0, 0, first.header, first.body)):
                    raise Conflict(f"@id: {first.header['id']} stands twice, with other content. Keep one.")
                repeats += 1
        except GraphknowError as error:
            raise type(error)(error.cause, position) from None
    batch = list(by_id.values())
    for start in range(0, len(batch), _CHUNK):
        _check(making.rules, batch[start : start + _CHUNK])
    return batch, repeats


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
    making = preparer(caller, graph, options)
    with paused_collector(reading=documents):
        batch, repeats = _staged(making, documents)
    leaving = {record_id(id, "retract") for id in retract} - {each.document.header["id"] for each in batch}
    dropped = [Dropped(each.document.position, cause) for each in batch for cause in each.dropped]

    def decide(tx: Transaction) -> Put:
        if batch or making.graph in tx.access.readable:
            tx.claim(making.graph)
        retracted = retract_documents(tx, making.graph, leaving)
        count = [outcome for outcome, _ in _store(tx, making.rules, batch, graph is not None)].count
        if then:
            then(tx)
        return Put(count("added"), count("replaced"), count("unchanged") + repeats, retracted, dropped)

    with paused_collector():
        return caller.write(decide, wait)
