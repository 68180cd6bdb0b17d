"""Finds the focus nodes that each record answers for, checks just those, and words the refusals."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING

from graphknow.check.engines import VIOLATION
from graphknow.check.probe import Probe, Question, Traced
from graphknow.check.reach import plan
from graphknow.check.shapegraph import (
    TARGET_CLASS,
    TARGET_NODE,
    TARGET_OBJECTS,
    TARGET_SUBJECTS,
    ShapeGraph,
)
from graphknow.check.surroundings import Neighbours, Surroundings
from graphknow.check.triples import TYPE, Triples, line, split
from graphknow.check.wording import message
from graphknow.model.iri import owner_of

if TYPE_CHECKING:
    from graphknow.check.gate import Candidate
    from graphknow.check.selection import Aimed, Selection


class Judge:
    """`local` holds the shapes that never look beyond the record."""

    def __init__(self, graph: ShapeGraph, local: Container[str]) -> None:
        self._local = local
        self._graph = graph
        self._probe = Probe(graph)
        self._plans = {shape: plan(graph, shape) for shape in graph.shapes}
        self._read_by = cache(lambda shape: graph.reads([shape]))

    def refusals(
        self, batch: Mapping[int, Candidate], selection: Selection, neighbours: Neighbours | None
    ) -> dict[int, str]:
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
