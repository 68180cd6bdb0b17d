"""The commands that run SPARQL, and keep its templates and prefixes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from graphknow.cli import sparql as answers
from graphknow.cli.command import Call, Group, ListsByDefault, parse_pairs
from graphknow.cli.output import display, echo, note, one_line, print_json, stoppable
from graphknow.cli.print_table import print_heading, print_indented, print_table
from graphknow.model.conditions import param_value

if TYPE_CHECKING:
    from graphknow.model.templates import Template


section = Group("Query")


@section.runs("query", omit="base")
@answers.text_options("query")
@answers.format_option
def query(
    call: Call,
    sparql: str | None,
    file: str | None,
    params: dict[str, Any],
    history: bool | None,
    valid_at: str | None,
    scenario: str | None,
    infer: bool | None,
    format: str | None,
) -> None:
    """Answer a SPARQL query from the live data that you may read.

    SPARQL is the query, or the file that holds it. With "-" or nothing, stdin is read. The prefixes gk:,
    type:, entity:, agent:, prov:, rdf:, rdfs:, xsd:, owl: and sh: are declared, and ":" is for fields.
    --json prints W3C SPARQL JSON results.

    \b
    Examples:
      graphknow query 'SELECT (COUNT(*) AS ?n) { ?f gk:payload/:venue "VLDB" }'
      graphknow query 'SELECT ?f { ?f gk:subject ?s }' --param 's=<entity:acme>'
      graphknow query report.rq --format csv --timeout 30
    """
    from graphknow.sparql.results import is_empty

    format = call.format(format)
    text = answers.sparql_from(sparql, file)
    with stoppable():
        answer = call.run(sparql=text)
        hints = call.kg.why_empty(text, params, history=history) if is_empty(answer) else []
        mixed = call.kg.sparql.mixed_scenarios(
            text, params, history=bool(history), valid_at=valid_at, scenario=scenario, infer=infer
        )
    answers.print_answer(answer, format, text)
    if mixed:
        names = ", ".join(map(display, mixed))
        note(f'This aggregate mixes scenarios ({names}). Pass --scenario NAME, or --scenario "" for none.')
    for hint in hints:
        note(hint)


@section.runs("plan", omit="base")
@answers.text_options("query")
def plan(call: Call, sparql: str | None, file: str | None) -> None:
    """Tell which engine would answer a SPARQL query, and why.

    SPARQL is given as for `query`. It is not run.

    \b
    Example:
      graphknow plan 'SELECT (COUNT(*) AS ?n) { ?f gk:payload/:venue ?v }'
    """
    with stoppable():
        chosen = call.run(sparql=answers.sparql_from(sparql, file))
    print_json(chosen) if call.as_json else echo(f"{chosen.engine}, because {one_line(chosen.reason)}.")


@section.runs("templates.run", omit="params", template="[NAME]")
@click.argument(
    "words", metavar="[KEY=VALUE]...", nargs=-1, callback=lambda ctx, param, words: parse_pairs(words, str)
)
@click.option("--list", "explain", is_flag=True, help="Explain the templates, or just NAME.")
@answers.format_option
def run(call: Call, template: str | None, words: dict[str, str], explain: bool, format: str | None) -> None:
    """Run a SPARQL template by name.

    Each KEY=VALUE is bound as a term, never pasted as text. `graphknow templates add` adds your own.

    \b
    Examples:
      graphknow run --list
      graphknow run facts_by_agent agent=planner since=7d
      graphknow run tainted_facts --format csv
    """
    format, known = call.format(format), call.kg.templates
    if explain:
        (print_json if format == "json" else _print_templates)(
            [known.get(template)] if template else known.list()
        )
        return
    if template is None:
        raise click.UsageError("Name a template. `graphknow run --list` explains them.")
    untyped = {each.name for each in known.get(template).parameters if each.kind == "value"}
    params = {key: param_value(word) if key in untyped else word for key, word in words.items()}
    with stoppable():
        answer = call.run(params=params)
    answers.print_answer(answer, format)


def _print_templates(listed: Sequence[Template]) -> None:
    """How each is called, what it answers, and what its parameters mean."""
    for template in listed:
        print_heading(template.usage)
        described = [f"{each.name}: {each.description}" for each in template.parameters if each.description]
        for text in filter(None, (template.purpose, *described)):
            print_indented(text)


@section.group()
def templates() -> None:
    """Keep your own SPARQL templates in the store, for `run`.

    \b
    Examples:
      graphknow templates add low_stock.rq
      graphknow run low_stock below=10
    """


@templates.shows("templates.add", store="created", omit="text", name="--name")
@click.argument("path", metavar="FILE")
def add_template(template: Template) -> None:
    """Add the query in FILE, or replace the template of its name.

    A comment above the query gives its purpose, and a line `# @param NAME KIND description` declares each
    parameter. Only the operator may do this.

    \b
    Examples:
      graphknow templates add low_stock.rq
    """
    echo(f"Added. Call it as: graphknow run {template.usage}")


@templates.shows("templates.list", omit="as_of")
def list_templates(listed: list[Template]) -> None:
    """Explain every template, as `run --list` does.

    \b
    Examples:
      graphknow templates list --json
    """
    _print_templates(listed)


@templates.shows("templates.get", omit="as_of")
def get_template(template: Template) -> None:
    """Print the SPARQL of a template.

    \b
    Examples:
      graphknow templates get lineage > my_lineage.rq
    """
    echo(template.sparql.rstrip())


@templates.shows("templates.remove")
def remove_template(template: Template) -> None:
    """Remove a template that was added to the store.

    \b
    Examples:
      graphknow templates remove low_stock
    """
    echo(f"Removed {template.name}.")


@section.group(cls=ListsByDefault)
def prefixes() -> None:
    """Declare short names for namespaces."""


@prefixes.shows("prefixes.add", store="first write")
def add_prefix(declared: dict[str, str]) -> None:
    """Declare a prefix for queries, writes, output and export.

    \b
    Example:
      graphknow prefixes add ex https://example.org/terms/
    """
    for name, iri in declared.items():
        echo(f"{name}: stands for {iri}")


@prefixes.shows("prefixes.list")
def list_prefixes(known: dict[str, str]) -> None:
    """List the built-in and the declared prefixes.

    \b
    Example:
      graphknow prefixes list
    """
    print_table(("prefix", "namespace"), [(f"{name}:", iri) for name, iri in known.items()])


@prefixes.shows("prefixes.remove")
def remove_prefix(removed: dict[str, str]) -> None:
    """Remove a prefix. What is stored keeps its meaning.

    \b
    Example:
      graphknow prefixes remove ex
    """
    for name, iri in removed.items():
        echo(f"{name}: no longer stands for {iri}")
