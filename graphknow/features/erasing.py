"""`erase`: content goes for good, and a tombstone keeps lineage and the hash chain whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from graphknow.errors import Invalid, NotFound
from graphknow.features.engine import Caller
from graphknow.features.sweeping import sweep, sweeper
from graphknow.ledger import records, scrubbing
from graphknow.ledger.events import Event
from graphknow.ledger.ledger import store_error
from graphknow.ledger.transaction import Transaction
from graphknow.ledger.view import View
from graphknow.model.iri import IRI, graph_iri, record_id


@dataclass(frozen=True, slots=True)
class Erased:
    """`records` counts every version. Live processes drop the `copies_held` at their next call."""

    ids: list[IRI]
    records: int
    copies_held: int

    def to_json(self) -> dict[str, object]:
        return asdict(self)


def _meant(view: View, id: str, graph: str | None) -> list[int]:
    versions = (record for record in records.versions(view, id) if graph in (None, record.header["graph"]))
    found = [seq for record in versions for seq in (record.seq, *record.header.get("parts", ()))]
    if found := found or scrubbing.rdf_ever_in(view, id):
        return found
    for record in records.describing(view, [id]):
        if record.header["kind"] == "rdf":
            raise Invalid(
                f"{id} is part of the RDF loaded into {record.header['graph']}, which is erased as a whole. "
                "Export that graph, erase it by its IRI, and load what should stay."
            )
    raise NotFound(f"there is no fact, document or graph of loaded RDF {id}. Check the id.")


def erase(caller: Caller, given: Sequence[str], graph: str | None) -> Erased:
    with caller.read() as view:
        view.access.require_operator("erase")
    ids = list(dict.fromkeys(map(record_id, given)))
    within = None if graph is None else graph_iri(graph, None)

    def decide(tx: Transaction) -> int:
        meant = {seq for id in ids for seq in _meant(tx, id, within)}
        whole = [record.seq for record in records.by_seqs(tx, meant) if record.body is not None]
        if whole:
            header = {"ids": ids, "records": whole, "events": scrubbing.events_about(tx, whole)}
            tx.append([Event("erasure.erased", header)])
        return len(whole)

    ledger = caller.engine.ledger
    try:
        with sweeper(ledger, wait=True):
            count = caller.write(decide)
            # A read is what makes this process drop its own copies.
            with caller.read():
                pass
            return Erased(ids, count, sweep(ledger))
    except OSError as error:
        raise store_error(ledger.path, error) from None
