"""Who may write what: nobody changes another's record, writes triples about it, or breaks an intent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from graphknow.errors import Busy, Conflict, Denied, Invalid, NotFound, shown
from graphknow.model.context import AGENT, ENTITY, FACT_TERMS, GK, RDF
from graphknow.model.iri import COMMON_GRAPH, IRI, compact, is_derived, owner_of
from graphknow.model.record import Detail, Header, Record
from graphknow.model.times import format_time
from graphknow.store import intents, records, registry
from graphknow.store.intents import Hold
from graphknow.store.permissions import Access
from graphknow.store.view import View

_ON_FACTS = tuple(f"<{iri}>" for iri in (*FACT_TERMS.values(), RDF + "type"))


def require_producer(access: Access, record: Record, action: str) -> None:
    """Raises Denied unless the caller `may_edit` the record, and may still write to its graph."""
    header = record.header
    if not may_edit(access, record):
        raise Denied(
            f"{header['id']}: only its producer, {compact(header['owner'])}, or the operator may "
            f"{action} it. Dispute it with feedback, or with a fact that refutes it."
        )
    if header["graph"] not in access.writable:
        raise Denied(f"{header['id']}: {compact(access.actor)} may no longer write to {header['graph']}.")


def check_id(agent: str | None, id: str) -> None:
    """Raises Denied if a new record would make one agent the owner of another's name."""
    if agent not in (None, id) and id.startswith(AGENT):
        raise Denied(
            f"{compact(id)} is that agent's own id. Give this another, and make the agent its subject."
        )


def may_edit(access: Access, record: Record) -> bool:
    """A document in a team graph is any writer's, as is all in a branch. The rest is its owner's."""
    header = record.header
    shared = header["kind"] != "fact" and header["graph"] != COMMON_GRAPH
    is_anyones = shared or access.branch
    return access.agent in (None, header["owner"]) or bool(is_anyones and header["graph"] in access.writable)


def check_subjects(view: View, header: Header, subjects: Collection[str], text: str) -> None:
    """Raises Denied if N-Triples about `subjects` would put words into a readable fact or document."""
    owners = {owner_of(subject) for subject in subjects} - {header["id"]}
    known, about = records.by_ids(view, owners), defaultdict(list)
    for line in records.lines_about(text, known, nested=True) if known else ():
        about[owner_of(line[1 : line.index(">")])].append(line)
    for id, found in known.items():
        for record in found:
            # An entity is everyone's to speak of, whoever first wrote a document about it.
            is_entity = record.header["kind"] == "document" and id.startswith(ENTITY)
            if not is_entity and not may_edit(view.access, record):
                raise Denied(
                    f"{id} is a {record.header['kind']} of {compact(record.header['owner'])}, and only "
                    "its owner writes triples about it. Link to it, or make it the subject of a fact."
                )
            reserved = (f"<{GK}", *(_ON_FACTS if record.header["kind"] == "fact" else ()))
            for line in about[id]:
                subject, predicate, _ = line.split(" ", 2)
                if is_derived(subject) or predicate.startswith(reserved):
                    raise Denied(
                        f"{id}: only the store sets {compact(predicate[1:-1])} on this "
                        f"{record.header['kind']}. Leave that triple out."
                    )


def check_relation(view: View, header: Header, subject: str, line: str) -> None:
    if owner_of(subject) == header["id"]:
        raise Denied(f"subject: a relation cannot be about itself, {subject}. Give it another fact_id.")
    if (predicate := line.split(" ", 2)[1]).startswith(f"<{GK}"):
        raise Denied(f"predicate: only the store sets {compact(predicate[1:-1])}. Choose another predicate.")
    check_subjects(view, header, [subject], line)


def check_undescribed(view: View, header: Header) -> None:
    """Raises Conflict if a new fact would be born with triples that others have written about its id."""
    id = header["id"]
    for other in (record.header for record in records.describing(view, [id], live=True)):
        if other["kind"] != "fact" or other["owner"] != header["owner"]:
            raise Conflict(f"fact_id: {other['graph']} already describes {id}. Give the fact another id.")


def superseded_by(view: View, header: Header, detail: Detail) -> list[Record]:
    """What a fact supersedes. Raises unless its writer may retire it all."""
    superseded = []
    for id in header.get("links", {}).get("supersedes", ()):
        found = [record for record in records.by_id(view, id) if record.body]
        if not found:
            raise NotFound(f"supersedes: there is no {id}. Check the id, or add that fact first.")
        # A fact that fewer agents can read must not retire one that more can.
        near = [record for record in found if header["graph"] in (record.header["graph"], COMMON_GRAPH)]
        if not near:
            raise Denied(
                f"supersedes: {id} is in {found[0].header['graph']}, and its readers may not see "
                f"{header['graph']}. Write the new fact to the same graph, or retract the old one."
            )
        for record in near:
            require_producer(view.access, record, "supersede")
            if (scenario := record.detail.get("scenario")) != detail.get("scenario"):
                its = "no scenario" if scenario is None else f"the scenario {shown(scenario)}"
                raise Invalid(
                    f"supersedes: {id} has {its}, and a fact supersedes only within its own. Give the new "
                    "fact the same, or leave supersedes out."
                )
            guard_record(view, record)
        superseded += near
    return superseded


def guard_record(view: View, record: Record) -> None:
    guard(view, record.header["graph"], touched_by(record.header, record.detail))


def guard(tx: View, graph: str, iris: Iterable[str] | None) -> None:
    """Raises Busy if another agent has an intent on one of these nodes or, for None, on any in the graph.

    `iris` is not consumed unless the graph has an intent. None holds up a branch, until it is merged.
    """
    if not tx.branch and graph in tx.access.readable and intents.any_in(tx, graph):
        nodes = None if iris is None else {owner_of(iri) for iri in iris}
        for hold in intents.holding(tx, [graph], nodes):
            if hold.holder != tx.access.actor:
                raise busy(hold)


def busy(hold: Hold) -> Busy:
    why = f" ({shown(hold.purpose, 200)})" if hold.purpose else ""
    return Busy(
        f"{compact(hold.holder)} is working on {hold.iri} in {hold.graph}{why} until "
        f"{format_time(hold.until)}. Try again then, or pass wait= (--wait)."
    )


def touched_by(header: Header, detail: Detail) -> tuple[str, ...]:
    """The nodes whose intents hold up a change to this record."""
    return header["id"], *([detail["subject"]] if "subject" in detail else ()), *detail.get("subjects", ())


def other_graphs(view: View, header: Header) -> tuple[IRI, ...]:
    """The other readable graphs in which the record's id stands."""
    id = header["id"]
    graphs = {record.header["graph"] for record in records.by_id(view, id) if record.body}
    graphs |= records.graphs_describing(view, id)
    graphs |= registry.registered_in(view, id)
    return tuple(map(IRI, sorted(graphs - {header["graph"]})))
