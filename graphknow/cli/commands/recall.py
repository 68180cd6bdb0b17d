"""The commands that ask in words, and those for Obsidian vaults."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from graphknow import Fact
from graphknow.cli.command import Call, Group, as_of_option
from graphknow.cli.output import counted, display, echo, note, one_line, print_json, summary
from graphknow.cli.print_table import print_heading, print_indented, screen_width
from graphknow.cli.progress import status_line
from graphknow.model.text.excerpt import ELLIPSIS, Excerpts, gist

if TYPE_CHECKING:
    from graphknow.api import results
    from graphknow.model.results.hit import Hit


section = Group("Recall")

_LINES = 2
_words = click.argument(
    "text", metavar="WORDS...", nargs=-1, required=True, callback=lambda ctx, param, words: " ".join(words)
)


@section.shows("search")
@_words
def search(hits: list[Hit], text: str) -> None:
    """Find facts, documents and loaded RDF by their words, best first.

    \b
    Examples:
      graphknow search what is the rate limit
      graphknow search "query optimization" --type paper --where year=1999
    """
    excerpts = Excerpts(text)
    for hit in hits:
        _print_hit(hit, excerpts)
    if not hits:
        note("Nothing matches.")


def _print_hit(hit: Hit, excerpts: Excerpts) -> None:
    width = screen_width() - 2
    if record := hit.record:
        about = [display(record.type), display(record.producer)]
        about += [record.reason or ""] + ["tainted"] * record.tainted
        content = record.payload if isinstance(record, Fact) else gist(record.payload, record.type)
        text = summary(excerpts.of(content, width * _LINES)).replace(f"{ELLIPSIS}: {ELLIPSIS}", ELLIPSIS)
    else:
        about, worded = [f"loaded in {display(hit.graph)}"], filter(None, [hit.label, hit.description])
        text = ": ".join(excerpts.of(each, width * _LINES) for each in worded)
    print_heading("  ".join(filter(None, [display(hit.id), f"{hit.score:.2f}", *about])))
    print_indented(text)


@section.runs("recall")
@_words
def recall(call: Call) -> None:
    """Print the best matches as text for a prompt, within a token budget.

    \b
    Example:
      graphknow recall what is the rate limit --budget 500
    """
    _print_text(call, "Nothing matches, or nothing fits the budget.")


@section.runs("about")
def about(call: Call) -> None:
    """Print an entity's values and links as text for a prompt, within a token budget.

    \b
    Examples:
      graphknow about acme
      graphknow about acme --hops 2 --budget 1000 --valid-at 2024-06-01
    """
    _print_text(call, "Nothing fits the budget.")


def _print_text(call: Call, if_none: str) -> None:
    text = call.run()
    if call.as_json:
        print_json({"text": text})
    elif text:
        echo(text)
    else:
        note(if_none)


@section.group()
def semantic() -> None:
    """Search by meaning as well as by words, with a local model.

    \b
    Example:
      graphknow semantic enable
    """


def _with_bar(batches: Sequence[int]) -> Iterator[int]:
    advance = status_line.bar("Embedding")
    for done, batch in enumerate(batches, 1):
        yield batch
        advance(done / len(batches))


def _print_status(status: results.SemanticStatus) -> None:
    if status.model is None:
        echo("Semantic search is off.")
    else:
        echo(f"Model: {one_line(status.model)}\n{status.embedded:,} embedded, {status.waiting:,} waiting.")


@semantic.runs("semantic.enable", store="created")
@click.option("--model", metavar="NAME", help="A sentence-transformers model: its name or its folder.")
def enable(call: Call) -> None:
    """Download the model, turn it on and embed the store. For the operator.

    \b
    Example:
      graphknow semantic enable
    """
    (print_json if call.as_json else _print_status)(call.run(progress=_with_bar))


@semantic.shows("semantic.disable")
def disable(status: results.SemanticStatus) -> None:
    """Go back to words alone, and delete the vectors. For the operator.

    \b
    Example:
      graphknow semantic disable
    """
    _print_status(status)


@semantic.runs("semantic.update")
def update(call: Call) -> None:
    """Embed everything that is waiting, as after a large load.

    \b
    Example:
      graphknow semantic update
    """
    (print_json if call.as_json else _print_status)(call.run(progress=_with_bar))


@semantic.shows("semantic.status", omit="as_of")
def status(status: results.SemanticStatus) -> None:
    """Show the model, and how much is embedded.

    \b
    Example:
      graphknow semantic status
    """
    _print_status(status)


@section.group()
def vault() -> None:
    """Load an Obsidian vault, or write facts out as one.

    \b
    Example:
      graphknow vault load ~/Notes
    """


@vault.runs("vault.load", store="created")
@click.argument("dir", type=click.Path(exists=True, file_okay=False))
def load(call: Call) -> None:
    """Store each note as a document. Run it again to pick up changes.

    The vault is never written to. The exit status is 1 if a note had to be left out.

    \b
    Example:
      graphknow vault load ~/Notes --graph notes
    """
    loaded = call.run()
    for problem in loaded.problems:
        note(one_line(f"{problem.file}: {'' if problem.loaded else 'not loaded: '}{problem.cause}."))
    if call.as_json:
        print_json(loaded)
    else:
        changes = ("added", "changed", "renamed", "removed", "unchanged")
        counts = ", ".join(f"{getattr(loaded, change):,} {change}" for change in changes)
        echo(f"{counted(loaded.notes, 'note')}: {counts}.")
    if not all(problem.loaded for problem in loaded.problems):
        raise click.exceptions.Exit(1)


@vault.runs("vault.export")
@click.argument("dir")
@as_of_option
def export(call: Call) -> None:
    """Write facts and conflicts as linked notes, in a folder that Obsidian opens.

    Files that it did not write, or that were edited since, are left as they are. Without --graph, the
    operator exports only what every agent may read.

    \b
    Example:
      graphknow vault export ~/Notes/graphknow --min-confidence 0.7
    """
    exported = call.run()
    for path in exported.kept:
        note(one_line(f"{path}: left as it is, since someone else wrote or edited it."))
    if call.as_json:
        print_json(exported)
    else:
        written = counted(exported.written, "note")
        echo(f"{written} written, {exported.unchanged:,} unchanged, {exported.removed:,} removed.")
