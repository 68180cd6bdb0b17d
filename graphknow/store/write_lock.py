"""The lock that gives writers their turns. Its file names the process that took it last."""

from __future__ import annotations

import fcntl
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from graphknow.errors import Busy

_NOTICE_SECONDS = 2.0
_POLL_SECONDS = 0.002
# Even a writer whose time is up waits out an ordinary commit.
_GRACE_SECONDS = 0.1
_NAME_BYTES = 128

_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def giving_up_at(deadline: float) -> Iterator[None]:
    """Within it, a wait for the lock raises Busy once `time.monotonic()` has passed `deadline`."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def give_way() -> None:
    """Between the commits of a long task. The lock keeps no queue, so a waiter needs a moment to take it."""
    time.sleep(3 * _POLL_SECONDS)


def try_flock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class WriteLock:
    """Keeps out other threads and processes. The kernel frees the lock of a process that has died."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._threads = threading.Lock()
        self._descriptor: int | None = None
        self._waiting_since: dict[int, float] = {}
        self._is_watched = False
        # A pid means something only on its own host, which may be a container.
        self._name = f"{os.getpid()} {os.uname().nodename}".encode().ljust(_NAME_BYTES)[:_NAME_BYTES]

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def acquire(self) -> None:
        if not self._threads.acquire(blocking=False):
            with self._waiting() as seconds:
                if not self._threads.acquire(timeout=min(seconds, threading.TIMEOUT_MAX)):
                    raise self._gave_up()
        try:
            if self._descriptor is None:
                self._descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600)
            if not try_flock(self._descriptor, fcntl.LOCK_EX):
                self._await_processes(self._descriptor)
            # Reading is cheaper than dirtying a page before each commit.
            if os.pread(self._descriptor, _NAME_BYTES, 0) != self._name:
                with suppress(OSError):
                    os.pwrite(self._descriptor, self._name, 0)
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        try:
            if self._descriptor is not None:
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        finally:
            self._threads.release()

    def close(self) -> None:
        with self._threads:
            self.abandon()

    def abandon(self) -> None:
        """For a forked child, which must neither keep nor release its parent's lock."""
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _await_processes(self, descriptor: int) -> None:
        with self._waiting() as seconds:
            if seconds == math.inf:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                return
            # flock has no timeout.
            end = time.monotonic() + seconds
            while not try_flock(descriptor, fcntl.LOCK_EX):
                if time.monotonic() >= end:
                    raise self._gave_up()
                time.sleep(_POLL_SECONDS)

    @contextmanager
    def _waiting(self) -> Iterator[float]:
        """Gives the seconds that the caller will wait, and logs a warning if the wait grows long."""
        waiter = threading.get_ident()
        self._waiting_since[waiter] = time.monotonic()
        try:
            if not self._is_watched:
                self._is_watched = True
                # No thread can start while Python shuts down.
                with suppress(RuntimeError):
                    threading.Thread(target=self._watch, name="graphknow-lock", daemon=True).start()
            yield max(_deadline.get() - time.monotonic(), _GRACE_SECONDS)
        finally:
            self._waiting_since.pop(waiter, None)

    def _watch(self) -> None:
        """One thread serves a whole busy spell, since a timer for each wait would slow busy writers."""
        while True:
            time.sleep(_NOTICE_SECONDS / 4)
            if not (waits := self._waiting_since.copy()):
                self._is_watched = False
                # A wait that began just now may count on this thread.
                if not self._waiting_since:
                    return
            elif time.monotonic() - min(waits.values()) >= _NOTICE_SECONDS:
                for waiter, since in waits.items():
                    if self._waiting_since.get(waiter) == since:
                        self._waiting_since.pop(waiter, None)
                self._warn()

    def _warn(self) -> None:
        import logging

        logging.getLogger("graphknow").warning(
            "%s: waiting for %s, which holds the write lock. If it is stopped, resume it or end it.",
            self._file.parent,
            self._holder(),
        )

    def _gave_up(self) -> Busy:
        return Busy(
            f"gave up waiting for {self._holder()}, which holds the store's write lock. "
            "Try again, or if it is stopped, resume it or end it."
        )

    def _holder(self) -> str:
        with suppress(OSError), self._file.open("rb") as file:
            if try_flock(file.fileno(), fcntl.LOCK_SH):
                fcntl.flock(file, fcntl.LOCK_UN)
                return "a process that is reading the store without write access"
            pid, _, host = file.read(_NAME_BYTES).decode(errors="replace").strip().partition(" ")
            if pid.isdigit() and host != os.uname().nodename:
                return f"process {pid} on {host}"
            if pid.isdigit():
                return (
                    f"another thread of this process ({pid})" if int(pid) == os.getpid() else f"process {pid}"
                )
        return "another process"
