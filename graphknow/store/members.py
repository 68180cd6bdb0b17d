"""Lists the graphs, the grants and the registered agents, whoever may read them."""

from __future__ import annotations

from collections.abc import Iterable

from graphknow.model.iri import IRI
from graphknow.model.results.sharing import Agent
from graphknow.store.records import AMONG, as_json
from graphknow.store.view import View


def creators(view: View, graphs: Iterable[str]) -> dict[str, str]:
    """Who created each of those graphs that the view has."""
    made = "SELECT iri, creator FROM branch_graphs WHERE branch = ? UNION ALL SELECT iri, creator FROM graphs"
    sql = f"SELECT * FROM ({made} WHERE since <= ?) WHERE iri {AMONG}"
    return dict(view.db.execute(sql, (view.branch, view.seq, as_json(graphs))))


def grants_on(view: View, graph: str) -> dict[str, str]:
    """Today's level of each agent that has a grant."""
    return dict(view.db.execute("SELECT agent, level FROM grants WHERE graph = ? ORDER BY agent", (graph,)))


def agents(view: View, only: str | None = None) -> list[Agent]:
    rows = view.db.execute(
        "SELECT iri, role, body, max(a.seq) FROM agents a CROSS JOIN events e ON e.seq = a.seq "
        f"WHERE a.seq <= :seq {'AND iri = :only' if only else ''} GROUP BY iri ORDER BY iri",
        {"seq": view.seq, "only": only},
    )
    return [Agent(IRI(iri), role, body and body.decode()) for iri, role, body, _ in rows]
