"""The `graphknow` command: finds the command that was called, and turns failures into exit statuses."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from graphknow.cli.output import note
from graphknow.cli.progress import status_line
from graphknow.errors import GraphknowError, did_you_mean, shown

# The modules of commands/, in the order of the help. A command is looked for in "read" first.
_SECTIONS = (
    "start",
    "write",
    "read",
    "tables",
    "text",
    "query",
    "recall",
    "world",
    "reason",
    "check",
    "trace",
    "weigh",
    "branches",
    "share",
    "keep",
    "connect",
)
_KILLED_BY = 128


def _section(name: str) -> click.Group:
    section: click.Group = import_module(f"{__name__}.commands.{name}").section
    return section


def sections() -> dict[str, list[str]]:
    """The commands under their headings in the help and the reference."""
    return {str(section.name): list(section.commands) for section in map(_section, _SECTIONS)}


class _Commands(click.Group):
    """Imports modules only until it has the command that is called, so that start-up stays short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for names in sections().values() for name in names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        found = (_section(name).commands.get(cmd_name) for name in ("read", *_SECTIONS))
        return next(filter(None, found), None)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if not name.startswith("-") and not ctx.resilient_parsing and not self.get_command(ctx, name):
            ctx.fail(f"No such command {shown(name)}.{did_you_mean(name, self.list_commands(ctx))}")
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and (option := args[0].partition("=")[0]) in ("--store", "--agent", "--json"):
            ctx.fail(f"{option} goes after the command's name: graphknow stats {option} ...")
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in sections().items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (f"{name:10}", found.get_short_help_str(120))
                        for name, found in commands.items()
                        if found
                    ]
                )

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # The process is about to end then, so its last search for garbage would only make it slower.
        atexit.register(gc.freeze)
        # A parent may start us with stdin closed.
        sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> None:
        is_typing = "-" in ctx.args and sys.stdin.isatty()
        try:
            try:
                with nullcontext() if is_typing else status_line.shown():
                    super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except GraphknowError as error:
            note(f"Error: {error}")
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(_KILLED_BY + signal.SIGINT)
        except BrokenPipeError:
            _drop_output()
            ctx.exit(_KILLED_BY + signal.SIGPIPE)
        except OSError as error:
            note(f"Error: {error.filename or 'input or output'}: {error.strerror or error}.")
            _drop_output()
            ctx.exit(1)


def _drop_output() -> None:
    """Python flushes stdout again as it exits, and would report the same failure with a traceback."""
    with suppress(io.UnsupportedOperation):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, name="graphknow", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="graphknow", message="%(package)s %(version)s")
def main() -> None:
    """The knowledge store that a team of AI agents shares: validated facts in, SPARQL out.

    \b
    Examples:
      graphknow demo
      graphknow add facts.jsonl
      graphknow find --type paper --where year=1999
    """
