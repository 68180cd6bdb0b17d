"""The handle on a store. It is a table of contents: each base class is one feature's methods."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from graphknow.caller import Caller, Engine
from graphknow.errors import Denied, Invalid, shown
from graphknow.features.about.api import AboutApi
from graphknow.features.belief.api import BeliefApi
from graphknow.features.branches.api import BranchesApi
from graphknow.features.confidence.api import ConfidenceApi
from graphknow.features.conflicts.api import ConflictsApi
from graphknow.features.constraints.api import RulesApi
from graphknow.features.documents.api import DocumentsApi
from graphknow.features.duplicates.api import DuplicatesApi
from graphknow.features.entities.api import EntitiesApi
from graphknow.features.facts.api import FactsApi
from graphknow.features.inference.api import InferenceApi
from graphknow.features.intents.api import IntentsApi
from graphknow.features.maintenance.api import MaintenanceApi
from graphknow.features.messages.api import MessagesApi
from graphknow.features.overview.api import OverviewApi
from graphknow.features.permissions.api import PermissionsApi
from graphknow.features.predicates.api import PredicatesApi
from graphknow.features.prefixes.api import PrefixesApi
from graphknow.features.provenance.api import ProvenanceApi
from graphknow.features.queries.api import QueriesApi
from graphknow.features.rdf.api import RdfApi
from graphknow.features.registry.api import RegistryApi
from graphknow.features.review.api import ReviewApi
from graphknow.features.search.api import SearchApi
from graphknow.features.shares.api import SharesApi
from graphknow.features.subscriptions.api import SubscriptionsApi
from graphknow.features.tables.api import TablesApi
from graphknow.features.templates.api import TemplatesApi
from graphknow.features.vault.api import VaultApi
from graphknow.formats.files import folder_of
from graphknow.model.iri import IRI, OPERATOR, acting_agent, compact
from graphknow.model.times import SECOND, Moment, from_datetime, parse_moment, to_datetime
from graphknow.store.directory import LOG_FILE
from graphknow.store.ledger import Clock, Ledger

if TYPE_CHECKING:
    from graphknow.api.aio_types import Aio


class KnowledgeGraph(
    FactsApi,
    TablesApi,
    MessagesApi,
    QueriesApi,
    OverviewApi,
    EntitiesApi,
    PredicatesApi,
    InferenceApi,
    RulesApi,
    DocumentsApi,
    RdfApi,
    PrefixesApi,
    RegistryApi,
    TemplatesApi,
    ProvenanceApi,
    DuplicatesApi,
    PermissionsApi,
    SharesApi,
    IntentsApi,
    ConfidenceApi,
    ConflictsApi,
    BeliefApi,
    SearchApi,
    AboutApi,
    VaultApi,
    SubscriptionsApi,
    ReviewApi,
    BranchesApi,
    MaintenanceApi,
):
    """A store as the operator or one agent sees it. Safe to share between threads; get one from `open`."""

    def __init__(self, caller: Caller, *, owns_store: bool = False) -> None:
        super().__init__(caller)
        self._owns_store = owns_store

    @property
    def path(self) -> Path:
        """The store's folder."""
        return self._caller.engine.ledger.path

    @property
    def agent(self) -> IRI | None:
        """The IRI of the agent whose handle this is, or None for the operator."""
        return IRI(self._caller.agent) if self._caller.agent else None

    @property
    def is_replica(self) -> bool:
        """Whether the store is a replica in a cluster. If so, a call may wait for the network."""
        return self._caller.engine.ledger.replicated

    @property
    def aio(self) -> Aio:
        """The same methods, to await. They never block the event loop."""
        from graphknow.api.aio import awaitable

        methods: Aio = awaitable(self)
        return methods

    def now(self) -> datetime:
        """The time at which this handle sees the store: the store's clock, or what `at` was given."""
        with self._caller.read() as view:
            return to_datetime(view.now)

    def refresh(self) -> None:
        """Catches up, and drops copies of erased data. Every call does this, so it is for idle time."""
        with self._caller.read():
            pass

    def as_agent(self, name: str) -> KnowledgeGraph:
        """Returns a handle with the permissions of this agent. It lasts as long as this one."""
        agent = acting_agent(name)
        if self._caller.agent not in (None, agent):
            raise Denied(f"an agent cannot act as {compact(agent)}. Call as_agent on the operator's handle.")
        return type(self)(self._caller._replace(agent=agent))

    def at(self, time: Moment) -> KnowledgeGraph:
        """A read-only handle on what the store knew at `time`, under today's permissions."""
        now = self._caller.engine.ledger.clock()
        return KnowledgeGraph(self._caller._replace(as_of=parse_moment(time, "time", now, end_of_day=True)))

    def branch(self, name: str, *, create: bool = True) -> KnowledgeGraph:
        """A handle on the live store with a branch's changes laid over it. Its writes stay in the branch.

        The branch is made if there is none of that name, and `create` allows.
        """
        from graphknow.features.branches.branches import number_of

        return KnowledgeGraph(self._caller._replace(branch=number_of(self._caller, name, create)))

    def close(self) -> None:
        """Closes the store, if this is the handle that `open` gave. A temporary store is deleted."""
        if self._owns_store:
            self._caller.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return self._described(self.path)

    def _described(self, store: object) -> str:
        where = ", in a branch" * bool(self._caller.branch)
        return f"<KnowledgeGraph {store} as {compact(self._caller.agent or OPERATOR)}{where}>"


def open(
    path: str | os.PathLike[str] | None = None,
    *,
    agent: str | None = None,
    clock: Callable[[], datetime | float] | None = None,
    create: bool = True,
    log: str | None = None,
    graph_in_memory: bool = False,
    embedder: Callable[[list[str]], Any] | None = None,
) -> KnowledgeGraph:
    """Opens the store in a folder, and creates it unless `create` is false. Without a path, it is temporary.

    The handle acts as `agent`, or as the operator if there is none. `clock` gives the time, as a datetime or
    as seconds since 1970. `log`, such as "nats://host/name", makes the folder a replica of that stream, which
    it then remembers. `graph_in_memory` is for long-lived readers: SPARQL that scans is faster, but the first
    query builds the whole graph, at about 10 KB of memory a fact. `embedder` turns a list of texts into their
    vectors, and makes `search` and `recall` match by meaning too.
    """
    if embedder is not None and not callable(embedder):
        raise Invalid(
            f"embedder: expected a function from a list of texts to vectors, not {shown(embedder)}."
        )
    acting = None if agent is None else acting_agent(agent)
    folder, now = _folder(path), _microseconds(clock)
    if log is None and not os.access(folder / LOG_FILE, os.F_OK):
        ledger = Ledger(folder, now, create=create)
    else:
        from graphknow.cluster.membership import open_replica

        ledger = open_replica(folder, now, log, create=create)
    engine = Engine(ledger, temporary=path is None, in_memory=graph_in_memory, embedder=embedder)
    return KnowledgeGraph(Caller(engine, acting), owns_store=True)


def _folder(path: str | os.PathLike[str] | None) -> Path:
    if path is None:
        from tempfile import mkdtemp

        path = mkdtemp(prefix="graphknow-")
    return folder_of(path)


def _microseconds(clock: Callable[[], datetime | float] | None) -> Clock:
    if clock is None:
        return lambda: time.time_ns() // 1000

    def read() -> int:
        now = clock()
        return from_datetime(now) if isinstance(now, datetime) else round(now * SECOND)

    return read
