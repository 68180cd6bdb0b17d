"""Merges names into one entity, and splits them again. A proposal is an owl:sameAs between two entities."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import cast

from graphknow.caller import Caller
from graphknow.errors import Conflict, Invalid, NotFound
from graphknow.features.facts.add import add_many, relation
from graphknow.features.facts.lifecycle import note_body
from graphknow.features.permissions.agents import require_arbiter
from graphknow.model import jsontext
from graphknow.model.context import AGENT, FIELD, PREFIXES, RELATION, SAME_AS, TYPE
from graphknow.model.fields import link_target
from graphknow.model.filters import Criteria, read_limit
from graphknow.model.iri import IRI, compact, entity_iri, is_derived
from graphknow.model.result import Result
from graphknow.sparql.results import Rows
from graphknow.store import events, records
from graphknow.store.events.entities import Merged, Split
from graphknow.store.find import matching
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

# The store's own triples are made of these.
_VOCABULARY = (
    AGENT,
    FIELD,
    TYPE,
    "graph:",
    *(PREFIXES[name] for name in ("gk", "rdf", "xsd", "prov", "owl")),
)
_SAME = f"SELECT DISTINCT ?name ?into {{ ?name <{SAME_AS}> ?into FILTER(isIRI(?name) && isIRI(?into)) }}"


@dataclass(frozen=True, slots=True)
class Entity(Result):
    """`iri` is the canonical name. `proposed` has the names that a call to `merge` could only propose."""

    iri: IRI
    aliases: tuple[IRI, ...]
    proposed: tuple[IRI, ...] = ()


@dataclass(frozen=True, slots=True)
class Proposal(Result):
    """`facts` and `producers` are empty if only a document or loaded RDF has the owl:sameAs."""

    name: IRI
    into: IRI
    facts: tuple[IRI, ...]
    producers: tuple[IRI, ...]


def entity_of(view: View, iri: str) -> Entity:
    canonical, *aliases = map(IRI, view.aliases.names(iri))
    return Entity(canonical, tuple(aliases))


def get(caller: Caller, name: object) -> Entity:
    iri = entity_iri(name, "name")
    with caller.read() as view:
        return entity_of(view, iri)


def _check_names(view: View, iris: Sequence[str]) -> None:
    for iri in iris:
        is_fact = any(record.header["kind"] == "fact" for record in records.by_id(view, iri))
        if is_fact or is_derived(iri):
            raise Invalid(
                f"{iri} is a fact or a part of a record. For facts that say the same, see `duplicates`."
            )
        if iri.startswith(_VOCABULARY):
            raise Invalid(f"{compact(iri)} is an agent, a graph or a term of the vocabulary. Name an entity.")


def _merge(tx: Transaction, iris: Sequence[str], into: str, note: bytes | None = None) -> Entity:
    require_arbiter(tx, "accept proposals")
    _check_names(tx, [*iris, into])
    top, notes = tx.aliases.canonical(into), [note.decode()] if note else []
    if others := [name for name in dict.fromkeys(map(tx.aliases.canonical, iris)) if name != top]:
        tx.append(
            [
                Merged(nodes=[tx.digest(name), tx.digest(top)], body=jsontext.dumps([name, top, *notes]))
                for name in others
            ]
        )
    return entity_of(tx, top)


def merge(caller: Caller, names: Sequence[object], into: object, note: object) -> Entity:
    body = note_body(note, "note")
    iris, target = [str(entity_iri(name, "names")) for name in names], str(entity_iri(into, "into"))
    if not set(iris) - {target}:
        raise Invalid(f"names: give at least one other name to merge into {compact(target)}.")
    caller.require_present()
    with caller.read() as view:
        may_merge, entity = view.access.arbitrates, entity_of(view, target)
        _check_names(view, [*iris, target])
        apart = [IRI(iri) for iri in dict.fromkeys(iris) if iri not in (entity.iri, *entity.aliases)]
        made = {(name, other) for name, other, _, by in _relations(view) if by == caller.agent}
    if may_merge:
        return caller.write(lambda tx: _merge(tx, iris, target, body))
    new = [relation(iri, SAME_AS, target, False, {}) for iri in apart if (iri, target) not in made]
    if body:
        new = [fact | {"payload": fact["payload"] | {"note": note}} for fact in new]
    add_many(caller, new, None, "raise", type=None, draft=False, wait=None)
    return replace(entity, proposed=tuple(apart))


def split(caller: Caller, name: object, note: object) -> Entity:
    iri, body = entity_iri(name, "name"), note_body(note, "note")

    def decide(tx: Transaction) -> Entity:
        require_arbiter(tx, "split entities")
        merges = records.as_json(tx.aliases.merges_of(iri))
        undone = events.select(tx, "SELECT value FROM json_each(?)", [merges])
        if not undone:
            raise NotFound(f"{compact(iri)} is merged with no other name. See `entities get`.")
        tx.append([Split(merge=each.seq, nodes=each.event.nodes, body=body) for each in undone])
        return entity_of(tx, iri)

    return caller.write(decide)


def _relations(view: View) -> Iterator[tuple[str, str | None, IRI, IRI]]:
    """The two names, the id and the producer of each live owl:sameAs relation, newest first."""
    for record, _ in matching(view, Criteria(type=RELATION, where={"predicate": SAME_AS})):
        if "link" in record.detail:
            names = record.detail["subject"], link_target(record.content["object"])
            yield *names, IRI(record.header["id"]), IRI(record.header["owner"])


def proposals(caller: Caller, limit: object) -> list[Proposal]:
    most = read_limit(limit)
    pairs = sorted((row["name"], row["into"]) for row in cast("Rows", caller.query(_SAME)))
    with caller.read() as view:
        stated: dict[tuple[str, str | None], dict[IRI, IRI]] = {}
        for name, into, id, producer in _relations(view):
            stated.setdefault((name, into), {})[id] = producer
        apart = (pair for pair in pairs if len(set(map(view.aliases.canonical, pair))) > 1)
        found = [(pair, stated.get(pair, {})) for pair in islice(apart, most)]
    return [Proposal(*pair, tuple(facts), tuple(dict.fromkeys(facts.values()))) for pair, facts in found]


def accept(caller: Caller, name: object, into: object) -> Entity:
    iri, target = entity_iri(name, "name"), None if into is None else entity_iri(into, "into")
    found = [
        each.into for each in proposals(caller, None) if each.name == iri and target in (None, each.into)
    ]
    if not found:
        raise NotFound(f"there is no such proposal for {compact(iri)}. See `entities proposals`.")
    if len(found) > 1:
        others = ", ".join(map(compact, found))
        raise Conflict(f"{compact(iri)} has several proposals: {others}. Choose one with into= (--into).")
    return caller.write(lambda tx: _merge(tx, [str(iri)], str(found[0])))
