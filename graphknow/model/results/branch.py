"""A branch, and how it differs from the real store."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from graphknow.model.context import AGENT
from graphknow.model.fact import Document, Fact
from graphknow.model.iri import IRI
from graphknow.model.result import Result

NO_NESTING = "a branch has no branches of its own. Call branch on a handle outside it."


@dataclass(frozen=True, slots=True)
class Branch(Result):
    """`full_name` has its creator in front. `level` is the caller's, and only the creator sees `grants`."""

    name: str
    creator: IRI
    created_at: datetime
    level: str
    grants: dict[IRI, str]

    _derived = ("full_name",)

    @property
    def full_name(self) -> str:
        return full_name(self.creator, self.name)


def full_name(creator: str, name: str) -> str:
    return f"{creator.removeprefix(AGENT) if '%' not in creator else creator}/{name}"


@dataclass(frozen=True, slots=True)
class Clash(Result):
    """A record that stops a merge, and what has really happened to it."""

    id: IRI
    cause: str


@dataclass(frozen=True, slots=True)
class Diff(Result):
    """Each record is as it stands in the branch.

    `added` has the branch's own live records and the drafts that it publishes, and `retired` the real ones
    that it supersedes, replaces or retracts. `tainted` has the real ones that this would taint, and
    `restored` those that had only given way to a retired one. `triples` counts the RDF that it loads.
    """

    name: str
    added: list[Fact | Document]
    retired: list[Fact | Document]
    tainted: list[Fact | Document]
    restored: list[Fact | Document]
    triples: int
    clashes: list[Clash]

    def __bool__(self) -> bool:
        return bool(self.added or self.retired or self.restored or self.triples)
