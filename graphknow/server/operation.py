"""One row of the table of routes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal

from graphknow.api import KnowledgeGraph
from graphknow.features.engine import Caller
from graphknow.server.kinds import KINDS, Kind


@dataclass(frozen=True)
class Operation:
    """`kg.shares.create` at /api/shares/create. It takes just the arguments that are named here.

    `through` takes the place of the library's method, and gets the handle first. `form` is how it goes
    over the wire: JSON both ways, a query for the pool, a file in or out, or a stream.
    """

    name: str
    arguments: str
    reads: bool
    through: Callable[..., Any] | None = None
    form: Literal["json", "query", "upload", "download", "events"] = "json"
    odd_kinds: dict[str, Kind] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return "/api/" + self.name.replace(".", "/")

    @property
    def methods(self) -> tuple[str, ...]:
        if self.form == "events":
            return ("GET",)
        return ("GET", "POST") if self.reads else ("POST",)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        names = self.arguments.split() + ["as_of"] * (self.reads and self.form != "events")
        return {name: self.odd_kinds.get(name) or KINDS[name] for name in names}

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return self.through or attrgetter(self.name)(KnowledgeGraph(_NOBODY))

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Of the arguments that the function names. Those that have none have `inspect.Parameter.empty`."""
        parameters = inspect.signature(self._function).parameters
        return {name: parameters[name].default for name in self.kinds if name in parameters}

    @cached_property
    def required(self) -> list[str]:
        return [name for name, default in self.defaults.items() if default is inspect.Parameter.empty]

    @property
    def description(self) -> str:
        return inspect.getdoc(self._function) or ""

    @property
    def usage(self) -> str:
        """`get(id, graph?, as_of?)`."""
        return f"{self.name}({', '.join(name + '?' * (name not in self.required) for name in self.kinds)})"

    def call(self, kg: KnowledgeGraph, arguments: dict[str, Any], *more: Any) -> Any:
        if self.through:
            return self.through(kg, *more, **arguments)
        return attrgetter(self.name)(kg)(**arguments)


# A handle for it shows the methods, and is never called.
_NOBODY = Caller(None)  # type: ignore[arg-type]
