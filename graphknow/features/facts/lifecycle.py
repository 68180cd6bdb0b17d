"""What a producer does with a record after writing it: publish, retract, reaffirm."""

from __future__ import annotations

from collections.abc import Callable

from graphknow.caller import Caller
from graphknow.errors import Invalid, shown
from graphknow.features.conflicts.rivals import rivals_of
from graphknow.features.facts.read import locate
from graphknow.model import jsontext
from graphknow.model.fact import Document, Fact
from graphknow.model.record import Record
from graphknow.model.record_rdf import record_text, relation_line
from graphknow.model.times import Duration
from graphknow.store import records
from graphknow.store.events.records import Published, Reaffirmed
from graphknow.store.neighbourhood import Neighbourhood
from graphknow.store.transaction import Transaction
from graphknow.validation.gate import Candidate
from graphknow.write import ownership, retirement
from graphknow.write.validation import rules_of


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
    change: Callable[[Transaction, Record], None],
    wait: Duration | None = None,
) -> Fact | Document:
    def decide(tx: Transaction) -> Fact | Document:
        record = locate(tx, id, graph)
        ownership.require_producer(tx.access, record, action)
        change(tx, record)
        if tx.head > tx.base:
            ownership.guard_record(tx, record)
            record = records.by_seq(tx, record.seq)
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


def publish_draft(tx: Transaction, record: Record) -> None:
    if not record.is_draft:
        return
    if reason := tx.status(record).reason:
        raise Invalid(f"{record.header['id']}: this draft is {reason}. Add a new fact.")
    # Others could not see that its id was taken.
    ownership.check_undescribed(tx, record.header)
    replaces = [each.seq for each in ownership.superseded_by(tx, record.header, record.detail)]
    tx.append([Published.of(record, replaces=replaces)])
    record = records.by_seq(tx, record.seq)
    retirement.restore_dependants(tx, replaces, record)
    _check_published(tx, record)


def publish(caller: Caller, id: object, graph: str | None, wait: Duration | None) -> Fact | Document:
    return _change(caller, id, graph, "publish", publish_draft, wait)


def retract(
    caller: Caller, id: object, reason: str | None, graph: str | None, wait: Duration | None
) -> Fact | Document:
    note = note_body(reason, "reason")

    def change(tx: Transaction, record: Record) -> None:
        if record.standing.retired != "retracted":
            retirement.retract(tx, [record], note)

    return _change(caller, id, graph, "retract", change, wait)


def reaffirm(caller: Caller, id: object, note: str | None, graph: str | None) -> Fact | Document:
    body = note_body(note, "note")

    def change(tx: Transaction, record: Record) -> None:
        if falls := sorted({taint.fell for taint in tx.taints(record)}):
            tx.append([Reaffirmed.of(record, falls=falls, body=body)])

    return _change(caller, id, graph, "reaffirm", change)
