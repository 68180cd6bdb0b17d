"""Brings a stored conversation or document up to date with a new version of it.

A record's header keeps its position and the digests of its content and id. So an item is still recognised
after `erase` or `forget`, and sending it again does not bring back what they removed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any, NamedTuple

from graphknow.caller import Caller
from graphknow.errors import GraphknowError
from graphknow.features.facts.add import Added, FactAdmission, preparer_for, write_batch
from graphknow.features.facts.previous_load import PreviousLoad, current_version, retract_rows
from graphknow.model import jsontext
from graphknow.model.ids import digest
from graphknow.model.record import Record
from graphknow.model.times import Duration
from graphknow.store import records
from graphknow.store.transaction import Transaction
from graphknow.write import audience
from graphknow.write.validation import Pending
from graphknow.write.writer import Batch


class Item(NamedTuple):
    """A turn or a passage. `content` tells it from others, and `number` is its place in the input."""

    fact: dict[str, Any]
    content: object
    number: int
    id: str | None = None


class Entry(NamedTuple):
    """An item or a stored record, as the two are compared. `id` is 0 if it has none."""

    content: int
    id: int
    fact: dict[str, Any]

    @property
    def payload(self) -> dict[str, Any]:
        payload: dict[str, Any] = self.fact.get("payload", {})
        return payload


class Plan(NamedTuple):
    """The stored entry that each given one repeats or replaces, by index, and the stored ones to retract."""

    pairs: dict[int, int]
    gone: tuple[int, ...] = ()


Compare = Callable[[list[Entry], list[Entry]], Plan]


def common_entries(stored: list[Entry], given: list[Entry]) -> dict[int, int]:
    """The longest runs that the two have in common, in order."""
    old, new = [each.content for each in stored], [each.content for each in given]
    start = next(
        (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
    blocks = SequenceMatcher(None, old[start:], new[start:]).get_matching_blocks()
    runs = [(0, 0, start), *((start + index, start + at, size) for index, at, size in blocks)]
    common = {at + step: index + step for index, at, size in runs for step in range(size)}
    # Where an entry is repeated, the one in its old place is the likelier match.
    in_place = {at: at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a == b}
    return max(in_place, common, key=len)


def update(
    caller: Caller,
    sequences: Mapping[str, list[Item]],
    compare: Compare,
    graph: str | None,
    wait: Duration | None,
) -> Added:
    """`sequences` has the items of each subject."""
    preparer = preparer_for(caller, graph, draft=False)

    def decide(tx: Transaction) -> tuple[Added, dict[int, str]]:
        tx.claim(preparer.graph)
        changes = []
        for subject, items in sequences.items():
            audience.place_source(tx, subject, preparer.graph, graph is not None)
            load = PreviousLoad(tx, ("sequence", tx.access.actor, subject, preparer.graph), set())
            changes.append(_Change(tx, load, subject, items, compare))
        new = [each for change in changes for each in change.new]

        def prepare(_: object, at: int) -> Pending:
            pending = preparer.prepare_json(*jsontext.capture_fact(new[at].fact), at, has_new_id=True)
            pending.header["row"] = new[at].row
            return pending

        with closing(Batch(preparer.rules, caller.engine.ledger.path)) as batch:
            try:
                batch.stage(new, prepare)
                counts, texts = write_batch(tx, batch, FactAdmission(tx, graph is not None, {}))
            except GraphknowError as error:
                if error.position is None:
                    raise
                raise type(error)(error.cause, new[error.position].number) from None
        updated = sum("supersedes" in each.fact for each in new)
        return replace(
            counts,
            added=counts.added - updated,
            updated=updated,
            unchanged=counts.unchanged + sum(change.unchanged for change in changes),
            deprecated=counts.deprecated + sum(change.deprecated for change in changes),
            retracted=sum(change.finish() for change in changes),
        ), texts

    outcome, texts = caller.write(decide, wait)
    caller.engine.offer(texts)
    return outcome


class _New(NamedTuple):
    fact: dict[str, Any]
    row: list[Any]
    number: int


class _Change:
    """What a new version changes in one sequence."""

    def __init__(
        self, tx: Transaction, load: PreviousLoad, subject: str, items: list[Item], compare: Compare
    ):
        self._tx, self._load, self._subject = tx, load, subject
        self._stored = sorted(records.by_seqs(tx, load.unmatched()), key=_position)
        before = [
            Entry(each.header["row"][1], each.header["row"][3], each.document or {}) for each in self._stored
        ]
        key = tx.secret + load.source.encode()
        given = [
            Entry(digest(key, each.content), digest(key, each.id) if each.id else 0, each.fact)
            for each in items
        ]
        self._plan = compare(before, given)
        self.new: list[_New] = []
        self.unchanged = self.deprecated = 0
        for at, position in enumerate(self._positions(len(items))):
            item, entry, index = items[at], given[at], self._plan.pairs.get(at)
            fact = item.fact | {"subject": subject, "payload": {**entry.payload, "position": position}}
            if index is not None:
                record = self._stored[index]
                if before[index].content == entry.content:
                    if record.body is None or tx.status(record).reason:
                        self.deprecated += 1
                    else:
                        self.unchanged += 1
                    continue
                load.forget(record.seq)
                if current := current_version(tx, record):
                    fact["supersedes"] = [current.header["id"]]
            self.new.append(_New(fact, [load.source, entry.content, position, entry.id], item.number))

    def _positions(self, count: int) -> Iterator[float]:
        """New items go just before the next one that is stored, or else at the end. No stored one moves."""
        pairs, stored = self._plan.pairs, [_position(each) for each in self._stored]
        for is_stored, group in groupby(range(count), pairs.__contains__):
            run = list(group)
            if is_stored:
                yield from (stored[pairs[at]] for at in run)
            elif (following := pairs.get(run[-1] + 1)) is None:
                last = int(stored[-1]) if stored else 0
                yield from range(last + 1, last + 1 + len(run))
            else:
                end = stored[following]
                start = stored[following - 1] if following else end - 1
                yield from (start + (end - start) * (step + 1) / (len(run) + 1) for step in range(len(run)))

    def finish(self) -> int:
        """Retracts what is gone, and tells how many facts that was."""
        gone = [self._stored[index].seq for index in self._plan.gone]
        for seq in gone:
            self._load.forget(seq)
        self._load.finish(forgets=False)
        return retract_rows(self._tx, gone, "It is no longer in its document.")


def _position(record: Record) -> float:
    position: float = record.header["row"][2]
    return position
