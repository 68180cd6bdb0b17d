"""`get` and `find`, and the ids that calls are given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from heapq import merge
from itertools import groupby, islice, tee
from typing import TYPE_CHECKING, Any, cast

from graphknow.caller import Caller
from graphknow.errors import Conflict, Invalid, NotFound, shown
from graphknow.features.facts.given_ids import required_id
from graphknow.model.fact import Document, Fact, present
from graphknow.model.ids import is_short
from graphknow.model.iri import graph_iri, split_iris
from graphknow.model.record import Header, Record
from graphknow.model.standing import Status
from graphknow.model.times import Duration, format_time
from graphknow.store import records
from graphknow.store.view import View

if TYPE_CHECKING:
    from graphknow.model.filters import Criteria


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
    id, *place = split_iris(str(cursor)) or [""]
    if not place:
        return locate(view, id)
    for record in records.versions(view, required_id(id, "after")):
        if place == [record.header["graph"], format_time(record.header["time"])]:
            return record
    raise Invalid(f"after: {shown(cursor)} is the cursor of no record. Start again from the first page.")


def find(
    caller: Caller, filters: Mapping[str, Any], limit: int | None, after: object = None
) -> list[Fact | Document]:
    from graphknow.model.filters import read_limit

    most = read_limit(limit)
    with selecting(caller, filters) as (view, criteria, members):
        return [present(*each) for each in selected(view, criteria, members, most, after)]


@contextmanager
def selecting(
    caller: Caller, filters: Mapping[str, Any]
) -> Iterator[tuple[View, Criteria, list[str] | None]]:
    """Also gives all that is of the type, if inference adds anything to it."""
    from graphknow.features.facts import instances
    from graphknow.model.filters import read_filters

    with caller.read() as view:
        criteria = read_filters(filters, caller.agent, view.now)
        infers = view.policy.infer if caller.outlook.infer is None else caller.outlook.infer
        if not (infers and (criteria.type or criteria.subject)):
            yield view, criteria, None
            return
    criteria = instances.with_same_subjects(caller, criteria) if criteria.subject else criteria
    members = instances.inferred_members(caller, criteria) if criteria.type else None
    with caller.read() as view:
        yield view, criteria, members


def selected(
    view: View, criteria: Criteria, members: list[str] | None, limit: int | None, after: object = None
) -> Iterator[tuple[Record, Status]]:
    from graphknow.features.facts import instances
    from graphknow.store.find import matching

    among, for_cursor, for_any = tee(instances.places(view, criteria, members), 3)
    place = None if after is None else instances.cursor_place(for_cursor, after)
    last: Record | None
    if place:
        last = Record(place.seq, 0, cast("Header", {"time": place.time}), None)
    else:
        last = None if after is None else _cursor_record(view, after)
        place = instances.place_of(last) if last else None
    stated = matching(view, criteria, limit, last)
    if not any(for_any):
        return stated

    def order(found: tuple[Record, Status]) -> tuple[int, int, str]:
        return instances.order(instances.place_of(found[0]))

    both = merge(stated, instances.matching(view, criteria, among, place), key=order)
    return islice((next(same) for _, same in groupby(both, order)), limit)
