"""The literals that Oxigraph would not hold as they were written, and how it is made to hold them.

- It turns xsd:int and the like into xsd:integer, so such a datatype is stored under a mask.
- It computes with no number past 64 bits or 18 places. `exact` does, for the predicates that have one.
- A graph is a set, so it has the array [5, 5, 5] once. Each further item is stored as a repeat.
"""

from __future__ import annotations

import re
from collections import Counter
from enum import IntFlag
from typing import Any, NamedTuple

import pyoxigraph as ox

from graphknow.model.context import XSD

MASK = "urn:graphknow:masked:"
# `subject REPEAT <<( number predicate object )>>`
REPEAT = ox.NamedNode("urn:graphknow:repeat")

# SPARQL cannot select nothing, so an empty projection is written as this variable, which is never bound.
NO_COLUMN = "_no_column"

INTEGER_TYPES = (
    "long", "int", "short", "byte", "unsignedLong", "unsignedInt", "unsignedShort", "unsignedByte",
    "positiveInteger", "negativeInteger", "nonPositiveInteger", "nonNegativeInteger",
)  # fmt: skip
MASKED_TYPES = (*INTEGER_TYPES, "dateTimeStamp")

# Fewer than 900 million numbers of ten digits cannot overflow a sum.
_LARGE_DIGITS = 11
_LARGE = re.compile(rf"(?<![\w:/#.])[0-9]{{{_LARGE_DIGITS}}}")
_LONG = re.compile(r"[0-9]{19}")
_TYPED = re.escape(f'"^^<{XSD}')
# Only the end of a triple has a raw line break.
_MASKABLE = re.compile(rf"{_TYPED}({'|'.join(MASKED_TYPES)})> \.\n")
_IRREGULAR = re.compile(
    rf"{_TYPED}(?:({'|'.join(MASKED_TYPES)})|(?<=[0-9.]{{{_LARGE_DIGITS}}}{_TYPED})(?:integer|decimal))> \.\n"
)


class Trait(IntFlag):
    """What some object of a predicate is."""

    LARGE = 1
    LONG = 2
    MASKED = 4
    REPEATED = 8


# By predicate.
Traits = dict[str, int]


class Mends(NamedTuple):
    """What `rewrite` has to do to a query, for the data that it will run on."""

    numbers: bool = False
    masks: bool = False
    # The predicates whose repeats are in the dataset.
    repeated: frozenset[str] = frozenset()
    # The named graphs, if GRAPH has to be rewritten. With `common_is_default`, that one is among them.
    graphs: tuple[str, ...] | None = None
    common_is_default: bool = False
    # Without them the answer could be wrong, and not just slow.
    is_needed: bool = True


def is_large(text: str) -> bool:
    """Whether it has a number of which a sum may be too long for Oxigraph."""
    return _LARGE.search(text) is not None


def is_long(text: str) -> bool:
    """Whether it has a number that may be too long for Oxigraph."""
    return _LONG.search(text) is not None


def masked(triples: str, traits: Traits) -> str:
    """N-Triples as Oxigraph should store them. It adds their traits to `traits`."""
    has_masked = False
    for match in _IRREGULAR.finditer(triples):
        _, predicate, value = triples[triples.rfind("\n", 0, match.start()) + 1 : match.start()].split(" ", 2)
        found = Trait.MASKED if match[1] else Trait.LONG if is_long(value) else Trait.LARGE * is_large(value)
        if found:
            traits[predicate[1:-1]] = traits.get(predicate[1:-1], 0) | int(found)
        has_masked |= bool(match[1])
    return _MASKABLE.sub(rf'"^^<{MASK}\1> .\n', triples) if has_masked else triples


def split_repeats(triples: str, traits: Traits) -> tuple[str, str]:
    """One record's N-Triples with each line once, and the repeats for the others."""
    lines = triples.split("\n")
    if len(set(lines)) == len(lines):
        return triples, ""
    counts, repeats = Counter(lines), []
    for line, count in counts.items():
        if count > 1:
            subject, predicate, value = masked(line + "\n", traits)[: -len(" .\n")].split(" ", 2)
            traits[predicate[1:-1]] = traits.get(predicate[1:-1], 0) | Trait.REPEATED.value
            repeats += [
                f"{subject} {REPEAT} <<( <urn:n:{number}> {predicate} {value} )>> .\n"
                for number in range(1, count)
            ]
    return "\n".join(counts), "".join(repeats)


def masked_datatype(iri: str) -> str:
    return MASK + iri[len(XSD) :] if iri.startswith(XSD) and iri[len(XSD) :] in MASKED_TYPES else iri


def unmasked(term: Any) -> Any:
    if type(term) is ox.Literal and (datatype := term.datatype.value).startswith(MASK):
        return ox.Literal(term.value, datatype=ox.NamedNode(XSD + datatype[len(MASK) :]))
    return ox.Triple(term.subject, term.predicate, unmasked(term.object)) if type(term) is ox.Triple else term


def unmasked_line(line: str) -> str:
    head, mask, name = line.rpartition(f'"^^<{MASK}')
    return f'{head}"^^<{XSD}{name}' if mask and name.removesuffix("> .") in MASKED_TYPES else line
