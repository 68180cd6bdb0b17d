"""How a replica and the servers of its stream stand."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from graphknow.errors import Conflict
from graphknow.ledger import directory
from graphknow.ledger.cluster.joining import open_replica, remembered
from graphknow.model.result import Result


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
