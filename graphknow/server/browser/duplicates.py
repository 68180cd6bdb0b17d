"""What may be there twice: facts that say the same, and names that may be one entity."""

from __future__ import annotations

from graphknow.server.browser.page import Context, Visit, beside_form

_SHOWN = 20


def copies(visit: Visit) -> Context:
    def gather() -> Context:
        groups = visit.kg.duplicates(visit.get("type"), near=visit.flag("near"))
        return {"groups": groups[:_SHOWN], "count": len(groups)}

    return beside_form(gather)


def namesakes(visit: Visit) -> Context:
    entities = visit.kg.entities
    return {"proposals": entities.proposals(limit=_SHOWN), "candidates": entities.similar(limit=_SHOWN)}
