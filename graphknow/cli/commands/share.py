"""The commands for graphs, agents, shares and intents."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphknow import Document, Fact
from graphknow.cli.command import Group, ListsByDefault, fields_option
from graphknow.cli.output import counted, display, echo, note, print_json
from graphknow.cli.print_table import print_fields, print_table

if TYPE_CHECKING:
    from graphknow.api import results
    from graphknow.model.results.rdf_change import Dropped
    from graphknow.model.results.sharing import Agent, AuditEntry, Graph, Share


section = Group("Share")


@section.group()
def graphs() -> None:
    """List graphs, and say who may read and write them.

    \b
    Example:
      graphknow graphs grant finance analyst read
    """


def _print_graphs(graphs: list[Graph]) -> None:
    def grants(graph: Graph) -> list[str]:
        return [f"{display(agent)} ({level})" for agent, level in (graph.grants or {}).items()]

    rows = [(graph.iri, graph.access, graph.creator, grants(graph)) for graph in graphs]
    print_table(("graph", "you may", "creator", "grants"), rows)


@graphs.shows("graphs.list")
def list_graphs(listed: list[Graph]) -> None:
    """List the graphs that you may read. `graphknow stats` counts what is in them.

    \b
    Example:
      graphknow graphs list --agent analyst
    """
    _print_graphs(listed)


@graphs.shows("graphs.grant", store="created", level="[LEVEL]")
def grant(graph: Graph) -> None:
    """Let an agent read a graph or write to it. The agent '*' means every agent.

    For the graph's creator and the operator. The level, read by default, replaces the agent's earlier one.
    A graph that does not exist yet becomes yours.

    \b
    Example:
      graphknow graphs grant finance analyst write
    """
    _print_graphs([graph])


@graphs.shows("graphs.revoke", level="[LEVEL]")
def revoke_grant(graph: Graph) -> None:
    """Remove a grant. With the level write, the agent can still read.

    If the agent can no longer write to the graph, its shares and intents in that graph end.

    \b
    Example:
      graphknow graphs revoke finance analyst
    """
    _print_graphs([graph])


@graphs.shows("graphs.drop")
def drop(dropped: Dropped) -> None:
    """Remove the RDF that was loaded into a graph. Its facts and documents stay.

    \b
    Example:
      graphknow graphs drop schemaorg
    """
    echo(f"Dropped {counted(dropped.removed, 'triple')} from {dropped.graph}.")
    if dropped.kept:
        kept = counted(dropped.kept, "fact or document stays", "facts and documents stay")
        note(f"{kept}: retire them with `graphknow retract`.")


@section.group()
def agents() -> None:
    """Keep each agent's description and role. An agent needs no registration to work.

    \b
    Example:
      graphknow agents add compliance --role auditor
    """


def _print_agents(agents: list[Agent]) -> None:
    if agents:
        print_table(("agent", "role", "description"), [(a.iri, a.role, a.description) for a in agents])
    else:
        echo("No agent is registered.")


@agents.shows("agents.list")
def list_agents(listed: list[Agent]) -> None:
    """List the registered agents.

    \b
    Example:
      graphknow agents list
    """
    _print_agents(listed)


@agents.shows("agents.add", store="created")
def add_agent(agent: Agent) -> None:
    """Register an agent, or change its entry. An omitted option keeps its value.

    An auditor reads the registry and the sharing audit, and an arbiter resolves conflicts. An agent can
    change its own description. Only the operator can change anything else.

    \b
    Example:
      graphknow agents add judge --role arbiter --description "Settles disputes"
    """
    _print_agents([agent])


@section.group()
def shares() -> None:
    """Share a record with one agent for a limited time, and audit every read.

    \b
    Example:
      graphknow shares create iri://fact/42 --to bob --ttl 10m --agent alice
    """


def _extent(share: Share | AuditEntry) -> str:
    return ", ".join(share.fields) if share.fields else f"({share.form})"


def _print_shares(shares: list[Share]) -> None:
    if not shares:
        echo("No shares.")
        return
    print_table(
        ("share", "of", "from", "to", "fields", "expires", "state"),
        [(s.id, s.iri, s.source_agent, s.target_agent, _extent(s), s.expires_at, s.state) for s in shares],
    )


@shares.shows("shares.create", to="--to")
@fields_option("Lend only these fields. May be repeated.")
def create(share: Share) -> None:
    """Share a fact or document from a graph that you may write to.

    \b
    Example:
      graphknow shares create iri://fact/42 --to bob --fields sku,units
    """
    _print_shares([share])


@shares.shows("shares.resolve")
def resolve(lent: Fact | Document) -> None:
    """Read a record that was shared with you, by its id or the share's id. The read is audited.

    \b
    Example:
      graphknow shares resolve iri://fact/42 --agent bob
    """
    print_fields((name, getattr(lent, name)) for name in ("id", "type", "producer", "state", "confidence"))
    print_json(lent.document)


@shares.shows("shares.revoke", id="SHARE")
def revoke_share(share: Share) -> None:
    """End a share immediately. Only the operator or the agent that gave it can do this.

    \b
    Example:
      graphknow shares revoke iri://share/0b6f1c1e-52d7-4c55-9d0e-3f1a7c9b2e41
    """
    _print_shares([share])


@shares.shows("shares.list", agent="--with")
def list_shares(listed: list[Share]) -> None:
    """List the shares that you gave or got. Auditors and the operator see all.

    \b
    Example:
      graphknow shares list --agent bob
    """
    _print_shares(listed)


@shares.shows("shares.audit", agent="--with")
def audit(entries: list[AuditEntry]) -> None:
    """Show who shared what with whom, and who read it, oldest first.

    An agent sees the shares that it took part in. Auditors and the operator see all.

    \b
    Example:
      graphknow shares audit --with bob --since 7d
    """
    if entries:
        print_table(
            ("time", "event", "node", "from", "to", "detail"),
            [
                (e.timestamp, e.event_type, e.node_iri, e.source_agent, e.target_agent, _detail(e))
                for e in entries
            ],
        )
    else:
        echo("No audit entries.")


def _detail(entry: AuditEntry) -> str | None:
    if entry.event_type == "Revoked":
        return f"by {display(entry.actor)}"
    if entry.version:
        return f"{_extent(entry)} of version {entry.version}"
    return _extent(entry) if entry.event_type == "Created" else None


@section.group(cls=ListsByDefault)
def intents() -> None:
    """Show who is working on what, or say that you are. Alone, it lists.

    \b
    Examples:
      graphknow intents
      graphknow intents add iri://plan/q1 "rewriting the budget" --agent alice
    """


def _print_intents(intents: list[results.Intent]) -> None:
    if intents:
        rows = [(each.iri, each.graph, each.agent, each.until, each.purpose) for each in intents]
        print_table(("on", "graph", "agent", "until", "purpose"), rows)
    else:
        echo("No intents.")


@intents.shows("intents", "list", omit="iri")
def list_intents(listed: list[results.Intent]) -> None:
    """List the active intents in the graphs that you may read.

    \b
    Example:
      graphknow intents list --graph finance
    """
    _print_intents(listed)


@intents.shows("intend", "add", store="created")
def add_intent(intent: results.Intent) -> None:
    """Keep others from writing to a document or subject until you release it or it expires.

    The default graph is the document's own graph, or the common graph for a subject.

    \b
    Example:
      graphknow intents add acme "checking its address" --ttl 10m --agent alice
    """
    _print_intents([intent])


@intents.shows("intents.renew")
def renew(intent: results.Intent) -> None:
    """Make your intent last longer.

    \b
    Example:
      graphknow intents renew acme --agent alice
    """
    _print_intents([intent])


@intents.shows("intents.release")
def release(intent: results.Intent) -> None:
    """End your intent. The operator may end anyone's.

    \b
    Example:
      graphknow intents release acme --agent alice
    """
    echo(f"Released {intent.iri}.")
