"""Write intents. Every header names the `graph` and the `iri`.

taken     until, and `record` if the IRI is one; the body is the purpose
renewed   until
released
"""

from __future__ import annotations

from graphknow.ledger.events import Apply
from graphknow.ledger.events.access import running

_THIS = "graph = :graph AND iri = :iri AND ended IS NULL"
_END = f"UPDATE intents SET ended = :seq WHERE {_THIS}"

APPLY: dict[str, Apply] = {
    "taken": running(_END, "INSERT INTO intents VALUES (:seq, NULL, :seq, :graph, :iri, :actor, :until)"),
    "renewed": running(
        f"INSERT INTO intents SELECT :seq, :seq, taken, graph, iri, holder, :until "
        f"FROM intents WHERE {_THIS}",
        _END,
        "UPDATE intents SET ended = NULL WHERE seq = :seq",
    ),
    "released": running(_END),
}
