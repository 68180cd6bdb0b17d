"""graph:registry and graph:sharing-audit, which are projected only when a query names them.

In the registry an IRI costs two triples a location: `IRI reg:location L`, and `IRI L time`, when it came
there. L is a node that all IRIs of one namespace, graph, layer and type share. So the parts of two locations
never mix.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter

from graphknow.model.context import PREFIXES, RDF
from graphknow.model.expand import DATE_TIME, quoted
from graphknow.model.iri import IRI, REGISTRY_GRAPH
from graphknow.model.iteration import batched
from graphknow.model.results.location import Location
from graphknow.model.results.sharing import AuditEntry
from graphknow.model.terms import term_text
from graphknow.model.times import format_time
from graphknow.store import registry, shares
from graphknow.store.view import View

_REG, _SHARE = PREFIXES["reg"], PREFIXES["share"]
_IRIS_AT_ONCE = 20_000
_ENTRIES_AT_ONCE = 5000


def changes(graph: str, before: View | None, view: View) -> Iterator[tuple[str, str]]:
    """N-Triples to remove and to add."""
    return (_registry_changes if graph == REGISTRY_GRAPH else _audit_changes)(before, view)


@lru_cache(maxsize=1024)
def _shared_node(namespace: str | None, graph: str, layer: str, types: tuple[str, ...]) -> tuple[str, str]:
    """Its term and its N-Triples."""
    pairs = [
        f"<{RDF}type> <{_REG}Location>",
        *([f"<{_REG}namespace> {quoted(namespace)}"] if namespace else []),
        f"<{_REG}namedGraph> <{graph}>",
        f"<{_REG}storageLayer> {quoted(layer)}",
        *(f"<{_REG}entityType> <{type}>" for type in sorted(types)),
    ]
    node = f"<{_REG}location:{blake2b(' '.join(pairs).encode(), digest_size=12).hexdigest()}>"
    return node, "".join(f"{node} {pair} .\n" for pair in pairs)


def _location_texts(locations: Iterable[Location]) -> tuple[str, str]:
    """The locations' own N-Triples, and those of the nodes that they share."""
    own, shared = [], {}
    for each in locations:
        node, shared[node] = _shared_node(
            each.namespace, each.named_graph, each.storage_layer, each.entity_types
        )
        time = format_time(each.created)
        own.append(f'<{each.iri}> <{_REG}location> {node} .\n<{each.iri}> {node} "{time}"{DATE_TIME} .\n')
    return "".join(own), "".join(shared.values())


def _registry_changes(before: View | None, view: View) -> Iterator[tuple[str, str]]:
    """A shared node stays when its last IRI goes."""
    if before:
        iris = iter(sorted(registry.changed(before, view)))
    else:
        known = registry.between(view, "", registry.LAST)
        iris = (iri for iri, _ in groupby(known, itemgetter(0)))
    for some in batched(iris, _IRIS_AT_ONCE):
        old = set(registry.locations(before, some) if before else ())
        new = set(registry.locations(view, some))
        yield _location_texts(old - new)[0], "".join(_location_texts(new - old))


def _entry_text(entry: AuditEntry) -> str:
    """Its N-Triples."""
    values = [
        ("eventType", entry.event_type),
        ("timestamp", entry.timestamp),
        ("share", entry.share),
        ("nodeIri", entry.node_iri),
        ("sourceAgent", entry.source_agent),
        ("targetAgent", entry.target_agent),
        ("actor", entry.actor),
        ("form", entry.form),
        ("version", entry.version),
        *(("field", field) for field in entry.fields or ()),
    ]
    pairs = [(RDF + "type", IRI(_SHARE + "AuditEntry")), *((_SHARE + name, value) for name, value in values)]
    return "".join(
        f"<{entry.id}> <{key}> {term_text(value, key)} .\n" for key, value in pairs if value is not None
    )


def _milestones(view: View, selection: shares.Selection) -> Iterator[AuditEntry]:
    return (entry for loan in shares.loans(view, selection) for _, _, entry in loan.milestones(view.now))


def _entry_texts(entries: Iterable[AuditEntry]) -> Iterator[str]:
    return map("".join, batched(map(_entry_text, entries), _ENTRIES_AT_ONCE))


def _audit_changes(before: View | None, view: View) -> Iterator[tuple[str, str]]:
    """Only a clock that steps back removes a triple: it undoes an expiry."""
    selection = shares.changed_between(before, view) if before else shares.EVERY
    stale = set(_milestones(before, selection)) if before else set()

    def fresh() -> Iterator[AuditEntry]:
        for entry in _milestones(view, selection):
            if entry in stale:
                stale.remove(entry)
            else:
                yield entry
        yield from (entry for _, _, entry in shares.reads(view, after=before.seq if before else 0))

    yield from (("", text) for text in _entry_texts(fresh()))
    yield from ((text, "") for text in _entry_texts(stale))
