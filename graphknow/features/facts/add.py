"""`add`, `add_many` and `relate`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Conflict, GraphknowError, Invalid, shown
from graphknow.features.conflicts.rivals import count_disputed, rivals_of
from graphknow.features.entities.new_names import MOST_REPORTED, resembling
from graphknow.features.facts.given_ids import with_full_links
from graphknow.features.facts.prepare import Preparer, is_record, prepare_again
from graphknow.features.facts.previous_load import PreviousLoad, row_digest
from graphknow.model import jsontext
from graphknow.model.context import FIELD
from graphknow.model.fact import Fact
from graphknow.model.iri import COMMON_GRAPH, IRI, entity_iri, graph_iri, id_in, resolve, type_iri
from graphknow.model.record import Record
from graphknow.model.record_rdf import relation_line
from graphknow.model.results.candidate import Candidate
from graphknow.model.source import Source, source_name
from graphknow.model.times import Duration
from graphknow.store import records
from graphknow.store.transaction import Transaction
from graphknow.write import audience, ownership
from graphknow.write.validation import Pending, Rules, rules_of
from graphknow.write.writer import Admission, Batch, Rejected

# The keywords of `relate` that stand in a section of the fact.
_SECTIONS = {
    "producer": ("provenance", "producer_agent_id"),
    "sources": ("provenance", "source_fact_ids"),
    **{key: ("provenance", key) for key in ("source_fact_ids", "source_kind")},
    **{key: ("context", key) for key in ("valid_from", "valid_to", "geo_scope", "scenario", "assumptions")},
}


@dataclass(frozen=True, slots=True)
class Added:
    """`unchanged` counts what was stored already and is live, and `deprecated` what was and is not.

    `conflicting` counts the added facts that contradict or refute another. `updated` and `retracted` count
    the rows, turns or passages that changed or went since their source was last added.
    """

    added: int
    unchanged: int
    rejected: list[Rejected]
    conflicting: int
    deprecated: int = 0
    updated: int = 0
    # New names that resemble known ones.
    similar: tuple[Candidate, ...] = ()
    retracted: int = 0

    def to_json(self) -> dict[str, object]:
        counts = {
            name: getattr(self, name)
            for name in ("added", "updated", "unchanged", "deprecated", "conflicting")
        }
        similar = {"similar": [each.to_json() for each in self.similar]} if self.similar else {}
        counts |= {"retracted": self.retracted} if self.retracted else {}
        return {**counts, "rejected": [each._asdict() for each in self.rejected], **similar}


class FactAdmission(Admission):
    """Facts never change: an id is used once, and a correction supersedes."""

    def __init__(self, tx: Transaction, graph_was_named: bool, loads: Mapping[str, PreviousLoad]) -> None:
        self._tx = tx
        self.graph_was_named = graph_was_named
        self._loads = loads
        # Whether anything had named the id of a fact that was stored.
        self.met_known_id = False

    def prepare_again(self, rules: Rules, pending: Pending) -> Pending:
        from graphknow.store.prefixes import speller_of

        return prepare_again(rules, speller_of(self._tx), pending)

    def stored_already(self, tx: Transaction, pending: Pending, namesakes: list[Record]) -> Record | None:
        if pending.row:
            same = self._loads[pending.row[0]].match(pending.row[1])
        else:
            same = _namesake_with_its_content(tx, pending, namesakes)
        self.check_published(pending, same)
        return same

    def check_published(self, pending: Pending, same: Record | None) -> None:
        header = pending.header
        if same and same.is_draft and same.header["graph"] == header["graph"] and "draft" not in header:
            raise Conflict(
                f"fact_id: {same.header['id']} is stored as a draft, which no other agent sees. Publish it."
            )

    def authorise(self, tx: Transaction, pending: Pending, namesakes: list[Record] | None) -> list[Record]:
        header, detail = pending.header, pending.detail
        ownership.check_id(tx.agent, header["id"])
        if namesakes is not None:
            self.met_known_id = True
            ownership.check_undescribed(tx, header)
        if "link" in detail:
            line = relation_line(detail, pending.as_record().content)
            ownership.check_relation(tx, header, detail["subject"], line)
        if pending.row:
            header["row"] = [self._loads[pending.row[0]].source, row_digest(pending.row[1])]
        return self.superseded(tx, pending)

    def superseded(self, tx: Transaction, pending: Pending) -> list[Record]:
        header = pending.header
        if "links" not in header or "supersedes" not in header["links"]:
            return []
        superseded = ownership.superseded_by(tx, header, pending.detail)
        # A draft retires nothing until it is published.
        if "draft" not in header:
            header["replaces"] = [record.seq for record in superseded]
        return superseded


def _namesake_with_its_content(tx: Transaction, pending: Pending, namesakes: list[Record]) -> Record | None:
    """None if there is none, or if this is a copy for another graph's readers."""
    header, same = pending.header, None
    for record in namesakes:
        here = record.header["graph"] == header["graph"]
        if not here and not (record.body and tx.sees(record)):
            continue
        if record.body is None:
            how = "pruned" if record.standing.pruned else "erased"
            raise Conflict(f"fact_id: {header['id']} was {how}, and its id stays taken. Give it another.")
        if not tx.sees(record) or not pending.has_content_of(record):
            raise Conflict(
                f"fact_id: {header['id']} is taken by other content, and facts never change. "
                "Give this one another id, and name the old one in its supersedes."
            )
        is_anothers = record.header["graph"] == COMMON_GRAPH and record.header["owner"] != header["owner"]
        if here or (same is None and is_anothers and not tx.status(record).reason):
            same = record
    return same


def preparer_for(
    caller: Caller, graph: str | None, draft: bool, type: str | None = None, rules: Rules | None = None
) -> Preparer:
    caller.require_present()
    if rules is None:
        with caller.read() as view:
            rules = rules_of(view)
    now, target = caller.engine.ledger.clock(), graph_iri(graph, caller.agent)
    return Preparer(rules, caller.agent, now, target, caller.speller(), draft, type)


def fact_of(caller: Caller, given: object, type: str | None, subject: str | None) -> object:
    """What `add` stores for a model's instance, or with `type` or `subject`."""
    if type is None and not isinstance(given, Mapping) and is_record(given):
        if {"semantic_type", "payload"} <= set(dir(given)):
            given = jsontext.capture_fact(given)[0]
        else:
            from graphknow.model.values import type_of_model

            with caller.read() as view:
                type = type_of_model(given.__class__, rules_of(view).schemas.by_type())
    fact = given if type is None else {"semantic_type": type, "payload": given}
    if subject is None or not isinstance(fact, Mapping):
        return fact
    if fact.get("subject"):
        raise Invalid("subject: the fact has its own. Give it once.")
    return {**fact, "subject": subject}


def add(caller: Caller, given: object, graph: str | None, draft: bool, wait: Duration | None) -> Fact:
    given = with_full_links(caller, given)

    def staged(preparer: Preparer) -> Batch:
        def prepare(given: object, position: int) -> Pending:
            pending = preparer.prepare(given)
            # A correction stays where the old fact was.
            if graph is None and (home := _graph_of_superseded(caller, pending)):
                return preparer._replace(graph=home).prepare(given)
            return pending

        batch = Batch(preparer.rules, caller.engine.ledger.path, of_one=True)
        batch.stage([given], prepare)
        return batch

    # The rules last seen save a read. The write checks that they hold, but a refusal never gets that far.
    preparer = preparer_for(caller, graph, draft, rules=caller.engine.ledger.last_built(Rules))
    try:
        batch = staged(preparer)
    except GraphknowError:
        current = preparer_for(caller, graph, draft)
        if current.rules is preparer.rules:
            raise
        batch = staged(current)

    def decide(tx: Transaction) -> tuple[Fact, dict[int, str]]:
        admission = FactAdmission(tx, graph is not None, {})
        [[(pending, record, is_stored)]] = batch.outcomes(tx, admission)
        if tx.has_restated:
            record = records.by_seq(tx, record.seq)
        fact = Fact(record, tx.status(record))
        is_unheard_of = is_stored and not admission.met_known_id
        fact.conflicts = rivals_of(tx, record, is_new=is_unheard_of)
        if is_stored:
            fact.similar = resembling(tx, [record])
        if not is_unheard_of and len(tx.access.readable) > 1:
            fact.also_in = ownership.other_graphs(tx, record.header)
        return fact, {record.seq: pending.text} if is_stored and pending.text else {}

    with closing(batch):
        fact, texts = caller.write(decide, wait)
    caller.engine.offer(texts)
    return fact


def _graph_of_superseded(caller: Caller, pending: Pending) -> str | None:
    if not (ids := pending.header.get("links", {}).get("supersedes")):
        return None
    with caller.read() as view:
        graphs = {record.header["graph"] for id in ids for record in records.by_id(view, id) if record.body}
    return graphs.pop() if len(graphs) == 1 else None


def add_many(
    caller: Caller,
    facts: Iterable[object],
    graph: str | None,
    on_error: str,
    *,
    type: str | None,
    source: object = None,
    draft: bool,
    wait: Duration | None,
) -> Added:
    skip = skips(on_error)
    if isinstance(facts, Mapping | str | bytes) or not isinstance(facts, Iterable):
        raise Invalid(f"add_many takes a list of facts, not {shown(facts)}. For one fact, use add.")
    of_type = None if type is None else type_iri(caller.speller().spelt(type, "type"))
    preparer = preparer_for(caller, graph, draft, type)
    # Each source so far, the last being that of the item in hand.
    names = [source_name(source)]
    # The rows that a schema refuses today may have been stored before, and stay a part of their source.
    refused_rows: list[tuple[str, str]] = []

    def items() -> Iterator[object]:
        for item in facts:
            if isinstance(item, Source):
                names.append(source_name(item.name))
            else:
                yield item

    def prepare(given: object, position: int) -> Pending:
        try:
            given = with_full_links(caller, given) if type is None else given
            return preparer.prepare(given, position, names[-1])
        except GraphknowError:
            with suppress(GraphknowError):
                refused_rows.extend([(names[-1], preparer.row_id(given))] if names[-1] else ())
            raise

    def decide(tx: Transaction) -> tuple[Added, dict[int, str]]:
        loads, adopted = {}, set[int]()
        for name in dict.fromkeys(filter(None, names)):
            audience.place_source(tx, name, preparer.graph, graph is not None)
            loads[name] = PreviousLoad(tx, ("rows", tx.access.actor, name, preparer.graph, of_type), adopted)
        written = write_batch(tx, batch, FactAdmission(tx, graph is not None, loads))
        for name, row in refused_rows:
            loads[name].match(row)
        for load in loads.values():
            load.finish()
        return written

    with closing(Batch(preparer.rules, caller.engine.ledger.path, skip=skip)) as batch:
        batch.stage(items(), prepare)
        outcome, texts = batch.commit(lambda: caller.write(decide, wait))
    caller.engine.offer(texts)
    return outcome


def skips(on_error: object) -> bool:
    if on_error not in ("raise", "skip"):
        raise Invalid(f'on_error: expected "raise" or "skip", not {shown(on_error)}.')
    return on_error == "skip"


def write_batch(tx: Transaction, batch: Batch, admission: Admission) -> tuple[Added, dict[int, str]]:
    """The counts, and the new facts' triples for `Engine.offer`."""
    added = unchanged = deprecated = conflicting = 0
    texts: dict[int, str] = {}
    similar: tuple[Candidate, ...] = ()
    for outcomes in batch.outcomes(tx, admission):
        stored = [record for _, record, is_stored in outcomes if is_stored]
        dead = sum(bool(tx.status(record).reason) for _, record, is_stored in outcomes if not is_stored)
        added, deprecated = added + len(stored), deprecated + dead
        unchanged += len(outcomes) - len(stored) - dead
        conflicting += count_disputed(tx, stored)
        similar += resembling(tx, stored, MOST_REPORTED - len(similar))
        if batch.spool.is_in_memory:
            texts |= {record.seq: pending.text for pending, record, is_stored in outcomes if is_stored}
    return Added(added, unchanged, batch.rejected, conflicting, deprecated, similar=similar), texts


def relation(
    subject: str, predicate: str, value: object, literal: bool, fields: Mapping[str, Any]
) -> dict[str, Any]:
    """The fact that asserts a triple."""
    if isinstance(value := id_in(value), IRI) or (isinstance(value, str) and not literal):
        value = {"@id": entity_iri(value, "object")}
    fact: dict[str, Any] = {
        "semantic_type": "gk:Relation",
        "subject": entity_iri(subject),
        "payload": {"predicate": {"@id": resolve(predicate, FIELD, "predicate")}, "object": value},
    }
    if taken := fact.keys() & fields.keys():
        raise Invalid(f"{min(taken)}: relate sets this itself. Leave it out.")
    given = {key: each for key, each in fields.items() if each is not None}
    fact |= {key: each for key, each in given.items() if key not in _SECTIONS}
    for key in filter(_SECTIONS.__contains__, given):
        section, name = _SECTIONS[key]
        if not isinstance(known := fact.get(section, {}), Mapping):
            raise Invalid(f"{section}: expected a JSON object, not {shown(known)}.")
        fact[section] = {**known, name: given[key]}
    return fact
