"""A view as a filter on the tables."""

from __future__ import annotations

from typing import NamedTuple

from graphknow.sparql.columns.kinds import INTEGER, NODE
from graphknow.sparql.columns.sql import Relation, Statement, Term, Terms
from graphknow.sparql.columns.tables import CHANGING, Table, Tables
from graphknow.store.view import View


class Scan(NamedTuple):
    """A view's rows of one kind, with the terms s, p, o, g and r. `unique`: none repeats."""

    kind: str
    relation: Relation
    unique: bool


class Snapshot:
    """The triples of one view, for the compiler.

    What the view leaves out must not decide whether a query is declined. So a query that is declined is
    compiled again `exactly`: with just the kinds that have rows in the view, which costs a look at each.
    """

    def __init__(self, tables: Tables, view: View, history: bool, *, exactly: bool) -> None:
        self.statement = Statement()
        self.predicates: set[str] = set()
        self._exactly = exactly
        self._tables = tables
        self._view = view
        self._history = history
        self._hidden: list[tuple[str, int, int]] | None = None

    def scans(
        self, subject: str | None, predicate: str | None, graphs: frozenset[str], *, counted: bool
    ) -> list[Scan]:
        """None stands for any. Other subjects may come too, and unless `counted`, triples may repeat."""
        if predicate is None:
            found = [
                Scan(kind, self._visible(rows, kind, graphs, None), not counted)
                for kind, rows in self._tables.steady_rows(self._view, self.statement)
            ]
            changing = [
                scan for each in CHANGING for scan in self.scans(subject, each, graphs, counted=counted)
            ]
            return [scan for scan in found if not self._exactly or self.has_rows(scan.relation)] + changing
        self.predicates.add(predicate)
        found = []
        for table in self._tables.of(self._view, predicate, subject):
            if not graphs.isdisjoint(table.graphs):
                relation = self._visible(table.name, table.kind, graphs, table)
                relation.terms["p"] = self.statement.constant(NODE, predicate)
                if not self._exactly or self.has_rows(relation):
                    found.append(
                        Scan(table.kind, relation, not counted or self._tables.is_unique(table, self._view))
                    )
        return found

    def keys(self, nodes: list[str | None]) -> list[int | None] | None:
        """The keys of a query's own nodes, if the tables have keys."""
        if not self._tables.wants_keys:
            return None
        keys = self._tables.nodes.keys(set(filter(None, nodes)))
        return [keys[node] if node else None for node in nodes]

    def has_rows(self, relation: Relation) -> bool:
        return bool(self._tables.fetch(self.statement, f"{relation.select()} LIMIT 1"))

    def _visible(self, rows: str, kind: str, graphs: frozenset[str], table: Table | None) -> Relation:
        statement, x = self.statement, self.statement.alias()
        # Another thread may add rows before this query runs.
        conditions = [f"abs({x}.r) <= {self._view.seq}"]
        wanted = sorted(graphs & table.graphs if table else graphs)
        if table is None or len(wanted) < len(table.graphs):
            conditions.append(f"{x}.g IN {statement.parameter(wanted, 'VARCHAR[]')}")
        if self._hidden is None:
            masks = self._tables.hidden(self._view, self._history)
            self._hidden = [
                (statement.parameter(mask, "BLOB"), len(mask) * 8, len(mask.rstrip(b"\0")) * 8)
                for mask in masks
            ]
        numbers = [f"abs({x}.r)", *[f"greatest(-{x}.r, 0)"] * (table is None or table.has_direct)]
        for (mask, size, span), number in zip(self._hidden, numbers, strict=False):
            shown = f"get_bit({mask}::BIT, greatest({size - 1} - {number}, 0)) = 0"
            if span * 2 < size:
                # Only recent records are hidden, as those of open branches are. To compare is quicker.
                conditions.append(f"CASE WHEN {number} < {size - span} THEN true ELSE {shown} END")
            elif size:
                conditions.append(shown)
        keyed = table and table.keyed
        terms: Terms = {
            "s": Term({NODE: f"{x}.s"}, True, f"{x}.s_key" if keyed else None),
            "p": Term({NODE: f"{x}.p"}, True),
            "o": Term({kind: f"{x}.o"}, True, f"{x}.o_key" if keyed and kind == NODE else None),
            "g": statement.constant(NODE, *wanted) if len(wanted) == 1 else Term({NODE: f"{x}.g"}, True),
            "r": Term({INTEGER: f"{x}.r"}, True),
        }
        return Relation((f"{rows} {x}",), tuple(conditions), terms)
