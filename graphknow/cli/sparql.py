"""SPARQL on the command line: where its text and parameters come from, and how an answer is printed."""

from __future__ import annotations

import os
import re
import sys
from typing import TYPE_CHECKING

import click

from graphknow.cli import command
from graphknow.cli.command import Decorator, parse_pairs
from graphknow.cli.output import echo, note
from graphknow.cli.print_table import print_csv, print_table
from graphknow.formats.files import STDIN, read_text
from graphknow.model import limits
from graphknow.model.conditions import param_value

if TYPE_CHECKING:
    from graphknow.sparql.results import Answer

_SELECT_ALL = re.compile(r"[^{]*?\bSELECT\s*+(?:DISTINCT|REDUCED)?\s*+\*", re.IGNORECASE)
_FILE_NAME = re.compile(r"[^{}<>\n]+\.(rq|ru|sparql|txt)", re.IGNORECASE)


def text_options(what: str) -> Decorator:
    """Adds the SPARQL, --file and --param."""
    text = click.argument("sparql", required=False)
    file = click.option("--file", "-f", metavar="FILE", help=f"Read the {what} from this file.")
    params = click.option(
        "--param",
        "-p",
        "params",
        metavar="NAME=VALUE",
        multiple=True,
        callback=lambda ctx, param, pairs: parse_pairs(pairs, param_value),
        help="Bind ?NAME to a value: JSON if it is JSON, an IRI as `<entity:acme>`, else text. Repeatable.",
    )
    return lambda function: text(file(params(function)))


format_option = command.format_option(
    "table", "json", "csv", "tsv", "turtle", "ntriples", "jsonld", default="table, or turtle for triples"
)


def sparql_from(word: str | None, file: str | None = None) -> str:
    """The text that a command's argument or its --file stands for."""
    if word is not None and file is not None:
        raise click.UsageError("Give the SPARQL or --file, not both.")
    if word is not None and word != STDIN and not _names_file(word):
        return word
    if word is None and file is None and sys.stdin.isatty():
        raise click.UsageError("Give the SPARQL in quotes, name its file, or pipe it in.")
    return read_text(word or file or STDIN, limits.QUERY_LENGTH)


def _names_file(word: str) -> bool:
    # Unlike Path.exists, this takes a word that is too long for a file's name.
    return os.path.exists(word) or bool(_FILE_NAME.fullmatch(word))  # noqa: PTH110


def _columns(variables: list[str], sparql: str) -> list[str]:
    """Oxigraph sorts the variables of SELECT * by name. People expect the order that they wrote."""
    if not _SELECT_ALL.match(sparql):
        return variables
    written = {name: place for place, name in enumerate(dict.fromkeys(re.findall(r"[?$](\w+)", sparql)))}
    return sorted(variables, key=lambda name: written.get(name, len(written)))


def print_answer(answer: Answer, format: str | None = None, sparql: str = "") -> None:
    """Without a `format`, rows come as a table and triples as Turtle."""
    from graphknow.sparql.results import Rows, Triples, serialize

    format = format or ("turtle" if isinstance(answer, Triples) else "table")
    if format not in ("table", "csv", "tsv"):
        echo(serialize(answer, format).decode().removesuffix("\n"))
    elif isinstance(answer, bool):
        echo("true" if answer else "false")
    else:
        headers = (
            _columns(answer.variables, sparql)
            if isinstance(answer, Rows)
            else ["subject", "predicate", "object"]
        )
        rows = (
            ([row[name] for name in headers] for row in answer) if isinstance(answer, Rows) else iter(answer)
        )
        if format != "table":
            print_csv(headers, rows, tabs=format == "tsv")
        elif answer:
            print_table(headers, rows)
        else:
            note("No rows.")
