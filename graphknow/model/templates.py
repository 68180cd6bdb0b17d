"""A SPARQL template: a query under a comment that gives its purpose and parameters.

# The live facts of one agent.
# @param agent agent Who produced them.
# @param since time? Only those stamped at or after this time.
# @history
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile
from typing import Any

from graphknow.errors import Invalid, QueryError, did_you_mean, shown
from graphknow.model import jsontext
from graphknow.model.context import AGENT, ENTITY, FIELD, TYPE
from graphknow.model.iri import graph_iri, resolve
from graphknow.model.result import Result
from graphknow.model.times import parse_moment, to_datetime

_NAMESPACES = {"iri": ENTITY, "entity": ENTITY, "agent": AGENT, "type": TYPE, "field": FIELD}
KINDS = (*_NAMESPACES, "graph", "time", "text", "number", "value")
_PARAMETER = re.compile(r"@param\s+[?$]?(\w+)\s+([a-z]+)(\??)(?:\s+(.*))?")
# `run` takes parameters as keywords, beside these.
_RESERVED = ("self", "template")


@dataclass(frozen=True, slots=True)
class Parameter(Result):
    """`kind` says how a value is read: as a short name in some namespace, a time, text or a number."""

    name: str
    kind: str
    required: bool
    description: str

    def read(self, value: Any, agent: str | None, now: int) -> object:
        """The value as what a query binds."""
        field = f"parameter {self.name}"
        if isinstance(value, list | tuple | set | frozenset):
            return [self.read(each, agent, now) for each in value]
        if self.kind in _NAMESPACES:
            return resolve(value, _NAMESPACES[self.kind], field)
        if self.kind == "graph":
            return graph_iri(value, agent)
        if self.kind == "time":
            return to_datetime(parse_moment(value, field, now, end_of_day=self.name == "until"))
        if self.kind == "number":
            return _number(value, field)
        if self.kind == "text" and not isinstance(value, str):
            raise Invalid(f"{field}: expected text, not {shown(value)}.")
        return value


def _number(value: object, field: str) -> object:
    try:
        number = jsontext.parse(value) if isinstance(value, str) else value
    except Invalid:
        number = None
    if isinstance(number, bool) or not isinstance(number, int | float | Decimal):
        raise Invalid(f"{field}: expected a number, not {shown(value)}.")
    return number


@dataclass(frozen=True, slots=True)
class Template(Result):
    """With `history`, its query also sees deprecated facts."""

    name: str
    purpose: str
    parameters: tuple[Parameter, ...]
    history: bool
    built_in: bool
    sparql: str

    @property
    def usage(self) -> str:
        """`facts_by_agent agent=AGENT [since=TIME]`."""
        words = [(f"{each.name}={each.kind.upper()}", each.required) for each in self.parameters]
        return " ".join([self.name, *(word if required else f"[{word}]" for word, required in words)])

    def bound(self, given: Mapping[str, object], agent: str | None, now: int) -> dict[str, object]:
        """The values to bind. None is the same as leaving a parameter out."""
        known = {parameter.name: parameter for parameter in self.parameters}
        for name in given:
            if name not in known:
                cure = did_you_mean(str(name), known) or f" Call it as: {self.usage}"
                raise QueryError(f"the template {self.name} has no parameter {shown(name)}.{cure}")
        values = {name: value for name, value in given.items() if value is not None}
        for name, parameter in known.items():
            if parameter.required and name not in values:
                raise QueryError(f"the parameter {name} is missing. Call it as: {self.usage}")
        return {name: known[name].read(value, agent, now) for name, value in values.items()}


def parse(name: str, sparql: str, *, built_in: bool) -> Template:
    purpose, history = [], False
    parameters: dict[str, Parameter] = {}
    for line in takewhile(lambda line: line[:1] in ("#", ""), map(str.strip, sparql.splitlines())):
        comment = line.lstrip("#").strip()
        if comment == "@history":
            history = True
        elif comment.startswith("@"):
            parameter = _parameter(comment, f"template {name}")
            if parameters.setdefault(parameter.name, parameter) is not parameter:
                raise Invalid(f"template {name}: the parameter {parameter.name} is declared twice. Keep one.")
        elif comment:
            purpose.append(comment)
    return Template(name, " ".join(purpose), tuple(parameters.values()), history, built_in, sparql)


def _parameter(comment: str, field: str) -> Parameter:
    found = _PARAMETER.fullmatch(comment)
    if not found or found[2] not in KINDS:
        raise Invalid(
            f"{field}: {shown(comment)} is neither `@history` nor `@param NAME KIND description`, where KIND "
            f"is one of {', '.join(KINDS)}, followed by ? if the parameter is optional."
        )
    if found[1] in _RESERVED:
        raise Invalid(f"{field}: a parameter cannot be called {found[1]}. Rename it.")
    return Parameter(found[1], found[2], not found[3], found[4] or "")
