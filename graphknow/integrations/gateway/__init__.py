"""The bus: agents in any language publish facts on NATS, and hear what changes in the common graph."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from types import TracebackType
from typing import TYPE_CHECKING, Self

from graphknow.errors import Conflict, Denied, Invalid, StoreError
from graphknow.integrations.gateway.announcing import Announcer
from graphknow.integrations.gateway.inbox import Inbox
from graphknow.ledger import timeline
from graphknow.ledger.cluster.address import Address, parse_address
from graphknow.ledger.cluster.broker import Broker, Unreachable
from graphknow.ledger.cluster.log import Log, mark
from graphknow.ledger.cluster.replica import Replica

if TYPE_CHECKING:
    from graphknow import KnowledgeGraph


def _address(kg: KnowledgeGraph, given: str | None) -> Address:
    ledger = kg._caller.engine.ledger
    if given is not None:
        return parse_address(given, "address")
    if isinstance(ledger, Replica):
        return ledger.address
    raise Invalid("address: the store is on no stream, so name the bus, as in nats://localhost:4222/team.")


class Gateway:
    """`with Gateway(kg, "nats://host/name") as gateway: gateway.run()`. A replica needs no address.

    `report` is given a line for each refused fact and each outage.
    """

    def __init__(
        self,
        kg: KnowledgeGraph,
        address: str | None = None,
        report: Callable[[str], None] = lambda line: None,
    ) -> None:
        if kg.agent is not None:
            raise Denied("only the operator runs the bus, which writes for every agent. Name no agent.")
        self.address = _address(kg, address)
        self._report = report
        self._stopped = threading.Event()
        self._broker = broker = Broker(self.address)
        try:
            with kg._caller.read() as view:
                store = mark(timeline.chain_at(view, 1))
            first = Log(broker).event(1) if broker.run(Log(broker).commits.info()) else None
            if first and not (kg._caller.engine.ledger.replicated and mark(first.chain) == store):
                raise Conflict(
                    f"{self.address} is the stream of another store. "
                    "Join it first (`graphknow cluster join`), or choose another name."
                )
            self.inbox = Inbox(kg, broker, store, report)
            self._announcer = Announcer(kg, broker)
        except BaseException:
            broker.close()
            raise

    def run(self) -> None:
        """Until `stop`. It outlasts outages of the broker, and raises if the store fails."""
        with ThreadPoolExecutor(2, "graphknow-bus") as pool:
            loops = [pool.submit(self._repeat, step) for step in (self.inbox.step, self._announcer.step)]
            try:
                wait(loops, return_when=FIRST_EXCEPTION)
            finally:
                self.stop()
        for loop in loops:
            loop.result()

    def _repeat(self, step: Callable[[], None]) -> None:
        while not self._stopped.is_set():
            try:
                step()
            except Unreachable as error:
                self._report(f"{error} Trying again.")
            except StoreError:
                if not self._stopped.is_set():
                    raise

    def stop(self) -> None:
        """Safe on any thread. What is half done is done again by the next gateway."""
        self._stopped.set()
        self.inbox.wake()
        self._announcer.changes.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self._announcer.close()
        finally:
            self._broker.close()
