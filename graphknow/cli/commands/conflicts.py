from __future__ import annotations

from collections.abc import Sequence

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import with_store
from graphknow.cli.output import counted, display, echo, note, print_json, summary
from graphknow.cli.tables import cut, print_fields, print_heading, print_table
from graphknow.features.evolution.conflicts import STATUSES, Contradiction
from graphknow.model.jsonout import render

_FACTS_SHOWN = 5
_SIDES_SHOWN = 20
_note_option = click.option("--note", "remark", metavar="TEXT", help="Why, for the record.")


def _print(conflict: Contradiction) -> None:
    print_heading(f"{conflict.id}  {conflict.kind}, {conflict.status}")
    print_fields(
        [
            *(("type", conflict.type), ("subject", conflict.subject)),
            *(("key", conflict.key and summary(conflict.key)), ("field", conflict.field)),
            *(("scenario", conflict.scenario), ("lead", f"{conflict.lead:.3f}")),
            *(("winner", conflict.winner), ("picked by" if conflict.picked else "by", conflict.resolved_by)),
            *(("at", conflict.resolved_at), ("note", conflict.note), ("stays open", conflict.why)),
        ]
    )
    echo()
    rows, sides, outvoted = [], conflict.sides[:_SIDES_SHOWN], set(conflict.outvoted)
    for side in sides:
        score = side.score
        parts = score.authority, score.recency, score.corroboration, score.confidence
        rows.append((cut(render(side.value), 200), *(f"{part:.2f}" for part in parts), f"{score.total:.3f}"))
    print_table(("value", "authority", "recency", "corroboration", "confidence", "score"), rows)
    if len(sides) < len(conflict.sides):
        echo(f"and {len(conflict.sides) - len(sides):,} more values (see --json)")
    for side in sides:
        echo(f"\n{cut(render(side.value), 30)}, from {cut(display(side.producers), 40)}")
        lines = [f"{id}{' (outvoted)' * (id in outvoted)}" for id in side.facts[:_FACTS_SHOWN]]
        lines += [f"{id} (supports)" for id in side.supporters[:_FACTS_SHOWN]]
        more = len(side.facts) + len(side.supporters) - len(lines)
        for line in lines + [f"and {more:,} more (see --json)"] * bool(more):
            echo(f"  {line}")


def _show(found: Contradiction | Sequence[Contradiction], as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    for index, conflict in enumerate([found] if isinstance(found, Contradiction) else found):
        if index:
            echo()
        _print(conflict)


@click.group()
def command() -> None:
    """List, resolve and reopen conflicts between facts.

    \b
    Example:
      graphknow conflicts list --type api_limit
    """


@command.command("list")
@click.option("--type", metavar="TYPE", help="With a fact of this type.")
@click.option("--subject", metavar="NAME", help="With a fact about this.")
@click.option("--fact", metavar="ID", help="With this fact.")
@click.option("--status", type=click.Choice(STATUSES), default="open", help="Default: open.")
@click.option("--declared", is_flag=True, help="Leave out the possible ones, which no schema declares.")
@click.option("--limit", type=int, metavar="N", help="At most this many.")
@with_store(as_of=True)
def list_conflicts(
    kg: KnowledgeGraph,
    type: str | None,
    subject: str | None,
    fact: str | None,
    status: str,
    declared: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List conflicts, each with its values from the best down.

    \b
    Example:
      graphknow conflicts list --status all
    """
    found = kg.conflicts.list(type, subject, fact=fact, status=status, possible=not declared, limit=limit)
    if as_json:
        print_json(found)
        return
    for each in found:
        about = summary(each.key) if each.key else display(each.subject)
        print_heading(f"{each.id}  {each.kind}, {each.status}")
        echo(cut("  " + "  ".join(filter(None, (display(each.type), about, display(each.field)))), 80))
        for side in each.sides[:_FACTS_SHOWN]:
            echo(
                cut(
                    f"  {side.score.total:.3f}  {cut(render(side.value), 40)}  ({display(side.producers)})",
                    80,
                )
            )
    note(f"{counted(len(found), 'conflict')}." + " `conflicts get ID` gives the scores." * bool(found))


@command.command("get")
@click.argument("id")
@with_store(as_of=True)
def get(kg: KnowledgeGraph, id: str, as_json: bool) -> None:
    """Show a conflict's sides and their scores.

    \b
    Example:
      graphknow conflicts get conflict:5f0c2a9d41e7b3086c1d
    """
    _show(kg.conflicts.get(id), as_json)


@command.command("resolve")
@click.argument("id", required=False)
@click.option("--winner", metavar="FACT", help="Let this fact win, whatever the scores.")
@_note_option
@with_store()
def resolve(
    kg: KnowledgeGraph, id: str | None, winner: str | None, remark: str | None, as_json: bool
) -> None:
    """Outvote the losers of a conflict, or of all but the possible ones.

    A conflict whose best side leads by too little stays open.

    \b
    Example:
      graphknow conflicts resolve conflict:5f0c2a9d41e7b3086c1d
    """
    if id is not None:
        _show(kg.conflicts.resolve(id, winner, remark), as_json)
        return
    if winner is not None:
        raise click.UsageError("--winner needs the id of a conflict.")
    outcomes = kg.conflicts.resolve(note=remark)
    _show(outcomes, as_json)
    resolved = sum(each.status == "resolved" for each in outcomes)
    note(f"{resolved:,} resolved, {len(outcomes) - resolved:,} left open.")


@command.command("reopen")
@click.argument("id")
@_note_option
@with_store()
def reopen(kg: KnowledgeGraph, id: str, remark: str | None, as_json: bool) -> None:
    """Undo a decision, and bring the outvoted facts back.

    \b
    Example:
      graphknow conflicts reopen conflict:5f0c2a9d41e7b3086c1d
    """
    _show(kg.conflicts.reopen(id, remark), as_json)
