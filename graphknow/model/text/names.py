"""What people call things: the names, labels and descriptions that a record gives to its nodes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from pyoxigraph import Literal, NamedNode, RdfFormat, parse

from graphknow.model.context import PREFIXES
from graphknow.model.fields import link_target
from graphknow.model.iri import is_derived
from graphknow.model.record import Record
from graphknow.model.text.spelling import name_in
from graphknow.model.text.words import spaced_out, tokens_of

# In words, and in characters.
LONGEST_NAME, _LONGEST_LABEL = 12, 200

_NAMESPACES = PREFIXES | {
    "dc": "http://purl.org/dc/elements/1.1/",
    "http-schema": "http://schema.org/",
    "obo": "http://purl.obolibrary.org/obo/",
}


def _iris(names: str) -> tuple[str, ...]:
    return tuple(_NAMESPACES[prefix] + name for prefix, name in (each.split(":") for each in names.split()))


LABELS = _iris("""rdfs:label skos:prefLabel schema:name http-schema:name foaf:name dcterms:title dc:title
    skos:altLabel skos:hiddenLabel schema:alternateName http-schema:alternateName""")
DESCRIPTIONS = _iris("""skos:definition obo:IAO_0000115 rdfs:comment schema:description
    http-schema:description dcterms:description dc:description dcterms:abstract skos:scopeNote skos:note""")
_WORDED = re.compile(f'> <(?:{"|".join(map(re.escape, LABELS + DESCRIPTIONS))})> ".*')
_LABEL_KEYS = ("name", "label", "alias", "aliases", "prefLabel", "altLabel")


class Wording(NamedTuple):
    labels: list[str]
    descriptions: list[str]


def wordings(triples: Iterable[Any]) -> dict[str, Wording]:
    """Of the named nodes that have a label or a description."""
    found: dict[str, Wording] = {}
    for subject, predicate, value, _ in triples:
        is_text = isinstance(subject, NamedNode) and isinstance(value, Literal)
        if is_text and predicate.value in LABELS + DESCRIPTIONS and not is_derived(subject.value):
            wording = found.setdefault(subject.value, Wording([], []))
            (wording.labels if predicate.value in LABELS else wording.descriptions).append(value.value)
    return found


def wordings_in(piece: Record) -> dict[str, Wording]:
    text = piece.stored_triples
    lines = [text[text.rfind("\n", 0, match.start()) + 1 : match.end()] for match in _WORDED.finditer(text)]
    return wordings(parse("\n".join(lines), RdfFormat.N_QUADS, lenient=True))


def labels_in(record: Record) -> Iterator[tuple[str, str]]:
    """What a document calls itself, or a fact its subject: pairs of an IRI and a label."""
    content, keys = record.content, list(_LABEL_KEYS)
    if record.header["kind"] == "document":
        node, keys = record.header["id"], [*keys, "title"]
    elif not (node := record.detail.get("subject", "")):
        return
    elif "link" in record.detail:
        keys = ["object"] if name_in(link_target(content["predicate"]) or "") in keys else []
    for value in map(content.get, keys):
        for each in value if type(value) is list else [value]:
            if type(each) is str and 0 < len(each) <= _LONGEST_LABEL:
                yield node, each


@lru_cache(maxsize=8192)
def keys_of(name: str) -> frozenset[str]:
    """A name's words as a question may have them. PostalAddress has two keys, and a sentence none."""
    forms = map(tokens_of, {name, spaced_out(name)} if not name.islower() else [name])
    return frozenset(" ".join(words) for words in forms if 0 < len(words) <= LONGEST_NAME)
