"""All that the columns read from the ledger, and the rule for which records a view holds."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from graphknow.model.context import FACT_TERMS
from graphknow.model.record import Record
from graphknow.model.record_rdf import relation_line, status_text
from graphknow.model.standing import status_of
from graphknow.store import records, taint, timeline
from graphknow.store.unfiltered import everything
from graphknow.store.view import View, shows_draft

# The predicates of the triples that change with a record's status, and of those that depend on who asks.
STATUS = frozenset(
    FACT_TERMS[name] for name in ("state", "confidence", "reason", "replaced_by", "merged_into")
)
DECAYING = frozenset(FACT_TERMS[name] for name in ("state", "confidence"))
TAINTED, TAINTED_BY = FACT_TERMS["tainted"], FACT_TERMS["tainted_by"]

LIVE, DEPRECATED, GONE = "live", "deprecated", "gone"
# About 1,000 facts. More than this is written to the files, rather than read from the ledger by each process.
TAIL_BYTES = 2**20
TAIL_RECORDS = 1000


class Stamp(NamedTuple):
    """State is a function of these two."""

    seq: int
    time: int


class Place(NamedTuple):
    """Which views hold a record, its graph aside. `draft_of` is empty unless it is a draft."""

    state: str = LIVE
    draft_of: str = ""
    branch: int = 0

    def seen_from(self, branch: int) -> Place:
        return self._replace(branch=0) if self.branch in (0, branch) else Place(GONE)


class Entry(NamedTuple):
    """A record as it stands in one view. `status` is N-Triples."""

    record: Record
    place: Place
    status: str


def stamp_of(view: View) -> Stamp:
    return Stamp(view.seq, view.now)


def chain_at(view: View, seq: int) -> str:
    return (timeline.chain_at(view, seq) or b"").hex()


def is_long(view: View, after: int, until: int) -> bool:
    """Whether the events in between are too much to read as a tail."""
    return until > after and (
        until - after > TAIL_RECORDS or timeline.weight_between(view, after, until, TAIL_RECORDS) > TAIL_BYTES
    )


def changed(view: View, stamp: Stamp, *, decay: bool) -> set[int]:
    """The records whose place or status may differ between the stamp and the view, whichever is earlier."""
    (first, last), (start, end) = sorted((stamp.seq, view.seq)), sorted((stamp.time, view.now))
    if decay and first < view.settings.epoch and view.at(*stamp).policy != view.policy:
        return set(range(1, first + 1))
    if decay:
        # `decaying` knows only when each record's confidence was last set.
        last = view.head
    found = timeline.restated(view.at(last, end), first) if first < last else set()
    found |= timeline.expiring(view, start, end)
    if decay:
        found |= timeline.decaying(view, start, end)
    return {seq for seq in found if seq <= first}


def is_far(view: View, stamp: Stamp, *, decay: bool) -> bool:
    """Whether so much has happened since the stamp that the files should have it."""
    if is_long(view, stamp.seq, view.head):
        return True
    return not view.is_past and len(changed(view, stamp, decay=decay)) > TAIL_RECORDS


def next_change(view: View, *, decay: bool) -> int:
    """Until this time, only an event changes a place or, with `decay`, a status."""
    return timeline.next_change(view) if decay else timeline.next_expiry(view)


def added(view: View, after: int) -> Iterator[Record]:
    return records.after(everything(view), after)


def restated(view: View, seqs: Collection[int]) -> Iterable[Record]:
    return records.by_seqs(everything(view), seqs) if seqs else ()


def entry(view: View, record: Record) -> Entry:
    status = status_of(record, view.policy, view.now)
    if record.body is None or (status.reason and record.header["kind"] == "rdf"):
        return Entry(record, Place(GONE), "")
    draft_of = record.header["owner"] if record.standing.draft else ""
    return Entry(
        record,
        Place(DEPRECATED if status.reason else LIVE, draft_of, record.branch),
        status_text(record.header, status),
    )


def numbered(record: Record, fixed: str) -> list[tuple[int, str]]:
    """Fixed triples under their record's number. A direct one, which a view may hide, has the negative."""
    if not (fixed and "link" in record.detail):
        return [(record.seq, fixed)]
    line = relation_line(record.detail, record.content)
    return (
        [(record.seq, fixed.replace(line, "")), (-record.seq, line)]
        if line in fixed
        else [(record.seq, fixed)]
    )


def taint_version(view: View) -> object:
    """While this stays the same, the caller's taints change only by new records."""
    return taint.version(view), view.access.readable


def taints(view: View, predicate: str, subject: str | None, after: int) -> Iterator[tuple[Record, list[str]]]:
    """The caller's tainted records after `after`. Their causes are costly, and listed only for TAINTED_BY."""
    for record, found in taint.tainted(view, after):
        if subject in (None, view.aliases.mapping.get(id := record.header["id"], id)):
            yield record, list({each.cause for each in found}) if predicate == TAINTED_BY else []


def graphs_of(view: View, wanted: Iterable[str] | None) -> frozenset[str]:
    readable = view.access.readable
    return readable if wanted is None else readable.intersection(wanted)


def holds(view: View, history: bool, place: Place) -> bool:
    """Whether a record of a readable graph counts, if it was written by then."""
    in_state = place.state == LIVE or (history and place.state == DEPRECATED)
    return in_state and (not place.draft_of or shows_draft(place.draft_of, view.access.actor))
