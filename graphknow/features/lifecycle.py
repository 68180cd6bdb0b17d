"""What a producer does with a record after writing it: publish, retract, reaffirm."""

from __future__ import annotations

from collections.abc import Callable

from graphknow.check.gate import Candidate
from graphknow.errors import Invalid, shown
from graphknow.features import ownership
from graphknow.features.engine import Caller
from graphknow.features.evolution.rivals import rivals_of
from graphknow.features.intents import guard
from graphknow.features.reading import locate
from graphknow.features.rules import rules_of
from graphknow.ledger import records
from graphknow.ledger.events import Event
from graphknow.ledger.neighbourhood import Neighbourhood
from graphknow.ledger.transaction import Transaction
from graphknow.model import jsontext
from graphknow.model.fact import Document, Fact
from graphknow.model.record import Record
from graphknow.model.record_rdf import record_text, relation_line
from graphknow.model.times import Duration


def event_about(record: Record, kind: str, body: bytes | None = None, **header: object) -> Event:
    """`erase` finds the bodies to delete by the `record` in their headers."""
    named = {"record": record.seq, "id": record.header["id"], "graph": record.header["graph"]}
    return Event(kind, named | header, body)


def note_body(note: object, field: str) -> bytes | None:
    """Free text as the body of an event."""
    if note is None or note == "":
        return None
    if not isinstance(note, str):
        raise Invalid(f"{field}: expected text, not {shown(note)}.")
    return str(jsontext.capture({field: note})[0][field]).encode()


def _change(
    caller: Caller,
    id: object,
    graph: str | None,
    action: str,
    event_for: Callable[[Transaction, Record], Event | None],
    wait: Duration | None = None,
    check: Callable[[Transaction, Record], None] | None = None,
) -> Fact | Document:
    def decide(tx: Transaction) -> Fact | Document:
        record = locate(tx, id, graph)
        ownership.require_producer(tx.access, record, action)
        if event := event_for(tx, record):
            guard(tx, record.header["graph"], ownership.touched_by(record.header, record.detail))
            tx.append([event])
            record = records.by_seq(tx, record.seq)
            if check:
                check(tx, record)
        changed = tx.present(record)
        changed.conflicts = rivals_of(tx, record)
        return changed

    return caller.write(decide, wait)


def _check_published(tx: Transaction, record: Record) -> None:
    """Others have written without seeing the draft, so what was checked when it was added may not hold."""
    header, detail = record.header, record.detail
    if "link" in detail:
        ownership.check_relation(tx, header, detail["subject"], relation_line(detail, record.content))
    candidate = Candidate(header["id"], record_text(record, tx.status(record)), "subjects" in detail)
    if refusals := rules_of(tx).gate.check([candidate], Neighbourhood(tx)):
        raise Invalid(f"{header['id']} stays a draft: {refusals[0]}")


def publish(caller: Caller, id: object, graph: str | None, wait: Duration | None) -> Fact | Document:
    def event_for(tx: Transaction, record: Record) -> Event | None:
        if not record.standing.draft:
            return None
        if reason := tx.status(record).reason:
            raise Invalid(f"{record.header['id']}: this draft is {reason}. Add a new fact.")
        # Others could not see that its id was taken.
        describers = list(records.describing(tx, [record.header["id"]], live=True))
        if record.header["kind"] == "fact":
            ownership.check_undescribed(tx, record.header["owner"], describers, record.header["id"])
        return event_about(record, "records.published", replaces=ownership.superseded_by(tx, record.header))

    return _change(caller, id, graph, "publish", event_for, wait, _check_published)


def retract(
    caller: Caller, id: object, reason: str | None, graph: str | None, wait: Duration | None
) -> Fact | Document:
    note = note_body(reason, "reason")

    def event_for(tx: Transaction, record: Record) -> Event | None:
        if record.standing.retired == "retracted":
            return None
        return event_about(record, "records.retired", note, reason="retracted")

    return _change(caller, id, graph, "retract", event_for, wait)


def reaffirm(caller: Caller, id: object, note: str | None, graph: str | None) -> Fact | Document:
    body = note_body(note, "note")

    def event_for(tx: Transaction, record: Record) -> Event | None:
        falls = sorted({taint.fell for taint in tx.status(record).taints})
        return event_about(record, "records.reaffirmed", body, falls=falls) if falls else None

    return _change(caller, id, graph, "reaffirm", event_for)
