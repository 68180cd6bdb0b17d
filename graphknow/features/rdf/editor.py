"""Changes the loaded RDF of one graph inside a write, with the checks that every write passes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from graphknow.errors import Denied, Invalid, shown
from graphknow.features.rdf.pieces import Piece, Staged, cut, lines_in, subject_of
from graphknow.formats.line_sort import sorted_blocks, without
from graphknow.model.context import FACT, GK, RDF
from graphknow.model.iri import COMMON_GRAPH, IRI
from graphknow.model.iteration import batched
from graphknow.model.languages import Spellings, note_spellings, spellings_of
from graphknow.model.record import Detail, Header, Record, pack
from graphknow.model.results.rdf_change import GraphChange
from graphknow.store import records, registry
from graphknow.store.events.records import RdfChanged, Retired
from graphknow.store.transaction import Transaction
from graphknow.write import ownership
from graphknow.write.validation import Pending, rules_of
from graphknow.write.writer import Admission, Writer

_PIECES_AT_ONCE = 64
_MARKS_OF_A_FACT = (f" <{RDF}type> <{FACT}> .\n", f" <{GK}payload> ", f" <{GK}state> ")
# Every target of a built-in shape is named so.
_OWN_TERMS = "<urn:graphknow:"


class RdfAdmission(Admission):
    def authorise(self, tx: Transaction, pending: Pending, namesakes: list[Record] | None) -> list[Record]:
        text = pending.as_record().stored_triples
        ownership.check_subjects(tx, pending.header, pending.detail["subjects"], text)
        return []


class _CarriedOver(Admission):
    """Triples that were stored already, and only move to a new piece."""

    def touches(self, pending: Pending) -> Iterable[str]:
        return ()


def _write(
    tx: Transaction,
    writer: Writer,
    admission: Admission,
    graph: str,
    owner: str,
    pieces: Iterable[Piece],
    spellings: Spellings,
    only: Collection[str] | None = None,
) -> int:
    """Gives the number of triples. Shapes check all that they could refuse, or just the nodes in `only`."""
    header = Header(kind="rdf", id="", graph=graph, type="", owner=owner, time=tx.now, confidence=None)
    has_shapes, triples = rules_of(tx).gate.looks_outside("", open_subjects=True), 0
    for chunk in batched(pieces, _PIECES_AT_ONCE):
        batch: list[Pending] = []
        for subjects, text in chunk:
            detail, checked = Detail(subjects=subjects), text if has_shapes or _OWN_TERMS in text else ""
            checked = checked if only is None else "".join(records.lines_about(checked, only))
            note_spellings(detail, text, spellings)
            batch.append(Pending(header.copy(), detail, pack(detail, b"{}", text), checked, len(batch)))
            batch[-1].has_new_id = True
            triples += text.count("\n")
        writer.write(admission, batch)
    return triples


def _refuse_facts(text: str) -> None:
    if (at := max(map(text.find, _MARKS_OF_A_FACT))) >= 0:
        fact = text[text.rfind("\n", 0, at) + 1 : at]
        raise Denied(f"{fact} would pass for a fact, and loaded RDF cannot make one. Write it with add.")


def check_links(writer: Writer) -> None:
    for cause in writer.check_links().values():
        raise Invalid(cause)


class Editor:
    """In the common graph each loader keeps its own copy of a triple, so none takes away another's."""

    def __init__(
        self,
        tx: Transaction,
        writer: Writer,
        graph: str,
        loader: str | None = None,
        spellings: Spellings | None = None,
    ) -> None:
        self._tx = tx
        self._loader = loader or tx.access.actor
        self._spellings = spellings or {}
        self._graph = IRI(graph)
        self._writer = writer
        # The records of other graphs that describe what was loaded.
        self.elsewhere: set[int] = set()
        self.registered_in: set[str] = set()

    def add(self, staged: Staged) -> GraphChange:
        graph = self._graph
        near = self._survey(staged.pieces(graph))
        new = cut(without(staged.blocks(graph), self._sorted(near))) if near else staged.pieces(graph)
        added = self._store(new)
        return GraphChange(graph, added, 0, staged.triples[graph] - added)

    def replace(self, staged: Staged) -> GraphChange:
        """Only the pieces whose subjects lose a triple are written again."""
        old = records.pieces(self._tx, self._graph, self._owner(self._tx.agent))
        held = removed = 0
        stale: set[int] = set()

        def counted(blocks: Iterable[list[str]]) -> Iterator[list[str]]:
            nonlocal held
            for block in blocks:
                held += len(block)
                yield block

        for gone in without(counted(self._sorted(old)), staged.blocks(self._graph)):
            removed += len(gone)
            stale |= self._losing(gone)
        self._retire(stale.intersection(old))
        self.add(staged)
        return GraphChange(self._graph, staged.triples[self._graph] - held + removed, removed, held - removed)

    def clear(self) -> GraphChange:
        old = records.pieces(self._tx, self._graph, self._owner(self._tx.agent))
        removed = 0
        for gone in self._sorted(old):
            removed += len(gone)
            ownership.guard(self._tx, self._graph, set(map(subject_of, gone)))
        self._retire(old)
        return GraphChange(self._graph, removed=removed)

    def patch(self, removed: Collection[str], added: Collection[str]) -> GraphChange:
        """Takes out lines that the graph holds, and puts in some that it lacks."""
        mine, stale = self._owner(self._tx.agent), set()
        left: dict[str, set[str]] = {}
        languages: set[str] = set()
        for piece in records.by_seqs(self._tx, self._losing(removed)):
            if mine in (None, piece.header["owner"]):
                stale.add(piece.seq)
                languages.update(piece.detail.get("languages", ()))
                left.setdefault(piece.header["owner"], set()).update(lines_in(piece.stored_triples))
        if mine and (others := set(removed) - left.get(mine, set())):
            raise Denied(
                f"{shown(min(others), 200)} was loaded into {COMMON_GRAPH} by someone else. There an agent "
                "removes only its own triples. Nothing was changed."
            )
        self._retire(stale)
        changed = {subject_of(line) for line in (*removed, *added)}
        for owner, lines in left.items():
            # What is left of the retired pieces is stored again.
            kept, spellings = cut([sorted(lines.difference(removed))]), spellings_of(languages)
            _write(self._tx, self._writer, _CarriedOver(), self._graph, owner, kept, spellings, changed)
        fresh = list(cut([sorted(added)]))
        self._survey(fresh)
        self._store(fresh)
        return GraphChange(self._graph, len(added), len(removed))

    def log(self, by: str, change: GraphChange) -> None:
        if change.added or change.removed:
            self._tx.append(
                [RdfChanged(graph=change.graph, by=by, added=change.added, removed=change.removed)]
            )

    def _owner(self, agent: str | None) -> str | None:
        return agent if self._graph == COMMON_GRAPH else None

    def _sorted(self, numbers: Iterable[int]) -> Iterator[list[str]]:
        pieces = records.by_seqs(self._tx, numbers)
        return sorted_blocks(lines_in(piece.stored_triples) for piece in pieces)

    def _survey(self, pieces: Iterable[Piece]) -> set[int]:
        """Notes what other graphs say of their subjects. Gives the pieces that may hold them already."""
        tx, near, mine = self._tx, set(), self._owner(self._loader)
        for chunk in batched(pieces, _PIECES_AT_ONCE):
            subjects = [subject for piece in chunk for subject in piece.subjects]
            if tx.agent:
                _refuse_facts("".join([piece.text for piece in chunk]))
            self.registered_in |= {
                each.graph for each in registry.registered(tx, subjects)
            } & tx.access.readable
            for seq, is_loaded, graph, owner in records.holders(tx, subjects):
                if graph != self._graph:
                    self.elsewhere.add(seq)
                elif is_loaded and mine in (None, owner):
                    near.add(seq)
        return near

    def _losing(self, lines: Iterable[str]) -> set[int]:
        subjects = set(map(subject_of, lines))
        ownership.guard(self._tx, self._graph, subjects)
        found = records.holders(self._tx, subjects)
        return {seq for seq, is_loaded, graph, _ in found if is_loaded and graph == self._graph}

    def _store(self, pieces: Iterable[Piece]) -> int:
        return _write(
            self._tx, self._writer, RdfAdmission(), self._graph, self._loader, pieces, self._spellings
        )

    def _retire(self, numbers: Iterable[int]) -> None:
        for chunk in batched(sorted(numbers), _PIECES_AT_ONCE):
            # A real change to the same piece would write its triples again, and so bring them back.
            if self._tx.branch and not all(piece.branch for piece in records.by_seqs(self._tx, chunk)):
                raise Denied(
                    "a branch can load RDF, but cannot remove triples that were loaded outside it. "
                    "State what may change as relations, which a branch can retract."
                )
            gone = [
                Retired(record=seq, id="", graph=self._graph, reason="retracted", harmless=True)
                for seq in chunk
            ]
            self._tx.append(gone)
