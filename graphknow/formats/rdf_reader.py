"""Streams an RDF file as lines of canonical N-Triples, with every literal as it was written."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple, cast

import pyoxigraph as ox

from graphknow.errors import GraphknowError, Invalid, LimitExceeded
from graphknow.formats.files import STDIN, PathLike, complaints_about, is_gzipped, name_of, path_of
from graphknow.formats.rdf_formats import LINE_SYNTAXES
from graphknow.model import limits
from graphknow.model.iteration import batched
from graphknow.model.languages import tags_in

BLANK_GRAPHS = "graph:blank/"

_BATCH = 1024
# No file is named like this.
_RDF_TEXT = re.compile(r'[^\n]*\n|\s*(<[^\s]|@prefix|@base|PREFIX |BASE |_:|\{\s*"|\[\s*\{)')
# Too short to be one of the parser's own 128-bit labels.
_WRITTEN_LABEL = re.compile(r"[\w-]{1,16}", re.ASCII)
_BLANK_NODE = re.compile(r"(?<![^ ])_:([^ ]+)")
_BLOCK = 2**20
_TURTLE_TOKEN = re.compile(rb"<<\(|\)>>|<[^<>\s\"]*+>|\\.|#[^\r\n]*+|\"(?:[^\"\\\r\n]++|\\.)*+\"?")


class RdfFile(NamedTuple):
    """An open file that has passed the guards."""

    content: IO[bytes]
    digest: str
    # Language tags as the file spells them.
    languages: set[str]
    fraction_read: Callable[[], float]


class Content(os.PathLike[str]):
    """RDF that is given in place of a file. Its path is just the name that messages call it."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        self._name, self.stream = name, stream

    def __fspath__(self) -> str:
        return self._name

    __str__ = __fspath__


def content_of(given: Any, format: str | None) -> tuple[Content, str | None] | None:
    """Text, bytes, a stream or an rdflib graph, with its syntax if that is known. None for a path."""
    name = "the input"
    if hasattr(given, "namespace_manager"):
        name, format = "the rdflib graph", "nquads" if given.context_aware else "nt"
        try:
            given = given.serialize(format=format, encoding="utf-8")
        except Exception as error:  # rdflib raises the bare class for an IRI that is not valid.
            raise Invalid(f"{name}: {error}") from None
    elif isinstance(given, io.TextIOBase):
        with complaints_about("the stream"):
            name, given = _name_of_stream(given), given.read()
    elif hasattr(given, "read"):
        name = _name_of_stream(given)
        return Content(name, given), format or (None if "." in name else "turtle")
    elif not isinstance(given, str | bytes) or not _RDF_TEXT.match(os.fsdecode(given[:4096])):
        return None
    data = given if isinstance(given, bytes) else given.encode(errors="surrogatepass")
    return Content(name, io.BytesIO(data)), format or (None if "." in name else "turtle")


def _name_of_stream(stream: object) -> str:
    name = getattr(stream, "name", None)
    # A stream from gzip.open is unpacked already.
    return name.removesuffix(".gz") if isinstance(name, str) and name else "the input"


@contextmanager
def opened(path: PathLike, syntax: ox.RdfFormat, base: str | None) -> Iterator[RdfFile]:
    """Opens a file, or stdin for "-". Whatever goes wrong while it is read is told with its name."""
    name = name_of(path)
    with complaints_about(name), _told_with(name, syntax), ExitStack() as stack:
        stream = path.stream if isinstance(path, Content) else sys.stdin.buffer if path == STDIN else None
        raw: IO[bytes] = stack.enter_context(path_of(path).open("rb")) if stream is None else stream
        if stream is not None or not raw.seekable():
            pipe, raw = raw, stack.enter_context(TemporaryFile())
            shutil.copyfileobj(pipe, raw)
        size = raw.seek(0, 2) or 1
        raw.seek(0)
        content = cast("IO[bytes]", gzip.GzipFile(fileobj=raw, mode="rb")) if is_gzipped(path) else raw
        start = len(codecs.BOM_UTF8) if content.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else 0
        content.seek(start)
        digest, languages = inspect(content, syntax)
        content.seek(start)
        if syntax == ox.RdfFormat.RDF_XML:
            from graphknow.formats.rdf_xml import rewrite

            raw = stack.enter_context(TemporaryFile())
            content.seek(0)
            languages, content, size = rewrite(content, raw, base), raw, raw.tell()
            raw.seek(0)
        yield RdfFile(content, digest, languages, lambda: raw.tell() / size)


@contextmanager
def _told_with(name: str, syntax: ox.RdfFormat) -> Iterator[None]:
    try:
        yield
    except GraphknowError as error:
        raise type(error)(f"{name}: {error.cause}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Invalid(f"{name}: broken gzip ({error}). Fetch or compress it again.") from None
    except MemoryError:
        raise LimitExceeded(f"{name}: a literal or IRI is over the limit of 16 MiB. Split it.") from None
    except SyntaxError as error:
        raise Invalid(f"{name}: {_syntax_error(error.msg, syntax)}") from None


def _syntax_error(message: str, syntax: ox.RdfFormat) -> str:
    cure = "Mend it there, or name its syntax with --format (format=)."
    if "No scheme found" in message and syntax not in LINE_SYNTAXES:
        cure = "That is a relative IRI: write it in full, or pass --base (base=)."
    elif "UTF-8" in message or re.search("[\0\ufffd]", message):
        cure = "Save it as UTF-8."
    message = message.removeprefix("Parser error ")[:300]
    return f"not valid {syntax.name}: {message if message.isprintable() else ascii(message)}. {cure}"


def read_lines(
    file: RdfFile, syntax: ox.RdfFormat, base: str | None, prefixes: dict[str, str] | None = None
) -> Iterator[tuple[str | None, list[str]]]:
    """Batches of lines, each with its graph (None for the default one). A line lacks its line feed.

    Blank nodes are labelled by the file's content, so the same file always gives the same lines.
    At the end, `prefixes` gains those that the file declares.
    """
    quads = ox.parse(file.content, syntax, base_iri=base)
    labels = _Labels(file.digest, are_stable=syntax in LINE_SYNTAXES)
    if syntax.supports_datasets:
        for batch in batched(quads, _BATCH):
            yield from _by_graph(batch, labels)
    else:
        while written := ox.serialize(islice(quads, _BATCH), format=ox.RdfFormat.N_TRIPLES):
            text = written.decode()
            if "" in file.languages:
                from graphknow.formats.rdf_xml import NO_LANGUAGE

                text = text.replace(f'"@{NO_LANGUAGE} .\n', '" .\n')
            lines = text[:-1].split("\n")
            yield None, labels.applied(lines) if "_:" in text else lines
    if prefixes is not None:
        prefixes |= quads.prefixes | prefixes


def _by_graph(quads: list[ox.Quad], labels: _Labels) -> Iterator[tuple[str | None, list[str]]]:
    graphs: dict[object, list[str]] = {}
    for quad in quads:
        graphs.setdefault(quad.graph_name, []).append(f"{quad.triple} .")
    for graph, lines in graphs.items():
        name = graph.value if isinstance(graph, ox.NamedNode) else None
        if isinstance(graph, ox.BlankNode):
            name = BLANK_GRAPHS + labels.of(graph.value)
        yield name, labels.applied(lines)


class _Labels:
    def __init__(self, digest: str, are_stable: bool) -> None:
        self._prefix = "b" + digest
        self._are_stable = are_stable
        self._numbers: dict[str, int] = {}

    def of(self, label: str) -> str:
        if self._are_stable or _WRITTEN_LABEL.fullmatch(label):
            return f"{self._prefix}-{label}"
        # The parser makes up a random label for each `[]`, so those are numbered as they appear.
        return f"{self._prefix}_{self._numbers.setdefault(label, len(self._numbers))}"

    def applied(self, lines: list[str]) -> list[str]:
        return [relabelled(line, self.of) if "_:" in line else line for line in lines]


def relabelled(line: str, new_label: Callable[[str], str]) -> str:
    """A line of N-Triples with other labels for its blank nodes."""
    nodes, quote, literal = line.partition('"')
    return _BLANK_NODE.sub(lambda match: "_:" + new_label(match[1]), nodes) + quote + literal


def inspect(file: IO[bytes], syntax: ox.RdfFormat) -> tuple[str, set[str]]:
    """A first pass, which refuses what would crash Oxigraph's parsers.

    Reads `file` to its end. Gives a digest of its content, the same with CRLF as with LF, and its languages.
    """
    guard, digest, languages = _TripleTermGuard(), sha256(), set()
    for block in _blocks(file):
        digest.update(block.replace(b"\r", b""))
        if syntax != ox.RdfFormat.RDF_XML:
            guard.read(block)
            languages |= tags_in(block, is_json=syntax == ox.RdfFormat.JSON_LD)
    return digest.hexdigest()[:16], languages


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    while block := file.read(_BLOCK):
        yield block + file.readline(limits.RECORD_BYTES)


class _TripleTermGuard:
    """Oxigraph overflows its stack on triple terms that are nested some thousands deep."""

    def __init__(self) -> None:
        self._depth = 0

    def read(self, block: bytes) -> None:
        if self._depth or b"<<(" in block:
            for match in _TURTLE_TOKEN.finditer(block):
                # Openers count even in text and comments, so that misreading one of those hides none.
                is_end = match[0] == b")>>" or (match[0].startswith(b'"') and b"<<(" not in match[0])
                self._depth = 0 if is_end else self._depth + match[0].count(b"<<(")
                if self._depth > limits.NESTING:
                    raise LimitExceeded(f"triple terms are nested deeper than {limits.NESTING} levels.")
