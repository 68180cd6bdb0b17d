"""What has happened to some of a view's triples since they were read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from graphknow.model.context import RELATION
from graphknow.model.declarations import declaration_for
from graphknow.model.record import Record
from graphknow.model.record_rdf import fixed_text
from graphknow.sparql.changes import changed_records
from graphknow.sparql.shared import is_long
from graphknow.sparql.subsets import texts_in
from graphknow.sparql.taints import TAINTED, TAINTED_BY
from graphknow.store import records, timeline
from graphknow.store.indexes import windows
from graphknow.store.view import View

_TAINT = f"<urn:x> <{TAINTED}> <urn:x> .\n<urn:x> <{TAINTED_BY}> <urn:x> .\n"


class Stamp(NamedTuple):
    """A moment of the ledger. No window of a relation opens or closes before `boundary`."""

    seq: int
    chain: bytes | None
    config: int
    time: int
    boundary: int
    # Nor does anything else change by itself before this time.
    steady_until: int

    @staticmethod
    def of(view: View) -> Stamp:
        boundary, chain = windows.next_boundary(view), timeline.chain_at(view, view.seq)
        steady_until = min(boundary, timeline.next_change(view))
        return Stamp(view.seq, chain, view.settings.config, view.now, boundary, steady_until)

    def is_current(self, view: View) -> bool:
        is_steady = self.time <= view.now < self.steady_until
        return is_steady and (self.seq, self.config) == (view.seq, view.settings.config)


def added(
    view: View, since: Stamp, graphs: Collection[str], history: bool, keep: Callable[[str], str]
) -> list[tuple[str, str]] | None:
    """By graph, the new N-Triples of those that `keep` picks. None if any may have gone, or many came."""
    if (
        since.config != view.settings.config
        or not since.time <= view.now < since.boundary
        or timeline.chain_at(view, since.seq) != since.chain
        or since.seq > view.seq
        or is_long(view, since.seq)
    ):
        return None
    before, seqs = view.at(since.seq, since.time), changed_records(view, since.seq, since.time)
    changed = [*records.by_seqs(view, seqs), *records.after(view, since.seq)]
    if any(_ends_others(view, record, keep) for record in changed):
        return None
    # A fall taints other records, and so may a record that supersedes or refutes one.
    if keep(_TAINT) and (seqs or any("links" in record.header for record in changed)):
        return None

    def texts(view: View, among: Iterable[Record]) -> dict[int, tuple[str, str]]:
        found = texts_in(view, graphs, history, among)
        return {each.seq: (each.header["graph"], keep(view.triples(each, text))) for each, text in found}

    old, new = texts(before, records.by_seqs(before, seqs)), texts(view, changed)
    if any(text and new.get(seq) != (graph, text) for seq, (graph, text) in old.items()):
        return None
    # One that came and went in between may have been read meanwhile.
    if any(each.seq not in new and keep(view.aliases.triples(fixed_text(each))) for each in changed):
        return None
    return [each for seq, each in new.items() if each[1] and each != old.get(seq)]


def _ends_others(view: View, record: Record, keep: Callable[[str], str]) -> bool:
    """Whether a triple that `keep` picks may start or stop holding through this record's exclusive value."""
    if not record.body or record.header["type"] not in view.declarations:
        return False
    declared = declaration_for(record.header["type"], view.declarations)
    if view.outlook.narrows or (record.header["type"] == RELATION and declared.exclusive):
        return declared.has_exclusive
    return "link" in record.detail and bool(
        declared.of(record.content).exclusive and keep(fixed_text(record))
    )
