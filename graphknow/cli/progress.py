"""The sign of life of a long command: one line on stderr, which only a terminal gets.

It appears after a second without output, whatever the command is doing. So a command needs this module only
to name a step, to count, or to keep the line away.
"""

from __future__ import annotations

import math
import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 1
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 16


class _StatusLine:
    """It is plain text, and never hides the cursor: Ctrl-C may end the process before it can tidy up."""

    def __init__(self) -> None:
        self._terminal: TextIO | None = None
        self._lock = threading.Lock()
        self._step = self._count = self._drawn = ""
        self._began = self._due = 0.0
        self._is_paused = False

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Meanwhile, whatever is written to stdout or stderr takes the line away first."""
        if not (sys.stderr and sys.stderr.isatty()):
            yield
            return
        self._terminal, self._began, self._is_paused = sys.stderr, time.monotonic(), False
        self._step, self._count, self._due = "Working", "", self._began + _QUIET_SECONDS
        threading.Thread(target=self._keep_drawing, daemon=True).start()
        try:
            with (
                redirect_stdout(_Watched(sys.stdout, self.stop if is_piped() else self._make_way)),
                redirect_stderr(_Watched(sys.stderr, self._make_way)),
            ):
                yield
        finally:
            self.stop()

    def begin(self, step: str) -> None:
        """Shows the step at once. It ends a pause."""
        self._step, self._count, self._due, self._is_paused = step, "", 0, False
        self._draw()

    def counting(self, items: Iterable[T], step: str, then: str = "Working") -> Iterator[T]:
        """`items`, counted as they are taken. `then` is the step after the last."""
        self.begin(step)
        for done, item in enumerate(items, 1):
            if self._terminal:
                self._count = f"{done:,}"
            yield item
        self.begin(then)

    def bar(self, step: str, then: str = "Working") -> Callable[[float], None]:
        """A function to tell what fraction of the step is done. `then` is the step after it."""

        def advance(fraction: float) -> None:
            filled = "━" * int(fraction * _BAR_WIDTH)
            count = f"{filled:·<{_BAR_WIDTH}} {math.floor(100 * fraction)}%"
            self._step, self._count = (step, count) if fraction < 1 else (then, "")

        self.begin(step)
        return advance

    def pause(self) -> None:
        """For a question to the user."""
        self._is_paused = True
        self._make_way()

    def stop(self) -> None:
        """For good, as when a command waits until it is told to end."""
        self.pause()
        self._terminal = None

    def _make_way(self) -> None:
        with self._lock:
            self._due = time.monotonic() + _QUIET_SECONDS
            self._replace("")

    def _keep_drawing(self) -> None:
        while self._terminal:
            time.sleep(_REDRAW_SECONDS)
            self._draw()

    def _draw(self) -> None:
        with self._lock:
            if not self._is_paused and (now := time.monotonic()) >= self._due:
                minutes, seconds = divmod(int(now - self._began), 60)
                self._replace(" ".join(filter(None, (self._step, self._count, f"{minutes}:{seconds:02}"))))

    def _replace(self, text: str) -> None:
        if (terminal := self._terminal) and text != self._drawn:
            # A terminal that has gone must not fail the work.
            with suppress(OSError):
                terminal.write(f"\r{text:{len(self._drawn)}}\r{text}")
                terminal.flush()
            self._drawn = text


class _Watched:
    """A stream that calls `before` ahead of each write."""

    def __init__(self, stream: TextIO, before: Callable[[], None]) -> None:
        self._stream, self._before = stream, before

    def write(self, text: str) -> int:
        if text:
            self._before()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def is_piped() -> bool:
    """Whether another program reads stdout. Once it has had output, it may be using the terminal."""
    try:
        return not (sys.stdout.isatty() or stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode))
    except (AttributeError, OSError):
        return True


status_line = _StatusLine()
