"""Following changes as they happen."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Annotated, Unpack

from graphknow.declaration import LOCAL, Arg, Mark, Part, reads, writes
from graphknow.model.times import Duration

if TYPE_CHECKING:
    from graphknow.features.subscriptions.subscription import Subscription
    from graphknow.model.filters import Filters
    from graphknow.model.results.change import NamedSubscription, SetAside


Name = Annotated[str, Arg("The name of a subscription.")]
Key = Annotated[str | None, Arg("The key of a change, or the id of a fact. Default: all.")]


class Subscriptions(Part):
    """Names are each agent's own. The operator lists everybody's, and changes them through `as_agent`."""

    @reads
    def list(self) -> builtins.list[NamedSubscription]:
        """The named subscriptions, with how many changes wait for each and how many it has set aside."""
        from graphknow.features.subscriptions.subscribe import listed

        return listed(self._caller)

    @reads
    def set_aside(
        self, name: Annotated[str | None, Arg("The name of a subscription.")] = None
    ) -> builtins.list[SetAside]:
        """The changes whose handler kept failing, oldest first: of one subscription, or of all."""
        from graphknow.features.subscriptions.subscribe import set_aside

        return set_aside(self._caller, name)

    @writes
    def retry(self, name: Name, key: Key = None) -> int:
        """Delivers the set-aside changes again, and counts them. `key` is a change's key or a fact id."""
        from graphknow.features.subscriptions.subscribe import mark

        return mark(self._caller, "retried", name, key)

    @writes
    def dismiss(self, name: Name, key: Key = None) -> int:
        """Discards the set-aside changes, and returns their number. `key` is a change's key or a fact id."""
        from graphknow.features.subscriptions.subscribe import mark

        return mark(self._caller, "settled", name, key)

    @writes
    def remove(self, name: Name) -> None:
        """Deletes a subscription, with its position and its set-aside changes. Its reader gets NotFound."""
        from graphknow.features.subscriptions.subscribe import remove

        remove(self._caller, name)


class SubscriptionsApi(Part):
    @Mark(reads=True, form="events")
    def subscribe(
        self,
        *,
        name: Annotated[str | None, LOCAL] = None,
        after: Annotated[
            str | None, Arg('Begin after a change\'s position, or at "start". Default: now.', "POSITION")
        ] = None,
        timeout: Annotated[Duration | None, Arg("Stop after this long without a change: 30s, or 0.")] = None,
        attempts: Annotated[int, LOCAL] = 5,
        backoff: Annotated[Duration, LOCAL] = 0.5,
        **filters: Unpack[Filters],
    ) -> Subscription:
        """Follows the changes to records that pass the filters. Read them with `for` or `async for`.

        It starts now, unless `after` is "start" or the position of a change. The loop ends after `timeout`
        without a change. With a `name`, it remembers its position across restarts, and retries a change that
        fails. The pause starts at `backoff` and doubles. After `attempts` failures, the change is set aside.
        """
        from graphknow.features.subscriptions.subscribe import subscribe

        return subscribe(self._caller, filters, name, after, timeout, attempts, backoff)

    @property
    def subscriptions(self) -> Subscriptions:
        return Subscriptions(self._caller)
