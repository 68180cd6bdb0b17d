"""`add_table`: stores a table's rows as facts, and compares them with the table's previous load."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple

from graphknow.caller import Caller
from graphknow.errors import GraphknowError, Invalid, shown
from graphknow.features.facts.add import Added, FactAdmission, preparer_for, skips, write_batch
from graphknow.features.facts.prepare import Preparer
from graphknow.features.facts.previous_load import (
    PreviousLoad,
    current_version,
    real_path,
    retract_rows,
    row_digest,
)
from graphknow.features.tables.rows import Column, Options, Rows
from graphknow.formats.tables import Table, open_table
from graphknow.model import jsontext
from graphknow.model.ids import keyed_id
from graphknow.model.iri import compact, type_iri
from graphknow.model.record import Record
from graphknow.model.record_rdf import fact_text
from graphknow.model.source import source_name
from graphknow.model.times import Duration
from graphknow.store.transaction import Transaction
from graphknow.write import audience
from graphknow.write.validation import Pending
from graphknow.write.writer import Batch, Rejected

_SHOWN_FACTS = 3


@dataclass(frozen=True, slots=True)
class TableAdded(Added):
    """`updated` counts the rows that superseded their earlier version, and `added` only the new ones.

    `facts` are the first few, as they are stored. `notes` tell what was left out, such as a title.
    """

    columns: list[Column] = field(default_factory=list)
    facts: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, object]:
        columns = [each._asdict() for each in self.columns]
        own = {"retracted": self.retracted, "columns": columns, "facts": self.facts, "notes": self.notes}
        return Added.to_json(self) | own


class Input(NamedTuple):
    source: Any
    name: str | None
    format: str | None
    sheet: str | None
    header: int | None
    encoding: str | None


class Writing(NamedTuple):
    graph: str | None
    on_error: str
    retract_missing: bool
    dry_run: bool
    draft: bool
    wait: Duration | None


class _DryRun(Exception):
    """Rolls the write back, and carries what it would have done."""


class _RowAdmission(FactAdmission):
    """A row is known by its key, or else by its content. `Pending.row` holds the ids of both."""

    def __init__(self, tx: Transaction, graph_was_named: bool, load: PreviousLoad | None) -> None:
        super().__init__(tx, graph_was_named, {})
        self._load = load
        self._earlier: Record | None = None
        self.updated = 0

    def stored_already(self, tx: Transaction, pending: Pending, namesakes: list[Record]) -> Record | None:
        self._earlier = None
        if not (self._load and pending.row):
            return None
        key, content = pending.row
        earlier = self._load.match(key)
        if earlier and earlier.header["row"][2] != row_digest(content):
            self._earlier = earlier
            return None
        self.check_published(pending, earlier)
        return earlier

    def authorise(self, tx: Transaction, pending: Pending, namesakes: list[Record] | None) -> list[Record]:
        header, earlier = pending.header, self._earlier
        if not (self._load and pending.row):
            return []
        header["row"] = [self._load.source, *map(row_digest, pending.row)]
        # An attempt that was rolled back may have left these.
        had_links = header.pop("links", None)
        header.pop("replaces", None)
        if current := earlier and current_version(tx, earlier):
            header["links"] = {"supersedes": [current.header["id"]]}
        if pending.text and (current or had_links):
            pending.text = fact_text(header, pending.detail, pending.as_record().content)
        superseded = self.superseded(tx, pending)
        if earlier:
            self._load.forget(earlier.seq)
            self.updated += 1
        return superseded


class _Stager:
    """Prepares the rows. It remembers their numbers, to name one that is refused later."""

    def __init__(self, table: Table, rows: Rows, preparer: Preparer, is_named: bool) -> None:
        self._table, self._rows, self._preparer = table, rows, preparer
        self._is_compared = is_named or bool(rows.key)
        self._keys: set[int] = set()
        self._floats = [each.name for each in rows.columns if each.type == "number"]
        self.numbers = array("q")
        self.first: list[dict[str, Any]] = []

    def stage(self, batch: Batch) -> None:
        def items() -> Iterator[object]:
            for number, cells in self._rows:
                self.numbers.append(number)
                yield cells

        batch.stage(items(), self._prepare)
        self._keys.clear()

    def blamed(self, position: int, cause: str) -> str:
        place = self._table.place(self.numbers[position])
        for name in (each.name for each in self._rows.columns):
            if cause.startswith(path := jsontext.path_text(("payload", name)) + ":"):
                return f"{place}, column {shown(name)}:{cause.removeprefix(path)}"
        return f"{place}{',' if cause.startswith('column ') else ':'} {cause}"

    def _prepare(self, cells: Any, position: int) -> Pending:
        fact, document = jsontext.capture_fact(self._rows.fact(self.numbers[position], cells))
        # Its id is not made from its content, even with a timestamp: equal rows are all kept.
        pending = self._preparer.prepare_json(fact, document, position, has_new_id=True)
        if self._is_compared:
            pending.row = self._ids(fact, cells)
        if len(self.first) < _SHOWN_FACTS:
            self.first.append(pending.as_record().document)
        return pending

    def _ids(self, fact: dict[str, Any], cells: Any) -> tuple[str, str]:
        """A row stays the same when it moves, and when another row makes its column one of fractions."""
        payload, secret = fact["payload"].copy(), self._preparer.rules.secret
        for name in self._floats:
            if type(value := payload.get(name)) is float and value.is_integer():
                payload[name] = int(value)
        envelope = [fact.get(name) for name in ("subject", "timestamp", "context")]
        content = keyed_id(secret, jsontext.dumps([payload, *envelope], sort=True))
        if not self._rows.key:
            return content, content
        values = self._rows.key_of(payload, cells)
        key = keyed_id(secret, jsontext.dumps(values))
        if (digest := row_digest(key)) in self._keys:
            raise Invalid(
                f"an earlier row has the key {', '.join(map(shown, values))} too. Remove one, or add the "
                "column that tells them apart to key= (--key)."
            )
        self._keys.add(digest)
        return key, content


def add_table(caller: Caller, given: Input, type: str, options: Options, how: Writing) -> TableAdded:
    skip = skips(how.on_error)
    of_type, name = type_iri(caller.speller().spelt(type, "type")), source_name(given.name)
    preparer = preparer_for(caller, how.graph, how.draft)
    schema = preparer.rules.schemas.newest(of_type)
    shown_name = name and (PurePath(name).name or name)
    with open_table(
        given.source, shown_name, given.format, given.sheet, given.header, given.encoding
    ) as table:
        rows = Rows(table, type, options, schema.outline if schema else None)
        file = name or real_path(given.source)
        if how.retract_missing and not (file or rows.key):
            raise Invalid("retract_missing: nothing tells which table this is. Pass key= or name=.")
        # With a key, next month's file continues this one, whatever it is called.
        identity = ("keys", *map(str.casefold, rows.key)) if rows.key else ("table", file, table.sheet)
        places = filter(None, (file, rows.key and f"the table of {compact(of_type)}"))
        stager, place_names = _Stager(table, rows, preparer, bool(file)), list(map(str, places))

        def decide(tx: Transaction) -> tuple[TableAdded, dict[int, str]]:
            for place in place_names:
                audience.place_source(tx, place, preparer.graph, how.graph is not None)
            source = *identity, tx.access.actor, preparer.graph, str(of_type)
            load = PreviousLoad(tx, source, set()) if place_names else None
            admission = _RowAdmission(tx, how.graph is not None, load)
            counts, texts = write_batch(tx, batch, admission)
            notes, retracted = list(table.notes), 0
            if how.retract_missing and counts.rejected:
                notes.append("Nothing was retracted, since a row that was skipped may be one of the missing.")
            elif load and how.retract_missing:
                retracted = retract_rows(tx, load.unmatched(), f"Its row is no longer in {table.name}.")
            if load:
                load.finish(forgets=not counts.rejected and (how.retract_missing or not rows.key))
            rejected = [Rejected(at, stager.blamed(at, cause)) for at, cause in counts.rejected]
            result = TableAdded(
                counts.added - admission.updated, counts.unchanged, rejected, counts.conflicting,
                counts.deprecated, admission.updated, counts.similar, retracted, _as_json(rows.columns),
                stager.first, notes,
            )  # fmt: skip
            if how.dry_run:
                raise _DryRun(result)
            return result, texts

        with closing(Batch(preparer.rules, caller.engine.ledger.path, skip=skip)) as batch:
            try:
                stager.stage(batch)
                if how.retract_missing and not stager.numbers:
                    raise Invalid(f"{table.place()}: it has no rows, so all would be retracted. Check it.")
                result, texts = batch.commit(lambda: caller.write(decide, how.wait))
            except _DryRun as done:
                result, texts = done.args[0], {}
            except GraphknowError as error:
                if error.position is None:
                    raise
                raise error.__class__(stager.blamed(error.position, error.cause)) from None
    caller.engine.offer(texts)
    return result


def _as_json(columns: list[Column]) -> list[Column]:
    def example(value: Any) -> Any:
        try:
            return jsontext.capture({"payload": value})[0]["payload"]
        except GraphknowError:
            return str(value)

    return [each._replace(example=example(each.example)) for each in columns]
