"""Writes RDF/XML. Oxigraph's writer loses carriage returns, and gives broken XML for some IRIs and text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from xml.sax.saxutils import escape, quoteattr

import pyoxigraph as ox

from graphknow.errors import Invalid, shown
from graphknow.model.context import RDF, XSD

# Letters that every edition of XML allows in a name: Latin, Greek, Cyrillic, kana, Chinese and Hangul.
_LETTERS = "A-Za-z_À-ÖØ-öø-ıΑ-ΡΣ-ώА-яぁ-ゔァ-ヺ一-龥가-힣"
# It reads an IRI backwards.
_LOCAL_NAME = re.compile(f"[{_LETTERS}0-9.-]*[{_LETTERS}]")
_NOT_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ufffe\uffff]")
_SYNTAX = re.compile(re.escape(RDF) + "(RDF|Description|ID|about|parseType|resource|nodeID|datatype|li)")


def xml_texts(quads: Iterable[ox.Quad]) -> Iterator[str]:
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<rdf:RDF xmlns:rdf="{RDF}">\n'
    for subject, about in groupby(quads, attrgetter("subject")):
        yield f"  <rdf:Description {_naming(subject, 'about')}>\n"
        yield from map(_property, about)
        yield "  </rdf:Description>\n"
    yield "</rdf:RDF>\n"


def _naming(node: ox.NamedNode | ox.BlankNode, attribute: str) -> str:
    return f"rdf:{'nodeID' if isinstance(node, ox.BlankNode) else attribute}={quoteattr(node.value)}"


@lru_cache(maxsize=4096)
def _element(predicate: str) -> tuple[str, str]:
    """Its name, and the attribute that gives its namespace."""
    match = _LOCAL_NAME.match(predicate[::-1])
    if not match or _SYNTAX.fullmatch(predicate):
        raise _refusal(f"the property {shown(predicate)}")
    return match[0][::-1], f"xmlns={quoteattr(predicate[: -match.end()])}"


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
        attributes += f" rdf:datatype={quoteattr(value.datatype.value)}"
    return f"    <{name} {attributes}>{escape(value.value, {chr(13): '&#13;'})}</{name}>\n"


def _refusal(what: str) -> Invalid:
    return Invalid(f"format: RDF/XML has no way to write {what}. Use Turtle or N-Triples.")
