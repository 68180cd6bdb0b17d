"""`describe`: a node with its links in and out, from the queries in queries/overview/."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import NotFound
from graphknow.features.facts.given_ids import spelt_out
from graphknow.model.assets import QUERIES
from graphknow.model.context import RDF
from graphknow.model.filters import read_limit
from graphknow.model.iri import IRI, agent_iri, compact, entity_iri, is_derived, owner_of, type_iri

Path = tuple[IRI, ...]

# Up to this many links are all read, so that which ones are shown does not depend on the engine.
_SORTED = 200
_REST = IRI(RDF + "rest")


@cache
def _text(name: str) -> str:
    return (QUERIES / "overview" / f"{name}.rq").read_text("utf-8")


def ask(caller: Caller, query: str, history: bool, **params: object) -> Any:
    return caller.query(_text(query), params, history=history)


@dataclass(frozen=True, slots=True)
class Links:
    """The `count` links along one path, and the `values` at the other end of the first of them.

    A path is one predicate, or several that lead through the nodes inside a record, such as its payload.
    """

    path: Path
    values: list[Any]
    count: int

    def to_json(self) -> dict[str, Any]:
        values = [{"@id": value} if isinstance(value, IRI) else value for value in self.values]
        return {"path": list(self.path), "values": values, "count": self.count}


@dataclass(frozen=True, slots=True)
class Description:
    """A link from inside a record, as from its payload, is shown as a link from the record."""

    iri: IRI
    outgoing: list[Links]
    incoming: list[Links]

    def to_json(self) -> dict[str, Any]:
        return {
            "iri": self.iri,
            "outgoing": [links.to_json() for links in self.outgoing],
            "incoming": [links.to_json() for links in self.incoming],
        }


def describe(caller: Caller, name: object, limit: int | None, history: bool) -> Description:
    name, limit = spelt_out(caller, name), read_limit(limit)
    with caller.read() as view:
        iris = (view.aliases.canonical(read(name, "iri")) for read in (entity_iri, agent_iri, type_iri))
        meanings = list(dict.fromkeys(map(IRI, iris)))
    for iri in meanings:
        outgoing, incoming = _outgoing(caller, iri, limit, history), _incoming(caller, iri, limit, history)
        if outgoing or incoming:
            return Description(iri, outgoing, incoming)
    if not history and any(caller.knows(iri, history=True) for iri in meanings):
        raise NotFound(f"only deprecated facts name {compact(meanings[0])}. Pass history=True (--history).")
    raise NotFound(f"there is no node {compact(meanings[0])}. Check the name, or search for it.")


def _outgoing(caller: Caller, iri: IRI, limit: int | None, history: bool) -> list[Links]:
    found: defaultdict[Path, list[Any]] = defaultdict(list)
    paths: dict[IRI, Path] = {iri: ()}
    level = [iri]
    while level:
        rows, level = ask(caller, "links_out", history, nodes=level), []
        for node, predicate, value in (row.values() for row in rows):
            # The cells of a list all stand at the list's own path.
            path = paths[node] if predicate == _REST and paths[node] else (*paths[node], predicate)
            if _is_inside(value, iri) and value not in paths:
                paths[value] = path
                level.append(value)
            elif predicate != _REST or node == iri:
                found[path].append(value)
    return [Links(path, values[:limit], len(values)) for path, values in sorted(found.items(), key=_order)]


def _is_inside(value: object, iri: str) -> bool:
    return isinstance(value, IRI) and is_derived(value) and owner_of(value) == owner_of(iri)


def _order(item: tuple[Path, object]) -> tuple[bool, int, Path]:
    path = item[0]
    return path != (RDF + "type",), len(path), path


def _incoming(caller: Caller, iri: IRI, limit: int | None, history: bool) -> list[Links]:
    found, counts = [], ask(caller, "link_counts", history, node=iri)
    for predicate, count in sorted(tuple(row.values()) for row in counts):
        most = count if limit is None or count <= _SORTED else limit
        rows = ask(caller, "links_in", history, node=iri, predicate=predicate, limit=most)
        sources = (row["source"] for row in rows)
        owners = [IRI(owner_of(source)) if isinstance(source, IRI) else source for source in sources]
        found.append(Links((predicate,), sorted(owners, key=str)[:limit], count))
    return found
