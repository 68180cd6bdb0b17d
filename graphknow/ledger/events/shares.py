"""Shares. Every header names the `share`, the `node` that it lends, its `graph`, `source` and `target`.

created   record, form, expires; the body is the frame
resolved  version
denied
revoked
"""

from __future__ import annotations

from graphknow.ledger.events import Apply
from graphknow.ledger.events.access import running


def _read(version: str) -> Apply:
    number = "(SELECT coalesce(max(number), 0) + 1 FROM share_reads WHERE share = s.seq)"
    return running(
        f"INSERT INTO share_reads SELECT :seq, s.seq, {number}, {version} FROM shares s WHERE id = :share"
    )


APPLY: dict[str, Apply] = {
    "created": running(
        "INSERT INTO shares VALUES (:seq, :share, :node, :graph, :source, :target, :form, :expires, NULL)"
    ),
    "resolved": _read(":version"),
    "denied": _read("NULL"),
    "revoked": running("UPDATE shares SET revoked = :seq WHERE id = :share"),
}
