"""Answers SPARQL in this process, on the engine that suits the query.

1. A small store, or a query that starts from a constant, goes to Oxigraph's projection of the present.
2. Any other query goes to the columns. So does one for which that projection is not ready, or has no view.
3. What the columns decline goes to Oxigraph after all: to the projection, or else to a subset in memory.

A query that infers goes to the reasoner first, which comes back with one that does not.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from graphknow.errors import StoreError
from graphknow.model import limits
from graphknow.model.results.plan import Engine, Plan
from graphknow.model.scope import DEFAULT_OUTLOOK, Outlook
from graphknow.sparql import aliases, folders, shared, subsets
from graphknow.sparql.guard import Prepared, check_syntax, prepare
from graphknow.sparql.oxigraph import Dataset, Take, algebra_of, evaluate, materialised, run
from graphknow.sparql.projection import Projection
from graphknow.sparql.slots import DAMAGE
from graphknow.sparql.survey import Survey, similar, survey
from graphknow.store.failures import store_error
from graphknow.store.indexes import windows
from graphknow.store.ledger import Ledger
from graphknow.store.view import View

if TYPE_CHECKING:
    from graphknow.sparql.columns import Columns
    from graphknow.sparql.inference.reasoner import Reasoner

T = TypeVar("T")

# After so many queries of one skeleton had a rare constant, the next ones are taken to have one too.
_TRUSTED_AFTER = 8
# That trust ends with a query that takes this long.
_SLOW_SECONDS = 0.02
_TRUSTS_KEPT = 4096

_SCAN = "the query reads many triples"
_SMALL = Plan("oxigraph", "the store is small")
_ANCHORED = Plan("oxigraph", "the query starts from a constant that few triples have")
_SHORT = Plan("oxigraph", "the query ends after its first few rows")
_FORCED = Plan("oxigraph", "it was forced")

_forced: Engine | None = None


@contextmanager
def forced(engine: Engine) -> Iterator[None]:
    """For tests: this process's queries go to the engine, in workers too. The columns may still decline."""
    global _forced
    before, _forced = _forced, engine
    try:
        yield
    finally:
        _forced = before


def is_forked() -> bool:
    """Whether this process is a fork of one that has used RocksDB, and so must ask a worker."""
    return shared.forked_from_reader


class Question(NamedTuple):
    query: Prepared
    agent: str | None
    as_of: int | None
    history: bool
    # None asks for the plan instead of the answer.
    take: Take | None = materialised
    engine: Engine | None = None
    outlook: Outlook = DEFAULT_OUTLOOK
    branch: int = 0
    # It is known to read many triples, whatever its text suggests.
    scans: bool = False


def question(
    query: Prepared,
    agent: str | None,
    as_of: int | None,
    history: bool,
    outlook: Outlook,
    branch: int,
    plan: bool,
) -> Question:
    return Question(query, agent, as_of, history, None if plan else materialised, _forced, outlook, branch)


class Limits(NamedTuple):
    """A worker's limits hold between `start` and `end`."""

    start: Callable[[], object] = tuple
    end: Callable[[], object] = tuple
    memory: int = limits.QUERY_MEMORY


_UNLIMITED = Limits()


class _Unfit(Exception):
    """One way cannot answer the query, or not soon. The text says why."""


class _NotHeld(_Unfit):
    """The projection does not have the query's view."""


class _Infers(Exception):
    """The query left it to the policy whether to infer, and the policy has come to say so."""


class Router:
    """Safe to share between threads. With `in_memory` it writes no file, and so has no columns."""

    def __init__(self, ledger: Ledger, in_memory: bool = False) -> None:
        self._ledger = ledger
        self._in_memory = in_memory
        self._shared = shared.acquire(ledger, in_memory)
        self._subsets = subsets.Subsets()
        self._inferred_last = True
        self._columns: Columns | None = None
        self._reasoner: Reasoner | None = None
        # The last event at which the store was seen to be small, or None once it is large.
        self._small_at: int | None = 0
        # The last event at which the store was seen to have no windows, or None once it has.
        self._timeless_at: int | None = 0
        self._trust: dict[tuple[str | None, str], int] = {}

    @property
    def columns(self) -> Columns:
        if self._columns is None:
            from graphknow.sparql.columns import Columns

            # Two threads may both make one, which costs nothing until it is used.
            self._columns = Columns(self._ledger)
        return self._columns

    @property
    def reasoner(self) -> Reasoner:
        if self._reasoner is None:
            from graphknow.sparql.inference.reasoner import Reasoner

            self._reasoner = Reasoner(self)
        return self._reasoner

    def answer(self, question: Question, within: Limits = _UNLIMITED) -> Any:
        infers = question.outlook.infer
        if infers is None and self._inferred_last:
            with self.reading(question)() as view:
                infers = self._infers(view, question)
        if not infers:
            with suppress(_Infers):
                return self._repairing(question, within)
        return self.reasoner.answer(question._replace(outlook=question.outlook._replace(infer=False)), within)

    def _infers(self, view: View, question: Question) -> bool:
        """While the policy is off, a point query learns so in the one reading that it makes anyway."""
        if question.outlook.infer is not None:
            return False
        self._inferred_last = infers = view.policy.infer
        return infers

    def _repairing(self, question: Question, within: Limits) -> Any:
        try:
            return self._answer(question, within)
        except (StoreError, *DAMAGE):
            # Whatever is wrong with the projection, the ledger can make another.
            self._discard()
        try:
            return self._answer(question, within)
        except DAMAGE as error:
            cause = error if isinstance(error, OSError) else OSError(str(error))
            raise store_error(self._ledger.path, cause) from None

    def _answer(self, question: Question, within: Limits) -> Any:
        found = similar(question.query.text, question.query.base)
        if question.scans:
            found = found._replace(anchors=None, stops_early=False)
        try:
            return self._on_oxigraph_if_quicker(question, found, within)
        except _Unfit as unfit:
            plan = Plan("columns", str(unfit))
        try:
            return self._on_columns(question, found, plan, within)
        except _Unfit as unfit:
            plan = Plan("oxigraph", str(unfit))
        with suppress(_NotHeld):
            return self._on_projection(question, found, plan, within)
        return self._on_subset(question, found, plan, within)

    def _on_oxigraph_if_quicker(self, question: Question, found: Survey, within: Limits) -> Any:
        if question.engine == "columns":
            raise _Unfit(_FORCED.reason)
        if question.engine:
            plan: Plan | None = _FORCED
        elif found.anchors == () or found.stops_early:
            plan = _SHORT if found.stops_early else _ANCHORED
        elif found.anchors:
            plan = None
        elif self._is_small():
            plan = _SMALL
        else:
            raise _Unfit(_SCAN)

        def can_do_without(view: View) -> bool:
            if question.engine or self._in_memory:
                return False
            # A class seldom has few members, so no projection is built just to find that out.
            return (plan is None and found.needs_rare_class) or self.columns.is_built(view)

        try:
            return self._on_projection(question, found, plan, within, can_do_without)
        except shared.Behind:
            if plan is None and found.needs_rare_class:
                raise _Unfit(_SCAN) from None
            nothing = Question(prepare("ASK {}"), None, None, False, engine="oxigraph")
            self._shared.build_elsewhere(self._ledger, nothing)
            raise _Unfit("Oxigraph's projection is being built") from None
        except _NotHeld:
            if question.engine or self._is_small():
                return self._on_subset(question, found, _FORCED if question.engine else _SMALL, within)
            if survey(question.query.text, question.query.base).subjects is not None:
                return self._on_subset(question, found, _ANCHORED, within)
            if found.anchors == ():
                with suppress(subsets.TooWide):
                    return self._on_subset(question, found, _ANCHORED, within, walks=True)
            raise

    def _is_small(self) -> bool:
        if self._small_at is not None:
            with self._ledger.read() as view:
                if self._small_at != view.seq:
                    self._small_at = None if shared.is_long(view, 0) else view.seq
        return self._small_at is not None

    def _on_projection(
        self,
        question: Question,
        found: Survey,
        plan: Plan | None,
        within: Limits,
        can_do_without: Callable[[View], bool] | None = None,
    ) -> Any:
        """Without a plan, it answers only if the query's constants turn out to be rare."""
        query, history, infers = question.query, question.history, False
        if question.as_of is not None:
            raise _NotHeld("the query reads the past")
        if question.branch:
            raise _NotHeld("the query reads a branch")

        def select(projection: Projection, view: View) -> tuple[Projection, int, Dataset | None]:
            nonlocal query, infers
            # To raise here would cost the projection.
            if infers := self._infers(view, question):
                return projection, projection.rewrites, None
            query = aliases.canonical(view, question.query)
            if self._meets_windows(view, query, question.outlook):
                return projection, projection.rewrites, None
            if history and can_do_without and projection.lacks_much_history(view) and can_do_without(view):
                return projection, 0, None
            dataset = projection.dataset(view, query, found, history)
            return projection, projection.rewrites, dataset

        def attempt(dataset: Dataset | None) -> Any:
            if infers:
                raise _Infers
            within.start()
            try:
                if dataset is None or (dataset.common_is_default and isinstance(algebra_of(query), str)):
                    raise _NotHeld("the query reads history, validity windows, or graphs by their names")
                if plan is None:
                    return self._if_rare(question._replace(query=query), found, dataset)
                return evaluate(dataset, query, question.take, found) if question.take else plan
            finally:
                within.end()

        projection, rewrites, dataset = self._shared.use(self._ledger, question.agent, select, can_do_without)
        answer = attempt(dataset)
        if projection.rewrites != rewrites:
            # It may have seen a part of a change.
            with self._shared.lock:
                answer = attempt(self._shared.use(self._ledger, question.agent, select)[2])
        return answer

    def _meets_windows(self, view: View, query: Prepared, outlook: Outlook) -> bool:
        """The projection has every direct triple and every fact, whatever its window and scenario."""
        if self._timeless_at not in (None, view.seq):
            self._timeless_at = view.seq if windows.is_empty(view) else None
        if self._timeless_at is not None:
            return False
        if outlook.narrows:
            return windows.has_facts(view)
        found = survey(query.text, query.base)
        # A path of length zero matches any node of the graph.
        is_open = found.any_predicate or found.has_empty_path
        return windows.has_relations(view, None if is_open else found.iris, found.subjects)

    def _canonical(self, question: Question) -> Prepared:
        with self.reading(question)() as view:
            if self._infers(view, question):
                raise _Infers
            return aliases.canonical(view, question.query)

    def _if_rare(self, question: Question, found: Survey, dataset: Dataset) -> Any:
        query, key = question.query, (question.agent, found.skeleton)
        trust, plan = self._trust.get(key, 0), _ANCHORED
        if trust < _TRUSTED_AFTER or not question.take:
            if self._is_small():
                plan = _SMALL
            elif not _has_rare_constants(dataset, query):
                self._trust.pop(key, None)
                raise _Unfit(_SCAN)
            if len(self._trust) >= _TRUSTS_KEPT:
                self._trust.clear()
            self._trust[key] = trust + 1
        if not question.take:
            return plan
        start = time.perf_counter()
        answer = evaluate(dataset, query, question.take, found)
        if time.perf_counter() - start > _SLOW_SECONDS:
            self._trust.pop(key, None)
        return answer

    def _on_columns(self, question: Question, found: Survey, plan: Plan, within: Limits) -> Any:
        from graphknow.sparql.columns import Declined

        query = self._canonical(question)
        if self._in_memory:
            raise _Unfit("the store was opened with its graph in memory")
        if query.system_graphs or not found.words.isdisjoint(("CONSTRUCT", "DESCRIBE")):
            raise _Unfit("the columns answer only SELECT and ASK, and have no system graph")
        try:
            within.start()
            check_syntax(query)
            tree = algebra_of(query)
            within.end()
            if isinstance(tree, str):
                raise Declined(tree)
            asked = self.reading(question), tree, question.history, query.default_graphs, query.named_graphs
            if not question.take:
                self.columns.check(*asked)
                return plan
            return question.take(self.columns.answer(*asked, starting=within.start, memory=within.memory))
        except Declined as declined:
            raise _Unfit(f"the columns decline it: {declined}") from None
        finally:
            within.end()

    def _on_subset(
        self, question: Question, found: Survey, plan: Plan, within: Limits, walks: bool = False
    ) -> Any:
        query, is_small = self._canonical(question), self._is_small()
        within.start()
        needs = subsets.EVERYTHING if is_small else (subsets.walk_of if walks else subsets.needs_of)(query)
        within.end()
        if needs is None:
            raise subsets.TooWide
        if not question.take:
            return Plan("oxigraph", f"{plan.reason}. It runs in memory, on the triples that it can match")
        source = self.source(question)
        dataset = self._subsets.dataset(self.reading(question), query, found, question.history, needs, source)
        within.start()
        return evaluate(dataset, query, question.take, found)

    def source(self, question: Question, *, counted: bool = False) -> subsets.Source | None:
        """The quicker way to all the triples of some predicates, where the ledger is too long to read."""

        def triples(patterns: Iterable[subsets.Pattern]) -> list[tuple[str, str]] | None:
            from graphknow.sparql.columns import Declined

            with suppress(Declined):
                read = self.reading(question)
                return self.columns.triples(read, question.history, patterns, counted=counted)
            return None

        return None if self._is_small() or self._in_memory else triples

    def reading(self, question: Question) -> subsets.Read:
        @contextmanager
        def read() -> Iterator[View]:
            with self._ledger.read(question.agent, question.as_of, question.branch) as view:
                view.outlook = question.outlook
                yield view

        return read

    def offer(self, texts: Mapping[int, str]) -> None:
        """Saves expanding records again: these are the fixed triples of some that were just written."""
        if len(texts) >= limits.FOLLOWED_RECORDS and not (self._in_memory or shared.forked_from_reader):
            self.columns.offer(texts)
        self._shared.offer(self._ledger, texts)

    def inspect(self, look: Callable[[Projection, View], T]) -> T:
        """Calls `look` with the whole projection, which holds still meanwhile, and the view that it shows."""

        def settled(projection: Projection, view: View) -> T:
            projection.settle()
            return look(projection, view)

        return self._shared.use(self._ledger, None, settled)

    def differences(self, folder: Path) -> list[str]:
        """Compares both projections with ones that are built afresh in `folder`, and discards a wrong one."""
        try:
            difference = self.inspect(lambda projection, view: projection.first_difference(view, folder))
        except DAMAGE as error:
            difference = str(error)
        found = []
        if difference:
            self._discard()
            found.append(
                f"the graph differed from the ledger: {difference}. The next query builds it afresh."
            )
        if not self._in_memory and (difference := self.columns.first_difference(folder)):
            found.append(
                f"the columns differed from the ledger: {difference}. The next query builds them afresh."
            )
        return found

    def _discard(self) -> None:
        self._shared.drop()
        # Slots share their files with the checkpoint.
        with suppress(OSError):
            folders.discard_unused(self._ledger.path)

    def drop_if_older(self, epoch: int) -> None:
        """Lets go of every copy of what has been erased."""
        self._subsets.clear()
        self._reasoner = None
        self._shared.drop_if_older(epoch)
        if self._columns:
            self._columns.drop_if_older(epoch)

    def close(self) -> None:
        self._subsets.clear()
        self._reasoner = None
        try:
            if self._columns:
                self._columns.close()
        finally:
            self._shared.release(self._ledger)


def _has_rare_constants(dataset: Dataset, query: Prepared) -> bool:
    def is_rare(probe: str) -> bool:
        # Oxigraph reports the mistake when it runs the query.
        with suppress(SyntaxError, UnicodeError):
            return not materialised(run(dataset, probe))
        return True

    anchors = survey(query.text, query.base).anchors
    return anchors is not None and all(any(map(is_rare, probes)) for probes in anchors)
