"""What a type's schema says about its facts: `x-exclusive`, `x-key` and `x-interval`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from graphknow.errors import Invalid, did_you_mean, nearest, shown
from graphknow.model.context import RELATION
from graphknow.model.fields import link_target
from graphknow.model.sequences import MESSAGE, PASSAGE
from graphknow.model.times import parse_duration

_KEYWORDS = ("x-exclusive", "x-key", "x-interval")


class Declaration(NamedTuple):
    """`exclusive` is None where the schema is silent, and empty where every field may have several values."""

    exclusive: tuple[str, ...] | None = None
    key: tuple[str, ...] = ()
    interval: int | None = None
    # Of relations: the predicates that give a subject one object at a time.
    predicates: frozenset[str] = frozenset()

    @property
    def has_exclusive(self) -> bool:
        return bool(self.exclusive or self.predicates)

    def of(self, payload: Mapping[str, Any]) -> Declaration:
        """What holds for one fact."""
        if self.predicates and link_target(payload.get("predicate")) in self.predicates:
            return _OF_EXCLUSIVE_RELATIONS
        # A conversation has many turns, and a document many passages.
        return _OF_MANY if self is _OF_SEQUENCES and "position" in payload else self


_SILENT = Declaration()
_OF_SEQUENCES = Declaration()
_OF_MANY = Declaration(exclusive=())
_OF_RELATIONS = Declaration(key=("subject", "predicate"))
_OF_EXCLUSIVE_RELATIONS = _OF_RELATIONS._replace(exclusive=("object",))
_BUILT_IN = {RELATION: _OF_RELATIONS, MESSAGE: _OF_SEQUENCES, PASSAGE: _OF_SEQUENCES}


def declaration_for(type: str, declarations: Mapping[str, Declaration]) -> Declaration:
    return declarations.get(type) or _BUILT_IN.get(type, _SILENT)


def declared_in(schema: Mapping[str, Any]) -> Declaration:
    """Raises Invalid for a keyword of the wrong form."""
    exclusive, key, interval = map(schema.get, _KEYWORDS)
    return Declaration(
        None if exclusive is None else field_names(exclusive, "x-exclusive"),
        () if key is None else field_names(key, "x-key"),
        None if interval is None else parse_duration(interval, "x-interval"),
    )


def field_names(value: object, place: str) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) and name for name in names):
        raise Invalid(f'{place}: expected a list of field names, such as ["limit"], not {shown(value)}.')
    return tuple(dict.fromkeys(names))


def check_declaration(schema: Mapping[str, Any]) -> None:
    """Refuses a declaration that would silently find no conflict."""
    declared = declared_in(schema)
    for word in schema:
        if word not in _KEYWORDS and (meant := nearest(word, _KEYWORDS, cutoff=0.9)):
            raise Invalid(f"{shown(word)} is no keyword. Write it as {meant}.")
    if both := set(declared.key) & set(declared.exclusive or ()):
        raise Invalid(f"x-exclusive: {shown(min(both))} is in x-key too, so it can never differ. Keep one.")
    properties = schema.get("properties")
    properties = properties if isinstance(properties, dict) else {}
    for name, part in properties.items():
        if isinstance(part, dict) and (misplaced := part.keys() & _KEYWORDS):
            raise Invalid(
                f"properties.{name}: {min(misplaced)} belongs at the top of the schema, "
                f'as in "x-exclusive": ["{name}"].'
            )
    for name in (*declared.key, *(declared.exclusive or ())):
        closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
        if closed and name != "subject" and not {name, name.partition(".")[0]} & properties.keys():
            raise Invalid(f"the schema allows no field {shown(name)}.{did_you_mean(name, properties)}")
