"""Rows for people (tables that fit the terminal) and for spreadsheets (CSV and TSV)."""

from __future__ import annotations

import csv
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache
from itertools import zip_longest
from numbers import Number
from typing import TYPE_CHECKING

import click

from graphknow.cli.output import display, echo, one_line, safe
from graphknow.model.formats.spreadsheet import inert
from graphknow.model.iri import IRI
from graphknow.model.jsonout import iso

if TYPE_CHECKING:
    from rich.console import Console

_GAP = "  "
_NARROWEST_TEXT = 16


def screen_width() -> int:
    return max(shutil.get_terminal_size().columns, 40)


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


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows of Python values. Text wraps; an IRI, number or time is never cut or broken.

    Where the columns cannot stand side by side, each row is printed as a block of fields.
    """
    table = list(rows)
    texts = [[display(value) for value in row] for row in table]
    headers = [one_line(header) for header in headers]
    natural, least = [width_of(header) for header in headers], [width_of(header) for header in headers]
    for row, cells in zip(table, texts, strict=True):
        for index, (value, text) in enumerate(zip(row, cells, strict=True)):
            width = width_of(text)
            natural[index] = max(natural[index], width)
            least[index] = max(least[index], width if _stays_whole(value) else min(width, _NARROWEST_TEXT))
    widths = _share(screen_width() - len(_GAP) * (len(headers) - 1), natural, least)
    if widths is None:
        for index, row in enumerate(table):
            if index:
                echo()
            print_fields(zip(headers, row, strict=True))
        return
    to_right = [
        bool(table) and all(row[index] is None or _is_number(row[index]) for row in table)
        for index in range(len(headers))
    ]
    print_heading(_line(headers, widths, to_right))
    echo(_GAP.join("─" * width for width in widths))
    for cells in texts:
        for parts in zip_longest(*map(wrap, cells, widths), fillvalue=""):
            echo(_line(parts, widths, to_right))


def _share(room: int, natural: list[int], least: list[int]) -> list[int] | None:
    """Column widths within `room`: the widest give way first, and none falls below its least."""
    for cap in range(room, -1, -1):
        widths = [max(low, min(full, cap)) for full, low in zip(natural, least, strict=True)]
        if sum(widths) <= room:
            return widths
    return None


def _line(cells: Sequence[str], widths: list[int], to_right: list[bool]) -> str:
    padded = []
    for text, width, right in zip(cells, widths, to_right, strict=True):
        padding = " " * (width - width_of(text))
        padded.append(padding + text if right else text + padding)
    return _GAP.join(padded).rstrip()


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
            echo(_line((name, line), [indent, 0], [False, False]))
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
    writer = csv.writer(sys.stdout, delimiter="\t" if tabs else ",", lineterminator="\n")
    clean = one_line if tabs else safe
    writer.writerow([clean(_sheet_cell(header)) for header in headers])
    writer.writerows([clean(_sheet_cell(value)) for value in row] for row in rows)


def _sheet_cell(value: object) -> str:
    if _is_number(value):
        return str(value)
    if isinstance(value, date):
        return iso(value)
    return inert(value if isinstance(value, str) else display(value))
