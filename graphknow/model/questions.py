"""Sorts facts into questions: what one field of one thing is, in one scenario, period and place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from graphknow.model.record import Detail
from graphknow.model.statement import Statement, places_of, topic_of


class Matter(NamedTuple):
    """`window` is None for all that holds at the time of asking."""

    topic: Hashable
    scenario: str | None = None
    window: tuple[int | None, int | None] | None = None


def matter_of(topic: Hashable, detail: Detail, at: int | None) -> tuple[Hashable, ...]:
    start, end = detail.get("valid_from"), detail.get("valid_to")
    holds = at is None or ((start is None or start <= at) and (end is None or at <= end))
    return topic, detail.get("scenario"), None if holds else (start, end)


def by_type(facts: Sequence[Statement]) -> dict[str, list[Statement]]:
    typed: defaultdict[str, list[Statement]] = defaultdict(list)
    for each in facts:
        typed[each.type].append(each)
    return dict(sorted(typed.items()))


def by_matter(
    statements: Iterable[Statement], key: Sequence[str], at: int | None
) -> Iterator[tuple[Matter, list[Statement]]]:
    """Facts of one type. With `at` None, validity is ignored."""
    plain: defaultdict[Hashable, list[Statement]] = defaultdict(list)
    scoped: defaultdict[Hashable, list[Statement]] = defaultdict(list)
    for each in statements:
        detail = each.detail
        topic = topic_of(detail, each.payload, key) if key else detail.get("subject")
        if "scenario" in detail or "valid_from" in detail or "valid_to" in detail:
            matter = matter_of(topic, detail, at)
            (plain[topic] if matter[1:] == (None, None) else scoped[matter]).append(each)
        else:
            plain[topic].append(each)
    yield from zip(map(Matter, plain), plain.values(), strict=True)
    yield from zip(map(Matter._make, scoped), scoped.values(), strict=True)  # type: ignore[arg-type]


def by_place(statements: list[Statement]) -> list[tuple[tuple[str, ...], list[Statement]]]:
    """The facts that hold in each place. No places means wherever no fact is more particular."""
    if not any("geo_scope" in each.detail for each in statements):
        return [((), statements)]
    everywhere = [each for each in statements if not each.detail.get("geo_scope")]
    local: defaultdict[str, list[Statement]] = defaultdict(list)
    for each in statements:
        for place in sorted(places_of(each.detail)):
            local[place].append(each)
    spelt = {place.casefold(): place for each in statements for place in each.detail.get("geo_scope", ())}
    alike: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)
    for place, facts in local.items():
        alike[tuple(each.seq for each in facts)].append(place)
    found = [
        (tuple(map(spelt.__getitem__, same)), sorted(local[same[0]] + everywhere)) for same in alike.values()
    ]
    return [*found, ((), everywhere)] if everywhere else found
