"""`conflicts.resolve` and `conflicts.reopen`.

Nothing private moves anything public. So a conflict is decided one graph at a time, the common one first,
and a fact is outvoted only on what its own graph and the common one hold.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Busy, Conflict, Denied, Invalid
from graphknow.features.conflicts import disputes
from graphknow.features.conflicts.conflicts import Contradiction, as_open, as_resolved, not_found
from graphknow.features.conflicts.disputes import REFUTES, Dispute
from graphknow.features.conflicts.scores import Scored, Scorers, is_enough, lead
from graphknow.features.facts.given_ids import given_id
from graphknow.features.facts.lifecycle import note_body
from graphknow.features.permissions.agents import require_arbiter
from graphknow.model import jsontext
from graphknow.model.iri import compact
from graphknow.model.scope import scope_of
from graphknow.model.statement import Statement
from graphknow.store import decisions, records, statements
from graphknow.store.decisions import Reopened, Resolved
from graphknow.store.events import Logged
from graphknow.store.events.records import Retired
from graphknow.store.transaction import Transaction
from graphknow.store.view import View
from graphknow.store.write_lock import give_way
from graphknow.write.ownership import guard, touched_by
from graphknow.write.retirement import returning

_FACTS_PER_COMMIT = 200
_APART = "a fact is outvoted only by one in its own graph or the common one, which all its readers can see"
_WIDER = "a loser also holds at times or in places in which the winner does not; resolve it by id"
_REOPENED = "it was reopened, and is resolved again only when asked for by id"


def _reaches_further(loser: Statement, winners: list[Statement]) -> bool:
    scope = scope_of(loser.detail)
    return not any(scope_of(winner.detail).covers(scope) for winner in winners)


class _Hearing:
    """One call of `resolve`. It leaves open the conflicts that have a record in `held`.

    Unless a conflict was `named`, no fact is outvoted that also holds where or when the winner does not.
    """

    def __init__(
        self,
        tx: Transaction,
        note: bytes | None,
        pick: str | None = None,
        held: Set[int] = frozenset(),
        *,
        named: bool = True,
    ) -> None:
        require_arbiter(tx, "resolve conflicts")
        self._tx = tx
        self._note = note and note.decode()
        self._pick = pick
        self._held = held
        self._named = named
        self._scorers = Scorers(tx)
        self.outvoted: set[int] = set()
        self._why = _APART

    def settle(self, dispute: Dispute) -> Contradiction:
        """The first decision that it comes to, or else the conflict as it stays open."""
        self._why = _APART
        if decided := list(self._decisions(dispute)):
            return as_resolved(self._tx, *decided)
        return replace(as_open(self._tx, dispute, self._scorers), why=self._why)

    def _decisions(self, dispute: Dispute) -> Iterator[Logged[Resolved]]:
        id = disputes.id_of(self._tx, dispute)
        for graph in dispute.graphs:
            for part in [part for left in dispute.without(self.outvoted) for part in left.within(graph)]:
                if graph not in self._tx.access.writable:
                    self._why = f"{compact(self._tx.access.actor)} may not write to {graph}"
                    continue
                if any(each.seq in self._held for each in part.statements):
                    self._why = _REOPENED
                    continue
                ranked = self._scorers[graph].rank(part)
                winners = self._winners(ranked)
                beaten = [pair for pair in part.beaten_by(winners) if pair[0].graph == graph]
                if (
                    not self._named
                    and part.kind != REFUTES
                    and any(_reaches_further(loser, winners) for loser, _ in beaten)
                ):
                    self._why = _WIDER
                elif beaten and self._is_free(graph, beaten):
                    yield self._outvote(id, graph, part, ranked, beaten)

    def _is_free(self, graph: str, beaten: list[tuple[Statement, Statement]]) -> bool:
        losers = records.by_seqs(self._tx, (loser.seq for loser, _ in beaten))
        try:
            guard(self._tx, graph, (iri for each in losers for iri in touched_by(each.header, each.detail)))
        except Busy as busy:
            if self._named:
                raise
            self._why = busy.cause.partition(". Try again")[0]
            return False
        return True

    def _winners(self, ranked: list[Scored]) -> list[Statement]:
        """The facts of the winning side, the one to link to first; none if no side wins."""
        if self._pick:
            sides = (side.facts for side in ranked if any(each.id == self._pick for each in side.facts))
            return sorted(next(sides, ()), key=lambda each: each.id != self._pick)
        ahead, least = lead(ranked), self._tx.policy.min_lead
        if not is_enough(ahead, self._tx.policy):
            self._why = (
                f"a lead of {ahead:.3f} is too small ({least:g} is needed); pick a winner, or add evidence"
            )
            return []
        return sorted(ranked[0].facts, key=lambda each: -each.confidence)

    def _outvote(
        self,
        id: str,
        graph: str,
        part: Dispute,
        ranked: list[Scored],
        beaten: list[tuple[Statement, Statement]],
    ) -> Logged[Resolved]:
        sides = [
            {
                "records": [each.seq for each in side.facts],
                "supporters": [each.seq for each in side.supporters],
                "score": side.score.to_json(),
            }
            for side in ranked
        ]
        winner_of = {loser.seq: winner.id for loser, winner in beaten}
        decision = Resolved(
            conflict=id,
            graph=graph,
            kind=part.kind,
            picked=bool(self._pick),
            sides=sides,
            records=[each.seq for each in part.statements],
            winner=next((one for _, one in beaten if one.id == self._pick), beaten[0][1]).seq,
            outvoted=list(winner_of),
            body=jsontext.dumps({"field": part.field, "note": self._note}),
        )
        (logged,) = self._tx.append([decision])
        losers = records.by_seqs(self._tx, winner_of)
        self._tx.append(
            [Retired.of(each, reason="outvoted", replaced_by=winner_of[each.seq]) for each in losers]
        )
        self.outvoted.update(winner_of)
        return logged


def resolve(caller: Caller, given: object, winner: object, note: object) -> Contradiction:
    id, body = disputes.read_id(given), note_body(note, "note")
    pick = None if winner is None else given_id(caller, winner, "winner")

    def decide(tx: Transaction) -> Contradiction:
        hearing = _Hearing(tx, body, pick)
        for dispute in disputes.with_id(tx, id):
            if pick and all(each.id != pick for each in dispute.statements):
                raise Invalid(f"winner: {pick} is not one of the facts in {id}. See `conflicts get`.")
            return hearing.settle(dispute)
        if decided := decisions.in_force(tx, id):
            earlier = as_resolved(tx, *decided)
            if pick and not any(
                pick in side.facts and earlier.winner in side.facts for side in earlier.sides
            ):
                raise Conflict(f"{id} is resolved for {earlier.winner}. Reopen it first.")
            return earlier
        raise not_found(id)

    return caller.write(decide)


class _Round(NamedTuple):
    """One commit of `resolve_all`. What is left of a decided conflict is tried `again`."""

    outcomes: list[tuple[Dispute, Contradiction]]
    again: list[Dispute]
    outvoted: set[int]
    head: int


def resolve_all(
    caller: Caller, winner: object, note: object, progress: Callable[[float], object] | None
) -> list[Contradiction]:
    """It finds the conflicts without the lock, and decides a few in each commit."""
    if winner is not None:
        raise Invalid("winner: a winner is picked for one conflict. Give that conflict's id too.")
    body = note_body(note, "note")
    caller.require_present()
    with caller.read() as view:
        require_arbiter(view, "resolve conflicts")
        waiting, head = deque(disputes.everywhere(view, possible=False)), view.head
    outcomes: list[tuple[Dispute, Contradiction]] = []
    outvoted: set[int] = set()
    is_stale, total = False, len(waiting)

    def decide(some: list[Dispute], tx: Transaction) -> _Round:
        nonlocal is_stale
        is_stale = is_stale or tx.base != head
        hearing = _Hearing(tx, body, held=decisions.reopened(tx), named=False)
        some = _as_now(tx, some) if is_stale else [left for each in some for left in each.without(outvoted)]
        done = [(left, hearing.settle(left)) for each in some for left in each.without(hearing.outvoted)]
        again = [left for each, outcome in done if outcome.winner for left in each.without(hearing.outvoted)]
        return _Round(done, again, hearing.outvoted, tx.head)

    while waiting:
        some, facts = [], 0
        while waiting and facts < _FACTS_PER_COMMIT:
            some.append(waiting.popleft())
            facts += sum(map(len, some[-1].sides))
        done = caller.write(partial(decide, some))
        outcomes += done.outcomes
        outvoted |= done.outvoted
        waiting += done.again
        head = done.head
        if progress:
            progress(max(1 - len(waiting) / total, 0))
        if waiting:
            give_way()
    # A later decision may have ended a conflict that was left open, and another writer may have joined two.
    kept = (outcome for dispute, outcome in outcomes if outcome.winner or dispute.without(outvoted))
    return list({(outcome.id, outcome.outvoted): outcome for outcome in kept}.values())


def _as_now(view: View, found: list[Dispute]) -> list[Dispute]:
    """What other writers have made of these conflicts."""
    wanted = {(one.field, each.seq) for one in found for each in one.statements}
    facts = list(statements.standing(view, records.by_seqs(view, {seq for _, seq in wanted})))
    now = disputes.around(view, facts, possible=False)
    return [one for one in now if any((one.field, each.seq) in wanted for each in one.statements)]


def reopen(caller: Caller, given: object, note: object) -> Contradiction:
    id, body = disputes.read_id(given), note_body(note, "note")

    def decide(tx: Transaction) -> Contradiction:
        require_arbiter(tx, "reopen conflicts")
        undone = [each for each in decisions.in_force(tx, id) if each.event.graph in tx.access.writable]
        for seq, _, _, decided in undone:
            losers = [one for one in records.by_seqs(tx, decided.outvoted) if one.body]
            tx.append(
                [Reopened(conflict=id, graph=decided.graph, records=decided.records, decision=seq, body=body)]
            )
            tx.append([returning(tx, loser) for loser in losers if loser.standing.retired == "outvoted"])
        for dispute in disputes.with_id(tx, id):
            return as_open(tx, dispute, Scorers(tx))
        if undone:
            # Too few of its facts are still live for it to have the same id.
            past = as_resolved(tx, undone[0])
            return replace(
                past, status="reopened", winner=None, outvoted=(), resolved_by=None, resolved_at=None
            )
        for decision in decisions.in_force(tx, id):
            raise Denied(f"{id}: {compact(tx.access.actor)} may not write to {decision.event.graph}.")
        raise not_found(id)

    return caller.write(decide)
