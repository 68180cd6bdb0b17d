"""Names that are one entity."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from graphknow.declaration import Arg, Limit, Node, Note, Part, reads, writes

if TYPE_CHECKING:
    from graphknow.features.entities.merge import Entity, Proposal
    from graphknow.model.results.candidate import Candidate


class Entities(Part):
    """A merge holds for every caller. Stored records keep the names that they were given."""

    @reads
    def get(self, name: Node) -> Entity:
        """The canonical name of an entity, and its aliases. A name that was never merged has none."""
        from graphknow.features.entities import merge

        return merge.get(self._caller, name)

    @reads
    def similar(
        self,
        name: Annotated[str | None, Arg("Only the candidates for this name, which may be a new one.")] = None,
        *,
        limit: Limit = None,
    ) -> list[Candidate]:
        """Pairs of names that may be one entity, best first, with the reasons. Nothing is merged.

        They come from spelling, labels and shared values, in the live records that the caller may read.
        """
        from graphknow.features.entities.similar import similar

        return similar(self._caller, name, limit)

    @writes
    def merge(
        self,
        *names: Annotated[str, Arg("The names that become aliases.")],
        into: Annotated[str, Arg("The entity that they name.", "NAME")],
        note: Note = None,
    ) -> Entity:
        """Makes the names aliases of the entity `into`. Every agent can see a merge.

        Only the operator and arbiters can merge. A call by any other agent proposes the merge, by writing
        owl:sameAs relations.
        """
        from graphknow.features.entities import merge

        return merge.merge(self._caller, names, into, note)

    @writes
    def split(self, name: Node, note: Note = None) -> Entity:
        """Undoes the merge of an alias. Given a canonical name, it undoes every merge into that name.

        For the operator and arbiters.
        """
        from graphknow.features.entities import merge

        return merge.split(self._caller, name, note)

    @reads
    def proposals(self, *, limit: Limit = None) -> list[Proposal]:
        """Lists the proposed merges: each readable owl:sameAs whose two names are not yet one entity."""
        from graphknow.features.entities import merge

        return merge.proposals(self._caller, limit)

    @writes
    def accept(
        self,
        name: Node,
        *,
        into: Annotated[str | None, Arg("The other name, if there are several proposals.", "NAME")] = None,
    ) -> Entity:
        """Merges a name as it was proposed. For the operator and arbiters."""
        from graphknow.features.entities import merge

        return merge.accept(self._caller, name, into)


class EntitiesApi(Part):
    @property
    def entities(self) -> Entities:
        """Names that are one entity."""
        return Entities(self._caller)
