"""`export` and `to_rdflib`, from the ledger's text: Oxigraph's copy has rewritten the literals."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, cast

from pyoxigraph import NamedNode

from graphknow.caller import Caller
from graphknow.errors import NotFound
from graphknow.features.rdf.pieces import lines_in, tagged, untagged
from graphknow.formats.files import PathLike
from graphknow.formats.line_sort import sorted_blocks
from graphknow.formats.rdf_formats import format_of
from graphknow.formats.rdf_writer import destination, write
from graphknow.model.iri import COMMON_GRAPH, SYSTEM_GRAPHS, graph_iri
from graphknow.model.languages import as_spelled
from graphknow.model.result import Result
from graphknow.sparql.partitions import as_quads
from graphknow.sparql.results import Triples
from graphknow.sparql.subsets import texts_in
from graphknow.store.failures import store_error
from graphknow.store.prefixes import listed

if TYPE_CHECKING:
    import rdflib


@dataclass(frozen=True, slots=True)
class Exported(Result):
    triples: int
    syntax: str


def _texts(caller: Caller, graph: str | None, history: bool) -> Iterator[tuple[str | None, str]]:
    """N-Triples with their graph, some of them more than once. What is inferred has no graph."""
    wanted = None if graph is None else graph_iri(graph, caller.agent)
    if wanted not in SYSTEM_GRAPHS and caller.infers():
        from graphknow.features.inference.inferred import inferred

        yield None, "".join([f"{s} {p} {o} .\n" for s, p, o in inferred(caller, None, wanted, history)])
    with caller.read() as view:
        if wanted is None or wanted in view.access.readable:
            for record, text in texts_in(view, [wanted] if wanted else view.access.readable, history):
                yield record.header["graph"], as_spelled(record, view.holding(record, text))
            if view.aliases and wanted in (None, COMMON_GRAPH):
                yield COMMON_GRAPH, view.aliases.same_as()
            return
        if not (wanted in SYSTEM_GRAPHS and view.access.audits):
            raise NotFound(f"there is no graph {wanted}. See `graphknow graphs list`.")
    yield wanted, system_text(caller, wanted)


def system_text(caller: Caller, graph: str) -> str:
    """The registry and the audit are views of the ledger, so only the projection has their N-Triples."""
    found = cast(
        "Triples", caller.inferring(False).query("CONSTRUCT FROM ?graph WHERE { ?s ?p ?o }", {"graph": graph})
    )
    return "".join([f"{triple} .\n" for triple in found.terms])


def export(caller: Caller, path: PathLike, graph: str | None, format: str | None, history: bool) -> Exported:
    syntax, folder, triples = format_of(path, format), caller.engine.ledger.path, 0
    keeps_graphs = syntax.supports_datasets
    batches = (
        tagged(name if keeps_graphs else None, lines_in(text))
        for name, text in _texts(caller, graph, history)
    )
    blocks = sorted_blocks(batches)

    def texts(first: list[list[str]]) -> Iterator[str]:
        nonlocal triples
        for name, lines in untagged(chain(first, blocks), ""):
            triples += len(lines)
            text = "\n".join(lines) + "\n"
            yield as_quads(NamedNode(name), text) if name else text

    try:
        # The reading ends here, before a slow pipe could hold it open.
        first = list(islice(blocks, 1))
        with destination(path) as file:
            write(texts(first), syntax, file, _prefixes(caller, graph))
    except sqlite3.Error as error:
        raise store_error(folder, error) from None
    return Exported(triples, syntax.name)


def to_rdflib(caller: Caller, graph: str | None, history: bool) -> rdflib.Graph:
    from graphknow.formats.rdflib_graph import rdflib_graph

    copy = rdflib_graph([text for _, text in _texts(caller, graph, history)])
    for prefix, namespace in _prefixes(caller, graph).items():
        copy.bind(prefix, namespace)
    return copy


def _prefixes(caller: Caller, graph: str | None) -> dict[str, str]:
    with caller.read() as view:
        return listed(view, graph)
