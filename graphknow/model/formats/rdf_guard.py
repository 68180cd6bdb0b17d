"""A first pass over an RDF file, which refuses what would crash Oxigraph's parsers or slip through them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from hashlib import sha256
from typing import IO

from pyoxigraph import RdfFormat

from graphknow.errors import Invalid, LimitExceeded
from graphknow.model import limits

XML_NESTING = 2048
ENTITY_GROWTH = 20

_BLOCK = 2**20
_TURTLE_TOKEN = re.compile(rb"<<\(|\)>>|<[^<>\s\"]*+>|\\.|#[^\r\n]*+|\"(?:[^\"\\\r\n]++|\\.)*+\"?")
_DECLARATION = b"<!ENTITY"
_ENTITY = re.compile(rb'\s+([\w.:-]+)\s+"([^"<]*)"')


def inspect(file: IO[bytes], syntax: RdfFormat) -> str:
    """Reads `file` to its end and returns a digest of its content, the same with CRLF as with LF."""
    guard = _XmlGuard() if syntax == RdfFormat.RDF_XML else _TripleTermGuard()
    digest = sha256()
    for block in _blocks(file):
        digest.update(block.replace(b"\r", b""))
        guard.read(block)
    guard.read(b"")
    return digest.hexdigest()[:16]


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


class _XmlGuard:
    """Oxigraph expands entities without bound, even those in comments, and accepts a file cut short."""

    def __init__(self) -> None:
        from xml.parsers import expat

        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._enter
        self._parser.EndElementHandler = self._leave
        self._lengths: dict[bytes, int] = {}
        self._depth = self._size = self._references = self._longest = 0
        self._tail = b""

    def read(self, block: bytes) -> None:
        from xml.parsers import expat

        self._measure_entities(block)
        try:
            self._parser.Parse(block, not block)
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise Invalid(f"broken XML: {error}. Mend it, or name its syntax with --format.") from None

    def _measure_entities(self, block: bytes) -> None:
        self._size += len(block)
        self._references += block.count(b"&")
        allowance = max(limits.RECORD_BYTES, ENTITY_GROWTH * self._size)
        for declaration in (self._tail + block).split(_DECLARATION)[1:]:
            if not (match := _ENTITY.match(declaration)):
                raise Invalid('only entities of the form <!ENTITY name "text"> are read. Write the text out.')
            name, text = match.groups()
            length = len(text) + sum(self._lengths.get(used, 0) for used in re.findall(rb"&([^&;]*);", text))
            self._lengths[name] = min(allowance, max(length, self._lengths.get(name, 0)))
            self._longest = max(self._longest, length)
        self._tail = block[1 - len(_DECLARATION) :]
        if self._references * self._longest > allowance:
            raise LimitExceeded(
                f"its XML entities could expand to over {ENTITY_GROWTH} times its size. Write their text out."
            )

    def _enter(self, _name: str, _attributes: object) -> None:
        self._depth += 1
        if self._depth > XML_NESTING:
            raise LimitExceeded(f"the XML is nested deeper than {XML_NESTING:,} levels. Flatten it.")

    def _leave(self, _name: str) -> None:
        self._depth -= 1
