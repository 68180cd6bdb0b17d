"""Prints docs/reference/cli.md, made from the commands' own help: python -m graphknow.cli.reference"""

from __future__ import annotations

import inspect
from collections.abc import Iterator

import click

from graphknow.cli import main, sections
from graphknow.cli.output import echo

_SHARED = {"store", "acting_agent", "as_json", "branch"}
_INTRODUCTION = """\
# Command line

<!-- Generated from the commands' help: python -m graphknow.cli.reference > docs/reference/cli.md -->

Every command takes these options after its name, and `--help`.

| Option | Meaning |
|---|---|
| `--store DIR` | Folder or [URL](../guides/remote.md). Default: `$GRAPHKNOW_STORE`, else `./.graphknow` |
| `--agent NAME` | Act and see as this agent. Default: `$GRAPHKNOW_AGENT`, else the operator |
| `--json` | Print JSON, with every value exactly as stored |
| `--branch NAME` | Work in this [branch](../guides/branches.md). A write makes it if there is none |

Reading never creates a store. Results go to stdout, and hints and errors to stderr. Both are UTF-8. If stderr
is a terminal, a command that has printed nothing for a second shows there what it is doing, and for how long.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | Refused: the message names the file, the record, the field and the cure |
| 2 | A wrong call, such as an unknown option |
| 130, 141 | Stopped by Ctrl-C, or by a closed pipe |

Tables fit the terminal, or `$COLUMNS`, else 80 columns. They show IRIs in prefixed form (`type:paper`),
which every command takes back, and never cut one. Control characters in stored text are printed as escapes
(`\\u001b`). In CSV and TSV, text that a spreadsheet would run as a formula gets a leading `'`.

## Files

Every file is UTF-8. A byte order mark, CRLF, blank lines and the case of its extension change nothing.

| Records for `add`, `put` and `calibrate` | Result |
|---|---|
| One object, an array, JSON Lines, or objects one after another | Read as a stream, under any file name |
| Comments, a Markdown fence, a trailing comma, NaN, CSV | Refused, with the cause |
| A broken line of JSON Lines, with `--skip-invalid` | Skipped and reported. The exit status is 0 |
| Broken JSON in an array or across lines | Refused even with `--skip-invalid` |

The first write of records builds the store in a folder `.graphknow-new-*` beside it, and moves it into
place when it succeeds. If that process is killed, delete the folder.
"""


def leaves(command: click.Command, context: click.Context) -> Iterator[click.Context]:
    """The context of each command that can be run, at or under `command`."""
    if not isinstance(command, click.Group) or command.invoke_without_command:
        yield context
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if (child := command.get_command(context, name)) and not child.hidden:
                yield from leaves(child, click.Context(child, context, name))


def _cell(text: str) -> str:
    return text.replace("|", r"\|")


def _section(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"### {context.command_path}\n"
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`\n"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        if paragraph.startswith("\b"):
            lines = paragraph.splitlines()[1:]
            is_example = lines[0].startswith("Example")
            block = inspect.cleandoc("\n" + "\n".join(lines[1:] if is_example else lines))
            yield f"```{'sh' if is_example else 'text'}\n{block}\n```\n"
        else:
            yield paragraph + "\n"
    options = (param for param in command.params if isinstance(param, click.Option))
    records = (option.get_help_record(context) for option in options if option.name not in _SHARED)
    if rows := [f"| `{_cell(record[0])}` | {_cell(record[1])} |" for record in records if record]:
        yield "\n".join(["| Option | Meaning |", "|---|---|", *rows, ""])


def _index(grouped: dict[str, list[str]], contexts: list[click.Context]) -> str:
    first = {context.command_path.split()[1]: context.command_path for context in reversed(contexts)}
    rows = ["## Commands\n", "| To | Use |", "|---|---|"]
    for title, names in grouped.items():
        links = (f"[{name}](#{first[name].replace(' ', '-')})" for name in names)
        rows.append(f"| {title} | {', '.join(links)} |")
    return "\n".join([*rows, ""])


def reference() -> str:
    root = click.Context(main, info_name="graphknow")
    contexts = list(leaves(main, root))
    grouped = sections()
    parts = [_INTRODUCTION, _index(grouped, contexts)]
    for title, names in grouped.items():
        parts.append(f"## {title}\n")
        for name in names:
            for context in contexts:
                if context.command_path.split()[1] == name:
                    parts.extend(_section(context))
    return "\n".join(parts).rstrip()


if __name__ == "__main__":
    echo(reference())
