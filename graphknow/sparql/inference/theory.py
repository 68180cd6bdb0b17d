"""All that a view infers by: its axioms, and the store's rules as those axioms rewrite them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

import pyoxigraph as ox

from graphknow.errors import QueryError, shown
from graphknow.model import jsontext
from graphknow.model.iteration import closure
from graphknow.sparql import algebra as a
from graphknow.sparql.inference import axioms as x
from graphknow.sparql.inference import rules as r
from graphknow.sparql.inference.axioms import Axioms, Statement
from graphknow.sparql.inference.expansion import ACCEPTED, Expansion, Kind
from graphknow.sparql.inference.rules import Index, Rule
from graphknow.store.view import View

RULE = "rule"
_AXIOM_KINDS = {*((each, None) for each in x.PREDICATES), *((x.TYPE, each) for each in x.CLASSES)}


def _copying(predicate: ox.NamedNode | ox.Variable) -> Rule:
    triple = a.Triple(ox.Variable("s"), predicate, ox.Variable("o"))
    return Rule("axioms", a.Query("CONSTRUCT", a.Select(a.Group((triple,))), template=(triple,)))


# They write out what the axioms give, for a query that cannot be rewritten.
COPYING: dict[Kind, Rule] = {(x.TYPE, None): _copying(x.TYPE), (None, None): _copying(ox.Variable("p"))}


class Declared(NamedTuple):
    """What the operator has set, for all callers. Each axiom comes with the words for where it is from."""

    axioms: dict[Statement, str]
    rules: list[Rule]
    # Those of shapes files. One that cannot run is left out, since it came with much else.
    shape_rules: list[Rule]
    # Why each of the others cannot run, by its name.
    unread: dict[str, str]

    def with_rule(self, rule: Rule) -> Declared:
        return self._replace(rules=[*(each for each in self.rules if each.name != rule.name), rule])


def declared_in(view: View) -> Declared:
    """For `View.from_rules`."""
    axioms: dict[Statement, str] = {}
    for each in view.rules("predicate"):
        fields, predicate = jsontext.loads(each.body), ox.NamedNode(each.key)
        stated = [(predicate, x.INVERSE, ox.NamedNode(fields["inverse"]))] if fields["inverse"] else []
        stated += [(predicate, x.TYPE, x.TRANSITIVE)] * fields["transitive"]
        stated += [(predicate, x.TYPE, x.SYMMETRIC)] * fields["symmetric"]
        axioms.update(dict.fromkeys(stated, "predicates.add"))
    rules = [r.checked(each.key, r.parse(each.body.decode())) for each in view.rules(RULE)]
    declared = Declared(axioms, rules, [], {})
    if shapes := [each for each in view.rules("shape") if b"rule" in each.body]:
        from graphknow.sparql.inference import shacl

        for each in shapes:
            shacl.read_into(declared, each.key, each.body.decode())
    return declared


def _accepting(axioms: Axioms) -> Rule:
    """Gives paths the owl:sameAs that count."""
    one, other = ox.Variable("one"), ox.Variable("other")
    pairs = tuple(pair for pair in axioms.same_pairs if all(type(each) is ox.NamedNode for each in pair))
    where = a.Select(a.Group((a.Values((one, other), pairs),)))
    return Rule("same as", a.Query("CONSTRUCT", where, template=(a.Triple(one, ACCEPTED, other),)))


class Rewritten(NamedTuple):
    query: a.Query
    reads: set[Kind]
    # Those of COPYING that it needs.
    copying: tuple[Rule, ...] = ()


class Theory:
    """`stated` are the axioms among the view's triples. `canonical` has the name for each merged one.

    `proposed` are the owl:sameAs that only relations state. They propose a merge, and do not count.
    """

    def __init__(
        self,
        declared: Declared,
        stated: Iterable[Statement],
        canonical: dict[str, str],
        proposed: Iterable[Statement] = (),
    ) -> None:
        self.declared, self.canonical = declared, canonical
        self.stated, self.proposed = frozenset(stated), frozenset(proposed)
        rules = [r.renamed(each, canonical) for each in (*declared.rules, *declared.shape_rules)]
        self._optional = set(rules[len(declared.rules) :])
        self._rules = [each for each in rules if not each.transitive]
        # The axioms that are no triples, each with where it is from.
        self.given = dict.fromkeys(x.BUILT_IN, "built in") | declared.axioms
        self.given |= {
            (each.transitive, x.TYPE, x.TRANSITIVE): each.name for each in rules if each.transitive
        }
        self.axioms = Axioms({*self.given, *self.stated})
        self._has_proposals = bool(self.proposed and self.axioms.same)
        if self._has_proposals:
            self._rules.append(_accepting(self.axioms))
        self._rewritten: dict[tuple[object, bool], Rewritten] = {}

    @property
    def parts(self) -> tuple[Declared, frozenset[Statement], dict[str, str], frozenset[Statement]]:
        return self.declared, self.stated, self.canonical, self.proposed

    def __reduce__(self) -> tuple[object, ...]:
        return Theory, self.parts

    @property
    def is_empty(self) -> bool:
        return not (self.stated or self._rules or len(self.given) > len(x.BUILT_IN))

    def can_infer(self, predicate: ox.NamedNode, value: ox.NamedNode | None = None) -> bool:
        """Whether such a triple can follow, other than under another name of its subject."""
        axioms = self.axioms
        if predicate == x.TYPE and value:
            is_implied = value in axioms.subclasses or value in axioms.typing
            is_implied |= x.Link(x.TYPE) in axioms.subproperties
        else:
            is_implied = axioms.changes(predicate)
        return is_implied or bool(self.concluding([(predicate, value)]))

    def rewritten(self, query: a.Query, sees_axioms: bool) -> Rewritten:
        # A walk along the stored axioms would miss a subclass that only a shapes file has.
        sees_axioms = sees_axioms and not self._has_given_classes
        expansion = Expansion(self.axioms, sees_axioms, self.canonical, self._has_proposals)
        tree = expansion.query(query)
        return Rewritten(tree, expansion.reads, tuple(COPYING[kind] for kind in expansion.unwritten))

    @cached_property
    def _has_given_classes(self) -> bool:
        return any(each[1] == x.SUBCLASS for each in self.given.keys() - self.stated)

    def body(self, rule: Rule, sees_axioms: bool = False) -> Rewritten:
        if (key := (rule, sees_axioms)) not in self._rewritten:
            self._rewritten[key] = self.rewritten(rule.query, sees_axioms)
        return self._rewritten[key]

    def negates(self, rule: Rule) -> set[Kind]:
        if not rule.negated.parts:
            return set()
        if (key := (rule.negated, False)) not in self._rewritten:
            self._rewritten[key] = self.rewritten(a.Query("ASK", a.Select(rule.negated)), False)
        return self._rewritten[key].reads

    @cached_property
    def axiom_rules(self) -> list[Rule]:
        """Those that conclude an axiom, and name its predicate."""
        kinds = set(_AXIOM_KINDS)
        for predicate in x.PREDICATES:
            kinds.update((link.predicate, None) for link in self.axioms.implying([x.Link(predicate)]))
        return [
            rule
            for rule in self._rules
            if any((p, o) in kinds or (p, None) in kinds for p, o in rule.concludes)
        ]

    @cached_property
    def refused(self) -> dict[Rule, str]:
        """The rules that would have no one answer, or might find no end, each with the reason."""
        index, refused = Index((rule, rule.concludes) for rule in self._rules), {}
        for rule in self._rules:
            # An axiom bears on every pattern.
            reads = self.body(rule).reads
            if self.body(rule).copying:
                refused[rule] = (
                    "it has rdf:type or a negated set inside a path that repeats. "
                    "Write that step as a pattern of its own."
                )
            elif rule.negated.parts and rule in self._leading_to(index, self.negates(rule), self.axiom_rules):
                refused[rule] = (
                    "it negates its own conclusions: what it looks for under NOT EXISTS, MINUS, OPTIONAL, "
                    "LIMIT or an aggregate can follow from them. Conclude another predicate or class."
                )
            elif rule.makes_values and rule in self._leading_to(index, reads, self.axiom_rules):
                refused[rule] = (
                    "it might not end: it computes a new value from triples that can follow from its own "
                    "conclusions. Conclude another predicate, or compute the value in the query."
                )
        return refused

    @cached_property
    def _concluding(self) -> Index:
        left_out = self._optional.intersection(self.refused) if self._optional else ()
        return Index((rule, rule.concludes) for rule in self._rules if rule not in left_out)

    def concluding(self, kinds: Collection[Kind]) -> list[Rule]:
        return self._concluding.meeting(kinds)

    def needed(self, kinds: Collection[Kind]) -> list[Rule]:
        """The rules from which such triples can follow, directly or through others."""
        rules = self._leading_to(self._concluding, kinds)
        for rule in rules:
            if reason := self.refused.get(rule):
                raise QueryError(
                    f"the rule {shown(rule.name)} cannot run with today's axioms, since {reason} "
                    "The operator can replace it with `rules add`; or pass infer=False."
                )
        return rules

    def _leading_to(self, index: Index, kinds: Collection[Kind], also: Iterable[Rule] = ()) -> list[Rule]:
        seen = set(kinds)

        def feeding(rule: Rule) -> list[Rule]:
            seen.update(new := self.body(rule).reads - seen)
            return index.meeting(new)

        return closure([*index.meeting(kinds), *also], feeding)

    def strata(self, rules: list[Rule]) -> list[list[Rule]]:
        """The rules in growing sets, so that what one negates is complete before it runs."""
        below = [self.needed(self.negates(rule)) for rule in rules if rule.negated.parts]
        return [*sorted(below, key=len), rules]
