"""Runs a SPARQL Update on a copy of the graphs that it touches, to learn what it changes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import pyoxigraph as ox

from graphknow.errors import Denied, QueryError, shown
from graphknow.features.rdf.pieces import lines_in, subject_of
from graphknow.features.rdf.update_text import Operation, Update, operations_of
from graphknow.model.iri import COMMON_GRAPH, owner_of
from graphknow.model.record import Record
from graphknow.sparql.exact import Functions
from graphknow.sparql.literals import Mends, Traits, is_long, masked, unmasked_line
from graphknow.sparql.oxigraph import Dataset, inexact, mends_for
from graphknow.sparql.partitions import as_quads, insert, parsed
from graphknow.sparql.subsets import texts_in
from graphknow.sparql.survey import survey
from graphknow.store import records
from graphknow.store.view import View

if TYPE_CHECKING:
    from graphknow.sparql.worker import WorkerContext

_ANY = "<urn:x> <urn:x> "


class Difference(NamedTuple):
    """Lines of N-Triples. Those that go are spelled as the ledger has them."""

    removed: set[str]
    added: set[str]


def reached(view: View, update: Update, default: str) -> set[str]:
    named = view.access.readable if update.any_graph else update.graphs
    return {*named, *([default] if update.uses_default else ())}


class Outcome(NamedTuple):
    by_graph: dict[str, Difference]
    # The operations whose condition matched nothing, before the update or in its course.
    unmatched: list[Operation]


class Trial(NamedTuple):
    """An update, and the N-Triples that it runs on by graph. It can be sent to a worker."""

    update: Update
    default: str
    texts: dict[str | None, list[str]]

    def run(self) -> Outcome:
        """In Oxigraph's spelling."""
        store, traits, update = ox.Store(), Traits(), self.update
        for graph, texts in self.texts.items():
            name = ox.NamedNode(graph) if graph else ox.DefaultGraph()
            insert(store, as_quads(name, masked("".join(texts), traits)))
        before, unmatched = _lines(store), []
        idle = {
            each.start for each in update.operations if update.uses_default and _is_unmatched(store, each)
        }
        for number, operation in enumerate(update.operations):
            if operation.start in idle and _is_unmatched(store, operation):
                unmatched.append(operation)
            self._run(store, number, traits)
        after = _lines(store)

        found: dict[str, Difference] = {}
        for graph in before.keys() | after.keys():
            old, new = before.get(graph, set()), after.get(graph, set())
            if old != new:
                difference = found.setdefault(graph or self.default, Difference(set(), set()))
                difference.removed.update(old - new)
                difference.added.update(new - old)
        return Outcome(found, unmatched)

    def _run(self, store: ox.Store, number: int, traits: Traits) -> None:
        operation = self.update.operations[number]
        try:
            if where := self._mended_where(store, number, traits):
                functions = Functions()
                operation.run_on(store, operation.head + where, **functions.arguments)
                functions.check()
                # A later operation may read what this one has computed.
                for quad in store if number + 1 < len(self.update.operations) else ():
                    masked(f"{quad.triple} .\n", traits)
            else:
                operation.run_on(store, operation.head + operation.where)
        except (SyntaxError, UnicodeError) as error:
            self.update.try_out(operation, operation.text)
            raise QueryError(f"the update is malformed: {shown(str(error), 200)}.") from None
        except RuntimeError as error:
            raise QueryError(f"the update cannot be run: {error}.") from None

    def _mended_where(self, store: ox.Store, number: int, traits: Traits) -> str | None:
        """The operation's WHERE, if it must be rewritten as a query's would be."""
        operation, prepared = self.update.operations[number], self.update.prepared
        if not operation.where:
            return None
        text, base = operation.as_query("SELECT *", operation.where), operation.within[1]
        query, found = prepared._replace(text=text, base=base), survey(text, base)
        mends, _ = mends_for(query, found, Dataset(store, [], [], traits))
        if found.computes and (self.update.has_masks or is_long(prepared.text)):
            mends = Mends(numbers=True, masks=True)
        if mends is None or not mends.is_needed:
            return None
        from graphknow.sparql import parser, rewrite, unparser

        template, parameters = prepared.template()
        if parameters:
            operation = list(operations_of(template, prepared.base))[number]
        try:
            tree = rewrite.bound(
                parser.parse(operation.as_query("SELECT *", operation.where), base), parameters
            )
            return unparser.group_text(rewrite.for_oxigraph(tree, mends._replace(graphs=None)).select.where)
        except (parser.Unparsed, RecursionError) as error:
            self.update.try_out(self.update.operations[number], self.update.operations[number].text)
            raise inexact("update", str(error)) from None

    def answer(self, context: WorkerContext) -> Outcome:
        with context.limited():
            return self.run()


def _is_unmatched(store: ox.Store, operation: Operation) -> bool:
    if operation.condition:
        # The operation itself reports what is wrong with it.
        with suppress(SyntaxError, UnicodeError, RuntimeError):
            return not store.query(
                operation.as_query("ASK", operation.condition), base_iri=operation.within[1]
            )
    return False


def outcome(view: View, update: Update, default: str, run: Callable[[Trial], Outcome]) -> Outcome:
    """Raises Denied if a triple of a fact or document would go."""
    graphs, trial = reached(view, update, default), Trial(update, default, {})
    # The default graph of the copy is a second copy of `default`.
    is_named = update.any_graph or default in update.graphs
    if is_named and update.uses_default and update.is_compound:
        raise QueryError(
            f"the update reaches {default} both by name and as the default graph. Put GRAPH around every "
            "pattern, or run one operation at a time."
        )
    held: dict[str, list[tuple[Record, str]]] = {graph: [] for graph in graphs}
    for record, stored in texts_in(view, graphs, among=_near(view, update)):
        if record.is_draft:
            # An update could copy it to where others read.
            continue
        graph, text = record.header["graph"], view.holding(record, stored)
        held[graph].append((record, text))
        if graph == default and update.uses_default:
            trial.texts.setdefault(None, []).append(text)
        if graph != default or is_named:
            trial.texts.setdefault(graph, []).append(text)
    found, unmatched = run(trial)
    return Outcome(_as_written(found, held, update), unmatched)


def _near(view: View, update: Update) -> list[Record] | None:
    """The records that an update can read, change or repeat. None if it does not name its subjects."""
    if update.nodes is None:
        return None
    owners = records.by_ids(view, set(map(owner_of, update.nodes)))
    found = [
        *records.describing(view, update.nodes, live=True),
        *(each for same in owners.values() for each in same),
    ]
    # A triple that a relation or document also asserts is stored all the same, to outlast it.
    return list(
        {record.seq: record for record in found if update.reads or _is_own_copy(view, record)}.values()
    )


def _is_own_copy(view: View, record: Record) -> bool:
    """In the common graph each agent keeps its own copy of what it loads."""
    is_anothers = record.header["graph"] == COMMON_GRAPH and view.agent not in (None, record.header["owner"])
    return _is_loaded(record) and not is_anothers


def _is_loaded(record: Record) -> bool:
    return record.header["kind"] == "rdf" and "is_part" not in record.header


def _lines(store: ox.Store) -> dict[str | None, set[str]]:
    found: dict[str | None, set[str]] = {}
    for graph in (ox.DefaultGraph(), *store.named_graphs()):
        text = (store.dump(format=ox.RdfFormat.N_TRIPLES, from_graph=graph) or b"").decode()
        if isinstance(graph, ox.BlankNode):
            raise QueryError("the update would name a graph by a blank node. Give it an IRI.")
        found[graph.value if isinstance(graph, ox.NamedNode) else None] = set(
            map(unmasked_line, lines_in(text))
        )
    return found


def _stored_forms(lines: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each line that Oxigraph spells otherwise, such as one with `01`, and Oxigraph's spelling."""
    typed = [line for line in lines if '"^^<' in line]
    store = ox.Store()
    stored_lines = lines_in(masked("".join([line + "\n" for line in typed]), {}))
    insert(store, "".join([f"{line[:-1]}<n:{number}> .\n" for number, line in enumerate(stored_lines)]))
    for quad in store:
        written, stored = typed[int(str(quad.graph_name)[3:-1])], unmasked_line(f"{quad.triple} .")
        if written != stored:
            yield written, stored


def _literals_as_written(literals: Iterable[str]) -> dict[str, str]:
    """By Oxigraph's spelling of each, unless the update spells that value in two ways."""
    turtle = "".join([f"{_ANY}{literal} .\n" for literal in literals])
    lines = {f"{quad.triple} ." for quad in parsed(turtle, ox.RdfFormat.TURTLE)}
    found: dict[str, list[str]] = {}
    for written, stored in _stored_forms(lines):
        if stored not in lines:
            found.setdefault(stored.removeprefix(_ANY), []).append(written.removeprefix(_ANY))
    return {stored: written[0] for stored, written in found.items() if len(written) == 1}


def _as_written(
    found: dict[str, Difference], held: dict[str, list[tuple[Record, str]]], update: Update
) -> dict[str, Difference]:
    subjects = {subject_of(line) for removed, added in found.values() for line in removed | added}
    about = {
        graph: [
            (record, [line[:-1] for line in records.lines_about(text, subjects)]) for record, text in some
        ]
        for graph, some in held.items()
    }
    stored = dict(_stored_forms({line for some in about.values() for _, lines in some for line in lines}))
    # A triple that is copied to another graph keeps its spelling.
    copied = {form: written for written, form in stored.items()}
    literals = _literals_as_written(update.literals)

    def spelled(line: str) -> str:
        subject, predicate, value = line.split(" ", 2)
        return f"{subject} {predicate} {literals[value]}" if value in literals else copied.get(line, line)

    result = {}
    for graph, (removed, added) in sorted(found.items()):
        result[graph] = Difference(set(), set(map(spelled, added)))
        for record, lines in about.get(graph, ()):
            if gone := [line for line in lines if stored.get(line, line) in removed]:
                if not _is_loaded(record):
                    raise not_loaded(record)
                result[graph].removed.update(gone)
    return result


def not_loaded(record: Record) -> Denied:
    id = record.header["id"]
    if record.header["kind"] == "fact":
        return Denied(
            f"{id} is a fact, and update changes only loaded RDF. Retire it with `graphknow retract`, or "
            "`graphknow add` one that supersedes it."
        )
    return Denied(
        f"{id + ' is' if id else 'that triple is part of'} a document, and update changes only loaded RDF. "
        "Write its new version with `graphknow put`, or retire it with `graphknow retract`."
    )
