"""What a worker process has for its jobs. Oxigraph cannot be interrupted, so the limits kill the process."""

from __future__ import annotations

import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

from graphknow.graph.reader import Question, Reader
from graphknow.ledger.ledger import Ledger


class Desk:
    """`now`, `seconds` and `memory` come with each job. `connection` leads to the process that sent it."""

    def __init__(self, path: Path, connection: Connection) -> None:
        self.connection = connection
        self.now, self.seconds, self.memory = 0, 0.0, 0
        self.ledger = Ledger(path, lambda: self.now, create=False)
        self.reader = Reader(self.ledger)
        self._own_limits = resource.getrlimit(resource.RLIMIT_DATA)

    def answer(self, question: Question) -> Any:
        """The limits hold from when the graph has caught up."""
        try:
            return self.reader.answer(question, self._start_limits)
        finally:
            self._end_limits()

    @contextmanager
    def limited(self) -> Iterator[None]:
        """For a job that needs no graph."""
        self._start_limits()
        try:
            yield
        finally:
            self._end_limits()

    def _start_limits(self) -> None:
        # The server sends it too, when a client has left. That must not end a graph that is half built.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, self.seconds)
        with suppress(ValueError):  # The system's own limit is lower.
            resource.setrlimit(resource.RLIMIT_DATA, (self.memory, self._own_limits[1]))

    def _end_limits(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_DATA, self._own_limits)

    def close(self) -> None:
        try:
            self.reader.close()
        finally:
            self.ledger.close()


class Job(Protocol):
    def answer(self, desk: Desk) -> object: ...
