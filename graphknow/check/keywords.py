"""Refuses the keywords of a schema that would otherwise be ignored without a word."""

from __future__ import annotations

from graphknow.check.outline import Subschema
from graphknow.errors import Invalid, nearest, shown
from graphknow.model.declarations import check_declaration

_WITH_EFFECT = [
    "$ref", "$defs", "$schema", "type", "enum", "const", "format", "pattern", "properties",
    "patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames", "required",
    "dependentRequired", "dependentSchemas", "minProperties", "maxProperties", "items", "prefixItems",
    "additionalItems", "unevaluatedItems", "contains", "minContains", "maxContains", "minItems", "maxItems",
    "uniqueItems", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "multipleOf", "allOf", "anyOf", "oneOf", "x-list", "x-exclusive", "x-key", "x-interval",
]  # fmt: skip


def check_keywords(root: Subschema) -> None:
    subschemas = root.all()
    for keyword in {keyword: None for each in subschemas for keyword in each.keywords}:
        meant = None if keyword in _WITH_EFFECT else nearest(keyword[:64], _WITH_EFFECT, cutoff=0.85)
        # Other tools' extensions, such as x-nullable, are none of our business.
        if (meant and meant.startswith("x-") == keyword.startswith("x-")) or meant == f"x-{keyword}":
            raise Invalid(f"{shown(keyword)} is no keyword, and would be ignored. Write it as {meant}.")
    for each in subschemas:
        if not isinstance(said := each.keywords.get("x-list", True), bool):
            raise Invalid(f"x-list: expected true or false, not {shown(said)}.")
    check_declaration(root.keywords)
