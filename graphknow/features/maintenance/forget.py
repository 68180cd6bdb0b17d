"""`forget`: erases what is about one entity, and takes its names out of everything else."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from urllib.parse import unquote

from graphknow.caller import Caller
from graphknow.errors import Invalid, shown
from graphknow.features.maintenance.erase import Plan, clearing
from graphknow.features.maintenance.redact import Redaction, may_name
from graphknow.model.context import AGENT, ENTITY, FACT_TERMS, GK, RDF
from graphknow.model.iri import COMMON_GRAPH, IRI, OPERATOR, SYSTEM_GRAPHS, encode_key, entity_iri, owner_of
from graphknow.model.record import Record
from graphknow.model.record_rdf import fixed_text
from graphknow.model.result import Result
from graphknow.model.sequences import named_speaker
from graphknow.model.text.redactor import Redactor
from graphknow.store import records, timeline
from graphknow.store.aliases import events_naming
from graphknow.store.events.records import Added
from graphknow.store.events.registry import RegistryEvent
from graphknow.store.intents import IntentEvent
from graphknow.store.transaction import Sealed, Transaction
from graphknow.store.unfiltered import everything
from graphknow.store.view import View
from graphknow.sweep import sweep

# These say where a record comes from, and not what it is about.
_PROVENANCE = {f"<{RDF}type>"} | {
    f"<{FACT_TERMS[name]}>"
    for name in ("producer_agent_id", "source_fact_ids", "supersedes", "supports", "refutes", "refines")
}
_IRI = re.compile(r"<([^<> ]+)>")


@dataclass(frozen=True, slots=True)
class Forgotten(Result):
    """What went, or with `dry_run` what would go. All ids are those from before.

    `erased` and `redacted` have facts and documents, and `renamed` the new form of each id, graph, agent or
    other name that had the name in it. `triples` counts the loaded triples that went or were redacted, and
    `entries` the notes, intents, rules and other events. Live processes drop the `copies_held` at their next
    call.
    """

    names: list[str]
    erased: list[IRI]
    redacted: list[IRI]
    renamed: dict[str, str]
    triples: int
    entries: int
    dry_run: bool
    copies_held: int = 0

    def __bool__(self) -> bool:
        return bool(self.erased or self.redacted or self.renamed or self.triples or self.entries)


def _given(name: object, aliases: object) -> list[IRI]:
    if isinstance(aliases, str):
        aliases = [aliases]
    if not isinstance(aliases, Iterable):
        raise Invalid(f"aliases: expected a list of names, not {shown(aliases)}.")
    iris = [entity_iri(name, "name"), *(entity_iri(alias, "aliases") for alias in aliases)]
    for iri in iris:
        if iri in (OPERATOR, COMMON_GRAPH, *SYSTEM_GRAPHS) or iri.startswith((GK, "http://www.w3.org/")):
            raise Invalid(f"name: {iri} is the store's own. Name a person or another entity.")
        if iri.endswith((":", "#")) or iri in (ENTITY, AGENT):
            raise Invalid(f"name: {iri} is a namespace. Name one entity in it.")
    return list(dict.fromkeys(iris))


def _short_name(iri: str) -> str | None:
    """The end of any other IRI may be a word such as "me" or "profile"."""
    return next((unquote(iri[len(head) :]) for head in (ENTITY, AGENT) if iri.startswith(head)), None)


def _redactor(view: View, iris: list[IRI]) -> Redactor:
    # Each call has pseudonyms of its own, and a dry run shows those that would come next.
    key = sha256(view.secret + view.chain).digest()
    return Redactor(filter(None, map(_short_name, iris)), (iri for iri in iris if not _short_name(iri)), key)


def _with_merged(view: View, iris: list[IRI]) -> list[IRI]:
    """With every name that has been merged with one of them, in whatever spelling."""
    is_entity = _redactor(view, iris).is_entity
    merged = {name for pair in view.aliases.mapping.items() for name in pair if is_entity(name)}
    others = (IRI(name) for each in sorted(merged) for name in view.aliases.names(each))
    return list(dict.fromkeys([*iris, *others]))


def _nodes(record: Record) -> Iterator[str]:
    """The IRIs that a record is, describes or links to. A turn is about its speaker."""
    yield record.header["id"]
    if speaker := named_speaker(record):
        yield ENTITY + encode_key(speaker)
    is_loaded = record.header["kind"] == "rdf" and not record.header.get("is_part")
    for line in fixed_text(record).split("\n")[:-1]:
        subject, predicate, value = line.split(" ", 2)
        yield from _IRI.findall(subject)
        if is_loaded or predicate not in _PROVENANCE:
            yield from _IRI.findall(value.partition('"')[0])


class _Search:
    """Finds the events that may have a name. Asked again, it reads only those that have come since."""

    def __init__(self) -> None:
        self._iris: list[IRI] = []
        self._found: list[int] = []
        self._until = 0

    def run(self, view: View, iris: list[IRI]) -> list[int]:
        if iris != self._iris:
            self._iris, self._found, self._until = iris, [], 0
        redactor = _redactor(view, iris)
        self._found += [each.seq for each in timeline.sealed(view, self._until) if may_name(redactor, each)]
        self._until = view.seq
        return self._found


def _plan(view: View, iris: list[IRI], redactor: Redactor, naming: Iterable[Sealed]) -> Plan:
    plan, entities, parts = Plan(view), set[str](iris), set()
    for sealed in naming:
        event = sealed.opened().event
        if isinstance(event, IntentEvent | RegistryEvent):
            iri = event.subject if isinstance(event, IntentEvent) else event.entry.get("iri")
            entities.update([iri] if iri and redactor.is_entity(iri) else ())
        elif isinstance(event, Added):
            record = records.by_seq(everything(view), sealed.seq)
            named = set(filter(redactor.is_entity, map(owner_of, set(_nodes(record))))) if record.body else ()
            entities.update(named)
            if named and record.header.get("is_part"):
                parts.add(record.seq)
            elif (named and record.header["id"]) or not parts.isdisjoint(record.header.get("parts", ())):
                plan.add_records([record])
    for iri in sorted(entities):
        plan.add_node(iri)
    plan.add_events(events_naming(view, entities))
    return plan


def forget(caller: Caller, name: object, aliases: object, dry_run: bool) -> Forgotten:
    caller.require_present()
    with caller.read() as view:
        view.access.require_operator("forget")
        given, search = _given(name, aliases), _Search()
        # Reading every event takes too long to keep writers waiting.
        search.run(view, _with_merged(view, given))

    def decide(view: View) -> Forgotten:
        iris = _with_merged(view, given)
        redactor, found = _redactor(view, iris), search.run(view, iris)
        plan = _plan(view, iris, redactor, (timeline.sealed_at(view, seq) for seq in found))
        redaction = Redaction(view, redactor)
        done = plan.work_out(redaction.of, (timeline.sealed_at(view, seq) for seq in found))
        forgotten = Forgotten(
            [_short_name(iri) or iri for iri in iris],
            _ids(done.erased),
            _ids(record for record in done.redacted if record.body),
            dict(redaction.renamed),
            done.triples,
            done.entries,
            dry_run,
        )
        if isinstance(view, Transaction):
            plan.carry_out(view, done, redaction.of)
        return forgotten

    if dry_run:
        with caller.read() as view:
            return decide(view)
    with clearing(caller):
        forgotten = caller.write(decide)
        # A read makes this process drop its own copies.
        with caller.read():
            pass
        return replace(forgotten, copies_held=sweep(caller.engine.ledger))


def _ids(found: Iterable[Record]) -> list[IRI]:
    return list({IRI(record.header["id"]): None for record in found if record.header["id"]})
