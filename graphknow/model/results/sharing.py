"""Graphs, agents, shares and audit entries as callers get them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from graphknow.model.context import AGENT
from graphknow.model.iri import IRI, decode_key
from graphknow.model.result import Result


@dataclass(frozen=True)
class Graph(Result):
    """`access` is the caller's own level. `grants`, by agent or "*", is None unless it may change them."""

    iri: IRI
    access: str
    creator: IRI | None = None
    grants: Mapping[IRI, str] | None = None


@dataclass(frozen=True)
class Agent(Result):
    iri: IRI
    role: str | None
    description: str | None

    @property
    def name(self) -> str:
        return decode_key(self.iri.removeprefix(AGENT)) if self.iri.startswith(AGENT) else self.iri


@dataclass(frozen=True)
class Share(Result):
    """The loan of the fact or document `iri`.

    `form` is whole, fields or reference, and `fields` is None for a whole one. `state` is active, expired,
    revoked or erased.
    """

    id: IRI
    iri: IRI
    source_agent: IRI
    target_agent: IRI
    form: str
    fields: tuple[str, ...] | None
    created_at: datetime
    expires_at: datetime
    state: str


@dataclass(frozen=True)
class AuditEntry(Result):
    """`event_type` is Created, Resolved, Revoked, Expired or Denied. Nobody is the `actor` of an expiry.

    A Resolved entry has the `version` that was read and, unless it was read whole, the `fields`.
    """

    id: IRI
    event_type: str
    timestamp: datetime
    share: IRI
    node_iri: IRI
    source_agent: IRI
    target_agent: IRI
    actor: IRI | None
    form: str
    fields: tuple[str, ...] | None
    version: int | None


def field_paths(frame: Mapping[str, Any]) -> tuple[str, ...]:
    """The fields that a frame lists, nested ones with dots."""
    paths: list[str] = []
    for key, rule in frame.items():
        paths += [f"{key}.{path}" for path in field_paths(rule)] if rule and rule is not True else [key]
    return tuple(dict.fromkeys(paths))
