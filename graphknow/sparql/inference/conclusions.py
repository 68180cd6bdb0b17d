"""Runs rules to their fixpoint, on an Oxigraph in memory that has only the triples that are read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from typing import Any

import pyoxigraph as ox

from graphknow.errors import LimitExceeded
from graphknow.sparql import algebra as a
from graphknow.sparql import results, subsets
from graphknow.sparql.guard import Prepared
from graphknow.sparql.inference import news
from graphknow.sparql.inference.rules import Index, Rule
from graphknow.sparql.inference.theory import COPYING, Theory
from graphknow.sparql.literals import Traits, masked, split_repeats
from graphknow.sparql.oxigraph import Dataset, Take, evaluate, materialised, repeats_for
from graphknow.sparql.partitions import as_quads, insert, parsed
from graphknow.sparql.rewrite import union_of
from graphknow.sparql.survey import similar
from graphknow.sparql.taints import TAINTED_BY
from graphknow.sparql.unparser import prepared
from graphknow.store.view import View

_GRAPH = "urn:graphknow:rules:"
# The graphs for the repeats, and for the ends of paths of length zero.
_REPEATS, _ENDS = ox.NamedNode(_GRAPH + "repeats"), ox.NamedNode(_GRAPH + "ends")
_MOST_PATTERNS = 500
# Each variant of a rule repeats most of it. Past this much text, running it whole is quicker.
_VARIANTS_LENGTH = 2**15


class Stale(Exception):
    """A premise may have gone, so the rules must start again."""


class _NoShortcut(Exception):
    """The rule reads the new triples through a path or a filter."""


class Conclusions:
    """What some rules conclude from some graphs of one view. One thread at a time may use it."""

    def __init__(
        self, theory: Theory, view: View, history: bool, default: frozenset[str], named: frozenset[str]
    ) -> None:
        self._theory, self._history = theory, history
        self._default, self._named = default, named
        self._sees_axioms = default == view.access.readable
        self._stamp = news.Stamp.of(view)
        self._store, self._traits = ox.Store(), Traits()
        self._patterns: set[subsets.Pattern] = set()
        # The rules that have run, and the triples that have come since.
        self._rules: dict[Rule, Prepared] = {}
        self._new: list[ox.Quad] = []
        self._size, self._rounds = 0, count()

    def follow(self, view: View) -> None:
        if not self._stamp.is_current(view) and self._patterns:
            graphs, keep = self._default | self._named, subsets.matcher(self._patterns)
            texts = news.added(view, self._stamp, graphs, self._history, keep)
            if texts is None or len(self._patterns) > _MOST_PATTERNS:
                raise Stale
            self._take(texts, are_new=True)
            self._stamp = news.Stamp.of(view)

    def load(
        self, read: subsets.Read, source: subsets.Source | None, query: Prepared, rules: Iterable[Rule]
    ) -> None:
        """Takes in the stored triples that the query and the rules can match."""
        queries = [query, *(self._whole(rule) for rule in rules if rule not in self._rules)]
        needs = [subsets.needs_of(each) for each in queries]
        patterns = {(None, p) if p else (s, p) for each in needs for s, p in each.patterns} - self._patterns
        if (None, None) in patterns or any(each.follows_blanks for each in needs):
            patterns = {(None, None)}
        if not patterns or (None, None) in self._patterns:
            return
        if (None, None) in patterns and self._rules:
            raise Stale
        wanted = subsets.Needs(frozenset(patterns))
        texts = source(wanted.patterns) if source and not wanted.has_subjects else None
        if texts is None:
            with read() as view:
                graphs, with_causes = self._default | self._named, (None, TAINTED_BY) in patterns
                texts = list(subsets.from_ledger(view, graphs, self._history, wanted, with_causes))
        # All of a subject's triples may include some that the rules read, and that have only just come.
        self._take(texts, are_new=any(subject for subject, _ in patterns))
        self._patterns |= patterns

    def _take(self, texts: Iterable[tuple[str, str]], are_new: bool) -> None:
        default, others = [], []
        for graph, text in texts:
            once, repeats = split_repeats(text, self._traits)
            once = masked(once, self._traits)
            if graph in self._default:
                default.append(once)
                others.append(as_quads(_REPEATS, repeats))
            if graph in self._named:
                others.append(as_quads(ox.NamedNode(graph), once))
                if are_new and any(map(_reads_graphs, self._rules)):
                    raise Stale
        if self._rules and are_new:
            self._new += self._unknown("".join(default))
        else:
            others += default
        insert(self._store, "".join(others))

    def _unknown(self, triples: str) -> list[ox.Quad]:
        """Adds the triples, and gives those that were not there."""
        found = [quad for quad in dict.fromkeys(parsed(triples)) if quad not in self._store]
        self._store.extend(found)
        return found

    def conclude(self, rules: list[Rule]) -> None:
        copying = [rule for rule in rules if rule in COPYING.values()]
        rules = [rule for rule in rules if rule not in copying]
        self._settle()
        if not all(rule in self._rules for rule in rules):
            for stratum in self._theory.strata(rules):
                for rule in stratum:
                    if rule not in self._rules:
                        self._rules[rule] = self._whole(rule)
                        self._apply(self._rules[rule])
                self._settle()
        for rule in copying:
            self._apply(self._whole(rule))
            # The rules have matched these triples already, through the axioms.
            self._new.clear()

    def _whole(self, rule: Rule) -> Prepared:
        return prepared(self._theory.body(rule, self._sees_axioms).query)

    def _settle(self) -> None:
        """Semi-naive evaluation: each round looks only for matches that use a triple of the round before."""
        if not self._new:
            return
        theory = self._theory
        reading = Index((rule, theory.body(rule).reads) for rule in self._rules)
        negating = Index((rule, theory.negates(rule)) for rule in self._rules)
        while self._new:
            new, self._new = self._new, []
            kinds = {(quad.predicate, quad.object) for quad in new}
            if negating.meeting(kinds):
                raise Stale
            if rules := reading.meeting(kinds):
                predicates = {predicate for predicate, _ in kinds}
                # A graph that is used again is slow with all that it has ever held.
                graph = ox.NamedNode(f"{_GRAPH}round-{next(self._rounds)}")
                self._store.extend(ox.Quad(quad.subject, quad.predicate, quad.object, graph) for quad in new)
                for rule in rules:
                    self._apply(_on_new(self._rules[rule], predicates, graph), graph)
                self._store.remove_graph(graph)

    def _apply(self, query: Prepared, *graphs: ox.NamedNode) -> None:
        terms = self.answer(query, materialised, *graphs).terms
        new = self._unknown(masked("".join([f"{triple} .\n" for triple in terms]), self._traits))
        self._new += new
        self._size += len(new)
        if self._size > results.ANSWER_ROWS:
            raise LimitExceeded(f"the rules conclude over {results.ANSWER_ROWS:,} triples. Narrow them.")

    def answer(self, query: Prepared, take: Take, *also: ox.NamedNode) -> Any:
        found = similar(query.text, query.base)
        default: list[Any] = [ox.DefaultGraph()]
        if repeated := repeats_for(query, found, self._traits):
            default.append(_REPEATS)
        if found.has_empty_path and (ends := subsets.needs_of(query).nodes):
            insert(self._store, "".join(f"{_ENDS} {_ENDS} {node} {_ENDS} .\n" for node in ends))
            default.append(_ENDS)
        named = [*map(ox.NamedNode, sorted(self._named)), *also * (None not in found.graphs)]
        return evaluate(Dataset(self._store, default, named, self._traits, repeated), query, take, found)


def _reads_graphs(rule: Rule) -> bool:
    return any(isinstance(each, a.Graph) for each in a.walk(rule.query))


def _on_new(rule: Prepared, predicates: Collection[ox.NamedNode], new: ox.NamedNode) -> Prepared:
    """The rule for just those matches that have a triple of the graph `new`, if it can be written so."""
    assert rule.tree
    select = rule.tree.select
    with suppress(_NoShortcut):
        most = max(_VARIANTS_LENGTH // len(rule.text), 1)
        if len(variants := list(islice(_with_one_new(select.where, predicates, new), most + 1))) <= most:
            where = union_of([a.Group((each,)) for each in variants])
            return prepared(replace(rule.tree, select=replace(select, where=where)))
    return rule


def _with_one_new(part: a.Part, predicates: Collection[ox.NamedNode], new: ox.NamedNode) -> Iterator[a.Part]:
    """The part once for each of its patterns that can match a new triple, with that pattern held to those."""
    match part:
        case a.Triple(_, predicate) if not isinstance(predicate, a.Path):
            if isinstance(predicate, ox.Variable) or predicate in predicates:
                yield a.Graph(new, a.Group((part,)))
        case a.Union(branches):
            yield from (each for branch in branches for each in _with_one_new(branch, predicates, new))
        case a.Select():
            for each in _with_one_new(part.where, predicates, new):
                yield replace(part, where=a.Group((each,)))
        case a.Group(parts):
            for position, inner in enumerate(parts):
                before, after = parts[:position], parts[position + 1 :]
                # Among patterns that look alike, Oxigraph starts from the first.
                goes_first = all(isinstance(each, a.Triple | a.Group | a.Values) for each in before)
                for each in _with_one_new(inner, predicates, new):
                    yield a.Group((each, *before, *after) if goes_first else (*before, each, *after))
        case a.Graph():
            raise _NoShortcut
        case _ if not isinstance(part, a.Values):
            for triple in (each for each in a.walk(part) if isinstance(each, a.Triple)):
                if any(
                    isinstance(each, ox.Variable) or each in predicates for each in a.walk(triple.predicate)
                ):
                    raise _NoShortcut
