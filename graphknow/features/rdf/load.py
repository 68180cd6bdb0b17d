"""`load` and `graphs.drop`."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from hashlib import blake2b
from io import TextIOWrapper
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from pyoxigraph import RdfFormat

from graphknow.caller import Caller
from graphknow.errors import Busy, Denied, Invalid, LimitExceeded, NotFound, shown
from graphknow.features.facts.previous_load import real_path
from graphknow.features.prefixes.prefixes import forget, learn
from graphknow.features.rdf.editor import Editor, check_links
from graphknow.features.rdf.pieces import Staged, check_literals, tagged, untagged
from graphknow.formats.files import PathLike, name_of
from graphknow.formats.line_sort import sorted_blocks
from graphknow.formats.rdf_formats import format_of
from graphknow.formats.rdf_reader import (
    BLANK_GRAPHS,
    Content,
    RdfFile,
    content_of,
    opened,
    read_lines,
    relabelled,
)
from graphknow.jsonld.options import Options
from graphknow.model import jsontext
from graphknow.model.iri import COMMON_GRAPH, IRI, PRIVATE_GRAPHS, SYSTEM_GRAPHS, checked, graph_iri
from graphknow.model.languages import Spellings, spellings_of
from graphknow.model.results.rdf_change import Changed, Dropped
from graphknow.model.times import Duration
from graphknow.store import members, records
from graphknow.store.events.access import Granted, Revoked
from graphknow.store.failures import store_error
from graphknow.store.permissions import EVERYONE, check_may_create, creator_of
from graphknow.store.transaction import Transaction
from graphknow.store.unfiltered import unfiltered
from graphknow.store.view import View
from graphknow.write import audience
from graphknow.write.writer import Writer

JSONLD_CHARACTERS = 64 * 2**20
GRAPHS_PER_LOAD = 10_000

Batches = Iterable[tuple[str | None, list[str]]]


class Source(NamedTuple):
    """Files, each with its syntax. `progress` is told what fraction of them has been read."""

    files: list[tuple[PathLike, RdfFormat]]
    options: Options
    progress: Callable[[float], object] | None

    @property
    def name(self) -> str:
        return name_of(self.files[0][0]) + (" and others" if len(self.files) > 1 else "")


class Read(NamedTuple):
    has_default_graph: bool
    dropped: tuple[str, ...]
    prefixes: dict[str, str]
    spellings: Spellings


def source_of(
    path: object, format: str | None, options: Options, progress: Callable[[float], object] | None
) -> Source:
    if progress is not None and not callable(progress):
        raise Invalid(f"progress: expected a function, not {shown(progress)}.")
    paths: Any = path if isinstance(path, list | tuple) and path else [path]
    files = [content_of(each, format) or (each, format) for each in paths]
    return Source([(file, format_of(file, syntax)) for file, syntax in files], options, progress)


def stage(source: Source, graph: str, staged: Staged, caller: Caller) -> Read:
    """The triples that the files put in no named graph are staged for `graph`."""
    names: set[str | None] = set()
    dropped: list[str] = []
    prefixes: dict[str, str] = {}
    languages: set[str] = set()
    folder = caller.engine.ledger.path

    def read() -> Iterator[list[str]]:
        for done, (path, syntax) in enumerate(source.files):
            with opened(path, syntax, source.options.base) as file:
                languages.update(file.languages)
                if syntax == RdfFormat.JSON_LD:
                    batches = _json_ld(file, source.options, caller, dropped)
                else:
                    batches = read_lines(file, syntax, source.options.base, prefixes)
                for name, lines in _with_own_blank_nodes(batches, graph, caller):
                    if name not in names:
                        _check_graph(name, len(names))
                        names.add(name)
                    check_literals(lines)
                    if source.progress:
                        source.progress((done + file.fraction_read()) / len(source.files))
                    yield tagged(None if name == graph else name, lines)

    try:
        for name, blocks in groupby(untagged(sorted_blocks(read()), graph), itemgetter(0)):
            staged.add(name, map(itemgetter(1), blocks))
    except sqlite3.Error as error:
        raise store_error(folder, error) from None
    return Read(None in names, tuple(dropped), prefixes, spellings_of(languages))


def _with_own_blank_nodes(batches: Batches, graph: str, caller: Caller) -> Batches:
    """Labels come from a file's content, so equal files in two graphs would share their blank nodes."""
    suffix = "" if graph == COMMON_GRAPH else None
    for name, lines in batches:
        if suffix is None and any("_:" in line for line in lines):
            nodes = {node for line in lines if (node := line.partition(" ")[0]).startswith("_:")}
            with caller.read() as view:
                # A file that names its graphs always goes to those, and an earlier release set no suffix.
                keeps_labels = name is not None or any(
                    records.describing(view, nodes, graph=graph, live=True)
                )
            suffix = "" if keeps_labels else "_" + blake2b(graph.encode(), digest_size=6).hexdigest()
        if suffix:
            lines = [relabelled(line, f"{{}}{suffix}".format) if "_:" in line else line for line in lines]
        yield name, lines


def _check_graph(name: str | None, others: int) -> None:
    if others >= GRAPHS_PER_LOAD:
        raise LimitExceeded(f"it names over {GRAPHS_PER_LOAD:,} graphs. Split it, or merge its graphs.")
    if name is not None:
        checked(name, "a graph's name")


def _json_ld(file: RdfFile, options: Options, caller: Caller, dropped: list[str]) -> Batches:
    from graphknow.features.documents.contexts import contexts_of
    from graphknow.jsonld.convert import convert

    reader = TextIOWrapper(file.content, encoding="utf-8")
    text = reader.read(JSONLD_CHARACTERS + 1)
    reader.detach()
    if len(text) > JSONLD_CHARACTERS:
        raise LimitExceeded(
            f"JSON-LD is read whole, up to {JSONLD_CHARACTERS:,} characters. Split it, or save it as N-Quads."
        )
    with caller.read() as view:
        contexts = contexts_of(view)
    converted = convert(jsontext.parse(text), file.digest, lambda: contexts, options)
    dropped += converted.dropped
    for name, lines in converted.graphs.items():
        is_blank = name is not None and name.startswith("_:")
        yield BLANK_GRAPHS + name[2:] if name and is_blank else name, [line[:-1] for line in lines]


def load(
    caller: Caller, source: Source, graph: str | None, *, public: bool, replace: bool, wait: Duration | None
) -> Changed:
    caller.require_present()
    for name, flag in (("public", public), ("replace", replace), ("lenient", source.options.lenient)):
        if not isinstance(flag, bool):
            raise Invalid(f"{name}: expected True or False, not {shown(flag)}.")
    target, folder = graph_iri(graph, caller.agent), caller.engine.ledger.path
    with caller.read() as view:
        if target not in view.access.writable:
            check_may_create(view.db, view.access, target)
    with closing(Staged(folder)) as staged:
        try:
            read = stage(source, target, staged, caller)
        except OSError as error:
            raise store_error(folder, error) from None
        if replace and not staged.triples:
            # More likely a download or an export that failed than a wish to empty the graph.
            raise Invalid(f"{source.name} holds no triples. To empty a graph, use `graphknow graphs drop`.")
        if replace and graph is None and read.has_default_graph:
            raise Invalid(
                f"replace: name the graph to swap with --graph (graph=). {COMMON_GRAPH} would lose the "
                "RDF of every other file."
            )
        if graph is not None and (replace or not staged.triples):
            staged.add(target, ())

        def decide(tx: Transaction) -> Changed:
            tx.claim(*staged.triples)
            for path, _ in source.files if read.has_default_graph else ():
                if not isinstance(path, Content) and (name := real_path(path)):
                    audience.place_source(tx, name, target, graph is not None)
            if public:
                _make_public(tx, staged.triples)
            with closing(Writer(tx, folder)) as writer:
                editors = [Editor(tx, writer, name, spellings=read.spellings) for name in staged.triples]
                changes = [editor.replace(staged) if replace else editor.add(staged) for editor in editors]
                check_links(writer)
            for editor, change in zip(editors, changes, strict=True):
                editor.log("replace" if replace else "load", change)
            # In a file for several graphs, a prefix may tell of one that not all their readers see.
            is_one, declared = len(staged.triples) == 1, read.prefixes.items()
            used = {
                name: {key: iri for key, iri in declared if is_one or _uses(staged, name, iri)}
                for name in staged.triples
            }
            learn(tx, used)
            return Changed(tuple(changes), also_in(tx, editors, staged.triples), read.dropped)

        try:
            return caller.write(decide, wait)
        except (Invalid, Denied, Busy) as error:
            raise type(error)(f"{source.name}: {error.cause}") from None


def _uses(staged: Staged, graph: str, namespace: str) -> bool:
    return any(f"<{namespace}" in piece.text for piece in staged.pieces(graph))


def _make_public(tx: Transaction, graphs: Collection[str]) -> None:
    closed = [graph for graph in graphs if graph not in tx.access_of(EVERYONE).readable]
    for graph in closed:
        if graph.startswith(PRIVATE_GRAPHS):
            raise Denied(f"public: {graph} is private. Load into another graph.")
        if tx.agent not in (None, creator_of(tx.db, graph)):
            raise Denied(f"public: only the creator of {graph} or the operator may open it to everyone.")
    tx.append([Granted(agent=EVERYONE, graph=graph, level="read") for graph in closed])


def also_in(view: View, editors: Collection[Editor], written: Collection[str]) -> tuple[IRI, ...]:
    """The other graphs in which the caller can find what the editors wrote about."""
    others = records.by_seqs(view, {seq for editor in editors for seq in editor.elsewhere})
    graphs = {each.header["graph"] for each in others if not view.status(each).reason}
    graphs.update(*(editor.registered_in for editor in editors))
    return tuple(map(IRI, sorted(graphs.difference(written))))


def drop(caller: Caller, graph: str, wait: Duration | None = None) -> Dropped:
    """Removes a graph's loaded RDF. Its facts and documents stay; if it never had any, its grants end."""
    if graph is None:
        raise Invalid("graph: name the graph to drop.")
    target = graph_iri(graph, caller.agent)

    def decide(tx: Transaction) -> Dropped:
        if target not in tx.access.readable and target not in SYSTEM_GRAPHS:
            raise NotFound(f"there is no graph {target}. See `graphknow graphs list`.")
        tx.claim(target)
        editor = Editor(tx, Writer(tx, caller.engine.ledger.path), target)
        change = editor.clear()
        others = records.in_graphs(tx, [target], with_rdf=False)
        kept = sum(not tx.status(each).reason for each in records.by_seqs(tx, others))
        if kept and not change.removed:
            raise Invalid(
                f"{target} holds no loaded RDF that you may drop, and drop leaves facts and documents. "
                "Retire those with retract."
            )
        editor.log("drop", change)
        has_none = not records.in_graphs(unfiltered(tx), [target], with_rdf=False)
        if has_none and tx.agent in (None, creator_of(tx.db, target)):
            # What is loaded under this name later must not be open to the readers of what is gone.
            forget(tx, target)
            grantees = members.grants_on(tx, target)
            tx.append([Revoked(agent=agent, graph=target) for agent in grantees])
        return Dropped(target, change.removed, kept)

    return caller.write(decide, wait)
