"""The pages that are a list: search, the log, conflicts, sharing, the registry, branches and duplicates."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import partial
from typing import Any

from graphknow.api import operations
from graphknow.errors import Invalid
from graphknow.model.conditions import parse_value, parse_where
from graphknow.model.results.hit import Hit
from graphknow.model.results.location import Location
from graphknow.model.standing import STATES
from graphknow.server.browser.page import EXPECTED, Context, Visit, beside_form
from graphknow.server.browser.paging import MOST_COUNTED, PAGE_SIZE, Page, in_order, unseen
from graphknow.server.browser.template_helpers import instant

_CONFLICTS = 10
_SHARES = 20
_DUPLICATES = 20
_MOST_RECORDS = 10_000


def log(visit: Visit) -> Context:
    chosen: dict[str, Any] = {name: visit.get(name) for name in ("since", "until", "actor", "kind", "graph")}

    def gather() -> Context:
        read = partial(visit.kg.log, **chosen)
        return {
            "page": in_order(
                visit, lambda most: read(limit=most), lambda each: instant(each.time), descending=True
            )
        }

    return beside_form(gather)


def conflicts(visit: Visit) -> Context:
    def gather() -> Context:
        known = visit.kg.conflicts
        if id := visit.get("id"):
            return {"page": Page([known.get(id)], None, 1)}
        status: Any = visit.get("status") or "open"
        found = known.list(
            visit.get("type"), visit.get("subject"), status=status, possible=not visit["declared"]
        )
        return {"page": unseen(visit, found, lambda each: (each.id, each.graph), _CONFLICTS)}

    return beside_form(gather)


def sharing(visit: Visit) -> Context:
    def gather() -> Context:
        shares, iri, agent = visit.kg.shares, visit.get("iri"), visit.get("agent")
        audit = shares.audit(iri, agent, since=visit.get("since"), until=visit.get("until"))[::-1]
        page = in_order(visit, lambda _: audit, lambda each: instant(each.timestamp), descending=True)
        active = shares.list(iri, agent)
        return {"page": page, "shares": active[:_SHARES], "active": len(active)}

    return beside_form(gather)


def registry(visit: Visit) -> Context:
    known, history = visit.kg.registry, visit.flag("history")

    def read(most: int) -> list[Location]:
        if sum(bool(visit[name]) for name in ("duplicates", "type", "namespace")) > 1:
            raise Invalid(
                "the registry is listed by namespace, by type, or by duplicates. Choose one of them."
            )
        if visit["duplicates"]:
            return known.duplicates(limit=most, history=history)[:most]
        if type := visit.get("type"):
            return known.by_type(type, limit=most, history=history)
        return known.by_namespace(visit["namespace"] or "*", limit=most, history=history)

    def gather() -> Context:
        return {"page": in_order(visit, read, lambda at: f"{at.iri} {at.named_graph} {at.storage_layer}")}

    return {"namespaces": known.namespaces(), **beside_form(gather)}


def search(visit: Visit) -> Context:
    states = [("", "Any live one"), *((state, state.capitalize()) for state in STATES)]
    return {"states": states, **beside_form(lambda: _results(visit))}


def _results(visit: Visit) -> Context:
    kg, words, filters = visit.kg, visit["q"], _filters(visit)
    page = _matches(visit, words, filters) if words else _newest(visit, filters)
    hints = kg.why_empty(**filters) if not page.total and not (words and kg.find(limit=1, **filters)) else []
    return {"page": page, "hints": hints, "filters": filters, "named": _named(visit, words)}


def _matches(visit: Visit, words: str, filters: dict[str, Any]) -> Page[Hit]:
    hits = visit.kg.search(words, PAGE_SIZE, after=visit.get("after"), **filters)
    cursor = hits[-1].cursor if hits else None
    total = len(visit.kg.search(words, MOST_COUNTED + 1, **filters) if cursor or visit["after"] else hits)
    return Page(hits, cursor, min(total, MOST_COUNTED), total > MOST_COUNTED)


def _newest(visit: Visit, filters: dict[str, Any]) -> Page[Hit]:
    found = visit.kg.find(limit=PAGE_SIZE + 1, after=visit.get("after"), **filters)
    total = visit.kg.count(limit=_MOST_RECORDS + 1, **filters)
    hits = [Hit(each.id, 0, each.graph, each) for each in found[:PAGE_SIZE]]
    cursor = found[-2].cursor if len(found) > PAGE_SIZE else None
    return Page(hits, cursor, min(total, _MOST_RECORDS), total > _MOST_RECORDS)


def _named(visit: Visit, words: str) -> str | None:
    """What was typed, if it is the IRI of something."""
    with suppress(*EXPECTED):
        if words and " " not in words:
            kg = visit.kg
            subjects = (each.subject for each in kg.find(subject=words, history=True, limit=1))
            return next(subjects, None) or next(
                (at.iri for at in kg.registry.resolve(words, history=True)), None
            )
    return None


def _filters(visit: Visit) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    for name, parameter in operations.filters().items():
        if bool in parameter.types and visit.flag(name):
            chosen[name] = True
        elif bool not in parameter.types and (text := visit[name]):
            chosen[name] = text if str in parameter.types else parse_value(text)
    if conditions := [
        re.sub(r"=\s+", "=", each, count=1) if each[0] != "{" else each for each in visit.conditions
    ]:
        chosen["where"] = parse_where(conditions)
    return chosen


def branches(visit: Visit) -> Context:
    known = visit.kg.branches
    if name := visit.get("name"):
        return {"branch": known.get(name), "diff": known.diff(name)}
    return {"branch": None, "listed": known.list()}


def copies(visit: Visit) -> Context:
    def gather() -> Context:
        groups = visit.kg.duplicates(visit.get("type"), near=visit.flag("near"))
        return {"groups": groups[:_DUPLICATES], "count": len(groups)}

    return beside_form(gather)


def namesakes(visit: Visit) -> Context:
    entities = visit.kg.entities
    return {
        "proposals": entities.proposals(limit=_DUPLICATES),
        "candidates": entities.similar(limit=_DUPLICATES),
    }
