"""Why a triple holds, as a tree."""

from __future__ import annotations

from typing import Any

import pyoxigraph as ox

from graphknow.errors import Invalid
from graphknow.model.terms import to_python
from graphknow.server.browser.page import Context, Visit

_LINES = 300
_LEVELS = 12


def _term(text: str) -> Any:
    try:
        (quad,) = ox.parse(f"<urn:x> <urn:x> {text} .", ox.RdfFormat.N_TRIPLES)
    except (SyntaxError, ValueError):
        raise Invalid('object: expected an IRI as <...>, or a value as "...". Follow a link.') from None
    return to_python(quad.object)


def why(visit: Visit) -> Context:
    triple = visit.required("subject"), visit.required("predicate"), _term(visit.required("object"))
    proof = visit.kg.why(*triple, valid_at=visit.valid_at)
    lines = list(proof.branches())
    shown = [line for line in lines if line.level <= _LEVELS][:_LINES]
    # From the root down to the latest line, each node with those below it.
    path: list[Any] = [(proof.start, [])]
    for line in shown:
        path[line.level :] = [(line.node, [])]
        path[-2][1].append(path[-1])
    rules = [rule for rule in visit.kg.rules.list() if rule.name in proof.rules]
    return {"tree": path[0], "is_cut": len(shown) < len(lines), "rules": rules}
