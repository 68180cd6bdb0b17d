"""`count`: how many records pass the filters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphknow.caller import Caller
from graphknow.features.facts.instances import places
from graphknow.features.facts.read import selected, selecting
from graphknow.model.filters import Criteria, read_limit
from graphknow.store.find import matching
from graphknow.store.indexes import census
from graphknow.store.view import View

# The census tells these apart without reading a record.
_IN_CENSUS = {"type", "producer", "graph", "history", "state"}
_AT_ONCE = 20_000


def count(caller: Caller, filters: Mapping[str, Any], limit: object) -> int:
    most = read_limit(limit)
    with selecting(caller, filters) as (view, criteria, members):
        if any(places(view, criteria, members)):
            return sum(1 for _ in selected(view, criteria, members, most))
        is_plain = criteria.keys() <= _IN_CENSUS and criteria.state in (None, "deprecated")
        total = _from_census(view, criteria) if is_plain else _read(view, criteria, most)
    return total if most is None else min(total, most)


def _from_census(view: View, criteria: Criteria) -> int:
    graphs = [criteria.graph] if criteria.graph else view.access.readable
    return sum(
        group.size
        for group in census.groups(view, graphs, "history" in criteria, sampled=False)
        if (not criteria.state if group.live else criteria.history)
        and criteria.type in (None, *group.types)
        and criteria.producer in (None, group.producer)
    )


def _read(view: View, criteria: Criteria, most: int | None) -> int:
    """A page at a time, so that a large store is never in memory whole."""
    total, last = 0, None
    while size := _AT_ONCE if most is None else min(_AT_ONCE, most - total):
        page = [record for record, _ in matching(view, criteria, size, last)]
        total += len(page)
        if len(page) < size:
            break
        last = page[-1]
    return total
