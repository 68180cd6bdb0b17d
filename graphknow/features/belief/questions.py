"""Sorts facts into questions, each about one thing in one scenario, period and place, and takes the votes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from graphknow.model.fact_table import FactTable
from graphknow.model.record import Detail
from graphknow.model.scope import place_key, places_of, scope_of
from graphknow.model.statement import topic_of
from graphknow.model.voices import Claim, Origins, uncounted, value_key

K = TypeVar("K", bound=Hashable)
Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

# A value of one of these types is its own `value_key`.
_THEIR_OWN_KEYS = frozenset({str, int, type(None)})


class Setting(NamedTuple):
    """`window` is None for all that holds at the time of asking."""

    scenario: str | None = None
    window: tuple[int, int] | None = None
    places: tuple[str, ...] = ()


def setting_of(detail: Detail, at: int | None) -> Setting:
    """Without the places. With `at` None, validity is ignored."""
    scope = scope_of(detail)
    return Setting(scope.scenario, None if at is None or scope.holds_at(at) else (scope.start, scope.stop))


def numbered(items: Sequence[K | None]) -> tuple[list[K], Integers]:
    """The distinct items, and each item's place among them: -1 for None."""
    distinct = [item for item in dict.fromkeys(items) if item is not None]
    numbers: dict[K | None, int] = {item: number for number, item in enumerate(distinct)}
    numbers[None] = -1
    return distinct, np.fromiter(map(numbers.__getitem__, items), np.intp, len(items))


class Questions(NamedTuple):
    """`number` and `row` pair each question, in order, with its facts. A fact may stand in several places."""

    key: Sequence[str]
    topics: Sequence[Hashable]
    scopes: Sequence[Setting]
    number: Integers
    row: Integers
    # The rows that have neither a subject nor the key.
    ungrouped: list[int]

    def comparable(self, known: Collection[int]) -> Questions:
        """Those that have several facts, or a known answer."""
        kept = (np.bincount(self.number)[self.number] > 1) | np.isin(self.number, list(known))
        return self._replace(number=self.number[kept], row=self.row[kept])


def questions_of(table: FactTable, key: Sequence[str], at: int | None) -> Questions:
    is_scoped = table.is_scoped
    details = [table.detail(row) for row in range(len(table))] if is_scoped or key else []
    about = (
        [topic_of(*fact, key) for fact in zip(details, table.payloads, strict=True)]
        if key
        else table.subjects
    )
    topics, number = numbered(about)
    ungrouped = np.flatnonzero(number < 0).tolist()
    if not is_scoped:
        row = np.argsort(number, kind="stable")[len(ungrouped) :]
        return Questions(key, topics, [Setting()] * len(topics), number[row], row, ungrouped)
    alike: defaultdict[tuple[Hashable, Setting], list[int]] = defaultdict(list)
    for position, (topic, detail) in enumerate(zip(about, details, strict=True)):
        if topic is not None:
            alike[topic, setting_of(detail, at)].append(position)
    split = [
        (topic, setting._replace(places=places), here)
        for (topic, setting), rows in alike.items()
        for places, here in _by_place(rows, details)
    ]
    number = np.repeat(np.arange(len(split)), [len(rows) for *_, rows in split])
    row = np.array([position for *_, rows in split for position in rows], np.intp)
    return Questions(key, [each[0] for each in split], [each[1] for each in split], number, row, ungrouped)


def _by_place(rows: list[int], details: Sequence[Detail]) -> Iterator[tuple[tuple[str, ...], list[int]]]:
    """The facts that hold in each place, and in no place: wherever no fact is more particular."""
    everywhere = [row for row in rows if not details[row].get("geo_scope")]
    local: defaultdict[str, list[int]] = defaultdict(list)
    spelt: dict[str, str] = {}
    for row in rows if len(everywhere) < len(rows) else ():
        for name in details[row].get("geo_scope", ()):
            spelt[place_key(name)] = min(name, spelt.get(place_key(name), name))
        for place in places_of(details[row]):
            local[place].append(row)
    alike: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)
    for place, here in sorted(local.items()):
        alike[tuple(here)].append(spelt[place])
    yield from ((tuple(places), [*here, *everywhere]) for here, places in alike.items())
    if everywhere:
        yield (), everywhere


class Ballots:
    """What facts say of one field. `voices` has the question, row, agent and value of those that count."""

    def __init__(
        self,
        table: FactTable,
        field: str,
        question: Integers,
        row: Integers,
        values: list[Any],
        origins: Origins,
    ) -> None:
        self.table, self.field = table, field
        plain = _THEIR_OWN_KEYS.issuperset(map(type, values))
        self.keys, value = numbered(values if plain else list(map(value_key, values)))
        self.question, self._row, self._value = question[value >= 0], row[value >= 0], value[value >= 0]
        self.agents, agent = numbered([table.agents[at] for at in self._row.tolist()])
        self._counts = np.ones(len(agent), bool)
        for number in self._with_repeats(agent):
            rows = self._row[span := self._span(number)].tolist()
            claims = table.claims(rows, field)
            left = uncounted(list(claims.values()), origins)
            self._counts[span] = [at in claims and claims[at].id not in left for at in rows]
        self.voices = tuple(each[self._counts] for each in (self.question, self._row, agent, self._value))

    def _with_repeats(self, agent: Integers) -> set[int]:
        """The questions that an agent answers twice, or in which a fact may echo another."""
        pairs = np.sort(self.question * len(self.agents) + agent)
        found = set((pairs[1:][pairs[1:] == pairs[:-1]] // len(self.agents)).tolist())
        if linked := self.table.linked:
            found.update(self.question[[at in linked for at in self._row.tolist()]].tolist())
        return found

    def _span(self, number: int) -> slice:
        return slice(*self.question.searchsorted((number, number + 1)))

    def rows(self, number: int) -> list[int]:
        rows: list[int] = self._row[self._span(number)].tolist()
        return rows

    def claims(self, number: int) -> list[Claim]:
        return list(self.table.claims(self.rows(number), self.field).values())

    def named(self, number: int) -> list[Hashable]:
        """The key of the value that each of a question's voices gives."""
        span = self._span(number)
        return [self.keys[at] for at in self._value[span][self._counts[span]].tolist()]

    def example(self, key: Hashable) -> int:
        """A record that gives this value."""
        return self.table.seqs[int(self._row[np.argmax(self._value == self.keys.index(key))])]
