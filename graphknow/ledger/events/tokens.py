"""The server's bearer tokens.

created  token (its id), hash, agent, time, expires
revoked  token, agent
"""

from __future__ import annotations

from graphknow.ledger.events import Apply
from graphknow.ledger.events.access import running

APPLY: dict[str, Apply] = {
    "created": running("INSERT INTO tokens VALUES (:hash, :token, :agent, :time, :expires, :seq, NULL)"),
    "revoked": running("UPDATE tokens SET revoked = :seq WHERE id = :token"),
}
