"""What a projection says of itself: how far it has got, and in which history."""

from __future__ import annotations

from typing import NamedTuple

import pyoxigraph as ox

from graphknow.ledger import timeline
from graphknow.ledger.view import View
from graphknow.model import jsontext
from graphknow.model.expand import quoted
from graphknow.model.iri import COMPANION_GRAPHS

# Raise this whenever the same ledger would be projected differently.
PROJECTOR = 1
MARKERS = COMPANION_GRAPHS + "markers"


class Marker(NamedTuple):
    """Markers are only added, in the same atomic load as the data. The highest `number` counts."""

    number: int
    projector: int
    epoch: int
    seq: int
    chain: str
    time: int
    dirty: bool
    # The (seq, time) that each system graph has reached.
    layers: dict[str, list[int]]
    # The bytes of N-Quads that have been written in all, and by the last compaction.
    written: int = 0
    compacted: int = 0

    def triple(self) -> str:
        return f"<{MARKERS}> <{MARKERS}> {quoted(jsontext.dumps(list(self)).decode())} .\n"

    def fits(self, view: View) -> bool:
        """Whether catching up from here gives the view's graph."""
        return (
            not self.dirty
            and (self.projector, self.epoch) == (PROJECTOR, view.settings.epoch)
            and (self.seq == 0 or timeline.chain_at(view, self.seq) == bytes.fromhex(self.chain))
        )


def blank_marker(view: View) -> Marker:
    return Marker(0, PROJECTOR, view.settings.epoch, 0, "", view.now, False, {})


def read_marker(store: ox.Store) -> Marker | None:
    try:
        quads = store.quads_for_pattern(None, None, None, ox.NamedNode(MARKERS))
        found = [Marker(*jsontext.loads(quad.object.value.encode())) for quad in quads]  # type: ignore[union-attr]
    except (ValueError, TypeError):
        return None
    return max(found, key=lambda marker: marker.number, default=None)
