"""Answers a query that infers.

The axioms rewrite it, and the router takes it from there. Only if a rule can conclude a triple that it reads
does it run beside that rule's conclusions, in memory. Axioms and conclusions are kept for the last few views.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from graphknow.errors import QueryError
from graphknow.model.record import Record
from graphknow.model.results.plan import Plan
from graphknow.sparql import algebra as a
from graphknow.sparql import aliases, subsets
from graphknow.sparql.caches import keep_last
from graphknow.sparql.guard import Prepared, check_syntax
from graphknow.sparql.inference import axioms as x
from graphknow.sparql.inference import news
from graphknow.sparql.inference.conclusions import Conclusions, Stale
from graphknow.sparql.inference.expansion import Expansion, Kind
from graphknow.sparql.inference.rules import Rule
from graphknow.sparql.inference.theory import Theory, declared_in
from graphknow.sparql.oxigraph import algebra_of, materialised
from graphknow.sparql.partitions import parsed
from graphknow.sparql.survey import similar, survey
from graphknow.sparql.unparser import prepared
from graphknow.store import records
from graphknow.store.view import View

if TYPE_CHECKING:
    from graphknow.sparql.router import Limits, Question, Router

_VIEWS_KEPT = 32
_CONCLUSIONS_KEPT = 4
_QUERIES_KEPT = 256

_S, _P, _O = map(ox.Variable, "spo")
_STATING = [
    *((a.Triple(_S, each, _O), a.Values((_P,), ((each,),))) for each in x.PREDICATES),
    *((a.Triple(_S, x.TYPE, each), a.Values((_P, _O), ((x.TYPE, each),))) for each in x.CLASSES),
]
_AXIOMS = a.Query("SELECT", a.Select(a.Group((a.Union(tuple(map(a.Group, _STATING))),)), (_S, _P, _O)))
# In place of triples, the answer to this query is the view's Theory.
THEORY = prepared(_AXIOMS)


class _Known:
    """A view's theory, which holds until a triple that it was read from comes or goes."""

    def __init__(self, theory: Theory, stamp: news.Stamp, reads: set[Kind]) -> None:
        self.theory, self.stamp = theory, stamp
        self._marks = [f" {p} {o if isinstance(o, ox.NamedNode) else ''}" if p else " " for p, o in reads]
        self.rewritten = lru_cache(_QUERIES_KEPT)(self._rewritten)

    def keep(self, text: str) -> str:
        return "".join([line + "\n" for line in text.split("\n") if any(map(line.__contains__, self._marks))])

    def _rewritten(self, query: Prepared) -> tuple[Prepared, list[Rule]]:
        """The query as the axioms have it, and the rules that it needs."""
        theory, found = self.theory, survey(query.text, query.base)
        if theory.is_empty or query.system_graphs.issuperset(query.default_graphs or [""]):
            return query, []
        if not (
            found.any_predicate or theory.axioms.same or any(map(theory.can_infer, map(_node, found.iris)))
        ):
            return query, []
        if not query.tree:
            check_syntax(query)
        if isinstance(tree := algebra_of(query), str):
            raise QueryError(f"inference cannot be applied, since {tree}. Simplify it, or pass infer=False.")
        try:
            tree, reads, copying = theory.rewritten(tree, query.default_graphs is None)
            reads = reads.union(*(theory.body(rule).reads for rule in copying))
            return prepared(tree, query), [*theory.needed(reads), *copying]
        except RecursionError:
            raise QueryError(
                "it is nested too deeply for inference. Simplify it, or pass infer=False."
            ) from None


def _node(iri: str) -> ox.NamedNode:
    # Two comparisons, such as <?a&&?b>, can look like an IRI.
    with suppress(ValueError):
        return ox.NamedNode(iri)
    return x.TYPE


def _view_of(question: Question) -> object:
    return question._replace(query=None, take=None, scans=False)  # type: ignore[arg-type]


class Reasoner:
    """Safe to share between threads. Its questions have `infer` off, for the router to take as they are."""

    def __init__(self, router: Router) -> None:
        self._router = router
        self._known: dict[object, _Known] = {}
        self._conclusions: dict[object, Conclusions] = {}
        self._lock = threading.Lock()

    def answer(self, question: Question, within: Limits) -> Any:
        known = self._current(question, within)
        if question.query == THEORY:
            return known.theory
        if known.theory.canonical:
            with self._router.reading(question)() as view:
                question = question._replace(query=aliases.canonical(view, question.query))
        within.start()
        try:
            query, rules = known.rewritten(question.query)
        finally:
            within.end()
        # The tables of axioms would pass for rare constants.
        asked = similar(question.query.text, question.query.base)
        scans = query != question.query and (asked.anchors is None or asked.needs_rare_class)
        return self._ask(question._replace(query=query, scans=scans), known.theory, rules, within)

    def _ask(self, question: Question, theory: Theory, rules: list[Rule], within: Limits) -> Any:
        if not rules:
            return self._router.answer(question, within)
        if question.query.system_graphs:
            raise QueryError(
                "a query cannot read both a system graph and what rules conclude. Pass infer=False."
            )
        if not question.take:
            names = ", ".join(sorted({rule.name for rule in rules})[:5])
            return Plan("oxigraph", f"it runs in memory, with the conclusions of rules: {names}")
        with self._lock:
            while True:
                with suppress(Stale):
                    return self._with_rules(question, theory, rules, within)

    def _with_rules(self, question: Question, theory: Theory, rules: list[Rule], within: Limits) -> Any:
        query, read = question.query, self._router.reading(question)
        trees = query.tree, *(rule.query for rule in rules)
        with read() as view:
            default, named = query.graphs(view.access.readable, frozenset())
            if not any(isinstance(each, a.Graph) for each in a.walk(trees, skip=(a.Values, a.Triple))):
                named = frozenset()
            # It is put back only once it is whole again.
            conclusions = self._conclusions.pop(key := (_view_of(question), theory, default, named), None)
            conclusions = conclusions or Conclusions(theory, view, question.history, default, named)
            conclusions.follow(view)
        conclusions.load(read, self._router.source(question, counted=True), query, rules)
        within.start()
        try:
            conclusions.conclude(rules)
            keep_last(self._conclusions, key, conclusions, _CONCLUSIONS_KEPT)
            assert question.take
            return conclusions.answer(query, question.take)
        finally:
            within.end()

    def _current(self, question: Question, within: Limits) -> _Known:
        known = self._known.get(key := _view_of(question))
        with self._router.reading(question)() as view:
            if known and known.stamp.is_current(view):
                return known
            stamp, graphs = news.Stamp.of(view), view.access.readable
            added = known and news.added(view, known.stamp, graphs, question.history, known.keep)
            if known and added == []:
                known.stamp = stamp
                return known
            declared, canonical = view.from_rules(declared_in), view.aliases.mapping
        # No rule that leads to an axiom has negation, so what was only added to takes no axiom away.
        theory, reads = self._read(
            question, known.theory if known and added else Theory(declared, (), canonical), within
        )
        # The conclusions that are kept belong to one theory, so an equal one is used again.
        theory = known.theory if known and known.theory.parts == theory.parts else theory
        return keep_last(self._known, key, _Known(theory, stamp, reads), _VIEWS_KEPT)

    def _read(self, question: Question, theory: Theory, within: Limits) -> tuple[Theory, set[Kind]]:
        """Axioms can follow from others and from rules, so they are read until no more come."""
        asked = None
        while True:
            expansion = Expansion(x.Axioms(_giving_axioms(theory)))
            tree, reads = expansion.query(_AXIOMS), expansion.reads
            rules = theory.needed(reads) if theory.axiom_rules else []
            reads = reads.union(*(theory.body(rule).reads for rule in rules))
            if tree == asked and not rules:
                return theory, reads
            asked, reading = tree, question._replace(query=prepared(tree), take=materialised)
            rows = self._ask(reading, theory, rules, within).solutions
            found = set(filter(None, map(_as_axiom(theory.canonical), rows))) - theory.stated
            with self._router.reading(question)() as view:
                proposed = _proposed(view, [each for each in found if each[1] == x.SAME_AS])
            if found <= proposed and proposed == theory.proposed:
                return theory, reads
            theory = Theory(theory.declared, theory.stated | (found - proposed), theory.canonical, proposed)


def _proposed(view: View, triples: list[x.Statement]) -> set[x.Statement]:
    """Those that a relation states, and no document or loaded RDF."""
    names = {name for each in triples for name in view.aliases.names(each[0].value)}
    read = _as_axiom(view.aliases.mapping)

    def stated(among: Iterable[Record]) -> set[x.Statement | None]:
        keep = subsets.matcher({(None, x.SAME_AS.value)})
        texts = (text for _, text in subsets.texts_in(view, view.access.readable, True, among))
        return {read(tuple(quad.triple)) for text in texts for quad in parsed(keep(text))}

    related = stated(records.relations(view, [(name, x.SAME_AS.value) for name in names], live=False))
    if not (found := {each for each in triples if each in related}):
        return found
    names = {name for each in found for name in view.aliases.names(each[0].value)}
    return found - stated(records.describing(view, names, (), live=True))


def _giving_axioms(theory: Theory) -> list[x.Statement]:
    """The few axioms through which another property or class can state an axiom."""
    axioms = theory.axioms
    links = axioms.implying(map(x.Link, (x.TYPE, *x.PREDICATES)))
    classes = [below for each in x.CLASSES for below in axioms.below(each)]
    found = [each for link in links for each in axioms.subproperties.get(link, {}).values()]
    found += [each for class_ in classes for each in axioms.subclasses.get(class_, {}).values()]
    return [each for each in found if each not in x.BUILT_IN and each[1] != x.SAME_AS]


def _as_axiom(canonical: dict[str, str]) -> Callable[[Any], x.Statement | None]:
    def name(node: Any) -> Any:
        return ox.NamedNode(canonical[node.value]) if node.value in canonical else node

    def read(row: Any) -> x.Statement | None:
        subject, predicate, value = row
        if not all(isinstance(each, ox.NamedNode | ox.BlankNode) for each in (subject, value)):
            return None
        # Merged names are one node already.
        subject, value = name(subject), name(value)
        return None if subject == value and predicate == x.SAME_AS else (subject, predicate, value)

    return read
