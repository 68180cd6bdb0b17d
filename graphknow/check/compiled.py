"""One JSON Schema, compiled with no way out to the network or the disk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError

from graphknow.errors import Invalid, LimitExceeded, did_you_mean, nearest, shown
from graphknow.model import jsontext, limits

_TYPED_FORMATS = ("date-time", "date", "iri")
_MOST_ERRORS = 3
_FORMAT_EXAMPLES = {"date-time": "2027-01-04T10:00:00Z", "date": "2027-01-04", "iri": "iri://entity/acme"}


def check_nesting(value: object, depth: int = 1) -> None:
    """The validator recurses in native code, where too deep a value ends the process."""
    if depth > limits.NESTING:
        raise LimitExceeded(
            f"the JSON is nested deeper than the limit of {limits.NESTING} levels. Flatten it."
        )
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        if isinstance(item, dict | list):
            check_nesting(item, depth + 1)


class CompiledSchema:
    def __init__(self, iri: str, schema: dict[str, Any], known: Mapping[str, Any], title: str) -> None:
        """`known` holds the schemas that `$ref` may name; `title` is what messages call this one."""
        check_nesting(schema)
        self._title = title
        self.uses: dict[str, Any] = {}
        missing: list[str] = []

        def retrieve(uri: str) -> Any:
            if uri not in known:
                missing.append(uri)
            return self.uses.setdefault(uri, known[uri])

        try:
            self._validator = jsonschema_rs.validator_for(
                schema, validate_formats=True, retriever=retrieve, base_uri=iri, mask="the value"
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            if missing:
                raise Invalid(
                    f"it refers to {shown(missing[0], 200)}, which is not registered. "
                    "Schemas are never fetched: add that one first."
                ) from None
            path = tuple(getattr(error, "instance_path", ()))
            where = f" at {jsontext.path_text(path)}" if path else ""
            cause = _short(getattr(error, "message", str(error)))
            raise Invalid(f"not a valid JSON Schema{where}: {cause}. Correct the schema.") from None
        text = jsontext.dumps([schema, *self.uses.values()])
        self._gives_hints = b'"x-list"' in text or any(
            f'"format":"{name}"'.encode() in text for name in _TYPED_FORMATS
        )

    def check(self, payload: dict[str, Any]) -> dict[str, str]:
        """The hints for the expansion, by JSON pointer. Raises Invalid if the payload does not fit."""
        check_nesting(payload)
        if not self._validator.is_valid(payload):
            errors = list(islice(self._validator.iter_errors(payload), _MOST_ERRORS))
            first, *others = (problem for error in errors for problem in _problems(error))
            also = "".join(f" Also {field}: {problem}." for field, problem, _ in others[: _MOST_ERRORS - 1])
            raise Invalid(f"{first[0]}: {first[1]} ({self._title}). {first[2]}{also}")
        return dict(self._hints(payload)) if self._gives_hints else {}

    def _hints(self, payload: dict[str, Any]) -> Iterator[tuple[str, str]]:
        for entry in self._validator.evaluate(payload).annotations():
            said = entry["annotations"]
            if isinstance(said, dict) and said.get("x-list") is True:
                yield entry["instanceLocation"], "list"
            elif said in _TYPED_FORMATS and entry["schemaLocation"].endswith("/format"):
                yield entry["instanceLocation"], str(said)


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
