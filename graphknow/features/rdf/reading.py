"""Reads an RDF file of any syntax into staged pieces, outside every lock."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from io import TextIOWrapper
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from pyoxigraph import RdfFormat

from graphknow.errors import LimitExceeded
from graphknow.features.rdf.pieces import Staged, tagged, untagged
from graphknow.jsonld.options import Options
from graphknow.model import jsontext
from graphknow.model.files import PathLike
from graphknow.model.iri import checked
from graphknow.model.line_sort import sorted_blocks
from graphknow.model.rdf_reading import BLANK_GRAPHS, RdfFile, opened, read_lines

JSONLD_CHARACTERS = 64 * 2**20
GRAPHS_PER_FILE = 10_000

Batches = Iterable[tuple[str | None, list[str]]]


class Source(NamedTuple):
    """`progress` is told what fraction of the file has been read."""

    path: PathLike
    syntax: RdfFormat
    options: Options
    progress: Callable[[float], object] | None = None


class Read(NamedTuple):
    has_default_graph: bool
    dropped: tuple[str, ...]


def stage(source: Source, graph: str, contexts: Mapping[str, bytes], staged: Staged, folder: Path) -> Read:
    """The triples that the file puts in no named graph are staged for `graph`."""
    names: set[str | None] = set()
    dropped: list[str] = []

    def read() -> Iterator[list[str]]:
        with opened(source.path, source.syntax) as file:
            if source.syntax == RdfFormat.JSON_LD:
                batches = _json_ld(file, source.options, contexts, dropped)
            else:
                batches = read_lines(file, source.syntax, source.options.base)
            for name, lines in batches:
                if name not in names:
                    _check_graph(name, len(names))
                    names.add(name)
                if source.progress:
                    source.progress(file.fraction_read())
                yield tagged(None if name == graph else name, lines)

    for name, blocks in groupby(untagged(sorted_blocks(read(), folder), graph), itemgetter(0)):
        staged.add(name, map(itemgetter(1), blocks))
    return Read(None in names, tuple(dropped))


def _check_graph(name: str | None, others: int) -> None:
    if others >= GRAPHS_PER_FILE:
        raise LimitExceeded(f"it names over {GRAPHS_PER_FILE:,} graphs. Split it, or merge its graphs.")
    if name is not None:
        checked(name, "a graph's name")


def _json_ld(file: RdfFile, options: Options, contexts: Mapping[str, bytes], dropped: list[str]) -> Batches:
    from graphknow.jsonld.convert import convert

    reader = TextIOWrapper(file.content, encoding="utf-8")
    text = reader.read(JSONLD_CHARACTERS + 1)
    reader.detach()
    if len(text) > JSONLD_CHARACTERS:
        raise LimitExceeded(
            f"JSON-LD is read whole, up to {JSONLD_CHARACTERS:,} characters. Split it, or save it as N-Quads."
        )
    converted = convert(jsontext.parse(text), file.digest, lambda: contexts, options)
    dropped += converted.dropped
    for name, lines in converted.graphs.items():
        is_blank = name is not None and name.startswith("_:")
        yield BLANK_GRAPHS + name[2:] if name and is_blank else name, [line[:-1] for line in lines]
