"""An open store, and a caller of it: what every feature is handed."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from graphknow.errors import Busy, Denied, Invalid, LimitExceeded, shown
from graphknow.model import limits
from graphknow.model.prefixed import Speller
from graphknow.model.scope import DEFAULT_OUTLOOK, Outlook, read_outlook
from graphknow.model.times import SECOND, Duration, parse_duration
from graphknow.store.ledger import Ledger, Reading
from graphknow.store.write_lock import giving_up_at

if TYPE_CHECKING:
    from graphknow.model.results.plan import Plan
    from graphknow.sparql.guard import Prepared
    from graphknow.sparql.results import Answer
    from graphknow.sparql.router import Router
    from graphknow.sparql.worker import Job
    from graphknow.sparql.workers import Workers
    from graphknow.store.transaction import Transaction

T = TypeVar("T")
# From texts to their vectors.
Embed = Callable[[list[str]], Any]

_RETRY_SECONDS = 0.02
_LONGEST_TIMER = 2**29


class Engine:
    """What the handles of one `open` share. The graph is touched only when a call needs it."""

    def __init__(
        self,
        ledger: Ledger,
        *,
        temporary: bool = False,
        in_memory: bool = False,
        embedder: Embed | None = None,
    ) -> None:
        self.ledger = ledger
        self.embedder = embedder
        self._in_memory = in_memory
        self._router: Router | None = None
        self._workers: Workers | None = None
        self._epoch = ledger.epoch
        self._closers: list[Callable[[], None]] = [ledger.close]
        if temporary:
            self._closers.insert(0, _remover(ledger.path))
        # Also runs at exit, and when the last handle is dropped.
        self.close = weakref.finalize(self, _close_all, self._closers)

    @property
    def router(self) -> Router:
        if self._router is None:
            from graphknow.sparql.router import Router

            with _starting:
                if self._router is None:
                    self._router = Router(self.ledger, self._in_memory)
                    self.on_close(self._router.close)
        return self._router

    @property
    def workers(self) -> Workers:
        if self._workers is None:
            from graphknow.sparql.workers import Workers

            with _starting:
                if self._workers is None:
                    self._workers = Workers(self.ledger.path)
                    self.on_close(self._workers.close)
        return self._workers

    def on_close(self, close: Callable[[], None]) -> None:
        """`close` is called while the ledger is still open. It must not refer to the engine."""
        self._closers.append(close)

    def offer(self, texts: Mapping[int, str]) -> None:
        """Hands the graph the fixed triples of records that were just written, by sequence number."""
        if self._router or len(texts) >= limits.FOLLOWED_RECORDS:
            self.router.offer(texts)

    def drop_erased(self) -> None:
        """Lets go of this process's copies of the graph, if an event has made them obsolete."""
        if self.ledger.epoch != self._epoch:
            self._epoch = self.ledger.epoch
            if self._router:
                self._router.drop_if_older(self._epoch)
            if self._workers:
                self._workers.close()
            from graphknow.sweep import sweep_in_passing

            sweep_in_passing(self.ledger)


_starting = threading.Lock()


def _renew_lock() -> None:
    global _starting
    _starting = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def _close_all(closers: list[Callable[[], None]]) -> None:
    if closers:
        try:
            closers.pop()()
        finally:
            _close_all(closers)


def _remover(path: Path) -> Callable[[], None]:
    import shutil

    creator = os.getpid()

    def remove() -> None:
        if os.getpid() == creator:
            shutil.rmtree(path, ignore_errors=True)

    return remove


def _reviewed(
    decide: Callable[[Transaction], T], review: Callable[[Transaction], object], tx: Transaction
) -> T:
    result = decide(tx)
    if tx.head > tx.base:
        review(tx)
    return result


def _in_branch(decide: Callable[[Transaction], T], branch: int, tx: Transaction) -> T:
    if tx.enter(branch) != "write":
        raise Denied("this agent may only read the branch. Ask its creator for `branches grant`.")
    return decide(tx)


class Caller(NamedTuple):
    """An agent's IRI, or None for the operator. With `as_of`, it reads the past and cannot write.

    `branch` is the number of the branch in which it reads and writes, or 0.
    """

    engine: Engine
    agent: str | None = None
    as_of: int | None = None
    branch: int = 0
    # Of its queries.
    outlook: Outlook = DEFAULT_OUTLOOK
    # Is shown each write before its commit, and may raise.
    review: Callable[[Transaction], object] | None = None

    def now(self) -> int:
        """The time from which "2h" counts back."""
        return self.engine.ledger.clock() if self.as_of is None else self.as_of

    def asking(self, valid_at: object, scenario: object) -> Caller:
        if valid_at is None and scenario is None:
            return self
        return self._replace(outlook=read_outlook(valid_at, scenario, self.now()))

    def inferring(self, infer: object) -> Caller:
        """None leaves it to the store's policy."""
        if not isinstance(infer, bool | None):
            raise Invalid(f"infer: expected True or False, not {shown(infer)}.")
        return self._replace(outlook=self.outlook._replace(infer=infer))

    def infers(self) -> bool:
        if self.outlook.infer is not None:
            return self.outlook.infer
        with self.read() as view:
            return view.policy.infer

    def read(self) -> Reading:
        """`with caller.read() as view`."""
        return self.engine.ledger.read(self.agent, self.as_of, self.branch, self.engine.drop_erased)

    def write(self, decide: Callable[[Transaction], T], wait: Duration | None = None) -> T:
        """As `Ledger.write`. `wait` is how long to wait for an intent to end, and the most for the lock."""
        self.require_present()
        if self.review:
            decide = partial(_reviewed, decide, self.review)
        if self.branch:
            decide = partial(_in_branch, decide, self.branch)
        if not wait:
            return self._write_once(decide)
        deadline = time.monotonic() + parse_duration(wait, "wait") / SECOND
        with giving_up_at(deadline):
            while True:
                try:
                    return self._write_once(decide)
                except Busy:
                    if time.monotonic() >= deadline:
                        raise
                    time.sleep(_RETRY_SECONDS)

    def _write_once(self, decide: Callable[[Transaction], T]) -> T:
        try:
            return self.engine.ledger.write(self.agent, decide)
        finally:
            self.engine.drop_erased()

    def speller(self) -> Speller:
        """Knows the prefixes that hold for the caller."""
        return Speller(self._prefixes, self._is_scheme)

    def _prefixes(self) -> dict[str, str]:
        from graphknow.store.prefixes import in_force

        with self._replace(as_of=None).read() as view:
            return in_force(view)

    def _is_scheme(self, name: str) -> bool:
        from graphknow.store.prefixes import is_scheme

        with self.read() as view:
            return is_scheme(view, name)

    def outside(self) -> Caller:
        """The same caller, in no branch."""
        return self._replace(branch=0)

    def require_present(self) -> None:
        if self.as_of is not None:
            raise Denied("a handle on the past only reads. Write through the handle that at() was called on.")

    def prepare(
        self, sparql: str, params: Mapping[str, object] | None, base: str | None, history: bool = False
    ) -> Prepared:
        from graphknow.sparql import guard

        query = guard.plain(sparql, params, base)
        if query is None or query.risky:
            return guard.prepare(sparql, params, base, lambda iri: self.knows(iri, history))
        return query

    def knows(self, iri: str, history: bool = False) -> bool:
        """Whether any triple that it may read has the IRI."""
        from graphknow.sparql.guard import naming

        return bool(self.answer(naming(iri), history=history))

    def query(
        self,
        sparql: str,
        params: Mapping[str, object] | None = None,
        *,
        history: bool = False,
        timeout: float | None = None,
        base: str | None = None,
    ) -> Answer:
        return self.answer(self.prepare(sparql, params, base, history), history=history, timeout=timeout)

    def plan(
        self,
        sparql: str,
        params: Mapping[str, object] | None = None,
        *,
        history: bool = False,
        base: str | None = None,
    ) -> Plan:
        plan: Plan = self._ask(self.prepare(sparql, params, base, history), history, None, wants_plan=True)
        return plan

    def answer(
        self,
        query: Prepared,
        *,
        history: bool = False,
        timeout: float | None = None,
        memory: int = limits.QUERY_MEMORY,
    ) -> Answer:
        answer: Answer = self._ask(query, history, timeout, memory)
        return answer

    def _ask(
        self,
        query: Prepared,
        history: bool,
        timeout: float | None,
        memory: int = limits.QUERY_MEMORY,
        wants_plan: bool = False,
    ) -> Any:
        """In this process, unless only a process that can be killed is safe."""
        from graphknow.sparql import router

        engine = self.engine
        question = router.question(
            query, self.agent, self.as_of, bool(history), self.outlook, self.branch, wants_plan
        )
        if timeout is None and not query.risky and not router.is_forked():
            answer = engine.router.answer(question)
            engine.drop_erased()
            return answer
        if timeout is None:
            timeout = limits.RISKY_QUERY_SECONDS if query.risky else 0
        elif isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout < 2**30:
            raise Invalid(f"timeout: expected a positive number of seconds, not {shown(timeout)}.")
        with self._replace(as_of=None).read() as view:
            now = view.now
        return engine.workers.answer(question, now, timeout, memory)

    def in_worker(self, job: Job, timeout: object, name: str, now: int) -> Any:
        """The answer of a job that is no query. `name` is what a refusal calls it, and `now` is its clock."""
        seconds = min(parse_duration(timeout, "timeout") / SECOND, _LONGEST_TIMER)
        try:
            return self.engine.workers.answer(job, now, seconds, limits.QUERY_MEMORY)
        except LimitExceeded as error:
            raise LimitExceeded(error.cause.replace("the query", name, 1)) from None
