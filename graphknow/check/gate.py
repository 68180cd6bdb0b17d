"""The SHACL gate that every write passes. What passes on its own costs one call of the engine."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from graphknow.check.engines import Engine, compile_shapes
from graphknow.check.shapegraph import TARGET_CLASS, TARGET_NODE, TARGET_OBJECTS, ShapeGraph, built_in
from graphknow.check.triples import TYPE, line, only
from graphknow.model.iri import owner_of

if TYPE_CHECKING:
    from graphknow.check.judge import Judge
    from graphknow.check.surroundings import Neighbours

_TYPES = rf"{re.escape(TYPE)} (<[^> ]*>) \.\n"


class Candidate(NamedTuple):
    """A record's N-Triples. `id` is empty for a piece of loaded RDF.

    With `open_subjects`, other records may describe the same subjects, and users' shapes see that too.
    """

    id: str
    text: str
    open_subjects: bool = False


class Gate:
    """The built-in shapes and the users' own, compiled. Safe to share between threads."""

    def __init__(self, user_shapes: Sequence[str]) -> None:
        self._graph = graph = ShapeGraph((*built_in(), *user_shapes))
        self._own = set(ShapeGraph(built_in()).shapes if user_shapes else graph.shapes)
        self._own_targets = [target for target in graph.targets if target.shape in self._own]
        self._user_targets = [target for target in graph.targets if target.shape not in self._own]
        self._classes = [f"{TYPE} {term} .\n" for term in self._targeted(TARGET_CLASS)]
        self._nodes = self._targeted(TARGET_NODE)
        # Parsing is most of the engine's work, so it is given only the triples that a shape can see.
        self._read = graph.reads(graph.shapes)
        self._links: re.Pattern[str] | None = None
        self._reads_class = False
        if self._user_targets:
            from graphknow.check.reach import link_predicates, plan

            plans = [plan(graph, shape) for shape in graph.shapes if shape not in self._own]
            self._reads_class = any(each.reads_class for each in plans)
            if links := link_predicates(plans).union(self._targeted(TARGET_OBJECTS)):
                self._links = re.compile(f"(?:{'|'.join(map(re.escape, links))}) <([^> ]*)>")

    def _targeted(self, kind: str) -> list[str]:
        return [target.term for target in self._user_targets if target.kind == kind]

    @cached_property
    def _engine(self) -> Engine:
        # A named node would be checked, and found wanting, in every write that does not describe it.
        targets = [target for target in self._graph.targets if target.kind != TARGET_NODE]
        return compile_shapes(self._graph.text(targets))

    @cached_property
    def _judge(self) -> Judge:
        from graphknow.check.judge import Judge

        return Judge(self._graph)

    def looks_outside(self, text: str, open_subjects: bool = False) -> bool:
        """Whether other records could change the verdict on `text`. Never, without users' shapes."""
        if not self._user_targets:
            return False
        # A stored rdfs:subClassOf can bring a record under a shape that targets another class.
        return (
            open_subjects
            or self._reads_class
            or any(typed not in text for typed in self._classes)
            or bool(self.links_out(text))
        )

    def links_out(self, text: str) -> list[str]:
        """The other records and nodes that a shape may look into from the record `text`."""
        if self._links is None:
            return []
        record = owner_of(text[1 : text.find(">")])
        return [owner for node in self._links.findall(text) if (owner := owner_of(node)) != record]

    def check(self, candidates: Sequence[Candidate], neighbours: Neighbours | None = None) -> dict[int, str]:
        """Why each candidate that breaks a shape is refused, by position. Only sh:Violation refuses.

        A candidate answers for the nodes that it describes, not for those that link to them.
        """
        refusals: dict[int, str] = {}
        for batch in without_repeats(candidates):
            if neighbours and self._user_targets:
                refusals |= self._check_in_place(batch, neighbours)
            elif not self._passes(batch, None):
                refusals |= self._judge.refusals(batch, self._graph.targets, None)
        return dict(sorted(refusals.items())) if refusals else refusals

    def _check_in_place(self, batch: Mapping[int, Candidate], neighbours: Neighbours) -> dict[int, str]:
        shared = {position: each for position, each in batch.items() if each.open_subjects}
        whole = {position: each for position, each in batch.items() if not each.open_subjects}
        plain = {position: each for position, each in whole.items() if not self.links_out(each.text)}
        if plain and self._passes(plain, neighbours):
            whole = {position: each for position, each in whole.items() if position not in plain}
        refusals = self._judge.refusals(whole, self._graph.targets, neighbours) if whole else {}
        if shared:
            refusals |= self._judge.refusals(shared, self._user_targets, neighbours)
            # The built-in shapes are about one record, whatever others say of its subjects.
            if not self._own.isdisjoint(self._violated(shared, None)):
                refusals |= self._judge.refusals(shared, self._own_targets, None)
        return refusals

    def _passes(self, batch: Mapping[int, Candidate], neighbours: Neighbours | None) -> bool:
        if self._nodes and any(node in each.text for node in self._nodes for each in batch.values()):
            return False
        return not self._violated(batch, neighbours)

    def _violated(self, batch: Mapping[int, Candidate], neighbours: Neighbours | None) -> list[str]:
        text = only("".join([each.text for each in batch.values()]), self._read)
        if neighbours or self._graph.hierarchy:
            from graphknow.check.surroundings import Surroundings

            classes = Surroundings(self._graph, neighbours)
            classes.fetch_superclasses(re.findall(_TYPES, text))
            text += "".join([line(*triple) for triple in classes])
        return self._engine.violated(text)


def without_repeats(candidates: Sequence[Candidate]) -> list[dict[int, Candidate]]:
    """Two records with one id would merge into one node, so they are checked apart."""
    if len(candidates) == 1 or len({each.id for each in candidates}) == len(candidates):
        return [dict(enumerate(candidates))]
    batches: dict[int, dict[int, Candidate]] = {}
    seen: dict[str, int] = {}
    for position, candidate in enumerate(candidates):
        earlier = seen.get(candidate.id, 0)
        batches.setdefault(earlier, {})[position] = candidate
        seen[candidate.id] = earlier + bool(candidate.id)
    return list(batches.values())
