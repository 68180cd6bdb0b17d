"""What a new version of a schema allows that a reader of the old one does not expect."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jsonschema_rs import is_valid

from graphknow.errors import shown
from graphknow.model import jsontext
from graphknow.model.iteration import closure
from graphknow.validation.json_schema import REFERENCES, TYPED_FORMATS, Subschema

_NUMBERS = frozenset({"integer", "number"})
_ALL_TYPES = _NUMBERS | {"object", "array", "string", "boolean", "null"}
_TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
# Each bound with the types that it bears on, and +1 if a higher one is stricter.
_BOUNDS = {
    ("minimum", "exclusiveMinimum"): (_NUMBERS, 1),
    ("maximum", "exclusiveMaximum"): (_NUMBERS, -1),
    ("minLength",): ({"string"}, 1),
    ("maxLength",): ({"string"}, -1),
    ("minItems",): ({"array"}, 1),
    ("maxItems",): ({"array"}, -1),
    ("minProperties",): ({"object"}, 1),
    ("maxProperties",): ({"object"}, -1),
}
# Two of these are not compared by meaning: a reader can count on one only if it stays as it was.
_TO_KEEP = [
    "format", "pattern", "multipleOf", "uniqueItems", "anyOf", "oneOf", "not", "if", "then", "else",
    "contains", "minContains", "maxContains", "prefixItems", "patternProperties", "propertyNames",
    "dependentRequired", "dependentSchemas", "dependencies",
]  # fmt: skip


class _Promise:
    """All that some subschemas say of one value."""

    def __init__(self, subschemas: list[Subschema]) -> None:
        self.parts = closure(
            subschemas, lambda each: [*each.under(*REFERENCES, "allOf"), *_unless_null(each)]
        )
        self.types = _ALL_TYPES.intersection(*map(_types, subschemas))

    def said(self, keyword: str) -> list[Any]:
        return [part.keywords[keyword] for part in self.parts if keyword in part.keywords]

    def under(self, *keywords: str) -> list[Subschema]:
        return [
            part.parts[key][None]
            for part in self.parts
            for key in keywords
            if None in part.parts.get(key, ())
        ]

    def fields(self) -> dict[str, list[Subschema]]:
        fields: dict[str, list[Subschema]] = {name: [] for name in self.required()}
        for part in self.parts:
            for name, field in part.parts.get("properties", {}).items():
                fields.setdefault(str(name), []).append(field)
        return fields

    def other_fields(self) -> list[Subschema]:
        return self.under("additionalProperties", "unevaluatedProperties")

    def required(self) -> list[str]:
        return [name for names in self.said("required") if isinstance(names, list) for name in names]

    def options(self) -> set[str] | None:
        lists = [*self.said("enum"), *([value] for value in self.said("const"))]
        return set.intersection(*({_text(value) for value in each} for each in lists)) if lists else None

    def lists_only(self, schema: dict[str, Any]) -> bool:
        """Whether it allows just some listed values, all of which fit `schema`."""
        options = self.options()
        return options is not None and all(is_valid(schema, jsontext.parse(option)) for option in options)

    def bound(self, keywords: tuple[str, ...], sign: int) -> tuple[float, int] | None:
        """The strictest, as (signed value, index of its keyword)."""
        found = [(sign * value, index) for index, key in enumerate(keywords) for value in self.said(key)]
        return max(found, default=None)

    def kept(self, keyword: str) -> set[str]:
        """Each use of a keyword, with the text of all that its references lead to."""
        return {
            _text(
                [
                    part.keywords[keyword],
                    *(each.keywords for top in part.under(keyword) for each in top.all()),
                ]
            )
            for part in self.parts
            if part.keywords.get(keyword, False) is not False
            and not (keyword.endswith("Of") and _is_plain(part))
        }


def _text(value: object) -> str:
    return jsontext.dumps(value, sort=True).decode().strip()


def _unless_null(subschema: Subschema) -> list[Subschema]:
    """The X of "X or null", the usual way to write an optional field."""
    branches = [each for each in subschema.under("anyOf", "oneOf") if each.keywords.get("type") != "null"]
    return branches if len(branches) == 1 else []


def _is_plain(subschema: Subschema) -> bool:
    """Whether its alternatives are fully told by `_types` and `_unless_null`."""
    branches = subschema.under("anyOf", "oneOf")
    return bool(_unless_null(subschema)) or all(each.keywords.keys() <= {"type"} for each in branches)


def _types(subschema: Subschema, known: dict[Subschema, frozenset[str]] | None = None) -> frozenset[str]:
    known = {} if known is None else known
    if subschema not in known:
        keywords = subschema.keywords
        named = keywords.get("type", [] if subschema.allows_nothing else _ALL_TYPES)
        types = frozenset([named] if isinstance(named, str) else named)
        types |= _NUMBERS if "number" in types else set()
        if options := keywords.get("enum", [keywords["const"]] if "const" in keywords else []):
            types &= {_TYPE_NAMES.get(type(option), "null") for option in options}
        for part in subschema.under(*REFERENCES, "allOf"):
            types &= _types(part, known)
        for branches in filter(None, map(subschema.under, ("anyOf", "oneOf"))):
            types &= frozenset().union(*(_types(branch, known) for branch in branches))
        known[subschema] = types
    return known[subschema]


def breaking_changes(old: Subschema, new: Subschema) -> list[str]:
    """A sentence for each change, with the field in front. A stricter schema breaks no reader."""
    changes: list[str] = []
    pending = [("payload", [old], [new])]
    seen = set()
    for place, olds, news in pending:
        before, after = _Promise(olds), _Promise(news)
        if not after.types or (pair := (*before.parts, None, *after.parts)) in seen:
            continue
        seen.add(pair)
        changes += [f"{place}: {change}" for change in _of_value(before, after)]
        shared = before.types & after.types
        if "array" in shared:
            pending.append((f"{place}[]", before.under("items"), after.under("items")))
        if "object" in shared:
            old_fields, new_fields = before.fields(), after.fields()
            for name in old_fields | new_fields:
                field = jsontext.path_text(("_", name)).replace("_", place, 1)
                if name not in new_fields:
                    changes.append(f"{field}: was removed")
                    continue
                if name in before.required() and name not in after.required():
                    changes.append(f"{field}: is no longer required")
                if earlier := old_fields.get(name, before.other_fields()):
                    pending.append((field, earlier, new_fields[name]))
            pending.append((f"{place}.*", before.other_fields(), after.other_fields()))
    return changes


def _of_value(before: _Promise, after: _Promise) -> Iterator[str]:
    if not before.types:
        yield "is now allowed, and the old version refuses it"
        return
    if after.types - before.types:
        yield f"was {_named(before.types)}, and is now {_named(after.types)}"
    if not (shared := before.types & after.types):
        return
    old_options, new_options = before.options(), after.options()
    if old_options is not None and new_options is None:
        yield f"is no longer limited to {_listed(old_options)}"
    elif old_options is not None and new_options is not None and new_options - old_options:
        yield f"can now also be {_listed(new_options - old_options)}"
    for keywords, (types, sign) in _BOUNDS.items():
        old, new = before.bound(keywords, sign), after.bound(keywords, sign)
        if old and not shared.isdisjoint(types) and (new is None or new < old):
            if after.lists_only({keywords[old[1]]: sign * old[0]}):
                continue
            now = f"is now {keywords[new[1]]} {sign * new[0]}" if new else "was dropped"
            yield f"{keywords[old[1]]} {sign * old[0]} {now}"
    for keyword in _TO_KEEP:
        if not before.kept(keyword) <= after.kept(keyword):
            value = before.said(keyword)[0]
            named = f"{keyword} {shown(value)}" if isinstance(value, str) else keyword
            yield f"{named} {'has changed' if after.kept(keyword) else 'was dropped'}"
    yield from _in_rdf(before, after)


def _in_rdf(before: _Promise, after: _Promise) -> Iterator[str]:
    """Changes that leave the JSON alone, and still break queries."""
    typed = [each for each in after.said("format") if each in TYPED_FORMATS]
    if typed and not before.said("format"):
        yield f"now has the format {typed[0]}, so queries no longer see it as text"
    if (is_list := any(after.said("x-list"))) != any(before.said("x-list")):
        yield f"is {'now' if is_list else 'no longer'} an rdf:List (x-list), which queries read differently"


def _named(types: frozenset[str]) -> str:
    if types == _ALL_TYPES:
        return "anything"
    return " or ".join(sorted(types - {"integer"} if "number" in types else types))


def _listed(options: set[str]) -> str:
    return ", ".join(sorted(options)[:8]) + (", ..." if len(options) > 8 else "")
