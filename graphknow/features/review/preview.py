"""What a transaction has done so far, as its caller sees it."""

from __future__ import annotations

from hashlib import sha256

from graphknow.features.provenance.history import entries_of
from graphknow.model.results.preview import Effect, Preview
from graphknow.store import log, records, taint
from graphknow.store.transaction import Transaction


def preview_of(tx: Transaction) -> Preview:
    earlier, numbers = tx.at(tx.base, tx.now), range(tx.base + 1, tx.head + 1)
    events = list(log.read(tx, numbers))[::-1]
    entries = [entry for logged in events for entry in entries_of(tx, logged)]
    named = {seq for logged in events for seq in logged.event.concerns()}
    named.update(seq for record in records.by_seqs(tx, numbers) for seq in record.header.get("replaces", ()))
    reached = set(taint.downstream_of(tx, numbers, tx.head + 1))
    before = {each.seq: earlier.present(each) for each in records.by_seqs(earlier, named | reached)}
    found = sorted(records.by_seqs(tx, {*named, *reached, *numbers}), key=lambda record: record.seq)
    effects = (
        Effect(before.get(each.seq), tx.present(each)) for each in found if each.body and each.header["id"]
    )
    changes = [each for each in effects if each.is_change]

    # A new record may get another id and time in each run.
    new = {each.after.id for each in changes if each.before is None}
    done = [
        (each.kind, each.action, each.graph, None if each.id in new else each.id, each.details)
        for each in entries
    ]
    standings = [
        (old.id, old.received_at, *Effect.standing(old)) if old else now.payload for old, now in changes
    ]
    # Whatever has happened to the records that it names, even if that did not move them.
    past = log.read(earlier, log.mentioning(earlier, named & before.keys()))
    happened = sum(1 for logged in past for _ in entries_of(earlier, logged))
    outcome = [Effect.standing(each.after) for each in changes]
    return Preview(entries, changes, sha256(repr((done, standings, outcome, happened)).encode()).hexdigest())
