"""Reads the rows of CSV and TSV files, workbooks, Parquet files and data frames, and finds their header."""

from __future__ import annotations

import csv
import gzip
import os
import re
import shutil
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, date, time
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

from graphknow.errors import Invalid, did_you_mean, shown
from graphknow.formats.cells import form_of, is_text, text_of
from graphknow.formats.files import STDIN, complaints_about, is_gzipped, legible, path_of, table_format
from graphknow.model import limits

# A row's number, counted from 1 as a spreadsheet counts, and its cells.
Row = tuple[int, Sequence[Any]]

_SEPARATORS = "\t;,|"
# The header is looked for in so many rows, and a frame is converted so many at a time.
_FIRST_ROWS = 50
_BATCH = 2048
_YEAR = re.compile(r"(1[89]|2[01])[0-9]{2}")


@dataclass
class Table:
    """`rows` starts again at each call. Those of a file that a person may have typed hold text and floats.

    In a table that `is_typed`, cells are Python values, and the source has already said what they are.
    """

    name: str
    rows: Callable[[], Iterator[Row]]
    columns: list[str] = field(default_factory=list)
    sheet: str | None = None
    separator: str | None = None
    is_typed: bool = False
    notes: list[str] = field(default_factory=list)

    def place(self, row: int | None = None) -> str:
        sheet = f", sheet {shown(self.sheet)}" if self.sheet else ""
        return f"{self.name}{sheet}" + (f", row {row}" if row else "")


@contextmanager
def open_table(
    source: Any,
    name: str | None,
    format: str | None,
    sheet: str | None,
    header: int | None,
    encoding: str | None,
) -> Iterator[Table]:
    """`source` is a path, "-", a stream or a frame. `name` is what messages call it."""
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not hasattr(source, "read"):
        yield _named(_frame(source, name or "the frame"))
        return
    is_file = is_path and source != STDIN
    name = name or (legible(path_of(source, "source").name) if is_file else "the input")
    known = table_format(f"_.{format}" if format else source if is_file else name)
    if known is None:
        cause = (
            f"format: {shown(format)} is unknown" if format else f"{name}: the name does not tell the format"
        )
        raise Invalid(f"{cause}. Pass format= (--format): csv, tsv, excel or parquet.")
    if sheet is not None and known != "excel":
        raise Invalid(f"sheet: {name} is no workbook. Leave it out.")
    with ExitStack() as stack:
        with complaints_about(source if is_file else name):
            path = _as_file(source, stack)
        if known == "parquet":
            yield _named(_parquet(path, name, stack))
        else:
            table = _sheet(path, name, sheet) if known == "excel" else _text(path, name, known, encoding)
            yield _named(_below_header(table, header))


def _as_file(source: Any, stack: ExitStack) -> Path:
    """A table is read twice, so a stream, a pipe or a compressed file is copied to disk."""
    stream: Any = sys.stdin.buffer if source == STDIN else source
    if isinstance(stream, str | os.PathLike):
        path = path_of(source, "source")
        if not is_gzipped(path) and path.is_file():
            return path
        stream = stack.enter_context(gzip.open(path) if is_gzipped(path) else path.open("rb"))  # noqa: SIM115
    mode, encoding = ("w", "utf-8") if isinstance(stream.read(0), str) else ("wb", None)
    copy = stack.enter_context(NamedTemporaryFile(mode, encoding=encoding, prefix="graphknow-"))  # noqa: SIM115
    try:
        shutil.copyfileobj(stream, copy)
    except (EOFError, zlib.error) as error:
        raise Invalid(f"{source}: broken gzip ({error}). Fetch or compress it again.") from None
    copy.flush()
    return Path(copy.name)


def _text(path: Path, name: str, format: str, encoding: str | None) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))

    def rows(separator: str, **dialect: Any) -> Iterator[Row]:
        number = 0
        with complaints_about(name):
            try:
                with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
                    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, **dialect)
                    for number, cells in enumerate(reader, 1):
                        yield number, cells
            except csv.Error as error:
                raise Invalid(
                    f"{name}, row {number + 1}: broken quoting ({error}). Close the quote, and write a "
                    'quote inside a cell as "".'
                ) from None
            except UnicodeError:
                raise Invalid(
                    f"{name}: not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding with "
                    "encoding= (--encoding), such as cp1252."
                ) from None
            except (LookupError, TypeError):
                raise Invalid(f"encoding: {shown(encoding)} is unknown. Name one such as cp1252.") from None

    def evenness(separator: str) -> tuple[int, bool]:
        """How many of the first rows it cuts into the same number of cells. A lone row is a title."""
        widths = Counter(len(cells) for _, cells in islice(rows(separator), _FIRST_ROWS) if any(cells))
        first, even = next(iter(widths), 0), max((n for width, n in widths.items() if width > 1), default=0)
        if widths[1] > even or (first == 1 and even < 2):
            return 0, False
        # Rows may leave out their last empty cells.
        return (widths.total() - widths[1] if first == max(widths, default=0) > 1 else even), first > 1

    usual = "\t" if format == "tsv" else ","
    separator = max(_SEPARATORS, key=evenness)
    separator = separator if evenness(separator)[0] else usual
    dialect: dict[str, Any] = {"strict": True}
    if separator == "\t":
        # Most writers of TSV do not quote, so that a cell may begin with a quotation mark.
        try:
            for _ in rows(separator, **dialect):
                pass
        except Invalid:
            dialect = {"quoting": csv.QUOTE_NONE}
    return Table(name, lambda: rows(separator, **dialect), separator=separator)


def _sheet(path: Path, name: str, wanted: str | None) -> Table:
    import python_calamine as calamine

    try:
        with complaints_about(name), path.open("rb") as file, calamine.load_workbook(file) as book:
            if wanted is not None and wanted not in book.sheet_names:
                cure = (
                    did_you_mean(str(wanted), book.sheet_names) or f" It has {shown(book.sheet_names, 200)}."
                )
                raise Invalid(f"{name}: there is no sheet {shown(wanted)}.{cure}")
            visible = [
                each.name
                for each in book.sheets_metadata
                if (each.visible, each.typ)
                == (calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet)
            ]
            chosen = visible if wanted is None else [wanted]
            sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in chosen]
    except calamine.CalamineError as error:
        raise Invalid(f"{name}: not a workbook that can be read ({error}). Save it again as .xlsx.") from None
    filled = [each for each in sheets if each.height]
    tables = [each for each in filled if each.height > 1 and each.width > 1] or filled
    if len(tables) > 1:
        names = ", ".join(shown(each.name) for each in tables)
        raise Invalid(f"{name}: it has tables on the sheets {names}. Choose one with sheet= (--sheet).")
    if not tables:
        return Table(name, lambda: iter(()), sheet=wanted)

    def rows() -> Iterator[Row]:
        found: Iterator[list[Any]] = tables[0].iter_rows(preserve_errors=True)
        for number, cells in enumerate(found, 1):
            yield number, [cell if type(cell) in (str, float) else _as_typed_in(cell) for cell in cells]

    notes = [f"The sheet {shown(each.name)} was not read." for each in filled if each is not tables[0]]
    return Table(name, rows, sheet=tables[0].name, notes=notes)


def _as_typed_in(cell: Any) -> str:
    """A workbook's date, boolean or error, as a CSV file would have it."""
    return cell.isoformat() if isinstance(cell, date | time) else str(getattr(cell, "value", cell))


def _filled(cells: Iterable[Any]) -> list[int]:
    return [at for at, cell in enumerate(cells) if text_of(cell)]


def _below_header(table: Table, header: int | None) -> Table:
    """Takes the names from row `header`, or from the row that looks like it. With 0, no row has them."""
    if header is not None and (type(header) is not int or header < 0):
        raise Invalid(f"header: expected the number of a row, or 0 for none, not {shown(header)}.")
    all_rows = table.rows
    first: list[Row] = list(
        islice((row for row in all_rows() if row[0] >= (header or 0) and _filled(row[1])), _FIRST_ROWS)
    )
    if not first:
        raise Invalid(
            f"{table.place()}: it is empty{f' from row {header} on' if header else ''}. Check the file."
        )
    if header == 0:
        table.columns = [""] * max(len(cells) for _, cells in first)
        return table
    at = _header_among(table, first) if header is None else 0
    number, names = first[at]
    if at:
        table.notes.append(f"Row {number} is the header, and what stands above it was left out.")
    table.columns = [text_of(cell) for cell in names]
    table.rows = lambda: islice(all_rows(), number, None)
    return table


def _header_among(table: Table, rows: list[Row]) -> int:
    """The first row that is about as full as most, unless it only groups the names in the row below it."""
    filled = [_filled(cells) for _, cells in rows]
    usual = sorted(map(len, filled))[len(filled) // 2]

    def lacks_index(at: int) -> bool:
        """pandas leaves its first column without a name."""
        return filled[at + 1 : at + 2] == [[0, *filled[at]]]

    at = next(at for at, each in enumerate(filled) if 2 * len(each) > usual or lacks_index(at))
    # A title is alone in its row, even if the rows below are nearly as empty.
    while len(filled[at]) == 1 and at + 2 < len(rows) and len(filled[at + 1]) > 2:
        at += 1
    typed = [[not is_text(cell) for cell in cells] for _, cells in rows]
    while any(map(any, typed[at + 2 :])) and len(filled[at + 1]) > len(filled[at]) and not any(typed[at + 1]):
        if lacks_index(at):
            break
        at += 1
    number, cells = rows[at]
    below = rows[at + 1][1] if at + 1 < len(rows) else ()
    for cell, other in zip(cells, below, strict=False):
        is_like = (form_of(cell) == form_of(other)) or {form_of(cell), form_of(other)} == {"integer", "point"}
        if is_like and not is_text(cell) and not _YEAR.fullmatch(text_of(cell)):
            raise Invalid(
                f"{table.place(number)}: {shown(text_of(cell))} looks like a value, not a column's name. "
                f"Give the header's row with header={number} (--header), or 0 if there is none."
            )
    return at


def _named(table: Table) -> Table:
    for name, count in Counter(filter(None, table.columns)).items():
        if count > 1:
            raise Invalid(f"{table.place()}: {count} columns are named {shown(name)}. Rename all but one.")
    for at, name in enumerate(table.columns):
        if not name:
            name = f"column{at + 1}"
            while name in table.columns:
                name += "_"
            table.columns[at] = name
    return table


def _parquet(path: Path, name: str, stack: ExitStack) -> Table:
    import duckdb

    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 1}
    db = stack.enter_context(duckdb.connect(config=settings))
    # DuckDB takes a path for a pattern, and a folder named year=2027 for a column.
    file = f"/dev/fd/{stack.enter_context(path.open('rb')).fileno()}"

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0].replace(file, name)
            raise Invalid(f"{name}: not a Parquet file that can be read ({cause}). Write it again.") from None

    with reading():
        with suppress(duckdb.Error):
            db.execute("SET TimeZone = 'UTC'")
        whole = db.read_parquet(file)
        # Without pytz, DuckDB gives no time with a zone.
        types = [str(each).replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMP") for each in whole.types]
        zoned = {at for at, each in enumerate(whole.types) if str(each) == "TIMESTAMP WITH TIME ZONE"}
        casts = ", ".join(f"#{at}::{type}" for at, type in enumerate(types, 1))

    def rows() -> Iterator[Sequence[Any]]:
        with reading():
            result = db.execute(f"SELECT {casts} FROM read_parquet(?)", [file])
            while batch := result.fetchmany(_BATCH):
                for row in batch:
                    yield (
                        [v and v.replace(tzinfo=UTC) if at in zoned else v for at, v in enumerate(row)]
                        if zoned
                        else row
                    )

    return Table(name, lambda: enumerate(rows(), 1), list(whole.columns), is_typed=True)


class Cells(NamedTuple):
    """What is read from a frame. A remote handle sends this in its place."""

    columns: Sequence[Any]
    rows: Callable[[], Iterator[Sequence[Any]]]


def cells_of(frame: Any) -> Cells:
    if isinstance(frame, Cells):
        return frame
    library = type(frame).__module__.partition(".")[0]
    rows: Callable[[], Iterator[Sequence[Any]]]
    if library == "polars" and hasattr(frame, "collect_schema"):
        frame = frame.lazy().collect()
        columns, rows = frame.columns, frame.iter_rows
    elif hasattr(frame, "itertuples"):
        # An index with a name is a column, as after groupby or set_index. So is one of dates or words.
        if not set(frame.index.names) & {*frame.columns} and (
            any(frame.index.names) or frame.index.dtype.kind != "i"
        ):
            frame = frame.reset_index()
        # As Python objects, these would be 0.10000000149 for 0.1, and no JSON at all.
        narrow = [name for name, type in frame.dtypes.items() if type.name in ("float32", "float16")]
        periods = [
            name for name, type in frame.dtypes.items() if type.name.startswith(("period", "interval"))
        ]
        columns = ["_".join(filter(None, map(str, c))) if isinstance(c, tuple) else c for c in frame.columns]

        def rows() -> Iterator[Sequence[Any]]:
            for start in range(0, len(frame), _BATCH):
                part = frame.iloc[start : start + _BATCH]
                part = part.astype(dict.fromkeys(narrow + periods, "string")).astype(
                    dict.fromkeys(narrow, "Float64")
                )
                yield from part.astype(object).where(part.notna(), None).to_numpy().tolist()
    elif library == "pyarrow" and hasattr(frame, "schema"):
        frame = frame.read_all() if hasattr(frame, "read_all") else frame
        columns = frame.schema.names

        def rows() -> Iterator[Sequence[Any]]:
            for start in range(0, len(frame), _BATCH):
                yield from zip(
                    *(each.to_pylist() for each in frame.slice(start, _BATCH).columns), strict=True
                )
    else:
        raise Invalid(
            f"source: expected a file, a stream, or a pandas, Polars or Arrow frame, not {shown(frame)}. "
            "For a list of records, use add_many with type=."
        )
    return Cells(columns, rows)


def _frame(frame: Any, name: str) -> Table:
    columns, rows = cells_of(frame)
    return Table(name, lambda: enumerate(rows(), 1), [str(each) for each in columns], is_typed=True)
