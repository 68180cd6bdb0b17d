"""The one way round the view's filter. pyproject.toml lists who may import it, and why."""

from __future__ import annotations

from collections.abc import Collection

from graphknow.store.records import as_json
from graphknow.store.view import View


def unfiltered(view: View) -> View:
    """The same reading, with every record in it but those of other branches."""
    whole = as_agent(view, None)
    whole.filters = False
    return whole


def everything(view: View) -> View:
    """The same reading, with the records of all branches too."""
    whole = unfiltered(view)
    whole.all_branches = True
    return whole


def as_agent(view: View, agent: str | None) -> View:
    """The same reading, as another caller has it."""
    other = view.at(view.seq, view.now)
    other.agent, other.filters = agent, True
    return other


def _those(view: View, iris: Collection[str], *places: str) -> set[str]:
    found = " OR ".join([f"EXISTS (SELECT 1 FROM {place})" for place in places])
    sql = f"SELECT value FROM json_each(?) WHERE {found}"
    return {iri for (iri,) in view.db.execute(sql, (as_json(iris),))}


def stored(view: View, ids: Collection[str]) -> set[str]:
    """Those of the ids that any record has had."""
    return _those(view, ids, "records WHERE id = value")


def mentioned(view: View, ids: Collection[str]) -> set[str]:
    """Those of the ids that any record has had, described or linked to, or that were registered."""
    named = "names WHERE iri = value", "links WHERE target = value", "elsewhere WHERE iri = value"
    return _those(view, ids, "records WHERE id = value", *named)
