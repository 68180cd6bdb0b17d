from __future__ import annotations

import json
from typing import Any

import click

from graphknow import Invalid, KnowledgeGraph
from graphknow.cli import options
from graphknow.cli.inputs import is_json
from graphknow.cli.output import echo, print_json
from graphknow.model import jsontext, limits
from graphknow.model.formats.files import name_of, read_text


@click.command()
@click.argument("id")
@click.argument("frame", required=False)
@options.fields_option("In place of FRAME: only these fields. May be repeated.")
@click.option("--depth", type=int, metavar="STEPS", help="Embed linked nodes, this many steps away at most.")
@click.option("--budget", type=int, metavar="TOKENS", help="Give up detail to fit this many tokens.")
@click.option("--history", is_flag=True, help="Include what is deprecated.")
@options.holding_graph_option
@options.with_store(as_of=True)
def command(
    kg: KnowledgeGraph, id: str, frame: str | None, fields: list[str] | None, as_json: bool, **how: Any
) -> None:
    """Show a document, fact or entity as JSON, cut to a frame.

    FRAME is JSON, a file of it, or "-" for stdin. Only the fields that it lists come out, and a nested
    frame embeds the node that a link leads to. Without a frame, every field comes out.

    \b
    Examples:
      graphknow frame iri://task/1 '{"status": {}, "assignee": {"summary": {}}}'
      graphknow frame iri://task/1 --fields status,parent_task.summary
      graphknow frame entity:alice --depth 2 --budget 200
    """
    if frame is not None and fields:
        raise click.UsageError("Give FRAME or --fields, not both.")
    result = kg.frame(id, fields if frame is None else _read(frame), **how)
    if how["budget"] is None:
        print_json(result)
    else:
        # Indentation would cost tokens too.
        echo(json.dumps(result, ensure_ascii=False))


def _read(word: str) -> Any:
    name, text = ("frame", word) if is_json(word) else (name_of(word), read_text(word, limits.RULE_BYTES))
    try:
        frame = jsontext.parse(text)
    except Invalid as error:
        raise Invalid(f"{name}: {error.cause}") from None
    if frame is None:
        raise Invalid(f"{name}: a frame is an object or a list of fields, not null.")
    return frame
