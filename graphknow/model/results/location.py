"""Where an IRI lives."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import datetime

from graphknow.model.iri import IRI
from graphknow.model.times import format_time, to_datetime

SCHEME = "iri://"
OWN_LAYERS = ("fact", "document", "rdf", "share")
BUILT_IN_NAMESPACES = frozenset(
    {"agent", "checkpoint", "decision", "document", "entity", "fact", "memory", "note", "plan"}
    | {"session", "share", "skill", "skills", "statement", "task"}
)

_NAMESPACE = re.compile(SCHEME + "([^/?#]+)/")


def namespace_of(iri: str) -> str | None:
    """NAMESPACE in `iri://NAMESPACE/id`. Any other IRI has none."""
    match = _NAMESPACE.match(iri)
    return match and match[1]


@dataclass(frozen=True, slots=True)
class Location:
    """One IRI in one graph and storage layer. After `register`, `others` are its other locations."""

    iri: IRI
    named_graph: IRI
    storage_layer: str
    entity_types: tuple[IRI, ...]
    # In microseconds.
    created: int = field(repr=False)
    others: tuple[Location, ...] = field(default=(), compare=False, repr=False)

    @property
    def namespace(self) -> str | None:
        return namespace_of(self.iri)

    @property
    def entity_type(self) -> IRI | None:
        """The first of `entity_types`."""
        return self.entity_types[0] if self.entity_types else None

    @property
    def created_at(self) -> datetime:
        """When the store first held the IRI there."""
        return to_datetime(self.created)

    def to_json(self) -> dict[str, object]:
        return {
            "iri": self.iri,
            "namespace": self.namespace,
            "named_graph": self.named_graph,
            "storage_layer": self.storage_layer,
            "entity_type": self.entity_type,
            "entity_types": list(self.entity_types),
            "created_at": format_time(self.created),
            **({"others": [other.to_json() for other in self.others]} if self.others else {}),
        }
