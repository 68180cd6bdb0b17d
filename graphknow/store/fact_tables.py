"""Loads the facts of one type as a table, as far as the caller may read them. Drafts are left out."""

from __future__ import annotations

from collections.abc import Collection

from graphknow.model.envelope import DEFAULT_CONFIDENCE
from graphknow.model.fact_table import FactTable
from graphknow.model.jsontext import dumps, loads
from graphknow.model.record import Record
from graphknow.model.standing import moved
from graphknow.store import feedback, records, statements
from graphknow.store.feedback import FeedbackGiven
from graphknow.store.view import View

# Most facts have had nothing happen to them, and need no status worked out.
_UNTOUCHED = "r.standing IS NULL AND NOT r.draft AND coalesce(r.expires > :now, 1) AND r.anchor > :fresh"
_CONTENT = "r.seq, r.owner, r.subject, e.header, e.body"
_COLUMNS = f"{_CONTENT}, {_UNTOUCHED}"
_BY_SEQ = f"""SELECT {_CONTENT} FROM records r {records.EVENT}
WHERE @seen AND r.seq IN (SELECT value FROM json_each(:seqs))"""


def load(
    view: View,
    type: str,
    subject: str | None,
    graphs: Collection[str],
    also: Collection[str] = (),
    among: Collection[int] | None = None,
) -> FactTable:
    """The live facts in `graphs`, those deprecated for a reason in `also`, and what was merged into them."""
    rows = list(statements.rows(view, _COLUMNS, type, subject, graphs, also, among))
    changed: dict[int, tuple[Record, float]] = {}
    if touched := [row[0] for row in rows if not row[-1]]:
        for record, status in statements.counting(view, records.by_seqs(view, touched), also):
            changed[record.seq] = record, status.confidence or 0.0
        rows = [row for row in rows if row[-1] or row[0] in changed]
    duplicates = statements.merged_into(view, (row[0] for row in rows), graphs)
    if merged := {each.seq: each.confidence for _, each in duplicates}:
        rows += view.execute(_BY_SEQ, seqs=records.as_json(merged))
        changed |= {record.seq: (record, merged[record.seq]) for record in records.by_seqs(view, merged)}
    details, payloads, given = [], [], []
    seqs, agents, subjects, headers = ([row[at] for row in rows] for at in range(4))
    may_end = type in view.declarations and any(b'"valid_from":' in row[4] for row in rows)
    has_aliases = bool(view.aliases.mapping)
    for at, row in enumerate(rows):
        detail, document, _ = row[4].split(b"\n", 2)
        if has_aliases or (may_end and "valid_to" not in loads(detail)):
            record = _as_seen(view, Record(row[0], 0, loads(row[3]), row[4]), may_end)
            detail, fact, subjects[at] = dumps(record.detail), record.document, record.detail.get("subject")
        else:
            fact = loads(document)
        details.append(detail)
        payloads.append(fact["payload"])
        given.append(fact.get("confidence"))
    stated = [None if each is None or each == "" else float(each) for each in given]
    confidences = [DEFAULT_CONFIDENCE if each is None else each for each in stated]
    decays = [0.0] * len(rows)
    for at, seq in enumerate(seqs if changed else ()):
        if seq in changed:
            confidences[at], decays[at] = changed[seq][1], lost_to_decay(view, *changed[seq])
    return FactTable(seqs, agents, subjects, headers, details, payloads, stated, confidences, decays)


def _as_seen(view: View, record: Record, may_end: bool) -> Record:
    """Under canonical names, and with its effective end."""
    resolved = view.aliases.resolved(record)
    if may_end and (ended := view.ending(record)):
        return resolved.reworded({**resolved.detail, "valid_to": ended.time}, resolved.document)
    return resolved


def lost_to_decay(view: View, record: Record, confidence: float) -> float:
    """How much higher than `confidence` the record's would be if only feedback and citations had moved it."""
    standing = record.standing
    if standing.confidence is None:
        return 0
    fresh = standing.confidence
    if standing.anchor != record.anchor:
        # Feedback has settled earlier decay into the stored confidence, so its steps are taken again.
        fresh, was_cited = record.header["confidence"] or 0.0, False
        for (seq, time, _, event), after in feedback.life_of(view, record):
            if isinstance(event, FeedbackGiven) and event.effect == feedback.COUNTED:
                fresh = moved(fresh, getattr(view.at(seq, time).policy, event.feedback))
            if after.cited and not was_cited:
                fresh, was_cited = moved(fresh, view.at(seq, time).policy.cited), True
    return max(fresh - confidence, 0)
