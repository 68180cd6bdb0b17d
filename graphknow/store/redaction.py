"""Rewrites events in place, and brings the state tables up to what they then say.

A rewritten event keeps its place and its chain hash. Its new content stands in later events, which are in
the chain themselves, so `check` can verify it and a replica can make the same change.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from graphknow.model import jsontext
from graphknow.store import migration, records, timeline
from graphknow.store.events import Event
from graphknow.store.events.erasure import BodyRewritten, Erased, HeaderRewritten
from graphknow.store.events.records import Added
from graphknow.store.indexes import content
from graphknow.store.records import AMONG, as_json
from graphknow.store.transaction import SALT_BYTES, Transaction, body_hash, chain_hash
from graphknow.store.unfiltered import everything
from graphknow.store.view import Settings, View

_REPLACEMENTS = "SELECT kind, header, body FROM events WHERE seq > ? AND kind IN (?, ?) ORDER BY seq"


class Rewrite(NamedTuple):
    """What the event `seq` is to say. Without a `body`, that stays as it is."""

    seq: int
    actor: str
    header: bytes
    body: bytes | None = None


def outdated(view: View, rewrites: Collection[Rewrite], erased: Iterable[int]) -> set[int]:
    """The earlier replacements that hold a copy of what is now rewritten or erased."""
    headers = [each.seq for each in rewrites]
    bodies = [*erased, *(each.seq for each in rewrites if each.body is not None)]
    sql = f"SELECT by FROM rewritten WHERE is_body = ? AND seq {AMONG} AND by NOT IN (SELECT seq FROM erased)"
    parts = enumerate((headers, bodies))
    return {by for is_body, seqs in parts for (by,) in view.db.execute(sql, (is_body, as_json(seqs)))}


def carry_out(tx: Transaction, rewrites: Sequence[Rewrite], erasure: Erased) -> None:
    """Appends the replacements and then the erasure, and makes both count."""
    tx.append(_replacements(tx, rewrites))
    if all(_only_rewords(tx, each) for each in rewrites):
        numbers = [each.seq for each in rewrites]
        content.remove(everything(tx), list(records.by_seqs(everything(tx), numbers)))
        put_in_place(tx)
        content.enter_again(everything(tx), list(records.by_seqs(everything(tx), numbers)))
        tx.append([erasure])
    else:
        tx.append([erasure])
        put_in_place(tx)
        rebuild(tx)


def _only_rewords(view: View, rewrite: Rewrite) -> bool:
    """Whether just the content of a record or a note on one changes, which needs no replay."""
    old = timeline.sealed_at(view, rewrite.seq)
    event, before, after = old.opened().event, jsontext.loads(old.header), jsontext.loads(rewrite.header)
    if isinstance(event, Added):
        before["redacted"] = after["redacted"] = True
    # The claims of a record that a branch has changed depend on the order of events.
    in_branch = view.db.execute("SELECT 1 FROM branch_standings WHERE record = ?", (old.seq,)).fetchone()
    is_content = (isinstance(event, Added) and not in_branch) or bool(event.concerns())
    return is_content and (old.actor, before) == (rewrite.actor, after)


def _replacements(view: View, rewrites: Iterable[Rewrite]) -> Sequence[Event]:
    """The events that state the new content. `put_in_place` makes it count."""
    events: list[Event] = []
    for seq, actor, header, body in rewrites:
        _, time, _, _, _, kind, _, hashed, _, _ = timeline.sealed_at(view, seq)
        if body is not None:
            salt = os.urandom(SALT_BYTES)
            hashed = body_hash(salt, body)
            events.append(BodyRewritten(event=seq, body=salt + body))
        link = chain_hash(timeline.chain_at(view, seq - 1) or b"", seq, time, actor, kind, header, hashed)
        stated = b"\n".join((actor.encode(), hashed.hex().encode(), header))
        events.append(HeaderRewritten(event=seq, link=link.hex(), body=stated))
    return events


def put_in_place(tx: Transaction) -> None:
    """Copies the replacements that this write has added over the events that they are for."""
    db = tx.db
    for kind, text, stated in db.execute(_REPLACEMENTS, (tx.base, HeaderRewritten.KIND, BodyRewritten.KIND)):
        seq = jsontext.loads(text)["event"]
        if kind == BodyRewritten.KIND:
            salt, body = (stated[:SALT_BYTES], stated[SALT_BYTES:]) if stated else (None, None)
            db.execute("UPDATE events SET salt = ?, body = ? WHERE seq = ?", (salt, body, seq))
        elif stated:
            actor, hashed, header = stated.split(b"\n", 2)
            db.execute(
                "UPDATE events SET actor = ?, body_hash = ?, header = ? WHERE seq = ?",
                (actor.decode(), bytes.fromhex(hashed.decode()), header, seq),
            )


def rebuild(tx: Transaction) -> None:
    """A name in a header can stand in any table, so all are made afresh."""
    migration.replay(tx.db)
    (config,) = tx.db.execute("SELECT config FROM events WHERE seq = ?", (tx.head,)).fetchone()
    tx.reconfigure(Settings(tx.db, config))
