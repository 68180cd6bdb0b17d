"""A process that answers SPARQL for another. Oxigraph cannot be interrupted, so the limits kill it."""

from __future__ import annotations

import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from graphknow.errors import GraphknowError
from graphknow.graph.reader import Question, Reader
from graphknow.graph.request import Request
from graphknow.ledger.ledger import Ledger


def serve(path: Path, connection: Connection) -> None:
    now = 0
    memory_limits = resource.getrlimit(resource.RLIMIT_DATA)
    ledger = Ledger(path, lambda: now, create=False)
    with closing(ledger), closing(Reader(ledger)) as reader:
        while True:
            job, now, seconds, memory = connection.recv()

            def start_limits(seconds: float = seconds, memory: int = memory) -> None:
                signal.setitimer(signal.ITIMER_REAL, seconds)
                with suppress(ValueError):  # The system's own limit is lower.
                    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory_limits[1]))

            try:
                connection.send(_reply(reader, job, start_limits))
            except MemoryError:
                signal.raise_signal(signal.SIGABRT)
            resource.setrlimit(resource.RLIMIT_DATA, memory_limits)


def _reply(reader: Reader, job: Question | Request, starting: Callable[[], object]) -> object:
    try:
        return reader.answer(job, starting) if isinstance(job, Question) else job.answer(reader, starting)
    except GraphknowError as error:
        return error
    finally:
        # Before the reply leaves: once it has, the alarm would strike the next query.
        signal.setitimer(signal.ITIMER_REAL, 0)


def _leave_with(parent: int) -> None:
    """A query must not run on after the process that asked it was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_leave_with, args=(os.getppid(),), daemon=True).start()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError, ConnectionError):
        serve(Path(sys.argv[1]), Connection(int(sys.argv[2])))
