"""`branches.diff`: how a branch differs from the real store."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphknow.caller import Caller
from graphknow.features.branches.branches import find
from graphknow.model.fact import Document, Fact
from graphknow.model.iri import IRI
from graphknow.model.record import Record
from graphknow.model.results.branch import Clash, Diff
from graphknow.store import branches, records, taint
from graphknow.store.branches import Opened
from graphknow.store.events import sources
from graphknow.store.events.records import MERGED_INTO, OUTVOTED_BY
from graphknow.store.permissions import creator_of
from graphknow.store.view import View


def diff(caller: Caller, name: object) -> Diff:
    with caller.read() as view:
        return compared(view, find(view, name))


def compared(real: View, branch: Opened) -> Diff:
    view = real.in_branch(branch.number)
    own = [each for each in records.by_seqs(view, branches.events_of(view)) if view.lists(each)]
    live = [each for each in own if each.body and not each.standing.retired]
    firsts = branches.restated(view, purposely=True)
    # A real record that came to have the id of one of the branch's is only hidden there.
    pairs = _pairs(real, view, (seq for seq, first in firsts.items() if first != seq))

    def shown(found: Iterable[Record]) -> list[Fact | Document]:
        return [view.present(record) for record in found if record.header["id"]]

    return Diff(
        branch.name,
        shown([*(new for old, new in pairs if old.is_draft and not new.is_draft), *live]),
        shown(new for old, new in pairs if new.standing.retired and not old.standing.retired),
        shown(_newly_tainted(real, view, [*own, *(new for _, new in pairs)])),
        shown(new for old, new in pairs if old.standing.retired and not new.standing.retired),
        sum(each.stored_triples.count("\n") for each in live if is_loaded(each)),
        list(_clashes(real, view, own, firsts)),
    )


def is_loaded(record: Record) -> bool:
    return record.header["kind"] == "rdf" and "is_part" not in record.header


def _pairs(real: View, view: View, seqs: Iterable[int]) -> list[tuple[Record, Record]]:
    """Real records as they are outside and inside the branch, if the caller may read them in both."""
    inside = {record.seq: record for record in records.by_seqs(view, seqs)}
    return [(old, inside[old.seq]) for old in records.by_seqs(real, inside)]


def _newly_tainted(real: View, view: View, changed: list[Record]) -> Iterator[Record]:
    heirs = taint.heirs_of(view, {record.header["id"] for record in changed}, view.seq + 1)
    for old, new in _pairs(real, view, heirs):
        if view.lists(new) and not view.status(new).reason and set(view.taints(new)) - set(real.taints(old)):
            yield new


def _clashes(real: View, view: View, own: list[Record], firsts: dict[int, int]) -> Iterator[Clash]:
    newest = {(each.header["id"], each.header["graph"]): each for each in own}
    for record in records.by_seqs(real, firsts):
        id, first = IRI(record.header["id"]), firsts[record.seq]
        if id and first != record.seq:
            if cause := _changed_since(real.at(first, real.now), real, record):
                yield Clash(id, f"it has {cause} outside the branch")
        elif id and record.standing.retired != "replaced":
            ours = newest.get((id, record.header["graph"]))
            if not _are_alike(ours, record):
                yield Clash(id, "it has been written outside the branch too")
    for record in own:
        if record.body is None and record.header["kind"] == "fact" and record.header.get("replaces"):
            yield Clash(IRI(record.header["id"]), "it supersedes a fact, and has been erased")
        elif record.body and not record.standing.retired and (cited := _rewritten_source(view, record)):
            cause = f"it is tainted, and its source {cited} has been rewritten outside the branch"
            yield Clash(IRI(record.header["id"]), cause)
    rows = {each.header["row"][0]: each for each in reversed(own) if "row" in each.header}
    for source, row in rows.items():
        if any(record > row.seq for _, record in sources.rows_of(real, source)):
            yield Clash(IRI(row.header["id"]), "its source has been loaded outside the branch too")
    for graph, creator in branches.graphs_made(view).items():
        if real.agent in (None, creator) and creator_of(real.db, graph) not in (None, creator):
            yield Clash(IRI(graph), "another agent has made this graph outside the branch")


def _changed_since(then: View, real: View, record: Record) -> str | None:
    old, now = records.shown(then, record.seq), record.standing
    was = old.standing if old else now
    if record.body is None or (now.retired, now.replaced_by) != (was.retired, was.replaced_by):
        return f"been {now.retired or 'restored'}"
    # The branch does not show the return of these, which a merge would bring about.
    id = record.header["id"]
    for loser in records.linking_to(real, id, MERGED_INTO, OUTVOTED_BY):
        earlier = records.shown(then, loser.seq)
        if loser.standing.replaced_by == id and not (earlier and earlier.standing.replaced_by == id):
            return "had a duplicate merged into it" if loser.standing.merged else "won a conflict"
    return None


def _rewritten_source(view: View, record: Record) -> str | None:
    """Once merged, the record would seem to derive from the new version, and so lose its taint."""
    for id in record.links("source") if view.taints(record) else ():
        for source in taint.meant(records.by_id(view, id), record):
            if source.seq > record.seq and not source.branch and source.version > 1:
                return id
    return None


def _are_alike(ours: Record | None, real: Record) -> bool:
    """Whether the real record can stand for the branch's, so that a merge leaves it as it is."""
    if ours is None or not all(each.body and not each.standing.retired for each in (ours, real)):
        return False
    return (ours.document, ours.is_draft) == (real.document, real.is_draft)
