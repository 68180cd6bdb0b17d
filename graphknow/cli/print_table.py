"""Rows for people (tables that fit the terminal) and for spreadsheets (CSV and TSV)."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache
from numbers import Number
from typing import TYPE_CHECKING

import click

from graphknow.cli.output import display, echo, one_line, safe
from graphknow.model.iri import IRI
from graphknow.model.jsonout import iso

if TYPE_CHECKING:
    from rich.console import Console

_GAP = "  "
_NARROWEST_TEXT = 16


def screen_width() -> int:
    """As `shutil.get_terminal_size`, whose module would have every command load compression libraries."""
    if (columns := os.environ.get("COLUMNS", "")).isdecimal() and int(columns):
        return max(int(columns), 40)
    try:
        return max(os.get_terminal_size(1).columns or 80, 40)
    except OSError:
        return 80


def width_of(text: str) -> int:
    """The columns that `text` takes on a terminal: two for a Chinese character."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def cut(text: str, width: int) -> str:
    """`text`, ended with an ellipsis if it is wider than `width`."""
    if width_of(text) <= width:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1).rstrip() + "…"


@cache
def _console() -> Console:
    from rich.console import Console

    return Console()


def wrap(text: str, width: int) -> list[str]:
    """`text` as lines of at most `width` columns, broken between words where it can be."""
    if width_of(text) <= width:
        return [text]
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(text).wrap(_console(), width, overflow="fold")]


def _is_number(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def _stays_whole(value: object) -> bool:
    return isinstance(value, IRI | Number | date)


def print_heading(text: str) -> None:
    click.secho(one_line(text), bold=True)


def print_indented(text: str, indent: int = 2) -> None:
    for line in wrap(one_line(text), screen_width() - indent):
        echo(" " * indent + line)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows of Python values. Text wraps; an IRI, number or time is never cut or broken.

    Where the columns cannot stand side by side, each row is printed as a block of fields.
    """
    table, headers = list(rows), [one_line(header) for header in headers]
    columns = [[row[index] for row in table] for index in range(len(headers))]
    texts = [[display(value) for value in column] for column in columns]
    least = list(map(_least_width, headers, columns, texts))
    room = screen_width() - len(_GAP) * (len(headers) - 1)
    if sum(least) > room:
        for index, row in enumerate(table):
            if index:
                echo()
            print_fields(zip(headers, row, strict=True))
        return
    from rich.rule import Rule
    from rich.table import Table
    from rich.text import Text

    natural = [max(map(width_of, (header, *cells))) for header, cells in zip(headers, texts, strict=True)]
    fits, grid = sum(natural) <= room, Table.grid(padding=(0, len(_GAP), 0, 0))
    for column, low, full in zip(columns, least, natural, strict=True):
        is_numeric = bool(column) and all(value is None or _is_number(value) for value in column)
        width = full if fits else low if low > _NARROWEST_TEXT or low == full else None
        grid.add_column(justify="right" if is_numeric else "left", width=width, overflow="fold")
    grid.add_row(*map(Text, headers))
    grid.add_row(*(Rule() for _ in headers))
    # Rich is slow for each cell. Where nothing wraps, a whole column can be one.
    for cells in [map("\n".join, texts)] if fits and table else zip(*texts, strict=True):
        grid.add_row(*map(Text, cells))
    lines = _console().render_lines(grid, _console().options.update_width(screen_width()), pad=False)
    for index, line in enumerate(lines):
        (echo if index else print_heading)("".join(segment.text for segment in line).rstrip())


def _least_width(header: str, values: list[object], texts: list[str]) -> int:
    widths = (
        width_of(text) if _stays_whole(value) else min(width_of(text), _NARROWEST_TEXT)
        for value, text in zip(values, texts, strict=True)
    )
    return max(width_of(header), *widths, 1)


def print_fields(pairs: Iterable[tuple[str, object]]) -> None:
    """One thing's fields, a name and a value on each line. A field whose value is None is left out."""
    fields = [(one_line(name), value) for name, value in pairs if value is not None]
    screen = screen_width()
    indent = min(max((width_of(name) for name, _ in fields), default=0), screen // 3)
    for name, value in fields:
        text = display(value)
        if width_of(name) > indent:
            echo(name)
            name = ""
        for line in [text] if _stays_whole(value) else wrap(text, screen - indent - len(_GAP)):
            echo(f"{name}{' ' * (indent - width_of(name))}{_GAP}{line}".rstrip())
            name = ""


def print_wrapped(items: Sequence[str], indent: str = "") -> None:
    """Items with commas between them, on as many lines as they need. None is broken."""
    line, screen = "", screen_width()
    for item in items:
        if line and width_of(f"{indent}{line}, {item},") > screen:
            echo(f"{indent}{line},")
            line = ""
        line = f"{line}, {item}" if line else item
    if line:
        echo(indent + line)


def print_csv(headers: Sequence[str], rows: Iterable[Sequence[object]], *, tabs: bool = False) -> None:
    """CSV or TSV with full IRIs. Text that a spreadsheet would run as a formula gets a leading quote."""
    import csv

    from graphknow.formats.spreadsheet import inert

    def cell(value: object) -> str:
        if _is_number(value):
            return str(value)
        text = (
            iso(value)
            if isinstance(value, date)
            else inert(value if isinstance(value, str) else display(value))
        )
        return one_line(text) if tabs else safe(text)

    writer = csv.writer(sys.stdout, delimiter="\t" if tabs else ",", lineterminator="\n")
    writer.writerow(map(cell, headers))
    writer.writerows(map(cell, row) for row in rows)
