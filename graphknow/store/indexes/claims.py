"""The index that finds a fact's rivals without reading the other facts about its subject.

A row is what one standing fact says of one exclusive field in one place. The key lets a search jump over all
that cannot be a rival: other graphs and places, what has expired (`lapse` is the expiry, rounded up), windows
elsewhere in time (`span` classes them by length, and `bin` by start), and the same value. Open windows stand
apart, since a later one ends an earlier one and is no rival of it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from graphknow.model.declarations import Declaration, declaration_for
from graphknow.model.fields import link_targets
from graphknow.model.ids import digest
from graphknow.model.iteration import batched
from graphknow.model.record import Record
from graphknow.model.scope import places_of, scope_of
from graphknow.model.statement import topic_of, value_at
from graphknow.model.times import EARLIEST, LATEST
from graphknow.model.voices import value_key
from graphknow.store import records
from graphknow.store.aliases import Aliases
from graphknow.store.indexes import windows
from graphknow.store.records import AMONG

if TYPE_CHECKING:
    from graphknow.store.view import View

Declarations = Mapping[str, Declaration]
Claimed = list[tuple[Record, list["Claim"]]]

_AT_ONCE = 1000
# The span of an open window in at most one place. Its bin is its start.
_OPEN = 64
_EVERYWHERE = 0
_LOWEST = -(2**63)
_KEY = "type, question, graph, place, lapse, span, bin, value, record"
_QUESTION = "FROM claims WHERE type = ?1 AND question = ?2"
_GRAPHS = f"SELECT j.value FROM json_each(?3) j WHERE EXISTS (SELECT 1 {_QUESTION} AND graph = j.value)"
_NEXT_PLACE = f"SELECT min(place) {_QUESTION} AND graph = ?3 AND place > ?4"
_PLACE = f"{_QUESTION} AND graph = ?3 AND place = ?4"
_NEXT_SHELF = f"SELECT lapse, span {_PLACE} AND (lapse, span) >= (?5, ?6) ORDER BY lapse, span LIMIT 1"
_SHELF = f"{_PLACE} AND lapse = ?5 AND span = ?6"
_NEXT_BIN = f"SELECT bin {_SHELF} AND bin BETWEEN ?7 AND ?8 ORDER BY bin LIMIT 1"
_ID = "(SELECT id FROM records WHERE seq = record)"
_OVERLAPPING = (
    f"SELECT {_ID}, record, start {_SHELF} AND bin = ?7 AND start < ?10 AND stop > ?9 AND expires > ?11"
)
_DIFFERING = f"{_OVERLAPPING} AND value < ?8 UNION ALL {_OVERLAPPING} AND value > ?8"


class _Row(NamedTuple):
    type: int
    question: int
    graph: str
    place: int
    lapse: int
    span: int
    bin: int
    value: int
    record: int
    start: int
    stop: int
    expires: int


class Question(NamedTuple):
    """One exclusive field of one thing in one scenario, as digests."""

    type: int
    question: int


class Claim(NamedTuple):
    """`places` has the digests of its places with spaces between, and none for everywhere."""

    question: Question
    start: int
    value: int
    places: str
    is_open: bool


def claims_of(view: View, record: Record, known: Declarations, aliases: Aliases | None = None) -> list[Claim]:
    """What a fact says of its exclusive fields, under canonical names."""
    header = record.header
    if not (header["type"] in known and record.body and header["kind"] == "fact"):
        return []
    declared = known[header["type"]].of(record.content)
    if not declared.exclusive:
        return []
    record = (view.aliases if aliases is None else aliases).resolved(record)
    detail, payload, secret = record.detail, record.content, view.secret
    topic = topic_of(detail, payload, declared.key)
    if topic is None:
        return []
    type = digest(secret, header["type"])
    start, is_open = detail.get("valid_from", EARLIEST), "valid_to" not in detail
    places = " ".join([str(digest(secret, place)) for place in sorted(places_of(detail))])
    return [
        Claim(
            Question(type, digest(secret, (topic, detail.get("scenario"), field))),
            *(start, digest(secret, value_key(value)), places, is_open),
        )
        for field in declared.exclusive
        if (value := value_at(payload, field)) is not None
    ]


def _rows(record: Record, said: list[Claim]) -> list[_Row]:
    if not said:
        return []
    header, places = record.header, list(map(int, said[0].places.split())) or [_EVERYWHERE]
    _, start, stop, _ = scope_of(record.detail)
    span = _OPEN if said[0].is_open and len(places) == 1 else (stop - start).bit_length()
    bin = start if span == _OPEN else (start - EARLIEST) >> span
    expires = header.get("expires", LATEST)
    grain = 1 << max((expires - record.received).bit_length() - 3, 0)
    lapse = expires if expires == LATEST else expires + -expires % grain
    return [
        _Row(
            *claim.question,
            header["graph"],
            place,
            lapse,
            span,
            bin,
            claim.value,
            record.seq,
            start,
            stop,
            expires,
        )
        for claim in said
        for place in places
    ]


def _claimed(
    view: View, facts: Iterable[Record], known: Declarations, aliases: Aliases | None = None
) -> Claimed:
    return [(fact, said) for fact in facts if (said := claims_of(view, fact, known, aliases))]


def _steps(claimed: Claimed) -> list[tuple[object, ...]]:
    return [(*each.question, each.start, fact.seq, *each[2:]) for fact, said in claimed for each in said]


def _links(view: View, claimed: Claimed) -> list[tuple[int, int]]:
    """A relation's predicate is no entity, so only its object counts."""
    return [
        (digest(view.secret, target), fact.seq)
        for fact, _ in claimed
        for target in link_targets(
            fact.content["object"] if "link" in fact.detail else [*fact.content.values()]
        )
    ]


def _insert(view: View, claimed: Claimed) -> None:
    if not claimed:
        return
    db = view.db
    standing = (each for each in claimed if not (each[0].standing.draft or each[0].standing.retired))
    rows = (row for each in standing for row in _rows(*each))
    db.executemany(f"INSERT OR IGNORE INTO claims VALUES ({'?, ' * 11}?)", rows)
    db.executemany(f"INSERT OR IGNORE INTO successions VALUES ({'?, ' * 6}?)", _steps(claimed))
    if links := _links(view, claimed):
        db.executemany("INSERT OR IGNORE INTO claim_links VALUES (?, ?)", links)


def _retire(view: View, claimed: Claimed) -> None:
    keys = [row[:9] for each in claimed if each[0].branch or not view.branch for row in _rows(*each)]
    view.db.executemany(f"DELETE FROM claims WHERE ({_KEY}) = ({'?, ' * 8}?)", keys)


def _delete(view: View, claimed: Claimed) -> None:
    _retire(view, claimed)
    steps = [step[:4] for step in _steps(claimed)]
    view.db.executemany("DELETE FROM successions WHERE (type, question, start, record) = (?, ?, ?, ?)", steps)
    view.db.executemany("DELETE FROM claim_links WHERE (name, record) = (?, ?)", _links(view, claimed))


def enter(view: View, facts: Sequence[Record]) -> None:
    """For `apply`: these records were added, published or restored."""
    windows.enter(view, facts)
    if known := view.declarations:
        _insert(view, _claimed(view, facts, known))


def forget(view: View, facts: Iterable[Record]) -> None:
    """For `apply`: these records are retired."""
    if known := view.declarations:
        _retire(view, _claimed(view, facts, known))


def erase(view: View, facts: Sequence[Record]) -> None:
    """For `apply`: these records are about to be erased, as merges may just have been."""
    windows.erase(view, facts)
    _delete(view, _claimed(view, facts, view.declarations, Aliases(view.db, view.seq, view.seq)))


@contextmanager
def refiled(view: View, names: Collection[str], aliases: Aliases) -> Iterator[None]:
    """For `apply`: within the block, `aliases` comes to give these names another canonical one."""
    known = view.declarations
    facts = naming(view, names) if known else []
    _delete(view, _claimed(view, facts, known, aliases))
    yield
    _insert(view, _claimed(view, facts, known, aliases))


def naming(view: View, names: Collection[str]) -> list[Record]:
    """The records whose claims may be about the names, or link to them."""
    digests = records.as_json(digest(view.secret, name) for name in names)
    linking = f"r.seq IN (SELECT record FROM claim_links WHERE name {AMONG})"
    return [*records.about(view, names), *records.select(view, linking, (digests,))]


def redeclare(view: View, first: int) -> None:
    """For `apply`: schemas or predicates have changed, from the event `first` on."""
    before, known = view.at(first - 1, view.now).read_declarations(), view.read_declarations()
    for type in before.keys() | known.keys():
        old, new = (declaration_for(type, each)._replace(interval=None) for each in (before, known))
        stored = records.select(view, "r.type = ?", (type,)) if old != new else ()
        for facts in batched(stored, _AT_ONCE):
            changed = [fact for fact in facts if old.of(fact.content)[:2] != new.of(fact.content)[:2]]
            _delete(view, _claimed(view, changed, before))
            _insert(view, _claimed(view, changed, known))


def answering_with(view: View, facts: Iterable[Record]) -> set[int]:
    """The standing facts, in graphs that the caller may read, that speak of the same exclusive fields."""
    sql = f"SELECT record {_QUESTION} AND graph {AMONG.replace('?', '?3')}"
    graphs = view.access.readable_json
    questions = {claim.question for fact in facts for claim in claims_of(view, fact, view.declarations)}
    return {seq for question in questions for (seq,) in view.db.execute(sql, (*question, graphs))}


def rivals(view: View, fact: Record) -> Iterator[str]:
    """The ids of the live facts that the caller may read and that contradict this one. They may repeat."""
    db, access = view.db, view.access
    for row in _rows(fact, claims_of(view, fact, view.declarations)):
        graphs: Iterable[str] = access.readable
        if len(access.readable) > 1:
            graphs = [graph for (graph,) in db.execute(_GRAPHS, (*row[:2], access.readable_json))]
        for graph in graphs:
            for place in _places(view, (*row[:2], graph), row.place):
                for id, seq, start in _rivals_in(view, (*row[:2], graph, place), row):
                    if view.settings.has_branches and not _stands(view, seq):
                        continue
                    if start == row.start or view.scope(fact).overlaps(view.scope(records.by_seq(view, seq))):
                        yield id


def _stands(view: View, seq: int) -> bool:
    """The index has what stands in any branch."""
    record = records.shown(view, seq)
    return record is not None and not (record.is_draft or record.standing.retired)


def _places(view: View, prefix: tuple[int, int, str], own: int) -> Iterator[int]:
    if own != _EVERYWHERE:
        yield from (own, _EVERYWHERE)
        return
    place = _LOWEST
    while (place := view.db.execute(_NEXT_PLACE, (*prefix, place)).fetchone()[0]) is not None:
        yield place


def _rivals_in(view: View, prefix: tuple[int, int, str, int], row: _Row) -> Iterator[tuple[str, int, int]]:
    """The ids, numbers and starts of the facts that may be rivals."""
    db, lapse, span, place = view.db, view.now + 1, 0, prefix[-1]
    # Whatever starts later in all of this fact's places ends it.
    stop = row.start + 1 if row.span == _OPEN and place in (row.place, _EVERYWHERE) else row.stop
    while shelf := db.execute(_NEXT_SHELF, (*prefix, lapse, span)).fetchone():
        lapse, span = shelf
        if span == _OPEN:
            first, last = row.start if row.place in (place, _EVERYWHERE) else EARLIEST, stop - 1
        else:
            # A window is shorter than a bin, so one that reaches this fact's began at most a bin before it.
            first, last = ((row.start - EARLIEST) >> span) - 1, (stop - EARLIEST) >> span
        while found := db.execute(_NEXT_BIN, (*prefix, *shelf, first, last)).fetchone():
            values = *prefix, *shelf, found[0], row.value, row.start, stop, view.now
            yield from db.execute(_DIFFERING, values)
            first = found[0] + 1
        span += 1
