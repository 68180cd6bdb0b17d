"""Named subscriptions in the ledger: their events, their places and what they have set aside."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from graphknow.model import jsontext
from graphknow.model.context import ENTITY
from graphknow.model.filters import Criteria
from graphknow.model.ids import digest
from graphknow.model.results.change import Position, Spot
from graphknow.store import records
from graphknow.store.events import Description, Event, Logged, event
from graphknow.store.records import as_json
from graphknow.store.view import View

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction

_MARK = (
    "UPDATE set_aside SET {0} = :seq WHERE {0} IS NULL AND since IN (SELECT value FROM json_each(:entries))"
)
_PLACE = "INSERT INTO subscription_places VALUES (:subscription, :seq, :position)"


@event("subscriptions.created")
class SubscriptionCreated(Event):
    """The body holds the filters. `agent` is None for the operator."""

    SQL = "INSERT INTO subscriptions VALUES (:seq, NULL, :agent, :name, :seq)", _PLACE
    agent: str | None
    name: str
    position: list[int]

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        self._run(tx, at, subscription=at.seq, position=as_json(self.position))

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return self.agent == view.agent

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("created the subscription", self.name)


@dataclass(frozen=True, kw_only=True)
class SubscriptionEvent(Event):
    """`subscription` is the event that created it. Most are hidden: they would count hidden records."""

    subscription: int
    agent: str | None
    name: str


@event("subscriptions.redacted")
class FiltersRedacted(SubscriptionEvent):
    """The body holds the same filters, with digests for the values that are being erased."""

    SQL = ("UPDATE subscriptions SET filters = :seq WHERE since = :subscription",)


@event("subscriptions.moved")
class SubscriptionMoved(SubscriptionEvent):
    SQL = (_PLACE,)
    position: list[int]

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        self._run(tx, at, position=as_json(self.position))

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("moved on in the subscription", self.name)


@event("subscriptions.set_aside")
class ChangeSetAside(SubscriptionEvent):
    """The body is the handler's error."""

    SQL = ("INSERT INTO set_aside VALUES (:seq, NULL, :subscription, NULL)",)
    record: int
    spot: list[Any]
    attempts: int

    def concerns(self) -> Sequence[int]:
        return [self.record]

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return self.agent == view.agent and records.shows_all(view, [self.record])

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("set a change aside in", self.name, None, {"attempts": self.attempts})


@event("subscriptions.retried")
class ChangesRetried(SubscriptionEvent):
    """`entries` are the events that set them aside."""

    SQL = (_MARK.format("retried"),)
    entries: list[int]

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        self._run(tx, at, entries=as_json(self.entries))

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("retried changes in", self.name)


@event("subscriptions.settled")
class ChangesSettled(ChangesRetried):
    """They were handled, dismissed, or set aside anew."""

    SQL = (_MARK.format("until"),)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("settled changes in", self.name)


@event("subscriptions.removed")
class SubscriptionRemoved(SubscriptionEvent):
    SQL = ("UPDATE subscriptions SET until = :seq WHERE since = :subscription",)

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return self.agent == view.agent

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("removed the subscription", self.name)


E = TypeVar("E", bound=SubscriptionEvent)

_ERASED = "$erased"
_FREE_TEXT = ("subject", "tag", "scenario")
_HOLDS = "since <= :seq AND (until IS NULL OR until > :seq)"


class Named(NamedTuple):
    """`number` is the event that created it, and `mark` tells it from one in another history."""

    number: int
    agent: str | None
    name: str
    created: int
    mark: str
    criteria: Criteria
    # The event whose body holds the filters.
    filters_at: int

    def event(self, kind: type[E], **fields: Any) -> E:
        return kind(subscription=self.number, agent=self.agent, name=self.name, **fields)

    def without(self, view: View, is_erased: Callable[[str, Criteria], bool]) -> bytes | None:
        """Its filters with digests for the erased values, or None if it has none of those.

        `is_erased` gets a value, and the filter for just that value.
        """

        def hidden(value: Any, alone: Callable[[str], Criteria]) -> Any:
            if isinstance(value, list):
                return [hidden(item, alone) for item in value]
            if isinstance(value, dict):
                return {key: hidden(item, alone) for key, item in value.items()}
            if isinstance(value, str) and is_erased(value, alone(value)):
                return ErasedValue(view.secret, digest(view.secret, str(value)))
            return value

        changes = {name: hidden(self.criteria.get(name), partial(_filter, name)) for name in _FREE_TEXT}
        changes["where"] = {
            path: hidden(value, partial(_field, path)) for path, value in (self.criteria.where or {}).items()
        }
        before, after = _as_body(self.criteria), _as_body(self.criteria.but(**changes))
        return after if after != before else None


def _filter(name: str, value: str) -> Criteria:
    return Criteria(**{name: value})


def _field(path: str, value: str) -> Criteria:
    return Criteria(where={path: value})


class ErasedValue:
    """Takes the place of erased text in a filter. It still equals that text, so the subscription goes on."""

    def __init__(self, secret: bytes, digest: int) -> None:
        self._secret = secret
        self.digest = digest

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and digest(self._secret, str(other)) == self.digest

    def __hash__(self) -> int:
        return self.digest


def _as_body(criteria: Criteria) -> bytes:
    return json.dumps(criteria, default=lambda erased: {_ERASED: erased.digest}).encode()


def _criteria(view: View, body: bytes) -> Criteria:
    def read(value: dict[str, Any]) -> object:
        return ErasedValue(view.secret, value[_ERASED]) if _ERASED in value else value

    stored = json.loads(body, object_hook=read)
    # Format 1 kept `where` as a list of pairs.
    return Criteria(**{**stored, "where": dict(stored.get("where", ()))})


class Aside(NamedTuple):
    number: int
    time: int
    spot: Spot
    attempts: int
    error: str | None
    retrying: bool


def _select(view: View, where: str, **values: Any) -> list[Named]:
    rows = view.db.execute(
        "SELECT since, agent, name, e.time, e.chain, f.body, filters FROM subscriptions "
        "CROSS JOIN events e ON e.seq = since CROSS JOIN events f ON f.seq = filters "
        f"WHERE f.body IS NOT NULL AND {where} ORDER BY agent, name",
        {"seq": view.seq, "agent": view.agent, **values},
    )
    return [
        Named(number, agent, name, time, chain[:12].hex(), _criteria(view, body), filters_at)
        for number, agent, name, time, chain, body, filters_at in rows
    ]


def removed(view: View) -> set[int]:
    """The events that still hold the filters of removed subscriptions."""
    return {named.filters_at for named in _select(view, "until IS NOT NULL")}


def any_ever_named(view: View, iri: str) -> bool:
    """Whether the filters of any subscription, removed or not, hold the IRI or its short name."""
    names = iri, iri.removeprefix(ENTITY)
    return any(each.without(view, lambda value, _: value in names) for each in _select(view, "1"))


def visible(view: View) -> list[Named]:
    """The caller's own, or for the operator everybody's."""
    return _select(view, f"{_HOLDS} AND agent = :agent" if view.agent else _HOLDS)


def own(view: View, name: str) -> Named | None:
    return next(iter(_select(view, f"{_HOLDS} AND agent IS :agent AND name = :name", name=name)), None)


def exists(view: View, named: Named) -> bool:
    sql = f"SELECT 1 FROM subscriptions WHERE since = :number AND {_HOLDS}"
    return view.db.execute(sql, {"number": named.number, "seq": view.seq}).fetchone() is not None


def place(view: View, named: Named) -> Position:
    (position,) = view.db.execute(
        "SELECT position FROM subscription_places WHERE subscription = ? AND seq <= ? "
        "ORDER BY seq DESC LIMIT 1",
        (named.number, view.seq),
    ).fetchone()
    return Position._make(jsontext.loads(position.encode()))


def _asides(view: View, named: Named, where: str) -> list[Aside]:
    rows = view.db.execute(
        "SELECT since, time, header, body, retried <= :seq FROM set_aside CROSS JOIN events ON seq = since "
        f"WHERE subscription = :number AND {where}",
        {"number": named.number, "seq": view.seq},
    )
    found = []
    for number, time, text, body, retrying in rows:
        header = jsontext.loads(text)
        error = body.decode() if body else None
        found.append(
            Aside(number, time, Spot._make(header["spot"]), header["attempts"], error, bool(retrying))
        )
    return found


def set_aside(view: View, named: Named) -> list[Aside]:
    """Oldest first, whether or not the caller may still read their records."""
    return _asides(view, named, f"{_HOLDS} ORDER BY since")


def next_retry(view: View, named: Named) -> Aside | None:
    found = _asides(view, named, "retried IS NOT NULL AND until IS NULL ORDER BY since LIMIT 1")
    return found[0] if found else None
