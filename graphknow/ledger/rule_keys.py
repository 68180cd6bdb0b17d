"""The names that rules have had."""

from __future__ import annotations

from graphknow.ledger.view import View


def keys_ever_set(view: View, kind: str) -> set[str]:
    """Those of removed rules too."""
    return {key for (key,) in view.db.execute("SELECT key FROM rules WHERE kind = ?", (kind,))}
