"""Rewrites RDF/XML as plain XML, since Oxigraph's parser knows only a part of XML.

The result is UTF-8 without entities, comments or CDATA. Bases are absolute, and XML literals are text.
"""

from __future__ import annotations

import codecs
import re
from typing import IO, NamedTuple
from xml.parsers import expat

import pyoxigraph as ox

from graphknow.errors import Invalid, LimitExceeded, shown
from graphknow.model import limits
from graphknow.model.context import RDF

NESTING = 2048
ENTITY_GROWTH = 20
# Stands for xml:lang="", which Oxigraph refuses.
NO_LANGUAGE = "x-nolang"

_BLOCK = 2**20
_DECLARED = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""")
_REFERENCE = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)([\w.:-]+);")
# As Canonical XML has them.
_IN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#xD;"})
_IN_VALUE = str.maketrans(
    {"&": "&amp;", "<": "&lt;", '"': "&quot;", "\t": "&#x9;", "\n": "&#xA;", "\r": "&#xD;"}
)
_SPECIAL_IN_TEXT = re.compile("[&<>\r]").search
_SPECIAL_IN_VALUE = re.compile('[&<>"\t\n\r]').search
_OF_RDF = ("Resource", "Collection", "Triple")


class _Element(NamedTuple):
    base: str | None
    namespaces: dict[str, str]
    # Inside an XML literal: the namespaces that the literal has declared so far.
    declared: dict[str, str] | None = None


def rewrite(source: IO[bytes], target: IO[bytes], base: str | None) -> set[str]:
    """Gives the language tags as the file spells them."""
    block = source.read(_BLOCK)
    encoding, rewriter = _encoding(block), _Rewriter(target, base)
    try:
        # Unlike a look-up, this refuses codecs that are no encodings of text, such as zlib.
        "<".encode(encoding)
        decoder = codecs.getincrementaldecoder(encoding)()
        while block:
            rewriter.read(decoder.decode(block))
            block = source.read(_BLOCK)
        rewriter.read(decoder.decode(b"", True), is_last=True)
    except (LookupError, UnicodeError):
        raise Invalid(
            f"it cannot be read as {encoding}. Save it as UTF-8, or declare its encoding."
        ) from None
    except expat.ExpatError as error:
        if "amplification" in str(error):
            raise _too_large() from None
        raise Invalid(f"broken XML: {error}. Mend it, or name its syntax with --format.") from None
    return rewriter.languages


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "UTF-16"
    return declared[1].decode() if (declared := _DECLARED.match(head)) else "UTF-8"


def _too_large() -> LimitExceeded:
    return LimitExceeded(
        f"its XML entities expand to over {ENTITY_GROWTH} times its size. Write their text out."
    )


def _not_here(entity: str | None) -> Invalid:
    return Invalid(
        f"the XML entity {shown(entity)} is not in the file, and nothing is fetched. Write it out."
    )


def _tag(name: str, attributes: dict[str, str]) -> str:
    for key, value in attributes.items():
        name += f' {key}="{value.translate(_IN_VALUE) if _SPECIAL_IN_VALUE(value) else value}"'
    return f"<{name}>"


def _resolved(iri: str, base: str | None) -> str | None:
    """None if it stays relative. Then only a relative IRI that needs it is refused."""
    if re.match(r"[A-Za-z][\w+.-]*:|.*[<>\\]", iri, re.DOTALL):
        return iri
    if base is None:
        return None
    return str(next(ox.parse(f"<{iri}> a [] .", ox.RdfFormat.TURTLE, base_iri=base)).subject)[1:-1]


class _Rewriter:
    def __init__(self, target: IO[bytes], base: str | None) -> None:
        self.languages: set[str] = set()
        self._target = target
        self._open = [_Element(base, {"xml": "http://www.w3.org/XML/1998/namespace"})]
        self._parts: list[str] = []
        self._entities: set[str] = set()
        self._has_outer_dtd = False
        self._read = self._written = 0
        parser = self._parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_ALWAYS)
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.CommentHandler = lambda text: self._aside(f"<!--{text}-->")
        parser.ProcessingInstructionHandler = lambda *words: self._aside(f"<?{' '.join(words).rstrip()}?>")
        parser.EntityDeclHandler = lambda name, *_: self._entities.add(name)
        parser.ExternalEntityRefHandler = self._external

    def read(self, text: str, *, is_last: bool = False) -> None:
        self._read += len(text)
        self._parser.Parse(text, is_last)
        # If the DTD goes on elsewhere, expat drops an entity that it does not know without a word.
        if self._has_outer_dtd and (unknown := set(_REFERENCE.findall(text)) - self._entities):
            raise _not_here(min(unknown))
        self._target.write("".join(self._parts).encode())
        self._parts.clear()

    def _external(self, context: str | None, _base: object, address: str | None, _public: object) -> int:
        if context is not None:
            raise _not_here(address)
        self._has_outer_dtd = True
        return 1

    def _write(self, text: str, is_literal: bool) -> None:
        self._parts.append(text.translate(_IN_TEXT) if is_literal else text)
        self._written += len(text)
        if self._written > limits.RECORD_BYTES and self._written > ENTITY_GROWTH * self._read:
            raise _too_large()

    def _text(self, text: str) -> None:
        self._write(
            text.translate(_IN_TEXT) if _SPECIAL_IN_TEXT(text) else text, self._open[-1].declared is not None
        )

    def _aside(self, text: str) -> None:
        if self._open[-1].declared is not None:
            self._write(text, True)

    def _end(self, name: str) -> None:
        self._open.pop()
        self._write(f"</{name}>", self._open[-1].declared is not None)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        element = outer = self._open[-1]
        if len(self._open) > NESTING:
            raise LimitExceeded(f"the XML is nested deeper than {NESTING:,} levels. Flatten it.")
        keys = " ".join(attributes)
        if "xmlns" in keys:
            own = {key[6:]: iri for key, iri in attributes.items() if key.partition(":")[0] == "xmlns"}
            element = element._replace(namespaces=element.namespaces | own)
        if outer.declared is not None:
            element, attributes = _canonical(element, name, attributes)
        elif "xml:" in keys or "parseType" in keys:
            element = self._simplify(element, attributes)
        self._open.append(element)
        self._write(_tag(name, attributes), outer.declared is not None)

    def _simplify(self, element: _Element, attributes: dict[str, str]) -> _Element:
        for key, value in list(attributes.items()):
            prefix, _, local = key.partition(":")
            if key == "xml:lang":
                attributes[key] = value or NO_LANGUAGE
                self.languages.add(value)
            elif key == "xml:base":
                if base := _resolved(attributes.pop(key), element.base):
                    attributes[key], element = base, element._replace(base=base)
            elif local == "parseType" and element.namespaces.get(prefix) == RDF and value not in _OF_RDF:
                del attributes[key]
                attributes[f"{prefix}:datatype"] = RDF + "XMLLiteral"
                element = element._replace(declared={"": "", "xml": element.namespaces["xml"]})
        return element


def _canonical(element: _Element, name: str, given: dict[str, str]) -> tuple[_Element, dict[str, str]]:
    """The attributes of a tag in an XML literal. Exclusive Canonical XML declares only what a tag uses."""

    def prefix(qualified: str) -> str:
        return qualified.rpartition(":")[0]

    known, declared = {"": ""} | element.namespaces, element.declared or {}
    keys = [key for key in given if key.partition(":")[0] != "xmlns"]
    used = sorted({prefix(name), *filter(None, map(prefix, keys))})
    if unknown := [each for each in used if each not in known]:
        raise Invalid(f"broken XML: the prefix {shown(unknown[0])} is not declared. Declare it with xmlns.")
    new = {each: known[each] for each in used if known[each] != declared.get(each)}
    keys.sort(key=lambda key: (prefix(key) and known[prefix(key)], key.rpartition(":")[2]))
    declarations = {f"xmlns:{each}".removesuffix(":"): iri for each, iri in new.items()}
    return element._replace(declared=declared | new), declarations | {key: given[key] for key in keys}
