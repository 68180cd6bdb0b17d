"""The index of the facts that state a validity window or a scenario."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from graphknow.model.context import RELATION
from graphknow.model.declarations import declaration_for
from graphknow.model.fields import link_target
from graphknow.model.ids import digest
from graphknow.model.record import Record
from graphknow.model.scope import is_scoped, scope_of
from graphknow.model.times import EARLIEST, LATEST
from graphknow.store.records import as_json

if TYPE_CHECKING:
    from graphknow.store.view import View

_LISTED = "windows w CROSS JOIN records r ON r.seq = w.record WHERE @listed"
_SEEN = f"SELECT 1 FROM {_LISTED} AND "
_ABOUT = """SELECT 1 FROM json_each(:names) CROSS JOIN names n ON n.iri = value AND n.link > 0
CROSS JOIN windows w ON w.record = n.record CROSS JOIN records r ON r.seq = n.record WHERE @listed"""
# It steps through the index from one scenario to the next. GROUP BY would read every fact that has one.
_OF_SCENARIOS = f"""WITH RECURSIVE scenarios (key) AS (
SELECT min(scenario) FROM windows WHERE scenario != 0 UNION ALL
SELECT (SELECT min(scenario) FROM windows WHERE scenario != 0 AND scenario > key)
FROM scenarios WHERE key IS NOT NULL)
SELECT (SELECT w.record FROM {_LISTED} AND @live AND w.scenario != 0 AND w.scenario = scenarios.key LIMIT 1)
FROM scenarios"""


def key_of(view: View, name: str | None) -> int:
    """A scenario or a predicate, as the index has it."""
    return digest(view.secret, name) if name else 0


def enter(view: View, added: Iterable[Record]) -> None:
    rows = []
    for record in added:
        if is_scoped(record.detail):
            scenario, start, stop, _ = scope_of(record.detail)
            predicate = link_target(record.content["predicate"]) if "link" in record.detail else None
            rows.append((record.seq, start, stop, key_of(view, scenario), key_of(view, predicate)))
    if rows:
        view.db.executemany("INSERT OR IGNORE INTO windows VALUES (?, ?, ?, ?, ?)", rows)


def erase(view: View, erased: Iterable[Record]) -> None:
    view.db.executemany("DELETE FROM windows WHERE record = ?", [(record.seq,) for record in erased])


def is_empty(view: View) -> bool:
    """For every caller."""
    return view.db.execute("SELECT 1 FROM windows LIMIT 1").fetchone() is None


def after(view: View, seq: int) -> list[tuple[int, int, int, int]]:
    """The record, start, stop and scenario of each later row, whoever may read it."""
    return view.db.execute(
        "SELECT record, start, stop, scenario FROM windows WHERE record > ?", (seq,)
    ).fetchall()


def next_boundary(view: View) -> int:
    """Until this time, no direct triple starts or stops holding by itself."""
    first = "SELECT min({0}) FROM windows WHERE predicate != 0 AND {0} > ?1"
    rows = view.db.execute(f"{first.format('start')} UNION ALL {first.format('stop')}", (view.now,))
    return min((time for (time,) in rows if time is not None), default=LATEST)


def last_boundary(view: View) -> int:
    """From this time until now, the same facts have held."""
    sql = "SELECT max(iif(stop <= ?1, stop, iif(start <= ?1, start, ?2))) FROM windows"
    (time,) = view.db.execute(sql, (view.now, EARLIEST)).fetchone()
    return EARLIEST if time is None else int(time)


def of_scenarios(view: View) -> list[int]:
    """A live fact of each scenario that the caller may read."""
    return [seq for (seq,) in view.execute(_OF_SCENARIOS) if seq is not None]


def has_facts(view: View) -> bool:
    """Whether the caller may read any such fact."""
    return view.execute(_SEEN + "1").fetchone() is not None


def has_relations(
    view: View, predicates: Collection[str] | None = None, subjects: Collection[str] | None = None
) -> bool:
    """Whether the caller may read such a relation with one of the predicates and subjects. None is any."""
    if declaration_for(RELATION, view.declarations).exclusive:
        # A schema may let a relation end one with another predicate or subject.
        predicates = subjects = None
    among = "1" if predicates is None else "w.predicate IN (SELECT value FROM json_each(:keys))"
    keys = as_json(key_of(view, each) for each in predicates or ())
    if view.execute(f"{_SEEN}w.predicate != 0 AND {among}", keys=keys).fetchone() is None:
        return False
    if subjects is None:
        return True
    names = as_json(name for iri in subjects for name in view.aliases.names(iri))
    return view.execute(f"{_ABOUT} AND {among}", names=names, keys=keys).fetchone() is not None
