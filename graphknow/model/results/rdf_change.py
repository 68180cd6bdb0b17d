"""What a load, an update or a drop did."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from graphknow.model.iri import IRI
from graphknow.model.result import Result


class GraphChange(NamedTuple):
    """Counts of triples. `unchanged` are those of a file that the graph held already."""

    graph: IRI
    added: int = 0
    removed: int = 0
    unchanged: int = 0


@dataclass(frozen=True, slots=True)
class Changed(Result):
    """`also_in` are other graphs that describe the same subjects; `dropped` is what `lenient` left out."""

    graphs: tuple[GraphChange, ...]
    also_in: tuple[IRI, ...] = ()
    dropped: tuple[str, ...] = ()

    _derived = ("added", "removed", "unchanged")

    @property
    def added(self) -> int:
        return sum(each.added for each in self.graphs)

    @property
    def removed(self) -> int:
        return sum(each.removed for each in self.graphs)

    @property
    def unchanged(self) -> int:
        return sum(each.unchanged for each in self.graphs)


@dataclass(frozen=True, slots=True)
class Dropped(Result):
    """`removed` counts triples. `kept` counts the graph's live facts and documents, which a drop leaves."""

    graph: IRI
    removed: int
    kept: int
