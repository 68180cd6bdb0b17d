"""The overview and its parts."""

from __future__ import annotations

from contextlib import suppress

from graphknow.errors import Conflict, NotFound
from graphknow.server.browser.nodes import original_of
from graphknow.server.browser.page import Context, Visit
from graphknow.server.browser.paging import in_order
from graphknow.server.browser.template_helpers import agent_name, type_name

# Health reads every fact. Past this many, the overview waits until it is asked.
CHECKED_UNASKED = 20_000
_FEED = 10


def overview(visit: Visit) -> Context:
    context = counts(visit) | feed(visit)
    return context | {"checks_unasked": context["stats"].facts <= CHECKED_UNASKED}


def counts(visit: Visit) -> Context:
    """A row of a ranking is a name, its URL, a count and a remark."""
    stats, url = visit.kg.stats(), visit.url
    roles = {agent.iri: agent.role for agent in visit.kg.agents.list()}
    types: list[tuple[str, str, int, str | None]] = [
        (type_name(t.type), url("/search", type=t.type), t.facts + t.documents, None) for t in stats.types
    ]
    types += [(type_name(iri), url("/node", id=iri), count, "in RDF") for iri, count in stats.classes.items()]
    agents = [
        (agent_name(iri), url("/node", id=iri), stats.producers.get(iri, 0), roles.get(iri))
        for iri in {**stats.producers, **roles}
    ]
    graphs = [
        (g.graph, url("/node", id=g.graph), g.facts + g.documents, g.triples and f"+ {g.triples:,} triples")
        for g in sorted(stats.graphs, key=lambda g: -(g.facts + g.documents + g.triples))
    ]
    rankings = {"Types": types, "Agents": agents, "Graphs": graphs}
    # Unlike the stats, the list that it leads to has the old versions of documents.
    return {"stats": stats, "deprecated": visit.kg.count(state="deprecated"), "rankings": rankings}


def suggestions(visit: Visit) -> Context:
    """For the filters of search, which do not wait for them."""
    stats = visit.kg.stats()
    types, graphs = [each.type for each in stats.types], [each.graph for each in stats.graphs]
    return {"options": {"type": types, "producer": list(stats.producers), "graph": graphs}}


def feed(visit: Visit) -> Context:
    return {"entries": visit.kg.log(limit=_FEED)}


def checks(visit: Visit) -> Context:
    return {"health": visit.kg.health()}


def offenders(visit: Visit) -> Context:
    """Of one check. `type`, `field` and `producer` choose among its lines."""
    kg, name = visit.kg, visit.required("check")
    lines = [
        check
        for check in kg.health(name).checks
        if all(visit.get(key) in (None, getattr(check, key)) for key in ("type", "field", "producer"))
    ]
    ids = sorted({id for check in lines for id in check.offenders})
    page, records = in_order(visit, lambda _: ids, str), {}
    for id in page.items if name != "silent" else ():
        with suppress(NotFound, Conflict):
            records[id] = kg.get(id)
    originals = {id: original_of(kg, each) for id, each in records.items()} if name == "duplicates" else {}
    return {"lines": lines, "page": page, "records": records, "originals": originals}
