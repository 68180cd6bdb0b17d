"""Finds the open conflicts that a caller may know of, and gives each an id."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

from graphknow.errors import Invalid, shown
from graphknow.model.declarations import Declaration, declaration_for
from graphknow.model.ids import digest
from graphknow.model.iri import COMMON_GRAPH, IRI
from graphknow.model.scope import Scope
from graphknow.model.statement import Statement, fields_in, topic_of, value_at
from graphknow.model.voices import value_key
from graphknow.store import records, statements
from graphknow.store.indexes import claims
from graphknow.store.view import View

EXCLUSIVE, REFUTES, POSSIBLE = "exclusive", "refutes", "possible"

Side = list[Statement]
# Where a fact holds, and the value that it gives.
_Stance = tuple[Scope, Hashable]
_ID = re.compile(r"(?:conflict:)?([0-9a-f]{20})")
# An id has two halves, of ten hex digits each.
_HALF = 2**40


class Dispute(NamedTuple):
    """Each side is oldest first, and gives one value for `field`; or a fact, and then its refuters."""

    kind: str
    field: str | None
    sides: list[Side]

    @property
    def statements(self) -> list[Statement]:
        return sorted(statement for side in self.sides for statement in side)

    def among(self, kept: Iterable[Statement]) -> list[Dispute]:
        """What is left of it between these of its facts."""
        if self.field is not None:
            return list(disputes_over(self.kind, self.field, sorted(kept)))
        numbers = {statement.seq for statement in kept}
        sides = [[each for each in side if each.seq in numbers] for side in self.sides]
        return [self._replace(sides=sides)] if all(sides) else []

    def without(self, gone: Container[int]) -> list[Dispute]:
        left = [each for side in self.sides for each in side if each.seq not in gone]
        return [self] if len(left) == sum(map(len, self.sides)) else self.among(left)

    @property
    def graphs(self) -> list[str]:
        """Those of its facts, in the order in which it is decided in them: the common one first."""
        found = {each.graph for side in self.sides for each in side}
        return sorted(found, key=lambda graph: (graph != COMMON_GRAPH, graph))

    def within(self, graph: str) -> list[Dispute]:
        """Its parts that are decided in one graph: among that graph's facts and the common ones."""
        if self.graphs == [graph]:
            return [self]
        parts = self.among(each for each in self.statements if each.graph in (COMMON_GRAPH, graph))
        return [part for part in parts if graph in part.graphs]

    def beaten_by(self, winners: Side) -> Iterator[tuple[Statement, Statement]]:
        """Each fact of another side, with the first of the winners that it contradicts, if there is one."""
        scopes = {winner.scope: winner for winner in reversed(winners)}
        ranked = sorted(scopes.items(), key=lambda pair: pair[1].seq != winners[0].seq)
        won = {winner.seq for winner in winners}
        for loser in self.statements:
            scope = loser.scope
            rivals = (winner for own, winner in ranked if self.kind == REFUTES or own.overlaps(scope))
            if loser.seq not in won and (winner := next(rivals, None)):
                yield loser, winner


def questions_in(
    statements: Iterable[Statement], declarations: Mapping[str, Declaration], possible: bool = True
) -> Iterator[tuple[str, str, list[Statement]]]:
    """The kind of conflict, the field and the facts, wherever several speak of one field of one thing."""
    topics: defaultdict[tuple[str, Hashable, str | None], list[Statement]] = defaultdict(list)
    for each in statements:
        declared = declaration_for(each.type, declarations).of(each.payload)
        if declared.exclusive or (possible and declared.exclusive is None):
            topic = topic_of(each.detail, each.payload, declared.key)
            topics[each.type, topic, each.detail.get("scenario")].append(each)
    for (type, topic, _), members in topics.items():
        if topic is None or len(members) == 1:
            continue
        declared = declaration_for(type, declarations).of(members[0].payload)
        answers: defaultdict[str, list[Statement]] = defaultdict(list)
        for each in members:
            said = ((name, value_at(each.payload, name)) for name in declared.exclusive or ())
            for field, value in said if declared.exclusive else dict(fields_in(each.payload)).items():
                if value is not None and field not in declared.key:
                    answers[field].append(each)
        kind = EXCLUSIVE if declared.exclusive else POSSIBLE
        yield from ((kind, field, facts) for field, facts in answers.items() if len(facts) > 1)


def disputes_over(kind: str, field: str, statements: Sequence[Statement]) -> Iterator[Dispute]:
    """Groups of the facts, oldest first, that differing values with overlapping scopes join."""
    values = [value_key(value_at(each.payload, field)) for each in statements]
    if len(set(values)) < 2:
        return
    stances = list(zip([each.scope for each in statements], values, strict=True))
    group_of = _grouped(list(dict.fromkeys(stances)))
    groups: defaultdict[int, dict[Hashable, Side]] = defaultdict(dict)
    for statement, stance in zip(statements, stances, strict=True):
        groups[group_of[stance]].setdefault(stance[1], []).append(statement)
    for sides in groups.values():
        producers = {each.agent for side in sides.values() for each in side}
        if len(sides) > 1 and (kind == EXCLUSIVE or len(producers) > 1):
            yield Dispute(kind, field, list(sides.values()))


def _grouped(stances: list[_Stance]) -> dict[_Stance, int]:
    """A number for each stance, the same for those that a chain of contradictions joins."""
    if len({scope for scope, _ in stances}) == 1:
        return dict.fromkeys(stances, 0)
    stances.sort(key=lambda stance: stance[0].start)
    parent = list(range(len(stances)))

    def root(at: int) -> int:
        while parent[at] != at:
            parent[at] = parent[parent[at]]
            at = parent[at]
        return at

    def stop(at: int) -> int:
        return stances[at][0].stop

    def sweep(here: list[int]) -> None:
        earlier: dict[Hashable, list[int]] = {}
        for at in sorted(here):
            scope, value = stances[at]
            own = earlier.pop(value, [])
            met = [[other for other in same if stop(other) > scope.start] for same in earlier.values()]
            for other in (other for same in met for other in same):
                parent[root(other)] = root(at)
            # They are one group now, and whatever meets it meets one of the two values that last longest.
            longest = nlargest(2, (max(same, key=stop) for same in met if same), key=stop)
            own.append(at)
            earlier = {stances[other][1]: [other] for other in longest} | {value: own}

    alike: defaultdict[Scope, list[int]] = defaultdict(list)
    for at, (scope, _) in enumerate(stances):
        alike[scope].append(at)
    local: defaultdict[str, list[int]] = defaultdict(list)
    everywhere: list[int] = []
    for scope, same in alike.items():
        # Values with one scope all contradict each other, so two of them stand for all.
        for at in same:
            parent[at] = same[0]
        for here in [local[place] for place in scope.places] or [everywhere]:
            here += same[:2]
    for here in ([], *local.values()):
        sweep(here + everywhere)
    return {stance: root(at) for at, stance in enumerate(stances)}


def everywhere(view: View, type: str | None = None, *, possible: bool = True) -> list[Dispute]:
    """All conflicts, or those with a fact of one type."""
    refuted = [one for one in refutations(view) if any(type in (None, each.type) for each in one.statements)]
    return _over_fields(view, statements.comparable(view, type, possible=possible), possible) + refuted


def around(view: View, facts: Sequence[Statement], *, possible: bool = True) -> list[Dispute]:
    """The conflicts that any of `facts` is in."""
    numbers, compared = {each.seq for each in facts}, _neighbours(view, facts)
    ids = {id for each in facts for id in (each.id, *each.links.get("refutes", ()))}
    found = _over_fields(view, compared, possible) + refutations(view, ids)
    return [one for one in found if any(each.seq in numbers for side in one.sides for each in side)]


def _neighbours(view: View, facts: Sequence[Statement]) -> list[Statement]:
    """The facts that may be about the same things, found by the narrowest index that there is."""
    known, indexed, searches = view.declarations, [], set()
    for each in facts:
        declared = declaration_for(each.type, known).of(each.payload)
        if declared.exclusive and view.is_indexed:
            indexed.append(each.seq)
        elif declared.key and ("subject" not in declared.key or "subject" in each.payload):
            # A key's "subject" is the payload's field of that name, where there is one.
            searches.add((each.type, ""))
        elif subject := each.detail.get("subject"):
            searches.add((each.type, subject))
    rivals = records.by_seqs(view, claims.answering_with(view, records.by_seqs(view, indexed)))
    found = [*statements.standing(view, rivals)]
    found += (each for type, subject in searches for each in statements.facts(view, type, subject))
    return sorted({each.seq: each for each in found}.values())


def _over_fields(view: View, facts: Sequence[Statement], possible: bool) -> list[Dispute]:
    questions = questions_in(facts, view.declarations, possible)
    return [dispute for question in questions for dispute in disputes_over(*question)]


def refutations(view: View, ids: Iterable[str] | None = None) -> list[Dispute]:
    """The conflicts of the facts that refute any of `ids`, or anything."""
    against: dict[str, list[Statement]] = {}
    for refuter in statements.linking(view, "refutes", ids):
        for id in refuter.links["refutes"]:
            if id != refuter.id:
                against.setdefault(id, []).append(refuter)
    refuted = statements.named(view, against) if against else ()
    return [Dispute(REFUTES, None, [[each], against[each.id]]) for each in refuted]


def _founders(dispute: Dispute) -> tuple[Statement, Statement]:
    """The first facts of its first two sides. Common ones go first, so that most callers get the same id."""

    def precedence(each: Statement) -> tuple[bool, int]:
        return each.graph != COMMON_GRAPH, each.seq

    firsts = [min(side, key=precedence) for side in dispute.sides]
    first, second, *_ = firsts if dispute.kind == REFUTES else sorted(firsts, key=precedence)
    return first, second


def id_of(view: View, dispute: Dispute) -> IRI:
    """It holds the number of a fact, masked, so that a conflict is found again without a search."""
    first, second = _founders(dispute)
    tag = digest(view.secret, (dispute.field, first.seq, second.seq)) % _HALF
    return IRI(f"conflict:{tag:010x}{first.seq ^ digest(view.secret, tag) % _HALF:010x}")


def read_id(given: object) -> IRI:
    if not isinstance(given, str) or not (match := _ID.fullmatch(given)):
        raise Invalid(f"id: {shown(given)} is not the id of a conflict. `conflicts list` shows them.")
    return IRI(f"conflict:{match[1]}")


def with_id(view: View, id: str) -> Iterator[Dispute]:
    tag, masked = divmod(int(id.partition(":")[2], 16), _HALF)
    founder = records.by_seqs(view, [masked ^ digest(view.secret, tag) % _HALF])
    return (one for one in around(view, list(statements.standing(view, founder))) if id_of(view, one) == id)
