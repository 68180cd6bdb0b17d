"""What a query gives back: rows, a truth value or triples. Terms become Python values when read."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, ValuesView
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple, overload

import pyoxigraph as ox

from graphknow.errors import Invalid, LimitExceeded, did_you_mean, shown
from graphknow.model.context import FIELD, PREFIXES
from graphknow.model.terms import Term, to_python

Solution = ox.QuerySolution | tuple[Term | None, ...]

ANSWER_ROWS = 5_000_000
ROW_FORMATS = ("json", "xml", "csv", "tsv")
TRIPLE_FORMATS = ("turtle", "ntriples", "rdfxml", "jsonld")
_SHOWN_ITEMS = 20
_NOT_XML = re.compile(rb"[\0-\x08\v\f\x0e-\x1f]|\xef\xbf[\xbe\xbf]")


class Row(Mapping[str, Any]):
    """One solution, by variable name. An unbound variable gives None."""

    __slots__ = ("_positions", "_terms")

    def __init__(self, positions: dict[str, int], terms: Solution) -> None:
        self._positions = positions
        self._terms = terms

    def __getitem__(self, variable: str) -> Any:
        return to_python(self._terms[self._positions[variable]])

    def term(self, variable: str) -> Term | None:
        """The exact pyoxigraph term."""
        return self._terms[self._positions[variable]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Row, ({name: position for position, name in enumerate(self)}, tuple(map(self.term, self)))


class Cell(NamedTuple):
    """Where a `Table` has a variable's values of one kind, and how one becomes a Python value."""

    position: int
    kind: str
    to_python: Callable[[Any], Any] | None


def _value(cells: list[Cell], row: tuple[Any, ...]) -> Any:
    for position, _, convert in cells:
        if (value := row[position]) is not None:
            return convert(value) if convert else value
    return None


class Table(Sequence[Solution]):
    """Solutions as DuckDB gives them: plain values, of which terms are made only on demand."""

    __slots__ = ("cells", "rows", "to_term")

    def __init__(
        self, rows: list[tuple[Any, ...]], cells: list[list[Cell]], to_term: Callable[[str, Any], Term]
    ) -> None:
        self.rows = rows
        self.cells = cells
        self.to_term = to_term

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Table(self.rows[index], self.cells, self.to_term)
        # Looked up first, since iteration ends with the IndexError even where there is no column.
        row = self.rows[index]
        return tuple(self.term(cells, row) for cells in self.cells)

    def term(self, cells: list[Cell], row: tuple[Any, ...]) -> Term | None:
        for position, kind, _ in cells:
            if row[position] is not None:
                return self.to_term(kind, row[position])
        return None

    def values(self, cells: list[Cell]) -> Iterator[Any]:
        """One variable's Python values."""
        if len(cells) != 1:
            return map(_value, repeat(cells), self.rows)
        ((position, _, convert),) = cells
        plain = map(itemgetter(position), self.rows)
        return (value if value is None else convert(value) for value in plain) if convert else plain

    def column(self, number: int) -> list[Any]:
        """One variable's values for a data frame, which has no use for the class of an IRI."""
        cells = [
            cell._replace(to_python=None) if cell.kind == "node" else cell for cell in self.cells[number]
        ]
        return list(self.values(cells))


class _TableRow(Row):
    """`_terms` are already Python values."""

    __slots__ = ("_row", "_table")

    def __init__(self, positions: dict[str, int], values: Any, table: Table, row: tuple[Any, ...]) -> None:
        self._positions = positions
        self._terms = values
        self._table = table
        self._row = row

    def __getitem__(self, variable: str) -> Any:
        return self._terms[self._positions[variable]]

    def values(self) -> ValuesView[Any]:
        return dict(enumerate(self._terms)).values()

    def term(self, variable: str) -> Term | None:
        return self._table.term(self._table.cells[self._positions[variable]], self._row)


class _ListLike(Sequence[Any]):
    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, list | _ListLike) else NotImplemented

    def __repr__(self) -> str:
        more = f" and {len(self) - _SHOWN_ITEMS:,} more" if len(self) > _SHOWN_ITEMS else ""
        return f"{list(self[:_SHOWN_ITEMS])!r}{more}"


class Rows(_ListLike):
    """The answer to a SELECT: a list of `Row`."""

    __slots__ = ("_positions", "solutions", "variables")

    def __init__(self, variables: Sequence[str], solutions: Sequence[Solution]) -> None:
        self.variables = list(variables)
        self.solutions = solutions
        self._positions = {name: position for position, name in enumerate(variables)}

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Rows: ...
    def __getitem__(self, index: int | slice) -> Row | Rows:
        if isinstance(index, slice):
            return Rows(self.variables, self.solutions[index])
        if isinstance(table := self.solutions, Table):
            row = table.rows[index]
            return _TableRow(self._positions, [_value(cells, row) for cells in table.cells], table, row)
        return Row(self._positions, self.solutions[index])

    def __iter__(self) -> Iterator[Row]:
        if isinstance(table := self.solutions, Table) and table.cells:
            values = zip(*map(table.values, table.cells), strict=True)
            return map(_TableRow, repeat(self._positions), values, repeat(table), table.rows)
        return map(Row, repeat(self._positions), self.solutions)

    def __len__(self) -> int:
        return len(self.solutions)

    def __reduce__(self) -> tuple[Any, ...]:
        solutions = self.solutions
        return Rows, (
            self.variables,
            solutions if isinstance(solutions, Table) else list(map(tuple, solutions)),
        )

    def to_pandas(self) -> Any:
        """A pandas DataFrame with a column for each variable. Unbound values are missing."""
        from graphknow.sparql.frames import to_pandas

        return to_pandas(self._columns())

    def to_polars(self) -> Any:
        """A Polars DataFrame. A column that mixes types other than numbers becomes text."""
        from graphknow.sparql.frames import to_polars

        return to_polars(self._columns())

    def to_arrow(self) -> Any:
        """A pyarrow Table. A column that mixes types other than numbers becomes text."""
        from graphknow.sparql.frames import to_arrow

        return to_arrow(self._columns())

    def _columns(self) -> dict[str, list[Any]]:
        solutions = self.solutions
        if isinstance(solutions, Table):
            return {name: solutions.column(number) for name, number in self._positions.items()}
        return {
            name: list(map(to_python, map(itemgetter(number), solutions)))
            for name, number in self._positions.items()
        }


class Triples(_ListLike):
    """The answer to a CONSTRUCT or DESCRIBE: a list of (subject, predicate, object)."""

    __slots__ = ("terms",)

    def __init__(self, terms: Sequence[ox.Triple]) -> None:
        self.terms = terms

    @overload
    def __getitem__(self, index: int) -> tuple[Any, Any, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> Triples: ...
    def __getitem__(self, index: int | slice) -> Any:
        return Triples(self.terms[index]) if isinstance(index, slice) else to_python(self.terms[index])

    def __iter__(self) -> Iterator[tuple[Any, Any, Any]]:
        return map(to_python, self.terms)

    def __len__(self) -> int:
        return len(self.terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return Triples, (self.terms,)


Answer = Rows | bool | Triples


def too_many_rows() -> LimitExceeded:
    return LimitExceeded(f"the answer has over {ANSWER_ROWS:,} rows. Add a LIMIT, or use export.")


def serialize(answer: Answer, format: str) -> bytes:
    """An answer in a W3C syntax: one of ROW_FORMATS, or for triples one of TRIPLE_FORMATS.

    Triples asked for in a row format come as the columns subject, predicate and object.
    """
    if format not in (known := ROW_FORMATS + TRIPLE_FORMATS):
        raise Invalid(
            f"format: {shown(format)} is not one of {', '.join(known)}.{did_you_mean(format, known)}"
        )
    if isinstance(answer, Triples):
        if format in TRIPLE_FORMATS:
            return _write_triples(answer, format)
        answer = Rows(("subject", "predicate", "object"), [tuple(triple) for triple in answer.terms])
    if format in TRIPLE_FORMATS:
        raise Invalid(
            f"format: {format} is for the triples of CONSTRUCT and DESCRIBE. Use {', '.join(ROW_FORMATS)}."
        )
    # Oxigraph writes only the results that it has made or read, so ours pass through its TSV reader.
    try:
        results = ox.parse_query_results(_as_tsv(answer), ox.QueryResultsFormat.TSV)
        return well_formed(
            results.serialize(format=ox.QueryResultsFormat.from_extension(format)) or b"", format
        )
    except (OSError, MemoryError) as error:
        raise LimitExceeded(f"the answer cannot be written as {format}: {error}. Select less.") from None


def well_formed(written: bytes, format: str) -> bytes:
    """Oxigraph leaves control characters in XML as they are. Parsers refuse most, and turn CR into LF."""
    if format != "xml":
        return written
    if _NOT_XML.search(written):
        raise Invalid("format: the answer has a control character, which XML cannot hold. Ask for json.")
    return written.replace(b"\r", b"&#13;")


def _write_triples(triples: Triples, format: str) -> bytes:
    if format == "rdfxml":
        from graphknow.formats.rdf_writer import xml_texts

        return "".join(xml_texts(ox.Quad(*triple) for triple in triples.terms)).encode()
    syntax = {
        "turtle": ox.RdfFormat.TURTLE,
        "ntriples": ox.RdfFormat.N_TRIPLES,
        "jsonld": ox.RdfFormat.JSON_LD,
    }[format]
    prefixes = {"": FIELD, **PREFIXES} if format == "turtle" else None
    try:
        return ox.serialize(triples.terms, format=syntax, prefixes=prefixes) or b""
    except OSError as error:
        raise Invalid(f"format: {format} cannot hold these triples ({error}). Use turtle.") from None


def _as_tsv(answer: Rows | bool) -> str:
    if isinstance(answer, bool):
        return "true" if answer else "false"
    lines = ["\t".join(f"?{name}" for name in answer.variables)]
    lines += ("\t".join(map(_cell, solution)) for solution in answer.solutions)
    return "\n".join(lines) + "\n"


def _cell(term: Term | None) -> str:
    if type(term) is ox.Triple:
        return f"<<( {term} )>>"
    return "" if term is None else str(term)


def is_empty(answer: Answer) -> bool:
    """Whether nothing matched: no rows, false, or one row of counts that are all zero."""
    return not answer or (isinstance(answer, Rows) and len(answer) == 1 and not any(answer[0].values()))
