"""N-Triples lines, indexed by subject. Terms stay in their N-Triples form."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence

from pyoxigraph import Literal, RdfFormat, parse

from graphknow.model.context import RDF, RDFS, SH
from graphknow.model.iteration import closure

TYPE = f"<{RDF}type>"
FIRST = f"<{RDF}first>"
REST = f"<{RDF}rest>"
SUBCLASS = f"<{RDFS}subClassOf>"


def sh(name: str) -> str:
    return f"<{SH}{name}>"


def line(subject: str, predicate: str, value: str) -> str:
    return f"{subject} {predicate} {value} .\n"


def split(text: str) -> Iterator[list[str]]:
    """Subject, predicate and object of each line."""
    return (row[:-2].split(" ", 2) for row in text.split("\n") if row)


def literal(term: str) -> Literal | None:
    if term[0] != '"':
        return None
    value = next(parse(line(TYPE, TYPE, term), RdfFormat.N_TRIPLES)).object
    assert isinstance(value, Literal)
    return value


def canonical(term: str) -> str:
    """The one spelling of a term, in which the engines report it."""
    return str(literal(term) or term) if term[0] == '"' else term


class Triples:
    """A set of triples that keeps their order."""

    def __init__(self, text: str = "") -> None:
        self.subjects: dict[str, dict[str, dict[str, None]]] = {}
        self.extend(split(text))

    def extend(self, triples: Iterable[Sequence[str]]) -> None:
        subjects = self.subjects
        for subject, predicate, value in triples:
            subjects.setdefault(subject, {}).setdefault(predicate, {})[value] = None

    def __iter__(self) -> Iterator[tuple[str, str, str]]:
        for subject, described in self.subjects.items():
            for predicate, values in described.items():
                for value in values:
                    yield subject, predicate, value

    def objects(self, subject: str, predicate: str) -> list[str]:
        described = self.subjects.get(subject)
        return list(described.get(predicate, ())) if described else []

    def value(self, subject: str, predicate: str) -> str | None:
        return next(iter(self.objects(subject, predicate)), None)

    def members(self, head: str) -> list[str]:
        """The items of an RDF list."""
        cells = closure([head], lambda cell: self.objects(cell, REST))
        return [item for cell in cells for item in self.objects(cell, FIRST)]

    def along(self, node: str, route: Iterable[str]) -> list[str]:
        """Where a sequence of predicates leads."""
        nodes = [node]
        for predicate in route:
            nodes = list(dict.fromkeys(value for each in nodes for value in self.objects(each, predicate)))
        return nodes

    def superclasses(self, classes: Iterable[str]) -> list[str]:
        """`classes` and all above them."""
        return closure(classes, lambda each: self.objects(each, SUBCLASS))


def only(text: str, predicates: Container[str] | None) -> str:
    """The lines that have one of these predicates. None stands for all."""
    if predicates is None:
        return text
    rows = [row for row in text.split("\n") if row and row.split(" ", 2)[1] in predicates]
    return "\n".join(rows) + "\n" if rows else ""
