"""Text and JSON for stdout and stderr. Whatever is stored, it reaches the terminal as text."""

from __future__ import annotations

import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from graphknow.model.iri import IRI, compact
from graphknow.model.jsonout import iso, render

T = TypeVar("T")

# Control characters, what reorders or breaks a line, and half surrogate pairs. Tabs and newlines are apart.
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_SHORT_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r"}


def _escape(match: re.Match[str]) -> str:
    # JSON, Turtle and SPARQL all read this form back as the same character.
    return _SHORT_ESCAPES.get(match[0]) or f"\\u{ord(match[0]):04x}"


def safe(text: str) -> str:
    """`text` with every character that could command a terminal written as an escape."""
    return text if text.replace("\n", "").isprintable() else re.sub(f"[{_CONTROLS}]", _escape, text)


def one_line(text: str) -> str:
    """As `safe`, and with tabs and newlines escaped too, so that stored text cannot forge a row."""
    return safe(text).replace("\n", r"\n").replace("\t", r"\t")


def echo(text: str = "") -> None:
    """Writes a result to stdout."""
    sys.stdout.write(safe(text) + "\n")


def note(text: str) -> None:
    """Writes a hint, a warning or an error to stderr."""
    sys.stdout.flush()
    sys.stderr.write(safe(text) + "\n")


def print_json(value: object) -> None:
    echo(render(value, indent=True))


def print_json_line(value: object) -> None:
    """One line of JSON Lines, sent at once."""
    echo(render(value))
    sys.stdout.flush()


_prefixes: list[Callable[[], dict[str, str]]] = []


@contextmanager
def showing_prefixes(listed: Callable[[], dict[str, str]]) -> Iterator[None]:
    """Meanwhile `display` also uses the store's own prefixes. It asks for them when it first needs them."""
    _prefixes.append(cache(listed))
    try:
        yield
    finally:
        _prefixes.pop()


def _short(iri: str) -> str:
    short = compact(iri)
    return compact(iri, _prefixes[-1]()) if short == iri and _prefixes and "//" in iri else short


def display(value: object) -> str:
    """A value on one line, for people: IRIs in the prefixed form, which every command takes back."""
    if value is None:
        return ""
    if isinstance(value, str):
        return one_line(_short(value) if isinstance(value, IRI) else value)
    if isinstance(value, date):
        return iso(value.replace(microsecond=0) if isinstance(value, datetime) else value)
    if isinstance(value, bool | Mapping):
        return one_line(render(value))
    if isinstance(value, list | tuple):
        return ", ".join(display(item) for item in value)
    return one_line(str(value))


def summary(payload: Mapping[str, object]) -> str:
    """A payload on one line: `sku: A-1; units: 12`."""
    return "; ".join(f"{one_line(key)}: {_field(value)}" for key, value in payload.items())


def _field(value: object) -> str:
    if isinstance(value, dict) and len(value) == 1 and isinstance(value.get("@id"), str):
        return display(IRI(value["@id"]))
    return display(value) or render(value)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """`1 fact`, `4,910 facts`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


@contextmanager
def progress(
    items: Iterable[T], description: str, total: int | None = None, *, then: str | None = None
) -> Iterator[Iterable[T]]:
    """`items`, counted by a bar on stderr while they are consumed. Only a terminal gets the bar.

    `then` describes the work that goes on after the last item.
    """
    if not sys.stderr.isatty():
        yield items
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    bar = Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True)
    task = bar.add_task(one_line(description), total=total)

    def counting() -> Iterator[T]:
        for done, item in enumerate(items, 1):
            bar.update(task, completed=done)
            yield item
        bar.update(task, description=then)

    with bar:
        yield counting()


@contextmanager
def fraction_bar(description: str, *, then: str | None = None) -> Iterator[Callable[[float], None]]:
    """A bar of 100 steps, and the function that takes the fraction that is done."""
    with progress(range(100), description, 100, then=then) as steps:
        ahead, reached = iter(steps), 0

        def advance(fraction: float) -> None:
            nonlocal reached
            reached += len(list(islice(ahead, max(0, int(fraction * 101) - reached))))

        yield advance


@contextmanager
def clock_if_slow(description: str) -> Iterator[None]:
    """For work of unknown length: after a second, a terminal shows that it goes on, and for how long."""
    if not sys.stderr.isatty():
        yield
        return
    import threading

    done = threading.Event()

    def show() -> None:
        if not done.wait(1):
            from rich.console import Console
            from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

            columns = SpinnerColumn(), description, TimeElapsedColumn()
            with Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            ) as bar:
                bar.add_task("", total=None)
                done.wait()

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def stoppable() -> Iterator[None]:
    """Lets Ctrl-C end the process at once: Python's own handler would wait for Oxigraph to return.

    A store loses nothing when a process is killed.
    """
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def other_counts(added: Any) -> str:
    """What a load did besides adding, as ", 2 updated, 5 unchanged"."""
    counts = {
        "updated": added.updated,
        "unchanged": added.unchanged,
        "retracted": added.retracted,
        "stored already but deprecated": added.deprecated,
        "skipped": len(added.rejected),
    }
    return "".join(f", {count:,} {word}" for word, count in counts.items() if count)
