"""A bearer token as callers get it."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from graphknow.model.iri import IRI
from graphknow.model.result import Result


@dataclass(frozen=True, slots=True)
class Token(Result):
    """`agent` is None for the operator. `state` is active, expired or revoked.

    `secret` is what a client sends. Only `create` knows it: the store keeps its hash.
    """

    id: str
    agent: IRI | None
    created_at: datetime
    expires_at: datetime
    state: str
    secret: str | None = field(default=None, repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in Result.to_json(self).items() if value or name != "secret"}
