"""The SHACL gate that every write passes. What passes on its own costs one call of the engine."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from graphknow.model.context import GK
from graphknow.model.iri import owner_of
from graphknow.validation.engines import Engine, compile_shapes
from graphknow.validation.findings import VIOLATION
from graphknow.validation.messages import message
from graphknow.validation.probe import Probe, Question, Traced
from graphknow.validation.reach import link_predicates, plan
from graphknow.validation.shape_graph import (
    TARGET_CLASS,
    TARGET_NODE,
    TARGET_OBJECTS,
    TARGET_SUBJECTS,
    ShapeGraph,
    Target,
    built_in,
)
from graphknow.validation.surroundings import Neighbours, Surroundings
from graphknow.validation.triples import TYPE, Triples, line, only, sh, split

# The shapes that aim at each (kind of target, term).
Aimed = dict[tuple[str, str], list[str]]
_TYPES = rf"{re.escape(TYPE)} (<[^> ]*>|_:[^ ]*) \.\n"
_FACT_SHAPE = f"<{GK}FactShape>"


class Selection:
    """Some targets of a shapes graph, with the shapes that they need."""

    def __init__(self, graph: ShapeGraph, targets: Sequence[Target]) -> None:
        self._targets = targets
        self.aimed: Aimed = {}
        for shape, kind, term in targets:
            self.aimed.setdefault((kind, term), []).append(shape)
        self._graph = graph.part_for([target.shape for target in targets])
        self.reads = self._graph.reads(self._graph.shapes)

    @cached_property
    def _engine(self) -> Engine:
        # A named node would be checked, and found wanting, in every write that does not describe it.
        return compile_shapes(self._graph, [each for each in self._targets if each.kind != TARGET_NODE])

    @cached_property
    def _links(self) -> re.Pattern[str] | None:
        links = link_predicates(plan(self._graph, shape) for shape in self._graph.shapes)
        links.update(target.term for target in self._targets if target.kind == TARGET_OBJECTS)
        return re.compile(f"(?:{'|'.join(map(re.escape, links))}) <([^> ]*)>") if links else None

    def passes(self, text: str) -> bool:
        """Parsing is most of the engine's work, so it is given only the triples that a shape can see."""
        return not self._targets or self._engine.passes(only(text, self.reads))

    def links_out(self, text: str) -> list[str]:
        """The other records and nodes that a shape may look into from the record `text`."""
        if self._links is None:
            return []
        record = owner_of(text[1 : text.find(">")])
        return [owner for node in self._links.findall(text) if (owner := owner_of(node)) != record]


class Candidate(NamedTuple):
    """A record's N-Triples. `id` is empty for a piece of loaded RDF.

    With `open_subjects`, other records may describe the same subjects, and users' shapes see that too.
    `has_envelope` is for a fact other than a relation: its envelope has passed all that gk:FactShape asks.
    """

    id: str
    text: str
    open_subjects: bool = False
    has_envelope: bool = False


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

    def _select(self, classes: frozenset[str], without: str | None = None) -> Selection:
        targets = [each for each in self._graph.targets if each.kind != TARGET_CLASS or each.term in classes]
        return Selection(self._graph, [each for each in targets if each.shape != without])

    @cached_property
    def _checker(self) -> RecordChecker:
        return RecordChecker(self._graph, self._own)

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
        hierarchy = self._hierarchy(text, None)[1] if self._graph.hierarchy else ""
        quickest = selection
        if not hierarchy and all(each.has_envelope for each in batch.values()):
            classes = self._classes.intersection(re.findall(_TYPES, text))
            quickest = self._for_classes(classes, _FACT_SHAPE)
        if self._passes(quickest, text, hierarchy):
            return {}
        return self._checker.refusals(batch, selection, None)

    def _check_in_place(self, batch: Batch, neighbours: Neighbours) -> dict[int, str]:
        refusals: dict[int, str] = {}
        if whole := {position: each for position, each in batch.items() if not each.open_subjects}:
            classes, hierarchy = self._hierarchy(_joined(whole), neighbours)
            selection = self._for_classes(self._classes.intersection(classes))
            plain = {position: each for position, each in whole.items() if not selection.links_out(each.text)}
            if plain and self._passes(selection, _joined(plain), hierarchy):
                whole = {position: each for position, each in whole.items() if position not in plain}
            refusals = self._checker.refusals(whole, selection, neighbours) if whole else {}
        if shared := {position: each for position, each in batch.items() if each.open_subjects}:
            refusals |= self._checker.refusals(shared, self._users, neighbours)
            # The built-in shapes are about one record, whatever others say of its subjects.
            refusals |= self._check_alone(shared, self._built_in)
        return refusals

    def _passes(self, selection: Selection, text: str, hierarchy: str) -> bool:
        if self._nodes and any(node in text for node in self._nodes):
            return False
        return selection.passes(text + hierarchy)

    def _hierarchy(self, text: str, neighbours: Neighbours | None) -> tuple[set[str], str]:
        """The types in `text` with all above them, and the triples that tell so."""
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


class RecordChecker:
    """Tells which records of a batch break a shape, and why. The `local` shapes never look beyond one."""

    def __init__(self, graph: ShapeGraph, local: Container[str]) -> None:
        self._local = local
        self._graph = graph
        self._probe = Probe(graph)
        self._plans = {shape: plan(graph, shape) for shape in graph.shapes}
        self._read_by = cache(lambda shape: graph.reads([shape]))

    def refusals(self, batch: Batch, selection: Selection, neighbours: Neighbours | None) -> dict[int, str]:
        aimed = selection.aimed
        data = Surroundings(
            self._graph, neighbours, {each.id for each in batch.values() if not each.open_subjects}
        )
        said = {position: _said(each, selection.reads, data) for position, each in batch.items()}
        subjects = {subject for own, _ in said.values() for subject in own}
        telling = [TYPE, *(term for kind, term in aimed if kind == TARGET_SUBJECTS)]
        data.fetch([(subject, predicate) for subject in subjects for predicate in telling])
        data.fetch_superclasses({kind for subject in subjects for kind in data.objects(subject, TYPE)})

        questions = {
            position: list(dict.fromkeys(self._questions(batch[position].id, *each, data, aimed)))
            for position, each in said.items()
        }
        asked = [question for some in questions.values() for question in some]
        data.walk(self._plans, [question for question in asked if question[1] not in self._local])
        text = "".join([line(*triple) for triple in data])
        answers = self._probe.ask(asked, text, lambda: data)

        broken: dict[int, list[Traced]] = {}
        for position, some in questions.items() if answers else ():
            found = (traced for question in some for traced in answers.get(question, ()))
            if violations := [traced for traced in found if traced.finding.severity == VIOLATION]:
                broken[position] = violations
        causes = self._probe.causes([violations[0] for violations in broken.values()], text, lambda: data)
        return {
            position: message(self._graph, cause, batch[position].id, lambda: data)
            + _more(len(violations) - 1)
            for (position, violations), cause in zip(broken.items(), causes, strict=True)
        }

    def _questions(
        self, id: str, described: Mapping[str, set[str]], rows: list[list[str]], data: Triples, aimed: Aimed
    ) -> Iterator[Question]:
        """A record answers for its own nodes, and for others as far as it touches what a shape reads."""
        for subject, predicates in described.items():
            keys = [
                (TARGET_NODE, subject),
                *[(TARGET_CLASS, kind) for kind in data.superclasses(data.objects(subject, TYPE))],
                *[(TARGET_SUBJECTS, predicate) for predicate in data.subjects.get(subject, ())],
            ]
            for shape in [shape for key in keys if key in aimed for shape in aimed[key]]:
                read = self._read_by(shape)
                if read is None or not read.isdisjoint(predicates) or owner_of(subject[1:-1]) == id:
                    yield subject, shape
        for _, predicate, value in rows:
            if (TARGET_OBJECTS, predicate) in aimed:
                yield from [(value, shape) for shape in aimed[TARGET_OBJECTS, predicate]]


def _said(
    candidate: Candidate, read: Container[str] | None, data: Triples
) -> tuple[dict[str, set[str]], list[list[str]]]:
    """The predicates that a record gives each of its subjects, and those of its triples that count."""
    rows = list(split(candidate.text))
    described: dict[str, set[str]] = {row[0]: set() for row in rows}
    if read is not None:
        rows = [row for row in rows if row[1] in read]
    for subject, predicate, _ in rows:
        described[subject].add(predicate)
    data.extend(rows)
    return described, rows


def _more(count: int) -> str:
    return f" It has {count:,} more violation{'s' if count > 1 else ''}." if count else ""
