"""The life of facts, documents and loaded RDF."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from graphknow.model.record import Header, Record
from graphknow.model.times import format_time
from graphknow.store import branches, citations, records, taint
from graphknow.store.events import Description, Event, InGraph, Logged, event
from graphknow.store.indexes import claims, content, edges, indexing
from graphknow.store.unfiltered import everything, stored

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction
    from graphknow.store.view import View

# The links from a record to the one that it gave way to.
MERGED_INTO, OUTVOTED_BY = "merged_into", "outvoted_by"

_INSERT = f"INSERT INTO records VALUES ({'?, ' * 15}NULL, NULL, NULL, ?)"
_AWAITED = """SELECT seq FROM records WHERE seq >= ?
AND EXISTS (SELECT 1 FROM links WHERE target = id AND relation = 'source' AND record < seq)"""
_SHADOWED = """SELECT r.seq, own.branch FROM records r CROSS JOIN records own ON own.id = r.id
WHERE r.seq >= ? AND r.id != '' AND own.branch AND own.graph = r.graph
AND (SELECT closed FROM branches WHERE number = own.branch) IS NULL"""


@event("records.added")
class Added(Event):
    """Its header is the record's, and its body is made by `pack`."""

    IN_BRANCHES = True
    record: Header

    def in_branch(self, branch: int) -> Self:
        return type(self)(record={**self.record, "branch": branch}, body=self.body, branch=branch)

    def header(self) -> Header:
        return self.record

    @classmethod
    def read(cls, header: Any, body: bytes | None) -> Self:
        return cls(record=header, body=body, branch=header.get("branch", 0))

    @classmethod
    def apply_all(cls, tx: Transaction, run: Sequence[Logged[Self]]) -> None:
        _add(tx, [Record(seq, time, added.record, added.body) for seq, time, _, added in run])

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return self.record["graph"] in view.access.readable

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        from graphknow.model.text.glance import glance

        header = self.record
        # "rdf.changed" speaks for the pieces of RDF.
        if header["id"] and (record := records.shown(view, at.seq)):
            details = {
                "type": header["type"],
                "subject": record.detail.get("subject"),
                "producer": header["owner"] if header["owner"] != at.actor else None,
                "confidence": header["confidence"],
                "expires": format_time(header["expires"]) if "expires" in header else None,
                "supersedes": record.links("supersedes") or None,
            }
            replaces = header["kind"] == "document" and header.get("replaces")
            action = "drafted" if "draft" in header else "replaced" if replaces else "added"
            yield Description(action, header["id"], header["graph"], details, glance(record) or None)


@dataclass(frozen=True, kw_only=True)
class RecordEvent(InGraph):
    """Something happens to the record with this number. Its id and graph are repeated for the log."""

    record: int
    id: str

    @classmethod
    def of(cls, record: Record, **fields: Any) -> Self:
        return cls(record=record.seq, id=record.header["id"], graph=record.header["graph"], **fields)

    def concerns(self) -> Sequence[int]:
        return [self.record]


@event("records.published")
class Published(RecordEvent):
    IN_BRANCHES = True
    replaces: list[int]

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        record = records.by_seq(tx, self.record)
        records.restate(tx, record, record.standing._replace(draft=False), at.seq)
        claims.enter(tx, [record])
        _take_effect(tx, record, self.replaces, True, at.seq, at.time)

    def concerns(self) -> Sequence[int]:
        return [self.record, *self.replaces]

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return records.shows_all(view, [self.record])

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("published", self.id, self.graph)


@event("records.retired")
class Retired(RecordEvent):
    """If it is `harmless`, it taints nothing. The body is a note."""

    IN_BRANCHES = True
    reason: str
    replaced_by: str | None = None
    merged: bool = False
    harmless: bool = False

    @property
    def fits_branch(self) -> bool:
        """Duplicates are merged for real or not at all."""
        return not self.merged

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        record = records.by_seq(tx, self.record)
        record.changed = record.standing._replace(merged=self.merged)
        if self.merged or self.reason == "outvoted":
            link = self.replaced_by, MERGED_INTO if self.merged else OUTVOTED_BY, self.record
            tx.db.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", link)
        _retire(tx, record, self.reason, self.replaced_by, at.seq, self.harmless)

    def names(self, view: View) -> Iterable[str | None]:
        return (self.replaced_by,)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        if self.id:
            details = {"replaced_by": self.replaced_by, "merged": self.merged or None}
            yield Description(self.reason, self.id, self.graph, details, self.note)


@event("records.restored")
class Restored(RecordEvent):
    """It is live again, and what its fall tainted is clear."""

    IN_BRANCHES = True

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        record = records.by_seq(tx, self.record)
        taint.note_change(tx.db, record, at.seq, own=record.standing.fell is None)
        live = record.standing._replace(retired=None, replaced_by=None, fell=None, merged=False)
        records.restate(tx, record, live, at.seq)
        claims.enter(tx, [record])
        _carry_parts(tx, record, at.seq)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("restored", self.id, self.graph)


@event("records.reaffirmed")
class Reaffirmed(RecordEvent):
    """These falls no longer taint it. The body is a note."""

    IN_BRANCHES = True
    falls: list[int]

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        record = records.by_seq(tx, self.record)
        cleared = (*record.standing.cleared, *self.falls)
        records.restate(tx, record, record.standing._replace(cleared=cleared), at.seq)
        taint.note_change(tx.db, record, at.seq, own=True)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("reaffirmed", self.id, self.graph, {}, self.note)


@event("rdf.changed")
class RdfChanged(InGraph):
    """Sums up for the log what the events of the pieces before it did: a load, replace, update or drop."""

    IN_BRANCHES = True
    by: str
    added: int
    removed: int

    def names(self, view: View) -> Iterable[str | None]:
        return (self.graph,)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        details = {"by": self.by, "added": self.added, "removed": self.removed}
        yield Description("changed the RDF in", self.graph, self.graph, details)


def _row(record: Record, layout: int | None) -> tuple[Any, ...]:
    header, detail = record.header, record.detail
    return (
        record.seq, header["kind"], header["graph"], header["id"], header["owner"], header["type"],
        detail.get("subject"), header["time"], header.get("expires"), detail.get("valid_from"),
        detail.get("valid_to"), header["confidence"], record.anchor, int("draft" in header), layout,
        record.branch,
    )  # fmt: skip


def _add(tx: Transaction, added: list[Record]) -> None:
    db = tx.db
    last_listed = indexing.listed_until(db)
    if added[-1].seq - last_listed > indexing.LONGEST_TAIL or any(map(indexing.is_urgent, added)):
        indexing.enter_stored(db, list(records.after(everything(tx), last_listed)))
        db.executemany(_INSERT, map(_row, added, indexing.enter(db, added)))
    else:
        db.executemany(_INSERT, [_row(record, None) for record in added])

    links: list[tuple[str, str, int]] = []
    for record in added:
        for relation, targets in record.header.get("links", {}).items():
            links += [(target, relation, record.seq) for target in targets]
    if links:
        db.executemany("INSERT INTO links VALUES (?, ?, ?)", links)
    if sourced := [(row[0], record.seq, row[1]) for record in added if (row := record.header.get("row"))]:
        db.executemany("INSERT INTO source_rows VALUES (?, ?, ?)", sourced)
    content.enter(tx, added)

    if tx.settings.has_branches and not tx.branch:
        for seq, branch in db.execute(_SHADOWED, (added[0].seq,)).fetchall():
            _shadow(tx.in_branch(branch), seq)
    awaited = {seq for (seq,) in db.execute(_AWAITED, (added[0].seq,))}
    cited = {target for target, relation, _ in links if relation == "source"}
    if cited and (suspects := taint.suspects_among(db, cited)):
        heirs = (record for record in added if not suspects.isdisjoint(record.links("source")))
        taint.suspect(db, [heir.header["id"] for heir in heirs])
    if cited:
        cited = stored(tx, cited)
    for record in added:
        header = record.header
        if "replaces" in header or record.seq in awaited or not cited.isdisjoint(record.links("source")):
            _take_effect(
                tx, record, header.get("replaces", ()), record.seq in awaited, record.seq, record.received
            )


def _shadow(branch: View, seq: int) -> None:
    """A branch keeps its own record when a real one comes to have the same id."""
    real = records.by_seq(branch, seq)
    records.restate(branch, real, real.standing._replace(retired="replaced"), seq)
    edges.unsettle(branch.db, real)
    _carry_parts(branch, real, seq)


def _take_effect(
    tx: Transaction, record: Record, replaces: Sequence[int], awaited: bool, seq: int, time: int
) -> None:
    """What a new or newly published record does to others. It is `awaited` if they cite it already."""
    header = record.header
    for number in replaces:
        old = records.by_seq(tx, number)
        if (old.header["id"], old.header["graph"]) == (header["id"], header["graph"]):
            _replace(tx, old, record, seq)
        elif not old.standing.retired:
            _retire(tx, old, "superseded", header["id"], seq, harmless=False)
        else:
            # A branch may have brought it back.
            for branch in branches.changing(tx, old):
                if not (there := records.by_seq(branch, number)).standing.retired:
                    _retire(branch, there, "superseded", header["id"], seq, harmless=False)
    for id in () if record.is_draft else record.links("source"):
        for source in taint.meant([each for each in records.by_id(tx, id) if each.seq <= seq], record):
            if citations.counts(record, source):
                citations.reward(tx, source, seq, time)
    if awaited:
        citations.reward(tx, record, seq, time)
        taint.note_change(tx.db, record, seq)


def _replace(tx: Transaction, old: Record, new: Record, seq: int) -> None:
    """A document's new version takes the old one's place. What rests on a corrected one stays tainted."""
    standing = old.standing
    records.restate(tx, old, standing._replace(retired="replaced", fell=None), seq)
    edges.unsettle(tx.db, old)
    _carry_parts(tx, old, seq)
    corrected = (standing.fell, seq) if standing.fell and "corrects" in new.header else standing.corrected
    records.restate(tx, new, new.standing._replace(corrected=corrected, version=standing.version + 1), seq)


def _carry_parts(tx: View, document: Record, seq: int) -> None:
    """The triples that a document put in other graphs come and go with it."""
    for number in document.header.get("parts", ()):
        part = records.by_seq(tx, number)
        if part.standing.retired != "erased":
            records.restate(tx, part, part.standing._replace(retired=document.standing.retired), seq)
            edges.unsettle(tx.db, part)


def _retire(tx: View, record: Record, reason: str, by: str | None, seq: int, harmless: bool) -> None:
    inherited = taint.cited_by(record) != record.links("source")
    # A loser whose winner changes has not fallen again.
    fell = record.standing.fell if record.standing.retired == reason == "outvoted" else seq
    standing = record.standing._replace(retired=reason, replaced_by=by, fell=None if harmless else fell)
    records.restate(tx, record, standing, seq)
    claims.forget(tx, [record])
    edges.unsettle(tx.db, record)
    _carry_parts(tx, record, seq)
    if harmless and by:
        tx.db.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", (by, taint.MERGED, record.seq))
        if taint.suspects_among(tx.db, [by]):
            taint.suspect(tx.db, [record.header["id"]])
    elif not harmless:
        taint.suspect(tx.db, [record.header["id"]])
    if record.header["kind"] != "rdf":
        taint.note_change(tx.db, record, seq, own=harmless or inherited)
