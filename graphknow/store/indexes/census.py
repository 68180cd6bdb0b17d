"""Counts the records that a caller may read, mostly from the sizes of their layouts."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from graphknow.model.fields import leaves
from graphknow.model.iri import split_iris
from graphknow.model.record import Record
from graphknow.store import records
from graphknow.store.indexes import layouts
from graphknow.store.view import View

_SAMPLED, _SAMPLED_PIECES = 50, 64
# Up to this many records are counted sooner than the changes in all other graphs are skipped.
_FEW = 1000

_CHOSEN = "graph IN (SELECT value FROM json_each(:graphs)) AND kind IN ('fact', 'document')"
_LAYOUTS = f"SELECT number FROM layouts WHERE {_CHOSEN.replace(':graphs', ':graph_keys')}"
_SIZES = f"SELECT layout, owner, 1 AS live, size FROM layout_sizes WHERE layout IN ({_LAYOUTS})"
_COUNTED = "@listed AND @retired IS NOT 'erased' AND (:history OR @retired IS NOT 'replaced')"
_RESTATED = "SELECT record FROM past WHERE until > :seq"

# Each of these chooses records.
_ALL = f"SELECT seq FROM records INDEXED BY records_by_layout WHERE layout IN ({_LAYOUTS})"
_NEWEST = f"""SELECT seq FROM ({_LAYOUTS}) CROSS JOIN records ON seq IN (
    SELECT seq FROM records r INDEXED BY records_by_layout
    WHERE layout = number AND {_COUNTED} AND (:history OR @live) ORDER BY seq DESC LIMIT {_SAMPLED})"""
_CHANGED = """SELECT record FROM past UNION ALL SELECT seq FROM records WHERE seq > :seq
UNION ALL SELECT seq FROM records INDEXED BY records_of_drafts WHERE draft
UNION ALL SELECT seq FROM records INDEXED BY records_by_expiry WHERE layout IS NOT NULL AND expires <= :now"""

_AMONG = f"FROM records r NOT INDEXED WHERE seq IN ({{0}}) AND +layout IN ({_LAYOUTS})"
_ONE_BY_ONE = f"""SELECT layout, owner, @live AS live, 1 AS size {_AMONG}
AND {_COUNTED} AND seq NOT IN ({_RESTATED})"""
_CORRECTED = f"{_SIZES} UNION ALL SELECT layout, owner, 1, -1 {_AMONG} UNION ALL {_ONE_BY_ONE}"
_GROUPS = f"""SELECT {layouts.COLUMNS}, owner, live, size FROM (
    SELECT layout, owner, live, sum(size) AS size FROM ({{}}) GROUP BY layout, owner, live
) CROSS JOIN layouts ON number = layout WHERE size > 0"""
# A row has no layout until it is listed, and only today's standing.
_UNSURE = f"""SELECT seq FROM records NOT INDEXED WHERE {_CHOSEN}
AND seq IN ({_RESTATED} UNION ALL {records.unindexed("seq", "1")})"""


class Group(NamedTuple):
    """Facts or documents that are alike. `predicate` is that of a relation."""

    graph: str
    kind: str
    types: list[str]
    predicate: str
    fields: list[str]
    producer: str
    live: bool
    size: int


def groups(view: View, graphs: Collection[str], history: bool, sampled: bool) -> Iterator[Group]:
    """What `find(history=True)` gives. The old versions of documents need `history`.

    `sampled` counts only the newest listed records of each layout, and without `history` only live ones.
    """
    if sampled and not view.is_past:
        counts = _ONE_BY_ONE.format(_NEWEST)
    elif view.execute(f"SELECT total(size) FROM ({_SIZES})", graphs).fetchone()[0] <= _FEW:
        counts = _ONE_BY_ONE.format(_ALL)
    else:
        counts = _CORRECTED.format(_CHANGED)
    for *layout, owner, live, size in view.execute(_GROUPS.format(counts), graphs, history=history):
        yield _group(tuple(layout), owner, bool(live), size)
    for record in records.by_seqs(view, [seq for (seq,) in view.execute(_UNSURE, graphs)]):
        if record.body and view.lists(record) and (history or record.standing.retired != "replaced"):
            layout_now = layouts.layout_of(record, leaves(record.content))
            yield _group(layout_now, record.header["owner"], view.status(record).reason is None, 1)


def _group(layout: layouts.Layout, owner: str, live: bool, size: int) -> Group:
    graph, kind, type, others, predicate, fields = layout
    paths, types = fields.split("\n") if fields else [], [type, *split_iris(others)]
    return Group(graph.partition(" ")[0], kind, types, predicate, paths, owner, live, size)


def pieces(view: View, graph: str, sampled: bool) -> Iterator[Record]:
    """The loaded RDF in a graph. A sample of a large graph is spread evenly over it."""
    seqs = records.pieces(view, graph, parts=True)
    step = (len(seqs) - 1) // _SAMPLED_PIECES + 1 if sampled and not view.is_past else 1
    return records.by_seqs(view, seqs[::step] if seqs else ())
