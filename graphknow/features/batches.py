"""`add_many`: facts are checked as they stream in, and then published by one commit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple

from graphknow.errors import GraphknowError, Invalid, shown
from graphknow.features.adding import preparer
from graphknow.features.admission import Pending, check_alone, check_in_place
from graphknow.features.engine import Caller
from graphknow.features.evolution.rivals import count_disputed
from graphknow.features.fallout import fallout
from graphknow.features.intake import Intake
from graphknow.features.preparing import Preparer
from graphknow.features.spool import Spool
from graphknow.ledger.transaction import Transaction
from graphknow.model.collector import paused_collector
from graphknow.model.iri import type_iri
from graphknow.model.times import Duration

_CHUNK_FACTS = 1000
_CHUNK_BYTES = 8 * 2**20


class Rejected(NamedTuple):
    """`position` counts from 0."""

    position: int
    cause: str


@dataclass(frozen=True, slots=True)
class Added:
    """`conflicting` counts the added facts that contradict or refute another."""

    added: int
    unchanged: int
    rejected: list[Rejected]
    conflicting: int

    def to_json(self) -> dict[str, object]:
        counts = {"added": self.added, "unchanged": self.unchanged, "conflicting": self.conflicting}
        return {**counts, "rejected": [each._asdict() for each in self.rejected]}


class _Undo(Exception):
    """Shapes refuse facts that are in the transaction already, so it starts again without them."""


class _Batch:
    def __init__(self, prepared: Preparer, spool: Spool, skip: bool) -> None:
        self._prepared = prepared
        self._spool = spool
        self._skip = skip
        self._refused: dict[int, str] = {}

    def _refuse(self, refused: dict[int, str], position: int, error: GraphknowError) -> None:
        if not self._skip:
            raise type(error)(error.cause, position) from None
        refused[position] = error.cause

    def stage(self, facts: Iterable[object]) -> None:
        for chunk in self._chunks(facts):
            refusals = check_alone(self._prepared.rules, chunk)
            for position, cause in refusals.items():
                self._refuse(self._refused, position, Invalid(cause))
            self._spool.add([each for each in chunk if each.position not in refusals] if refusals else chunk)

    def _chunks(self, facts: Iterable[object]) -> Iterator[list[Pending]]:
        prepare, size = self._prepared.prepare, 0
        chunk: list[Pending] = []
        for position, given in enumerate(facts):
            try:
                if isinstance(given, GraphknowError):
                    raise given
                pending = prepare(given, position)
            except GraphknowError as error:
                if not self._skip:
                    # An earlier fact that breaks a shape is named first.
                    yield chunk
                self._refuse(self._refused, position, error)
                continue
            chunk.append(pending)
            size += len(pending.text)
            if len(chunk) == _CHUNK_FACTS or size > _CHUNK_BYTES:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def commit(self, caller: Caller, wait: Duration | None) -> Added:
        while True:
            with suppress(_Undo):
                outcome, texts = caller.write(self._publish, wait)
                caller.engine.offer(texts)
                return outcome

    def _publish(self, tx: Transaction) -> tuple[Added, dict[int, str]]:
        """The outcome, and the triples of what was stored if they are still at hand."""
        refused, added, unchanged, conflicting = dict(self._refused), 0, 0, 0
        texts: dict[int, str] = {}
        intake = Intake(tx, self._prepared, lambda *why: self._refuse(refused, *why))
        with closing(Spool(self._spool.folder)) as linked:
            for chunk in self._spool:
                stored = intake.take([each for each in chunk if each.position not in self._refused])
                added, unchanged = added + len(stored), unchanged + len(intake.unchanged)
                conflicting += count_disputed(tx, [record for _, record in stored])
                if self._spool.is_in_memory:
                    texts |= {record.seq: pending.text for pending, record in stored}
                linked.add([pending for pending, _ in stored if pending.looks_outside])
            # Only now, so that a fact may link to one that comes later in the batch.
            refusals = {
                position: cause for chunk in linked for position, cause in check_in_place(tx, chunk).items()
            }
            if refusals and self._skip:
                refusals |= fallout(tx, linked, refusals)
        for position, cause in refusals.items():
            self._refuse(self._refused, position, Invalid(cause))
        if refusals:
            raise _Undo
        rejected = [Rejected(*each) for each in sorted(refused.items())]
        return Added(added, unchanged, rejected, conflicting), texts


def add_many(
    caller: Caller,
    facts: Iterable[object],
    graph: str | None,
    on_error: str,
    *,
    type: str | None,
    draft: bool,
    wait: Duration | None,
) -> Added:
    if on_error not in ("raise", "skip"):
        raise Invalid(f'on_error: expected "raise" or "skip", not {shown(on_error)}.')
    if isinstance(facts, Mapping | str | bytes) or not isinstance(facts, Iterable):
        raise Invalid(f"add_many takes a list of facts, not {shown(facts)}. For one fact, use add.")
    if type is not None:
        type_iri(type)
    with closing(Spool(caller.engine.ledger.path)) as spool:
        batch = _Batch(preparer(caller, graph, draft, type), spool, on_error == "skip")
        with paused_collector(reading=facts):
            batch.stage(facts)
        with paused_collector():
            return batch.commit(caller, wait)
