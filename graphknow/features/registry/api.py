"""Where every IRI lives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from graphknow.declaration import Arg, History, Limit, Node, Part, reads, writes

if TYPE_CHECKING:
    from graphknow.model.results.location import Location


Layer = Annotated[str, Arg("Where it is kept, such as s3.", "NAME")]
EntryGraph = Annotated[str | None, Arg("The graph whose readers can see it. Default: graph:facts.", "NAME")]
Namespace = Annotated[str, Arg("A namespace, or the start of an IRI.")]


class Registry(Part):
    """Where every IRI lives. An agent sees the locations that it may read, and auditors see all.

    Deprecated facts and documents, and shares that have ended, show only with `history`.
    """

    @reads
    def resolve(self, iri: Node, *, history: History = False) -> list[Location]:
        """Each graph and storage layer that holds the IRI. The list is empty if none does."""
        from graphknow.features.registry import registry

        return registry.resolve(self._caller, iri, history)

    @writes
    def register(
        self,
        iri: Node,
        storage_layer: Layer,
        *,
        type: Annotated[str | None, Arg("What it is.")] = None,
        graph: EntryGraph = None,
    ) -> Location:
        """Records that something is kept outside the store, for the readers of `graph` to find.

        The result's `others` are the IRI's other locations.
        """
        from graphknow.features.registry import registry

        return registry.register(self._caller, iri, storage_layer, type, graph)

    @writes
    def unregister(self, iri: Node, storage_layer: Layer, *, graph: EntryGraph = None) -> Location:
        """Removes an entry that `register` made."""
        from graphknow.features.registry import registry

        return registry.unregister(self._caller, iri, storage_layer, graph)

    @reads
    def by_namespace(
        self, namespace: Namespace, *, limit: Limit = None, history: History = False
    ) -> list[Location]:
        """The locations of the IRIs `iri://NAMESPACE/...`, in order.

        You can also pass the start of any IRI, or "*" for all locations.
        """
        from graphknow.features.registry import registry

        return registry.by_namespace(self._caller, namespace, limit, history)

    @reads
    def by_type(
        self,
        type: Annotated[str, Arg("A type's name or IRI.")],
        *,
        limit: Limit = None,
        history: History = False,
    ) -> list[Location]:
        """The locations in which an IRI has this type, sorted by IRI."""
        from graphknow.features.registry import registry

        return registry.by_type(self._caller, type, limit, history)

    @reads
    def duplicates(self, *, limit: Limit = None, history: History = False) -> list[Location]:
        """The locations of each IRI that is in several graphs, sorted by IRI. `limit` counts IRIs."""
        from graphknow.features.registry import registry

        return registry.duplicates(self._caller, limit, history)

    @reads
    def namespaces(self) -> list[str]:
        """The built-in namespaces, and those of all registered IRIs, including deprecated ones."""
        from graphknow.features.registry import registry

        return registry.namespaces(self._caller)

    @reads
    def is_valid_namespace(self, namespace: Namespace) -> bool:
        """Whether the name is in `namespaces()`. A write can still use a namespace that is not."""
        from graphknow.features.registry import registry

        return registry.is_valid_namespace(self._caller, namespace)


class RegistryApi(Part):
    @property
    def registry(self) -> Registry:
        """Where every IRI lives."""
        return Registry(self._caller)
