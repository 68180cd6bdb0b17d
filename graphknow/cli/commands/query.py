from __future__ import annotations

from typing import Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli import answers, options
from graphknow.cli.output import note
from graphknow.cli.signals import stoppable


@click.command()
@click.argument("sparql", required=False)
@click.option("--file", "-f", metavar="FILE", help="Read the query from this file.")
@answers.param_option
@answers.format_option
@click.option("--history", is_flag=True, help="Include deprecated facts and old versions.")
@options.timeout_option
@options.with_store(as_of=True)
def command(
    kg: KnowledgeGraph,
    sparql: str | None,
    file: str | None,
    params: dict[str, Any],
    format: str | None,
    history: bool,
    timeout: float | None,
    as_json: bool,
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
    format = options.chosen_format(format, as_json)
    text = answers.sparql_from(sparql, file)
    how: dict[str, Any] = {"history": history, "timeout": timeout}
    with stoppable():
        answer = kg.query(text, params, **how)
        hints = kg.why_empty(text, params, history=history) if answers.is_empty(answer) else []
    answers.print_answer(answer, format, text)
    for hint in hints:
        note(hint)
