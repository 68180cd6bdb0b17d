"""Which graphs an agent may read and write. `view.py` adds the rules for drafts and state."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from graphknow.errors import Denied
from graphknow.model import jsontext
from graphknow.model.iri import (
    COMMON_GRAPH,
    COMPANION_GRAPHS,
    OPERATOR,
    PRIVATE_GRAPHS,
    SYSTEM_GRAPHS,
    compact,
    private_graph,
)
from graphknow.model.record import graph_key

EVERYONE = "*"
AUDITOR = "auditor"
ARBITER = "arbiter"


class Access(NamedTuple):
    """What one agent, or with `agent` None the operator, may do. The sets hold graphs that exist."""

    agent: str | None
    role: str | None
    readable: frozenset[str]
    writable: frozenset[str]
    # The readable graphs as JSON, for `graph IN (SELECT value FROM json_each(?))`.
    readable_json: str
    # In a branch, where nothing real changes, an agent may change whatever it can read.
    branch: int = 0

    def graph_keys(self, among: Iterable[str] | None = None) -> list[str]:
        """The `Record.graph_key` of whatever it may read in these graphs, or in any."""
        graphs = list(self.readable if among is None else self.readable.intersection(among))
        return graphs + [graph_key(graph, self.branch) for graph in graphs if self.branch]

    @property
    def graph_keys_json(self) -> str:
        return jsontext.dumps(self.graph_keys()).decode() if self.branch else self.readable_json

    @property
    def actor(self) -> str:
        return self.agent or OPERATOR

    @property
    def audits(self) -> bool:
        """Whether it reads the two system graphs."""
        return self.agent is None or self.role == AUDITOR

    @property
    def arbitrates(self) -> bool:
        """Whether it resolves conflicts."""
        return self.agent is None or self.role == ARBITER

    def require_operator(self, action: str) -> None:
        if self.agent is not None:
            raise Denied(f"only the operator may {action}. Open the store without an agent.")


def access_of(db: sqlite3.Connection, agent: str | None) -> Access:
    role = None
    if agent is None:
        levels = db.execute("SELECT iri, 'write' FROM graphs").fetchall()
    else:
        levels = db.execute(
            "SELECT iri, 'write' FROM graphs WHERE creator = ?1 UNION ALL "
            "SELECT graph, level FROM grants WHERE agent IN (?1, ?2)",
            (agent, EVERYONE),
        ).fetchall()
        latest = "SELECT role FROM agents WHERE iri = ? ORDER BY seq DESC LIMIT 1"
        (role,) = db.execute(latest, (agent,)).fetchone() or (None,)
    readable = frozenset({COMMON_GRAPH, *(graph for graph, _ in levels)})
    writable = frozenset({COMMON_GRAPH, *(graph for graph, level in levels if level == "write")})
    return Access(agent, role, readable, writable, jsontext.dumps(sorted(readable)).decode())


def access_in_branch(db: sqlite3.Connection, real: Access, branch: int) -> Access:
    """A graph that is first written in a branch is its creator's alone."""
    readable = set(real.readable)
    for graph, creator in db.execute("SELECT iri, creator FROM branch_graphs WHERE branch = ?", (branch,)):
        is_own, real_creator = real.agent in (None, creator), creator_of(db, graph)
        if real_creator is None and is_own:
            readable.add(graph)
        elif real_creator != creator and not is_own:
            # Another agent has since made a real graph of that name, and its grants must not open this one.
            readable.discard(graph)
    graphs = frozenset(readable)
    return Access(real.agent, real.role, graphs, graphs, jsontext.dumps(sorted(graphs)).decode(), branch)


def creator_of(db: sqlite3.Connection, graph: str) -> str | None:
    row = db.execute("SELECT creator FROM graphs WHERE iri = ?", (graph,)).fetchone()
    return row[0] if row else None


def check_may_create(db: sqlite3.Connection, access: Access, graph: str) -> None:
    """Raises Denied unless `graph`, which is not among the writable ones, is the caller's to start."""
    if graph in SYSTEM_GRAPHS or graph.startswith(COMPANION_GRAPHS):
        raise Denied(f"graph: only graphknow writes to {graph}. Choose another graph.")
    if graph.startswith(PRIVATE_GRAPHS) and (access.agent is None or graph != private_graph(access.agent)):
        raise Denied(f'graph: {graph} is for its own agent, who writes to it with graph="private".')
    in_branch = "SELECT 1 FROM branch_graphs WHERE branch = ? AND iri = ?"
    if creator_of(db, graph) is not None or db.execute(in_branch, (access.branch, graph)).fetchone():
        raise Denied(
            f"graph: {compact(access.actor)} may not write to {graph}. "
            "Ask its creator for `graphs grant`, or choose another graph."
        )
