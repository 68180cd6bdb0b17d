"""What has happened to a record, and the state and confidence that follow from it at a given time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from graphknow.model import jsontext
from graphknow.model.times import SECOND

if TYPE_CHECKING:
    from graphknow.model.policy import Policy
    from graphknow.model.record import Record

STATES = ("draft", "open", "tested", "confirmed", "deprecated")
# Clocks differ by less than this unless one of them is wrong.
CLOCK_SKEW = 60 * SECOND
_FEW_TAINTS = 32


class Taint(NamedTuple):
    """The record `cause` fell in the event `fell`."""

    cause: str
    fell: int


class TaintUnion:
    """Many taints, as the parts that they come from, so that a long chain shares them. It is never empty."""

    __slots__ = ("_parts",)

    def __init__(self, parts: list[Taints]) -> None:
        self._parts = parts

    def __iter__(self) -> Iterator[Taint]:
        found: set[Taint] = set()
        seen: set[int] = set()
        waiting = list(self._parts)
        while waiting:
            part = waiting.pop()
            if id(part) not in seen:
                seen.add(id(part))
                if isinstance(part, TaintUnion):
                    waiting += part._parts
                else:
                    found.update(part)
        return iter(latest_first(found))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | TaintUnion) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, (tuple(self),)


# Iterating gives each taint once, the latest to fall first.
Taints = tuple[Taint, ...] | TaintUnion


def latest_first(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    return tuple(sorted(taints, key=lambda taint: (-taint.fell, taint.cause)))


def causes_of(taints: Iterable[Taint]) -> list[str]:
    """Each once, though it may have fallen twice."""
    return list(dict.fromkeys(taint.cause for taint in taints))


def united(given: Iterable[Taints]) -> Taints:
    parts = list({id(part): part for part in given if part}.values())
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, tuple) and len(part) <= _FEW_TAINTS for part in parts):
        return latest_first({taint for part in parts for taint in part})
    return TaintUnion(parts)


class Standing(NamedTuple):
    """Changed only by events. `confidence` held at `anchor`, and decays from there."""

    confidence: float | None
    anchor: int
    draft: bool = False
    tested: bool = False
    cited: bool = False
    # superseded, retracted, outvoted, erased, or replaced (by a new version of the document).
    retired: str | None = None
    replaced_by: str | None = None
    # The event in which it was retired, if that taints what derives from it.
    fell: int | None = None
    # It was superseded as a duplicate, so its provenance counts for the fact that was kept.
    merged: bool = False
    # The falls that its producer has looked at and dismissed.
    cleared: Sequence[int] = ()
    # Of a document: the last fall of an earlier version that was then corrected, and the correcting event.
    corrected: Sequence[int] = ()
    # Of a document: its versions in one graph count from 1.
    version: int = 1
    # The confidence without the decay that only one write's clock vouches for. It holds before `anchor`.
    undecayed: float | None = None
    # If it is `prune` that erased it: why it had been deprecated.
    pruned: str | None = None

    def to_text(self) -> bytes:
        return jsontext.dumps(list(self))

    @staticmethod
    def from_text(text: bytes) -> Standing:
        return Standing(*jsontext.loads(text))


class Ending(NamedTuple):
    """A fact with an open end holds until `time`, when the fact `by` gives another value."""

    time: int
    by: str


class Status(NamedTuple):
    state: str
    confidence: float | None
    reason: str | None = None
    replaced_by: str | None = None
    taints: Taints = ()
    merged: bool = False
    ended: Ending | None = None


@lru_cache(maxsize=4096)
def moved(confidence: float, change: float, times: int = 1) -> float:
    """The sum as people write it (0.7 + 0.1 is 0.8), kept within 0 and 1."""
    from decimal import Decimal

    return min(1.0, max(0.0, float(Decimal(repr(confidence)) + Decimal(repr(change)) * times)))


def decayed(record: Record, policy: Policy, now: int) -> Standing:
    """Its standing with every whole period of decay up to `now` counted in."""
    standing = record.standing
    if standing.undecayed is not None and now < standing.anchor - CLOCK_SKEW:
        # The last change was made under a clock that was ahead.
        return standing._replace(confidence=standing.undecayed, anchor=now, undecayed=None)
    period = policy.decay_period
    periods = (now - standing.anchor) // period
    if periods <= 0 or standing.confidence is None or record.header["type"] in policy.no_decay:
        return standing
    return standing._replace(
        confidence=moved(standing.confidence, -policy.decay, periods),
        anchor=standing.anchor + periods * period,
    )


def adjusted(record: Record, policy: Policy, change: float, time: int, last_write: int) -> Standing:
    """Its standing once an event at `time` has moved its confidence. The decay until then is counted in."""
    standing, sure = decayed(record, policy, time), decayed(record, policy, min(time, last_write))
    undecayed = sure.confidence
    if sure.undecayed is not None and sure.anchor == record.standing.anchor:
        undecayed = sure.undecayed
    confidence, undecayed = (moved(each or 0.0, change) for each in (standing.confidence, undecayed))
    return standing._replace(confidence=confidence, undecayed=undecayed if undecayed != confidence else None)


def decay(stated: float | None, anchor: int, type: str, policy: Policy, now: int) -> float | None:
    """The confidence of a record that nothing has happened to."""
    periods = (now - anchor) // policy.decay_period
    if periods > 0 and stated is not None and type not in policy.no_decay:
        return moved(stated, -policy.decay, periods)
    return stated


def status_of(record: Record, policy: Policy, now: int) -> Status:
    """The one rule that `get`, `find` and the graph all follow. `View.status` adds taints and endings."""
    header = record.header
    expired = "expires" in header and header["expires"] <= now
    if record.changed is None and not expired:
        stated = decay(header["confidence"], record.anchor, header["type"], policy, now)
        return Status("draft" if "draft" in header else "open", stated)
    standing = decayed(record, policy, now)
    confidence = standing.confidence
    if standing.retired or expired:
        reason = standing.retired or "expired"
        return Status("deprecated", confidence, reason, standing.replaced_by, (), standing.merged)
    if standing.draft:
        state = "draft"
    elif standing.tested:
        state = "confirmed" if confidence is not None and confidence >= policy.confirmed_at else "tested"
    else:
        state = "open"
    return Status(state, confidence)
