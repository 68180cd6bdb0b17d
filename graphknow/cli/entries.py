"""The entries of `log` and `history` on a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphknow.cli.output import display, echo, one_line, print_json
from graphknow.cli.tables import cut, print_heading, screen_width, wrap
from graphknow.model.iri import COMMON_GRAPH

if TYPE_CHECKING:
    from graphknow.model.results.entry import Entry


def print_entries(entries: Sequence[Entry], as_json: bool) -> None:
    if as_json:
        print_json(entries)
        return
    room = screen_width() - 2
    for entry in entries:
        print_heading(f"{display(entry.time)}  {display(entry.actor)}")
        lines = [f"{one_line(entry.action)} {display(entry.id)}".strip()]
        elsewhere = {} if entry.graph in (None, COMMON_GRAPH, entry.id) else {"in": entry.graph}
        if details := {**elsewhere, **entry.details}:
            words = (f"{key.replace('_', ' ')} {display(value)}" for key, value in details.items())
            lines += wrap(", ".join(words), room)
        if entry.text:
            text = one_line(entry.text)
            lines += [cut(text, room)] if entry.kind == "records.added" else wrap(text, room)
        for line in lines:
            echo("  " + line)
