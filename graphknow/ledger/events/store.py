"""The first event. Its body is the secret that keys the ids derived from content."""

from __future__ import annotations

from graphknow.ledger.events import Apply

RECONFIGURES = True
APPLY: dict[str, Apply] = {"created": lambda tx, events: None}
