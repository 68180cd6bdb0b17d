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
from graphknow.store.view import View


def diff(caller: Caller, name: object) -> Diff:
    with caller.read() as view:
        return compared(view, find(view, name))


def compared(real: View, branch: Opened) -> Diff:
    view = real.in_branch(branch.number)
    own = [each for each in records.by_seqs(view, branches.events_of(view)) if each.body and view.lists(each)]
    live = [each for each in own if not each.standing.retired]
    pairs = _pairs(real, view, branches.restated(view))

    def shown(found: Iterable[Record]) -> list[Fact | Document]:
        return [view.present(record) for record in found if record.header["id"]]

    return Diff(
        branch.name,
        shown([*(new for old, new in pairs if old.is_draft and not new.is_draft), *live]),
        shown(new for old, new in pairs if new.standing.retired and not old.standing.retired),
        shown(_newly_tainted(real, view)),
        shown(new for old, new in pairs if old.standing.retired and not new.standing.retired),
        sum(each.stored_triples.count("\n") for each in live if is_loaded(each)),
        list(_clashes(real, view, own)),
    )


def is_loaded(record: Record) -> bool:
    return record.header["kind"] == "rdf" and "is_part" not in record.header


def _pairs(real: View, view: View, seqs: Iterable[int]) -> list[tuple[Record, Record]]:
    """Real records as they are outside and inside the branch, if the caller may read them in both."""
    inside = {record.seq: record for record in records.by_seqs(view, seqs)}
    return [(old, inside[old.seq]) for old in records.by_seqs(real, inside)]


def _newly_tainted(real: View, view: View) -> Iterator[Record]:
    for old, new in _pairs(real, view, taint.downstream_of(view, branches.events_of(view), view.seq + 1)):
        if view.lists(new) and not view.status(new).reason and set(view.taints(new)) - set(real.taints(old)):
            yield new


def _clashes(real: View, view: View, own: list[Record]) -> Iterator[Clash]:
    firsts = branches.restated(view, purposely=True)
    contents = {(each.header["id"], each.header["graph"]): each for each in own}
    for record in records.by_seqs(real, firsts):
        id, now = IRI(record.header["id"]), record.standing
        if firsts[record.seq] == record.seq:
            ours = contents.get((id, record.header["graph"]))
            if id and now.retired != "replaced" and not (ours and ours.document == record.document):
                yield Clash(id, "it has been written outside the branch too")
        elif id:
            then = records.by_seq(real.at(firsts[record.seq], real.now), record.seq).standing
            if record.body is None or (now.retired, now.replaced_by) != (then.retired, then.replaced_by):
                yield Clash(id, f"it has been {now.retired or 'restored'} outside the branch")
    rows = {each.header["row"][0]: each for each in reversed(own) if "row" in each.header}
    for source, first in rows.items():
        if any(record > first.seq for _, record in sources.rows_of(real, source)):
            yield Clash(IRI(first.header["id"]), "its source has been loaded outside the branch too")
