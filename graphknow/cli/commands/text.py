"""The commands that store conversations and documents."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli.command import Call, Group
from graphknow.cli.inputs import Inputs, is_json
from graphknow.cli.output import counted, echo, one_line, other_counts, print_json
from graphknow.errors import GraphknowError
from graphknow.formats.files import STDIN, legible

section = Group("Conversations and text")


@section.runs("add_messages", omit="messages", tags="--tag")
@click.argument("file", default=STDIN)
def add_messages(call: Call, file: str) -> None:
    """Store the turns of a chat. Those that are stored already are left as they are.

    FILE holds messages in the shapes of OpenAI, Anthropic or LangChain: an array, JSON Lines, or an object
    with "messages". With "-" or no file, stdin is read. The messages that name no conversation belong to
    --conversation, or else to one that has the path of the file as its name.

    \b
    Examples:
      graphknow add-messages chat.json --conversation support-42
      graphknow add-messages '[{"role": "user", "content": "I moved to Kyoto."}]'
    """
    if file == STDIN and sys.stdin.isatty():
        raise click.UsageError("Name a file of messages, or pipe them in.")
    with Inputs([file]) as inputs:
        usual = (
            Path(file).resolve().as_uri()
            if not is_json(file) and file != STDIN and Path(file).is_file()
            else None
        )
        # The record that each message came from.
        origins: list[int] = []

        def messages() -> Iterator[Any]:
            origins.clear()
            for at, record in enumerate(inputs):
                is_transcript = isinstance(record, dict) and isinstance(record.get("messages"), list)
                for message in _in_transcript(record) if is_transcript else [record]:
                    origins.append(at)
                    yield message

        def add(kg: KnowledgeGraph) -> Any:
            try:
                return kg.add_messages(messages(), **{"conversation": usual} | call.arguments)
            except GraphknowError as error:
                if error.position is None:
                    raise
                raise inputs.place(origins[error.position]).blame(error) from None

        _print(call, call.first_write(add, inputs.keep_streams), "turn")


def _in_transcript(transcript: dict[str, Any]) -> list[Any]:
    """The body of a request. Anthropic's has the system prompt beside its messages."""
    prompt = [{"role": "system", "content": transcript["system"]}] if transcript.get("system") else []
    own = {"conversation": transcript["conversation"]} if "conversation" in transcript else {}
    return [own | each if isinstance(each, dict) else each for each in prompt + transcript["messages"]]


@section.runs("add_text", omit="text", tags="--tag")
@click.argument("files", nargs=-1)
@click.option("--text", help="The text itself, in place of a file.")
def add_text(call: Call, files: tuple[str, ...], text: str | None) -> None:
    """Split Markdown or plain text into passages, and store them.

    Each of FILES is a document, and goes in a commit of its own. With "-" or no file, stdin is read. When a
    document is added again, its changed passages supersede the earlier ones, and those that are gone are
    retracted.

    \b
    Examples:
      graphknow add-text handbook.md notes/*.txt
      pandoc report.docx -t gfm | graphknow add-text --name report
    """
    if text is None and not files and sys.stdin.isatty():
        raise click.UsageError("Name a file of text, or pipe it in.")
    if len(files) > 1 and "name" in call.arguments:
        raise click.UsageError("--name is for one document. Name one file.")
    for file in files or [STDIN if text is None else None]:
        _print(
            call,
            _add_text(call, file),
            "passage",
            f"{one_line(legible(file))}: " if file and len(files) > 1 else "",
        )


def _add_text(call: Call, file: str | None) -> Any:
    return call.first_write(
        lambda kg: kg.add_text(file, **call.arguments), lambda: file is None or Path(file).is_file()
    )


def _print(call: Call, added: Any, noun: str, before: str = "") -> None:
    if call.as_json:
        print_json(added)
    else:
        echo(f"{before}Added {counted(added.added, noun)}{other_counts(added)}.")
