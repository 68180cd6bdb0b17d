"""Finding one's way in a store."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Unpack

from graphknow.declaration import Arg, History, Node, OneGraph, Params, Part, reads

if TYPE_CHECKING:
    from graphknow.features.overview.describe import Description
    from graphknow.features.overview.health import Health
    from graphknow.features.overview.stats import Stats
    from graphknow.model.filters import Filters


class OverviewApi(Part):
    @reads
    def whoami(self) -> dict[str, str | None]:
        """The caller's `agent`, which is None for the operator, and its `role`."""
        from graphknow.features.permissions.agents import list_agents

        agent = self._caller.agent
        roles = (each.role for each in list_agents(self._caller) if each.iri == agent)
        return {"agent": agent, "role": next(roles, None)}

    @reads
    def stats(self, graph: OneGraph = None) -> Stats:
        """The graphs, types, fields and producers of the live data that the caller may read, with counts."""
        from graphknow.features.overview.stats import stats

        return stats(self._caller, graph)

    @reads
    def describe(
        self,
        iri: Node,
        *,
        limit: Annotated[int | None, Arg("At most this many values for each predicate.")] = 10,
        history: History = False,
    ) -> Description:
        """A node's links in and out, with at most `limit` values for each predicate.

        A short name is tried as an entity, an agent and a type, in that order.
        """
        from graphknow.features.overview.describe import describe

        return describe(self._caller, iri, limit, bool(history))

    @reads
    def why_empty(
        self,
        sparql: Annotated[str | None, Arg("The query that gave nothing.")] = None,
        params: Params = None,
        **filters: Unpack[Filters],
    ) -> list[str]:
        """Explains why a query, or `find` with these filters, returned nothing. The list may be empty.

        It names each type or field that no readable record has, and suggests the nearest name.
        """
        from graphknow.features.overview import hints

        if sparql is None:
            return hints.of_find(self._caller, filters)
        return hints.of_query(self._caller, sparql, params, bool(filters.get("history")))

    @reads
    def health(
        self, check: Annotated[str | None, Arg("Only this check, with all its offenders.")] = None
    ) -> Health:
        """Measures the facts that the caller may read against the policy's limits."""
        from graphknow.features.overview.health import health

        return health(self._caller, check)
