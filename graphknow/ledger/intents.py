"""Finds the intents that hold, whoever may read them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from graphknow.ledger.events import Event
from graphknow.ledger.records import AMONG, as_json
from graphknow.ledger.view import View

_SELECT = """SELECT taken, graph, iri, holder, first.time, until, until - last.time, first.body FROM intents i
CROSS JOIN events first ON first.seq = taken CROSS JOIN events last ON last.seq = i.seq"""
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
    purpose: bytes | None

    def event(self, name: str, **header: object) -> Event:
        return Event(f"intents.{name}", {"graph": self.graph, "iri": self.iri, **header})


def any_in(view: View, graph: str) -> bool:
    return view.db.execute(_ANY, (graph, view.now)).fetchone() is not None


def holding(view: View, graphs: Iterable[str], iris: Iterable[str] | None = None) -> list[Hold]:
    """The intents in these graphs, or just those on `iris`, oldest first."""
    where, values = f"graph {AMONG}", [as_json(graphs), view.now]
    if iris is None:
        where += " AND until > ?"
    else:
        # The plus keeps SQLite from walking every intent of the graph by time.
        where += f" AND +until > ? AND iri {AMONG}"
        values.append(as_json(iris))
    if view.is_past:
        where += " AND i.seq <= ? AND (ended IS NULL OR ended > ?)"
        values += [view.seq, view.seq]
    else:
        where += " AND ended IS NULL"
    return sorted(map(Hold._make, view.db.execute(f"{_SELECT} WHERE {where}", values)))
