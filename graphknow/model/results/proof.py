"""What `why` gives back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from graphknow.model.iri import IRI
from graphknow.model.results.trace import Node, Trace


class Claim(Node):
    """A triple in a proof. `triple` has its terms as N-Triples writes them.

    Its `kind` is inferred, stored, rdf (loaded) or declared. `rule` names what infers it, or declares it.
    """

    __slots__ = ("_graph", "_kind", "_sure", "rule", "triple")

    def __init__(
        self,
        id: IRI,
        depth: int,
        line: str,
        triple: tuple[str, ...],
        kind: str,
        rule: str | None,
        graph: str | None,
        confidence: float | None,
    ) -> None:
        super().__init__(id, depth, label=line)
        self.triple, self.rule = triple, rule
        self._kind, self._graph, self._sure = kind, graph, confidence

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def graph(self) -> IRI | None:
        return IRI(self._graph) if self._graph else None

    @property
    def confidence(self) -> float | None:
        """That of its weakest premise. None if no premise states one."""
        return self._sure

    @property
    def name(self) -> str:
        return self.line

    def remarks(self) -> list[str]:
        how = {"inferred": f"by {self.rule}", "declared": f"declared by {self.rule}", "stored": "stored"}
        words = [how.get(self._kind, f"loaded into {self._graph}")]
        return words if self._sure is None else [*words, f"confidence {self._sure:g}"]

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "triple": list(self.triple), "rule": self.rule}


@dataclass(frozen=True, slots=True)
class Proof(Trace):
    """The lineage of a triple. It ends in facts, documents, loaded triples and declarations."""

    _derived = ("confidence", "rules")

    @property
    def confidence(self) -> float | None:
        """That of the weakest premise. None if no premise states one."""
        return self.start.confidence

    @property
    def rules(self) -> list[str]:
        """The rules and the kinds of axioms that it uses, the nearest first."""
        claims = (each for each in (self.start, *self.nodes) if isinstance(each, Claim))
        return list(dict.fromkeys(each.rule for each in claims if each.rule and each.kind == "inferred"))
