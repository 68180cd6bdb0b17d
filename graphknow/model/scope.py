"""Where and when a fact holds: the one rule for `find`, duplicates, conflicts and belief."""

from __future__ import annotations

from typing import NamedTuple

from graphknow.errors import Invalid, shown
from graphknow.model import jsontext
from graphknow.model.record import Detail
from graphknow.model.standing import Ending
from graphknow.model.times import EARLIEST, LATEST, parse_moment

ANY_TIME = "any"


class Scope(NamedTuple):
    """`stop` is outside the window, so one hour does not overlap the next. No places means everywhere."""

    scenario: str | None = None
    start: int = EARLIEST
    stop: int = LATEST
    places: frozenset[str] = frozenset()

    def holds_at(self, time: int) -> bool:
        return self.start <= time < self.stop

    def shared_with(self, other: Scope) -> Scope | None:
        """The part in which both hold, if there is one."""
        if self == other:
            return self
        start, stop = max(self.start, other.start), min(self.stop, other.stop)
        places = self.places & other.places if self.places and other.places else self.places or other.places
        if self.scenario != other.scenario or start >= stop or (self.places and not places):
            return None
        return Scope(self.scenario, start, stop, places)

    def overlaps(self, other: Scope) -> bool:
        return self.shared_with(other) is not None

    def covers(self, other: Scope) -> bool:
        return self.shared_with(other) == other


class Outlook(NamedTuple):
    """The time and the scenario that a query asks about. The scenario "" is that of the facts with none.

    What is left out does not narrow the facts. For direct triples it means now, and no scenario.
    With `infer`, conclusions count too. None leaves that to the store's policy.
    """

    valid_at: int | None = None
    scenario: str | None = None
    any_time: bool = False
    infer: bool | None = False

    @property
    def narrows(self) -> bool:
        return self.valid_at is not None or self.scenario is not None

    def includes(self, scope: Scope) -> bool:
        """Whether a fact counts."""
        in_time = self.valid_at is None or scope.holds_at(self.valid_at)
        return in_time and (self.scenario is None or scope.scenario in (None, self.scenario))

    def for_triples(self, now: int) -> Outlook:
        """The outlook that includes just the relations whose direct triples hold."""
        time = self.valid_at if self.any_time or self.valid_at is not None else now
        return Outlook(time, self.scenario or "")


DEFAULT_OUTLOOK = Outlook()


def read_outlook(valid_at: object, scenario: object, now: int) -> Outlook:
    if not isinstance(scenario, str | None):
        raise Invalid(f'scenario: expected a name, or "" for no scenario, not {shown(scenario)}.')
    name = scenario and jsontext.capture(scenario)[0]
    if valid_at is None or valid_at == ANY_TIME:
        return Outlook(None, name, valid_at is not None)
    return Outlook(parse_moment(valid_at, "valid_at", now), name)


def is_scoped(detail: Detail) -> bool:
    """Whether it states a window or a scenario."""
    return "valid_from" in detail or "valid_to" in detail or "scenario" in detail


def place_key(place: str) -> str:
    """Equal for two names of a place that differ only in case."""
    return place.casefold()


def places_of(detail: Detail) -> frozenset[str]:
    return frozenset(map(place_key, detail.get("geo_scope", ())))


def scope_of(detail: Detail, ended: Ending | None = None) -> Scope:
    """A window that ends where it begins holds for that one instant."""
    start = detail.get("valid_from", EARLIEST)
    stop = max(detail.get("valid_to", ended.time if ended else LATEST), start + 1)
    return Scope(detail.get("scenario"), start, stop, places_of(detail))
