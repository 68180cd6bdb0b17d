"""The options that commands share, as decorators."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from typing import Any

import click

import graphknow
from graphknow.errors import Invalid, shown
from graphknow.model import jsontext
from graphknow.model.times import SECOND, parse_duration

Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]

DEFAULT_STORE = ".graphknow"


def _not_blank(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    # An unset shell variable must not turn an agent into the operator, or the current folder into a store.
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty. Give a value, or leave the option out.")
    return value


def store_option_with(default: str) -> Decorator:
    return click.option(
        "--store",
        metavar="DIR",
        envvar="GRAPHKNOW_STORE",
        default=default,
        callback=_not_blank,
        help=f"The store. Default: $GRAPHKNOW_STORE, else {default}.",
    )


store_option = store_option_with(DEFAULT_STORE)
agent_option = click.option(
    "--agent",
    metavar="NAME",
    envvar="GRAPHKNOW_AGENT",
    callback=_not_blank,
    help="Act as this agent. Default: $GRAPHKNOW_AGENT, else the operator.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
graph_option = click.option(
    "--graph",
    metavar="NAME",
    help='The graph to write to: a name, an IRI or "private". Default: graph:facts.',
)
holding_graph_option = click.option("--graph", metavar="NAME", help="The graph, if several hold the id.")
draft_option = click.option("--draft", is_flag=True, help="Hide it from other agents until it is published.")
wait_option = click.option(
    "--wait", metavar="DURATION", help="Wait this long, as 30s, for another agent's intent to end."
)
timeout_option = click.option(
    "--timeout",
    metavar="DURATION",
    callback=lambda ctx, param, value: seconds(value, "--timeout"),
    help="Stop after this long: 10 (seconds) or 2m.",
)
_as_of_option = click.option(
    "--as-of", metavar="TIME", help="Read what the store knew then: 2027-01-04T10:00Z, or 2h (ago)."
)


def _decorated(callback: Callback, decorators: Iterable[Decorator]) -> Callback:
    for decorator in reversed(list(decorators)):
        callback = decorator(callback)
    return callback


def store_options(callback: Callback) -> Callback:
    """Adds --store, --agent and --json, for a command that opens the store itself."""
    return _decorated(callback, [store_option, agent_option, json_option])


def fields_option(help: str) -> Decorator:
    """Adds --fields, as a list of names or None."""

    def names(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
        return [name.strip() for listed in given for name in listed.split(",")] or None

    return click.option("--fields", "--field", multiple=True, metavar="A,B.C", callback=names, help=help)


class ListsByDefault(click.Group):
    """A group that runs `list` when no subcommand is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        listing = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if listing else args)


def with_store(*, create: bool = False, as_of: bool = False) -> Decorator:
    """Adds --store, --agent and --json, and calls the command with the open handle and `as_json`.

    `create` is for commands that make sense on a new store. `as_of` adds --as-of.
    """

    def decorate(callback: Callback) -> Callback:
        @wraps(callback)
        def call(store: str, agent: str | None, as_of: str | None = None, **arguments: Any) -> None:
            with graphknow.open(store, agent=agent, create=create) as kg:
                callback(kg if as_of is None else kg.at(as_of), **arguments)
                # Closing may wait for a compaction.
                sys.stdout.flush()

        return _decorated(call, [_as_of_option, store_options] if as_of else [store_options])

    return decorate


def format_option(*formats: str, default: str | None = None) -> Decorator:
    """Adds --format, which is None when left out. Pass it through `chosen_format`."""
    return click.option(
        "--format",
        type=click.Choice(formats, case_sensitive=False),
        metavar="FORMAT",
        help=f"{', '.join(formats[:-1])} or {formats[-1]}. Default: {default or formats[0]}.",
    )


def chosen_format(format: str | None, as_json: bool) -> str | None:
    if as_json and format not in (None, "json"):
        raise click.UsageError(f"Give --json or --format {format}, not both.")
    return "json" if as_json else format


def seconds(duration: str | None, option: str) -> float | None:
    return None if duration is None else parse_duration(duration, option) / SECOND


def parse_value(text: str) -> Any:
    """A value typed in a shell: JSON if it is JSON (1999, true, "1999"), else the text itself."""
    try:
        return jsontext.parse(text)
    except Invalid:
        return text


def parse_pairs(
    ctx: click.Context,
    param: click.Parameter,
    pairs: tuple[str, ...],
    read: Callable[[str], Any] = parse_value,
) -> dict[str, Any]:
    """A click callback that reads repeated KEY=VALUE words."""
    parsed: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key := key.strip()) or not equals:
            raise click.BadParameter(f"{shown(pair)} is not KEY=VALUE. Write one such as year=1999.")
        if key in parsed:
            raise click.BadParameter(f"{shown(key)} is given twice. Keep one.")
        parsed[key] = read(value)
    return parsed


_FILTERS: dict[str, dict[str, Any]] = {
    "type": {"metavar": "TYPE", "help": "Of this type."},
    "producer": {"metavar": "AGENT", "help": "Written by this agent."},
    "subject": {"metavar": "NAME", "help": "About this entity or IRI."},
    "where": {
        "metavar": "FIELD=VALUE",
        "multiple": True,
        "callback": parse_pairs,
        "help": "With this payload value, read as JSON if it is JSON. Repeat for more fields.",
    },
    "since": {"metavar": "TIME", "help": "Stamped at or after this time: 2027-01-04, or 2h (ago)."},
    "until": {"metavar": "TIME", "help": "Stamped at or before this time."},
    "min_confidence": {"metavar": "0..1", "type": float, "help": "At least this confident."},
    "state": {"metavar": "STATE", "help": "draft, open, tested, confirmed or deprecated."},
    "tag": {"metavar": "TAG", "help": "With this tag."},
    "scenario": {"metavar": "NAME", "help": "In this scenario."},
    "geo": {"metavar": "PLACE", "help": "With this place in its geographic scope."},
    "valid_at": {"metavar": "TIME", "help": "Holding in the world at this time."},
    "graph": {"metavar": "NAME", "help": 'In this graph: a name, an IRI or "private".'},
    "history": {"is_flag": True, "help": "Include deprecated facts."},
}


def _once(ctx: click.Context, param: click.Parameter, values: tuple[Any, ...]) -> Any:
    # Left to itself, click keeps the last of a repeated option and drops the others without a word.
    if len(values) > 1:
        raise click.BadParameter("it is given twice. Keep one.")
    return values[0] if values else None


def with_filters(*, without: Collection[str] = ()) -> Decorator:
    """Adds the filters of `find`, and calls the command with those that were given as `filters`."""
    names = [name for name in _FILTERS if name not in without]

    def option(name: str) -> Decorator:
        single = {} if "is_flag" in _FILTERS[name] else {"multiple": True, "callback": _once}
        return click.option("--" + name.replace("_", "-"), **{**single, **_FILTERS[name]})

    def decorate(callback: Callback) -> Callback:
        @wraps(callback)
        def call(*handles: Any, **arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in names}
            filters = {
                name: value
                for name, value in given.items()
                if value is not None and value is not False and value != {}
            }
            callback(*handles, filters=filters, **arguments)

        return _decorated(call, map(option, names))

    return decorate
