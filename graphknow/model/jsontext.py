"""JSON in and out without loss: what cannot be kept exactly is refused by name."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from datetime import timedelta
from functools import lru_cache
from typing import Any, NoReturn

import orjson

from graphknow.errors import Invalid, LimitExceeded, shown
from graphknow.model import limits
from graphknow.model.iri import id_in

# orjson reads an integer past 64 bits as a float, so text that holds one starts with a space.
_HAS_BIG_INTEGER = b" "
TOO_DEEP = f"the JSON is nested deeper than the limit of {limits.NESTING} levels. Flatten it."
_BIGGEST = 10**limits.INTEGER_DIGITS
_QUOTED = 12
_NOT_JSON = {
    ("//", "/*", "#"): "JSON has no comments",
    ("```",): "A Markdown fence is no part of JSON",
    ("'", "“", "”"): 'JSON has only straight double quotes (")',
}


def dumps(value: Any, *, sort: bool = False) -> bytes:
    """Compact text, on one line, of a value that is known to be JSON."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort else None)
    except TypeError:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort)
        return _HAS_BIG_INTEGER + text.encode()


def loads(text: bytes) -> Any:
    """The value of text that `dumps` wrote."""
    return json.loads(text) if text.startswith(_HAS_BIG_INTEGER) else orjson.loads(text)


def capture(value: object, types: dict[str, str] | None = None) -> tuple[Any, bytes]:
    """A private copy of a caller's value as JSON, and its text. Refuses what would lose its value on the way.

    `types` gains the types that JSON cannot show, by the JSON pointer of each such value.
    """
    try:
        text = _within_limit(orjson.dumps(value))
        copy = orjson.loads(text)
        exact = copy == value
    except (TypeError, ValueError):
        exact = False
    if not exact:
        copy = _plain(value, (), [limits.RECORD_VALUES], {} if types is None else types)
        text = _within_limit(dumps(copy))
    return copy, text


def too_large() -> LimitExceeded:
    return LimitExceeded(f"the record is over the limit of {limits.RECORD_BYTES // 2**20} MiB. Split it.")


def _within_limit(text: bytes) -> bytes:
    if len(text) > limits.RECORD_BYTES:
        raise too_large()
    return text


def capture_fact(given: object) -> tuple[Any, bytes]:
    """As `capture`. The types of the payload's dates and decimals become the field `payload_types`."""
    types: dict[str, str] = {}
    fact, text = capture(given, types)
    if types and (own := {at[8:]: kind for at, kind in types.items() if at.startswith("/payload/")}):
        stated = fact.get("payload_types")
        return capture({**fact, "payload_types": own | (stated if type(stated) is dict else {})})
    return fact, text


@lru_cache(maxsize=8192)
def pointer_step(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def path_text(path: tuple[str | int, ...]) -> str:
    """A place in a JSON value as messages name it: payload.lines[2].price."""
    steps = (
        f"[{step}]" if isinstance(step, int) else f".{step if step.isidentifier() else shown(step, 40)}"
        for step in path
    )
    return "".join(steps).removeprefix(".") or "the record"


def _plain(value: object, path: tuple[str | int, ...], allowance: list[int], types: dict[str, str]) -> Any:
    if len(path) > limits.NESTING + 1:
        raise LimitExceeded(TOO_DEEP)
    allowance[0] -= 1
    if allowance[0] < 0:
        raise LimitExceeded(f"the record has over {limits.RECORD_VALUES:,} values. Split it.")
    if isinstance(value, Mapping):
        return {_key(key, path): _plain(item, (*path, key), allowance, types) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, (*path, index), allowance, types) for index, item in enumerate(value)]
    if value is None or isinstance(value, str | int | float):
        return _scalar(value, path)
    simpler, kind = _simplified(value, path)
    if kind:
        types["".join(pointer_step(str(step)) for step in path)] = kind
    return _plain(simpler, path, allowance, types)


def _key(key: object, path: tuple[str | int, ...]) -> str:
    if not isinstance(key, str):
        raise Invalid(f"{path_text(path)}: the key {shown(key)} is not text. JSON keys are strings.")
    return _text(key, path)


def _text(text: str, path: tuple[str | int, ...]) -> str:
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        raise Invalid(f"{path_text(path)}: {shown(text)} holds half a surrogate pair. Mend it.") from None


def _scalar(value: str | float | None, path: tuple[str | int, ...]) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _text(value, path)
    if isinstance(value, int):
        if abs(value) >= _BIGGEST:
            raise LimitExceeded(f"{path_text(path)}: over {limits.INTEGER_DIGITS:,} digits. Use a string.")
        return int(value)
    if not math.isfinite(value):
        raise Invalid(f"{path_text(path)}: {value} is not a JSON number. Use a finite one, or null.")
    return float(value)


def _simplified(value: object, path: tuple[str | int, ...]) -> tuple[Any, str | None]:
    from graphknow.model.values import simplified

    in_payload, id = path[:1] == ("payload",), id_in(value)
    if id is not value and not in_payload:
        return str(id), None
    if isinstance(value, timedelta) and path[:1] not in (("payload",), ("where",)):
        return value.total_seconds(), None
    simpler, kind = simplified(value)
    if simpler is value:
        cure = "Convert it to text, a number or a list" if id is value else 'Link to it as {"@id": its .id}'
        raise Invalid(f"{path_text(path)}: a {type(value).__name__} is not JSON. {cure}.")
    return simpler, kind


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise Invalid(f"the key {shown(key)} stands twice in one object. Keep one.")
            seen.add(key)
    return result


def _float(text: str) -> float:
    value = float(text)
    if len(text) > 16 or "e" in text or "E" in text:
        digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
        if math.isinf(value) or (digits and not value) or (len(digits) > 17 and not _prints(value, digits)):
            raise Invalid(f"the number {shown(text)} does not fit a double. Write it as a string.")
    return value


def _prints(value: float, digits: str) -> bool:
    """Whether `digits` are just this double, printed at more length than it needs."""
    return f"{abs(value):.{len(digits) - 1}e}".partition("e")[0].replace(".", "") == digits


def _integer(text: str) -> int:
    if len(text) > limits.INTEGER_DIGITS:
        raise LimitExceeded(f"an integer has over {limits.INTEGER_DIGITS:,} digits. Write it as a string.")
    return int(text)


def _constant(text: str) -> NoReturn:
    raise Invalid(f"{text} is not a JSON number. Use a finite one, or null.")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_float, parse_int=_integer, parse_constant=_constant
)


def parse_next(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start` in a user's text, and where it ends. Raises JSONDecodeError."""
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise LimitExceeded(TOO_DEEP) from None


def parse(text: str) -> Any:
    """The one value in a user's text."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise LimitExceeded(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise Invalid(
            f"broken JSON at line {error.lineno}, column {error.colno}: {problem(error)}."
        ) from None


def problem(error: json.JSONDecodeError) -> str:
    """What is wrong where the parser stopped, in the terms of what people save."""
    found = error.doc[error.pos : error.pos + _QUOTED].partition("\n")[0]
    if not error.doc.strip():
        return "It is empty"
    # Python points at the bracket up to 3.12, and at the comma since.
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if error.msg.startswith("Illegal trailing comma"):
        before, after = ",", after[1:].lstrip()
    if after.startswith(("}", "]")) and before.endswith(","):
        return f"A comma stands before {after[0]!r}"
    named = (cause for start, cause in _NOT_JSON.items() if found.startswith(start))
    cause = next(named, error.msg.removesuffix(" at").removesuffix(" starting"))
    return f"{cause}, at {found!r}" if found else cause
