"""What `review` shows of a write."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from graphknow.model.fact import Document, Fact
from graphknow.model.results.entry import Entry


class Effect(NamedTuple):
    """A fact or document before and after a write. One that the write adds has no `before`."""

    before: Fact | Document | None
    after: Fact | Document

    @staticmethod
    def standing(record: Fact | Document) -> tuple[object, ...]:
        """Taint no longer matters to what is deprecated."""
        return record.state, record.confidence, record.reason or record.tainted_by, record.replaced_by

    @property
    def is_change(self) -> bool:
        return self.before is None or self.standing(self.before) != self.standing(self.after)

    @property
    def taints(self) -> bool:
        """Whether the record stays live and gets a new cause of taint."""
        known = self.before.tainted_by if self.before else ()
        return not self.after.reason and bool(set(self.after.tainted_by).difference(known))


@dataclass(frozen=True, slots=True)
class Preview:
    """The `entries` that the log would get, and the `changes` to the records that the caller may read.

    Two runs of a write have the same `digest` if they do the same to the same records, whatever their notes.
    """

    entries: list[Entry]
    changes: list[Effect]
    digest: str

    @property
    def tainted(self) -> list[Fact | Document]:
        return [each.after for each in self.changes if each.taints]
