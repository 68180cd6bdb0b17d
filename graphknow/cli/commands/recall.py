from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli.commands.search import semantic_option, words_argument
from graphknow.cli.options import with_filters, with_store
from graphknow.cli.output import echo, note, print_json


@click.command()
@words_argument
@click.option(
    "--budget", metavar="TOKENS", type=click.IntRange(0), default=1000, help="At most so many. Default: 1000."
)
@semantic_option
@with_filters()
@with_store(as_of=True)
def command(
    kg: KnowledgeGraph,
    words: tuple[str, ...],
    budget: int,
    no_semantic: bool,
    filters: dict[str, Any],
    as_json: bool,
) -> None:
    """Print the best matches as text for a prompt, within a token budget.

    \b
    Example:
      graphknow recall what is the rate limit --budget 500
    """
    text = kg.recall(" ".join(words), budget, semantic=not no_semantic, **filters)
    if as_json:
        print_json({"text": text})
    elif text:
        echo(text)
    else:
        note("Nothing matches, or nothing fits the budget.")
