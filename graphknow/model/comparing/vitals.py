"""The measures of `health` that need nothing but the facts."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graphknow.model.comparing.statement import Statement, fields_in, value_at
from graphknow.model.context import RELATION
from graphknow.model.declarations import Declaration, declaration_for
from graphknow.model.fields import link_targets
from graphknow.model.iri import IRI
from graphknow.model.result import Result
from graphknow.model.times import DAY, SECOND

OK, FAILING, UNCHECKED = "ok", "failing", "unchecked"


@dataclass(frozen=True, slots=True)
class Check(Result):
    """One line of the report: ok, failing, or unchecked, when `value` is None and `detail` says why.

    `value` must stay `bound` ("under" or "over") `limit`. `command` lists the `offenders`.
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

    _derived = ("examples",)

    @property
    def examples(self) -> list[IRI]:
        """The first few offenders."""
        return list(map(IRI, self._offenders[:10]))

    @property
    def offenders(self) -> list[IRI]:
        return list(map(IRI, self._offenders))


def length_text(time: int) -> str:
    """A length of time in the largest unit that it fills."""
    units = (("d", DAY), ("h", 3600 * SECOND), ("min", 60 * SECOND))
    name, size = next((unit for unit in units if time >= unit[1]), ("s", SECOND))
    return f"{round(time / size, 1):,g} {name}"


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
