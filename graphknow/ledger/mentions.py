"""An index of what events are about, so that the history of one thing reads only its own events.

It looks at headers alone, so it covers every kind of event, and outlives `erase` as they do.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

from graphknow.ledger.events import Logged
from graphknow.model.context import AGENT

_RECORD_KEYS = ("record", "records", "replaces")


def records_in(event: Logged) -> list[int]:
    """The numbers of the records that its header names."""
    return [number for key in _RECORD_KEYS for number in _each(event.header.get(key))]


def _each(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _names(event: Logged) -> Iterator[str]:
    numbers = records_in(event)
    yield from map(str, numbers)
    about_graph = event.kind.startswith(("access.", "rdf."))
    for key, value in event.header.items():
        if about_graph or not (key == "graph" or (numbers and key == "id")):
            for name in _each(value):
                is_iri = isinstance(name, str) and ":" in name
                if is_iri and (about_graph or key in ("id", "iri") or not name.startswith(AGENT)):
                    yield name


def enter(db: sqlite3.Connection, events: Sequence[Logged]) -> None:
    """For every run of events but "records.added", which the records' own indexes cover."""
    rows = [(name, event.seq) for event in events for name in _names(event)]
    db.executemany("INSERT OR IGNORE INTO mentions VALUES (?, ?)", rows)
