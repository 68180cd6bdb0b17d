"""The open branches, and what one of them changes."""

from __future__ import annotations

from graphknow.server.browser.page import Context, Visit


def branches(visit: Visit) -> Context:
    known = visit.kg.branches
    if name := visit.get("name"):
        return {"branch": known.get(name), "diff": known.diff(name)}
    return {"branch": None, "listed": known.list()}
