"""`why`: works back from a triple to the stored ones, and keeps the most confident proof."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from heapq import heappop, heappush
from itertools import chain, count
from typing import Any, NamedTuple

import pyoxigraph as ox

from graphknow.caller import Caller
from graphknow.errors import Invalid, LimitExceeded, NotFound, shown
from graphknow.features.about.lines import triple_text
from graphknow.features.facts.given_ids import given_node
from graphknow.features.inference.inferred import as_it_stands
from graphknow.features.inference.rules import theory_of
from graphknow.features.inference.steps import Step, Steps, as_stored
from graphknow.model.conditions import parse_value
from graphknow.model.context import FIELD
from graphknow.model.iri import IRI, resolve, type_iri
from graphknow.model.record import Record
from graphknow.model.results.proof import Claim, Proof
from graphknow.model.results.trace import DERIVED_FROM, Edge, Node
from graphknow.model.standing import Status
from graphknow.model.terms import json_value, term_text
from graphknow.sparql import algebra as a
from graphknow.sparql import aliases, subsets
from graphknow.sparql.inference.axioms import BUILT_IN, TRANSITIVE, TYPE, Statement
from graphknow.sparql.partitions import parsed

# Once there is a proof, the search for a more confident one ends at so many triples.
_COMPARED = 256
_MOST_TRIPLES = 50_000


class _Source(NamedTuple):
    record: Record
    status: Status

    @property
    def confidence(self) -> float | None:
        return None if self.record.header["kind"] == "rdf" else self.status.confidence


class _Best(NamedTuple):
    """A triple's best proof. A stored or a declared one has no step."""

    confidence: float | None
    size: int
    step: Step | None = None


def _doubt(confidence: float | None) -> float:
    return -2.0 if confidence is None else -confidence


class _Search:
    def __init__(self, caller: Caller) -> None:
        self._caller, self._theory = caller, theory_of(caller)
        self.steps = Steps(caller, self._theory)
        self._held: dict[tuple[Any, Any], dict[Any, list[_Source]]] = {}
        self._ways: dict[Statement, list[Step]] = {}

    def canonical(self, term: Any) -> Any:
        name = self._theory.canonical.get(term.value) if isinstance(term, ox.NamedNode) else None
        return ox.NamedNode(name) if name else as_stored(term)

    def sources(self, triple: Statement) -> list[_Source]:
        """The records that state it, the most confident first."""
        subject, predicate, value = triple
        if not (isinstance(subject, ox.NamedNode | ox.BlankNode) and isinstance(predicate, ox.NamedNode)):
            return []
        if (subject, predicate) not in self._held:
            held = self._held[subject, predicate] = defaultdict(list)
            for each, source in self._stating(subject, predicate):
                held[self.canonical(each)].append(source)
        found = self._held[subject, predicate].get(as_stored(value), [])
        return sorted(found, key=lambda each: (_doubt(each.confidence), each.record.seq))

    def _stating(self, subject: Any, predicate: ox.NamedNode) -> Iterator[tuple[Any, _Source]]:
        name = subject.value if isinstance(subject, ox.NamedNode) else str(subject)
        with self._caller.read() as reading:
            view = reading.asking(self._caller.outlook)
            among = list(subsets.about(view, {(name, predicate.value)}, False))
            among = among or list(aliases.with_blanks(view, {name} if name[0] == "_" else set()))
            # An owl:sameAs keeps the names that it was written with.
            keep = subsets.matcher({(each, predicate.value) for each in view.aliases.names(name)})
            for record, text in subsets.texts_in(view, view.access.readable, False, among):
                for value in {quad.object for quad in parsed(keep(view.triples(record, text)))}:
                    yield value, _Source(record, view.status(record))

    def proofs(self, goal: Statement) -> dict[Statement, _Best]:
        waiting, due = deque([goal]), _COMPARED
        self._ways = {goal: []}
        leaves: dict[Statement, _Best] = {}
        for looked_at in count(1):
            triple = waiting.popleft()
            if sources := self.sources(triple):
                leaves[triple] = _Best(sources[0].confidence, 0)
            elif triple in self._theory.given:
                leaves[triple] = _Best(None, 0)
            else:
                self._ways[triple] = list(self.steps.to(triple))
                new = dict.fromkeys(
                    p for step in self._ways[triple] for p in step.premises if p not in self._ways
                )
                self._ways.update({each: [] for each in new})
                waiting.extend(new)
            if not waiting or looked_at == due:
                due *= 2
                if goal in (best := self._best(leaves)) or not waiting:
                    return best
                if looked_at > _MOST_TRIPLES:
                    break
        raise LimitExceeded(f"no proof was found among {_MOST_TRIPLES:,} triples. Ask about a nearer one.")

    def _best(self, leaves: dict[Statement, _Best]) -> dict[Statement, _Best]:
        """As in Dijkstra's search, the best are settled first. So no proof goes in a circle."""
        best: dict[Statement, _Best] = {}
        heap: list[tuple[float, int, int, Statement, _Best]] = []
        order = count()
        uses: dict[Statement, list[tuple[Statement, Step]]] = defaultdict(list)

        def offer(triple: Statement, proof: _Best) -> None:
            heappush(heap, (_doubt(proof.confidence), proof.size, next(order), triple, proof))

        def attempt(triple: Statement, step: Step) -> None:
            if triple not in best and all(each in best for each in step.premises):
                stated = [c for each in step.premises if (c := best[each].confidence) is not None]
                size = 1 + sum(best[each].size for each in step.premises)
                offer(triple, _Best(min(stated, default=None), size, step))

        for triple, proof in leaves.items():
            offer(triple, proof)
        for triple, steps in self._ways.items():
            for step in steps:
                attempt(triple, step)
                for premise in step.premises:
                    uses[premise].append((triple, step))
        while heap:
            *_, triple, proof = heappop(heap)
            if best.setdefault(triple, proof) is proof:
                for each in uses[triple]:
                    attempt(*each)
        return best

    def trace(self, goal: Statement, best: dict[Statement, _Best]) -> Proof:
        start = self._claim(goal, best[goal], 0)
        nodes: dict[str, Node] = {start.id: start}
        edges: dict[Edge, None] = {}
        waiting = deque([(goal, start)])

        def link(near: Node, far: Node) -> bool:
            edges[Edge(near.id, DERIVED_FROM, far.id)] = None
            return nodes.setdefault(far.id, far) is far

        while waiting:
            triple, node = waiting.popleft()
            if start.kind == "stored":
                for source in self.sources(goal):
                    link(start, self._stated(goal, source, 1))
            for premise in self._premises(triple, best):
                if sources := self.sources(premise):
                    link(node, self._stated(premise, sources[0], node.depth + 1))
                elif link(node, claim := self._claim(premise, best[premise], node.depth + 1)):
                    waiting.append((premise, claim))
        return Proof("lineage", start, list(nodes.values())[1:], list(edges))

    def _premises(self, triple: Statement, best: dict[Statement, _Best]) -> Iterator[Statement]:
        """A path stands for the triples along it. What the vocabulary itself means goes without saying."""
        waiting = list(reversed(step.premises)) if (step := best[triple].step) else []
        while waiting:
            premise = waiting.pop()
            if isinstance(premise[1], a.Path) and (along := best[premise].step):
                waiting += reversed(along.premises)
            elif premise not in BUILT_IN and not self._rule_for(premise):
                yield premise

    def _rule_for(self, axiom: Statement) -> str | None:
        """The rule that says only that a property is transitive, and so counts as this axiom."""
        rules = *self._theory.declared.rules, *self._theory.declared.shape_rules
        is_given = axiom[1:] == (TYPE, TRANSITIVE) and axiom in self._theory.given
        return next((each.name for each in rules if is_given and each.transitive == axiom[0]), None)

    def _claim(self, triple: Statement, proof: _Best, depth: int) -> Claim:
        if step := proof.step:
            rule = step.premises and self._rule_for(step.premises[-1])
            return _claim(triple, depth, "inferred", rule or step.rule, None, proof.confidence)
        if sources := self.sources(triple):
            if len(sources) == 1 and sources[0].record.header["kind"] == "rdf":
                return _claim(triple, depth, "rdf", None, sources[0].record.header["graph"], None)
            return _claim(triple, depth, "stored", None, None, proof.confidence)
        return _claim(triple, depth, "declared", self._theory.given[triple], None, None)

    def _stated(self, triple: Statement, source: _Source, depth: int) -> Node:
        header = source.record.header
        if header["kind"] == "rdf":
            return _claim(triple, depth, "rdf", None, header["graph"], None)
        return Node(IRI(header["id"]), depth, source.record, source.status)


def _claim(
    triple: Statement, depth: int, kind: str, rule: str | None, graph: str | None, confidence: float | None
) -> Claim:
    terms = tuple(map(str, triple))
    id = IRI("urn:graphknow:triple:" + blake2b(f"{terms} {graph}".encode(), digest_size=8).hexdigest())
    return Claim(id, depth, triple_text(*triple), terms, kind, rule, graph, confidence)


def _meanings(caller: Caller, predicate: ox.NamedNode, value: object) -> Iterator[Any]:
    """Text may name an entity or a type, or be a value."""
    if isinstance(value, str) and type(value) in (str, IRI):
        with suppress(Invalid):
            yield ox.NamedNode(given_node(caller, value, "object"))
        with suppress(Invalid):
            yield from [ox.NamedNode(type_iri(value, "object"))] * (predicate == TYPE)
    yield next(parsed(f"{TYPE} {TYPE} {term_text(value, 'object')} .")).object


def _alike(search: _Search, subject: Any, predicate: ox.NamedNode, value: object) -> Iterator[Any]:
    """The values that read the same, whatever their datatype or language. A command line has only text."""
    wanted: list[Any] = [value]
    with suppress(Invalid):
        wanted += [parse_value(value)] if isinstance(value, str) else []
    for _, _, each in search.steps.matching(subject, predicate, None):
        found = json_value(each) if isinstance(each, ox.Literal) else each
        if any(found == one and isinstance(found, bool) == isinstance(one, bool) for one in wanted):
            yield each


def why(caller: Caller, subject: object, predicate: object, value: object) -> Proof:
    link = TYPE if predicate == "a" else ox.NamedNode(resolve(predicate, FIELD, "predicate"))
    node = ox.NamedNode(given_node(caller, subject, "subject"))
    # The triple may be one that a query gave, or one that `about` did.
    for asking in dict.fromkeys((caller, as_it_stands(caller))):
        search = _Search(asking)
        start = search.canonical(node)
        for end in chain(_meanings(caller, link, value), _alike(search, start, link, value)):
            goal = start, link, search.canonical(end)
            if search.steps.matching(*goal) and goal in (best := search.proofs(goal)):
                return search.trace(goal, best)
    raise NotFound(
        f"there is no triple {shown(subject)} {shown(predicate)} {shown(value)}, stored or inferred. "
        "Check the names, or see what holds with about."
    )
