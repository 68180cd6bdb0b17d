"""What each kind of event does to the state tables.

The kind "records.added" is applied by `APPLY["added"]` in the module `records` beside this file. That
function gets a run of events of its kind, and must leave the same tables however the run is cut. It reads
no clock, makes no id and validates nothing. A module that sets `RECONFIGURES` invalidates every cache of
rules and access.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from graphknow.errors import StoreError

if TYPE_CHECKING:
    from graphknow.ledger.transaction import Transaction


class Event(NamedTuple):
    """A change. The header holds ids, times and outcomes; the body, which can be erased, the rest."""

    kind: str
    header: Any
    body: bytes | None = None


class Logged(NamedTuple):
    """An event in the ledger. `body` is None if it had none or was erased."""

    seq: int
    time: int
    actor: str
    kind: str
    header: Any
    body: bytes | None


Apply = Callable[["Transaction", Sequence[Logged]], None]


@cache
def handler(kind: str) -> tuple[Apply, bool]:
    """The function that applies `kind`, and whether the kind reconfigures."""
    area, _, name = kind.partition(".")
    try:
        module = import_module(f"{__name__}.{area}")
        return module.APPLY[name], getattr(module, "RECONFIGURES", False)
    except (ModuleNotFoundError, KeyError):
        raise StoreError(
            f"the ledger has an event of the unknown kind {kind!r}. Upgrade graphknow."
        ) from None
