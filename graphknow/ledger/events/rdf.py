"""Sums up a change to loaded RDF for the log. The events of its pieces, just before it, are the change.

changed  graph, by (load, replace, update or drop), added and removed (counts of triples)
"""

from __future__ import annotations

from graphknow.ledger.events import Apply

APPLY: dict[str, Apply] = {"changed": lambda tx, events: None}
