"""The commands that connect a store to other processes and machines."""

from __future__ import annotations

import logging
import os
import signal
import sys
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

import graphknow
from graphknow.api import folders
from graphknow.cli.command import Call, Decorator, Group, branch_option, not_blank, seconds, store_options
from graphknow.cli.output import counted, display, echo, note, one_line, print_json, print_json_line, summary
from graphknow.cli.print_table import print_fields, print_table
from graphknow.cli.progress import status_line
from graphknow.cli.records import print_entry
from graphknow.errors import GraphknowError, needs_extra
from graphknow.server.settings import MIB, Settings

if TYPE_CHECKING:
    from graphknow.api import results
    from graphknow.model.results.bearer import Token
    from graphknow.model.results.change import Change, NamedSubscription, SetAside


section = Group("Connect")

_DEFAULT = Settings()


@section.command(params=store_options()[:1])
@click.option(
    "--agent",
    metavar="NAME",
    envvar="GRAPHKNOW_AGENT",
    required=True,
    help="The agent that the model acts as. Default: $GRAPHKNOW_AGENT.",
)
@click.option("--timeout", metavar="DURATION", help="Stop a query after this long. Default: 20s.")
@click.option("--json", is_flag=True, expose_value=False, help="Changes nothing: the protocol is JSON.")
@branch_option
def mcp(store: str, agent: str, timeout: str | None, branch: str | None) -> None:
    """Serve the store to an MCP client, on stdin and stdout.

    The client starts this command. It acts as one agent, never as the operator.

    \b
    Example:
      graphknow mcp --agent planner --store ~/kg
    """
    try:
        from graphknow.integrations.mcp.transport import serve_stdio
    except ImportError as error:
        if (error.name or "").partition(".")[0] == "graphknow":
            raise
        raise GraphknowError(needs_extra("mcp", "mcp")) from None
    from graphknow.integrations.mcp.tool import QUERY_SECONDS, Session

    limit = QUERY_SECONDS if timeout is None else min(seconds(timeout, "--timeout"), 2**29)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with graphknow.open(store, agent=agent) as kg:
        waiting = " It waits for an MCP client on stdin. Ctrl-C stops it." if sys.stdin.isatty() else ""
        status_line.stop()
        note(f"Serving {kg.path} as {kg.agent}.{waiting}")
        # A KeyboardInterrupt would wait for the thread that reads stdin. Every answered write is on disk.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        serve_stdio(Session(kg if branch is None else kg.branch(branch), limit))


def _size_option(name: str, default: int, help: str, least: int = 1) -> Decorator:
    return click.option(
        name,
        type=click.IntRange(least, 2**30),
        metavar="MIB",
        default=default // MIB,
        callback=lambda ctx, param, value: value * MIB,
        help=f"{help} Default: {default // MIB}.",
    )


def _time_option(name: str, default: float, help: str) -> Decorator:
    return click.option(
        name,
        metavar="DURATION",
        default=f"{default:g}s",
        callback=lambda ctx, param, value: min(seconds(value, name), 2**29),
        help=f"{help} Default: {default:g}s.",
    )


@section.command(params=store_options())
@click.option(
    "--host",
    metavar="ADDRESS",
    default=_DEFAULT.host,
    callback=not_blank,
    help=f"Listen here. Default: {_DEFAULT.host}.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    default=_DEFAULT.port,
    help=f"0 takes any free one. Default: {_DEFAULT.port}.",
)
@click.option(
    "--allow-host", "allowed_hosts", metavar="NAME", multiple=True, help="Answer to this host name too."
)
@click.option(
    "--allow-origin",
    "allowed_origins",
    metavar="URL",
    multiple=True,
    help="Let the pages of this origin call the server, with a token. Repeatable.",
)
@click.option(
    "--workers",
    type=click.IntRange(2, 256),
    metavar="N",
    default=_DEFAULT.workers,
    help="The queries that run at once. Default: one for each core, and at least 4.",
)
@_time_option("--timeout", _DEFAULT.timeout, "Stop a query after this long.")
@_size_option("--memory", _DEFAULT.memory, "Stop a query whose process needs more.", 256)
@_size_option("--max-result", _DEFAULT.max_result, "Refuse a larger answer.")
@_size_option("--max-body", _DEFAULT.max_body, "Refuse a larger request.")
@_time_option("--drain", _DEFAULT.drain, "When told to stop, wait this long for requests to end.")
@branch_option
def serve(store: str, acting_agent: str | None, as_json: bool, **settings: Any) -> None:
    """Serve the store over HTTP: SPARQL, JSON routes, MCP and the fact browser.

    It prints a link that signs the operator in. Every other client needs a token.

    \b
    Example:
      graphknow serve --port 8080
    """
    from importlib.util import find_spec

    if not all(map(find_spec, ("mcp", "msgspec", "starlette", "uvicorn"))):
        raise GraphknowError(needs_extra("serve", "server"))
    with graphknow.open(store, agent=acting_agent) as kg:
        if settings["branch"] is not None:
            settings["branch"] = kg.branches.create(settings["branch"]).full_name
        _serve(kg, Settings(**settings), as_json)


def _serve(kg: graphknow.KnowledgeGraph, settings: Settings, as_json: bool) -> None:
    from graphknow.server.process import Server

    def ready() -> None:
        status_line.stop()
        if as_json:
            print_json_line({"url": server.url, "sign_in": server.sign_in_link})
            return
        note(f"Serving {kg.path} at {server.url}, with SPARQL at /sparql. Ctrl-C stops it.")
        note("Open this link to sign in as the operator. It works while the server runs.")
        echo(server.sign_in_link)
        sys.stdout.flush()

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    server = Server(kg, settings, ready)
    # Once it has drained, uvicorn raises the signal again, which would end the process with the store open.
    signal.signal(signal.SIGTERM, server.handle_exit)
    server.run()
    if server.has_calls_running:
        # Python would wait for their threads. A store loses nothing when a process is killed.
        os._exit(0)


@section.group()
def tokens() -> None:
    """Make, list and revoke the tokens that `graphknow serve` asks for.

    \b
    Example:
      TOKEN=$(graphknow tokens create planner --ttl 7d)
    """


def _holder(token: Token) -> str:
    return display(token.agent) or "the operator"


def _print_tokens(tokens: list[Token]) -> None:
    if tokens:
        rows = [(t.id, _holder(t), t.created_at, t.expires_at, t.state) for t in tokens]
        print_table(("id", "for", "created", "expires", "state"), rows)
    else:
        echo("No tokens.")


@tokens.shows("tokens.create", store="created", agent="[AGENT]")
def create(token: Token) -> None:
    """Print a token that acts as this agent. The store keeps only its hash.

    \b
    Example:
      TOKEN=$(graphknow tokens create planner --ttl 7d)
    """
    echo(token.secret or "")
    note(f"Token {token.id} is for {_holder(token)}, until {display(token.expires_at)}.")


@tokens.shows("tokens.list", agent="[AGENT]")
def list_tokens(listed: list[Token]) -> None:
    """List the active tokens, or those of one agent. An agent sees only its own.

    \b
    Example:
      graphknow tokens list planner
    """
    _print_tokens(listed)


@tokens.shows("tokens.revoke")
def revoke(token: Token) -> None:
    """End a token at once, with its streams. ID is its id, or the token itself.

    \b
    Example:
      graphknow tokens revoke 5c1d0e7a9b3f2468
    """
    _print_tokens([token])


@section.runs("subscribe", "watch", omit="as_of")
@click.option("--name", metavar="NAME", help="Remember the position under this name, and continue from it.")
@click.option("--limit", type=click.IntRange(0, 2**60), metavar="N", help="Stop after this many changes.")
def watch(call: Call, limit: int | None) -> None:
    """Print facts as they arrive, expire, are retired or are tainted.

    With --json, each change is one line. With --name, a change counts as handled once it is printed.

    \b
    Examples:
      graphknow watch --type stock --where sku=A-1
      graphknow watch --name mailer --timeout 0 --json
    """
    # A closed pipe or a full disk is no fault of the change, so none is ever set aside.
    with call.run(attempts=sys.maxsize) as changes:
        status_line.stop()
        if sys.stderr.isatty():
            note("Watching. Ctrl-C stops.")
        before = signal.signal(signal.SIGTERM, lambda *_: changes.stop())
        try:
            for change in islice(changes, limit):
                (print_json_line if call.as_json else _print_change)(change)
                changes.done()
        finally:
            signal.signal(signal.SIGTERM, before)


def _print_change(change: Change) -> None:
    echo(f"{display(change.time)}  {change.kind}")
    print_entry(change.fact)
    echo()
    sys.stdout.flush()


@section.group()
def subscriptions() -> None:
    """List and remove named subscriptions, and retry what they have set aside.

    \b
    Example:
      graphknow subscriptions retry forecasts --agent analyst
    """


@subscriptions.shows("subscriptions.list")
def list_subscriptions(found: list[NamedSubscription]) -> None:
    """List the named subscriptions, and how many changes wait for each. An agent sees only its own.

    \b
    Example:
      graphknow subscriptions list
    """
    if found:
        print_table(("name", "of", "waiting", "set aside", "filters"), map(_row, found))
    else:
        echo("No named subscriptions.")


def _row(each: NamedSubscription) -> tuple[object, ...]:
    from graphknow.model.results.change import MOST_COUNTED

    waiting = f"{each.waiting:,}" + "+" * (each.waiting >= MOST_COUNTED)
    return each.name, each.agent or "the operator", waiting, each.set_aside, summary(each.filters)


@subscriptions.shows("subscriptions.set_aside", name="[NAME]")
def set_aside(found: list[SetAside]) -> None:
    """List the changes whose handler kept failing: of one subscription, or of all.

    \b
    Example:
      graphknow subscriptions set-aside forecasts --agent analyst
    """
    if not found:
        echo("Nothing is set aside.")
    for each in found:
        retry = ", waiting for a retry" * each.retrying
        fields = {
            "key": each.key,
            "in": f"{each.subscription}, of {display(each.agent) or 'the operator'}",
            each.kind: each.fact.id,
            "set aside": f"{display(each.set_aside_at)}, after {counted(each.attempts, 'attempt')}{retry}",
            "error": one_line(each.error or "none was reported: the handler died, or left its loop"),
        }
        print_fields(fields.items())
        echo()


@subscriptions.shows("subscriptions.retry", key="[KEY]")
def retry(count: int) -> None:
    """Deliver the set-aside changes again, or only the one with this KEY or fact id.

    \b
    Example:
      graphknow subscriptions retry forecasts --agent analyst
    """
    echo(f"{counted(count, 'change')} will be delivered again.")


@subscriptions.shows("subscriptions.dismiss", key="[KEY]")
def dismiss(count: int) -> None:
    """Discard the set-aside changes, or only the one with this KEY or fact id.

    \b
    Example:
      graphknow subscriptions dismiss forecasts iri://stock/7 --agent analyst
    """
    echo(f"Dismissed {counted(count, 'change')}.")


@subscriptions.runs("subscriptions.remove")
def remove(call: Call, name: str) -> None:
    """Delete a subscription, with its position and its set-aside changes.

    \b
    Example:
      graphknow subscriptions remove forecasts --agent analyst
    """
    call.run()
    print_json({"removed": name}) if call.as_json else echo(f"Removed {name}.")


@section.group()
def cluster() -> None:
    """Share one store between machines, through a stream on NATS JetStream.

    Each machine keeps a replica, which every other command then uses like any store. A password goes in
    $GRAPHKNOW_NATS_AUTH, as user:password or a token.

    \b
    Example:
      graphknow cluster join nats://localhost:4222/team
    """


def _print_status(found: results.ClusterStatus) -> None:
    echo(f"A replica of {found.log}, with {counted(found.events, 'event')}.")
    echo(f"Hash: {found.hash}")
    if found.servers:
        print_table(("server", "state"), [(server.name, server.state) for server in found.servers])


@cluster.command(params=store_options())
@click.argument("address")
def join(address: str, store: str, acting_agent: str | None, as_json: bool) -> None:
    """Make the store a replica of a stream.

    A new folder is filled from the stream, and a backup catches up with it. If the stream is new, it
    starts with all that the store holds. Stop the processes that use the store first.

    \b
    Example:
      graphknow cluster join nats://n1,n2,n3/team --store ./kg
    """
    (print_json if as_json else _print_status)(folders.join_cluster(store, address, acting_agent))


@cluster.command(params=store_options())
def status(store: str, acting_agent: str | None, as_json: bool) -> None:
    """Update the replica, and show its stream, its last event's hash and its servers.

    \b
    Example:
      graphknow cluster status
    """
    (print_json if as_json else _print_status)(folders.cluster_status(store, acting_agent))


@cluster.command(params=store_options())
def leave(store: str, acting_agent: str | None, as_json: bool) -> None:
    """Turn a replica into a local store, with the data that it has now.

    It needs no broker, and changes nothing there. Once the store has been written to, it cannot join the
    same stream again.

    \b
    Example:
      graphknow cluster leave --store ./kg
    """
    address = folders.leave_cluster(store, acting_agent)
    print_json({"left": address}) if as_json else echo(f"Left {address}. The store is now on its own.")


@section.command(params=store_options())
@click.argument("address", required=False)
def bus(address: str | None, store: str, acting_agent: str | None, as_json: bool) -> None:
    """Take facts from NATS, and announce there what changes in the common graph.

    With the ADDRESS nats://host/NAME, an agent publishes each fact as JSON on graphknow.NAME.in.AGENT.
    What is stored is announced on graphknow.NAME.facts.TYPE, and what is refused goes to
    graphknow.NAME.dead.AGENT with the reason. A replica needs no ADDRESS.

    \b
    Example:
      graphknow bus nats://localhost:4222/team
    """
    from graphknow.integrations.gateway import Gateway

    with (
        graphknow.open(store, agent=acting_agent) as kg,
        Gateway(kg, address, lambda line: note(one_line(line))) as gateway,
    ):
        status_line.stop()
        subject = gateway.address.subject
        subjects = {"in": subject("in", "AGENT"), "facts": subject("facts", "TYPE")}
        before = signal.signal(signal.SIGTERM, lambda *_: gateway.stop())
        try:
            if as_json:
                print_json_line({"bus": str(gateway.address), **subjects, "dead": subject("dead", "AGENT")})
            else:
                echo(f"Taking facts from {subjects['in']} on {gateway.address}. Ctrl-C stops.")
            sys.stdout.flush()
            gateway.run()
        finally:
            signal.signal(signal.SIGTERM, before)
