"""Writes lines of N-Triples or N-Quads in any RDF syntax, to a file that appears whole or not at all."""

from __future__ import annotations

import gzip
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, cast
from uuid import uuid4

import pyoxigraph as ox

from graphknow.errors import Invalid
from graphknow.model.context import FIELD, PREFIXES
from graphknow.model.formats.files import STDIN, PathLike, complaints_about, path_of
from graphknow.model.formats.rdf_formats import is_gzipped

_LINE_SYNTAXES = (ox.RdfFormat.N_TRIPLES, ox.RdfFormat.N_QUADS)


@contextmanager
def destination(path: PathLike) -> Iterator[IO[bytes]]:
    """A file to write, gzipped if its name says so, or stdout for "-"."""
    if path == STDIN:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with (
        complaints_about(path),
        _whole(path_of(path)) as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) if is_gzipped(path) else nullcontext(file) as output,
    ):
        yield cast("IO[bytes]", output)


@contextmanager
def _whole(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():
        # A pipe or a device cannot be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".{uuid4().hex}.part")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(texts: Iterable[str], syntax: ox.RdfFormat, file: IO[bytes]) -> None:
    """`texts` are whole lines of N-Triples, or of N-Quads if the syntax has graphs."""
    quads = (quad for text in texts for quad in ox.parse(text, ox.RdfFormat.N_QUADS, lenient=True))
    if syntax in _LINE_SYNTAXES:
        file.writelines(map(str.encode, texts))
    elif syntax == ox.RdfFormat.RDF_XML:
        from graphknow.model.formats.rdf_xml import xml_texts

        file.writelines(map(str.encode, xml_texts(quads)))
    elif syntax == ox.RdfFormat.JSON_LD:
        ox.serialize(map(_without_triple_term, quads), file, syntax)
        file.write(b"\n")
    else:
        ox.serialize(quads, file, syntax, prefixes={"": FIELD, **PREFIXES})


def _without_triple_term(quad: ox.Quad) -> ox.Quad:
    if isinstance(quad.object, ox.Triple):
        raise Invalid(f"format: JSON-LD has no way to write the triple term of {quad.subject}. Use TriG.")
    return quad
