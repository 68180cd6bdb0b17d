"""Merged names in SPARQL. Both engines hold canonical names, so a query's constants become those too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyoxigraph as ox

from graphknow.model.iri import owner_of
from graphknow.model.record import Record
from graphknow.sparql.guard import Prepared
from graphknow.sparql.survey import survey
from graphknow.store import records
from graphknow.store.view import View


def canonical(view: View, query: Prepared) -> Prepared:
    if not view.settings.aliases_changed:
        return query
    mapping, nodes = view.aliases.mapping, survey(query.text, query.base).nodes
    merged = {(start, end): f"<{mapping[iri]}>" for start, end, iri in nodes if iri in mapping}
    return query.with_terms(merged) if merged else query


def naming(store: ox.Store, view: View, iris: Iterable[str]) -> list[Record]:
    """The records with a triple about or to one of these nodes, found through a projection of the view."""
    subjects: set[str] = set()
    for node in map(ox.NamedNode, iris):
        for pattern in ((node, None, None), (None, None, node)):
            subjects.update(str(quad.subject).strip("<>") for quad in store.quads_for_pattern(*pattern))
    names = {name for iri in subjects for name in (iri, owner_of(iri))}
    names.update(*map(view.aliases.names, names.intersection(view.aliases.merged)))
    # A relation is found by its own id, which spares reading the others of its subject.
    found = [
        *records.describing(view, names, ()),
        *(each for id in names for each in records.versions(view, id)),
    ]
    blanks = {name for name in names if name.startswith("_:")}
    found += with_blanks(view, blanks.difference(*(each.detail.get("subjects", ()) for each in found)))
    return list({record.seq: record for record in found}.values())


def with_blanks(view: View, blanks: set[str]) -> Iterator[Record]:
    """No index has the blank nodes of a document."""
    if blanks:
        for record in records.select(view, "r.kind = 'document' AND instr(e.body, CAST('_:' AS BLOB))"):
            if records.lines_about(record.stored_triples, blanks):
                yield record
