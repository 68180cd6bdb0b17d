"""A write never widens its audience unless the caller says so.

Without `graph=` a write goes to the common graph. So it must name its graph if it continues anything that
stands elsewhere: a fact that it supersedes, a record or entry with its id, or a source's earlier load.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from graphknow.errors import Invalid
from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.record import Header, Record
from graphknow.store import events
from graphknow.store.events.sources import SourcePlaced
from graphknow.store.transaction import Transaction
from graphknow.store.view import View


def require_common(what: str, graphs: Iterable[str]) -> None:
    """For a write that named no graph, and continues what stands in `graphs`."""
    for graph in graphs:
        if graph != COMMON_GRAPH:
            raise Invalid(
                f"{what} is in {graph}. Say where this goes, with graph= (--graph): that graph, or "
                '"facts" to show it to every agent.'
            )


def check(header: Header, predecessors: Sequence[Record], namesakes: Sequence[Record], named: bool) -> None:
    """Raises unless the caller chose all the readers that the record gains. `namesakes` are newest first."""
    for record in predecessors:
        if record.is_draft and "draft" not in header:
            raise Invalid(
                f"supersedes: {record.header['id']} is a draft, which no other agent sees. Add its "
                "correction with draft=True (--draft), and publish that."
            )
    if named or header["graph"] != COMMON_GRAPH:
        return
    for record in predecessors:
        require_common(f"supersedes: {record.header['id']}", [record.header["graph"]])
    if namesakes:
        field = "fact_id" if header["kind"] == "fact" else "@id"
        require_common(f"{field}: {header['id']}", [namesakes[0].header["graph"]])


def place_source(tx: Transaction, name: str, graph: str, named: bool) -> None:
    """The caller loads a named source into `graph`."""
    key = "graph", tx.access.actor, name
    if not named and (last := place_of(tx, key)):
        require_common(f"{name} was loaded before, and", [last])
    # Most sources only ever go to the common graph, and need no event.
    if graph != COMMON_GRAPH or place_of(tx, key):
        set_place(tx, key, graph)


def place_of(view: View, key: Hashable) -> str | None:
    for placed in reversed(events.of_branch(view, SourcePlaced)):
        if placed.source == view.digest(key):
            return placed.place
    row = view.db.execute("SELECT place FROM source_places WHERE source = ?", (view.digest(key),)).fetchone()
    return row[0] if row else None


def set_place(tx: Transaction, key: Hashable, place: str) -> None:
    if place_of(tx, key) != place:
        tx.append([SourcePlaced(source=tx.digest(key), place=place)])
