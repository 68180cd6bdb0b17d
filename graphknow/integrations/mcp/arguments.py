"""Reads arguments as models send them. What has one meaning is taken, and the rest gets the right form."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from graphknow.errors import Invalid, nearest, shown
from graphknow.integrations.mcp.tool import Json, Kind, Parameter, Tool
from graphknow.model import jsontext

_NOTHING = ("null", "None", "undefined")
# A URL may hold a comma.
_COMMA = re.compile(r",(?:\s|(?=<?(?:urn:uuid:|iri://)))")


class BadCall(Invalid):
    """The call has the wrong form, so its error shows an example."""


def read(tool: Tool, given: Mapping[str, Any]) -> Json:
    """Every parameter by name. One that is null or empty has its default. All faults are told at once."""
    stated = {name: value for name, value in given.items() if value is not None}
    faults, arguments = _unknown(tool, [name for name in stated if name not in tool.parameters]), {}
    is_misspelt = bool(faults)
    for name, parameter in tool.parameters.items():
        try:
            value = _value(parameter, stated.get(name))
        except Invalid as error:
            faults.append(f"{name}: {error}")
            continue
        if value is None and parameter.required and not is_misspelt:
            faults.append(f"{name} is missing. {parameter.description}")
        arguments[name] = parameter.default if value is None else value
    if faults:
        raise BadCall(" ".join(faults))
    return arguments


def _unknown(tool: Tool, names: list[str]) -> list[str]:
    meanings = {word: name for name, each in tool.parameters.items() for word in each.mistaken.split()}
    meanings |= {name: name for name in tool.parameters}
    meant = {name: meanings.get(nearest(name[:64], meanings, 0.75) or "") for name in names[:5]}
    faults = [
        f"{tool.name} has no argument {shown(name)}." + (f" Use {right}." if right else "")
        for name, right in meant.items()
    ]
    if None in meant.values():
        faults.append(f"It takes {', '.join(tool.parameters)}.")
        holder = next((name for name in ("payload", "where") if name in tool.parameters), None)
        faults += [f"Fields of a fact's own go inside {holder}."] if holder else []
    return faults


def _value(parameter: Parameter, given: Any) -> Any:
    is_prose = parameter.required or parameter.kind == "text"
    if given in (None, parameter.unset) or (given in _NOTHING and not is_prose):
        return None
    value: Any = None if _is_empty(given) else _READERS[parameter.kind](given)
    if _is_empty(value):
        if parameter.if_empty:
            raise Invalid(parameter.if_empty)
        return None
    if parameter.choices:
        return _choice(value.lower(), parameter.choices)
    if parameter.bounds and not parameter.bounds[0] <= value <= parameter.bounds[1]:
        raise Invalid("{} is not from {} to {}.".format(shown(value), *parameter.bounds))
    return value


def _is_empty(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value in (None, [], {})


def _choice(value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise Invalid(f"{shown(value)} is not one of {', '.join(choices)}.")
    return value


def _text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise Invalid(f"expected a string, not {shown(value)}.")
    return str(value)


def read_name(value: Any) -> str:
    """It may come as a reply showed it: in SPARQL's angle brackets, or as a link."""
    if isinstance(value, dict) and value.keys() == {"@id"}:
        value = value["@id"]
    name = _text(value[0] if isinstance(value, list) and len(value) == 1 else value).strip()
    return name[1:-1] if re.fullmatch(r"<\w+:[^<>\s]*>", name) else name


def _names(value: Any) -> list[str]:
    if isinstance(value, str):
        value = jsontext.parse(value) if value.lstrip().startswith("[") else _COMMA.split(value)
    items = value if isinstance(value, list) else [value]
    return list(filter(None, (read_name(item) for item in items if item is not None)))


def _scalar(value: object) -> object:
    if not isinstance(value, str | int | float):
        raise Invalid(f"expected one string, number or boolean, not {shown(value)}.")
    return value


def _object(value: object) -> Json:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = jsontext.parse(value)
    if not isinstance(value, dict):
        raise Invalid(f"expected a JSON object, not {shown(value)}.")
    return value


def _unquoted(value: object) -> object:
    if isinstance(value, str):
        with suppress(Invalid):
            return jsontext.parse(value.lower())
    return value


def _number(given: object) -> float:
    value = _unquoted(given)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Invalid(f"expected a number, not {shown(given)}.")
    return value


def _integer(given: object) -> int:
    if (value := _number(given)) % 1:
        raise Invalid(f"expected a whole number, not {shown(given)}.")
    return int(value)


def _boolean(given: object) -> bool:
    if (value := _unquoted(given)) not in (True, False):
        raise Invalid(f"expected true or false, not {shown(given)}.")
    return bool(value)


_READERS: dict[Kind, Callable[[Any], Any]] = {
    "text": _text,
    "name": read_name,
    "names": _names,
    "value": _scalar,
    "object": _object,
    "number": _number,
    "integer": _integer,
    "boolean": _boolean,
}
