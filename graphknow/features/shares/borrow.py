"""Reads through a share. Each is a write too: nothing is handed over until its audit entry is on disk.

An excerpt is a new record built from an allow-list, so no attribute has more.
"""

from __future__ import annotations

from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Conflict, NotFound
from graphknow.features.facts.given_ids import given_id
from graphknow.model import jsontext
from graphknow.model.context import PREFIXES
from graphknow.model.fact import Document, Fact, present
from graphknow.model.iri import OPERATOR, compact, graph_iri, record_id
from graphknow.model.record import Detail, Header, Record, pack
from graphknow.model.standing import Status
from graphknow.model.times import Duration, format_time
from graphknow.store import records, shares
from graphknow.store.shares import Loan, ShareDenied, ShareResolved
from graphknow.store.transaction import Transaction
from graphknow.store.unfiltered import as_agent
from graphknow.store.view import View

_REFERENCE = PREFIXES["share"] + "Reference"
_WIDTH = {"reference": 0, "fields": 1, "whole": 2}


def excerpt(view: View, loan: Loan, record: Record) -> Fact | Document:
    """Unless it is whole, its graph is the share, since a graph's name can tell much."""
    status = view.status(record)
    if loan.form == "whole":
        whole = Record(record.seq, record.received, record.header, record.body)
        return present(whole, _without_strangers(view, status))
    if loan.form == "reference":
        return _reference(loan, status)
    return _cut_down(loan, record, Status(status.state, status.confidence, status.reason))


def _without_strangers(view: View, status: Status) -> Status:
    """Its successor and the causes of its taint are other records, which the share does not lend."""
    successor = status.replaced_by if status.replaced_by and records.by_id(view, status.replaced_by) else None
    taints = tuple(taint for taint in status.taints if records.by_id(view, taint.cause))
    return status._replace(replaced_by=successor, taints=taints)


def _reference(loan: Loan, status: Status) -> Fact | Document:
    header = Header(
        kind="document",
        id=loan.node,
        graph=loan.id,
        type=_REFERENCE,
        owner=loan.source,
        time=loan.created,
        confidence=None,
    )
    body = pack({"types": [_REFERENCE]}, jsontext.dumps({"@id": loan.node}))
    state = "deprecated" if status.reason else "open"
    return present(Record(loan.seq, loan.created, header, body), Status(state, None, status.reason))


def _cut_down(loan: Loan, record: Record, status: Status) -> Fact | Document:
    from graphknow.jsonld.frames import apply_frame

    old, frame = record.header, jsontext.loads(loan.frame or b"{}")
    content = apply_frame(record.content, frame)
    # `apply_frame` takes this key for the frame's own context, but here the lender listed it as a field.
    if frame.get("@context") is True and "@context" in record.content:
        content = {"@context": record.content["@context"], **content}
    header = Header(
        kind=old["kind"],
        id=old["id"],
        graph=loan.id,
        type=old["type"],
        owner=old["owner"],
        time=old["time"],
        confidence=old["confidence"],
    )
    detail: Detail = {}
    document: dict[str, Any]
    if old["kind"] == "fact":
        document = {"fact_id": old["id"], "semantic_type": old["type"], "payload": content}
    else:
        document, detail["types"] = {"@id": old["id"], **content}, [old["type"]]
        # In a document, confidence is a field like any other.
        if "confidence" not in content:
            header["confidence"], status = None, status._replace(confidence=None)
    return present(Record(loan.seq, record.received, header, pack(detail, jsontext.dumps(document))), status)


def _loans(view: View, iri: str, graph: str | None) -> list[Loan]:
    """`graph` is what the borrower is shown as the graph: see `excerpt`."""
    found = list(shares.loans(view, shares.lent_to(view.access.actor, iri)))
    # Nobody gets in the way of a share by lending a record that bears its id.
    found = [loan for loan in found if loan.id == iri] or found
    return [loan for loan in found if graph in (None, loan.graph if loan.form == "whole" else loan.id)]


def _lent_record(view: View, loan: Loan) -> Record | None:
    """The present version of what was lent, as long as the lender could lend it again."""
    lender = as_agent(view, None if loan.source == OPERATOR else loan.source)
    if loan.graph not in lender.access.writable:
        return None
    here = (each for each in records.by_id(lender, loan.node) if each.header["graph"] == loan.graph)
    return next((record for record in here if record.body), None)


def _refusal(loan: Loan, now: int) -> NotFound:
    end = {
        "revoked": f"was revoked at {format_time(loan.revoked_at or 0)}",
        "expired": f"expired at {format_time(loan.expires)}",
    }.get(loan.state(now), "no longer lends anything")
    return NotFound(f"the share of {loan.node} {end}. Ask {compact(loan.source)} for another.")


def _read(caller: Caller, iri: str, graph: str | None, wait: Duration | None) -> Fact | Document:
    def decide(tx: Transaction) -> Fact | Document | NotFound:
        loans = _loans(tx, iri, graph)
        if not loans:
            raise NotFound(f"{iri} is not shared with {compact(tx.access.actor)}. See `shares list`.")
        active = [loan for loan in loans if loan.state(tx.now) == "active"]
        if len({loan.graph for loan in active}) > 1:
            choices = ", ".join(f"{loan.id} from {compact(loan.source)}" for loan in sorted(active))
            raise Conflict(f"different records are shared with you as {iri}. Resolve one of {choices}.")
        loan = max(active, key=lambda loan: (_WIDTH[loan.form], loan.seq)) if active else max(loans)
        record = _lent_record(tx, loan) if active else None
        if record is None:
            tx.append([loan.event(ShareDenied)])
            # Raising it here would roll its entry back.
            return _refusal(loan, tx.now)
        tx.append([loan.event(ShareResolved, version=record.version)])
        return excerpt(tx, loan, record)

    # A share lends the real record, and reading it is really audited.
    outcome = caller.outside().write(decide, wait)
    if isinstance(outcome, NotFound):
        raise outcome
    return outcome


def resolve(caller: Caller, iri: object, wait: Duration | None) -> Fact | Document:
    return _read(caller, given_id(caller, iri, "iri"), None, wait)


def borrowed(
    caller: Caller, id: object, graph: str | None = None, wait: Duration | None = None
) -> Fact | Document | None:
    """For `get`: what a share lends under this id. None if none ever did, or for a handle on the past."""
    if caller.agent is None or caller.as_of is not None:
        return None
    iri, wanted = record_id(id), None if graph is None else graph_iri(graph, caller.agent)
    with caller.read() as view:
        if not _loans(view, iri, wanted):
            return None
    return _read(caller, iri, wanted, wait)
