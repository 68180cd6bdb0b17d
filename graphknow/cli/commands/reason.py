"""The commands for rules, and for the reasons behind a triple."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from graphknow.cli import sparql as answers
from graphknow.cli.command import Call, Group, format_option
from graphknow.cli.commands.trace import print_trace
from graphknow.cli.output import counted, echo, note, one_line, print_json
from graphknow.cli.print_table import print_heading, print_indented, print_table

if TYPE_CHECKING:
    from graphknow.api.results import Rule

section = Group("Infer")


@section.runs("why")
@format_option("tree", "json", "mermaid", "dot")
def why(call: Call, format: str | None) -> None:
    """Show the rules and the stored facts behind a triple.

    \b
    Examples:
      graphknow why acme supplies initech
      graphknow why sensor-7 a brick:Sensor --format mermaid
    """
    format = call.format(format)
    proof = call.run()
    print_trace(proof, format, f"It follows by {', '.join(proof.rules)}." if proof.rules else "It is stated.")


@section.group()
def rules() -> None:
    """Say what follows from what.

    \b
    Example:
      graphknow rules add chain 'CONSTRUCT { ?a :supplies ?c } WHERE { ?a :supplies/:supplies ?c }'
    """


@rules.runs("rules.add", store="created")
@click.argument("construct", required=False)
def add(call: Call, construct: str | None) -> None:
    """Add a rule, or replace the one of this name.

    CONSTRUCT is a SPARQL CONSTRUCT query, or the file that holds it. With "-" or nothing, stdin is read.

    \b
    Example:
      graphknow rules add at-risk at_risk.rq
    """
    rule = call.run(construct=answers.sparql_from(construct))
    if call.as_json:
        print_json(rule)
        return
    echo(f"Added the rule {rule.name}.")
    if rule.note:
        note(rule.note)


@rules.shows("rules.list")
def list_rules(listed: list[Rule]) -> None:
    """List the rules, those of shapes files too.

    \b
    Example:
      graphknow rules list
    """
    for rule in listed:
        print_heading(one_line(rule.name))
        for text in filter(None, (rule.construct, rule.refused and f"It does not run, since {rule.refused}")):
            print_indented(text)
    note(f"{counted(len(listed), 'rule')}.")


@rules.shows("rules.inferred")
def inferred(triples: list[tuple[object, object, object]]) -> None:
    """List what is inferred about an entity, and is not stored.

    \b
    Example:
      graphknow rules inferred acme
    """
    print_table(("subject", "predicate", "object"), triples)


@rules.shows("rules.remove")
def remove(rule: Rule) -> None:
    """Remove a rule, and with it its conclusions.

    \b
    Example:
      graphknow rules remove chain
    """
    echo(f"Removed the rule {rule.name}.")
