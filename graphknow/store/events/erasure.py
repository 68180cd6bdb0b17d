"""The events that remove content for good, or replace it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from graphknow.store import events, records
from graphknow.store.events import Description, Event, Logged, event
from graphknow.store.indexes import content, indexing
from graphknow.store.records import AMONG, as_json

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction
    from graphknow.store.view import View


@event("erasure.erased")
class Erased(Event):
    """The bodies of these records go, and those of these other events. `ids` are records and graphs.

    The `redacted` records stay, as the replacements just before this event have them.
    """

    RECONFIGURES = True
    ids: list[str]
    records: list[int]
    events: list[int]
    redacted: Sequence[int] = ()
    pruned: bool = False
    # Another follows at once, so the indexes are compacted only then.
    continued: bool = False

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        db, bodies = tx.db, [*self.records, *self.events]
        # These go first, since forgetting a merge files claims anew.
        for logged in events.numbered(tx, self.events):
            logged.event.forget(tx, logged.seq)
        doomed = list(records.by_seqs(tx, self.records))
        content.remove(tx, doomed)
        if not self.continued:
            indexing.compact(db)
        db.execute(f"UPDATE events SET body = NULL, salt = NULL WHERE seq {AMONG}", (as_json(bodies),))
        # One that only redacts enters itself, since a new row is what calls for a sweep of the files.
        rows = [(seq, at.seq) for seq in (*bodies, *[at.seq] * (not bodies))]
        db.executemany("INSERT OR IGNORE INTO erased VALUES (?, ?)", rows)
        for record in doomed:
            if record.standing.retired != "replaced":
                was = (record.standing.retired or "expired") if self.pruned else None
                records.restate(tx, record, record.standing._replace(retired="erased", pruned=was), at.seq)
        db.execute("INSERT INTO epochs VALUES (?)", (at.seq,))

    def concerns(self) -> Sequence[int]:
        return [*self.records, *self.redacted]

    def names(self, view: View) -> Iterable[str | None]:
        return self.ids

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return True

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        for numbers, action in (
            (self.records, "pruned" if self.pruned else "erased"),
            (self.redacted, "redacted"),
        ):
            headers = (record.header for record in records.by_seqs(view, numbers))
            for id, graph in dict.fromkeys((header["id"], header["graph"]) for header in headers):
                yield Description(
                    action
                    if id or graph in self.ids
                    else f"{action.replace('redacted', 'erased')} triples in",
                    id or graph,
                    graph,
                )
        if not self.concerns() and view.agent is None:
            yield Description("erased notes, intents or registered entries")


@event("erasure.header_rewritten")
class HeaderRewritten(Event):
    """The body has the new actor, body hash and header of an earlier event, each on a line.

    That event keeps its chain hash. `link` is the one that it would have had with this content.
    """

    SQL = ("INSERT INTO rewritten VALUES (:event, 0, :seq)",)
    event: int
    link: str


@event("erasure.body_rewritten")
class BodyRewritten(Event):
    """The body is the new salt and body of an earlier event. It stands apart, to be erased with that."""

    SQL = ("INSERT INTO rewritten VALUES (:event, 1, :seq)",)
    event: int


REPLACEMENTS = (HeaderRewritten.KIND, BodyRewritten.KIND)
