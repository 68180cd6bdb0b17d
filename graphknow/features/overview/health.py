"""`health`: the live facts that the caller may read, against the limits of the policy."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Invalid, shown
from graphknow.features.conflicts import disputes
from graphknow.features.conflicts.disputes import POSSIBLE, Dispute, disputes_over, questions_in
from graphknow.features.duplicates.exact import exact_duplicates, item_of
from graphknow.model.context import RELATION
from graphknow.model.declarations import Declaration, declaration_for
from graphknow.model.fields import link_targets
from graphknow.model.iri import IRI, compact
from graphknow.model.record import Record
from graphknow.model.result import Result
from graphknow.model.statement import Statement, fields_in, value_at
from graphknow.model.times import DAY, length_text
from graphknow.store import feedback, records, registry, statements
from graphknow.store.indexes import derivations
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


def isolated(facts: Sequence[Statement], cited: set[str]) -> list[Statement]:
    """Those that link to nothing, that nothing links to, and whose subject no other fact has or links to."""
    mentions, alone = Counter(cited), []
    for each in facts:
        targets = [*link_targets(each.payload), *(id for ids in each.links.values() for id in ids)]
        mentions.update(targets)
        if subject := each.detail.get("subject"):
            mentions[subject] += 1
        if not targets and each.type != RELATION:
            alone.append(each)
    ids = {each.id for each in facts}
    return [
        each
        for each in alone
        if not mentions[each.id]
        and mentions[subject := each.detail.get("subject", "")] < 2
        and subject not in ids
    ]


def by_type(facts: Sequence[Statement]) -> dict[str, list[Statement]]:
    typed: defaultdict[str, list[Statement]] = defaultdict(list)
    for each in facts:
        typed[each.type].append(each)
    return dict(sorted(typed.items()))


def gaps(facts: Sequence[Statement], declarations: Mapping[str, Declaration]) -> Counter[str]:
    """For facts of one type: how many lack each field that any has or that is declared, or have it null."""
    declared = declaration_for(facts[0].type, declarations)
    given = Counter(name for each in facts for name, value in fields_in(each.payload) if value is not None)
    names = dict.fromkeys(name for each in facts for name, _ in fields_in(each.payload))
    # An object that some facts leave null or empty is counted by its fields.
    parents = {name[:at] for name in names for at, letter in enumerate(name) if letter == "."}
    missing = Counter({name: len(facts) - given[name] for name in names if name not in parents})
    for name in (*declared.key, *(declared.exclusive or ())):
        if name not in names and name not in parents and name != "subject":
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
        self.facts = statements.facts(view)
        # A document that states a confidence has the life cycle of a fact.
        self._weighed = self.facts + statements.weighed_documents(view)
        self._questions = list(questions_in(self.facts, self._declared))
        self._disputes = [list(disputes_over(*question)) for question in self._questions]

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
        topics = Counter((each.type, each.detail.get("subject")) for each in self.facts)
        ids = {each.seq: each.id for each in self.facts if topics[each.type, each.detail.get("subject")] > 1}
        matches = exact_duplicates(
            item_of(each, self._view.ending(each)) for each in records.by_seqs(self._view, ids)
        )
        # A fact that stands in several graphs is not its own duplicate.
        groups = (list({ids[seq]: None for seq in sorted(item.seq for item in one.items)}) for one in matches)
        yield self._share(
            "duplicates", list({id: None for group in groups for id in group[1:]}), "facts repeat another"
        )

    def contradictions(self) -> Iterator[Check]:
        found = [one for some in self._disputes for one in some if one.kind != POSSIBLE]
        found += disputes.refutations(self._view, statements.linking(self._view, "refutes"))
        exclusive = {type for type, declared in self._declared.items() if declared.exclusive}
        if found or not self.facts or any(each.type in exclusive for each in self.facts):
            yield self._share("contradictions", _ids(found), "facts are in an open conflict")
        else:
            yield self._check("contradictions", None, 'no type in use declares "x-exclusive" in its schema')

    def confidence(self) -> Iterator[Check]:
        stating = [each for each in self._weighed if each.stated is not None]
        if not stating:
            yield self._check("confidence", None, "no fact states a confidence")
            return
        low = sorted(
            (one.confidence, one.id) for one in stating if one.confidence <= self._policy.health["confidence"]
        )
        mean = fsum(each.confidence for each in stating) / len(stating)
        yield self._check(
            "confidence", mean, f"the mean of {len(stating):,} that state one", (id for _, id in low)
        )

    def _linkers(self) -> Iterator[Record]:
        return statements.linkers(self._view)

    def isolated(self) -> Iterator[Check]:
        cited = {id for record in self._linkers() for ids in record.header["links"].values() for id in ids}
        yield self._share(
            "isolated", [each.id for each in isolated(self.facts, cited)], "facts are linked to nothing"
        )

    def touched(self) -> Iterator[Check]:
        days = self._policy.touched_days
        since = self._view.now - round(days * DAY)
        recent = statements.arrivals(self._view, since) | feedback.given_since(self._view, since)
        linkers = (record for record in self._linkers() if record.received > since)
        cited = {id for record in linkers for ids in record.header["links"].values() for id in ids}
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
                ids = (each.id for each in facts if count and value_at(each.payload, field) is None)
                lack = f"{count:,} of {len(facts):,} facts lack {field}" if count else "no fact lacks a field"
                of = {"type": IRI(type), "field": field if count else None}
                check = self._check("missing", count / len(facts), f"{compact(type)}: {lack}", ids, **of)
                if rank == 0 or check.status == FAILING:
                    yield check

    def missing_sources(self) -> Iterator[Check]:
        """A source is there if it is a record, a node of loaded RDF, or registered as kept elsewhere."""
        view, citing = self._view, [each for each in self.facts if each.links.get("source")]
        if not citing:
            yield self._check("missing_sources", None, "no fact names a source")
            return
        absent = {id for each in citing for id in each.links["source"]} - {each.id for each in self.facts}
        absent -= {id for id, same in records.by_ids(view, absent).items() if any(one.body for one in same)}
        absent -= derivations.labels(view, absent).keys()
        absent -= {
            each.iri for each in registry.registered(view, absent) if each.graph in view.access.readable
        }
        ids = [each.id for each in citing if not absent.isdisjoint(each.links["source"])]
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
    facts: Iterable[Statement] = (each for one in found for each in one.statements)
    return list({each.id: None for each in facts})


def health(caller: Caller, only: str | None = None) -> Health:
    if only not in (None, *NAMES):
        raise Invalid(f"check: {shown(only)} is not one of {', '.join(NAMES)}.")
    with caller.read() as view:
        measures = _Checks(view)
        checks = tuple(check for name in ([only] if only else NAMES) for check in getattr(measures, name)())
    return Health(len(measures.facts), checks)
