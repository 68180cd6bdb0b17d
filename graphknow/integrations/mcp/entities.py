"""The tools for entities: about, similar and merge_entities."""

from __future__ import annotations

from typing import Annotated

from graphknow.declaration import Arg
from graphknow.integrations.mcp.replies import filled, fitting, short
from graphknow.integrations.mcp.tool import Hint, Infer, Json, Session, tool
from graphknow.model.context import ENTITY

_NAME = Hint("entity subject id iri")
_MOST = 20


@tool("What is known of an entity", "reads", {"name": "acme"})
def about(
    session: Session,
    name: Annotated[str, Arg("An entity's name or IRI."), _NAME],
    budget: Annotated[int, Arg("The most tokens.", bounds=(100, 10_000)), Hint("limit max_tokens")] = 500,
    hops: Annotated[int, Arg("2 adds its neighbours.", bounds=(1, 5)), Hint("depth")] = 1,
    valid_at: Annotated[str | None, Arg("As things stood then: ISO 8601."), Hint("time date")] = None,
    infer: Infer = None,
) -> Json | str:
    """An entity's values and links in both directions, current ones first. A line starts with an id, and
    ends with dates, confidence and marks: FORMER, FUTURE, DISPUTED, TAINTED.
    """
    text = session.kg.about(name, budget, hops, valid_at, infer=infer)
    return text or {"notes": ["Nothing fits. Raise budget."]}


@tool("Find other spellings", "reads", {"name": "Acme Corp"})
def similar(
    session: Session, name: Annotated[str | None, Arg("Left out: all likely pairs."), _NAME] = None
) -> Json:
    """List names that may be the same entity, with reasons. Nothing is merged."""
    found = [
        {**each.to_json(), "names": [short(iri, ENTITY) for iri in each.names]}
        for each in session.kg.entities.similar(name, limit=_MOST)
    ]
    return {"similar": fitting(found)}


@tool("Merge names", "adds", {"names": ["ACME"], "into": "acme"})
def merge_entities(
    session: Session,
    names: Annotated[list[str], Arg("Aliases."), Hint("name aliases")],
    into: Annotated[str, Arg("The name to keep."), Hint("entity subject")],
) -> Json:
    """Propose that names are one entity. An arbiter's call merges them."""
    entity = session.kg.entities.merge(*names, into=into)
    aliases, proposed = ([short(iri, ENTITY) for iri in each] for each in (entity.aliases, entity.proposed))
    return filled({"entity": short(entity.iri, ENTITY), "aliases": aliases, "proposed": proposed})
