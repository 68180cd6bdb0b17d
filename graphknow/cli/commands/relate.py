from __future__ import annotations

from typing import Any

import click

from graphknow import Fact, KnowledgeGraph
from graphknow.cli import first_write, options
from graphknow.cli.records import print_outcome


@click.command()
@click.argument("subject")
@click.argument("predicate")
@click.argument("object")
@click.option("--literal", is_flag=True, help="OBJECT is a value, read as JSON if it is JSON, else as text.")
@click.option("--confidence", type=float, metavar="0..1", help="How sure it is. Default: 0.5.")
@click.option("--source", "sources", multiple=True, metavar="ID", help="What it derives from. Repeatable.")
@click.option("--source-kind", metavar="WORD", help="Such as official, measurement or experience.")
@click.option("--supersedes", multiple=True, metavar="ID", help="A fact that it replaces. Repeatable.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="A tag. Repeatable.")
@click.option("--ttl", metavar="DURATION", help="Deprecate it after this long: 90m, 7d.")
@click.option("--valid-from", metavar="TIME", help="When it began to hold in the world.")
@click.option("--valid-to", metavar="TIME", help="When it ends.")
@click.option("--id", "fact_id", metavar="IRI", help="The id of the fact. Default: a new one.")
@options.draft_option
@options.graph_option
@options.wait_option
@options.store_options
def command(object: str, literal: bool, store: str, agent: str | None, as_json: bool, **given: Any) -> None:
    """State a link between two entities, as a fact.

    The triple SUBJECT PREDICATE OBJECT stands in the graph for as long as a live fact asserts it. Each is a
    short name or an IRI.

    \b
    Examples:
      graphknow relate acme supplies warehouse-7 --confidence 0.9
      graphknow relate acme employees 1200 --literal
      graphknow relate --literal -- freezer degrees -18
    """
    value = options.parse_value(object)
    if not literal and isinstance(value, int | float):
        raise click.UsageError(f"{object} may be a value or a name. Add --literal, or write entity:{object}.")
    value = value if literal else object
    fields: dict[str, Any] = {
        name: list(each) if isinstance(each, tuple) else each for name, each in given.items() if each != ()
    }

    def relate(kg: KnowledgeGraph) -> Fact:
        return kg.relate(object=value, literal=literal, **fields)

    print_outcome(first_write.write(store, agent, relate), as_json)
