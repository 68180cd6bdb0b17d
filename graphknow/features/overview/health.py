"""`health`: the live facts that the caller may read, against the limits of the policy."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from types import NoneType
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Invalid, shown
from graphknow.features.conflicts.disputes import POSSIBLE, Dispute, disputes_over, questions_in, refutations
from graphknow.features.duplicates.exact import exact_duplicates, item_of
from graphknow.model.context import RELATION
from graphknow.model.declarations import Declaration, declaration_for
from graphknow.model.fields import link_targets
from graphknow.model.iri import IRI, compact
from graphknow.model.result import Result
from graphknow.model.statement import Statement, fields_in, value_at
from graphknow.model.times import DAY, length_text
from graphknow.store import feedback, records, registry, statements
from graphknow.store.indexes import derivations
from graphknow.store.statements import Brief
from graphknow.store.view import View

OK, FAILING, UNCHECKED = "ok", "failing", "unchecked"

NAMES = (
    "duplicates",
    "contradictions",
    "confidence",
    "isolated",
    "touched",
    "source_conflicts",
    "missing",
    "missing_sources",
    "silent",
)
# A type whose keys are data, such as dates, would otherwise fill the report.
MOST_FIELDS = 20
_NESTED = frozenset({dict, list})
# These must stay over their limits, and all others under.
_OVER = ("confidence", "touched")
_COMMANDS = {
    "duplicates": "graphknow duplicates",
    "contradictions": "graphknow conflicts list --declared",
    "source_conflicts": "graphknow conflicts list",
}


@dataclass(frozen=True, slots=True)
class Check(Result):
    """One line of the report: ok, failing, or unchecked, when `value` is None and `detail` says why.

    `value` must stay `bound` ("under" or "over") `limit`. `command` lists the `offenders`, of which there
    are `count`.
    """

    name: str
    status: str
    value: float | None
    bound: str
    limit: float
    detail: str
    command: str | None = None
    type: IRI | None = None
    field: str | None = None
    producer: IRI | None = None
    _offenders: Sequence[str] = ()

    _derived = ("count", "examples")

    @property
    def count(self) -> int:
        return len(self._offenders)

    @property
    def examples(self) -> list[IRI]:
        """The first few offenders."""
        return list(map(IRI, self._offenders[:10]))

    @property
    def offenders(self) -> list[IRI]:
        return list(map(IRI, self._offenders))


def isolated(facts: Sequence[Brief], linking: set[int], cited: set[str]) -> list[Brief]:
    """Those that link to nothing, that nothing links to, and whose subject no other fact has or links to."""
    mentions = Counter([*cited, *(each.subject for each in facts if each.subject)])
    ids = {each.id for each in facts}

    def are_apart(some: Iterable[Brief]) -> list[Brief]:
        return [each for each in some if not mentions[each.id] and mentions[each.subject or ""] < 2]

    alone = are_apart(
        each
        for each in facts
        if each.seq not in linking and each.type != RELATION and each.subject not in ids
    )
    for each in facts if alone else ():
        if not _NESTED.isdisjoint(map(type, each.payload.values())) or "@id" in each.payload:
            mentions.update(link_targets(each.payload))
    return [each for each in are_apart(alone) if not any(link_targets(each.payload))]


def by_type(facts: Sequence[Brief]) -> dict[str, list[Brief]]:
    typed: defaultdict[str, list[Brief]] = defaultdict(list)
    for each in facts:
        typed[each.type].append(each)
    return dict(sorted(typed.items()))


def _shape(payload: dict[str, Any]) -> tuple[tuple[str, ...], tuple[type, ...]]:
    """Its fields by dotted path, and the types of their values."""
    kinds = tuple(map(type, payload.values()))
    if dict in kinds:
        payload = dict(fields_in(payload))
        kinds = tuple(map(type, payload.values()))
    return tuple(payload), kinds


def _outline(fact: Brief) -> int:
    """Equal for exact duplicates, and seldom for others."""
    try:
        return hash((fact.type, fact.subject, frozenset(fact.payload.items())))
    except TypeError:
        plain = (item for item in fields_in(fact.payload) if type(item[1]) not in _NESTED)
        return hash((fact.type, fact.subject, frozenset(plain)))


def gaps(facts: Sequence[Brief], declarations: Mapping[str, Declaration]) -> Counter[str]:
    """For facts of one type: how many lack each field that any has or that is declared, or have it null."""
    declared = declaration_for(facts[0].type, declarations)
    given: Counter[str] = Counter()
    for (names, kinds), count in Counter(_shape(each.payload) for each in facts).items():
        given.update({name: count * (kind is not NoneType) for name, kind in zip(names, kinds, strict=True)})
    # An object that some facts leave null or empty is counted by its fields.
    parents = {name[:at] for name in given for at, letter in enumerate(name) if letter == "."}
    missing = Counter({name: len(facts) - count for name, count in given.items() if name not in parents})
    for name in (*declared.key, *(declared.exclusive or ())):
        if name not in given and name not in parents and name != "subject":
            missing[name] = sum(value_at(each.payload, name) is None for each in facts)
    return missing


@dataclass(frozen=True, slots=True)
class Health(Result):
    """`ok` means that no check fails, though some may be unchecked. One check's JSON has its offenders."""

    facts: int
    checks: tuple[Check, ...]

    _derived = ("ok",)

    @property
    def ok(self) -> bool:
        return not self.failing

    @property
    def failing(self) -> list[Check]:
        return [check for check in self.checks if check.status == FAILING]

    def to_json(self) -> dict[str, Any]:
        report = Result.to_json(self)
        if len({check.name for check in self.checks}) == 1:
            report["checks"] = [check.to_json() | {"offenders": check.offenders} for check in self.checks]
        return report


class _Checks:
    def __init__(self, view: View) -> None:
        self._view = view
        self._policy = view.policy
        self._declared = view.declarations
        view.succession.expect_many()
        self.facts = statements.briefs(view)
        # A document that states a confidence has the life cycle of a fact.
        self._weighed = [*self.facts, *map(Brief.of, statements.weighed_documents(view))]

    @cached_property
    def _questions(self) -> list[tuple[str, str, list[Statement]]]:
        facts = statements.comparable(self._view, possible=True, agreeing=True)
        return list(questions_in(facts, self._declared))

    @cached_property
    def _disputes(self) -> list[list[Dispute]]:
        return [list(disputes_over(*question)) for question in self._questions]

    @cached_property
    def _links(self) -> list[tuple[int, str, str]]:
        return statements.links(self._view)

    def _check(
        self, name: str, value: float | None, detail: str, ids: Iterable[str] = (), **of: Any
    ) -> Check:
        limit = self._policy.silent_intervals if name == "silent" else self._policy.health[name]
        status = UNCHECKED
        if value is not None:
            value = round(value, 9)
            within = value > limit if name in _OVER else value < limit
            # A limit of 0 or 1 could never be met otherwise, and silence must last over its limit.
            status = OK if within or (value == limit and (name == "silent" or limit in (0, 1))) else FAILING
        command = _COMMANDS.get(name, f"graphknow health --offenders {name}") if status == FAILING else None
        bound = "over" if name in _OVER else "under"
        return Check(name, status, value, bound, limit, detail, command, _offenders=list(ids), **of)

    def _share(self, name: str, ids: Sequence[str], what: str) -> Check:
        total = len(self._weighed if name == "touched" else self.facts)
        if not total:
            return self._check(name, None, "there are no facts")
        value = 1 - len(ids) / total if name in _OVER else len(ids) / total
        return self._check(name, value, f"{len(ids):,} of {total:,} {what}", ids)

    def duplicates(self) -> Iterator[Check]:
        outlines = list(map(_outline, self.facts))
        alike = Counter(outlines)
        ids = {each.seq: each.id for each, key in zip(self.facts, outlines, strict=True) if alike[key] > 1}
        matches = exact_duplicates(
            item_of(each, self._view.ending(each)) for each in records.by_seqs(self._view, ids)
        )
        # A fact that stands in several graphs is not its own duplicate.
        groups = (list({ids[seq]: None for seq in sorted(item.seq for item in one.items)}) for one in matches)
        repeats = list({id: None for group in groups for id in group[1:]})
        yield self._share("duplicates", repeats, "facts repeat another")

    def contradictions(self) -> Iterator[Check]:
        found = [one for some in self._disputes for one in some if one.kind != POSSIBLE]
        found += refutations(self._view)
        exclusive = {type for type, declared in self._declared.items() if declared.exclusive}
        if found or not self.facts or any(each.type in exclusive for each in self.facts):
            yield self._share("contradictions", _ids(found), "facts are in an open conflict")
        else:
            yield self._check("contradictions", None, 'no type in use declares "x-exclusive" in its schema')

    def confidence(self) -> Iterator[Check]:
        stating = [each for each in self._weighed if each.is_stated]
        if not stating:
            yield self._check("confidence", None, "no fact states a confidence")
            return
        limit = self._policy.health["confidence"]
        low = [id for _, id in sorted((one.confidence, one.id) for one in stating if one.confidence <= limit)]
        mean = fsum(each.confidence for each in stating) / len(stating)
        yield self._check("confidence", mean, f"the mean of {len(stating):,} that state one", low)

    def isolated(self) -> Iterator[Check]:
        linking, cited = {link[0] for link in self._links}, {link[2] for link in self._links}
        ids = [each.id for each in isolated(self.facts, linking, cited)]
        yield self._share("isolated", ids, "facts are linked to nothing")

    def touched(self) -> Iterator[Check]:
        days = self._policy.touched_days
        since = self._view.now - round(days * DAY)
        arrived = statements.arrivals(self._view, since)
        recent = arrived | feedback.given_since(self._view, since)
        cited = {id for record, _, id in self._links if record in arrived}
        idle = [each.id for each in self._weighed if each.seq not in recent and each.id not in cited]
        yield self._share("touched", idle, f"were not written, cited or judged in {days:g} days")

    def source_conflicts(self) -> Iterator[Check]:
        shared = [
            [one for one in found if len({each.agent for each in one.statements}) > 1]
            for (_, _, facts), found in zip(self._questions, self._disputes, strict=True)
            if len({each.agent for each in facts}) > 1
        ]
        if not shared:
            yield self._check(
                "source_conflicts", None, "no two producers speak of the same field of one thing"
            )
            return
        differing = sum(map(bool, shared))
        detail = f"producers differ on {differing:,} of the {len(shared):,} fields that several give"
        ids = _ids(one for found in shared for one in found)
        yield self._check("source_conflicts", differing / len(shared), detail, ids)

    def missing(self) -> Iterator[Check]:
        """A line for each field that fails, or else for the type's worst."""
        typed = by_type(self.facts)
        worst = {type: gaps(facts, self._declared).most_common(MOST_FIELDS) for type, facts in typed.items()}
        if not any(worst.values()):
            yield self._check("missing", None, "no fact has a field")
        for type, facts in typed.items():
            for rank, (field, count) in enumerate(worst[type]):
                ids = (each.id for each in facts if value_at(each.payload, field) is None) if count else ()
                lack = f"{count:,} of {len(facts):,} facts lack {field}" if count else "no fact lacks a field"
                of = {"type": IRI(type), "field": field if count else None}
                check = self._check("missing", count / len(facts), f"{compact(type)}: {lack}", ids, **of)
                if rank == 0 or check.status == FAILING:
                    yield check

    def missing_sources(self) -> Iterator[Check]:
        """A source is there if it is a record, a node of loaded RDF, or registered as kept elsewhere."""
        view, live = self._view, {each.seq: each.id for each in self.facts}
        cited = [(seq, id) for seq, relation, id in self._links if relation == "source" and seq in live]
        citing = {seq for seq, _ in cited}
        if not citing:
            yield self._check("missing_sources", None, "no fact names a source")
            return
        absent = {id for _, id in cited}.difference(live.values())
        absent -= {id for id, same in records.by_ids(view, absent).items() if any(one.body for one in same)}
        absent -= derivations.labels(view, absent).keys()
        absent -= {
            each.iri for each in registry.registered(view, absent) if each.graph in view.access.readable
        }
        ids = [live[seq] for seq in sorted({seq for seq, id in cited if id in absent})]
        detail = f"{len(ids):,} of the {len(citing):,} facts that name a source name one that is not there"
        yield self._check("missing_sources", len(ids) / len(citing), detail, ids)

    def silent(self) -> Iterator[Check]:
        """A line for each type that has an interval, and one for each of its silent producers."""
        expected = {type: declared.interval for type, declared in self._declared.items() if declared.interval}
        if not expected:
            yield self._check("silent", None, 'no schema declares "x-interval"')
        for type, interval in sorted(expected.items()):
            heard = statements.last_heard(self._view, type)
            if not heard:
                yield self._check("silent", None, f"{compact(type)}: no fact has arrived yet", type=IRI(type))
                continue
            for agent, time in ((None, max(heard.values())), *sorted(heard.items())):
                quiet, who = max(self._view.now - time, 0), f" from {compact(agent)}" if agent else ""
                heard_ago = f"last heard {length_text(quiet)} ago, due every {length_text(interval)}"
                detail = f"{compact(type)}{who}: {heard_ago}"
                of = {"type": IRI(type), "producer": agent and IRI(agent)}
                check = self._check("silent", quiet / interval, detail, [agent or type], **of)
                if agent is None or check.status == FAILING:
                    yield check


def _ids(found: Iterable[Dispute]) -> list[str]:
    return list({each.id: None for one in found for each in one.statements})


def health(caller: Caller, only: str | None = None) -> Health:
    if only not in (None, *NAMES):
        raise Invalid(f"check: {shown(only)} is not one of {', '.join(NAMES)}.")
    with caller.read() as view:
        measures = _Checks(view)
        checks = tuple(check for name in ([only] if only else NAMES) for check in getattr(measures, name)())
    return Health(len(measures.facts), checks)
