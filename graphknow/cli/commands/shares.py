from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from graphknow import KnowledgeGraph
from graphknow.cli.options import fields_option, holding_graph_option, with_store
from graphknow.cli.output import display, echo, print_json
from graphknow.cli.tables import print_fields, print_table

if TYPE_CHECKING:
    from graphknow.model.results.sharing import AuditEntry, Share

_iri_option = click.option("--iri", metavar="IRI", help="Only this share, or the shares of this record.")
_party_option = click.option(
    "--with", "party", metavar="AGENT", help="Only those that this agent gave or got."
)


@click.group()
def command() -> None:
    """Lend a fact or document to one agent for a time, with a record of every read.

    \b
    Example:
      graphknow shares create iri://fact/42 --to bob --ttl 10m --agent alice
    """


def _extent(share: Share | AuditEntry) -> str:
    return ", ".join(share.fields) if share.fields else f"({share.form})"


def _print(shares: list[Share]) -> None:
    if not shares:
        echo("No shares.")
        return
    print_table(
        ("share", "of", "from", "to", "fields", "expires", "state"),
        [(s.id, s.iri, s.source_agent, s.target_agent, _extent(s), s.expires_at, s.state) for s in shares],
    )


@command.command()
@click.argument("iri")
@click.option("--to", required=True, multiple=True, metavar="AGENT", help="The receiver.")
@click.option("--ttl", metavar="DURATION", help="How long it lasts: 600, 90m or 7d. Default: 1h.")
@fields_option("Lend only these fields. May be repeated.")
@click.option("--reference", is_flag=True, help="Lend only its id.")
@holding_graph_option
@with_store()
def create(kg: KnowledgeGraph, iri: str, to: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Lend a fact or document from a graph that you may write to.

    \b
    Example:
      graphknow shares create iri://fact/42 --to bob --fields sku,units
    """
    if len(to) > 1:
        raise click.UsageError("--to is given twice. A share is for one agent: create one for each.")
    share = kg.shares.create(iri, to[0], **options)
    print_json(share) if as_json else _print([share])


@command.command()
@click.argument("iri")
@with_store()
def resolve(kg: KnowledgeGraph, iri: str, as_json: bool) -> None:
    """Read what was lent to you, by its id or the share's. The read is recorded.

    \b
    Example:
      graphknow shares resolve iri://fact/42 --agent bob
    """
    lent = kg.shares.resolve(iri)
    if as_json:
        print_json(lent)
    else:
        print_fields(
            (name, getattr(lent, name)) for name in ("id", "type", "producer", "state", "confidence")
        )
        print_json(lent.document)


@command.command()
@click.argument("id", metavar="SHARE")
@with_store()
def revoke(kg: KnowledgeGraph, id: str, as_json: bool) -> None:
    """End a share at once. For its lender and the operator.

    \b
    Example:
      graphknow shares revoke iri://share/0b6f1c1e-52d7-4c55-9d0e-3f1a7c9b2e41
    """
    share = kg.shares.revoke(id)
    print_json(share) if as_json else _print([share])


@command.command("list")
@_iri_option
@_party_option
@click.option("--history", is_flag=True, help="Include the shares that have ended.")
@with_store(as_of=True)
def list_shares(kg: KnowledgeGraph, iri: str | None, party: str | None, history: bool, as_json: bool) -> None:
    """List the shares that you gave or got. Auditors and the operator see all.

    \b
    Example:
      graphknow shares list --agent bob
    """
    (print_json if as_json else _print)(kg.shares.list(iri, party, history=history))


def _detail(entry: AuditEntry) -> str | None:
    if entry.event_type == "Revoked":
        return f"by {display(entry.actor)}"
    if entry.version:
        return f"{_extent(entry)} of version {entry.version}"
    return _extent(entry) if entry.event_type == "Created" else None


@command.command()
@_iri_option
@_party_option
@click.option("--since", metavar="TIME", help="At or after this time: 2027-01-04, or 2h (ago).")
@click.option("--until", metavar="TIME", help="At or before this time.")
@with_store(as_of=True)
def audit(kg: KnowledgeGraph, iri: str | None, party: str | None, as_json: bool, **times: str | None) -> None:
    """Show who lent what to whom, and who read it, oldest first.

    An agent sees the shares that it took part in. Auditors and the operator see all.

    \b
    Example:
      graphknow shares audit --with bob --since 7d
    """
    entries = kg.shares.audit(iri, party, **times)
    if as_json:
        print_json(entries)
    elif entries:
        print_table(
            ("time", "event", "node", "from", "to", "detail"),
            [
                (e.timestamp, e.event_type, e.node_iri, e.source_agent, e.target_agent, _detail(e))
                for e in entries
            ],
        )
    else:
        echo("No audit entries.")
