"""`validate`: the stored text of what the caller may read, against every shape."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from graphknow.caller import Caller
from graphknow.errors import Invalid, NotFound, shown
from graphknow.features.constraints.report import Report, Result, result_of
from graphknow.features.rdf.export import system_text
from graphknow.model.iri import AUDIT_GRAPH, SYSTEM_GRAPHS, derived, graph_iri, owner_of
from graphknow.model.iteration import closure
from graphknow.sparql.subsets import texts_in
from graphknow.store.view import View
from graphknow.validation.findings import VIOLATION, Finding
from graphknow.validation.inspector import Inspector
from graphknow.validation.shape_graph import PATH, PROPERTY, TARGET_OBJECTS, ShapeGraph, Target, built_in
from graphknow.validation.triples import only, split

if TYPE_CHECKING:
    from graphknow.model.times import Duration
    from graphknow.sparql.worker import WorkerContext

_CHUNK = 1000
_COPY = "urn:graphknow:copy:"


def validate(caller: Caller, graph: str | None, inference: str, timeout: Duration | None) -> Report:
    if inference not in ("none", "rdfs"):
        raise Invalid(f'inference: expected "none" or "rdfs", not {shown(inference)}.')
    within = None if graph is None else graph_iri(graph, caller.agent)
    run = _Run(caller.agent, caller.as_of, caller.branch, within, inference == "rdfs")
    with caller.read() as view:
        is_system = within in SYSTEM_GRAPHS and view.access.audits
        if within and not is_system and within not in view.access.readable and graph != "private":
            raise NotFound(f"there is no graph {within}. See graphs list.")
        if not is_system and timeout is None:
            return run.report(view)
    if within and is_system:
        return _of_system_graph(caller, within)
    report: Report = caller.in_worker(run, timeout, "the validation", caller.engine.ledger.clock())
    return report


class _Run(NamedTuple):
    """One call of `validate`. It can be sent to a worker."""

    agent: str | None
    as_of: int | None
    branch: int
    within: str | None
    rdfs: bool

    def answer(self, context: WorkerContext) -> Report:
        with context.limited(), context.ledger.read(self.agent, self.as_of, self.branch) as view:
            return self.report(view)

    def report(self, view: View) -> Report:
        rules = view.rules("shape")
        gating = ShapeGraph(
            [*built_in(), *(each.body.decode() for each in rules if not each.header["validate_only"])]
        )
        own = ShapeGraph(built_in()).targets
        results, checked = _by_built_in(view, Inspector(gating, own), self.within)
        # The shapes that gate run apart from the rest, on the gate's engine, so that the two agree.
        every = ShapeGraph([*built_in(), *(each.body.decode() for each in rules)])
        for shapes, done in ((gating, set(own)), (every, set(gating.targets))):
            if targets := [target for target in shapes.targets if target not in done]:
                results += _Survey(view, shapes, targets, self.within, rdfs=self.rdfs).results()
        results.sort(key=lambda result: (result.severity != VIOLATION, result.message))
        return Report(results, checked)


def broken_by(view: View, text: str, texts: Sequence[str], examples: int) -> tuple[int, tuple[str, ...]]:
    """How many records and other nodes violate the shapes in `text`, one of `texts`, and why some do."""
    shapes, new = ShapeGraph([*built_in(), *texts]), ShapeGraph([text])
    # A file that only tells subclasses brings data under the shapes of the others.
    own = ShapeGraph(built_in()).targets
    targets = new.targets or [each for each in shapes.targets if new.hierarchy and each not in own]
    if not targets:
        return 0, ()
    survey = _Survey(view, shapes, targets, None)
    broken = {
        owner_of(each.focus.strip("<>")): each for each in survey.findings if each.severity == VIOLATION
    }
    return len(broken), tuple(each.message for each in survey.results(list(broken.values())[:examples]))


def _of_system_graph(caller: Caller, graph: str) -> Report:
    shapes = ShapeGraph(built_in("audit" if graph == AUDIT_GRAPH else "registry"))
    text = system_text(caller, graph)
    return Report(_results(Inspector(shapes, shapes.targets), text), len({row[0] for row in split(text)}))


def _results(inspector: Inspector, text: str) -> list[Result]:
    inspection = inspector.inspect(text)
    worded = zip(inspection.findings, inspection.messages(inspection.findings), strict=True)
    return [result_of(inspector.graph, *each) for each in worded]


def _by_built_in(view: View, inspector: Inspector, graph: str | None) -> tuple[list[Result], int]:
    """The built-in shapes are about one record, whatever others say of its subjects."""
    results: list[Result] = []
    count = 0
    facts: dict[str, str] = {}
    loaded: dict[str, list[str]] = {}

    for record, text in texts_in(view, [graph] if graph else view.access.readable):
        count += 1
        header, text = record.header, only(text, inspector.reads)
        if header["kind"] == "rdf":
            loaded.setdefault(header["graph"], []).append(text)
        elif "subjects" in record.detail or header["id"] in facts:
            results += _results(inspector, text)
        else:
            facts[header["id"]] = text
            if len(facts) == _CHUNK:
                results += _results(inspector, "".join(facts.values()))
                facts.clear()
    for texts in (facts.values(), *loaded.values()):
        results += _results(inspector, "".join(texts))
    return results, count


class _Survey:
    """Users' shapes on all that the caller may read. With `within`, only that graph's nodes are reported."""

    def __init__(
        self,
        view: View,
        shapes: ShapeGraph,
        targets: Sequence[Target],
        within: str | None,
        *,
        rdfs: bool = False,
    ) -> None:
        self._shapes = shapes
        inspector = Inspector(shapes, targets, rdfs=rdfs)
        texts, seen = [], set()
        subjects: set[str] = set()
        values: set[str] = set()
        for record, text in texts_in(view, view.access.readable):
            header = record.header
            if header["kind"] == "fact":
                text = _copy(text, header["id"], record.seq) if header["id"] in seen else text
                seen.add(header["id"])
            texts.append(only(text, inspector.reads))
            for subject, _, value in split(text) if header["graph"] == within else ():
                subjects.add(subject)
                values.add(value)
        self._inspection = inspector.inspect("".join(texts))
        self.findings = self._inspection.findings
        if within:
            on_values = _on_values(shapes, targets)
            self.findings = [
                each
                for each in self.findings
                if each.focus in subjects or (each.shape in on_values and each.focus in values)
            ]

    def results(self, findings: Sequence[Finding] | None = None) -> list[Result]:
        findings = self.findings if findings is None else findings
        messages = map(_original, self._inspection.messages(findings))
        return [
            result_of(
                self._shapes,
                each._replace(focus=_original(each.focus), value=each.value and _original(each.value)),
                message,
            )
            for each, message in zip(findings, messages, strict=True)
        ]


def _copy(text: str, id: str, number: int) -> str:
    """A fact under another name, so that it does not merge with the one that has its id in another graph."""
    for start in (f"{id}>", derived(id, "")):
        text = text.replace(f"<{start}", f"<{_COPY}{number}:{start}")
    return text


def _original(text: str) -> str:
    return re.sub(f"{_COPY}[0-9]+:", "", text) if _COPY in text else text


def _on_values(shapes: ShapeGraph, targets: Sequence[Target]) -> set[str]:
    """The shapes whose focus node is what a link leads to, and may be described in another graph."""
    nested = [
        part
        for shape in shapes.shapes
        if shapes.value(shape, PATH)
        for part in shapes.objects(shape, PROPERTY)
    ]
    aimed = [target.shape for target in targets if target.kind == TARGET_OBJECTS]
    return set(closure([*nested, *aimed], lambda shape: shapes.objects(shape, PROPERTY)))
