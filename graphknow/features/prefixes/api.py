"""Prefixes for queries, writes, output and export."""

from __future__ import annotations

from typing import Annotated

from graphknow.declaration import Arg, Part, reads, writes

Name = Annotated[str, Arg("The prefix, without its colon.")]


class Prefixes(Part):
    """Short names for namespaces. Declaring or removing one never changes what stored data means."""

    @writes
    def add(
        self,
        name: Name,
        iri: Annotated[str, Arg("The namespace that it stands for.")],
        graph: Annotated[
            str | None, Arg("Declare it only for the readers of this graph. Default: for everyone.", "NAME")
        ] = None,
    ) -> dict[str, str]:
        """Declares a prefix. A name that already means another namespace is refused."""
        from graphknow.features.prefixes import prefixes

        return prefixes.add(self._caller, name, iri, graph)

    @reads
    def list(self) -> dict[str, str]:
        """Lists the prefixes that queries and arguments can use, starting with the built-in ones."""
        from graphknow.store.prefixes import listed

        with self._caller.read() as view:
            return listed(view)

    @writes
    def remove(self, name: Name) -> dict[str, str]:
        """Removes a prefix. Only the operator or the agent that declared it can do this."""
        from graphknow.features.prefixes import prefixes

        return prefixes.remove(self._caller, name)


class PrefixesApi(Part):
    @property
    def prefixes(self) -> Prefixes:
        """Short names for namespaces."""
        return Prefixes(self._caller)
