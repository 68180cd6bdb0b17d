"""The rivals of one fact: what `add` tells the writer, and what marks a fact as disputed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphknow.caller import Caller
from graphknow.features.conflicts.disputes import questions_in
from graphknow.features.facts.read import locate
from graphknow.model.filters import read_limit
from graphknow.model.iri import IRI
from graphknow.model.record import Record
from graphknow.model.statement import statement_of, value_at
from graphknow.model.voices import value_key
from graphknow.store import records, statements
from graphknow.store.indexes import claims
from graphknow.store.view import View

MOST_RIVALS = 10


def rivals_of(
    view: View, record: Record, most: int | None = MOST_RIVALS, *, is_new: bool = False
) -> tuple[IRI, ...]:
    """Up to `most` live facts that the caller may read and that contradict or refute this one, or it them.

    With `is_new` nothing has named its id before, so nothing refutes it yet.
    """
    header = record.header
    if is_new and not record.links("refutes") and header["type"] not in view.declarations:
        return ()
    found: dict[str, None] = {}
    for id in _rivals(view, record, is_new):
        if id != header["id"]:
            found[id] = None
            if len(found) == most:
                break
    return tuple(map(IRI, sorted(found))) if found and not view.status(record).reason else ()


def listed(caller: Caller, id: object, graph: str | None, limit: object) -> list[IRI]:
    most = read_limit(limit)
    with caller.read() as view:
        record = locate(view, id, graph)
        return list(rivals_of(view, record, most)) if most != 0 and record.header["kind"] == "fact" else []


def _rivals(view: View, record: Record, is_new: bool) -> Iterator[str]:
    if record.header["type"] in view.declarations:
        yield from _in_the_past(view, record) if view.is_past else claims.rivals(view, record)
    if refuted := record.links("refutes"):
        yield from (each.id for each in statements.named(view, refuted))
    if not is_new:
        refuters = records.linking_to(view, record.header["id"], "refutes")
        yield from (each.id for each in statements.standing(view, refuters))


def _in_the_past(view: View, record: Record) -> Iterator[str]:
    """The index knows only the present."""
    known, own = view.declarations, statement_of(view.aliases.resolved(record), None)
    others = statements.facts(view, own.type, None if known[own.type].key else own.detail.get("subject"))
    scope = view.scope(record)
    for _, field, facts in questions_in(others, known, possible=False):
        if any(each.seq == own.seq for each in facts):
            value = value_key(value_at(own.payload, field))
            for each in facts:
                if value_key(value_at(each.payload, field)) != value and each.scope.overlaps(scope):
                    yield each.id


def count_disputed(view: View, stored: Iterable[Record]) -> int:
    """How many of the facts that were just written contradict or refute another."""
    known = view.declarations
    suspects = (each for each in stored if each.header["type"] in known or each.links("refutes"))
    return sum(bool(rivals_of(view, each, 1, is_new=True)) for each in suspects)
