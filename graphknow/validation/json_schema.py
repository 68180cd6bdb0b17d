"""One JSON Schema, compiled with no way out to the network or the disk, and its graph of subschemas."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import jsonschema_rs
from jsonschema_rs import Resolver, ValidationError

from graphknow.errors import Invalid, LimitExceeded, did_you_mean, nearest, shown
from graphknow.model import jsontext, limits
from graphknow.model.declarations import check_declaration
from graphknow.model.iteration import closure

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_SAME_VALUE = (*REFERENCES, "allOf", "anyOf", "oneOf", "not", "if", "then", "else", *_BY_NAME[2:])
_ANY_FIELD = ("patternProperties", "unevaluatedProperties", "propertyNames")
_ANY_ITEM = ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains")
_HOLDERS = frozenset({"properties", "additionalProperties", *_SAME_VALUE, *_ANY_FIELD, *_ANY_ITEM})
_WITH_EFFECT = [
    "$ref", "$defs", "$schema", "type", "enum", "const", "format", "pattern", "properties",
    "patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames", "required",
    "dependentRequired", "dependentSchemas", "minProperties", "maxProperties", "items", "prefixItems",
    "additionalItems", "unevaluatedItems", "contains", "minContains", "maxContains", "minItems", "maxItems",
    "uniqueItems", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "multipleOf", "allOf", "anyOf", "oneOf", "x-list", "x-exclusive", "x-key", "x-interval",
]  # fmt: skip
TYPED_FORMATS = ("date-time", "date", "iri")
_MOST_ERRORS = 3
_FEW_VALUES = 2000
_REPEATS_FOR_ERRORS = 10_000
_REPEATS_FOR_HINTS = 300_000
_REFERENCE = re.compile(rb'"\$(?:ref|dynamicRef|recursiveRef)":')
_FORMAT_EXAMPLES = {"date-time": "2027-01-04T10:00:00Z", "date": "2027-01-04", "iri": "iri://entity/acme"}


class Subschema:
    """`parts` holds the subschemas under each keyword, by name or position; a lone one under None."""

    def __init__(self, schema: object) -> None:
        self.keywords: dict[str, Any] = schema if isinstance(schema, dict) else {}
        self.allows_nothing = schema is False
        self.parts: dict[str, dict[str | int | None, Subschema]] = {}

    def under(self, *keywords: str) -> list[Subschema]:
        return [part for key in keywords if key in self.parts for part in self.parts[key].values()]

    def all(self) -> list[Subschema]:
        return closure([self], lambda each: each.under(*each.parts))

    @cached_property
    def _same_value(self) -> list[Subschema]:
        return self.under(*_SAME_VALUE)

    def check_references(self) -> None:
        """Refuses references that go round, or on and on, without going into the value."""
        heights: dict[Subschema, int] = {}

        def height(subschema: Subschema, way: tuple[Subschema, ...]) -> int:
            if subschema in way:
                raise Invalid("a $ref leads back to itself without going into a field or item. Take it out.")
            if len(way) + heights.get(subschema, 0) > limits.NESTING:
                raise LimitExceeded(
                    f"over {limits.NESTING} references lead one to another. Shorten the chain."
                )
            if subschema not in heights:
                below = [height(part, (*way, subschema)) for part in subschema._same_value]
                heights[subschema] = 1 + max(below, default=0)
            return heights[subschema]

        for each in self.all():
            height(each, ())

    def repeats_over(self, limit: int, value: object) -> bool:
        """Whether following every branch applies subschemas again to the same values over `limit` times."""
        seen: set[tuple[Subschema, object]] = set()
        pending: list[tuple[Subschema, object, Any]] = [(self, None, value)]
        while pending and limit >= 0:
            subschema, place, value = pending.pop()
            if (subschema, place) in seen:
                limit -= 1
            seen.add((subschema, place))
            if subschema.parts:
                pending += [(part, place, value) for part in subschema._same_value]
                pending += [(part, (id(value), key), value[key]) for part, key in subschema._inside(value)]
        return limit < 0

    def _inside(self, value: object) -> Iterator[tuple[Subschema, Any]]:
        """The subschemas that may apply to each field or item."""
        if isinstance(value, dict):
            named, always = self.parts.get("properties", {}), self.under(*_ANY_FIELD)
            others = always + self.under("additionalProperties")
            for key in value:
                yield from [(part, key) for part in ([named[key], *always] if key in named else others)]
        elif isinstance(value, list):
            for keyword in self.parts.keys() & _ANY_ITEM:
                for position, part in self.parts[keyword].items():
                    indexes = range(len(value))
                    chosen = indexes[position : position + 1] if isinstance(position, int) else indexes
                    yield from [(part, index) for index in chosen]


def outline(resolver: Resolver) -> Subschema:
    """The outline of the schema at the resolver's base."""
    targets: dict[tuple[str, str], Subschema] = {}
    pending: list[tuple[Subschema, Resolver]] = []

    def follow(resolver: Resolver, reference: str) -> Subschema:
        key = resolver.base_uri, reference
        if key not in targets:
            found = resolver.lookup(reference)
            targets[key] = Subschema(found.contents)
            pending.append((targets[key], found.resolver))
        return targets[key]

    root = follow(resolver, "#")
    while pending:
        subschema, resolver = pending.pop()
        for keyword, held in subschema.keywords.items():
            if keyword in REFERENCES and isinstance(held, str):
                subschema.parts[keyword] = {None: follow(resolver, held)}
            elif keyword in _HOLDERS:
                parts = subschema.parts[keyword] = {
                    key: Subschema(each) for key, each in _held(keyword, held)
                }
                pending += [(part, _resolver_in(part, resolver)) for part in parts.values()]
    return root


def _held(keyword: str, held: object) -> list[tuple[str | int | None, object]]:
    if isinstance(held, list):
        return list(enumerate(held))
    return list(held.items()) if keyword in _BY_NAME and isinstance(held, dict) else [(None, held)]


def _resolver_in(subschema: Subschema, resolver: Resolver) -> Resolver:
    own = subschema.keywords.get("$id")
    return resolver.lookup(own).resolver if isinstance(own, str) and not own.startswith("#") else resolver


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


def count_values(value: object, depth: int = 1) -> int:
    """Also refuses deep nesting: the validator recurses in native code, where that ends the process."""
    if depth > limits.NESTING:
        raise LimitExceeded(jsontext.TOO_DEEP)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    count = len(items)
    for item in items:
        if type(item) is dict or type(item) is list:
            count += count_values(item, depth + 1)
    return count


class CompiledSchema:
    def __init__(self, iri: str, schema: dict[str, Any], known: Mapping[str, Any], title: str) -> None:
        """`known` holds the schemas that `$ref` may name; `title` is what messages call this one."""
        count_values(schema)
        self._iri, self._title = iri, title
        # The other schemas that it refers to.
        self.uses: dict[str, Any] = {}
        self._known = known
        self._missing: str | None = None
        self._schema = _placed(schema, iri)
        self._has_references = _REFERENCE.search(jsontext.dumps(schema)) is not None
        try:
            if self._has_references:
                self.outline.check_references()
            self._validator = jsonschema_rs.validator_for(
                self._schema, validate_formats=True, retriever=self._retrieve, base_uri=iri, mask="the value"
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise self._malformed(error) from None
        text = jsontext.dumps([schema, *self.uses.values()])
        self._gives_hints = b'"x-list"' in text or any(
            f'"format":"{name}"'.encode() in text for name in TYPED_FORMATS
        )

    @cached_property
    def outline(self) -> Subschema:
        registry = jsonschema_rs.Registry([(self._iri, self._schema)], retriever=self._retrieve)
        return outline(registry.resolver(self._iri))

    def _retrieve(self, uri: str) -> Any:
        if uri not in self._known:
            self._missing = uri
        return self.uses.setdefault(uri, _placed(self._known[uri], uri))

    def _malformed(self, error: Exception) -> Invalid:
        if self._missing:
            return Invalid(
                f"it refers to {shown(self._missing, 200)}, which is not registered. "
                "Schemas are never fetched: add that one first."
            )
        path = tuple(getattr(error, "instance_path", ()))
        where = f" at {jsontext.path_text(path)}" if path else ""
        cause = _short(getattr(error, "message", str(error)))
        if path[-1:] == ("type",) and isinstance(given := getattr(error, "instance", None), str):
            cause = f"{shown(given)} is not one of object, array, string, number, integer, boolean, null"
        return Invalid(f"not a valid JSON Schema{where}: {cause}. Correct the schema.")

    def check(self, payload: dict[str, Any]) -> dict[str, str]:
        """The hints for the expansion, by JSON pointer. Raises Invalid if the payload does not fit."""
        size = count_values(payload)
        if not self._validator.is_valid(payload):
            raise Invalid(self._refusal(payload, size))
        if not self._gives_hints:
            return {}
        if self._repeats_over(_REPEATS_FOR_HINTS, payload):
            raise LimitExceeded(
                f"payload: {self._title} has too many ways to read it to tell its dates, links and lists. "
                "Nest it less deeply, or give the schema fewer recursive alternatives."
            )
        return dict(self._hints(payload))

    def _repeats_over(self, limit: int, payload: dict[str, Any]) -> bool:
        """The verdict is always quick, but errors and annotations follow every reference anew."""
        return self._has_references and self.outline.repeats_over(limit, payload)

    def _refusal(self, payload: dict[str, Any], size: int) -> str:
        if self._repeats_over(_REPEATS_FOR_ERRORS, payload):
            return (
                f"payload: fits none of the forms that {self._title} allows, and they are too many to tell "
                "which was meant. Check its nested objects one by one."
            )
        errors: list[ValidationError] = []
        try:
            # Asking for more than the first error makes the validator build them all.
            if size > _FEW_VALUES:
                self._validator.validate(payload)
            errors += islice(self._validator.iter_errors(payload), _MOST_ERRORS)
        except ValidationError as error:
            errors.append(error)
        first, *others = (problem for error in errors for problem in _problems(error))
        also = "".join(f" Also {field}: {problem}." for field, problem, _ in others[: _MOST_ERRORS - 1])
        return f"{first[0]}: {first[1]} ({self._title}). {first[2]}{also}"

    def _hints(self, payload: dict[str, Any]) -> Iterator[tuple[str, str]]:
        for entry in self._validator.evaluate(payload).annotations():
            said = entry["annotations"]
            if isinstance(said, dict) and said.get("x-list") is True:
                yield entry["instanceLocation"], "list"
            elif said in TYPED_FORMATS and entry["schemaLocation"].endswith("/format"):
                yield entry["instanceLocation"], str(said)


def _placed(schema: dict[str, Any], iri: str) -> dict[str, Any]:
    """With its full IRI in place of a relative $id."""
    own = schema.get("$id")
    return {**schema, "$id": str(iri)} if isinstance(own, str) and ":" not in own else schema


def _short(text: str) -> str:
    text = text if text.isprintable() else repr(text)[1:-1]
    return text if len(text) <= 240 else text[:237] + "..."


def _problems(error: ValidationError) -> Iterator[tuple[str, str, str]]:
    """The field, what is wrong with it, and the cure."""
    path = ("payload", *error.instance_path)
    details = error.kind.as_dict()
    keyword = error.kind.name
    if keyword == "required" and isinstance(error.instance, dict):
        name = details["property"]
        near = nearest(name, islice(error.instance, 200))
        cure = f"Add it, or rename {shown(near)}." if near else "Add it."
        yield jsontext.path_text((*path, name)), "is required but missing", cure
    elif keyword in ("additionalProperties", "unevaluatedProperties"):
        for name in details["unexpected"][:_MOST_ERRORS]:
            yield jsontext.path_text((*path, name)), "is not a field that the schema allows", "Remove it."
    elif keyword in ("anyOf", "oneOf") and (meant := _meant_branch(error)):
        yield from _problems(meant)
    else:
        cure = "Correct the value."
        if keyword == "format" and details["format"] in _FORMAT_EXAMPLES:
            cure = f"Write it like {_FORMAT_EXAMPLES[details['format']]}."
        elif keyword == "enum" and isinstance(error.instance, str):
            options = (option for option in details["options"] if isinstance(option, str))
            cure = _short(did_you_mean(error.instance[:100], options).strip()) or "Use one of them."
        problem = _short(error.message).replace("the value", shown(error.instance, 60), 1)
        yield jsontext.path_text(path), problem, cure


def _meant_branch(error: ValidationError) -> ValidationError | None:
    """The first error of the only alternative that is of the value's type, as in "a string or null"."""
    branches: list[list[ValidationError]] = getattr(error.kind, "context", [])
    fitting = [
        branch[0]
        for branch in branches
        if branch
        and not any(e.kind.name == "type" and e.instance_path == error.instance_path for e in branch)
    ]
    return fitting[0] if len(fitting) == 1 else None
