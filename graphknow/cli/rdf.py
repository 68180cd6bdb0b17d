"""What `load`, `update` and `export` share."""

from __future__ import annotations

import click

from graphknow.cli.output import counted, display, echo, note, one_line
from graphknow.model.formats.rdf_formats import FORMATS
from graphknow.model.results.rdf_change import Changed

syntax_option = click.option(
    "--format", metavar="SYNTAX", help=f"One of {', '.join(FORMATS)}. Default: what the file's name tells."
)


def print_changed(changed: Changed) -> None:
    for graph, added, removed, unchanged in changed.graphs:
        parts = [
            f"{counted(added, 'triple')} added",
            *([f"{removed:,} removed"] if removed else []),
            *([f"{unchanged:,} already there"] if unchanged else []),
        ]
        echo(f"{display(graph)}: {', '.join(parts)}.")
    if changed.also_in:
        note(f"Some of the subjects are also in {display(changed.also_in)}.")
    for sentence in changed.dropped:
        note(f"Left out: {one_line(sentence)}")
