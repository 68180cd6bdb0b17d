"""A write in progress: the one seam through which events enter the ledger."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Sequence
from hashlib import sha256
from itertools import groupby
from typing import NamedTuple, TypeVar

from graphknow.errors import Denied, StoreError
from graphknow.model import jsontext
from graphknow.model.iri import OPERATOR
from graphknow.model.times import EARLIEST
from graphknow.store.events import Event, Logged, read_event
from graphknow.store.events.access import GraphCreated
from graphknow.store.indexes import mentions
from graphknow.store.permissions import check_may_create
from graphknow.store.view import HEAD, Settings, View

E = TypeVar("E", bound=Event)

SALT_BYTES = 16
_INSERT = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


class Sealed(NamedTuple):
    """A row of `events`."""

    seq: int
    time: int
    config: int
    chain: bytes
    actor: str
    kind: str
    header: bytes
    body_hash: bytes
    salt: bytes | None
    body: bytes | None

    def opened(self) -> Logged[Event]:
        return read_event(self.seq, self.time, self.actor, self.kind, self.header, self.body)


def body_hash(salt: bytes, body: bytes) -> bytes:
    """Salted, so that the hash of an erased body gives no way to guess it."""
    return sha256(salt + body).digest()


def chain_hash(
    before: bytes, seq: int, time: int, actor: str, kind: str, header: bytes, body: bytes
) -> bytes:
    return sha256(
        b"%b%d %d %b %b\n%b\n%b" % (before, seq, time, actor.encode(), kind.encode(), header, body)
    ).digest()


class BrokenChain(StoreError):
    """Events do not match their hashes. Only a later rewriting of them can account for that."""


class Transaction(View):
    """A view that sees its own appends. `base` is the last event before them."""

    __slots__ = ("_last_time", "_time_before", "base")

    def __init__(
        self,
        db: sqlite3.Connection,
        settings: Settings,
        agent: str | None,
        head: tuple[int, int, bytes],
        now: int,
    ) -> None:
        self.base, self._last_time, chain = head
        self._time_before = self._last_time
        super().__init__(db, settings, agent, self.base, chain, now)

    @classmethod
    def at_head(cls, db: sqlite3.Connection, now: int = EARLIEST) -> Transaction:
        """The operator's, on a ledger that no other connection has open. It may have no event yet."""
        seq, time, config, chain = db.execute(HEAD).fetchone() or (0, EARLIEST, 0, b"")
        return cls(db, Settings(db, config), None, (seq, time, chain), now)

    @property
    def is_behind(self) -> bool:
        """Whether the clock is behind that of the last write."""
        return self.now < self._time_before

    def append(self, events: Sequence[E]) -> list[Logged[E]]:
        """Numbers, chains and applies the events. They last only if the whole write succeeds."""
        actor, time = self.agent or OPERATOR, self.now
        seq, chain, config = self.head, self.chain, self.settings.config
        if self.branch:
            events = list(map(self._in_branch, events))
        salts = os.urandom(SALT_BYTES * len(events))
        rows, logged = [], []
        for index, event in enumerate(events):
            seq, kind, body = seq + 1, event.KIND, event.body
            if event.RECONFIGURES:
                config = seq
            salt, hashed = None, b""
            if body is not None:
                salt = salts[index * SALT_BYTES : (index + 1) * SALT_BYTES]
                hashed = body_hash(salt, body)
            text = jsontext.dumps(event.header())
            chain = chain_hash(chain, seq, time, actor, kind, text, hashed)
            rows.append((seq, time, config, chain, actor, kind, text, hashed, salt, body))
            logged.append(Logged(seq, time, actor, event))
        self.db.executemany(_INSERT, rows)
        self.chain = chain
        self.apply(logged)
        return logged

    def _in_branch(self, event: E) -> E:
        if not event.fits_branch:
            raise Denied(
                "this cannot be done in a branch, which only adds, supersedes, publishes, retracts and "
                "reaffirms records. Do it outside the branch."
            )
        return event.in_branch(self.branch)

    def adopt(self, events: Sequence[Sealed]) -> None:
        """Replays events that were sealed elsewhere. They must continue the chain."""
        before = self.chain
        for expected, event in enumerate(events, self.head + 1):
            seq, time, _, chain, actor, kind, header, hashed, salt, body = event
            if seq != expected or chain != chain_hash(before, seq, time, actor, kind, header, hashed):
                raise BrokenChain(f"event {expected} does not continue the hash chain: the log has changed.")
            if body is not None and body_hash(salt or b"", body) != hashed:
                raise BrokenChain(f"the body of event {seq} does not match its hash: the log has changed.")
            before = chain
        self.replay(events)

    def replay(self, events: Sequence[Sealed]) -> None:
        """As `adopt`, for events that are known to be sound."""
        self.copy(events)
        self.apply([event.opened() for event in events])

    def copy(self, events: Sequence[Sealed]) -> None:
        """Puts events in the ledger, and neither verifies nor applies them."""
        self.db.executemany(_INSERT, events)
        if events:
            self.seq = self.head = events[-1].seq
            self.chain = events[-1].chain

    def apply(self, events: Sequence[Logged[Event]]) -> None:
        """Brings the state tables up to these events, which stand in the ledger already."""
        for event in events:
            if event.time < self._last_time:
                self.db.execute(
                    "INSERT INTO clock_steps VALUES (?, ?, ?)", (event.seq, self._last_time, event.time)
                )
            self._last_time = event.time
        mentions.enter_blocks(self.db, events)
        caller = self.branch, self.all_branches
        for (kind, branch), group in groupby(
            events, lambda logged: (type(logged.event), logged.event.branch)
        ):
            run = list(group)
            self.seq = self.head = run[-1].seq
            if branch:
                rows = [(branch, kind.KIND, logged.seq) for logged in run]
                self.db.executemany("INSERT INTO branch_events VALUES (?, ?, ?)", rows)
            # An event has the same effect whoever wrote it. One that no branch can hold bears on them all.
            self.filters, self._walk = False, None
            self.branch, self.all_branches = branch, not kind.IN_BRANCHES
            try:
                kind.apply_all(self, run)
            finally:
                self.filters = True
                self.branch, self.all_branches = caller
                self._aliases = self._succession = None
            mentions.enter_mentions(self, run)
            if kind.RECONFIGURES:
                # Kept from other threads, since this write may yet be rolled back.
                self.reconfigure(Settings(self.db, self.head, self.settings))

    def reconfigure(self, settings: Settings) -> None:
        self.settings, self._built, self._walk = settings, settings.built, None

    def claim(self, *graphs: str) -> None:
        """Raises Denied unless the caller may write to the graphs. A new one becomes the caller's."""
        access = self.access
        if new := [graph for graph in graphs if graph not in access.writable]:
            for graph in new:
                check_may_create(self.db, access, graph)
            self.append([GraphCreated(graph=graph, creator=access.actor) for graph in new])
