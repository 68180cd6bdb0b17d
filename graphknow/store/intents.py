"""Write intents: their events, and which of them hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from graphknow.model.times import format_time
from graphknow.store import records
from graphknow.store.events import Description, Event, InGraph, Logged, event, read_event
from graphknow.store.records import AMONG, as_json
from graphknow.store.unfiltered import unfiltered
from graphknow.store.view import View

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction

_THIS = "graph = :graph AND node = :node AND ended IS NULL"
_END = f"UPDATE intents SET ended = :seq WHERE {_THIS}"


@dataclass(frozen=True, kw_only=True)
class IntentEvent(InGraph):
    """`node` is the digest of an IRI. The body has that IRI, and on a second line the purpose."""

    node: str = ""
    # Format 1 had the IRI here, and only the purpose in the body.
    iri: str | None = None

    @property
    def subject(self) -> str | None:
        return self.iri or (self.node and self.body and self.body.partition(b"\n")[0].decode()) or None

    @property
    def note(self) -> str | None:
        purpose = self.body.partition(b"\n")[2] if self.body and self.node else self.body
        return purpose.decode() if purpose else None

    def _node(self, view: View) -> str:
        return self.node or view.digest(self.iri)

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        self._run(tx, at, node=self._node(tx))

    def names(self, view: View) -> Iterable[str | None]:
        return (self._node(view),)

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        """An intent on one's own draft must not give the draft away."""
        if self.subject is None:
            return at.actor == view.agent
        namesakes = (each for each in records.by_id(unfiltered(view), self.subject) if not view.sees(each))
        hidden = {(each.header["owner"], each.header["graph"]) for each in namesakes}
        return super().is_shown(view, at) and (at.actor, self.graph) not in hidden


@event("intents.taken")
class IntentTaken(IntentEvent):
    SQL = _END, "INSERT INTO intents VALUES (:seq, NULL, :seq, :graph, :node, :actor, :until)"
    until: int
    # If the IRI is a record's id.
    record: int | None = None

    def concerns(self) -> Sequence[int]:
        return [self.record] if self.record else []

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description(
            "took an intent on", self.subject, self.graph, {"until": format_time(self.until)}, self.note
        )


@event("intents.renewed")
class IntentRenewed(IntentEvent):
    SQL = (
        f"INSERT INTO intents SELECT :seq, :seq, taken, graph, node, holder, :until "
        f"FROM intents WHERE {_THIS}",
        _END,
        "UPDATE intents SET ended = NULL WHERE seq = :seq",
    )
    until: int

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description(
            "renewed the intent on", self.subject, self.graph, {"until": format_time(self.until)}
        )


@event("intents.released")
class IntentReleased(IntentEvent):
    SQL = (_END,)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("released the intent on", self.subject, self.graph)


E = TypeVar("E", bound=IntentEvent)

# An intent ends when it is erased.
_SELECT = """SELECT holder, until, until - last.time,
taken, first.time, first.actor, first.kind, first.header, first.body FROM intents i
CROSS JOIN events first ON first.seq = taken CROSS JOIN events last ON last.seq = i.seq
WHERE first.body IS NOT NULL"""
_ANY = "SELECT 1 FROM intents WHERE graph = ? AND until > ? AND ended IS NULL LIMIT 1"


class Hold(NamedTuple):
    """An intent. `taken` is the event that began it, and stays the same when it is renewed."""

    taken: int
    graph: str
    iri: str
    holder: str
    since: int
    until: int
    ttl: int
    purpose: str | None

    def event(self, view: View, kind: type[E], **fields: Any) -> E:
        return intent_event(view, kind, self.graph, self.iri, **fields)


def intent_event(view: View, kind: type[E], graph: str, iri: str, purpose: bytes = b"", **fields: Any) -> E:
    return kind(graph=graph, node=view.digest(str(iri)), body=b"%b\n%b" % (iri.encode(), purpose), **fields)


def _hold(holder: str, until: int, ttl: int, *taken: Any) -> Hold:
    seq, since, _, event = read_event(*taken)
    return Hold(seq, event.graph, event.subject, holder, since, until, ttl, event.note)


def any_in(view: View, graph: str) -> bool:
    return view.db.execute(_ANY, (graph, view.now)).fetchone() is not None


def holding(view: View, graphs: Iterable[str], iris: Iterable[str] | None = None) -> list[Hold]:
    """The intents in these graphs, or just those on `iris`, oldest first."""
    where, values = f"graph {AMONG}", [as_json(graphs), view.now]
    if iris is None:
        where += " AND until > ?"
    else:
        # The plus keeps SQLite from walking every intent of the graph by time.
        where += f" AND +until > ? AND node {AMONG}"
        values.append(as_json(view.digest(str(iri)) for iri in iris))
    if view.is_past:
        where += " AND i.seq <= ? AND (ended IS NULL OR ended > ?)"
        values += [view.seq, view.seq]
    else:
        where += " AND ended IS NULL"
    return sorted(_hold(*row) for row in view.db.execute(f"{_SELECT} AND {where}", values))
