"""Branches, as the view needs them: who may enter one, and what it has changed in real records.

A branch's own records stand among the others, marked with its number. A real record is never copied: the
branch keeps the fields of its standing that it has changed, and the view lays them over the real ones.
"""

from __future__ import annotations

import sqlite3
from typing import TYPE_CHECKING, Any, NamedTuple

from graphknow.model import jsontext
from graphknow.model.record import Record
from graphknow.model.standing import Standing, moved

if TYPE_CHECKING:
    from graphknow.store.view import View

# Keeps the standing that a record has before an event.
KEEP_STANDING = "INSERT OR IGNORE INTO past SELECT seq, ?, standing, retired FROM records WHERE seq = ?"
# These say together why a record is retired.
_RETIREMENT = ("retired", "replaced_by", "fell", "merged")
# And these how confident it is.
_CONFIDENCE = ("confidence", "anchor", "undecayed")
# No branch keeps what was erased, or an old version of a document.
_FINAL = ("erased", "replaced")
_LATEST = "FROM branch_standings WHERE branch = {} AND record = {} AND seq <= {} ORDER BY seq DESC LIMIT 1"
_CHANGES = "SELECT changes " + _LATEST.format("?", "?", "?")
_OPEN = """SELECT number, name, creator, CASE WHEN :agent IS NULL OR creator = :agent THEN 'write' ELSE (
    SELECT max(level) FROM branch_grants WHERE branch = number AND agent IN (:agent, '*')) END AS level
FROM branches WHERE closed IS NULL AND level IS NOT NULL AND {} ORDER BY number"""

_RECORDS = "SELECT seq FROM branches CROSS JOIN branch_events ON branch = number WHERE kind = 'records.added'"


class Opened(NamedTuple):
    """An open branch. `level` is what the caller may do in it: "read" or "write"."""

    number: int
    name: str
    creator: str
    level: str


def open_to(db: sqlite3.Connection, agent: str | None, **wanted: int | str) -> list[Opened]:
    """The open branches that the agent may read, oldest first. `wanted` picks by number or name."""
    sql = _OPEN.format(" AND ".join(f"{column} = :{column}" for column in wanted) or "1")
    return list(map(Opened._make, db.execute(sql, {"agent": agent, **wanted})))


def named(view: View, number: int) -> tuple[str, str]:
    """The creator and the name of a branch, which may be closed."""
    sql = "SELECT creator, name FROM branches WHERE number = ?"
    creator, name = view.db.execute(sql, (number,)).fetchone()
    return creator, name


def grants_on(view: View, number: int) -> dict[str, str]:
    return dict(view.db.execute("SELECT agent, level FROM branch_grants WHERE branch = ?", (number,)))


def retired_sql(branch: int, real: str) -> str:
    """Why `records r` is retired in the branch, given SQL for why it really is."""
    own = f"(SELECT retired {_LATEST.format(branch, 'r.seq', ':seq')})"
    return f"iif(r.standing IS NULL OR {real} IN {_FINAL}, {real}, nullif(coalesce({own}, {real}), ''))"


def draft_sql(branch: int, real: str) -> str:
    """Whether `records r` is a draft in the branch, given SQL for whether it really is."""
    own = f"(SELECT json_extract(CAST(changes AS TEXT), '$.draft') {_LATEST.format(branch, 'r.seq', ':seq')})"
    return f"({real} AND coalesce({own}, 1))"


def _changes(view: View, record: int) -> dict[str, Any]:
    row = view.db.execute(_CHANGES, (view.branch, record, view.seq)).fetchone()
    return jsontext.loads(row[0]) if row else {}


def overlaid(view: View, record: int, real: Standing) -> Standing:
    """The standing that a record has in the view's branch."""
    changes = _changes(view, record) if view.branch and real.retired not in _FINAL else None
    return real._replace(**changes) if changes else real


def _keep(view: View, record: Record, changes: dict[str, Any], seq: int) -> None:
    retired = changes["retired"] or "" if "retired" in changes else None
    row = view.branch, record.seq, seq, jsontext.dumps(changes), retired
    view.db.execute("INSERT OR REPLACE INTO branch_standings VALUES (?, ?, ?, ?, ?)", row)


def restate(view: View, record: Record, standing: Standing, seq: int) -> None:
    """As `records.restate`, for a real record in a branch.

    Outside, it is given the standing that it has already. That keeps every shortcut for untouched records
    from taking it, and tells whatever follows the ledger to look at it again.
    """
    db, before, after = view.db, record.standing._asdict(), standing._asdict()
    fields = {name for name in after if after[name] != before[name]}
    fields.update(_RETIREMENT if "retired" in fields else ())
    _keep(view, record, _changes(view, record.seq) | {name: after[name] for name in sorted(fields)}, seq)
    db.execute(KEEP_STANDING, (seq, record.seq))
    untouched = Record(record.seq, record.received, record.header, None).standing.to_text()
    db.execute("UPDATE records SET standing = ? WHERE seq = ? AND standing IS NULL", (untouched, record.seq))


def changing(view: View, record: Record) -> list[View]:
    """For the effect of a real event: its view in each open branch that has changed the record."""
    if view.branch or not view.settings.has_branches:
        return []
    sql = """SELECT DISTINCT branch FROM branch_standings CROSS JOIN branches ON number = branch
    WHERE record = ? AND closed IS NULL"""
    return [view.in_branch(branch) for (branch,) in view.db.execute(sql, (record.seq,)).fetchall()]


def follow(view: View, record: Record, after: Standing, seq: int) -> None:
    """A real event gives the record a new standing, which the branches' earlier changes must not hide."""
    before = record.standing
    changed = {name for name in after._fields if getattr(after, name) != getattr(before, name)}
    for branch in changing(view, record):
        old = _changes(branch, record.seq)
        new = dict(old)
        if "cleared" in new:
            new["cleared"] = sorted({*new["cleared"], *after.cleared})
        # It only came back from the retirement that it had then.
        if new.get("retired") in (None, "outvoted") and not changed.isdisjoint(_RETIREMENT):
            new = {name: value for name, value in new.items() if name not in _RETIREMENT}
        # All that a branch does to confidence is the one rise for being cited.
        if "cited" in new and not changed.isdisjoint(_CONFIDENCE):
            new = {name: value for name, value in new.items() if name not in _CONFIDENCE}
            if not after.cited:
                new["confidence"] = moved(after.confidence or 0.0, view.policy.cited)
        if new != old:
            _keep(branch, record, new, seq)


def restated(view: View, *, purposely: bool = False) -> dict[int, int]:
    """The real records that the view's branch has ever changed, each with the first event that did.

    `purposely` leaves out those whose confidence has only risen because the branch cites them.
    """
    sql = """SELECT record, min(seq) FROM branch_standings WHERE branch = ?1 AND (NOT ?2 OR EXISTS (
        SELECT 1 FROM json_each(CAST(changes AS TEXT)) WHERE key IN ('retired', 'draft', 'cleared')
    )) GROUP BY record"""
    return dict(view.db.execute(sql, (view.branch, purposely))) if view.branch else {}


def restated_in_open(view: View) -> set[int]:
    """The real records that any open branch has changed."""
    sql = "SELECT record FROM branches CROSS JOIN branch_standings ON branch = number WHERE closed IS NULL"
    return {seq for (seq,) in view.db.execute(sql)}


def graphs_made(view: View) -> dict[str, str]:
    """The graphs that were first written in the view's branch, with their creators."""
    return dict(view.db.execute("SELECT iri, creator FROM branch_graphs WHERE branch = ?", (view.branch,)))


def events_of(view: View) -> list[int]:
    """The numbers of the events in the view's branch, in order."""
    sql = "SELECT seq FROM branch_events WHERE branch = ? AND seq <= ? ORDER BY seq"
    return [seq for (seq,) in view.db.execute(sql, (view.branch, view.seq))]


def records_after(view: View, seq: int) -> list[int]:
    """The numbers of the records that were written in any branch after an event."""
    sql = f"{_RECORDS} AND seq > ?1 AND coalesce(closed > ?1, 1)"
    return [seq for (seq,) in view.db.execute(sql, (seq,))]


def records_closed_by(view: View, seq: int) -> set[int]:
    """The numbers of the records of the branches that had been merged or dropped by an event."""
    sql = f"{_RECORDS} AND closed <= ?"
    return {seq for (seq,) in view.db.execute(sql, (seq,))}


def only_retires(view: View) -> bool:
    """Whether the view's branch has done nothing to real records but retire them."""
    sql = "SELECT 1 FROM branch_standings WHERE branch = ? AND coalesce(retired, '') = ''"
    return view.db.execute(sql, (view.branch,)).fetchone() is None
