"""The records that a view leaves out for their validity window or their scenario."""

from __future__ import annotations

import numpy as np

from graphknow.model.scope import Outlook
from graphknow.sparql.caches import keep_last
from graphknow.sparql.columns import source
from graphknow.store import records
from graphknow.store.indexes import claims, windows
from graphknow.store.view import View

_CALLERS_KEPT = 64


class _Endings:
    """What succession has ended for one caller. `rows` has a record and its end on each line."""

    def __init__(self, view: View) -> None:
        self._stamp = source.stamp_of(view)
        self._by_question = view.succession.all_endings()
        self._tabulate()

    def _tabulate(self) -> None:
        rows = [(seq, step.start) for ended in self._by_question.values() for seq, step in ended.items()]
        self.rows = np.array(rows, np.int64).reshape(-1, 2)

    def follow(self, view: View) -> bool:
        """False, with nothing done, if starting again is the quicker way."""
        stamp = self._stamp
        if view.seq < stamp.seq or source.is_long(view, stamp.seq, view.seq):
            return False
        changed = source.changed(view, stamp, decay=False)
        if not view.succession.is_indexed and (changed or view.seq != stamp.seq):
            return False
        found = *records.by_seqs(view, changed), *records.after(view, stamp.seq)
        known = view.declarations
        questions = {claim.question for record in found for claim in claims.claims_of(view, record, known)}
        fresh = {each: view.succession.endings_in(each) for each in questions}
        if any(ended != self._by_question.get(each, {}) for each, ended in fresh.items()):
            self._by_question |= fresh
            self._tabulate()
        self._stamp = source.stamp_of(view)
        return True


class Windows:
    """The index of windows as an array, which follows the ledger. It lasts for one epoch."""

    def __init__(self) -> None:
        self._rows = np.empty((4, 0), np.int64)
        self._seq = 0
        self._endings: dict[object, _Endings] = {}

    def outside(self, view: View, outlook: Outlook) -> int:
        """A bit for each record that the outlook does not include."""
        if view.head > self._seq:
            if new := windows.after(view, self._seq):
                self._rows = np.hstack([self._rows, np.array(new, np.int64).T])
            self._seq = view.head
        record, start, stop, scenario = self._rows
        bits = np.zeros(self._seq + 1, bool)
        if outlook.scenario is not None:
            bits[record[(scenario != 0) & (scenario != windows.key_of(view, outlook.scenario))]] = True
        if (time := outlook.valid_at) is not None:
            bits[record[(start > time) | (stop <= time)]] = True
            ended = self._ended(view).rows
            bits[ended[ended[:, 1] <= time, 0]] = True
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")

    def _ended(self, view: View) -> _Endings:
        key = view.agent, view.branch, view.settings.config, view.is_past and view.seq
        kept = self._endings.pop(key, None)
        endings = kept if kept and kept.follow(view) else _Endings(view)
        return keep_last(self._endings, key, endings, _CALLERS_KEPT)
