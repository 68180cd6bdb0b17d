"""What either SHACL engine reports."""

from __future__ import annotations

from typing import NamedTuple

from graphknow.errors import Invalid
from graphknow.model.context import SH

VIOLATION = "Violation"
BOUNDS = ("minInclusive", "minExclusive", "maxInclusive", "maxExclusive")
PAIRS = ("lessThan", "lessThanOrEquals")


class Finding(NamedTuple):
    """One validation result. Terms are in N-Triples form; `path` is set when it is a plain predicate."""

    focus: str
    shape: str
    component: str
    severity: str
    value: str | None
    path: str | None
    message: str | None
    # The sh:sparql constraint that found it.
    constraint: str | None = None


def local_name(iri: str) -> str:
    return iri.removeprefix(SH).removesuffix("ConstraintComponent") if iri.startswith(SH) else iri


def cannot_run(error: Exception) -> Invalid:
    cause = ascii(" ".join(str(error).split()))[1:-1][:300].rstrip(".")
    return Invalid(f"the shapes cannot be run: {cause}. Mend that shape.")
