"""The IRI registry: where every fact, document, share, loaded subject and outside thing lives."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Denied, Invalid, NotFound, shown
from graphknow.features.facts.given_ids import given_node
from graphknow.model import jsontext
from graphknow.model.context import expand_prefix
from graphknow.model.filters import read_limit
from graphknow.model.iri import COMMON_GRAPH, checked, compact, entity_iri, graph_iri, type_iri
from graphknow.model.results.location import BUILT_IN_NAMESPACES, OWN_LAYERS, SCHEME, Location, namespace_of
from graphknow.store import registry
from graphknow.store.events import registry as events
from graphknow.store.registry import LAST, Registered
from graphknow.store.transaction import Transaction
from graphknow.store.view import View
from graphknow.write import audience

_LAYER = re.compile(r"\w[\w.:/-]{0,63}")
_MOST_AT_ONCE = 4096


def resolve(caller: Caller, iri: str, history: bool) -> list[Location]:
    name = given_node(caller, iri, "iri")
    with caller.read() as view:
        return registry.locations(view, [name], bool(history))


def _located(view: View, iris: Iterable[str], history: bool) -> Iterator[Location]:
    """In batches that grow, so that a caller who wants few pays for few."""
    remaining, size = iter(iris), 4
    while some := list(islice(remaining, size)):
        yield from registry.locations(view, some, bool(history))
        size = min(size * 4, _MOST_AT_ONCE)


def _between(view: View, low: str, high: str, history: bool) -> Iterator[Location]:
    known = groupby(registry.between(view, low, high), itemgetter(0))
    return _located(view, (iri for iri, _ in known), history)


def _prefix(namespace: object) -> str:
    if not isinstance(namespace, str) or not namespace.strip():
        raise Invalid(f"namespace: expected a name such as task, not {shown(namespace)}.")
    return checked(
        expand_prefix(namespace) if ":" in namespace else f"{SCHEME}{namespace.rstrip('/')}/", "namespace"
    )


def by_namespace(caller: Caller, namespace: str, limit: int | None, history: bool) -> list[Location]:
    prefix = "" if namespace == "*" else _prefix(namespace)
    with caller.read() as view:
        return list(islice(_between(view, prefix, prefix + LAST, history), read_limit(limit)))


def by_type(caller: Caller, type: str, limit: int | None, history: bool) -> list[Location]:
    wanted = type_iri(type)
    with caller.read() as view:
        found = _located(view, registry.of_type(view, wanted, bool(history)), history)
        return list(islice((each for each in found if wanted in each.entity_types), read_limit(limit)))


def duplicates(caller: Caller, limit: int | None, history: bool) -> list[Location]:
    with caller.read() as view:
        known = groupby(registry.between(view, "", LAST), itemgetter(0))
        found = _located(view, (iri for iri, rows in known if len(set(rows)) > 1), history)
        groups = (list(group) for _, group in groupby(found, attrgetter("iri")))
        spread = (group for group in groups if len({each.named_graph for each in group}) > 1)
        return [each for group in islice(spread, read_limit(limit)) for each in group]


def namespaces(caller: Caller) -> list[str]:
    """Looks for one IRI of each, in the gaps between the built-in ones."""
    seen, low = set(BUILT_IN_NAMESPACES), SCHEME
    with caller.read() as view:
        for high in [*sorted(f"{SCHEME}{name}/" for name in BUILT_IN_NAMESPACES), SCHEME + LAST]:
            while first := next(_between(view, low, high, history=True), None):
                seen.update([first.namespace] if first.namespace else ())
                low = f"{SCHEME}{first.namespace}/{LAST}" if first.namespace else first.iri + " "
            low = high + LAST
    return sorted(seen)


def is_valid_namespace(caller: Caller, namespace: str) -> bool:
    if not isinstance(namespace, str):
        raise Invalid(f"namespace: expected a name such as task, not {shown(namespace)}.")
    prefix = f"{SCHEME}{namespace}/"
    if namespace in BUILT_IN_NAMESPACES:
        return True
    if namespace_of(prefix) != namespace or not namespace.isprintable():
        return False
    with caller.read() as view:
        return any(_between(view, prefix, prefix + LAST, history=True))


def _key(caller: Caller, iri: str, layer: object, graph: str | None) -> dict[str, str]:
    name = entity_iri(iri, "iri")
    if not registry.is_registrable(name):
        raise Invalid(f"iri: {name} is a node inside a record. Register an IRI of its own.")
    if not isinstance(layer, str) or not _LAYER.fullmatch(layer):
        raise Invalid(
            f"storage_layer: expected up to 64 letters, digits and ._:/-, such as s3, not {shown(layer)}."
        )
    if layer in OWN_LAYERS:
        raise Invalid(
            f"storage_layer: the store itself registers what is in {layer}. Name where the thing is kept."
        )
    return {"iri": name, "graph": graph_iri(graph, caller.agent), "layer": layer}


def _event_fields(view: View, key: dict[str, str], type: str | None = None) -> dict[str, Any]:
    body = jsontext.dumps({"iri": key["iri"], "layer": key["layer"], "type": type})
    return {"graph": key["graph"], "node": view.digest(str(key["iri"])), "body": body}


def _entry(tx: Transaction, key: dict[str, str]) -> Registered | None:
    same = (each for each in registry.registered(tx, [key["iri"]]) if each[:3] == tuple(key.values()))
    return next(same, None) if key["graph"] in tx.access.readable else None


def _require_right(tx: Transaction, entry: Registered) -> None:
    if entry.graph == COMMON_GRAPH and tx.agent not in (None, entry.owner):
        raise Denied(f"{entry.iri}: {compact(entry.owner)} registered it. Ask it or the operator.")


def register(caller: Caller, iri: str, layer: str, type: str | None, graph: str | None) -> Location:
    key = _key(caller, iri, layer, graph)
    wanted = None if type is None else type_iri(type)

    def decide(tx: Transaction) -> Location:
        tx.claim(key["graph"])
        entry = _entry(tx, key)
        if entry is None and graph is None:
            others = (each for each in registry.registered(tx, [key["iri"]]) if each.layer == layer)
            audience.require_common(
                f"iri: {key['iri']}", {each.graph for each in others} & tx.access.readable
            )
        if entry is None or wanted not in (None, entry.type):
            if entry:
                _require_right(tx, entry)
            created = entry.created if entry else tx.now
            tx.append([events.Registered(**_event_fields(tx, key, type=wanted), created=created)])
        found = registry.locations(tx, [key["iri"]])
        (here,) = (each for each in found if (each.named_graph, each.storage_layer) == (key["graph"], layer))
        return replace(here, others=tuple(each for each in found if each is not here))

    return caller.write(decide)


def unregister(caller: Caller, iri: str, layer: str, graph: str | None) -> Location:
    key = _key(caller, iri, layer, graph)

    def decide(tx: Transaction) -> Location:
        entry = _entry(tx, key)
        if entry is None:
            raise NotFound(f"{key['iri']} is not registered in {key['graph']} as kept in {layer}.")
        tx.claim(entry.graph)
        _require_right(tx, entry)
        tx.append([events.Unregistered(**_event_fields(tx, key))])
        return entry.location()

    return caller.write(decide)
