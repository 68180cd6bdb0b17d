"""Facts that stand in an order: the turns of a conversation and the passages of a document."""

from __future__ import annotations

from typing import Any

from graphknow.model.context import TYPE
from graphknow.model.record import Record

MESSAGE = TYPE + "message"
PASSAGE = TYPE + "passage"
CONVERSATIONS = "iri://conversation/"
DOCUMENTS = "iri://document/"
_ROLES = ("user", "assistant", "system", "tool")


def position_of(record: Record) -> float | None:
    """Where a turn or a passage stands among the others of its subject. None for any other record."""
    if record.header["type"] not in (MESSAGE, PASSAGE) or "subject" not in record.detail:
        return None
    position: Any = record.content.get("position")
    return position if type(position) in (int, float) and abs(position) < 2**53 else None


def named_speaker(record: Record) -> str | None:
    """Who said a turn, unless it has only a role."""
    speaker = record.content.get("speaker") if position_of(record) is not None else None
    return speaker if isinstance(speaker, str) and speaker not in _ROLES else None
