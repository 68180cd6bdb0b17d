"""An entity's links as a drawing. The address names the neighbours whose own links are drawn too."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from graphknow.errors import Invalid
from graphknow.model.context import GK, PROV, RDF, SAME_AS
from graphknow.model.iri import IRI, is_derived, split_iris
from graphknow.server.browser.page import Context, Visit, stored_query
from graphknow.server.browser.sugiyama import lay_out

MOST_EXPANDED = 30
# The most that one expansion adds.
_NEW_NODES = 16


class Link(NamedTuple):
    """A triple. Its object may be a value. `within` is the type of the facts whose payloads have it."""

    subject: IRI
    predicate: IRI
    object: Any
    is_inferred: bool = False
    within: IRI | None = None


def _asked(visit: Visit, query: str, node: IRI, **options: Any) -> set[Link]:
    rows = visit.kg.query(stored_query(query), {"node": node}, **options)
    ends = ({name: node if value is None else value for name, value in row.items()} for row in rows)
    return {Link(row["subject"], row["property"], row["object"], within=row.get("type")) for row in ends}


def triples_of(visit: Visit, node: IRI) -> list[Link]:
    """Those that hold at the menu's time, stated or inferred. None is about the inside of a record."""
    stated = _asked(visit, "links", node, valid_at=visit.valid_at, infer=False)
    inferred = visit.kg.rules.inferred(node, valid_at=visit.valid_at)
    found = [*stated, *(Link(*triple, is_inferred=True) for triple in inferred)]
    names = {node, *visit.kg.entities.get(node).aliases}

    def is_shown(link: Link) -> bool:
        ends = [end for end in (link.subject, link.object) if isinstance(end, IRI)]
        is_alias = link.predicate == SAME_AS and names.issuperset(ends)
        return not (is_alias or any(map(is_derived, ends)))

    return sorted(filter(is_shown, found), key=lambda link: (link.is_inferred, *map(str, link)))


def _links_of(visit: Visit, node: IRI) -> list[Link]:
    """Each predicate and direction takes its turn, so that a large one does not crowd out the rest."""
    then = visit.valid_at or visit.now
    in_payloads = sorted(_asked(visit, "payload_links", node, valid_at=then, scenario="", infer=False))
    groups: dict[tuple[IRI, bool], list[Link]] = {}
    for link in dict.fromkeys([*triples_of(visit, node), *in_payloads]):
        subject, predicate, object, *_ = link
        # Lineage has a drawing of its own, and a class stands in its member's box.
        is_elsewhere = predicate.startswith((PROV, GK)) or (predicate == RDF + "type" and subject == node)
        if isinstance(object, IRI) and subject != object and not is_derived(object) and not is_elsewhere:
            groups.setdefault((predicate, subject == node), []).append(link)
    return list(filter(None, chain.from_iterable(zip_longest(*groups.values()))))


def _expand(visit: Visit, node: IRI, numbers: dict[IRI, int], totals: dict[IRI, int]) -> Iterator[Link]:
    links, most = _links_of(visit, node), len(numbers) + _NEW_NODES
    totals[node] = len(links)
    for link in links:
        other = link.object if link.subject == node else link.subject
        if other in numbers or len(numbers) < most:
            numbers.setdefault(other, len(numbers))
            yield link


def neighbourhood(visit: Visit) -> Context:
    start, expanded = visit.kg.entities.get(visit.required("id")).iri, split_iris(visit["expand"])
    if len(expanded) > MOST_EXPANDED:
        raise Invalid(
            f"expand: at most {MOST_EXPANDED} neighbours are expanded. Open one, and go on from it."
        )
    numbers, totals, links = {start: 0}, dict[IRI, int](), list[Link]()
    for node in dict.fromkeys([start, *map(IRI, expanded)]):
        if node in numbers:
            links += _expand(visit, node, numbers, totals)
    links = list(dict.fromkeys(links))
    # One arrow stands for all the links between two nodes.
    arrows: dict[tuple[int, int], list[Link]] = {}
    for link in links:
        ends = numbers[link.subject], numbers[link.object]
        arrows.setdefault(ends[::-1] if ends[::-1] in arrows else ends, []).append(link)
    labels = {
        row["node"]: row
        for row in visit.kg.query(stored_query("labels"), {"nodes": list(numbers)}, infer=False)
    }
    nodes = [
        {
            "iri": node,
            "label": labels[node]["label"] if node in labels else None,
            "type": labels[node]["type"] if node in labels else None,
            "links": [link for link in links if node in (link.subject, link.object)],
            "total": totals.get(node),
        }
        for node in numbers
    ]
    return {
        "nodes": nodes,
        "arrows": arrows,
        "layout": lay_out(len(nodes), list(arrows), is_labelled=True),
        "inferred": [link for link in links if link.is_inferred],
        "may_expand": len(expanded) < MOST_EXPANDED,
    }
