"""The events that make names one entity, and part them again. Only a body has a name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from graphknow.model import jsontext
from graphknow.store.aliases import Aliases
from graphknow.store.events import Description, Event, Logged, event
from graphknow.store.indexes import claims

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction
    from graphknow.store.view import View


def _change(tx: Transaction, alias: str, seq: int, statement: str, values: tuple[object, ...]) -> None:
    """Runs a statement that gives a name another canonical one, and files its claims under that."""
    aliases = Aliases(tx.db, seq, seq)
    with claims.refiled(tx, aliases.below(alias), aliases):
        tx.db.execute(statement, values)


def _names(view: View, merge: int) -> tuple[str, str] | None:
    """The alias and the name that it was merged into, unless they are erased."""
    row = view.db.execute("SELECT alias, parent FROM aliases WHERE since = ?", (merge,)).fetchone()
    return (row[0], row[1]) if row else None


@event("entities.merged")
class Merged(Event):
    """The body is two canonical names, the first of which becomes an alias, and maybe a note.

    `nodes` are the digests of the names.
    """

    RECONFIGURES = True
    nodes: list[str]

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        if self.body:
            alias, into, *_ = jsontext.loads(self.body)
            _change(tx, alias, at.seq, "INSERT INTO aliases VALUES (?, NULL, ?, ?)", (at.seq, alias, into))

    @property
    def note(self) -> str | None:
        return next(iter(jsontext.loads(self.body or b"[]")[2:]), None)

    def forget(self, tx: Transaction, seq: int) -> None:
        if names := _names(tx, seq):
            _change(tx, names[0], tx.seq, "DELETE FROM aliases WHERE since = ?", (seq,))

    def names(self, view: View) -> Iterable[str | None]:
        return self.nodes

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return True

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        if names := _names(view, at.seq):
            yield Description("merged the name", names[0], None, {"into": names[1]}, self.note)


@event("entities.split")
class Split(Event):
    """Undoes the event `merge`. The body is a note."""

    RECONFIGURES = True
    merge: int
    nodes: list[str]

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        if names := _names(tx, self.merge):
            _change(
                tx, names[0], at.seq, "UPDATE aliases SET until = ? WHERE since = ?", (at.seq, self.merge)
            )

    def names(self, view: View) -> Iterable[str | None]:
        return self.nodes

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return True

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        if names := _names(view, self.merge):
            yield Description("split the name", names[0], None, {"from": names[1]}, self.note)
