"""Events: every change to a store is one. Each kind is a class, in the module named by its area."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from importlib import import_module
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar, dataclass_transform

from graphknow.errors import StoreError
from graphknow.model import jsontext
from graphknow.store.records import as_json, shows_all

if TYPE_CHECKING:
    from graphknow.store.transaction import Transaction
    from graphknow.store.view import View

E = TypeVar("E", bound="Event")
E_co = TypeVar("E_co", bound="Event", covariant=True)

# The module that has the kinds "AREA.name". It is imported when one of them is first met.
AREAS = {
    "access": "graphknow.store.events.access",
    "belief": "graphknow.store.decisions",
    "branches": "graphknow.store.events.branches",
    "conflicts": "graphknow.store.decisions",
    "entities": "graphknow.store.events.entities",
    "erasure": "graphknow.store.events.erasure",
    "feedback": "graphknow.store.feedback",
    "intents": "graphknow.store.intents",
    "prefixes": "graphknow.store.events.prefixes",
    "rdf": "graphknow.store.events.records",
    "records": "graphknow.store.events.records",
    "registry": "graphknow.store.events.registry",
    "rules": "graphknow.store.events.rules",
    "shares": "graphknow.store.shares",
    "sources": "graphknow.store.events.sources",
    "store": "graphknow.store.events.store",
    "subscriptions": "graphknow.features.subscriptions.stored",
    "tokens": "graphknow.features.permissions.tokens",
}
_classes: dict[str, type[Event]] = {}


class Logged(NamedTuple, Generic[E_co]):
    """An event in the ledger."""

    seq: int
    time: int
    actor: str
    event: E_co


class Description(NamedTuple):
    """What the log says of an event: its actor did `action` to `id`. Details that are None are left out."""

    action: str
    id: str | None = None
    graph: str | None = None
    details: Mapping[str, Any] = MappingProxyType({})
    text: str | None = None


@dataclass(frozen=True, kw_only=True)
class Event:
    """Its fields are its header: ids, times and outcomes, which outlive `erase`.

    Content goes in the body, which is None once it is erased.
    """

    KIND: ClassVar[str]
    # Whether it invalidates every cache of rules and access.
    RECONFIGURES: ClassVar[bool] = False
    # Whether it may be written in a branch. Its effect then stays there.
    IN_BRANCHES: ClassVar[bool] = False
    # For a simple effect, outside branches: statements that take the fields, `seq` and `actor` as parameters.
    SQL: ClassVar[tuple[str, ...]] = ()
    _DEFAULTS: ClassVar[dict[str, object]]

    body: bytes | None = None
    branch: int = 0

    @property
    def fits_branch(self) -> bool:
        return self.IN_BRANCHES

    def in_branch(self, branch: int) -> Self:
        return replace(self, branch=branch)

    def header(self) -> Any:
        values = vars(self)
        return {name: values[name] for name, default in self._DEFAULTS.items() if values[name] != default}

    @classmethod
    def read(cls, header: Any, body: bytes | None) -> Self:
        return cls(**header, body=body)

    def apply(self, tx: Transaction, at: Logged[Event]) -> None:
        """Its effect on the state tables. It reads no clock, makes no id and validates nothing."""
        if not self.branch:
            self._run(tx, at)

    def _run(self, tx: Transaction, at: Logged[Event], **more: object) -> None:
        for statement in self.SQL:
            tx.db.execute(statement, {**vars(self), "seq": at.seq, "actor": at.actor, **more})

    @classmethod
    def apply_all(cls, tx: Transaction, run: Sequence[Logged[Self]]) -> None:
        """The effect of several in a row. It must leave the same tables however the run is cut."""
        for logged in run:
            logged.event.apply(tx, logged)

    def concerns(self) -> Sequence[int]:
        """The records that it is about. Erasing one of them erases its body."""
        return ()

    def names(self, view: View) -> Iterable[str | None]:
        """The IRIs in whose history it stands. These outlive `erase`, as the header does."""
        return ()

    def forget(self, tx: Transaction, seq: int) -> None:
        """Takes out of the state tables what its body put there, as that is erased."""

    def is_logged_in(self, branch: int) -> bool:
        """Whether it stands in the log of this branch or, for 0, in the real one."""
        return self.branch in (0, branch)

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        """Whether an agent finds it in the log. The operator finds every event."""
        return False

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        """The entries that the log has for it: one, as a rule."""
        return iter(())

    @property
    def note(self) -> str | None:
        return self.body.decode() if self.body else None


@dataclass(frozen=True, kw_only=True)
class InGraph(Event):
    """An event for those who may read its graph, and every record that it is about."""

    graph: str

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        numbers = self.concerns()
        return self.graph in view.access.readable and (not numbers or shows_all(view, numbers))


@dataclass_transform(kw_only_default=True, frozen_default=True)
def event(kind: str) -> Callable[[type[E]], type[E]]:
    """Declares a kind of event."""

    def declare(cls: type[E]) -> type[E]:
        cls.KIND = kind
        _classes[kind] = dataclass(frozen=True, kw_only=True)(cls)
        cls._DEFAULTS = {field.name: field.default for field in fields(cls) if field.name != "body"}
        return cls

    return declare


def kinds() -> list[str]:
    """Every kind that this version knows."""
    for module in AREAS.values():
        import_module(module)
    return sorted(_classes)


def read_event(seq: int, time: int, actor: str, kind: str, header: bytes, body: bytes | None) -> Logged[Any]:
    """From the columns of its row."""
    try:
        if kind not in _classes:
            import_module(AREAS[kind.partition(".")[0]])
        return Logged(seq, time, actor, _classes[kind].read(jsontext.loads(header), body))
    except (KeyError, TypeError):
        raise StoreError(
            f"the ledger has an event of the unknown kind {kind!r}, or of a newer form. Upgrade graphknow."
        ) from None


def select(view: View, numbers: str, values: Sequence[object] = ()) -> list[Logged[Any]]:
    """The events whose numbers some SQL gives, oldest first, whoever may see them."""
    sql = f"SELECT seq, time, actor, kind, header, body FROM events WHERE seq IN ({numbers}) ORDER BY seq"
    return [read_event(*row) for row in view.db.execute(sql, values)]


def numbered(view: View, seqs: Iterable[int]) -> list[Logged[Any]]:
    return select(view, "SELECT value FROM json_each(?)", [as_json(seqs)])


def of_branch(view: View, kind: type[E]) -> list[E]:
    """The events of one kind in the view's branch, oldest first."""
    numbers = "SELECT seq FROM branch_events WHERE branch = ? AND kind = ? AND seq <= ?"
    found = select(view, numbers, (view.branch, kind.KIND, view.seq)) if view.branch else []
    return [logged.event for logged in found]
