"""The fast path: a document in the unified context, expanded by table as a payload is."""

from __future__ import annotations

from collections import Counter, defaultdict
from json.encoder import encode_basestring as quoted
from typing import Any

from graphknow.errors import Invalid, shown
from graphknow.jsonld.frames import as_list
from graphknow.jsonld.nesting import check_nesting
from graphknow.jsonld.terms import CLASSES, ENVELOPE, FIELDS, predicate_of
from graphknow.jsonld.triples import RDF_TYPE, Triples, literal, relative_iri
from graphknow.model.context import ENTITY, expand_prefix
from graphknow.model.expand import DATE_TIME, INTEGER, Expansion, is_link, shortened
from graphknow.model.iri import checked, derived, encode_key, record_id, resolve, type_iri
from graphknow.model.times import format_time, parse_time

# For each key whose strings are links: the namespace of its short names, if it has one.
_LINKS: dict[str, str | None] = {
    name: definition.get("@context", {}).get("@base")
    for name, definition in FIELDS.items()
    if definition.get("@type") == "@id"
} | {ENVELOPE["subject"]: ENTITY}
_TIMES = frozenset(name for name, definition in FIELDS.items() if definition.get("@type") == "xsd:dateTime")
_COERCED = frozenset({*_LINKS, *_TIMES, ENVELOPE["confidence"]})
_VALUE_KEYWORDS = frozenset({"@context", "@value", "@list", "@set", "@language"})


class _Term(str):
    """A value that is already N-Triples text."""

    __slots__ = ()


def absolute(name: object, base: str | None, field: str, namespace: str | None = None) -> str:
    """An id as an IRI. A relative one stands under `base`, or else is a short name in `namespace`."""
    if not isinstance(name, str):
        raise Invalid(f"{field}: expected an IRI as text, not {shown(name)}.")
    if base and ":" not in name.partition("/")[0]:
        from pyld.iri_resolver import resolve as against

        return checked(against(name, base), field)
    if namespace:
        return resolve(name, namespace, field)
    try:
        return record_id(name, field)
    except Invalid:
        if ":" in name:
            raise
        raise Invalid(relative_iri(name, field)) from None


def _plain_list(value: dict[str, Any]) -> bool:
    return len(value) == 1 and type(value.get("@list")) is list


def _plain_literal(value: dict[str, Any]) -> bool:
    """Text with a datatype's IRI or a language, or a JSON literal."""
    if len(value) != 2 or "@value" not in value:
        return False
    datatype = value.get("@type")
    is_typed = type(datatype) is str and ":" in datatype and not datatype.startswith("_:")
    is_text = type(value["@value"]) is str and (is_typed or type(value.get("@language")) is str)
    return is_text or datatype == "@json"


def is_plain_node(value: Any) -> bool:
    return type(value) is dict and _VALUE_KEYWORDS.isdisjoint(value)


def _needs_processor(value: Any) -> bool:
    if type(value) is list:
        return any(map(_needs_processor, value))
    if type(value) is not dict or is_plain_node(value) or _plain_literal(value):
        return False
    return not _plain_list(value) or _needs_processor(value["@list"])


class UnifiedExpansion(Expansion):
    """Adds ids, types, graphs and typed terms to the expansion of plain JSON.

    What takes any other keyword is set aside in `deferred`, as JSON-LD nodes by graph.
    """

    __slots__ = ("_base", "_graph", "_triples", "deferred")

    def __init__(self, triples: Triples, owner: str, base: str | None) -> None:
        super().__init__(triples.lines[None], derived(owner, "doc"), "the document")
        self._triples = triples
        self._base = base
        self._graph: str | None = None
        self.deferred: dict[str | None, list[Any]] = defaultdict(list)

    def document(self, owner: str, data: dict[str, Any]) -> None:
        if data.keys() - {"@context"} == {"@graph"}:
            self._members(None, self._root, data["@graph"], 1)
        else:
            self._node(owner, f"<{owner}>", self._root, data, 1)

    def describe(self, node: str, data: dict[str, Any], pointer: str = "", depth: int = 1) -> None:
        self._node(node, f"<{node}>", node, data, depth)

    def _node(self, name: str, subject: str, place: str, data: dict[str, Any], depth: int) -> None:
        self._admit(len(data), len(subject), depth)
        add = self._lines.append
        for key, value in data.items():
            if key.startswith("@"):
                self._keyword(name, subject, place, key, value, depth)
                continue
            term = ENVELOPE.get(key, key) if depth == 1 else key
            head = f"{subject} <{predicate_of(term)}> "
            if term not in _COERCED and type(value) in (str, int):
                add(f"{head}{quoted(value)} .\n" if type(value) is str else f'{head}"{value}"{INTEGER} .\n')
                continue
            if type(value) is str and term in _TIMES:
                add(f"{head}{self._term(place, _time(value, key), '', depth)} .\n")
                continue
            here = f"{place}/{encode_key(key)}"
            if type(value) is list:
                self._admit(len(value), len(head), depth + 1)
                items = [
                    self._value(name, f"{here}/{index}", key, term, item, depth + 2)
                    for index, item in enumerate(value)
                ]
                self._repeat(head, here, items, "", depth + 1)
                if self._graph is None and term not in _COERCED:
                    numbers = Counter(
                        self._term(here, item, "", depth) for item in items if type(item) in (int, float)
                    )
                    numbers.subtract(list(numbers))
                    self._triples.repeats += [f"{head}{number} .\n" for number in numbers.elements()]
            elif (value := self._value(name, here, key, term, value, depth + 1)) is not None:
                add(f"{head}{self._term(here, value, '', depth + 1)} .\n")

    def _keyword(self, name: str, subject: str, place: str, key: str, value: Any, depth: int) -> None:
        if key == "@type":
            for kind in as_list(value):
                iri = CLASSES.get(kind) if type(kind) is str else None
                self._lines.append(f"{subject} {RDF_TYPE} <{iri or type_iri(kind, '@type')}> .\n")
        elif key == "@graph":
            self._members(subject.strip("<>"), place, value, depth)
        elif key not in ("@id", "@context"):
            self.deferred[self._graph].append({"@id": name, key: value})

    def _members(self, graph: str | None, place: str, members: Any, depth: int) -> None:
        outer = self._graph, self._lines
        self._graph, self._lines = graph, self._triples.lines[graph]
        for index, member in enumerate(as_list(members)):
            here = f"{place}/~graph/{index}"
            if not is_plain_node(member):
                self.deferred[graph].append(member)
            elif "@id" in member:
                self._named(here, "@id", member, None, depth + 2)
            else:
                self.describe(shortened(here, self._root), member, "", depth + 2)
        self._graph, self._lines = outer

    def _value(self, name: str, place: str, key: str, term: str, value: Any, depth: int) -> Any:
        if _needs_processor(value):
            self.deferred[self._graph].append(
                {"@id": name, term if term in FIELDS else predicate_of(term): value}
            )
            return None
        return self._coerced(place, key, term, value, depth)

    def _coerced(self, place: str, key: str, term: str, value: Any, depth: int) -> Any:
        """The value as plain JSON, with finished terms where the context or a keyword has a say."""
        kind = type(value)
        if kind is list:
            self._admit(len(value), len(place), depth)
            return [
                self._coerced(f"{place}/{index}", key, term, item, depth + 1)
                for index, item in enumerate(value)
            ]
        if kind is dict and _plain_list(value):
            return self._coerced(place, key, term, value["@list"], depth)
        if kind is dict and "@value" in value:
            return self._literal(key, value)
        if kind is dict and "@id" in value:
            namespace = _LINKS.get(term, ENTITY if is_link(value) and not self._base else None)
            return self._named(place, key, value, namespace, depth)
        if kind is str and term in _LINKS:
            return self._named(place, key, {"@id": value}, _LINKS[term], depth)
        if kind is str and term in _TIMES:
            return _time(value, key)
        return float(value) if kind is int and term == ENVELOPE["confidence"] and value in (0, 1) else value

    def _literal(self, key: str, value: dict[str, Any]) -> _Term | None:
        if value.get("@type") == "@json":
            check_nesting(value["@value"], f"the JSON under {shown(key)}")
        elif "@type" in value:
            value = {**value, "@type": expand_prefix(value["@type"])}
        try:
            return _Term(literal(value, key if key.isidentifier() else shown(key)))
        except Invalid as error:
            self._triples.losses.note(error.cause)
            return None

    def _named(
        self, place: str, key: str, data: dict[str, Any], namespace: str | None, depth: int
    ) -> _Term | None:
        name, field = data["@id"], key if key.isidentifier() or key == "@id" else shown(key)
        if type(name) is str and name.startswith("_:"):
            subject = str(self._triples.term(name, field))
        else:
            try:
                name = absolute(name, None if namespace else self._base, field, namespace)
            except Invalid as error:
                self._triples.losses.note(error.cause)
                return None
            subject = f"<{name}>"
        if len(data) > 1:
            self._node(name, subject, shortened(place, self._root), data, depth)
        return _Term(subject)

    def _term(self, place: str, value: Any, pointer: str, depth: int) -> str:
        return value if type(value) is _Term else super()._term(place, value, pointer, depth)


def _time(text: str, key: str) -> str:
    """A string that is no time stays a string, for the shapes to judge."""
    try:
        return _Term(f'"{format_time(parse_time(text, key, end_of_day=key == "deadline"))}"{DATE_TIME}')
    except Invalid:
        return text
