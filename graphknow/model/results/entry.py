"""An entry of `log` and `history`."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from graphknow.model.iri import IRI
from graphknow.model.result import Result


@dataclass(frozen=True, slots=True)
class Entry(Result):
    """`actor` did `action` to `id`. `text` is the note that was given, or the start of what was added.

    `seq` is the event's number in the ledger. Agents get None: the gaps would count what they may not see.
    """

    time: datetime
    actor: IRI
    kind: str
    action: str
    id: str | None = None
    graph: IRI | None = None
    details: dict[str, Any] = field(default_factory=dict, hash=False)
    text: str | None = None
    seq: int | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in Result.to_json(self).items() if value or name != "seq"}
