"""The SHACL gate that every write passes. What passes on its own costs one call of the engine."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from graphknow.check.selection import Selection
from graphknow.check.shapegraph import TARGET_CLASS, TARGET_NODE, ShapeGraph, built_in
from graphknow.check.triples import TYPE, line, sh

if TYPE_CHECKING:
    from graphknow.check.judge import Judge
    from graphknow.check.surroundings import Neighbours

_TYPES = rf"{re.escape(TYPE)} (<[^> ]*>|_:[^ ]*) \.\n"


class Candidate(NamedTuple):
    """A record's N-Triples. `id` is empty for a piece of loaded RDF.

    With `open_subjects`, other records may describe the same subjects, and users' shapes see that too.
    """

    id: str
    text: str
    open_subjects: bool = False


Batch = Mapping[int, Candidate]


class Gate:
    """The built-in shapes and the users' own, compiled. Safe to share between threads."""

    def __init__(self, user_shapes: Sequence[str]) -> None:
        self._graph = graph = ShapeGraph((*built_in(), *user_shapes))
        self._own = set(ShapeGraph(built_in()).shapes if user_shapes else graph.shapes)
        self._user_targets = [target for target in graph.targets if target.shape not in self._own]
        self._built_in = Selection(graph, [target for target in graph.targets if target.shape in self._own])
        self._typings = [f"{TYPE} {term} .\n" for _, kind, term in self._user_targets if kind == TARGET_CLASS]
        self._nodes = [term for _, kind, term in self._user_targets if kind == TARGET_NODE]
        self._reads_class = any(graph.objects(shape, sh("class")) for shape in graph.shapes)
        self._for_classes = lru_cache(maxsize=256)(self._select)

    @cached_property
    def _users(self) -> Selection:
        return Selection(self._graph, self._user_targets)

    @cached_property
    def _all(self) -> Selection:
        return Selection(self._graph, self._graph.targets) if self._user_targets else self._built_in

    @cached_property
    def _classes(self) -> frozenset[str]:
        return frozenset(term for _, kind, term in self._graph.targets if kind == TARGET_CLASS)

    def _select(self, classes: frozenset[str]) -> Selection:
        targets = [each for each in self._graph.targets if each.kind != TARGET_CLASS or each.term in classes]
        return Selection(self._graph, targets)

    @cached_property
    def _judge(self) -> Judge:
        from graphknow.check.judge import Judge

        return Judge(self._graph, self._own)

    def looks_outside(self, text: str, open_subjects: bool = False) -> bool:
        """Whether other records could change the verdict on `text`. Never, without users' shapes."""
        if not self._user_targets:
            return False
        # A stored rdfs:subClassOf can bring a record under a shape that targets another class.
        return (
            open_subjects
            or self._reads_class
            or any(typing not in text for typing in self._typings)
            or bool(self.links_out(text))
        )

    def links_out(self, text: str) -> list[str]:
        """The other records and nodes that any shape may look into from the record `text`."""
        return self._users.links_out(text)

    def check(self, candidates: Sequence[Candidate], neighbours: Neighbours | None = None) -> dict[int, str]:
        """Why each candidate that breaks a shape is refused, by position. Only sh:Violation refuses.

        A candidate answers for the nodes that it describes, not for those that link to them.
        """
        refusals: dict[int, str] = {}
        for batch in without_repeats(candidates):
            if neighbours and self._user_targets:
                refusals |= self._check_in_place(batch, neighbours)
            else:
                refusals |= self._check_alone(batch, self._all)
        return dict(sorted(refusals.items())) if refusals else refusals

    def _check_alone(self, batch: Batch, selection: Selection) -> dict[int, str]:
        text = _joined(batch)
        if self._passes(selection, text, self._hierarchy(text, None)[1] if self._graph.hierarchy else ""):
            return {}
        return self._judge.refusals(batch, selection, None)

    def _check_in_place(self, batch: Batch, neighbours: Neighbours) -> dict[int, str]:
        refusals: dict[int, str] = {}
        if whole := {position: each for position, each in batch.items() if not each.open_subjects}:
            classes, hierarchy = self._hierarchy(_joined(whole), neighbours)
            selection = self._for_classes(self._classes.intersection(classes))
            plain = {position: each for position, each in whole.items() if not selection.links_out(each.text)}
            if plain and self._passes(selection, _joined(plain), hierarchy):
                whole = {position: each for position, each in whole.items() if position not in plain}
            refusals = self._judge.refusals(whole, selection, neighbours) if whole else {}
        if shared := {position: each for position, each in batch.items() if each.open_subjects}:
            refusals |= self._judge.refusals(shared, self._users, neighbours)
            # The built-in shapes are about one record, whatever others say of its subjects.
            refusals |= self._check_alone(shared, self._built_in)
        return refusals

    def _passes(self, selection: Selection, text: str, hierarchy: str) -> bool:
        if self._nodes and any(node in text for node in self._nodes):
            return False
        return selection.passes(text + hierarchy)

    def _hierarchy(self, text: str, neighbours: Neighbours | None) -> tuple[set[str], str]:
        """The types in `text` with all above them, and the triples that tell so."""
        from graphknow.check.surroundings import Surroundings

        above = Surroundings(self._graph, neighbours)
        classes = above.fetch_superclasses(re.findall(_TYPES, text))
        return classes, "".join([line(*triple) for triple in above])


def _joined(batch: Batch) -> str:
    return "".join([each.text for each in batch.values()])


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
