"""What `graphknow serve` can be told, and the limits that it cannot."""

from __future__ import annotations

import os
from dataclasses import dataclass

from graphknow.model.limits import QUERY_MEMORY
from graphknow.model.times import SECOND, Duration, parse_duration

MIB = 2**20

# Calls of the library that run at once.
THREADS = 16
# Requests that wait for a thread, or for a worker, and for how many seconds.
WAITING = 256
PATIENCE = 10.0
STREAMS = 256
# A list with more items than this is refused before it is read whole.
LIST_ITEMS = 100_000
# The bodies that are held at once come to at most this many of the largest.
BODIES = 8
# A parsed body can take 60 times its size, so only two that are larger than this are worked on at once.
LARGE_BODY = MIB
JSON_VALUES = 2_000_000
# Seconds for which a client may stop sending a body, or reading a stream, and a broker answering.
SILENCE = 30.0
# Seconds after which an idle stream checks its token again, and shows proxies that it is alive.
TOKEN_CHECK = 0.5
HEARTBEAT = 15
# The files that a remote handle may send with one call.
FILES = 1000
# The URL and headers of a request.
HEAD_BYTES = 2**16


@dataclass(frozen=True, slots=True)
class Settings:
    """Times are in seconds and sizes in bytes."""

    host: str = "127.0.0.1"
    port: int = 7575
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    workers: int = max(4, os.cpu_count() or 1)
    timeout: float = 30.0
    memory: int = QUERY_MEMORY
    max_result: int = 64 * MIB
    max_body: int = 32 * MIB
    drain: float = 30.0
    # Of the requests that name none.
    branch: str | None = None

    def seconds(self, asked: Duration | None, name: str = "timeout") -> float:
        """The time that a client asked for, within the server's limit."""
        if asked is None or (isinstance(asked, int | float) and asked >= self.timeout):
            return self.timeout
        return min(parse_duration(asked, name) / SECOND, self.timeout)
