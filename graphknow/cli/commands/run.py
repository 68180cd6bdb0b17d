from __future__ import annotations

from functools import partial

import click

from graphknow import KnowledgeGraph
from graphknow.cli import answers, options
from graphknow.cli.signals import stoppable
from graphknow.cli.templates import print_templates


@click.command()
@click.argument("name", required=False)
@click.argument("words", metavar="[KEY=VALUE]...", nargs=-1, callback=partial(options.parse_pairs, read=str))
@click.option("--list", "explain", is_flag=True, help="Explain the templates, or just NAME.")
@answers.format_option
@options.timeout_option
@options.with_store(as_of=True)
def command(
    kg: KnowledgeGraph,
    name: str | None,
    words: dict[str, str],
    explain: bool,
    format: str | None,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Run a SPARQL template by name.

    Each KEY=VALUE is bound as a term, never pasted as text. `graphknow templates add` adds your own.

    \b
    Examples:
      graphknow run --list
      graphknow run facts_by_agent agent=planner since=7d
      graphknow run tainted_facts --format csv
    """
    format = options.chosen_format(format, as_json)
    if explain:
        print_templates([kg.templates.get(name)] if name else kg.templates.list(), format == "json")
        return
    if name is None:
        raise click.UsageError("Name a template. `graphknow run --list` explains them.")
    untyped = {each.name for each in kg.templates.get(name).parameters if each.kind == "value"}
    params = {key: answers.param_value(word) if key in untyped else word for key, word in words.items()}
    with stoppable():
        answer = kg.templates.run(name, params, timeout=timeout)
    answers.print_answer(answer, format)
