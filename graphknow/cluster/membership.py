"""`cluster join`, `leave` and `status`: makes a folder the replica of a stream, or a local store again."""

from __future__ import annotations

import math
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from graphknow.cluster.address import Address, parse_address
from graphknow.cluster.log import NOTHING, Log, mark
from graphknow.cluster.replica import Link, Replica, diverged, upgrade
from graphknow.errors import Conflict, GraphknowError, Unreachable
from graphknow.model import jsontext
from graphknow.model.result import Result
from graphknow.store import directory, timeline
from graphknow.store.events.store import StoreCreated
from graphknow.store.failures import store_error
from graphknow.store.ledger import Clock, Ledger
from graphknow.store.transaction import Transaction
from graphknow.store.view import View


@contextmanager
def _files_of(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise store_error(path, error) from None


def remembered(path: Path) -> Address | None:
    file = path / directory.LOG_FILE
    with _files_of(path):
        return parse_address(file.read_text("utf-8", "replace"), str(file)) if file.exists() else None


def _remember(path: Path, address: Address) -> None:
    new = path / f"{directory.LOG_FILE}.{os.urandom(8).hex()}"
    new.write_text(address.remembered() + "\n", "utf-8")
    directory.sync(new)
    new.rename(path / directory.LOG_FILE)
    directory.sync(path)


def identity(ledger: Ledger) -> tuple[str, Address | None]:
    """The mark of the store's first event, which all its replicas share, and its stream if it has one."""
    with ledger.read() as view:
        return mark(timeline.chain_at(view, 1)), ledger.address if isinstance(ledger, Replica) else None


def leave(path: Path) -> Address:
    """Needs no broker. From now on the store has a history of its own."""
    with _files_of(path):
        directory.check_format(path)
        address = remembered(path)
        if address is None:
            raise Conflict(f"{path} is on no stream, so there is none to leave.")
        (path / directory.LOG_FILE).unlink()
        directory.sync(path)
    return address


def open_replica(path: Path, clock: Clock, log: str | None, *, create: bool) -> Replica:
    known = remembered(path)
    address = known if log is None and known else parse_address(log)
    if known and known.name != address.name:
        raise Conflict(
            f"{path} is a replica of {known}. Name a new folder, or first run `graphknow cluster leave`."
        )
    link = Link.to(address)
    with ExitStack() as on_failure, _files_of(path):
        on_failure.callback(link.log.broker.close)
        if create and directory.create(path, lambda db: _begin_replica(db, path, clock, link.log)):
            log = None
        if log is not None and not (known and address.stale == math.inf):
            # Not the one that is returned, whose first read must still come upon any unfinished erasure.
            joiner = Replica(path, clock, link)
            with closing(joiner.connections):
                _join(joiner, remembered(path))
        replica = Replica(path, clock, link)
        on_failure.pop_all()
    return replica


def _begin_replica(db: sqlite3.Connection, path: Path, clock: Clock, log: Log) -> None:
    """Gives a new ledger the log's first event. Of several nodes that find it empty, one supplies that."""
    log.broker.run(log.create())
    log.broker.run(log.require_unlimited())
    directory.make_tables(db)

    if log.broker.run(log.last()) == NOTHING:
        db.execute("SAVEPOINT offer")
        offer = Transaction.at_head(db, clock())
        offer.append([StoreCreated(format=directory.FORMAT, body=os.urandom(32))])
        log.append(NOTHING, timeline.sealed(offer))
        db.execute("ROLLBACK TO offer")
    first = log.event(1)
    if first is None or first.body is None:
        raise log.damaged("the log's first event is gone")
    Transaction.at_head(db).adopt([first])
    db.commit()
    _remember(path, log.address)


class _Taken(Exception):
    """Another node has filled the empty log first."""


def _stated_format(view: View) -> int:
    headers = view.db.execute("SELECT header FROM events WHERE kind IN ('store.created', 'store.upgraded')")
    return max(int(jsontext.loads(header)["format"]) for (header,) in headers)


def _join(replica: Replica, known: Address | None) -> None:
    """Puts the ledger on an empty log, or makes sure that it is the beginning of the log."""
    log = replica.link.log

    def verify(view: View) -> None:
        event = log.event(view.head)
        if event is None or event.chain != view.chain:
            raise diverged(log)

    def move(tx: Transaction) -> None:
        if _stated_format(tx) < directory.FORMAT:
            # Since its migration it may have taken events that an earlier release would misread.
            upgrade(tx)
        if log.broker.run(log.last()) != NOTHING or not log.append(NOTHING, timeline.sealed(tx)):
            raise _Taken

    if known is None:
        log.broker.run(log.create())
    log.broker.run(log.require_unlimited())
    if log.broker.run(log.last()) != NOTHING:
        with replica.read_locally() as view:
            verify(view)
        if known:
            if known.remembered() != log.address.remembered():
                _remember(replica.path, log.address)
            return
    # From here on, a process that has the store open as a local one can no longer write.
    _remember(replica.path, log.address)
    try:
        try:
            replica.write_locally(move)
        except _Taken:
            with replica.read_locally() as view:
                verify(view)
    except Unreachable:
        # The move may yet take effect. Joining again finishes it.
        raise
    except GraphknowError:
        if known is None:
            (replica.path / directory.LOG_FILE).unlink(missing_ok=True)
        raise


@dataclass(frozen=True, slots=True)
class Server(Result):
    """`state` is leader, current, behind or offline."""

    name: str
    state: str


@dataclass(frozen=True, slots=True)
class Status(Result):
    """`hash` is that of the last event. A broker that is no cluster has no `servers`."""

    log: str
    events: int
    hash: str
    servers: list[Server]


def status(path: Path, log: str | None = None) -> Status:
    """Catches up first."""
    directory.check_format(path)
    if remembered(path) is None:
        raise Conflict(f"{path} is on no stream. Put it on one with `graphknow cluster join`.")
    replica = open_replica(path, int, log, create=False)
    try:
        with replica.read() as view:
            events, chain = view.head, view.chain
        streams = replica.link.log
        cluster = (streams.broker.run(streams.commits.info()) or {}).get("cluster", {})
    finally:
        replica.close()
    servers = [
        Server(peer["name"], "offline" if peer.get("offline") else "current" if peer["current"] else "behind")
        for peer in cluster.get("replicas", ())
    ]
    if "name" in cluster and "leader" in cluster:
        servers.insert(0, Server(cluster["leader"], "leader"))
    return Status(str(replica.address), events, chain.hex(), servers)
