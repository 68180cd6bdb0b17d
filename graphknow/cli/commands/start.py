"""The demo, and what a store holds."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

import graphknow
from graphknow import IRI
from graphknow.api import folders
from graphknow.cli.command import Group, store_options
from graphknow.cli.demo import story
from graphknow.cli.output import counted, display, echo, print_json
from graphknow.cli.print_table import print_fields, print_heading, print_table, print_wrapped
from graphknow.errors import Conflict

if TYPE_CHECKING:
    from graphknow.api import results


section = Group("Start")

_DEMO_STORE = "graphknow-demo"
_SHOWN = 20


@section.command(params=store_options(_DEMO_STORE))
def demo(store: str, acting_agent: str | None, as_json: bool) -> None:
    """Build a small store in which a few agents work together.

    It prints what they did, and ends with commands to try. With --agent, those commands act as that agent.
    The store goes in ./graphknow-demo unless --store or $GRAPHKNOW_STORE names a new folder. An existing
    store is never changed.

    \b
    Example:
      graphknow demo
    """
    steps, is_new = folders.build(store, lambda kg: list(story.act_out(kg)))
    if not is_new:
        _require_demo(store)
    commands = [_command(words, store, acting_agent) for words in story.TO_TRY]
    if as_json:
        told = [{"agent": name, "did": did} for name, did in steps]
        print_json({"store": store, "created": is_new, "story": told, "commands": commands})
        return
    print_heading("Five agents plan a winter's supply of heat pumps.")
    print_fields(steps)
    echo()
    print_heading(f"The store is in {store}. Try:" if is_new else f"{store} is left as it was. Try:")
    for line in commands:
        echo(f"  {line}")


def _require_demo(store: str) -> None:
    with graphknow.open(store, create=False) as kg:
        if not story.is_acted_out(kg):
            raise Conflict(f"{store} is a store of your own. Give the demo a new folder: --store DIR.")


def _command(words: tuple[str, ...], store: str, agent: str | None) -> str:
    acting = ("--agent", agent) if agent and "--agent" not in words else ()
    return shlex.join([*_program(), *words, *acting, "--store", store])


def _program() -> list[str]:
    """The words that start this very program from the user's shell."""
    script = os.environ.get("GRAPHKNOW_LAUNCHER") or sys.argv[0]
    if Path(script).name != "graphknow":
        return [sys.executable, "-m", "graphknow"]
    on_path = shutil.which("graphknow")
    return ["graphknow" if on_path and Path(on_path).samefile(script) else script]


@section.shows("stats")
@click.option("--all", "everything", is_flag=True, help=f"List every name, not the {_SHOWN} commonest.")
def stats(held: results.Stats, everything: bool) -> None:
    """Show which graphs, types and fields the store has.

    It counts the live data that you may read. If only some records of a type have a field, their number is
    shown beside the field. "triples" counts loaded RDF only.

    \b
    Example:
      graphknow stats --agent planner
    """
    most = None if everything else _SHOWN
    _print_graphs(held, most)
    for each in held.types[:most]:
        _print_type(each, most)
    if most and len(held.types) > most:
        echo(f"\n... and {counted(len(held.types) - most, 'more type')} (--all)")
    sections = {
        "Relations": held.relations,
        "Classes in loaded RDF": held.classes,
        "Properties in loaded RDF": held.properties,
        "Producers": held.producers,
    }
    for title, counts in sections.items():
        if counts:
            echo()
            print_heading(title)
            _print_counts(counts, most)


def _print_graphs(stats: results.Stats, most: int | None) -> None:
    columns = ["facts", *(name for name in ("documents", "triples", "deprecated") if getattr(stats, name))]
    graphs = sorted(stats.graphs, key=lambda each: -(each.facts + each.documents + each.triples))
    rows = [[each.graph, *(getattr(each, name) for name in columns)] for each in graphs[:most]]
    print_table(["graph", *columns], rows)
    if len(graphs) > len(rows):
        echo(f"... and {counted(len(graphs) - len(rows), 'more graph')} (--all)")


def _print_type(stats: results.TypeStats, most: int | None) -> None:
    kinds = (
        counted(count, noun)
        for count, noun in [(stats.facts, "fact"), (stats.documents, "document")]
        if count
    )
    echo()
    print_heading(f"{display(stats.type)}  {', '.join(kinds)}")
    _print_counts(stats.fields, most, of=stats.facts + stats.documents)


def _print_counts(counts: Mapping[str, int] | Mapping[IRI, int], most: int | None, of: int = 0) -> None:
    words = [
        display(name) + ("" if count == of else f" ({count:,})")
        for name, count in islice(counts.items(), most)
    ]
    if len(counts) > len(words):
        words.append(f"and {len(counts) - len(words):,} more (--all)")
    print_wrapped(words, indent="  ")
