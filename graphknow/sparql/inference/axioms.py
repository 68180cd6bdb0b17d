"""The axioms of one view, as graphs of classes and of properties."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import pyoxigraph as ox

from graphknow.model.context import PREFIXES, RDF, RDFS
from graphknow.model.iteration import closure

# A subject, a predicate and an object, as pyoxigraph's terms.
Statement = tuple[Any, Any, Any]

TYPE = ox.NamedNode(RDF + "type")
SUBCLASS, SUBPROPERTY, DOMAIN, RANGE = (
    ox.NamedNode(RDFS + name) for name in ("subClassOf", "subPropertyOf", "domain", "range")
)
EQUIVALENT_CLASS, EQUIVALENT_PROPERTY, INVERSE, SAME_AS, SYMMETRIC, TRANSITIVE = (
    ox.NamedNode(PREFIXES["owl"] + name)
    for name in (
        *("equivalentClass", "equivalentProperty", "inverseOf", "sameAs"),
        *("SymmetricProperty", "TransitiveProperty"),
    )
)
_EQUIVALENCES = EQUIVALENT_CLASS, EQUIVALENT_PROPERTY, SAME_AS
PREDICATES = SUBCLASS, SUBPROPERTY, DOMAIN, RANGE, INVERSE, *_EQUIVALENCES
CLASSES = SYMMETRIC, TRANSITIVE

# What the vocabulary means for its own terms.
BUILT_IN: tuple[Statement, ...] = (
    (EQUIVALENT_CLASS, SUBPROPERTY, SUBCLASS),
    (EQUIVALENT_PROPERTY, SUBPROPERTY, SUBPROPERTY),
    *((each, TYPE, SYMMETRIC) for each in _EQUIVALENCES),
    *((each, TYPE, TRANSITIVE) for each in (SUBCLASS, SUBPROPERTY, *_EQUIVALENCES)),
)


class Link(NamedTuple):
    """A property, read from subject to object or backwards."""

    predicate: Any
    backwards: bool = False

    @property
    def reversed(self) -> Link:
        return Link(self.predicate, not self.backwards)


class Axioms:
    """Each edge of its graphs is kept with the axiom that makes it, for `why`."""

    def __init__(self, statements: Iterable[Statement] = ()) -> None:
        self.statements = frozenset(statements)
        self.subclasses: dict[Any, dict[Any, Statement]] = defaultdict(dict)
        self.superclasses: dict[Any, list[Any]] = defaultdict(list)
        self.subproperties: dict[Link, dict[Link, Statement]] = defaultdict(dict)
        # By class: the links whose start is one of its members.
        self.typing: dict[Any, dict[Link, Statement]] = defaultdict(dict)
        self.transitive: set[Any] = set()
        self.same: dict[Any, list[Any]] = defaultdict(list)
        # The properties that an axiom other than owl:sameAs says something of.
        self._described: dict[Any, None] = {}
        for statement in sorted(self.statements, key=lambda each: tuple(map(str, each))):
            self._enter(statement)

    def _enter(self, axiom: Statement) -> None:
        one, kind, other = axiom
        if kind in (DOMAIN, RANGE):
            self.typing[other][Link(one, kind == RANGE)] = axiom
        elif (kind, other) == (TYPE, TRANSITIVE):
            self.transitive.add(one)
        elif (kind, other) == (TYPE, SYMMETRIC):
            self._implies(one, Link(one, True), axiom)
        elif kind != TYPE:
            for below, above in ((one, other), (other, one))[: 1 + (kind not in (SUBCLASS, SUBPROPERTY))]:
                if kind in (SUBCLASS, EQUIVALENT_CLASS, SAME_AS):
                    self.subclasses[above][below] = axiom
                if kind in (SUBCLASS, EQUIVALENT_CLASS):
                    self.superclasses[below].append(above)
                else:
                    self._implies(below, Link(above, kind == INVERSE), axiom)
                if kind == SAME_AS:
                    self.same[below].append(above)
        if kind in (TYPE, SUBPROPERTY, EQUIVALENT_PROPERTY, INVERSE):
            self._described.update(dict.fromkeys([one] if kind == TYPE else [one, other]))

    def _implies(self, below: Any, above: Link, axiom: Statement) -> None:
        self.subproperties[above][Link(below)] = axiom
        self.subproperties[above.reversed][Link(below, True)] = axiom

    def below(self, class_: Any) -> list[Any]:
        """The class, and those whose members are in it."""
        return closure([class_], lambda each: self.subclasses.get(each, ()))

    def above(self, classes: Iterable[Any]) -> list[Any]:
        return closure(classes, lambda each: (*self.superclasses.get(each, ()), *self.same.get(each, ())))

    def implying(self, links: Iterable[Link]) -> list[Link]:
        """The links, and those whose triples count as theirs."""
        found = closure(links, lambda each: self.subproperties.get(each, ()))
        return [each for each in found if isinstance(each.predicate, ox.NamedNode)]

    def names(self, node: Any) -> list[Any]:
        """The node, and those that are the same."""
        return closure([node], lambda each: self.same.get(each, ()))

    def changes(self, property: ox.NamedNode) -> bool:
        """Whether it may have triples that are not stored, those under other names aside."""
        if property == TYPE and (self.superclasses or self.typing):
            return True
        return property in self.transitive or Link(property) in self.subproperties

    @cached_property
    def properties(self) -> list[ox.NamedNode]:
        """Those that it `changes`, but for any that owl:sameAs alone does."""
        found = closure([TYPE, *self._described], lambda each: self.same.get(each, ()))
        return [each for each in found if isinstance(each, ox.NamedNode) and self.changes(each)]

    @cached_property
    def classes_by_link(self) -> dict[Link, list[Any]]:
        """The classes that the start of each link is in."""
        stated: dict[Link, list[Any]] = defaultdict(list)
        for class_, links in self.typing.items():
            for link in self.implying(links):
                stated[link].append(class_)
        return {link: self.above(classes) for link, classes in stated.items()}

    @cached_property
    def class_pairs(self) -> tuple[tuple[Any, Any], ...]:
        """Each class with each other one that its members are in."""
        classes = closure(self.superclasses, lambda each: self.same.get(each, ()))
        return tuple((each, above) for each in classes for above in self.above([each])[1:])

    @cached_property
    def same_pairs(self) -> tuple[tuple[Any, Any], ...]:
        """Each name with each other name of its node."""
        return tuple((each, name) for each in self.same for name in self.names(each)[1:])
