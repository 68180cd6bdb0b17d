"""The commands for entities and predicates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphknow.cli.command import Group
from graphknow.cli.output import display, echo, note
from graphknow.cli.print_table import print_table

if TYPE_CHECKING:
    from graphknow.api.results import Candidate, Entity, Predicate, Proposal

section = Group("Model the world")


@section.group()
def entities() -> None:
    """Merge several names into one entity, or split them again.

    \b
    Example:
      graphknow entities merge "Acme Inc." ACME --into acme
    """


def _print_entity(entity: Entity) -> None:
    print_table(("entity", "aliases"), [(entity.iri, list(entity.aliases))])


@entities.shows("entities.get")
def get(entity: Entity) -> None:
    """Show the canonical name of an entity, and its aliases.

    \b
    Example:
      graphknow entities get ACME
    """
    _print_entity(entity)


@entities.shows("entities.similar", name="[NAME]")
def similar(candidates: list[Candidate]) -> None:
    """List the names that may be one entity, with the reasons. Nothing is merged.

    \b
    Examples:
      graphknow entities similar
      graphknow entities similar acme
    """
    if candidates:
        rows = [(*each.names, each.score, "; ".join(each.reasons)) for each in candidates]
        print_table(("name", "resembles", "score", "reasons"), rows)
    else:
        note("No names are alike.")


@entities.shows("entities.merge", names="NAMES...", into="--into")
def merge(entity: Entity) -> None:
    """Merge names into one entity. All reads use the merge, but stored records do not change.

    Only the operator and arbiters can merge. A call by any other agent proposes the merge.

    \b
    Example:
      graphknow entities merge "Acme Inc." ACME --into acme
    """
    if entity.proposed:
        echo(f"Proposed to merge {', '.join(map(display, entity.proposed))} into {display(entity.iri)}.")
        note("The operator or an arbiter can accept with `graphknow entities accept`.")
    else:
        _print_entity(entity)


@entities.shows("entities.split")
def split(entity: Entity) -> None:
    """Undo the merge of an alias, or every merge into a canonical name.

    \b
    Example:
      graphknow entities split ACME
    """
    _print_entity(entity)


@entities.shows("entities.proposals")
def proposals(listed: list[Proposal]) -> None:
    """List the proposed merges, which are owl:sameAs links between separate entities.

    \b
    Example:
      graphknow entities proposals
    """
    rows = [(each.name, each.into, list(each.producers), list(each.facts)) for each in listed]
    print_table(("name", "into", "proposed by", "facts"), rows)


@entities.shows("entities.accept")
def accept(entity: Entity) -> None:
    """Merge a name as it was proposed. To turn a proposal down, retract its fact.

    \b
    Example:
      graphknow entities accept ACME
    """
    _print_entity(entity)


@section.group()
def predicates() -> None:
    """Declare the properties of a predicate, such as being exclusive.

    \b
    Example:
      graphknow predicates add ceo --exclusive
    """


def _print_predicates(listed: list[Predicate]) -> None:
    rows = [(each.iri, each.exclusive, each.inverse, each.transitive, each.symmetric) for each in listed]
    print_table(("predicate", "exclusive", "inverse", "transitive", "symmetric"), rows)


@predicates.shows("predicates.add", store="created")
def add(predicate: Predicate) -> None:
    """Declare a predicate. With --exclusive, a relation with a later start ends an earlier one.

    \b
    Example:
      graphknow predicates add ceo --exclusive
    """
    _print_predicates([predicate])
    if predicate.note:
        note(predicate.note)


@predicates.shows("predicates.list")
def list_predicates(listed: list[Predicate]) -> None:
    """List the declared predicates.

    \b
    Example:
      graphknow predicates list
    """
    _print_predicates(listed)


@predicates.shows("predicates.remove")
def remove(predicate: Predicate) -> None:
    """Remove a declaration. The relations stay.

    \b
    Example:
      graphknow predicates remove ceo
    """
    echo(f"Removed the declaration of {display(predicate.iri)}.")
