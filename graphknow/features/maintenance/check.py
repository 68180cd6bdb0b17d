"""`check`: whether the store is what its writers wrote."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

from graphknow.caller import Caller
from graphknow.errors import StoreError
from graphknow.model.result import Result
from graphknow.sparql import folders, router
from graphknow.store import verify
from graphknow.store.failures import store_error

_MOST_PROBLEMS = 100


@dataclass(frozen=True, slots=True)
class Checked(Result):
    """`hash` ends the chain. Keep it elsewhere, and a rewritten or shortened history will show too."""

    events: int
    hash: str
    problems: list[str]

    _derived = ("ok",)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


def check(caller: Caller) -> Checked:
    caller = caller.outside()
    caller.require_present()
    ledger = caller.engine.ledger
    with caller.read() as view:
        view.access.require_operator("check the store")
    if router.is_forked():
        raise StoreError('check cannot run in a fork of a process that has queried. Start it with "spawn".')
    try:
        with folders.temporary(ledger.path, ledger.epoch) as folder:
            with caller.read() as view:
                problems = verify.damaged_pages(view) + list(
                    islice(verify.broken_events(view), _MOST_PROBLEMS)
                )
                problems = problems or list(verify.diverged_tables(view, folder))
            problems = problems or caller.engine.router.differences(folder)
    except OSError as error:
        raise store_error(ledger.path, error) from None
    return Checked(view.head, view.chain.hex(), problems)
