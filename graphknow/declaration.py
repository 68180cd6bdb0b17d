"""How an operation is declared: a typed, documented method of a `Part`, marked `reads` or `writes`.

    @writes
    def retract(self, id: Id, reason: Annotated[str | None, Arg("Why.")] = None) -> Fact:
        '''Deprecates a fact.'''

Its HTTP route, the check of its arguments, its OpenAPI entry and its command's options follow from that:
see api/operations.py. A method without a mark is for Python alone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from graphknow.arguments import taking_prefixes
from graphknow.caller import Caller
from graphknow.model.times import Duration, Moment

F = TypeVar("F", bound=Callable[..., Any])
# How a call travels: JSON both ways, a SPARQL answer, a file in, a file out, or a stream of events.
Form = Literal["json", "query", "upload", "download", "events"]


class Part:
    """A group of methods: of the handle itself, or of one of its attributes, such as `kg.shares`.

    They import their feature when first called, so that a short-lived process loads only what it uses.
    """

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def __init_subclass__(cls) -> None:
        # A remote handle's classes leave the prefixes to the server.
        if cls.__module__.startswith("graphknow.features."):
            for name, member in list(vars(cls).items()):
                if isinstance(member, FunctionType) and (name == "__call__" or not name.startswith("_")):
                    setattr(cls, name, taking_prefixes(member))


class Mark:
    """Marks a method as an operation. `name` is for one that is served under another name than its own."""

    def __init__(self, *, reads: bool, form: Form = "json", name: str = "") -> None:
        self.reads, self.form, self.name = reads, form, name

    def __call__(self, method: F) -> F:
        method.mark = self  # type: ignore[attr-defined]
        return method


reads = Mark(reads=True)
writes = Mark(reads=False)


class Arg(NamedTuple):
    """Documents a parameter, inside `Annotated`. `metavar` stands for its value in a command's help.

    `key` is its name in a request, if that differs. A request cannot give a path, so a parameter that
    Python callers may replace with one can be `required` there.
    """

    help: str
    metavar: str = ""
    key: str = ""
    required: bool = False
    bounds: tuple[float, float] | None = None


# For a parameter that only Python callers can give. A path or a function needs no such mark.
LOCAL = Arg("")

Id = Annotated[str, Arg("The id of a fact or document: an IRI, a prefixed name or a UUID.")]
Node = Annotated[str, Arg("An IRI, or a short name.")]
HoldingGraph = Annotated[str | None, Arg("The graph, if several hold the id.", "NAME")]
TargetGraph = Annotated[
    str | None, Arg('The graph to write to: a name, an IRI or "private". Default: graph:facts.', "NAME")
]
OneGraph = Annotated[str | None, Arg('Only this graph: a name, an IRI or "private".', "NAME")]
History = Annotated[bool, Arg("Include what is deprecated or has ended.")]
Limit = Annotated[int | None, Arg("At most this many.")]
Note = Annotated[str | None, Arg("Why. It is kept in the history.", "TEXT")]
Since = Annotated[Moment | None, Arg("At or after this time: 2027-01-04, or 2h (ago).")]
Until = Annotated[Moment | None, Arg("At or before this time.")]
Wait = Annotated[
    Duration | None, Arg("Wait this long, as 30s, for another agent's intent to end, or for the write lock.")
]
AuditWait = Annotated[
    Duration | None, Arg("Reading a share is recorded. Wait at most this long for the write lock.")
]
Timeout = Annotated[Duration | None, Arg("Stop after this long: 10 (seconds) or 2m.")]
ValidAt = Annotated[
    Moment | None, Arg('Only the facts and direct triples that hold at this time, or with "any" at any.')
]
Scenario = Annotated[
    str | None, Arg('Only this scenario and the facts that have none. With "", only those.', "NAME")
]
Infer = Annotated[
    bool | None, Arg("Include what follows from axioms and rules. Default: the policy's setting infer.")
]
Sparql = Annotated[str, Arg("The SPARQL text.")]
Params = Annotated[
    Mapping[str, object] | None,
    Arg('Values by name. {"@id": ...} is an IRI, and {"@value": ...} takes "@type" or "@language".'),
]
FeedbackKind = Literal["verified", "applied", "challenged", "failed"]
Base = Annotated[str | None, Arg("Resolve relative IRIs against this one.", "IRI")]
Lenient = Annotated[bool, Arg("Report what JSON-LD would drop, and store the rest.")]
RdfDirection = Annotated[
    Literal["i18n-datatype", "compound-literal"] | None, Arg("How to keep JSON-LD's @direction in RDF.")
]
