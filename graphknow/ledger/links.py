"""The links between facts, read against their direction."""

from __future__ import annotations

from collections.abc import Callable, Collection

from graphknow.ledger.view import View

_ANY_MERGE = "SELECT 1 FROM links WHERE relation = 'merged_into' LIMIT 1"


def any_merge(view: View) -> bool:
    return view.db.execute(_ANY_MERGE).fetchone() is not None


def incoming(view: View, relations: Collection[str]) -> Callable[[str], list[tuple[str, int]]]:
    """A function from an id to the relation and number of each record that names it, whoever may read it."""
    if set(relations) == {"merged_into"} and not any_merge(view):
        return lambda id: []
    among = ", ".join("?" * len(relations))
    sql = f"SELECT relation, record FROM links WHERE target = ? AND record <= ? AND relation IN ({among})"
    execute, rest = view.db.execute, (view.seq, *relations)
    return lambda id: execute(sql, (id, *rest)).fetchall()
