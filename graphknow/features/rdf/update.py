"""`update`: SPARQL Update on loaded RDF, recorded as the triples that went and came."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Denied, Invalid, QueryError, shown
from graphknow.features.rdf.editor import Editor, check_links
from graphknow.features.rdf.load import also_in
from graphknow.features.rdf.pieces import check_literals, subject_of
from graphknow.features.rdf.trial import Trial, not_loaded, outcome, reached
from graphknow.features.rdf.update_text import Operation, Update, read_update, with_dataset
from graphknow.model.iri import AUDIT_GRAPH, COMMON_GRAPH, REGISTRY_GRAPH, checked, graph_iri, owner_of
from graphknow.model.languages import spellings_of, tags_in
from graphknow.model.results.rdf_change import Changed
from graphknow.model.times import SECOND, Duration, parse_duration
from graphknow.store import records
from graphknow.store.transaction import Transaction
from graphknow.store.view import View
from graphknow.write.writer import Writer

_COMMANDS = {REGISTRY_GRAPH: "registry register", AUDIT_GRAPH: "shares create"}


def update(
    caller: Caller,
    sparql: str,
    params: Mapping[str, object] | None,
    *,
    graph: str | None,
    base: str | None,
    wait: Duration | None,
    timeout: Duration | None,
    using: Sequence[str],
    using_named: Sequence[str],
) -> Changed:
    def run(trial: Trial) -> Any:
        return trial.run() if timeout is None else caller.in_worker(trial, timeout, "the update", view.now)

    caller.require_present()
    default, request = graph_iri(graph, caller.agent), read_update(sparql, params, base, caller.knows)
    if using or using_named:
        dataset = [_graphs(names, caller.agent) for names in (using, using_named)]
        request = read_update(with_dataset(sparql, *dataset), params, base, caller.knows)
    spellings = spellings_of(tags_in(sparql.encode(errors="replace")))
    _refuse_system_graphs({default, *request.graphs})
    with caller.read() as view:
        seen, (found, unmatched) = view.seq, outcome(view, request, default, run)
        has_others = len(view.access.readable) > 1
    for operation in unmatched if has_others else ():
        # DELETE DATA with a named graph says exactly what it means.
        if graph is None or not operation.is_data:
            _refuse_if_elsewhere(caller, operation, default, timeout)

    def decide(tx: Transaction) -> Changed:
        # It ran outside the lock, and runs again only if what it read has changed since.
        is_stale = records.has_changed(tx, reached(tx, request, default), seen)
        changes = outcome(tx, request, default, run).by_graph if is_stale else found
        _refuse_system_graphs(changes)
        if tx.agent and graph is None and COMMON_GRAPH in changes and changes[COMMON_GRAPH].added:
            _refuse_unnamed_audience(request)
        tx.claim(*[checked(name, "graph") for name in changes])
        with closing(Writer(tx, caller.engine.ledger.path)) as writer:
            editors, done = [Editor(tx, writer, name, spellings=spellings) for name in changes], []
            for editor, (removed, added) in zip(editors, changes.values(), strict=True):
                _refuse_records(tx, added)
                check_literals(added)
                done.append(editor.patch(removed, added))
            check_links(writer)
        for editor, change in zip(editors, done, strict=True):
            editor.log("update", change)
        return Changed(tuple(done), also_in(tx, editors, changes))

    return caller.write(decide, wait)


def _graphs(names: object, agent: str | None) -> list[str]:
    if not isinstance(names, list | tuple):
        raise Invalid(f"using: expected a list of graphs, not {shown(names)}.")
    return [graph_iri(name, agent) for name in names]


def _refuse_unnamed_audience(request: Update) -> None:
    """What is read from other graphs reaches every agent only if the caller says so."""
    reads_others = (request.any_graph or request.graphs) and not all(
        each.is_data for each in request.operations
    )
    if reads_others and COMMON_GRAPH not in request.graphs:
        raise Invalid(
            f"the update reads other graphs and would write to {COMMON_GRAPH}, which every agent can read. "
            'Say where its triples go, with GRAPH or with graph= (--graph): "private", or "facts" for all.'
        )


def _refuse_if_elsewhere(
    caller: Caller, operation: Operation, default: str, timeout: Duration | None
) -> None:
    """A query's default graph is a merge and an update's is one graph, which can surprise."""
    seconds = None if timeout is None else parse_duration(timeout, "timeout") / SECOND

    def matches(form: str) -> bool:
        text = operation.as_query(form, operation.condition)
        return bool(caller.query(text, base=operation.within[1], timeout=seconds))

    # The rewriting may find in the default graph what Oxigraph alone did not.
    if matches("ASK") and not matches(f"ASK FROM <{default}>"):
        raise QueryError(
            f"the update's pattern matches nothing in {default}, but matches with other graphs. Nothing "
            "was changed. Name the graph with graph= (--graph), or use GRAPH ?g, WITH or USING."
        )


def _refuse_system_graphs(graphs: Collection[str]) -> None:
    for graph, command in _COMMANDS.items():
        if graph in graphs:
            raise Denied(
                f"{graph} is graphknow's own, and update is for loaded RDF. Read it with `graphknow query`; "
                f"`graphknow {command}` adds to it."
            )


def _refuse_records(view: View, lines: Collection[str]) -> None:
    for same in records.by_ids(view, {owner_of(subject_of(line)) for line in lines}).values():
        for record in same:
            if record.body:
                raise not_loaded(record)
