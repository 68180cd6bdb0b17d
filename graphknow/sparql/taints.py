"""Taint in the projection. It differs between callers, so each has a graph of its own, made when needed.

A long chain of fallen sources has quadratically many causes, so causes are listed only where a query can
match them.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable

import pyoxigraph as ox

from graphknow.model.context import FACT_TERMS
from graphknow.model.expand import TRUE
from graphknow.model.iri import COMPANION_GRAPHS
from graphknow.model.iteration import batched
from graphknow.model.record import Record
from graphknow.model.record_rdf import taint_text
from graphknow.sparql.changes import RECORDS_AT_ONCE, changed_records
from graphknow.sparql.partitions import as_quads, delete, insert, lines_of, partition_of
from graphknow.store import records, taint
from graphknow.store.view import View

TAINTED, TAINTED_BY = FACT_TERMS["tainted"], FACT_TERMS["tainted_by"]

_PREFIX = COMPANION_GRAPHS + "taint:"


def drop_all(store: ox.Store) -> None:
    """What an earlier process has left."""
    for name in list(store.named_graphs()):
        if name.value.startswith(_PREFIX):
            store.remove_graph(name)


class TaintGraph:
    """The taint that one caller finds in some graphs, with or without their history."""

    def __init__(
        self, store: ox.Store, graphs: Collection[str], history: bool, changing: Callable[[], None]
    ) -> None:
        """`changing` is called before each change."""
        self._changing = changing
        self.name = ox.NamedNode(_PREFIX + os.urandom(8).hex())
        self._store, self._graphs, self._history = store, graphs, history
        self._seq = self._time = 0
        # By id and then by number: the lines of each tainted record.
        self._lines: dict[str, dict[int, list[str]]] = {}
        # Records with one id can have the same lines.
        self._counts: Counter[str] = Counter()
        # The ids whose causes are listed. None stands for all.
        self._with_causes: set[str] | None = set()

    def __bool__(self) -> bool:
        return bool(self._lines)

    def catch_up(self, view: View, time: int) -> None:
        """`time` is the projection's: no record has changed by itself since."""
        if (self._seq, self._time) == (view.seq, time):
            return
        if self._seq:
            changed = changed_records(view, self._seq, self._time)
            for event in list(taint.changes_between(view, self._seq + 1, view.seq)):
                changed.update(taint.downstream_of(view, [event], event))
            self._refresh_numbers(view, changed)
        self._refresh(view, (record for record, _ in taint.tainted(view, self._seq)))
        self._seq, self._time = view.seq, time

    def list_causes(self, view: View, ids: Collection[str] | None) -> None:
        if self._with_causes is not None:
            wanted = (
                self._lines.keys() if ids is None else set().union(*map(view.aliases.names, ids))
            ) - self._with_causes
            self._with_causes = None if ids is None else self._with_causes | (wanted & self._lines.keys())
            self._refresh_numbers(view, [seq for id in wanted for seq in self._lines.get(id, ())])

    def _refresh_numbers(self, view: View, numbers: Iterable[int]) -> None:
        for some in batched(sorted(numbers), RECORDS_AT_ONCE):
            self._refresh(view, records.by_seqs(view, some))

    def _refresh(self, view: View, found: Iterable[Record]) -> None:
        # The lines that change, each with whether it stood in the graph before.
        stood: dict[str, bool] = {}
        for record in found:
            id, lines = record.header["id"], self._lines_of(view, record)
            namesakes = self._lines.setdefault(id, {})
            stale = namesakes.pop(record.seq, [])
            for line in (*stale, *lines):
                stood.setdefault(line, line in self._counts)
            self._counts.subtract(stale)
            self._counts.update(lines)
            if lines:
                namesakes[record.seq] = lines
            elif not namesakes:
                del self._lines[id]
        removed = [line for line in stood if not self._counts[line]]
        added = [line for line, was_there in stood.items() if self._counts[line] and not was_there]
        for line in removed:
            del self._counts[line]
        if removed or added:
            self._changing()
            delete(self._store, as_quads(self.name, "".join(removed)))
            insert(self._store, as_quads(self.name, "".join(added)))

    def _lines_of(self, view: View, record: Record) -> list[str]:
        id = record.header["id"]
        if record.header["graph"] not in self._graphs or not view.lists(record):
            return []
        status = view.status(record)
        if not (status.taints and partition_of(record, status, self._history)):
            return []
        if self._with_causes is None or id in self._with_causes:
            return lines_of(view.aliases.triples(taint_text(id, status.taints)))
        return [f"<{view.aliases.canonical(id)}> <{TAINTED}> {TRUE} .\n"]
