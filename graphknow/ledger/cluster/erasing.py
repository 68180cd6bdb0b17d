"""Takes erased bodies out of the broker's parts. Any replica may do it, any number of times, all at once."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Container
from contextlib import AbstractContextManager

from graphknow.ledger import timeline
from graphknow.ledger.cluster import packing
from graphknow.ledger.cluster.log import Log, Run, mark
from graphknow.ledger.view import View


def erase_parts(log: Log, view: View, turn: Callable[[], AbstractContextManager[object]]) -> None:
    """`view` must end with a commit. `turn` keeps other writers from moving the stream of parts."""
    erased = [seq for (seq,) in view.db.execute("SELECT seq FROM erased ORDER BY seq")]
    among = set(erased)
    runs: dict[Run, list[str]] = {}
    for subject in log.broker.run(log.parts.subjects()):
        # A write that follows the last event may still be on its way.
        if (run := log.run_of(subject)) and run.base < view.head:
            runs.setdefault(run, []).append(subject)
    for run, subjects in runs.items():
        if mark(timeline.chain_at(view, run.last)) != run.mark:
            # Never committed, as when its writer was killed. It may hold a copy of what is erased.
            for subject in subjects:
                log.broker.run(_delete(log, subject, keep_last=False))
        elif bisect_left(erased, run.first) < bisect_left(erased, run.last + 1):
            if not log.broker.run(_blank(log, run, among)):
                with turn():
                    while not log.broker.run(_blank(log, run, among)):
                        pass
            for subject in subjects:
                log.broker.run(_delete(log, subject, keep_last=True))


async def _blank(log: Log, run: Run, erased: Container[int]) -> bool:
    """Appends the parts anew. False if the stream moved: that might have been another erasure of them."""
    end: int | None = (await log.parts.span()).stop - 1
    messages = await log.read(run)
    wanted, start = packing.blanked(b"".join(message.data for message in messages), erased), 0
    for _, data, subject, _ in messages:
        part, start = wanted[start : start + len(data)], start + len(data)
        if part != data and (end := await log.parts.append(subject, part, end)) is None:
            return False
    return True


async def _delete(log: Log, subject: str, *, keep_last: bool) -> None:
    last = await log.parts.last(subject)
    while last and (message := await log.parts.first(subject)):
        if keep_last and message.position >= last.position:
            return
        await log.parts.delete(message.position)
