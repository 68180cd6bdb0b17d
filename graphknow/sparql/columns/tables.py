"""One process's DuckDB, with a table for each kind of object of each predicate that queries have named.

A table is loaded from the files, and follows the ledger from there. It has the rows of every caller, and
`Snapshot` filters them. One thread at a time may use these; only finished SQL runs outside that lock.
"""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import count, product
from operator import or_
from string import digits
from typing import TYPE_CHECKING, Any, NamedTuple

import pyoxigraph as ox

from graphknow.model import limits
from graphknow.model.context import SAME_AS
from graphknow.model.iri import COMMON_GRAPH
from graphknow.model.record import Record
from graphknow.model.record_rdf import fixed_text
from graphknow.model.scope import Outlook
from graphknow.sparql.caches import keep_last
from graphknow.sparql.columns import source
from graphknow.sparql.columns.files import Files, Manifest, latest_of, rows_of
from graphknow.sparql.columns.kinds import BOOLEAN, KINDS, NODE, classify
from graphknow.sparql.columns.source import DECAYING, STATUS, TAINTED, TAINTED_BY, Place, Stamp
from graphknow.sparql.columns.sql import Statement
from graphknow.store import branches
from graphknow.store.indexes import windows
from graphknow.store.view import View

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from graphknow.sparql.columns.windows import Windows

# A row takes 80 bytes, or 16 once it is compressed, which costs half a microsecond.
_UNCOMPRESSED_ROWS = 2_500_000
_CACHED_ROWS = 20_000_000
_CACHED_PREDICATES = 500
_CACHED_VIEWS = 128
_RECENT_NODES = 50_000
_FEW = 8
_REAL = "abs(r) NOT IN (SELECT r FROM cache.of_branches)"
_TAINTS = (TAINTED, TAINTED_BY)
CHANGING = sorted({*STATUS, *_TAINTS})


class Behind(Exception):
    """The files should be brought up to date first."""


class Row(NamedTuple):
    """A row of the files, and whether it is replaced when its record's status changes."""

    p: str
    kind: str
    r: int
    g: str
    s: str
    o: str
    changes: bool


@dataclass(slots=True)
class Table:
    """It has r, g, s, o and `changes`. If it is `unique`, no two real records give it the same triple.

    `all_unique` says the same of the records of branches too. For both, None is unknown.

    If it is `keyed`, it also has `s_key`, the highest of which is `last_key`, and for nodes `o_key`.
    """

    name: str
    kind: str
    rows: int = 0
    graphs: set[str] = field(default_factory=set)
    unique: bool | None = None
    all_unique: bool | None = None
    has_direct: bool = False
    keyed: bool = False
    last_key: int = 0
    appender: Any = None


@dataclass(slots=True)
class _Predicate:
    stamp: Stamp
    tables: dict[str, Table] = field(default_factory=dict)
    # No status changes by itself before this time.
    steady_until: int = 0
    taint_version: object = None
    subject: str | None = None


@dataclass(slots=True)
class _Places:
    """For each place but the usual one, the bit of each record that is there."""

    stamp: Stamp
    records: dict[Place, int]
    steady_until: int = 0


def connect(*folders: os.PathLike[str]) -> DuckDBPyConnection:
    """A database in memory that loads no extension, spills nothing, and opens files only in these folders."""
    import duckdb

    db = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
            "memory_limit": f"{limits.QUERY_MEMORY}B",
        }
    )
    paths = list(map(os.fspath, folders))
    db.execute("SET allowed_directories = ?", [[*paths, *map(glob.escape, paths)]])
    db.execute(
        "ATTACH ':memory:' AS cache (COMPRESS); SET enable_progress_bar = false; "
        "SET enable_external_access = false; "
        "SET GLOBAL enable_external_file_cache = false; SET GLOBAL parquet_metadata_cache = true"
    )
    return db


def _bits(numbers: Iterable[int]) -> int:
    numbers = list(numbers)
    bitmap = bytearray(max(numbers, default=0) // 8 + 1)
    for number in numbers:
        bitmap[number >> 3] |= 1 << (number & 7)
    return int.from_bytes(bitmap, "little")


def _parsed(record: Record, text: str, predicate: str | None, changes: bool) -> Iterator[Row]:
    if predicate is not None:
        written = f" <{predicate}> "
        if written not in text:
            return
        text = "".join([line + "\n" for line in text.split("\n") if written in line])
    for number, part in source.numbered(record, text):
        yield from _rows_in(part, number, record.header["graph"], predicate, changes)


def _rows_in(text: str, number: int, graph: str, predicate: str | None, changes: bool) -> Iterator[Row]:
    for quad in ox.parse(text, ox.RdfFormat.N_TRIPLES, rename_blank_nodes=False, lenient=True):
        if predicate in (None, quad.predicate.value):
            kind, value = classify(quad.object)
            yield Row(quad.predicate.value, kind, number, graph, classify(quad.subject)[1], value, changes)


def _in_branch(view: View, stamp: Stamp) -> set[int]:
    """The records whose standing in the files is not that of the view's branch."""
    return {seq for seq in branches.restated(view) if seq <= min(stamp.seq, view.seq)}


def _mask(bits: int) -> bytes:
    return bits.to_bytes(bits.bit_length() // 8 + 1) if bits else b""


def _listed(statement: Statement, rows: list[Row]) -> str:
    types = ("VARCHAR", "VARCHAR", "INTEGER", "VARCHAR", "VARCHAR", "VARCHAR", "BOOLEAN")
    columns = (
        f"unnest({statement.parameter(list(values), sql_type + '[]')}) AS {name}"
        for name, sql_type, values in zip(Row._fields, types, zip(*rows, strict=True), strict=True)
    )
    return f"(SELECT {', '.join(columns)})"


class Nodes:
    """A dictionary that numbers nodes. DuckDB joins on dense numbers several times faster than on IRIs."""

    def __init__(self, db: DuckDBPyConnection) -> None:
        self._db = db
        self._count = 0
        self._recent: dict[str, int] = {}
        self._unsaved: dict[str, int] = {}
        db.execute("CREATE TABLE cache.nodes (key INTEGER, hash UBIGINT, text VARCHAR)")

    def add_column(self, table: str, column: str) -> None:
        self._save()
        ((added,),) = self._db.execute(
            f"INSERT INTO cache.nodes SELECT {self._count} + row_number() OVER (ORDER BY min(t.rowid)), "
            f"hash({column}), {column} FROM {table} t "
            f"ANTI JOIN cache.nodes ON text = {column} GROUP BY {column}"
        ).fetchall()
        self._count += added

    def keys(self, texts: Collection[str]) -> dict[str, int]:
        """The number of each of these nodes, among others. One that has none gets one."""
        if len(self._recent) > _RECENT_NODES:
            self._save()
            self._recent.clear()
        missing = [text for text in texts if text not in self._recent]
        select = "SELECT text, key FROM cache.nodes WHERE hash"
        if len(missing) > 2:
            among = f"{select} IN (SELECT hash(unnest(?::VARCHAR[])))"
            self._recent.update(self._db.execute(among, [missing]).fetchall())
        else:
            for text in missing:
                self._recent.update(self._db.execute(f"{select} = hash(?::VARCHAR)", [text]).fetchall())
        for text in missing:
            if text not in self._recent:
                self._count += 1
                self._recent[text] = self._unsaved[text] = self._count
        return self._recent

    def _save(self) -> None:
        if self._unsaved:
            self._db.execute(
                "INSERT INTO cache.nodes SELECT key, hash(text), text "
                "FROM (SELECT unnest(?::VARCHAR[]) AS text, unnest(?::INTEGER[]) AS key)",
                [list(self._unsaved), list(self._unsaved.values())],
            )
            self._unsaved.clear()


class Tables:
    def __init__(self, files: Files, *others: os.PathLike[str]) -> None:
        self.files = files
        self.db = connect(files.shared, files.folder, *others)
        self.nodes = Nodes(self.db)
        self.manifest = Manifest()
        # While the files are as new as they will get, nothing raises Behind.
        self.settled = False
        # Keys pay only from the second query on, and many processes ask just one.
        self.wants_keys = False
        # Rises before any change that a query under way must not see.
        self.rewrites = 0
        # The least recently used first. Statuses are kept apart for the past and for each branch,
        # and taints for each caller too.
        self._predicates: dict[tuple[str, object], _Predicate] = {}
        self._windows: Windows | None = None
        # The canonical names that the tables have, and the version of the aliases that gave them.
        self._canonical: dict[str, str] = {}
        self._aliases = 0
        self._places: dict[tuple[bool, int], _Places] = {}
        # The records of all branches, up to an event.
        self._of_branches: set[int] = set()
        self._branches_until = 0
        self.db.execute("CREATE TABLE cache.of_branches (r INTEGER)")
        self._texts: dict[int, str] = {}
        self._kinds: dict[str, set[str]] = {}
        self._uncompressed = 0
        self._names = (f"cache.t{number}" for number in count())

    def adopt(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._texts.clear()
        self._kinds = {
            file.path: self._kinds[file.path] for file in manifest.triples if file.path in self._kinds
        }

    def fetch(self, statement: Statement, sql: str) -> list[Any]:
        return self.db.execute(sql, statement.parameters(sql)).fetchall()

    def of(self, view: View, predicate: str, subject: str | None) -> list[Table]:
        """The tables of a predicate, with every row that the view may hold, at least of this subject."""
        self._follow_aliases(view)
        self._follow_branches(view)
        # A long chain of records has quadratically many causes.
        subject = subject if predicate == TAINTED_BY else None
        key: tuple[str, object] = predicate, predicate in STATUS and (view.is_past, view.branch)
        if predicate in _TAINTS:
            key = predicate, (view.agent, view.branch, subject)
        known = self._predicates.pop(key, None)
        if known:
            self._predicates[key] = known
        if (
            known is None
            or source.is_long(view, known.stamp.seq, view.seq)
            or not self._follow(view, predicate, known)
        ):
            self._drop(key)
            self._require_files(view, decay=predicate in DECAYING)
            known = self._predicates[key] = self._load(predicate)
            known.subject = subject
            self._follow(view, predicate, known, however_far=True)
        for table in known.tables.values():
            if self.wants_keys and not table.keyed:
                self._add_keys(table)
        return sorted(known.tables.values(), key=lambda table: table.kind)

    def _require_files(self, view: View, *, decay: bool) -> None:
        if not self.settled and source.is_far(view, self.manifest.stamp, decay=decay):
            raise Behind

    def _follow_aliases(self, view: View) -> None:
        """A few merges are made in place. A split needs the names as written, so it drops the tables."""
        if view.aliases.version != self._aliases:
            old, new = self._canonical, view.aliases.mapping
            merged = {alias: new[alias] for alias in new.keys() - old.keys()}
            is_split = any(new.get(alias) != new.get(name, name) for alias, name in old.items())
            for key, known in list(self._predicates.items()):
                if is_split or len(merged) > _FEW or key[0] in (SAME_AS, *_TAINTS):
                    self._drop(key)
                else:
                    for table in known.tables.values():
                        self._merge_in(table, merged)
            self._aliases, self._canonical = view.aliases.version, new
            self.rewrites += 1
            self.db.execute(
                "CREATE OR REPLACE TABLE cache.aliases AS "
                "SELECT unnest(?::VARCHAR[]) AS alias, unnest(?::VARCHAR[]) AS canonical",
                [list(self._canonical), list(self._canonical.values())],
            )

    def _merge_in(self, table: Table, merged: dict[str, str]) -> None:
        for column, (alias, name) in product("so" if table.kind == NODE else "s", merged.items()):
            key = self.nodes.keys([name])[name] if table.keyed else 0
            changes = f"{column} = ?" + f", {column}_key = {key}" * table.keyed
            sql = f"UPDATE {table.name} SET {changes} WHERE {column} = ?"
            if self.db.execute(sql, [name, alias]).fetchall() != [(0,)]:
                table.unique, table.all_unique, table.last_key = None, None, max(table.last_key, key)

    def _renamed(self, rows: str) -> str:
        """SQL for these rows under canonical names, with those of owl:sameAs for the aliases."""
        if not self._canonical:
            return rows
        same = f"SELECT '{SAME_AS}', '{NODE}', 0, '{COMMON_GRAPH}', {{}}, false FROM cache.aliases"
        return f"""SELECT p, kind, r, g,
            CASE WHEN p = '{SAME_AS}' THEN s ELSE coalesce(a.canonical, s) END AS s,
            CASE WHEN p = '{SAME_AS}' OR kind != '{NODE}' THEN o ELSE coalesce(b.canonical, o) END AS o,
            changes
        FROM ({rows}) LEFT JOIN cache.aliases a ON a.alias = s LEFT JOIN cache.aliases b ON b.alias = o
        UNION ALL {same.format("alias, canonical")} UNION ALL {same.format("canonical, alias")}"""

    def _renamed_row(self, row: Row) -> Row:
        name = self._canonical.get
        if row.p == SAME_AS:
            return row
        return row._replace(s=name(row.s, row.s), o=name(row.o, row.o) if row.kind == NODE else row.o)

    def _load(self, predicate: str) -> _Predicate:
        known, statement = _Predicate(self.manifest.stamp), Statement()
        columns, wanted = "p, kind, r, g, s, o", f"WHERE p = {statement.parameter(predicate)}"
        rows = f"SELECT {columns}, false AS changes FROM {rows_of(statement, self.manifest.triples)} {wanted}"
        if predicate in STATUS:
            statuses = latest_of(statement, self.manifest.statuses)
            rows += f" UNION ALL SELECT {columns}, true FROM {statuses} {wanted}"
        rows = f"SELECT * FROM ({self._renamed(rows)}) {wanted}"
        for kind, size, graphs, has_direct in self.fetch(
            statement, f"SELECT kind, count(*), list(DISTINCT g), min(r) < 0 FROM ({rows}) GROUP BY kind"
        ):
            name = next(self._names)
            known.tables[kind] = Table(name, kind, size, set(graphs), has_direct=has_direct)
            select = f"SELECT r, g, s, {KINDS[kind].cast.format('o')} AS o, changes FROM ({rows})"
            self.fetch(statement, f"CREATE TABLE {name} AS {select} WHERE kind = '{kind}'")
        return known

    def _make_room(self, rows: int) -> None:
        import duckdb

        if self._uncompressed > _UNCOMPRESSED_ROWS:
            # It may have to give way to a query of another thread.
            with suppress(duckdb.TransactionException):
                self.db.execute("CHECKPOINT cache")
                self._uncompressed = 0
        self._uncompressed += rows

    def _add_keys(self, table: Table) -> None:
        self._make_room(table.rows)
        columns, name = "so" if table.kind == NODE else "s", next(self._names)
        for column in columns:
            self.nodes.add_column(table.name, column)
        keys = ", ".join(f"{column}_node.key AS {column}_key" for column in columns)
        joins = " ".join(
            f"JOIN cache.nodes {column}_node ON {column}_node.text = {column}" for column in columns
        )
        self.db.execute(f"CREATE TABLE {name} AS SELECT t.*, {keys} FROM {table.name} t {joins}")
        self.rewrites += 1
        self.db.execute(f"DROP TABLE {table.name}")
        ((table.last_key,),) = self.db.execute(f"SELECT coalesce(max(s_key), 0) FROM {name}").fetchall()
        table.name, table.keyed, table.appender = name, True, None

    def is_unique(self, table: Table, view: View) -> bool:
        """A merged branch has a twin of each of its real records, which must not slow the queries outside."""
        if table.unique is None:
            table.unique = self._has_no_twins(table, _REAL)
        if view.branch and table.all_unique is None:
            table.all_unique = table.unique and self._has_no_twins(table, "true")
        return bool(table.all_unique if view.branch else table.unique)

    def _has_no_twins(self, table: Table, among: str) -> bool:
        triple = f"hash({'s_key' if table.keyed else 's'}, o)"
        sql = f"SELECT count(*) = count(DISTINCT {triple}) FROM {table.name} WHERE {among}"
        return bool(self.db.execute(sql).fetchall()[0][0])

    def _follow_branches(self, view: View) -> None:
        if view.settings.has_branches and view.head > self._branches_until:
            if new := branches.records_after(view, self._branches_until):
                self._of_branches.update(new)
                self.db.execute("INSERT INTO cache.of_branches SELECT unnest(?::INTEGER[])", [new])
            self._branches_until = view.head

    def _follow(self, view: View, predicate: str, known: _Predicate, *, however_far: bool = False) -> bool:
        """False, with nothing done, if loading it again is the quicker way."""
        stamp, decay = known.stamp, predicate in DECAYING
        new = list(source.added(view, stamp.seq)) if view.seq > stamp.seq else []
        rows = [row for record in new for row in _parsed(record, self._text(record), predicate, False)]
        if predicate in _TAINTS:
            rows += self._taints(view, predicate, known)
        elif predicate in STATUS and not (
            stamp.seq == view.seq and stamp.time <= view.now < known.steady_until
        ):
            changed = source.changed(view, stamp, decay=decay)
            if len(changed) > source.TAIL_RECORDS and not however_far and not view.is_past:
                return False
            if however_far:
                changed |= _in_branch(view, stamp)
            if changed or view.seq < stamp.seq:
                statement = Statement()
                listed = statement.parameter(list(changed), "INTEGER[]")
                self._void(known, statement, f"r IN (SELECT unnest({listed})) OR r > {view.seq}")
            if view.seq < stamp.seq:
                # The fixed triples of later records go too, since they would come again.
                for table in known.tables.values():
                    self.db.execute(f"DELETE FROM {table.name} WHERE abs(r) > {view.seq}")
            for record in (*source.restated(view, changed), *new):
                rows += _parsed(record, source.entry(view, record).status, predicate, True)
            known.steady_until = source.next_change(view, decay=decay)
        self._append(known, rows)
        known.stamp = source.stamp_of(view) if predicate in STATUS else max(stamp, source.stamp_of(view))
        return True

    def _text(self, record: Record) -> str:
        if record.seq not in self._texts:
            self._texts[record.seq] = fixed_text(record)
        return self._texts[record.seq]

    def _taints(self, view: View, predicate: str, known: _Predicate) -> list[Row]:
        version, after = source.taint_version(view), known.stamp.seq
        if known.taint_version != version or view.is_past:
            self._void(known, Statement(), "true")
            after = 0
        known.taint_version = None if view.is_past else version
        rows = []
        for record, causes in (
            source.taints(view, predicate, known.subject, after) if after < view.seq else ()
        ):
            objects = [(NODE, cause) for cause in causes] or [(BOOLEAN, "true")]
            graph, id = record.header["graph"], record.header["id"]
            rows += [Row(predicate, kind, record.seq, graph, id, text, True) for kind, text in objects]
        return rows

    def _void(self, known: _Predicate, statement: Statement, records: str) -> None:
        for table in known.tables.values():
            self.rewrites += 1
            self.fetch(statement, f"DELETE FROM {table.name} WHERE changes AND ({records})")

    def _append(self, known: _Predicate, rows: list[Row]) -> None:
        rows = list(map(self._renamed_row, rows)) if self._canonical else rows
        for kind in {row.kind for row in rows}:
            if kind not in known.tables:
                known.tables[kind] = Table(name := next(self._names), kind)
                columns = f"r INTEGER, g VARCHAR, s VARCHAR, o {KINDS[kind].sql_type}, changes BOOLEAN"
                self.db.execute(f"CREATE TABLE {name} ({columns})")
            self._insert(known.tables[kind], [row for row in rows if row.kind == kind])

    def _insert(self, table: Table, rows: list[Row]) -> None:
        values: list[tuple[Any, ...]] = [
            (row.r, row.g, row.s, KINDS[table.kind].read(row.o), row.changes) for row in rows
        ]
        if table.keyed:
            nodes = [(row.s, row.o) if table.kind == NODE else (row.s,) for row in rows]
            keys = self.nodes.keys({text for each in nodes for text in each})
            values = [(*row, *map(keys.get, each)) for row, each in zip(values, nodes, strict=True)]
        table.appender = table.appender or self.db.appender(table.name)
        table.appender.append_rows(values)
        table.appender.flush()
        table.rows += len(rows)
        table.has_direct |= any(row.r < 0 for row in rows)
        table.graphs.update(row.g for row in rows)
        # New rows may bring twins, so what was true is now unknown.
        table.all_unique = table.all_unique and None
        if real := [row for row in values if abs(row[0]) not in self._of_branches]:
            was_unique, table.unique = table.unique, table.unique and None
            if table.keyed:
                subjects = {keys[row[2]] for row in real}
                if was_unique and min(subjects) > table.last_key:
                    table.unique = len({row[2:4] for row in real}) == len(real)
                elif was_unique and len(subjects) <= _FEW:
                    among = f"{_REAL} AND s_key IN ({', '.join(map(str, subjects))})"
                    table.unique = self._has_no_twins(table, among)
                table.last_key = max(table.last_key, *subjects)

    def _drop(self, key: tuple[str, object]) -> None:
        if known := self._predicates.pop(key, None):
            for table in known.tables.values():
                self.rewrites += 1
                self.db.execute(f"DROP TABLE {table.name}")

    def trim(self, spared: set[str]) -> None:
        """Drops the predicates that were used longest ago, while there are too many rows."""
        sizes = {
            key: sum(table.rows for table in known.tables.values()) for key, known in self._predicates.items()
        }
        total = sum(sizes.values())
        for key, size in sizes.items():
            if total <= _CACHED_ROWS and len(self._predicates) <= _CACHED_PREDICATES:
                break
            if key[0] not in spared:
                self._drop(key)
                total -= size

    def steady_rows(self, view: View, statement: Statement) -> Iterator[tuple[str, str]]:
        """For each kind, SQL for its rows of all the predicates that never change. They are not cached."""
        self._follow_aliases(view)
        self._require_files(view, decay=False)
        for file in self.manifest.triples:
            if file.path not in self._kinds:
                found = self.fetch(statement, f"SELECT DISTINCT kind FROM {rows_of(statement, [file])}")
                self._kinds[file.path] = {kind for (kind,) in found}
        tail = [
            row
            for record in source.added(view, self.manifest.stamp.seq)
            for row in _parsed(record, self._text(record), None, False)
        ]
        columns = "p, kind, r, g, s, o"
        rows = f"SELECT {columns}, false AS changes FROM {rows_of(statement, self.manifest.triples)}"
        if tail:
            rows += f" UNION ALL SELECT {columns}, false FROM {_listed(statement, tail)}"
        rows, kinds = self._renamed(rows), {NODE} if self._canonical else set()
        steady = f"p NOT IN ({', '.join(map(statement.parameter, CHANGING))})"
        for kind in sorted({row.kind for row in tail}.union(kinds, *self._kinds.values())):
            value = KINDS[kind].cast.format("o")
            yield kind, f"(SELECT p, r, g, s, {value} AS o FROM ({rows}) WHERE kind = '{kind}' AND {steady})"

    def hidden(self, view: View, history: bool) -> tuple[bytes, bytes]:
        """A bit for each record that the view leaves out, and for each whose direct triple it does.

        The last record comes first. A mask is empty if it would hide none.
        """
        bits = self._out_of_place(view, history)
        if windows.is_empty(view):
            return _mask(bits), b""
        if view.outlook.narrows:
            bits |= self._outside(view, view.outlook)
        outlook = view.outlook.for_triples(view.now)
        return _mask(bits), _mask(self._outside(view, outlook) if windows.has_relations(view) else 0)

    def _outside(self, view: View, outlook: Outlook) -> int:
        # It imports NumPy, which would slow the first scan of a process that has no use for it.
        from graphknow.sparql.columns.windows import Windows

        self._windows = self._windows or Windows()
        return self._windows.outside(view, outlook)

    def _out_of_place(self, view: View, history: bool) -> int:
        places = self._places.pop(key := (view.is_past, view.branch), None)
        is_fresh = places is None or source.is_long(view, places.stamp.seq, view.seq)
        if places is None or is_fresh:
            self._require_files(view, decay=False)
            places = self._load_places(view.branch)
        keep_last(self._places, key, places, _CACHED_VIEWS)
        stamp = places.stamp
        if not (stamp.seq == view.seq and stamp.time <= view.now < places.steady_until):
            changed = source.changed(view, stamp, decay=False) | (
                _in_branch(view, stamp) if is_fresh else set()
            )
            moved: dict[Place, list[int]] = {}
            for record in (*source.restated(view, changed), *source.added(view, stamp.seq)):
                moved.setdefault(source.entry(view, record).place.seen_from(view.branch), []).append(
                    record.seq
                )
            moved.pop(Place(), None)
            if changed or moved or view.seq < stamp.seq:
                kept = ((2 << view.seq) - 1) & ~_bits(changed)
                records = {place: bits & kept for place, bits in places.records.items()}
                records.update((place, records.get(place, 0) | _bits(seqs)) for place, seqs in moved.items())
                places.records = {place: bits for place, bits in records.items() if bits}
            places.stamp, places.steady_until = source.stamp_of(view), source.next_change(view, decay=False)
        return reduce(
            or_, (bits for place, bits in places.records.items() if not source.holds(view, history, place)), 0
        )

    def _load_places(self, branch: int) -> _Places:
        statement = Statement()
        sql = (
            f"SELECT o, s, list(r) FROM {latest_of(statement, self.manifest.statuses)} "
            f"WHERE p = '' AND (o != '{source.LIVE}' OR s != '') GROUP BY o, s"
        )
        found = self.fetch(statement, sql) if self.manifest.statuses else []
        places: dict[Place, list[int]] = {}
        for text, owner, seqs in found:
            state = text.rstrip(digits)
            place = Place(state, owner, int(text.removeprefix(state) or 0))
            places.setdefault(place.seen_from(branch), []).extend(seqs)
        return _Places(self.manifest.stamp, {place: _bits(seqs) for place, seqs in places.items()})
