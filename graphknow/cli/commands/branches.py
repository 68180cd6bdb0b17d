"""The commands for branches."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphknow.cli.command import Group, ListsByDefault
from graphknow.cli.output import counted, display, echo
from graphknow.cli.print_table import print_table
from graphknow.cli.records import print_entry

if TYPE_CHECKING:
    from graphknow.model.results.branch import Branch, Diff

section = Group("Try a plan")


@section.group(cls=ListsByDefault)
def branches() -> None:
    """Review, merge and drop branches. Other commands work in one with --branch.

    \b
    Example:
      graphknow retract 3f2a9c1e --branch no-acme
      graphknow branches diff no-acme
    """


def _print_branches(found: list[Branch]) -> None:
    def grants(branch: Branch) -> str:
        return ", ".join(f"{display(agent)} ({level})" for agent, level in branch.grants.items())

    rows = [(each.name, each.creator, each.created_at, each.level, grants(each)) for each in found]
    print_table(("name", "creator", "created", "you may", "granted to"), rows)


@branches.shows("branches.create", omit="branch")
def create(branch: Branch) -> None:
    """Make an empty branch. A write with --branch makes one too.

    \b
    Example:
      graphknow branches create no-acme
    """
    _print_branches([branch])


@branches.shows("branches.list", omit="branch")
def show(found: list[Branch]) -> None:
    """List the open branches that you may read.

    \b
    Example:
      graphknow branches list
    """
    if found:
        _print_branches(found)
    else:
        echo("No branches.")


@branches.shows("branches.get", omit="branch")
def get(branch: Branch) -> None:
    """Show one branch, and who may use it.

    \b
    Example:
      graphknow branches get no-acme
    """
    _print_branches([branch])


@branches.shows("branches.diff", omit="branch")
def diff(changes: Diff) -> None:
    """Show what a branch adds and retires, and what that would taint.

    \b
    Example:
      graphknow branches diff no-acme
    """
    parts = {
        "It adds": changes.added,
        "It retires": changes.retired,
        "That would taint": changes.tainted,
        "It brings back": changes.restored,
    }
    for title, found in parts.items():
        if found:
            echo(f"{title} {counted(len(found), 'record')}:")
            for record in found:
                print_entry(record)
            echo()
    if changes.triples:
        echo(f"It loads {counted(changes.triples, 'triple')}.")
    for clash in changes.clashes:
        echo(f"Clash: {display(clash.id)}: {clash.cause}.")
    if not changes:
        echo(f"{changes.name} changes nothing.")


@branches.shows("branches.merge", omit="branch")
def merge(changes: Diff) -> None:
    """Make all of a branch's changes real, or none of them.

    \b
    Example:
      graphknow branches merge no-acme
    """
    counts = (
        f"{len(changes.added):,} added, {len(changes.retired):,} retired, {len(changes.tainted):,} tainted"
    )
    loaded = f", {counted(changes.triples, 'triple')} loaded" if changes.triples else ""
    echo(f"Merged {changes.name}: {counts}{loaded}.")


@branches.shows("branches.drop", omit="branch")
def drop(branch: Branch) -> None:
    """Discard a branch with its changes.

    \b
    Example:
      graphknow branches drop no-acme
    """
    echo(f"Dropped {branch.name}.")


@branches.shows("branches.grant", omit="branch")
def grant(branch: Branch) -> None:
    """Let an agent read a branch, or write in it too.

    \b
    Example:
      graphknow branches grant no-acme reviewer
    """
    _print_branches([branch])


@branches.shows("branches.revoke", omit="branch")
def revoke(branch: Branch) -> None:
    """Take an agent's grant on a branch away.

    \b
    Example:
      graphknow branches revoke no-acme reviewer
    """
    _print_branches([branch])
