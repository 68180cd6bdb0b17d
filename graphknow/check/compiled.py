"""One JSON Schema, compiled with no way out to the network or the disk."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import jsonschema_rs
from jsonschema_rs import ValidationError

from graphknow.errors import Invalid, LimitExceeded, did_you_mean, nearest, shown
from graphknow.model import jsontext, limits

if TYPE_CHECKING:
    from graphknow.check.outline import Subschema

_TYPED_FORMATS = ("date-time", "date", "iri")
_MOST_ERRORS = 3
_FEW_VALUES = 2000
_REPEATS_FOR_ERRORS = 10_000
_REPEATS_FOR_HINTS = 300_000
_REFERENCE = re.compile(rb'"\$(?:ref|dynamicRef|recursiveRef)":')
_FORMAT_EXAMPLES = {"date-time": "2027-01-04T10:00:00Z", "date": "2027-01-04", "iri": "iri://entity/acme"}


def count_values(value: object, depth: int = 1) -> int:
    """Also refuses deep nesting: the validator recurses in native code, where that ends the process."""
    if depth > limits.NESTING:
        raise LimitExceeded(
            f"the JSON is nested deeper than the limit of {limits.NESTING} levels. Flatten it."
        )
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
            f'"format":"{name}"'.encode() in text for name in _TYPED_FORMATS
        )

    @cached_property
    def outline(self) -> Subschema:
        from graphknow.check.outline import outline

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
            elif said in _TYPED_FORMATS and entry["schemaLocation"].endswith("/format"):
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
