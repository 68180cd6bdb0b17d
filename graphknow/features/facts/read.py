"""`get` and `find`, and the ids that calls are given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Conflict, Invalid, NotFound, shown
from graphknow.features.facts.given_ids import required_id
from graphknow.model.fact import Document, Fact, present
from graphknow.model.ids import is_short
from graphknow.model.iri import graph_iri
from graphknow.model.record import Record
from graphknow.model.times import Duration, format_time
from graphknow.store import records
from graphknow.store.view import View


def locate(view: View, id: object, graph: str | None = None) -> Record:
    """The record that the caller means. What it may not read is NotFound, like what is not there."""
    if is_short(id):
        # It loads the text indexes, which most calls do without.
        from graphknow.store.short_ids import full_id

        id = full_id(view, id)
    iri = required_id(id, "id")
    found = records.by_id(view, iri)
    if graph is not None:
        wanted = graph_iri(graph, view.agent)
        found = [record for record in found if record.header["graph"] == wanted]
    whole = [record for record in found if record.body]
    if len(whole) > 1:
        graphs = ", ".join(sorted(record.header["graph"] for record in whole))
        raise Conflict(f"{iri} stands in several graphs: {graphs}. Choose one with graph= (--graph).")
    if not whole:
        how = "pruned" if all(record.standing.pruned for record in found) else "erased"
        raise NotFound(f"{iri} was {how}." if found else f"there is no fact or document {iri}. Check the id.")
    return whole[0]


def get(caller: Caller, id: object, graph: str | None, wait: Duration | None = None) -> Fact | Document:
    try:
        with caller.read() as view:
            return view.present(locate(view, id, graph))
    except NotFound as error:
        missing = error
    from graphknow.features.shares.borrow import borrowed

    if is_short(id) or (lent := borrowed(caller, id, graph, wait)) is None:
        raise missing
    return lent


def _cursor_record(view: View, cursor: object) -> Record:
    """It may have been retired or replaced since, and keeps its place."""
    id, *place = str(cursor).split() or [""]
    if not place:
        return locate(view, id)
    for record in records.versions(view, required_id(id, "after")):
        if place == [record.header["graph"], format_time(record.header["time"])]:
            return record
    raise Invalid(f"after: {shown(cursor)} is the cursor of no record. Start again from the first page.")


def find(
    caller: Caller, filters: Mapping[str, Any], limit: int | None, after: object = None
) -> list[Fact | Document]:
    from graphknow.model.filters import read_filters, read_limit
    from graphknow.store.find import matching

    with caller.read() as view:
        criteria = read_filters(filters, caller.agent, view.now)
        last = None if after is None else _cursor_record(view, after)
        return [present(*each) for each in matching(view, criteria, read_limit(limit), last)]
