"""Finding one's way in a store."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Unpack

from graphknow.api.base import Part

if TYPE_CHECKING:
    from graphknow.features.overview.describing import Description
    from graphknow.features.overview.stats import Stats
    from graphknow.model.filters import Filters


class Overview(Part):
    def stats(self, graph: str | None = None) -> Stats:
        """The graphs, types, fields and producers of the live data that the caller may read, with counts."""
        from graphknow.features.overview.stats import stats

        return stats(self._caller, graph)

    def describe(self, iri: str, *, limit: int | None = 10, history: bool = False) -> Description:
        """A node's links in and out, with at most `limit` values for each predicate.

        A short name is that of an entity, else of an agent, else of a type.
        """
        from graphknow.features.overview.describing import describe

        return describe(self._caller, iri, limit, bool(history))

    def why_empty(
        self,
        sparql: str | None = None,
        params: Mapping[str, object] | None = None,
        **filters: Unpack[Filters],
    ) -> list[str]:
        """Sentences on why a query, or else `find` with these filters, gave nothing. There may be none.

        They name each type or field that nothing readable has, and suggest the nearest name.
        """
        from graphknow.features.overview import empty

        if sparql is None:
            return empty.of_find(self._caller, filters)
        return empty.of_query(self._caller, sparql, params, bool(filters.get("history")))
