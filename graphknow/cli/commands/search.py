from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli import tables
from graphknow.cli.options import with_filters, with_store
from graphknow.cli.output import display, echo, note, one_line, print_json, summary
from graphknow.model.fact import Fact
from graphknow.model.results.hit import Hit
from graphknow.model.text.excerpt import ELLIPSIS, Excerpts, gist

_INDENT = "  "
_LINES = 2

words_argument = click.argument("words", nargs=-1, required=True)
semantic_option = click.option(
    "--no-semantic", is_flag=True, help="Match words only, without loading the store's model."
)


@click.command()
@words_argument
@click.option("--limit", metavar="N", type=click.IntRange(0), default=10, help="At most N hits. Default: 10.")
@semantic_option
@with_filters()
@with_store(as_of=True)
def command(
    kg: KnowledgeGraph,
    words: tuple[str, ...],
    limit: int,
    no_semantic: bool,
    filters: dict[str, Any],
    as_json: bool,
) -> None:
    """Find facts, documents and labels by their words, best first.

    \b
    Examples:
      graphknow search what is the rate limit
      graphknow search "query optimization" --type paper --where year=1999
    """
    text = " ".join(words)
    hits = kg.search(text, limit, semantic=not no_semantic, **filters)
    if as_json:
        print_json(hits)
        return
    excerpts = Excerpts(text)
    for hit in hits:
        _print(hit, excerpts)
    if not hits:
        note("Nothing matches.")


def _print(hit: Hit, excerpts: Excerpts) -> None:
    width = tables.screen_width() - len(_INDENT)
    if record := hit.record:
        about = [display(record.type), display(record.producer)]
        about += [record.reason or ""] + ["tainted"] * record.tainted
        shown = record.payload if isinstance(record, Fact) else gist(record.payload, record.type)
        text = summary(excerpts.of(shown, width * _LINES)).replace(f"{ELLIPSIS}: {ELLIPSIS}", ELLIPSIS)
    else:
        about, text = [f"label in {display(hit.graph)}"], one_line(excerpts.of(hit.label, width * _LINES))
    tables.print_heading("  ".join(filter(None, [display(hit.id), f"{hit.score:.2f}", *about])))
    for line in tables.wrap(text, width):
        echo(_INDENT + line)
