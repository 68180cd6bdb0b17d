"""Prints docs/reference/cli.md, made from the commands' own help: python -m graphknow.cli.reference"""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from graphknow.cli import main, sections
from graphknow.cli.output import echo
from graphknow.model.filters import FILTERS

# An option with its value, and its help.
Row = tuple[str, str]

_ON_ALL = {"store", "acting_agent", "as_json", "branch"}
# An option that this many commands share is described once.
_COMMON = 4
_INTRODUCTION = """\
# Command line

<!-- Generated from the commands' help: python -m graphknow.cli.reference > docs/reference/cli.md -->

Every command takes these options after its name, and `--help`. Only `demo`, `check`, `branches`, `cluster`
and `bus` have no `--branch`.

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


def _options(command: click.Command) -> list[Row]:
    options = (each for each in command.params if isinstance(each, click.Option) and each.name not in _ON_ALL)
    return [row for each in options if (row := each.get_help_record(click.Context(command)))]


def _flag(row: Row) -> str:
    return row[0].split()[0]


def _listed(rows: Iterable[Row]) -> str:
    return ", ".join(f"`{_flag(row)}`" for row in rows)


def _table(rows: Iterable[Row]) -> str:
    lines = ("| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in row)) for row in rows)
    return "\n".join(["| Option | Meaning |", "|---|---|", *lines, ""])


def _repeated(commands: dict[str, click.Command]) -> tuple[list[Row], list[Row]]:
    """The filters, and the other options that many commands describe in the same words."""
    flags = {"--" + name.replace("_", "-") for name in FILTERS}
    filters = [row for row in _options(commands["graphknow find"]) if _flag(row) in flags]
    uses = Counter(row for command in commands.values() for row in _options(command))
    return filters, [row for row, count in uses.most_common() if count >= _COMMON and _flag(row) not in flags]


def _section(context: click.Context, filters: list[Row], common: list[Row]) -> Iterator[str]:
    command = context.command
    yield f"### {context.command_path}\n"
    if (usage := command.collect_usage_pieces(context)) != [command.options_metavar]:
        yield f"`{' '.join([context.command_path, *usage])}`\n"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        if paragraph.startswith("\b"):
            example = inspect.cleandoc("\n" + "\n".join(paragraph.splitlines()[2:]))
            yield f"```sh\n{example}\n```\n"
        else:
            yield paragraph + "\n"
    rows, named = _options(command), []
    if shared := [row for row in common if row in rows]:
        named.append(f"[Common options](#common-options): {_listed(shared)}.")
    lacking = [row for row in filters if row not in rows]
    if len(lacking) < len(filters) / 2:
        named.append(f"It takes the [filters](#filters){f' other than {_listed(lacking)}' * bool(lacking)}.")
        shared += filters
    if own := [row for row in rows if row not in shared]:
        yield _table(own)
    if named:
        yield " ".join(named) + "\n"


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
    filters, common = _repeated({each.command_path: each.command for each in contexts})
    parts = [_INTRODUCTION, _index(grouped, contexts)]
    parts += ["## Common options\n", "Each command below names those that it takes.\n", _table(common)]
    parts += ["## Filters\n", _table(filters)]
    for title, names in grouped.items():
        parts.append(f"## {title}\n")
        for name in names:
            for context in contexts:
                if context.command_path.split()[1] == name:
                    parts.extend(_section(context, filters, common))
    return "\n".join(parts).rstrip()


if __name__ == "__main__":
    echo(reference())
