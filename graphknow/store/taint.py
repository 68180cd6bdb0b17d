"""Taint: which fallen records a record derives from, as far as the caller may know.

A fall is stored once, on the record that fell. A reader finds it by walking up the sources that it may read.
The table `suspects` keeps that walk short, and what a walk finds is cached until a taint changes.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple

from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.record import Record
from graphknow.model.standing import Taint, Taints, latest_first, united
from graphknow.store import records
from graphknow.store.records import AMONG, as_json

if TYPE_CHECKING:
    from graphknow.store.view import View

# A merged duplicate passes on whatever befalls the fact that was kept.
MERGED = "merged"

_INHERITS = f"relation IN ('source', '{MERGED}')"
_HEIRS = f"CROSS JOIN links ON target = reached.id AND {_INHERITS} CROSS JOIN records r ON r.seq = record"
_SUSPECT = f"""WITH RECURSIVE reached (id) AS (
    SELECT value FROM json_each(?) WHERE value NOT IN suspects
    UNION SELECT r.id FROM reached {_HEIRS} WHERE r.id NOT IN suspects
) INSERT INTO suspects SELECT id FROM reached"""
_DOWNSTREAM = f"""WITH RECURSIVE reached (id) AS (
    SELECT value FROM json_each(?2) WHERE value IN suspects
    UNION SELECT r.id FROM reached {_HEIRS} WHERE record < ?1
) SELECT DISTINCT record FROM reached {_HEIRS} WHERE record < ?1 ORDER BY record"""
_IS_SUSPECT = "SELECT 1 FROM suspects WHERE id = ?"
_CACHES_KEPT = 32


def suspect(db: sqlite3.Connection, ids: Iterable[str]) -> None:
    """For `apply`: these have fallen, or derive from a suspect."""
    db.execute(_SUSPECT, (as_json(ids),))


def suspects_among(db: sqlite3.Connection, ids: Collection[str]) -> set[str]:
    return {id for (id,) in db.execute(f"SELECT id FROM suspects WHERE id {AMONG}", (as_json(ids),))}


def note_change(db: sqlite3.Connection, record: Record, seq: int, *, own: bool = False) -> None:
    """For `apply`: the event changes what the record passes on or, if `own`, its own taint."""
    cited = f"EXISTS (SELECT 1 FROM links WHERE target = ?2 AND {_INHERITS} AND record < ?1)"
    db.execute(
        f"INSERT OR IGNORE INTO taint_changes SELECT ?1, ?2 WHERE ?3 OR {cited}",
        (seq, record.header["id"], own),
    )


def version(view: View) -> int:
    """Between two views with the same version, only records that were added since can differ in taint."""
    sql = "SELECT coalesce(max(seq), 0) FROM taint_changes WHERE seq <= ?"
    return int(view.db.execute(sql, (view.seq,)).fetchone()[0])


def changes_between(view: View, first: int, last: int) -> Iterator[int]:
    sql = "SELECT DISTINCT seq FROM taint_changes WHERE seq BETWEEN ? AND ? AND id IN suspects ORDER BY seq"
    return (seq for (seq,) in view.db.execute(sql, (first, last)))


def downstream_of(view: View, events: Iterable[int], before: int) -> list[int]:
    """The records before the event `before` whose taint these events may have changed, in order."""
    changed = view.db.execute(f"SELECT id FROM taint_changes WHERE seq {AMONG}", (as_json(events),))
    return heirs_of(view, [id for (id,) in changed], before)


def heirs_of(view: View, ids: Iterable[str], before: int) -> list[int]:
    """The records before the event `before` that may inherit a taint by way of these ids, in order."""
    return [seq for (seq,) in view.db.execute(_DOWNSTREAM, (before, as_json(ids)))]


def tainted(view: View, after: int = 0) -> Iterator[tuple[Record, Taints]]:
    """The tainted records that the view lists, deprecated ones too, of those added after `after`."""
    among = "r.id IN suspects" if after == 0 else "+r.id IN suspects"
    for record in records.select(view, f"{among} AND r.seq > ?", (after,)):
        if record.body and view.lists(record) and (taints := view.taints(record)):
            yield record, taints


def known_to_all_readers(view: View, record: Record) -> Taints:
    """Its taints by way of its own graph and the common one alone."""
    return Walk(view, frozenset({COMMON_GRAPH, record.header["graph"]})).taints_of(record)


def meant(namesakes: list[Record], citer: Record) -> list[Record]:
    """Of the records that have a cited id: the one in the citer's graph, else the common one, else all."""
    owner = citer.header["owner"]
    found = [each for each in namesakes if each.header["owner"] == owner or not each.is_draft]
    if len(found) > 1:
        for graph in (citer.header["graph"], COMMON_GRAPH):
            if nearest := [record for record in found if record.header["graph"] == graph]:
                return nearest
    return found


def cited_by(record: Record) -> list[str]:
    """The ids that it inherits from."""
    standing, sources = record.changed, record.links("source")
    if standing and standing.replaced_by and standing.fell is None:
        return [*sources, standing.replaced_by]
    return sources


class _Heir(NamedTuple):
    """A record, the falls of its direct sources, and the numbers of those sources."""

    record: Record
    falls: tuple[Taint, ...]
    sources: list[int]


class Cache(NamedTuple):
    """The taints of records by number, and every cause among them."""

    taints: dict[int, Taints]
    causes: set[str]


class Walk:
    """Works out taints in one view, or by way of the published records of some of its `graphs`."""

    def __init__(self, view: View, graphs: frozenset[str] | None = None) -> None:
        self._view = view
        self._graphs = graphs
        self._any_suspect = view.db.execute("SELECT 1 FROM suspects LIMIT 1").fetchone() is not None
        # A write may be rolled back, so what depends on its events is not shared.
        self._uncommitted: dict[int, Taints] = {}
        self._cache = Cache({}, set())
        if self._any_suspect and (last := version(view)) <= view.committed:
            caches = view.settings.taints
            if len(caches) >= _CACHES_KEPT:
                caches.clear()
            self._cache = caches.setdefault(
                (view.agent, view.branch, view.all_branches, view.filters, graphs, last), self._cache
            )

    def taints_of(self, record: Record) -> Taints:
        if not self._any_suspect:
            return ()
        known = self._known(record.seq)
        if known is not None:
            return known
        if not self._view.db.execute(_IS_SUSPECT, (record.header["id"],)).fetchone():
            return ()
        found = self._inherited(self._upstream(record))
        for seq, taints in found.items():
            (self._cache.taints if seq <= self._view.committed else self._uncommitted)[seq] = taints
        return found[record.seq]

    def _known(self, seq: int) -> Taints | None:
        return (self._cache.taints if seq <= self._view.committed else self._uncommitted).get(seq)

    def _upstream(self, start: Record) -> dict[int, _Heir]:
        """The record, and the suspects above it whose taints are not known yet."""
        heirs: dict[int, _Heir] = {}
        waiting = [start]
        while waiting:
            record = waiting.pop()
            if record.seq not in heirs:
                falls, sources = self._sources(record)
                heirs[record.seq] = _Heir(record, falls, [source.seq for source in sources])
                waiting += [source for source in sources if self._known(source.seq) is None]
        return heirs

    def _sources(self, heir: Record) -> tuple[tuple[Taint, ...], list[Record]]:
        view, falls, sources = self._view, set(), []
        cited = cited_by(heir)
        for id in suspects_among(view.db, cited) if cited else ():
            found = records.by_id(view, id)
            if self._graphs:
                found = [each for each in found if each.header["graph"] in self._graphs and not each.is_draft]
            for source in meant(found, heir):
                standing = source.standing
                if source.seq == heir.seq:
                    continue
                sources.append(source)
                if standing.fell and standing.fell <= view.seq and standing.replaced_by != heir.header["id"]:
                    falls.add(Taint(id, standing.fell))
                if source.header["kind"] == "document" and source.seq >= (read := _read(view, source, heir)):
                    # It was written from an earlier version, and a correction does not mend that.
                    sources += records.version_before(view, id, source.header["graph"], read)
                    if standing.corrected and standing.corrected[1] >= read:
                        falls.add(Taint(id, standing.corrected[0]))
        return latest_first(falls - _exempt(heir, falls)), sources

    def _inherited(self, heirs: dict[int, _Heir]) -> dict[int, Taints]:
        found: dict[int, Taints] = {}

        def inherit(heir: _Heir) -> Taints:
            self._cache.causes.update(taint.cause for taint in heir.falls)
            passed_on = (found.get(seq) or self._known(seq) or () for seq in heir.sources)
            return self._kept_by(heir.record, united([heir.falls, *passed_on]))

        order = TopologicalSorter({seq: heirs.keys() & heir.sources for seq, heir in heirs.items()})
        with suppress(CycleError):
            order.prepare()
        while ready := order.get_ready():
            found.update((seq, inherit(heirs[seq])) for seq in ready)
            order.done(*ready)

        # A source may arrive after what cites it, so there can be cycles. They end when nothing is new.
        dependents: dict[int, list[int]] = {}
        waiting = [seq for seq in heirs if seq not in found]
        for seq in waiting:
            for source in heirs[seq].sources:
                dependents.setdefault(source, []).append(seq)
        while waiting:
            seq = waiting.pop()
            before, found[seq] = found.get(seq, ()), tuple(inherit(heirs[seq]))
            if found[seq] != before:
                waiting += dependents.get(seq, ())
        return found

    def _kept_by(self, heir: Record, taints: Taints) -> Taints:
        """Listing a long chain's causes is costly, so it is done only where one of them could be exempt."""
        own = (heir.header["id"], *heir.links("supersedes"))
        if taints and (heir.standing.cleared or not self._cache.causes.isdisjoint(own)):
            exempt = _exempt(heir, taints)
            return tuple(taint for taint in taints if taint not in exempt) if exempt else taints
        return taints


def _read(view: View, document: Record, heir: Record) -> int:
    """The event before which the heir read the document. A real heir has seen no version of a branch."""
    if heir.branch or not document.branch:
        return heir.seq
    versions = records.versions(view, document.header["id"])
    return min(heir.seq, *(each.seq for each in versions if each.graph_key == document.graph_key))


def _exempt(heir: Record, taints: Iterable[Taint]) -> set[Taint]:
    """Nothing is tainted by itself, by what it supersedes, or by a fall that its producer has dismissed."""
    own, cleared = {heir.header["id"], *heir.links("supersedes")}, set(heir.standing.cleared)
    return {taint for taint in taints if taint.cause in own or taint.fell in cleared}
