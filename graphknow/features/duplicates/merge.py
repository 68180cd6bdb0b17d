"""`merge_duplicates`: one fact is kept, and supersedes those that it can stand in for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Conflict, Denied, GraphknowError, Invalid, shown
from graphknow.features.conflicts import disputes
from graphknow.features.conflicts.disputes import POSSIBLE, Dispute
from graphknow.features.duplicates import duplicates
from graphknow.features.duplicates.exact import Item, are_exact_duplicates, content, item_of, normal_form
from graphknow.features.duplicates.tokens import are_rewordings, are_rivals, tokenized
from graphknow.features.facts.given_ids import given_id
from graphknow.features.facts.lifecycle import note_body
from graphknow.features.facts.read import locate
from graphknow.model.iri import COMMON_GRAPH, IRI
from graphknow.model.record import Record
from graphknow.model.standing import STATES, Status
from graphknow.model.statement import value_at
from graphknow.model.times import LATEST, Duration
from graphknow.store import records, statements, taint
from graphknow.store.events import Event
from graphknow.store.events.records import Retired
from graphknow.store.indexes import claims
from graphknow.store.transaction import Transaction
from graphknow.store.view import View
from graphknow.store.write_lock import give_way
from graphknow.write import ownership

# How many of a group's kept facts, in one graph, each further fact is offered to.
_KEEPERS_TRIED = 16
_FACTS_PER_COMMIT = 500
_NAME_IDS = "If the two say the same, name their ids to merge them."
_NAME_KEEPER = "Name the fact to keep with keep= (--keep) to merge them all the same."


@dataclass(frozen=True, slots=True)
class Merged:
    """`kept` has the ids that each kept fact now stands for; `left`, why other duplicates stay live."""

    kept: dict[IRI, list[IRI]]
    left: dict[IRI, str]
    dry_run: bool

    @property
    def superseded(self) -> list[IRI]:
        return [id for ids in self.kept.values() for id in ids]

    def to_json(self) -> dict[str, Any]:
        return {
            "merged": [{"kept": id, "superseded": ids} for id, ids in self.kept.items()],
            "left": [{"id": id, "cause": cause} for id, cause in self.left.items()],
            "dry_run": self.dry_run,
        }


class _Member(NamedTuple):
    record: Record
    status: Status
    item: Item
    # Its part in disputes, which ends when it is merged away: ("refutes", id), ("is refuted by", id), ...
    ties: frozenset[tuple[str, str]]
    # It has an exclusive value, so a later fact may end it, and it may end an earlier one.
    is_exclusive: bool

    @property
    def id(self) -> IRI:
        return IRI(self.record.header["id"])

    @property
    def graph(self) -> str:
        return self.record.header["graph"]

    @property
    def expires(self) -> int:
        return self.record.header.get("expires", LATEST)


def _member(view: View, record: Record) -> _Member:
    status = view.status(record)
    # Nothing private moves anything public, so only the taints that all its readers know of count.
    known = taint.known_to_all_readers(view, record)
    header = record.header
    ties = {(link, id) for link in ("refutes", "supports") for id in record.links(link)}
    refuters = statements.standing(view, records.linking_to(view, header["id"], "refutes"))
    ties |= {("is refuted by", each.id) for each in refuters if each.graph in (COMMON_GRAPH, header["graph"])}
    is_exclusive = bool(claims.claims_of(view, record, view.declarations))
    return _Member(record, status._replace(taints=known), item_of(record), frozenset(ties), is_exclusive)


class _Sides:
    """Which side some facts take in each of their open conflicts."""

    def __init__(self, view: View, facts: Iterable[Record]) -> None:
        self._view = view
        compared = list(statements.standing(view, facts))
        self._disputes = disputes.around(view, compared) if compared else []
        self._taken: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for number, dispute in enumerate(self._disputes):
            for side, members in enumerate(dispute.sides):
                for each in members:
                    self._taken[each.seq][number] = side

    def of(self, member: _Member) -> Hashable:
        return tuple(self._taken.get(member.record.seq, {}).items())

    def require_agreement(self, member: _Member, others: Iterable[_Member]) -> None:
        """Raises if it opposes one of them, unless that conflict is only possible and between rewordings."""
        if own := self._taken.get(member.record.seq):
            for other in others:
                theirs = self._taken.get(other.record.seq, {})
                for number in sorted(own.keys() & theirs.keys()):
                    if own[number] != theirs[number]:
                        self._require_rewording(member, other, self._disputes[number])

    def _require_rewording(self, member: _Member, other: _Member, dispute: Dispute) -> None:
        cure = f"Resolve {disputes.id_of(self._view, dispute)}, or retract the one that is wrong."
        if dispute.kind == POSSIBLE and dispute.field:
            if are_rewordings(*(value_at(each.item.payload, dispute.field) for each in (member, other))):
                return
            cure += f' If {dispute.field} may have several values, declare "x-exclusive" without it.'
        raise Invalid(f"{member.id}: it and {other.id} disagree. {cure}")


class _Plan:
    """The merges of one call. `compared` has the facts that may differ from the one they are merged into."""

    def __init__(self, view: View, compared: Iterable[Record]) -> None:
        self._view = view
        self._sides = _Sides(view, compared)
        # For each kept fact, one of the facts that it stands for from each set of sides.
        self._joined: dict[int, dict[Hashable, _Member]] = {}
        self.events: list[Event] = []
        self.gone: dict[int, Record] = {}
        self.kept: dict[IRI, list[IRI]] = {}
        self.left: dict[IRI, str] = {}

    def best_first(self, members: Iterable[_Member]) -> list[_Member]:
        """The fact that stands in for most others comes first, and among equals the surest and oldest."""
        agent = self._view.agent

        def rank(member: _Member) -> tuple[object, ...]:
            scope, status = member.item.scope, member.status
            reach = (scope.start - scope.stop, bool(scope.places), -len(scope.places), -member.expires)
            standing = (-STATES.index(status.state), -(status.confidence or 0), member.record.seq)
            return (
                member.graph != COMMON_GRAPH,
                bool(status.taints),
                reach,
                -len(member.ties),
                member.item.producer == agent,
                standing,
            )

        return sorted(members, key=rank)

    def merge(self, keeper: _Member, other: _Member, *, insist: bool = False) -> None:
        """Raises unless the caller may do it and, but for `insist`, nothing that `other` says is lost."""
        access, exact = self._view.access, are_exact_duplicates(keeper.item, other.item)
        ownership.require_producer(access, other.record, "supersede")
        if not exact and access.agent not in (None, keeper.item.producer):
            raise Denied(
                f"{other.id}: only the operator merges it into another's fact that is worded differently."
            )
        if keeper.graph not in (COMMON_GRAPH, other.graph):
            raise Denied(f"{other.id}: its readers may not see {keeper.id}, which is in {keeper.graph}.")
        joined = self._joined.setdefault(keeper.record.seq, {self._sides.of(keeper): keeper})
        self._sides.require_agreement(other, joined.values())
        if not insist and (loss := _loss(keeper, other)):
            raise Invalid(f"{other.id}: {loss}. {_NAME_KEEPER}")
        outcome = {"reason": "superseded", "replaced_by": keeper.id, "merged": True, "harmless": exact}
        self.events.append(Retired.of(other.record, **outcome))
        joined.setdefault(self._sides.of(other), other)
        self.gone[other.record.seq] = other.record
        self.kept.setdefault(keeper.id, []).append(other.id)
        self.left.pop(other.id, None)

    def merge_group(self, group: list[Record]) -> None:
        """Merges the facts that have one normal form. That the others are similar only suggests a merge."""
        members = (_member(self._view, record) for record in group if record.seq not in self.gone)
        alike: defaultdict[Hashable, list[_Member]] = defaultdict(list)
        for member in self.best_first(each for each in members if each.status.reason is None):
            alike[normal_form(member.item)].append(member)
        for same in alike.values():
            self._merge_same(same)
        best = [same[0].id for same in alike.values()]
        for id in best[1:]:
            self.left.setdefault(id, f"it is only similar to {best[0]}. {_NAME_IDS}")

    def _merge_same(self, members: list[_Member]) -> None:
        keepers: defaultdict[str, list[_Member]] = defaultdict(list)
        first = None
        for member in members:
            tried = [keeper for graph in {COMMON_GRAPH: 0, member.graph: 0} for keeper in keepers[graph]]
            causes = []
            for keeper in tried or filter(None, [first]):
                if keeper.id != member.id and member.id not in self.kept:
                    try:
                        self.merge(keeper, member)
                        break
                    except GraphknowError as refusal:
                        causes.append(refusal.cause.removeprefix(f"{member.id}: "))
            else:
                first = first or member
                if len(keepers[member.graph]) < _KEEPERS_TRIED:
                    keepers[member.graph].append(member)
                if causes:
                    self.left[member.id] = causes[0]

    def merge_named(self, named: list[Record], keep: IRI | None) -> None:
        members = [_member(self._view, record) for record in named]
        live = self.best_first(member for member in members if not member.status.reason)
        keeper = live[0] if live and not keep else members[0]
        _require_live_fact(keeper)
        for member in members:
            if member is not keeper and not (member.status.merged and member.status.replaced_by == keeper.id):
                _require_live_fact(member)
                _require_alike(keeper, member)
                self.merge(keeper, member, insist=keep is not None)


def _may_conflict(group: Sequence[Record]) -> bool:
    """Exact duplicates are in conflict only if one refutes another."""
    return any(each.links("refutes") for each in group) or len({content(item_of(each)) for each in group}) > 1


def _loss(keeper: _Member, other: _Member) -> str | None:
    kept, own = keeper.item.scope, other.item.scope
    if not kept.covers(own):
        return f"it holds at times or in places in which {keeper.id} does not"
    if other.is_exclusive and (kept.start, kept.stop) != (own.start, own.stop):
        return f"its window is not that of {keeper.id}, and another value may come between them"
    if keeper.expires < other.expires:
        return f"it outlives {keeper.id}"
    if keeper.status.taints and not other.status.taints:
        return f"it is not tainted, and {keeper.id} is"
    if lost := other.ties - keeper.ties - {("supports", keeper.id)}:
        return f"it {' '.join(min(lost))}, unlike {keeper.id}"
    return None


def _require_live_fact(member: _Member) -> None:
    if member.record.header["kind"] != "fact":
        raise Invalid(f"{member.id} is a document, and only facts are merged. Retract it instead.")
    if member.status.reason or member.record.standing.draft:
        raise Conflict(
            f"{member.id} is {member.status.reason or 'a draft'}. Merge only live, published facts."
        )


def _require_alike(keeper: _Member, other: _Member) -> None:
    mine, theirs = keeper.item, other.item
    if mine.type != theirs.type:
        difference = "their types differ"
    elif not mine.scope.overlaps(theirs.scope):
        difference = "they hold in different scenarios, times or places"
    elif (
        mine.subject
        and mine.subject == theirs.subject
        and are_rivals(tokenized(mine.payload), tokenized(theirs.payload))
    ):
        difference = "they disagree about one subject"
    else:
        return
    raise Invalid(
        f"{keeper.id} and {other.id} are not duplicates: {difference}. Retract the one that is wrong."
    )


def _read_ids(caller: Caller, ids: object, keep: IRI | None) -> list[IRI]:
    given = ids.ids if isinstance(ids, duplicates.Group) else [ids] if isinstance(ids, str) else ids
    if not isinstance(given, Iterable):
        raise Invalid(f"ids: expected a group, or a list of the ids of facts, not {shown(ids)}.")
    given = list(given)
    if any(isinstance(each, duplicates.Group) for each in given):
        raise Invalid("ids: these are several groups. Call merge_duplicates once for each.")
    named = list(dict.fromkeys([*([keep] if keep else ()), *(given_id(caller, id, "ids") for id in given)]))
    if len(named) < 2:
        raise Invalid("ids: a merge takes two facts or more. Name them all.")
    return named


def _batches(groups: list[list[int]]) -> Iterator[list[list[int]]]:
    """The groups for each commit, in at least one batch. Groups that share a fact stay together."""
    last = {seq: at for at, group in enumerate(groups) for seq in group}
    start = reach = facts = 0
    for at, group in enumerate(groups[:-1]):
        reach, facts = max(reach, *map(last.__getitem__, group)), facts + len(group)
        if facts >= _FACTS_PER_COMMIT and reach == at:
            yield groups[start : at + 1]
            start, facts = at + 1, 0
    yield groups[start:]


def merge(
    caller: Caller,
    ids: object,
    keep: object,
    near: bool,
    threshold: float | None,
    filters: Mapping[str, Any],
    dry_run: bool,
    note: object,
    wait: Duration | None,
) -> Merged:
    body = note_body(note, "note")
    keeper = None if keep is None else given_id(caller, keep, "keep")
    if ids is None and keeper is None:
        named = []
        found = duplicates.found(caller, near, threshold, filters)
        groups = [[each.seq for each in group] for _, group in found]
    else:
        named, groups = _read_ids(caller, () if ids is None else ids, keeper), []
        search = {"near": near or None, "threshold": threshold, **filters, "graph": None}
        if extra := [name for name, value in search.items() if value is not None]:
            raise Invalid(
                f"{extra[0]}: it chooses the groups to merge, and so do the ids. Give one of the two."
            )

    def planned(view: View, groups: list[list[int]]) -> _Plan:
        if named:
            facts = [locate(view, id, filters.get("graph")) for id in named]
            plan = _Plan(view, facts if _may_conflict(facts) else ())
            plan.merge_named(facts, keeper)
            return plan
        # The store may have moved on since the groups were found.
        current = [list(records.by_seqs(view, group)) for group in groups]
        compared = {each.seq: each for group in filter(_may_conflict, current) for each in group}
        plan = _Plan(view, compared.values())
        for group in current:
            plan.merge_group(group)
        return plan

    def decide(groups: list[list[int]], tx: Transaction) -> _Plan:
        plan = planned(tx, groups)
        for record in plan.gone.values():
            ownership.guard_record(tx, record)
        if plan.events:
            tx.append([replace(event, body=body) for event in plan.events])
        return plan

    if dry_run:
        with caller.read() as view:
            plan = planned(view, groups)
        return Merged(plan.kept, plan.left, True)
    merged = Merged({}, {}, False)
    for number, batch in enumerate(_batches(groups)):
        if number:
            give_way()
        plan = caller.write(partial(decide, batch), wait)
        merged.kept.update(plan.kept)
        merged.left.update(plan.left)
    return merged
