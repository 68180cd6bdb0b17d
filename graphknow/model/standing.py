"""What has happened to a record, and the state and confidence that follow from it at a given time."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from graphknow.model import jsontext

if TYPE_CHECKING:
    from graphknow.model.policy import Policy
    from graphknow.model.record import Record

STATES = ("draft", "open", "tested", "confirmed", "deprecated")


class Taint(NamedTuple):
    """`cause` fell in event `fell`. Only a reader of all the graphs in `needs` may know."""

    cause: str
    fell: int
    needs: tuple[str, ...] = ()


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
    taints: tuple[Taint, ...] = ()
    # The falls that its producer has looked at and dismissed.
    cleared: tuple[int, ...] = ()

    def to_text(self) -> bytes:
        return jsontext.dumps([*self[:9], [list(taint) for taint in self.taints], self.cleared])

    @staticmethod
    def from_text(text: bytes) -> Standing:
        *plain, taints, cleared = jsontext.loads(text)
        taints = tuple(Taint(cause, fell, tuple(needs)) for cause, fell, needs in taints)
        return Standing._make((*plain, taints, tuple(cleared)))


class Status(NamedTuple):
    state: str
    confidence: float | None
    reason: str | None = None
    replaced_by: str | None = None
    taints: tuple[Taint, ...] = ()
    merged: bool = False


@lru_cache(maxsize=4096)
def moved(confidence: float, change: float, times: int = 1) -> float:
    """The sum as people write it (0.7 + 0.1 is 0.8), kept within 0 and 1."""
    from decimal import Decimal

    return min(1.0, max(0.0, float(Decimal(repr(confidence)) + Decimal(repr(change)) * times)))


def decayed(record: Record, policy: Policy, now: int) -> Standing:
    """Its standing with every whole period of decay up to `now` counted in."""
    standing = record.standing
    period = policy.decay_period
    periods = (now - standing.anchor) // period
    if periods <= 0 or standing.confidence is None or record.header["type"] in policy.no_decay:
        return standing
    return standing._replace(
        confidence=moved(standing.confidence, -policy.decay, periods),
        anchor=standing.anchor + periods * period,
    )


def status_of(record: Record, policy: Policy, now: int) -> Status:
    """The one rule that `get`, `find` and the graph all follow. It holds every taint, whoever asks."""
    header = record.header
    expired = "expires" in header and header["expires"] <= now
    if record.changed is None and not expired:
        stated, periods = header["confidence"], (now - record.received) // policy.decay_period
        if periods > 0 and stated is not None and header["type"] not in policy.no_decay:
            stated = moved(stated, -policy.decay, periods)
        return Status("draft" if "draft" in header else "open", stated)
    standing = decayed(record, policy, now)
    confidence = standing.confidence
    if standing.retired or expired:
        reason = standing.retired or "expired"
        return Status(
            "deprecated", confidence, reason, standing.replaced_by, standing.taints, standing.merged
        )
    if standing.draft:
        state = "draft"
    elif standing.tested:
        state = "confirmed" if confidence is not None and confidence >= policy.confirmed_at else "tested"
    else:
        state = "open"
    return Status(state, confidence, None, None, standing.taints)
