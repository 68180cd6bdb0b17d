"""Expanded JSON-LD as N-Triples lines by graph, with every digit kept."""

from __future__ import annotations

from collections import defaultdict
from decimal import Decimal
from hashlib import blake2b
from json.encoder import encode_basestring as quoted
from typing import Any

from pyoxigraph import Literal

from graphknow.errors import Invalid, LimitExceeded, shown
from graphknow.jsonld.options import Losses, Options
from graphknow.jsonld.terms import PREFIX_FIELDS
from graphknow.model.context import FIELD, RDF, TYPE, XSD
from graphknow.model.expand import NIL
from graphknow.model.iri import checked, compact

_DOUBLE = XSD + "double"
_DECIMAL = XSD + "decimal"
_NEED_A_LANGUAGE = (RDF + "langString", RDF + "dirLangString")
# From here on JSON-LD reads a whole number as a double.
_LARGEST_WHOLE = 1e21
RDF_TYPE = f"<{RDF}type>"
_I18N = "https://www.w3.org/ns/i18n#"

# The default graph is None; any other is an IRI or a blank node's label.
Graphs = dict[str | None, list[str]]


def literal(item: dict[str, Any], field: str) -> str:
    """Raises Invalid for a value that RDF cannot hold."""
    value, datatype = item["@value"], item.get("@type")
    try:
        if datatype == "@json":
            value, datatype = _canonical(value), RDF + "JSON"
        elif isinstance(value, bool):
            value, datatype = str(value).lower(), datatype or XSD + "boolean"
        elif not isinstance(value, str):
            value, datatype = _number(value, datatype)
        language = Literal(value, language=item.get("@language")).language
    except (ValueError, OverflowError) as error:
        raise Invalid(f"{field}: {shown(item)} is not an RDF literal ({shown(str(error))}).") from None
    if language:
        return f"{quoted(value)}@{language}"
    if datatype in _NEED_A_LANGUAGE:
        raise Invalid(f"{field}: {shown(value)} lacks its language. Give @language in place of @type.")
    if datatype in (None, XSD + "string"):
        return quoted(value)
    return f"{quoted(value)}^^<{checked(datatype, field)}>"


def _canonical(value: Any) -> str:
    """Canonical JSON (RFC 8785), except that an integer keeps the digits that a double would lose."""
    from c14n.Canonicalize import canonicalize  # type: ignore[import-untyped]

    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be"))
        return "{" + ",".join(f"{_canonical(key)}:{_canonical(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical, value)) + "]"
    return str(value if type(value) is int else canonicalize(value).decode())


def _number(value: float, datatype: str | None) -> tuple[str, str]:
    whole = isinstance(value, int) or (value.is_integer() and abs(value) < _LARGEST_WHOLE)
    if whole and datatype != _DOUBLE:
        return str(int(value)), datatype or XSD + "integer"
    digits = Decimal(repr(value))
    if datatype == _DECIMAL:
        return f"{digits:f}", datatype
    mantissa, _, exponent = f"{digits:E}".partition("E")
    first, _, rest = mantissa.partition(".")
    return f"{first}.{rest.rstrip('0') or 0}E{int(exponent) if value else 0}", datatype or _DOUBLE


def relative_iri(text: str, field: str) -> str:
    return f"{field}: {shown(text)} is a relative IRI. Write it in full, or pass --base (base=)."


class Triples:
    """Gathers the lines of one document. Its blank nodes are labelled apart from any other `scope`'s."""

    def __init__(
        self, scope: str, losses: Losses, options: Options, byte_limit: float = float("inf")
    ) -> None:
        self.lines: Graphs = defaultdict(list)
        # The default graph's lines for each further equal number of an array, which SUM must not lose.
        self.repeats: list[str] = []
        self.losses = losses
        self._scope = scope
        self._rdf_direction = options.rdf_direction
        self._room = byte_limit
        self._terms: dict[str, str] = {}
        self._blanks = 0
        # Whether the unified context is in force, and with it the rules for its fields and types.
        self.unified = False

    def graphs(self) -> Graphs:
        return {graph: list(dict.fromkeys(lines)) for graph, lines in self.lines.items() if lines}

    def rename(self, label: str, iri: str) -> None:
        self._terms[label] = f"<{iri}>"

    def term(self, name: str | None, field: str) -> str | None:
        """An IRI or a blank node as N-Triples text. None, and a loss, if it is neither."""
        if name is None:
            self.losses.note(f"{field}: a name that looks like a keyword, or maps to null, is not an IRI.")
        elif name in self._terms:
            return self._terms[name]
        elif name.startswith("_:"):
            return self._terms.setdefault(name, self._blank())
        elif ":" not in name:
            self.losses.note(relative_iri(name, field))
        else:
            try:
                return self._terms.setdefault(name, f"<{checked(name, field)}>")
            except Invalid as error:
                self.losses.note(error.cause)
        return None

    def write(self, nodes: list[dict[str, Any]], graph: str | None) -> None:
        self._write(nodes, self.lines[graph])

    def _write(self, nodes: list[dict[str, Any]], lines: list[str]) -> None:
        for node in nodes:
            if "@value" in node or "@list" in node:
                self.losses.note(f"The value {shown(node)} belongs to no node: put it under a key.")
            else:
                self._node(node, lines, "@id")

    def _blank(self) -> str:
        if not self._blanks:
            self._scope = blake2b(self._scope.encode(errors="surrogatepass"), digest_size=12).hexdigest()
        self._blanks += 1
        return f"_:b{self._scope}n{self._blanks}"

    def _node(self, node: dict[str, Any], lines: list[str], field: str) -> str | None:
        subject = self.term(node["@id"], field) if "@id" in node else self._blank()
        for key, values in node.items():
            if key == "@type":
                for name in values:
                    self._add(lines, subject, RDF_TYPE, self.term(self._class(name), "@type"))
            elif key == "@graph" and subject:
                self.write(values, subject.strip("<>"))
            elif key == "@included":
                self._write(values, lines)
            elif key == "@reverse":
                for name, others in values.items():
                    predicate = self._predicate(name)
                    for other in others:
                        self._add(lines, self._node(other, lines, _field(name)), predicate, subject)
            elif not key.startswith("@"):
                predicate, name = self._predicate(key), _field(key)
                for value in values:
                    if (subject and predicate) or "@list" not in value:
                        self._add(lines, subject, predicate, self._object(value, lines, name))
        return subject

    def _class(self, name: str | None) -> str | None:
        # A short name falls under @vocab, which is for fields; as a type it means what it does in a fact.
        return TYPE + name.removeprefix(FIELD) if name and name.startswith(FIELD) else name

    def _predicate(self, name: str) -> str | None:
        if name.startswith("_:"):
            self.losses.note(f"The key {shown(name)} is a blank node, which RDF allows no predicate to be.")
            return None
        return self.term(PREFIX_FIELDS.get(name, name) if self.unified else name, "a key")

    def _object(self, value: dict[str, Any], lines: list[str], field: str) -> str | None:
        if "@list" in value:
            rest = NIL
            for item in reversed(value["@list"]):
                cell = self._blank()
                self._add(lines, cell, f"<{RDF}first>", self._object(item, lines, field))
                self._add(lines, cell, f"<{RDF}rest>", rest)
                rest = cell
            return rest
        if "@value" not in value:
            return self._node(value, lines, field)
        try:
            return self._directed(value, lines, field) if "@direction" in value else literal(value, field)
        except Invalid as error:
            self.losses.note(error.cause)
            return None

    def _directed(self, value: dict[str, Any], lines: list[str], field: str) -> str:
        text = literal(value, field)
        if self._rdf_direction is None:
            self.losses.note(f"{field}: RDF has no place for @direction unless --rdf-direction names one.")
            return text
        if self._rdf_direction == "i18n-datatype":
            datatype = f"{_I18N}{value.get('@language', '')}_{value['@direction']}"
            return literal({"@value": value["@value"], "@type": datatype}, field)
        node = self._blank()
        for part in ("value", "language", "direction"):
            if f"@{part}" in value:
                self._add(lines, node, f"<{RDF}{part}>", literal({"@value": value[f"@{part}"]}, field))
        return node

    def _add(self, lines: list[str], subject: str | None, predicate: str | None, value: str | None) -> None:
        if subject and predicate and value:
            lines.append(f"{subject} {predicate} {value} .\n")
            self._room -= len(lines[-1])
            if self._room < 0:
                raise LimitExceeded("the document expands to more RDF than one record may hold. Split it.")


def _field(predicate: str) -> str:
    return shown(compact(predicate))[1:-1]
