"""A reader's way through the changes. A named one moves on only past what was handled or set aside."""

from __future__ import annotations

import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from graphknow.caller import Caller
from graphknow.errors import NotFound, StoreError
from graphknow.features.subscriptions import positions, stored
from graphknow.features.subscriptions.changes import Found, change_at, scan
from graphknow.features.subscriptions.positions import Progress, ProgressFile, recall
from graphknow.features.subscriptions.stored import ChangeSetAside, ChangesSettled, Named, SubscriptionMoved
from graphknow.model.filters import Criteria
from graphknow.model.results.change import Change, Position, Spot
from graphknow.model.times import SECOND
from graphknow.store import timeline
from graphknow.store.events import Event
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

# A position is written to the ledger, which backups and other machines read, this long after it has moved.
SAVE_SECONDS = 10
_LONGEST_PAUSE = 60
_LONGEST_ERROR = 2000


class Feed:
    """`peek` shows the next change and `take` hands it over, so that a wait can be cancelled in between."""

    def __init__(self, caller: Caller, criteria: Criteria, position: Position) -> None:
        self._caller = caller
        self._criteria = criteria
        self.position = self._scanned = position
        self._ahead: deque[Found] = deque()
        self._config = 0
        # Once `peek` has found nothing: the seconds for which only a write can change that.
        self.quiet_for = 0.0
        # Whether it is only waiting to try a change again.
        self.is_pausing = False

    def peek(self) -> Change | None:
        """None may also mean that it has only got further: then `quiet_for` is 0."""
        with self._caller.read() as view:
            return self._next(view)

    def _next(self, view: View) -> Change | None:
        self.quiet_for = 0
        # Whatever was found before a revocation or an erasure is judged again.
        if view.settings.config != self._config:
            self._config = view.settings.config
            self._ahead.clear()
        if not self._ahead:
            page = scan(view, self._criteria, self.position)
            self._ahead.extend(page.found)
            self._scanned = page.end
            if not page.found:
                self.position = page.end
                if page.is_last:
                    self.quiet_for = (timeline.next_expiry(view) - view.now) / SECOND
                return None
        spot, position = self._ahead[0]
        return change_at(view, spot, positions.seal(view, position))

    def _pass(self) -> None:
        passed = self._ahead.popleft()
        self.position = passed.position if self._ahead else self._scanned

    def take(self, change: Change) -> Change:
        self._pass()
        return change

    def done(self) -> None:
        """The change in hand has been handled."""

    def fail(self, error: str | None) -> None:
        """Its handler has failed."""

    def put_back(self) -> None:
        """It has not been handled, through no fault of the handler."""

    def close(self) -> None:
        pass


class _Turn(NamedTuple):
    """The change that is next. `entry` is the event that set it aside, if this is a retry."""

    change: Change | None
    spot: Spot
    entry: int | None = None


class NamedFeed(Feed):
    def __init__(self, caller: Caller, named: Named, attempts: int, backoff: float) -> None:
        store = caller.engine.ledger.path
        self._file = ProgressFile(store, named)
        with caller.read() as view:
            position, progress = recall(store, view, named)
            self._progress = progress._replace(position=positions.seal(view, position))
        super().__init__(caller, named.criteria, position)
        self._named = named
        self._attempts = attempts
        self._backoff = backoff
        self._turn: _Turn | None = None
        self._in_hand: _Turn | None = None
        self._error: str | None = None
        self._paused_until = 0.0
        self._saved_at = time.monotonic()

    def _note(self, progress: Progress) -> None:
        self._progress = progress
        self._file.note(progress)

    def _tried(self, change: Change) -> int:
        return self._progress.attempts if self._progress.key == change.key else 0

    def peek(self) -> Change | None:
        self.done()
        if self._progress.unsaved and time.monotonic() - self._saved_at >= SAVE_SECONDS:
            self._save()
        self.quiet_for = self._paused_until - time.monotonic()
        self.is_pausing = self.quiet_for > 0
        if self.is_pausing:
            return None
        with self._caller.read() as view:
            turn = self._turn = self._next_turn(view)
        if turn is None:
            if self._progress.unsaved:
                self.quiet_for = min(self.quiet_for, SAVE_SECONDS)
            return None
        if turn.change and self._tried(turn.change) < self._attempts:
            return turn.change
        # Each attempt ended with its process, or it is a retry of a change that can no longer be read.
        self._finish(turn, is_set_aside=turn.change is not None)
        self.quiet_for = 0
        return None

    def _next_turn(self, view: View) -> _Turn | None:
        if not stored.exists(view, self._named):
            raise NotFound(f"the subscription {self._named.name} was removed. Subscribe again to start anew.")
        if aside := stored.next_retry(view, self._named):
            return _Turn(change_at(view, aside.spot, self._progress.position), aside.spot, aside.number)
        before = self.position
        if change := self._next(view):
            return _Turn(change, self._ahead[0].spot)
        if self.position.seq != before.seq:
            self._note(self._progress._replace(position=positions.seal(view, self.position)))
        return None

    def take(self, change: Change) -> Change:
        attempt = self._tried(change) + 1
        # Counted beforehand, since a handler may take the process down with it.
        self._note(self._progress._replace(key=change.key, attempts=attempt))
        self._in_hand, self._error = self._turn, None
        return change if attempt == 1 else replace(change, attempt=attempt)

    def done(self) -> None:
        if self._in_hand:
            self._finish(self._in_hand, is_set_aside=False)

    def fail(self, error: str | None) -> None:
        turn, self._in_hand = self._in_hand, None
        if turn:
            self._error = error and error[:_LONGEST_ERROR]
            if (attempts := self._progress.attempts) >= self._attempts:
                self._finish(turn, is_set_aside=True)
            else:
                pause = min(self._backoff * 2 ** min(attempts - 1, 30), _LONGEST_PAUSE)
                self._paused_until = time.monotonic() + pause

    def put_back(self) -> None:
        if self._in_hand:
            self._in_hand = None
            self._note(self._progress._replace(attempts=self._progress.attempts - 1))

    def _finish(self, turn: _Turn, *, is_set_aside: bool) -> None:
        named = self._named
        if turn.entry:
            self._append(
                named.event(ChangesSettled, entries=[turn.entry]), turn.spot if is_set_aside else None
            )
        elif is_set_aside:
            self._append(named.event(SubscriptionMoved, position=list(self._ahead[0].position)), turn.spot)
        position, unsaved = self._progress[:2]
        if turn.change and not turn.entry:
            self._pass()
            position, unsaved = turn.change.position, 0 if is_set_aside else unsaved + 1
        self._in_hand = self._error = None
        self._note(Progress(position, unsaved))

    def _append(self, event: Event, set_aside: Spot | None = None) -> None:
        named, attempts = self._named, self._progress.attempts
        error = self._error.encode(errors="backslashreplace") if self._error else None

        def decide(tx: Transaction) -> None:
            if stored.exists(tx, named):
                # The error may quote the fact, so it is not stored once that has been erased.
                if set_aside and change_at(tx, set_aside):
                    about = {"record": set_aside.record, "spot": list(set_aside), "attempts": attempts}
                    body = None if set_aside.kind == "erased" else error
                    tx.append([named.event(ChangeSetAside, body=body, **about)])
                tx.append([event])

        self._caller.write(decide)

    def _save(self) -> None:
        self._append(self._named.event(SubscriptionMoved, position=list(self.position)))
        self._note(self._progress._replace(unsaved=0))
        self._saved_at = time.monotonic()

    def close(self) -> None:
        try:
            # The file has the place, so a full disk or an outage need not fail the close.
            with suppress(StoreError):
                if self._progress.unsaved:
                    self._save()
        finally:
            self._file.close()
