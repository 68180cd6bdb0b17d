"""What is declared about the predicates of relations."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Annotated

from graphknow.declaration import Arg, Part, reads, writes

if TYPE_CHECKING:
    from graphknow.features.predicates.predicates import Predicate

Name = Annotated[str, Arg("A predicate's name or IRI.")]


class Predicates(Part):
    """A predicate needs no declaration to be used."""

    @writes
    def add(
        self,
        name: Name,
        exclusive: Annotated[bool, Arg("A subject has one object at a time.")] = False,
        inverse: Annotated[str | None, Arg("The predicate for the other direction.", "NAME")] = None,
        transitive: Annotated[bool, Arg("It holds along chains.")] = False,
        symmetric: Annotated[bool, Arg("It holds both ways.")] = False,
    ) -> Predicate:
        """Declares a predicate, in place of an earlier declaration. For the operator.

        With `exclusive`, a relation with a later `valid_from` ends an earlier one, and two objects at the
        same time are a conflict. The other three are axioms for inference, which they turn on.
        """
        from graphknow.features.predicates import predicates

        flags = {"exclusive": exclusive, "transitive": transitive, "symmetric": symmetric}
        return predicates.add(self._caller, name, inverse, **flags)

    @reads
    def list(self) -> builtins.list[Predicate]:
        """The declared predicates, in order."""
        from graphknow.features.predicates import predicates

        return predicates.listed(self._caller)

    @writes
    def remove(self, name: Name) -> Predicate:
        """Removes a declaration. The relations stay. For the operator."""
        from graphknow.features.predicates import predicates

        return predicates.remove(self._caller, name)


class PredicatesApi(Part):
    @property
    def predicates(self) -> Predicates:
        """What is declared about the predicates of relations."""
        return Predicates(self._caller)
