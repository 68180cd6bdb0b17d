"""Facts and documents as callers get them."""

from __future__ import annotations

import json
from datetime import datetime
from typing import TYPE_CHECKING, Any

from graphknow.model.iri import IRI, compact
from graphknow.model.record import Record
from graphknow.model.standing import Status, causes_of
from graphknow.model.times import format_time, to_datetime

if TYPE_CHECKING:
    from graphknow.model.results.candidate import Candidate


def _moment(time: int | None) -> datetime | None:
    return None if time is None else to_datetime(time)


class Stored:
    """What facts and documents share. It shows the record as it stood when it was read.

    After a write, `also_in` names the other graphs that hold the same id, and `conflicts` the ids of
    the facts that this one contradicts. `similar` pairs each new name with the known ones that it resembles.
    """

    __slots__ = ("_record", "_status", "also_in", "conflicts", "similar")

    def __init__(self, record: Record, status: Status) -> None:
        self._record = record
        self._status = status
        self.also_in: tuple[IRI, ...] = ()
        self.conflicts: tuple[IRI, ...] = ()
        self.similar: tuple[Candidate, ...] = ()

    @property
    def id(self) -> IRI:
        return IRI(self._record.header["id"])

    @property
    def graph(self) -> IRI:
        return IRI(self._record.header["graph"])

    @property
    def type(self) -> IRI:
        return IRI(self._record.header["type"])

    @property
    def producer(self) -> IRI:
        return IRI(self._record.header["owner"])

    @property
    def subject(self) -> IRI | None:
        subject = self._record.detail.get("subject")
        return IRI(subject) if subject else None

    @property
    def payload(self) -> dict[str, Any]:
        """A fact's payload, or the whole of a document."""
        return self._record.content

    @property
    def document(self) -> Any:
        """As it was given."""
        return self._record.document

    @property
    def timestamp(self) -> datetime:
        return to_datetime(self._record.header["time"])

    @property
    def received_at(self) -> datetime:
        return to_datetime(self._record.received)

    @property
    def expires_at(self) -> datetime | None:
        return _moment(self._record.header.get("expires"))

    @property
    def confidence(self) -> float | None:
        """After feedback and decay. None for a document that states none."""
        return self._status.confidence

    @property
    def stated_confidence(self) -> float | None:
        return self._record.header["confidence"]

    @property
    def state(self) -> str:
        """draft, open, tested, confirmed or deprecated."""
        return self._status.state

    @property
    def reason(self) -> str | None:
        """Why it is deprecated: expired, superseded, retracted or outvoted."""
        return self._status.reason

    @property
    def replaced_by(self) -> IRI | None:
        return IRI(self._status.replaced_by) if self._status.replaced_by else None

    @property
    def tainted(self) -> bool:
        return bool(self._status.taints)

    @property
    def tainted_by(self) -> list[IRI]:
        """The retracted, superseded or outvoted facts that it derives from, most recent first."""
        return list(map(IRI, causes_of(self._status.taints)))

    @property
    def cursor(self) -> str:
        """Its place in a list, for `find(after=)`: its id, graph and timestamp."""
        return f"{self.id} {self.graph} {format_time(self._record.header['time'])}"

    @property
    def redacted(self) -> bool:
        """Whether `forget` has taken a name out of it."""
        return "redacted" in self._record.header

    @property
    def sources(self) -> list[IRI]:
        return [IRI(source) for source in self._record.links("source")]

    @property
    def tags(self) -> list[str]:
        return self._record.detail.get("tags", [])

    def to_json(self) -> dict[str, Any]:
        """What the store knows of it, with the original under "document"."""
        header, detail, ended = self._record.header, self._record.detail, self._status.ended
        optional = {
            "reason": self.reason,
            "replaced_by": self.replaced_by,
            "tainted_by": self.tainted_by,
            "expires_at": "expires" in header and format_time(header["expires"]),
            "holds_until": ended and format_time(ended.time),
            "ended_by": ended and ended.by,
            "schema": detail.get("schema"),
            "unchecked": detail.get("unchecked"),
            "redacted": self.redacted,
            "also_in": list(self.also_in),
            "conflicts": list(self.conflicts),
            "similar": [each.to_json() for each in self.similar],
        }
        return {
            "id": self.id,
            "kind": header["kind"],
            "graph": self.graph,
            "type": self.type,
            "subject": self.subject,
            "producer": self.producer,
            "timestamp": format_time(header["time"]),
            "confidence": self.confidence,
            "state": self.state,
            "tainted": self.tainted,
            **{key: value for key, value in optional.items() if value},
            **({"payload": self.payload} if header["kind"] == "fact" else {}),
            "document": self.document,
        }

    def _identity(self) -> tuple[int, str, Status]:
        return self._record.seq, self.id, self._status

    def __eq__(self, other: object) -> bool:
        return self._identity() == other._identity() if isinstance(other, Stored) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<{self.__class__.__name__} {self.id} {compact(self.type)} {self.state}>"


class Fact(Stored):
    """Typed JSON, with who said it, from what, how sure, and for how long."""

    __slots__ = ()

    @property
    def confidence(self) -> float:
        """After feedback and decay."""
        return self._status.confidence or 0.0

    @property
    def valid_from(self) -> datetime | None:
        return _moment(self._record.detail.get("valid_from"))

    @property
    def valid_to(self) -> datetime | None:
        return _moment(self._record.detail.get("valid_to"))

    @property
    def holds_until(self) -> datetime | None:
        """Its effective end: `valid_to`, or the start of the fact that ended it."""
        ended = self._status.ended
        return to_datetime(ended.time) if ended else self.valid_to

    @property
    def ended_by(self) -> IRI | None:
        """The later fact that gives another value for an exclusive field or predicate."""
        return IRI(self._status.ended.by) if self._status.ended else None

    @property
    def scenario(self) -> str | None:
        return self._record.detail.get("scenario")

    @property
    def geo_scope(self) -> list[str]:
        return self._record.detail.get("geo_scope", [])

    @property
    def source_kind(self) -> str | None:
        return self._record.detail.get("source_kind")

    @property
    def schema(self) -> IRI | None:
        """The registered schema that was enforced, or the unknown one that it names."""
        schema = self._record.detail.get("schema")
        return IRI(schema) if schema else None

    @property
    def unchecked(self) -> bool:
        """Whether it names a schema that the store did not have."""
        return "unchecked" in self._record.detail

    def to_jsonld(self) -> dict[str, Any]:
        """Standard JSON-LD, from which any processor gets the triples that are stored."""
        from graphknow.model.fact_jsonld import to_jsonld

        return to_jsonld(self._record, self._status)


class Document(Stored):
    """A JSON-LD document."""

    __slots__ = ()

    @property
    def types(self) -> list[IRI]:
        return [IRI(type) for type in self._record.detail.get("types", [])]

    def to_jsonld(self) -> dict[str, Any]:
        """Standard JSON-LD with the triples that are stored in its own graph."""
        import pyoxigraph as ox

        from graphknow.model.record_rdf import record_text

        triples = ox.parse(record_text(self._record, self._status), ox.RdfFormat.N_TRIPLES)
        return {"@graph": json.loads(ox.serialize(triples, format=ox.RdfFormat.JSON_LD) or b"[]")}


def present(record: Record, status: Status) -> Fact | Document:
    return Fact(record, status) if record.header["kind"] == "fact" else Document(record, status)
