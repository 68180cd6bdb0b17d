"""Finds the pieces of loaded RDF, and what else a graph holds, without reading any body."""

from __future__ import annotations

from collections.abc import Collection

from graphknow.ledger.records import AMONG, as_json
from graphknow.ledger.view import View

_UNLISTED = "records r NOT INDEXED WHERE seq > (SELECT seq FROM listed)"
# A document's nested @graph is kept as pieces too, but they are the document's.
_IS_LOADED = (
    "r.kind = 'rdf' AND (SELECT json_extract(CAST(header AS TEXT), '$.is_part') FROM events e "
    "WHERE e.seq = r.seq) IS NULL"
)


def pieces(view: View, graph: str, owner: str | None = None) -> list[int]:
    """The live pieces of a graph: everybody's, or just `owner`'s."""
    rows = view.db.execute(
        f"SELECT seq FROM records r INDEXED BY records_of_rdf WHERE graph = ? AND {_IS_LOADED} "
        "AND retired IS NULL AND owner = coalesce(?, owner)",
        (graph, owner),
    )
    return [seq for (seq,) in rows]


def describers(view: View, subjects: Collection[str]) -> list[tuple[int, bool, str, str]]:
    """The unretired records that are or describe the nodes: number, whether loaded RDF, graph and owner."""
    return view.db.execute(
        f"SELECT seq, {_IS_LOADED}, graph, owner FROM records r WHERE retired IS NULL AND seq IN ("
        "SELECT record FROM json_each(?1) CROSS JOIN names ON iri = value AND link = 0 UNION ALL "
        "SELECT seq FROM json_each(?1) j CROSS JOIN records r ON r.id = j.value)",
        (as_json(subjects),),
    ).fetchall()


def in_graphs(view: View, graphs: Collection[str], *, with_rdf: bool = True) -> list[int]:
    """Every record that the graphs have ever held."""
    where = f"graph {AMONG}" + ("" if with_rdf else f" AND NOT ({_IS_LOADED})")
    rows = view.db.execute(
        f"SELECT seq FROM records r WHERE layout IS NOT NULL AND {where} "
        f"UNION ALL SELECT seq FROM {_UNLISTED} AND {where}",
        (as_json(graphs),) * 2,
    )
    return sorted(seq for (seq,) in rows if seq <= view.seq)


def has_changed(view: View, graphs: Collection[str], since: int) -> bool:
    """Whether an event after `since` added or changed a record in one of the graphs."""
    changed = "SELECT seq FROM records WHERE seq > ?1 UNION ALL SELECT record FROM past WHERE until > ?1"
    found = f"SELECT 1 FROM records WHERE seq IN ({changed}) AND +graph IN (SELECT value FROM json_each(?2))"
    return view.db.execute(found, (since, as_json(graphs))).fetchone() is not None


def grantees(view: View, graph: str) -> list[str]:
    return [agent for (agent,) in view.db.execute("SELECT agent FROM grants WHERE graph = ?", (graph,))]
