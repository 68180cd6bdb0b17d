"""A process that answers SPARQL for another."""

from __future__ import annotations

import os
import resource
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from graphknow.errors import GraphknowError
from graphknow.graph.desk import Desk
from graphknow.graph.reader import Question


def serve(path: Path, connection: Connection) -> None:
    with closing(Desk(path, connection)) as desk:
        while True:
            job, desk.now, desk.seconds, desk.memory = connection.recv()
            try:
                connection.send(desk.answer(job) if isinstance(job, Question) else job.answer(desk))
            except GraphknowError as error:
                connection.send(error)
            except MemoryError:
                signal.raise_signal(signal.SIGABRT)


def _leave_with(parent: int) -> None:
    """A query must not run on after the process that asked it was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_leave_with, args=(os.getppid(),), daemon=True).start()
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError, ConnectionError):
        serve(Path(sys.argv[1]), Connection(int(sys.argv[2])))
