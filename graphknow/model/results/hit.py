"""What a search finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from graphknow.model.fact import Document, Fact
from graphknow.model.iri import IRI

# The last line of a `recall` that had to leave matches out.
MORE = "(more matches did not fit)"
# The first line of a `recall` that found records by its filters alone.
NEWEST = "(no word matches, so these are the newest)"


@dataclass(frozen=True, slots=True)
class Hit:
    """A fact or document in `record`, or a node of loaded RDF with its `label` and `description`.

    `score` orders the hits of one search, and means nothing beside those of another. The last hit of a
    page has a `cursor` if more follow.
    """

    id: IRI
    score: float
    graph: IRI
    record: Fact | Document | None = None
    label: str | None = None
    description: str | None = None
    cursor: str | None = field(default=None, compare=False, repr=False)

    def to_json(self) -> dict[str, Any]:
        node = {"kind": "label", "label": self.label, "description": self.description}
        rest = self.record.to_json() if self.record else node
        more = {"cursor": self.cursor} if self.cursor else {}
        return {"id": self.id, "score": self.score, "graph": self.graph, **rest, **more}
