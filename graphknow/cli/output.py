"""Text and JSON for stdout and stderr. Whatever is stored, it reaches the terminal as text."""

from __future__ import annotations

import re
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from functools import cache
from typing import Any

from graphknow.model.iri import IRI, compact
from graphknow.model.jsonout import iso, render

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
