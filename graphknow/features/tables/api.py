"""Tables in, and tables out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from graphknow.declaration import Arg, Limit, Mark, Part, TargetGraph, Wait, reads
from graphknow.features.facts.api import Draft
from graphknow.formats.files import PathLike

if TYPE_CHECKING:
    from graphknow.features.tables.add import TableAdded
    from graphknow.features.tables.table import Frame
    from graphknow.model.filters import Filters


class TablesApi(Part):
    @Mark(reads=False, form="upload")
    def add_table(
        self,
        source: PathLike | object,
        type: Annotated[str, Arg("The type of the facts.")],
        *,
        subject: Annotated[
            str | None,
            Arg("The column that names each row's entity, or a pattern such as shop/{id}.", "COLUMN"),
        ] = None,
        key: Annotated[
            str | Sequence[str] | None,
            Arg(
                "The columns that identify a row. A changed row then supersedes its earlier version.",
                "COLUMN",
            ),
        ] = None,
        links: Annotated[
            str | Sequence[str] | None,
            Arg("Columns that name other entities, or patterns of them.", "COLUMN"),
        ] = None,
        timestamp: Annotated[
            str | None, Arg("The column with each row's time. Default: now.", "COLUMN")
        ] = None,
        valid_from: Annotated[
            str | None, Arg("The column with the time from which each row holds.", "COLUMN")
        ] = None,
        valid_to: Annotated[
            str | None, Arg("The column with the time until which each row holds.", "COLUMN")
        ] = None,
        sheet: Annotated[str | None, Arg("The workbook's sheet, if several hold a table.", "NAME")] = None,
        types: Annotated[
            Mapping[str, str] | None,
            Arg("Types by column: text, integer, number, decimal, boolean, date or date-time."),
        ] = None,
        dates: Annotated[Literal["day-first", "month-first"] | None, Arg("How to read 01/04/2027.")] = None,
        decimal: Annotated[Literal[".", ","] | None, Arg("The mark before the decimals of a number.")] = None,
        header: Annotated[int | None, Arg("The row with the columns' names, or 0 if there is none.")] = None,
        encoding: Annotated[str | None, Arg("The encoding of a CSV file. Default: UTF-8.", "NAME")] = None,
        format: Annotated[
            str | None, Arg("csv, tsv, excel or parquet. Default: by the file's name.", "FORMAT")
        ] = None,
        name: Annotated[
            str | None, Arg("What the table is known by when it is added again. Default: the file's path.")
        ] = None,
        retract_missing: Annotated[
            bool, Arg("Retract the facts of rows that the table no longer has.")
        ] = False,
        dry_run: Annotated[
            bool, Arg("Show the columns, the first facts and the counts, and store nothing.")
        ] = False,
        graph: TargetGraph = None,
        on_error: Annotated[
            Literal["raise", "skip"], Arg("With skip, store the valid rows and report the others.")
        ] = "raise",
        draft: Draft = False,
        wait: Wait = None,
    ) -> TableAdded:
        """Stores each row of a table as a fact, in one commit. A row that was stored before adds nothing.

        `source` is a CSV, TSV, Excel or Parquet file, a stream of one, or a pandas, Polars or Arrow frame.
        Columns take their types from the type's schema, or else from their cells. Empty cells are left out.
        """
        from graphknow.features.tables.add import Input, Writing, add_table
        from graphknow.features.tables.rows import Options

        times = {"timestamp": timestamp, "valid_from": valid_from, "valid_to": valid_to}
        return add_table(
            self._caller,
            Input(source, name, format, sheet, header, encoding),
            type,
            Options(subject, key, links, times, types, dates, decimal),
            Writing(graph, on_error, retract_missing, dry_run, draft, wait),
        )

    @reads
    def table(  # type: ignore[misc]
        self,
        type: Annotated[str, Arg("The type of the facts.")],
        *,
        limit: Limit = None,
        **filters: Unpack[Filters],
    ) -> Frame:
        """The live facts of a type as rows, in the order of storage. It takes the filters of `find`.

        There is a column for each field, and id, subject, producer, timestamp and confidence. An array stays
        in one cell.
        """
        from graphknow.features.tables.table import table

        return table(self._caller, {**filters, "type": type}, limit)
