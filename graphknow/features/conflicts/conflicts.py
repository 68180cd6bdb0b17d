"""Conflicts as callers get them: `conflicts.list` and `conflicts.get`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Invalid, NotFound, shown
from graphknow.features.conflicts import disputes
from graphknow.features.conflicts.disputes import POSSIBLE, REFUTES, Dispute
from graphknow.features.conflicts.scores import Score, Scored, Scorers, is_enough, lead
from graphknow.features.facts.read import locate
from graphknow.model.declarations import declaration_for
from graphknow.model.filters import read_limit
from graphknow.model.iri import IRI, entity_iri, type_iri
from graphknow.model.policy import Policy
from graphknow.model.result import Result
from graphknow.model.statement import Statement, key_values, statement_of, value_at
from graphknow.model.times import to_datetime
from graphknow.store import decisions, records, statements
from graphknow.store.decisions import Resolved
from graphknow.store.events import Logged
from graphknow.store.view import View

STATUSES = ("open", "resolved", "all")


@dataclass(frozen=True, slots=True)
class Side(Result):
    """The facts that give one value. In a `refutes` conflict, `value` is the first one's payload."""

    value: Any
    facts: tuple[IRI, ...]
    producers: tuple[IRI, ...]
    supporters: tuple[IRI, ...]
    score: Score


@dataclass(frozen=True, slots=True)
class Contradiction(Result):
    """A conflict, of the kind exclusive, refutes or possible. Its sides are best first.

    Its scores are those that decide it, or did: of the evidence in `graph` and the common graph. Sides with
    no fact there come last. `decisive` tells that `resolve` lets the first side win, which takes a `lead` of
    `min_lead`. If `resolve` left it open, `why` says why.
    """

    id: IRI
    kind: str
    status: str
    type: IRI
    subject: IRI | None
    key: dict[str, Any] | None
    field: str | None
    scenario: str | None
    sides: tuple[Side, ...]
    lead: float
    min_lead: float
    weights: dict[str, float]
    graph: IRI | None = None
    decisive: bool = False
    winner: IRI | None = None
    outvoted: tuple[IRI, ...] = ()
    picked: bool = False
    resolved_by: IRI | None = None
    resolved_at: datetime | None = None
    note: str | None = None
    why: str | None = None

    @property
    def facts(self) -> tuple[IRI, ...]:
        return tuple(id for side in self.sides for id in side.facts)


def _side(scored: Scored, kind: str, field: str | None) -> Side:
    payload = next((each.payload for each in scored.facts if each.payload), None)
    return Side(
        value_at(payload, field) if field else payload if kind == REFUTES else None,
        _distinct(each.id for each in scored.facts),
        _distinct(each.agent for each in scored.facts),
        _distinct(each.id for each in scored.supporters),
        scored.score,
    )


def _distinct(iris: Iterable[str]) -> tuple[IRI, ...]:
    return tuple(map(IRI, dict.fromkeys(iris)))


def _described(
    view: View, id: str, kind: str, field: str | None, ranked: Sequence[Scored], policy: Policy, **more: Any
) -> Contradiction:
    facts = sorted(each for scored in ranked for each in scored.facts)
    first = next((each for each in facts if each.payload), facts[0])
    subject, *others = {each.detail.get("subject") for each in facts if each.payload or each is first}
    key = declaration_for(first.type, view.declarations).key if field else ()
    return Contradiction(
        id=IRI(id),
        kind=kind,
        type=IRI(first.type),
        subject=IRI(subject) if subject and not others else None,
        key=key_values(first.detail, first.payload, key),
        field=field,
        scenario=first.detail.get("scenario"),
        sides=tuple(_side(scored, kind, field) for scored in ranked),
        lead=lead(ranked),
        min_lead=policy.min_lead,
        weights=dict(policy.weights),
        **more,
    )


def as_open(view: View, dispute: Dispute, scorers: Scorers) -> Contradiction:
    graph, ranked, decisive = _first_decision(view, dispute, scorers)
    if sum(len(side.facts) for side in ranked) < sum(map(len, dispute.sides)):
        # The facts of other graphs join the side that gives their value, or else stand behind.
        side_of = {each.seq: side for side in dispute.sides for each in side}
        ranked = [scored._replace(facts=side_of[scored.facts[0].seq]) for scored in ranked]
        heard = {scored.facts[0].seq for scored in ranked}
        ranked += [scored for scored in scorers[None].rank(dispute) if scored.facts[0].seq not in heard]
    id, state = disputes.id_of(view, dispute), {"graph": graph and IRI(graph), "decisive": decisive}
    return _described(view, id, dispute.kind, dispute.field, ranked, view.policy, status="open", **state)


def _first_decision(view: View, dispute: Dispute, scorers: Scorers) -> tuple[str | None, list[Scored], bool]:
    """The first graph in which `resolve` would outvote a fact, or else try to, and the scores there."""
    tried: list[tuple[str | None, list[Scored], bool]] = []
    for graph in dispute.graphs:
        for part in dispute.within(graph):
            ranked = scorers[graph].rank(part)
            losers = (loser for loser, _ in part.beaten_by(list(ranked[0].facts)))
            if is_enough(lead(ranked), view.policy) and any(loser.graph == graph for loser in losers):
                return graph, ranked, True
            tried.append((graph, ranked, False))
    return tried[0] if tried else (None, [], False)


def as_resolved(view: View, decision: Logged[Resolved], *others: Logged[Resolved]) -> Contradiction:
    """A conflict is decided one graph at a time. The `others` add the facts that they outvoted."""
    header = decision.event
    outvoted = records.by_seqs(view, [seq for each in (decision, *others) for seq in each.event.outvoted])
    numbers = [*header.records, *(seq for side in header.sides for seq in side["supporters"])]
    stored = map(view.aliases.resolved, records.by_seqs(view, numbers))
    known = {record.seq: statement_of(record, None) for record in stored}
    ranked = [
        Scored(
            [known[n] for n in side["records"]],
            [known[n] for n in side["supporters"]],
            Score(**side["score"]),
        )
        for side in header.sides
    ]
    return _described(
        view,
        header.conflict,
        header.kind,
        header.field,
        ranked,
        view.at(decision.seq, decision.time).policy,
        status="resolved",
        graph=IRI(header.graph),
        winner=IRI(known[header.winner].id),
        outvoted=_distinct(record.header["id"] for record in outvoted),
        picked=header.picked,
        resolved_by=IRI(decision.actor),
        resolved_at=to_datetime(decision.time),
        note=header.note,
    )


def not_found(id: str) -> NotFound:
    return NotFound(f"there is no {id}. Its facts may have changed: see `conflicts list`.")


def get(caller: Caller, given: object) -> Contradiction:
    id = disputes.read_id(given)
    with caller.read() as view:
        for dispute in disputes.with_id(view, id):
            return as_open(view, dispute, Scorers(view))
        if decided := decisions.in_force(view, id):
            return as_resolved(view, *decided)
    raise not_found(id)


def listed(
    caller: Caller, type: object, subject: object, fact: object, status: str, possible: bool, limit: object
) -> list[Contradiction]:
    if status not in STATUSES:
        raise Invalid(f"status: {shown(status)} is not one of {', '.join(STATUSES)}.")
    of = None if type is None else type_iri(type)
    about: str | None = None if subject is None else entity_iri(subject)
    with caller.read() as view:
        about = about and view.aliases.canonical(about)
        seq = None if fact is None else locate(view, fact).seq
        found = chain(
            _open(view, of, about, seq, possible) if status != "resolved" else (),
            _resolved(view, of, about, seq, possible) if status != "open" else (),
        )
        return list(islice(found, read_limit(limit)))


def _passes(each: Statement, type: str | None, subject: str | None, seq: int | None) -> bool:
    return (
        type in (None, each.type)
        and subject in (None, each.detail.get("subject"))
        and seq in (None, each.seq)
    )


def _open(
    view: View, type: str | None, subject: str | None, seq: int | None, possible: bool
) -> Iterator[Contradiction]:
    """Certain ones before possible ones, and the newest first."""
    if seq is not None:
        stored = statements.standing(view, records.by_seqs(view, [seq]))
        found = disputes.around(
            view, [one for one in stored if _passes(one, type, subject, seq)], possible=possible
        )
    elif subject:
        found = disputes.around(view, statements.facts(view, type, subject), possible=possible)
    else:
        found = disputes.everywhere(view, type, possible=possible)
    found.sort(key=lambda one: (one.kind == POSSIBLE, -max(side[-1].seq for side in one.sides)))
    scorers = Scorers(view)
    return (as_open(view, dispute, scorers) for dispute in found)


def _resolved(
    view: View, type: str | None, subject: str | None, seq: int | None, possible: bool
) -> Iterator[Contradiction]:
    for decision in reversed(decisions.in_force(view)):
        stored = map(view.aliases.resolved, records.by_seqs(view, decision.event.records))
        facts = (statement_of(record, None) for record in stored)
        if (possible or decision.event.kind != POSSIBLE) and any(
            _passes(each, type, subject, seq) for each in facts
        ):
            yield as_resolved(view, decision)
