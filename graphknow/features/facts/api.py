"""Writing and reading facts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Unpack

from graphknow.declaration import (
    Arg,
    AuditWait,
    HoldingGraph,
    Id,
    Infer,
    Limit,
    Note,
    Part,
    TargetGraph,
    Wait,
    reads,
    writes,
)
from graphknow.features.facts import read
from graphknow.model.fact import Document, Fact
from graphknow.model.times import Duration, Moment

if TYPE_CHECKING:
    from decimal import Decimal

    from graphknow.features.facts.add import Added
    from graphknow.model.filters import Filters


Draft = Annotated[bool, Arg("Hide it from other agents until it is published.")]


class Envelope(TypedDict, total=False):
    """What a relation may say of itself, as any fact may."""

    fact_id: Annotated[str | None, Arg("The id of the fact. Default: a new one.", "IRI")]
    timestamp: Annotated[Moment | None, Arg("When it was stated. Default: now.")]
    confidence: Annotated[float | None, Arg("How sure it is. Default: 0.5.", "0..1")]
    ttl: Annotated[Duration | None, Arg("Deprecate it after this long: 90m, 7d.")]
    tags: Annotated[Sequence[str] | None, Arg("Words to find it by.", "TAG")]
    producer: Annotated[str | None, Arg("The agent that states it.", "AGENT")]
    sources: Annotated[Sequence[str] | None, Arg("What it derives from.", "ID")]
    source_kind: Annotated[str | None, Arg("Such as official, measurement or experience.", "WORD")]
    valid_from: Annotated[Moment | None, Arg("When it began to hold in the world.")]
    valid_to: Annotated[Moment | None, Arg("When it ceases to hold in the world.")]
    scenario: Annotated[str | None, Arg("The scenario in which it holds.", "NAME")]
    geo_scope: Annotated[Sequence[str] | None, Arg("The places where it holds.", "PLACE")]
    supersedes: Annotated[Sequence[str] | None, Arg("The facts that it replaces.", "ID")]
    supports: Annotated[Sequence[str] | None, Arg("The facts that it supports.", "ID")]
    refutes: Annotated[Sequence[str] | None, Arg("The facts that it contradicts.", "ID")]
    refines: Annotated[Sequence[str] | None, Arg("The facts that it makes more exact.", "ID")]


class FactsApi(Part):
    @writes
    def add(
        self,
        fact: Annotated[
            Mapping[str, Any] | object, Arg("A fact: semantic_type and payload, and whatever else is known.")
        ],
        graph: TargetGraph = None,
        draft: Draft = False,
        *,
        type: Annotated[
            str | None, Arg("Take a plain record, as the payload of a fact of this type.")
        ] = None,
        subject: Annotated[str | None, Arg("The entity that the fact is about.", "NAME")] = None,
        wait: Wait = None,
    ) -> Fact:
        """Validates a fact and stores it. When this returns it is on disk, and every process sees it.

        The same id with the same content changes nothing. `wait` is how long to wait for another agent's
        intent to end. You can also pass an instance of a Pydantic model or a dataclass as the payload. The
        fact then gets the type that has this model as its schema, or else the name of the class.
        """
        from graphknow.features.facts.add import add, fact_of

        if type is not None or subject is not None or not isinstance(fact, dict):
            fact = fact_of(self._caller, fact, type, subject)
        return add(self._caller, fact, graph, draft, wait)

    @writes
    def add_many(
        self,
        facts: Annotated[Iterable[Any], Arg("Facts, or with `type` plain records.")],
        graph: TargetGraph = None,
        on_error: Annotated[
            Literal["raise", "skip"], Arg("With skip, store the valid ones and report the others.")
        ] = "raise",
        *,
        type: Annotated[str | None, Arg("Take plain records, as the payloads of facts of this type.")] = None,
        source: Annotated[
            str | Path | None,
            Arg("Name the input, so that its earlier records are not added again.", "NAME"),
        ] = None,
        draft: Draft = False,
        wait: Wait = None,
    ) -> Added:
        """Stores many facts in one commit. One invalid fact fails the call, unless `on_error` is "skip".

        With `type`, the items are plain records that become payloads. Equal records are all kept. `source`
        names the input, and the records of the previous load under that name are not stored again. An item
        that is a GraphknowError counts as a fact that was refused for that cause.
        """
        from graphknow.features.facts.add import add_many

        return add_many(
            self._caller, facts, graph, on_error, type=type, source=source, draft=draft, wait=wait
        )

    @writes
    def relate(
        self,
        subject: Annotated[str, Arg("An entity's name or IRI.")],
        predicate: Annotated[str, Arg("A field's name, or an IRI.")],
        object: Annotated[str | float | bool | date | Decimal, Arg("An entity's name or IRI, or a value.")],
        *,
        literal: Annotated[bool, Arg("The object is a value, and not an entity's name.")] = False,
        graph: TargetGraph = None,
        draft: Draft = False,
        wait: Wait = None,
        **fields: Unpack[Envelope],
    ) -> Fact:
        """Adds a fact that also puts the triple itself in the graph, for as long as a live fact asserts it.

        A string as the object names an entity, unless `literal` is true. `fields` can be the fields of a fact
        (`confidence`, `ttl`, ...) or of its `context`, and also `producer`, `sources` and `source_kind`.
        """
        from graphknow.features.facts.add import relation

        return self.add(relation(subject, predicate, object, literal, fields), graph, draft, wait=wait)

    @writes
    def publish(self, id: Id, *, graph: HoldingGraph = None, wait: Wait = None) -> Fact | Document:
        """Shows a draft to the other readers of its graph. This deprecates the facts that it supersedes."""
        from graphknow.features.facts.lifecycle import publish

        return publish(self._caller, id, graph, wait)

    @writes
    def retract(
        self, id: Id, reason: Note = None, *, graph: HoldingGraph = None, wait: Wait = None
    ) -> Fact | Document:
        """Deprecates a fact or document, and taints whatever derives from it."""
        from graphknow.features.facts.lifecycle import retract

        return retract(self._caller, id, reason, graph, wait)

    @writes
    def reaffirm(self, id: Id, note: Note = None, *, graph: HoldingGraph = None) -> Fact | Document:
        """Confirms that a tainted fact is right. This also clears the facts tainted only through it."""
        from graphknow.features.facts.lifecycle import reaffirm

        return reaffirm(self._caller, id, note, graph)

    @reads
    def get(self, id: Id, graph: HoldingGraph = None, *, wait: AuditWait = None) -> Fact | Document:
        """The record with this id, even if it is deprecated. Pass `graph` if several have the id."""
        return read.get(self._caller, id, graph, wait)

    @reads
    def find(
        self,
        *,
        limit: Limit = None,
        after: Annotated[str | None, Arg("Go on after this record: its id or cursor.", "ID")] = None,
        infer: Infer = None,
        **filters: Unpack[Filters],
    ) -> list[Fact | Document]:
        """The live facts and documents that pass every filter, newest first.

        A `type` also finds its instances in loaded RDF, each as a document with the node's own triples.
        For the next page, give the last record's `.cursor` as `after`. Writes do not shift the pages.
        """
        return read.find(self._caller.inferring(infer), filters, limit, after)

    @reads
    def count(
        self,
        *,
        limit: Annotated[int | None, Arg("Count no further than this.")] = None,
        infer: Infer = None,
        **filters: Unpack[Filters],
    ) -> int:
        """How many records `find` gives."""
        from graphknow.features.facts.count import count

        return count(self._caller.inferring(infer), filters, limit)
