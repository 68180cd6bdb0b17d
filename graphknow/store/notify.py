"""Wakes the processes that wait for a write. Each has one named pipe in the store, whatever it follows."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from errno import ENXIO
from pathlib import Path

# It exists only while somebody listens.
FOLDER = "listeners"
_TRIES = 5
_WAKE, _END = b"!", b"."


def notify_all(folder: str) -> None:
    """Never waits and never fails: the write is done, and listeners also look by themselves now and then."""
    if os.access(folder, os.F_OK):
        with suppress(OSError):
            for name in os.listdir(folder):  # noqa: PTH208
                if not name.startswith("."):
                    _notify(f"{folder}/{name}")


def _notify(pipe: str) -> None:
    try:
        descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(descriptor, _WAKE)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Nobody has it open, so its process has died.
        if error.errno == ENXIO:
            _remove(Path(pipe))


def _remove(pipe: Path) -> None:
    with suppress(OSError):
        pipe.unlink()
        pipe.parent.rmdir()


class _Pipe:
    """A named pipe, and the thread that calls `wakes` whenever it is written to."""

    def __init__(self, folder: Path, wakes: list[Callable[[], None]]) -> None:
        self._path = folder / os.urandom(8).hex()
        self._wakes = wakes
        # Writers pass over a hidden name, so none takes it for a dead one's before it is open.
        hidden = self._path.with_name("." + self._path.name)
        folder.mkdir(exist_ok=True)
        os.mkfifo(hidden, 0o600)
        # Also for writing, or a read would not block once the first writer has come and gone.
        self._descriptor = os.open(hidden, os.O_RDWR)
        hidden.rename(self._path)
        threading.Thread(target=self._pass_on, name="graphknow-listener", daemon=True).start()

    def _pass_on(self) -> None:
        while _END not in os.read(self._descriptor, 65536):
            for wake in tuple(self._wakes):
                wake()
        os.close(self._descriptor)

    def close(self) -> None:
        _remove(self._path)
        os.write(self._descriptor, _END)


class Listener:
    """One process's end. Where no pipe can be made, as in a read-only store, it stays silent."""

    def __init__(self, store: Path) -> None:
        self._folder = store / FOLDER
        self._wakes: list[Callable[[], None]] = []
        self._pipe: _Pipe | None = None
        # Re-entrant, since the collector may end a listener at any point.
        self._lock = threading.RLock()

    def listen(self, wake: Callable[[], None]) -> None:
        """Has `wake` called, on another thread, after each write."""
        with self._lock:
            self._wakes.append(wake)
            # Another process may remove the folder, as its last listener, just when this one joins.
            for _ in range(_TRIES):
                with suppress(OSError):
                    self._pipe = self._pipe or _Pipe(self._folder, self._wakes)

    def leave(self, wake: Callable[[], None]) -> None:
        with self._lock:
            self._wakes.remove(wake)
            if self._pipe and not self._wakes:
                pipe, self._pipe = self._pipe, None
                pipe.close()
