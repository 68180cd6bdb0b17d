"""Tests the ledger against itself: SQLite's pages, the hash chain, the bodies and the state tables."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import zip_longest
from pathlib import Path

from graphknow.model import jsontext
from graphknow.store import directory, timeline
from graphknow.store.events.erasure import HeaderRewritten
from graphknow.store.transaction import Sealed, Transaction, body_hash, chain_hash
from graphknow.store.view import View

# These depend on when records were listed, not just on the events.
_DEFERRED = ("sqlite_", "field_values", "text_", "layout", "listed", "events")
_RESTORE = "Restore the store from a backup."


def damaged_pages(view: View) -> list[str]:
    found = view.db.execute("PRAGMA integrity_check(10)").fetchall()
    return [f"SQLite reports: {line}. {_RESTORE}" for (line,) in found if line != "ok"]


def _named(event: Sealed) -> str:
    with suppress(ValueError, KeyError, TypeError):
        header = jsontext.loads(event.header)
        return f"{header['id'] or header['graph']} (event {event.seq})"
    return f"event {event.seq}"


def _as_bytes(value: bytes | str | None) -> bytes:
    # An editor of SQLite files may save a blob as text.
    return value.encode() if isinstance(value, str) else value or b""


def _links(view: View) -> dict[int, bytes]:
    """For each rewritten event, the hash that its last replacement vouches for."""
    rows = view.db.execute("SELECT header FROM events WHERE kind = ? ORDER BY seq", (HeaderRewritten.KIND,))
    links = {}
    for (header,) in rows:
        # One that has been changed shows when its own turn comes.
        with suppress(ValueError, KeyError, TypeError):
            stated = jsontext.loads(_as_bytes(header))
            links[stated["event"]] = bytes.fromhex(stated["link"])
    return links


def faults(view: View) -> Iterator[str]:
    """Where the events do not match their hashes."""
    links = _links(view)
    erased: set[int] = set()
    missing: list[Sealed] = []
    before, last = b"", 0
    for event in timeline.sealed(view):
        seq, time, _, chain, actor, kind, header, hashed, salt, body = event
        link = chain_hash(before, seq, time, actor, kind, _as_bytes(header), _as_bytes(hashed))
        if seq != last + 1:
            yield f"events {last + 1} to {seq - 1} are missing."
        elif link != links.get(seq, chain):
            yield f"{_named(event)}: its header has been changed, and breaks the hash chain."
        elif kind == "erasure.erased":
            named = jsontext.loads(_as_bytes(header))
            erased.update(named["records"], named["events"])
        if body is None and hashed:
            missing.append(event)
        elif body is not None and (isinstance(body, str) or body_hash(_as_bytes(salt), body) != hashed):
            yield f"{_named(event)}: its content does not match its SHA-256."
        before, last = _as_bytes(chain), seq
    for event in missing:
        if event.seq not in erased:
            yield f"{_named(event)}: its content is gone, but was never erased."


def broken_events(view: View) -> Iterator[str]:
    return (f"{fault} {_RESTORE}" for fault in faults(view))


def diverged_tables(view: View, folder: Path) -> Iterator[str]:
    """Replays the events, which are known to be sound, in `folder`, and compares what they give."""
    with closing(sqlite3.connect(folder / directory.LEDGER_FILE, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        directory.make_tables(db)
        tx = Transaction.at_head(db)
        for events in timeline.in_runs(timeline.sealed(view)):
            tx.replay(events)
        for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            if not table.startswith(_DEFERRED):
                columns = [
                    f'"{row[1]}"' for row in db.execute(f"PRAGMA table_info({table})") if row[1] != "layout"
                ]
                rows = f"SELECT {', '.join(columns)} FROM {table} NOT INDEXED"
                for ours, theirs in zip_longest(view.db.execute(rows), db.execute(rows)):
                    if ours != theirs:
                        row = (ours or theirs)[:4]
                        yield f"the table {table} does not follow from the events, at {row}. {_RESTORE}"
                        break
