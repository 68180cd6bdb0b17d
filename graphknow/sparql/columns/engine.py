"""Answers queries from the columns: brings them up to date, compiles, and runs the SQL."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from graphknow.errors import GraphknowError
from graphknow.model import limits
from graphknow.sparql import algebra, folders, results
from graphknow.sparql.columns import source
from graphknow.sparql.columns.files import Files, Manifest, latest_of, read_manifest, rows_of, shared_folder
from graphknow.sparql.columns.kinds import KINDS, ODD, to_term
from graphknow.sparql.columns.patterns import Compiled, Compiler
from graphknow.sparql.columns.snapshot import Snapshot
from graphknow.sparql.columns.sql import DECLINED, Declined, Statement
from graphknow.sparql.columns.tables import Behind, Tables
from graphknow.sparql.partitions import node_text
from graphknow.sparql.results import Cell, Rows, Table
from graphknow.store.ledger import Ledger
from graphknow.store.view import View

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from graphknow.sparql.subsets import Pattern, Read

T = TypeVar("T")
R = TypeVar("R")
Graphs = Iterable[str] | None

_FEW_EVENTS = 16
_open: weakref.WeakSet[Columns] = weakref.WeakSet()


class _Unreadable(Exception):
    """A file is gone or damaged, or cannot be written."""


class Columns:
    """Safe to share between threads. `read` opens the view that a call is for; hold no other meanwhile."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lock = threading.RLock()
        self._tables: Tables | None = None
        # The last event seen, and its hash.
        self._seen = 0, ""
        self._memory = limits.QUERY_MEMORY
        self._follower: threading.Thread | None = None
        _open.add(self)

    def answer(
        self,
        read: Read,
        query: algebra.Query,
        history: bool = False,
        default_graphs: Graphs = None,
        named_graphs: Graphs = None,
        starting: Callable[[], object] = tuple,
        memory: int = limits.QUERY_MEMORY,
    ) -> Rows | bool:
        """Raises Declined, perhaps as it runs. `starting` is called just before the SQL runs."""

        def prepare(tables: Tables, view: View) -> tuple[Compiled, dict[str, Any]]:
            if memory != self._memory:
                tables.db.execute("SET memory_limit = ?", [f"{memory}B"])
                self._memory = memory
            prepared = _compile(tables, view, query, history, default_graphs, named_graphs)
            tables.wants_keys = True
            return prepared

        def run(db: DuckDBPyConnection, prepared: tuple[Compiled, dict[str, Any]]) -> Rows | bool:
            compiled, parameters = prepared
            starting()
            found = db.execute(compiled.sql, parameters).fetchall()
            if query.form == "ASK":
                return bool(found)
            if len(found) > results.ANSWER_ROWS:
                raise results.too_many_rows()
            cells = [
                [Cell(position, kind, KINDS[kind].to_python) for kind, position in kinds.items()]
                for kinds in compiled.columns
            ]
            return Rows(compiled.variables, Table(found, cells, to_term))

        return self._attempt(read, prepare, run)

    def check(
        self,
        read: Read,
        query: algebra.Query,
        history: bool = False,
        default_graphs: Graphs = None,
        named_graphs: Graphs = None,
    ) -> None:
        """Raises Declined unless the query compiles, which depends on the values that it could meet."""
        self._attempt(
            read,
            lambda tables, view: _compile(tables, view, query, history, default_graphs, named_graphs),
            lambda db, compiled: None,
        )

    def triples(
        self, read: Read, history: bool, patterns: Iterable[Pattern], *, counted: bool = False
    ) -> list[tuple[str, str]]:
        """By graph, the N-Triples of the view that match any of the patterns, each once.

        If they are to be `counted`, it declines where an array has an item twice.
        """
        wanted = set(patterns)

        def prepare(tables: Tables, view: View) -> list[tuple[str, str, dict[str, Any]]]:
            snapshot, selects = Snapshot(tables, view, history, exactly=False), []
            for subject, predicate in wanted:
                for scan in snapshot.scans(subject, predicate, view.access.readable, counted=False):
                    g, s, p, o, r = (sql for n in "gspor" for sql in scan.relation.terms[n].values.values())
                    about = [f"{s} = {snapshot.statement.parameter(subject)}"] if subject else []
                    sql = scan.relation.where(*about).select((g, s, p, o, r))
                    selects.append((scan.kind, sql, snapshot.statement.parameters(sql)))
            return selects

        def run(
            db: DuckDBPyConnection, selects: list[tuple[str, str, dict[str, Any]]]
        ) -> list[tuple[str, str]]:
            lines: dict[str, list[str]] = {}
            for kind, sql, parameters in selects:
                rows = db.execute(sql, parameters).fetchall()
                if counted and len(set(rows)) < len(rows):
                    raise Declined("an array has a value twice")
                for g, s, p, o, _ in rows:
                    value = o if kind == ODD else to_term(kind, o)
                    lines.setdefault(g, []).append(f"{node_text(s)} <{p}> {value} .\n")
            return [(graph, "".join(dict.fromkeys(each))) for graph, each in lines.items()]

        return self._attempt(read, prepare, run)

    def is_built(self, view: View) -> bool:
        """Whether a query would find the files nearly up to date."""
        tables, epoch = self._tables, view.settings.epoch
        if tables and tables.files.epoch == epoch and view.head - tables.manifest.stamp.seq < _FEW_EVENTS:
            return True
        manifest = read_manifest(shared_folder(self._ledger.path, epoch)) or Manifest()
        return not source.is_long(view, manifest.stamp.seq, view.head)

    def offer(self, texts: Mapping[int, str]) -> None:
        """Writes the files for a large batch that was just stored, while its writer prepares the next."""
        self._await_follower()
        self._follower = threading.Thread(target=self._follow, args=(dict(texts),), name="graphknow-columns")
        self._follower.start()

    def _follow(self, offers: dict[int, str]) -> None:
        # The write has succeeded, and a query that meets the same fault reports it.
        with self._lock, suppress(GraphknowError, Declined, _Unreadable), _translated():
            with self._ledger.read() as view:
                tables = self._current(view)
            # Much older work is left to a query that needs it.
            if tables.files.manifest().stamp.seq >= min(offers) - len(offers):
                self._catch_up(tables, offers)

    def _await_follower(self) -> None:
        if (follower := self._follower) and follower is not threading.current_thread():
            follower.join()

    def first_difference(self, folder: Path) -> str | None:
        """Compares the files with new ones, built in `folder`, and discards them if they differ."""
        with self._lock:
            with self._ledger.read() as view:
                files = self._current(view).files
            with files.building():
                try:
                    with _translated(), self._ledger.read() as view:
                        difference = _compare(files, view, folder)
                except _Unreadable as error:
                    difference = str(error)
            if difference:
                self._tables = None
                files.discard()
            return difference

    def drop_if_older(self, epoch: int) -> None:
        """Lets go of every copy of what has been erased."""
        with self._lock:
            if self._tables and self._tables.files.epoch < epoch:
                self._tables = None

    def close(self) -> None:
        self._await_follower()
        self._tables = None
        # An erasure cannot delete files while they are being written.
        with suppress(OSError):
            folders.discard_older(self._ledger.path, self._ledger.epoch)

    def _attempt(
        self, read: Read, prepare: Callable[[Tables, View], T], run: Callable[[DuckDBPyConnection, T], R]
    ) -> R:
        """Whatever is wrong with the files, the ledger can make others."""
        for failures in range(3):
            try:
                return self._consistently(read, prepare, run)
            except _Unreadable as error:
                cause = str(error)
                with self._lock:
                    tables, self._tables = self._tables, None
                    # The first time, another process may just have merged them.
                    if tables and failures == 1:
                        with suppress(OSError):
                            tables.files.discard()
        raise Declined(f"the columns cannot be built: {cause}")

    def _consistently(
        self, read: Read, prepare: Callable[[Tables, View], T], run: Callable[[DuckDBPyConnection, T], R]
    ) -> R:
        """SQL runs outside the lock. If its tables were rewritten meanwhile, it runs again inside."""
        with self._lock:
            tables, prepared = self._prepared(read, prepare)
            rewrites, db = tables.rewrites, tables.db.cursor()
        try:
            with db, _translated():
                result = run(db, prepared)
            if tables.rewrites == rewrites:
                return result
        except Declined:
            if tables.rewrites == rewrites:
                raise
        with self._lock:
            tables, prepared = self._prepared(read, prepare)
            with _translated():
                return run(tables.db, prepared)

    def _prepared(self, read: Read, prepare: Callable[[Tables, View], T]) -> tuple[Tables, T]:
        settled = None
        with _translated():
            while True:
                try:
                    with read() as view:
                        tables = self._current(view)
                        tables.settled = tables is settled
                        if not tables.settled and view.head - tables.manifest.stamp.seq > source.TAIL_RECORDS:
                            raise Behind
                        return tables, prepare(tables, view)
                except Behind:
                    self._catch_up(settled := tables, {})
                except Declined:
                    raise
                except BaseException as error:
                    # Interrupted, perhaps half-way. Files that cannot be read are for `_attempt` to discard.
                    if not _is_about_files(error):
                        self._tables = None
                    raise

    def _current(self, view: View) -> Tables:
        """The tables, unless they are of an earlier epoch or of another history."""
        tables, (seq, chain) = self._tables, self._seen
        if tables is None or tables.files.epoch != view.settings.epoch or source.chain_at(view, seq) != chain:
            tables = self._tables = Tables(Files(self._ledger.path, view.settings.epoch))
            self._memory = limits.QUERY_MEMORY
            if (manifest := tables.files.manifest()).fits(view):
                tables.adopt(manifest)
        self._seen = view.head, view.chain.hex()
        return tables

    def _catch_up(self, tables: Tables, offers: dict[int, str]) -> None:
        files = tables.files
        with files.building(), self._ledger.read() as view:
            if view.settings.epoch != files.epoch:
                return
            manifest = files.manifest()
            manifest = manifest if manifest.fits(view) else Manifest()
            # Another process may have done the work meanwhile.
            if source.is_far(view, manifest.stamp, decay=True):
                manifest = files.extend(tables.db, view, manifest, offers)
            tables.adopt(manifest)

    def _disown(self) -> None:
        """DuckDB's threads do not cross a fork, and closing the parent's database would wait for them."""
        if self._tables:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._tables))
        self._lock, self._tables, self._follower = threading.RLock(), None, None


def _compile(
    tables: Tables,
    view: View,
    query: algebra.Query,
    history: bool,
    default_graphs: Graphs,
    named_graphs: Graphs,
) -> tuple[Compiled, dict[str, Any]]:
    def attempt(exactly: bool) -> tuple[Compiled, dict[str, Any]]:
        snapshot = Snapshot(tables, view, history, exactly=exactly)
        compiler = Compiler(
            snapshot, source.graphs_of(view, default_graphs), source.graphs_of(view, named_graphs)
        )
        try:
            compiled = compiler.compile(query, results.ANSWER_ROWS)
        except RecursionError:
            raise Declined("it is nested too deeply") from None
        finally:
            tables.trim(snapshot.predicates)
        return compiled, snapshot.statement.parameters(compiled.sql)

    try:
        return attempt(exactly=False)
    except Declined:
        return attempt(exactly=True)


def _compare(files: Files, view: View, folder: Path) -> str | None:
    kept = files.manifest()
    if not kept.stamp.seq or not kept.fits(view):
        return None
    fresh = Files(folder, files.epoch)
    tables = Tables(files, fresh.folder)
    with fresh.building():
        built = fresh.extend(tables.db, view.at(*kept.stamp), Manifest(), {})
    digests = []
    for manifest in (kept, built):
        statement = Statement()
        rows = (
            f"SELECT * FROM {rows_of(statement, manifest.triples)} UNION ALL SELECT * FROM "
            f"{latest_of(statement, manifest.statuses)} WHERE (p, s, o) != ('', '', '{source.LIVE}')"
        )
        sql = f"SELECT p, count(*), sum(hash(kind, r, g, s, o)::HUGEINT) FROM ({rows}) GROUP BY p"
        digests.append(set(tables.fetch(statement, sql)))
    if differing := digests[0] ^ digests[1]:
        return f"the rows of {min(differing)[0] or 'the states of records'} are not the same"
    return None


def _is_about_files(error: BaseException) -> bool:
    import duckdb

    if isinstance(error, OSError | duckdb.IOException):
        return True
    about_values = duckdb.DataError | duckdb.OutOfMemoryException | duckdb.InterruptException
    message = str(error)
    if not isinstance(error, duckdb.Error) or isinstance(error, about_values) or DECLINED in message:
        return False
    # A damaged file is found by several layers of DuckDB, each with its own class of error.
    return type(error) is duckdb.Error or any(
        word in message.lower() for word in ("parquet", "zstd", "thrift", "file")
    )


@contextmanager
def _translated() -> Iterator[None]:
    import duckdb

    try:
        yield
    except RuntimeError as error:
        # This is what DuckDB makes of Ctrl-C.
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise
    except (OSError, duckdb.Error) as error:
        message = str(error).partition("\n")[0]
        if _is_about_files(error):
            raise _Unreadable(message) from None
        if isinstance(error, duckdb.OutOfMemoryException):
            raise Declined("the columns would need too much memory") from None
        if isinstance(error, duckdb.DataError):
            raise Declined("a number is too large for the columns") from None
        raise Declined(message.partition(DECLINED)[2] or f"DuckDB cannot run it ({message})") from None


def _after_fork_in_child() -> None:
    for columns in _open:
        columns._disown()


os.register_at_fork(after_in_child=_after_fork_in_child)
