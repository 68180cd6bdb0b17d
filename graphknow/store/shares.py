"""Shares: their events, and the shares and reads that a caller may know of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from graphknow.model import jsontext
from graphknow.model.iri import IRI
from graphknow.model.results.sharing import AuditEntry, Share, field_paths
from graphknow.model.times import format_time, to_datetime
from graphknow.store.events import Description, Event, Logged, event
from graphknow.store.view import View

_READ = """INSERT INTO share_reads SELECT :seq, s.seq,
(SELECT coalesce(max(number), 0) + 1 FROM share_reads WHERE share = s.seq), {}
FROM shares s WHERE id = :share"""


@dataclass(frozen=True, kw_only=True)
class ShareEvent(Event):
    """`source` lends `node`, which stands in `graph`, to `target`."""

    share: str
    node: str
    graph: str
    source: str
    target: str

    def names(self, view: View) -> Iterable[str | None]:
        return self.share, self.node

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return view.access.audits or view.agent in (self.source, self.target)

    def _described(self, action: str, **more: object) -> Description:
        parties = {"share": self.share, "source": self.source, "target": self.target}
        return Description(action, self.node, self.graph, parties | more)


@event("shares.created")
class ShareCreated(ShareEvent):
    """The body is the frame."""

    SQL = (
        "INSERT INTO shares VALUES (:seq, :share, :node, :graph, :source, :target, :form, :expires, NULL)",
    )
    record: int
    form: str
    expires: int

    def concerns(self) -> Sequence[int]:
        return [self.record]

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield self._described("shared", form=self.form, expires=format_time(self.expires))


@event("shares.resolved")
class ShareResolved(ShareEvent):
    SQL = (_READ.format(":version"),)
    version: int

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield self._described("read the shared")


@event("shares.denied")
class ShareDenied(ShareEvent):
    SQL = (_READ.format("NULL"),)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield self._described("was refused the shared")


@event("shares.revoked")
class ShareRevoked(ShareEvent):
    SQL = ("UPDATE shares SET revoked = :seq WHERE id = :share",)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield self._described("revoked the share of")


E = TypeVar("E", bound=ShareEvent)

_COLUMNS = "s.seq, s.id, node, graph, source, target, form, c.time, expires, c.body, r.seq, r.time, r.actor"
_EVENTS = "CROSS JOIN events c ON c.seq = s.seq LEFT JOIN events r ON r.seq = revoked AND revoked <= :seq"
_READ_EVENT = "CROSS JOIN events e ON e.seq = d.seq"

# An audit entry, after its time and its event: they put it in order.
Placed = tuple[int, int, AuditEntry]


class Loan(NamedTuple):
    """A share as the ledger keeps it. `frame` is None once the record is erased."""

    seq: int
    id: str
    node: str
    graph: str
    source: str
    target: str
    form: str
    created: int
    expires: int
    frame: bytes | None
    revoked: int | None = None
    revoked_at: int = 0
    revoked_by: str = ""

    def state(self, now: int) -> str:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires <= now else "erased" if self.frame is None else "active"

    @property
    def fields(self) -> tuple[str, ...] | None:
        return None if self.form == "whole" else field_paths(jsontext.loads(self.frame or b"{}"))

    def event(self, kind: type[E], **fields: Any) -> E:
        return kind(
            share=self.id, node=self.node, graph=self.graph, source=self.source, target=self.target, **fields
        )

    def share(self, now: int) -> Share:
        return Share(
            *(IRI(self.id), IRI(self.node), IRI(self.source), IRI(self.target), self.form, self.fields),
            *(to_datetime(self.created), to_datetime(self.expires), self.state(now)),
        )

    def entry(
        self, name: str, event_type: str, time: int, by: str | None, version: int | None = None
    ) -> AuditEntry:
        about = IRI(self.id), IRI(self.node), IRI(self.source), IRI(self.target)
        fields = self.fields if event_type in ("Created", "Resolved") else None
        return AuditEntry(
            IRI(f"{self.id}/{name}"),
            event_type,
            to_datetime(time),
            *about,
            *(IRI(by) if by else None, self.form, fields, version),
        )

    def milestones(self, now: int) -> Iterator[Placed]:
        """Its creation and its end. Expiry is no event: it follows from the clock."""
        yield self.created, self.seq, self.entry("created", "Created", self.created, self.source)
        if self.revoked:
            yield (
                self.revoked_at,
                self.revoked,
                self.entry("revoked", "Revoked", self.revoked_at, self.revoked_by),
            )
        elif self.expires <= now:
            yield self.expires, 0, self.entry("expired", "Expired", self.expires, None)


class Selection(NamedTuple):
    """A condition on `shares s`, with its parameters."""

    where: str
    values: Mapping[str, Any]


def lent_to(agent: str, iri: str) -> Selection:
    """`iri` is a share's own, or that of what it lends."""
    where = "(s.id = :iri AND +target = :agent) OR (node = :iri AND target = :agent)"
    return Selection(where, {"iri": iri, "agent": agent})


def unexpired_in(graph: str, source: str | None) -> Selection:
    """Those of one lender, or of any."""
    where = "source = :source AND +expires > :now" if source else "expires > :now"
    return Selection(f"{where} AND graph = :graph AND revoked IS NULL", {"graph": graph, "source": source})


def changed_between(before: View, after: View) -> Selection:
    """The shares whose milestones may differ in the two views."""
    early, late = sorted((before.now, after.now))
    where = (
        "s.seq IN (SELECT seq FROM shares WHERE seq > :old "
        "UNION ALL SELECT seq FROM shares WHERE revoked > :old "
        "UNION ALL SELECT seq FROM shares WHERE expires > :early AND expires <= :late)"
    )
    return Selection(where, {"old": before.seq, "early": early, "late": late})


def known(view: View, iri: str | None = None, agent: str | None = None) -> Selection:
    """The shares that the caller may know of: all for an auditor, else those that it took part in."""
    # With an IRI, the plus keeps SQLite from walking all of an agent's shares.
    party = "(+source = {0} OR +target = {0})" if iri else "(source = {0} OR target = {0})"
    conditions = [
        *(["(s.id = :iri OR node = :iri)"] if iri else []),
        *([party.format(":agent")] if agent else []),
        *([] if view.access.audits else [party.format(":caller")]),
    ]
    return Selection(" AND ".join(conditions) or "1", {"iri": iri, "agent": agent, "caller": view.agent})


EVERY = Selection("1", {})


def _rows(view: View, sql: str, selection: Selection, **more: object) -> Iterator[Any]:
    return view.db.execute(sql, {**selection.values, "seq": view.seq, "now": view.now, **more})


def loans(view: View, selection: Selection) -> Iterator[Loan]:
    """In no order."""
    sql = f"SELECT {_COLUMNS} FROM shares s {_EVENTS} WHERE ({selection.where}) AND +s.seq <= :seq"
    return map(Loan._make, _rows(view, sql, selection))


def reads(view: View, selection: Selection = EVERY, after: int = 0) -> Iterator[Placed]:
    """The entries for the reads, granted or refused, that came after event `after`."""
    tables = "share_reads d CROSS JOIN shares s" if after else "shares s CROSS JOIN share_reads d"
    sql = (
        f"SELECT d.seq, number, version, e.time, {_COLUMNS} FROM {tables} ON d.share = s.seq {_READ_EVENT} "
        f"{_EVENTS} WHERE ({selection.where}) AND d.seq > :after AND d.seq <= :seq"
    )
    for seq, number, version, time, *columns in _rows(view, sql, selection, after=after):
        loan = Loan._make(columns)
        yield (
            time,
            seq,
            loan.entry(f"read/{number}", "Resolved" if version else "Denied", time, loan.target, version),
        )
