"""The commands for feedback, conflicts, belief and health."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow.cli.command import Call, Group
from graphknow.cli.output import counted, display, echo, note, one_line, print_json, summary
from graphknow.cli.print_table import cut, print_fields, print_heading, print_indented, print_table
from graphknow.cli.progress import status_line
from graphknow.errors import GraphknowError, Invalid
from graphknow.model.fields import leaves
from graphknow.model.jsonout import render
from graphknow.model.times import SECOND, length_text

if TYPE_CHECKING:
    from graphknow.api import results
    from graphknow.model.policy import Policy


section = Group("Weigh")

_FACTS_SHOWN = 5
_SIDES_SHOWN = 20
_RIVALS_SHOWN = 3
_INDENT = 11


@section.shows("feedback")
def feedback(given: results.Feedback) -> None:
    """Report whether a fact was right, which changes its confidence.

    Each agent's feedback of one kind counts once. A producer cannot raise the confidence of its own record.

    \b
    Example:
      graphknow feedback iri://fact/42 verified --note "Recounted" --agent qa
    """
    if given.counted:
        echo(f"Confidence {given.before:g} → {given.confidence:g}; {given.state}.")
    else:
        echo(f"Noted, but {given.why}.\nConfidence stays {given.confidence:g}; {given.state}.")


@section.shows("explain")
def explain(told: results.Explanation) -> None:
    """Show each step that led to a fact's confidence and state.

    \b
    Example:
      graphknow explain iri://fact/42
    """
    state = f"{told.state} ({told.reason})" if told.reason else told.state
    now = ("confidence", told.confidence), ("state", state), ("next decay", told.next_decay)
    print_fields([("id", told.id), *now])
    echo()
    print_table(
        ("time", "change", "to", "what happened"),
        (
            (step.time, f"{step.change:+g}" if step.change else "", step.confidence, _told(step))
            for step in told.steps
        ),
    )
    if links := [(step.event, link) for step in told.steps for link in step.evidence]:
        echo()
        print_table(("step", "evidence"), links)


def _told(step: results.Step) -> str:
    what = f"{step.event} ({display(step.agent)})" if step.agent else step.event
    return "; ".join(filter(None, (what, step.why, step.note)))


@section.group()
def conflicts() -> None:
    """List, resolve and reopen conflicts between facts.

    \b
    Example:
      graphknow conflicts list --type api_limit
    """


def _print_conflict(conflict: results.Contradiction) -> None:
    print_heading(f"{conflict.id}  {conflict.kind}, {conflict.status}")
    fields = {
        "type": conflict.type,
        "subject": conflict.subject,
        "key": conflict.key and summary(conflict.key),
        "field": conflict.field,
        "scenario": conflict.scenario,
        "lead": f"{conflict.lead:.3f} ({conflict.min_lead:g} is needed)",
        "winner": conflict.winner,
        "picked by" if conflict.picked else "by": conflict.resolved_by,
        "at": conflict.resolved_at,
        "note": conflict.note,
        "stays open": conflict.why,
    }
    print_fields(fields.items())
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


@conflicts.shows("conflicts.list")
@click.option(
    "--declared",
    "possible",
    is_flag=True,
    callback=lambda ctx, param, declared: not declared,
    help="Leave out the possible ones, which no schema declares.",
)
def list_conflicts(found: list[results.Contradiction]) -> None:
    """List conflicts, each with its best value first.

    \b
    Example:
      graphknow conflicts list --status all
    """
    for each in found:
        about = summary(each.key) if each.key else display(each.subject)
        print_heading(f"{each.id}  {each.kind}, {each.status}")
        echo(cut("  " + "  ".join(filter(None, (display(each.type), about, display(each.field)))), 80))
        for side in each.sides[:_FACTS_SHOWN]:
            line = f"  {side.score.total:.3f}  {cut(render(side.value), 40)}  ({display(side.producers)})"
            echo(cut(line, 80))
    note(f"{counted(len(found), 'conflict')}." + " `conflicts get ID` gives the scores." * bool(found))


@conflicts.shows("conflicts.get")
def get_conflict(conflict: results.Contradiction) -> None:
    """Show a conflict's sides and their scores.

    \b
    Example:
      graphknow conflicts get conflict:5f0c2a9d41e7b3086c1d
    """
    _print_conflict(conflict)


@conflicts.runs("conflicts.resolve", id="[ID]")
def resolve(call: Call, id: str | None, winner: str | None) -> None:
    """Resolve a conflict, and deprecate the facts that lose.

    Without ID, it tries every conflict except those of the kind "possible". If the best side's lead is too
    small, the conflict stays open.

    \b
    Example:
      graphknow conflicts resolve conflict:5f0c2a9d41e7b3086c1d
    """
    if id is not None:
        (print_json if call.as_json else _print_conflict)(call.run())
        return
    if winner is not None:
        raise click.UsageError("--winner needs the id of a conflict.")
    outcomes = call.run(progress=status_line.bar("Resolving"))
    if call.as_json:
        print_json(outcomes)
    for index, conflict in enumerate(() if call.as_json else outcomes):
        if index:
            echo()
        _print_conflict(conflict)
    resolved = sum(each.status == "resolved" for each in outcomes)
    note(f"{resolved:,} resolved, {len(outcomes) - resolved:,} left open.")


@conflicts.shows("conflicts.reopen")
def reopen(conflict: results.Contradiction) -> None:
    """Undo a decision, and bring the outvoted facts back.

    \b
    Example:
      graphknow conflicts reopen conflict:5f0c2a9d41e7b3086c1d
    """
    _print_conflict(conflict)


@section.runs("believe")
@click.option("--evidence", is_flag=True, help="Show how each fact counts. --subject implies this.")
def believe(
    call: Call, type: str, field: str, subject: str | None, method: str | None, evidence: bool
) -> None:
    """Give the most probable value of a field, for each subject.

    \b
    Example:
      graphknow believe api_limit limit --subject orders-api
    """
    beliefs = call.run()
    if call.as_json:
        print_json(beliefs)
        return
    if beliefs:
        headers = ["about", field, "probability", "voices", "rivals"]
        print_table(headers + ["conflict"] * (method == "dempster-shafer"), map(_row, beliefs))
    else:
        note("\n".join(["Nothing found.", *call.kg.why_empty(type=type, subject=subject, where={field: 0})]))
    for belief in beliefs if evidence or subject else ():
        _print_evidence(belief)
    _print_remarks(beliefs)


def _about(belief: results.Belief) -> str:
    about = summary(belief.key) if belief.key else display(belief.subject)
    scope = ", ".join(filter(None, (belief.scenario, *belief.places)))
    return f"{about} ({scope})" if scope else about


def _row(belief: results.Belief) -> list[object]:
    rivals = [f"{render(rival.value)} ({rival.probability:.2f})" for rival in belief.rivals[:_RIVALS_SHOWN]]
    rivals += ["…"] * (len(belief.rivals) > _RIVALS_SHOWN)
    row = [_about(belief), render(belief.value), f"{belief.probability:.3f}", belief.voices, rivals]
    return row if belief.conflict is None else [*row, f"{belief.conflict:.3f}"]


def _print_evidence(belief: results.Belief) -> None:
    echo(f"\n{display(_about(belief))}")
    for each in belief.evidence:
        weight = f"counted as {each.counted_as}" if each.counted_as else f"reliability {each.reliability:.2f}"
        echo(f"  {render(each.value)} from {display(each.producer)}, {weight}\n    {each.id}")


def _print_remarks(beliefs: results.Beliefs) -> None:
    if beliefs.left_out:
        note(f"Left out {counted(beliefs.left_out, 'fact')} valid at another time: see --valid-at.")
    if beliefs.ungrouped:
        note(f"Left out {counted(beliefs.ungrouped, 'fact')} with neither a subject nor a key.")
    age = beliefs.calibration_age_seconds
    if age is None:
        note("Not calibrated: run `graphknow calibrate` to weigh agents by their record.")
    else:
        note(f"Calibrated {length_text(round(age * SECOND))} ago.")


@section.runs("calibrate")
@click.option("--truth", metavar="FILE", help='Known answers: facts, or one object {"subject": answer}.')
def calibrate(call: Call, truth: str | None) -> None:
    """Learn how far to trust each agent.

    Claims are graded by known answers, by feedback, and otherwise by agreement.

    \b
    Example:
      graphknow calibrate --truth answers.jsonl
    """
    learnt = _calibrated(call, truth)
    if call.as_json:
        print_json(learnt)
        return
    ranked = sorted(learnt.agents.items(), key=lambda pair: -pair[1].accuracy)
    if ranked:
        print_table(
            ("agent", "accuracy", "by answers", "by feedback", "by agreement"),
            (
                (name, f"{one.accuracy:.3f}", one.benchmarks, one.feedback, one.agreement)
                for name, one in ranked
            ),
        )
    else:
        note("Nothing to learn from yet: no known answers, no feedback, and too little to compare.")
    if learnt.unmatched:
        note(f"No fact speaks of {counted(learnt.unmatched, 'known answer')}.")
    if learnt.elsewhere:
        note(f"Not learnt from: {cut(display(learnt.elsewhere), 48)}. See --graph.")


def _calibrated(call: Call, path: str | None) -> results.Calibration:
    from graphknow.formats.jsonfiles import read_records

    known = list(read_records(path)) if path is not None else []
    if path is not None and not known:
        raise Invalid(f"{path}: the file holds no answers. Fill it, or leave out --truth.")
    for each in known:
        if isinstance(each.value, GraphknowError):
            raise each.place.blame(each.value)
    truth = [each.value for each in known]
    by_subject = len(truth) == 1 and isinstance(truth[0], dict) and "payload" not in truth[0]
    try:
        learnt: results.Calibration = call.run(truth=truth[0] if by_subject else truth)
    except GraphknowError as error:
        if error.position is None:
            raise
        raise known[0 if by_subject else error.position].place.blame(error) from None
    return learnt


@section.group()
def policy() -> None:
    """Show or change the numbers behind confidence and health.

    \b
    Example:
      graphknow policy set decay_days=90
    """


def _print_policy(held: Policy) -> None:
    settings = held.to_json()
    print_fields(leaves(settings | {"no_decay": ", ".join(settings["no_decay"]) or "(no type)"}))


@policy.shows("policy.get")
def get_policy(held: Policy) -> None:
    """Show the policy.

    \b
    Example:
      graphknow policy get
    """
    _print_policy(held)


@policy.shows("policy.set", store="created", changes="NAME=VALUE...")
def set_policy(held: Policy) -> None:
    """Change settings, and keep the others.

    \b
    Example:
      graphknow policy set authority.vendor=0.6 'no_decay=["paper", "law"]'
    """
    _print_policy(held)


def _known_check(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    if name is None:
        return None
    from graphknow.api.results import HEALTH_CHECKS

    return click.Choice(HEALTH_CHECKS).convert(name, param, ctx)


@section.runs("health")
@click.option("--strict", is_flag=True, help="Exit with status 1 if a check fails.")
@click.option("--offenders", metavar="CHECK", callback=_known_check, help="List what makes this check fail.")
def health(call: Call, strict: bool, offenders: str | None) -> None:
    """Measure duplicates, conflicts, confidence, gaps and silence.

    \b
    Example:
      graphknow health --strict
    """
    found = call.run()
    if offenders:
        _print_offenders(found, offenders, call.as_json)
    elif call.as_json:
        print_json(found)
    else:
        for check in found.checks:
            _print_check(check)
        unchecked = sum(check.value is None for check in found.checks)
        echo(f"\n{counted(found.facts, 'fact')}: {len(found.failing):,} failing, {unchecked:,} unchecked.")
    if strict and not found.ok:
        raise click.exceptions.Exit(1)


def _figure(check: results.Check, number: float) -> str:
    if check.name == "silent":
        return f"{round(number, 2):,g} intervals"
    return f"{number:.3g}" if check.name == "confidence" else f"{100 * number:.3g}%"


def _print_check(check: results.Check) -> None:
    line = f"{check.status:{_INDENT}}{check.name}"
    if check.value is not None:
        line += f" {_figure(check, check.value)} (should be {check.bound} {_figure(check, check.limit)})"
    click.secho(line, fg={"ok": "green", "failing": "red"}.get(check.status, "yellow"))
    for text in filter(None, (check.detail, check.command and f"List them: {check.command}")):
        print_indented(text, _INDENT)


def _print_offenders(health: results.Health, name: str, as_json: bool) -> None:
    checks = [check for check in health.failing if check.name == name]
    if as_json:
        print_json([check.to_json() | {"offenders": check.offenders} for check in checks])
        return
    for check in checks:
        echo(f"# {one_line(check.detail)}")
        for id in check.offenders:
            echo(display(id))
