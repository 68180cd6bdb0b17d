"""Shares out threads, workers and streams, and turns away what would wait too long."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from graphknow.server import settings
from graphknow.server.errors import overloaded


class Limiter:
    """First come, first served, but no agent takes the last turn: its runaways cannot stop the others."""

    def __init__(self, count: int, what: str, *, waiting: int | None = None) -> None:
        self._free = count
        self._share = max(1, count - 1)
        self._what = what
        self._room = settings.WAITING if waiting is None else waiting
        self._held: Counter[str | None] = Counter()
        self._queue: dict[asyncio.Future[bool], str | None] = {}

    @asynccontextmanager
    async def of(self, agent: str | None) -> AsyncIterator[None]:
        await self.take(agent)
        try:
            yield
        finally:
            self.give_back(agent)

    async def take(self, agent: str | None) -> None:
        if self._granted(agent):
            return
        if len(self._queue) >= self._room and not self._make_room(agent):
            raise overloaded(self._what)
        turn = asyncio.get_running_loop().create_future()
        self._queue[turn] = agent
        timer = turn.get_loop().call_later(settings.PATIENCE, self._answer, turn, False)
        try:
            # Shielded, so that a turn which comes as the request is cancelled is not lost.
            if not await asyncio.shield(turn):
                raise overloaded(self._what)
        except asyncio.CancelledError:
            self._answer(turn, False)
            if turn.result():
                self.give_back(agent)
            raise
        finally:
            timer.cancel()

    def give_back(self, agent: str | None) -> None:
        self._free += 1
        self._held[agent] -= 1
        for turn, waiter in self._queue.items():
            if self._granted(waiter):
                self._answer(turn, True)
                return

    def _granted(self, agent: str | None) -> bool:
        if not self._free or self._held[agent] >= self._share:
            return False
        self._free -= 1
        self._held[agent] += 1
        return True

    def _answer(self, turn: asyncio.Future[bool], granted: bool) -> None:
        if not turn.done():
            del self._queue[turn]
            turn.set_result(granted)

    def _make_room(self, agent: str | None) -> bool:
        """Turns away the latest request of whoever has the most waiting, if that is more than its share."""
        waiting = Counter(self._queue.values())
        for greediest, most in waiting.most_common(1):
            if most > waiting[agent] + 1:
                self._answer(next(t for t in reversed(self._queue) if self._queue[t] == greediest), False)
                return True
        return False
