"""`kg.registry`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphknow.api.base import Part
from graphknow.features import registry

if TYPE_CHECKING:
    from graphknow.model.results.location import Location


class Registry(Part):
    """Where every IRI lives. An agent sees the locations that it may read, and auditors see all.

    Deprecated facts and documents, and shares that have ended, show only with `history`.
    """

    def resolve(self, iri: str, *, history: bool = False) -> list[Location]:
        """Each graph and storage layer that holds the IRI. The list is empty if none does."""
        return registry.resolve(self._caller, iri, history)

    def register(
        self, iri: str, storage_layer: str, *, type: str | None = None, graph: str | None = None
    ) -> Location:
        """Records that something is kept outside the store, for the readers of `graph` to find.

        The result's `others` are the IRI's other locations.
        """
        return registry.register(self._caller, iri, storage_layer, type, graph)

    def unregister(self, iri: str, storage_layer: str, *, graph: str | None = None) -> Location:
        """Takes back a `register`."""
        return registry.unregister(self._caller, iri, storage_layer, graph)

    def by_namespace(
        self, namespace: str, *, limit: int | None = None, history: bool = False
    ) -> list[Location]:
        """The locations of the IRIs `iri://NAMESPACE/...`, in order.

        The start of any IRI will do too, and "*" gives all.
        """
        return registry.by_namespace(self._caller, namespace, limit, history)

    def by_type(self, type: str, *, limit: int | None = None, history: bool = False) -> list[Location]:
        """The locations that give their IRI this type, in order."""
        return registry.by_type(self._caller, type, limit, history)

    def duplicates(self, *, limit: int | None = None, history: bool = False) -> list[Location]:
        """The locations of each IRI that stands in several graphs, in order. `limit` counts IRIs."""
        return registry.duplicates(self._caller, limit, history)

    def namespaces(self) -> list[str]:
        """The built-in namespaces, and those of the IRIs that the registry has, deprecated ones too."""
        return registry.namespaces(self._caller)

    def is_valid_namespace(self, namespace: str) -> bool:
        """Whether `namespaces` has it. No write is refused for a new one."""
        return registry.is_valid_namespace(self._caller, namespace)
