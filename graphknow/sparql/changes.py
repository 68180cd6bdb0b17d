"""The triples that go and come between two states of the ledger."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import pyoxigraph as ox

from graphknow.model.iri import COMMON_GRAPH, owner_of
from graphknow.model.iteration import batched
from graphknow.model.record import Record
from graphknow.model.record_rdf import fixed_text, relation_line, status_text
from graphknow.model.standing import Status, status_of
from graphknow.model.times import EARLIEST, LATEST
from graphknow.sparql import aliases
from graphknow.sparql.literals import Traits, masked, split_repeats
from graphknow.sparql.partitions import Partition, as_quads, lines_of, name_of, partition_of
from graphknow.store import records, timeline
from graphknow.store.aliases import lines_naming, same_as_text
from graphknow.store.unfiltered import unfiltered
from graphknow.store.view import View

# Smaller patches leave RocksDB more files to merge. Loading one takes some ten times its size in memory.
PATCH_BYTES = 24 * 2**20
RECORDS_AT_ONCE = 200
# A piece of loaded RDF is one record, so a batch is cut by its size too.
_BATCH_BYTES = 2**21


class Patch:
    """N-Quads to remove, and then N-Quads to add. Triples that other records may assert stand apart."""

    __slots__ = ("added", "contested", "partitions", "removed", "size", "traits")

    def __init__(self) -> None:
        self.removed: list[str] = []
        self.added: list[str] = []
        # The N-Triples of one record, with 1 if they come and -1 if they go.
        self.contested: list[tuple[Partition, str, int]] = []
        self.partitions: set[Partition] = set()
        self.traits: Traits = {}
        self.size = 0


class _Change(NamedTuple):
    record: Record
    partition: Partition
    triples: str


def changed_records(view: View, seq: int, time: int) -> set[int]:
    """Those up to `seq` whose status may differ between then and the view."""
    changed = timeline.restated(view, seq)
    if time != view.now:
        start, end = sorted((time, view.now))
        changed |= timeline.expiring(view, start, end) | timeline.decaying(view, start, end)
    return {number for number in changed if number <= seq}


def maybe_deprecated(view: View) -> set[int]:
    return timeline.restated(view, 0) | timeline.expiring(view, EARLIEST, view.now)


class Changes:
    """Makes the patches that bring a projection to `view`.

    `offers` has the fixed triples of records that this process has just written, by sequence number.
    Afterwards, none of the records in the patches changes by itself before `next_change`.
    """

    def __init__(self, view: View, offers: Mapping[int, str], history: bool) -> None:
        self._view = unfiltered(view)
        self._policy = view.policy
        self._aliases = view.aliases
        self._offers = offers
        self._history = history
        self._patch = Patch()
        self.next_change = LATEST

    def since(self, seq: int, time: int, clock_matters: bool) -> Iterator[Patch]:
        view = self._view
        changed = changed_records(view, seq, time if clock_matters else view.now) if seq else set()
        # By record: its new lines, or None for all of them. All that goes must go before anything comes.
        coming: dict[int, str | None] = {}
        yield from self._patches(self._going(sorted(changed), view.at(seq, time), coming), -1)
        for some in batched(coming, RECORDS_AT_ONCE):
            yield from self._patches(self._coming(records.by_seqs(view, some), coming), 1)
        yield from self._patches(self._coming(records.after(view, seq), {}), 1)
        if self._patch.size:
            yield self._patch

    def renaming(self, before: View, store: ox.Store) -> Iterator[Patch]:
        """Gives a projection of `before`, in `store`, the canonical names of the view."""
        before = unfiltered(before)
        old, new, patch = before.aliases, self._aliases, Patch()
        stale, fresh = old.mapping.items() - new.mapping.items(), new.mapping.items() - old.mapping.items()
        common = Partition(COMMON_GRAPH)
        patch.contested += [(common, same_as_text(stale), -1), (common, same_as_text(fresh), 1)]
        names = {name for pair in stale | fresh for name in pair}
        changed = {old.canonical(alias) for alias, _ in stale | fresh}
        for record in aliases.naming(store, before, changed) if before.seq else ():
            status = status_of(record, self._policy, before.now)
            text = fixed_text(record) + status_text(record.header, status)
            texts = {-1: old.triples(text), 1: new.triples(text)}
            if (home := partition_of(record, status, self._history)) and texts[-1] != texts[1]:
                for sign, each in texts.items():
                    for _, partition, triples in self._with_repeats([_Change(record, home, each)]):
                        patch.contested.append(
                            (partition, masked("".join(lines_naming(triples, names)), patch.traits), sign)
                        )
        patch.size = sum(len(triples) for _, triples, _ in patch.contested)
        yield patch

    def history(self) -> Iterator[Patch]:
        """Adds the deprecated records to a projection of the view that has none."""
        view = self._view
        for some in batched(sorted(maybe_deprecated(view)), RECORDS_AT_ONCE):
            deprecated = (each for each in records.by_seqs(view, some) if self._status(each).reason)
            yield from self._patches(self._coming(deprecated, {}), 1)
        if self._patch.size:
            yield self._patch

    def _status(self, record: Record) -> Status:
        now, period = self._view.now, self._policy.decay_period
        anchor = record.changed.anchor if record.changed else record.anchor
        decays = anchor + period * (max(now - anchor, 0) // period + 1)
        expires = record.header.get("expires", now)
        self.next_change = min(self.next_change, decays, expires if expires > now else LATEST)
        return status_of(record, self._policy, now)

    def _going(self, changed: list[int], before: View, coming: dict[int, str | None]) -> Iterator[_Change]:
        for some in batched(changed, RECORDS_AT_ONCE):
            for old, new in zip(
                records.by_seqs(before, some), records.by_seqs(self._view, some), strict=True
            ):
                was, status = status_of(old, self._policy, before.now), self._status(new)
                source = partition_of(old, was, self._history)
                if source != partition_of(new, status, self._history):
                    coming[new.seq] = None
                    if source:
                        yield _Change(new, source, fixed_text(old) + status_text(old.header, was))
                elif source and was != status:
                    stale = set(lines_of(status_text(old.header, was)))
                    fresh = set(lines_of(status_text(new.header, status)))
                    coming[new.seq] = "".join(fresh - stale)
                    yield _Change(new, source, "".join(stale - fresh))

    def _coming(self, found: Iterable[Record], lines: Mapping[int, str | None]) -> Iterator[_Change]:
        for record in found:
            status = self._status(record)
            if partition := partition_of(record, status, self._history):
                if (text := lines.get(record.seq)) is None:
                    fixed = self._offers.get(record.seq) or fixed_text(record)
                    text = fixed + status_text(record.header, status)
                yield _Change(record, partition, text)

    def _patches(self, changes: Iterable[_Change], sign: int) -> Iterator[Patch]:
        batch, size = [], 0
        for change in changes:
            batch.append(change)
            size += len(change.triples)
            if size > _BATCH_BYTES:
                self._enter(batch, sign)
                batch, size = [], 0
                if self._patch.size > PATCH_BYTES:
                    patch, self._patch = self._patch, Patch()
                    yield patch
        if batch:
            self._enter(batch, sign)

    def _enter(self, batch: list[_Change], sign: int) -> None:
        patch = self._patch
        nodes, relations = self._contested([change.record for change in batch], sign)
        uncontested: dict[Partition, list[str]] = {}
        if self._aliases:
            batch = [change._replace(triples=self._aliases.triples(change.triples)) for change in batch]
        for change in self._with_repeats(batch):
            record, partition, triples = change
            patch.size += len(triples)
            # Another record may have the same triple under another name.
            merged = lines_naming(triples, self._aliases.merged) if self._aliases else []
            if merged or record.seq in relations or (nodes and not nodes.isdisjoint(_nodes_of(record))):
                contested, triples = _split(change, nodes, record.seq in relations, merged)
                patch.contested.append((partition, masked(contested, self._patch.traits), sign))
            uncontested.setdefault(partition, []).append(triples)
        for partition, texts in uncontested.items():
            quads = as_quads(name_of(partition), masked("".join(texts), self._patch.traits))
            (patch.added if sign > 0 else patch.removed).append(quads)
        patch.partitions.update(uncontested)

    def _with_repeats(self, batch: list[_Change]) -> Iterator[_Change]:
        for change in batch:
            record, partition, text = change
            once, repeats = (
                (text, "") if record.header["kind"] == "rdf" else split_repeats(text, self._patch.traits)
            )
            if repeats:
                yield _Change(record, partition._replace(repeats=True), repeats)
            yield _Change(record, partition, once) if repeats else change

    def _contested(self, batch: list[Record], sign: int) -> tuple[set[str], set[int]]:
        """The nodes that several records describe, and the relations whose triple another may assert."""
        # What goes may have been contested by a record that has been retired since.
        retired = self._history or sign < 0
        nodes = {node for record in batch for node in _nodes_of(record)}
        links = {r.seq: (r.detail["subject"], r.detail["link"]) for r in batch if "link" in r.detail}
        contested = records.contested_links(self._view, set(links.values()), retired) if links else set()
        return (
            records.contested(self._view, nodes, retired),
            {seq for seq, link in links.items() if link in contested},
        )


def _nodes_of(record: Record) -> set[str]:
    """The nodes that it describes. Those inside a record count as that record."""
    if record.header["kind"] == "fact":
        return {record.header["id"]}
    subjects = record.detail.get("subjects", ())
    return {*subjects, *map(owner_of, subjects)}


def _split(change: _Change, nodes: set[str], link_is_contested: bool, also: list[str]) -> tuple[str, str]:
    """Its contested triples, and the others."""
    record, _, triples = change
    contested = {*also, *records.lines_about(triples, nodes & _nodes_of(record), nested=True)}
    if link_is_contested:
        contested.add(relation_line(record.detail, record.content))
    lines = set(lines_of(triples))
    return "".join(lines & contested), "".join(lines - contested)
