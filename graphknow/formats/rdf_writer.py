"""Writes lines of N-Triples or N-Quads in any RDF syntax, to a file that appears whole or not at all."""

from __future__ import annotations

import gzip
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from html import escape
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO, cast
from uuid import uuid4

import pyoxigraph as ox

from graphknow.errors import Invalid, shown
from graphknow.formats.files import STDIN, PathLike, complaints_about, is_gzipped, path_of
from graphknow.formats.rdf_formats import LINE_SYNTAXES
from graphknow.model.context import FIELD, PREFIXES, RDF, XSD

# Letters that every edition of XML allows in a name: Latin, Greek, Cyrillic, kana, Chinese and Hangul.
_LETTERS = "A-Za-z_À-ÖØ-öø-ıΑ-ΡΣ-ώА-яぁ-ゔァ-ヺ一-龥가-힣"
# It reads an IRI backwards.
_LOCAL_NAME = re.compile(f"[{_LETTERS}0-9.-]*[{_LETTERS}]")
_CAPITALISED = re.compile(r'"@([a-z0-9-]*[A-Z][A-Za-z0-9-]*)(?= (?:<[^ >]*> )?\.\n)')
_NOT_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ufffe\uffff]")
_SYNTAX = re.compile(re.escape(RDF) + "(RDF|Description|ID|about|parseType|resource|nodeID|datatype|li)")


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


def write(
    texts: Iterable[str], syntax: ox.RdfFormat, file: IO[bytes], prefixes: dict[str, str] | None = None
) -> None:
    """`texts` are whole lines of N-Triples, or of N-Quads if the syntax has graphs."""
    if syntax in LINE_SYNTAXES:
        file.writelines(map(str.encode, texts))
        return
    tags = _SpelledTags(file)
    quads = (quad for text in texts for quad in ox.parse(tags.hide(text), ox.RdfFormat.N_QUADS, lenient=True))
    output = cast("IO[bytes]", tags)
    if syntax == ox.RdfFormat.RDF_XML:
        for text in xml_texts(quads):
            output.write(text.encode())
    elif syntax == ox.RdfFormat.JSON_LD:
        ox.serialize(map(_without_triple_term, quads), output, syntax)
        output.write(b"\n")
    else:
        ox.serialize(quads, output, syntax, prefixes=prefixes or {"": FIELD, **PREFIXES})
    output.flush()


class _SpelledTags:
    """Oxigraph writes language tags in lower case. So it gets stand-ins, which this swaps back."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._stand_ins: dict[str, str] = {}
        self._held = b""

    def hide(self, text: str) -> str:
        return _CAPITALISED.sub(self._stand_in, text)

    def _stand_in(self, match: re.Match[str]) -> str:
        if match[1] not in self._stand_ins:
            self._stand_ins[match[1]] = f"x-{uuid4().hex[:8]}-{uuid4().hex[:8]}"
        return f'"@{self._stand_ins[match[1]]}'

    def write(self, data: bytes) -> int:
        text = self._held + data
        for tag, stand_in in self._stand_ins.items():
            text = text.replace(stand_in.encode(), tag.encode())
        # The end may be the start of a stand-in.
        self._file.write(text[:-20])
        self._held = text[-20:]
        return len(data)

    def flush(self) -> None:
        self._file.write(self._held)
        self._held = b""


def _without_triple_term(quad: ox.Quad) -> ox.Quad:
    if isinstance(quad.object, ox.Triple):
        raise Invalid(f"format: JSON-LD has no way to write the triple term of {quad.subject}. Use TriG.")
    return quad


def xml_texts(quads: Iterable[ox.Quad]) -> Iterator[str]:
    """RDF/XML. Oxigraph's writer loses carriage returns, and gives broken XML for some IRIs and text."""
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<rdf:RDF xmlns:rdf="{RDF}">\n'
    for subject, about in groupby(quads, attrgetter("subject")):
        yield f"  <rdf:Description {_naming(subject, 'about')}>\n"
        yield from map(_property, about)
        yield "  </rdf:Description>\n"
    yield "</rdf:RDF>\n"


def _naming(node: ox.NamedNode | ox.BlankNode, attribute: str) -> str:
    return f"rdf:{'nodeID' if isinstance(node, ox.BlankNode) else attribute}={_quoted(node.value)}"


@lru_cache(maxsize=4096)
def _element(predicate: str) -> tuple[str, str]:
    """Its name, and the attribute that gives its namespace."""
    match = _LOCAL_NAME.match(predicate[::-1])
    if not match or _SYNTAX.fullmatch(predicate):
        raise _refusal(f"the property {shown(predicate)}")
    return match[0][::-1], f"xmlns={_quoted(predicate[: -match.end()])}"


def _property(quad: ox.Quad) -> str:
    name, attributes = _element(quad.predicate.value)
    value = quad.object
    if isinstance(value, ox.NamedNode | ox.BlankNode):
        return f"    <{name} {attributes} {_naming(value, 'resource')}/>\n"
    if isinstance(value, ox.Triple) or value.direction or _NOT_XML.search(value.value):
        raise _refusal(f"the value {shown(str(value))} of {quad.subject}")
    if value.language:
        attributes += f' xml:lang="{value.language}"'
    elif value.datatype.value != XSD + "string":
        attributes += f" rdf:datatype={_quoted(value.datatype.value)}"
    text = escape(value.value, quote=False).replace("\r", "&#13;")
    return f"    <{name} {attributes}>{text}</{name}>\n"


def _quoted(iri: str) -> str:
    return f'"{escape(iri)}"'


def _refusal(what: str) -> Invalid:
    return Invalid(f"format: RDF/XML has no way to write {what}. Use Turtle or N-Triples.")
