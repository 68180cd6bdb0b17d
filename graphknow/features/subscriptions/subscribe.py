"""`subscribe`, and the methods that list and manage named subscriptions."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Conflict, Denied, Invalid, NotFound, did_you_mean, shown
from graphknow.features.subscriptions import positions, stored
from graphknow.features.subscriptions.changes import change_at, count_after
from graphknow.features.subscriptions.feed import Feed, NamedFeed
from graphknow.features.subscriptions.stored import (
    ChangesRetried,
    ChangesSettled,
    Named,
    SubscriptionCreated,
    SubscriptionRemoved,
)
from graphknow.features.subscriptions.subscription import Subscription, read_seconds
from graphknow.model import jsontext
from graphknow.model.filters import FILTERS, Criteria, read_filters
from graphknow.model.iri import IRI, compact
from graphknow.model.results.change import MOST_COUNTED, NamedSubscription, SetAside
from graphknow.model.times import Duration, to_datetime
from graphknow.store.transaction import Transaction
from graphknow.store.unfiltered import as_agent
from graphknow.store.view import View

_NAME = re.compile(r"\w[\w.\-/]{0,99}")


def read_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise Invalid(
            f'name: expected up to 100 letters, digits and "_.-/", as in "forecast-v2", not {shown(name)}.'
        )
    return name


def subscribe(
    caller: Caller,
    filters: Mapping[str, Any],
    name: str | None,
    after: str | None,
    timeout: Duration | None,
    attempts: int,
    backoff: Duration,
) -> Subscription:
    if caller.as_of is not None:
        raise Denied("the past does not change. Subscribe through the handle that at() was called on.")
    if type(attempts) is not int or attempts < 1:
        raise Invalid(f"attempts: expected a whole number from 1, not {shown(attempts)}.")
    seconds, pause = read_seconds(timeout, "timeout"), read_seconds(backoff or 0, "backoff")
    if name is not None:
        named = _named(caller, read_name(name), filters, after)
        return Subscription(caller, NamedFeed(caller, named, attempts, pause), name, seconds)
    with caller.read() as view:
        feed = Feed(caller, read_filters(filters, view.agent, view.now), positions.read_after(view, after))
    return Subscription(caller, feed, None, seconds)


def _named(caller: Caller, name: str, filters: Mapping[str, Any], after: str | None) -> Named:
    def create(tx: Transaction) -> Named:
        if named := stored.own(tx, name):
            return named
        position = list(positions.read_after(tx, after))
        body = jsontext.dumps(read_filters(filters, tx.agent, tx.now))
        tx.append([SubscriptionCreated(agent=tx.agent, name=name, position=position, body=body)])
        return create(tx)

    with caller.read() as view:
        positions.read_after(view, after)
        named = stored.own(view, name)
    named = named or caller.write(create)
    # As at its creation, so that since="2h" means the same after a restart.
    wanted = read_filters(filters, caller.agent, named.created)
    if wanted and wanted != named.criteria:
        raise Conflict(
            f"the subscription {name} has other filters. Leave them out to go on with those, choose another "
            "name, or remove it first (`subscriptions remove`)."
        )
    return named


def _own(view: View, name: object) -> Named:
    if named := stored.own(view, read_name(name)):
        return named
    known = stored.visible(view)
    cure = did_you_mean(str(name), [each.name for each in known if each.agent == view.agent])
    for each in known:
        if each.name == name and each.agent:
            cure = f" {compact(each.agent)} has one: act as that agent (--agent)."
    raise NotFound(f"there is no subscription {name}.{cure or ' See `subscriptions list`.'}")


def _entries(view: View, named: Named) -> Iterator[tuple[int, SetAside]]:
    """Without those that the subscriber may no longer read."""
    view, agent = as_agent(view, named.agent), IRI(named.agent) if named.agent else None
    for aside in stored.set_aside(view, named):
        if change := change_at(view, aside.spot):
            failure = aside.attempts, aside.error, to_datetime(aside.time), aside.retrying
            yield aside.number, SetAside(named.name, agent, change.key, change.kind, change.fact, *failure)


def _as_given(criteria: Criteria) -> dict[str, Any]:
    plain = json.loads(json.dumps(criteria, default=lambda erased: "(erased)"))
    return {name: FILTERS[name].show(value) for name, value in plain.items()}


def _described(caller: Caller, view: View, named: Named) -> NamedSubscription:
    position, _ = positions.recall(caller.engine.ledger.path, view, named)
    return NamedSubscription(
        named.name,
        IRI(named.agent) if named.agent else None,
        _as_given(named.criteria),
        to_datetime(named.created),
        count_after(as_agent(view, named.agent), named.criteria, position, MOST_COUNTED),
        sum(1 for _ in _entries(view, named)),
    )


def listed(caller: Caller) -> list[NamedSubscription]:
    with caller.read() as view:
        return [_described(caller, view, named) for named in stored.visible(view)]


def set_aside(caller: Caller, name: str | None) -> list[SetAside]:
    with caller.read() as view:
        chosen = stored.visible(view) if name is None else [_own(view, name)]
        return [entry for named in chosen for _, entry in _entries(view, named)]


def mark(caller: Caller, kind: str, name: str, key: str | None) -> int:
    """Appends the event `kind` for one change that was set aside, or for all. Tells how many those are."""

    def decide(tx: Transaction) -> int:
        named = _own(tx, name)
        numbers = [number for number, entry in _entries(tx, named) if key in (None, entry.key, entry.fact.id)]
        if numbers:
            tx.append([named.event(ChangesRetried if kind == "retried" else ChangesSettled, entries=numbers)])
        elif key is not None:
            raise NotFound(f"{name} has set no change {shown(key)} aside. See `subscriptions set-aside`.")
        return len(numbers)

    return caller.write(decide)


def remove(caller: Caller, name: str) -> None:
    def decide(tx: Transaction) -> Named:
        named = _own(tx, name)
        tx.append([named.event(SubscriptionRemoved)])
        return named

    named = caller.write(decide)
    with suppress(OSError):
        positions.file_of(caller.engine.ledger.path, named).unlink()
