"""`to_json()` for results that are dataclasses."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from graphknow.model.jsonout import iso


class Result:
    """Its JSON has its public fields, and the properties that `_derived` names."""

    __slots__ = ()
    _derived: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        names = (*getattr(self, "__dataclass_fields__", ()), *self._derived)
        return {name: _plain(getattr(self, name)) for name in names if not name.startswith("_")}


def _plain(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    if hasattr(value, "_asdict"):
        return {name: _plain(item) for name, item in value._asdict().items()}
    if isinstance(value, datetime):
        return iso(value)
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value
