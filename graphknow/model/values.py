"""Python's values as JSON, and back.

JSON has no dates and no decimals. So such a value is written as text or as a number, and its XSD type is
kept beside it by JSON pointer: in a fact, under `payload_types`.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from graphknow.errors import Invalid
from graphknow.model import limits
from graphknow.model.iri import compact

# Pydantic's own classes, such as URLs, are text in its JSON too.
_TEXT_MODULES = ("pydantic", "pydantic_core", "ipaddress")
_READERS: dict[str, Callable[[Any], object]] = {
    "date": date.fromisoformat,
    "date-time": datetime.fromisoformat,
    "time": time.fromisoformat,
    "duration": lambda text: timedelta(seconds=float(text.replace("PT", "").removesuffix("S"))),
    "decimal": lambda number: Decimal(str(number)),
}


def is_model(value: object) -> bool:
    """Whether it is an instance of a dataclass or of a Pydantic model."""
    return dataclasses.is_dataclass(type(value)) or hasattr(type(value), "model_dump")


def simplified(value: Any) -> tuple[Any, str | None]:
    """The value one step nearer to JSON, and the type that this step loses. An unknown one stays as it is."""
    library = type(value).__module__.partition(".")[0]
    if isinstance(value, Enum):
        return value.value, None
    if library == "numpy":
        return _from_numpy(value), None
    if isinstance(value, date | time):
        kind = "date-time" if isinstance(value, datetime) else "date" if isinstance(value, date) else "time"
        # pandas' missing time is a datetime that equals nothing.
        return (value.isoformat(), kind) if value == value else (None, None)
    if isinstance(value, timedelta):
        seconds, fraction = divmod(abs(value), timedelta(seconds=1))
        amount = f"{seconds}.{fraction.microseconds:06}".rstrip("0").removesuffix(".")
        return f"{'-' * (value < timedelta(0))}PT{amount}S", "duration"
    if isinstance(value, Decimal):
        return decimal_as_json(value), "decimal"
    if isinstance(value, set | frozenset):
        items = sorted(value, key=lambda item: (0, item) if type(item) in (int, float) else (1, str(item)))
        return items, None
    if isinstance(value, UUID | PurePath) or (library in _TEXT_MODULES and not is_model(value)):
        return str(value), None
    if hasattr(type(value), "model_dump"):
        return value.model_dump(by_alias=True, round_trip=True), None
    if is_model(value) and library != "graphknow":
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, None
    return value, None


def _from_numpy(value: Any) -> Any:
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    if kind is None or value.ndim:
        return value if kind is None else list(value)
    if kind == "f":
        # The shortest text that gives this number: item() makes 0.10000000149 of a 32-bit 0.1.
        return float(str(value))
    if kind in "mM" and value.dtype.name.endswith("s]"):
        value = value.astype(f"{kind}8[us]")
    return value.item()


def decimal_as_json(value: Decimal) -> float | str:
    """A JSON number, or text if no such number has all of its digits."""
    if not value.is_finite():
        return float("nan" if value.is_nan() else value)
    if abs(value.adjusted()) >= limits.INTEGER_DIGITS:
        return str(value)
    if int(value.as_tuple().exponent) >= 0:
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"


def restored(value: Any, hint: str | None) -> Any:
    """The Python value of one that `simplified` has typed."""
    try:
        return _READERS[hint](value) if hint in _READERS else value
    except (ValueError, TypeError, AttributeError, ArithmeticError):
        return value


def type_of_model(model: type, schemas: Iterable[tuple[str, Any]]) -> str:
    """Of types with their schemas, the one whose schema was made from the class. Else the class's name."""
    title = getattr(model, "model_config", {}).get("title") or model.__name__
    types = list({str(each): None for each, schema in schemas if schema.get("title") == title})
    if len(types) > 1:
        raise Invalid(
            f"type: {title} is the schema of {' and '.join(map(compact, types))}. Choose with type=."
        )
    return types[0] if types else model.__name__
