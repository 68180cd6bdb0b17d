"""Loads the records that a view shows: by number, id, link, subject and graph."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from graphknow.model import jsontext
from graphknow.model.iri import COMMON_GRAPH, owner_of
from graphknow.model.jsontext import loads
from graphknow.model.record import Record
from graphknow.model.record_rdf import link_range
from graphknow.model.standing import Standing
from graphknow.store import branches

if TYPE_CHECKING:
    from graphknow.store.view import View

COLUMNS = "r.seq, e.time, e.header, e.body, r.standing"
EVENT = "CROSS JOIN events e ON e.seq = r.seq"
# As `Record.graph_key`.
GRAPH_KEY = "iif(r.branch, r.graph || ' ' || r.branch, r.graph)"
AMONG = "IN (SELECT value FROM json_each(?))"
# Without the plus, a partial index on `relation` makes SQLite compile the statement anew for each value.
RELATION_IS = "relation = +?"
_SELECT = f"SELECT {COLUMNS} FROM records r {EVENT}"
# Spelt as the index has it.
_UNREPLACED = "(r.retired IS 'replaced') = 0"
_BY_ID = f"{_SELECT} WHERE r.id = ? AND r.seq <= ? AND {_UNREPLACED} ORDER BY r.seq DESC"
_VERSIONS = f"{_SELECT} WHERE r.id = ? AND r.seq <= ? ORDER BY r.seq DESC"
_LINKING = f"""SELECT {COLUMNS} FROM links CROSS JOIN records r ON r.seq = record {EVENT}
WHERE target = ? AND {RELATION_IS} AND record <= ? ORDER BY record"""
_EARLIER = "SELECT standing FROM past WHERE record = ? AND until > ? ORDER BY until LIMIT 1"
# A document's nested @graph is kept as pieces too, but they are the document's.
_IS_LOADED = (
    "(r.kind = 'rdf' AND (SELECT json_extract(CAST(header AS TEXT), '$.is_part') FROM events e "
    "WHERE e.seq = r.seq) IS NULL)"
)


def as_json(values: Iterable[Any]) -> str:
    """The parameter for AMONG."""
    return jsontext.dumps(list(values)).decode()


def loaded(view: View, rows: Iterable[Sequence[Any]]) -> Iterator[Record]:
    """Of rows of COLUMNS, the records that the view shows, as they stood then. All loading ends here."""
    past, sees, branch = view.is_past, view.sees, view.branch
    for seq, received, header, body, standing in rows:
        if past and standing and body is not None:
            (standing,) = view.db.execute(_EARLIER, (seq, view.seq)).fetchone() or (standing,)
        record = Record(seq, received, loads(header), body, standing and Standing.from_text(standing))
        if branch and record.changed:
            record.changed = branches.overlaid(view, seq, record.changed)
        if sees(record):
            yield record


def select(view: View, where: str, values: Sequence[Any] = ()) -> Iterator[Record]:
    """The records that a condition on `records r` picks, oldest first."""
    sql = f"{_SELECT} WHERE ({where}) AND r.seq <= ? ORDER BY r.seq"
    return loaded(view, view.db.execute(sql, (*values, view.seq)))


def shown(view: View, seq: int) -> Record | None:
    return next(select(view, "r.seq = ?", (seq,)), None)


def by_seq(view: View, seq: int) -> Record:
    """For a record that the view is known to show."""
    (record,) = select(view, "r.seq = ?", (seq,))
    return record


def by_seqs(view: View, seqs: Iterable[int]) -> Iterator[Record]:
    return select(view, f"r.seq {AMONG}", (as_json(seqs),))


def shows_all(view: View, seqs: Collection[int]) -> bool:
    return sum(1 for _ in by_seqs(view, seqs)) == len(set(seqs))


def after(view: View, seq: int) -> Iterator[Record]:
    return select(view, "r.seq > ?", (seq,))


def all_live(view: View) -> Iterator[Record]:
    sql = f"SELECT {COLUMNS} FROM records r NOT INDEXED {EVENT} WHERE @listed AND @live"
    return loaded(view, view.execute(sql))


def about(view: View, subjects: Collection[str]) -> Iterator[Record]:
    """The records that have one of these subjects, retired ones too."""
    graphs = "SELECT iri FROM graphs UNION SELECT iri FROM branch_graphs UNION SELECT ?2"
    sql = indexed(
        "seq", "records_by_subject", f"r.graph IN ({graphs}) AND r.subject {AMONG.replace('?', '?1')}"
    )
    return by_seqs(view, [seq for (seq,) in view.db.execute(sql, (as_json(subjects), COMMON_GRAPH))])


def versions(view: View, id: str) -> Iterator[Record]:
    """Every record that has had this id, newest first."""
    return loaded(view, view.db.execute(_VERSIONS, (id, view.seq)))


def by_id(view: View, id: str) -> list[Record]:
    """The newest record with this id in each graph that has one, newest first."""
    if not view.is_past:
        return list(_unreplaced(view, loaded(view, view.db.execute(_BY_ID, (id, view.seq)))))
    if view.branch:
        return list(_unreplaced(view, versions(view, id)))
    # Each graph that ever had the id still has a newest version.
    today = f"SELECT r.seq, r.graph FROM records r WHERE r.id = ? AND {_UNREPLACED} AND {view.branch_sql}"
    found = [
        record
        for seq, graph in view.db.execute(today, (id,)).fetchall()
        for record in (
            by_seqs(view, [seq]) if seq <= view.seq else version_before(view, id, graph, view.seq + 1)
        )
    ]
    return sorted(found, key=lambda record: -record.seq)


def _unreplaced(view: View, found: Iterator[Record]) -> Iterator[Record]:
    """The index does not know what a branch has replaced."""
    return (record for record in found if record.standing.retired != "replaced") if view.branch else found


def version_before(view: View, id: str, graph: str, seq: int) -> Iterator[Record]:
    """The version of a document that was the newest before the event `seq`, if it is replaced today."""
    replaced = "1" if view.branch else "(r.retired IS 'replaced') = 1"
    sql = (
        f"{_SELECT} WHERE r.id = ? AND {replaced} AND r.seq < ? AND +r.graph = ? AND {view.branch_sql} "
        "ORDER BY r.seq DESC LIMIT 1"
    )
    return loaded(view, view.db.execute(sql, (id, seq, graph)))


def by_ids(view: View, ids: Collection[str]) -> dict[str, list[Record]]:
    """`by_id` for many ids. Those that nothing has are left out."""
    if len(ids) == 1 or view.is_past:
        return {id: found for id in ids if (found := by_id(view, id))}
    grouped: dict[str, list[Record]] = {}
    for record in _unreplaced(view, select(view, f"r.id {AMONG} AND {_UNREPLACED}", (as_json(ids),))):
        grouped.setdefault(record.header["id"], []).insert(0, record)
    return grouped


def linking_to(view: View, id: str, *relations: str) -> Iterator[Record]:
    """The records that name `id` as a source, or in another of the relations."""
    if len(relations) == 1:
        return loaded(view, view.db.execute(_LINKING, (id, *relations, view.seq)))
    among = ", ".join(["+?"] * len(relations))
    links = f"SELECT record FROM links WHERE target = ? AND relation IN ({among})"
    return select(view, f"r.seq IN ({links})", (id, *relations))


def citing(view: View, ids: Collection[str]) -> Iterator[Record]:
    """The records that name any of the ids as a source."""
    links = f"SELECT record FROM links WHERE target {AMONG} AND relation = 'source'"
    return select(view, f"r.seq IN ({links})", (as_json(ids),))


def deprecated_by(view: View, seq: int, time: int, among: Collection[int] | None) -> Iterator[Record]:
    """The real records with a body that have been deprecated ever since the event `seq`, at `time`."""
    sql = f"""SELECT {COLUMNS} FROM records r NOT INDEXED {EVENT} WHERE @seen AND r.seq <= :then
    AND (r.expires <= :time OR (NOT @unretired AND NOT EXISTS @was_unretired)) AND e.body IS NOT NULL
    {"" if among is None else "AND r.seq IN (SELECT value FROM json_each(:among))"} ORDER BY r.seq"""
    return loaded(view, view.execute(sql, then=seq, time=time, among=as_json(among or ())))


def any_merge(view: View) -> bool:
    """Tells at once that a store has no merges, which spares a look-up for each fact."""
    sql = "SELECT 1 FROM links WHERE relation = 'merged_into' LIMIT 1"
    return view.db.execute(sql).fetchone() is not None


def unretired_names(view: View) -> str:
    """A condition on `names` that skips old versions by the index. The past has no such index."""
    return "names.unretired = 1" if view.is_indexed else "1"


def describing(
    view: View,
    iris: Collection[str],
    links: Iterable[tuple[str, int]] | None = None,
    *,
    graph: str | None = None,
    live: bool = False,
) -> Iterator[Record]:
    """The documents, relations and loaded RDF that have triples about these nodes.

    `links` leaves out the relations that assert other triples, and `live` most of what has been retired.
    """
    names, values = f"SELECT record FROM names WHERE iri {AMONG}", [as_json(iris)]
    if links is not None:
        # A pair for each probe: two lists would make SQLite try every combination.
        names = (
            "SELECT record FROM json_each(?) j CROSS JOIN names "
            "ON iri = json_extract(j.value, '$[0]') AND link = json_extract(j.value, '$[1]')"
        )
        values = [as_json([*((iri, 0) for iri in iris), *links])]
    where = f"r.seq IN ({names} AND {unretired_names(view) if live else 1})"
    return select(view, where + " AND r.graph = ?" * bool(graph), values + [graph] * bool(graph))


def relations(view: View, wanted: Iterable[tuple[str, str | None]], *, live: bool) -> Iterator[Record]:
    """The relations that may have one of these pairs of subject and predicate. None is any predicate."""
    probes = [
        (iri, *(link_range(f"<{predicate}>") if predicate else (1, 2**62))) for iri, predicate in wanted
    ]
    names = f"""SELECT record FROM json_each(?) j CROSS JOIN names ON iri = json_extract(j.value, '$[0]')
    AND link BETWEEN json_extract(j.value, '$[1]') AND json_extract(j.value, '$[2]')
    AND {unretired_names(view) if live else 1}"""
    return select(view, f"r.seq IN ({names})", [as_json(probes)])


def describers(view: View, iri: str, *, live: bool) -> list[int]:
    """The numbers of what `describing` gives, since one large record may describe thousands of nodes."""
    sql = f"""SELECT DISTINCT record FROM names CROSS JOIN records r ON r.seq = record
    WHERE iri = :iri AND {unretired_names(view) if live else 1} AND @seen ORDER BY record"""
    return [seq for (seq,) in view.execute(sql, iri=iri)]


def graphs_describing(view: View, iri: str) -> set[str]:
    """The graphs in which a document or loaded RDF that is not retired has triples about the node."""
    sql = f"""SELECT DISTINCT graph FROM names CROSS JOIN records r NOT INDEXED ON r.seq = record
    WHERE iri = :iri AND link = 0 AND {unretired_names(view)} AND @seen AND @unretired"""
    return {graph for (graph,) in view.execute(sql, iri=iri)}


def holders(view: View, nodes: Collection[str]) -> list[tuple[int, bool, str, str]]:
    """The live records that are or describe the nodes: number, whether loaded RDF, graph and owner."""
    return view.execute(
        f"SELECT seq, {_IS_LOADED}, graph, owner FROM records r NOT INDEXED WHERE @seen AND @live "
        "AND seq IN (SELECT record FROM json_each(:nodes) CROSS JOIN names ON iri = value AND link = 0 "
        f"AND {unretired_names(view)} UNION ALL "
        f"SELECT seq FROM json_each(:nodes) j CROSS JOIN records r ON r.id = j.value AND {_UNREPLACED})",
        nodes=as_json(nodes),
    ).fetchall()


_PLACES = "SELECT r.time, r.seq, j.value, r.graph FROM json_each(:ids) j CROSS JOIN "


def places_with_ids(view: View, ids: Iterable[str], graphs: Collection[str] | None) -> Iterator[Any]:
    """The time, number, id and graph of each fact and document that has one of the ids."""
    sql = _PLACES + "records r ON r.id = j.value WHERE r.kind != 'rdf' AND @seen"
    return view.execute(sql, graphs, ids=as_json(ids))


def places_describing(view: View, nodes: Iterable[str], graphs: Collection[str] | None) -> Iterator[Any]:
    """The same of each live record that describes one of the nodes, with the node in place of the id."""
    sql = _PLACES + "names ON iri = j.value CROSS JOIN records r NOT INDEXED ON r.seq = record"
    return view.execute(sql + " WHERE @listed AND @live", graphs, ids=as_json(nodes))


def pieces(view: View, graph: str, owner: str | None = None, *, parts: bool = False) -> list[int]:
    """The live pieces of RDF in a graph: everybody's, or just `owner`'s. `parts` adds those of documents."""
    sql = f"""SELECT seq FROM records r INDEXED BY records_of_rdf WHERE r.kind = 'rdf' AND @seen AND @live
    AND owner = coalesce(:owner, owner) AND (:parts OR {_IS_LOADED})"""
    return [seq for (seq,) in view.execute(sql, [graph], owner=owner, parts=parts)]


def ever_loaded(view: View, *, graph: str | None, containing: str = "") -> Iterator[Record]:
    """Every piece of RDF that a graph has held, or the loaded ones that have some text."""
    where = "r.kind = 'rdf' AND r.graph = coalesce(?1, r.graph) AND (?2 = '' OR "
    return select(view, f"{where}{_IS_LOADED} AND instr(e.body, CAST(?2 AS BLOB)))", (graph, containing))


def in_graphs(view: View, graphs: Collection[str], *, with_rdf: bool = True) -> list[int]:
    """Every record that the graphs have ever held, and that the caller may read."""
    sql = indexed("seq", "records_by_time", "@seen" + ("" if with_rdf else f" AND NOT {_IS_LOADED}"))
    return sorted(seq for (seq,) in view.execute(sql, graphs))


def has_changed(view: View, graphs: Collection[str], since: int) -> bool:
    """Whether an event after `since` added or changed a record in one of the graphs."""
    changed = (
        "SELECT seq FROM records WHERE seq > :since UNION ALL SELECT record FROM past WHERE until > :since"
    )
    sql = f"SELECT 1 FROM records r NOT INDEXED WHERE seq IN ({changed}) AND @seen"
    # A redaction changes records where they stand.
    return view.settings.epoch > since or view.execute(sql, graphs, since=since).fetchone() is not None


def indexed(columns: str, index: str, where: str, join: str = "") -> str:
    """A SELECT from `records r` through one of the indexes that records enter many at a time.

    Until then a record is in the tail, which is short, and which this reads through.
    """
    return (
        f"SELECT {columns} FROM records r INDEXED BY {index} {join} WHERE r.layout IS NOT NULL AND {where} "
        f"UNION ALL {unindexed(columns, where, join)}"
    )


def unindexed(columns: str, where: str, join: str = "") -> str:
    """The same SELECT from the tail alone, to go with an index that is a table of its own."""
    tail = "r.seq > (SELECT seq FROM listed)"
    return f"SELECT {columns} FROM records r NOT INDEXED {join} WHERE {tail} AND {where}"


def _asserted_twice(node: str, links: str) -> str:
    """Whether two records may have triples about the node. It reads no more than two rows."""
    return f"""(SELECT count(*) FROM (
        SELECT 1 FROM names WHERE iri = {node} AND link = 0 AND unretired >= ?2
        UNION ALL SELECT 1 FROM names WHERE iri = {node} AND {links}
        UNION ALL SELECT 1 FROM records r WHERE r.id = {node} AND {_UNREPLACED} AND +r.kind = 'fact' LIMIT 2
    )) = 2"""


def contested(view: View, nodes: Collection[str], retired: bool) -> set[str]:
    """Those of the nodes that several records describe, whoever may read them. `retired` counts those too."""
    sql = f"SELECT value FROM json_each(?1) j WHERE {_asserted_twice('j.value', 'link > 0')}"
    return {node for (node,) in view.db.execute(sql, (as_json(nodes), not retired))}


def contested_links(view: View, links: Collection[tuple[str, int]], retired: bool) -> set[tuple[str, int]]:
    """As `contested`, for the subjects and links of relations."""
    node, link = "json_extract(j.value, '$[0]')", "json_extract(j.value, '$[1]')"
    sql = f"SELECT {node}, {link} FROM json_each(?1) j WHERE {_asserted_twice(node, f'link = {link}')}"
    return set(view.db.execute(sql, (as_json(links), not retired)))


def lines_about(text: str, subjects: Collection[str], *, nested: bool = False) -> list[str]:
    """The lines whose subject is one of these IRIs or blank nodes or, if `nested`, a node inside one."""
    lines = [(line[: line.find(" ")].strip("<>"), line) for line in text.split("\n") if line]
    return [
        line + "\n" for node, line in lines if node in subjects or (nested and owner_of(node) in subjects)
    ]


def restate(view: View, record: Record, standing: Standing, seq: int) -> None:
    """For an event's effect: the event `seq` gives the record a new standing. The one before it is kept."""
    if view.branch == record.branch or not view.branch:
        branches.follow(view, record, standing, seq)
        _restate_row(view.db, record, standing, seq)
    else:
        branches.restate(view, record, standing, seq)
    record.changed = standing
    view.has_restated = True


def _restate_row(db: sqlite3.Connection, record: Record, standing: Standing, seq: int) -> None:
    before = record.standing
    if seq != record.seq:
        db.execute(branches.KEEP_STANDING, (seq, record.seq))
    # The column only narrows a search, so it has the higher of the two.
    confidence = standing.confidence if standing.undecayed is None else standing.undecayed
    published = seq if before.draft and not standing.draft else None
    db.execute(
        "UPDATE records SET standing = ?, confidence = ?, anchor = ?, draft = ?, retired = ?, "
        "published = coalesce(?, published) WHERE seq = ?",
        (
            standing.to_text(),
            confidence,
            standing.anchor,
            standing.draft,
            standing.retired,
            published,
            record.seq,
        ),
    )
    if bool(before.retired) != bool(standing.retired) and "subjects" in record.detail:
        link, unretired = record.detail.get("link", 0), not standing.retired
        db.executemany(
            "UPDATE names SET unretired = ?1 WHERE (iri, link, unretired, record) = (?2, ?3, NOT ?1, ?4)",
            [(unretired, iri, link, record.seq) for iri in record.detail["subjects"]],
        )
