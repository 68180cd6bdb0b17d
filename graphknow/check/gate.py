"""The SHACL gate that every write passes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from graphknow.check.engines import VIOLATION, Engine, compile_shapes
from graphknow.check.probe import Probe, Question
from graphknow.check.reach import Neighbours, Surroundings, link_predicates, plans
from graphknow.check.shapegraph import (
    TARGET_CLASS,
    TARGET_NODE,
    TARGET_OBJECTS,
    TARGET_SUBJECTS,
    ShapeGraph,
    Target,
    built_in,
)
from graphknow.check.triples import SUBCLASS, TYPE, Triples, line, split
from graphknow.check.wording import message
from graphknow.model.iri import owner_of

_TYPES = re.compile(rf"{re.escape(TYPE)} (<[^> ]*>) \.\n")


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
        self._plans = plans(graph)
        self._probe = Probe(graph)
        own = set(ShapeGraph(built_in()).shapes if user_shapes else graph.shapes)
        self._own_targets = [target for target in graph.targets if target.shape in own]
        self._user_targets = [target for target in graph.targets if target.shape not in own]

        theirs = {shape: plan for shape, plan in self._plans.items() if shape not in own}
        links = link_predicates(theirs) | set(self._targeted(TARGET_OBJECTS))
        self._links = re.compile(f"(?:{'|'.join(map(re.escape, links))}) <([^> ]*)>") if links else None
        self._reads_class = any(plan.reads_class for plan in theirs.values())
        self._classes = [f"{TYPE} {term} .\n" for term in self._targeted(TARGET_CLASS)]
        self._nodes = self._targeted(TARGET_NODE)

    def _targeted(self, kind: str) -> list[str]:
        return [target.term for target in self._user_targets if target.kind == kind]

    @cached_property
    def _engine(self) -> Engine:
        # A named node would be checked, and found wanting, in every write that does not describe it.
        return compile_shapes(self._graph.text(without=[TARGET_NODE]))

    def looks_outside(self, text: str, open_subjects: bool = False) -> bool:
        """Whether other records could change the verdict on `text`. Never, without users' shapes."""
        if not self._user_targets:
            return False
        # A stored rdfs:subClassOf can bring a record under a shape that targets another class.
        return (
            open_subjects
            or self._reads_class
            or any(typed not in text for typed in self._classes)
            or self._links_out(text)
        )

    def _links_out(self, text: str) -> bool:
        if self._links is None:
            return False
        record = owner_of(text[1 : text.find(">")])
        return any(owner_of(node) != record for node in self._links.findall(text))

    def check(self, candidates: Sequence[Candidate], neighbours: Neighbours | None = None) -> dict[int, str]:
        """Why each candidate that breaks a shape is refused, by position. Only sh:Violation refuses.

        A candidate answers for the nodes that it describes, not for the state of those it links to.
        """
        refusals: dict[int, str] = {}
        for batch in _without_repeats(candidates):
            refusals |= self._check(batch, neighbours if self._user_targets else None)
        return dict(sorted(refusals.items()))

    def _check(self, batch: Mapping[int, Candidate], neighbours: Neighbours | None) -> dict[int, str]:
        if neighbours and any(each.open_subjects for each in batch.values()):
            # The built-in shapes are about one record, whatever others say of its subjects.
            refusals = self._judge(batch, self._user_targets, neighbours)
            return refusals | self._judge(batch, self._own_targets, None)
        alone = not neighbours or not any(self._links_out(each.text) for each in batch.values())
        if alone and self._passes("".join([each.text for each in batch.values()]), neighbours):
            return {}
        return self._judge(batch, self._graph.targets, neighbours)

    def _passes(self, text: str, neighbours: Neighbours | None) -> bool:
        """The common case in one engine call, with no index of the triples."""
        if any(node in text for node in self._nodes):
            return False
        if neighbours or self._graph.hierarchy:
            classes = Surroundings(self._graph, neighbours)
            classes.fetch_superclasses(_TYPES.findall(text))
            text += "".join(line(*triple) for triple in classes if triple[1] == SUBCLASS)
        return all(finding.severity != VIOLATION for finding in self._engine.findings(text))

    def _judge(
        self, batch: Mapping[int, Candidate], targets: Sequence[Target], neighbours: Neighbours | None
    ) -> dict[int, str]:
        """Finds each candidate's focus nodes, fetches what their shapes read, and checks just those."""
        data = Surroundings(self._graph, neighbours)
        triples = {position: list(split(each.text)) for position, each in batch.items()}
        for position, rows in triples.items():
            data.extend(rows)
            if not batch[position].open_subjects:
                data.complete.update(row[0] for row in rows)
        subjects = list(data.subjects)
        data.fetch(subjects)
        data.fetch_superclasses({kind for subject in subjects for kind in data.objects(subject, TYPE)})

        aimed: dict[tuple[str, str], list[str]] = {}
        for shape, kind, term in targets:
            aimed.setdefault((kind, term), []).append(shape)
        questions = {position: list(_focus(rows, data, aimed)) for position, rows in triples.items()}
        asked = [question for some in questions.values() for question in some]
        data.walk(self._plans, asked)
        text = "".join([line(*triple) for triple in data])
        answers = self._probe.ask(asked, text, lambda: data)

        broken = {}
        for position, some in questions.items():
            found = (traced for question in dict.fromkeys(some) for traced in answers.get(question, ()))
            if violations := [traced for traced in found if traced.finding.severity == VIOLATION]:
                broken[position] = violations
        causes = self._probe.causes([violations[0] for violations in broken.values()], text, lambda: data)
        return {
            position: message(self._graph, cause, batch[position].id) + _more(len(violations) - 1)
            for (position, violations), cause in zip(broken.items(), causes, strict=True)
        }


def _more(count: int) -> str:
    return f" It has {count:,} more violation{'s' if count > 1 else ''}." if count else ""


def _focus(
    rows: Sequence[Sequence[str]], data: Triples, aimed: Mapping[tuple[str, str], list[str]]
) -> Iterator[Question]:
    """The nodes that a candidate describes or makes a target, each with the shapes that target it."""
    for subject in dict.fromkeys(row[0] for row in rows):
        keys: Iterable[tuple[str, str]] = (
            (TARGET_NODE, subject),
            *((TARGET_CLASS, kind) for kind in data.superclasses(data.objects(subject, TYPE))),
            *((TARGET_SUBJECTS, predicate) for predicate in data.subjects[subject]),
        )
        yield from ((subject, shape) for key in keys for shape in aimed.get(key, ()))
    for _, predicate, value in rows:
        for shape in aimed.get((TARGET_OBJECTS, predicate), ()):
            yield value, shape


def _without_repeats(candidates: Sequence[Candidate]) -> list[dict[int, Candidate]]:
    """Two records with one id would merge into one node, so they are checked apart."""
    if len(candidates) == 1:
        return [{0: candidates[0]}]
    batches: dict[int, dict[int, Candidate]] = {}
    seen: Counter[str] = Counter()
    for position, candidate in enumerate(candidates):
        batches.setdefault(seen[candidate.id], {})[position] = candidate
        seen[candidate.id] += bool(candidate.id)
    return list(batches.values())
