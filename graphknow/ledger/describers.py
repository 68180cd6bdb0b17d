"""Which records describe a node, without reading them: one large record may describe thousands."""

from __future__ import annotations

from graphknow.ledger.view import View

_NUMBERS = """SELECT DISTINCT record FROM names CROSS JOIN records r ON r.seq = record
WHERE iri = ?1 AND record <= ?2 AND (r.retired IS NULL OR NOT ?3) ORDER BY record"""


def describers(view: View, iri: str, *, live: bool) -> list[int]:
    """Sequence numbers, whoever may read them. `live` leaves out most of what has been retired."""
    return [seq for (seq,) in view.db.execute(_NUMBERS, (iri, view.seq, live and not view.is_past))]
