"""A command is an operation and its rendering. Its arguments and options are read from the method.

    @section.shows("retract")
    def retract(record: Fact) -> None:
        '''The help, with a shell example.'''
        print_outcome(record)

What the method requires becomes an argument, and the rest options. A keyword spells one otherwise:
`storage_layer="--layer"`, or `type="[TYPE]"`. One that is written by hand with click replaces that of its
name. Each value goes to the method if that takes it, and to the function if that names it. A command that
names several methods has the options of them all.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Literal, TypeVar

import click

import graphknow
from graphknow.api.operations import Operation, Parameter, methods
from graphknow.cli.output import print_json, showing_prefixes
from graphknow.errors import Invalid, shown
from graphknow.model.conditions import parse_value, parse_where
from graphknow.model.times import SECOND, parse_duration

T = TypeVar("T")
Function = Callable[..., None]
Decorator = Callable[[Function], Function]
# The store must exist, is made if need be, or is made only if the write succeeds.
Store = Literal["existing", "created", "first write"]

DEFAULT_STORE = ".graphknow"
_AS_OF: dict[str, Any] = {
    "metavar": "TIME",
    "help": "Read what the store knew then: 2027-01-04T10:00Z, or 2h (ago).",
}
_BRANCH: dict[str, Any] = {
    "metavar": "NAME",
    "help": "Work in this branch. A write makes it if there is none.",
}
branch_option = click.option("--branch", **_BRANCH)
as_of_option = click.option("--as-of", **_AS_OF)


class Call:
    """One run of a command. `arguments` are those that were given for its method."""

    def __init__(self, operation: Operation, store: Store, values: dict[str, Any], stack: ExitStack) -> None:
        self.as_json: bool = values["as_json"]
        self.arguments = {
            name: value for name, value in values.items() if value is not None and operation.takes(name)
        }
        self._operation, self._store, self._values, self._stack = operation, store, values, stack
        self._is_remote = values["store"].startswith(("http://", "https://"))

    @cached_property
    def kg(self) -> graphknow.KnowledgeGraph:
        path, agent, as_of = (self._values.get(name) for name in ("store", "acting_agent", "as_of"))
        if self._is_remote:
            kg = self._stack.enter_context(graphknow.connect(str(path)))
            kg = kg if agent is None else kg.as_agent(agent)
        else:
            kg = self._stack.enter_context(
                graphknow.open(path, agent=agent, create=self._store != "existing")
            )
        # Closing may wait for a compaction.
        self._stack.callback(sys.stdout.flush)
        self._stack.enter_context(showing_prefixes(kg.prefixes.list))
        kg = self._in_branch(kg)
        return kg if as_of is None else kg.at(as_of)

    def _in_branch(self, kg: graphknow.KnowledgeGraph) -> graphknow.KnowledgeGraph:
        name = self._values.get("branch")
        writes = self._operation.writes or self._store != "existing"
        return kg if name is None else kg.branch(name, create=writes)

    @property
    def agent(self) -> str | None:
        return self._values["acting_agent"] or None

    @property
    def has_store(self) -> bool:
        return "://" in self._values["store"] or os.path.lexists(os.path.expanduser(self._values["store"]))  # noqa: PTH111

    def arguments_for(self, method: str) -> dict[str, Any]:
        """Those that were given for another method of the command."""
        takes = methods()[method].takes
        return {name: value for name, value in self._values.items() if value is not None and takes(name)}

    def run(self, **changes: Any) -> Any:
        """Calls the method."""

        def work(kg: graphknow.KnowledgeGraph) -> Any:
            return self._operation.call(kg, **self.arguments | changes)

        return self.first_write(work) if self._store == "first write" else work(self.kg)

    def first_write(
        self, work: Callable[[graphknow.KnowledgeGraph], T], may_repeat: Callable[[], bool] = lambda: True
    ) -> T:
        if self._is_remote:
            return work(self.kg)
        from graphknow.api import folders

        return folders.write(
            self._values["store"],
            self._values["acting_agent"],
            lambda kg: work(self._in_branch(kg)),
            may_repeat,
        )

    def format(self, chosen: str | None) -> str | None:
        """That of --format or --json."""
        if self.as_json and chosen not in (None, "json"):
            raise click.UsageError(f"Give --json or --format {chosen}, not both.")
        return "json" if self.as_json else chosen


class Command(click.Command):
    """It reads its method only when it is called or listed, which keeps start-up short."""

    def __init__(
        self, function: Function, method: str, shows: bool, store: Store, omit: str, spelled: dict[str, str]
    ) -> None:
        super().__init__(None, callback=self._run, help=function.__doc__)
        del self.params
        self._method, *self._other_methods = method.split()
        self._function, self._shows = function, shows
        self._store, self._omitted, self._spelled = store, omit.split(), spelled

    @cached_property
    def params(self) -> list[click.Parameter]:  # type: ignore[override]
        operation = methods()[self._method]
        by_hand = getattr(self._function, "__click_params__", [])[::-1]
        taken = {*self._omitted, *(each.name for each in by_hand)}
        others = {
            key: each for name in self._other_methods for key, each in methods()[name].parameters.items()
        }
        derived = [
            _click_parameter(each, self._spelled.get(key))
            for key, each in (operation.parameters | others | operation.parameters).items()
            if key not in taken
        ]
        reads_past = operation.reads and "as_of" not in taken
        shared = [click.Option(["--as-of"], **_AS_OF)] * reads_past
        shared += [click.Option(["--branch"], **_BRANCH)] * ("branch" not in taken)
        return [*derived, *by_hand, *shared, *store_options()]

    def _run(self, **values: Any) -> None:
        code = self._function.__code__
        named = {name: values[name] for name in code.co_varnames[1 : code.co_argcount]}
        with ExitStack() as stack:
            call = Call(methods()[self._method], self._store, values, stack)
            if not self._shows:
                self._function(call, **named)
            elif call.as_json:
                print_json(call.run())
            else:
                self._function(call.run(), **named)


class Group(click.Group):
    """A command is named as its method is, unless it is given a name."""

    def group(self, cls: type[Group] | None = None, **settings: Any) -> Callable[[Function], Group]:  # type: ignore[override]
        declare: Callable[[Function], Group] = super().group(cls=cls or Group, **settings)  # type: ignore[assignment]
        return declare

    def shows(
        self, method: str, command: str = "", /, *, store: Store = "existing", omit: str = "", **spelled: str
    ) -> Decorator:
        """The function prints the method's result for people. With --json, the result is printed as it is."""
        return self._declare(command, method, True, store, omit, spelled)

    def runs(
        self, method: str, command: str = "", /, *, store: Store = "existing", omit: str = "", **spelled: str
    ) -> Decorator:
        """The function gets a `Call`, to run and print in its own way."""
        return self._declare(command, method, False, store, omit, spelled)

    def _declare(
        self, name: str, method: str, shows: bool, store: Store, omit: str, spelled: dict[str, str]
    ) -> Decorator:
        def declare(function: Function) -> Function:
            command = Command(function, method, shows, store, omit, spelled)
            command.name = name or method.rpartition(".")[2].replace("_", "-")
            self.add_command(command)
            return function

        return declare


class ListsByDefault(Group):
    """A group that runs `list` when no subcommand is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        listing = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if listing else args)


def _click_parameter(parameter: Parameter, spelling: str | None) -> click.Parameter:
    key, types, default = parameter.key, parameter.types, parameter.default
    spelling = spelling or (key.upper() if parameter.required else _flag(key))
    is_many = list in types or dict in types
    settings: dict[str, Any] = {"type": _click_type(parameter)}

    def read(ctx: click.Context, param: click.Parameter, given: Any) -> Any:
        try:
            return _value(parameter, given if isinstance(given, tuple) else () if given is None else (given,))
        except Invalid as error:
            if dict not in types:
                raise
            raise click.BadParameter(str(error)) from None

    if not spelling.startswith("-"):
        settings |= {"required": not spelling.startswith("["), "nargs": -1 if is_many else 1}
        return click.Argument(
            [key], metavar=None if parameter.choices else spelling, callback=read, **settings
        )
    if key == "infer":
        # Left out, it is for the policy to say.
        return click.Option(["--infer/--no-infer", key], default=None, help=parameter.help)
    if types == (bool,):
        flags = f"{spelling}/--no-{spelling[2:]}" if default else spelling
        # A flag that was not given is no argument: a filter that is False would count as given.
        return click.Option(
            [flags, key],
            is_flag=True,
            default=bool(default),
            help=parameter.help,
            callback=lambda ctx, param, value: None if value == bool(default) else value,
        )
    help = parameter.help + " Repeatable." * is_many + f" Default: {default}." * (default is not None)
    metavar = "FIELD=VALUE" if dict in types else None if parameter.choices else parameter.metavar
    # What only a request must give, a command may leave to a file.
    settings |= {"required": parameter.required and not parameter.has_default, "metavar": metavar}
    return click.Option([spelling, key], multiple=True, callback=read, help=help, **settings)


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _click_type(parameter: Parameter) -> Any:
    if parameter.choices:
        return click.Choice(parameter.choices, case_sensitive=False)
    if str in parameter.types or parameter.metavar == "DURATION":
        return str
    return float if float in parameter.types else click.IntRange(0) if int in parameter.types else str


def _value(parameter: Parameter, words: tuple[Any, ...]) -> Any:
    if not words:
        return None
    if list in parameter.types:
        return list(words)
    if dict in parameter.types:
        return parse_where(words) if parameter.key == "where" else parse_pairs(words)
    # Left to itself, click keeps the last of a repeated option and drops the others without a word.
    if len(words) > 1:
        raise click.BadParameter("it is given twice. Keep one.")
    is_seconds = parameter.metavar == "DURATION" and str not in parameter.types
    return seconds(words[0], _flag(parameter.key)) if is_seconds else words[0]


def seconds(duration: str, option: str) -> float:
    return parse_duration(duration, option) / SECOND


def parse_pairs(pairs: tuple[str, ...], read: Callable[[str], Any] = parse_value) -> dict[str, Any]:
    """Reads KEY=VALUE words."""
    parsed: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key := key.strip()) or not equals:
            raise click.BadParameter(f"{shown(pair)} is not KEY=VALUE. Write one such as year=1999.")
        if key in parsed:
            raise click.BadParameter(f"{shown(key)} is given twice. Keep one.")
        parsed[key] = read(value)
    return parsed


def not_blank(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    # An unset shell variable must not turn an agent into the operator, or the current folder into a store.
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty. Give a value, or leave the option out.")
    return value


def store_options(default: str = DEFAULT_STORE) -> list[click.Parameter]:
    """--store, --agent and --json, which every command takes."""
    return [
        click.Option(
            ["--store"],
            metavar="DIR",
            envvar="GRAPHKNOW_STORE",
            default=default,
            callback=not_blank,
            help=f"The store's folder, or a server's URL. Default: $GRAPHKNOW_STORE, else {default}.",
        ),
        click.Option(
            ["--agent", "acting_agent"],
            metavar="NAME",
            envvar="GRAPHKNOW_AGENT",
            callback=not_blank,
            help="Act as this agent. Default: $GRAPHKNOW_AGENT, else the operator.",
        ),
        click.Option(["--json", "as_json"], is_flag=True, help="Print JSON."),
    ]


def format_option(*formats: str, default: str | None = None) -> Decorator:
    """Adds --format, which is None when left out. Pass it through `Call.format`."""
    return click.option(
        "--format",
        type=click.Choice(formats, case_sensitive=False),
        metavar="FORMAT",
        help=f"{', '.join(formats[:-1])} or {formats[-1]}. Default: {default or formats[0]}.",
    )


def fields_option(help: str) -> Decorator:
    """Adds --fields, as a list of names or None."""

    def names(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
        return [name.strip() for listed in given for name in listed.split(",")] or None

    return click.option("--fields", "--field", multiple=True, metavar="A,B.C", callback=names, help=help)
