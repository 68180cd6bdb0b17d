"""`prune`: erases what has long been deprecated, unless something live rests on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

from graphknow.caller import Caller
from graphknow.errors import Denied
from graphknow.features.maintenance.erase import clearing
from graphknow.model.iri import IRI
from graphknow.model.iteration import closure
from graphknow.model.record import Record
from graphknow.model.result import Result
from graphknow.model.standing import status_of
from graphknow.model.times import EARLIEST, Duration, parse_duration
from graphknow.store import branches, log, records, redaction, taint, timeline
from graphknow.store.directory import LEDGER_FILE
from graphknow.store.events.erasure import Erased
from graphknow.store.indexes.derivations import Derivations
from graphknow.store.transaction import Transaction
from graphknow.store.unfiltered import everything
from graphknow.store.view import View
from graphknow.store.write_lock import give_way
from graphknow.sweep import sweep

# Other writers get their turn between two commits.
_RECORDS_PER_COMMIT = 1000


@dataclass(frozen=True, slots=True)
class Pruned(Result):
    """`ids` are the facts and documents that went, wholly or an old version.

    `records` also counts loaded RDF, and what was written in closed branches.
    `kept` counts the records that were old enough, but that something live derives from. `freed` is how many
    bytes the ledger shrank by. Live processes drop the `copies_held` at their next call.
    """

    ids: list[IRI]
    records: int
    kept: int
    dry_run: bool
    freed: int = 0
    copies_held: int = 0


def _bare(found: Iterable[Record]) -> list[Record]:
    """Without their bodies, which need not all fit in memory."""
    return [Record(each.seq, each.received, each.header, None, each.changed) for each in found]


def _heirs(view: View, sources: list[Record]) -> Iterator[tuple[Record, int]]:
    """Each record that derives directly from one of the sources, with the number of that source."""
    by_id: defaultdict[str, dict[int, Record]] = defaultdict(dict)
    for source in sources:
        by_id[source.header["id"]][source.seq] = source
    for heir in _bare(records.citing(view, by_id)):
        for id in by_id.keys() & heir.links("source"):
            versions = by_id[id].values()
            yield from ((heir, each.seq) for each in versions if each.standing.retired != "replaced")
            # Of a document's old versions it rests on the one that it was written from.
            for graph in {each.header["graph"] for each in versions if each.standing.retired == "replaced"}:
                if not any(each.seq < heir.seq for each in _in_graph(view, id, graph)):
                    yield from ((heir, old.seq) for old in records.version_before(view, id, graph, heir.seq))
    derived = Derivations(view, backwards=True)
    for source in sources:
        id, standing = source.header["id"], source.standing
        # A merged duplicate is part of the provenance of the fact that was kept.
        if standing.merged and standing.replaced_by:
            keepers = taint.meant(records.by_id(view, standing.replaced_by), source)
            yield from ((keeper, source.seq) for keeper in _bare(keepers))
        for node in derived.neighbours(id) if derived.exist and standing.retired != "replaced" else ():
            tellers = [*records.by_id(view, node), *records.describing(view, [node], live=True)]
            yield from ((heir, source.seq) for heir in _bare(tellers))


def _in_graph(view: View, id: str, graph: str) -> list[Record]:
    return [each for each in records.by_id(view, id) if each.header["graph"] == graph]


def _unneeded(view: View, old: list[Record]) -> list[Record]:
    """Those that nothing live derives from, however indirectly, and that no open branch holds."""
    view = everything(view)
    places = {0, *(each.number for each in branches.open_to(view.db, None))}
    # A branch may have restored them, and its merge reads them.
    live = branches.restated_in_open(view)
    sources: defaultdict[int, list[int]] = defaultdict(list)
    seen, level = {record.seq for record in old}, [record for record in old if not record.branch]
    while level:
        found, level = _heirs(view, level), []
        for heir, source in found:
            if heir.branch in places:
                sources[heir.seq].append(source)
                if not status_of(heir, view.policy, view.now).reason:
                    live.add(heir.seq)
                elif heir.seq not in seen:
                    seen.add(heir.seq)
                    level.append(heir)
    needed = set(closure(live, lambda seq: sources.get(seq, ())))
    return [record for record in old if record.seq not in needed]


class _Pruning:
    def __init__(self, view: View, age: int) -> None:
        self._since = max(view.now - age, EARLIEST)
        self._checked_at = view.head
        self._is_stale = False
        # Heirs go before their sources, so that an interruption leaves no hole in a lineage.
        self.old = self._old(view, None)[::-1]
        self.due = _unneeded(view, self.old)

    def _old(self, view: View, among: Collection[int] | None) -> list[Record]:
        then = timeline.seq_at(view, self._since)
        closed = branches.records_closed_by(view, then)
        found = chain(
            records.by_seqs(everything(view), closed if among is None else closed.intersection(among)),
            records.deprecated_by(view, then, self._since, among),
        )
        # A document's parts go with it.
        return _bare(record for record in found if record.body and not record.header.get("is_part"))

    def commit(self, due: list[Record], is_last: bool, tx: Transaction) -> tuple[list[Record], int]:
        """Gives the records that went, and the last event."""
        if self._is_stale or tx.base != self._checked_at:
            self._is_stale = True
            due = _unneeded(tx, self._old(tx, [record.seq for record in due]))
        doomed = {seq for record in due for seq in (record.seq, *record.header.get("parts", ()))}
        noted = log.read(tx, log.with_body(tx, log.mentioning(tx, doomed)))
        # A note on a decision is also about the winner.
        notes = {each.seq for each in noted if doomed.issuperset(each.event.concerns())}
        notes |= redaction.outdated(tx, (), doomed | notes)
        if doomed:
            event = Erased(
                ids=[], records=sorted(doomed), events=sorted(notes), pruned=True, continued=not is_last
            )
            tx.append([event])
        return due, tx.head

    def carry_out(self, caller: Caller, progress: Callable[[float], object] | None) -> list[Record]:
        gone: list[Record] = []
        for start in range(0, len(self.due), _RECORDS_PER_COMMIT):
            end = min(start + _RECORDS_PER_COMMIT, len(self.due))
            commit = partial(self.commit, self.due[start:end], end == len(self.due))
            some, self._checked_at = caller.write(commit)
            gone += some
            give_way()
            if progress:
                progress(end / len(self.due))
        return gone


def prune(
    caller: Caller, older_than: Duration, dry_run: bool, progress: Callable[[float], object] | None
) -> Pruned:
    caller.require_present()
    ledger = caller.engine.ledger
    with caller.read() as view:
        view.access.require_operator("prune")
        if view.branch:
            raise Denied("pruning is real, and cannot be tried in a branch. Do it outside the branch.")
        pruning = _Pruning(view, parse_duration(older_than, "older_than"))

    def size() -> int:
        return sum(file.stat().st_size for file in ledger.path.glob(LEDGER_FILE + "*"))

    gone, freed, held = pruning.due, 0, 0
    if not dry_run:
        with clearing(caller):
            before, gone = size(), pruning.carry_out(caller, progress)
            held = sweep(ledger)
            freed = max(before - size(), 0)
    real = sorted((record for record in gone if not record.branch), key=lambda each: each.seq)
    ids = {IRI(record.header["id"]): None for record in real}
    return Pruned([id for id in ids if id], len(gone), len(pruning.old) - len(gone), dry_run, freed, held)
