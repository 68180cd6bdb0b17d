"""For `apply`: the one-time rise of a record that enough facts of other agents cite."""

from __future__ import annotations

from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.record import Record
from graphknow.model.standing import adjusted
from graphknow.store import records, timeline
from graphknow.store.view import View

# Only its own graph and the common one count, or a private citation would move a public number.
_COUNT = """SELECT count(*) FROM (SELECT 1 FROM links CROSS JOIN records r NOT INDEXED ON r.seq = record
WHERE target = :id AND relation = 'source' AND record <= :event AND owner != :owner
AND graph IN (:own, :common) AND @published AND @live LIMIT :most)"""


def counts(citer: Record, source: Record) -> bool:
    is_near = citer.header["graph"] in (source.header["graph"], COMMON_GRAPH)
    return is_near and citer.header["owner"] != source.header["owner"]


def reward(view: View, source: Record, seq: int, time: int) -> None:
    header, standing, policy = source.header, source.standing, view.policy
    if standing.cited or standing.retired or standing.draft or standing.confidence is None:
        return
    values = {"id": header["id"], "owner": header["owner"], "own": header["graph"], "common": COMMON_GRAPH}
    (citers,) = view.execute(_COUNT, **values, event=seq, now=time, most=policy.cited_by).fetchone()
    if citers == policy.cited_by:
        # The events of one write have one time, so this looks before them all.
        last_write = next(
            (each for each in timeline.write_times(view, range(seq, 0, -1)) if each != time), time
        )
        raised = adjusted(source, policy, policy.cited, time, last_write)
        records.restate(view, source, raised._replace(cited=True), seq)
