"""A reader's way through the changes. It never waits, and belongs to one thread at a time."""

from __future__ import annotations

from collections import deque

from graphknow.features.engine import Caller
from graphknow.features.following import positions
from graphknow.features.following.judging import change_at
from graphknow.features.following.scanning import Found, scan
from graphknow.ledger import timeline
from graphknow.ledger.view import View
from graphknow.model.filters import Criteria
from graphknow.model.results.change import Change, Position
from graphknow.model.times import SECOND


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
