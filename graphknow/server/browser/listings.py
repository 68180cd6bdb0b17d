"""The pages that are a filtered list: the log, conflicts, the sharing audit and the registry."""

from __future__ import annotations

from graphknow.errors import Invalid
from graphknow.server.browser.drawing import Context, beside_form
from graphknow.server.browser.visit import Visit

_CONFLICTS = 10
_SHARES = 20


def log(visit: Visit) -> Context:
    chosen = {name: visit.get(name) for name in ("since", "until", "actor", "kind", "graph")}
    return beside_form(lambda: {"page": visit.page(visit.kg.log(**chosen, limit=visit.limit()))})


def conflicts(visit: Visit) -> Context:
    def gather() -> Context:
        known = visit.kg.conflicts
        if id := visit.get("id"):
            return {"page": visit.page([known.get(id)], _CONFLICTS)}
        found = known.list(
            visit.get("type"),
            visit.get("subject"),
            status=visit.get("status") or "open",
            possible=not visit["declared"],
            limit=visit.limit(_CONFLICTS),
        )
        return {"page": visit.page(found, _CONFLICTS)}

    return beside_form(gather)


def sharing(visit: Visit) -> Context:
    def gather() -> Context:
        shares, iri, agent = visit.kg.shares, visit.get("iri"), visit.get("agent")
        audit = shares.audit(iri, agent, since=visit.get("since"), until=visit.get("until"))
        active = shares.list(iri, agent)
        return {"page": visit.page(audit[::-1]), "shares": active[:_SHARES], "active": len(active)}

    return beside_form(gather)


def registry(visit: Visit) -> Context:
    known, history = visit.kg.registry, bool(visit["history"])

    def gather() -> Context:
        limit = visit.limit()
        if sum(bool(visit[name]) for name in ("duplicates", "type", "namespace")) > 1:
            raise Invalid(
                "the registry is listed by namespace, by type, or by duplicates. Choose one of them."
            )
        if visit["duplicates"]:
            found = known.duplicates(limit=limit, history=history)
        elif type := visit.get("type"):
            found = known.by_type(type, limit=limit, history=history)
        else:
            found = known.by_namespace(visit["namespace"].strip() or "*", limit=limit, history=history)
        return {"page": visit.page(found)}

    return {"namespaces": known.namespaces(), **beside_form(gather)}
