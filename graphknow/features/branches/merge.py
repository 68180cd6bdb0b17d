"""`branches.merge`: does again, for real and in one commit, what was done in a branch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from graphknow.caller import Caller
from graphknow.errors import Conflict, Denied, GraphknowError, Invalid
from graphknow.features.branches.branches import owned
from graphknow.features.branches.diff import compared, is_loaded
from graphknow.features.documents.put import DocumentAdmission
from graphknow.features.facts import lifecycle
from graphknow.features.facts.add import FactAdmission
from graphknow.features.rdf.editor import Editor
from graphknow.features.rdf.pieces import Staged, lines_in
from graphknow.formats.line_sort import sorted_blocks
from graphknow.model.iri import compact
from graphknow.model.iteration import batched
from graphknow.model.languages import spellings_of
from graphknow.model.record import Record
from graphknow.model.results.branch import Diff
from graphknow.model.times import Duration
from graphknow.store import branches, events, records
from graphknow.store.events import Event, Logged
from graphknow.store.events.access import GraphCreated
from graphknow.store.events.branches import BranchClosed, BranchEvent
from graphknow.store.events.records import Added, Published, Reaffirmed, RecordEvent, Retired
from graphknow.store.events.sources import SourcePlaced, SourceReloaded
from graphknow.store.permissions import creator_of
from graphknow.store.transaction import Transaction
from graphknow.store.unfiltered import unfiltered
from graphknow.write import ownership, retirement
from graphknow.write.validation import Pending, Rules
from graphknow.write.writer import Writer

_AT_ONCE = 1000
_CLASHES_NAMED = 5
# These follow from where and when a record is stored.
_SET_BY_THE_WRITE = ("branch", "replaces", "parts", "anchor", "corrects")


def merge(caller: Caller, name: object, note: object, wait: Duration | None) -> Diff:
    body = lifecycle.note_body(note, "note")

    def decide(tx: Transaction) -> Diff:
        branch = owned(tx, name, "merge")
        changes = compared(tx, branch)
        if changes.clashes:
            named = " ".join(f"{each.id}: {each.cause}." for each in changes.clashes[:_CLASHES_NAMED])
            raise Conflict(f"the branch clashes with the store, and nothing was merged. {named}")
        tx.append([BranchClosed(branch=branch.number, merged=True, body=body)])
        with closing(Writer(tx, folder := caller.engine.ledger.path)) as writer:
            try:
                _Merge(tx, branch.number, writer, folder).run()
            except GraphknowError as error:
                cure = " The operator may merge the branch." * isinstance(error, Denied)
                raise type(error)(f"{error.cause} Nothing was merged.{cure}") from None
        return changes

    return caller.write(decide, wait)


class _Facts(FactAdmission):
    def prepare_again(self, rules: Rules, pending: Pending) -> Pending:
        """It keeps the time that the branch showed, and so its expiry and its place among its successors."""
        fresh = super().prepare_again(rules, pending)
        fresh.is_undated = False
        return fresh


class _Documents(DocumentAdmission):
    def authorise(self, tx: Transaction, pending: Pending, namesakes: list[Record] | None) -> list[Record]:
        """It stays its author's when the operator merges it."""
        owner = pending.header["owner"]
        replaced = super().authorise(tx, pending, namesakes)
        pending.header["owner"] = owner
        return replaced


class _Merge:
    """What only followed from a change, such as the return of a conflict's loser, follows again by itself."""

    def __init__(self, tx: Transaction, branch: int, writer: Writer, folder: Path) -> None:
        self._tx = tx
        # What the caller may not write must stop the merge, and not be left out of it.
        self._branch = unfiltered(tx.in_branch(branch))
        self._writer = writer
        self._folder = folder
        # The number that each of the branch's events has now that it is real.
        self._real: dict[int, int] = {}
        self._loaded: dict[tuple[str, str], list[int]] = {}

    def run(self) -> None:
        for kind, run in groupby(self._events(), lambda logged: type(logged.event)):
            for some in batched(run, _AT_ONCE):
                if kind is Added:
                    self._add(records.by_seqs(self._branch, [each.seq for each in some]))
                for logged in some:
                    self._redo(logged)
        for (graph, owner), pieces in self._loaded.items():
            self._load(graph, owner, pieces)
        for cause in self._writer.check_links().values():
            raise Invalid(cause)

    def _events(self) -> Iterator[Logged[Event]]:
        tx = self._tx
        for some in batched(branches.events_of(self._branch), _AT_ONCE):
            for logged in events.numbered(tx, some):
                event = logged.event
                if tx.agent not in (None, logged.actor) and not isinstance(event, BranchEvent):
                    raise Denied(
                        f"{compact(logged.actor)} has written in the branch too, and no agent may make "
                        "another's words real."
                    )
                if isinstance(event, GraphCreated) and creator_of(tx.db, event.graph) is None:
                    tx.append([replace(event, branch=0)])
                elif isinstance(event, Added | RecordEvent) and not _only_followed(event):
                    tx.claim(event.record["graph"] if isinstance(event, Added) else event.graph)
                yield logged

    def _add(self, found: Iterable[Record]) -> None:
        kept = (record for record in found if record.body and "is_part" not in record.header)
        for kind, group in groupby(kept, lambda record: record.header["kind"]):
            if kind == "rdf":
                for piece in (each for each in group if is_loaded(each) and not each.standing.retired):
                    self._loaded.setdefault((piece.header["graph"], piece.header["owner"]), []).append(
                        piece.seq
                    )
                continue
            admission = _Facts(self._tx, True, {}) if kind == "fact" else _Documents(True)
            # A write is to one graph, and is validated as a whole or not at all.
            for _, same in groupby(group, lambda each: (each.header["graph"], not each.standing.retired)):
                for outcome in self._writer.write(admission, list(map(self._pending, same))):
                    self._real[outcome.pending.position] = outcome.record.seq

    def _pending(self, record: Record) -> Pending:
        header = record.header.copy()
        for key in _SET_BY_THE_WRITE:
            header.pop(key, None)  # type: ignore[misc]
        pending = Pending(header, record.detail, record.body or b"", record.stored_triples, record.seq)
        if record.standing.retired:
            # It is only history, so taking a record back in the branch gets a merge past a rule.
            pending.validated = self._tx.settings.rules_changed
        pending.parts = list(
            map(self._pending, records.by_seqs(self._branch, record.header.get("parts", ())))
        )
        for part in pending.parts:
            part.position = record.seq
        return pending

    def _redo(self, logged: Logged[Event]) -> None:
        tx, event = self._tx, replace(logged.event, branch=0)
        if isinstance(event, SourcePlaced):
            tx.append([event])
        elif isinstance(event, SourceReloaded):
            tx.append([replace(event, left=[self._real.get(seq, seq) for seq in event.left])])
        elif isinstance(event, RecordEvent) and event.id and not _only_followed(event):
            record = records.shown(tx, self._real.get(event.record, event.record))
            # One that has been erased in the branch never became real.
            if record:
                self._real[logged.seq] = tx.head + 1
                self._change(record, event)

    def _change(self, record: Record, event: RecordEvent) -> None:
        tx = self._tx
        action = {Published: "publish", Reaffirmed: "reaffirm"}.get(type(event), "retract")
        ownership.require_producer(tx.access, record, action)
        ownership.guard_record(tx, record)
        if isinstance(event, Published):
            lifecycle.publish_draft(tx, record)
        elif isinstance(event, Reaffirmed):
            falls = [self._real.get(fall, fall) for fall in event.falls]
            tx.append([replace(event, record=record.seq, falls=falls)])
        else:
            tx.append([replace(event, record=record.seq)])
            retirement.restore_dependants(tx, [record.seq])

    def _load(self, graph: str, owner: str, pieces: list[int]) -> None:
        with closing(Staged(self._folder)) as staged:
            found = records.by_seqs(self._branch, pieces)
            staged.add(graph, sorted_blocks(lines_in(piece.stored_triples) for piece in found))
            found = records.by_seqs(self._branch, pieces)
            spellings = spellings_of(tag for piece in found for tag in piece.detail.get("languages", ()))
            editor = Editor(self._tx, self._writer, graph, owner, spellings)
            editor.log("load", editor.add(staged))


def _only_followed(event: Event) -> bool:
    if isinstance(event, Retired):
        return event.reason != "retracted"
    return not isinstance(event, Added | Published | Reaffirmed)
