"""What a tool is: its words for the model, its parameters, and the function behind it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from graphknow.api import KnowledgeGraph
from graphknow.errors import Denied
from graphknow.model.limits import QUERY_MEMORY

# Well under the minute after which clients give up on a call.
QUERY_SECONDS = 20.0

Json = dict[str, Any]
Kind = Literal["text", "name", "names", "value", "object", "number", "integer", "boolean"]

_SCHEMAS: dict[Kind, Json] = {
    "text": {"type": "string"},
    "name": {"type": "string"},
    "names": {"type": "array", "items": {"type": "string"}},
    "value": {"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]},
    "object": {"type": "object", "additionalProperties": True},
    "number": {"type": "number"},
    "integer": {"type": "integer"},
    "boolean": {"type": "boolean"},
}


@dataclass(frozen=True, slots=True)
class Session:
    """An agent's handle, and the seconds and bytes that one of its queries may take."""

    kg: KnowledgeGraph
    timeout: float = QUERY_SECONDS
    memory: int = QUERY_MEMORY

    def __post_init__(self) -> None:
        if self.kg.agent is None:
            raise Denied("MCP never runs as the operator. Use an agent's handle or token.")


@dataclass(frozen=True, slots=True)
class Parameter:
    """`mistaken` has the names that models try for it, and `unset` a word that is the same as no value.

    `if_empty` is the error for an empty value, where that would be unsafe to take for none.
    """

    kind: Kind
    description: str
    required: bool = False
    default: Any = None
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    mistaken: str = ""
    unset: str | None = None
    if_empty: str = ""

    def schema(self) -> Json:
        return {
            **_SCHEMAS[self.kind],
            "description": self.description,
            **({"enum": list(self.choices)} if self.choices else {}),
            **({"minimum": self.bounds[0], "maximum": self.bounds[1]} if self.bounds else {}),
            **({} if self.default is None else {"default": self.default}),
        }


@dataclass(frozen=True, slots=True)
class Tool:
    """`run` takes a Session and every parameter by name. It gives JSON, or text that is safe as it is."""

    name: str
    title: str
    effect: Literal["reads", "adds", "retires"]
    description: str
    examples: tuple[Json, ...]
    parameters: Mapping[str, Parameter]
    run: Callable[..., Json | str]
    idempotent: bool = False

    def schema(self) -> Json:
        return {
            "type": "object",
            "properties": {name: parameter.schema() for name, parameter in self.parameters.items()},
            "required": [name for name, parameter in self.parameters.items() if parameter.required],
            "additionalProperties": False,
        }


MOST_OFFSET = 10_000
OFFSET = Parameter(
    "integer",
    'Where to go on from, when a reply has "more".',
    default=0,
    bounds=(0, MOST_OFFSET),
    mistaken="skip start cursor page",
)
ID = Parameter(
    "name",
    "The id of a fact or document, exactly as a reply gave it.",
    required=True,
    mistaken="fact_id fact iri uri",
)
HOLDING_GRAPH = Parameter("name", "Only if an error says that several graphs hold the id: which one.")
HISTORY = Parameter("boolean", "Include deprecated facts: retracted, superseded, expired or outvoted.")
