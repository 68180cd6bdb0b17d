"""A tool is a typed function, declared as an operation is, with its docstring written for the model.

Models send arguments loosely. What has one meaning is taken, and the rest gets the right form.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from graphknow.api import KnowledgeGraph, wire
from graphknow.api.operations import Parameter, parameters_of
from graphknow.declaration import Arg
from graphknow.errors import Denied, Invalid, nearest, shown
from graphknow.model import jsontext
from graphknow.model.limits import QUERY_MEMORY

# Well under the minute after which clients give up on a call.
QUERY_SECONDS = 20.0
MOST_OFFSET = 10_000

_NOTHING = ("null", "None", "undefined")
# A URL may hold a comma.
_COMMA = re.compile(r",(?:\s|(?=<?(?:urn:uuid:|iri://)))")

Json = dict[str, Any]
Effect = Literal["reads", "adds", "retires"]


@dataclass(frozen=True, slots=True)
class Session:
    """An agent's handle, and the seconds and bytes that one of its queries may take."""

    kg: KnowledgeGraph
    timeout: float = QUERY_SECONDS
    memory: int = QUERY_MEMORY

    def __post_init__(self) -> None:
        if self.kg.agent is None:
            raise Denied("MCP never runs as the operator. Use an agent's handle or token.")


class Hint(NamedTuple):
    """How models get a parameter wrong. `mistaken` has the names that they try for it.

    `prose` is text to keep as it came, and no name. `unset` is a word that is the same as no value.
    `if_empty` is the error for an empty value, where that would be unsafe to take for none.
    `items` is the schema of the objects in a list.
    """

    mistaken: str = ""
    prose: bool = False
    unset: str | None = None
    if_empty: str = ""
    items: Mapping[str, Any] | None = None


class BadCall(Invalid):
    """The call has the wrong form, so its error shows an example."""


GO_ON = 'From the "more" of a reply.'
NEXT_PAGE = Hint("skip start cursor page")
Offset = Annotated[int, Arg(GO_ON, bounds=(0, MOST_OFFSET)), NEXT_PAGE]
Id = Annotated[str, Arg("A fact's or document's id, from a reply."), Hint("fact_id fact iri uri")]
HoldingGraph = Annotated[str | None, Arg("Only if an error asks for it.")]
Infer = Annotated[bool | None, Arg("Apply rules.")]
History = Annotated[bool | None, Arg("Include retired facts too.")]


@dataclass(frozen=True, slots=True)
class Tool:
    """`run` takes a Session and the arguments. It gives JSON, or text that is safe as it is."""

    name: str
    title: str
    effect: Effect
    description: str
    examples: tuple[Json, ...]
    parameters: Mapping[str, Parameter]
    run: Callable[..., Json | str]
    idempotent: bool

    def schema(self) -> Json:
        """It has no `additionalProperties`, on which google-genai fails. `arguments` refuses other names."""
        return {
            "type": "object",
            "properties": {name: _schema(each) for name, each in self.parameters.items()},
            "required": [name for name, each in self.parameters.items() if each.required],
        }

    def arguments(self, given: Mapping[str, Any]) -> Json:
        """Without those that are null or empty. All faults are told at once."""
        unknown = [name for name, value in given.items() if value is not None and name not in self.parameters]
        faults, arguments = self._unknown(unknown), {}
        for name, parameter in self.parameters.items():
            try:
                if (value := _loosened(parameter, given.get(name))) is not None:
                    arguments[name] = wire.checked(parameter, value)
                elif parameter.required and not unknown:
                    faults.append(f"{name} is missing. {parameter.help}")
            except Invalid as error:
                faults.append(f"{name}: {str(error).removeprefix(name + ': ')}")
        if faults:
            raise BadCall(" ".join(faults))
        return arguments

    def _unknown(self, names: list[str]) -> list[str]:
        meanings = {
            word: name for name, each in self.parameters.items() for word in _hint(each).mistaken.split()
        }
        meanings |= {name: name for name in self.parameters}
        meant = {name: meanings.get(nearest(name[:64], meanings, 0.75) or "") for name in names[:5]}
        faults = [
            f"{self.name} has no argument {shown(name)}." + (f" Use {right}." if right else "")
            for name, right in meant.items()
        ]
        if None in meant.values():
            faults.append(f"It takes {', '.join(self.parameters)}.")
            holder = next((name for name in ("payload", "where") if name in self.parameters), None)
            faults += [f"Fields of a fact's own go inside {holder}."] if holder else []
        return faults


def tool(
    title: str,
    effect: Effect,
    *examples: Json,
    idempotent: bool = False,
    filters: Mapping[str, Parameter | None] | None = None,
) -> Callable[[Callable[..., Json | str]], Tool]:
    """`filters` rewords those of the table of filters, or with None leaves one out."""

    def declare(run: Callable[..., Json | str]) -> Tool:
        parameters = {}
        for name, declared in parameters_of(run).items():
            if each := (filters or {}).get(name, declared):
                # A time or a duration may be a number too, but one form is easier on a model.
                is_text = str in each.types and not {bool, list, dict} & set(each.types)
                parameters[name] = each._replace(types=(str,)) if is_text else each
        description = " ".join((inspect.getdoc(run) or "").split())
        return Tool(run.__name__, title, effect, description, examples, parameters, run, idempotent)

    return declare


def _hint(parameter: Parameter) -> Hint:
    return next((each for each in reversed(parameter.extras) if isinstance(each, Hint)), Hint())


def _schema(parameter: Parameter) -> Json:
    """One that stays usable in the strict modes of Anthropic and OpenAI.

    They close an object that lists no properties, so it may come as text. OpenAI also requires every
    argument, so one that has neither a default nor an empty value may be null.
    """
    schema = wire.schema(parameter)
    description = schema.pop("description")
    if dict in parameter.types:
        description += " It may be JSON in a string."
        return {"anyOf": [schema, {"type": "string"}], "description": description}
    if items := _hint(parameter).items:
        schema["items"] = items
    has_no_empty = parameter.choices or _hint(parameter).if_empty or int in parameter.types
    if has_no_empty and not parameter.required and parameter.default is None:
        schema = {"anyOf": [schema, {"type": "null"}]}
    return schema | {"description": description}


def _loosened(parameter: Parameter, given: Any) -> Any:
    """What the model meant, or None for nothing. What cannot be mended is left for the check to refuse."""
    hint, types = _hint(parameter), parameter.types
    if given in (None, hint.unset) or (given in _NOTHING and not (parameter.required or hint.prose)):
        return None
    if _is_empty(given):
        value = None
    elif list in types:
        value = _names(given)
    elif dict in types:
        value = jsontext.parse(given) if isinstance(given, str) and given.lstrip().startswith("{") else given
    elif types == (str,):
        value = _text(given) if hint.prose else read_name(given)
    else:
        value = given if str in types else _unquoted(given, types)
    if _is_empty(value):
        if hint.if_empty:
            raise Invalid(hint.if_empty)
        return None
    return value.lower() if parameter.choices and isinstance(value, str) else value


def _is_empty(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value in (None, [], {})


def _text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


def read_name(value: Any) -> Any:
    """It may come as a reply showed it: in SPARQL's angle brackets, or as a link."""
    if isinstance(value, dict) and value.keys() == {"@id"}:
        value = value["@id"]
    name = _text(value[0] if isinstance(value, list) and len(value) == 1 else value)
    return re.sub(r"\A<(\w+:[^<>\0- ]*)>\Z", r"\1", name.strip()) if isinstance(name, str) else value


def _names(value: Any) -> list[Any]:
    if isinstance(value, str):
        value = jsontext.parse(value) if value.lstrip().startswith("[") else _COMMA.split(value)
    names = map(read_name, value if isinstance(value, list) else [value])
    return [name for name in names if name not in (None, "")]


def _unquoted(given: Any, types: tuple[type, ...]) -> Any:
    value = given
    if isinstance(given, str):
        with suppress(Invalid):
            value = jsontext.parse(given.lower())
    return bool(value) if bool in types and value in (0, 1) else value
