"""Rules, and the reasons for what is inferred."""

from __future__ import annotations

import builtins
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

from graphknow.declaration import Arg, Limit, Node, Part, Scenario, ValidAt, reads, writes

if TYPE_CHECKING:
    from graphknow.features.inference.rules import Rule
    from graphknow.model.results.proof import Proof

Name = Annotated[str, Arg("A rule's name.")]


class Rules(Part):
    """What follows from what. Each caller gets the conclusions of what it may read."""

    @writes
    def add(self, name: Name, construct: Annotated[str, Arg("CONSTRUCT { ... } WHERE { ... }")]) -> Rule:
        """Adds a rule, in place of one with the same name, and turns inference on. For the operator.

        It may read its own conclusions. It is refused if it negates them, or if it might not end.
        """
        from graphknow.features.inference import rules

        return rules.add(self._caller, name, construct)

    @reads
    def list(self) -> builtins.list[Rule]:
        """The added rules by name, and then those of the shapes files."""
        from graphknow.features.inference import rules

        return rules.listed(self._caller)

    @reads
    def inferred(
        self, name: Node, *, limit: Limit = None, valid_at: ValidAt = None, scenario: Scenario = None
    ) -> builtins.list[tuple[Any, Any, Any]]:
        """The triples about or to an entity that follow from axioms and rules, and are not stored."""
        from graphknow.features.inference.inferred import of_entity

        return of_entity(self._caller.asking(valid_at, scenario), name, limit)

    @writes
    def remove(self, name: Name) -> Rule:
        """Removes a rule, and with it its conclusions. For the operator."""
        from graphknow.features.inference import rules

        return rules.remove(self._caller, name)


class InferenceApi(Part):
    @property
    def rules(self) -> Rules:
        """The rules that inference applies."""
        return Rules(self._caller)

    @reads
    def why(
        self,
        subject: Node,
        predicate: Annotated[str, Arg('A name or an IRI, or "a" for rdf:type.')],
        object: Annotated[str | float | bool | date | Decimal, Arg("A name, an IRI or a value.")],
        *,
        valid_at: ValidAt = None,
        scenario: Scenario = None,
    ) -> Proof:
        """The rules and the stored facts behind a triple, with the confidence of its weakest premise.

        Of several proofs it gives the most confident that it finds. A triple that does not hold is NotFound.
        """
        from graphknow.features.inference.why import why

        return why(self._caller.asking(valid_at, scenario), subject, predicate, object)
