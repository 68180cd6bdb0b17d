"""For `apply`: carries the fall of a fact to all that derives from it.

A taint is stored whoever may read its cause, with the graphs that a reader needs in order to be told.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator

from graphknow.ledger import records
from graphknow.ledger.view import View
from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.record import Record
from graphknow.model.standing import Taint

# A record keeps the latest causes only, so that a long chain of retractions costs no more than its length.
MOST_CAUSES = 16
# A merged duplicate passes on whatever befalls the fact that was kept.
MERGED = "merged"


def resolved(view: View, citer: Record, id: str, seq: int) -> list[Record]:
    """The records that `citer` means by `id`: the one in its own graph, else the common one, else any."""
    found = [
        record
        for record in records.by_id(view, id)
        if record.seq <= seq
        and (record.header["owner"] == citer.header["owner"] or not record.standing.draft)
    ]
    if len(found) > 1:
        for graph in (citer.header["graph"], COMMON_GRAPH):
            if nearest := [record for record in found if record.header["graph"] == graph]:
                return nearest
    return found


def sources(view: View, record: Record, seq: int) -> Iterator[Record]:
    standing = record.standing
    keeper = [standing.replaced_by] if standing.replaced_by and standing.fell is None else []
    for id in (*record.links("source"), *keeper):
        yield from (source for source in resolved(view, record, id, seq) if source.seq != record.seq)


def dependents(view: View, record: Record, seq: int) -> list[Record]:
    id = record.header["id"]
    found = [each for each in records.linking_to(view, id, "source", MERGED) if record.seq != each.seq <= seq]
    if found and (record.standing.draft or len(records.by_id(view, id)) > 1):
        return [
            each for each in found if record.seq in (meant.seq for meant in resolved(view, each, id, seq))
        ]
    return found


def _passed_on(source: Record, heir: Record) -> Iterator[Taint]:
    standing, own = source.standing, heir.standing
    taints = standing.taints
    if standing.fell is not None and standing.replaced_by != heir.header["id"]:
        taints += (Taint(source.header["id"], standing.fell),)
    known = {COMMON_GRAPH, heir.header["graph"]}
    for cause, fell, needs in taints:
        if cause != heir.header["id"] and fell not in own.cleared and cause not in heir.links("supersedes"):
            yield Taint(cause, fell, tuple(sorted({*needs, source.header["graph"]} - known)))


def _newest(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    kept, count = [], Counter[tuple[str, ...]]()
    for taint in sorted(set(taints), key=lambda taint: (-taint.fell, taint.cause, taint.needs)):
        count[taint.needs] += 1
        if count[taint.needs] <= MOST_CAUSES:
            kept.append(taint)
    return tuple(kept)


def inherit(view: View, heir: Record, origins: Iterable[Record], seq: int) -> bool:
    """Gives `heir` the taints that these sources pass on. Tells whether any was new."""
    offered = [
        taint for source in origins if source.changed is not None for taint in _passed_on(source, heir)
    ]
    if not offered:
        return False
    standing = heir.standing
    taints = _newest((*standing.taints, *offered))
    if taints != standing.taints:
        records.restate(view, heir, standing._replace(taints=taints), seq)
    return taints != standing.taints


def spread(view: View, start: Record, seq: int) -> None:
    """Passes the fall and the taints of `start` down, however far. Cycles end when nothing is new."""
    waiting = deque([start])
    while waiting:
        source = waiting.popleft()
        waiting += [heir for heir in dependents(view, source, seq) if inherit(view, heir, [source], seq)]


def withdraw(view: View, start: Record, falls: Collection[int], seq: int) -> None:
    """`start` no longer passes on these falls. What derives from it keeps those that reach it another way."""
    stripped, waiting = [], deque([start])
    while waiting:
        for heir in dependents(view, waiting.popleft(), seq):
            standing = heir.standing
            taints = tuple(taint for taint in standing.taints if taint.fell not in falls)
            if taints != standing.taints:
                records.restate(view, heir, standing._replace(taints=taints), seq)
                stripped.append(heir.seq)
                waiting.append(heir)
    for number in stripped:
        heir = records.by_seq(view, number)
        if inherit(view, heir, sources(view, heir, seq), seq):
            spread(view, heir, seq)
